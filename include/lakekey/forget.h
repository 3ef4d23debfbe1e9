#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/keys.h"
#include "lakekey/options.h"
#include "lakekey/resources.h"

namespace lakekey {

struct ForgetOptions {
  std::string table;
  Keys keys;
  std::string lake;  ///< If set, the children and the quarantines there are erased too.
  bool dry_run = true;
  bool no_block = false;  ///< Keep no hash, so the keys may be written again.
  bool unblock = false;   ///< Erase nothing, and drop the hashes of these keys.
  bool force = false;     ///< No other engine has a write in progress.
  Resources resources;

  void Define(auto& set) {
    DefineTableArgument(set, table);
    keys.Define(set);
    set.Path("--lake", "DIR", "Also erase from the children and the quarantines in this lake",
             lake);
    set.Flag("--apply", "Erase the keys, and the history that has them",
             [this] { dry_run = false; });
    // Applied second, so it wins over --apply.
    set.Flag("--dry-run", "Only show the plan, which is the default", dry_run);
    set.Flag("--no-block", "Keep no hash of the keys, so they may be written again", no_block);
    set.Flag("--unblock", "Erase nothing, and let these keys be written again", unblock);
    set.Flag("--force", "Also delete files that another engine may be about to commit", force);
    keys.DefineInput(set);
  }
};

/// What was erased from one table, or would be.
struct ErasedTable {
  std::string table;
  std::string role;                 ///< "table", "child", "quarantine" or "map".
  std::int64_t erased_rows = 0;     ///< Of its latest version.
  std::int64_t earlier_copies = 0;  ///< Deleted rows, earlier versions, changes and cdc's state.
  std::int64_t files = 0;           ///< The data files that hold any of those, or may.
  std::int64_t bytes_to_rewrite = 0;
  std::int64_t versions_lost = 0;
  std::optional<std::string> history_since;  ///< The time of the oldest of them, in ISO 8601.
  std::int64_t blocked_keys = 0;             ///< Its hashes afterwards.
  std::optional<std::int64_t> version;       ///< Its latest afterwards. A plain file has none.
};

/// A place that has a copy of the keys, or may have.
struct Remainder {
  std::string place;
  std::string kind;    ///< A word of the list in docs/forget.md.
  bool found = false;  ///< A copy was seen there. Otherwise it could not be searched.
  std::string reason;  ///< With what to do about it.
};

struct ForgetReport {
  bool dry_run = true;
  std::vector<std::string> key;
  std::int64_t keys = 0;
  std::int64_t erased_rows = 0;
  std::vector<ErasedTable> tables;  ///< In the order of erasure: the given table is the last.
  std::vector<Remainder> remaining;
  /// The kinds of place of which a table shows no trace, so `remaining` cannot list them.
  std::vector<std::string> not_searched;
};

/// Erases keys and every copy of their rows, with the history of each table that has one. If it
/// fails or is killed, no other row is lost, and the same call finishes the work.
ForgetReport Forget(const ForgetOptions& options);

std::string ToJson(const ForgetReport& report);

}  // namespace lakekey
