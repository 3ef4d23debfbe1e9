#include "apply/cdc/state.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/base64.h>

#include <algorithm>

#include "apply/cdc/state_table.h"
#include "apply/evolution.h"
#include "apply/maintenance.h"
#include "apply/merge/upsert.h"
#include "apply/side_tables.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "index/row_copies.h"
#include "storage/remote.h"
#include "types/batch.h"
#include "types/type_facts.h"

namespace lakekey::apply {
namespace {

constexpr const char* kVersionProperty = "lakekey.state.version";
constexpr const char* kStateFormat = "1";
constexpr const char* kTruncateProperty = "lakekey.state.truncatedBelow";
constexpr const char* kTruncatePositionProperty = "lakekey.state.truncatePosition";

// Makes the latest version equal `wanted`, undoing those that no commit of the table names.
table::SnapshotPtr RestoredTo(const Context& context, const table::SnapshotPtr& wanted) {
  const auto attempt = [&](const table::SnapshotPtr& latest) -> table::CommitResult {
    if (latest->version() == wanted->version()) return {.snapshot = latest};
    table::Transaction transaction(context, latest);
    transaction.Restore(*wanted);
    table::KeepVersion(wanted->version(), transaction);
    return transaction.Commit({.name = "RESTORE"});
  };
  return table::RetryOnLostRace(context, wanted->Refresh(), attempt).snapshot;
}

// A restore of the table needs the state as it was then, so both keep their history alike.
void FollowRetention(const table::Definition& table, table::Transaction& state) {
  if (table.format().name != state.definition()->format().name) return;
  for (const char* key : {"delta.logRetentionDuration", "delta.deletedFileRetentionDuration",
                          "delta.enableExpiredLogCleanup", "history.expire.max-snapshot-age-ms",
                          "history.expire.min-snapshots-to-keep", "lakekey.autoExpire"}) {
    const auto value = table.Property(key);
    if (value == state.definition()->Property(key)) continue;
    try {
      value ? state.SetProperty(key, *value) : state.UnsetProperty(key);
    } catch (const Error& error) {
      // Another engine has set a value that lakekey cannot read.
      if (error.kind() != ErrorKind::kUsage) throw;
    }
  }
}

void RequireEvolves(const Context& context, const table::SnapshotPtr& state, std::size_t column,
                    const FieldPtr& wanted, const std::string& table,
                    table::Transaction& transaction) {
  const FieldPtr stored = transaction.definition()->schema()->field(static_cast<int>(column));
  const FieldPtr evolved = types::Evolve(stored, wanted, types::Evolution::kRetype,
                                         EmptinessIn(context, state, stored->name()));
  // The latest truncate is recorded in the encoding of the sequence's present types.
  const bool is_fixed = stored->name().starts_with("_lakekey_") &&
                        transaction.definition()->Property(kTruncateProperty).has_value();
  const bool becomes_text = !stored->name().starts_with("_lakekey_") &&
                            types::IsNumber(*stored->type()) && types::IsText(*wanted->type());
  if (!is_fixed &&
      (becomes_text || table::IsWidening(stored->type(), wanted->type()) ||
       evolved->type()->Equals(wanted->type())) &&
      EvolveColumn(context, state, wanted, transaction)) {
    return;
  }
  throw UnusableState(ErrorKind::kConflict,
                      Str("the hidden state of {} has {} as {}, which cannot become {}", table,
                          stored->name(), stored->type()->ToString(), wanted->type()->ToString()),
                      Msg("undo a change of type with `lakekey table restore`"));
}

}  // namespace

std::string TableColumnOf(const CdcDeclaration& declaration, const std::string& state_column) {
  for (std::size_t i = 0; i < declaration.sequence_by.size(); ++i) {
    if (declaration.stores_sequence && state_column == SequenceColumn(i))
      return Unquote(declaration.sequence_by[i]);
  }
  return state_column.starts_with("_lakekey_") ? "" : state_column;
}

std::string SequenceColumn(std::size_t position) { return Str("_lakekey_sequence_{}", position); }

std::vector<std::string> SequenceColumns(const arrow::Schema& state) {
  std::vector<std::string> names;
  while (state.GetFieldByName(SequenceColumn(names.size())))
    names.push_back(SequenceColumn(names.size()));
  return names;
}

bool IsPeriodColumn(const std::string& name) {
  return EqualsIgnoreCase(name, index::kStartColumn) || EqualsIgnoreCase(name, index::kEndColumn);
}

std::vector<ArrayPtr> ColumnsNamed(const arrow::RecordBatch& batch,
                                   const std::vector<std::string>& names) {
  return Map(names, [&](const std::string& name) { return batch.GetColumnByName(name); });
}

ArrayPtr TakeValues(const ArrayPtr& values, std::span<const std::int32_t> rows) {
  const SchemaPtr schema = arrow::schema({arrow::field("", values->type())});
  return types::TakeRows(arrow::RecordBatch::Make(schema, values->length(), {values}), rows)
      ->column(0);
}

table::SnapshotPtr HiddenState::Open(const Context& context, const CdcDeclaration& declaration,
                                     const table::Progress& progress) {
  const std::string path = declaration.StatePath(progress.folder());
  const auto lost = [&](std::string_view why) {
    return UnusableState(
        ErrorKind::kBadInput, Str("the hidden state of {} is lost: {}", progress.folder(), why),
        Str("put {} back from a backup{}", path,
            catalog::IsBareName(path) ? ", or give it that name if the table was renamed" : ""));
  };
  const auto version = progress.Get(kStatePosition);
  if (!version) throw lost("the table's log no longer says which version of it is current");
  table::SnapshotPtr state;
  try {
    state = StateTableOf(progress.folder()) ? OpenStateNumber(context, path, *version)
                                            : catalog::OpenTable(context, path, version);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kBadInput) throw;
    throw lost(error.what());
  }
  if (state->definition()->Property(kVersionProperty) != kStateFormat) {
    throw Error(ErrorKind::kUnsupported, Str("{} is from a later lakekey", path),
                "upgrade lakekey");
  }
  // The index could answer for a file that is gone, until the day that it is rebuilt.
  storage::ParallelRequests(
      Context({.threads = 1}), path, state->files().size(), [&](std::size_t i) {
        const table::FilePtr& file = state->files()[i];
        const std::string stored = file->Locate(path);
        if (storage::For(stored).Stat(stored).value_or(storage::Entry()).size != file->size) {
          throw lost(Str("{} is missing or cut short", stored));
        }
      });
  return state;
}

