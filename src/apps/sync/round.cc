#include <algorithm>
#include <tuple>
#include <utility>

#include "apps/sync/changes.h"
#include "apps/sync/plan.h"
#include "apps/sync/transfer.h"
#include "base/error.h"
#include "base/text.h"
#include "table/cursor/table_cursor.h"

namespace lakekey::sync {
namespace {

constexpr const char* kBegin = "BEGIN ISOLATION LEVEL READ COMMITTED";

// The choices that decide which values the target holds.
auto Settings(const Choices& choices) {
  return std::tuple(choices.key, choices.rule.Text(), choices.replace_nul);
}

class Round {
 public:
  Round(const Context& context, const SyncOptions& options, const io::Input& input, Target& target)
      : context_(context),
        options_(options),
        input_(input),
        target_(target),
        is_snapshot_(!input.snapshot || options.mode == SyncMode::kSnapshot),
        table_(target.Inspect()),
        last_(table_ ? table_->record : std::nullopt),
        next_(DescribeSource()),
        plan_(MakePlan(context, options, input, last_)),
        transfer_(context, target, plan_),
        report_{.table = target.name(), .key = plan_.key, .version = next_.version} {
    next_.choices = static_cast<const Choices&>(plan_);
    for (const Column& column : plan_.layout.columns) {
      next_.columns.push_back(column.name);
      if (table_ && !table_->layout.Find(column.name)) {
        added_.push_back(column);
        report_.added_columns.push_back(column.name);
      }
    }
  }

  SyncReport Run(const table::SnapshotPtr& known) {
    std::optional<index::KeyIndex> index;
    // The index knows the stored values, and not those that --types makes of them.
    if (!is_snapshot_ && !input_.untyped)
      index.emplace(context_, input_.snapshot, plan_.key, plan_.rule);
    bool updates_index = index.has_value();
    if (NeedsLoad()) {
      Load();
    } else if (!index || !CanFollow()) {  // NOLINT(bugprone-branch-clone): in order of cost.
      Compare();
    } else if (last_->version == next_.version && last_->cursor.values == next_.cursor.values &&
               last_->columns == next_.columns) {
      KeepRows();
      updates_index = false;
    } else if (const auto changes = FindChanges(context_, plan_, *last_, known, *index)) {
      Follow(*changes, *index);
      // Where each change rewrites much of the table, a run would be dead before it was used.
      updates_index = changes->changed.only_new_files ||
                      changes->changed.source->size() * 4 <= index->table().size() ||
                      input_.snapshot->definition()->WritesDeletionVectors();
    } else {
      Compare();
    }
    if (updates_index) UpdateIndex(*index);
    report_.rows = next_.rows;
    report_.null_key_rows = next_.null_key_rows;
    return report_;
  }

 private:
  // Also refuses a table that is not this source's to write.
  Record DescribeSource() const {
    const std::string& path = options_.source.path;
    Record record{.source =
                      path.empty() || path == "-" ? input_.rows->name() : storage::Canonical(path)};
    if (input_.snapshot) {
      record.version = input_.snapshot->version().number();
      record.source_id = input_.snapshot->definition()->id();
      table::TableCursor(context_, record.cursor, input_.snapshot, {})
          .Advance(input_.snapshot->version());
    }
    if (!table_ || options_.overwrite) return record;
    if (!last_) {
      throw Error(
          ErrorKind::kExists, Str("{} exists, and lakekey did not create it", target_.name()),
          Msg("choose another `--table`, or add `--overwrite` to replace its rows and columns"));
    }
    if (!is_snapshot_ && last_->version && last_->source_id != record.source_id &&
        last_->source != record.source) {
      throw Error(ErrorKind::kExists,
                  Str("{} follows another table, {}", target_.name(), last_->source),
                  Msg("choose another `--table`, or add `--overwrite` to follow this one instead"));
    }
    return record;
  }

  // Why adding columns is not enough to give the table the planned layout, or empty.
  std::string SchemaMismatch() const {
    for (const Column& column : table_->layout.columns) {
      const auto wanted = plan_.layout.Find(column.name);
      if (!table_->IsManaged(column)) {
        if (!wanted || options_.overwrite) continue;
        throw Error(ErrorKind::kExists,
                    Str("{} has a column \"{}\" that lakekey did not add, and so has the source",
                        target_.name(), column.name),
                    Msg("rename one, leave it out with `--except`, or add `--overwrite`"));
      }
      if (!wanted) return Str("its column \"{}\" is not in the source", column.name);
    }
    for (const Column& wanted : plan_.layout.columns) {
      const auto at = table_->layout.Find(wanted.name);
      if (!at) continue;
      const Column& column = table_->layout.columns[*at];
      if (column.type == wanted.type && !column.is_generated) continue;
      return Str("its column \"{}\" is {}, and the source's is {}", column.name,
                 column.is_generated ? "generated" : column.type, wanted.type);
    }
    if (table_->layout.key == plan_.layout.key) return {};
    return Str("its primary key is ({}), and not ({})", Join(table_->layout.key),
               Join(plan_.layout.key));
  }

