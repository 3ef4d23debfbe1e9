#pragma once

// Turns the rows that a transaction adds and deletes into added and removed files.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "table/row_writer.h"
#include "table/staging.h"

namespace lakekey::table {

struct Deletion {
  FilePtr file;
  RowBitmap rows;
  RowBitmap updated;  ///< Those of `rows` that are the old image of an update.
};

struct PendingChanges {
  SnapshotPtr base;  ///< Null for a new table. That of a share may have only some of the files.
  std::vector<NewRows> written;
  std::map<std::string, Deletion> deletions;  ///< By path.
  std::vector<std::vector<FilePtr>> compactions;
  std::vector<FilePtr> removed;  ///< Whole files.
  std::vector<FilePtr> revived;  ///< Files of an earlier version.
  /// Live files that must be written anew, since they do not have the table's present columns.
  std::vector<FilePtr> outdated;
  /// Whether removed files have the table's present schema, so that change files can show them.
  bool same_schema = true;
  /// Other shares of the commit may have change files, and readers then look at nothing else.
  bool is_share = false;
  /// The deletions only restate equality deletes, so no row changes.
  bool replaces_equality_deletes = false;
};

struct StagedChanges {
  FileChanges files;
  std::vector<FilePtr> copies;
  std::int64_t deletion_vectors = 0;
};

/// Writes the deletion vectors, the copies and the change files that the changes need.
StagedChanges StageChanges(Staging& staging, const PendingChanges& changes);

}  // namespace lakekey::table
