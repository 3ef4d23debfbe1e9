#include "storage/object/google_token.h"

#include <arrow/util/base64.h>
#include <arrow/util/uri.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "storage/object/bucket.h"
#include "storage/object/http.h"

namespace lakekey::storage {
namespace {

using Json = nlohmann::json;
using arrow::util::UriEscape;

constexpr int kLifeSeconds = 3600;

std::string Base64Url(std::string_view bytes) {
  std::string text = arrow::util::base64_encode(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

// RS256. Empty if the key is of no use.
std::string Sign(const std::string& pem, std::string_view text) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(BIO_new_mem_buf(pem.c_str(), -1),
                                                         BIO_free);
  std::string no_password;
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, no_password.data()), EVP_PKEY_free);
  if (!key) return {};
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> signer(EVP_MD_CTX_new(),
                                                                       EVP_MD_CTX_free);
  std::string signature(EVP_PKEY_get_size(key.get()), '\0');
  std::size_t size = signature.size();
  const bool is_signed =
      EVP_DigestSignInit(signer.get(), nullptr, EVP_sha256(), nullptr, key.get()) == 1 &&
      EVP_DigestSign(signer.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) == 1;
  return signature.substr(0, is_signed ? size : 0);
}

HttpReply Exchange(const std::string& path) {
  const Json file = Json::parse(Local().ReadAll(path), nullptr, false);
  const auto text = [&](const char* name) {
    return file.contains(name) && file[name].is_string() ? file[name].get<std::string>() : "";
  };
  const std::string url =
      text("token_uri").empty() ? "https://oauth2.googleapis.com/token" : text("token_uri");
  if (text("type") == "authorized_user") {
    return Http("POST", url, {},
                Str("grant_type=refresh_token&client_id={}&client_secret={}&refresh_token={}",
                    UriEscape(text("client_id")), UriEscape(text("client_secret")),
                    UriEscape(text("refresh_token"))));
  }
  const std::time_t now = std::time(nullptr);
  const Json claims = {{"iss", text("client_email")},
                       {"scope", "https://www.googleapis.com/auth/devstorage.read_write"},
                       {"aud", url},
                       {"iat", now},
                       {"exp", now + kLifeSeconds}};
  const std::string claim =
      Base64Url(R"({"alg":"RS256","typ":"JWT"})") + "." + Base64Url(claims.dump());
  const std::string signature = Sign(text("private_key"), claim);
  if (text("type") != "service_account" || signature.empty()) {
    // The message leaves out what the file holds.
    throw Error(ErrorKind::kUnsupported,
                Str("{} is neither a service account's key nor a gcloud login", path),
                "put a token in GOOGLE_OAUTH_ACCESS_TOKEN, from: gcloud auth print-access-token");
  }
  return Http(
      "POST", url, {},
      Str("grant_type={}&assertion={}.{}", UriEscape("urn:ietf:params:oauth:grant-type:jwt-bearer"),
          claim, Base64Url(signature)));
}

std::optional<HttpReply> AskForToken() {
  if (const std::string path = Setting("GOOGLE_APPLICATION_CREDENTIALS"); !path.empty())
    return Exchange(path);
  const std::string login =
      Setting("HOME") + "/.config/gcloud/application_default_credentials.json";
  if (Local().Stat(login)) return Exchange(login);
  if (!Setting("STORAGE_EMULATOR_HOST").empty()) return std::nullopt;
  const std::string host = Setting("GCE_METADATA_HOST");
  try {
    return Http("GET",
                Str("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                    host.empty() ? "metadata.google.internal" : host),
                {"Metadata-Flavor: Google"});
  } catch (const RequestFailure&) {
    return std::nullopt;  // This is not one of Google's machines.
  }
}

}  // namespace

std::string GoogleToken::Get() {
  if (std::string given = Setting("GOOGLE_OAUTH_ACCESS_TOKEN"); !given.empty()) return given;
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (renew_at_ != decltype(renew_at_)() && now < renew_at_) return token_;
  int life_seconds = kLifeSeconds;
  if (const auto reply = AskForToken()) {
    const Json grant = Json::parse(reply->body, nullptr, false);
    if (reply->status != 200 || !grant.contains("access_token"))
      throw RequestFailure{reply->status >= 500 ? reply->status : 401,
                           "no access token was granted"};
    token_ = grant["access_token"];
    life_seconds = grant.value("expires_in", kLifeSeconds);
  } else if (!token_.empty()) {
    throw RequestFailure{RequestFailure::kNoReply, "the access token cannot be renewed"};
  }
  renew_at_ = now + std::chrono::seconds(life_seconds / 2);
  return token_;
}

}  // namespace lakekey::storage
