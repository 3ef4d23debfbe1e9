#include "apps/server/pgwire/log.h"

#include <nlohmann/json.hpp>

namespace lakekey::serve {

void Log::Write(const Query& query) const {
  nlohmann::ordered_json request = {
      {"user", query.user}, {"address", query.address}, {"sql", query.sql}};
  for (const std::optional<std::string>& value : query.parameters) {
    request["parameters"].push_back(value ? nlohmann::ordered_json(*value) : nullptr);
  }
  if (query.is_cached) request["cached"] = true;
  if (!query.sqlstate.empty()) request["sqlstate"] = query.sqlstate;
  file_.Write(request, query.outcome, query.arrived, query.rows);
}

void Log::Denied(const std::string& user, const std::string& address, Time arrived) const {
  nlohmann::ordered_json request;
  if (!user.empty()) request["user"] = user;
  request["address"] = address;
  file_.Write(request, "denied", arrived, std::nullopt);
}

}  // namespace lakekey::serve
