#include "apply/debezium/logical_types.h"

#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "apply/debezium/malformed_event.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "types/text/calendar.h"
#include "types/text/json.h"
#include "types/text/numbers.h"
#include "types/text/scalar_text.h"
#include "types/type_facts.h"
#include "types/type_names.h"

namespace lakekey::apply::debezium {
namespace {

using Form = Encoding::Form;

constexpr std::int64_t kFirstDay = types::ToDays({1, 1, 1});
constexpr std::int64_t kLastDay = types::ToDays({9999, 12, 31});
constexpr std::int64_t kLastMs = (kLastDay + 1) * types::kSecondsPerDay * 1000;
// An infinite date overflows to a day beyond those that PostgreSQL has. For infinity, some versions
// of the connector give a negative one.
constexpr std::int64_t kLastPostgresDay = types::ToDays({5'874'897, 12, 31});
constexpr std::int64_t kNegatedInfiniteDay = types::ToDays({-5'877'611, 6, 21});
// The JDBC driver's infinities are about this many milliseconds from 1970. They keep that number
// in any unit, or else lose three of its digits in milliseconds.
constexpr std::int64_t kInfiniteTicks = 9'223'372'036'825'200'000;

std::string_view Unquoted(std::string_view json) { return json.substr(1, json.size() - 2); }

// The bytes of a big-endian integer in two's complement.
std::optional<std::string> FromBase64(std::string_view text) {
  constexpr std::size_t kMaxBytes = 32;
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  unsigned bits = 0;
  unsigned held = 0;
  for (const char c : text.substr(0, text.find_last_not_of('=') + 1)) {
    if (c == '\\') continue;  // Some writers escape a slash.
    const std::size_t digit = kDigits.find(c);
    if (digit == std::string_view::npos || bytes.size() > kMaxBytes) return std::nullopt;
    bits = (bits << 6) | static_cast<unsigned>(digit);
    held += 6;
    if (held < 8) continue;
    held -= 8;
    bytes += static_cast<char>(bits >> held);
  }
  return bytes.empty() || bytes.size() > kMaxBytes ? std::nullopt : std::optional(bytes);
}

void AppendDecimal(std::string_view base64, std::int64_t scale, std::string& out) {
  const auto unscaled = FromBase64(base64);
  if (!unscaled || scale < -1000 || scale > 1000)
    throw MalformedEvent{"a decimal is not Base64 of up to 32 bytes"};
  types::AppendDecimal(*unscaled, static_cast<int>(scale), out);
}

void AppendWithOwnScale(std::string_view json, std::string_view column, std::string& out) {
  thread_local types::JsonReader reader;
  std::string_view scale;
  std::string_view value;
  for (const auto& [key, member] : reader.Members(json)) {
    if (key == "scale") scale = member;
    if (key == "value") value = member;
  }
  if (!ParseInteger(scale) || value.empty() || value == "null")
    throw MalformedEvent{Str("{} lacks its scale or its value", column)};
  if (value.front() == '"') return AppendDecimal(Unquoted(value), *ParseInteger(scale), out);
  out += value;
}

// Whether a decimal's string is its digits, as under decimal.handling.mode=string.
bool IsDigits(std::string_view text, const Encoding& encoding, std::string_view column) {
  if (!types::ParseNumber(text)) return text.size() % 4 != 0 || !FromBase64(text);
  const auto encoded = text.size() % 4 == 0 ? FromBase64(text) : std::nullopt;
  const int precision = static_cast<const arrow::DecimalType&>(*encoding.type).precision();
  // The Base64 that looks like a number is of a negative one.
  std::string digits;
  if (encoded) types::AppendDecimal(*encoded, 0, digits);
  if (!encoded || std::ssize(digits) - 1 > precision) return true;
  const std::string typed = Str("{}={}", column, types::SqlTypeName(*encoding.type));
  throw Error(ErrorKind::kBadInput,
              Str("{} is \"{}\", which without a schema may be a number or Base64", column, text),
              Msg("add `--types {}`, or `--types {}` if the connector has "
                  "decimal.handling.mode=string",
                  typed + " base64", typed + " decimal-point"));
}

// `write` is one of scalar_text.h, and gets the place to write to.
void AppendWritten(std::string& out, const auto& write) {
  std::array<char, types::kMaxValueBytes> text;  // NOLINT(*-member-init)
  out.append(text.data(), write(text.data()));
}

void AppendDay(std::int64_t day, std::string& out) {
  AppendWritten(out, [&](char* at) { return types::WriteDate(day, at); });
}

std::int64_t TicksOfSecond(int digits) {
  return digits == 3 ? 1000 : 1000 * TicksOfSecond(digits - 3);
}

// The unit of a timestamp that has no schema, if only one puts it in the years up to 9999. The
// column's precision in the database chooses among milli-, micro- and nanoseconds.
int OnlyUnit(std::int64_t ticks, std::string_view column, const Encoding& encoding) {
  const auto is_within = [&](std::int64_t limit) { return ticks > -limit && ticks < limit; };
  if (ticks == 0 || !is_within(kLastMs * 1000)) return 9;
  // As nanoseconds, which only SQL Server and Oracle have, it would be within eight years of 1970.
  if (!is_within(kLastMs)) return 6;
  const std::string typed = Str("{}={}", column, types::SqlTypeName(*encoding.type));
  throw Error(ErrorKind::kBadInput,
              Str("{} is {}, and no schema says in which unit", column, ticks),
              Msg("add `--types {}` for a column with up to three digits of a second, and "
                  "otherwise `--types {}`",
                  typed + " millis", typed + " micros"));
}

void AppendInfinity(bool is_negative, const Encoding& encoding, std::string& out) {
  AppendDay(is_negative ? kFirstDay : kLastDay, out);
  if (encoding.form == Form::kDate) return;
  out += is_negative ? "T00:00:00" : "T23:59:59.999999";
  if (types::IsZoned(*encoding.type)) out += 'Z';
}

void AppendTimestamp(std::int64_t ticks, const Encoding& encoding, std::string_view column,
                     std::string& out) {
  const std::int64_t limit = encoding.scale == 3 ? kInfiniteTicks / 1000 : kInfiniteTicks;
  if (ticks >= limit || ticks <= -limit) return AppendInfinity(ticks < 0, encoding, out);
  const int digits = encoding.scale != 0 ? encoding.scale : OnlyUnit(ticks, column, encoding);
  AppendWritten(out, [&](char* at) {
    return types::WriteTimestamp(ticks, TicksOfSecond(digits), types::IsZoned(*encoding.type), at);
  });
}

// Without the quotes.
void AppendTemporal(std::string_view json, const Encoding& encoding, std::string_view column,
                    std::string& out) {
  if (json.front() == '"') {
    const std::string_view text = Unquoted(json);
    const bool is_infinite = text == "infinity" || text == "-infinity" ||
                             text.starts_with("+292278994-") || text.starts_with("-292275055-");
    if (is_infinite && encoding.form != Form::kTime)
      return AppendInfinity(text.front() == '-', encoding, out);
    out += text;
    return;
  }
  const auto ticks = ParseInteger(json);
  if (!ticks || (encoding.form == Form::kDate && !std::in_range<std::int32_t>(*ticks)))
    throw MalformedEvent{Str("{} is {}, which is no date or time", column, json)};
  if (encoding.form == Form::kTimestamp) return AppendTimestamp(*ticks, encoding, column, out);
  if (encoding.form == Form::kTime) {
    // MySQL's TIME is a span, which may be negative and longer than a day.
    return AppendWritten(
        out, [&](char* at) { return types::WriteTime(*ticks, TicksOfSecond(encoding.scale), at); });
  }
  if (std::abs(*ticks) > kLastPostgresDay)
    return AppendInfinity(*ticks < 0 && *ticks != kNegatedInfiniteDay, encoding, out);
  AppendDay(*ticks, out);
}

void AppendMembers(std::string_view json, const Encoding& encoding, std::string_view column,
                   std::string& out) {
  static const Encoding kAsItIs;
  types::JsonReader reader;
  out += json.front();
  const char* separator = "";
  for (const auto& [key, value] : reader.Members(json)) {
    out += std::exchange(separator, ",");
    if (json.front() == '{') out += types::JsonString(key) + ':';
    const auto child = encoding.form == Form::kEach
                           ? encoding.children.begin()
                           : std::ranges::find(encoding.children, key, &Encoding::name);
    AppendDecoded(value, child == encoding.children.end() ? kAsItIs : *child, column, out);
  }
  out += json.back();
}

}  // namespace

void AppendDecoded(std::string_view json, const Encoding& encoding, std::string_view column,
                   std::string& out) {
  const types::JsonKinds kind = types::KindOf(json);
  switch (kind == 0 ? Form::kPlain : encoding.form) {
    case Form::kDate:
    case Form::kTimestamp:
    case Form::kTime:
      AppendTemporal(json, encoding, column, out += '"');
      out += '"';
      return;
    case Form::kDecimal:
    case Form::kOwnScale:
    case Form::kDecimalOrText:
      if (kind == types::kJsonObject) return AppendWithOwnScale(json, column, out);
      if (encoding.form == Form::kOwnScale)
        throw MalformedEvent{Str("{} lacks its scale or its value", column)};
      if (kind == types::kJsonString &&
          (encoding.form == Form::kDecimal || !IsDigits(Unquoted(json), encoding, column))) {
        return AppendDecimal(Unquoted(json), encoding.scale, out);
      }
      break;
    case Form::kEach:
    case Form::kStruct:
      if (kind == types::kJsonArray || kind == types::kJsonObject)
        return AppendMembers(json, encoding, column, out);
      break;
    case Form::kPlain:
      break;
  }
  out += json;
}

}  // namespace lakekey::apply::debezium
