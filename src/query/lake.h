#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "catalog/name.h"
#include "lakekey/sql.h"

namespace lakekey::query {

/// A table's name in SQL, in one to three parts. Letter case does not matter.
using TableName = std::vector<std::string>;

/// The parts with dots between them, each quoted if SQL needs that.
std::string Describe(const TableName& name);

struct LakeEntry {
  TableName name;
  std::string path;
  std::vector<std::string> columns;  ///< If any, the only ones that may be seen.
};

/// Sees each folder of a lake. One for which it is true is taken for a table, without a request.
using KnownTables = std::function<bool(const LakeEntry& folder)>;

/// Finds tables by name. It looks at the folder anew in each call, and opens no table.
class Lake {
 public:
  /// Throws if the folder, or a table that `options.only` lists, is not there.
  explicit Lake(LakeOptions options);

  const LakeOptions& options() const { return options_; }

  /// The tables of `options.only`, as they were found at the start.
  const std::vector<LakeEntry>& listed() const { return listed_; }
  /// Every table, by name.
  std::vector<LakeEntry> List() const;
  std::vector<LakeEntry> List(const KnownTables& is_known) const;
  /// Leading parts that name no folder, such as a catalog, are skipped if they are "main",
  /// "default" or the first of three. Unless the lake is confined, one part may also be a path.
  std::optional<LakeEntry> Find(const TableName& name) const;
  /// The same, or else kNotFound with the nearest name.
  LakeEntry Require(const TableName& name) const;
  /// The folder in which a table of this name is, or would be created.
  std::string PathFor(const TableName& name) const;
  /// Whether a path, with its links followed, is in the lake's folder.
  bool Holds(const std::string& path) const;

 private:
  /// The name without the leading parts that are skipped.
  TableName Shorten(TableName name) const;
  std::optional<LakeEntry> Locate(const TableName& name) const;
  std::optional<LakeEntry> Admit(LakeEntry entry) const;

  LakeOptions options_;
  std::optional<catalog::Name> schema_;  // If the lake is a schema of a catalog, and no folder.
  std::vector<LakeEntry> listed_;
};

}  // namespace lakekey::query
