#include "lakekey/sync.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/summary.h"

namespace lakekey::cli {
namespace {

std::string Summary(const SyncReport& report) {
  const std::string version = report.version ? Str(" version {}", *report.version) : "";
  const std::string rows = Counted(report.rows, "row");
  std::string text;
  if (report.method == SyncMethod::kLoad) {
    text = Str("{} {}{}{}: {}, primary key ({}).", report.created ? "Created" : "Reloaded",
               report.table, report.version ? " at" : "", version, rows, Join(report.key));
  } else if (report.method == SyncMethod::kNone) {
    text = Str("{} is at{} already: {}.", report.table, version, rows);
  } else {
    text = Str("Synced {}{}{}: {} upserted, {} deleted, {} in all.", report.table,
               report.version ? " to" : "", version, Grouped(report.upserted),
               Grouped(report.deleted), rows);
  }
  if (!report.added_columns.empty()) text += Str(" Added {}.", Join(report.added_columns));
  if (report.null_key_rows > 0) {
    text += Str(" Left out {} with a NULL key.", Counted(report.null_key_rows, "row"));
  }
  return text;
}

Message Summary(const VerifySyncReport& report) {
  const std::string source = report.version ? Str("version {}", *report.version) : "the source";
  Message text =
      report.matches()
          ? Str("{} matches {}: {}.\n", report.table, source, Counted(report.rows, "row"))
          : Str("{} differs from {}: {} missing, {} extra, {} different.\n", report.table, source,
                Grouped(report.missing), Grouped(report.extra), Grouped(report.different));
  if (!report.matches()) {
    Lines lines = {report.key};
    for (const SyncDifference& example : report.examples) {
      lines.emplace_back();
      for (const Cell& cell : example.key) lines.back().push_back(Describe(cell));
      lines.back().push_back(example.kind);
    }
    text += Columns(lines) + Msg("To fix it, sync with `--mode snapshot --online`.\n");
  }
  if (report.latest_version && report.latest_version != report.version) {
    text += Str("The source has moved on to version {}.\n", *report.latest_version);
  }
  return text;
}

int RunVerifySync(SyncOptions& options, Reporter& reporter) {
  const VerifySyncReport report = VerifySync(options);
  reporter.Report(ToJson(report), Summary(report));
  return report.matches() ? kExitOk : kExitViolation;
}

struct SyncArguments : SyncOptions {
  bool verify = false;

  void Define(OptionSet& set) {
    SyncOptions::Define(set);
    set.Section("Options");
    set.Flag("--verify", "Only compare the table with the version that it holds", verify)
        .ShellOnly();
  }
};

int RunSync(SyncArguments& options, Reporter& reporter) {
  if (options.verify) return RunVerifySync(options, reporter);
  options.on_round = [&](const SyncReport& round) {
    const std::string summary = Summary(round) + "\n";
    if (!reporter.ReportBatch(ToJson(round), summary)) reporter.Report(ToJson(round), summary);
  };
  const SyncReport report = Sync(options);
  if (options.mode != SyncMode::kContinuous || reporter.is_embedded())
    reporter.Report(ToJson(report), Summary(report) + "\n");
  return kExitOk;
}

}  // namespace

void AddSync(Commands& commands) {
  commands.push_back(
      {.name = "sync",
       .summary = "Serve one row per key from a Postgres table",
       .examples =
           R"(  lakekey sync lake/orders --to postgresql://app@db/shop --table orders --key order_id --latest updated_at
  lakekey sync lake/orders --to postgresql://app@db/shop --table orders --mode continuous
  lakekey sync lake/orders --to postgresql://app@db/shop --table orders --verify)",
       .prepare = Prepare<SyncArguments>(RunSync),
       .report = "SyncReport",
       .has_batches = true});
  commands.push_back({.name = "verify_sync",
                      .summary = "Compare a Postgres table with the version that it was synced to",
                      .prepare = Prepare<SyncOptions>(RunVerifySync),
                      .report = "VerifySyncReport",
                      .is_in_shell = false});
}

}  // namespace lakekey::cli
