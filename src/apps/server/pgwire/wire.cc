#include "apps/server/pgwire/wire.h"

#include <algorithm>
#include <array>
#include <new>

#include "base/numbers.h"
#include "types/text/json.h"

namespace lakekey::serve {
namespace {

// DuckDB's messages begin with the class of the error.
const char* CodeOfSql(std::string_view message) {
  constexpr std::array<std::pair<std::string_view, const char*>, 6> kCodes = {
      {{"Binder Error: Referenced column", "42703"},
       {"Binder Error: No function", "42883"},
       {"Catalog Error", "42704"},
       {"Conversion Error", "22P02"},
       {"Out of Range Error", "22003"},
       {"Invalid Input Error", PgError::kBadValue}}};
  for (const auto& [start, code] : kCodes) {
    if (message.starts_with(start)) return code;
  }
  return PgError::kSyntax;
}

const char* CodeOf(const Error& error) {
  switch (error.kind()) {
    case ErrorKind::kUsage:
      return CodeOfSql(error.what());
    case ErrorKind::kViolation:
      return "21000";
    case ErrorKind::kNotFound:
      return "42P01";
    case ErrorKind::kUnsupported:
      return PgError::kUnsupported;
    case ErrorKind::kLimit:
      return PgError::kLimit;
    case ErrorKind::kCancelled:
      return PgError::kCancelled;
    case ErrorKind::kBadInput:
      return "XX001";
    case ErrorKind::kIo:
      return "58030";
    default:
      return "XX000";
  }
}

[[noreturn]] void ThrowMalformed() { throw PgError(PgError::kProtocol, "a message is malformed"); }

}  // namespace

PgError PgError::Of(const std::exception& failure) {
  if (const auto* own = dynamic_cast<const PgError*>(&failure)) return *own;
  if (const auto* error = dynamic_cast<const Error*>(&failure)) {
    return {CodeOf(*error), error->what(), error->hint()};
  }
  return {dynamic_cast<const std::bad_alloc*>(&failure) != nullptr ? "53200" : "XX000",
          failure.what()};
}

std::string_view MessageReader::Bytes(std::int64_t count) {
  if (count < 0 || count > std::ssize(rest_)) ThrowMalformed();
  return std::exchange(rest_, rest_.substr(count)).substr(0, count);
}

std::string MessageReader::Text() {
  std::string text(Bytes(static_cast<std::int64_t>(rest_.find('\0'))));
  Bytes(1);
  return text;
}

std::optional<std::string_view> MessageReader::Value() {
  const auto length = Int<std::int32_t>();
  return length == -1 ? std::nullopt : std::optional(Bytes(length));
}

void MessageReader::RequireEnd() const {
  if (!rest_.empty()) ThrowMalformed();
}

void AppendValue(std::string& out, std::optional<std::string_view> value) {
  AppendBigEndian<std::int32_t>(out, value ? static_cast<std::int32_t>(value->size()) : -1);
  out += value.value_or("");
}

Message& Message::Int16(std::int16_t value) {
  AppendBigEndian<std::int16_t>(body, value);
  return *this;
}

Message& Message::Int32(std::int32_t value) {
  AppendBigEndian<std::int32_t>(body, value);
  return *this;
}

Message& Message::Text(std::string_view text) {
  std::ranges::replace_copy(text, std::back_inserter(body), '\0', '?');
  body += '\0';
  return *this;
}

Message ErrorMessage(std::string_view severity, const PgError& failure) {
  Message message{severity == "ERROR" || severity == "FATAL" ? 'E' : 'N'};
  for (const auto& [field, text] : {std::pair{'S', severity},
                                    {'V', severity},
                                    {'C', failure.code()},
                                    {'M', failure.what()},
                                    {'H', failure.hint()}}) {
    if (text.empty()) continue;
    message.body += field;
    message.Text(text.substr(0, types::ValidUtf8Prefix(text)));
  }
  return message.Text("");
}

void RequireText(std::string_view text) {
  if (types::ValidUtf8Prefix(text) < text.size() || text.find('\0') != std::string_view::npos) {
    throw PgError("22021", "the text is not UTF-8, or holds a NUL character",
                  "set the client's encoding to UTF8");
  }
}

}  // namespace lakekey::serve
