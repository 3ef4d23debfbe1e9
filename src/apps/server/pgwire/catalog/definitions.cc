#include "apps/server/pgwire/catalog/definitions.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "sql/lexer.h"

namespace lakekey::serve {
namespace {

using sql::postgres::Kind;
using sql::postgres::Type;

struct DefinedColumn {
  sql::postgres::TableColumn column;
  std::string expression;
};

std::vector<DefinedColumn> DefinedColumns(const CatalogRelation& relation) {
  std::vector<DefinedColumn> columns;
  for (const std::string& item : SplitList(relation.columns)) {
    const std::size_t space = item.find(' ');
    const std::size_t equals = std::min(item.find('='), item.size());
    const std::string name = item.substr(space + 1, equals - space - 1);
    const std::optional<Type> type =
        name == "yes_or_no" ? Type(Kind::kVarchar).WithModifier(7) : Type::Named(name);
    if (!type) ThrowBug("a column of the catalog has a type", std::source_location::current());
    columns.push_back({{.name = item.substr(0, space), .type = *type},
                       equals < item.size() ? item.substr(equals + 1) : "NULL"});
  }
  if (relation.schema == kCatalogSchema && relation.oid < 10'000) {
    columns.push_back({{.name = "tableoid", .type = Kind::kOid, .is_hidden = true},
                       std::to_string(relation.oid)});
  }
  return columns;
}

template <typename Test>
const CatalogRelation* FirstCatalogRelation(const Test& test) {
  for (const auto all :
       {PgCatalogRelations(), EmptyPgCatalogRelations(), InformationSchemaRelations()}) {
    if (const auto found = std::ranges::find_if(all, test); found != all.end()) return &*found;
  }
  return nullptr;
}

}  // namespace

std::string CatalogRelation::ViewName() const { return Str("{}.{}", schema, name); }

std::string CatalogRelation::ViewQuery() const {
  std::vector<std::string> items;
  for (const auto& [column, expression] : DefinedColumns(*this)) {
    items.push_back(Str("CAST({} AS {}) AS {}", expression, DuckDbName(column.type),
                        sql::QuoteName(column.name)));
  }
  return Str("SELECT {} {}", Join(items), from.empty() ? "WHERE false" : Str("FROM {}", from));
}

const CatalogRelation* FindCatalogRelation(std::string_view schema, std::string_view name) {
  return FirstCatalogRelation(
      [&](const CatalogRelation& one) { return one.name == name && one.schema == schema; });
}

const CatalogRelation* FindCatalogRelation(ObjectId oid) {
  return FirstCatalogRelation([&](const CatalogRelation& one) { return one.oid == oid; });
}

const CatalogRelation* FindCatalogView(std::string_view view_name) {
  const std::size_t dot = view_name.find('.');
  if (dot == std::string_view::npos) return nullptr;
  return FindCatalogRelation(view_name.substr(0, dot), view_name.substr(dot + 1));
}

std::optional<sql::postgres::Table> FindCatalogTable(std::string_view schema,
                                                     std::string_view name) {
  const CatalogRelation* relation = FindCatalogRelation(schema, name);
  if (relation == nullptr) return std::nullopt;
  sql::postgres::Table table{.schema = std::string(schema),
                             .name = std::string(name),
                             .sql = sql::QuoteName(relation->ViewName()),
                             .is_of_catalog = true};
  for (DefinedColumn& defined : DefinedColumns(*relation)) {
    table.columns.push_back(std::move(defined.column));
  }
  if (table.columns[0].name == "oid") table.primary_key = [] { return std::vector{0}; };
  return table;
}

}  // namespace lakekey::serve