HiddenState::HiddenState(const Context& context, const CdcDeclaration& declaration,
                         const table::Definition& table, const table::SnapshotPtr& base,
                         const SchemaPtr& columns, bool dry_run)
    : context_(context), declaration_(declaration) {
  const std::string path = declaration.StatePath(table.path());
  const auto define = [&](const SchemaPtr& schema) {
    // Without statistics, no key is in the log.
    return catalog::DefineTable(
        path, {.schema = schema,
               .properties = {{kVersionProperty, kStateFormat}},
               .deletion_vectors = true,
               .keeps_statistics = false,
               .maps_columns = table.column_mapping() != table::ColumnMapping::kNone});
  };
  // A side table serves one state after another.
  const bool is_beside = StateTableOf(table.path()).has_value();
  const table::SnapshotPtr replaced =
      is_beside && !base ? catalog::FindTable(context, path) : nullptr;
  if (replaced) {
    if (!replaced->definition()->Property(kVersionProperty)) {
      throw Error(ErrorKind::kExists,
                  Str("{} is in the place of the hidden state of {}", path, table.path()),
                  "rename that table");
    }
    transaction_.emplace(context, replaced);
    transaction_->Overwrite(columns, {});
    for (const char* name : {kTruncateProperty, kTruncatePositionProperty})
      transaction_->UnsetProperty(name);
  } else if (base) {
    const bool is_copied = !is_beside && !base->path().ends_with(declaration.state);
    transaction_.emplace(context, dry_run || is_copied ? base : RestoredTo(context, base));
    for (const FieldPtr& column : columns->fields()) {
      const auto at = FindName(definition().column_names(), column->name());
      if (!at) {
        transaction_->AddColumn(column);
      } else if (!definition().columns()[*at].type->Equals(column->type())) {
        RequireEvolves(context, base, *at, column, table.path(), *transaction_);
      }
    }
    if (!is_copied) recorded_ = base->version();
    if (is_copied) {
      copy_.emplace(context, define(definition().schema()));
      for (const char* name : {kTruncateProperty, kTruncatePositionProperty}) {
        if (const auto value = definition().Property(name)) copy_->SetProperty(name, *value);
      }
    }
  } else {
    transaction_.emplace(context, define(columns));
  }
  FollowRetention(table, transaction());
  sequence_ = SequenceColumns(*definition().schema());
  const auto decoded = [&](const char* name) {
    return Ok(arrow::Result<std::string>(
                  arrow::util::base64_decode(definition().Property(name).value_or(""))),
              definition().path());
  };
  truncated_below_ = decoded(kTruncateProperty);
  truncate_position_ = decoded(kTruncatePositionProperty);
  index_.emplace(context, replaced ? transaction_->PreviewEmpty() : transaction_->Preview(),
                 declaration.key, OrderOfIndex());
}

