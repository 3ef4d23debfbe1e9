#include "commands/cdc/state.h"

#include <arrow/type.h>
#include <arrow/util/base64.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "apply/evolution.h"
#include "apply/maintenance.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "delta/staging.h"
#include "storage/remote.h"
#include "storage/unity/mounts.h"
#include "types/type_facts.h"

namespace lakekey::cdc {
namespace {

using Outcome = delta::CommitResult::Outcome;

constexpr const char* kVersionProperty = "lakekey.state.version";
constexpr const char* kStateFormat = "1";
constexpr const char* kTruncateProperty = "lakekey.state.truncatedBelow";

// Makes the latest version equal `wanted`, undoing those that no commit of the table names.
delta::SnapshotPtr Rewound(const Context& context, const delta::SnapshotPtr& wanted) {
  const auto attempt = [&](const delta::SnapshotPtr& latest) -> delta::CommitResult {
    if (latest->version() == wanted->version()) return {.snapshot = latest};
    delta::Transaction transaction(context, latest);
    transaction.Restore(*wanted);
    return transaction.Commit({.name = "RESTORE"});
  };
  return delta::RetryOnLostRace(context, wanted->Refresh(), attempt).snapshot;
}

void RequireEvolves(const Context& context, const delta::SnapshotPtr& state, std::size_t column,
                    const FieldPtr& wanted, const std::string& table,
                    delta::Transaction& transaction) {
  const FieldPtr stored = transaction.definition()->schema()->field(static_cast<int>(column));
  const FieldPtr evolved = types::Evolve(stored, wanted, types::Evolution::kRetype,
                                         apply::EmptinessIn(context, state, stored->name()));
  // The latest truncate is recorded in the encoding of the sequence's present types.
  const bool is_fixed = stored->name().starts_with("_lakekey_") &&
                        transaction.definition()->Property(kTruncateProperty).has_value();
  const bool becomes_text = !stored->name().starts_with("_lakekey_") &&
                            types::IsNumber(*stored->type()) && types::IsText(*wanted->type());
  if (!is_fixed &&
      (becomes_text || delta::IsWidening(stored->type(), wanted->type()) ||
       evolved->type()->Equals(wanted->type())) &&
      apply::EvolveColumn(context, state, wanted, transaction)) {
    return;
  }
  throw Error(ErrorKind::kConflict,
              Str("the hidden state of {} has {} as {}, which cannot become {}", table,
                  stored->name(), stored->type()->ToString(), wanted->type()->ToString()),
              "undo a change of type with lakekey table restore, or apply all events to a new "
              "table");
}

}  // namespace

std::string TableColumnOf(const apply::CdcDeclaration& declaration,
                          const std::string& state_column) {
  for (std::size_t i = 0; i < declaration.sequence_by.size(); ++i) {
    if (declaration.stores_sequence && state_column == SequenceColumn(i))
      return Unquote(declaration.sequence_by[i]);
  }
  return state_column.starts_with("_lakekey_") ? "" : state_column;
}

std::string SequenceColumn(std::size_t position) { return Str("_lakekey_sequence_{}", position); }

delta::SnapshotPtr HiddenState::Open(const apply::CdcDeclaration& declaration,
                                     const delta::SnapshotPtr& table) {
  const std::string path = declaration.StatePath(table->path());
  const auto lost = [&](std::string_view why) {
    return Error(ErrorKind::kBadInput,
                 Str("the hidden state of {} is lost: {}", table->path(), why),
                 Str("put {} back from a backup, or apply all events to a new table", path));
  };
  const auto version = declaration.Recorded(table, "state");
  if (!version) throw lost("the table's log no longer says which version of it is current");
  delta::SnapshotPtr state;
  try {
    state = delta::Snapshot::Open(path, version);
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
        const delta::FilePtr& file = state->files()[i];
        const std::string stored = delta::ResolvePath(path, file->path);
        if (storage::For(stored).Stat(stored).value_or(storage::Entry()).size != file->size) {
          throw lost(Str("{} is missing or cut short", stored));
        }
      });
  return state;
}

HiddenState::HiddenState(const Context& context, const apply::CdcDeclaration& declaration,
                         const delta::Definition& table, const delta::SnapshotPtr& base,
                         const SchemaPtr& columns, bool dry_run)
    : context_(context), declaration_(declaration) {
  if (base) {
    transaction_.emplace(context, dry_run ? base : Rewound(context, base));
    for (const FieldPtr& column : columns->fields()) {
      const auto at = FindName(definition().column_names(), column->name());
      if (!at) {
        transaction_->AddColumn(column);
      } else if (!definition().columns()[*at].type->Equals(column->type())) {
        RequireEvolves(context, base, *at, column, table.path(), *transaction_);
      }
    }
  } else {
    // Without statistics, no key is in the log, where a purge could not reach it.
    delta::Properties properties = {{kVersionProperty, kStateFormat},
                                    {std::string(delta::kDeletionVectorsProperty), "true"},
                                    {"delta.dataSkippingNumIndexedCols", "0"}};
    if (table.column_mapping() != delta::ColumnMapping::kNone)
      properties[std::string(delta::kMappingProperty)] = "name";
    transaction_.emplace(context, declaration.StatePath(table.path()),
                         delta::NewTable{columns, {}, properties});
  }
  while (FindName(definition().column_names(), SequenceColumn(sequence_.size()))) {
    sequence_.push_back(SequenceColumn(sequence_.size()));
  }
  truncated_below_ = Ok(arrow::Result<std::string>(arrow::util::base64_decode(
                            definition().Property(kTruncateProperty).value_or(""))),
                        definition().path());
  index_.emplace(context, transaction_->Preview(), declaration.key, OrderOfIndex());
}

