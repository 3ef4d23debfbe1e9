#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// PostgreSQL's types, and how DuckDB holds their values.
namespace lakekey::sql::postgres {

enum class Kind : std::uint8_t {
  kUnknown,  ///< A string literal, NULL or a parameter, until its place gives it a type.
  kRecord,

  kInt2,
  kInt4,
  kInt8,
  kNumeric,
  kFloat4,
  kFloat8,

  kDate,
  kTime,
  kTimestamp,
  kTimestampTz,
  kInterval,
  kTimeTz,

  kBool,
  kText,
  kVarchar,
  kBpchar,
  kName,
  kBytea,
  kUuid,
  kJson,
  kJsonb,
  kJsonPath,

  // The catalog's own.
  kChar,  ///< "char", of one byte.
  kOid,
  kRegClass,
  kRegType,
  kRegProc,
  kRegProcedure,
  kRegOper,
  kRegOperator,
  kRegNamespace,
  kRegRole,
  kRegConfig,
  kRegCollation,
  kInt2Vector,
  kOidVector,
  kXid,
  kCid,
  kTid,
  kAclItem,
  kNodeTree,
  kLsn,
  kInet,
  kVoid,

  // Only parameters of functions have these.
  kAny,
  kAnyElement,
  kAnyNonArray,
  kAnyArray,
  kAnyCompatible,
  kAnyCompatibleArray,
};

/// A row of pg_type.
struct TypeInfo {
  Kind kind;
  std::int32_t oid;
  std::int32_t array_oid;     ///< 0 if it has no arrays.
  std::string_view name;      ///< As in pg_type: int4.
  std::string_view spelling;  ///< As format_type gives it: integer.
  std::string_view in_duckdb;
  std::int16_t bytes;
  char category;
  bool is_preferred = false;
};

/// In the order of Kind.
std::span<const TypeInfo> AllTypes();

struct Field;

inline constexpr int kMaxDecimalDigits = 38;

struct Type {
  Type(Kind of = Kind::kUnknown) : kind(of) {}  // NOLINT(google-explicit-constructor)
  /// A NUMERIC that DuckDB holds as DECIMAL(precision, scale).
  static Type Decimal(int precision, int scale);
  /// DuckDB holds it as a STRUCT with the fields f1, f2 and so on.
  static Type Record(std::vector<Field> fields);
  /// By its name in pg_type, perhaps with [] after it.
  static std::optional<Type> Named(std::string_view name);
  static std::optional<Type> WithOid(std::int32_t oid);

  /// An array has one dimension. `kind` and the members after it then describe its elements.
  bool is_array = false;
  bool was_vector = false;  ///< The array was cast from an int2vector or an oidvector.
  Kind kind;
  /// How DuckDB holds a NUMERIC: as DECIMAL(precision, scale), or, if the precision is 0, as a
  /// VARCHAR with Postgres's text. Clients never see these two.
  std::uint8_t precision = 0;
  std::uint8_t scale = 0;
  std::int32_t modifier = -1;  ///< As Postgres encodes it.
  std::shared_ptr<const std::vector<Field>> fields;

  const TypeInfo& info() const { return AllTypes()[static_cast<std::size_t>(kind)]; }
  std::int32_t oid() const { return is_array ? info().array_oid : info().oid; }
  char category() const { return is_array ? 'A' : info().category; }

  /// These are all false for an array.
  bool Is(Kind other) const { return kind == other && !is_array; }
  bool Is(Kind first, Kind last) const { return kind >= first && kind <= last && !is_array; }
  bool IsInteger() const { return Is(Kind::kInt2, Kind::kInt8); }
  bool IsFloat() const { return Is(Kind::kFloat4, Kind::kFloat8); }
  bool IsString() const { return Is(Kind::kText, Kind::kName); }
  bool IsDecimal() const { return Is(Kind::kNumeric) && precision > 0; }

  /// An array, an int2vector or an oidvector. DuckDB holds each as a LIST.
  bool HasElements() const { return is_array || Is(Kind::kInt2Vector, Kind::kOidVector); }
  /// 0 for a vector, also after a cast, and otherwise 1.
  int FirstIndex() const { return is_array && !was_vector ? 1 : 0; }
  Type Element() const;
  /// Refuses an array of arrays.
  Type Array() const;
  Type WithModifier(std::int32_t other) const;

  /// Whether Postgres takes them for one type. Modifiers, fields and DuckDB's types may differ.
  bool SameAs(const Type& other) const { return kind == other.kind && is_array == other.is_array; }
};

struct Field {
  std::string name;
  Type type;
};

/// For messages, without a modifier: "double precision[]".
std::string Spelling(const Type& type);
/// Such as "DECIMAL(10,2)[]".
std::string DuckDbName(const Type& type);

}  // namespace lakekey::sql::postgres
