#include "apps/server/pgwire/queries.h"

#include "apps/server/pgwire/translate.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"

namespace lakekey::serve {
namespace {

std::optional<query::LakeEntry> FindInSchema(const query::Lake& lake, const std::string& schema,
                                             const std::string& table) {
  if (EqualsIgnoreCase(schema, kTopSchema)) {
    if (auto entry = lake.Find({table})) return entry;
  }
  if (auto entry = lake.Find({schema, table})) return entry;
  const std::size_t dot = schema.find('.');
  if (dot == std::string::npos) return std::nullopt;
  return lake.Find({schema.substr(0, dot), schema.substr(dot + 1), table});
}

// The table that a client means by a name, given its database and search path. Throws kNotFound.
query::LakeEntry FindTable(const query::Lake& lake, const Settings& settings,
                           query::TableName name) {
  if (name.size() == 3 && EqualsIgnoreCase(name[0], settings.database())) name.erase(name.begin());
  const std::vector<std::string> schemas =
      name.size() == 1 ? settings.SearchPath() : std::vector{SchemaOf(name)};
  for (const std::string& schema : schemas) {
    if (auto entry = FindInSchema(lake, schema, name.back())) return std::move(*entry);
  }
  if (name.size() == 2 && EqualsIgnoreCase(name[0], kTopSchema)) name.erase(name.begin());
  return lake.Require(name);
}

}  // namespace

Queries::Queries(const ServeOptions& options, Resources resources, const Settings& settings,
                 QueryWatchdog& watchdog)
    : options_(options.query),
      settings_(settings),
      watchdog_(watchdog),
      context_(WithHooks(std::move(resources))),
      lake_(options.lake),
      redactor_(lake_) {
  options_.timeout = {};  // The watchdog keeps the time limit.
}

std::shared_ptr<Rows> Queries::Run(const Tokens& query) {
  std::shared_ptr<Rows> rows;
  Watch(query, [&](const Plan& plan) {
    rows = std::make_shared<Rows>(
        (plan.is_for_catalog ? catalog_->Query(plan.sql) : Guarded(plan.sql)).rows);
    NameAsPostgres(plan.tree, rows->columns());
  });
  return rows;
}

std::vector<Column> Queries::Describe(const Tokens& query) {
  std::vector<Column> columns;
  Watch(query, [&](const Plan& plan) {
    columns = ColumnsOf(*ResultSchema(plan.sql, plan.is_for_catalog));
    NameAsPostgres(plan.tree, columns);
  });
  return columns;
}

Resources Queries::WithHooks(Resources resources) {
  resources.cancelled = [this] { return watchdog_.should_stop(); };
  resources.on_warning = [this](std::string_view warning) {
    AddWarning(redactor_.RedactWarning(warning));
  };
  return resources;
}

// A table is opened for each step of a statement, and warns each time.
void Queries::AddWarning(std::string warning) {
  if (!Contains(warnings_, warning)) warnings_.push_back(std::move(warning));
}

void Queries::Watch(const Tokens& query, const std::function<void(const Plan&)>& work) {
  try {
    watchdog_.Watch(settings_.timeout(), [&] { work(MakePlan(query)); });
  } catch (const Error& error) {
    // An error that is unchanged keeps its class, on which its SQLSTATE depends.
    if (std::string_view(redactor_.Redact(error).what()) == error.what()) throw;
    throw redactor_.Redact(error);
  }
}

SchemaPtr Queries::ResultSchema(const std::string& sql, bool is_for_catalog) {
  return is_for_catalog ? catalog_->Describe(sql) : engine_->Describe(sql);
}

Queries::Plan Queries::MakePlan(const Tokens& query) {
  if (!engine_) {
    engine_ = std::make_unique<query::Engine>(context_, lake_, options_);
    engine_->FindTablesWith(std::bind_front(FindTable, std::cref(lake_), std::cref(settings_)));
  }
  sql::Connection& connection = engine_->connection();
  Plan plan{MentionsCatalog(query)};
  const auto read = [&] {
    plan.tree = sql::ParseQuery(connection, plan.sql = Translate(query, plan.is_for_catalog));
  };
  read();
  if (plan.is_for_catalog && !IsAboutCatalog(plan.tree, lake_)) {
    plan.is_for_catalog = false;
    read();
  }
  if (plan.is_for_catalog) RequireOwnFunctions(plan.tree);
  if (plan.is_for_catalog && !catalog_)
    catalog_ = std::make_unique<Catalog>(context_, lake_, settings_, *engine_);
  const auto binds = [&](const std::string& sql) {
    try {
      return ResultSchema(sql, plan.is_for_catalog) != nullptr;
    } catch (const sql::SqlError&) {
      return false;
    }
  };
  if (sql::Node tree = plan.tree; ApplyPostgresSemantics(tree, connection, binds))
    plan.sql = sql::Print(connection, tree);
  return plan;
}

io::Input Queries::Guarded(const std::string& sql) {
  query::QueryResult answer = engine_->Query(sql);
  // A client would take a part for the whole.
  if (answer.report.truncated) {
    throw PgError(PgError::kLimit,
                  Str("the result has more than {}", Counted(answer.report.row_count, "row")),
                  "filter or aggregate it, or add a LIMIT");
  }
  for (std::string& warning : answer.report.warnings) AddWarning(std::move(warning));
  return std::move(answer.input);
}

}  // namespace lakekey::serve
