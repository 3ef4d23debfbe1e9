#pragma once

// The pieces that messages of the Postgres protocol are made of.

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/numbers.h"
#include "lakekey/error.h"

namespace lakekey::serve {

/// An error with its SQLSTATE.
class PgError : public Error {
 public:
  static constexpr const char* kProtocol = "08P01";
  static constexpr const char* kUnsupported = "0A000";
  static constexpr const char* kBadValue = "22023";
  static constexpr const char* kSyntax = "42601";
  static constexpr const char* kLimit = "54000";
  static constexpr const char* kCancelled = "57014";

  PgError(const char* code, const std::string& message, Message hint = {})
      : Error(ErrorKind::kUsage, message, std::move(hint)), code_(code) {}

  /// Any failure, with the code that Postgres gives its like.
  static PgError Of(const std::exception& failure);

  const char* code() const { return code_; }

 private:
  const char* code_;
};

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

}  // namespace lakekey::serve
