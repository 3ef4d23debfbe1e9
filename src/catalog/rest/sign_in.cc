#include "catalog/rest/sign_in.h"

#include <arrow/util/base64.h>
#include <arrow/util/uri.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "catalog/unity/sign_in.h"
#include "storage/object/aws.h"
#include "storage/object/client.h"

namespace lakekey::catalog::rest {
namespace {

constexpr const char* kAllowHttp = "lakekey.allow-http";

bool IsRefusedToken(int status) {
  constexpr int kExpired = 419;
  return status == storage::RequestFailure::kUnauthorized || status == kExpired;
}

bool HasControl(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == 0x7f; });
}

std::string Basic(const std::string& user, const std::string& password) {
  return arrow::util::base64_encode(user + ":" + password);
}

bool IsSecretSetting(const std::string& key) {
  return key.starts_with("header.") || key == "credential" || key.ends_with("token") ||
         key.ends_with("password") || key.ends_with("key") || key.ends_with("secret") ||
         key.ends_with("connection-string") || key.starts_with("adls.sas-token.");
}

// How an access token is asked for, by OAuth's grant of client credentials.
struct Grant {
  std::string url;
  std::string form = "grant_type=client_credentials";
  std::string basic;  // Empty if the form holds the secret.

  void Add(std::string_view name, const std::string& value) {
    if (!value.empty()) form += Str("&{}={}", name, arrow::util::UriEscape(value));
  }
};

class ConfiguredSignIn final : public SignIn {
 public:
  ConfiguredSignIn(std::string catalog, Settings settings)
      : catalog_(std::move(catalog)), settings_(std::move(settings)) {
    for (const auto& [key, value] : settings_) {
      if (!IsSecretSetting(key)) continue;
      if (HasControl(key) || HasControl(Trim(value)))
        Refuse(Printable(key), "holds a control character");
      Remember(std::string(Trim(value)));
      if (!key.starts_with("header.")) continue;
      headers_.push_back(Str("{}: {}", key.substr(key.find('.') + 1), Trim(value)));
      Remember(value.substr(value.rfind(' ') + 1));
    }
    if (!settings_.contains("header.x-iceberg-access-delegation"))
      headers_.emplace_back("X-Iceberg-Access-Delegation: vended-credentials");
    tls_ = {Get("ssl.cabundle"), Get("ssl.client.cert"), Get("ssl.client.key")};
    ChooseMethod();
  }

  std::string Masked(std::string text) const override {
    const std::scoped_lock lock(secrets_mutex_);
    for (const std::string& secret : secrets_) text = ReplaceAll(std::move(text), secret, "***");
    return text;
  }

