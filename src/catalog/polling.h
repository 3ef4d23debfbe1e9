// What a follower of many tables asks of each: whether it has changed, and who changed it.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/context.h"
#include "table/snapshot.h"

namespace lakekey::catalog {

/// The end of a table's history.
struct Head {
  std::int64_t version = 0;
  std::string mark;  ///< Changes with each commit, and if another table takes the place.

  bool operator==(const Head&) const = default;
};

/// Nothing if a folder has no table. `known` is the version of an earlier answer, or 0. If that is
/// still the latest, a Delta table in a store or an Iceberg table costs one request.
std::optional<Head> ReadHead(const Context& context, const std::string& name, std::int64_t known);

/// The job, query or user that a commit of the table names, in words. Empty if it names none.
std::string JobOf(const table::Snapshot& table, const table::Commit& commit);

}  // namespace lakekey::catalog
