#include "storage/object/vended_credentials.h"

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "storage/object/bucket.h"

namespace lakekey::storage {
namespace {

std::int64_t MillisecondsLeft(const Credentials& credentials) {
  constexpr std::int64_t kLongestMs = 3'600'000;
  if (!credentials.expires_ms) return kLongestMs;
  const std::int64_t now_ms = NowMs();
  return std::clamp(*credentials.expires_ms, now_ms, now_ms + kLongestMs) - now_ms;
}

}  // namespace

void VendedCredentials::Obtain(Access access) {
  const std::scoped_lock lock(mutex_);
  if (vendor_ && (!access_ || *access_ < access)) Fetch(access);
}

int VendedCredentials::Renew(std::optional<int> refused) {
  const std::scoped_lock lock(mutex_);
  if (refused != serial_ && Clock::now() < renew_at_) return serial_;
  try {
    Fetch(access_.value_or(Access::kRead));
  } catch (const Error& error) {
    if (refused == serial_ || MillisecondsLeft(current_) == 0) {
      throw RequestFailure{RequestFailure::kUnauthorized,
                           Str("its credentials were not renewed: {}", error.what())};
    }
    PlanRenewal();
  }
  return serial_;
}

Credentials VendedCredentials::current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

void VendedCredentials::Fetch(Access access) {
  current_ = vendor_(access);
  access_ = access;
  ++serial_;
  PlanRenewal();
}

void VendedCredentials::PlanRenewal() {
  // By a clock that runs ahead of the vendor's, all credentials have expired.
  constexpr std::int64_t kShortestMs = 1000;
  renew_at_ = Clock::now() +
              std::chrono::milliseconds(std::max(kShortestMs, MillisecondsLeft(current_) / 2));
}

std::shared_ptr<VendedCredentials> VendedFor(const Location& location) {
  return location.vended && location.vended->has_vendor() ? location.vended : nullptr;
}

StoreSettings SettingsFor(const Location& location) {
  return location.vended ? location.vended->settings() : StoreSettings();
}

}  // namespace lakekey::storage