  std::string Hint() const override {
    if (IsOn(settings_, "rest.sigv4-enabled"))
      return "check the AWS credentials, what they are allowed, and rest.signing-name";
    return Str("check the token or the credential of the catalog {}, and what it is allowed",
               catalog_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::string Get(std::string_view key) const {
    return std::string(Trim(FirstOf(settings_, {key})));
  }

  std::string Need(std::string_view key) const {
    if (Get(key).empty()) Refuse(key, "is missing");
    return Get(key);
  }

  [[noreturn]] void Refuse(std::string_view key, std::string_view why) const {
    throw Error(ErrorKind::kUsage, Str("the setting {} of the catalog {} {}", key, catalog_, why),
                "correct it in .pyiceberg.yaml, or in its PYICEBERG_CATALOG__ variable");
  }

  // The longest are masked first, so that no rest of one stays.
  void Remember(const std::string& secret) {
    const std::scoped_lock lock(secrets_mutex_);
    for (const std::string& text : {secret, arrow::util::UriEscape(secret)}) {
      if (!text.empty() && std::ranges::count(secrets_, text) == 0) secrets_.push_back(text);
    }
    std::ranges::sort(secrets_, std::greater(), [](const auto& text) { return text.size(); });
  }

  void ChooseMethod() {
    const std::string type = Lower(Get("auth.type"));
    if (type == "basic") {
      basic_ = Basic(Need("auth.basic.username"), Need("auth.basic.password"));
      Remember(basic_);
    } else if (type == "oauth2") {
      grant_ =
          Grant{.url = Need("auth.oauth2.token-url"),
                .basic = Basic(Need("auth.oauth2.client-id"), Need("auth.oauth2.client-secret"))};
      grant_->Add("scope", Get("auth.oauth2.scope"));
      Remember(grant_->basic);
    } else if (type.empty() && !Get("credential").empty()) {
      grant_ = GrantOfCredential(Get("credential"));
    } else if (type.empty()) {
      token_ = Get("token");
    } else if (type != "noop") {
      throw Error(
          ErrorKind::kUnsupported,
          Str("the catalog {} has the auth.type {}, which is not implemented", catalog_, type),
          "use oauth2 or basic, or leave out auth and set token to an access token");
    }
  }

  // "ID:SECRET", or a secret alone.
  Grant GrantOfCredential(const std::string& credential) {
    Grant grant{.url = Get("oauth2-server-uri")};
    if (grant.url.empty()) grant.url = storage::JoinPath(Get("uri"), "v1/oauth/tokens");
    const std::size_t colon = credential.find(':');
    if (colon != std::string::npos) grant.Add("client_id", credential.substr(0, colon));
    grant.Add("client_secret", credential.substr(colon + 1));
    Remember(credential.substr(colon + 1));
    grant.Add("scope", Get("scope").empty() ? "catalog" : Get("scope"));
    grant.Add("audience", Get("audience"));
    grant.Add("resource", Get("resource"));
    return grant;
  }

  void RequireSafe(const std::string& url, bool has_secret, std::string_view key) const {
    const std::string host = storage::HostOf(url);
    if (host.empty()) Refuse(key, "is not of the form https://HOST/PATH, without a password");
    if (!has_secret || Lower(url).starts_with("https://") || storage::IsLoopback(host) ||
        IsOn(settings_, kAllowHttp))
      return;
    throw Error(
        ErrorKind::kUsage,
        Str("the credentials of the catalog {} would cross the network unencrypted", catalog_),
        Str("start its {} with https://, or on a network that you trust, set {} to true", key,
            kAllowHttp));
  }

  std::string Token(std::string_view refused) override {
    const std::scoped_lock lock(token_mutex_);
    if (!grant_ || (!token_.empty() && token_ != refused && Clock::now() < renew_at_))
      return token_;
    try {
      FetchToken(*grant_);
    } catch (const Error&) {
      if (token_.empty() || token_ == refused || Clock::now() >= expires_at_) throw;
      renew_at_ = Clock::now() + (expires_at_ - Clock::now()) / 2;
    }
    return token_;
  }

  void FetchToken(const Grant& grant) {
    RequireSafe(grant.url, true,
                grant.basic.empty() ? "oauth2-server-uri" : "auth.oauth2.token-url");
    // pyiceberg, too, keeps the catalog's headers from a server of the newer configuration.
    std::vector<std::string> headers =
        grant.basic.empty() ? headers_ : std::vector{"Authorization: Basic " + grant.basic};
    headers.emplace_back("Content-Type: application/x-www-form-urlencoded");
    const Clock::time_point asked_at = Clock::now();
    nlohmann::json json;
    const auto text = [&](const char* name) {
      return json.contains(name) && json[name].is_string() ? json[name].get<std::string>() : "";
    };
    const auto fail = [&](const std::string& reason) {
      return Error(ErrorKind::kIo, Str("cannot sign in to the catalog {}: {}", catalog_, reason),
                   "check its client's id and secret, its scope, and the URL of its token server");
    };
    try {
      storage::RetryPolicy().Retry([&] {
        const storage::HttpReply reply =
            storage::Http("POST", grant.url, headers, grant.form, tls_);
        json = nlohmann::json::parse(reply.body, nullptr, false);
        if (reply.status == 200) return;
        const std::string why =
            text(text("error_description").empty() ? "error" : "error_description");
        throw storage::RequestFailure{
            reply.status, Str("{} (HTTP {})", why.empty() ? "it was refused" : why, reply.status)};
      });
    } catch (const storage::RequestFailure& failure) {
      throw fail(Masked(failure.reason));
    }
    if (text("access_token").empty() || HasControl(text("access_token")))
      throw fail("the reply holds no token");
    Forget(std::exchange(previous_token_, std::exchange(token_, text("access_token"))));
    Remember(token_);
    constexpr double kLongestSeconds = 3600;
    const nlohmann::json life = json.value("expires_in", nlohmann::json());
    const double seconds = life.is_number()
                               ? life.get<double>()
                               : ParseWhole<double>(text("expires_in")).value_or(kLongestSeconds);
    const auto span = std::chrono::duration_cast<Clock::duration>(
        std::chrono::duration<double>(seconds > 0 ? std::min(seconds, kLongestSeconds) : 0));
    renew_at_ = asked_at + span / 2;
    expires_at_ = asked_at + span;
  }

  void Forget(const std::string& token) {
    const std::scoped_lock lock(secrets_mutex_);
    std::erase(secrets_, token);
    std::erase(secrets_, arrow::util::UriEscape(token));
  }

  storage::HttpReply SendWith(const Request& request, const std::string& token) override {
    std::vector<std::string> headers = request.headers;
    headers.insert(headers.end(), headers_.begin(), headers_.end());
    const bool signs = IsOn(settings_, "rest.sigv4-enabled");
    if (!token.empty() || !basic_.empty()) {
      // The signature needs that header. This is where Iceberg's other clients move it.
      headers.push_back(Str("{}Authorization: {}", signs ? "Original-" : "",
                            token.empty() ? "Basic " + basic_ : "Bearer " + token));
    }
    const auto is_secret = [](const std::string& header) {
      const std::string name = Lower(header.substr(0, header.find(':')));
      return std::ranges::any_of(
          std::initializer_list<const char*>{"auth", "token", "key", "cookie"},
          [&](const char* word) { return name.find(word) != std::string::npos; });
    };
    RequireSafe(request.url, signs || std::ranges::any_of(headers, is_secret), "uri");
    if (!signs) return storage::Http(request.method, request.url, headers, request.body, tls_);
    return storage::SignedHttp(Signer(), request.method, request.url, headers, request.body, tls_);
  }

  storage::AwsSigner Signer() {
    const std::string profile = Get("client.profile-name");
    storage::AwsSigner signer{
        .service = Get("rest.signing-name").empty() ? "execute-api" : Get("rest.signing-name"),
        .region = FirstOf(settings_, {"rest.signing-region", "client.region"}),
        .key_id = Get("client.access-key-id"),
        .secret = Get("client.secret-access-key"),
        .token = Get("client.session-token")};
    if (signer.key_id.empty()) {
      const storage::Credentials found = storage::AwsCredentials(profile);
      signer.key_id = found.key_id;
      signer.secret = found.secret;
      signer.token = found.token;
      Remember(signer.token);
    }
    if (signer.key_id.empty()) {
      throw Error(ErrorKind::kIo,
                  Str("there are no AWS credentials to sign requests to the catalog {}", catalog_),
                  "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    }
    if (signer.region.empty()) {
      std::call_once(region_once_, [&] { region_ = storage::AwsRegion(profile); });
      signer.region = region_;
    }
    return signer;
  }

  const std::string catalog_;
  const Settings settings_;
  std::vector<std::string> headers_;
  storage::TlsFiles tls_;
  std::string basic_;
  std::optional<Grant> grant_;
  std::once_flag region_once_;
  std::string region_;

  std::mutex token_mutex_;
  std::string token_;
  std::string previous_token_;  // Still masked, since a request with it may be on its way.
  Clock::time_point renew_at_;
  Clock::time_point expires_at_;

  mutable std::mutex secrets_mutex_;
  std::vector<std::string> secrets_;
};

class UnitySignIn final : public SignIn {
 public:
  std::string Masked(std::string text) const override { return unity::Masked(std::move(text)); }
  std::string Hint() const override { return unity::SignInHint(); }

 private:
  std::string Token(std::string_view refused) override { return unity::AccessToken(refused); }

  storage::HttpReply SendWith(const Request& request, const std::string& token) override {
    std::vector<std::string> headers = request.headers;
    headers.emplace_back("X-Iceberg-Access-Delegation: vended-credentials");
    if (!token.empty()) headers.push_back("Authorization: Bearer " + token);
    return storage::Http(request.method, request.url, headers, request.body);
  }
};

}  // namespace

storage::HttpReply SignIn::Send(const Request& request) {
  const std::string token =
      request.token.empty() || HasControl(request.token) ? Token("") : request.token;
  storage::HttpReply reply = SendWith(request, token);
  if (!IsRefusedToken(reply.status)) return reply;
  const std::string other = Token(token);
  return other == token ? reply : SendWith(request, other);
}

std::unique_ptr<SignIn> NewSignIn(const std::string& catalog, const Settings& settings) {
  return std::make_unique<ConfiguredSignIn>(catalog, settings);
}

std::unique_ptr<SignIn> NewUnitySignIn() { return std::make_unique<UnitySignIn>(); }

}  // namespace lakekey::catalog::rest
