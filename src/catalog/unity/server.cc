#include "catalog/unity/server.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "storage/object/client.h"
#include "storage/object/http.h"

namespace lakekey::catalog::unity {
namespace {

struct Server {
  std::string url;
  std::string host;
  std::string token;
};

Server ReadSettings() {
  Server server{.url = std::string(Trim(storage::Setting("DATABRICKS_HOST"))),
                .token = std::string(Trim(storage::Setting("DATABRICKS_TOKEN")))};
  std::string& url = server.url;
  if (url.empty()) {
    throw Error(ErrorKind::kUsage, "a uc:// name needs a Unity Catalog server",
                "set DATABRICKS_HOST to its URL, and DATABRICKS_TOKEN to an access token");
  }
  if (!storage::IsRemote(url)) url.insert(0, "https://");
  // An address copied from a browser ends in the workspace's number.
  url.erase(std::min(url.find_first_of("?#"), url.size()));
  server.host = storage::HostOf(url);
  if (server.host.empty()) {
    throw Error(ErrorKind::kUsage, "DATABRICKS_HOST is not the URL of a server",
                "write it as https://HOST, without a user or a password");
  }
  if (std::ranges::any_of(server.token, [](char c) { return c <= ' ' || c > '~'; })) {
    throw Error(ErrorKind::kUsage, "DATABRICKS_TOKEN holds a character that no token has",
                "set it to the token alone");
  }
  if (!server.token.empty() && !Lower(url).starts_with("https://") &&
      !storage::IsLoopback(server.host)) {
    throw Error(ErrorKind::kUsage, "DATABRICKS_TOKEN would cross the network unencrypted",
                "start DATABRICKS_HOST with https://");
  }
  return server;
}

// What the server says of a failure, which may quote the request.
std::string ReasonIn(const nlohmann::json& reply, const Server& server) {
  const nlohmann::json& error = reply.contains("error") ? reply["error"] : reply;
  if (!error.contains("message") || !error["message"].is_string()) return "it was refused";
  std::string reason = error["message"];
  for (const std::string& secret : {server.token, server.host}) {
    constexpr std::string_view kMask = "***";
    for (std::size_t at = 0; !secret.empty() && (at = reason.find(secret, at)) != std::string::npos;
         at += kMask.size()) {
      reason.replace(at, secret.size(), kMask);
    }
  }
  return reason;
}

const char* HintFor(int status) {
  if (status == storage::RequestFailure::kNoReply)
    return "check DATABRICKS_HOST and the network, and try again";
  if (storage::IsTransient(status)) return "the catalog kept failing; try again later";
  if (status == storage::RequestFailure::kUnauthorized)
    return "set DATABRICKS_TOKEN to a token that is valid";
  if (status == storage::RequestFailure::kForbidden) {
    return "check DATABRICKS_TOKEN, and that its owner has USE CATALOG, USE SCHEMA and SELECT, "
           "MODIFY to write, and on Databricks EXTERNAL USE SCHEMA";
  }
  return "check DATABRICKS_HOST, and that the catalog lets other engines use this table";
}

}  // namespace

std::optional<nlohmann::json> Request(const std::string& action, const std::string& path,
                                      const std::string& body) {
  const Server server = ReadSettings();
  const std::string url = storage::JoinPath(server.url, "api/2.1/unity-catalog/" + path);
  std::vector<std::string> headers = {"Accept: application/json", "User-Agent: lakekey"};
  if (!body.empty()) headers.emplace_back("Content-Type: application/json");
  if (!server.token.empty()) headers.push_back("Authorization: Bearer " + server.token);
  nlohmann::json json;
  try {
    storage::RetryPolicy().Retry([&] {
      const storage::HttpReply reply =
          storage::Http(body.empty() ? "GET" : "POST", url, headers, body);
      json = nlohmann::json::parse(reply.body, nullptr, false);
      if (reply.status != 200) throw storage::RequestFailure{reply.status, ReasonIn(json, server)};
    });
  } catch (const storage::RequestFailure& failure) {
    const int status = failure.status;
    // Any web server has a 404, but only a catalog explains it in JSON.
    if (status == storage::RequestFailure::kMissing && json.is_object()) return std::nullopt;
    throw Error(ErrorKind::kIo,
                Str("cannot {}: {}{}", action, failure.reason,
                    status == storage::RequestFailure::kNoReply ? "" : Str(" (HTTP {})", status)),
                HintFor(status));
  }
  if (!json.is_object()) ThrowMalformed(action);
  return json;
}

void ThrowMalformed(const std::string& action) {
  throw Error(ErrorKind::kIo, Str("cannot {}: the catalog's reply is malformed", action),
              "check that DATABRICKS_HOST names a Unity Catalog server");
}

std::string Identity() {
  return storage::Setting("DATABRICKS_HOST") + '\n' + storage::Setting("DATABRICKS_TOKEN");
}

}  // namespace lakekey::catalog::unity
