#include "apps/server/pgwire/login_throttle.h"

#include <algorithm>

#include "apps/server/pgwire/scram.h"

namespace lakekey::serve {
namespace {

constexpr int kFreeFailuresOfName = 3;
constexpr int kFreeFailuresOfAddress = 10;
constexpr std::chrono::milliseconds kFirstDelay(250);
constexpr int kMaxDoublings = 4;  // The longest delay must leave time to log in.
constexpr std::chrono::minutes kFailuresLast(10);
constexpr std::size_t kMaxThrottled = 10'000;

std::string ThrottleKey(const std::string& address, const std::string& name) {
  return address + ' ' + Sha256(name);
}

std::chrono::milliseconds DelayAfter(int failures, int free) {
  if (failures < free) return {};
  return kFirstDelay * (1 << std::min(failures - free, kMaxDoublings));
}

}  // namespace

// Returns the count before this attempt.
int LoginThrottle::Count(const std::string& key, bool adds_one, Clock::time_point now) {
  const auto found = failures_.find(key);
  const bool is_recent = found != failures_.end() && now - found->second.last < kFailuresLast;
  const int count = is_recent ? found->second.count : 0;
  if (!adds_one) return count;
  if (found == failures_.end() && failures_.size() == kMaxThrottled) {
    const auto last = [](const auto& entry) { return entry.second.last; };
    failures_.erase(std::ranges::min_element(failures_, {}, last));
  }
  failures_[key] = {std::min(count + 1, kFreeFailuresOfAddress + kMaxDoublings), now};
  return count;
}

LoginThrottle::Clock::duration LoginThrottle::Delay(const std::string& address,
                                                    const std::string& name, bool has_passed,
                                                    Clock::time_point now) {
  const auto of_name =
      DelayAfter(Count(ThrottleKey(address, name), !has_passed, now), kFreeFailuresOfName);
  if (has_passed) return of_name;
  return std::max(of_name, DelayAfter(Count(address, true, now), kFreeFailuresOfAddress));
}

void LoginThrottle::Forgive(const std::string& address, const std::string& name) {
  failures_.erase(ThrottleKey(address, name));
}

}  // namespace lakekey::serve
