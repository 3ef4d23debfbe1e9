// Where a table lives: what src/iceberg asks of a catalog.

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "iceberg/metadata.h"

namespace lakekey::iceberg {

/// One table of a catalog, or one metadata file. Each catalog derives its own, and gives it to
/// Snapshot::Open. Threads may share it.
class Home {
 public:
  /// `table` is its name, for Definition::path. `root` stands for the table's location in storage
  /// paths: a catalog's name, so that vended credentials go with them, or the folder that the table
  /// has been moved to. If it is empty, the location stands for itself. `ref` is a branch or a tag.
  Home(std::string table, std::string root, std::string ref = kMainBranch)
      : table_(std::move(table)), root_(std::move(root)), ref_(std::move(ref)) {}
  virtual ~Home() = default;

  const std::string& table() const { return table_; }
  const std::string& root() const { return root_; }
  const std::string& ref() const { return ref_; }

  /// The latest metadata, with all its snapshots. kNotFound if there is no such table. Returning
  /// the same object again says that nothing has changed.
  virtual MetadataPtr Load() const = 0;

  /// The storage path of a file that the metadata of a table at `location` names.
  std::string Locate(std::string_view location, std::string_view uri) const;

 private:
  std::string table_;
  std::string root_;
  std::string ref_;
};
using HomePtr = std::shared_ptr<const Home>;

/// A location as storage spells it: "file:/a" is "/a", and "s3a://b/k" is "s3://b/k".
std::string StoragePath(std::string_view uri);

}  // namespace lakekey::iceberg
