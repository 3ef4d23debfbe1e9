#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "apply/batch_spool.h"
#include "apply/merge/match.h"

namespace lakekey::apply {

/// Stored rows, read once in the table's order and handed out in the order of the source rows that
/// they pair with. Past their share of memory they wait on disk.
class OldRows {
 public:
  /// `columns` are of the table. `pairs` ascend by source.
  OldRows(const Context& context, const keys::Projection& columns, std::span<const Pair> pairs);

  /// A cursor for one thread. Reading is quickest for rows that ascend from call to call.
  class Reader {
   public:
    explicit Reader(const OldRows& rows) : rows_(rows) {}
    /// The stored row of each of these source rows, which ascend and are all paired.
    BatchPtr For(RowIds sources);

   private:
    const OldRows& rows_;
    std::size_t bucket_ = SIZE_MAX;
    BatchPtr loaded_;
    std::vector<std::int32_t> positions_;  // In loaded_, by rank within the bucket.
  };

 private:
  struct Piece {
    std::vector<std::uint32_t> ranks;  // Within the bucket.
    BatchSpool::Held rows;
  };
  struct Pending;

  void FillBuckets(Pending& pending);

  SchemaPtr schema_;
  std::span<const Pair> pairs_;
  std::size_t bucket_rows_ = 0;
  std::vector<std::vector<Piece>> buckets_;
  std::mutex mutex_;
  BatchSpool spool_;
};

}  // namespace lakekey::apply
