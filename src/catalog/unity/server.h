#pragma once

// Requests to the Unity Catalog server. No message holds its address or a secret.

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "lakekey/error.h"
#include "storage/object/bucket.h"

namespace lakekey::catalog::unity {

/// One attempt at a GET, or with a body a POST. `path` is below the root of the API. Gives nothing
/// for the catalog's 404, and throws RequestFailure for any other failure.
std::optional<nlohmann::json> Send(const std::string& path, const std::string& body);

/// "cannot <action>", with the server's reason.
Error RefusalToError(const std::string& action, const storage::RequestFailure& failure);

/// Send, repeated while the server is busy. Throws RefusalToError.
std::optional<nlohmann::json> Request(const std::string& action, const std::string& path,
                                      const std::string& body = "");

[[noreturn]] void ThrowMalformed(const std::string& action);

}  // namespace lakekey::catalog::unity
