#include "sql/postgres/types.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/postgres/error.h"

namespace lakekey::sql::postgres {
namespace {

constexpr auto kTypeTable = std::to_array<TypeInfo>({
    {Kind::kUnknown, 705, 0, "unknown", "unknown", "VARCHAR", -2, 'X'},
    {Kind::kRecord, 2249, 2287, "record", "record", "", -1, 'P'},
    {Kind::kInt2, 21, 1005, "int2", "smallint", "SMALLINT", 2, 'N'},
    {Kind::kInt4, 23, 1007, "int4", "integer", "INTEGER", 4, 'N'},
    {Kind::kInt8, 20, 1016, "int8", "bigint", "BIGINT", 8, 'N'},
    {Kind::kNumeric, 1700, 1231, "numeric", "numeric", "VARCHAR", -1, 'N'},
    {Kind::kFloat4, 700, 1021, "float4", "real", "FLOAT", 4, 'N'},
    {Kind::kFloat8, 701, 1022, "float8", "double precision", "DOUBLE", 8, 'N', true},
    {Kind::kDate, 1082, 1182, "date", "date", "DATE", 4, 'D'},
    {Kind::kTime, 1083, 1183, "time", "time without time zone", "TIME", 8, 'D'},
    {Kind::kTimestamp, 1114, 1115, "timestamp", "timestamp without time zone", "TIMESTAMP", 8, 'D'},
    {Kind::kTimestampTz, 1184, 1185, "timestamptz", "timestamp with time zone", "TIMESTAMPTZ", 8,
     'D', true},
    {Kind::kInterval, 1186, 1187, "interval", "interval", "INTERVAL", 16, 'T', true},
    {Kind::kTimeTz, 1266, 1270, "timetz", "time with time zone", "TIMETZ", 12, 'D'},
    {Kind::kBool, 16, 1000, "bool", "boolean", "BOOLEAN", 1, 'B', true},
    {Kind::kText, 25, 1009, "text", "text", "VARCHAR", -1, 'S', true},
    {Kind::kVarchar, 1043, 1015, "varchar", "character varying", "VARCHAR", -1, 'S'},
    {Kind::kBpchar, 1042, 1014, "bpchar", "character", "VARCHAR", -1, 'S'},
    {Kind::kName, 19, 1003, "name", "name", "VARCHAR", 64, 'S'},
    {Kind::kBytea, 17, 1001, "bytea", "bytea", "BLOB", -1, 'U'},
    {Kind::kUuid, 2950, 2951, "uuid", "uuid", "UUID", 16, 'U'},
    {Kind::kJson, 114, 199, "json", "json", "VARCHAR", -1, 'U'},
    {Kind::kJsonb, 3802, 3807, "jsonb", "jsonb", "VARCHAR", -1, 'U'},
    {Kind::kJsonPath, 4072, 4073, "jsonpath", "jsonpath", "VARCHAR", -1, 'U'},
    {Kind::kChar, 18, 1002, "char", "\"char\"", "VARCHAR", 1, 'Z'},
    {Kind::kOid, 26, 1028, "oid", "oid", "BIGINT", 4, 'N', true},
    {Kind::kRegClass, 2205, 2210, "regclass", "regclass", "BIGINT", 4, 'N'},
    {Kind::kRegType, 2206, 2211, "regtype", "regtype", "BIGINT", 4, 'N'},
    {Kind::kRegProc, 24, 1008, "regproc", "regproc", "BIGINT", 4, 'N'},
    {Kind::kRegProcedure, 2202, 2207, "regprocedure", "regprocedure", "BIGINT", 4, 'N'},
    {Kind::kRegOper, 2203, 2208, "regoper", "regoper", "BIGINT", 4, 'N'},
    {Kind::kRegOperator, 2204, 2209, "regoperator", "regoperator", "BIGINT", 4, 'N'},
    {Kind::kRegNamespace, 4089, 4090, "regnamespace", "regnamespace", "BIGINT", 4, 'N'},
    {Kind::kRegRole, 4096, 4097, "regrole", "regrole", "BIGINT", 4, 'N'},
    {Kind::kRegConfig, 3734, 3735, "regconfig", "regconfig", "BIGINT", 4, 'N'},
    {Kind::kRegCollation, 4191, 4192, "regcollation", "regcollation", "BIGINT", 4, 'N'},
    {Kind::kInt2Vector, 22, 1006, "int2vector", "int2vector", "SMALLINT[]", -1, 'A'},
    {Kind::kOidVector, 30, 1013, "oidvector", "oidvector", "BIGINT[]", -1, 'A'},
    {Kind::kXid, 28, 1011, "xid", "xid", "BIGINT", 4, 'U'},
    {Kind::kCid, 29, 1012, "cid", "cid", "BIGINT", 4, 'U'},
    {Kind::kTid, 27, 1010, "tid", "tid", "VARCHAR", 6, 'U'},
    {Kind::kAclItem, 1033, 1034, "aclitem", "aclitem", "VARCHAR", 16, 'U'},
    {Kind::kNodeTree, 194, 0, "pg_node_tree", "pg_node_tree", "VARCHAR", -1, 'Z'},
    {Kind::kLsn, 3220, 3221, "pg_lsn", "pg_lsn", "VARCHAR", 8, 'U'},
    {Kind::kInet, 869, 1041, "inet", "inet", "VARCHAR", -1, 'I', true},
    {Kind::kVoid, 2278, 0, "void", "void", "VARCHAR", 4, 'P'},
    {Kind::kAny, 2276, 0, "any", "\"any\"", "", 4, 'P'},
    {Kind::kAnyElement, 2283, 0, "anyelement", "anyelement", "", 4, 'P'},
    {Kind::kAnyNonArray, 2776, 0, "anynonarray", "anynonarray", "", 4, 'P'},
    {Kind::kAnyArray, 2277, 0, "anyarray", "anyarray", "VARCHAR", -1, 'P'},
    {Kind::kAnyCompatible, 5077, 0, "anycompatible", "anycompatible", "", 4, 'P'},
    {Kind::kAnyCompatibleArray, 5078, 0, "anycompatiblearray", "anycompatiblearray", "", -1, 'P'},
});
static_assert(kTypeTable.size() == static_cast<std::size_t>(Kind::kAnyCompatibleArray) + 1 &&
              std::ranges::is_sorted(kTypeTable, {}, &TypeInfo::kind));

}  // namespace

std::span<const TypeInfo> AllTypes() { return kTypeTable; }

Type Type::Decimal(int precision, int scale) {
  Require(scale >= 0 && precision >= std::max(scale, 1) && precision <= kMaxDecimalDigits,
          "DuckDB has such a DECIMAL");
  Type type(Kind::kNumeric);
  type.precision = static_cast<std::uint8_t>(precision);
  type.scale = static_cast<std::uint8_t>(scale);
  return type;
}

Type Type::Record(std::vector<Field> fields) {
  Type type(Kind::kRecord);
  type.fields = std::make_shared<const std::vector<Field>>(std::move(fields));
  return type;
}

std::optional<Type> Type::Named(std::string_view name) {
  const bool has_brackets = name.ends_with("[]");
  if (has_brackets) name.remove_suffix(2);
  const auto* found = std::ranges::find(kTypeTable, name, &TypeInfo::name);
  if (found == kTypeTable.end()) return std::nullopt;
  return has_brackets ? Type(found->kind).Array() : Type(found->kind);
}

std::optional<Type> Type::WithOid(std::int32_t oid) {
  for (const TypeInfo& info : kTypeTable) {
    if (info.oid == oid) return Type(info.kind);
    if (info.array_oid == oid && oid != 0) return Type(info.kind).Array();
  }
  return std::nullopt;
}

Type Type::Element() const {
  if (Is(Kind::kInt2Vector)) return Kind::kInt2;
  if (Is(Kind::kOidVector)) return Kind::kOid;
  Type element = *this;
  element.is_array = element.was_vector = false;
  return element;
}

Type Type::Array() const {
  if (is_array) Refuse("an array of more than one dimension");
  Type array = *this;
  array.is_array = true;
  return array;
}

Type Type::WithModifier(std::int32_t other) const {
  Type type = *this;
  type.modifier = other;
  return type;
}

std::string Spelling(const Type& type) {
  return Str("{}{}", type.info().spelling, type.is_array ? "[]" : "");
}

std::string DuckDbName(const Type& type) {
  if (type.is_array) return DuckDbName(type.Element()) + "[]";
  if (type.IsDecimal()) return Str("DECIMAL({},{})", type.precision, type.scale);
  if (type.kind != Kind::kRecord) return std::string(type.info().in_duckdb);
  if (!type.fields || type.fields->empty()) Refuse("a record without known fields");
  std::vector<std::string> fields;
  for (const Field& field : *type.fields) {
    fields.push_back(Str("f{} {}", fields.size() + 1, DuckDbName(field.type)));
  }
  return Str("STRUCT({})", Join(fields));
}

}  // namespace lakekey::sql::postgres
