#include "lakekey/cat.h"

#include "cli/commands.h"
#include "cli/summary.h"

namespace lakekey::cli {
namespace {

int RunCat(CatOptions& options, Reporter& reporter) {
  reporter.MakeWayFor(options.output);
  const CatReport report = Cat(options);
  reporter.Report(ToJson(report), IsStored(options.output)
                                      ? DescribeWritten(report.rows, options.output,
                                                        report.bytes_written, report.version)
                                      : "");
  return kExitOk;
}

}  // namespace

void AddCat(Commands& commands) {
  commands.push_back({.name = "cat",
                      .summary = "Read rows, or convert them to another format",
                      .examples = R"(  lakekey cat orders.parquet --where 'amount > 100'
  lakekey cat 'drops/*.csv.gz' -o orders.parquet
  lakekey cat orders.csv -o lake/orders --partition-by country
  lakekey cat lake/orders --version 3 --format jsonl)",
                      .prepare = Prepare<CatOptions>(RunCat),
                      .report = "CatReport"});
}

}  // namespace lakekey::cli
