#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace lakekey {

/// What the calls of one handle leave for each other: snapshots, the footers of the key index, and
/// a query engine. Any entry may be out of date, so whoever finds one validates it. The least
/// recently used entries are evicted. Threads may share the cache.
class HandleCache {
 public:
  /// Null if there is no such entry. A key's first word stands for its type.
  template <typename T>
  std::shared_ptr<const T> Find(const std::string& key) {
    return std::static_pointer_cast<const T>(Lookup(key, false));
  }
  /// Removes the entry, so that the caller alone has it. It must not have been made const.
  template <typename T>
  std::shared_ptr<T> Take(const std::string& key) {
    return std::const_pointer_cast<T>(std::static_pointer_cast<const T>(Lookup(key, true)));
  }
  void Put(std::string key, std::shared_ptr<const void> value);

 private:
  using Entry = std::pair<std::string, std::shared_ptr<const void>>;

  std::shared_ptr<const void> Lookup(const std::string& key, bool removes);

  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recently used first.
};

}  // namespace lakekey
