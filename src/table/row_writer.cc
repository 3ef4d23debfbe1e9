#include "table/row_writer.h"

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "base/arrow_status.h"
#include "base/error.h"
#include "table/table_source.h"
#include "types/batch.h"
#include "types/convert.h"

namespace lakekey::table {
namespace {

constexpr std::int64_t kSliceRows = 1 << 16;
constexpr std::int64_t kMaxHeldBytes = 512 << 20;
// What an array costs apart from its values.
constexpr std::int64_t kArrayOverheadBytes = 512;

// The positions of a batch's rows, grouped by partition.
std::vector<std::vector<std::int32_t>> GroupRows(const arrow::RecordBatch& batch,
                                                 const Definition& table) {
  std::vector<ArrayPtr> columns = table.codec().TransformedColumns(batch);
  for (const std::size_t column : table.partition_columns())
    columns.push_back(batch.column(static_cast<int>(column)));
  NeedArrowKernels();
  const arrow::compute::DictionaryEncodeOptions options(
      arrow::compute::DictionaryEncodeOptions::ENCODE);
  std::vector<std::uint32_t> group_of(batch.num_rows());
  std::size_t groups = 1;
  for (const ArrayPtr& column : columns) {
    const arrow::Datum encoded = Ok(arrow::compute::DictionaryEncode(column, options));
    const auto* codes = encoded.array()->GetValues<std::uint32_t>(1);
    std::unordered_map<std::uint64_t, std::uint32_t> refined;
    for (std::size_t row = 0; row < group_of.size(); ++row) {
      const std::uint64_t key = (std::uint64_t{group_of[row]} << 32) | codes[row];
      group_of[row] = refined.try_emplace(key, refined.size()).first->second;
    }
    groups = refined.size();
  }
  std::vector<std::vector<std::int32_t>> rows(groups);
  for (std::int32_t row = 0; row < batch.num_rows(); ++row) rows[group_of[row]].push_back(row);
  return rows;
}

// One file is open at a time. Rows of other partitions wait in memory, and when they outgrow their
// share the largest partitions are written.
class PartitionedWriter final : public RowWriter {
 public:
  PartitionedWriter(Staging& staging, const Constraints& constraints,
                    std::function<void(WriterResult)> on_close)
      : table_(*staging.table()),
        constraints_(constraints),
        on_close_(std::move(on_close)),
        series_(staging, staging.ReserveSeries(1), FileSeries::Kind::kNewRows),
        schema_(table_.schema()),
        budget_bytes_(std::min(kMaxHeldBytes, staging.context().memory_limit_bytes() / 4 /
                                                  staging.context().threads())) {
    if (table_.TracksRows()) {
      schema_ =
          Ok(schema_->AddField(schema_->num_fields(), arrow::field(kRowIdColumn, arrow::int64())));
    }
  }

  void Write(const BatchPtr& batch, Change change) override {
    Require(static_cast<bool>(on_close_), "a closed writer takes no rows");
    const std::int64_t rows = batch->num_rows();
    if (rows == 0) return;
    std::vector<ArrayPtr> columns = constraints_.Admit(*batch, change);
    if (table_.TracksRows()) {
      const ArrayPtr ids =
          change == Change::kUpdate ? batch->GetColumnByName(kRowIdColumn) : nullptr;
      columns.push_back(ids ? types::Convert(ids, arrow::int64())
                            : Ok(arrow::MakeArrayOfNull(arrow::int64(), rows)));
      result_.lost_row_ids |= change == Change::kUpdate && columns.back()->null_count() > 0;
    }
    if (change == Change::kUpdate) updated_.AddAll(RowBitmap::Range(next_row_, next_row_ + rows));
    const BatchPtr admitted = types::MakeBatch(schema_, rows, std::move(columns));
    for (std::int64_t first = 0; first < rows; first += kSliceRows) {
      Route(admitted->Slice(first, kSliceRows));
    }
  }

