#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

#include "keys/grouper.h"

namespace lakekey::keys {

struct KeyRows {
  Group group;
  std::vector<RowId> rows;  ///< The earliest few, in ascending order.
};

/// Top-k of the keys by row count. Ties go to the earliest key, so the result is deterministic.
class WorstKeys {
 public:
  explicit WorstKeys(std::size_t count) : count_(count) {}

  /// Considers the groups that are `eligible`. Thread-safe.
  void Offer(const Groups& groups, const std::function<bool(const Group&)>& eligible);
  /// Returns the keys, with the most repeated first.
  std::vector<KeyRows> Take() { return std::move(worst_); }

 private:
  std::size_t count_;
  std::mutex mutex_;
  std::vector<KeyRows> worst_;
};

}  // namespace lakekey::keys
