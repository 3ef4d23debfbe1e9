#include <algorithm>
#include <cmath>

#include "apps/tune/diagnosis.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace lakekey::tune {
namespace {

constexpr const char* kDriverMemory = "spark.driver.memory";
constexpr const char* kExecutorMemory = "spark.executor.memory";

std::int64_t HeapBytes(const Application& app, const char* setting) {
  return std::max(app.settings.Amount(setting, kMiB).value_or(kGiB), kMiB);
}

Diagnosis KilledExecutors(const Application& app, const Stage& stage) {
  constexpr const char* kOverhead = "spark.executor.memoryOverhead";
  Diagnosis killed = {
      {.symptom = "executor_killed",
       .evidence = Str("Stage {} lost {} when executors were killed for their use of memory.",
                       stage.id, Counted(stage.container_failures, "task")),
       .advice = "Python workers and native buffers live outside the heap, in the overhead.",
       .stages = {stage.id}}};
  killed.is_failure = true;
  const std::int64_t overhead =
      app.settings.Amount(kOverhead, kMiB)
          .value_or(std::max(HeapBytes(app, kExecutorMemory) / 10, 384 * kMiB));
  RecommendSetting(kOverhead, std::max<std::int64_t>(1, DivideUp(2 * overhead, kGiB)), killed, "g");
  return killed;
}

Diagnosis GarbageCollection(const Application& app, const Stage& stage) {
  const double share = std::min(1.0, Ratio(stage.gc_ms, stage.task_ms.total));
  Diagnosis gc = {{.symptom = "garbage_collection",
                   .evidence = Str("The tasks of stage {} spent {:.0f}% of their time collecting "
                                   "garbage.",
                                   stage.id, 100 * share),
                   .stages = {stage.id}},
                  OwnSeconds(app, stage) * share};
  RecommendMoreMemory(app, 2, gc);
  return gc;
}

void DiagnoseCollect(const Application& app, const Stage& stage, Diagnoses& found) {
  constexpr const char* kMaxResult = "spark.driver.maxResultSize";
  // Results are compressed, and grow several times over as the driver turns them into objects.
  constexpr std::int64_t kHeapPerByte = 10;
  // Every task sends a few kilobytes of metrics with its result.
  constexpr std::int64_t kMinBytesPerTask = 16'000;
  const std::int64_t limit = app.settings.Amount(kMaxResult).value_or(kGiB);
  const std::int64_t heap = HeapBytes(app, kDriverMemory);
  const std::int64_t bytes = std::max(stage.result_bytes, stage.refused_result_bytes);
  const bool was_refused = stage.refused_result_bytes > 0;
  const bool strains_heap = bytes * kHeapPerByte > heap;
  const bool nears_limit = limit > 0 && bytes > limit / 2;
  if (!was_refused && (stage.feeds_broadcast || !(strains_heap || nears_limit) ||
                       Ratio(bytes, stage.tasks) < kMinBytesPerTask)) {
    return;
  }
  Diagnosis collect = {
      {.symptom = "large_collect",
       .evidence = Str("Stage {} {} {} to the driver, which has {} of heap{}.", stage.id,
                       was_refused ? "failed as it tried to send about" : "sent", ByteSize(bytes),
                       ByteSize(heap), limit > 0 ? Str(" and accepts {}", ByteSize(limit)) : ""),
       .advice = "Avoid collect() and toPandas() if you can: write the result from the executors, "
                 "or aggregate it first.",
       .stages = {stage.id}},
      OwnSeconds(app, stage) / 2};
  collect.is_failure = was_refused;
  collect.is_risk = true;
  if (was_refused || !strains_heap) {
    RecommendSetting(kMaxResult, DivideUp(3 * bytes, kMiB), collect, "m");
  } else {
    RecommendSetting(kDriverMemory, DivideUp(bytes * kHeapPerByte, kGiB), collect, "g");
  }
  found.push_back(collect);
}

}  // namespace

void RecommendMoreMemory(const Application& app, double factor, Diagnosis& diagnosis) {
  const std::string master = app.settings.Text("spark.master");
  const bool is_local = master == "local" || master.starts_with("local[");
  const char* setting = is_local ? kDriverMemory : kExecutorMemory;
  const std::int64_t heap = HeapBytes(app, setting);
  RecommendSetting(setting, DivideUp(heap * std::llround(std::min(factor, 4.0)), kGiB), diagnosis,
                   "g");
  diagnosis.finding.advice =
      is_local ? Str("In local mode the tasks share the driver's heap of {}.", ByteSize(heap))
               : Str("An executor's tasks share its heap of {}. Fewer cores for each executor "
                     "would also give a task more.",
                     ByteSize(heap));
}

void DiagnoseMemory(const Application& app, Diagnoses& found) {
  for (const auto& [id, stage] : app.stages) {
    if (stage.container_failures > 0) found.push_back(KilledExecutors(app, stage));
    if (stage.gc_ms >= 10'000 && stage.gc_ms >= stage.task_ms.total / 5) {
      found.push_back(GarbageCollection(app, stage));
    }
    DiagnoseCollect(app, stage, found);
  }
}

}  // namespace lakekey::tune