Rule HiddenState::OrderOfIndex() const {
  return declaration_.KeepsEvents() ? Rule() : Rule::Latest(sequence_);
}

bool HiddenState::Truncate(std::string_view below) {
  if (below <= truncated_below_) return false;
  Truncate(below, {});
  return true;
}

void HiddenState::Truncate(std::string_view below, std::string_view position) {
  const auto record = [&](const char* name, std::string_view value, std::string& member) {
    if (value == member) return;
    member = value;
    value.empty() ? transaction().UnsetProperty(name)
                  : transaction().SetProperty(name, arrow::util::base64_encode(value));
  };
  record(kTruncateProperty, below, truncated_below_);
  record(kTruncatePositionProperty, position, truncate_position_);
}

void HiddenState::ForgetTruncate() { Truncate({}, {}); }

table::SnapshotPtr HiddenState::Commit(const RowSet& deleted) {
  if (copy_) {
    const Batch rows{io::OpenInput(context_, index_->snapshot()), definition().column_names()};
    WriteRows(context_, rows, {.matched = RowSet(deleted.size())},
              rows.input.rows->LiveRows().Without(deleted), *copy_, false);
  } else {
    transaction_->Delete(index_->table(), deleted);
  }
  // Until the table records the new version, it needs the one before.
  transaction().Stage();
  if (recorded_ && !transaction().IsEmpty()) table::KeepVersion(*recorded_, transaction());
  if (catalog::IsBareName(definition().path())) NumberState(transaction());
  const table::CommitResult result = transaction().Commit({.name = "WRITE"});
  bytes_written_ = transaction().bytes_written();
  if (result.lost_race()) return nullptr;

  // No other command compacts the state.
  const table::Snapshot& state = *result.snapshot;
  auto groups = PlanCompaction(state, state.definition()->TargetFileBytes(), false);
  for (const table::FilePtr& file : state.files()) {
    const auto holds = [&](const auto& group) { return std::ranges::count(group, file) > 0; };
    if (file->DeletedRows() * 2 > file->RecordedRows() && file->DeletedRows() > 10'000 &&
        std::ranges::none_of(groups, holds)) {
      groups.push_back({file});
    }
  }
  if (groups.empty()) return result.snapshot;
  table::Transaction compaction(context_, result.snapshot);
  for (const auto& group : groups) compaction.Compact(group);
  const table::CommitResult compacted = compaction.Commit({.name = "OPTIMIZE"});
  bytes_written_ += compaction.bytes_written();
  return compacted.lost_race() ? nullptr : compacted.snapshot;
}

void HiddenState::Index(const table::SnapshotPtr& committed) {
  // Closing a version writes it again, so every batch reads scattered events whole.
  if (declaration_.scd == 2) bytes_written_ += index::RowCopies(context_, *committed).Update();
  bytes_written_ += MaintainAfterCommit(
      context_, committed,
      {.columns = declaration_.key, .rule = OrderOfIndex(), .may_compact = false});
}

}  // namespace lakekey::apply
