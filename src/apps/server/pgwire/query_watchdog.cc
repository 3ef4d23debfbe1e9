#include "apps/server/pgwire/query_watchdog.h"

#include <unistd.h>

#include <utility>

#include "apps/server/sandbox/child.h"

namespace lakekey::serve {
namespace {

constexpr const char* kCancelledText = "the query was cancelled";

}  // namespace

QueryWatchdog::QueryWatchdog(Hooks hooks)
    : hooks_(std::move(hooks)), thread_(std::bind_front(&QueryWatchdog::Monitor, this)) {}

void QueryWatchdog::Watch(std::chrono::milliseconds timeout, const std::function<void()>& work,
                          OnFatal on_fatal) {
  std::unique_lock lock(mutex_);
  hooks_.take_cancel();  // A pending cancel was meant for an earlier statement.
  reason_.reset();
  should_stop_ = false;
  timeout_ = timeout;
  on_fatal_ = std::move(on_fatal);
  deadline_ = Clock::now() + timeout;
  const bool must_wake = is_parked_;
  lock.unlock();
  if (must_wake) has_work_.notify_one();
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  deadline_.reset();
  if (reason_) throw PgError(*reason_);
  if (failure) std::rethrow_exception(failure);
}

void QueryWatchdog::CheckMemory() const {
  if (sandbox::MemoryOf(getpid()) <= hooks_.memory_bytes) return;
  throw PgError("53200", sandbox::OutOfMemory("connection", hooks_.memory_bytes).what(),
                "close some cursors or prepared statements");
}

void QueryWatchdog::CheckCancelled() const {
  if (hooks_.take_cancel()) throw PgError(PgError::kCancelled, kCancelledText);
}

// With many busy connections, every wake of this thread shows in their rate.
void QueryWatchdog::Monitor(const std::stop_token& done) {
  constexpr std::chrono::milliseconds kPause(25);
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, done, [&] { return deadline_.has_value(); })) {
    is_parked_ = false;
    has_work_.wait_for(lock, done, kPause, [] { return false; });
    if (deadline_) Inspect();
    is_parked_ = true;
  }
}

void QueryWatchdog::Terminate(const PgError& failure) const {
  try {
    on_fatal_(failure);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the process must end all the same.
  }
  hooks_.terminate(failure);
}

void QueryWatchdog::Inspect() {
  constexpr std::chrono::seconds kGrace(2);
  const bool is_late = Clock::now() > *deadline_;
  if (sandbox::MemoryOf(getpid()) > hooks_.memory_bytes) {
    const Error error = sandbox::OutOfMemory("query", hooks_.memory_bytes);
    Terminate({"53200", error.what(), error.hint()});
  } else if (reason_) {
    if (is_late) Terminate(*reason_);
  } else if (is_late || hooks_.take_cancel()) {
    const Error error = is_late ? sandbox::OutOfTime("query", timeout_)
                                : Error(ErrorKind::kCancelled, kCancelledText);
    reason_.emplace(PgError::kCancelled, error.what(), error.hint());
    should_stop_ = true;
    deadline_ = Clock::now() + kGrace;
  }
}

}  // namespace lakekey::serve
