#include <arrow/util/base64.h>
#include <arrow/util/uri.h>

#include <nlohmann/json.hpp>
#include <vector>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "catalog/unity/grants.h"
#include "storage/object/client.h"
#include "storage/object/http.h"
#include "storage/storage.h"

namespace lakekey::catalog::unity {
namespace {

constexpr const char* kDiscoveryPath = ".well-known/oauth-authorization-server";

[[noreturn]] void ThrowNotSignedIn(const std::string& reason) {
  throw Error(ErrorKind::kIo, "cannot sign in as the service principal: " + reason,
              "check DATABRICKS_HOST, DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET");
}

// Servers write some numbers as text.
std::string MemberText(const nlohmann::json& reply, const char* name) {
  if (!reply.contains(name)) return "";
  if (reply[name].is_number_integer()) return reply[name].dump();
  return reply[name].is_string() ? reply[name].get<std::string>() : "";
}

// Throws RequestFailure.
nlohmann::json AskSignInServer(const std::string& url, std::vector<std::string> headers = {},
                               const std::string& form = "") {
  if (!IsPrivate(url)) ThrowNotSignedIn("the workspace names no sign-in server that uses HTTPS");
  headers.insert(headers.end(), {"Accept: application/json", "User-Agent: lakekey"});
  nlohmann::json json;
  storage::RetryPolicy().Retry([&] {
    const storage::HttpReply reply =
        storage::Http(form.empty() ? "GET" : "POST", url, headers, form);
    json = nlohmann::json::parse(reply.body, nullptr, false);
    if (reply.status == 200) return;
    std::string reason = MemberText(json, "error_description");
    if (reason.empty()) reason = MemberText(json, "error");
    throw storage::RequestFailure{
        reply.status,
        Str("{} (HTTP {})", reason.empty() ? "it was refused" : reason, reply.status)};
  });
  return json;
}

// Null from a workspace that predates this request.
nlohmann::json DescribeWorkspace(const Settings& settings) {
  try {
    return AskSignInServer(settings.url + "/.well-known/databricks-config");
  } catch (const storage::RequestFailure& failure) {
    if (storage::IsTransient(failure.status)) throw;
    return nullptr;
  }
}

}  // namespace

std::string FindTokenEndpoint(Settings& settings) {
  try {
    const nlohmann::json workspace = DescribeWorkspace(settings);
    if (const std::string id = MemberText(workspace, "workspace_id");
        settings.workspace_id.empty() && IsHeaderWord(id)) {
      settings.workspace_id = id;
    }
    std::string url = settings.discovery_url;
    if (url.empty()) {
      const std::string account =
          settings.account_id.empty() ? MemberText(workspace, "account_id") : settings.account_id;
      const std::string issuer = MemberText(workspace, "oidc_endpoint");
      if (account.empty() && issuer.find("{account_id}") != std::string::npos)
        ThrowNotSignedIn("this host needs DATABRICKS_ACCOUNT_ID");
      url = storage::JoinPath(
          issuer.empty() ? settings.url + "/oidc" : ReplaceAll(issuer, "{account_id}", account),
          kDiscoveryPath);
    }
    return MemberText(AskSignInServer(url), "token_endpoint");
  } catch (const storage::RequestFailure& failure) {
    ThrowNotSignedIn(failure.reason);
  }
}

Grant GrantToServicePrincipal(const Settings& settings, const std::string& endpoint) {
  using arrow::util::UriEscape;
  std::string form = "grant_type=client_credentials&scope=" + UriEscape(settings.scopes);
  if (!settings.group_id.empty()) form += "&assume_group=" + UriEscape(settings.group_id);
  const std::string identity =
      arrow::util::base64_encode(Str("{}:{}", settings.client_id, settings.client_secret));
  try {
    const nlohmann::json reply =
        AskSignInServer(endpoint, {"Authorization: Basic " + identity}, form);
    const std::string token = MemberText(reply, "access_token");
    const auto seconds = ParseInteger(MemberText(reply, "expires_in"));
    if (token.empty() || !IsHeaderWord(token) || !seconds)
      ThrowNotSignedIn("the reply is malformed");
    return {token, std::chrono::seconds(*seconds)};
  } catch (const storage::RequestFailure& failure) {
    ThrowNotSignedIn(ReplaceAll(failure.reason, identity, "***"));
  }
}

}  // namespace lakekey::catalog::unity
