#include "apps/tune/application.h"

#include <algorithm>
#include <utility>

#include "apps/tune/event_log.h"
#include "apps/tune/plan.h"
#include "apps/tune/stage_tasks.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"

namespace lakekey::tune {
namespace {

// Parses "Total size of serialized results of 3 tasks (1.2 GiB) is bigger than ...".
std::int64_t RefusedResultBytes(std::string_view failure, std::int64_t tasks) {
  constexpr std::string_view kStart = "serialized results of ";
  const std::size_t at = failure.find(kStart);
  if (at == std::string_view::npos) return 0;
  const char* end = failure.data() + failure.size();
  const std::size_t open = std::min(failure.find('(', at), failure.size() - 1);
  double seen = 0;
  double size = 0;
  std::from_chars(failure.data() + at + kStart.size(), end, seen);
  const std::string_view unit = Trim({std::from_chars(&failure[open] + 1, end, size).ptr, end});
  const std::size_t power = std::string_view("BKMGT").find(unit.substr(0, 1));
  if (power > 4 || !(seen >= 1) || !(size > 0)) return 0;
  size *= static_cast<double>(std::int64_t{1} << (10 * power));
  return static_cast<std::int64_t>(
      std::min(size * std::max(1.0, static_cast<double>(tasks) / seen), 1e15));
}

class Listener {
 public:
  void OnEvent(const Field& event) {
    std::string_view type = TextOf(event["Event"]);
    type.remove_prefix(type.rfind('.') + 1);
    if (type == "SparkListenerTaskEnd") return EndTask(event);
    if (type == "SparkListenerStageSubmitted") return DescribeStage(event["Stage Info"]);
    if (type == "SparkListenerStageCompleted") return EndStage(event["Stage Info"]);
    if (type == "SparkListenerJobStart") return StartJob(event);
    if (type == "SparkListenerJobEnd") return EndJob(event);
    if (type == "SparkListenerSQLExecutionStart") return StartQuery(event);
    if (type == "SparkListenerSQLAdaptiveExecutionUpdate") return ReplacePlan(event);
    if (type == "SparkListenerSQLExecutionEnd") return EndQuery(event);
    if (type == "SparkListenerEnvironmentUpdate") return Configure(event);
    if (type == "SparkListenerExecutorAdded" || type == "SparkListenerExecutorRemoved") {
      return ResizeExecutor(event);
    }
    if (type == "SparkListenerApplicationStart") app_.run.application = TextOf(event["App Name"]);
    if (type == "DBCEventLoggingListenerMetadata") app_.is_databricks = true;
    if (const auto version = TextOf(event["Spark Version"]); !version.empty()) {
      app_.run.spark_version = version;
    }
  }

  Application Finish(const std::string& log) && {
    SparkRun& run = app_.run;
    run.log = log;
    for (auto& [id, tasks] : running_) tasks.Finish(app_.stages.at(id));
    for (const auto& [id, start] : stage_starts_)
      app_.stages.at(id).seconds += Ratio(now_ms_ - start, 1000);
    for (auto& [id, stage] : app_.stages) {
      AddTo(run.input_bytes, stage.input_bytes);
      AddTo(run.input_rows, stage.input_rows);
      AddTo(run.shuffle_bytes, stage.shuffle_write_bytes);
      AddTo(run.disk_spill_bytes, stage.disk_spill_bytes);
    }
    for (const auto& [id, job] : jobs_) spans_.emplace_back(job.start_ms, now_ms_);
    if (!jobs_.empty()) {
      app_.warnings.push_back(Str("{} ends with {} still running, so its figures are partial", log,
                                  Counted(std::ssize(jobs_), "job")));
    }
    run.failed_jobs += std::ssize(jobs_) + std::ssize(failed_queries_);
    std::ranges::sort(spans_);
    std::int64_t reached_ms = 0;
    std::int64_t busy_ms = 0;
    for (const auto& [start, end] : spans_) {
      if (start == 0 || end <= std::max(start, reached_ms)) continue;
      busy_ms += end - std::max(start, reached_ms);
      reached_ms = end;
    }
    run.seconds = Ratio(busy_ms, 1000);
    const auto count = [&](const char* name) {
      return std::clamp<std::int64_t>(app_.settings.Amount(name).value_or(1), 1, 1 << 20);
    };
    if (run.cores == 0)
      run.cores = count("spark.executor.instances") * count("spark.executor.cores");
    run.cores = std::max<std::int64_t>(1, run.cores / count("spark.task.cpus"));
    return std::move(app_);
  }

