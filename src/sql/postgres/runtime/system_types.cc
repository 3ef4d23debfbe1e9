#include "sql/postgres/runtime/system_types.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/postgres/runtime/scalar.h"
#include "sql/postgres/translate.h"

namespace lakekey::sql::postgres {
namespace {

// What functions take and return, beside the types of values.
constexpr auto kPseudoTypes = std::to_array<std::pair<std::int64_t, std::string_view>>({
    {269, "table_am_handler"},
    {325, "index_am_handler"},
    {1263, "cstring[]"},
    {2275, "cstring"},
    {2279, "trigger"},
    {2281, "internal"},
    {3838, "event_trigger"},
});

std::optional<std::string> IntervalFieldsSpelling(int mask) {
  constexpr std::array<std::pair<int, const char*>, 6> kFields = {
      {{2, "year"}, {1, "month"}, {3, "day"}, {10, "hour"}, {11, "minute"}, {12, "second"}}};
  if (mask == 0x7fff) return "";
  for (std::size_t first = 0; first < kFields.size(); ++first) {
    int range = 0;
    for (std::size_t last = first; last < (first < 2 ? 2 : kFields.size()); ++last) {
      range |= 1 << kFields[last].first;
      if (range != mask) continue;
      return Str(" {}", kFields[first].second) +
             (last > first ? Str(" to {}", kFields[last].second) : "");
    }
  }
  return std::nullopt;
}

std::string SpellingWithModifier(Kind kind, std::int32_t modifier) {
  const std::string plain = Spelling(kind);
  // Those of numeric and of strings count a header of four bytes.
  const std::int32_t size = modifier - 4;
  switch (kind) {
    case Kind::kBool:
    case Kind::kInt2:
    case Kind::kInt4:
    case Kind::kInt8:
    case Kind::kFloat4:
    case Kind::kFloat8:
      return Spelling(kind);
    case Kind::kNumeric:
      return plain + (size < 0 ? "" : Str("({},{})", size >> 16, ((size & 0x7ff) ^ 1024) - 1024));
    case Kind::kVarchar:
    case Kind::kBpchar:
      return plain + (size <= 0 ? "" : Str("({})", size));
    case Kind::kTime:
    case Kind::kTimeTz:
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      return ReplaceAll(plain, " with", Str("({}) with", modifier));
    case Kind::kInterval: {
      const auto fields = IntervalFieldsSpelling(modifier >> 16);
      if (!fields) throw PgError(PgError::kBadValue, "invalid modifier for type interval");
      const int precision = modifier & 0xffff;
      return plain + *fields + (precision == 0xffff ? "" : Str("({})", precision));
    }
    default:
      return Str("{}({})", plain, modifier);
  }
}

std::optional<std::string> KnownTypeText(std::int64_t oid, std::optional<std::int32_t> modifier) {
  if (oid == 0) return "-";
  if (oid >= kFirstUserOid) return std::nullopt;
  for (const auto& [number, name] : kPseudoTypes) {
    if (number == oid) return std::string(name);
  }
  const auto type = Type::WithOid(static_cast<std::int32_t>(oid));
  if (!type) Refuse(Str("the type with the OID {}", oid));
  const char* brackets = type->is_array ? "[]" : "";
  if (modifier >= 0) return SpellingWithModifier(type->kind, *modifier) + brackets;
  // "character" would be read back as character(1).
  return modifier && type->kind == Kind::kBpchar ? Str("bpchar{}", brackets) : Spelling(*type);
}

std::optional<std::int64_t> ToRegType(std::string_view text) {
  try {
    return ReadRegType(text);
  } catch (const PgError& error) {
    const std::string_view code = error.code();
    if (code == PgError::kUndefinedObject || code == PgError::kUnsupported) return std::nullopt;
    throw;
  }
}

std::string SingleByteWithCode(std::int32_t code) {
  if (code < -128 || code > 127) throw PgError(PgError::kOutOfRange, "\"char\" out of range");
  if (code < 0) Refuse("a \"char\" outside ASCII");
  return code == 0 ? "" : std::string(1, static_cast<char>(code));
}

std::string PrettySize(std::int64_t bytes) {
  constexpr std::int64_t kLimit = 10'240;
  if (bytes > -kLimit && bytes < kLimit) return Str("{} bytes", bytes);
  constexpr std::array kUnits = {"kB", "MB", "GB", "TB", "PB"};
  std::int64_t halves = bytes / 512;
  std::size_t unit = 0;
  for (; unit + 1 < kUnits.size() && std::abs(halves) >= (2 * kLimit) - 1; ++unit) halves /= 1024;
  return Str("{} {}", (halves + (halves < 0 ? -1 : 1)) / 2, kUnits[unit]);
}

constexpr auto kSystemRuntime = std::array{
    Scalar<ReadOid>("pg_oid_input"),         Scalar<CheckOid>("pg_oid_check"),
    Scalar<ReadRegType>("pg_regtype_input"), Scalar<RegTypeText>("pg_regtype_text"),
    Scalar<ToRegType>("pg_to_regtype"),      Scalar<FormatType>("pg_format_type"),
    Scalar<ReadSingleByte>("pg_byte_input"), Scalar<SingleByteWithCode>("pg_byte_with_code"),
    Scalar<PrettySize>("pg_pretty_size"),
};

}  // namespace

std::int64_t ReadOid(std::string_view text) {
  const std::string digits(Trim(text));
  char* end = nullptr;
  // As in Postgres, a leading 0 means octal, and a negative number counts down from 2^32.
  const std::int64_t number = std::strtoll(digits.c_str(), &end, 0);
  if (digits.empty() || *end != '\0') {
    throw PgError(PgError::kBadText, Str("invalid input syntax for type oid: \"{}\"", text));
  }
  if (number < std::numeric_limits<std::int32_t>::min() ||
      number > std::numeric_limits<std::uint32_t>::max()) {
    throw PgError(PgError::kOutOfRange, Str("value \"{}\" is out of range for type oid", text));
  }
  return static_cast<std::uint32_t>(number);
}

std::optional<std::int64_t> ReadNumberedObject(std::string_view text) {
  if (text == "-") return 0;
  if (text.empty() || !std::ranges::all_of(text, IsDigit)) return std::nullopt;
  return ReadOid(text);
}

std::int64_t CheckOid(std::int64_t number) {
  if (number >= 0 && number <= std::numeric_limits<std::uint32_t>::max()) return number;
  throw PgError(PgError::kOutOfRange, "OID out of range");
}

std::int64_t ReadRegType(std::string_view text) {
  if (const auto number = ReadNumberedObject(text)) return *number;
  for (const auto& [number, name] : kPseudoTypes) {
    if (text == name || text == Str("pg_catalog.{}", name)) return number;
  }
  return ParseType(text).oid();
}

std::string RegTypeText(std::int64_t oid) {
  return KnownTypeText(oid, std::nullopt).value_or(std::to_string(oid));
}

std::string FormatType(std::int64_t oid, std::optional<std::int32_t> modifier) {
  return KnownTypeText(oid, modifier).value_or("???");
}

std::string ReadSingleByte(std::string_view text) {
  const auto is_octal = [](char c) { return c >= '0' && c <= '7'; };
  if (text.size() == 4 && text[0] == '\\' && std::ranges::all_of(text.substr(1), is_octal)) {
    return SingleByteWithCode(
        static_cast<std::int8_t>(std::stoi(std::string(text.substr(1)), nullptr, 8)));
  }
  return text.empty() ? "" : SingleByteWithCode(static_cast<std::int8_t>(text[0]));
}

RuntimeTables SystemRuntime() { return {kSystemRuntime}; }

}  // namespace lakekey::sql::postgres
