#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "apply/cdc_declaration.h"
#include "base/error.h"
#include "index/key_index.h"

namespace lakekey::apply {

// The columns that the hidden state has beside the table's own.
std::string SequenceColumn(std::size_t position);
std::vector<std::string> SequenceColumns(const arrow::Schema& state);
inline constexpr const char* kDeletedColumn = "_lakekey_deleted";
/// When the row was stored, in milliseconds.
inline constexpr const char* kSeenColumn = "_lakekey_seen";
inline constexpr const char* kEffectiveColumn = "_lakekey_effective";
/// The columns for which the event has no value. See absent_marks.h.
inline constexpr const char* kAbsentColumn = "_lakekey_absent";
/// Orders the events of one key and one sequence.
inline constexpr const char* kArrivalColumn = "_lakekey_arrival";
/// The encoded sequence that an event had before it was moved. See resequence.h.
inline constexpr const char* kOriginColumn = "_lakekey_origin";
/// True for an adopted version that stays apart from the one before, despite its tracked values.
inline constexpr const char* kStartsVersionColumn = "_lakekey_starts_version";

/// Of Debezium's events: the packed debezium::Position.
inline constexpr const char* kPositionColumn = "_lakekey_position";

/// Whether it is a column that SCD 2 adds to the table.
bool IsPeriodColumn(const std::string& name);
std::vector<ArrayPtr> ColumnsNamed(const arrow::RecordBatch& batch,
                                   const std::vector<std::string>& names);
ArrayPtr TakeValues(const ArrayPtr& values, std::span<const std::int32_t> rows);

/// The hidden state is lost, or cannot follow the table's columns. `--adopt` rebuilds it.
class UnusableState : public Error {
 public:
  /// `undo` is the way on that keeps the state.
  UnusableState(ErrorKind kind, const std::string& problem, const Message& undo)
      : Error(kind, problem,
              Msg("{}; or rebuild the hidden state from the rows, with `--adopt`", undo)) {}
};

/// The table's column that a column of its state repeats, or "" if that is only the state's.
std::string TableColumnOf(const CdcDeclaration& declaration, const std::string& state_column);

/// What a table's rows do not show of the applied events: sequences, tombstones for deleted keys,
/// and under SCD 2 the events. The state is a table inside the table. Each commit of the table
/// records its version of the state, so a version left by a killed or outraced run has no effect.
class HiddenState {
 public:
  /// The version that a table's progress names. Its loss is an error.
  static table::SnapshotPtr Open(const Context& context, const CdcDeclaration& declaration,
                                 const table::Progress& progress);

  /// Begins a change to `base`, or to a new state if that is null. It gains any of `columns` that
  /// it lacks, and their types where those have evolved. A `base` in another folder than the
  /// declaration's is copied there.
  HiddenState(const Context& context, const CdcDeclaration& declaration,
              const table::Definition& table, const table::SnapshotPtr& base,
              const SchemaPtr& columns, bool dry_run);

  table::Transaction& transaction() { return copy_ ? *copy_ : *transaction_; }
  index::KeyIndex& index() { return *index_; }
  const table::Definition& definition() const { return *transaction_->definition(); }
  const std::vector<std::string>& sequence() const { return sequence_; }

  /// The ascending encoding of the latest truncate's sequence, or nothing.
  const std::string& truncated_below() const { return truncated_below_; }
  /// Advances the truncate, and returns whether it moved. Must precede all writing.
  bool Truncate(std::string_view below);
  /// The packed debezium::Position of the latest truncate, if the log ordered it.
  const std::string& truncate_position() const { return truncate_position_; }
  /// Records a truncate that the log says is the latest. Must precede all writing.
  void Truncate(std::string_view below, std::string_view position);
  /// For a sequence that may have started again. Must precede all writing.
  void ForgetTruncate();

  /// Returns the version for the table to record, without the `deleted` rows of the index's table,
  /// or null if a concurrent commit came first.
  table::SnapshotPtr Commit(const RowSet& deleted);
  /// Updates the state's key index, once the table has recorded `committed`.
  void Index(const table::SnapshotPtr& committed);
  std::int64_t bytes_written() const { return bytes_written_; }

 private:
  Rule OrderOfIndex() const;

  const Context& context_;
  const CdcDeclaration& declaration_;
  std::vector<std::string> sequence_;
  std::optional<table::Transaction> transaction_;
  std::optional<table::Transaction> copy_;  // If there is one, `transaction_` never commits.
  std::optional<index::KeyIndex> index_;
  std::optional<table::SnapshotId> recorded_;  // The version that the table names.
  std::string truncated_below_;
  std::string truncate_position_;
  std::int64_t bytes_written_ = 0;
};

}  // namespace lakekey::apply
