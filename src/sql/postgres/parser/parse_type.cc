#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "sql/postgres/error.h"
#include "sql/postgres/parser/parser.h"

namespace lakekey::sql::postgres {
namespace {

constexpr int kMaxTimePrecision = 6;
constexpr int kHeaderBytes = 4;  // Postgres counts these into a modifier.

// An interval's fields, with their bits in a modifier.
constexpr auto kIntervalFields = std::to_array<std::pair<std::string_view, int>>(
    {{"year", 2}, {"month", 1}, {"day", 3}, {"hour", 10}, {"minute", 11}, {"second", 12}});

std::int32_t IntervalModifier(int fields, std::optional<int> precision) {
  constexpr int kAllFields = 0x7FFF;
  constexpr int kAnyPrecision = 0xFFFF;
  if (fields == 0 && !precision) return -1;
  return ((fields == 0 ? kAllFields : fields) << 16) |
         (precision ? std::min(*precision, kMaxTimePrecision) : kAnyPrecision);
}

std::int32_t NumericModifier(int precision, int scale) {
  constexpr int kMost = 1000;
  if (precision < 1 || precision > kMost) {
    throw PgError(PgError::kBadValue,
                  Str("NUMERIC precision {} must be between 1 and {}", precision, kMost));
  }
  if (scale < -kMost || scale > kMost) {
    throw PgError(PgError::kBadValue,
                  Str("NUMERIC scale {} must be between -{} and {}", scale, kMost, kMost));
  }
  return ((precision << 16) | (scale & 0x7FF)) + kHeaderBytes;
}

std::int32_t ModifierOf(const Type& type, const std::vector<int>& numbers) {
  constexpr int kMaxLength = 10'485'760;
  if (numbers.empty()) return -1;
  const bool is_numeric = type.Is(Kind::kNumeric);
  const bool is_string = type.Is(Kind::kVarchar, Kind::kBpchar);
  if (!is_numeric && !is_string && !type.Is(Kind::kTime, Kind::kTimeTz)) {
    throw PgError(PgError::kSyntax,
                  Str("type modifier is not allowed for type \"{}\"", type.info().name));
  }
  if (numbers.size() > (is_numeric ? 2U : 1U) || (!is_numeric && numbers[0] < 0)) {
    throw PgError(PgError::kBadValue, "invalid type modifier");
  }
  if (is_numeric) return NumericModifier(numbers[0], numbers.size() == 2 ? numbers[1] : 0);
  if (type.Is(Kind::kInterval)) return IntervalModifier(0, numbers[0]);
  if (!is_string) return std::min(numbers[0], kMaxTimePrecision);
  if (numbers[0] < 1 || numbers[0] > kMaxLength) {
    throw PgError(PgError::kBadValue,
                  Str("length for type {} must be between 1 and {}", type.info().name, kMaxLength));
  }
  return numbers[0] + kHeaderBytes;
}

Type TypeCalled(const std::string& schema, const std::string& name) {
  if (schema == "information_schema") {
    if (name == "sql_identifier") return Kind::kName;
    if (name == "cardinal_number") return Kind::kInt4;
    if (name == "character_data" || name == "yes_or_no") return Kind::kVarchar;
  } else if (schema.empty() || schema == "pg_catalog") {
    const auto type = Type::Named(name.starts_with('_') ? name.substr(1) + "[]" : name);
    if (type && type->kind < Kind::kAny && !name.ends_with(']')) return *type;
    if (type || name.ends_with("range") ||
        IsAny(name, {"bit", "box", "cidr", "circle", "line", "lseg", "macaddr", "macaddr8", "money",
                     "path", "point", "polygon", "tsquery", "tsvector", "varbit", "xid8", "xml"})) {
      Refuse(Str("the type {}", name));
    }
  }
  throw PgError(PgError::kUndefinedObject, Str("type \"{}\" does not exist", name));
}

Expr CastTo(const Type& type, const std::vector<int>& numbers, std::size_t offset) {
  try {
    return {.form = Form::kCast,
            .offset = offset,
            .text = std::string(type.info().name),
            .type = type.WithModifier(ModifierOf(type.Element(), numbers))};
  } catch (PgError& error) {
    error.At(offset);
    throw;
  }
}

}  // namespace

Expr Parser::TypeName() {
  Expr name = SimpleType();
  // Postgres ignores the number and the sizes of dimensions.
  for (bool has_word = Take("array"); has_word || Sees("["); has_word = false) {
    name.type.is_array = true;
    if (!Take("[")) break;
    if (!Sees("]")) Integer();
    Expect("]");
  }
  if (name.type.oid() == 0) {
    Fail(PgError::kUndefinedObject, Str("type \"{}[]\" does not exist", name.text), name.offset);
  }
  return name;
}

Expr Parser::SimpleType() {
  if (std::optional<Expr> name = KeywordType()) return std::move(*name);
  const std::size_t offset = Offset();
  if (Peek().kind == TokenKind::kWord && KeywordOf(Peek().value) == Keyword::kReserved)
    Unexpected();
  std::string schema;
  std::string name = Label();
  while (Take(".")) schema = std::exchange(name, Label());
  try {
    const Type type = TypeCalled(schema, name);
    Expr cast = CastTo(type, Modifiers(), offset);
    cast.text = name;
    return cast;
  } catch (PgError& error) {
    error.At(offset);
    throw;
  }
}

std::optional<Expr> Parser::KeywordType() {
  const std::size_t offset = Offset();
  const auto plain = [&](Kind kind) { return CastTo(kind, {}, offset); };
  if (TakeAny({"int", "integer"})) return plain(Kind::kInt4);
  if (Take("smallint")) return plain(Kind::kInt2);
  if (Take("bigint")) return plain(Kind::kInt8);
  if (Take("real")) return plain(Kind::kFloat4);
  if (Take("double precision")) return plain(Kind::kFloat8);
  if (Take("boolean")) return plain(Kind::kBool);
  if (Take("float")) {
    const std::vector<int> bits = Modifiers();
    if (!bits.empty() && (bits.size() > 1 || bits[0] < 1 || bits[0] > 53)) {
      Fail(PgError::kBadValue, "precision for type float must be between 1 and 53 bits", offset);
    }
    return plain(!bits.empty() && bits[0] <= 24 ? Kind::kFloat4 : Kind::kFloat8);
  }
  if (TakeAny({"numeric", "decimal", "dec"})) return CastTo(Kind::kNumeric, Modifiers(), offset);
  if (TakeAny({"varchar", "character varying", "char varying", "nchar varying",
               "national character varying", "national char varying"})) {
    return CastTo(Kind::kVarchar, Modifiers(), offset);
  }
  if (TakeAny({"character", "char", "nchar", "national character", "national char"})) {
    // The length is 1 unless it is given, but a literal keeps its own.
    if (Peek().kind == TokenKind::kString) return plain(Kind::kBpchar);
    return CastTo(Kind::kBpchar, Sees("(") ? Modifiers() : std::vector{1}, offset);
  }
  if (const std::string_view word = TakeOneOf({"timestamp", "time"}); !word.empty()) {
    const std::vector<int> precision = Modifiers();
    const bool is_zoned = Take("with time zone");
    if (!is_zoned) Take("without time zone");
    if (word == "time") return CastTo(is_zoned ? Kind::kTimeTz : Kind::kTime, precision, offset);
    return CastTo(is_zoned ? Kind::kTimestampTz : Kind::kTimestamp, precision, offset);
  }
  if (!Take("interval")) return std::nullopt;
  if (Sees("(")) return CastTo(Kind::kInterval, Modifiers(), offset);
  Expr interval = plain(Kind::kInterval);
  interval.type.modifier = IntervalFields();
  return interval;
}

std::vector<int> Parser::Modifiers() {
  if (!Take("(")) return {};
  std::vector<int> numbers = CommaList([&] { return Take("-") ? -Integer() : Integer(); });
  Expect(")");
  return numbers;
}

std::int32_t Parser::IntervalFields() {
  const auto next = [&] {
    return std::ranges::find_if(kIntervalFields, [&](auto field) { return Sees(field.first); });
  };
  const auto* first = next();
  if (first == kIntervalFields.end()) return -1;
  Advance();
  const auto* last = first;
  if (Take("to")) {
    last = next();
    const bool is_valid =
        last != kIntervalFields.end() && last > first &&
        (first->first == "year" ? last->first == "month" : first->first != "month");
    if (!is_valid) Unexpected();
    Advance();
  }
  int fields = 0;
  for (const auto* field = first; field <= last; ++field) fields |= 1 << field->second;
  if (last->first != "second" || !Take("(")) return IntervalModifier(fields, std::nullopt);
  const int precision = Integer();
  Expect(")");
  return IntervalModifier(fields, precision);
}

// A type's name before a string, as in DATE '2024-01-31'.
std::optional<Expr> Parser::TypedLiteral() {
  if (!Peek().IsName() ||
      (Peek().kind == TokenKind::kWord && KeywordOf(Peek().value) > Keyword::kColumnName)) {
    return std::nullopt;
  }
  std::size_t ahead = 1;
  if (Peek(ahead).Is(".") && Peek(ahead + 1).IsName()) ahead += 2;
  while (SeesAny({"precision", "character", "char", "varying"}, ahead)) ++ahead;
  if (Peek(ahead).Is("(")) ahead = closers_[at() + ahead] + 1 - at();
  if (SeesAny({"with", "without"}, ahead) && Peek(ahead + 1).Is("time")) ahead += 3;
  if (Peek(ahead).kind != TokenKind::kString) return std::nullopt;

  const bool takes_fields = Sees("interval") && ahead == 1;
  Expr cast = SimpleType();
  if (Peek().kind != TokenKind::kString) Unexpected();
  const std::size_t offset = Offset();
  cast.args.push_back(Node(Form::kString, offset, Advance().value));
  if (takes_fields) cast.type.modifier = IntervalFields();
  return cast;
}

}  // namespace lakekey::sql::postgres
