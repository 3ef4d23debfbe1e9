#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "lakekey/error.h"

struct pg_conn;

namespace lakekey::sync {

/// A retryable failure: the server is unreachable, or another session is in the way.
class TransientError : public Error {
 public:
  using Error::Error;
};

/// A lock was not granted within `lock_timeout`.
class LockTimeout : public TransientError {
 public:
  using TransientError::TransientError;
};

struct Result {
  std::vector<std::vector<std::string>> rows;  ///< As text, in which NULL is empty.
  std::int64_t affected = 0;

  const std::string& value() const { return rows.at(0).at(0); }
};

/// A Postgres connection through libpq, which is loaded on first use. Waiting for the server can be
/// cancelled. Closing the connection rolls back what was not committed.
class Connection {
 public:
  using Send = std::function<void(std::string_view bytes)>;

  Connection(const Context& context, const std::string& address);

  /// Several statements may be given if there are no parameters. The result is the last one's.
  Result Run(const std::string& sql, const std::vector<std::string>& parameters = {});
  /// Runs a COPY FROM STDIN. The function that `produce` is given is thread-safe.
  void Copy(const std::string& sql, const std::function<void(const Send&)>& produce);
  /// Throws kInDoubt if the reply is lost.
  void Commit();

 private:
  void Wait(bool to_write);
  void Flush();
  Result Collect();
  [[noreturn]] void ThrowConnectionLost() const;

  const Context& context_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  bool is_committing_ = false;
};

}  // namespace lakekey::sync
