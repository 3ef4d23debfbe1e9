// From Iceberg's settings of a store to lakekey's. `place` is a store's URL.

#pragma once

#include <optional>
#include <string>

#include "catalog/rest/settings.h"
#include "storage/object/vended_credentials.h"

namespace lakekey::catalog::rest {

/// Nothing if the settings hold no keys or token for the place.
std::optional<storage::Credentials> CredentialsIn(const Settings& settings,
                                                  const std::string& place);

storage::StoreSettings StoreSettingsIn(const Settings& settings, const std::string& place);

/// Refuses, by name, settings that this access would have to ignore.
void RequireImplemented(const Settings& settings, const std::string& place, storage::Access access);

}  // namespace lakekey::catalog::rest
