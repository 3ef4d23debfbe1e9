#pragma once

#include <optional>
#include <string>

#include "apps/pipeline/evaluator.h"

namespace lakekey::pipeline {

/// Incremental view maintenance for a view that counts the rows of each key of a Delta table. The
/// table's appended rows are looked up in a key index of the view.
class KeyCounts {
 public:
  /// Nothing if the view is of any other form.
  static std::optional<KeyCounts> Of(const Job& job, const Create& create, Evaluator& evaluator);

  const std::string& count_column() const { return count_column_; }

  /// What changes in the view.
  struct Change {
    Rows rows;        ///< The new count of each key that has gained rows.
    Rows superseded;  ///< The view's rows for those keys.
  };
  /// Nothing if the table has changed in another way than by appends, or the view by any.
  std::optional<Change> FindChange() const;

  /// Records in a staged transaction which version of the table the view reflects.
  void Record(table::Transaction& transaction) const;
  /// Brings the index up to the version that was committed.
  void Index(const table::SnapshotPtr& view) const;

 private:
  KeyCounts(const Job& job, const Create& create) : job_(job), create_(create) {}

  std::int64_t DigestFor(const table::Snapshot& view) const;
  std::optional<io::Input> OpenAdded() const;

  const Job& job_;
  const Create& create_;
  table::SnapshotPtr table_;
  Picks picks_;
  std::vector<std::string> key_;  // As the view names it.
  std::string count_column_;
};

}  // namespace lakekey::pipeline