  std::vector<WrittenFile> Close() override {
    Require(static_cast<bool>(on_close_), "a writer closes once");
    while (!held_.empty()) Flush(held_.begin());
    std::vector<WrittenFile> files = series_.Close();
    for (const WrittenFile& written : files) {
      result_.files.push_back({written.file, UpdatedAmong(written.rows)});
    }
    std::exchange(on_close_, nullptr)(std::move(result_));
    return files;
  }

 private:
  struct Held {
    std::vector<BatchPtr> batches;
    std::vector<std::int64_t> rows;
    std::int64_t bytes = 0;
  };
  using HeldMap = std::map<Partition, Held>;

  void Route(const BatchPtr& batch) {
    const std::int64_t first = next_row_;
    next_row_ += batch->num_rows();
    if (table_.partition_by().empty()) {
      std::vector<std::int64_t> rows(batch->num_rows());
      std::iota(rows.begin(), rows.end(), first);
      series_.Write({}, batch, rows);
      return;
    }
    for (const auto& positions : GroupRows(*batch, table_)) {
      const auto entry =
          held_.try_emplace(table_.codec().PartitionOf(*batch, positions.front())).first;
      Held& held = entry->second;
      held.batches.push_back(types::TakeRows(batch, positions));
      for (const std::int32_t position : positions) held.rows.push_back(first + position);
      const std::int64_t bytes = types::ByteCount(held.batches.back()) +
                                 (std::ssize(positions) * std::int64_t{sizeof(std::int64_t)}) +
                                 (batch->num_columns() * kArrayOverheadBytes);
      held.bytes += bytes;
      held_bytes_ += bytes;
      if (entry->first == open_partition_) Flush(entry);
      if (held_bytes_ > budget_bytes_) FlushLargest();
    }
  }

  void FlushLargest() {
    std::vector<HeldMap::iterator> entries;
    for (auto entry = held_.begin(); entry != held_.end(); ++entry) entries.push_back(entry);
    std::ranges::stable_sort(entries, {}, [](const auto& entry) { return entry->second.bytes; });
    for (; held_bytes_ > budget_bytes_ / 2; entries.pop_back()) Flush(entries.back());
  }

  void Flush(HeldMap::iterator entry) {
    std::span<const std::int64_t> rows = entry->second.rows;
    std::span<const BatchPtr> batches = entry->second.batches;
    while (!batches.empty()) {
      // Slivers are joined, since the Parquet writer picks encodings by its first batch.
      constexpr std::int64_t kJoinedRows = 2048;
      std::size_t count = 0;
      for (std::int64_t joined = 0; count < batches.size() && joined < kJoinedRows; ++count) {
        joined += batches[count]->num_rows();
      }
      const BatchPtr batch = types::Concatenate(schema_, batches.first(count));
      series_.Write(entry->first, batch, rows.first(batch->num_rows()));
      rows = rows.subspan(batch->num_rows());
      batches = batches.subspan(count);
    }
    open_partition_ = entry->first;
    held_bytes_ -= entry->second.bytes;
    held_.erase(entry);
  }

  RowBitmap UpdatedAmong(const RowBitmap& rows) const {
    RowBitmap updated;
    if (updated_.empty()) return updated;
    std::int64_t position = 0;
    rows.ForEachBlock([&](std::span<const std::int64_t> block) {
      std::vector<std::int64_t> found;
      for (const std::int64_t row : block) {
        if (updated_.Contains(row)) found.push_back(position);
        ++position;
      }
      updated.Add(found);
    });
    return updated;
  }

  const Definition& table_;
  const Constraints& constraints_;
  std::function<void(WriterResult)> on_close_;
  FileSeries series_;
  SchemaPtr schema_;
  std::int64_t budget_bytes_;
  std::int64_t next_row_ = 0;
  RowBitmap updated_;
  HeldMap held_;
  std::int64_t held_bytes_ = 0;
  Partition open_partition_;
  WriterResult result_;
};

}  // namespace

std::unique_ptr<RowWriter> MakeRowWriter(Staging& staging, const Constraints& constraints,
                                         std::function<void(WriterResult)> on_close) {
  return std::make_unique<PartitionedWriter>(staging, constraints, std::move(on_close));
}

}  // namespace lakekey::table
