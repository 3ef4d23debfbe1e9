#include "apps/server/pgwire/parameters.h"

#include <bit>
#include <limits>
#include <vector>

#include "apps/server/pgwire/wire.h"
#include "base/error.h"
#include "base/text.h"
#include "sql/postgres/numbers/number_text.h"
#include "sql/postgres/numbers/numeric.h"
#include "sql/postgres/texts/arrays.h"
#include "sql/postgres/texts/bytes.h"
#include "sql/postgres/time/output.h"
#include "sql/postgres/time/zone.h"

namespace lakekey::serve {
namespace {

namespace pg = sql::postgres;
using pg::Kind;

// How many digits to the base 10,000, the weight of the first, the sign, the scale, and the digits.
std::string TakeNumeric(MessageReader& fields) {
  const int count = fields.Int<std::uint16_t>();
  const int weight = fields.Int<std::int16_t>();
  const int sign = fields.Int<std::uint16_t>();
  const int scale = fields.Int<std::uint16_t>();
  constexpr int kNegative = 0x4000;
  if (sign > kNegative) return sign == 0xD000 ? "Infinity" : sign == 0xF000 ? "-Infinity" : "NaN";
  if (scale > sql::postgres::Numeric::kMaxScale)
    throw PgError("22P03", "a numeric has an impossible scale");
  const std::string_view digits = fields.Bytes(2 * count);
  const auto digit = [&](int i) {
    return i < 0 || i >= count ? 0
                               : MessageReader(digits.substr(2 * i)).Int<std::uint16_t>() % 10'000;
  };
  std::string text = Str("{}{}", sign == kNegative ? "-" : "", weight < 0 ? 0 : digit(0));
  for (int i = 1; i <= weight; ++i) text += Str("{:04}", digit(i));
  if (scale == 0) return text;
  text += '.';
  const std::size_t size = text.size() + scale;
  for (int i = weight + 1; text.size() < size; ++i) text += Str("{:04}", digit(i));
  return text.substr(0, size);
}

// A date or a timestamp, which Postgres counts from 2000. `checked` throws if it is out of range.
template <typename Point, typename Checked>
Point TakePoint(MessageReader& fields, Point year_2000, const Checked& checked) {
  using Limits = std::numeric_limits<Point>;
  const auto point = fields.Int<Point>();
  if (point == Limits::max() || point == Limits::min()) return point > 0 ? point : -Limits::max();
  return checked(pg::times::Wide{point} + year_2000);
}

std::string TakeTime(Kind kind, MessageReader& fields) {
  namespace times = pg::times;
  std::string text;
  if (kind == Kind::kDate) {
    times::AppendDate(text, TakePoint(fields, times::kYear2000, times::CheckedDate));
  } else if (kind == Kind::kTime || kind == Kind::kTimeTz) {
    const auto time = fields.Int<times::Micros>();
    if (time < 0 || time > times::kOneDay) times::ThrowOutOfRange("time");
    times::AppendTime(text, time);
    if (kind == Kind::kTimeTz) times::AppendOffset(text, -std::int64_t{fields.Int<std::int32_t>()});
  } else if (kind == Kind::kInterval) {
    const auto micros = fields.Int<times::Micros>();
    const auto days = fields.Int<std::int32_t>();
    times::AppendInterval(text, {fields.Int<std::int32_t>(), days, micros});
  } else {
    const auto point =
        TakePoint(fields, times::kYear2000 * times::kOneDay, times::CheckedTimestamp);
    kind == Kind::kTimestamp ? times::AppendTimestamp(text, point)
                             : times::AppendTimestampTz(text, point, times::Zone::Utc());
  }
  return text;
}

std::string TakeScalar(const pg::Type& type, MessageReader& fields) {
  const auto rest = [&] { return fields.Bytes(std::ssize(fields.rest())); };
  if (type.Is(Kind::kDate, Kind::kTimeTz)) return TakeTime(type.kind, fields);
  if (type.Is(Kind::kOid, Kind::kRegCollation) || type.Is(Kind::kXid, Kind::kCid))
    return std::to_string(fields.Int<std::uint32_t>());
  if (type.IsString() || type.Is(Kind::kJson) || type.Is(Kind::kUnknown))
    return std::string(rest());
  switch (type.kind) {
    case Kind::kBool:
      return fields.Int<std::uint8_t>() != 0 ? "t" : "f";
    case Kind::kInt2:
      return std::to_string(fields.Int<std::int16_t>());
    case Kind::kInt4:
      return std::to_string(fields.Int<std::int32_t>());
    case Kind::kInt8:
      return std::to_string(fields.Int<std::int64_t>());
    case Kind::kFloat4:
      return pg::FloatText(std::bit_cast<float>(fields.Int<std::int32_t>()));
    case Kind::kFloat8:
      return pg::FloatText(std::bit_cast<double>(fields.Int<std::int64_t>()));
    case Kind::kNumeric:
      return TakeNumeric(fields);
    case Kind::kBytea:
      return "\\x" + pg::HexDigits(rest());
    case Kind::kUuid:
      return pg::HexDigits(fields.Bytes(16));
    case Kind::kChar:
      return ReplaceAll(std::string(fields.Bytes(1)), {"\0", 1}, "");
    case Kind::kJsonb:
    case Kind::kJsonPath:
      if (fields.Int<char>() != kJsonbVersion) pg::Refuse("that version of jsonb");
      return std::string(rest());
    default:
      pg::Refuse(Str("a binary parameter of the type {}", Spelling(type)), "send it as text");
  }
}

std::string FromBinary(const pg::Type& type, std::string_view bytes);

std::string TakeArray(const pg::Type& element, MessageReader& fields) {
  const auto dimensions = fields.Int<std::uint32_t>();
  if (dimensions > 1) pg::Refuse("an array of more than one dimension");
  fields.Bytes(4);  // Whether it has NULLs.
  if (const auto oid = fields.Int<std::int32_t>(); oid != element.oid()) {
    throw PgError(PgError::kTypeMismatch,
                  Str("an array of {} has elements of the type {}", Spelling(element), oid));
  }
  std::vector<std::optional<std::string>> texts;
  const std::uint32_t count = dimensions == 0 ? 0 : fields.Int<std::uint32_t>();
  if (dimensions == 1 && fields.Int<std::int32_t>() != 1 && count > 0)
    pg::Refuse("an array that does not start at 1");
  while (texts.size() < count) {
    const auto value = fields.Value();
    texts.push_back(value ? std::optional(FromBinary(element, *value)) : std::nullopt);
  }
  return pg::ArrayText({texts.begin(), texts.end()}, 1);
}

std::string FromBinary(const pg::Type& type, std::string_view bytes) {
  MessageReader fields(bytes);
  std::string text = type.is_array ? TakeArray(type.Element(), fields) : TakeScalar(type, fields);
  if (!fields.rest().empty()) {
    throw PgError("22P03", Str("a binary parameter is too long for the type {}", Spelling(type)));
  }
  return text;
}

}  // namespace

pg::Type ParameterType(std::int32_t oid) {
  if (oid == 0) return Kind::kUnknown;
  const auto type = pg::Type::WithOid(oid);
  if (!type || type->kind == Kind::kRecord || type->kind >= Kind::kAny)
    pg::Refuse(Str("a parameter of the type with the number {}", oid), "leave its type open");
  return *type;
}

std::string ParameterText(const pg::Type& type, std::string_view value, bool is_binary) {
  std::string text = is_binary ? FromBinary(type, value) : std::string(value);
  RequireText(text);
  return text;
}

}  // namespace lakekey::serve
