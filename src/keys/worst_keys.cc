#include "keys/worst_keys.h"

#include <algorithm>
#include <map>
#include <optional>

namespace lakekey::keys {
namespace {

constexpr std::size_t kRowsShown = 5;

bool IsWorse(const Group& a, const Group& b) {
  return a.rows != b.rows ? a.rows > b.rows : a.first < b.first;
}

}  // namespace

void WorstKeys::Offer(const Groups& groups, const std::function<bool(const Group&)>& eligible) {
  if (count_ == 0) return;
  std::optional<Group> threshold;
  {
    const std::scoped_lock lock(mutex_);
    if (worst_.size() == count_) threshold = worst_.back().group;
  }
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
    if (found == rows_of.end()) return;
    std::vector<RowId>& rows = found->second;
    rows.insert(std::ranges::lower_bound(rows, row), row);
    if (rows.size() > kRowsShown) rows.pop_back();
  });

  const std::scoped_lock lock(mutex_);
  for (auto& [group, rows] : rows_of) worst_.push_back({all[group], std::move(rows)});
  std::ranges::sort(worst_, IsWorse, &KeyRows::group);
  worst_.resize(std::min(worst_.size(), count_));
}

}  // namespace lakekey::keys
