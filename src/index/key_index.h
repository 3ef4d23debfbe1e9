#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "index/cache_dir.h"
#include "index/run.h"
#include "keys/grouper.h"
#include "keys/ranking.h"
#include "table/file_stamps.h"
#include "table/table_source.h"

namespace lakekey {
struct UniqueKey;
}

namespace lakekey::index {

/// Rows whose keys are to be looked for in a table.
struct ProbeKeys {
  /// The key, in the index's order of columns and types. Unless the order follows, the rows lose.
  const keys::Projection* columns = nullptr;
  const RowSet* rows = nullptr;
  /// Encodes the order of both sides. Null if there is none.
  const keys::Ranking* ranking = nullptr;
  /// If set, rows with a NULL in their key are added to it and take no part.
  RowSet* null_keys = nullptr;
  /// What is added to row numbers in the groups. If both are zero, the probe keys are rows of the
  /// table itself.
  RowId offset = 0;
  RowId table_offset = 0;
  /// If set, the files that are known to have none of the keys. See FilesWithoutKeys.
  const std::vector<bool>* ruled_out = nullptr;
};

/// Finds the rows of one version of a table by key: in the runs that cover its files, and by
/// reading the key columns of any others. The answer is the same whichever runs there are.
class KeyIndex {
 public:
  /// `columns` may be deterministic expressions. The runs that this writes hold the order of the
  /// declared key, or else that of `rule`.
  KeyIndex(const Context& context, table::SnapshotPtr snapshot, std::vector<std::string> columns,
           const Rule& rule = {});
  /// The index of a further key, which leaves out the rows that are exempt from it.
  static KeyIndex OfUniqueKey(const Context& context, const table::SnapshotPtr& snapshot,
                              const UniqueKey& key);
  KeyIndex(const KeyIndex&) = delete;
  KeyIndex& operator=(const KeyIndex&) = delete;
  ~KeyIndex();

  const table::SnapshotPtr& snapshot() const { return snapshot_; }
  /// The key's columns, in the index's own order.
  const std::vector<std::string>& columns() const { return columns_; }
  const IndexCacheDir& cache_dir() const { return cache_dir_; }
  bool is_declared() const { return is_declared_; }
  /// Whether its runs and proofs know nothing of the rows with a NULL in their key.
  bool omits_nulls() const { return omits_nulls_; }
  /// The table, without any data file having been opened.
  const table::TableSource& table() const { return table_; }
  /// The same rows under the same numbers, in parts that suit reading `rows` of them.
  const table::TableSource& TableFor(std::int64_t rows);
  std::int64_t live_rows() const { return live_rows_; }
  /// Rows whose keys were read from data files.
  std::int64_t rows_scanned() const { return rows_scanned_; }
  void CountScanned(std::int64_t rows) { rows_scanned_ += rows; }

  /// Groups the probe keys with every live row that shares a key with one, and a few others.
  std::unique_ptr<keys::Grouper> Probe(const ProbeKeys& probe);

  /// A point lookup: the live rows that have the key of one of `rows` of `source`.
  RowSet FindRows(const types::RowSource& source, const RowSet& rows);
  /// The same, where `key` gives the source's values for the key's columns.
  RowSet FindRows(const keys::Projection& key, const RowSet& rows,
                  const std::vector<bool>* ruled_out = nullptr);

  /// Makes lookups trust these stamps, one for each file, in place of asking the store.
  void OpenRuns(std::vector<table::FileStamp> stamps);
  /// Whether every file has a run.
  bool CoversAllFiles();

  /// Indexes the files that no run covers, joins runs that have piled up, and removes those that
  /// are of no more use. Returns the bytes written.
  std::int64_t Update();

 private:
  struct OpenRun;
  class Lookup;

  KeyIndex(const Context& context, table::SnapshotPtr snapshot, std::vector<std::string> columns,
           Rule rule, bool omits_nulls);

  void OpenRuns();
  std::vector<OpenRun> ListRuns() const;
  void AssignFiles();
  std::string OrderSignature(const keys::Ranking& ranking) const;
  std::int64_t WriteRun(const std::vector<table::FilePtr>& files) const;

  const Context& context_;
  table::SnapshotPtr snapshot_;
  std::vector<std::string> columns_;
  bool omits_nulls_;
  IndexCacheDir cache_dir_;
  table::TableSource table_;
  std::optional<table::TableSource> split_table_;
  bool is_declared_ = false;
  Rule rule_;
  std::string order_;
  std::int64_t live_rows_ = 0;
  std::int64_t rows_scanned_ = 0;
  std::optional<std::vector<OpenRun>> runs_;
  // One entry for each data file of the table.
  std::vector<table::FileStamp> stamps_;
  std::vector<bool> covered_;
};

/// The files under _lakekey that no command will use again, by their paths.
std::vector<CacheFile> FindDeadFiles(const Context& context, const table::SnapshotPtr& snapshot);

}  // namespace lakekey::index
