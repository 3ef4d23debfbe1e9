#include "apply/merge/old_rows.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/arrow_status.h"
#include "types/batch.h"

namespace lakekey::apply {

struct OldRows::Pending {
  std::vector<BatchPtr> batches;
  std::vector<std::size_t> ranks;  // Of each row's pair.
  std::int64_t bytes = 0;
};

OldRows::OldRows(const Context& context, const keys::Projection& columns,
                 std::span<const Pair> pairs)
    : schema_(columns.schema()),
      pairs_(pairs),
      spool_(context, schema_, context.memory_limit_bytes() / 4) {
  if (pairs.empty()) return;
  std::vector<std::size_t> by_target(pairs.size());
  std::iota(by_target.begin(), by_target.end(), 0);
  const auto target = [&](std::size_t rank) { return pairs[rank].target; };
  std::ranges::sort(by_target, {}, target);
  RowSet wanted(columns.source().size());
  for (const Pair& pair : pairs) wanted.Add(pair.target);

  constexpr std::int64_t kMaxShareBytes = 32 << 20;
  const std::int64_t share =
      context.stress().spill
          ? 256
          : std::min(kMaxShareBytes, context.memory_limit_bytes() / 16 / context.threads());
  std::vector<Pending> pending(context.threads());
  std::once_flag sized;
  columns.ForEach(
      wanted, "reading stored rows", [&](const BatchPtr& batch, RowIds rows, std::size_t worker) {
        Pending& mine = pending[worker];
        mine.batches.push_back(types::Concatenate(schema_, {&batch, 1}));
        const std::int64_t bytes = types::ByteCount(mine.batches.back());
        // A bucket is loaded whole, so the first rows' width sets its length.
        std::call_once(sized, [&] {
          bucket_rows_ =
              std::clamp<std::size_t>(share * std::ssize(rows) / (bytes + 1), 1, pairs.size());
          buckets_.resize((pairs.size() / bucket_rows_) + 1);
        });
        const auto first = std::ranges::lower_bound(by_target, rows.front(), {}, target);
        mine.ranks.insert(mine.ranks.end(), first, first + std::ssize(rows));
        mine.bytes += bytes;
        if (mine.bytes >= share) FillBuckets(mine);
      });
  for (Pending& rest : pending) FillBuckets(rest);
}

void OldRows::FillBuckets(Pending& pending) {
  const Pending taken = std::exchange(pending, {});
  if (taken.ranks.empty()) return;
  const BatchPtr rows = types::Concatenate(schema_, taken.batches);
  std::map<std::size_t, std::vector<std::int32_t>> by_bucket;
  for (std::size_t i = 0; i < taken.ranks.size(); ++i) {
    by_bucket[taken.ranks[i] / bucket_rows_].push_back(static_cast<std::int32_t>(i));
  }
  for (const auto& [bucket, positions] : by_bucket) {
    Piece piece{.rows = spool_.Hold(types::TakeRows(rows, positions))};
    for (const std::int32_t position : positions) {
      piece.ranks.push_back(static_cast<std::uint32_t>(taken.ranks[position] % bucket_rows_));
    }
    const std::scoped_lock lock(mutex_);
    buckets_[bucket].push_back(std::move(piece));
  }
}

BatchPtr OldRows::Reader::For(RowIds sources) {
  std::vector<BatchPtr> found;
  std::vector<std::int32_t> positions;
  const auto take = [&] {
    if (!positions.empty()) found.push_back(types::TakeRows(loaded_, std::exchange(positions, {})));
  };
  auto pair = rows_.pairs_.begin();
  for (const RowId source : sources) {
    if (pair->source != source) {
      pair = std::ranges::lower_bound(pair, rows_.pairs_.end(), source, {}, &Pair::source);
    }
    const auto rank = static_cast<std::size_t>(pair++ - rows_.pairs_.begin());
    if (rank / rows_.bucket_rows_ != bucket_) {
      take();
      bucket_ = rank / rows_.bucket_rows_;
      positions_.resize(rows_.bucket_rows_);
      std::vector<BatchPtr> pieces;
      std::int32_t next = 0;
      for (const Piece& piece : rows_.buckets_[bucket_]) {
        pieces.push_back(rows_.spool_.Load(piece.rows));
        for (const std::uint32_t within : piece.ranks) positions_[within] = next++;
      }
      loaded_ = types::Concatenate(rows_.schema_, pieces);
    }
    positions.push_back(positions_[rank % rows_.bucket_rows_]);
  }
  take();
  return types::Concatenate(rows_.schema_, found);
}

}  // namespace lakekey::apply
