#include "lakekey/cdc.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/summary.h"

namespace lakekey::cli {
namespace {

Message Summary(const CdcOptions& options, const MergeReport& report) {
  const std::string& table = options.table.path;
  if (report.skipped) return DescribeSkip(table, *options.step);
  std::string text =
      options.source.path.empty()
          ? Str("{} {} of {}.\n", report.dry_run ? "Would purge" : "Purged",
                Counted(report.deleted, "row"), table)
          : Str("{} {} to {}: {}.\n", report.dry_run ? "Would apply" : "Applied",
                Counted(report.source_rows, "event"), table, DescribeChanges(report));
  text += DescribeCommit(report);
  if (options.purge.empty() || report.dry_run) return text;
  return text +
         Msg("Earlier versions keep the purged rows until: `lakekey table vacuum {} --apply`\n",
             table);
}

int RunCdc(CdcOptions& options, Reporter& reporter) {
  options.on_batch = [&](const MergeReport& batch) {
    const Message summary = Summary(options, batch);
    if (!reporter.ReportBatch(ToJson(batch), summary) && !reporter.json)
      reporter.Report("", summary);
  };
  const MergeReport report = Cdc(options);
  reporter.Report(ToJson(report),
                  options.follow ? Str("Stopped after {}.\n", Counted(report.source_rows, "event"))
                                 : Summary(options, report));
  return kExitOk;
}

}  // namespace

void AddCdc(Commands& commands) {
  commands.push_back(
      {.name = "cdc",
       .summary = "Apply change events that arrive in any order, as SCD 1 or 2",
       .examples =
           R"(  lakekey cdc lake/users events/ --key id --sequence-by seq --delete-when "op = 'D'" --except op
  lakekey cdc lake/history lake/users --change-feed --key id --scd 2 --follow
  lakekey cdc lake/users kafka://localhost:9092/app.users --debezium --key id
  lakekey cdc lake/prices today.csv --key sku --scd 2 --snapshot-version 20240309
  lakekey cdc lake/users --purge 'id = 42')",
       .prepare = Prepare(RunCdc),
       .report = "MergeReport",
       .has_batches = true});
}

}  // namespace lakekey::cli
