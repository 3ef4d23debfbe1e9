#include "sql/postgres/error.h"

#include <algorithm>
#include <array>
#include <new>
#include <tuple>

#include "base/error.h"

namespace lakekey::sql::postgres {
namespace {

constexpr std::string_view kEncodedStart = "Invalid Input Error: SQLSTATE ";
constexpr std::string_view kEncodedHint = "\nHINT: ";
constexpr std::size_t kCodeLength = 5;

// The SQLSTATE of an error, by its kind and the start of its message, where DuckDB puts its class.
const char* CodeOf(const Error& error) {
  constexpr auto kCodes = std::to_array<std::tuple<ErrorKind, std::string_view, const char*>>({
      {ErrorKind::kUsage, "Binder Error: Referenced column", PgError::kUndefinedColumn},
      {ErrorKind::kUsage, "Binder Error: No function", PgError::kUndefinedFunction},
      {ErrorKind::kUsage, "Binder Error", PgError::kUnsupported},
      {ErrorKind::kUsage, "Not implemented Error", PgError::kUnsupported},
      {ErrorKind::kUsage, "Catalog Error", PgError::kUndefinedObject},
      {ErrorKind::kUsage, "Conversion Error: Type ", PgError::kOutOfRange},
      {ErrorKind::kUsage, "Conversion Error: Casting value", PgError::kOutOfRange},
      {ErrorKind::kUsage, "Conversion Error", PgError::kBadText},
      {ErrorKind::kUsage, "Out of Range Error", PgError::kOutOfRange},
      {ErrorKind::kUsage, "Invalid Input Error: More than one row", "21000"},
      {ErrorKind::kUsage, "Invalid Input Error", PgError::kBadValue},
      {ErrorKind::kUsage, "INTERNAL Error", "XX000"},
      {ErrorKind::kUsage, "", PgError::kSyntax},
      {ErrorKind::kViolation, "", "21000"},
      {ErrorKind::kNotFound, "", PgError::kUndefinedTable},
      {ErrorKind::kUnsupported, "", PgError::kUnsupported},
      {ErrorKind::kLimit, "", PgError::kLimit},
      {ErrorKind::kCancelled, "", PgError::kCancelled},
      {ErrorKind::kBadInput, "", "XX001"},
      {ErrorKind::kIo, "", "58030"},
  });
  for (const auto& [kind, start, code] : kCodes) {
    if (kind == error.kind() && std::string_view(error.what()).starts_with(start)) return code;
  }
  return "XX000";
}

PgError Decoded(std::string_view text) {
  const std::string_view code = text.substr(0, kCodeLength);
  text.remove_prefix(std::min(text.size(), kCodeLength + 2));
  const std::size_t hint = text.rfind(kEncodedHint);
  if (hint == std::string_view::npos) return {code, std::string(text)};
  return {code, std::string(text.substr(0, hint)),
          std::string(text.substr(hint + kEncodedHint.size()))};
}

}  // namespace

PgError PgError::Of(const std::exception& failure) {
  if (const auto* own = dynamic_cast<const PgError*>(&failure)) return *own;
  if (const auto* error = dynamic_cast<const Error*>(&failure)) {
    const std::string_view text = error->what();
    if (text.starts_with(kEncodedStart)) return Decoded(text.substr(kEncodedStart.size()));
    return {CodeOf(*error), error->what(), error->hint()};
  }
  return {dynamic_cast<const std::bad_alloc*>(&failure) != nullptr ? "53200" : "XX000",
          failure.what()};
}

std::string PgError::Encoded() const {
  return Str("SQLSTATE {}: {}{}{}", code_, what(), hint().empty() ? "" : kEncodedHint, hint());
}

void Refuse(std::string_view what, std::string hint) {
  throw PgError(PgError::kUnsupported, Str("{} is not supported", what), std::move(hint));
}

}  // namespace lakekey::sql::postgres
