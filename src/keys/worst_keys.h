#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "keys/grouper.h"

namespace lakekey::keys {

struct KeyRows {
  Group group;
  std::vector<RowId> rows;  ///< The earliest few, in ascending order.
};

inline constexpr std::size_t kRowsShown = 5;

/// Adds a row to KeyRows::rows, unless that has kRowsShown earlier ones.
void KeepEarliest(std::vector<RowId>& rows, RowId row);

inline bool IsWorse(const Group& a, const Group& b) {
  return a.rows != b.rows ? a.rows > b.rows : a.first < b.first;
}

/// Top-k of the keys by row count. Ties go to the earliest key, so the result is deterministic.
class WorstKeys {
 public:
  explicit WorstKeys(std::size_t count) : count_(count) {}

  /// Considers the groups that are `eligible`. Thread-safe.
  void Offer(const Groups& groups, const std::function<bool(const Group&)>& eligible);
  /// Considers one key. Thread-safe.
  void Offer(KeyRows key);
  /// The group that a key must be worse than, once count() keys are held. Thread-safe.
  std::optional<Group> Threshold();
  std::size_t count() const { return count_; }
  /// Returns the keys, with the most repeated first.
  std::vector<KeyRows> Take() { return std::move(worst_); }

 private:
  std::size_t count_;
  std::mutex mutex_;
  std::vector<KeyRows> worst_;
};

}  // namespace lakekey::keys
