#include "io/schema_registry.h"

#include <arrow/util/base64.h>
#include <arrow/util/uri.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "storage/object/client.h"

namespace lakekey::io {
namespace {

constexpr std::string_view kRegistryPrefix = "schema.registry.";

Message RegistryHint(int status) {
  using storage::RequestFailure;
  if (status == RequestFailure::kUnauthorized || status == RequestFailure::kForbidden) {
    return Msg(
        "give credentials that may read schemas in `--kafka-config FILE`, as "
        "basic.auth.user.info=USER:PASSWORD or bearer.auth.token=TOKEN");
  }
  if (status == RequestFailure::kNoReply) {
    return Msg(
        "check `--schema-registry` and the network, and run the command again; for a private "
        "certificate authority add `--kafka schema.registry.ssl.ca.location=FILE`");
  }
  if (storage::IsTransient(status)) return "the registry kept failing; try again later";
  return Msg("check that `--schema-registry` is the root of Confluent's API");
}

}  // namespace

bool IsRegistrySetting(std::string_view name) {
  return name.starts_with(kRegistryPrefix) || name.starts_with("basic.auth.") ||
         name.starts_with("bearer.auth.");
}

SchemaRegistry::SchemaRegistry(const Context& context, const KafkaOptions& options)
    : context_(context),
      headers_{"Accept: application/vnd.schemaregistry.v1+json, application/json",
               "User-Agent: lakekey"} {
  std::string url;
  std::string user_info;
  std::string token;
  std::string implied;
  std::string ids;
  const std::map<std::string_view, std::string*> targets = {
      {"url", &url},
      {"quarantine.ids", &ids},
      {"basic.auth.user.info", &user_info},
      {"basic.auth.credentials.source", &implied},
      {"bearer.auth.token", &token},
      {"bearer.auth.credentials.source", &implied},
      {"ssl.ca.location", &tls_.authorities},
      {"ssl.certificate.location", &tls_.certificate},
      {"ssl.key.location", &tls_.key}};
  for (const auto& [name, value] : options.settings) {
    if (!IsRegistrySetting(name)) continue;
    const std::size_t prefix = name.starts_with(kRegistryPrefix) ? kRegistryPrefix.size() : 0;
    const auto target = targets.find(std::string_view(name).substr(prefix));
    if (target == targets.end()) {
      throw Error(
          ErrorKind::kUsage, Str("the schema registry has no setting {}", name),
          "it takes basic.auth.user.info, bearer.auth.token, and schema.registry. before "
          "url, quarantine.ids, ssl.ca.location, ssl.certificate.location or ssl.key.location");
    }
    *target->second = value;
  }
  for (const auto part : std::views::split(ids, ',')) {
    const auto id = ParseWhole<std::uint32_t>(Trim(std::string_view(part.begin(), part.end())));
    RefuseIf(!id, "schema.registry.quarantine.ids is not a list of schema ids", "write it as 7,12");
    quarantined_ids_.insert(id.value_or(0));
  }
  if (!options.schema_registry.empty()) url = options.schema_registry;
  is_ruled_out_ = url == "none";
  if (url.empty() || is_ruled_out_) return;
  if (const std::string in_url = SetUrl(url); !in_url.empty()) user_info = in_url;

  RefuseIf(!user_info.empty() && !token.empty(),
           "the schema registry is given both a password and a token", "give one of them");
  RefuseIf(std::ranges::any_of(token, [](char c) { return c <= ' ' || c > '~'; }),
           "bearer.auth.token holds a character that no token has", "set it to the token alone");
  if (user_info.empty() && token.empty()) return;
  headers_.push_back(token.empty() ? "Authorization: Basic " + arrow::util::base64_encode(user_info)
                                   : "Authorization: Bearer " + token);
  if (!Lower(url_).starts_with("https://") && !storage::IsLoopback(storage::HostOf(url_)))
    context.Warn(Str("the credentials for {} cross the network unencrypted; use https", url_));
}

std::string SchemaRegistry::SetUrl(std::string url) {
  std::string user_info;
  const std::size_t scheme = url.find("://");
  // The last one, since a password that was not escaped may hold any character.
  const std::size_t at = url.rfind('@');
  if (scheme != std::string::npos && at != std::string::npos && scheme < at) {
    const std::size_t begin = scheme + 3;
    user_info = arrow::util::UriUnescape(url.substr(begin, at - begin));
    url.erase(begin, at + 1 - begin);
  }
  RefuseIf(storage::HostOf(url).empty() || url.find_first_of("?#,") != std::string::npos,
           "`--schema-registry` is not the URL of one server",
           "write it as https://host:8081 or http://host:8081");
  while (url.ends_with('/')) url.pop_back();
  url_ = url;
  return user_info;
}

Error SchemaRegistry::Failure(std::uint32_t id, std::string_view reason, Message hint) const {
  return {ErrorKind::kIo, Str("cannot get schema {} from the registry {}: {}", id, url_, reason),
          std::move(hint)};
}

std::optional<nlohmann::json> SchemaRegistry::Get(const std::string& path, std::uint32_t id) const {
  constexpr int kSchemaNotFound = 40403;
  nlohmann::json json;
  try {
    storage::RetryPolicy().Retry([&] {
      context_.CheckCancelled();
      const storage::HttpReply reply = storage::Http("GET", url_ + path, headers_, "", tls_);
      json = nlohmann::json::parse(reply.body, nullptr, false);
      // The server's own words may quote the request, with its credentials.
      if (reply.status != 200)
        throw storage::RequestFailure{reply.status, Str("it answers HTTP {}", reply.status)};
    });
  } catch (const storage::RequestFailure& failure) {
    // Any web server has a 404, but only a registry gives it this code.
    if (failure.status == storage::RequestFailure::kMissing && json.is_object() &&
        json["error_code"] == kSchemaNotFound)
      return std::nullopt;
    throw Failure(id, failure.reason, RegistryHint(failure.status));
  }
  return json;
}

void SchemaRegistry::AddReferenced(const nlohmann::json& schema, std::uint32_t id,
                                   std::set<std::string>& seen,
                                   std::vector<std::string>& texts) const {
  constexpr std::size_t kMaxReferences = 500;
  if (!schema.contains("references")) return;
  for (const nlohmann::json& reference : schema.at("references")) {
    const std::string path = Str("/subjects/{}/versions/{}",
                                 arrow::util::UriEscape(reference.at("subject").get<std::string>()),
                                 reference.at("version").get<std::int64_t>());
    if (!seen.insert(path).second) continue;
    if (seen.size() > kMaxReferences)
      throw Failure(id, Str("it refers to over {} others", kMaxReferences), "simplify the schema");
    // Messages outlive a soft deletion of what their schema refers to.
    const auto referenced = Get(path + "?deleted=true", id);
    if (!referenced) throw Failure(id, "a schema that it refers to is gone", "register that again");
    AddReferenced(*referenced, id, seen, texts);
    texts.push_back(referenced->at("schema").get<std::string>());
  }
}

std::optional<SchemaRegistry::Entry> SchemaRegistry::Fetch(std::uint32_t id) const {
  const auto schema = Get(Str("/schemas/ids/{}", id), id);
  if (!schema) return std::nullopt;
  try {
    Entry entry{.type = "AVRO", .text = schema->at("schema").get<std::string>()};
    if (schema->contains("schemaType") && !schema->at("schemaType").is_null())
      entry.type = schema->at("schemaType").get<std::string>();
    std::set<std::string> seen;
    if (entry.type == "AVRO") AddReferenced(*schema, id, seen, entry.referenced);
    return entry;
  } catch (const nlohmann::json::exception&) {
    throw Failure(id, "its reply is not a schema", RegistryHint(storage::RequestFailure::kMissing));
  }
}

}  // namespace lakekey::io
