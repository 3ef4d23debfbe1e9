#include "catalog/rest/table_reply.h"

#include <simdjson.h>

#include <nlohmann/json.hpp>

#include "catalog/rest/server.h"
#include "iceberg/home.h"

namespace lakekey::catalog::rest {

std::optional<TableReply> SplitReply(std::string& body) try {
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document = parser.iterate(body);
  TableReply reply;
  for (auto member : document.get_object()) {
    const std::string_view key = member.escaped_key();
    simdjson::ondemand::value value = member.value();
    if (value.is_null()) continue;
    if (key == "metadata-location") {
      reply.table.metadata_location = value.get_string().value();
    } else if (key == "config" || key == "storage-credentials") {
      const auto json = nlohmann::json::parse(value.raw_json().value(), nullptr, false);
      if (key == "config") reply.config = SettingsIn(json);
      if (key != "config") reply.by_prefix = ByPrefix(json);
    } else if (key == "metadata") {
      simdjson::ondemand::object metadata = value.get_object();
      for (auto field : metadata) {
        const std::string_view name = field.escaped_key();
        if (name == "location") reply.location = field.value().get_string().value();
        if (name == "table-uuid") reply.uuid = field.value().get_string().value();
      }
      metadata.reset().value();
      reply.table.metadata = metadata.raw_json().value();
    }
  }
  return reply;
} catch (const simdjson::simdjson_error&) {
  return std::nullopt;
}

std::map<std::string, Settings> ByPrefix(const nlohmann::json& credentials) {
  std::map<std::string, Settings> found;
  for (const nlohmann::json& item : credentials) {
    if (!item.contains("config")) continue;
    found[iceberg::StoragePath(FirstOf(SettingsIn(item), {"prefix"}))] = SettingsIn(item["config"]);
  }
  return found;
}

}  // namespace lakekey::catalog::rest
