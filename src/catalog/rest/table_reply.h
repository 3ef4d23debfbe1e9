#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "catalog/rest/settings.h"
#include "iceberg/catalog_client.h"

namespace lakekey::catalog::rest {

/// The parts of a reply that has a table's metadata.
struct TableReply {
  iceberg::LoadedTable table;
  std::string uuid;
  std::string location;
  Settings config;
  std::map<std::string, Settings> by_prefix;
};

/// Nothing if it is malformed. The metadata can be of many megabytes, so it is not made into a
/// tree.
std::optional<TableReply> SplitReply(std::string& body);

/// A reply's storage credentials, by their prefixes as storage spells them.
std::map<std::string, Settings> ByPrefix(const nlohmann::json& credentials);

}  // namespace lakekey::catalog::rest
