#include <arrow/type.h>

#include <algorithm>

#include "apply/cdc_declaration.h"
#include "apply/maintenance.h"
#include "apps/pipeline/column_origins.h"
#include "apps/pipeline/definitions.h"
#include "apps/pipeline/expectations.h"
#include "apps/pipeline/full_refresh.h"
#include "apps/pipeline/key_counts.h"
#include "apps/pipeline/queries.h"
#include "apps/pipeline/steps.h"
#include "base/error.h"
#include "base/text.h"
#include "index/declarations.h"
#include "io/table_sink.h"

// Tables that are the whole answer of one query.
namespace lakekey::pipeline {
namespace {

class Refresh {
 public:
  Refresh(const Job& job, const Create& create)
      : job_(job), create_(create), bad_rows_(job, create), evaluator_(job, &bad_rows_) {}

  table::CommitResult Run() {
    const bool is_forced = StartRefresh(job_, create_);
    if (create_.IsDataset()) state_ = StateFor(job_, "a materialized view", is_forced);
    DescribeInputs();
    if (job_.base && !is_forced && !may_differ_ &&
        ReadNumber(job_.base, "result") == ResultFor(*job_.base))
      return job_.Unchanged();
    if (const auto counts = KeyCounts::Of(job_, create_, evaluator_)) counts_.emplace(*counts);
    const bool may_update = counts_ && job_.base && !is_forced && !job_.workspace.is_planning();
    const auto change = may_update ? counts_->FindChange() : std::nullopt;
    return change ? Update(*change) : Replace();
  }

 private:
  void DescribeInputs() {
    inputs_ = std::to_string(DigestOf(job_, create_));
    may_differ_ =
        IsVolatile(job_.step.statement->span) || job_.workspace.IsPlanned(job_.target().path);
    ForEachSource(*create_.query, [&](const Source& source) {
      if (source.name.view != nullptr) {
        may_differ_ |= IsVolatile(source.name.view->span);
        return;
      }
      const SourceRows& opened = evaluator_.Read(source);
      inputs_ += opened.content;
      may_differ_ |= opened.is_planned;
    });
    // A parent that has lost rows may have left orphans.
    for (const Constraint& constraint : create_.constraints) {
      const std::string& path = constraint.parent.path;
      if (path.empty() || path == job_.target().path) continue;
      if (const auto parent = job_.workspace.Table(path)) inputs_ += DescribeContent(*parent);
      may_differ_ |= job_.workspace.IsPlanned(path);
    }
  }

  std::int64_t ResultFor(const table::Snapshot& table) const {
    return Digest(inputs_ + DescribeContent(table));
  }

  ExpectationCheck::Hints Hints() const {
    return {.count_column = counts_ ? counts_->count_column() : ""};
  }

  table::CommitResult Replace() {
    std::optional<ExpectationCheck> check;
    std::unique_ptr<table::Transaction> transaction;
    bad_rows_.Run([&] {
      transaction = nullptr;
      const Rows rows = WithComputedColumns(
          job_, create_, AsListed(job_, create_, EvaluateForTable(evaluator_, *create_.query)));
      check.emplace(job_, create_.expectations, rows, Hints());
      check->Enforce();
      bad_rows_.CheckDropped(check->dropped());
      transaction = Begin(job_, create_, rows.schema, true, state_ ? &*state_ : nullptr);
      job_.report.inserted = bad_rows_.Write(check->Kept(), *transaction);
    });
    job_.report.deleted = job_.CountRows();
    table::CommitResult result = Commit(*transaction, *check);
    if (result.committed() && state_) job_.PurgeQuarantine(transaction->id());
    return result;
  }

  // The report counts all rows of the view, as it would after Replace.
  table::CommitResult Update(const KeyCounts::Change& change) {
    job_.NoteMethod("added rows");
    const ExpectationCheck before(job_, create_.expectations, change.superseded, Hints());
    const RowSet superseded = change.superseded.Live();
    const std::int64_t staying = job_.base->CountLiveRows() - superseded.Count();
    for (std::size_t i = 0; i < create_.expectations.size(); ++i) {
      const std::int64_t failed =
          ReadNumber(job_.base, "failed." + create_.expectations[i].name).value() -
          before.failed(i);
      job_.report.expectations.push_back({.passed = staying - failed, .failed = failed});
    }
    const ExpectationCheck check(job_, create_.expectations, change.rows, Hints());
    check.Enforce();
    table::Transaction transaction(job_.context, job_.base);
    job_.report.inserted = Write(job_, check.Kept(), transaction);
    job_.report.deleted = superseded.Count();
    if (job_.report.deleted > 0) {
      transaction.Delete(io::OpenInput(job_.context, job_.base, table::Parts::kFiles).table(),
                         superseded);
    }
    return Commit(transaction, check);
  }

  table::CommitResult Commit(table::Transaction& transaction, const ExpectationCheck& check) {
    const bool is_real = !job_.workspace.is_planning();
    const auto record = [&](table::Transaction& change) {
      change.Stage();
      StoreNumber("result", ResultFor(*change.Preview()), change);
      if (counts_) counts_->Record(change);
    };
    if (is_real) record(transaction);
    const apply::RejectedRows quarantined = bad_rows_.Beside(check.dropped());
    table::CommitResult result =
        job_.Commit(transaction,
                    {.name = create_.IsDataset() ? "WRITE"
                             : job_.base         ? "CREATE OR REPLACE TABLE AS SELECT"
                                                 : "CREATE TABLE AS SELECT",
                     .metrics = {{"numOutputRows", job_.report.inserted}}},
                    &quarantined);
    if (!is_real || !counts_ || !result.committed()) return result;
    counts_->Index(result.snapshot);
    apply::CompactIfDue(job_.context, result.snapshot, record);
    return result;
  }

