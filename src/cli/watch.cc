#include "lakekey/watch.h"

#include <algorithm>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cli/commands.h"

namespace lakekey::cli {
namespace {

std::string Summary(const WatchReport& report) {
  std::string text;
  for (const WatchResult& alert : report.alerts) {
    text += alert.detail;
    text += alert.sample.empty() ? "\n" : Str(" For example: {}\n", alert.sample);
  }
  for (const WatchResult& broken : report.broken) {
    if (!Contains(report.alerts, broken.sequence, &WatchResult::sequence))
      text += Str("Still broken: {}\n", broken.detail);
  }
  for (const WatchFailure& failure : report.unreadable) {
    text += Str("Cannot check {}: {}\n", failure.table, failure.error);
    if (!failure.hint.empty()) text += Str("  hint: {}\n", failure.hint);
  }
  return text + Str("Checked {}. {}, {}, {}.\n", Counted(report.commits, "commit"),
                    Counted(report.tables, "table"), Counted(report.keys, "declaration"),
                    Counted(report.violations, "violation"));
}

int RunWatch(WatchOptions& options, Reporter& reporter) {
  options.on_listening = [&](int port) {
    if (reporter.is_embedded()) return;
    reporter.Report(Str(R"({{"port":{}}})", port),
                    Str("serving metrics on {} port {}\n", options.metrics_host, port));
  };
  options.on_look = [&](const WatchReport& look) {
    if (!reporter.ReportBatch(ToJson(look), Summary(look)))
      reporter.Report(ToJson(look), Summary(look));
  };
  const WatchReport report = Watch(options);
  if (options.once || reporter.is_embedded()) reporter.Report(ToJson(report), Summary(report));
  if (!options.once) return kExitOk;
  if (!report.holds) return kExitViolation;
  return report.complete ? kExitOk : kExitError;
}

}  // namespace

void AddWatch(Commands& commands) {
  commands.push_back({.name = "watch",
                      .summary = "Check each new commit in a lake, and alert when a key breaks",
                      .examples = R"(  lakekey watch lake --once
  lakekey watch s3://bucket/lake --notify "$WEBHOOK" --metrics-port 9464
  lakekey watch iceberg://prod.shop --repair --max-repair 1%)",
                      .prepare = Prepare<WatchOptions>(RunWatch),
                      .report = "WatchReport",
                      .has_batches = true});
}

}  // namespace lakekey::cli
