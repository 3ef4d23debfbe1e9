#pragma once

// The state that a dataset's table keeps between runs: its checkpoint. It commits atomically with
// the rows, so each input is ingested exactly once and a retry is idempotent.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include "table/cursor/positions.h"
#include "table/transaction.h"

namespace lakekey::pipeline {

inline constexpr const char* kStateProperty = "lakekey.pipeline";

struct DatasetState {
  /// What only a full refresh can change, such as "a materialized view".
  std::string shape;
  /// Namespaces the flows' offsets. A full refresh starts a new generation.
  std::string generation;
  /// Whether its table has recorded progress, as format version 1 did only once it had input.
  bool has_progress = true;
  std::int64_t definition = 0;  ///< A Digest of its SQL.
  /// The properties that hold the constraints of its definition.
  std::vector<std::string> constraints;
  /// For each stream of files, the Delta schema that its columns keep.
  std::map<std::string, std::string> file_columns;
};

std::optional<DatasetState> ReadState(const table::SnapshotPtr& table);
void Store(const DatasetState& state, table::Transaction& transaction);

/// Named numbers that a materialized view keeps as application versions. Without them it is only
/// computed again.
std::optional<std::int64_t> ReadNumber(const table::SnapshotPtr& table, const std::string& what);
void StoreNumber(const std::string& what, std::int64_t value, table::Transaction& transaction);

using table::Digest;

/// Text that changes with the table's id or its columns.
std::string DescribeIdentity(const table::Snapshot& table);
/// Text that changes with the table's id, its columns or its rows.
std::string DescribeContent(const table::Snapshot& table);

}  // namespace lakekey::pipeline
