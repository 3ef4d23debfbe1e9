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
namespace {

std::int64_t ShareOfThread(const Context& context) {
  constexpr std::int64_t kMaxShareBytes = 32 << 20;
  if (context.stress().spill) return 256;
  return std::min(kMaxShareBytes, context.memory_limit_bytes() / 16 / context.threads());
}

}  // namespace

struct OldRows::Pending {
  std::vector<BatchPtr> batches;
  std::vector<RowId> sources;
  std::int64_t bytes = 0;
};

OldRows::OldRows(const Context& context, SchemaPtr schema)
    : schema_(std::move(schema)),
      spool_(context,
             Ok(schema_->AddField(schema_->num_fields(), arrow::field("", arrow::int32()))),
             context.memory_limit_bytes() / 4) {}

OldRows::OldRows(const Context& context, const keys::Projection& columns, const Matching& matching,
                 const RowSet& sources)
    : OldRows(context, columns.schema()) {
  std::vector<Pending> pending(context.threads());
  std::vector<Pairs::Cursor> cursors(context.threads(), Pairs::Cursor(*matching.pairs));
  columns.ForEach(matching.StoredRows(sources), "reading stored rows",
                  [&](const BatchPtr& batch, RowIds rows, std::size_t worker) {
                    for (const RowId row : rows)
                      pending[worker].sources.push_back(cursors[worker].SourceOf(row));
                    Hold(pending[worker], batch, sources.size(), ShareOfThread(context));
                  });
  for (Pending& rest : pending) FillBuckets(rest);
}

OldRows::OldRows(const Context& context, const keys::Projection& columns, const Pairs& pairs,
                 RowId source_count)
    : OldRows(context, columns.schema()) {
  RowSet targets(columns.source().size());
  pairs.ForEach([&](std::span<const Pair> some) {
    for (const Pair& pair : some) targets.AddUnsynchronized(pair.target);
  });
  std::vector<Pending> pending(context.threads());
  columns.ForEach(
      targets, "reading paired rows", [&](const BatchPtr& batch, RowIds rows, std::size_t worker) {
        // One row may be wanted any number of times, so its copies are made a few at a time.
        const std::int64_t row_bytes = (types::ByteCount(batch) / std::ssize(rows)) + 1;
        const std::int64_t most = std::clamp<std::int64_t>((1 << 20) / row_bytes, 1, 1 << 14);
        std::vector<std::int32_t> positions;
        const auto copy = [&] {
          Hold(pending[worker], types::TakeRows(batch, std::exchange(positions, {})), source_count,
               ShareOfThread(context));
        };
        pairs.ForEachNear(rows.front(), rows.back(), [&](std::span<const Pair> some) {
          for (const auto [source, target] : some) {
            if (target < rows.front() || target > rows.back()) continue;
            const auto position = std::ranges::lower_bound(rows, target) - rows.begin();
            positions.push_back(static_cast<std::int32_t>(position));
            pending[worker].sources.push_back(source);
            if (std::ssize(positions) == most) copy();
          }
        });
        if (!positions.empty()) copy();
      });
  for (Pending& rest : pending) FillBuckets(rest);
}

// The sources of `rows` are in `pending` already.
void OldRows::Hold(Pending& pending, const BatchPtr& rows, RowId source_count, std::int64_t share) {
  constexpr std::int64_t kPositionBytes = 2 * sizeof(std::int32_t);
  pending.batches.push_back(types::Concatenate(schema_, {&rows, 1}));
  const std::int64_t bytes =
      types::ByteCount(pending.batches.back()) + (rows->num_rows() * kPositionBytes);
  // A bucket is loaded whole, so the first rows' width sets its length.
  if (const std::scoped_lock lock(mutex_); bucket_rows_ == 0) {
    bucket_rows_ = std::clamp<RowId>(share * rows->num_rows() / bytes, 1, source_count);
    buckets_.resize((source_count / bucket_rows_) + 1);
  }
  pending.bytes += bytes;
  if (pending.bytes >= share) FillBuckets(pending);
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
