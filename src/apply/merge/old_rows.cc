#include "apply/merge/old_rows.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/arrow_status.h"
#include "base/ranges.h"
#include "types/batch.h"

namespace lakekey::apply {

struct OldRows::Pending {
  std::vector<BatchPtr> batches;
  std::vector<RowId> sources;
  std::int64_t bytes = 0;
};

OldRows::OldRows(const Context& context, const keys::Projection& columns, const Matching& matching,
                 const RowSet& sources)
    : schema_(columns.schema()),
      spool_(context,
             Ok(schema_->AddField(schema_->num_fields(), arrow::field("", arrow::int32()))),
             context.memory_limit_bytes() / 4) {
  constexpr std::int64_t kMaxShareBytes = 32 << 20;
  constexpr std::int64_t kPositionBytes = 2 * sizeof(std::int32_t);
  const std::int64_t share =
      context.stress().spill
          ? 256
          : std::min(kMaxShareBytes, context.memory_limit_bytes() / 16 / context.threads());
  std::vector<Pending> pending(context.threads());
  std::vector<Pairs::Cursor> cursors(context.threads(), Pairs::Cursor(*matching.pairs));
  std::once_flag sized;
  columns.ForEach(matching.StoredRows(sources), "reading stored rows",
                  [&](const BatchPtr& batch, RowIds rows, std::size_t worker) {
                    Pending& mine = pending[worker];
                    mine.batches.push_back(types::Concatenate(schema_, {&batch, 1}));
                    const std::int64_t bytes =
                        types::ByteCount(mine.batches.back()) + (std::ssize(rows) * kPositionBytes);
                    // A bucket is loaded whole, so the first rows' width sets its length.
                    std::call_once(sized, [&] {
                      bucket_rows_ =
                          std::clamp<RowId>(share * std::ssize(rows) / bytes, 1, sources.size());
                      buckets_.resize((sources.size() / bucket_rows_) + 1);
                    });
                    for (const RowId row : rows)
                      mine.sources.push_back(cursors[worker].SourceOf(row));
                    mine.bytes += bytes;
                    if (mine.bytes >= share) FillBuckets(mine);
                  });
  for (Pending& rest : pending) FillBuckets(rest);
}

void OldRows::FillBuckets(Pending& pending) {
  const Pending taken = std::exchange(pending, {});
  if (taken.sources.empty()) return;
  arrow::Int32Builder within;
  std::map<RowId, std::vector<std::int32_t>> by_bucket;
  for (const RowId source : taken.sources) {
    by_bucket[source / bucket_rows_].push_back(static_cast<std::int32_t>(within.length()));
    Ok(within.Append(static_cast<std::int32_t>(source % bucket_rows_)));
  }
  std::vector<ArrayPtr> columns = types::Concatenate(schema_, taken.batches)->columns();
  columns.push_back(Ok(within.Finish()));
  const BatchPtr rows =
      arrow::RecordBatch::Make(spool_.schema(), std::ssize(taken.sources), std::move(columns));
  for (const auto& [bucket, positions] : by_bucket) {
    BatchSpool::Held piece = spool_.Hold(types::TakeRows(rows, positions));
    const std::scoped_lock lock(mutex_);
    buckets_[bucket].push_back(std::move(piece));
  }
}

void OldRows::Reader::Load(RowId bucket) {
  const BatchPtr all = types::Concatenate(
      rows_.spool_.schema(),
      Map(rows_.buckets_[bucket], [&](const auto& piece) { return rows_.spool_.Load(piece); }));
  const int last = all->num_columns() - 1;
  const arrow::Int32Array within(all->column_data(last));
  positions_.resize(rows_.bucket_rows_);
  for (std::int32_t row = 0; row < within.length(); ++row) positions_[within.Value(row)] = row;
  loaded_ = Ok(all->RemoveColumn(last));
  bucket_ = bucket;
}

BatchPtr OldRows::Reader::For(RowIds sources) {
  std::vector<BatchPtr> found;
  std::vector<std::int32_t> positions;
  const auto take = [&] {
    if (!positions.empty()) found.push_back(types::TakeRows(loaded_, std::exchange(positions, {})));
  };
  for (const RowId source : sources) {
    if (source / rows_.bucket_rows_ != bucket_) {
      take();
      Load(source / rows_.bucket_rows_);
    }
    positions.push_back(positions_[source % rows_.bucket_rows_]);
  }
  take();
  return types::Concatenate(rows_.schema_, found);
}

}  // namespace lakekey::apply
