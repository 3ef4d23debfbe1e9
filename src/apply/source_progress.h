#pragma once

#include <map>
#include <optional>
#include <string>

#include "storage/storage.h"
#include "table/transaction.h"

// How a table records what it has taken from its sources.
namespace lakekey::apply {

/// The data files that a job has taken from folders, as a table's application versions.
class TakenFiles {
 public:
  TakenFiles(const table::SnapshotPtr& table, std::string job)
      : table_(table), job_(std::move(job)) {}

  /// Whether a file is new or has changed its content. If so, Record will name it.
  bool Take(const std::string& path, const storage::Entry& entry);
  /// The same for a file that is recorded under `name` rather than its absolute path.
  bool Take(const std::string& path, const storage::Entry& entry, const std::string& name);
  /// Whether the table has taken any content under that name.
  bool Knows(const std::string& name) const { return Mark(name).has_value(); }
  void Record(table::Transaction& transaction) const;
  bool empty() const { return taken_.empty(); }

 private:
  std::string Id(const std::string& name) const;
  std::optional<std::int64_t> Mark(const std::string& name) const {
    return table::AppVersionOf(table_, Id(name));
  }

  table::SnapshotPtr table_;
  std::string job_;
  std::map<std::string, std::int64_t> taken_;
};

}  // namespace lakekey::apply
