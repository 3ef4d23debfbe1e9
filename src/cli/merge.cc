#include "lakekey/merge.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/summary.h"

namespace lakekey::cli {
namespace {

std::string Summary(const MergeOptions& options, const MergeReport& report) {
  const std::string& table = options.table.path;
  if (report.skipped) return DescribeSkip(table, *options.step);
  std::string text =
      Str("{} {} into {} by key ({}): {}.\n", report.dry_run ? "Would merge" : "Merged",
          Counted(report.source_rows, "row"), table, Join(report.key), DescribeChanges(report));
  return text + WhereNote(options.where) + DescribeCommit(report);
}

int RunMerge(MergeOptions& options, Reporter& reporter) {
  const MergeReport report = Merge(options);
  reporter.Report(ToJson(report), Summary(options, report));
  return kExitOk;
}

}  // namespace

void AddMerge(Commands& commands) {
  commands.push_back(
      {.name = "merge",
       .summary = "Upsert rows into a Delta table by key, creating it if need be",
       .examples = R"(  lakekey merge lake/orders today.csv --key order_id --latest updated_at
  lakekey merge lake/orders drops/ --new-files-only --quarantine lake/rejected
  lakekey merge lake/orders changes.jsonl --delete-when "op = 'D'" --txn nightly:42
  lakekey merge lake/customers export.parquet --delete-missing --dry-run)",
       .prepare = Prepare(RunMerge),
       .report = "MergeReport"});
}

}  // namespace lakekey::cli
