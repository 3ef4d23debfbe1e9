#include "query/explanation.h"

#include "base/error.h"
#include "base/text.h"

namespace lakekey::query {

std::string Explanation(const QueryReport& report) {
  std::string text;
  for (const ScanReport& scan : report.scans) {
    text += Str("Reads {}{}: {} of {}\n", scan.table,
                scan.version ? Str(" at version {}", *scan.version) : "", Grouped(scan.files_read),
                Counted(scan.files, "file"));
  }
  for (const JoinReport& join : report.joins) {
    text += Str("Join {}\n  {}: {}\n", join.join, join.cardinality, join.proof);
  }
  for (const std::string& rewrite : report.rewrites) text += Str("Rewrite: {}\n", rewrite);
  if (report.fixed_sql) return Str("{}Fixed SQL:\n{}\n", text, *report.fixed_sql);
  return report.rewrites.empty() ? text + "No rewrites.\n" : text;
}

}  // namespace lakekey::query
