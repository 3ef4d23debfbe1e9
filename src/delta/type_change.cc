// Changes the type of a column in Delta's JSON schema.

#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "delta/schema.h"
#include "types/type_facts.h"

namespace lakekey::delta {
namespace {

class TypeChanger {
 public:
  using Json = nlohmann::json;

  explicit TypeChanger(bool may_widen) : may_widen_(may_widen) {}

  bool needs_rewrite() const { return needs_rewrite_; }

  void ChangeField(Json& field, const Json& wanted) {
    Json& metadata = field["metadata"];
    if (metadata.is_null()) metadata = Json::object();
    if (!wanted["metadata"].contains(types::kUntypedKey)) metadata.erase(types::kUntypedKey);
    Change(field["type"], wanted["type"], metadata, "");
  }

 private:
  static TypePtr TypeOf(const Json& type) {
    const Json schema = {{"fields", Json::array({{{"name", "c"}, {"type", type}}})}};
    return ParseSchema(schema.dump(), false, "the new schema").front().type;
  }

  // Readers accept a decimal with fewer digits than the protocol lets a writer choose.
  static bool MayWiden(const TypePtr& from, const TypePtr& to) {
    if (from->id() != arrow::Type::DECIMAL128 && to->id() == arrow::Type::DECIMAL128) {
      const auto& decimal = static_cast<const arrow::DecimalType&>(*to);
      if (decimal.precision() - decimal.scale() < (from->id() == arrow::Type::INT64 ? 20 : 10))
        return false;
    }
    return table::IsWidening(from, to);
  }

  // `metadata` is that of the nearest struct field, and `path` leads from there to `type`.
  void Change(Json& type, const Json& wanted, Json& metadata, const std::string& path) {
    if (TypeOf(type)->Equals(TypeOf(wanted)) && !type.is_object()) return;
    if (type.is_object() && wanted.is_object() && type["type"] == wanted["type"]) {
      if (type["type"] == "struct") ChangeFields(type["fields"], wanted["fields"]);
      for (const std::string part : {"element", "key", "value"}) {
        if (!wanted.contains(part + "Type")) continue;
        Change(type[part + "Type"], wanted[part + "Type"], metadata,
               path.empty() ? part : Str("{}.{}", path, part));
      }
      return;
    }
    if (may_widen_ && MayWiden(TypeOf(type), TypeOf(wanted))) {
      Json change = {{"fromType", type}, {"toType", wanted}};
      if (!path.empty()) change["fieldPath"] = path;
      metadata["delta.typeChanges"].push_back(change);
    } else {
      needs_rewrite_ = true;
      for (const char* key : {"delta.typeChanges", "__CHAR_VARCHAR_TYPE_STRING", "__COLLATIONS"})
        metadata.erase(key);
    }
    type = wanted;
  }

  void ChangeFields(Json& fields, const Json& wanted) {
    for (const Json& field : wanted) {
      const auto found = std::ranges::find_if(
          fields, [&](const Json& there) { return there["name"] == field["name"]; });
      if (found == fields.end()) {
        fields.push_back(field);
      } else {
        ChangeField(*found, field);
      }
    }
  }

  bool may_widen_;
  bool needs_rewrite_ = false;
};

}  // namespace

TypeChange ChangeType(std::string_view schema_json, std::size_t column, const FieldPtr& field,
                      bool may_widen) {
  auto schema = nlohmann::json::parse(schema_json);
  TypeChanger changer(may_widen);
  changer.ChangeField(schema["fields"][column],
                      nlohmann::json::parse(AppendColumns("", std::array{field}))["fields"][0]);
  return {schema.dump(), changer.needs_rewrite()};
}

}  // namespace lakekey::delta
