#include "catalog/unity/settings.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <sstream>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "storage/object/bucket.h"
#include "storage/object/http.h"
#include "storage/storage.h"

namespace lakekey::catalog::unity {
namespace {

using Values = std::map<std::string, std::string>;

enum class Role : std::uint8_t { kPlain, kCredential, kUnsupportedCredential };

struct Attribute {
  const char* key;
  const char* variable;
  Role role = Role::kPlain;
};

constexpr auto kAttributes = std::to_array<Attribute>({
    {"host", "DATABRICKS_HOST"},
    {"profile", "DATABRICKS_CONFIG_PROFILE"},
    {"config_file", "DATABRICKS_CONFIG_FILE"},
    {"auth_type", "DATABRICKS_AUTH_TYPE"},
    {"account_id", "DATABRICKS_ACCOUNT_ID"},
    {"workspace_id", "DATABRICKS_WORKSPACE_ID"},
    {"group_id", "DATABRICKS_GROUP_ID"},
    {"discovery_url", "DATABRICKS_DISCOVERY_URL"},
    {"databricks_cli_path", "DATABRICKS_CLI_PATH"},
    {"token", "DATABRICKS_TOKEN", Role::kCredential},
    {"client_id", "DATABRICKS_CLIENT_ID", Role::kCredential},
    {"client_secret", "DATABRICKS_CLIENT_SECRET", Role::kCredential},
    {"password", "DATABRICKS_PASSWORD", Role::kUnsupportedCredential},
    {"oidc_token_env", "DATABRICKS_OIDC_TOKEN_ENV", Role::kUnsupportedCredential},
    {"oidc_token_filepath", "DATABRICKS_OIDC_TOKEN_FILEPATH", Role::kUnsupportedCredential},
    {"metadata_service_url", "DATABRICKS_METADATA_SERVICE_URL", Role::kUnsupportedCredential},
    {"azure_workspace_resource_id", "DATABRICKS_AZURE_RESOURCE_ID", Role::kUnsupportedCredential},
    {"azure_client_secret", "ARM_CLIENT_SECRET", Role::kUnsupportedCredential},
    {"azure_use_msi", "ARM_USE_MSI", Role::kUnsupportedCredential},
    {"google_service_account", "DATABRICKS_GOOGLE_SERVICE_ACCOUNT", Role::kUnsupportedCredential},
    {"google_credentials", "GOOGLE_CREDENTIALS", Role::kUnsupportedCredential},
});

constexpr const char* kWaysToSignIn =
    "use DATABRICKS_TOKEN, DATABRICKS_CLIENT_ID with DATABRICKS_CLIENT_SECRET, or a login by: "
    "databricks auth login";

const Attribute* FirstGiven(Values& values, Role role) {
  const auto* found = std::ranges::find_if(kAttributes, [&](const Attribute& attribute) {
    return attribute.role == role && !values[attribute.key].empty();
  });
  return found == kAttributes.end() ? nullptr : found;
}

// As in Python's configparser, a comment takes a whole line, and keys ignore case.
std::map<std::string, Values> ReadSections(const std::string& path) {
  std::map<std::string, Values> sections;
  Values* section = nullptr;
  std::istringstream lines(storage::Local().ReadAll(path));
  int number = 0;
  for (std::string whole; std::getline(lines, whole);) {
    ++number;
    const std::string_view line = Trim(whole);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[') && line.rfind(']') != std::string_view::npos) {
      section = &sections[std::string(line.substr(1, line.rfind(']') - 1))];
      continue;
    }
    const std::size_t sign = line.find_first_of("=:");
    if (section == nullptr || sign == std::string_view::npos) {
      throw Error(ErrorKind::kUsage, Str("line {} of {} is malformed", number, path),
                  "write [PROFILE], and below it lines of KEY = VALUE");
    }
    (*section)[Lower(Trim(line.substr(0, sign)))] = Trim(line.substr(sign + 1));
  }
  return sections;
}

// Fills in what the variables have left open.
void AddProfile(Values& values) {
  std::string path = values["config_file"].empty() ? "~/.databrickscfg" : values["config_file"];
  if (path.starts_with("~/")) path.replace(0, 1, storage::Setting("HOME"));
  if (!storage::Local().Stat(path)) return;
  std::map<std::string, Values> sections = ReadSections(path);
  std::string& name = values["profile"];
  if (name.empty()) name = sections["__settings__"]["default_profile"];
  sections.erase("__settings__");
  if (!name.empty() && !sections.contains(name)) {
    throw Error(ErrorKind::kUsage, Str("{} has no profile {}", path, name),
                "set DATABRICKS_CONFIG_PROFILE to one that it has");
  }
  for (const auto& [key, value] : sections[name.empty() ? "DEFAULT" : name]) {
    if (values[key].empty()) values[key] = value;
  }
}

Method ChooseMethod(Values& values) {
  const std::string type = values["auth_type"];
  const bool has_token = !values["token"].empty();
  const bool has_client = !values["client_id"].empty() || !values["client_secret"].empty();
  RefuseIf(type.empty() && has_token && has_client,
           "both a token and a service principal are configured for Databricks",
           "unset one, or set DATABRICKS_AUTH_TYPE to pat or oauth-m2m");
  if (type == "pat" || (type.empty() && has_token)) {
    RefuseIf(!has_token, "the auth_type pat needs a token", "set DATABRICKS_TOKEN");
    return Method::kToken;
  }
  if (type == "oauth-m2m" || (type.empty() && !values["client_secret"].empty())) {
    RefuseIf(values["client_id"].empty() || values["client_secret"].empty(),
             "a service principal needs an id and a secret",
             "set DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET");
    return Method::kServicePrincipal;
  }
  if (type == "databricks-cli") return Method::kLogin;
  if (!type.empty()) {
    throw Error(ErrorKind::kUnsupported,
                Str("lakekey does not sign in to Databricks by the auth_type {}", type),
                kWaysToSignIn);
  }
  // The SDKs would act as that identity, so a person's login must not take its place.
  if (const Attribute* other = FirstGiven(values, Role::kUnsupportedCredential)) {
    throw Error(
        ErrorKind::kUnsupported,
        Str("lakekey does not sign in to Databricks by {} ({})", other->key, other->variable),
        kWaysToSignIn);
  }
  return Method::kLoginIfAny;
}

// An address that was copied from a browser names the workspace in its query.
std::string WorkspaceIn(const std::string& url) {
  for (const std::string_view start : {"?w=", "&w=", "?o=", "&o="}) {
    const std::size_t at = url.find(start);
    if (at == std::string::npos) continue;
    const std::size_t first = at + start.size();
    std::string id = url.substr(first, url.find_first_of("&#", first) - first);
    if (start[1] == 'w' || std::ranges::all_of(id, IsDigit)) return id;
  }
  return "";
}

void SetServer(Settings& settings, std::string url) {
  RefuseIf(url.empty(), "a uc:// name needs a Unity Catalog server",
           "set DATABRICKS_HOST to its URL, or DATABRICKS_CONFIG_PROFILE to a profile in "
           "~/.databrickscfg");
  if (!storage::IsRemote(url)) url.insert(0, "https://");
  const std::string workspace = WorkspaceIn(url);
  if (settings.workspace_id.empty()) settings.workspace_id = workspace;
  // Its path is then that of a page. Any other may be a proxy's prefix.
  const char* ends = workspace.empty() ? "?#" : "/?#";
  url.erase(std::min(url.find_first_of(ends, url.find("://") + 3), url.size()));
  settings.host = storage::HostOf(url);
  RefuseIf(settings.host.empty(), "DATABRICKS_HOST is not the URL of a server",
           "write it as https://HOST, without a user or a password");
  while (url.ends_with('/')) url.pop_back();
  settings.url = std::move(url);
}

std::string SortedScopes(const std::string& list) {
  std::istringstream words(ReplaceAll(list, ",", " "));
  std::set<std::string> scopes;
  for (std::string word; words >> word;) scopes.insert(word);
  return scopes.empty() ? "all-apis" : Join(std::vector(scopes.begin(), scopes.end()), " ");
}

}  // namespace

