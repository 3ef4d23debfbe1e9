#include "lakekey/cdc.h"

#include "apply/cdc/run.h"
#include "apply/rows.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/read_meter.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "io/kafka.h"
#include "io/table_sink.h"
#include "lakekey/table.h"

namespace lakekey {
namespace {

void Validate(const CdcOptions& options) {
  const bool has_source = !options.source.path.empty() || options.source.stream != nullptr;
  const bool is_snapshot = options.snapshot_version.has_value();
  RefuseIf(!has_source && (options.follow || (options.purge.empty() && !options.adopt)),
           "there are no events to apply", "give a SOURCE, `--adopt` or `--purge EXPR`");
  RefuseIf(options.scd.value_or(1) != 1 && options.scd != 2, "`--scd` is 1 or 2",
           "1 keeps the latest row, and 2 the history");
  RefuseIf(static_cast<int>(options.change_feed) + static_cast<int>(options.debezium) +
                   static_cast<int>(is_snapshot) >
               1,
           "`--change-feed`, `--debezium` and `--snapshot-version` each say what the source is",
           "use one of them");
  RefuseIf(is_snapshot && !(options.sequence_by.empty() && options.delete_when.empty() &&
                            options.truncate_when.empty() && options.effective_time.empty()),
           "a snapshot's number is its sequence, and it deletes the keys that it lacks",
           "leave out `--sequence-by`, `--delete-when`, `--truncate-when` and `--effective-time`");
  const bool is_kafka = io::IsKafka(options.source.path);
  RefuseIf(is_kafka && (is_snapshot || options.change_feed || options.source.version ||
                        options.source.format.value_or(Format::kJsonl) != Format::kJsonl),
           "a Kafka source gives events as JSON",
           "leave out `--snapshot-version`, `--change-feed`, `--version` and `--input-format`");
  RefuseIf(!is_kafka && !options.kafka.start.empty(), "`--start` is for a Kafka source",
           "leave it out");
  RefuseIf(options.step && (options.follow || !options.purge.empty()),
           "`--txn` numbers one batch of events, so it does not go with `--follow` or `--purge`",
           "leave it out");
  RefuseIf(!options.columns.empty() && !options.except.empty(),
           "`--columns` and `--except` both choose the columns", "use one of them");
  RefuseIf(!options.track_history.empty() && !options.track_history_except.empty(),
           "`--track-history` and `--track-history-except` both choose the columns",
           "use one of them");
  RefuseIf(options.follow && (is_snapshot || options.dry_run || !options.purge.empty() ||
                              options.source.path == "-" || options.source.stream != nullptr ||
                              options.source.version),
           "`--follow` is for a folder, a Delta table or a topic that grows", "leave it out");
  RefuseIf(
      options.follow && options.quarantine && io::FormatOf(*options.quarantine) != Format::kDelta,
      "`--follow` adds to its quarantine again and again, which only a table allows",
      "give `--quarantine` a path without a file ending");
}

void Add(MergeReport& total, const MergeReport& batch) {
  for (const auto count :
       {&MergeReport::source_rows, &MergeReport::inserted, &MergeReport::updated,
        &MergeReport::deleted, &MergeReport::unchanged, &MergeReport::stale,
        &MergeReport::duplicates, &MergeReport::rejected, &MergeReport::ties_by_position,
        &MergeReport::bytes_read, &MergeReport::bytes_written, &MergeReport::bytes_to_rewrite}) {
    total.*count += batch.*count;
  }
  total.created |= batch.created;
  total.skipped |= batch.skipped;
  total.committed |= batch.committed;
  total.added_columns.insert(total.added_columns.end(), batch.added_columns.begin(),
                             batch.added_columns.end());
  total.changed_columns.insert(total.changed_columns.end(), batch.changed_columns.begin(),
                               batch.changed_columns.end());
  total.key = batch.key;
  total.version = batch.version;
  if (batch.committed) total.run = batch.run;
}

MergeReport RunOnce(const Context& context, const CdcOptions& options, bool purge) {
  const ReadMeter meter;
  const std::string& path = options.table.path;
  MergeReport report;
  std::optional<io::Input> once;
  std::optional<apply::Quarantine> quarantine;
  const auto attempt = [&](const table::SnapshotPtr& table) {
    report = {.key = options.key, .skipped = apply::IsAlreadyApplied(options.step, table)};
    if (report.skipped) return table::CommitResult{.snapshot = table};
    if (!table) apply::RequireCreatable(path, purge ? std::vector<std::string>() : options.key);
    if (options.quarantine && !purge && !quarantine)
      quarantine.emplace(context, *options.quarantine, options.source.path, path);
    apply::CdcRun run(context, options, table, quarantine ? &*quarantine : nullptr);
    table::CommitResult result = purge ? run.Purge() : run.Apply(once);
    report = run.report();
    return result;
  };
  const table::CommitResult result =
      table::RetryOnLostRace(context, io::OpenTableIfPresent(context, path), attempt);
  if (result.snapshot) report.version = result.snapshot->version().number();
  report.bytes_read = meter.bytes();
  if (report.created && !options.dry_run)
    context.Warn(Str("created the table {}, with the key ({})", path, Join(report.key)));
  if (!options.table.deletion_vectors && !purge && report.changed_columns.empty())
    apply::SuggestDeletionVectors(context, report.bytes_to_rewrite);
  return report;
}

// Leaves the purged rows in no live file, no index and no hidden state.
void ErasePurgedRows(const Context& context, const CdcOptions& options, MergeReport& report) {
  const std::string& path = options.table.path;
  report.version = Compact({.table = path}, options.resources).version;
  const table::SnapshotPtr table = catalog::OpenTable(context, path);
  index::RemoveCache(*table->definition());
  apply::EraseEarlierStates(context, apply::ReadCdcDeclaration(*table->definition()).value(),
                            table);
}

}  // namespace

MergeReport Cdc(const CdcOptions& options) {
  Validate(options);
  const Context context(options.resources);
  MergeReport total{.dry_run = options.dry_run};
  if (!options.follow) {
    if (!options.source.path.empty() || options.source.stream != nullptr || options.adopt)
      Add(total, RunOnce(context, options, false));
    if (options.purge.empty()) return total;
    Add(total, RunOnce(context, options, true));
    if (!options.dry_run) ErasePurgedRows(context, options, total);
    return total;
  }
  try {
    while (true) {
      const auto next = std::chrono::steady_clock::now() + *options.follow;
      const MergeReport batch = RunOnce(context, options, false);
      Add(total, batch);
      if (batch.committed && options.on_batch) options.on_batch(batch);
      Pause(context, std::max<std::chrono::steady_clock::duration>(
                         next - std::chrono::steady_clock::now(), std::chrono::milliseconds(20)));
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCancelled) throw;
  }
  return total;
}

}  // namespace lakekey
