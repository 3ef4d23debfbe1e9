#pragma once

// Reading the catalog's replies.

#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>

#include "catalog/unity/server.h"

namespace lakekey::catalog::unity {

using Json = nlohmann::json;

/// Servers give null for some members that they lack, and leave out others.
inline const Json& Field(const Json& object, const char* name) {
  static const Json kNothing;
  return object.contains(name) ? object[name] : kNothing;
}

inline std::string Text(const Json& object, const char* name) {
  return Field(object, name).is_null() ? "" : object[name].get<std::string>();
}

/// `read` may throw any exception of the standard's for a reply that it cannot use.
template <typename Read>
auto ReadReply(const std::string& action, const Json& reply, const Read& read) {
  try {
    return read(reply);
  } catch (const Json::exception&) {
    ThrowMalformed(action);
  } catch (const std::logic_error&) {
    ThrowMalformed(action);
  }
}

/// Request, and then ReadReply.
template <typename Read>
auto Ask(const std::string& action, const std::string& path, const std::string& body,
         const Read& read) -> std::optional<decltype(read(Json()))> {
  const std::optional<Json> reply = Request(action, path, body);
  if (!reply) return std::nullopt;
  return ReadReply(action, *reply, read);
}

}  // namespace lakekey::catalog::unity
