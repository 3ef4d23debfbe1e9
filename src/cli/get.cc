#include "lakekey/get.h"

#include "apply/examples.h"
#include "base/error.h"
#include "base/ranges.h"
#include "cli/commands.h"
#include "cli/summary.h"

namespace lakekey::cli {
namespace {

int RunGet(GetOptions& options, Reporter& reporter) {
  reporter.MakeWayFor(options.output);
  const GetReport report = Get(options);
  std::string summary;
  if (IsStored(options.output))
    summary = DescribeWritten(report.rows, options.output, report.bytes_written, std::nullopt);
  if (report.missing > 0) {
    const auto shown = Map(report.missing_keys, [&](const std::vector<Cell>& key) {
      return apply::DescribeKey(report.key, key);
    });
    summary += Str("No row for {} of {}: {}{}\n", Grouped(report.missing),
                   Counted(report.found + report.missing, "key"), Join(shown, "; "),
                   report.missing > std::ssize(shown) ? "; ..." : "");
  }
  reporter.Report(ToJson(report), summary);
  return report.missing > 0 ? kExitViolation : kExitOk;
}

}  // namespace

void AddGet(Commands& commands) {
  commands.push_back({.name = "get",
                      .summary = "Look rows up by their keys",
                      .examples = R"(  lakekey get lake/orders 1001 1002
  lakekey get lake/order_lines 1001,2 --columns sku,quantity
  lakekey get lake/customers --key email ada@example.com --format jsonl
  lakekey get lake/orders --keys wanted.csv -o found.parquet)",
                      .prepare = Prepare<GetOptions>(RunGet),
                      .report = "GetReport"});
}

}  // namespace lakekey::cli
