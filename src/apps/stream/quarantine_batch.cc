#include "apps/stream/quarantine_batch.h"

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "apply/evolution.h"
#include "apply/quarantine.h"
#include "apply/unique_keys.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "catalog/catalog.h"
#include "format/text/writer.h"
#include "index/declarations.h"
#include "types/batch.h"
#include "types/memory_source.h"

namespace lakekey::stream {
namespace {

// Whether a file at another path is the batch's quarantine. The run's id in a row shows that, or
// else a line that was cut off just where the batch began.
bool EndsWithBatch(const std::string& path, std::int64_t size, const Checkpoint::Pending& batch) {
  const std::int64_t from = std::max<std::int64_t>(batch.quarantine_bytes - 1, 0);
  std::string end(size - from, '\0');
  storage::Descriptor(path, O_RDONLY).ReadAt(from, end.size(), end.data());
  if (Contains(end, batch.run)) return true;
  const std::size_t line_break = end.find('\n');
  if (line_break != end.rfind('\n')) return false;
  if (batch.quarantine_bytes > 0) return line_break == 0;
  // A new CSV file starts with its header.
  return line_break == std::string::npos ||
         (!end.starts_with('{') && end.find(apply::kRunColumn) < line_break);
}

}  // namespace

Chunk FilterByOutcome(const Chunk& chunk, std::initializer_list<RowOutcome> outcomes) {
  std::vector<std::int32_t> rows;
  for (std::int32_t row = 0; row < std::ssize(chunk.outcomes); ++row) {
    if (std::ranges::count(outcomes, chunk.outcomes[row]) > 0) rows.push_back(row);
  }
  if (rows.size() == chunk.outcomes.size()) return {chunk.values, chunk.key};
  return {types::TakeRows(chunk.values, rows),
          chunk.key ? types::TakeRows(chunk.key, rows) : nullptr};
}

bool MarkClashes(const Context& context, const StreamOptions& options, const SchemaPtr& columns,
                 std::span<Chunk> chunks) {
  const table::SnapshotPtr table = catalog::FindTable(context, options.output.path);
  if (!table || index::ReadDeclarations(*table->definition()).unique_keys.empty()) return false;
  std::vector<BatchPtr> values;
  std::vector<RowOutcome*> outcomes;
  for (Chunk& chunk : chunks) {
    values.push_back(ConformTo(chunk.values, columns));
    for (RowOutcome& outcome : chunk.outcomes) outcomes.push_back(&outcome);
  }
  RowSet emitted(std::ssize(outcomes));
  for (RowId row = 0; row < emitted.size(); ++row) {
    if (*outcomes[row] == RowOutcome::kNew ||
        (*outcomes[row] == RowOutcome::kLate && options.late == LateRows::kEmit))
      emitted.AddUnsynchronized(row);
  }
  if (emitted.Count() == 0) return true;
  const auto batch = types::OpenBatches("the batch", columns, values);
  for (const apply::Clash& clash : apply::FindClashingInserts(context, table, *batch, emitted))
    *outcomes[clash.row] = RowOutcome::kClash;
  return true;
}

QuarantineBatch::QuarantineBatch(const Context& context, const StreamOptions& options,
                                 const SchemaPtr& columns, std::span<const Chunk> chunks,
                                 std::span<const types::RejectedRecord> malformed)
    : context_(context), options_(options) {
  if (!options.quarantine) return;
  std::vector<std::pair<const char*, RowOutcome>> reasons = {
      {"null_key", RowOutcome::kNullKey},
      {"null_time", RowOutcome::kNullTime},
      {apply::kClashReason, RowOutcome::kClash}};
  if (options.late == LateRows::kQuarantine) reasons.emplace_back("late", RowOutcome::kLate);
  if (options.quarantine_duplicates) reasons.emplace_back("duplicate", RowOutcome::kDuplicate);
  for (const Chunk& chunk : chunks) {
    for (const auto& [reason, outcome] : reasons) {
      if (std::ranges::count(chunk.outcomes, outcome) > 0)
        batches_.emplace_back(reason, FilterByOutcome(chunk, {outcome}).values);
    }
  }
  std::ranges::move(apply::RecordBatches(malformed), std::back_inserter(batches_));
  arrow::FieldVector fields = columns ? columns->fields() : arrow::FieldVector();
  const SchemaPtr more = apply::RecordColumns();
  std::erase_if(fields,
                [&](const FieldPtr& field) { return apply::IsQuarantineColumn(field->name()); });
  std::ranges::copy(more->fields(), std::back_inserter(fields));
  for (FieldPtr& field : fields) field = field->WithNullable(true);
  schema_ = arrow::schema(std::move(fields));
}

std::int64_t QuarantineBatch::SizeBefore() const {
  return storage::Local().Stat(options_.quarantine->path).value_or(storage::Entry()).size;
}

void QuarantineBatch::Store(const std::string& run) const {
  std::vector<BatchPtr> rows;
  for (const auto& [reason, values] : batches_) {
    BatchPtr batch = ConformTo(values, schema_);
    for (const auto& [name, text] :
         {std::pair{apply::kReasonColumn, reason}, {apply::kRunColumn, run}}) {
      batch = Ok(batch->AddColumn(
          batch->num_columns(), name,
          Ok(arrow::MakeArrayFromScalar(arrow::StringScalar(text), batch->num_rows()))));
    }
    rows.push_back(std::move(batch));
  }
  arrow::FieldVector fields = schema_->fields();
  fields.insert(fields.end(), {arrow::field(apply::kReasonColumn, arrow::utf8()),
                               arrow::field(apply::kRunColumn, arrow::utf8())});
  Output output = *options_.quarantine;
  const Format format = io::FormatOf(output);
  if (format == Format::kDelta) {
    output.append = true;
    const auto evolve = [&](const table::SnapshotPtr& base, table::Transaction& transaction) {
      apply::EvolveToSchema(context_, base, schema_, types::Evolution::kWiden, transaction);
    };
    const auto sink = io::OpenSink(context_, output, {.add_columns = true, .begin = evolve});
    sink->Stage(io::FeedOf(arrow::schema(fields), std::move(rows)));
    sink->Publish();
    return;
  }
  const std::int64_t size = SizeBefore();
  const storage::Descriptor file(output.path, O_RDWR | O_CREAT);
  std::string text = format::TextHeader(arrow::Schema(fields), format);
  if (size > 0) {
    std::string header(std::min(std::ssize(text), size), '\0');
    file.ReadAt(0, header.size(), header.data());
    if (header != std::exchange(text, {})) {
      throw Error(ErrorKind::kExists,
                  Str("{} has other columns than the rows to be added to it", output.path),
                  Msg("give `--quarantine` a table or a .jsonl file, which can gain columns"));
    }
  }
  for (const BatchPtr& batch : rows) text += format::TextRows(*batch, format);
  file.WriteAt(size, text);
  file.Sync();
}

void QuarantineBatch::RollBack(const Context& context, const StreamOptions& options,
                               const Checkpoint::Pending& batch) {
  if (batch.quarantine.empty()) return;
  const bool has_moved =
      options.quarantine && !storage::For(batch.quarantine).Stat(batch.quarantine);
  const std::string& path = has_moved ? options.quarantine->path : batch.quarantine;
  if (catalog::IsTable(path)) {
    apply::Quarantine(context, {.path = path, .format = Format::kDelta}, "", "")
        .Close({}, {batch.run});
    return;
  }
  const auto file = storage::Local().Stat(path);
  if (!file || file->is_folder || file->size <= batch.quarantine_bytes) return;
  if (has_moved && !EndsWithBatch(path, file->size, batch)) return;
  std::filesystem::resize_file(path, batch.quarantine_bytes);
}

}  // namespace lakekey::stream