Rule HiddenState::OrderOfIndex() const {
  return declaration_.KeepsEvents() ? Rule() : Rule{.latest = Join(sequence_)};
}

bool HiddenState::Truncate(std::string_view below) {
  if (below <= truncated_below_) return false;
  truncated_below_ = below;
  transaction_->SetProperty(kTruncateProperty, arrow::util::base64_encode(below));
  return true;
}

delta::SnapshotPtr HiddenState::Commit(bool purge) {
  const delta::CommitResult result = transaction_->Commit({.name = "WRITE"});
  bytes_written_ = transaction_->bytes_written();
  if (result.outcome == Outcome::kLostRace) return nullptr;

  // Nobody else looks after this table.
  const delta::Snapshot& state = *result.snapshot;
  auto groups = apply::PlanCompaction(state, delta::TargetFileBytes(*state.definition()), purge);
  for (const delta::FilePtr& file : purge ? std::vector<delta::FilePtr>() : state.files()) {
    const auto holds = [&](const auto& group) { return std::ranges::count(group, file) > 0; };
    if (file->DeletedRows() * 2 > delta::RecordedRows(*file) && file->DeletedRows() > 10'000 &&
        std::ranges::none_of(groups, holds)) {
      groups.push_back({file});
    }
  }
  if (groups.empty()) return result.snapshot;
  delta::Transaction compaction(context_, result.snapshot);
  for (const auto& group : groups) compaction.Compact(group);
  const delta::CommitResult compacted = compaction.Commit({.name = "OPTIMIZE"});
  bytes_written_ += compaction.bytes_written();
  return compacted.outcome == Outcome::kLostRace ? nullptr : compacted.snapshot;
}

void HiddenState::Index(const delta::SnapshotPtr& committed) {
  bytes_written_ += apply::MaintainAfterCommit(
      context_, committed, {.columns = declaration_.key, .rule = OrderOfIndex()});
}

void NameState(const apply::CdcDeclaration& declaration, const delta::Snapshot& state,
               delta::Version version, std::int64_t rows, delta::Transaction& transaction) {
  transaction.SetAppVersion(declaration.AppId("state"), state.version());
  transaction.SetAppVersion(declaration.AppId("version"), version);
  transaction.SetAppVersion(declaration.AppId("rows"), rows);
}

void EraseEarlierStates(const apply::CdcDeclaration& declaration, const delta::SnapshotPtr& table) {
  const delta::SnapshotPtr state = HiddenState::Open(declaration, table);
  const auto name_of = [](const delta::AddFile& file) {
    return std::filesystem::path(file.path).filename().string();
  };
  std::set<std::string> live;
  std::set<std::string> removed;
  for (const delta::FilePtr& file : state->files()) live.insert(name_of(*file));
  for (const delta::RemoveFile& remove : state->ReadTombstones())
    removed.insert(name_of(*remove.file));
  // A run that can still commit began after this commit, and so did its files.
  storage::Storage& storage = storage::For(table->path());
  const std::int64_t committed_ms = storage.Stat(delta::CommitPath(table->path(), table->version()))
                                        .value_or(storage::Entry())
                                        .modified_ms;
  for (std::vector folders = {storage::JoinPath(table->path(), apply::kStateFolder)};
       !folders.empty();) {
    const std::string folder = std::move(folders.back());
    folders.pop_back();
    for (const storage::Entry& entry : storage.List(folder, "")) {
      const std::string path = storage::JoinPath(folder, entry.name);
      if (entry.is_folder) {
        std::error_code ignored;
        if (entry.name != "_delta_log" &&
            !std::filesystem::is_symlink(storage::unity::Physical(path), ignored))
          folders.push_back(path);
      } else if (!entry.name.starts_with("deletion_vector_") && !live.contains(entry.name) &&
                 (removed.contains(entry.name) || entry.modified_ms < committed_ms)) {
        storage.Delete(path);
      }
    }
  }
  index::RemoveCache(*state->definition());
}

void RequireUntouched(const Context& context, const apply::CdcDeclaration& declaration,
                      const delta::SnapshotPtr& table) {
  const delta::Version ours = declaration.Recorded(table, "version").value_or(0);
  const auto refuse = [&](const std::string& who) {
    throw Error(ErrorKind::kConflict,
                Str("the rows of {} were changed {} after the last cdc run, so they no longer "
                    "follow from its events",
                    table->path(), who),
                Str("undo that with: lakekey table restore {} --version {} --force; or apply all "
                    "events to a new table",
                    ShellWord(table->path()), ours));
  };
  for (delta::Version version = table->version(); version > ours;) {
    if (!storage::For(table->path()).Stat(delta::CommitPath(table->path(), version))) {
      if (declaration.Recorded(table, "rows") !=
          index::KeyIndex(context, table, declaration.key).live_rows())
        refuse("by another writer");
      context.Warn(
          Str("the log of {} no longer shows versions {} to {}; it has as many rows as the last "
              "cdc run left",
              table->path(), ours + 1, version));
      return;
    }
    const delta::Actions actions = delta::ReadCommit(table->path(), version).actions;
    const delta::CommitInfo info = actions.info.value_or(delta::CommitInfo());
    if (info.operation == "RESTORE" && info.parameters.contains("version")) {
      const delta::Version restored = ParseInteger(info.parameters.at("version")).value_or(-1);
      if (restored >= ours && restored < version) {
        version = restored;
        continue;
      }
    }
    if (std::ranges::any_of(actions.adds, &delta::AddFile::data_change) ||
        std::ranges::any_of(actions.removes, &delta::RemoveFile::data_change)) {
      refuse(Str("in version {} ({} by {})", version,
                 info.operation.empty() ? "a commit" : info.operation,
                 info.engine.empty() ? "another writer" : info.engine));
    }
    --version;
  }
}

}  // namespace lakekey::cdc
