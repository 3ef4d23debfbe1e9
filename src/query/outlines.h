// Manifest skipping. A query is first bound to the outlines of its tables, whose files stand for
// manifests, and then again to tables that have only the manifests that its filters pass.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "query/lake_table.h"
#include "query/model.h"
#include "table/outline.h"

namespace lakekey::query {

/// The tables of one query that are opened in two steps.
class Outlines {
 public:
  explicit Outlines(Workspace& workspace) : workspace_(workspace) {}

  struct Opened {
    std::shared_ptr<LakeTable> table;  ///< Null if the table has no outline.
    bool is_whole = false;             ///< Otherwise it serves no other query.
  };
  /// The latest version. Before Narrow, no row can be read of one that is not whole.
  Opened Open(const LakeEntry& entry);

  bool HasPending() const;
  /// Reads the manifests that the query needs: without a model, all. Open then gives those.
  void Narrow(const Expansion& query, const Model* model);

  /// The files of any table of the query, with those whose manifests were skipped.
  std::int64_t CountFiles(const LakeTable& table) const;

 private:
  struct State {
    LakeEntry entry;
    table::Outline outline;
    Opened opened;
  };
  void Show(State& state, const table::SnapshotPtr& snapshot, bool is_whole);

  Workspace& workspace_;
  std::map<std::string, State> tables_;  // By path.
};

}  // namespace lakekey::query