 private:
  struct Job {
    std::int64_t start_ms = 0;
    std::vector<std::int64_t> stages;
    Stage stage_template;  // What its stages have in common.
  };
  struct Query {
    std::int64_t start_ms = 0;
    Settings changes;
  };

  std::int64_t Time(const Field& field) {
    now_ms_ = std::max(now_ms_, NumberOf(field));
    return NumberOf(field);
  }

  void Configure(const Field& event) {
    ForEachProperty(event["Spark Properties"], [&](std::string_view name, std::string_view value) {
      app_.settings.values[std::string(name)] = value;
      app_.is_databricks |= name.starts_with("spark.databricks.clusterUsageTags.");
    });
    shared_settings_.clear();
  }

  void ResizeExecutor(const Field& event) {
    std::int64_t& cores = executor_cores_[std::string(TextOf(event["Executor ID"]))];
    live_cores_ -= cores;
    cores = std::min<std::int64_t>(NumberOf(event["Executor Info"]["Total Cores"]), 1 << 20);
    live_cores_ += cores;
    app_.run.cores = std::max(app_.run.cores, live_cores_);
  }

  // Jobs with the same changes share one copy.
  std::shared_ptr<const Settings> SettingsWith(const Settings& changes) {
    auto& shared = shared_settings_[changes.values];
    if (!shared) {
      Settings all = app_.settings;
      for (const auto& [name, value] : changes.values) {
        all.values[name] = value;
        app_.session_settings[name].insert(value);
      }
      shared = std::make_shared<const Settings>(std::move(all));
    }
    return shared;
  }

  void StartQuery(const Field& event) {
    Query& query = queries_[NumberOf(event["executionId"])];
    query.start_ms = Time(event["time"]);
    ForEachProperty(event["modifiedConfigs"], [&](std::string_view name, std::string_view value) {
      if (!IsRunSpecific(name)) query.changes.values[std::string(name)] = value;
    });
    ReplacePlan(event);
  }

  void ReplacePlan(const Field& event) {
    app_.plans[NumberOf(event["executionId"])] = ReadPlan(event["sparkPlanInfo"]);
  }

  void EndQuery(const Field& event) {
    const auto query = queries_.extract(NumberOf(event["executionId"]));
    if (query.empty()) return;
    spans_.emplace_back(query.mapped().start_ms, Time(event["time"]));
    const std::string_view error = TextOf(event["errorMessage"]);
    if (IsFailure(error)) failed_queries_.insert(query.key());
    app_.broadcast_failed |= Contains(error, "Not enough memory to build and broadcast") ||
                             Contains(error, "Cannot broadcast the table");
  }

  // Adaptive execution cancels the jobs that a new plan does not need.
  static bool IsFailure(std::string_view message) {
    return !message.empty() && !Contains(message.substr(0, message.find('\n')), " cancelled");
  }

  void StartJob(const Field& event) {
    const Field properties = event["Properties"];
    Job job = {.start_ms = Time(event["Submission Time"])};
    Settings changes;
    if (const Field query = properties["spark.sql.execution.id"]; query.error() == 0) {
      job.stage_template.query = NumberOf(query);
      job.stage_template.is_sql = true;
      if (queries_.contains(job.stage_template.query))
        changes = queries_.at(job.stage_template.query).changes;
    }
    // Before 3.3 a query does not list its settings, but its jobs carry them among other things.
    ForEachProperty(properties, [&](std::string_view name, std::string_view value) {
      if (name.starts_with("spark.sql.adaptive.") || name.starts_with("spark.sql.files.") ||
          name == "spark.sql.shuffle.partitions" || name.ends_with("BroadcastJoinThreshold")) {
        changes.values[std::string(name)] = value;
      }
      job.stage_template.feeds_broadcast |=
          name.starts_with("spark.job.") && Contains(value, "broadcast exchange (runId");
      job.stage_template.is_streaming |= name == "sql.streaming.queryId";
    });
    job.stage_template.settings = SettingsWith(changes);
    ForEachItem(event["Stage IDs"], [&](const Field& id) { job.stages.push_back(NumberOf(id)); });
    std::ranges::sort(job.stages);
    jobs_[NumberOf(event["Job ID"])] = std::move(job);
  }

  void EndJob(const Field& event) {
    const auto job = jobs_.extract(NumberOf(event["Job ID"]));
    if (job.empty()) return;
    spans_.emplace_back(job.mapped().start_ms, Time(event["Completion Time"]));
    if (!IsFailure(TextOf(event["Job Result"]["Exception"]["Message"]))) return;
    if (const std::int64_t query = job.mapped().stage_template.query; query >= 0) {
      failed_queries_.insert(query);
    } else {
      ++app_.run.failed_jobs;
    }
  }

