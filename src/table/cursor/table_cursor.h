#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakekey/error.h"
#include "table/cursor/positions.h"
#include "table/snapshot.h"

namespace lakekey::table {

struct TableCursorOptions {
  /// Starts the names of its positions, where several readers share them.
  std::string scope;
  /// The reader's table or checkpoint, if it is a place. It may move together with the source.
  std::string reader;
  /// The reader keeps earlier rows up to date, so their values must not move between columns.
  bool is_replica = false;
  /// The reader follows deletes too, so it must not take a table that has been both moved and
  /// recreated for a second source.
  bool follows_changes = false;
  /// The source may be an earlier version than the one last read, which then has nothing new.
  bool may_be_behind = false;
};

/// How far a table has been read. The table is known by its id, wherever it is, and the last
/// version read by its commit's fingerprint and its files, since a version's number may be reused.
class TableCursor {
 public:
  /// Verifies that `source` continues the history that was read. It borrows all but the options.
  TableCursor(const Context& context, Positions& positions, SnapshotPtr source,
              TableCursorOptions options);

  /// After a rollback, its history leads through the last version read.
  const SnapshotPtr& source() const { return source_; }
  /// The last version read, if any.
  std::optional<SnapshotId> last() const { return last_; }
  /// Why the source does not continue from there. Empty if it does.
  const std::string& discontinuity() const { return discontinuity_; }
  /// Whether the source is known, but at neither of the places recorded for it. Until Advance has
  /// been committed, a table that replaces it there would pass for a new source.
  bool HasMoved() const;
  /// Throws kConflict unless it continues.
  void RequireContinuity(const Message& way_on) const;

  /// Moves on to the table's latest version, and verifies that.
  void Refresh();
  /// Forgets what was read, so that the source is a new one.
  void Restart();
  /// Goes on past a discontinuity, with a warning: from the start of the source or, for a reader of
  /// appends that only meets a new column, from where it is.
  void Adopt();
  /// Records that the source has been read up to this version.
  void Advance(SnapshotId version);
  /// The name under which a reader may keep a position of its own for this source.
  std::string NameOf(const std::string& what) const { return prefix_ + what; }

  /// What format version 1 recorded of a source, by its path.
  struct Imported {
    std::string place;
    std::int64_t id = 0;  ///< A Digest.
    std::int64_t version = 0;
    std::optional<std::int64_t> fingerprint;
  };
  /// Returns the start of that source's names, unless a later version of it is recorded.
  static std::optional<std::string> Import(Positions& positions, const std::string& scope,
                                           const Imported& old);

 private:
  void Load();
  std::vector<std::string> PlaceNames() const;
  std::string FindDiscontinuity() const;
  bool SucceedsVanishedNamesake() const;
  bool HasSameHistory() const;
  std::string FindReplacedColumn() const;

  const Context& context_;
  Positions& positions_;
  SnapshotPtr source_;
  TableCursorOptions options_;
  std::int64_t id_ = 0;
  std::string prefix_;
  std::optional<SnapshotId> last_;
  std::string discontinuity_;
};

/// What becomes of a commit that updates or deletes rows, for a reader of appends.
struct OnChangeCommit {
  bool skip = false;  ///< It is left out whole, as Spark's skipChangeCommits does.
  Message hint;       ///< Otherwise it is kBadInput, with this hint.
};

/// The files that a commit appended, in no order.
std::vector<FilePtr> ReadAppends(const Snapshot& table, SnapshotId version,
                                 const OnChangeCommit& on_change);

/// A name for a place that stays the same when it moves together with `anchor`.
std::string RelativePlace(const std::string& path, const std::string& anchor);

}  // namespace lakekey::table
