#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "storage/storage.h"

namespace lakekey::storage {
class SpillFile;
}

namespace lakekey::apply {

/// A source row and the stored row with its key.
struct Pair {
  RowId source = 0;
  RowId target = 0;
};

/// The pairs of a match, by ranges of stored rows. Past their share of memory they wait on disk.
class Pairs {
 public:
  /// It borrows the context.
  Pairs(const Context& context, RowId stored_rows);
  ~Pairs();

  /// Threads may add at once, but not while others read.
  void Add(std::span<const Pair> pairs);
  /// Visits all pairs, some at a time, in no order.
  void ForEach(const std::function<void(std::span<const Pair>)>& visit) const;
  /// The same, for at least those whose targets are from `first` to `last`.
  void ForEachNear(RowId first, RowId last,
                   const std::function<void(std::span<const Pair>)>& visit) const;

  /// For one thread. It is quickest for stored rows that ascend from call to call.
  class Cursor {
   public:
    explicit Cursor(const Pairs& pairs) : pairs_(pairs) {}
    /// `target` must be in a pair.
    RowId SourceOf(RowId target);

   private:
    const Pairs& pairs_;
    std::size_t range_ = SIZE_MAX;
    std::vector<RowId> sources_;  // By position in the range.
  };

 private:
  struct Range {
    std::vector<Pair> held;
    std::vector<storage::ByteRange> spilled;
  };

  void Spill();
  void ForEachIn(const Range& range, const std::function<void(std::span<const Pair>)>& visit) const;

  const Context& context_;
  int range_bits_;
  std::vector<Range> ranges_;
  std::mutex mutex_;
  std::int64_t held_bytes_ = 0;
  std::unique_ptr<storage::SpillFile> file_;
};

}  // namespace lakekey::apply
