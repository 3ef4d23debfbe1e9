#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/context.h"
#include "query/checksums.h"
#include "query/lake.h"
#include "sql/duckdb/duckdb.h"

namespace lakekey::query {

/// The DuckDB schema that holds lakekey's own views. No query of a user's can name it.
inline constexpr const char* kOwnSchema = "lakekey";

/// What all the tables of one Engine share.
struct Workspace {
  const Context& context;
  const Lake& lake;
  sql::Connection& connection;
  /// Whether the engine outlasts a call, and so must notice files that are lost or overwritten.
  bool is_long_lived = false;
  std::int64_t views_made = 0;
  ChecksumVerifier checksums;
  /// The results of the guard's counting queries, by their SQL. The name of a view in it stands
  /// for the same rows for ever, so no entry goes stale.
  std::map<std::string, BatchPtr> counts;

  /// Runs one query's work. Damage in what DuckDB read for it is thrown in place of its result, and
  /// of an error that the damage may have caused.
  template <typename Work>
  auto Verified(const Work& work) -> decltype(work()) {
    checksums.StartQuery();
    connection.read_log().Take();
    try {
      auto result = work();
      checksums.Verify(context, connection.read_log().Take());
      return result;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCancelled) {
        checksums.Verify(context, connection.read_log().Take());
      }
      throw;
    }
  }
};

/// A thread that interrupts the connection's statements whenever `should_stop` says so.
class Watchdog {
 public:
  Watchdog(sql::Connection& connection, const std::function<bool()>& should_stop)
      : thread_([&](const std::stop_token& done) {
          constexpr std::chrono::milliseconds kPause(20);
          std::mutex mutex;
          std::condition_variable_any never;
          std::unique_lock lock(mutex);
          while (!never.wait_for(lock, done, kPause, [&] { return done.stop_requested(); })) {
            if (should_stop()) connection.Interrupt();
          }
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace lakekey::query
