#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "index/key_guess.h"
#include "query/lake_table.h"
#include "sql/duckdb/registry.h"

namespace lakekey::query {

/// The folder in which DuckDB may open the files of this lake. Empty if it may open none.
std::string ReadableFolder(const Lake& lake);

struct TableScan {
  std::string sql;
  std::shared_ptr<const NativeFiles> files;  ///< Null if DuckDB opens none.
  sql::Registration registration;            ///< What the SQL needs of lakekey's data, if anything.
};

/// The rows of a table that a query reads, and what the kernel has found out about them.
/// The table must outlive the object.
class TableSubset {
 public:
  /// The rows that make a declared key false.
  struct KeyViolation {
    std::int64_t keys = 0;
    std::shared_ptr<RowSet> repeated;  ///< Every row of those keys.
    RowSet losers;                     ///< All but one of each, by the rule or else by position.
    bool has_rule = false;
  };

  /// `files` are positions in the table's input. `input` has either those files or all of them.
  TableSubset(Workspace& workspace, LakeTable& table, io::Input input,
              std::vector<std::size_t> files, RowSet rows);
  TableSubset(const TableSubset&) = delete;
  TableSubset& operator=(const TableSubset&) = delete;
  ~TableSubset();

  LakeTable& table() const { return table_; }
  const io::Input& input() const { return input_; }
  const std::vector<std::size_t>& files() const { return files_; }
  const std::shared_ptr<const RowSet>& rows() const { return rows_; }
  std::int64_t row_count() const { return row_count_; }
  /// Whether rows were left out to fix the table.
  bool is_fixed() const { return is_fixed_; }
  /// The rows are a few that a lookup has found. They say nothing of the rest of their files.
  void MarkAsPicked() { is_picked_ = true; }

  /// The name of a view in kOwnSchema. Its columns are c0, c1 and so on, and last the row's id.
  const std::string& View();
  /// Says that the running query depends on these columns of the view.
  void ExpectReads(std::vector<bool> columns);

  /// Whether no two rows agree in these columns. A row with a NULL there counts only if
  /// `nulls_equal`.
  bool IsUnique(const std::vector<int>& columns, bool nulls_equal);
  bool HasNulls(int column);
  /// Whether these columns repeat, but only in rows that are identical.
  bool RepeatsOnlyInCopies(const std::vector<int>& columns);
  /// The start and the end of a period, if the rows that share these columns are versions of one
  /// thing, each beginning as the last ends. Otherwise empty.
  const std::vector<int>& Period(const std::vector<int>& columns);
  /// The columns of a key that is not declared, but that audit would guess, if it repeats.
  const std::vector<int>& RepeatedEvidentKey();
  /// The rows that are identical to a later one.
  const RowSet& Copies();
  /// Null unless a declared key repeats among these rows.
  const KeyViolation* FindKeyViolation();
  /// Whether the rows that repeat the declared key also agree in the marked columns.
  bool DuplicatesAgree(const std::vector<bool>& columns);

  std::shared_ptr<TableSubset> Without(const RowSet& rows) const;

 private:
  /// The query behind View. DuckDB reads the Parquet files itself where it would see just what
  /// lakekey does, and otherwise pulls the rows from lakekey's readers.
  TableScan PlanScan() const;
  index::KeyCounts CountKey(const RowSet& rows, const std::vector<std::string>& columns) const;
  bool IsNearlyUnique(const std::vector<int>& columns, double min_uniqueness);
  bool StartsWithConflicts(const std::vector<int>& columns);
  std::vector<std::string> CheapColumns() const;
  std::vector<int> GuessKey();
  std::int64_t Surplus(const RowSet& rows, const std::vector<std::string>& columns) const;

  Workspace& workspace_;
  LakeTable& table_;
  io::Input input_;
  std::vector<std::size_t> files_;
  std::shared_ptr<const RowSet> rows_;
  std::int64_t row_count_;
  bool is_fixed_ = false;
  bool is_picked_ = false;
  std::string view_;
  TableScan scan_;
  std::vector<Uniqueness> uniqueness_;
  std::map<std::vector<int>, double> nearly_unique_;  // By the columns, their uniqueness.
  std::map<std::vector<int>, bool> only_in_copies_;
  std::map<std::vector<int>, std::vector<int>> periods_;
  std::optional<std::int64_t> first_rows_alike_;  // How many of them repeat CheapColumns.
  std::optional<std::vector<int>> repeated_evident_key_;
  std::optional<RowSet> copies_;
  std::optional<KeyViolation> violation_;
};

}  // namespace lakekey::query
