#include "catalog/unity/server.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "catalog/unity/sign_in.h"
#include "storage/object/client.h"
#include "storage/object/http.h"

namespace lakekey::catalog::unity {
namespace {

using storage::RequestFailure;

// What the server says of a failure, which may quote the request.
std::string ReasonIn(const nlohmann::json& reply) {
  const nlohmann::json& error = reply.contains("error") ? reply["error"] : reply;
  if (!error.contains("message") || !error["message"].is_string()) return "it was refused";
  return Masked(error["message"]);
}

std::string HintFor(int status) {
  if (status == RequestFailure::kNoReply)
    return "check DATABRICKS_HOST and the network, and try again";
  if (storage::IsTransient(status)) return "the catalog kept failing; try again later";
  if (status == RequestFailure::kUnauthorized) return SignInHint();
  if (status == RequestFailure::kForbidden) {
    return "check DATABRICKS_TOKEN or the sign-in, and that its owner has USE CATALOG, USE SCHEMA "
           "and SELECT, MODIFY or CREATE TABLE to write, and on Databricks EXTERNAL USE SCHEMA";
  }
  return "check DATABRICKS_HOST, and that the catalog lets other engines use this table";
}

}  // namespace

std::optional<nlohmann::json> Send(const std::string& path, const std::string& body) {
  const auto send_with = [&](const std::string& token) {
    std::vector<std::string> headers = HeadersWith(token);
    headers.insert(headers.end(), {"Accept: application/json", "User-Agent: lakekey"});
    if (!body.empty()) headers.emplace_back("Content-Type: application/json");
    return storage::Http(body.empty() ? "GET" : "POST",
                         ServerUrl() + "/api/2.1/unity-catalog/" + path, headers, body);
  };
  const std::string token = AccessToken();
  storage::HttpReply reply = send_with(token);
  // A token that has ended early may also get a 403 that speaks of it.
  if (reply.status == RequestFailure::kUnauthorized ||
      (reply.status == RequestFailure::kForbidden &&
       Lower(reply.body).find("token") != std::string::npos)) {
    if (const std::string other = AccessToken(token); other != token) reply = send_with(other);
  }
  nlohmann::json json = nlohmann::json::parse(reply.body, nullptr, false);
  if (reply.status / 100 == 2) return json;
  // Any server has a 404, but only a catalog explains it in JSON.
  if (reply.status == RequestFailure::kMissing && json.is_object()) return std::nullopt;
  throw RequestFailure{reply.status, ReasonIn(json)};
}

Error RefusalToError(const std::string& action, const RequestFailure& failure) {
  const int status = failure.status;
  return {ErrorKind::kIo,
          Str("cannot {}: {}{}", action, failure.reason,
              status == RequestFailure::kNoReply ? "" : Str(" (HTTP {})", status)),
          HintFor(status)};
}

std::optional<nlohmann::json> Request(const std::string& action, const std::string& path,
                                      const std::string& body) {
  std::optional<nlohmann::json> json;
  try {
    storage::RetryPolicy().Retry([&] { json = Send(path, body); });
  } catch (const RequestFailure& failure) {
    throw RefusalToError(action, failure);
  }
  if (json && !json->is_object()) ThrowMalformed(action);
  return json;
}

void ThrowMalformed(const std::string& action) {
  throw Error(ErrorKind::kIo, Str("cannot {}: the catalog's reply is malformed", action),
              "check that DATABRICKS_HOST names a Unity Catalog server");
}

}  // namespace lakekey::catalog::unity
