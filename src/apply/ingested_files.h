#pragma once

#include <map>
#include <optional>
#include <string>

#include "storage/storage.h"
#include "table/cursor/positions.h"

// Idempotent file ingestion: a table records which source files it has already applied.
namespace lakekey::apply {

/// The source files that a job has ingested, recorded as the table's application versions.
class IngestedFiles {
 public:
  IngestedFiles(table::Positions& positions, std::string scope)
      : positions_(&positions), scope_(std::move(scope)) {}

  /// Whether a file is new or has changed its content. If so, Record will name it.
  bool AddIfNew(const std::string& path, const storage::Entry& entry);
  /// Like the above, for a file that is recorded under `name` rather than its absolute path.
  bool AddIfNew(const std::string& path, const storage::Entry& entry, const std::string& name);
  /// Whether the table has ingested any content under that name.
  bool Contains(const std::string& name) const { return Fingerprint(name).has_value(); }
  void Record() const { RecordIn(*positions_); }
  void RecordIn(table::Positions& positions) const;
  bool empty() const { return added_.empty(); }

 private:
  std::string Id(const std::string& name) const;
  std::optional<std::int64_t> Fingerprint(const std::string& name) const {
    return positions_->Get(Id(name));
  }

  table::Positions* positions_;
  std::string scope_;
  std::map<std::string, std::int64_t> added_;
};

}  // namespace lakekey::apply
