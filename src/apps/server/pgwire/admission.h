#pragma once

#include <semaphore.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace lakekey::serve {

/// Admission control for the workers that are forked after it: about one query computes on each
/// core, since many that take turns spoil each other's processor caches. A permit lapses soon, so
/// neither a long query nor a worker that has died holds up the others.
class Admission {
 public:
  explicit Admission(std::size_t cores);

  /// Runs `work` once it has a permit, or has waited long for one. `check` may throw meanwhile.
  void Run(const std::function<void()>& check, const std::function<void()>& work) const;

 private:
  /// When a permit lapses, by the steady clock.
  using Lease = std::atomic<std::int64_t>;

  Lease* Acquire(const std::function<void()>& check, std::int64_t& until) const;

  std::size_t cores_;
  std::shared_ptr<Lease> leases_;
  std::shared_ptr<sem_t> released_;  // It only wakes a waiter. The leases decide.
};

}  // namespace lakekey::serve
