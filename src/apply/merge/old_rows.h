#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "apply/batch_spool.h"
#include "apply/merge/match.h"

namespace lakekey::apply {

/// Stored rows, read once in the table's order and handed out in the order of the source rows that
/// they pair with. Past their share of memory they wait on disk.
class OldRows {
 public:
  /// Reads the table's `columns` in the rows that pair with `sources`.
  OldRows(const Context& context, const keys::Projection& columns, const Matching& matching,
          const RowSet& sources);
  /// Reads them in the targets of all `pairs`, where several sources may share a target.
  OldRows(const Context& context, const keys::Projection& columns, const Pairs& pairs,
          RowId source_count);

  /// A cursor for one thread. Reading is quickest for rows that ascend from call to call.
  class Reader {
   public:
    explicit Reader(const OldRows& rows) : rows_(rows) {}
    /// The stored row of each of these source rows, which ascend and are all paired.
    BatchPtr For(RowIds sources);

   private:
    void Load(RowId bucket);

    const OldRows& rows_;
    RowId bucket_ = -1;
    BatchPtr loaded_;
    std::vector<std::int32_t> positions_;  // In loaded_, by position in the bucket.
  };

 private:
  struct Pending;

  OldRows(const Context& context, SchemaPtr schema);
  void Hold(Pending& pending, const BatchPtr& rows, RowId source_count, std::int64_t share);
  void FillBuckets(Pending& pending);

  SchemaPtr schema_;
  // A bucket is for so many consecutive source rows. Its pieces have one more column than schema_:
  // the position of each row's source in the bucket.
  RowId bucket_rows_ = 0;
  std::vector<std::vector<BatchSpool::Held>> buckets_;
  std::mutex mutex_;
  BatchSpool spool_;
};

}  // namespace lakekey::apply