  Stage& StageOf(const Field& number) {
    const std::int64_t id = NumberOf(number);
    const auto [found, is_new] = app_.stages.try_emplace(id);
    Stage& stage = found->second;
    if (!is_new) return stage;
    const auto job = std::ranges::find_if(jobs_, [&](const auto& entry) {
      return std::ranges::binary_search(entry.second.stages, id);
    });
    stage = job == jobs_.end() ? Stage{.settings = SettingsWith({})} : job->second.stage_template;
    stage.id = id;
    return stage;
  }

  void DescribeStage(const Field& info) {
    Stage& stage = StageOf(info["Stage ID"]);
    stage.name = TextOf(info["Stage Name"]);
    // A stage that Spark starts from an internal thread is named after that thread's pool.
    if (stage.name.starts_with("$anonfun$") && stage.query >= 0) {
      stage.name = Str("part of query {}", stage.query);
    }
    stage.tasks = std::max(stage.tasks, NumberOf(info["Number of Tasks"]));
    if (const auto start = Time(info["Submission Time"]); start > 0)
      stage_starts_[stage.id] = start;
    // A DataFrame can be made of an RDD, and the other way round, so the kind of shuffle decides.
    ForEachItem(info["RDD Info"], [&](const Field& rdd) {
      const std::string_view name = TextOf(rdd["Name"]);
      if (name == "ShuffledRowRDD") stage.is_sql = true;
      if (name == "ShuffledRDD" || name == "CoGroupedRDD") stage.is_sql = false;
    });
  }

  void EndTask(const Field& event) {
    Stage& stage = StageOf(event["Stage ID"]);
    running_[stage.id].Add(event, stage);
    Time(event["Task Info"]["Finish Time"]);
  }

  void EndStage(const Field& info) {
    DescribeStage(info);
    Stage& stage = StageOf(info["Stage ID"]);
    const std::int64_t end_ms = Time(info["Completion Time"]);
    if (const auto start = stage_starts_.extract(stage.id); start && end_ms > start.mapped()) {
      stage.seconds += Ratio(end_ms - start.mapped(), 1000);
      spans_.emplace_back(start.mapped(), end_ms);
    }
    LinkToPlan(info["Accumulables"], stage);
    if (const std::string_view failure = TextOf(info["Failure Reason"]); !failure.empty()) {
      stage.refused_result_bytes = RefusedResultBytes(failure, stage.tasks);
      if (stage.heap_failures == 0 && Contains(failure, "OutOfMemoryError"))
        stage.heap_failures = 1;
      return;
    }
    if (auto tasks = running_.extract(stage.id)) tasks.mapped().Finish(stage);
    stage.completed = true;
  }

  void LinkToPlan(const Field& accumulables, Stage& stage) {
    const auto plan = app_.plans.find(stage.query);
    if (plan == app_.plans.end()) return;
    ForEachItem(accumulables, [&](const Field& metric) {
      const std::int64_t id = NumberOf(metric["ID"]);
      const std::int64_t value = NumberOf(metric["Value"]);
      for (const Shuffle& shuffle : plan->second.shuffles) {
        if (value == 0 || (id != shuffle.size_metric && id != shuffle.read_metric)) continue;
        stage.metrics[id] = value;
        if (id == shuffle.read_metric) stage.shuffle = shuffle;
      }
    });
  }

  Application app_;
  std::map<std::int64_t, Job> jobs_;  // These four hold only what has not ended.
  std::map<std::int64_t, Query> queries_;
  std::map<std::int64_t, StageTasks> running_;
  std::map<std::int64_t, std::int64_t> stage_starts_;
  std::set<std::int64_t> failed_queries_;
  std::map<std::map<std::string, std::string>, std::shared_ptr<const Settings>> shared_settings_;
  std::map<std::string, std::int64_t> executor_cores_;
  std::int64_t live_cores_ = 0;
  std::vector<std::pair<std::int64_t, std::int64_t>> spans_;
  std::int64_t now_ms_ = 0;
};

}  // namespace

Application ReadApplication(const Context& context, const std::string& log) {
  Listener listener;
  bool has_events = false;
  const std::vector<std::string> warnings = ReadEvents(context, log, [&](const Field& event) {
    has_events = true;
    listener.OnEvent(event);
  });
  if (!has_events) {
    throw Error(ErrorKind::kBadInput, Str("{} holds no Spark events", log),
                "a running application buffers its log: try again once a job has ended");
  }
  Application app = std::move(listener).Finish(log);
  app.warnings.insert(app.warnings.begin(), warnings.begin(), warnings.end());
  return app;
}

}  // namespace lakekey::tune
