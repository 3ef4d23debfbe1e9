#include "apps/server/pgwire/queries.h"

#include <algorithm>
#include <chrono>

#include "apps/server/pgwire/scram.h"
#include "base/error.h"
#include "base/packing.h"
#include "base/ranges.h"
#include "base/text.h"

namespace lakekey::serve {
namespace {

using sql::postgres::Translation;

// The kind of error, as mcp's log has it.
ErrorKind KindOf(const std::exception& failure, std::string_view sqlstate) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  if (error == nullptr || sqlstate == "XX000") return ErrorKind::kInternal;
  if (error->kind() != ErrorKind::kUsage) return error->kind();
  if (sqlstate == PgError::kUndefinedTable) return ErrorKind::kNotFound;
  if (sqlstate == PgError::kUnsupported) return ErrorKind::kUnsupported;
  if (sqlstate == PgError::kCancelled) return ErrorKind::kCancelled;
  if (sqlstate == "40001") return ErrorKind::kConflict;
  return sqlstate.starts_with("53") || sqlstate.starts_with("54") ? ErrorKind::kLimit
                                                                  : ErrorKind::kUsage;
}

void RequireValues(const Query& query, const Translation& translation) {
  if (translation.parameters.size() <= query.parameters.size()) return;
  throw PgError("42P02", Str("there is no parameter ${}", translation.parameters.size()));
}

}  // namespace

Queries::Queries(Backend& backend, Client client, const Settings& settings,
                 Transaction& transaction, QueryWatchdog& watchdog)
    : backend_(backend),
      client_(std::move(client)),
      settings_(settings),
      transaction_(transaction),
      watchdog_(watchdog),
      tables_(backend, settings, transaction) {
  backend.Attach(client_.only,
                 {[this] { return watchdog_.should_stop(); },
                  [this](std::string_view text) { AddWarning(redactor_->RedactWarning(text)); }});
  redactor_.emplace(backend.lake());
  catalog_.emplace(backend.context(), backend.lake(), settings,
                   [this](const query::LakeEntry& entry) { return tables_.Open(entry, {}); });
}

Translation Queries::Describe(const Query& query) {
  Translation described;
  Watch(query, [&](Translation& translation, Log::Query&) { described = std::move(translation); });
  return described;
}

std::shared_ptr<Rows> Queries::Run(const Query& query) {
  std::shared_ptr<Rows> rows;
  Watch(query, [&](Translation& translation, Log::Query& entry) {
    RequireValues(query, translation);
    const bool is_kept =
        client_.cache != nullptr && translation.is_deterministic && !translation.uses_catalog;
    auto source = is_kept ? Recall(translation, entry.is_cached) : Compute(translation);
    if (transaction_.pinned()) tables_.AreUnchanged();
    rows = std::make_shared<Rows>(std::move(source), std::move(translation.columns));
    entry.rows = rows->left();
  });
  return rows;
}

Queries::Plan Queries::Explain(const Query& query, bool runs) {
  Plan plan;
  Watch(query, [&](Translation& translation, Log::Query& entry) {
    RequireValues(query, translation);
    if (runs) {
      plan.rows = Compute(translation)->size();
      plan.milliseconds = std::chrono::duration<double, std::milli>(
                              std::chrono::steady_clock::now() - entry.arrived)
                              .count();
    }
    if (!translation.uses_catalog)
      plan.report = tables_.EngineFor(translation.sql).Explain(translation.sql);
    plan.sql = std::move(translation.sql);
    entry.rows = plan.rows;
  });
  return plan;
}

void Queries::Refuse(std::string_view verb, const PgError& error) {
  Log::Query entry = EntryFor(verb);
  entry.outcome = ToString(KindOf(error, entry.sqlstate = error.code()));
  WriteLog(entry);
  throw PgError(error);
}

// A table may be opened more than once for a statement, and warns each time.
void Queries::AddWarning(const std::string& warning) {
  for (std::vector<std::string>* list : {&warnings_, &warnings_of_query_}) {
    if (!Contains(*list, warning)) list->push_back(warning);
  }
}

Log::Query Queries::EntryFor(std::string_view statement) const {
  return {.user = settings_.Get("session_authorization").value,
          .address = client_.address,
          .sql = statement,
          .arrived = std::chrono::steady_clock::now()};
}

void Queries::WriteLog(const Log::Query& entry) const {
  try {
    if (client_.log != nullptr) client_.log->Write(entry);
  } catch (const Error& error) {
    throw PgError("58030", error.what(), "tell whoever runs the server");
  }
}

