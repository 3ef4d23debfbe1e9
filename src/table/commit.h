// A commit as every format can describe it.

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "table/data_file.h"
#include "table/definition.h"
#include "table/snapshot_id.h"

namespace lakekey::table {

/// The `writer` of lakekey's own commits.
inline constexpr const char* kWriterName = "lakekey";

/// A commit's parameter: its Snapshot::sequence_number, unless that is the version's number.
inline constexpr const char* kSequenceParameter = "sequence-number";

struct FileChange {
  FilePtr file;
  bool changes_rows = true;  ///< False if its rows only move between files, as in a compaction.
};

/// A file whose deleted rows change is removed with the old ones and added with the new.
struct FileChanges {
  std::vector<FileChange> added;
  std::vector<FileChange> removed;
  /// If there are any, these alone say which rows changed.
  std::vector<FilePtr> change_files;

  bool empty() const { return added.empty() && removed.empty(); }
  bool AddsRows() const { return std::ranges::any_of(added, &FileChange::changes_rows); }
  bool RemovesRows() const { return std::ranges::any_of(removed, &FileChange::changes_rows); }
};

/// What made one version from the one before. What its writer did not record is empty.
struct Commit {
  SnapshotId version;
  FileChanges files;
  bool changes_definition = false;
  std::vector<std::string> app_ids;  ///< Of the application versions that it sets.
  bool is_restore = false;
  std::vector<std::int64_t> app_versions;  ///< Their values, in the same order.
  std::optional<SnapshotId> restored;      ///< The version that it went back to, if it says so.
  std::optional<SnapshotId> cloned;        ///< The version of another table that it copied.
  std::string transaction_id;
  std::string operation;
  std::string writer;
  std::optional<std::int64_t> time_ms;
  Properties parameters;
  Properties metrics;
};

/// What orders a commit among the others of its table.
std::int64_t SequenceNumberOf(const Commit& commit);

inline std::vector<FilePtr> WithChangedRows(const std::vector<FileChange>& changes) {
  std::vector<FilePtr> files;
  for (const auto& [file, changes_rows] : changes) {
    if (changes_rows) files.push_back(file);
  }
  return files;
}

}  // namespace lakekey::table
