#include "base/handle_cache.h"

#include <algorithm>

namespace lakekey {

std::shared_ptr<const void> HandleCache::Lookup(const std::string& key, bool removes) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(entries_, key, &Entry::first);
  if (found == entries_.end()) return nullptr;
  std::shared_ptr<const void> value = found->second;
  entries_.splice(entries_.begin(), entries_, found);
  if (removes) entries_.pop_front();
  return value;
}

void HandleCache::Put(std::string key, std::shared_ptr<const void> value) {
  constexpr std::size_t kMaxEntries = 256;
  std::list<Entry> evicted;  // Destroyed after the lock is released, since that can take a while.
  const std::scoped_lock lock(mutex_);
  auto old = std::ranges::find(entries_, key, &Entry::first);
  if (old == entries_.end() && entries_.size() == kMaxEntries) --old;
  if (old != entries_.end()) evicted.splice(evicted.end(), entries_, old);
  entries_.emplace_front(std::move(key), std::move(value));
}

}  // namespace lakekey
