// All that a table's metadata remembers of its earlier versions, and how that is erased.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "table/snapshot.h"

namespace lakekey::table {

/// The sequence number of the last version whose history has been erased, or is about to be.
inline constexpr const char* kErasedThroughProperty = "lakekey.erasedThrough.v1";

/// That property's value, for an erasure up to this version.
std::string ErasureMark(const Snapshot& last);
/// Nothing if no history of the table has been erased.
std::optional<std::int64_t> ErasedThrough(const Definition& table);
/// Whether commits that followed `version`, an ancestor, have been erased.
bool IsErasedAfter(const Snapshot& table, SnapshotId version);

/// A file of rows or of deletes that some metadata names. It need not exist any more.
struct NamedFile {
  FilePtr record;             ///< Null unless it is a Parquet file.
  bool has_bounds = true;     ///< Whether the metadata may hold values of its rows.
  bool was_committed = true;  ///< Otherwise only metadata that no version has names it.
};

/// By path in storage.
using NamedFiles = std::map<std::string, NamedFile>;

struct HistoryContents {
  std::int64_t versions = 0;  ///< Those that an erasure would take, the latest included.
  std::optional<std::int64_t> oldest_ms;
  NamedFiles files;  ///< Of all those versions.
  /// The versions that an erasure leaves, such as "the tag v1", each with its files.
  std::map<std::string, NamedFiles> kept;
  /// What writers have said of their commits, such as the condition of a delete.
  std::vector<std::string> remarks;
  /// Some metadata is left of an erasure that was cut short, or cannot be read.
  bool has_leftovers = false;
  bool shares_folder = false;  ///< With another table, whose files look like orphans.
};

/// The history up to one version. Each format derives its own, and catalog::OpenHistory gives it.
///
/// To erase it, commit on CleanBase a version that changes no file and sets
/// kErasedThroughProperty. On that version's History, call Expire, delete the data files that
/// ListNeeded lacks, and call DeleteMetadata. After a failure, all of that can be done again.
class History {
 public:
  virtual ~History() = default;

  virtual HistoryContents Read() const = 0;
  /// Where the table's writers put data files, the usual place first. Others are not the table's to
  /// delete.
  virtual std::vector<std::string> DataFolders() const = 0;
  /// Why no file or version of the table may be deleted. Empty if they may.
  virtual std::string Obstacle() const = 0;
  /// Whether a change of the table's properties fails every transaction that began before it.
  virtual bool FencesWriters() const = 0;
  /// Whether a catalog holds the remarks, and so may have kept copies of them.
  virtual bool IsInCatalog() const = 0;

  /// The same version, for a commit whose metadata is to name no file but the live ones.
  virtual SnapshotPtr CleanBase() const = 0;
  /// Makes the earlier versions unreadable.
  virtual void Expire() = 0;
  /// The paths of the files that this version, a later one or a kept one reads.
  virtual std::vector<std::string> ListNeeded() const = 0;
  /// Deletes what is left of the expired versions. With `force`, also the metadata that a write in
  /// progress may have staged.
  virtual void DeleteMetadata(bool force) = 0;
};

/// No writer is taken to stand still for longer between two steps of a commit.
inline constexpr std::int64_t kLongestWriteMs = std::int64_t{24} * 3'600'000;

}  // namespace lakekey::table
