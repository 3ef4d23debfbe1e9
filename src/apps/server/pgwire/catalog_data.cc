#include <arrow/type.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "apps/server/pgwire/catalog.h"
#include "apps/server/pgwire/types.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/lake_table.h"
#include "sql/lexer.h"

namespace lakekey::serve {
namespace {

using Json = nlohmann::json;

// `columns` are such as "t_oid BIGINT, t_name VARCHAR", and each row is an array.
std::string Select(std::string_view columns, const Json& rows) {
  Json types = Json::object();
  std::vector<std::string> names;
  for (const std::string& column : SplitList(columns)) {
    names.push_back(column.substr(0, column.find(' ')));
    types[names.back()] = column.substr(column.find(' ') + 1);
  }
  Json objects = Json::array();
  for (const Json& row : rows) {
    Json& object = objects.emplace_back();
    for (std::size_t i = 0; i < row.size(); ++i) object[names[i]] = row[i];
  }
  return Str("SELECT unnest(from_json({}, '[{}]'), max_depth := 2)",
             sql::QuoteText(objects.dump(-1, ' ', false, Json::error_handler_t::replace)),
             types.dump());
}

// An object keeps its number while others come and go, unless their hashes collide.
class OidAllocator {
 public:
  Oid For(const std::string& name) {
    constexpr Oid kFirst = 16'384;
    auto number = static_cast<Oid>(kFirst + (std::hash<std::string>()(name) % 2'000'000'000));
    while (!taken_.insert(number).second) ++number;
    return number;
  }

 private:
  std::set<Oid> taken_;
};

struct CatalogTable {
  Oid oid = 0;
  query::LakeEntry entry;
  std::shared_ptr<query::LakeTable> table;  // Null unless the table has been opened.
  std::vector<int> key;                     // Empty unless the key holds.
  Oid index = 0;

  const std::string& name() const { return entry.name.back(); }
};

// One table that cannot be read must not hide the others.
void OrWarn(const Context& context, const CatalogTable& listed, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    context.Warn(
        Str("{} is described in part: {}", query::Describe(listed.entry.name), error.what()));
  }
}

std::string Spelled(const std::string& name) {
  return Lower(name) == name ? query::Describe({name}) : sql::QuoteName(name);
}

std::string SpelledList(const query::LakeTable& table, const std::vector<int>& positions) {
  return Join(Map(table.NamesAt(positions), Spelled));
}

Json FromOne(const std::vector<int>& positions) {
  return Map(positions, [](int position) { return position + 1; });
}

void AddColumns(const CatalogTable& listed, Json& rows) {
  int number = 0;
  for (const FieldPtr& field : listed.table->schema()->fields()) {
    const Column column = ColumnsOf(arrow::Schema({field}))[0];
    rows.push_back(
        {listed.oid, ++number, column.name, column.oid(), column.modifier, !field->nullable()});
  }
}

void AddKey(CatalogTable& listed, OidAllocator& numbers, Json& rows) {
  query::LakeTable& table = *listed.table;
  const auto positions = table.KeyPositions();
  if (!positions || !table.KeyHolds()) return;
  const bool is_primary = !table.KeyHasNulls();
  const std::string name = listed.name() + (is_primary ? "_pkey" : "_key");
  listed.key = *positions;
  listed.index = numbers.For(Str("index {}", listed.oid));
  const std::string columns = SpelledList(table, listed.key);
  rows.push_back({numbers.For(Str("key {}", listed.oid)), name, is_primary ? "p" : "u", listed.oid,
                  listed.index, FromOne(listed.key), columns,
                  Str("{} ({})", is_primary ? "PRIMARY KEY" : "UNIQUE", columns), 0});
}

// As in Postgres, the parent's columns must be its key.
void AddReference(const CatalogTable& child, const Reference& reference, const CatalogTable& parent,
                  OidAllocator& numbers, Json& rows) {
  if (parent.key.empty()) return;
  const auto ours = child.table->Positions(reference.columns);
  const auto theirs = parent.table->Positions(reference.parent_columns);
  if (!ours || !theirs || !std::ranges::is_permutation(*theirs, parent.key)) return;
  std::vector<std::pair<int, int>> pairs;
  for (const int column : *ours) pairs.emplace_back(column, (*theirs)[pairs.size()]);
  if (!child.table->ReferenceHolds(pairs, *parent.table)) return;
  const std::string schema = SchemaOf(parent.entry.name);
  const std::string columns = SpelledList(*child.table, *ours);
  const std::string definition = Str("FOREIGN KEY ({}) REFERENCES {}{}({})", columns,
                                     schema == kTopSchema ? "" : Spelled(schema) + ".",
                                     Spelled(parent.name()), SpelledList(*parent.table, *theirs));
  const std::string name =
      Str("{}_{}_{}_fkey", child.name(), Join(child.table->NamesAt(*ours), "_"), parent.name());
  // Two references of the same columns both hold for each of their parents.
  const auto is_same = [&](const Json& row) { return row[3] == child.oid && row[7] == definition; };
  if (std::ranges::any_of(rows, is_same)) return;
  rows.push_back({numbers.For(Str("{} {}", child.oid, definition)), name, "f", child.oid,
                  parent.index, FromOne(*ours), columns, definition, parent.oid, FromOne(*theirs)});
}

std::string SelectKeys(const Context& context, std::vector<CatalogTable> all,
                       OidAllocator numbers) {
  std::erase_if(all, [](const CatalogTable& listed) { return !listed.table; });
  Json rows = Json::array();
  for (CatalogTable& listed : all) OrWarn(context, listed, [&] { AddKey(listed, numbers, rows); });
  for (const CatalogTable& child : all) {
    for (const Reference& reference : child.table->references()) {
      OrWarn(context, child, [&] {
        for (const CatalogTable& parent : all)
          AddReference(child, reference, parent, numbers, rows);
      });
    }
  }
  return Select(
      "k_oid BIGINT, k_name VARCHAR, k_kind VARCHAR, k_table BIGINT, k_index BIGINT, "
      "k_columns SMALLINT[], k_list VARCHAR, k_definition VARCHAR, k_parent BIGINT, "
      "k_parent_columns SMALLINT[]",
      rows);
}

std::string SelectTypes() {
  Json rows = Json::array();
  for (const PgType& type : PgTypes()) {
    rows.push_back({type.oid, type.name, type.spelling, type.bytes, std::string(1, type.category),
                    0, type.array_oid});
    rows.push_back({type.array_oid, Str("_{}", type.name), type.spelling, -1, "A", type.oid, 0});
  }
  return Select(
      "y_oid BIGINT, y_name VARCHAR, y_spelling VARCHAR, y_bytes SMALLINT, y_category VARCHAR, "
      "y_element BIGINT, y_array BIGINT",
      rows);
}

std::string SelectSession(const Settings& settings) {
  const Json row = {settings.database(), settings.Get("session_authorization").value,
                    Map(settings.all(), &Settings::Setting::name),
                    Map(settings.all(), &Settings::Setting::value)};
  return Select("s_database VARCHAR, s_user VARCHAR, s_names VARCHAR[], s_values VARCHAR[]",
                Json::array({row}));
}

}  // namespace

std::map<std::string, std::string> Catalog::TableQueries(CatalogDetail detail) {
  constexpr Oid kTopSchemaOid = 2200;
  OidAllocator numbers;
  std::map<std::string, Oid> schemas = {{kTopSchema, kTopSchemaOid}};
  std::vector<CatalogTable> all;
  Json tables = Json::array();
  for (query::LakeEntry& entry :
       detail >= CatalogDetail::kNames ? lake_.List() : std::vector<query::LakeEntry>()) {
    const std::string schema = SchemaOf(entry.name);
    if (!schemas.contains(schema)) schemas[schema] = numbers.For("schema " + schema);
    const Oid oid = numbers.For(query::Describe(entry.name));
    tables.push_back({oid, entry.name.back(), schemas[schema], schema});
    all.push_back({oid, std::move(entry)});
  }
  Json columns = Json::array();
  for (CatalogTable& listed : detail >= CatalogDetail::kColumns ? all : std::span<CatalogTable>()) {
    OrWarn(context_, listed, [&] {
      listed.table = engine_.Latest(listed.entry);
      AddColumns(listed, columns);
    });
  }
  auto opened = Map(all, &CatalogTable::table);
  if (detail == CatalogDetail::kKeys && (keys_.empty() || opened != proven_)) {
    keys_ = SelectKeys(context_, all, numbers);
    proven_ = std::move(opened);
  }
  return {
      {"lake_session", SelectSession(settings_)},
      {"lake_types", SelectTypes()},
      {"lake_tables",
       Select("t_oid BIGINT, t_name VARCHAR, t_namespace BIGINT, t_schema VARCHAR", tables)},
      {"lake_columns", Select("c_table BIGINT, c_number SMALLINT, c_name VARCHAR, c_type BIGINT, "
                              "c_modifier INTEGER, c_is_required BOOLEAN",
                              columns)},
      {"lake_keys", detail == CatalogDetail::kKeys ? keys_ : SelectKeys(context_, {}, {})}};
}

}  // namespace lakekey::serve
