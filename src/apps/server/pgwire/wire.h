#pragma once

// The messages of the Postgres protocol: their fields, their framing and their errors.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/numbers.h"
#include "sql/postgres/error.h"

namespace lakekey::serve {

using sql::postgres::PgError;

/// Takes bytes apart. Reading past their end is a PgError.
class MessageReader {
 public:
  explicit MessageReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view Bytes(std::int64_t count);
  template <typename Integer>
  Integer Int() {
    return static_cast<Integer>(ReadBigEndian(Bytes(sizeof(Integer))));
  }
  /// Up to a NUL.
  std::string Text();
  /// A length and that many bytes, or NULL.
  std::optional<std::string_view> Value();

  std::string_view rest() const { return rest_; }
  void RequireEnd() const;

 private:
  std::string_view rest_;
};

/// The first byte of a jsonb in binary.
inline constexpr char kJsonbVersion = 1;

template <typename Integer>
void AppendInteger(std::string& out, Integer value) {
  auto bytes = std::bit_cast<std::array<char, sizeof(Integer)>>(value);
  if constexpr (std::endian::native == std::endian::little) std::ranges::reverse(bytes);
  out.append(bytes.data(), bytes.size());
}

/// Writes a length of four bytes over those at `at`. One that does not fit is a PgError.
inline void StoreLength(std::string& out, std::size_t at, std::size_t length) {
  if (length >> 31 != 0) throw PgError(PgError::kLimit, "a row has more than 2 GB");
  for (int i = 0; i < 4; ++i) out[at + i] = static_cast<char>(length >> (24 - (8 * i)));
}

struct Message {
  char type = 0;
  std::string body;

  Message& Int16(std::int16_t value);
  Message& Int32(std::int32_t value);
  /// With a NUL after it, and none inside.
  Message& Text(std::string_view text);
};

/// An ErrorResponse if the severity is "ERROR" or "FATAL", and otherwise a NoticeResponse.
/// `sql` is the text in which the failure has its offset.
Message ErrorMessage(std::string_view severity, const PgError& failure, std::string_view sql = "");

/// Drivers prepare a statement again after this error.
inline constexpr const char* kStalePlan = "cached plan must not change result type";

/// Throws unless the text is UTF-8 without a NUL.
void RequireText(std::string_view text);

/// Thrown when the client has gone, or has been silent for too long.
struct Disconnected {};

/// Messages to and from one client.
class Channel {
 public:
  virtual ~Channel() = default;

  /// A longer body is a PgError, after which nothing more can be read.
  Message Receive(std::size_t max_bytes);
  /// The body of a message that has no type, as the first ones have not.
  std::string ReceiveBody(std::size_t max_bytes);
  /// Whether bytes have come that nothing has asked for yet.
  bool has_unread() const { return used_ < incoming_.size(); }
  /// How often it has waited for bytes. All messages so far were sent before the last time.
  std::int64_t reads() const { return reads_; }

  /// The message may be held back until Flush.
  void Send(const Message& message);
  /// The same for whole messages, with their types and lengths.
  void SendFramed(std::string_view messages);
  void Flush();

  /// Writes all of the bytes at once.
  virtual void Write(std::string_view bytes) = 0;

 protected:
  /// Waits for at least one byte.
  virtual std::size_t Read(char* out, std::size_t most) = 0;

 private:
  std::string Take(std::size_t count);

  std::string incoming_;
  std::size_t used_ = 0;
  std::int64_t reads_ = 0;
  std::string outgoing_;
};

}  // namespace lakekey::serve