  bool NeedsLoad() const {
    if (!table_) return true;
    if (const std::string mismatch = SchemaMismatch(); !mismatch.empty()) {
      if (!options_.online && (is_snapshot_ || options_.overwrite)) return true;
      throw Error(ErrorKind::kConflict,
                  Str("{} must be loaded again: {}", target_.name(), mismatch),
                  options_.online ? Msg("run it once without `--online`")
                                  : Msg("run it once with `--mode snapshot`"));
    }
    // Emptying the table would break a foreign key, or lose the values of a user's own column.
    const bool keeps_rows = options_.online || table_->is_referenced ||
                            std::ranges::any_of(table_->layout.columns, [&](const Column& column) {
                              return !table_->IsManaged(column) && !column.is_generated;
                            });
    return !keeps_rows && (is_snapshot_ || !last_);
  }

  // Whether the table holds the recorded version, as this plan would have made it.
  bool CanFollow() const {
    const auto exists = [&](const std::string& name) {
      return table_->layout.Find(name).has_value();
    };
    return last_ && std::ranges::all_of(last_->columns, exists) && last_->version &&
           last_->source_id == next_.source_id && last_->storage == table_->storage &&
           Settings(last_->choices) == Settings(plan_);
  }

  Winners ChooseAll() {
    Winners winners =
        ChooseWinners(context_, plan_, *input_.rows, input_.rows->LiveRows(), !is_snapshot_);
    next_.rows = winners.rows.Count();
    next_.null_key_rows = winners.null_key_rows;
    next_.by_position = winners.by_position;
    return winners;
  }

  // A table that later replaces the source is known by its place, so a move is recorded.
  void KeepRows() {
    const std::string place = next_.source;
    next_ = *last_;
    if (std::exchange(next_.source, place) == place) return;
    target_.connection().Run(kBegin);
    target_.Commit(next_);
  }

  void Load() {
    const Winners winners = ChooseAll();
    target_.connection().Run(kBegin);
    if (table_) {
      target_.Lock(*table_, true);
      report_.deleted =
          last_ && last_->storage == table_->storage
              ? last_->rows
              : std::stoll(
                    target_.connection().Run("SELECT count(*) FROM " + target_.sql()).value());
    }
    target_.Replace(table_, plan_.layout, [&] { transfer_.Load(*input_.rows, winners.rows); });
    target_.Commit(next_);
    report_.method = SyncMethod::kLoad;
    report_.created = !table_;
    report_.upserted = next_.rows;
  }

  void Compare() {
    const Winners winners = ChooseAll();
    target_.connection().Run(kBegin);
    transfer_.StageRows(*input_.rows, winners.rows);
    LockAndAddColumns();
    transfer_.Compare();
    Apply();
    target_.Commit(next_);
    report_.method = SyncMethod::kCompare;
  }

  void Follow(const Changes& changes, index::KeyIndex& index) {
    target_.connection().Run(kBegin);
    if (const std::int64_t count = changes.winners.rows.Count(); count > 0) {
      transfer_.StageRows(index.TableFor(count), changes.winners.rows);
    }
    if (changes.removals.Count() > 0) {
      transfer_.StageRemovals(*changes.changed.source, changes.removals);
    }
    LockAndAddColumns();
    next_.rows = last_->rows + Apply();
    next_.null_key_rows = last_->null_key_rows + changes.winners.null_key_rows;
    next_.by_position = last_->by_position || changes.winners.by_position;
    target_.Commit(next_);
    report_.method = changes.changed.method;
  }

  void LockAndAddColumns() {
    target_.Lock(*table_, !added_.empty());
    target_.AddColumns(added_);
  }

  // Returns how many more rows the table has.
  std::int64_t Apply() {
    const Transfer::Applied applied = transfer_.Apply();
    report_.upserted = applied.inserted + applied.updated;
    report_.deleted = applied.deleted;
    return applied.inserted - applied.deleted;
  }

  // The rows are committed, so the call has succeeded whatever becomes of this.
  void UpdateIndex(index::KeyIndex& index) const {
    try {
      index.Update();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCancelled) {
        context_.Warn(Msg("the key index was not updated: {}", error.message()));
      }
    }
  }

  const Context& context_;
  const SyncOptions& options_;
  const io::Input& input_;
  Target& target_;
  const bool is_snapshot_;
  const std::optional<ExistingTable> table_;
  const std::optional<Record> last_;
  Record next_;
  const Plan plan_;
  Transfer transfer_;
  SyncReport report_;
  std::vector<Column> added_;
};

}  // namespace

SyncReport SyncOnce(const Context& context, const SyncOptions& options, const io::Input& input,
                    const table::SnapshotPtr& known, Target& target) {
  return Round(context, options, input, target).Run(known);
}

}  // namespace lakekey::sync
