#include <algorithm>

#include "apps/sync/plan.h"
#include "apps/sync/transfer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "lakekey/sync.h"

namespace lakekey {
namespace {

using sync::Target;

void Validate(const SyncOptions& options) {
  RefuseIf(options.to.empty(), "there is no database to sync to",
           "add `--to postgresql://user@host:5432/database`, or `--to postgresql://` to use PGHOST "
           "and the like");
  RefuseIf(options.table.empty(), "the Postgres table has no name", "add `--table NAME`");
  RefuseIf(options.mode == SyncMode::kContinuous && options.source.version,
           "a continuous sync follows the latest version", "leave out `--version`");
}

void AddTo(SyncReport& total, const SyncReport& round) {
  SyncReport sum = round;
  sum.created |= total.created;
  sum.upserted += total.upserted;
  sum.deleted += total.deleted;
  sum.added_columns.insert(sum.added_columns.begin(), total.added_columns.begin(),
                           total.added_columns.end());
  total = std::move(sum);
}

io::Input OpenVersion(const Context& context, const SyncOptions& options,
                      const table::SnapshotPtr& version) {
  return io::WithTypes(context, io::OpenInput(context, version), options.source.text);
}

SyncReport FollowTable(const Context& context, SyncOptions options, table::SnapshotPtr latest) {
  constexpr std::chrono::milliseconds kFirstRetry(250);
  constexpr std::chrono::milliseconds kLongestRetry(10'000);
  std::optional<Target> target(std::in_place, context, options.to, options.table);
  target->AcquireSyncLock();
  SyncReport total{.table = target->name()};
  table::SnapshotPtr synced;
  std::chrono::milliseconds retry = kFirstRetry;
  const auto step = [&] {
    if (!target) {
      synced = nullptr;
      target.emplace(context, options.to, options.table);
      target->AcquireSyncLock();
    }
    latest = latest->Refresh();
    if (latest == synced) {
      // A closed session has lost its lock, so ping the server before the next change.
      target->connection().Run("SELECT");
      return;
    }
    const SyncReport round =
        SyncOnce(context, options, OpenVersion(context, options, latest), synced, *target);
    synced = latest;
    options.overwrite = false;
    AddTo(total, round);
    if (options.on_round) options.on_round(round);
  };
  try {
    while (true) {
      try {
        step();
        retry = kFirstRetry;
        Pause(context, options.interval);
      } catch (const sync::TransientError& error) {
        target.reset();
        context.Warn(Str("{}; trying again", error.what()));
        Pause(context, retry);
        retry = std::min(2 * retry, kLongestRetry);
      }
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCancelled) throw;
  }
  return total;
}

void RequireSameColumns(const sync::TableLayout& wanted, const sync::TableLayout& found,
                        const std::string& table) {
  const Message hint = Msg("sync it again with `--mode snapshot`");
  for (const sync::Column& column : wanted.columns) {
    const auto at = found.Find(column.name);
    if (at && found.columns[*at].type == column.type) continue;
    throw Error(ErrorKind::kViolation,
                Str("{} has no column \"{}\" of type {}", table, column.name, column.type), hint);
  }
  if (found.key == wanted.key) return;
  throw Error(ErrorKind::kViolation,
              Str("{} does not have the primary key ({})", table, Join(wanted.key)), hint);
}

}  // namespace

SyncReport Sync(const SyncOptions& options) {
  Validate(options);
  const Context context(options.resources);
  const io::Input input = io::OpenInput(context, options.source);
  if (!input.snapshot && options.mode.value_or(SyncMode::kSnapshot) != SyncMode::kSnapshot) {
    throw Error(ErrorKind::kUsage,
                Str("{} is not a Delta table, so it has no changes to follow", input.rows->name()),
                Msg("use `--mode snapshot`; with `--online` it writes only the rows that differ"));
  }
  if (options.mode == SyncMode::kContinuous) return FollowTable(context, options, input.snapshot);
  Target target(context, options.to, options.table);
  target.AcquireSyncLock();
  if (!input.snapshot || options.source.version) {
    return SyncOnce(context, options, input, nullptr, target);
  }
  // The sync that held the lock may have gone further than the version that is open.
  const table::SnapshotPtr latest = input.snapshot->Refresh();
  return SyncOnce(context, options,
                  latest == input.snapshot ? input : OpenVersion(context, options, latest), nullptr,
                  target);
}

VerifySyncReport VerifySync(const SyncOptions& options) {
  Validate(options);
  const Context context(options.resources);
  io::Input input = io::OpenInput(context, options.source);
  Target target(context, options.to, options.table);
  const auto inspect = [&] {
    if (auto table = target.Inspect()) return *std::move(table);
    throw Error(ErrorKind::kNotFound, Str("there is no table {}", target.name()),
                Msg("sync it first, without `--verify`"));
  };
  inspect();
  // The lock comes before the first query, so that the record and the rows are of one moment.
  target.connection().Run(
      Str("BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK {} IN ACCESS SHARE MODE", target.sql()));
  const sync::ExistingTable table = inspect();

  VerifySyncReport report{.table = target.name()};
  if (input.snapshot) {
    report.latest_version = input.snapshot->Refresh()->version().number();
    if (!options.source.version && table.record && table.record->version &&
        table.record->source_id == input.snapshot->definition()->id()) {
      input =
          OpenVersion(context, options,
                      catalog::OpenTable(context, input.snapshot->path(), table.record->version));
    }
    report.version = input.snapshot->version().number();
  }
  const sync::Plan plan = MakePlan(context, options, input, table.record);
  RequireSameColumns(plan.layout, table.layout, target.name());
  const sync::Winners winners =
      ChooseWinners(context, plan, *input.rows, input.rows->LiveRows(), false);
  report.key = plan.key;
  report.rows = winners.rows.Count();
  report.null_key_rows = winners.null_key_rows;
  sync::Transfer transfer(context, target, plan);
  transfer.StageRows(*input.rows, winners.rows);
  transfer.Compare();
  transfer.DescribeDifference(report);
  return report;
}

}  // namespace lakekey
