#pragma once

#include <optional>
#include <string>
#include <vector>

#include "index/hints.h"
#include "lakekey/cdc.h"
#include "table/transaction.h"

namespace lakekey::apply {

inline constexpr const char* kCdcProperty = "lakekey.cdc";
inline constexpr const char* kStateFolder = "_lakekey_state";

/// How a table takes change events. It never changes once the table has taken one.
struct CdcDeclaration {
  std::string id;  ///< Names its hidden state and its progress.
  std::vector<std::string> key;
  int scd = 1;
  std::vector<std::string> sequence_by;
  bool stores_sequence = false;  ///< Those are columns of the table, so only deletes are hidden.
  bool from_snapshots = false;
  bool ignores_nulls = false;
  bool has_partial_events = false;  ///< An event may leave columns as they were.
  std::vector<std::string> track_history;
  std::vector<std::string> track_history_except;
  std::string effective_time;
  /// The first run's, for later ones that give none and whose source has their columns.
  std::string delete_when;
  std::string truncate_when;

  /// Whether the hidden state holds whole events, of which the table's rows are a function.
  bool KeepsEvents() const { return scd == 2 || has_partial_events; }
  /// The application id under which the table records something of this.
  std::string AppId(std::string_view what) const;
  /// What the table has recorded there.
  std::optional<std::int64_t> Recorded(const table::SnapshotPtr& table,
                                       std::string_view what) const;
  std::string StatePath(const std::string& table) const;
};

/// What tells the table's rows apart: under SCD 2, the key and the start of the version.
std::vector<std::string> TableKey(const CdcDeclaration& declaration);
/// The order of the table's rows, if they show their sequence.
Rule SequenceRule(const CdcDeclaration& declaration);

std::optional<CdcDeclaration> ReadCdcDeclaration(const table::Definition& table);
void Declare(const CdcDeclaration& declaration, table::Transaction& transaction);

/// What the options ask for, which must agree with the table's declaration if it has one. A new one
/// has yet to learn whether it stores its sequence.
CdcDeclaration Reconcile(const CdcOptions& options, const std::optional<CdcDeclaration>& declared);

/// Refuses to change the rows of a table that takes change events by any other `command`.
void RequireNoCdc(const table::Definition& table, std::string_view command);

}  // namespace lakekey::apply
