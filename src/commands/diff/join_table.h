#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/memory.h"
#include "commands/diff/comparison.h"
#include "commands/diff/values.h"

namespace lakekey::diff {

/// The hash of each row's key, for a batch that starts with the key's columns.
std::vector<std::uint64_t> HashKeys(const Comparison& comparison, const BatchPtr& batch);

/// A batch of A, ready to be compared.
struct BuildBatch {
  BuildBatch(const Comparison& comparison, BatchPtr rows);

  /// The positions of the rows that no row of B has matched.
  std::vector<std::int32_t> Unmatched() const;

  BatchPtr batch;
  std::vector<Values> values;
  std::vector<std::uint64_t> hashes;
  std::vector<std::uint8_t> is_matched;
};
using BuildBatches = std::vector<std::shared_ptr<BuildBatch>>;

/// What a row costs in a BuildBatch and a JoinTable, beyond its values.
inline constexpr std::int64_t kJoinBytesPerRow = 32;

/// The build side of a hash join. No key repeats on either side. A hash only finds candidates.
class JoinTable {
 public:
  explicit JoinTable(const Comparison& comparison) : comparison_(comparison) {}

  /// Replaces the batches. With `in_parallel` it uses all threads.
  void Build(BuildBatches batches, bool in_parallel);
  /// Compares each row of a batch of B with the row of its key, and returns the positions of those
  /// that have none here. Threads may call it at once.
  std::vector<std::int32_t> Probe(const BatchPtr& batch, Changes& changes) const;

 private:
  template <bool kIsShared>
  void Insert(std::size_t batch);
  // Moves `slot` on to the next one that is empty or has the hash's tag, and returns its content.
  std::uint64_t Seek(std::uint64_t hash, std::uint64_t& slot) const;
  std::vector<Run> Match(std::span<const std::uint64_t> hashes, std::span<const Values> values,
                         std::vector<std::int32_t>& unmatched) const;

  const Comparison& comparison_;
  BuildBatches batches_;
  std::vector<std::vector<const Values*>> columns_;  // By column, and then by batch.
  // A slot has 24 bits of a hash, 24 of the batch's number plus one, and 16 of the row.
  MappedMemory slots_;
  std::uint64_t mask_ = 0;
};

}  // namespace lakekey::diff
