#include "lakekey/tune.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/summary.h"

namespace lakekey::cli {
namespace {

Message StageTable(std::vector<SparkStage> stages) {
  constexpr std::size_t kShown = 15;
  const std::size_t all = stages.size();
  std::ranges::stable_sort(stages, std::greater(), &SparkStage::seconds);
  stages.resize(std::min(all, kShown));
  std::ranges::sort(stages, {}, &SparkStage::id);
  const auto size = [](std::int64_t bytes) { return bytes == 0 ? "-" : ByteSize(bytes); };
  Lines rows = {
      {"stage", "seconds", "tasks", "read", "median task", "largest", "skew", "spill", "name"}};
  for (const SparkStage& stage : stages) {
    rows.push_back({std::to_string(stage.id), Str("{:.1f}", stage.seconds), Grouped(stage.tasks),
                    size(stage.task_bytes.total), size(stage.task_bytes.median),
                    size(stage.task_bytes.largest), Str("{:.1f}", stage.skew),
                    size(stage.disk_spill_bytes),
                    Describe(Cell{stage.name}) + (stage.completed ? "" : " (not completed)")});
  }
  return Columns(rows) +
         (all > kShown ? Msg("These are the {} longest; `--json` has all.\n", kShown) : "");
}

std::string ComparisonSummary(const TuneComparison& comparison) {
  Lines rows = {{"setting", "before", "after"}};
  for (const SettingChange& change : comparison.settings) {
    rows.push_back({change.setting, change.before.value_or("-"), change.after.value_or("-")});
  }
  std::string verdict(ToString(comparison.verdict));
  std::ranges::replace(verdict, '_', ' ');
  return Str("Verdict: {}. {}\n{}\n", verdict, comparison.reason,
             comparison.settings.empty() ? "No setting differs.\n" : Columns(rows));
}

Message AdviceSummary(const TuneReport& report) {
  Message text;
  for (const TuneFinding& finding : report.findings) {
    text += Str("{}: {}\n  {}\n  {}\n", text.empty() ? "Change one thing" : "Later, if it remains",
                finding.setting.empty() ? "the job's code" : finding.setting + "=" + finding.value,
                finding.evidence, finding.advice);
  }
  if (report.findings.empty()) {
    text = report.run.failed_jobs > 0 ? "The log shows no cause that a setting would cure.\n"
                                      : "Nothing to change.\n";
  } else if (!report.comparison) {
    text += Msg("Then run it again: `lakekey tune {} --compare NEW_LOG`\n", report.run.log);
  }
  for (const std::string& note : report.notes) text += note + "\n";
  return text;
}

Message TuneSummary(const TuneOptions& /*options*/, const TuneReport& report) {
  const SparkRun& run = report.run;
  const std::string comparison = report.comparison ? ComparisonSummary(*report.comparison) : "";
  if (report.stages.empty()) return Str("{} ran no stages.\n", run.log);
  return Msg("{}{} ran {} in {} s on {}{}.\n{}{}", comparison, run.log,
             Counted(std::ssize(report.stages), "stage"), Str("{:.1f}", run.seconds),
             Counted(run.cores, "core"),
             run.failed_jobs > 0
                 ? Str(", and {} failed or did not end", Counted(run.failed_jobs, "job"))
                 : "",
             StageTable(report.stages), AdviceSummary(report));
}

}  // namespace

void AddTune(Commands& commands) {
  commands.push_back({.name = "tune",
                      .summary = "Diagnose a Spark job, and name one setting to change",
                      .examples = R"(  lakekey tune spark-events/eventlog_v2_app-0042
  lakekey tune before/ --compare after/
  lakekey tune old-1 old-2 old-3 --compare new-1 --compare new-2 --compare new-3)",
                      .prepare = Prepare(Tune, TuneSummary),
                      .report = "TuneReport"});
}

}  // namespace lakekey::cli
