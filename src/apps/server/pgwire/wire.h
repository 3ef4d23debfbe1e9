#pragma once

// The messages of the Postgres protocol: their fields, their framing and their errors.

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

/// The counterpart of MessageReader::Value.
void AppendValue(std::string& out, std::optional<std::string_view> value);

struct Message {
  char type = 0;
  std::string body;

  Message& Int16(std::int16_t value);
  Message& Int32(std::int32_t value);
  /// With a NUL after it, and none inside.
  Message& Text(std::string_view text);
};

/// An ErrorResponse if the severity is "ERROR" or "FATAL", and otherwise a NoticeResponse.
Message ErrorMessage(std::string_view severity, const PgError& failure);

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

  /// The message may be held back until Flush.
  void Send(const Message& message);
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
  std::string outgoing_;
};

}  // namespace lakekey::serve
