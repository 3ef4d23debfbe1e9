#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "apply/cdc_declaration.h"
#include "types/arrow_fwd.h"

namespace lakekey::apply {

/// The changes that new events make to the rows and the stored events of their keys.
struct Replayed {
  std::vector<std::int32_t> dropped;  ///< Stored events that no longer matter, ascending.
  BatchPtr added;                     ///< New events to store.
  BatchPtr rows;  ///< Rows of the table to put in or, where `is_gone`, take out.
  std::vector<bool> is_gone;
  /// By column, those of `rows` to which no event has given a value there.
  std::map<std::string, std::vector<std::int32_t>> ungiven;
  std::int64_t unchanged = 0;    ///< New events that were stored already.
  std::int64_t stale = 0;        ///< New events that later ones supersede.
  std::int64_t gained_keys = 0;  ///< The keys that gain a current row, less those that lose it.
  /// The current rows that lack a value which the source left out, and one such column.
  std::int64_t rows_with_gaps = 0;
  std::string column_with_gap;
};

/// What a caller that has put the events in their order says of them.
struct Placement {
  std::span<const std::int32_t> withdrawn;  ///< Stored events that no longer count, ascending.
  /// Events that differ only in their Debezium position are different events.
  bool by_position = false;
  /// Makes the error for an event that lacks a column or has a doubtful NULL there, while
  /// `--absent` is open and matters.
  std::function<Error(std::int32_t event, const std::string& column, bool is_null)> undecided;
};

/// Works out each key's rows from its stored events, and again with the new ones, and returns the
/// difference. `events` has the hidden state's columns: first every stored event of those keys,
/// then from `first_new` on the new ones in the order of their arrival. Events whose sequence
/// encodes below `truncated_below` are dropped.
Replayed Replay(const CdcDeclaration& declaration, const SchemaPtr& table, const BatchPtr& events,
                std::int64_t first_new, std::string_view truncated_below,
                const Placement& placement);

/// Replaces the stored events of each key that do not give its rows. `events` has the stored ones,
/// and from `first_new` on the EventsOfRows. Only `dropped` and `added` are set.
Replayed AdoptEvents(const CdcDeclaration& declaration, const SchemaPtr& table,
                     const BatchPtr& events, std::int64_t first_new);

}  // namespace lakekey::apply
