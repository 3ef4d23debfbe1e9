// A catalog's configuration, from where pyiceberg takes it.

#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

namespace lakekey::catalog::rest {

/// Keys are in lower case, and those of nested mappings are joined by dots. Values may be secrets.
using Settings = std::map<std::string, std::string, std::less<>>;

/// The catalog's section of .pyiceberg.yaml, and over that its PYICEBERG_CATALOG__ variables.
/// Refuses a catalog that is not configured, or is no REST catalog.
Settings ReadSettings(const std::string& catalog);

/// The first of these settings that is not empty, or "".
std::string FirstOf(const Settings& settings, std::initializer_list<std::string_view> keys);
bool IsOn(const Settings& settings, std::string_view key);

/// `settings`, with those of `others` in the place of theirs.
Settings Overlaid(Settings settings, const Settings& others);

}  // namespace lakekey::catalog::rest
