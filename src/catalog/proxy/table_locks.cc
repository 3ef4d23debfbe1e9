#include "catalog/proxy/table_locks.h"

#include <algorithm>
#include <chrono>

namespace lakekey::catalog::proxy {

void TableLocks::Lock(const Context& context, const Names& names) {
  constexpr std::chrono::milliseconds kStep(100);
  std::unique_lock lock(mutex_);
  const auto place = waiting_.insert(waiting_.end(), &names);
  const auto overlaps = [&](const Names* others) {
    return std::ranges::any_of(names, [&](const auto& name) { return others->contains(name); });
  };
  try {
    while (overlaps(&held_) || std::any_of(waiting_.begin(), place, overlaps)) {
      context.CheckCancelled();
      changed_.wait_for(lock, kStep);
    }
  } catch (...) {
    waiting_.erase(place);
    throw;
  }
  waiting_.erase(place);
  held_.insert(names.begin(), names.end());
}

bool TableLocks::TryLock(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return held_.insert(name).second;
}

void TableLocks::Unlock(const Names& names) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& name : names) held_.erase(name);
  changed_.notify_all();
}

}  // namespace lakekey::catalog::proxy
