#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/context.h"
#include "lakekey/audit.h"
#include "lakekey/watch.h"

// What watch has recorded of a lake, for the page.
namespace lakekey::audit {

/// The last results of one declaration, the oldest first.
struct WatchedKey {
  std::vector<WatchResult> checks;
  std::vector<WatchResult> alerts;
};

/// By table, and then by kind and key.
using WatchedLake = std::map<std::string, std::map<std::string, WatchedKey>>;

/// Empty if nobody watches the lake. A failure only warns.
WatchedLake ReadWatched(const Context& context, const std::string& lake);

/// HTML: a bar for each check of each of a table's keys, and the changes of state.
std::string ShowWatched(const WatchedLake& lake, const std::string& table);

/// ToHtml, with that history.
std::string ShowPage(const AuditReport& report, const WatchedLake& watched);

}  // namespace lakekey::audit
