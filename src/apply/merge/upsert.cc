#include "apply/merge/upsert.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "apply/bad_rows.h"
#include "apply/merge/old_rows.h"
#include "apply/rows.h"
#include "base/arrow_status.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/tasks.h"
#include "base/text.h"
#include "index/declarations.h"
#include "table/constraints.h"
#include "table/identity.h"
#include "types/batch.h"

namespace lakekey::apply {
namespace {

// An update keeps its identity, whatever the batch gives.
bool IsKeptIdentity(const table::Definition& table, const Batch& batch, const std::string& name) {
  const auto column = FindName(table.column_names(), name);
  return column && table::IsIdentity(table.columns()[*column]) && !Contains(batch.key, name);
}

// What an update takes from the stored row. A generated column is computed anew.
std::vector<std::string> KeptColumns(const table::Definition& table, const Batch& batch) {
  std::vector<std::string> kept;
  for (const table::Field& column : table.columns()) {
    if (IsKeptIdentity(table, batch, column.name) ||
        (column.origin != table::Field::Origin::kGenerated && Contains(batch.kept, column.name)))
      kept.push_back(column.name);
  }
  return kept;
}

// The rows of one run of parts, on one thread.
class Applier {
 public:
  Applier(const Context& context, const Batch& batch, const table::Constraints& constraints,
          const OldRows* old_rows, table::RowWriter* writer)
      : context_(context), batch_(batch), constraints_(constraints), writer_(writer) {
    if (old_rows != nullptr) old_rows_.emplace(*old_rows);
  }

  void Apply(const BatchPtr& values, RowIds rows, const RowSet& matched) {
    for (const table::Change change : {table::Change::kUpdate, table::Change::kPlain}) {
      std::vector<std::int32_t> positions;
      std::vector<RowId> chosen;
      for (std::size_t i = 0; i < rows.size(); ++i) {
        if (matched.Contains(rows[i]) != (change == table::Change::kUpdate)) continue;
        positions.push_back(static_cast<std::int32_t>(i));
        chosen.push_back(rows[i]);
      }
      if (chosen.empty()) continue;
      BatchPtr image = chosen.size() == rows.size() ? values : types::TakeRows(values, positions);
      if (change == table::Change::kUpdate && old_rows_) {
        const BatchPtr kept = old_rows_->For(chosen);
        for (int i = 0; i < kept->num_columns(); ++i) {
          if (const auto given = FindName(image->schema()->field_names(), kept->column_name(i)))
            image = Ok(image->RemoveColumn(static_cast<int>(*given)));
          image = Ok(image->AddColumn(image->num_columns(), kept->column_name(i), kept->column(i)));
        }
      }
      try {
        if (writer_ != nullptr) {
          writer_->Write(image, change);
        } else {
          constraints_.Admit(*image, change);
        }
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kViolation) throw;
        types::Rejects& rejects = batch_.input.rows->rejects();
        if (!rejects.MayReject()) {
          RefuseFirstViolation(*image, chosen, change);
          throw;
        }
        const auto admit = [&](const arrow::RecordBatch& some) {
          constraints_.Admit(some, change);
        };
        RejectViolations(*image, chosen, admit, rejects);
      }
    }
  }

 private:
  // Bisects for the first row that breaks a constraint, so that the error can name its key.
  void RefuseFirstViolation(const arrow::RecordBatch& image, RowIds rows,
                            table::Change change) const {
    for (std::int64_t first = 0, end = image.num_rows(); first < end;) {
      const std::int64_t count = std::max<std::int64_t>(1, (end - first) / 2);
      try {
        constraints_.Admit(*image.Slice(first, count), change);
        first += count;
      } catch (const Error& error) {
        if (count == 1) throw WithKeyOfRow(context_, batch_.input, batch_.key, error, rows[first]);
        end = first + count;
      }
    }
  }

  const Context& context_;
  const Batch& batch_;
  const table::Constraints& constraints_;
  table::RowWriter* writer_;
  std::optional<OldRows::Reader> old_rows_;
};

}  // namespace

