#include "apps/server/pgwire/catalog.h"

#include <arrow/type.h>

#include <algorithm>

#include "apps/server/pgwire/parameters.h"
#include "apps/server/pgwire/translate.h"
#include "base/error.h"
#include "base/text.h"
#include "query/spool.h"

namespace lakekey::serve {
namespace {

// What some SQL uses, directly or not.
struct Uses {
  std::set<std::string> names;
  std::vector<const Definition*> definitions;  // Each after those that it uses.
  CatalogDetail detail = CatalogDetail::kNothing;

  void Add(std::string_view sql) {
    const Tokens tokens = sql::Tokenize(sql, Dialect::kDuckDb);
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      std::string name = NameOf(tokens[i]);
      if (name == kInformationSchema && i + 2 < tokens.size()) name += "." + NameOf(tokens[i += 2]);
      const Definition* definition = names.insert(name).second ? FindDefinition(name) : nullptr;
      if (definition == nullptr) continue;
      Add(definition->sql);
      definitions.push_back(definition);
      detail = std::max(detail, definition->detail);
    }
  }
};

}  // namespace

bool MentionsCatalog(const Tokens& query) {
  return std::ranges::any_of(query, [](const Token& token) {
    if (!token.IsName()) return false;
    const std::string name = NameOf(token);
    return name.starts_with("pg_") || IsAny(token, {"regclass", "regtype"}) ||
           name == "information_schema" || FindDefinition(name) != nullptr;
  });
}

Catalog::Catalog(const Context& context, const query::Lake& lake, const Settings& settings,
                 query::Engine& engine)
    : context_(context),
      settings_(settings),
      lake_(lake),
      engine_(engine),
      connection_(sql::Database({.memory_limit_bytes = context.memory_limit_bytes() / 2})) {
  connection_.Execute(Str("CREATE SCHEMA {}", kInformationSchema));
}

bool IsAboutCatalog(sql::Node query, const query::Lake& lake) {
  using enum sql::NodeKind;
  const auto is_own = [&](const sql::Node& node) {
    if (node.kind == kTableFunction) return node[0].Calls(sql::Trait::kAllowedInCatalog);
    if (node.kind != kTable) return !node.Is(kDescribe, kShow);
    if (!node.schema.empty()) return node.schema == kInformationSchema;
    const std::string name = Lower(node.name);
    return name.starts_with("pg_") && (FindDefinition(name) != nullptr || !lake.Find({name}));
  };
  bool are_own = true;
  sql::WalkScoped(query,
                  [&](const sql::Node& node, int) { return are_own = are_own && is_own(node); });
  return are_own;
}

void RequireOwnFunctions(const sql::Node& query) {
  sql::AnyNode(query, [](const sql::Node& node) {
    const bool is_qualified = !node.schema.empty() || !node.catalog.empty();
    if (node.Calls(sql::Trait::kInspectsEngine) &&
        (is_qualified || FindDefinition(node.name) == nullptr))
      throw sql::SqlError(Str("the function {} is not available", node.name));
    return false;
  });
}

sql::Statement Catalog::Prepare(const std::string& sql) {
  Uses uses;
  // These two must hide DuckDB's own, in whatever way the query spells their names.
  uses.Add("current_setting pg_settings");
  uses.Add(sql);
  for (auto& [table, rows] : TableQueries(uses.detail)) {
    if (!uses.names.contains(table) || loaded_[table] == rows) continue;
    connection_.Execute(Str("CREATE OR REPLACE TABLE {} AS {}", table, rows));
    loaded_[table] = std::move(rows);
  }
  // The search path is a constant, since drivers pass it to table functions, which take no
  // subquery.
  if (uses.names.contains("lake_path")) {
    const std::vector<std::string> path = settings_.SearchPath();
    connection_.Execute(Str("CREATE OR REPLACE MACRO lake_path() AS {}::VARCHAR[]",
                            ListLiteral({path.begin(), path.end()})));
  }
  for (const Definition* definition : uses.definitions) {
    if (defined_.contains(definition->name())) continue;
    connection_.Execute(Str("CREATE {}", definition->sql));
    defined_.insert(definition->name());
  }
  sql::Statement statement = connection_.Prepare(sql);
  // In Postgres these are vectors, which show as numbers with spaces between them.
  std::vector<std::string> vectors;
  for (const char* name : {"indkey", "indoption", "indclass"}) {
    const FieldPtr field = statement.schema()->GetFieldByName(name);
    if (field && field->type()->id() == arrow::Type::LIST) {
      vectors.push_back(Str("array_to_string({0}, ' ') AS {0}", name));
    }
  }
  if (vectors.empty()) return statement;
  return connection_.Prepare(Str("SELECT * REPLACE ({}) FROM ({})", Join(vectors), sql));
}

SchemaPtr Catalog::Describe(const std::string& sql) { return query::ResultSchema(Prepare(sql)); }

io::Input Catalog::Query(const std::string& sql) {
  const query::Watchdog watchdog(connection_, context_.resources().cancelled);
  const sql::Statement statement = Prepare(sql);
  return query::Spool(context_, statement, query::ResultSchema(statement)->field_names(), {}).input;
}

}  // namespace lakekey::serve
