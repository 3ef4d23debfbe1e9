#pragma once

#include <optional>
#include <string>
#include <vector>

#include "index/hints.h"
#include "lakekey/cdc.h"
#include "table/cursor/progress.h"

namespace lakekey::apply {

inline constexpr const char* kCdcProperty = "lakekey.cdc";
inline constexpr const char* kStateFolder = "_lakekey_state";

// The values of CdcDeclaration::absent and CdcDeclaration::order, as they are stored.
inline constexpr std::string_view kAbsentKeeps = "keep";
inline constexpr std::string_view kAbsentIsNull = "null";
inline constexpr std::string_view kLogOrder = "log";
inline constexpr std::string_view kSequenceOrder = "sequence";

/// How a table applies change data capture (CDC) events, as SCD 1 or SCD 2. The declaration changes
/// only when the hidden state is replaced, or when something that was open is decided.
struct CdcDeclaration {
  std::string id;     ///< Names the table's progress markers, and its first hidden state.
  std::string state;  ///< Names a hidden state that has taken the place of that one.
  std::vector<std::string> key;
  int scd = 1;
  std::vector<std::string> sequence_by;
  bool stores_sequence = false;  ///< The table has the sequence; the state has only tombstones.
  bool from_snapshots = false;
  bool ignores_nulls = false;
  bool has_partial_events = false;  ///< An event may leave columns as they were.
  std::string absent;  ///< What a field means that an event lacks. Empty until the user says.
  std::string order;   ///< What orders Debezium's events. Empty until they show it.
  std::vector<std::string> track_history;
  std::vector<std::string> track_history_except;
  std::string effective_time;
  /// The first run's conditions, for later runs that give none and have these columns.
  std::string delete_when;
  std::string truncate_when;

  /// Whether the hidden state holds whole events, of which the table's rows are a function.
  bool KeepsEvents() const { return scd == 2 || has_partial_events; }
  std::string StatePath(const std::string& table) const;
};

/// The position of a table's Progress that names the current version of its hidden state.
inline constexpr const char* kStatePosition = "state";

/// The progress of cdc in `table`, which may be null, or not yet have the declaration.
table::Progress OpenProgress(const Context& context, const CdcDeclaration& declaration,
                             const table::SnapshotPtr& table, bool adopt);

/// The table's unique key: under SCD 2, the business key and the start of the version.
std::vector<std::string> TableKey(const CdcDeclaration& declaration);
/// The order of the table's rows, if they show their sequence.
Rule SequenceRule(const CdcDeclaration& declaration);

std::optional<CdcDeclaration> ReadCdcDeclaration(const table::Definition& table);
void Declare(const CdcDeclaration& declaration, table::Transaction& transaction);
/// Raises its format version, so that a release which cannot read the progress refuses the table.
void UpgradeDeclaration(table::Transaction& transaction);

/// The declaration that the options ask for, which must agree with the table's if it has one. In a
/// new declaration, `stores_sequence` is still unset.
CdcDeclaration Reconcile(const CdcOptions& options, const std::optional<CdcDeclaration>& declared);

/// Refuses to let another `command` change the rows of a table that cdc maintains.
void RequireNoCdc(const table::Definition& table, std::string_view command);

}  // namespace lakekey::apply
