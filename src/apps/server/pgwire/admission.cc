#include "apps/server/pgwire/admission.h"

#include <chrono>
#include <ctime>
#include <span>

#include "apps/server/pgwire/shared_memory.h"

namespace lakekey::serve {
namespace {

constexpr std::chrono::milliseconds kLeaseTime(200);
constexpr std::chrono::seconds kMaxAdmissionWait(2);
constexpr std::chrono::milliseconds kAdmissionCheckInterval(100);

}  // namespace

Admission::Admission(std::size_t cores)
    : cores_(cores), leases_(MapShared<Lease>(cores)), released_(MapShared<sem_t>(1)) {
  if (sem_init(released_.get(), 1, 0) != 0) ThrowErrno("make", "a semaphore");
}

void Admission::Run(const std::function<void()>& check, const std::function<void()>& work) const {
  std::int64_t until = 0;
  const auto release = [&](Lease* lease) {
    int pending = 0;
    if (lease->compare_exchange_strong(until, 0) && sem_getvalue(released_.get(), &pending) == 0 &&
        pending < static_cast<int>(cores_)) {
      sem_post(released_.get());
    }
  };
  const std::unique_ptr<Lease, decltype(release)> permit(Acquire(check, until), release);
  work();
}

Admission::Lease* Admission::Acquire(const std::function<void()>& check,
                                     std::int64_t& until) const {
  using std::chrono::steady_clock;
  const steady_clock::time_point last = steady_clock::now() + kMaxAdmissionWait;
  for (auto now = steady_clock::now(); now < last; now = steady_clock::now()) {
    until = (now + kLeaseTime).time_since_epoch().count();
    for (Lease& lease : std::span(leases_.get(), cores_)) {
      std::int64_t held = lease;
      if (held < now.time_since_epoch().count() && lease.compare_exchange_strong(held, until))
        return &lease;
    }
    check();
    const std::chrono::nanoseconds wake =
        std::chrono::system_clock::now().time_since_epoch() + kAdmissionCheckInterval;
    const timespec at = {wake.count() / std::nano::den, wake.count() % std::nano::den};
    sem_timedwait(released_.get(), &at);
  }
  return nullptr;
}

}  // namespace lakekey::serve
