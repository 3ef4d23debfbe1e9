#include "lakekey/delete.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/summary.h"

namespace lakekey::cli {
namespace {

std::string DeleteSummary(const DeleteOptions& options, const DeleteReport& report) {
  if (report.skipped) return DescribeSkip(options.table, *options.step);
  std::string text =
      Str("{} {} from {} by key ({}).\n", report.dry_run ? "Would delete" : "Deleted",
          Counted(report.deleted, "row"), options.table, Join(report.key));
  if (report.missing > 0) text += Str("Not found: {}.\n", Counted(report.missing, "key"));
  text +=
      DescribeChildren(report.dry_run ? "It would also delete" : "Also deleted", report.children);
  if (report.dry_run) {
    return text + Str("It would rewrite {} of data files.\nDry run: nothing was written.\n",
                      ByteSize(report.bytes_to_rewrite));
  }
  if (!report.committed) return text + "Nothing changed, so nothing was committed.\n";
  return text + Str("Committed version {} ({}).\n", report.version, ByteSize(report.bytes_written));
}

}  // namespace

void AddDelete(Commands& commands) {
  commands.push_back({.name = "delete",
                      .summary = "Delete rows by key, and leave no orphans",
                      .examples = R"(  lakekey delete lake/orders 1001 1002
  lakekey delete lake/order_lines 1001,1 1001,2
  lakekey delete lake/customers --keys closed.csv --cascade --dry-run)",
                      .prepare = Prepare(Delete, DeleteSummary),
                      .report = "DeleteReport"});
}

}  // namespace lakekey::cli
