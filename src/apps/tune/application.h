#pragma once

// The model of a Spark application that is built from its event log, and the comparison of runs.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "apps/tune/settings.h"
#include "base/context.h"
#include "lakekey/tune.h"

namespace lakekey::tune {

/// What decides the number of partitions of a shuffle.
enum class Partitioning : std::uint8_t { kSetting, kCode, kSingle };

/// An exchange in a query's plan. Stages are tied to it by the metrics that they update.
struct Shuffle {
  Partitioning partitioning = Partitioning::kSetting;
  std::string columns;
  std::string reader;  ///< Such as "join" or "window". Empty if it is not known.
  std::int64_t size_metric = -1;
  std::int64_t read_metric = -1;
};

/// A side of a join that Spark could broadcast, and the side that would then need no shuffle.
struct JoinSides {
  Shuffle build;
  Shuffle probe;
};

struct QueryPlan {
  std::vector<Shuffle> shuffles;
  std::vector<JoinSides> joins;
};

struct Stage : SparkStage {
  std::int64_t query = -1;
  std::shared_ptr<const Settings> settings;
  bool is_streaming = false;
  bool feeds_broadcast = false;
  std::int64_t measured_tasks = 0;   ///< The tasks that succeeded.
  std::int64_t reading_tasks = 0;    ///< The successful tasks that read anything.
  std::int64_t largest_task_ms = 0;  ///< The time of the task that read most.
  std::int64_t core_ms = 0;          ///< How long its tasks held cores, from launch to finish.
  std::int64_t heap_failures = 0;
  std::int64_t container_failures = 0;  ///< Tasks lost when an executor was killed for its size.
  /// The estimated size of all results, if Spark stopped the job for exceeding maxResultSize.
  std::int64_t refused_result_bytes = 0;
  std::map<std::int64_t, std::int64_t> metrics;  ///< The query's shuffle metrics, by id.
  std::optional<Shuffle> shuffle;                ///< A shuffle that the stage reads.
};

struct Application {
  SparkRun run;
  Settings settings;  ///< At start-up.
  /// The values that queries ran with, where a session had set them.
  std::map<std::string, std::set<std::string>> session_settings;
  std::map<std::int64_t, Stage> stages;
  std::map<std::int64_t, QueryPlan> plans;  ///< The final plan of each query.
  bool is_databricks = false;
  bool broadcast_failed = false;  ///< A table was too large to broadcast.
  std::vector<std::string> warnings;
};

/// Reads a log in one pass, keeping only the tasks of running stages in memory.
Application ReadApplication(const Context& context, const std::string& log);

/// Compares the runs before and after a change. Reasons to doubt the verdict go to `warnings`.
TuneComparison Compare(const std::vector<Application>& before,
                       const std::vector<Application>& after, std::vector<std::string>& warnings);

/// The run of median time.
const Application& MedianRun(const std::vector<Application>& runs);

}  // namespace lakekey::tune
