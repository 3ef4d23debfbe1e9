#include "lakekey/forget.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/summary.h"

namespace lakekey::cli {
namespace {

Message UnblockSummary(const ForgetReport& report) {
  Message text = Str("{} {} to be written again.\n", report.dry_run ? "Would allow" : "Allowed",
                     Counted(report.keys, "key"));
  for (const ErasedTable& table : report.tables)
    text += Str("  {} then blocks {}.\n", table.table, Counted(table.blocked_keys, "key"));
  return report.dry_run ? text + Msg("Dry run: add `--apply` to do so.\n") : text;
}

Message ForgetSummary(const ForgetReport& report) {
  Message text =
      Str("{} {} of {} ({}).\n", report.dry_run ? "Would erase" : "Erased",
          Counted(report.erased_rows, "row"), Counted(report.keys, "key"), Join(report.key));
  if (report.tables.empty()) return text;
  Lines lines = {{"table", "role", "rows", "earlier copies", "files", "history lost"}};
  for (const ErasedTable& table : report.tables) {
    std::string history =
        table.versions_lost > 0 ? Counted(table.versions_lost, "version") : "none";
    if (table.history_since) history += Str(", since {}", *table.history_since);
    lines.push_back({table.table, table.role, Grouped(table.erased_rows),
                     Grouped(table.earlier_copies), Grouped(table.files), history});
  }
  text += Columns(lines);
  if (!report.remaining.empty()) {
    text += report.dry_run ? "It would not reach:\n" : "Remaining:\n";
  } else if (!report.dry_run) {
    text += "A search found no copy left in these tables.\n";
  }
  for (const Remainder& each : report.remaining)
    text += Str("  {}{}: {}\n", each.place, each.found ? " has a copy" : "", each.reason);
  text += Str("Not searched: {}.\n", Join(report.not_searched, "; "));
  return report.dry_run ? text + Msg("Dry run: add `--apply` to erase, which cannot be undone.\n")
                        : text;
}

int RunForget(ForgetOptions& options, Reporter& reporter) {
  const ForgetReport report = Forget(options);
  reporter.Report(ToJson(report), options.unblock ? UnblockSummary(report) : ForgetSummary(report));
  const bool has_copies = std::ranges::any_of(report.remaining, &Remainder::found);
  return has_copies && !report.dry_run ? kExitViolation : kExitOk;
}

}  // namespace

void AddForget(Commands& commands) {
  commands.push_back({.name = "forget",
                      .summary = "Erase keys, with every copy of their rows",
                      .examples = R"(  lakekey forget lake/customers 42 --lake lake
  lakekey forget lake/customers --keys requests.csv --lake lake --apply)",
                      .prepare = Prepare<ForgetOptions>(RunForget),
                      .report = "ForgetReport"});
}

}  // namespace lakekey::cli
