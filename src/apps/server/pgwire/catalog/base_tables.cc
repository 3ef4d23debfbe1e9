// The columns of each table have a prefix of their own, so that joins need no aliases.

#include "apps/server/pgwire/catalog/base_tables.h"

#include <unistd.h>

#include <array>
#include <ctime>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "apps/server/pgwire/catalog/names.h"
#include "apps/server/pgwire/settings.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/lexer.h"
#include "sql/postgres/time/zone.h"

namespace lakekey::serve {
namespace {

using Json = nlohmann::json;

// `columns` are such as "r_oid BIGINT, r_name VARCHAR", and each row is an array.
std::string SelectRows(std::string_view columns, const Json& rows) {
  Json types = Json::object();
  std::vector<std::string> names;
  for (const std::string& column : SplitList(columns)) {
    names.push_back(column.substr(0, column.find(' ')));
    types[names.back()] = column.substr(column.find(' ') + 1);
  }
  Json records = Json::array();
  for (const Json& row : rows) {
    Json& record = records.emplace_back();
    for (std::size_t i = 0; i < row.size(); ++i) record[names[i]] = row[i];
  }
  return Str("SELECT unnest(from_json({}, '[{}]'), max_depth := 2)",
             sql::QuoteText(records.dump(-1, ' ', false, Json::error_handler_t::replace)),
             types.dump());
}

std::string Letter(char code) { return {code}; }

Json FromOne(const std::vector<int>& positions) {
  return positions.empty() ? Json() : Json(Map(positions, [](int at) { return at + 1; }));
}

std::string SessionRows(const LakeObjects& objects) {
  const Settings& settings = objects.settings();
  const Json row = {kDatabaseOid,   settings.database(),
                    objects.user(), RequireRole(objects, objects.user()),
                    getpid(),       settings.Get("application_name").value};
  return SelectRows(
      "s_database_oid BIGINT, s_database VARCHAR, s_user VARCHAR, s_user_oid BIGINT, "
      "s_pid INTEGER, s_application VARCHAR",
      Json::array({row}));
}

std::string SettingRows(const LakeObjects& objects) {
  Json rows = Json::array();
  for (const auto& setting : objects.settings().all()) {
    rows.push_back(Json::array({setting.name, setting.value}));
  }
  return SelectRows("g_name VARCHAR, g_value VARCHAR", rows);
}

std::string RoleRows(const LakeObjects& objects) {
  Json rows = Json::array();
  for (const ObjectId oid : {kOwnerOid, kUserOid}) {
    if (const auto name = RoleName(objects, oid)) rows.push_back({oid, *name});
  }
  return SelectRows("u_oid BIGINT, u_name VARCHAR", rows);
}

std::string TypeRows(const LakeObjects& /*objects*/) {
  Json rows = Json::array();
  for (const BuiltinType& one : BuiltinTypes()) {
    const sql::postgres::TypeInfo& info = one.type.info();
    const bool is_array = one.type.is_array;
    rows.push_back({one.type.oid(),
                    one.name,
                    info.spelling,
                    is_array ? -1 : info.bytes,
                    Letter(info.category == 'P' ? 'P' : one.type.category()),
                    !is_array && info.is_preferred,
                    one.element,
                    is_array ? 0 : info.array_oid,
                    Letter(one.alignment),
                    Letter(one.storage),
                    one.collation,
                    one.btree_class,
                    one.input,
                    one.output,
                    one.receive,
                    one.send,
                    one.modifier_input,
                    one.modifier_output,
                    one.subscript,
                    is_array});
  }
  return SelectRows(
      "y_oid BIGINT, y_name VARCHAR, y_spelling VARCHAR, y_bytes SMALLINT, y_category VARCHAR, "
      "y_is_preferred BOOLEAN, y_element BIGINT, y_array BIGINT, y_alignment VARCHAR, "
      "y_storage VARCHAR, y_collation BIGINT, y_btree_class BIGINT, y_input BIGINT, "
      "y_output BIGINT, y_receive BIGINT, y_send BIGINT, y_modifier_input BIGINT, "
      "y_modifier_output BIGINT, y_subscript BIGINT, y_is_array BOOLEAN",
      rows);
}

std::string FunctionRows(const LakeObjects& /*objects*/) {
  Json rows = Json::array();
  for (const BuiltinFunction& function : BuiltinFunctions()) {
    rows.push_back({function.oid, function.name, function.result, function.parameters});
  }
  return SelectRows("f_oid BIGINT, f_name VARCHAR, f_result BIGINT, f_parameters BIGINT[]", rows);
}

std::string ZoneRows(const LakeObjects& /*objects*/) {
  namespace times = sql::postgres::times;
  const std::time_t now = std::time(nullptr);
  Json rows = Json::array();
  for (const auto& name : times::ZoneNames()) {
    const times::Zone::Period& period = times::Zone::Get(name).PeriodAt(now);
    rows.push_back({name, period.abbreviation, period.offset, period.is_dst});
  }
  return SelectRows("z_name VARCHAR, z_abbreviation VARCHAR, z_seconds INTEGER, z_is_dst BOOLEAN",
                    rows);
}

std::string SchemaRows(const LakeObjects& objects) {
  Json rows = Json::array();
  for (const auto& [name, oid] : objects.schemas()) rows.push_back({oid, name});
  return SelectRows("n_oid BIGINT, n_name VARCHAR", rows);
}

std::string RelationRows(const LakeObjects& objects) {
  std::set<ObjectId> indexed;
  std::set<ObjectId> joined;
  for (const TableConstraint& constraint : objects.constraints()) {
    if (constraint.kind == 'f') joined.insert({constraint.table, constraint.parent});
    if (constraint.kind == 'p' || constraint.kind == 'u') indexed.insert(constraint.table);
  }
  // Postgres too may say that a table has indexes or triggers when it has none. psql looks for
  // foreign keys only where there are triggers.
  const bool is_unsure = objects.detail() < Detail::kKeys;
  Json rows = Json::array();
  for (const Relation& one : objects.relations()) {
    rows.push_back({one.oid, one.name, objects.schemas().at(one.schema), one.schema,
                    one.indexed_table == 0, one.columns.size(),
                    is_unsure || indexed.contains(one.oid), is_unsure || joined.contains(one.oid)});
  }
  return SelectRows(
      "r_oid BIGINT, r_name VARCHAR, r_namespace BIGINT, r_schema VARCHAR, r_is_table BOOLEAN, "
      "r_columns INTEGER, r_has_index BOOLEAN, r_has_triggers BOOLEAN",
      rows);
}

std::string ColumnRows(const LakeObjects& objects) {
  Json rows = Json::array();
  for (const Relation& relation : objects.relations()) {
    int number = 0;
    for (const Attribute& column : relation.columns) {
      rows.push_back({relation.oid, ++number, column.name, column.type.oid(), column.type.modifier,
                      column.is_required});
    }
  }
  return SelectRows(
      "c_table BIGINT, c_number SMALLINT, c_name VARCHAR, c_type BIGINT, c_modifier INTEGER, "
      "c_is_required BOOLEAN",
      rows);
}

std::string ConstraintRows(const LakeObjects& objects) {
  std::map<ObjectId, const Relation*> relations;
  for (const Relation& relation : objects.relations()) relations[relation.oid] = &relation;
  std::map<ObjectId, const TableConstraint*> keys;
  Json rows = Json::array();
  // Each key comes before the foreign keys that point at it.
  for (const TableConstraint& one : objects.constraints()) {
    const Relation& table = *relations.at(one.table);
    const TableConstraint& key =
        one.index == 0 ? one : *keys.emplace(one.index, &one).first->second;
    const Relation& keyed = *relations.at(key.table);
    const auto types =
        Map(one.columns, [&](int at) { return BuiltinTypeOf(table.columns[at].type); });
    rows.push_back({one.oid, one.name, Letter(one.kind), one.table, table.name, table.schema,
                    objects.schemas().at(table.schema), FromOne(one.columns),
                    Map(types, &BuiltinType::collation), Map(types, &BuiltinType::btree_class),
                    one.index, one.parent, FromOne(one.parent_columns), key.name, key.table,
                    keyed.name, keyed.schema, FromOne(key.columns)});
  }
  // The columns k_key* are of the key that a foreign key points at, and otherwise the constraint's.
  return SelectRows(
      "k_oid BIGINT, k_name VARCHAR, k_kind VARCHAR, k_table BIGINT, k_table_name VARCHAR, "
      "k_schema VARCHAR, k_namespace BIGINT, k_columns SMALLINT[], k_collations BIGINT[], "
      "k_btree_classes BIGINT[], k_index BIGINT, k_parent BIGINT, k_parent_columns SMALLINT[], "
      "k_key VARCHAR, k_key_table BIGINT, k_key_table_name VARCHAR, k_key_schema VARCHAR, "
      "k_key_columns SMALLINT[]",
      rows);
}

constexpr auto kBaseTables = std::to_array<BaseTable>({
    {"lake_session", Detail::kNothing, SessionRows},
    {"lake_settings", Detail::kNothing, SettingRows},
    {"lake_roles", Detail::kNothing, RoleRows},
    {"lake_types", Detail::kNothing, TypeRows},
    {"lake_functions", Detail::kNothing, FunctionRows},
    {"lake_zones", Detail::kNothing, ZoneRows},
    {"lake_schemas", Detail::kNames, SchemaRows},
    {"lake_relations", Detail::kNames, RelationRows},
    {"lake_columns", Detail::kColumns, ColumnRows},
    {"lake_constraints", Detail::kKeys, ConstraintRows},
});

}  // namespace

std::span<const BaseTable> BaseTables() { return kBaseTables; }

}  // namespace lakekey::serve
