#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "apps/watch/heads.h"
#include "apps/watch/results.h"

namespace lakekey::watch {

inline Row::Id IdOfTable(const std::string& name) { return {name, "table", ""}; }

/// What became of one table since its last results.
struct Outcome {
  Rows rows;
  /// The rows stand only while the last row with this id has this sequence.
  std::optional<Row::Id> basis;
  std::int64_t basis_sequence = 0;
  std::int64_t commits = 0;
  bool is_behind = false;  ///< There are further commits to check.
  std::optional<Error> error;
};

/// Checks the commits of a table that its results lack, or the first of them if there are many.
/// `path` is empty for a table that the lake no longer lists.
Outcome Follow(const Context& context, const Results& results, Heads& heads,
               const std::string& name, const std::string& path, bool samples);

}  // namespace lakekey::watch
