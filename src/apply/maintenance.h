#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lakekey/check.h"
#include "lakekey/rule.h"
#include "table/snapshot.h"

namespace lakekey::table {
class Transaction;
}

namespace lakekey::apply {

/// What a command knows of a key in the version that it has just committed.
struct KnownKey {
  std::vector<std::string> columns;
  Rule rule;
  bool is_proven = false;            ///< No value of it repeats, and none holds a NULL.
  std::int64_t rewritten_bytes = 0;  ///< Of the files that the commit had to copy.
  bool may_compact = true;  ///< False where a further version would not be the recorded one.
};

/// Brings the key's proof and index up to `snapshot`, and joins small files if the table asks for
/// that. The commit has landed, so a failure only warns. Returns the bytes written for the key.
std::int64_t MaintainAfterCommit(const Context& context, const table::SnapshotPtr& snapshot,
                                 const KnownKey& key);

/// The same, without compaction, for the further keys and the history key of a check, which have
/// been proven for `snapshot`.
std::int64_t MaintainFurtherKeys(const Context& context, const table::SnapshotPtr& snapshot,
                                 const CheckOptions& proven, std::int64_t rewritten_bytes);

/// Indexes the files of a table's declared keys that no run covers. A failure only warns.
void RebuildIndex(const Context& context, const table::SnapshotPtr& snapshot);

/// Adds what its caller records of a table's files to a compaction that may be staged already.
using CompactionNote = std::function<void(table::Transaction& compaction)>;

/// Whether the table compacts itself, and has gathered enough small files for that.
bool IsCompactionDue(const table::Snapshot& snapshot);
/// For a writer that has no key of its own to maintain. A failure only warns.
void CompactIfDue(const Context& context, const table::SnapshotPtr& snapshot,
                  const CompactionNote& note = {});

/// Groups of files that are worth compacting into one, each in the order for that. `thorough` also
/// includes every file with deleted rows, and any two small files.
std::vector<std::vector<table::FilePtr>> PlanCompaction(const table::Snapshot& snapshot,
                                                        std::int64_t target_bytes, bool thorough);

}  // namespace lakekey::apply
