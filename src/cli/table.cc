#include "lakekey/table.h"

#include "base/error.h"
#include "base/ranges.h"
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

template <typename Options, typename Report, typename Summarize>
auto PrepareWithResources(Report (*call)(const Options&, const Resources&), Summarize summarize) {
  return Prepare<WithResources<Options>>([=](auto& options, Reporter& reporter) {
    const Report report = call(options, options.resources);
    reporter.Report(ToJson(report), summarize(options, report));
    return kExitOk;
  });
}

template <typename Pairs>
std::string PairTable(const Pairs& pairs) {
  return Columns(Map(pairs, [](const auto& pair) { return std::vector{pair.first, pair.second}; }));
}

std::string HistoryTable(const std::vector<HistoryEntry>& commits) {
  Lines rows = {{"version", "time", "operation", "by", "rows"}};
  for (const HistoryEntry& commit : commits) {
    std::vector<std::string> counts;
    for (const auto& [metric, word] : {std::pair{"numOutputRows", "written"},
                                       {"num_added_rows", "written"},
                                       {"numDeletedRows", "deleted"},
                                       {"num_deleted_rows", "deleted"},
                                       {"numTargetRowsInserted", "inserted"},
                                       {"numTargetRowsUpdated", "updated"},
                                       {"numTargetRowsDeleted", "deleted"},
                                       {"added-records", "written"},
                                       {"deleted-records", "removed"},
                                       {"added-position-deletes", "deleted by position"},
                                       {"added-equality-deletes", "deleted by value"}}) {
      const auto found = commit.metrics.find(metric);
      if (found == commit.metrics.end() || found->second == "0") continue;
      // lakekey's own counts say more than those of Iceberg's summary, which come last.
      if (commit.engine == "lakekey" && Contains(metric, "-") && !counts.empty()) break;
      counts.push_back(Str("{} {}", found->second, word));
    }
    rows.push_back({std::to_string(commit.version), commit.time, commit.operation, commit.engine,
                    Join(counts)});
  }
  return Columns(rows);
}

std::string TableSummary(const DescribeOptions& options, const TableReport& report) {
  std::string text = Str("{} at version {}: {}{}, {}.\n", options.table, report.version,
                         report.rows ? Counted(*report.rows, "row") + " in " : "",
                         Counted(report.files, "file"), ByteSize(report.bytes));
  text += PairTable(report.columns);
  if (!report.partition_by.empty()) text += Str("Partitioned by {}.\n", Join(report.partition_by));
  text +=
      report.format == "iceberg"
          ? Str("Iceberg format version {}.\n", report.reader_version)
          : Str("Reader version {}, writer version {}{}{}.\n", report.reader_version,
                report.writer_version, report.features.empty() ? "" : ": ", Join(report.features));
  for (const std::string& key : report.keys) text += Str("Declares the {}.\n", key);
  return text + PairTable(report.properties);
}

std::string HistorySummary(const HistoryOptions& /*options*/, const HistoryReport& report) {
  return HistoryTable(report.commits);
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

std::string CompactSummary(const CompactOptions& /*options*/, const CompactReport& report) {
  std::string text;
  if (report.equality_delete_files > 0) {
    text = Str("{} {} with deletes by position.\n", report.dry_run ? "Would replace" : "Replaced",
               Counted(report.equality_delete_files, "equality delete file"));
    if (report.files_removed == 0)
      return report.dry_run ? text : Str("{}Committed version {}.\n", text, report.version);
  }
  if (report.files_removed == 0) return "There is nothing to compact.\n";
  const std::string work =
      Str("{} ({}), purging {}", Counted(report.files_removed, "file"),
          ByteSize(report.bytes_to_rewrite), Counted(report.rows_purged, "deleted row"));
  if (report.dry_run) return Str("{}Would rewrite {}.\n", text, work);
  return Str("{}Rewrote {}, as {}. Committed version {}.\n", text, work,
             Counted(report.files_added, "file"), report.version);
}

std::string AlterSummary(const AlterOptions& /*options*/, const AlterReport& report) {
  std::string text = "Nothing changed, so nothing was committed.\n";
  if (report.dry_run) {
    text = Str("It would rewrite {} of data files.\nDry run: nothing was written.\n",
               ByteSize(report.bytes_to_rewrite));
  } else if (report.committed) {
    text = Str("Rewrote {} of data files, and committed version {}.\n",
               ByteSize(report.bytes_to_rewrite), report.version);
  }
  return PairTable(report.columns) + text;
}

Message VacuumSummary(const VacuumOptions& /*options*/, const VacuumReport& report) {
  constexpr std::size_t kMaxShown = 20;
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
  return text;
}

std::string RegisterSummary(const RegisterOptions& options, const RegisterReport& report) {
  return Str("{} is {} registered as {}.\n", options.table, report.registered ? "now" : "already",
             options.name);
}

}  // namespace

void AddTable(Commands& commands) {
  commands.push_back({.name = "table",
                      .summary = "Inspect and maintain a Delta or Iceberg table",
                      .examples = R"(  lakekey table history lake/orders
  lakekey table restore lake/orders --version 41)"});
  commands.push_back({.name = "table describe",
                      .summary = "Show a table's columns, size and features",
                      .examples = "  lakekey table describe lake/orders",
                      .prepare = PrepareWithResources(DescribeTable, TableSummary),
                      .report = "TableReport"});
  commands.push_back({.name = "table history",
                      .summary = "List a table's commits, the newest first",
                      .examples = "  lakekey table history lake/orders --limit 10",
                      .prepare = PrepareWithResources(History, HistorySummary),
                      .report = "HistoryReport"});
  commands.push_back({.name = "table alter",
                      .summary = "Add, rename, drop or retype columns",
                      .examples = R"(  lakekey table alter lake/orders --add note=text --drop fax
  lakekey table alter lake/orders --rename qty=quantity --retype 'changed=date month-first')",
                      .prepare = PrepareWithResources(Alter, AlterSummary),
                      .report = "AlterReport"});
  commands.push_back({.name = "table restore",
                      .summary = "Go back to an earlier version, in a new commit",
                      .examples = "  lakekey table restore lake/orders --version 41",
                      .prepare = Prepare<WithResources<RestoreOptions>>(RunRestore),
                      .report = "RestoreReport"});
  commands.push_back({.name = "table compact",
                      .summary = "Join small files, and purge deleted rows",
                      .examples = "  lakekey table compact lake/orders",
                      .prepare = PrepareWithResources(Compact, CompactSummary),
                      .report = "CompactReport"});
  commands.push_back({.name = "table vacuum",
                      .summary = "List, or with --apply delete, the files that no version needs",
                      .examples = R"(  lakekey table vacuum lake/orders
  lakekey table vacuum lake/orders --apply)",
                      .prepare = PrepareWithResources(Vacuum, VacuumSummary),
                      .report = "VacuumReport"});
  commands.push_back({.name = "table register",
                      .summary = "Give a table a name in Unity Catalog, as an external table",
                      .examples = "  lakekey table register s3://lake/orders uc://main.shop.orders",
                      .prepare = PrepareWithResources(Register, RegisterSummary),
                      .report = "RegisterReport"});
}

}  // namespace lakekey::cli
