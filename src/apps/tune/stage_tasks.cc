#include "apps/tune/stage_tasks.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/ranges.h"

namespace lakekey::tune {
namespace {

void CountFailure(const Field& end, Stage& stage) {
  const std::string_view reason = TextOf(end["Reason"]);
  // The loser of a speculative pair ends in one of these ways.
  if (reason == "TaskKilled" || reason == "TaskCommitDenied") return;
  ++stage.failed_tasks;
  const std::string_view loss = TextOf(end["Loss Reason"]);
  if (Contains(TextOf(end["Class Name"]), "OutOfMemoryError") ||
      Contains(TextOf(end["Full Stack Trace"]), "OutOfMemoryError") || Contains(loss, "code 52") ||
      Contains(loss, "status: 52")) {
    ++stage.heap_failures;
  } else if (Contains(loss, "memory limits") || Contains(loss, "OOMKilled") ||
             Contains(loss, "container OOM")) {
    ++stage.container_failures;
  }
}

}  // namespace

void StageTasks::Add(const Field& event, Stage& stage) {
  const Field info = event["Task Info"];
  if (IsTrue(info["Speculative"])) ++stage.speculative_tasks;
  if (TextOf(event["Task End Reason"]["Reason"]) != "Success") {
    CountFailure(event["Task End Reason"], stage);
    return;
  }
  // A later attempt of a stage numbers its tasks anew. Spark names their partitions since 3.3.
  std::int64_t partition = -1;
  if (info["Partition ID"].get(partition) != simdjson::SUCCESS || partition < 0) {
    partition = NumberOf(info["Index"]);
  }
  if (stage.completed || !partitions_.insert(partition).second) return;

  const Field metrics = event["Task Metrics"];
  const Field read = metrics["Shuffle Read Metrics"];
  const std::int64_t shuffled =
      NumberOf(read["Remote Bytes Read"]) + NumberOf(read["Local Bytes Read"]);
  const std::int64_t input_bytes = NumberOf(metrics["Input Metrics"]["Bytes Read"]);
  const std::int64_t input_rows = NumberOf(metrics["Input Metrics"]["Records Read"]);
  const std::int64_t spilled = NumberOf(metrics["Disk Bytes Spilled"]);
  tasks_.push_back({.bytes = shuffled + input_bytes,
                    .rows = NumberOf(read["Total Records Read"]) + input_rows,
                    .ms = NumberOf(metrics["Executor Run Time"])});
  AddTo(stage.core_ms,
        std::max(tasks_.back().ms, NumberOf(info["Finish Time"]) - NumberOf(info["Launch Time"])));
  AddTo(stage.input_bytes, input_bytes);
  AddTo(stage.input_rows, input_rows);
  AddTo(stage.shuffle_read_bytes, shuffled);
  AddTo(stage.shuffle_write_bytes,
        NumberOf(metrics["Shuffle Write Metrics"]["Shuffle Bytes Written"]));
  AddTo(stage.disk_spill_bytes, spilled);
  AddTo(stage.memory_spill_bytes, NumberOf(metrics["Memory Bytes Spilled"]));
  AddTo(stage.gc_ms, NumberOf(metrics["JVM GC Time"]));
  if (TextOf(event["Task Type"]) == "ResultTask") {
    AddTo(stage.result_bytes, NumberOf(metrics["Result Size"]));
  }
  if (spilled > 0) ++stage.spilling_tasks;
  stage.peak_memory_bytes =
      std::max(stage.peak_memory_bytes, NumberOf(metrics["Peak Execution Memory"]));
}

// As a side effect, sorts the tasks by `measure`.
TaskSpread StageTasks::Spread(std::int64_t Task::* measure) {
  std::ranges::sort(tasks_, {}, measure);
  TaskSpread spread = {.median = tasks_[(tasks_.size() - 1) / 2].*measure,
                       .largest = tasks_.back().*measure};
  for (const Task& task : tasks_) AddTo(spread.total, task.*measure);
  return spread;
}

void StageTasks::Finish(Stage& stage) {
  if (tasks_.empty()) return;
  stage.measured_tasks = std::ssize(tasks_);
  stage.tasks = std::max(stage.tasks, stage.measured_tasks);
  stage.task_ms = Spread(&Task::ms);
  // The rows of a hot key compress well, and Python's RDDs count batches as rows, so both matter.
  for (const auto measure : {&Task::bytes, &Task::rows}) {
    const TaskSpread spread = Spread(measure);
    (measure == &Task::bytes ? stage.task_bytes : stage.task_rows) = spread;
    const auto first = std::ranges::upper_bound(tasks_, 0, {}, measure);
    const std::int64_t reading = tasks_.end() - first;
    if (reading == 0) continue;
    stage.reading_tasks = std::max(stage.reading_tasks, reading);
    const auto median = first[(reading - 1) / 2].*measure;
    const double skew =
        reading == 1 ? static_cast<double>(tasks_.size()) : Ratio(spread.largest, median);
    if (skew >= stage.skew) {
      stage.skew = skew;
      stage.largest_task_ms = tasks_.back().ms;
    }
  }
}

}  // namespace lakekey::tune
