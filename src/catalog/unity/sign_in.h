#pragma once

// Who lakekey is to the Databricks workspace or Unity Catalog server that the settings name. Every
// function is thread-safe, and throws an Error that holds no secret.

#include <string>
#include <string_view>
#include <vector>

namespace lakekey::catalog::unity {

/// Without a slash at its end.
std::string ServerUrl();

/// A current bearer token, or "" for a server that is asked without one. A token that the server
/// has `refused` is replaced, if another can be had.
std::string AccessToken(std::string_view refused = {});

/// The headers of a request with that token.
std::vector<std::string> HeadersWith(const std::string& token);

/// What to do about a server that does not accept the token.
std::string SignInHint();

/// The text without the server's address and the secrets.
std::string Masked(std::string text);

/// Differs between servers and between users, whose answers must not be mixed. It is a secret.
std::string Identity();

}  // namespace lakekey::catalog::unity
