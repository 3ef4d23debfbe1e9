#pragma once

#include <exception>
#include <map>
#include <memory>
#include <string>

#include "query/lake.h"
#include "table/snapshot.h"

namespace lakekey::query {
class LakeTable;
struct Workspace;
}  // namespace lakekey::query

namespace lakekey::serve {

/// The tables of a lake as they all were at one instant. Where that can no longer be read, or was
/// not seen, the methods throw SQLSTATE 40001. It borrows the workspace.
class PinnedLake {
 public:
  /// Reads the log of every table, and the listing of all plain files.
  explicit PinnedLake(query::Workspace& workspace);

  /// `latest` is returned if it is that version.
  std::shared_ptr<query::LakeTable> Open(const query::LakeEntry& entry,
                                         std::shared_ptr<query::LakeTable> latest);
  /// Throws if a table with this last part of a name has gone from the lake.
  void RequireNotRemoved(const std::string& name) const;

 private:
  struct Pin {
    query::LakeEntry entry;
    table::SnapshotPtr snapshot;  // Null for plain files.
    std::string listing;
    std::exception_ptr failure;
    bool is_moving = false;  // It changed while the others were read.
    std::shared_ptr<query::LakeTable> opened;
  };

  /// Brings the pin up to date, and says whether that changed it.
  bool Update(Pin& pin) const;

  query::Workspace& workspace_;
  std::map<std::string, Pin> pins_;  // By path.
};

}  // namespace lakekey::serve
