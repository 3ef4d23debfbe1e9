// Upkeep that only some formats have: a history that names its files, and deletes by value.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "storage/storage.h"
#include "table/snapshot.h"

namespace lakekey::table {

/// Files that delete every row with one of their values in some columns. NULL equals NULL.
struct EqualityDeletes {
  /// Empty unless they are whole columns that the table still has.
  std::vector<std::string> columns;
  std::vector<FilePtr> files;  ///< The oldest first. They read as the table's own files do.
  /// For each file of the version, the ascending positions in `files` of those that apply to it.
  std::vector<std::vector<std::size_t>> applied;
};

/// What a vacuum may delete.
struct Expiry {
  std::vector<storage::Entry> dead;        ///< Each name is relative to the table.
  std::unordered_set<std::string> needed;  ///< The last parts of the paths of the files that stay.
};

/// Of one version of a table.
class Upkeep {
 public:
  virtual ~Upkeep() = default;

  /// Takes the versions up to `cutoff_ms` out of the history, but for those that the table's own
  /// rules keep. It deletes no file.
  virtual Expiry Expire(std::int64_t cutoff_ms, bool dry_run) const = 0;

  /// The properties without the changes that lakekey has made since an earlier version, which does
  /// not have properties of its own.
  virtual Properties PropertiesAt(const Snapshot& earlier) const = 0;

  /// One for each set of columns.
  virtual std::vector<EqualityDeletes> ListEqualityDeletes() const = 0;
  /// The same files in the same order, with the rows that only those remove.
  virtual SnapshotPtr WithoutEqualityDeletes() const = 0;
};

}  // namespace lakekey::table
