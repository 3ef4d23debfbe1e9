#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "apps/watch/follower.h"
#include "apps/watch/outbox.h"
#include "apps/watch/results.h"
#include "lakekey/watch.h"

namespace lakekey::watch {

/// Looks at a lake, again and again. It borrows the context and the options.
class Watcher {
 public:
  Watcher(const Context& context, const WatchOptions& options);

  /// Brings the results up to date, repairs, and notifies. What it has done is added to `report`,
  /// also if it throws. A table's failure is no reason to throw.
  void Look(WatchReport& report);
  /// Sets the fields that say how the lake stands.
  void Summarize(WatchReport& report) const;
  /// The last result of each declaration.
  std::vector<const Row*> Keys() const;

 private:
  void ListTables();
  bool CheckTables(WatchReport& report);
  bool RepairTables(WatchReport& report);
  bool Store(std::vector<Outcome>& outcomes, WatchReport& report);
  void KeepUp();
  bool IsExcepted(const std::string& name) const;

  const Context& context_;
  const WatchOptions& options_;
  // Never cancelled: a message that was claimed must also be confirmed.
  Context recording_;
  Results results_;
  Outbox outbox_;
  std::map<std::string, std::string> paths_;     // By name. Empty for a table that is not listed.
  std::map<std::string, Error> failures_;        // By name.
  std::map<std::string, std::int64_t> repairs_;  // By name: the last result that got its attempt.
};

}  // namespace lakekey::watch
