#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakekey/options.h"
#include "lakekey/report.h"

namespace lakekey {

struct TuneOptions {
  /// Runs of one Spark application. Each is an event log's file, or a folder that holds one log.
  std::vector<std::string> logs;
  std::vector<std::string> compare;  ///< Runs after a change, to be judged against `logs`.
  Resources resources;

  void Define(auto& set) {
    set.Arguments("EVENTLOG", "A run's event log: a file, or a folder that holds one log", logs)
        .Keyword("event_logs");
    set.Repeated("--compare", "EVENTLOG", "A run after a change. Repeat it for each such run",
                 compare)
        .AsPath();
  }
};

/// One measure of a stage's tasks.
struct TaskSpread {
  std::int64_t total = 0;
  std::int64_t median = 0;
  std::int64_t largest = 0;
};

/// All attempts of a stage. A partition counts once, by its first task that succeeded.
struct SparkStage {
  std::int64_t id = 0;
  std::string name;
  bool is_sql = false;  ///< Or else of RDDs.
  bool completed = false;
  double seconds = 0;
  std::int64_t tasks = 0;
  std::int64_t failed_tasks = 0;  ///< Attempts that failed. Those that Spark killed do not count.
  std::int64_t speculative_tasks = 0;
  std::int64_t spilling_tasks = 0;
  TaskSpread task_bytes;  ///< Read from the input and from shuffles.
  TaskSpread task_rows;
  TaskSpread task_ms;
  /// The largest task over the median of the others that read anything, in bytes or in rows.
  double skew = 1;
  std::int64_t input_bytes = 0;
  std::int64_t input_rows = 0;
  std::int64_t shuffle_read_bytes = 0;
  std::int64_t shuffle_write_bytes = 0;
  std::int64_t disk_spill_bytes = 0;
  std::int64_t memory_spill_bytes = 0;  ///< The same data, at its size in memory.
  std::int64_t peak_memory_bytes = 0;   ///< Of one task.
  std::int64_t result_bytes = 0;        ///< Sent to the driver as a job's result.
  std::int64_t gc_ms = 0;
};

struct TuneFinding {
  std::string symptom;  ///< A name such as "spill". docs/tune.md lists them.
  std::string evidence;
  std::string advice;
  std::string setting;  ///< Empty if the cure is in the job's code.
  std::string value;    ///< As Spark's configuration takes it.
  std::vector<std::int64_t> stages;
};

struct SparkRun {
  std::string log;
  std::string application;
  std::string spark_version;
  double seconds = 0;  ///< While any job or query ran.
  std::int64_t cores = 0;
  std::int64_t input_bytes = 0;
  std::int64_t input_rows = 0;
  std::int64_t shuffle_bytes = 0;
  std::int64_t disk_spill_bytes = 0;
  std::int64_t failed_jobs = 0;  ///< Jobs and queries that failed, or that had not ended.
};

/// A value that may be a secret is "(hidden)".
struct SettingChange {
  std::string setting;
  std::optional<std::string> before;  ///< Nothing if it was not set.
  std::optional<std::string> after;
};

enum class TuneVerdict : std::uint8_t { kKeep, kRevert, kWithinNoise };

/// "keep", "revert" or "within_noise".
std::string_view ToString(TuneVerdict verdict);

struct TuneComparison {
  TuneVerdict verdict = TuneVerdict::kWithinNoise;
  std::string reason;
  std::vector<SparkRun> before;
  std::vector<SparkRun> after;
  double seconds_before = 0;  ///< The median.
  double seconds_after = 0;
  std::vector<SettingChange> settings;
  bool input_changed = false;
};

struct TuneReport {
  /// What the stages and findings describe: the run of median time among `logs`, or among those
  /// after a change that is to be kept.
  SparkRun run;
  std::vector<SparkStage> stages;
  std::vector<TuneFinding> findings;  ///< The most valuable first, which is the one to apply.
  std::vector<std::string> notes;     ///< What is different on Databricks.
  std::optional<TuneComparison> comparison;
  std::vector<std::string> warnings;
};

/// Reads each log once, from start to end, and says what to change.
TuneReport Tune(const TuneOptions& options);

std::string ToJson(const TuneReport& report);

}  // namespace lakekey
