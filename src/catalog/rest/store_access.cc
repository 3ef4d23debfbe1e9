#include "catalog/rest/store_access.h"

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "storage/object/bucket.h"

namespace lakekey::catalog::rest {
namespace {

// Azure's settings end in the account's host, in its name alone, or in nothing.
std::string OfAccount(const Settings& settings, std::string_view key,
                      const std::string& authority) {
  const std::string host = Lower(authority.substr(authority.find('@') + 1));
  return FirstOf(settings,
                 {Str("{}.{}", key, host), Str("{}.{}", key, host.substr(0, host.find('.'))), key});
}

std::string AzureEndpoint(const Settings& settings, const std::string& authority) {
  // Iceberg's Java library takes a URL here, and pyiceberg a connection string.
  std::string text = OfAccount(settings, "adls.connection-string", authority);
  if (text.starts_with("http")) return text;
  const std::string host = FirstOf(settings, {"adls.blob-storage-authority"});
  if (host.empty()) return "";
  std::string scheme = FirstOf(settings, {"adls.blob-storage-scheme"});
  if (scheme.empty()) scheme = "https";
  const std::size_t at = authority.find('@') + 1;
  const std::string account = authority.substr(at, authority.find('.', at) - at);
  return host.starts_with('.') ? Str("{}://{}{}", scheme, account, host)
                               : Str("{}://{}/{}", scheme, host, account);
}

[[noreturn]] void ThrowIgnored(std::string_view key, const std::string& place, const char* hint) {
  throw Error(ErrorKind::kUnsupported,
              Str("the catalog's setting {} for {} is not implemented", key, place), hint);
}

}  // namespace

std::optional<storage::Credentials> CredentialsIn(const Settings& settings,
                                                  const std::string& place) {
  const storage::Location location = storage::Locate(place);
  storage::Credentials found;
  std::string expiry;
  if (location.scheme == "s3") {
    const bool is_own = !FirstOf(settings, {"s3.access-key-id"}).empty();
    const auto part = [&](std::string_view name) {
      return FirstOf(settings, {Str("{}.{}", is_own ? "s3" : "client", name)});
    };
    found = {part("access-key-id"), part("secret-access-key"), part("session-token")};
    expiry = FirstOf(settings, {"s3.session-token-expires-at-ms"});
  } else if (location.scheme == "gs") {
    found.token = FirstOf(settings, {"gcs.oauth2.token"});
    expiry = FirstOf(settings, {"gcs.oauth2.token-expires-at"});
  } else {
    found.token = OfAccount(settings, "adls.sas-token", location.authority);
    expiry = OfAccount(settings, "adls.sas-token-expires-at-ms", location.authority);
  }
  if (found.key_id.empty() && found.token.empty()) return std::nullopt;
  // They go into headers and URLs.
  if (std::ranges::any_of(found.key_id + found.token, [](char c) { return c <= ' '; })) {
    throw Error(ErrorKind::kIo,
                Str("the credentials for {} hold a character that none have", place),
                "check the catalog's settings for that store");
  }
  found.expires_ms = ParseInteger(expiry.empty() ? FirstOf(settings, {"expiration-time"}) : expiry);
  return found;
}

storage::StoreSettings StoreSettingsIn(const Settings& settings, const std::string& place) {
  const storage::Location location = storage::Locate(place);
  if (location.scheme == "gs") return {.endpoint = FirstOf(settings, {"gcs.service.host"})};
  if (location.scheme == "s3") {
    storage::StoreSettings store{
        .endpoint = FirstOf(settings, {"s3.endpoint"}),
        .region = FirstOf(settings, {"s3.region", "client.region"}),
        .profile = FirstOf(settings, {"s3.profile-name", "client.profile-name"})};
    if (settings.contains("s3.path-style-access"))
      store.bucket_in_host = !IsOn(settings, "s3.path-style-access");
    if (settings.contains("s3.force-virtual-addressing"))
      store.bucket_in_host = IsOn(settings, "s3.force-virtual-addressing");
    return store;
  }
  const std::string text = OfAccount(settings, "adls.connection-string", location.authority);
  return {
      .endpoint = AzureEndpoint(settings, location.authority),
      .account_key = FirstOf(settings, {"adls.account-key", "adls.auth.shared-key.account.key"}),
      .connection_string = text.starts_with("http") ? "" : text};
}

void RequireImplemented(const Settings& settings, const std::string& place,
                        storage::Access access) {
  const std::string scheme = storage::Locate(place).scheme;
  if (scheme == "s3" && access == storage::Access::kWrite) {
    for (const char* key : {"s3.sse.type", "s3.server-side-encryption", "s3.sse-kms-key-id"}) {
      if (const std::string value = Lower(FirstOf(settings, {key}));
          !value.empty() && value != "none")
        ThrowIgnored(key, place, "make that encryption the bucket's default, and drop the setting");
    }
  }
  if (CredentialsIn(settings, place)) return;
  const auto refuse = [&](std::initializer_list<const char*> keys, const char* hint) {
    for (const char* key : keys) {
      if (!FirstOf(settings, {key}).empty()) ThrowIgnored(key, place, hint);
    }
  };
  if (scheme == "abfss") {
    refuse({"adls.client-secret", "adls.token"},
           "give adls.sas-token, or AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET");
  }
  if (scheme != "s3") return;
  refuse({"s3.role-arn", "client.role-arn"},
         "have the catalog vend credentials, or give the role's keys or a profile that has them");
  const bool has_own = !storage::Setting("AWS_ACCESS_KEY_ID").empty() ||
                       !storage::Setting("AWS_PROFILE").empty() ||
                       !StoreSettingsIn(settings, place).profile.empty();
  if (IsOn(settings, "s3.remote-signing-enabled") && !has_own) {
    ThrowIgnored("s3.remote-signing-enabled", place,
                 "have the catalog vend credentials, or set AWS_PROFILE or AWS_ACCESS_KEY_ID");
  }
}

}  // namespace lakekey::catalog::rest
