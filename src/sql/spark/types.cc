#include "sql/spark/types.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/lexer.h"

namespace lakekey::sql::spark {
namespace {

struct Spelling {
  Kind kind;
  std::string_view spark;
  std::string_view duckdb;
};

// The first row of a kind has the names that are printed.
constexpr auto kSpellings = std::to_array<Spelling>({
    {Kind::kNull, "VOID", "INTEGER"},
    {Kind::kBoolean, "BOOLEAN", "BOOLEAN"},
    {Kind::kByte, "TINYINT", "TINYINT"},
    {Kind::kByte, "BYTE"},
    {Kind::kShort, "SMALLINT", "SMALLINT"},
    {Kind::kShort, "SHORT"},
    {Kind::kInt, "INT", "INTEGER"},
    {Kind::kInt, "INTEGER"},
    {Kind::kLong, "BIGINT", "BIGINT"},
    {Kind::kLong, "LONG"},
    {Kind::kFloat, "FLOAT", "FLOAT"},
    {Kind::kFloat, "REAL"},
    {Kind::kDouble, "DOUBLE", "DOUBLE"},
    {Kind::kString, "STRING", "VARCHAR"},
    {Kind::kBinary, "BINARY", "BLOB"},
    {Kind::kDate, "DATE", "DATE"},
    {Kind::kTimestampNtz, "TIMESTAMP_NTZ", "TIMESTAMP"},
    {Kind::kTimestamp, "TIMESTAMP", "TIMESTAMPTZ"},
    {Kind::kTimestamp, "TIMESTAMP_LTZ"},
    {Kind::kMonths, "INTERVAL YEAR TO MONTH", "INTERVAL"},
    {Kind::kDays, "INTERVAL DAY", "INTERVAL"},
    {Kind::kMicros, "INTERVAL DAY TO SECOND", "INTERVAL"},
    {Kind::kForeign, "a type that Spark lacks", ""},
});

const Spelling& SpellingOf(Kind kind) {
  return *std::ranges::find(kSpellings, kind, &Spelling::kind);
}

Type CommonNumber(const Type& a, const Type& b) {
  if (a.floating() || b.floating()) return Kind::kDouble;
  if (a.integral() && b.integral()) return std::max(a.kind, b.kind);
  const Type x = AsDecimal(a);
  const Type y = AsDecimal(b);
  const int whole = std::max(x.precision - x.scale, y.precision - y.scale);
  const int scale = std::min(std::max(x.scale, y.scale), kMaxPrecision - whole);
  return Type::Decimal(whole + scale, scale);
}

std::optional<Type> CommonWithString(const Type& other) {
  if (other.integral()) return Kind::kLong;
  if (other.numeric()) return Kind::kDouble;
  if (other.temporal() || other.kind == Kind::kBoolean || other.kind == Kind::kBinary) return other;
  return std::nullopt;
}

}  // namespace

Type Type::Decimal(int precision, int scale) {
  Type type = Kind::kDecimal;
  type.precision = precision;
  type.scale = scale;
  return type;
}

Type Type::Array(Type element) {
  Type type = Kind::kArray;
  type.children.push_back(std::move(element));
  return type;
}

Type Type::Map(Type key, Type value) {
  Type type = Kind::kMap;
  type.children = {std::move(key), std::move(value)};
  return type;
}

Type Type::Struct(std::vector<std::string> names, std::vector<Type> fields) {
  Type type = Kind::kStruct;
  type.names = std::move(names);
  type.children = std::move(fields);
  return type;
}

bool Type::Holds(Kind wanted) const {
  return kind == wanted ||
         std::ranges::any_of(children, [&](const Type& child) { return child.Holds(wanted); });
}

std::size_t Type::Parts() const {
  std::size_t parts = 1;
  for (const Type& child : children) parts += child.Parts();
  return parts;
}

int Type::Depth() const {
  int depth = 0;
  for (const Type& child : children) depth = std::max(depth, child.Depth() + 1);
  return depth;
}

bool Type::operator==(const Type& other) const = default;

std::optional<Kind> KindNamed(std::string_view word) {
  for (const Spelling& spelling : kSpellings) {
    if (EqualsIgnoreCase(spelling.spark, word)) return spelling.kind;
  }
  return std::nullopt;
}

std::string SparkName(const Type& type) {
  if (type.kind == Kind::kDecimal) return Str("DECIMAL({},{})", type.precision, type.scale);
  if (!type.nested()) return std::string(SpellingOf(type.kind).spark);
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < type.children.size(); ++i) {
    parts.push_back((type.names.empty() ? "" : type.names[i] + ": ") + SparkName(type.children[i]));
  }
  if (type.kind == Kind::kStruct) return Str("STRUCT<{}>", Join(parts));
  return Str("{}<{}>", type.kind == Kind::kMap ? "MAP" : "ARRAY", Join(parts));
}

std::string DuckDbName(const Type& type) {
  if (type.kind == Kind::kDecimal) return SparkName(type);
  if (type.kind == Kind::kForeign) {
    throw Error(ErrorKind::kUnsupported, "a column of a type that Spark lacks can only be selected",
                "use the DuckDB dialect to compute with it");
  }
  if (!type.nested()) return std::string(SpellingOf(type.kind).duckdb);
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < type.children.size(); ++i) {
    parts.push_back((type.names.empty() ? "" : QuoteName(type.names[i]) + " ") +
                    DuckDbName(type.children[i]));
  }
  if (type.kind == Kind::kArray) return parts[0] + "[]";
  return Str("{}({})", type.kind == Kind::kMap ? "MAP" : "STRUCT", Join(parts));
}

Type AsDecimal(const Type& type) {
  if (!type.integral()) return type;
  constexpr std::array kDigits = {3, 5, 10, 20};
  return Type::Decimal(kDigits[static_cast<int>(type.kind) - static_cast<int>(Kind::kByte)], 0);
}

std::optional<Type> CommonType(const Type& a, const Type& b) {
  if (a == b || b.kind == Kind::kNull) return a;
  if (a.kind == Kind::kNull) return b;
  if (a.numeric() && b.numeric()) return CommonNumber(a, b);
  if (a.kind == Kind::kString) return CommonWithString(b);
  if (b.kind == Kind::kString) return CommonWithString(a);
  if (a.temporal() && b.temporal()) return std::max(a.kind, b.kind);
  if (a.interval() && b.interval() && std::min(a.kind, b.kind) == Kind::kDays) return Kind::kMicros;
  if (!a.nested() || a.kind != b.kind || a.children.size() != b.children.size() ||
      !std::ranges::equal(a.names, b.names, EqualsIgnoreCase)) {
    return std::nullopt;
  }
  Type common = a;
  for (std::size_t i = 0; i < a.children.size(); ++i) {
    const std::optional<Type> child = CommonType(a.children[i], b.children[i]);
    if (!child) return std::nullopt;
    common.children[i] = *child;
  }
  return common;
}

}  // namespace lakekey::sql::spark
