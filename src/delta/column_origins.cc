#include "delta/column_origins.h"

#include <nlohmann/json.hpp>

#include "base/ranges.h"
#include "delta/schema.h"

// Each schema here has passed ParseSchema.
namespace lakekey::delta {

std::string WithOrigin(std::string_view schema_json, const table::ColumnOrigin& change) {
  using enum table::Field::Origin;
  nlohmann::json schema = nlohmann::json::parse(schema_json);
  nlohmann::json& metadata = schema["fields"][change.column]["metadata"];
  if (!metadata.is_object()) metadata = nlohmann::json::object();
  for (const char* key : {kDefaultKey, kGenerationKey, kIdentityStartKey, kIdentityStepKey,
                          kIdentityGivenKey, kMarkKey})
    metadata.erase(key);
  if (change.origin == kDefault) metadata[kDefaultKey] = change.expression;
  if (change.origin == kGenerated) metadata[kGenerationKey] = change.expression;
  if (change.origin == kIdentity || change.origin == kIdentityOrGiven) {
    metadata[kIdentityStartKey] = change.identity.start;
    metadata[kIdentityStepKey] = change.identity.step;
    metadata[kIdentityGivenKey] = change.origin == kIdentityOrGiven;
    if (change.identity.mark) metadata[kMarkKey] = *change.identity.mark;
  }
  return schema.dump();
}

std::string CarryIdentityMarks(std::string_view json, std::string_view later_json) {
  if (later_json.find(kMarkKey) == std::string_view::npos) return std::string(json);
  using Json = nlohmann::json;
  const auto identity = [](Json& field) {
    return field["metadata"].contains(kIdentityStartKey)
               ? field["metadata"].value(kPhysicalNameKey, field["name"])
               : Json();
  };
  Json schema = Json::parse(json);
  Json later_schema = Json::parse(later_json);
  for (Json& later : later_schema["fields"]) {
    if (!later["metadata"].contains(kMarkKey) || identity(later).is_null()) continue;
    for (Json& field : schema["fields"]) {
      if (identity(field) == identity(later)) {
        field["metadata"][kMarkKey] = later["metadata"][kMarkKey];
      }
    }
  }
  return schema.dump();
}

std::string WithoutIdentityMarks(std::string_view json) {
  if (!Contains(json, kIdentityStartKey)) return std::string(json);
  nlohmann::json schema = nlohmann::json::parse(json);
  for (nlohmann::json& field : schema["fields"]) {
    if (field.contains("metadata") && field["metadata"].is_object())
      field["metadata"].erase(kMarkKey);
  }
  return schema.dump();
}

bool OnlyAdvancesIdentities(const Metadata& before, const Metadata& after) {
  Metadata rest = after;
  rest.schema_json = before.schema_json;
  return Contains(after.schema_json, kMarkKey) && rest == before &&
         WithoutIdentityMarks(before.schema_json) == WithoutIdentityMarks(after.schema_json);
}

}  // namespace lakekey::delta
