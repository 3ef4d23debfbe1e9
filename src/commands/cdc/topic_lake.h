#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/context.h"
#include "io/kafka_session.h"
#include "lakekey/cdc.h"

namespace lakekey::cdc {

/// Replicates a whole database: a table in a lake for each topic that matches a pattern. Each table
/// has its own progress, as if a command had been run for it alone.
class TopicLake {
 public:
  /// It borrows all three. `options.table` is the lake.
  TopicLake(const Context& context, const CdcOptions& options, io::KafkaSession& kafka);

  /// Applies a batch to each table whose topic has grown, and under `--follow` only a share of a
  /// backlog. A table's failure goes to its report, and a later call retries it, with back-off.
  /// Throws if the brokers fail.
  void Update();
  CdcReport Report() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Target {
    TopicReport report;
    /// The sum of the end offsets as they were before the last batch that succeeded.
    std::optional<std::int64_t> applied_end;
    Clock::time_point due;  ///< When to run a batch although the topic has not grown, or to retry.
    Clock::duration back_off{};
    /// Its last batch left messages unread and had nothing to commit, so the next must go further.
    bool is_stuck = false;
  };

  CdcOptions OptionsFor(const std::string& topic) const;
  void RequireOwnTable(const std::string& topic, const std::string& path) const;
  void Apply(Target& target, std::optional<std::int64_t> end);
  void Stop(Target& target, const Error& error);

  const Context& context_;
  const CdcOptions& options_;
  io::KafkaSession& kafka_;
  std::map<std::string, Target> targets_;  // By topic.
  Clock::time_point next_retry_;           // Of any table.
  bool has_looked_ = false;
};

}  // namespace lakekey::cdc
