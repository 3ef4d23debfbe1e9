#pragma once

#include <memory>
#include <vector>

#include "base/context.h"
#include "table/snapshot.h"
#include "types/row_source.h"

namespace lakekey::table {

inline constexpr const char* kFeedTypeColumn = "_change_type";
/// The commit's sequence number, which in Delta is its version.
inline constexpr const char* kFeedVersionColumn = "_commit_version";
inline constexpr const char* kFeedTimeColumn = "_commit_timestamp";

/// The changes of the commits after `since` up to and including `last`, with its columns and the
/// three above. A commit without change files shows its removed rows as deletes and then its added
/// ones as inserts. Throws kNotFound if a commit or a file is gone. It borrows the context.
std::unique_ptr<types::RowSource> OpenChanges(const Context& context, const Snapshot& last,
                                              Snapshot::Since since);

/// The rows of a version, as a feed in which that version inserted them all.
std::unique_ptr<types::RowSource> OpenAsChanges(const Context& context, const Snapshot& snapshot);

/// Rows of one file that are to show as changes of one type in one commit. `file` has them live.
struct RowChanges {
  FilePtr file;
  RowBitmap rows;
  const char* type = nullptr;
  SnapshotId version;
  std::int64_t sequence_number = 0;
  std::int64_t time_ms = 0;
};

/// A feed of chosen rows, in the order given.
std::unique_ptr<types::RowSource> OpenRowChanges(const Context& context, const DefinitionPtr& table,
                                                 const std::vector<RowChanges>& changes);

}  // namespace lakekey::table
