#pragma once

#include <chrono>
#include <map>
#include <string>

namespace lakekey::serve {

/// Slows the guessing of passwords, and locks nobody out. After repeated failures of one name from
/// one address, its verdicts wait whether right or wrong, or else a guesser need not wait for them.
/// Repeated failures of any names from an address delay only its further failures.
class LoginThrottle {
 public:
  using Clock = std::chrono::steady_clock;

  /// Counts an attempt, and returns how long its verdict must wait.
  Clock::duration Delay(const std::string& address, const std::string& name, bool has_passed,
                        Clock::time_point now);
  /// Call when a login that passed has waited. Any earlier would tell other attempts the verdict.
  void Forgive(const std::string& address, const std::string& name);

 private:
  struct Failures {
    int count = 0;
    Clock::time_point last;
  };

  int Count(const std::string& key, bool adds_one, Clock::time_point now);

  std::map<std::string, Failures> failures_;
};

}  // namespace lakekey::serve
