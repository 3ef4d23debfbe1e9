#pragma once

#include <chrono>
#include <mutex>
#include <string>

namespace lakekey::storage {

/// An access token from Google's application default credentials: a service account's key, a
/// gcloud login or the machine's own account. It is renewed before it expires.
class GoogleToken {
 public:
  /// Empty where there are no credentials. Throws RequestFailure, or Error for a file that is of no
  /// use.
  std::string Get();

 private:
  std::mutex mutex_;
  std::string token_;
  std::chrono::steady_clock::time_point renew_at_;
};

}  // namespace lakekey::storage
