#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <set>
#include <string>

#include "base/context.h"

namespace lakekey::catalog::proxy {

/// Locks on tables, by name. Nobody waits while holding one, so there is no deadlock.
class TableLocks {
 public:
  using Names = std::set<std::string>;

  /// Takes all at once, after any earlier caller that wants one of them.
  void Lock(const Context& context, const Names& names);
  bool TryLock(const std::string& name);
  void Unlock(const Names& names);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  Names held_;
  std::list<const Names*> waiting_;
};

}  // namespace lakekey::catalog::proxy
