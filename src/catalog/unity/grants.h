#pragma once

// The ways to get an access token that expires. Each throws an Error that may hold secrets.

#include <chrono>
#include <string>

#include "catalog/unity/settings.h"

namespace lakekey::catalog::unity {

struct Grant {
  std::string token;
  std::chrono::seconds life{0};
};

/// Asks the workspace where its token endpoint is, and adds the workspace's id if it tells that.
std::string FindTokenEndpoint(Settings& settings);

/// OAuth's client credentials grant.
Grant GrantToServicePrincipal(const Settings& settings, const std::string& endpoint);

/// Runs the databricks command, which keeps a person's login.
Grant GrantToPerson(const Settings& settings);

}  // namespace lakekey::catalog::unity
