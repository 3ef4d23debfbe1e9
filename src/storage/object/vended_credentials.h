#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "storage/storage.h"

namespace lakekey::storage {

enum class Access : std::uint8_t { kRead, kWrite };

/// Short-lived credentials for one folder of a store.
struct Credentials {
  std::string key_id;  ///< This and `secret` are for S3 only.
  std::string secret;
  std::string token;  ///< S3's session token, Azure's shared access signature or Google's token.
  std::optional<std::int64_t> expires_ms;
};

/// Keeps the credentials that a catalog vends current. They take the place of those in the
/// environment.
class VendedCredentials {
 public:
  using Vendor = std::function<Credentials(Access)>;

  explicit VendedCredentials(Vendor vendor) : vendor_(std::move(vendor)) {}

  /// Gets credentials that allow this, unless it has some. Throws the vendor's Error.
  void Obtain(Access access);
  /// Renews credentials that are half spent, or whose serial number a store has `refused`. Returns
  /// the number of the current ones. Throws RequestFailure if there are none left to use.
  int Renew(std::optional<int> refused);
  Credentials current() const;

 private:
  using Clock = std::chrono::system_clock;

  void Fetch(Access access);
  void PlanRenewal();

  Vendor vendor_;
  mutable std::mutex mutex_;
  std::optional<Access> access_;
  Credentials current_;
  int serial_ = 0;
  Clock::time_point renew_at_;
};

/// The object stores, reached with these credentials.
std::unique_ptr<Storage> ObjectsWith(std::shared_ptr<VendedCredentials> vended);

}  // namespace lakekey::storage
