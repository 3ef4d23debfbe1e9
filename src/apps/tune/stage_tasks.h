#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "apps/tune/application.h"
#include "apps/tune/event_log.h"

namespace lakekey::tune {

/// Sums up the tasks of a stage, once for each partition however often it ran.
class StageTasks {
 public:
  /// Adds a SparkListenerTaskEnd event.
  void Add(const Field& event, Stage& stage);
  /// Computes the medians and the data skew.
  void Finish(Stage& stage);

 private:
  struct Task {
    std::int64_t bytes = 0;
    std::int64_t rows = 0;
    std::int64_t ms = 0;
  };

  TaskSpread Spread(std::int64_t Task::* measure);

  std::unordered_set<std::int64_t> partitions_;
  std::vector<Task> tasks_;
};

/// Adds to a total, saturating at kMaxAmount.
inline void AddTo(std::int64_t& total, std::int64_t amount) {
  total = std::min(total + amount, kMaxAmount);
}

}  // namespace lakekey::tune
