// Postgres's functions that tell of the session and of the objects in the catalog.

#include <unistd.h>

#include <algorithm>
#include <array>

#include "apps/server/pgwire/catalog/names.h"
#include "apps/server/pgwire/catalog/pg_catalog.h"
#include "apps/server/pgwire/settings.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/postgres/functions/function.h"
#include "sql/postgres/keywords.h"

namespace lakekey::serve {
namespace {

using sql::postgres::BoolValue;
using sql::postgres::Call;
using sql::postgres::Fill;
using sql::postgres::IntValue;
using sql::postgres::Kind;
using sql::postgres::kSet;
using sql::postgres::Null;
using sql::postgres::Refuse;
using sql::postgres::TextValue;
using sql::postgres::Type;
using sql::postgres::Value;
using sql::postgres::Values;

LakeObjects& ObjectsOf(Call& call) { return PgCatalog::ObjectsFor(call.environment); }

// A value that needs the functions of lookups.h.
Value LookedUp(Call& call, const Type& type, std::string_view pattern, const Values& operands) {
  call.environment.uses_catalog = true;
  return Fill(type, pattern, operands);
}

Value ServerVersion(Call& call) {
  return TextValue("PostgreSQL " + ObjectsOf(call).settings().Get("server_version").value);
}

Value SessionUser(Call& call) { return TextValue(ObjectsOf(call).user(), Kind::kName); }

Value SessionDatabase(Call& call) {
  return TextValue(ObjectsOf(call).settings().database(), Kind::kName);
}

Value BackendPid(Call& call) {
  call.environment.reads_clock = true;
  return IntValue(getpid());
}

Value FirstSchema(Call& call) {
  const std::vector<std::string> path = ObjectsOf(call).SearchPath();
  return path.empty() ? Null(Kind::kName) : TextValue(path[0], Kind::kName);
}

Value SearchedSchemas(Call& call) {
  const auto name = [](const std::string& schema) { return TextValue(schema, Kind::kName); };
  Values path = Map(ObjectsOf(call).SearchPath(), name);
  const Value given = ArrayOf(Kind::kName, path);
  path.insert(path.begin(), name(kCatalogSchema));
  const Value all = ArrayOf(Kind::kName, path);
  if (call[0].literal) return *call[0].literal == "t" ? all : given;
  return Fill(all.type, "(CASE $1 WHEN true THEN $2 WHEN false THEN $3 END)",
              {call[0], all, given});
}

Value SettingValue(Call& call) {
  if (call.HasNull()) return Null(Kind::kText);
  const auto& name = call[0].literal;
  if (!name || !call[1].literal) {
    return LookedUp(call, Kind::kText, "catalog_setting($1, $2)", call.args);
  }
  const auto value = ObjectsOf(call).Setting(*name, call[1].literal == "t");
  return value ? TextValue(*value) : Null(Kind::kText);
}

// A query changes nothing, but drivers set what is set already.
Value UnchangedSetting(Call& call) {
  const auto refusal = sql::postgres::PgError(sql::postgres::PgError::kUnsupported,
                                              "set_config cannot change a setting", "use SET");
  Call reading = call;
  reading.args = {call[0], BoolValue(false)};
  return Fill(Kind::kText, "(CASE WHEN lower($1) = lower($2) THEN $1 ELSE $3 END)",
              {SettingValue(reading), call[1], Raise(refusal)});
}

template <Kind Result>
Value ByLookup(Call& call) {
  return LookedUp(call, Result, "catalog_$1($2)",
                  {sql::postgres::Verbatim(call.name), {.sql = JoinSql(call.args)}});
}

template <Kind Result>
Value ObjectIfAny(Call& call) {
  const auto& name = call[0].literal;
  if (!name) {
    return LookedUp(call, Result, "catalog_object($1, $2, true)",
                    {IntValue(static_cast<int>(Result)), call[0]});
  }
  const auto oid = ReadObject(ObjectsOf(call), Result, *name, true);
  return oid ? IntValue(*oid, Result) : Null(Result);
}

Value SizeOfRelation(Call& call) {
  return LookedUp(call, Kind::kInt8, "catalog_bytes($1)", {call[0]});
}

Value RoleOid(Call& call, const Value& role) {
  return role.type.IsString() ? LookedUp(call, Kind::kOid, "catalog_role($1)", {role}) : role;
}

// The arguments are perhaps a role, then `parts` that name an object, and the privileges. Every
// role may read what it sees, which is the first of the `privileges`, and may do nothing else.
// `exists` is a pattern for the object's oid and its other part.
Value Privilege(Call& call, std::size_t parts, std::string_view oid_of_name,
                std::string_view exists, const char* privileges) {
  const std::size_t first = call.size() - parts - 1;
  Values object(call.args.begin() + static_cast<std::ptrdiff_t>(first), call.args.end() - 1);
  if (object[0].type.IsString()) {
    object[0] = oid_of_name.empty() ? Cast(object[0], Kind::kRegClass, call.environment)
                                    : Fill(Kind::kOid, oid_of_name, {object[0]});
  }
  return LookedUp(call, Kind::kBool,
                  "(CASE WHEN $1 IS NOT NULL AND $2 THEN catalog_grants($3, $4) END)",
                  {first > 0 ? RoleOid(call, call[0]) : IntValue(kUserOid),
                   Fill(Kind::kBool, exists, object), TextValue(privileges), call.args.back()});
}

Value TablePrivilege(Call& call) {
  return Privilege(call, 1, "", "catalog_has_relation($1)",
                   "select, insert, update, delete, truncate, references, trigger, maintain");
}

constexpr const char* kColumnPrivileges = "select, insert, update, references";

Value AnyColumnPrivilege(Call& call) {
  return Privilege(call, 1, "", "catalog_has_relation($1)", kColumnPrivileges);
}

Value ColumnPrivilege(Call& call) {
  const bool is_named = call[call.size() - 2].type.IsString();
  return Privilege(call, 2, "",
                   is_named ? "catalog_has_column($1, $2)" : "catalog_has_column_at($1, $2)",
                   kColumnPrivileges);
}

Value SchemaPrivilege(Call& call) {
  return Privilege(call, 1, "catalog_schema($1)", "catalog_has_schema($1)", "usage, create");
}

Value DatabasePrivilege(Call& call) {
  return Privilege(call, 1, "catalog_database($1)", Str("($1 = {})", kDatabaseOid),
                   "connect, create, temporary, temp");
}

Value TypePrivilege(Call& call) {
  return Privilege(call, 1, "pg_regtype_input($1)", "($1 < 16384)", "usage");
}

Value FunctionPrivilege(Call& call) {
  if (call[call.size() - 2].type.IsString()) Refuse("has_function_privilege with a signature");
  return Privilege(call, 1, "", "($1 < 16384)", "execute");
}

// No role is a member of another.
Value HasRole(Call& call) {
  const Value member = call.size() == 3 ? call[0] : SessionUser(call);
  return LookedUp(call, Kind::kBool,
                  "($1 = $2 AND catalog_grants('usage', regexp_replace($3, 'member|set', 'usage', "
                  "'gi')))",
                  {RoleOid(call, member), RoleOid(call, call[call.size() - 2]), call.args.back()});
}

// Only the words that cannot be used for every name.
Value KeywordRows(Call& /*call*/) {
  const std::vector<std::string> names = {"word", "catcode", "barelabel", "catdesc", "baredesc"};
  Values rows;
  for (const auto& [word, keyword] : sql::postgres::Keywords()) {
    using enum sql::postgres::Keyword;
    const auto [category, description] =
        keyword == kReserved ? std::pair('R', "reserved")
        : keyword == kFunctionOrType
            ? std::pair('T', "reserved (can be function or type name)")
            : std::pair('C', "unreserved (cannot be function or type name)");
    const bool is_bare_label = !sql::postgres::NeedsAs(word);
    rows.push_back(sql::postgres::RecordOf(
        {TextValue(std::string(word)), TextValue({category}, Kind::kChar), BoolValue(is_bare_label),
         TextValue(description), TextValue(is_bare_label ? "can be bare label" : "requires AS")},
        names));
  }
  return {.sql = Str("[{}]", JoinSql(rows)), .type = rows[0].type};
}

// No table is a partition.
Value PartitionAncestors(Call& call) {
  call.column_name = "relid";
  return {.sql = "CAST([] AS BIGINT[])", .type = Kind::kRegClass};
}

Value ExpandedArray(Call& call) {
  return Fill(Type::Record({{"x", call[0].type.Element()}, {"n", Kind::kInt4}}),
              "list_transform($1, lambda x, n: struct_pack(f1 := x, f2 := CAST(n AS INTEGER)))",
              call.args);
}

Value EncodingName(Call& call) {
  const sql::postgres::PgError refusal(sql::postgres::PgError::kUnsupported,
                                       "an encoding other than UTF8 is not supported");
  return Fill(Kind::kName, "(CASE $1 = 6 WHEN true THEN 'UTF8' WHEN false THEN $2 END)",
              {call[0], Raise(refusal)});
}

constexpr std::string_view kNoText = "CAST(NULL AS VARCHAR)";
constexpr std::string_view kOnObject = "text|oid, text";
constexpr std::string_view kForRoleOnObject = "name|oid, text|oid, text";

constexpr auto kCatalogFunctions = std::to_array<sql::postgres::Function>({
    // The session.
    {"version", "", ServerVersion},
    {"current_user current_role session_user user getpgusername", "", SessionUser},
    {"system_user", "", "text", kNoText},
    {"current_database current_catalog", "", SessionDatabase},
    {"current_schema", "", FirstSchema},
    {"current_schemas", "bool", SearchedSchemas},
    {"current_setting", "text, bool=false", SettingValue},
    {"set_config", "text, text, bool", UnchangedSetting},
    {"pg_backend_pid", "", BackendPid},
    {"pg_client_encoding getdatabaseencoding", "", "name", "'UTF8'"},
    {"pg_encoding_to_char", "int4", EncodingName},
    {"pg_is_in_recovery", "", "bool", "false"},
    {"pg_my_temp_schema", "", "oid", "CAST(0 AS BIGINT)"},
    {"pg_advisory_unlock_all", "", "void", "''"},

    // Names and definitions.
    {"to_regclass", "text", ObjectIfAny<Kind::kRegClass>},
    {"to_regnamespace", "text", ObjectIfAny<Kind::kRegNamespace>},
    {"to_regrole", "text", ObjectIfAny<Kind::kRegRole>},
    {"to_regtype", "text", "regtype", "pg_to_regtype($1)"},
    {"format_type", "oid, int4", "text", "pg_format_type($1, $2)"},
    {"pg_get_userbyid", "oid", ByLookup<Kind::kName>},
    {"pg_get_constraintdef", "oid, bool=false", ByLookup<Kind::kText>},
    {"pg_get_indexdef", "oid, int4=0, bool=false", ByLookup<Kind::kText>},
    {"pg_get_function_arguments pg_get_function_identity_arguments pg_get_function_result", "oid",
     ByLookup<Kind::kText>},
    {"pg_get_keywords", "", KeywordRows, kSet},
    {"pg_table_is_visible", "oid", ByLookup<Kind::kBool>},
    {"pg_type_is_visible pg_function_is_visible pg_collation_is_visible pg_opclass_is_visible "
     "pg_operator_is_visible pg_conversion_is_visible pg_statistics_obj_is_visible",
     "oid", "bool", "(CASE WHEN $1 < 16384 THEN true END)"},
    {"_pg_expandarray", "anyarray", ExpandedArray, kSet},
    {"pg_options_to_table", "text[]", "option_name text, option_value text",
     "list_transform($1, lambda x: struct_pack(f1 := split_part(x, '=', 1), "
     "f2 := CASE WHEN contains(x, '=') THEN substr(x, strpos(x, '=') + 1) END))",
     kSet},

    // Privileges.
    {"has_table_privilege", kOnObject, TablePrivilege},
    {"has_table_privilege", kForRoleOnObject, TablePrivilege},
    {"has_any_column_privilege", kOnObject, AnyColumnPrivilege},
    {"has_any_column_privilege", kForRoleOnObject, AnyColumnPrivilege},
    {"has_column_privilege", "text|oid, text|int2, text", ColumnPrivilege},
    {"has_column_privilege", "name|oid, text|oid, text|int2, text", ColumnPrivilege},
    {"has_schema_privilege", kOnObject, SchemaPrivilege},
    {"has_schema_privilege", kForRoleOnObject, SchemaPrivilege},
    {"has_database_privilege", kOnObject, DatabasePrivilege},
    {"has_database_privilege", kForRoleOnObject, DatabasePrivilege},
    {"has_type_privilege", kOnObject, TypePrivilege},
    {"has_type_privilege", kForRoleOnObject, TypePrivilege},
    {"has_function_privilege", kOnObject, FunctionPrivilege},
    {"has_function_privilege", kForRoleOnObject, FunctionPrivilege},
    {"pg_has_role", "name|oid, text", HasRole},
    {"pg_has_role", "name|oid, name|oid, text", HasRole},

    // Sizes. The lake has no storage but the files of its tables.
    {"pg_relation_size pg_table_size pg_total_relation_size", "regclass", SizeOfRelation},
    {"pg_indexes_size", "regclass", "int8", "($1 * 0)"},
    {"pg_database_size pg_tablespace_size", "name|oid", "int8", "CAST(NULL AS BIGINT)"},
    {"pg_size_pretty", "int8", "text", "pg_pretty_size($1)"},
    {"pg_size_pretty", "numeric"},

    // What a lake has none of.
    {"obj_description", "oid, name=pg_class", "text", kNoText},
    {"shobj_description", "oid, name", "text", kNoText},
    {"col_description", "oid, int4", "text", kNoText},
    {"pg_get_expr", "pg_node_tree, oid, bool=false", "text", kNoText},
    {"pg_get_viewdef", "text|oid, bool=false", "text", kNoText},
    {"pg_get_viewdef", "oid, int4", "text", kNoText},
    {"pg_get_ruledef pg_get_triggerdef", "oid, bool=false", "text", kNoText},
    {"pg_get_partkeydef pg_get_partition_constraintdef pg_get_statisticsobjdef "
     "pg_get_statisticsobjdef_columns pg_get_function_sqlbody",
     "oid", "text", kNoText},
    {"pg_get_function_arg_default", "oid, int4", "text", kNoText},
    {"pg_get_serial_sequence", "text, text", "text", kNoText},
    {"pg_partition_root", "regclass", "regclass", "CAST(NULL AS BIGINT)"},
    {"pg_partition_ancestors", "regclass", PartitionAncestors, kSet},
    {"pg_tablespace_location", "oid", "text", "(CASE WHEN $1 IS NOT NULL THEN '' END)"},
    {"pg_stat_get_numscans", "oid", "int8", "($1 * 0)"},
    {"pg_is_other_temp_schema row_security_active", "oid", "bool", "($1 < 0)"},
    {"pg_relation_is_publishable", "regclass", "bool", "($1 < 0)"},
    {"aclexplode", "aclitem[]", "grantor oid, grantee oid, privilege_type text, is_grantable bool",
     "CAST([] AS STRUCT(f1 BIGINT, f2 BIGINT, f3 VARCHAR, f4 BOOLEAN)[])", kSet},
});

}  // namespace

std::span<const sql::postgres::Function> PgCatalog::Functions() const { return kCatalogFunctions; }

}  // namespace lakekey::serve
