// Finds every copy of some rows in one table. It changes nothing, so it is the plan of an erasure
// and also the search that ends one.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "apply/erasure/file_search.h"
#include "apply/erasure/table_folder.h"
#include "lakekey/forget.h"

namespace lakekey::apply {

struct ErasureRules {
  bool force = false;  ///< See ForgetOptions.
  /// Files that other tables read, by canonical path, each with such a table.
  std::map<std::string, std::string> borrowed;
};

/// The copies in the files of one version.
struct LiveCopies {
  std::int64_t rows = 0;
  std::int64_t deleted_rows = 0;
  std::vector<table::FilePtr> files;  ///< To be written anew.
};

struct Survey {
  LiveCopies live;
  TableFolder folder;
  /// The files that no version will need, and that hold a copy or cannot be searched. Sorted.
  std::vector<std::string> doomed;
  std::int64_t dead_rows = 0;
  /// Whether a dead file, statistics or a remark have a copy or may, or an erasure is unfinished.
  bool has_old_copies = false;
  /// The files of metadata that have the text of a key, though perhaps in another row's statistics.
  std::vector<std::string> mentions;
  bool is_in_catalog = false;  ///< The catalog has been told a key.
  std::string obstacle;        ///< See History::Obstacle.
  std::int64_t versions = 0;
  std::optional<std::int64_t> oldest_ms;
  std::vector<Remainder> remaining;  ///< What an erasure will not reach.

  bool has_copies() const { return !live.files.empty() || has_old_copies || !mentions.empty(); }
};

LiveCopies FindLiveCopies(const table::Snapshot& table, FileSearch& search);
Survey SurveyTable(const Context& context, const table::SnapshotPtr& table, FileSearch& search,
                   const ErasureRules& rules);

/// Tells whether a file of a table is among some that metadata names, in whatever spelling.
class NeededFiles {
 public:
  NeededFiles(const std::string& table, const std::vector<std::string>& paths);
  bool Has(const std::string& path) const;

 private:
  std::set<std::string> paths_;
  std::set<std::string> names_;  // Of those that are not spelled as in the table's folder.
};

}  // namespace lakekey::apply
