#pragma once

// The settings that Databricks' SDKs and command share: variables, then a profile.

#include <cstdint>
#include <string>

namespace lakekey::catalog::unity {

enum class Method : std::uint8_t {
  kToken,
  kServicePrincipal,
  kLogin,
  kLoginIfAny,  ///< Nothing was chosen, and a server may need no authentication.
};

struct Settings {
  std::string url;  ///< Without a slash at its end.
  std::string host;
  Method method = Method::kLoginIfAny;
  std::string profile;  ///< Empty unless one was named.
  std::string token;
  std::string client_id;
  std::string client_secret;
  std::string scopes;  ///< With spaces between them.
  std::string group_id;
  std::string account_id;
  std::string workspace_id;
  std::string discovery_url;
  std::string cli_path;
};

/// Refuses settings that are incomplete, contradictory or unsafe, without repeating a value.
Settings ReadSettings();

/// Changes with any variable that ReadSettings reads. It holds secrets.
std::string SettingsKey();

/// Whether a secret may be sent there.
bool IsPrivate(const std::string& url);
/// Whether the text can stand in a header, as one word.
bool IsHeaderWord(const std::string& text);

}  // namespace lakekey::catalog::unity
