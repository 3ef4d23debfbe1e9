#pragma once

// Requests to the server that DATABRICKS_HOST names. No message holds its address or the token.

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

namespace lakekey::catalog::unity {

/// A GET, or with a body a POST, that is repeated while the server is busy. `path` is below the
/// root of the API. Gives nothing for a 404, and throws "cannot <action>" for other failures.
std::optional<nlohmann::json> Request(const std::string& action, const std::string& path,
                                      const std::string& body = "");

[[noreturn]] void ThrowMalformed(const std::string& action);

/// Differs between servers and between users, whose answers must not be mixed. It is a secret.
std::string Identity();

}  // namespace lakekey::catalog::unity
