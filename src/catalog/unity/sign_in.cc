#include "catalog/unity/sign_in.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "catalog/unity/grants.h"
#include "catalog/unity/settings.h"

namespace lakekey::catalog::unity {
namespace {

class SignIn {
 public:
  explicit SignIn(Settings settings) : settings_(std::move(settings)) {}

  Settings settings() const {
    const std::scoped_lock lock(mutex_);
    return settings_;
  }

  std::string Token(std::string_view refused) {
    const std::scoped_lock lock(mutex_);
    const bool is_refused = !refused.empty() && refused == token_;
    if (!is_refused && Clock::now() < renew_at_) return token_;
    try {
      Renew();
    } catch (const Error& error) {
      failure_ = Mask(error.what());
      if (settings_.method == Method::kLoginIfAny && token_.empty()) {
        // The server may need no authentication. If it does, the person may yet sign in.
        constexpr std::chrono::seconds kPause(10);
        renew_at_ = Clock::now() + kPause;
      } else if (is_refused || Clock::now() >= expires_at_) {
        throw Error(error.kind(), failure_, error.advice());
      } else {
        PlanRenewal();
      }
    }
    return token_;
  }

  std::string Hint() const {
    const std::scoped_lock lock(mutex_);
    if (settings_.method == Method::kToken)
      return "set DATABRICKS_TOKEN, or the profile's token, to one that is valid";
    if (settings_.method == Method::kServicePrincipal)
      return "check that the service principal has been added to the workspace";
    return Str("set DATABRICKS_TOKEN, or sign in with: databricks auth login{}",
               token_.empty() && !failure_.empty() ? Str(" ({})", failure_) : "");
  }

  std::string Masked(std::string text) const {
    const std::scoped_lock lock(mutex_);
    return Mask(std::move(text));
  }

 private:
  // It runs on while a laptop sleeps.
  using Clock = std::chrono::system_clock;

  void Renew() {
    if (!token_.empty()) TakeRotatedSecrets();
    Grant grant;
    if (settings_.method == Method::kServicePrincipal) {
      if (endpoint_.empty()) endpoint_ = FindTokenEndpoint(settings_);
      grant = GrantToServicePrincipal(settings_, endpoint_);
    } else if (settings_.method != Method::kToken && IsPrivate(settings_.url)) {
      grant = GrantToPerson(settings_);
    } else {
      token_ = settings_.token;
      renew_at_ = Clock::time_point::max();
      return;
    }
    earlier_token_ = std::exchange(token_, std::move(grant.token));
    expires_at_ = Clock::now() + std::clamp<std::chrono::seconds>(grant.life, {}, kLongestLife);
    PlanRenewal();
  }

  void PlanRenewal() {
    const Clock::time_point now = Clock::now();
    renew_at_ = now + std::max<Clock::duration>((expires_at_ - now) / 2, std::chrono::seconds(1));
  }

  // A profile can be rewritten during a long job.
  void TakeRotatedSecrets() {
    Settings now = ReadSettings();
    if (now.url != settings_.url || now.method != settings_.method ||
        now.client_id != settings_.client_id)
      return;
    settings_.token = std::move(now.token);
    settings_.client_secret = std::move(now.client_secret);
  }

  std::string Mask(std::string text) const {
    for (const std::string& secret :
         {token_, earlier_token_, settings_.client_secret, settings_.host}) {
      if (!secret.empty()) text = ReplaceAll(std::move(text), secret, "***");
    }
    return text;
  }

  static constexpr std::chrono::hours kLongestLife{24};

  mutable std::mutex mutex_;
  Settings settings_;
  std::string endpoint_;
  std::string token_;
  std::string earlier_token_;  // A request with it may still be under way.
  std::string failure_;
  Clock::time_point renew_at_;
  Clock::time_point expires_at_;
};

SignIn& CurrentSignIn() {
  // Never destroyed, since a background thread may be in a request when the process ends.
  static auto* known = new std::map<std::string, SignIn>();
  static std::mutex mutex;
  const std::string key = SettingsKey();
  const std::scoped_lock lock(mutex);
  const auto found = known->find(key);
  return found != known->end() ? found->second
                               : known->try_emplace(key, ReadSettings()).first->second;
}

}  // namespace

std::string ServerUrl() { return CurrentSignIn().settings().url; }

std::string AccessToken(std::string_view refused) { return CurrentSignIn().Token(refused); }

std::vector<std::string> HeadersWith(const std::string& token) {
  std::vector<std::string> headers;
  if (!token.empty()) headers.push_back("Authorization: Bearer " + token);
  if (const std::string id = CurrentSignIn().settings().workspace_id; !id.empty())
    headers.push_back("X-Databricks-Workspace-Id: " + id);
  return headers;
}

std::string SignInHint() { return CurrentSignIn().Hint(); }

std::string Masked(std::string text) { return CurrentSignIn().Masked(std::move(text)); }

std::string Identity() { return SettingsKey(); }

}  // namespace lakekey::catalog::unity
