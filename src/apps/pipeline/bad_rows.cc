#include "apps/pipeline/bad_rows.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "apply/bad_rows.h"
#include "apply/unique_keys.h"
#include "apps/pipeline/definitions.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "query/engine.h"
#include "sql/duckdb/registry.h"
#include "sql/lexer.h"
#include "types/batch.h"
#include "types/memory_source.h"

namespace lakekey::pipeline {

namespace {

// Runs a query over one table, without the planning that would cost several times as much.
void QueryBatch(sql::Connection& connection, const std::string& query, const std::string& table,
                const BatchPtr& rows) {
  std::vector<std::string> numbered;
  std::vector<std::string> names;
  for (const FieldPtr& field : rows->schema()->fields()) {
    numbered.push_back(Str("c{}", numbered.size()));
    names.push_back(sql::QuoteName(field->name()));
  }
  const sql::Registration batch = connection.registry().Register(Ok(rows->RenameColumns(numbered)));
  connection.Query(Str("WITH {}({}) AS (FROM {}) FROM ({}\n)", sql::QuoteName(table), Join(names),
                       batch.sql(), query));
}

}  // namespace

BadRows::BadRows(const Job& job, const Create& create)
    : job_(job), collector_(!job.workspace.options.quarantine.empty()) {
  const auto add_files = [&](const Source& source) {
    if (!source.files.empty()) sources_.insert(&source);
  };
  if (create.kind == Create::Kind::kMaterializedView) ForEachSource(*create.query, add_files);
  for (const Flow& flow : create.flows) {
    if (flow.once) ForEachSource(flow.query, add_files);
    for (const Source& source : flow.query.sources) {
      if (source.is_stream) sources_.insert(&source);
    }
  }
}

Rows BadRows::Open(const Source& source, const std::function<Rows()>& open) {
  if (!opened_.contains(&source)) opened_[&source] = open();
  const Rows& rows = opened_[&source];
  Watch(rows);
  // The engine reads a whole table by itself, and would not leave out the rejected rows.
  return rows.source().rejects().excluded() != nullptr ? Only(rows, rows.Live()) : rows;
}

void BadRows::Run(const std::function<void()>& step) {
  const std::vector<ExpectationReport> expectations = job_.report.expectations;
  const std::int64_t dropped = job_.report.dropped;
  collector_.Run([&] {
    job_.report.expectations = expectations;
    job_.report.dropped = dropped;
    step();
  });
}

void BadRows::RejectRowsThatFail(query::Engine& session, const std::string& sql,
                                 const std::map<std::string, Rows>& tables, bool reads_others) {
  const auto is_sql_error = [](const Error& error) {
    return dynamic_cast<const sql::SqlError*>(&error) != nullptr;
  };
  for (const auto& [name, rows] : tables) session.DefineTable({name}, NoRows(rows.schema).input);
  // A query that fails without rows is itself at fault.
  session.Query(sql);
  for (const auto& table : tables) {
    const std::string& name = table.first;
    const types::RowSource& source = table.second.source();
    if (!source.rejects().MayReject()) continue;
    const keys::Projection columns(job_.context, source, keys::AllColumns(source));
    const auto isolate = [&](const BatchPtr& read, RowIds ids) {
      const BatchPtr batch = types::Concatenate(columns.schema(), {&read, 1});
      const auto attempt = [&](std::int64_t first, std::int64_t count) {
        const BatchPtr some = batch->Slice(first, count);
        if (!reads_others) return QueryBatch(session.connection(), sql, name, some);
        session.DefineTable({name}, {types::OpenBatches(name, some->schema(), {some})});
        session.Query(sql);
      };
      // An error here is not that of a row.
      attempt(0, 0);
      types::IsolateBadRows(batch->num_rows(), attempt, is_sql_error,
                            [&](std::int64_t position, const Error& error) {
                              source.rejects().Reject(ids[position], error.what());
                            });
    };
    const RowSet live = source.LiveRows();
    for (std::size_t part = 0; part < source.parts().size(); ++part)
      columns.ReadPart(part, live, isolate);
    session.DefineTable({name}, NoRows(table.second.schema).input);
  }
}

void BadRows::CheckDropped(const apply::RejectedRows& dropped) const {
  if (!collector_.has_quarantine()) return;
  const types::RowSource& source = *dropped.input->rows;
  RowSet rows(source.size());
  for (const apply::Rejected& group : dropped.groups) rows.AddAll(*group.rows);
  apply::RejectUnreadableRows(job_.context, source, rows);
}

std::int64_t BadRows::Write(const Rows& rows, table::Transaction& transaction) const {
  try {
    return pipeline::Write(job_, rows, transaction);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kViolation && rows.source().rejects().MayReject()) {
      const table::Constraints constraints(job_.context, transaction.definition());
      arrow::FieldVector fields;
      for (const table::Field& column : transaction.definition()->columns()) {
        if (column.origin != table::Field::Origin::kDefault || FindField(rows.schema, column.name))
          fields.push_back(table::ToArrow(column));
      }
      const Rows stored = Conform(job_.context, rows, fields);
      apply::RejectViolations(job_.context, stored.source(), rows.Live(),
                              constraints.CheckedColumns({}), constraints,
                              table::Constraints::Nulls::kNull);
    }
    throw;
  }
}

void BadRows::RejectClashes(const Rows& rows, const table::SnapshotPtr& table) const {
  if (collector_.has_new_rows()) return;
  arrow::FieldVector fields = table->definition()->schema()->fields();
  std::erase_if(fields,
                [&](const FieldPtr& field) { return !FindField(rows.schema, field->name()); });
  const Rows stored = Conform(job_.context, rows, fields);
  for (const apply::Clash& clash :
       apply::FindClashingInserts(job_.context, table, stored.source(), rows.Live()))
    rows.source().rejects().Reject(clash.row, clash.problem, apply::kClashReason);
}

apply::RejectedRows BadRows::Beside(apply::RejectedRows dropped) const {
  dropped.records = apply::DescribeRejects(job_.context, collector_);
  job_.report.rejected = std::ssize(dropped.records);
  return dropped;
}

}  // namespace lakekey::pipeline
