#pragma once

#include <string>
#include <vector>

#include "lakekey/rule.h"
#include "table/snapshot.h"

namespace lakekey::apply {

/// What a command knows of a key in the version that it has just committed.
struct KnownKey {
  std::vector<std::string> columns;
  Rule rule;
  bool is_proven = false;            ///< No value of it repeats, and none holds a NULL.
  std::int64_t rewritten_bytes = 0;  ///< Of the files that the commit had to copy.
};

/// Brings the key's proof and index up to `snapshot`, and joins small files if the table asks for
/// that. The commit has landed, so a failure only warns. Returns the bytes written for the key.
std::int64_t MaintainAfterCommit(const Context& context, const table::SnapshotPtr& snapshot,
                                 const KnownKey& key);

/// Groups of files that are worth compacting into one. `thorough` also includes every file with
/// deleted rows, and any two small files.
std::vector<std::vector<table::FilePtr>> PlanCompaction(const table::Snapshot& snapshot,
                                                        std::int64_t target_bytes, bool thorough);

}  // namespace lakekey::apply