  const Job& job_;
  const Create& create_;
  BadRows bad_rows_;
  Evaluator evaluator_;
  std::optional<DatasetState> state_;
  std::optional<KeyCounts> counts_;
  std::string inputs_;
  bool may_differ_ = false;  // The result may change though `inputs_` does not.
};

// Puts in the place of each DEFAULT among VALUES that column's default, or a NULL for the table to
// compute.
std::vector<Edit> DefaultsInValues(const Insert& insert, const table::Definition& table) {
  const Span query = insert.query.span.Bare();
  if (insert.by_name || !query.At(query.begin).Is("VALUES")) return {};
  const std::vector<std::string> names =
      insert.columns.empty() ? table.column_names() : index::RequireColumns(table, insert.columns);
  std::vector<Edit> edits;
  for (const Span& row : query.Part(query.begin + 1, query.end).Split(",")) {
    const std::vector<Span> values = row.Bare().Split(",");
    for (std::size_t i = 0; i < std::min(values.size(), names.size()); ++i) {
      const Span& value = values[i];
      if (value.end != value.begin + 1 || !value.At(value.begin).Is("DEFAULT")) continue;
      const table::Field& column = table.columns()[*FindName(table.column_names(), names[i])];
      if (column.write_default) {
        value.Fail(Str("VALUES cannot name the default of {} in this table", column.name),
                   "list the other columns after the table's name", ErrorKind::kUnsupported);
      }
      const bool has_default =
          column.origin == table::Field::Origin::kDefault && !column.expression.empty();
      edits.push_back({value, has_default ? Str("({}\n)", column.expression) : "NULL"});
    }
  }
  return edits;
}

// The query's columns under the names of those that they are inserted into.
Rows AsInserted(const Job& job, const Insert& insert, const Rows& rows,
                const table::Definition& table) {
  std::vector<std::string> names = insert.by_name ? rows.schema->field_names() : insert.columns;
  names = names.empty() ? table.column_names() : index::RequireColumns(table, names);
  if (std::ssize(names) != rows.schema->num_fields()) {
    insert.query.span.Fail(
        Str("this gives {} for the {} ({})", Counted(rows.schema->num_fields(), "value"),
            Counted(std::ssize(names), "column"), Join(names)),
        "give one value for each, or list the columns after the table's name");
  }
  std::vector<Derived> columns;
  for (const std::string& name : names) {
    columns.push_back(Assigned(rows.schema->field(static_cast<int>(columns.size())),
                               table.schema()->GetFieldByName(name), false));
  }
  return Derive(job.context, rows.input, std::move(columns));
}

}  // namespace

Rows EvaluateForTable(Evaluator& evaluator, const Query& query) {
  std::vector<std::string> names;
  const SchemaPtr schema = evaluator.Describe(query);
  for (const std::string& name : schema->field_names()) {
    if (FindName(names, name)) {
      query.span.Fail(Str("this gives two columns named {}", name),
                      "leave one out, or give it another name with AS");
    }
    names.push_back(name);
  }
  return evaluator.Evaluate(query);
}

table::CommitResult Materialize(const Job& job, const Create& create) {
  if (job.base && !create.IsDataset() && !create.or_replace) {
    if (create.if_not_exists) return job.Unchanged();
    create.target.span.Fail(Str("the table {} already exists", create.target.label),
                            "write CREATE OR REPLACE TABLE, or CREATE TABLE IF NOT EXISTS",
                            ErrorKind::kExists);
  }
  if (create.query) return Refresh(job, create).Run();
  job.report.deleted = job.CountRows();
  return job.Commit(*Begin(job, create, ListedColumns(create), true, nullptr),
                    {job.base ? "CREATE OR REPLACE TABLE" : "CREATE TABLE"});
}

table::CommitResult Execute(const Job& job, const Insert& insert) {
  apply::RequireNoCdc(job.Table(), "INSERT");
  Evaluator evaluator(job);
  const Rows given = evaluator.EvaluateEdited(insert.query, DefaultsInValues(insert, job.Table()));
  table::Transaction transaction(job.context, job.base);
  if (insert.by_name && job.workspace.options.evolve_schema)
    AddAndWiden(job, given.schema, transaction);
  const Rows rows = AsInserted(job, insert, given, *transaction.definition());
  if (insert.overwrite) {
    transaction.Overwrite();
    job.report.deleted = job.base->CountLiveRows();
  }
  io::ApplySettings({.deletion_vectors = job.workspace.options.deletion_vectors}, transaction);
  job.report.inserted = Write(job, rows, transaction);
  return job.Commit(transaction,
                    {.name = "WRITE",
                     .parameters = {{"mode", insert.overwrite ? "Overwrite" : "Append"}},
                     .metrics = {{"numOutputRows", job.report.inserted}}});
}

}  // namespace lakekey::pipeline
