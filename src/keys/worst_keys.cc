#include "keys/worst_keys.h"

#include <algorithm>
#include <map>
#include <optional>

namespace lakekey::keys {

void KeepEarliest(std::vector<RowId>& rows, RowId row) {
  if (rows.size() == kRowsShown && row > rows.back()) return;
  rows.insert(std::ranges::lower_bound(rows, row), row);
  if (rows.size() > kRowsShown) rows.pop_back();
}

std::optional<Group> WorstKeys::Threshold() {
  const std::scoped_lock lock(mutex_);
  if (worst_.empty() || worst_.size() < count_) return std::nullopt;
  return worst_.back().group;
}

void WorstKeys::Offer(KeyRows key) {
  const std::scoped_lock lock(mutex_);
  const auto at = std::ranges::upper_bound(worst_, key.group, IsWorse, &KeyRows::group);
  worst_.insert(at, std::move(key));
  if (worst_.size() > count_) worst_.pop_back();
}

void WorstKeys::Offer(const Groups& groups, const std::function<bool(const Group&)>& eligible) {
  if (count_ == 0) return;
  const std::optional<Group> threshold = Threshold();
  const std::span<const Group> all = groups.all();
  std::vector<std::size_t> candidates;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if ((!threshold || IsWorse(all[i], *threshold)) && eligible(all[i])) candidates.push_back(i);
  }
  if (candidates.empty()) return;
  std::ranges::sort(candidates, IsWorse, [&](std::size_t i) { return all[i]; });
  candidates.resize(std::min(candidates.size(), count_));

  std::map<std::size_t, std::vector<RowId>> rows_of;
  for (const std::size_t group : candidates) rows_of[group];
  groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
    const auto found = rows_of.find(group);
    if (found != rows_of.end()) KeepEarliest(found->second, row);
  });
  for (auto& [group, rows] : rows_of) Offer({all[group], std::move(rows)});
}

}  // namespace lakekey::keys
