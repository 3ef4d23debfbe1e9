#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "apps/tune/application.h"
#include "base/numbers.h"
#include "lakekey/tune.h"

namespace lakekey::tune {

/// A finding about one stage or join, before it is merged with others that have the same fix.
struct Diagnosis {
  TuneFinding finding;
  /// A rough estimate, good only for ranking.
  double seconds_saved = 0;
  bool is_failure = false;
  bool is_risk = false;  ///< Report it even if it cost no time.
  /// The recommended value as a number. Among diagnoses of one setting, the largest wins.
  std::int64_t amount = 0;
};

using Diagnoses = std::vector<Diagnosis>;

/// Runs every check below, and returns the findings, most valuable first, at most one a setting.
std::vector<TuneFinding> Advise(const Application& app);

/// Finds data skew (hot keys), spill, and too many or too few partitions.
void DiagnosePartitions(const Application& app, Diagnoses& found);
/// Finds memory pressure on the executors and the driver.
void DiagnoseMemory(const Application& app, Diagnoses& found);
/// Finds joins that could have been broadcast, and broadcasts that were too large.
void DiagnoseJoins(const Application& app, Diagnoses& found);

/// Completes a diagnosis with the advice to give executors `factor` times their heap.
void RecommendMoreMemory(const Application& app, double factor, Diagnosis& diagnosis);

bool IsAdaptive(const Application& app, const Stage& stage);

/// A stage's time without its wait for cores that other stages held.
inline double OwnSeconds(const Application& app, const Stage& stage) {
  return std::min(stage.seconds,
                  Ratio((stage.core_ms / app.run.cores) + stage.task_ms.largest, 1000));
}

inline void RecommendSetting(const std::string& setting, std::int64_t amount, Diagnosis& diagnosis,
                             const char* unit = "") {
  diagnosis.finding.setting = setting;
  diagnosis.finding.value = std::to_string(amount) + unit;
  diagnosis.amount = amount;
}

}  // namespace lakekey::tune