Settings ReadSettings() {
  Values values;
  for (const Attribute& attribute : kAttributes)
    values[attribute.key] = Trim(storage::Setting(attribute.variable));
  if (!values["profile"].empty() ||
      (values["host"].empty() && FirstGiven(values, Role::kCredential) == nullptr &&
       FirstGiven(values, Role::kUnsupportedCredential) == nullptr)) {
    AddProfile(values);
  }
  Settings settings{.profile = values["profile"],
                    .token = values["token"],
                    .client_id = values["client_id"],
                    .client_secret = values["client_secret"],
                    .scopes = SortedScopes(values["scopes"]),
                    .group_id = values["group_id"],
                    .account_id = values["account_id"],
                    .workspace_id = values["workspace_id"],
                    .discovery_url = values["discovery_url"],
                    .cli_path = values["databricks_cli_path"]};
  SetServer(settings, values["host"]);
  settings.method = ChooseMethod(values);
  RefuseIf(!settings.group_id.empty() && settings.method != Method::kServicePrincipal,
           "only a service principal can act as the group in DATABRICKS_GROUP_ID",
           "unset it, or set DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET");
  RefuseIf(!IsHeaderWord(settings.token), "DATABRICKS_TOKEN holds a character that no token has",
           "set it to the token alone");
  RefuseIf(!IsHeaderWord(settings.workspace_id), "the workspace's id is malformed",
           "check DATABRICKS_WORKSPACE_ID and DATABRICKS_HOST");
  RefuseIf(settings.method != Method::kLoginIfAny && !IsPrivate(settings.url),
           "the token for Databricks would cross the network unencrypted",
           "start DATABRICKS_HOST with https://");
  return settings;
}

std::string SettingsKey() {
  std::string key = storage::Setting("HOME");
  for (const Attribute& attribute : kAttributes) key += '\0' + storage::Setting(attribute.variable);
  return key;
}

bool IsPrivate(const std::string& url) {
  const std::string host = storage::HostOf(url);
  return !host.empty() && (Lower(url).starts_with("https://") || storage::IsLoopback(host));
}

bool IsHeaderWord(const std::string& text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

}  // namespace lakekey::catalog::unity
