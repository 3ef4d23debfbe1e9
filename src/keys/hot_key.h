#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "keys/encoding.h"
#include "keys/projection.h"
#include "keys/ranking.h"
#include "keys/worst_keys.h"

namespace lakekey::keys {

/// One key that has a large share of all rows. The first reading sets its rows aside, so that they
/// are not partitioned and their keys are not read again.
class HotKey {
 public:
  /// `key` has one row.
  HotKey(const Context& context, BatchPtr key, RowId source_size);

  const arrow::RecordBatch& key() const { return *key_; }
  RowSet& rows() { return rows_; }

  /// Adds the rows of a batch that have the key, and sets their `is_taken`. `hashes` are those of
  /// HashRows. Threads may call it at once.
  void Absorb(std::span<const ArrayPtr> keys, std::span<const std::uint64_t> hashes, RowIds rows,
              std::span<std::uint8_t> is_taken);

  /// The group of the rows, of which there must be some. It reads only their order.
  KeyRows Resolve(const types::RowSource& source, const Ranking& ranking, bool last_wins) const;

 private:
  const Context& context_;
  BatchPtr key_;
  std::uint64_t hash_ = 0;
  std::vector<EncodedRows> columns_;
  RowSet rows_;
};

}  // namespace lakekey::keys
