#include "apps/server/pgwire/queries.h"

#include <algorithm>

#include "apps/server/pgwire/catalog.h"
#include "apps/server/pgwire/names.h"
#include "apps/server/pgwire/semantics.h"
#include "apps/server/pgwire/translate.h"
#include "base/error.h"
#include "base/text.h"
#include "query/engine.h"
#include "query/redactor.h"

namespace lakekey::serve {

class Queries::Impl {
 public:
  Impl(const ServeOptions& options, Resources resources, const Settings& settings,
       QueryWatchdog& watchdog)
      : options_(options),
        settings_(settings),
        watchdog_(watchdog),
        context_(WithHooks(std::move(resources))),
        lake_(options.lake),
        redactor_(lake_) {}

  std::shared_ptr<Rows> Run(const Tokens& query) {
    std::shared_ptr<Rows> rows;
    Watch([&] {
      const Plan plan = MakePlan(query);
      rows = std::make_shared<Rows>(
          (plan.is_for_catalog ? catalog().Query(plan.sql) : Guarded(plan.sql)).rows);
      NameAsPostgres(plan.tree, rows->columns());
    });
    return rows;
  }

  std::vector<Column> Describe(const Tokens& query) {
    std::vector<Column> columns;
    Watch([&] {
      const Plan plan = MakePlan(query);
      columns = ColumnsOf(*SchemaOf(plan.sql, plan.is_for_catalog));
      NameAsPostgres(plan.tree, columns);
    });
    return columns;
  }

  std::vector<std::string> TakeWarnings() { return std::exchange(warnings_, {}); }

 private:
  struct Plan {
    bool is_for_catalog = false;
    std::string sql;
    sql::Node tree;  // As the client wrote it.
  };

  Resources WithHooks(Resources resources) {
    resources.cancelled = [this] { return watchdog_.should_stop(); };
    resources.on_warning = [this](std::string_view warning) {
      AddWarning(redactor_.RedactWarning(warning));
    };
    return resources;
  }

  // A table is opened for each step of a statement, and warns each time.
  void AddWarning(std::string warning) {
    if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(std::move(warning));
  }

  void Watch(const std::function<void()>& work) {
    try {
      watchdog_.Watch(settings_.timeout(), work);
    } catch (const Error& error) {
      // An error that is unchanged keeps its class, on which its SQLSTATE depends.
      if (std::string_view(redactor_.Redact(error).what()) == error.what()) throw;
      throw redactor_.Redact(error);
    }
  }

  query::Engine& engine() {
    if (!engine_) {
      QueryOptions options = options_.query;
      options.timeout = {};
      engine_ = std::make_unique<query::Engine>(context_, lake_, options);
      engine_->FindTablesWith(
          [this](const query::TableName& name) { return FindTable(lake_, settings_, name); });
    }
    return *engine_;
  }

  Catalog& catalog() {
    if (!catalog_) {
      catalog_ = std::make_unique<Catalog>(
          context_, lake_, settings_,
          [this](const query::LakeEntry& entry) { return engine().Latest(entry); });
    }
    return *catalog_;
  }

  SchemaPtr SchemaOf(const std::string& sql, bool is_for_catalog) {
    return is_for_catalog ? catalog().Describe(sql) : engine().Describe(sql);
  }

  Plan MakePlan(const Tokens& query) {
    sql::Connection& connection = engine().connection();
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
    const auto binds = [&](const std::string& sql) {
      try {
        return SchemaOf(sql, plan.is_for_catalog) != nullptr;
      } catch (const sql::SqlError&) {
        return false;
      }
    };
    if (sql::Node tree = plan.tree; ApplyPostgresSemantics(tree, connection, binds))
      plan.sql = sql::Print(connection, tree);
    return plan;
  }

  io::Input Guarded(const std::string& sql) {
    query::QueryResult answer = engine().Query(sql);
    // A client would take a part for the whole.
    if (answer.report.truncated) {
      throw PgError(PgError::kLimit,
                    Str("the result has more than {}", Counted(answer.report.row_count, "row")),
                    "filter or aggregate it, or add a LIMIT");
    }
    for (std::string& warning : answer.report.warnings) AddWarning(std::move(warning));
    return std::move(answer.input);
  }

  const ServeOptions& options_;
  const Settings& settings_;
  QueryWatchdog& watchdog_;
  std::vector<std::string> warnings_;
  Context context_;
  query::Lake lake_;
  query::Redactor redactor_;
  std::unique_ptr<query::Engine> engine_;
  std::unique_ptr<Catalog> catalog_;
};

Queries::Queries(const ServeOptions& options, Resources resources, const Settings& settings,
                 QueryWatchdog& watchdog)
    : impl_(std::make_unique<Impl>(options, std::move(resources), settings, watchdog)) {}

Queries::~Queries() = default;

std::shared_ptr<Rows> Queries::Run(const Tokens& query) { return impl_->Run(query); }

std::vector<Column> Queries::Describe(const Tokens& query) { return impl_->Describe(query); }

std::vector<std::string> Queries::TakeWarnings() { return impl_->TakeWarnings(); }

}  // namespace lakekey::serve
