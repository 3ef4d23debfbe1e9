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

/// How a catalog says that a store is reached. What is empty comes from the environment.
struct StoreSettings {
  std::string endpoint;
  std::string region;  ///< This and the next two are for S3.
  std::string profile;
  std::optional<bool> bucket_in_host;
  std::string account_key;  ///< These two are for Azure, and are secrets.
  std::string connection_string;
};

/// Keeps the credentials that a catalog vends current. They take the place of those in the
/// environment, unless there is no vendor.
class VendedCredentials {
 public:
  using Vendor = std::function<Credentials(Access)>;

  explicit VendedCredentials(Vendor vendor, StoreSettings settings = {})
      : vendor_(std::move(vendor)), settings_(std::move(settings)) {}

  bool has_vendor() const { return vendor_ != nullptr; }
  const StoreSettings& settings() const { return settings_; }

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
  StoreSettings settings_;
  mutable std::mutex mutex_;
  std::optional<Access> access_;
  Credentials current_;
  int serial_ = 0;
  Clock::time_point renew_at_;
};

struct Location;

/// Null if a place is reached with the environment's credentials.
std::shared_ptr<VendedCredentials> VendedFor(const Location& location);
StoreSettings SettingsFor(const Location& location);

/// The object stores, reached with these credentials.
std::unique_ptr<Storage> ObjectsWith(std::shared_ptr<VendedCredentials> vended);

}  // namespace lakekey::storage
