// Upkeep that only some formats have: a history that names its files, and deletes by value.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "storage/storage.h"
#include "table/snapshot.h"

namespace lakekey::types {
class RowSource;
}

namespace lakekey::table {

/// Deletes of every row that has one of some values. NULL equals NULL.
struct EqualityDeletes {
  std::vector<std::string> columns;
  std::vector<FilePtr> files;  ///< They hold those columns, and read as the table's files do.
  /// For each of `files`, whether it removes rows from a data file.
  std::function<bool(std::size_t file, const DataFile& data)> applies;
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
  virtual Expiry Expire(std::int64_t cutoff_ms, bool dry_run) = 0;

  /// The number of files of equality deletes.
  virtual std::int64_t CountEqualityDeletes() const = 0;
};

}  // namespace lakekey::table
