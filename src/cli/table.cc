#include "lakekey/table.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/summary.h"

namespace lakekey::cli {
namespace {

// These functions of the library take their resources apart from their options.
template <typename Options>
struct WithResources : Options {
  Resources resources;
};

std::string HistoryTable(const std::vector<HistoryEntry>& commits) {
  std::vector<std::vector<std::string>> rows = {{"version", "time", "operation", "by", "rows"}};
  for (const HistoryEntry& commit : commits) {
    std::vector<std::string> counts;
    for (const auto& [metric, word] : {std::pair{"numOutputRows", "written"},
                                       {"num_added_rows", "written"},
                                       {"numDeletedRows", "deleted"},
                                       {"num_deleted_rows", "deleted"},
                                       {"numTargetRowsInserted", "inserted"},
                                       {"numTargetRowsUpdated", "updated"},
                                       {"numTargetRowsDeleted", "deleted"}}) {
      const auto found = commit.metrics.find(metric);
      if (found == commit.metrics.end() || found->second == "0") continue;
      counts.push_back(Str("{} {}", found->second, word));
    }
    rows.push_back({std::to_string(commit.version), commit.time, commit.operation, commit.engine,
                    Join(counts)});
  }
  return Columns(rows);
}
int RunDescribe(WithResources<DescribeOptions>& options, Reporter& reporter) {
  const TableReport report = DescribeTable(options, options.resources);
  std::vector<std::vector<std::string>> columns;
  for (const auto& [name, type] : report.columns) columns.push_back({name, type});
  std::vector<std::vector<std::string>> properties;
  for (const auto& [name, value] : report.properties) properties.push_back({name, value});
  std::string text = Str("{} at version {}: {}{}, {}.\n", options.table, report.version,
                         report.rows ? Counted(*report.rows, "row") + " in " : "",
                         Counted(report.files, "file"), ByteSize(report.bytes));
  text += Columns(columns);
  if (!report.partition_by.empty()) text += Str("Partitioned by {}.\n", Join(report.partition_by));
  text += Str("Reader version {}, writer version {}{}{}.\n", report.reader_version,
              report.writer_version, report.features.empty() ? "" : ": ", Join(report.features));
  reporter.Report(ToJson(report), text + Columns(properties));
  return kExitOk;
}

int RunHistory(WithResources<HistoryOptions>& options, Reporter& reporter) {
  const HistoryReport report = History(options, options.resources);
  reporter.Report(ToJson(report), HistoryTable(report.commits));
  return kExitOk;
}

int RunRestore(WithResources<RestoreOptions>& options, Reporter& reporter) {
  if (options.version < 0) {
    throw Error(ErrorKind::kUsage, Msg("restore needs `--version`"),
                Msg("find one with: `lakekey table history {}`", options.table));
  }
  const RestoreReport report = Restore(options, options.resources);
  std::string text = Str("The table is already as it was at version {}.\n", options.version);
  if (report.committed) {
    text = Str("Restored version {} as version {}, which discards:\n{}", options.version,
               report.version, HistoryTable(report.discarded));
  } else if (options.dry_run && !report.discarded.empty()) {
    text = Str("Restoring version {} would discard:\n{}Dry run: nothing was written.\n",
               options.version, HistoryTable(report.discarded));
  }
  reporter.Report(ToJson(report), text);
  return kExitOk;
}

int RunCompact(WithResources<CompactOptions>& options, Reporter& reporter) {
  const CompactReport report = Compact(options, options.resources);
  const std::string work =
      Str("{} ({}), purging {}", Counted(report.files_removed, "file"),
          ByteSize(report.bytes_to_rewrite), Counted(report.rows_purged, "deleted row"));
  std::string text = report.dry_run ? Str("Would rewrite {}.\n", work)
                                    : Str("Rewrote {}, as {}. Committed version {}.\n", work,
                                          Counted(report.files_added, "file"), report.version);
  if (report.files_removed == 0) text = "There is nothing to compact.\n";
  reporter.Report(ToJson(report), text);
  return kExitOk;
}

int RunAlter(WithResources<AlterOptions>& options, Reporter& reporter) {
  const AlterReport report = Alter(options, options.resources);
  std::vector<std::vector<std::string>> columns;
  for (const auto& [name, type] : report.columns) columns.push_back({name, type});
  std::string text = "Nothing changed, so nothing was committed.\n";
  if (report.dry_run) {
    text = Str("It would rewrite {} of data files.\nDry run: nothing was written.\n",
               ByteSize(report.bytes_to_rewrite));
  } else if (report.committed) {
    text = Str("Rewrote {} of data files, and committed version {}.\n",
               ByteSize(report.bytes_to_rewrite), report.version);
  }
  reporter.Report(ToJson(report), Columns(columns) + text);
  return kExitOk;
}

int RunVacuum(WithResources<VacuumOptions>& options, Reporter& reporter) {
  constexpr std::size_t kMaxShown = 20;
  const VacuumReport report = Vacuum(options, options.resources);
  Message text =
      Str("{} {} ({}), keeping the last {} hours.\n", report.dry_run ? "Would delete" : "Deleted",
          Counted(std::ssize(report.files), "file"), ByteSize(report.bytes), report.retain_hours);
  if (report.dry_run && !report.files.empty()) {
    for (std::size_t i = 0; i < std::min(report.files.size(), kMaxShown); ++i) {
      text += Str("  {}\n", report.files[i]);
    }
    if (report.files.size() > kMaxShown) text += "  ...\n";
    text += Msg("Dry run: add `--apply` to delete them.\n");
  }
  reporter.Report(ToJson(report), text);
  return kExitOk;
}

}  // namespace

void AddTable(Commands& commands) {
  commands.push_back({.name = "table",
                      .summary = "Inspect and maintain a Delta table",
                      .examples = R"(  lakekey table history lake/orders
  lakekey table restore lake/orders --version 41)"});
  commands.push_back({.name = "table describe",
                      .summary = "Show a table's columns, size and features",
                      .examples = "  lakekey table describe lake/orders",
                      .prepare = Prepare(RunDescribe),
                      .report = "TableReport"});
  commands.push_back({.name = "table history",
                      .summary = "List a table's commits, the newest first",
                      .examples = "  lakekey table history lake/orders --limit 10",
                      .prepare = Prepare(RunHistory),
                      .report = "HistoryReport"});
  commands.push_back({.name = "table alter",
                      .summary = "Add, rename, drop or retype columns",
                      .examples = R"(  lakekey table alter lake/orders --add note=text --drop fax
  lakekey table alter lake/orders --rename qty=quantity --retype 'changed=date month-first')",
                      .prepare = Prepare(RunAlter),
                      .report = "AlterReport"});
  commands.push_back({.name = "table restore",
                      .summary = "Go back to an earlier version, in a new commit",
                      .examples = "  lakekey table restore lake/orders --version 41",
                      .prepare = Prepare(RunRestore),
                      .report = "RestoreReport"});
  commands.push_back({.name = "table compact",
                      .summary = "Join small files, and purge deleted rows",
                      .examples = "  lakekey table compact lake/orders",
                      .prepare = Prepare(RunCompact),
                      .report = "CompactReport"});
  commands.push_back({.name = "table vacuum",
                      .summary = "List, or with --apply delete, the files that no version needs",
                      .examples = R"(  lakekey table vacuum lake/orders
  lakekey table vacuum lake/orders --apply)",
                      .prepare = Prepare(RunVacuum),
                      .report = "VacuumReport"});
}

}  // namespace lakekey::cli