RowSet FindUnchanged(const Context& context, const Batch& batch, const Matching& matching,
                     const RowSet& rows) {
  RowSet unchanged(rows.size());
  const std::int64_t count = rows.Count();
  if (count == 0) return unchanged;
  std::vector<keys::Term> terms = keys::Terms(batch.given);
  std::erase_if(terms, [&](const keys::Term& term) {
    return Contains(batch.key, term.text) ||
           IsKeptIdentity(*matching.index->snapshot()->definition(), batch, term.text);
  });
  const OldRows old_rows(context, {context, matching.index->TableFor(count), terms}, matching,
                         rows);
  std::vector<OldRows::Reader> readers(context.threads(), OldRows::Reader(old_rows));
  keys::Projection(context, *batch.input.rows, terms)
      .ForEach(rows, "comparing rows", [&](const BatchPtr& values, RowIds ids, std::size_t worker) {
        const keys::EncodedRows ours(values->columns(), values->num_rows());
        const keys::EncodedRows theirs(readers[worker].For(ids)->columns(), values->num_rows());
        for (std::size_t i = 0; i < ids.size(); ++i) {
          if (ours[i] == theirs[i]) unchanged.Add(ids[i]);
        }
      });
  return unchanged;
}

void WriteRows(const Context& context, const Batch& batch, const Matching& matching,
               const RowSet& rows, table::Transaction& transaction, bool dry_run) {
  if (rows.Count() == 0) return;
  const table::Constraints constraints(context, transaction.definition());
  std::vector<keys::Term> kept = keys::Terms(KeptColumns(*transaction.definition(), batch));
  if (transaction.definition()->TracksRows()) {
    kept.push_back({.text = table::kRowIdColumn, .is_hidden = true});
  }
  const std::int64_t updates = kept.empty() ? 0 : rows.Intersection(matching.matched).Count();
  std::optional<OldRows> old_rows;
  if (updates > 0) {
    const table::TableSource& stored = matching.index->TableFor(updates);
    old_rows.emplace(context, keys::Projection(context, stored, kept), matching, rows);
  }

  const keys::Projection columns(context, *batch.input.rows, keys::Terms(batch.given));
  const std::vector<std::size_t> boundaries = MakeFeed(columns, rows).FileBoundaries();
  std::vector<std::unique_ptr<table::RowWriter>> writers(boundaries.size() - 1);
  for (auto& writer : writers) writer = dry_run ? nullptr : transaction.NewWriter();
  Progress progress(context, "writing", rows.Count());
  ParallelFor(context, writers.size(), [&](std::size_t run, std::size_t /*worker*/) {
    const auto writer = std::move(writers[run]);
    Applier applier(context, batch, constraints, old_rows ? &*old_rows : nullptr, writer.get());
    for (std::size_t part = boundaries[run]; part < boundaries[run + 1]; ++part) {
      columns.ReadPart(part, rows, [&](const BatchPtr& values, RowIds ids) {
        applier.Apply(values, ids, matching.matched);
        progress.Add(std::ssize(ids));
      });
    }
    if (writer) writer->Close();
  });
}

void RemoveRows(const table::TableSource& table, RowSet replaced, const RowSet& deleted,
                table::Transaction& transaction, MergeReport& report) {
  report.updated = replaced.Count();
  report.deleted = deleted.Count();
  if (report.updated > 0) transaction.Delete(table, replaced, table::Change::kUpdate);
  if (report.deleted > 0) transaction.Delete(table, deleted);
  report.bytes_to_rewrite = transaction.outdated_bytes();
  if (transaction.definition()->WritesDeletionVectors()) return;
  replaced.AddAll(deleted);
  report.bytes_to_rewrite = std::max(report.bytes_to_rewrite, BytesToRewrite(table, replaced));
}

table::Operation DescribeMerge(const MergeReport& report, const Rule& rule,
                               std::int64_t started_ms) {
  const auto condition = [](const std::string& column) {
    return Str("target.{0} <=> source.{0}", Quote(column, '`'));
  };
  return {.name = "MERGE",
          .parameters = {{"predicate", Join(Map(report.key, condition), " AND ")},
                         {"lakekey.rule", index::RuleFlags(rule, "").text()}},
          .metrics = {{"numSourceRows", report.source_rows},
                      {"numOutputRows", report.inserted + report.updated},
                      {"numTargetRowsInserted", report.inserted},
                      {"numTargetRowsUpdated", report.updated},
                      {"numTargetRowsDeleted", report.deleted},
                      {"executionTimeMs", NowMs() - started_ms}}};
}

}  // namespace lakekey::apply
