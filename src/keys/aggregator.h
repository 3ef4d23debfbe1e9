#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "base/memory.h"
#include "base/row_set.h"
#include "keys/encoding.h"
#include "keys/grouper.h"
#include "keys/worst_keys.h"

namespace lakekey::keys {

/// A hash aggregation that keeps one entry for each key and nothing for each row, for keys that
/// mostly repeat. Threads share one table, whose shards they lock for some hundred rows at a time.
/// It never spills: if the keys outgrow it, the caller starts again with a Grouper.
class Aggregator {
 public:
  struct Full {};

  struct Options {
    std::int64_t expected_keys = 0;
    std::int64_t max_keys = 0;
    bool last_wins = true;
    /// Whether rows with a NULL in their key take part.
    bool with_nulls = true;
  };

  /// Rows are numbered below 2^32 - 1.
  Aggregator(const Context& context, const arrow::Schema& key, Options options);
  ~Aggregator();

  /// `orders` is empty or has every row. Rows whose key has a NULL are added to `null_keys`.
  /// Workers may call it concurrently. Throws Full.
  void Add(std::size_t worker, std::span<const ArrayPtr> key, const EncodedRows& orders,
           RowIds rows, RowSet& null_keys);

  /// Visits the groups in sets, in parallel, and offers the repeated ones to `worst`.
  void Resolve(WorstKeys& worst, const std::function<void(std::span<const Group>)>& visit) const;

 private:
  class Shard;
  struct Item;
  struct Worker;

  /// Zeroed memory, as an offset into the arena in units of eight bytes. Throws Full.
  std::uint32_t Allocate(std::size_t bytes);
  void AddItems(Worker& worker, std::span<const Item> items, const EncodedRows& orders);

  const Context& context_;
  Options options_;
  bool is_bare_text_;  // With no NULL to tell from it, one text needs no encoding.
  MappedMemory arena_;
  std::atomic<std::size_t> arena_used_ = 8;  // Zero is no entry's offset.
  std::atomic<std::int64_t> keys_ = 0;
  int shard_bits_;
  std::vector<Shard> shards_;
  std::vector<Worker> workers_;
};

}  // namespace lakekey::keys
