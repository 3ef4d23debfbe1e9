#include "apply/bad_rows.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <mutex>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "format/text/writer.h"
#include "keys/projection.h"

namespace lakekey::apply {
namespace {

// Files that disagree on a column's type can all give it as text.
std::vector<keys::Term> ColumnsAsRead(const Context& context, const types::RowSource& source,
                                      RowIds rows) {
  std::vector<keys::Term> terms = keys::AllColumns(source);
  for (keys::Term& term : terms) {
    try {
      keys::Projection(context, source, {term}).Take(rows);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadInput) throw;
      term.type = arrow::utf8();
    }
  }
  return terms;
}

std::vector<types::RejectedRecord> RowsAsJson(const Context& context,
                                              const types::RowSource& source, RowIds rows) {
  const BatchPtr values =
      keys::Projection(context, source, ColumnsAsRead(context, source, rows)).Take(rows);
  std::vector<types::RejectedRecord> records;
  for (const RowId row : rows) {
    const types::SourceFile& file = source.files()[source.parts()[source.PartOf(row)].file];
    const std::string json =
        format::TextRows(*values->Slice(std::ssize(records), 1), Format::kJsonl);
    records.push_back({.place = Str("{}, row {}", file.name, row - file.first + 1),
                       .bytes = std::string(Trim(json))});
  }
  return records;
}

class FewerColumns final : public types::RowSource {
 public:
  FewerColumns(std::shared_ptr<const RowSource> source, std::vector<std::string> names)
      : RowSource(*source), source_(std::move(source)) {
    column_names_ = std::move(names);
  }

  std::unique_ptr<types::Scan> Prepare(const std::vector<types::Column>& columns) const override {
    return source_->Prepare(columns);
  }
  RowSet LiveRows() const override { return source_->LiveRows(); }
  std::int64_t LineOf(RowId row) const override { return source_->LineOf(row); }

 private:
  std::shared_ptr<const RowSource> source_;
};

// For each of `columns`, whether one of the rows has a value there.
std::vector<bool> HaveValues(const Context& context, const types::RowSource& source,
                             const RowSet& rows, std::span<const std::string> columns) {
  std::vector<bool> found(columns.size());
  std::mutex mutex;
  keys::Projection(context, source, keys::Terms(columns, types::View::kVerbatim))
      .ForEach(rows, "reading fields", [&](const BatchPtr& batch, RowIds /*ids*/) {
        const std::scoped_lock lock(mutex);
        for (int i = 0; i < batch->num_columns(); ++i)
          found[i] = found[i] || batch->column(i)->null_count() < batch->num_rows();
      });
  return found;
}

}  // namespace

void RejectUnreadableRows(const Context& context, const types::RowSource& source,
                          const RowSet& rows) {
  if (rows.Count() == 0) return;
  keys::Projection(context, source, keys::AllColumns(source))
      .ForEach(rows, "looking for bad values", [](const BatchPtr&, RowIds) {});
}

void RejectViolations(const arrow::RecordBatch& batch, RowIds rows,
                      const std::function<void(const arrow::RecordBatch&)>& check,
                      types::Rejects& rejects) {
  types::IsolateBadRows(
      batch.num_rows(),
      [&](std::int64_t first, std::int64_t count) { check(*batch.Slice(first, count)); },
      [](const Error& error) { return error.kind() == ErrorKind::kViolation; },
      [&](std::int64_t position, const Error& error) {
        if (!rejects.Reject(rows[position], error.what(), "constraint")) throw Error(error);
      });
}

void RejectViolations(const Context& context, const types::RowSource& source, const RowSet& rows,
                      std::span<const std::string> columns, const table::Constraints& constraints,
                      table::Constraints::Nulls nulls) {
  std::vector<std::string> given(columns.begin(), columns.end());
  std::erase_if(given,
                [&](const std::string& name) { return !FindName(source.column_names(), name); });
  if (given.empty()) return;
  const auto check = [&](const arrow::RecordBatch& batch) { constraints.CheckKnown(batch, nulls); };
  keys::Projection(context, source, keys::Terms(given))
      .ForEach(rows, "checking constraints", [&](const BatchPtr& values, RowIds ids) {
        const BatchPtr batch = Ok(values->RenameColumns(given));
        try {
          check(*batch);
        } catch (const Error& error) {
          if (error.kind() != ErrorKind::kViolation) throw;
          RejectViolations(*batch, ids, check, source.rejects());
        }
      });
}

void RejectAll(const types::RowSource& source, const RowSet& rows, const std::string& problem,
               const std::string& reason) {
  rows.ForEach(0, rows.size(), [&](RowId row) { source.rejects().Reject(row, problem, reason); });
}

RowSet RejectedRowsOf(const types::RowSource& source) {
  RowSet rows(source.size());
  for (const auto& [row, cause] : source.rejects().rows()) rows.AddUnsynchronized(row);
  return rows;
}

std::shared_ptr<const types::RowSource> WithoutColumnsOfRejects(
    const Context& context, std::shared_ptr<const types::RowSource> source,
    std::span<const std::string> known) {
  if (source->rejects().excluded() == nullptr) return source;
  const types::RowSource& text = source->rejects().origin();
  std::vector<std::string> unknown = text.column_names();
  std::erase_if(unknown,
                [&](const std::string& name) { return FindName(known, name).has_value(); });
  if (unknown.empty()) return source;
  const std::vector<bool> in_live = HaveValues(context, text, text.LiveRows(), unknown);
  const types::Rejects::Scope unfiltered(text.rejects(), types::Rejects::Mode::kUnfiltered);
  const std::vector<bool> in_rejected = HaveValues(context, text, RejectedRowsOf(text), unknown);
  std::vector<std::string> names = source->column_names();
  for (std::size_t i = 0; i < unknown.size(); ++i) {
    if (in_rejected[i] && !in_live[i]) std::erase(names, unknown[i]);
  }
  return std::make_shared<FewerColumns>(std::move(source), std::move(names));
}

std::vector<types::RejectedRecord> DescribeRejectedRows(const Context& context,
                                                        const types::RowSource& source, RowId begin,
                                                        RowId end) {
  types::Rejects& rejects = source.rejects();
  if (rejects.rows().empty()) return {};
  const types::Rejects::Scope unfiltered(rejects, types::Rejects::Mode::kUnfiltered);
  // Deleted rows are converted with their neighbours, and so may have been rejected too.
  const std::vector<RowId> rows =
      RejectedRowsOf(source).Intersection(rejects.origin().LiveRows()).Between(begin, end);
  if (rows.empty()) return {};
  std::vector<types::RejectedRecord> records = rejects.origin().ReadRecords(rows);
  if (records.empty()) records = RowsAsJson(context, rejects.origin(), rows);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const types::Rejects::Cause& cause = rejects.rows().at(rows[i]);
    records[i].reason = cause.reason;
    records[i].problem = cause.problem;
  }
  return records;
}

std::vector<types::RejectedRecord> DescribeRejects(const Context& context,
                                                   const types::RejectCollector& collector) {
  std::vector<types::RejectedRecord> all;
  for (const auto& source : collector.sources()) {
    std::ranges::copy(source->rejects().malformed(), std::back_inserter(all));
    std::ranges::move(DescribeRejectedRows(context, *source, 0, source->size()),
                      std::back_inserter(all));
  }
  return all;
}

}  // namespace lakekey::apply