void Queries::Watch(const Query& query,
                    const std::function<void(Translation&, Log::Query&)>& work) {
  Log::Query entry = EntryFor(query.statement);
  if (client_.log != nullptr)
    entry.parameters = Map(query.parameters, &sql::postgres::Parameter::text);
  const auto log_failure = [&](const std::exception& failure) {
    const ErrorKind kind = KindOf(failure, entry.sqlstate = PgError::Of(failure).code());
    if (kind == ErrorKind::kInternal || kind == ErrorKind::kIo || kind == ErrorKind::kBadInput ||
        kind == ErrorKind::kLimit || kind == ErrorKind::kCancelled) {
      backend_.Retire();
    }
    entry.outcome = ToString(kind);
    entry.rows.reset();
    WriteLog(entry);
  };
  try {
    watchdog_.Watch(
        settings_.timeout(),
        [&] {
          Translation translation = Translate(query);
          try {
            work(translation, entry);
          } catch (const Error& error) {
            // A file that has gone from under a pinned version is the better explanation.
            if (transaction_.pinned() && error.kind() != ErrorKind::kCancelled)
              tables_.AreUnchanged();
            throw;
          }
        },
        log_failure);
  } catch (const std::exception& failure) {
    log_failure(failure);
    const auto* error = dynamic_cast<const Error*>(&failure);
    // An error that is unchanged keeps its class, on which its SQLSTATE depends.
    if (error == nullptr || std::string_view(redactor_->Redact(*error).what()) == error->what())
      throw;
    const Error redacted = redactor_->Redact(*error);
    if (dynamic_cast<const PgError*>(error) == nullptr) throw Error(redacted);
    throw PgError(entry.sqlstate, redacted.what(), redacted.advice());
  }
  // The log is written first, so that it shows every answer that was sent.
  if (entry.rows) WriteLog(entry);
}

Translation Queries::Translate(const Query& query) {
  tables_.StartQuery();
  Translation translation;
  try {
    translation = sql::postgres::Translate(
        query.text, {.time_zone = settings_.Get("TimeZone").value,
                     .user = settings_.Get("session_authorization").value,
                     .database = settings_.database(),
                     .search_path = settings_.SearchPath(),
                     .transaction_start = transaction_.start(),
                     .statement_start = transaction_.statement_start(),
                     .parameters = query.parameters,
                     .find_table = std::bind_front(&OpenTables::Find, &tables_),
                     .catalog = &*catalog_});
  } catch (const PgError& error) {
    PgError placed(error.code(), error.what(), error.advice());
    if (error.offset() && query.offset) placed.At(*query.offset + *error.offset());
    throw PgError(placed);
  }
  if (translation.uses_catalog &&
      !std::ranges::all_of(translation.tables, &sql::postgres::TableUse::is_of_catalog)) {
    sql::postgres::Refuse("a query of both the catalog and a table of the lake",
                          "send one query for each");
  }
  return translation;
}

std::shared_ptr<const types::RowSource> Queries::Compute(const Translation& query) {
  if (query.uses_catalog) return catalog_->Query(query.sql).rows;
  query::QueryResult answer;
  const auto compute = [&] { answer = tables_.EngineFor(query.sql).Answer(query.sql); };
  if (client_.admission != nullptr) {
    client_.admission->Run([&] { backend_.context().CheckCancelled(); }, compute);
  } else {
    compute();
  }
  // A client would take a part for the whole.
  if (answer.report.truncated) {
    throw PgError(PgError::kLimit,
                  Str("the result has more than {}", Counted(answer.report.row_count, "row")),
                  "filter or aggregate it, or add a LIMIT");
  }
  for (const std::string& warning : answer.report.warnings) AddWarning(warning);
  return std::move(answer.input.rows);
}

// The translation holds the parameters, and every setting that it depends on, as constants. The
// rest is the user's rights, and the content of the tables as this statement has just found it.
std::shared_ptr<const types::RowSource> Queries::Recall(const Translation& query, bool& is_cached) {
  const ResultCache& cache = *client_.cache;
  std::string key;
  PackText(key, Join(backend_.lake().options().only, {"\0", 1}));
  PackText(key, tables_.DescribeContent());
  key = Sha256(key + query.sql);

  std::optional<std::string> kept = cache.Find(key);
  ResultCache::Claim claim;
  if (!kept) {
    claim = cache.ClaimOrWait(key, [&] { backend_.context().CheckCancelled(); });
    kept = cache.Find(key);
  }
  if (kept) {
    is_cached = true;
    Unpacker fields(*kept);
    std::shared_ptr<const types::RowSource> rows = UnpackRows(std::string(fields.Text()));
    while (!fields.rest().empty()) AddWarning(std::string(fields.Text()));
    return rows;
  }

  warnings_of_query_.clear();
  std::shared_ptr<const types::RowSource> rows = Compute(query);
  const std::optional<std::string> packed = PackRows(*rows, ResultCache::kMaxValueBytes);
  if (!packed || !tables_.AreUnchanged()) return rows;
  std::string value;
  PackText(value, *packed);
  for (const std::string& warning : warnings_of_query_) PackText(value, warning);
  cache.Put(key, value);
  return rows;
}

}  // namespace lakekey::serve
