#include "lakekey/tune.h"
#include "apps/tune/application.h"
#include "apps/tune/diagnosis.h"
#include "base/context.h"
#include "base/error.h"

namespace lakekey {

TuneReport Tune(const TuneOptions& options) {
  if (options.logs.empty()) {
    throw Error(ErrorKind::kUsage, "tune needs an event log", "name its file or folder");
  }
  const Context context(options.resources);
  TuneReport report;
  const auto read = [&](const std::vector<std::string>& logs) {
    std::vector<tune::Application> apps;
    for (const std::string& log : logs) {
      const tune::Application& app = apps.emplace_back(tune::ReadApplication(context, log));
      report.warnings.insert(report.warnings.end(), app.warnings.begin(), app.warnings.end());
      if (app.stages.empty() && !options.compare.empty()) {
        throw Error(ErrorKind::kBadInput, Str("{} ran no stages, so it cannot be compared", log),
                    "give the log of a run that did the work");
      }
    }
    return apps;
  };
  const auto before = read(options.logs);
  const auto after = read(options.compare);
  if (!after.empty()) report.comparison = tune::Compare(before, after, report.warnings);

  const bool is_kept = report.comparison && report.comparison->verdict == TuneVerdict::kKeep;
  const tune::Application& app = tune::MedianRun(is_kept ? after : before);
  report.run = app.run;
  for (const auto& [id, stage] : app.stages) report.stages.push_back(stage);
  report.findings = tune::Advise(app);
  if (app.is_databricks) {
    report.notes = {
        "On Databricks, spark.sql.shuffle.partitions=auto chooses the number for each query.",
        "Its adaptive execution switches to a broadcast below 30 MB, as set by "
        "spark.databricks.adaptive.autoBroadcastJoinThreshold.",
        "Serverless compute manages most settings itself, and accepts only a few."};
  }
  for (const std::string& warning : report.warnings) context.Warn(warning);
  return report;
}

}  // namespace lakekey
