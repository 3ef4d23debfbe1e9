#include "catalog/rest/server.h"

#include <arrow/util/uri.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "storage/object/client.h"

namespace lakekey::catalog::rest {
namespace {

using Json = nlohmann::json;
using Failure = storage::RequestFailure;
using arrow::util::UriEscape;

const Json& MemberOf(const Json& object, const char* name) {
  static const Json kNothing;
  return object.contains(name) ? object[name] : kNothing;
}

// Repeats the request while `is_repeated` says so of its status.
storage::HttpReply Repeat(SignIn& sign_in, Request request, bool (*is_repeated)(int)) {
  request.headers.insert(request.headers.end(),
                         {"Accept: application/json", "User-Agent: lakekey"});
  if (!request.body.empty()) request.headers.emplace_back("Content-Type: application/json");
  storage::HttpReply reply;
  try {
    storage::RetryPolicy().Retry([&] {
      try {
        reply = sign_in.Send(request);
      } catch (const Failure& failure) {
        reply = {.status = Failure::kNoReply, .body = failure.reason};
      }
      if (is_repeated(reply.status)) throw Failure{reply.status};
    });
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the last reply tells more.
  }
  if (!request.token.empty() && reply.status >= Failure::kBadRequest)
    reply.body = ReplaceAll(std::move(reply.body), request.token, "***");
  return reply;
}

}  // namespace

Settings SettingsIn(const Json& object) {
  Settings settings;
  if (!object.is_object()) return settings;
  for (const auto& [key, value] : object.items()) {
    if (value.is_primitive() && !value.is_null())
      settings[Lower(key)] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return settings;
}

Server::Server(std::string catalog, const std::vector<std::string>& uris, const Settings& settings,
               std::unique_ptr<SignIn> sign_in)
    : catalog_(std::move(catalog)), sign_in_(std::move(sign_in)) {
  const std::string action = "reach the catalog " + catalog_;
  const std::string warehouse = FirstOf(settings, {"warehouse"});
  const std::string path =
      warehouse.empty() ? "v1/config" : "v1/config?warehouse=" + UriEscape(warehouse);
  storage::HttpReply reply;
  for (const std::string& uri : uris) {
    root_ = uri;
    const Request request{.url = storage::JoinPath(uri, path)};
    if (&uri != &uris.back()) {
      // Unity Catalog's open-source server answers 500 for a path that it lacks.
      constexpr int kServerError = 500;
      reply = SendOnce(request);
      if (reply.status == Failure::kMissing || reply.status == kServerError) continue;
    }
    if (reply.status != 200) reply = Send(action, request);
    break;
  }
  if (reply.status != 200) throw ErrorFor(action, reply);
  const Json config = Json::parse(reply.body, nullptr, false);
  if (!config.is_object()) throw Malformed(action);
  const Settings overrides = SettingsIn(MemberOf(config, "overrides"));
  settings_ = Overlaid(Overlaid(SettingsIn(MemberOf(config, "defaults")), settings), overrides);
  // Only a URI that the user has configured may be redirected, where its safety is checked again.
  if (settings.contains("uri")) root_ = FirstOf(settings_, {"uri"});
  root_ = storage::JoinPath(storage::JoinPath(root_, "v1"), FirstOf(settings_, {"prefix"}));
  const Json& endpoints = MemberOf(config, "endpoints");
  answers_head_ =
      std::find(endpoints.begin(), endpoints.end(),
                "HEAD /v1/{prefix}/namespaces/{namespace}/tables/{table}") != endpoints.end();
}

std::string Server::NamespaceUrl(const Name& name) const {
  std::string separator = FirstOf(settings_, {"namespace-separator"});
  if (separator.empty()) separator = "%1F";
  if (!separator.starts_with('%')) separator = UriEscape(separator);
  // Escaping leaves dots as they are.
  return storage::JoinPath(root_,
                           "namespaces/" + ReplaceAll(UriEscape(name.schema), ".", separator));
}

std::string Server::TableUrl(const Name& name) const {
  return Str("{}/tables/{}", NamespaceUrl(name), UriEscape(name.table));
}

storage::HttpReply Server::Send(const std::string& action, Request request) const {
  storage::HttpReply reply = Repeat(*sign_in_, std::move(request), storage::IsTransient);
  if (storage::IsTransient(reply.status)) throw ErrorFor(action, reply);
  return reply;
}

storage::HttpReply Server::SendOnce(Request request) const {
  constexpr int kThrottled = 429;
  return Repeat(*sign_in_, std::move(request), [](int status) { return status == kThrottled; });
}

std::optional<Json> Server::Get(const std::string& action, const std::string& url) const {
  const storage::HttpReply reply = Send(action, {.url = url});
  if (reply.status == Failure::kMissing) return std::nullopt;
  if (reply.status != 200) throw ErrorFor(action, reply);
  Json json = Json::parse(reply.body, nullptr, false);
  if (!json.is_object()) throw Malformed(action);
  return json;
}

std::optional<Settings> Server::FindNamespace(const Name& name) const {
  const auto found = Get("look up " + name.Sibling("").url(), NamespaceUrl(name));
  return found ? std::optional(SettingsIn(MemberOf(*found, "properties"))) : std::nullopt;
}

std::vector<std::string> Server::ListTables(const Name& name) const {
  const std::string action = "list " + name.Sibling("").url();
  const std::string size = FirstOf(settings_, {"rest-page-size"});
  std::vector<std::string> tables;
  std::set<std::string> seen;
  std::string token;
  do {
    // An empty token asks for the first page.
    const auto page =
        Get(action, Str("{}/tables?{}pageToken={}", NamespaceUrl(name),
                        size.empty() ? "" : "pageSize=" + UriEscape(size) + "&", UriEscape(token)));
    if (!page && token.empty()) break;
    if (!page || !seen.insert(token).second) throw Malformed(action);
    for (const Json& table : MemberOf(*page, "identifiers")) {
      if (!MemberOf(table, "name").is_string()) throw Malformed(action);
      tables.push_back(table["name"]);
    }
    token = FirstOf(SettingsIn(*page), {"next-page-token"});
  } while (!token.empty());
  return tables;
}

std::string Server::Reason(const storage::HttpReply& reply) const {
  constexpr std::size_t kMaxBytes = 600;
  if (reply.status == Failure::kNoReply) return reply.body;
  const Json json = Json::parse(reply.body, nullptr, false);
  const Json& error = MemberOf(json, "error").is_object() ? json["error"] : json;
  const std::string reason = sign_in_->Masked(FirstOf(SettingsIn(error), {"message"}));
  return Str("{} (HTTP {})", reason.empty() ? "it was refused" : reason.substr(0, kMaxBytes),
             reply.status);
}

Error Server::ErrorFor(const std::string& action, const storage::HttpReply& reply) const {
  std::string hint = Str("check the uri and the warehouse of the catalog {}", catalog_);
  if (reply.status == Failure::kNoReply) {
    hint = Str("check the uri of the catalog {} and the network, and try again", catalog_);
  } else if (storage::IsTransient(reply.status)) {
    hint = "the catalog kept failing; try again later";
  } else if (reply.status == Failure::kUnauthorized || reply.status == Failure::kForbidden) {
    hint = sign_in_->Hint();
  } else if (!settings_.empty()) {
    hint = "check that the catalog allows this of the table, and of other engines";
  }
  return {ErrorKind::kIo, Str("cannot {}: {}", action, Reason(reply)), hint};
}

Error Server::Malformed(const std::string& action) const {
  return {ErrorKind::kIo, Str("cannot {}: the catalog's reply is malformed", action),
          Str("check that the uri of the catalog {} is that of an Iceberg REST catalog", catalog_)};
}

}  // namespace lakekey::catalog::rest
