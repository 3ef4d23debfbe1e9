#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "apps/server/pgwire/wire.h"

namespace lakekey::serve {

/// Holds one connection's queries to their limits. A query is first asked to stop. DuckDB neither
/// interrupts a function such as repeat() nor counts its memory, so there is a last resort.
class QueryWatchdog {
 public:
  struct Hooks {
    std::int64_t memory_bytes = 0;  ///< Of the whole process.
    /// Whether the client has asked to stop since the last call, or has gone.
    std::function<bool()> take_cancel;
    /// Ends the process. Called only while `work` runs.
    std::function<void(const PgError&)> terminate;
  };

  explicit QueryWatchdog(Hooks hooks);

  using OnFatal = std::function<void(const PgError&)>;

  /// Another thread calls `on_fatal` if it is about to end the process.
  void Watch(std::chrono::milliseconds timeout, const std::function<void()>& work,
             OnFatal on_fatal);
  bool should_stop() const { return should_stop_; }
  /// Checks for the time between queries. Each throws a PgError.
  void CheckMemory() const;
  void CheckCancelled() const;

 private:
  using Clock = std::chrono::steady_clock;

  void Monitor(const std::stop_token& done);
  void Inspect();
  void Terminate(const PgError& failure) const;

  Hooks hooks_;
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::optional<Clock::time_point> deadline_;  // While there is work.
  std::chrono::milliseconds timeout_ = {};
  std::optional<PgError> reason_;
  OnFatal on_fatal_;
  bool is_parked_ = true;  // The thread is waiting for work, and not for its next look.
  std::atomic<bool> should_stop_ = false;
  std::jthread thread_;
};

}  // namespace lakekey::serve
