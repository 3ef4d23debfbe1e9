#include "apps/server/pgwire/catalog/pg_catalog.h"

#include <arrow/type.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "apps/server/pgwire/catalog/base_tables.h"
#include "apps/server/pgwire/catalog/definitions.h"
#include "apps/server/pgwire/catalog/lookups.h"
#include "base/error.h"
#include "base/ranges.h"
#include "query/spool.h"
#include "query/workspace.h"
#include "sql/lexer.h"
#include "sql/postgres/runtime/registry.h"
#include "sql/postgres/runtime/scalar.h"

namespace lakekey::serve {
namespace {

// Only proving the keys of the whole lake tells which indexes there are. So pg_class has them only
// for a query that asks about keys, or that seems to name an index by its name, number or kind.
bool NamesAnIndex(std::span<const sql::Token> tokens, const LakeObjects& objects) {
  const sql::Token& token = tokens[0];
  if (token.kind == sql::TokenKind::kString) {
    return Contains(token.value, "_pkey") || Contains(token.value, "_key");
  }
  if (token.kind == sql::TokenKind::kNumber) {
    ObjectId oid = 0;
    std::from_chars(token.text.data(), token.text.data() + token.text.size(), oid);
    return objects.WasIndex(oid);
  }
  return token.value == "relkind" && tokens.size() > 2 && tokens[1].Is("=") &&
         tokens[2].value == "i";
}

}  // namespace

/// Defines just what each query uses.
class CatalogDatabase {
 public:
  explicit CatalogDatabase(std::int64_t memory_limit_bytes)
      : connection_(sql::Database({.memory_limit_bytes = memory_limit_bytes})) {}

  sql::Connection& connection() { return connection_; }

  void Provide(const std::string& query, LakeObjects& objects) {
    const std::vector<sql::Token> tokens = sql::Tokenize(query, Dialect::kDuckDb);
    std::set<const CatalogRelation*> views;
    Detail detail = Detail::kNothing;
    bool names_index = false;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      names_index = names_index || NamesAnIndex(std::span(tokens).subspan(i), objects);
      if (!tokens[i].IsName()) continue;
      if (const CatalogRelation* view = FindCatalogView(tokens[i].value)) views.insert(view);
      if (tokens[i].value == "relnatts") detail = Detail::kColumns;
      ProvideLookup(tokens[i].value);
    }
    if (names_index && views.contains(FindCatalogRelation(kCatalogSchema, "pg_class"))) {
      detail = Detail::kKeys;
    }
    std::vector<const BaseTable*> tables;
    for (const BaseTable& table : BaseTables()) {
      const auto reads = [&](const auto* view) { return Contains(view->from, table.name); };
      if (std::ranges::none_of(views, reads)) continue;
      tables.push_back(&table);
      detail = std::max(detail, table.detail);
    }
    objects.Load(detail);
    for (const BaseTable* table : tables) Define("TABLE", table->name, table->rows(objects));
    for (const CatalogRelation* view : views) {
      const std::string definition = view->ViewQuery();
      for (const auto& token : sql::Tokenize(definition, Dialect::kDuckDb))
        ProvideLookup(token.text);
      runtime_.Provide(connection_, definition);
      Define("VIEW", view->ViewName(), definition);
    }
    runtime_.Provide(connection_, query);
  }

 private:
  void ProvideLookup(std::string_view name) {
    const sql::postgres::RuntimeFunction* function = FindLookup(name);
    if (function != nullptr && lookups_.insert(function).second) Register(connection_, *function);
  }

  void Define(std::string_view kind, std::string_view name, std::string query) {
    std::string& defined = queries_[std::string(name)];
    if (defined == query) return;
    defined.clear();
    connection_.Execute(Str("CREATE OR REPLACE {} {} AS {}", kind, sql::QuoteName(name), query));
    defined = std::move(query);
  }

  sql::Connection connection_;
  sql::postgres::RuntimeRegistry runtime_;
  std::set<const sql::postgres::RuntimeFunction*> lookups_;
  std::map<std::string, std::string> queries_;  // The one behind each table and view.
};

PgCatalog::PgCatalog(const Context& context, const query::Lake& lake, const Settings& settings,
                     OpenTable open)
    : context_(context),
      objects_(std::make_unique<LakeObjects>(context, lake, settings, std::move(open))) {}

PgCatalog::~PgCatalog() = default;

LakeObjects& PgCatalog::ObjectsFor(sql::postgres::Environment& environment) {
  auto& catalog = dynamic_cast<PgCatalog&>(*environment.catalog);
  environment.reads_clock = true;
  const std::int64_t start = environment.statement_start;
  if (std::exchange(catalog.statement_start_, start) != start || start == 0) {
    catalog.objects_->Forget();
  }
  return *catalog.objects_;
}

io::Input PgCatalog::Query(const std::string& sql) {
  if (!database_) database_ = std::make_unique<CatalogDatabase>(context_.memory_limit_bytes() / 2);
  objects_->Forget();
  const LookupScope scope(*objects_);
  database_->Provide(sql, *objects_);
  const query::Watchdog watchdog(database_->connection(), context_.resources().cancelled);
  const sql::Statement statement = database_->connection().Prepare(sql);
  return query::Spool(context_, statement, query::ResultSchema(statement)->field_names(), {}).input;
}

}  // namespace lakekey::serve
