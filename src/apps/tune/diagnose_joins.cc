#include <algorithm>
#include <bit>

#include "apps/tune/diagnosis.h"
#include "base/error.h"
#include "base/text.h"

namespace lakekey::tune {
namespace {

constexpr const char* kThreshold = "spark.sql.autoBroadcastJoinThreshold";
constexpr const char* kAdaptiveThreshold = "spark.sql.adaptive.autoBroadcastJoinThreshold";

// A broadcast table is built on the driver and held by every executor, as a larger hash table.
std::int64_t LargestBroadcast(const Application& app) {
  const auto heap = app.settings.Amount("spark.driver.memory", kMiB);
  return std::min(200 * kMiB, heap.value_or(kGiB) / 10);
}

Diagnosis MissedBroadcast(const Application& app, const JoinSides& join, const Stage& build,
                          const Stage& probe, const Stage& joiner) {
  const std::int64_t bytes = build.metrics.at(join.build.size_metric);
  Diagnosis missed = {
      {.symptom = "missed_broadcast",
       .evidence = Str("Stage {} joined {} to only {}{}, after a shuffle of both.", joiner.id,
                       ByteSize(probe.metrics.at(join.probe.size_metric)), ByteSize(bytes),
                       join.probe.columns.empty() ? "" : " by " + join.probe.columns),
       .stages = {build.id, probe.id, joiner.id}},
      (OwnSeconds(app, probe) + OwnSeconds(app, joiner)) / 2};
  const Settings& settings = *joiner.settings;
  const std::int64_t wanted =
      std::max<std::int64_t>(10 * kMiB, std::bit_ceil<std::uint64_t>(bytes + (bytes / 4)));
  const std::int64_t threshold = settings.Amount(kThreshold).value_or(10 * kMiB);
  const std::string hint = "broadcast(small), or /*+ BROADCAST(small) */ in SQL";
  if (threshold < bytes) {
    RecommendSetting(kThreshold, wanted, missed);
    missed.finding.advice =
        "A broadcast of the small side spares the large one its shuffle. If "
        "Spark overestimates the small side, use a hint: " +
        hint + ".";
  } else if (IsAdaptive(app, joiner) &&
             settings.Amount(kAdaptiveThreshold).value_or(bytes) < bytes) {
    RecommendSetting(kAdaptiveThreshold, wanted, missed);
    missed.finding.advice =
        "Spark could then switch to a broadcast once it knows the size. A hint "
        "would spare the shuffle too: " +
        hint + ".";
  } else {
    missed.finding.advice =
        "The small side could be broadcast, but Spark overestimated it, or a hint "
        "chose this join. Ask for it with " +
        hint + ".";
  }
  return missed;
}

}  // namespace

void DiagnoseJoins(const Application& app, Diagnoses& found) {
  std::map<std::int64_t, const Stage*> by_metric;
  for (const auto& [id, stage] : app.stages) {
    for (const auto& [metric, value] : stage.metrics) {
      if (stage.completed) by_metric[metric] = &stage;
    }
  }
  for (const auto& [query, plan] : app.plans) {
    for (const JoinSides& join : plan.joins) {
      const Stage* build = by_metric[join.build.size_metric];
      const Stage* probe = by_metric[join.probe.size_metric];
      const Stage* joiner = by_metric[join.probe.read_metric];
      if (build == nullptr || probe == nullptr || joiner == nullptr) continue;
      const std::int64_t small = build->metrics.at(join.build.size_metric);
      const std::int64_t large = probe->metrics.at(join.probe.size_metric);
      if (small <= LargestBroadcast(app) && large >= std::max(5 * small, 10 * kMiB)) {
        found.push_back(MissedBroadcast(app, join, *build, *probe, *joiner));
      }
    }
  }
  if (!app.broadcast_failed) return;
  found.push_back({.finding = {.symptom = "large_broadcast",
                               .evidence = "A query failed because a table was too large to "
                                           "broadcast.",
                               .advice = "This turns automatic broadcasts off. If a hint asked for "
                                         "the broadcast, remove the hint instead.",
                               .setting = kThreshold,
                               .value = "-1"},
                   .is_failure = true});
}

}  // namespace lakekey::tune
