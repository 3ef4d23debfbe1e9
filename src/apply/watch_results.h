// The table in which watch keeps what it has found, and which audit shows.

#pragma once

#include <functional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "io/input.h"
#include "io/sink.h"
#include "lakekey/watch.h"

namespace lakekey::apply {

struct WatchRow : WatchResult {
  std::string state;  ///< JSON from which a later look goes on.

  /// A row takes the place of the earlier ones that have this id.
  using Id = std::tuple<std::string, std::string, std::string>;
  Id id() const { return {table, kind, key}; }
  bool IsOfDeclaration() const {
    return kind == "key" || kind == "unique" || kind == "history" || kind == "reference";
  }
};

/// Where a lake's results are by default. Lakes do not list that table.
std::string WatchResultsOf(const std::string& lake);

table::DefinitionPtr DefineWatchResults(const std::string& path);
/// Refuses any other table, and the results of a later release.
void RequireWatchResults(const table::Definition& table);

/// Visits the live rows, one at a time and in no order.
void ReadWatchRows(const Context& context, const io::Input& input,
                   const std::function<void(RowId number, WatchRow row)>& visit);
io::Feed FeedOfWatchRows(std::span<const WatchRow> rows);

/// "MERGE by Apache-Spark/4.0.0, job nightly, 2024-03-09T14:30:00.000Z", as far as it is known.
std::string DescribeWriter(const WatchResult& result);
/// "2 repeated values, with 3 surplus rows". Empty for a declaration that holds.
std::string DescribeViolation(const WatchResult& result);

}  // namespace lakekey::apply
