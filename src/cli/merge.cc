#include "lakekey/merge.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/summary.h"
#include "lakekey/cdc.h"

namespace lakekey::cli {
namespace {

// The lines that end a summary.
std::string DescribeCommit(const MergeReport& report) {
  std::string text;
  if (!report.added_columns.empty()) text += Str("New columns: {}.\n", Join(report.added_columns));
  if (!report.changed_columns.empty())
    text += Str("Columns with a new type: {}.\n", Join(report.changed_columns));
  if (report.ties_by_position > 0) {
    text += Str("Position in the input decided the winner of {}.\n",
                Counted(report.ties_by_position, "key"));
  }
  if (report.dry_run) {
    if (report.created) text += "It would create the table.\n";
    return text + Str("It would rewrite {} of data files.\nDry run: nothing was written.\n",
                      ByteSize(report.bytes_to_rewrite));
  }
  if (!report.committed) return text + "Nothing changed, so nothing was committed.\n";
  return text + Str("Committed version {} ({}).\n", report.version.value_or(0),
                    ByteSize(report.bytes_written));
}

std::string DescribeChanges(const MergeReport& report) {
  std::vector<std::string> counts;
  for (const auto& [count, word] : {std::pair{report.inserted, "inserted"},
                                    {report.updated, "updated"},
                                    {report.deleted, "deleted"},
                                    {report.unchanged, "unchanged"},
                                    {report.stale, "stale"},
                                    {report.duplicates, "superseded in the source"},
                                    {report.rejected, "rejected"}}) {
    if (count > 0) counts.push_back(Str("{} {}", Grouped(count), word));
  }
  return counts.empty() ? "no change" : Join(counts);
}

std::string MergeSummary(const MergeOptions& options, const MergeReport& report) {
  const std::string& table = options.table.path;
  if (report.skipped) return DescribeSkip(table, *options.step);
  std::string text =
      Str("{} {} into {} by key ({}): {}.\n", report.dry_run ? "Would merge" : "Merged",
          Counted(report.source_rows, "row"), table, Join(report.key), DescribeChanges(report));
  return text + WhereNote(options.where) + DescribeCommit(report);
}

Message CdcSummary(const CdcOptions& options, const std::string& table, const MergeReport& report) {
  if (report.skipped) return DescribeSkip(table, *options.step);
  const std::string text =
      options.source.path.empty()
          ? Str("{} {} of {}.\n", report.dry_run ? "Would purge" : "Purged",
                Counted(report.deleted, "row"), table)
          : Str("{} {} to {}: {}.\n", report.dry_run ? "Would apply" : "Applied",
                Counted(report.source_rows, "event"), table, DescribeChanges(report));
  return text + DescribeCommit(report);
}

std::string LakeSummary(const CdcOptions& options, const CdcReport& report) {
  Lines lines = {{"topic", "table", "events", "outcome"}};
  for (const TopicReport& table : report.tables) {
    lines.push_back({table.topic, table.table, Grouped(table.source_rows),
                     table.error ? "failed" : DescribeChanges(table)});
  }
  const auto failed = std::ranges::count_if(
      report.tables, [](const TopicReport& table) { return table.error.has_value(); });
  return Str("{} {} of {} to {}{}.\n{}", report.dry_run ? "Would apply" : "Applied",
             Counted(report.source_rows, "event"), Counted(std::ssize(report.tables), "topic"),
             options.table.path, failed > 0 ? Str("; {} failed", Counted(failed, "table")) : "",
             Columns(lines));
}

int RunCdc(CdcOptions& options, Reporter& reporter) {
  options.on_batch = [&](const CdcReport& batch) {
    const Message summary = CdcSummary(
        options, batch.tables.empty() ? options.table.path : batch.tables[0].table, batch);
    if (!reporter.ReportBatch(ToJson(batch), summary) && !reporter.json)
      reporter.Report("", summary);
  };
  CdcReport report = Cdc(options);
  if (report.error) report.error = Spelled(*report.error, options.resources.spell);
  for (TopicReport& table : report.tables) {
    if (table.error) table.error = Spelled(*table.error, options.resources.spell);
  }
  Message summary = CdcSummary(options, options.table.path, report);
  if (options.follow) summary = Str("Stopped after {}.\n", Counted(report.source_rows, "event"));
  if (!report.tables.empty()) summary = LakeSummary(options, report);
  reporter.Report(ToJson(report), summary);
  for (const TopicReport& table : report.tables) {
    if (table.error) reporter.Explain(*table.error);
  }
  if (!report.error) return kExitOk;
  return report.error->kind() == ErrorKind::kViolation ? kExitViolation : kExitError;
}

}  // namespace

void AddMergeAndCdc(Commands& commands) {
  commands.push_back(
      {.name = "merge",
       .summary = "Upsert rows into a table by key, creating it if need be",
       .examples = R"(  lakekey merge lake/orders today.csv --key order_id --latest updated_at
  lakekey merge lake/orders drops/ --new-files-only --quarantine lake/rejected
  lakekey merge lake/orders changes.jsonl --delete-when "op = 'D'" --txn nightly:42
  lakekey merge lake/customers export.parquet --delete-missing --dry-run)",
       .prepare = Prepare(Merge, MergeSummary),
       .report = "MergeReport"});
  commands.push_back(
      {.name = "cdc",
       .summary = "Apply change events that arrive in any order, as SCD 1 or 2",
       .examples =
           R"(  lakekey cdc lake/users events/ --key id --sequence-by seq --delete-when "op = 'D'" --except op
  lakekey cdc lake/history lake/users --change-feed --key id --scd 2 --follow
  lakekey cdc lake/users kafka://localhost:9092/app.users --debezium --key id
  lakekey cdc lake 'kafka://localhost:9092/app.public.*' --debezium --follow
  lakekey cdc lake/prices today.csv --key sku --scd 2 --snapshot-version 20240309
  lakekey cdc lake/users --purge 'id = 42')",
       .prepare = Prepare<CdcOptions>(RunCdc),
       .report = "CdcReport",
       .has_batches = true});
}

}  // namespace lakekey::cli
