#include "iceberg/schema_writer.h"

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "iceberg/schema.h"
#include "types/text/json_object.h"

namespace lakekey::iceberg {
namespace {

constexpr const char* kPendingIdsKey = "lakekey.pending-ids";
constexpr const char* kIdentifierIdsKey = "identifier-field-ids";

// Empty if Iceberg has no type for the values.
std::string LeafTypeName(const arrow::DataType& type) {
  using arrow::Type;
  constexpr int kMaxPrecision = 38;
  if (arrow::is_decimal(type.id())) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    const int scale = std::max(decimal.scale(), 0);
    const int precision = std::max(decimal.precision() - decimal.scale(), 0) + scale;
    return precision <= kMaxPrecision ? Str("decimal({}, {})", precision, scale) : "";
  }
  switch (type.id()) {
    case Type::NA:
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return "string";
    case Type::INT8:
    case Type::INT16:
    case Type::UINT8:
    case Type::UINT16:
      return "int";
    case Type::UINT32:
      return "long";
    case Type::UINT64:
      return "decimal(20, 0)";
    case Type::HALF_FLOAT:
      return "float";
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
      return "binary";
    case Type::DATE64:
      return "date";
    case Type::TIME32:
    case Type::TIME64:
      return "time";
    case Type::TIMESTAMP:
      // Spark cannot read the nanosecond types.
      return static_cast<const arrow::TimestampType&>(type).timezone().empty() ? "timestamp"
                                                                               : "timestamptz";
    default:
      return PrimitiveName(type);
  }
}

bool IsPromotion(const std::string& from, const std::string& to, int format_version) {
  const TypePtr narrow = PrimitiveType(from);
  const TypePtr wide = PrimitiveType(to);
  if (narrow && wide && arrow::is_decimal(narrow->id()) && arrow::is_decimal(wide->id())) {
    const auto& before = static_cast<const arrow::DecimalType&>(*narrow);
    const auto& after = static_cast<const arrow::DecimalType&>(*wide);
    return before.scale() == after.scale() && before.precision() <= after.precision();
  }
  // Version 3 also allows date to timestamp, which Iceberg's own library does not read yet.
  return from == to || (from == "int" && to == "long") || (from == "float" && to == "double") ||
         (from == "unknown" && format_version >= 3);
}

// Visits the id of a field, or of a list's or a map's parts, and those of all within.
void VisitFieldIds(SchemaJson& json, const std::function<void(SchemaJson& id)>& visit) {
  if (!json.is_structured()) return;
  if (json.is_array()) {
    for (SchemaJson& field : json) VisitFieldIds(field, visit);
    return;
  }
  for (const char* key : {"id", "element-id", "key-id", "value-id"}) {
    if (json.contains(key)) visit(json[key]);
  }
  for (const char* key : {"fields", "type", "element", "key", "value"}) {
    if (json.contains(key)) VisitFieldIds(json[key], visit);
  }
}

// What a catalog compares, whatever the order of the keys.
nlohmann::json EssenceOf(const SchemaJson& schema) {
  return {nlohmann::json(schema.at("fields")),
          schema.value(kIdentifierIdsKey, std::set<std::int32_t>()),
          nlohmann::json(schema.value(kPendingIdsKey, SchemaJson()))};
}

}  // namespace

void RequireFreeName(const std::string& name, const SchemaJson& fields) {
  if (name.empty() || !types::IsUtf8(name))
    throw Error(ErrorKind::kUsage, "an Iceberg column needs a name in UTF-8", "rename the column");
  for (const SchemaJson& field : fields) {
    if (!EqualsIgnoreCase(field.at("name").get_ref<const std::string&>(), name)) continue;
    throw Error(ErrorKind::kUsage, Str("two columns are named {}, since engines ignore case", name),
                "rename one of them");
  }
}

void SchemaWriter::Append(std::span<const FieldPtr> columns, SchemaJson& fields, int depth) {
  std::int32_t id = metadata_.last_column_id;
  metadata_.last_column_id += static_cast<std::int32_t>(columns.size());
  for (const FieldPtr& column : columns) {
    RequireFreeName(column->name(), fields);
    fields.push_back({{"id", ++id},
                      {"name", column->name()},
                      {"required", depth == 0 && !column->nullable()},
                      {"type", TypeOf(*column, column->type(), depth)}});
  }
}

SchemaJson SchemaWriter::TypeOf(const arrow::Field& field, const TypePtr& type, int depth) {
  using arrow::Type;
  if (depth > table::kMaxNesting) {
    throw Error(ErrorKind::kLimit, Str("a column is nested over {} deep", table::kMaxNesting),
                Msg("store it as JSON, with `--types COL=text`"));
  }
  const auto child = [&](const FieldPtr& item) { return TypeOf(*item, item->type(), depth + 1); };
  if (field.metadata() && field.metadata()->Get(table::kLogicalTypeKey).ValueOr("") == "variant" &&
      type->Equals(table::VariantType(true))) {
    if (metadata_.format_version >= 3) return "variant";
    throw Error(ErrorKind::kUnsupported,
                Str("column {} is a variant, which needs Iceberg's format version 3", field.name()),
                Msg("add `--property format-version=3`"));
  }
  if (std::string name = LeafTypeName(*type); !name.empty()) return name;
  switch (type->id()) {
    case Type::DICTIONARY:
      return TypeOf(field, static_cast<const arrow::DictionaryType&>(*type).value_type(), depth);
    case Type::EXTENSION:
      return TypeOf(field, static_cast<const arrow::ExtensionType&>(*type).storage_type(), depth);
    case Type::STRUCT: {
      SchemaJson fields = SchemaJson::array();
      Append(type->fields(), fields, depth + 1);
      return {{"type", "struct"}, {"fields", std::move(fields)}};
    }
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST: {
      const std::int32_t id = ++metadata_.last_column_id;
      return {{"type", "list"},
              {"element-id", id},
              {"element", child(type->field(0))},
              {"element-required", false}};
    }
    case Type::MAP: {
      const std::int32_t value_id = metadata_.last_column_id += 2;
      return {{"type", "map"},
              {"key-id", value_id - 1},
              {"key", child(type->field(0)->type()->field(0))},
              {"value-id", value_id},
              {"value", child(type->field(0)->type()->field(1))},
              {"value-required", false}};
    }
    default:
      throw Error(
          ErrorKind::kUnsupported,
          Str("column {} has the type {}, which Iceberg lacks", field.name(), type->ToString()),
          Msg("store it as text, with `--types {}`",
              (depth == 0 ? field.name() : "COL") + "=text"));
  }
}

// What `stored` has keeps its ids, documentation and defaults.
bool SchemaWriter::Evolve(SchemaJson& stored, const SchemaJson& wanted) const {
  if (stored.is_string() || wanted.is_string() || stored["type"] != wanted["type"]) {
    const std::string from = stored.is_string() ? stored.get<std::string>() : "";
    // TypeOf never gives a nanosecond type, so this one is unchanged.
    if (from.ends_with("_ns") && wanted == from.substr(0, from.size() - 3)) return true;
    stored = wanted;
    return wanted.is_string() && IsPromotion(from, wanted, metadata_.format_version);
  }
  if (stored["type"] == "struct") return EvolveFields(stored["fields"], wanted["fields"]);
  if (stored["type"] == "list") return Evolve(stored["element"], wanted["element"]);
  const bool promotes_key = Evolve(stored["key"], wanted["key"]);
  return Evolve(stored["value"], wanted["value"]) && promotes_key;
}

bool SchemaWriter::EvolveFields(SchemaJson& stored, const SchemaJson& wanted) const {
  bool is_promotion = true;
  SchemaJson fields = wanted;
  for (SchemaJson& field : fields) {
    for (SchemaJson& old : stored) {
      if (old["name"] != field["name"]) continue;
      is_promotion &= Evolve(old["type"], field["type"]);
      field = old;
    }
  }
  stored = std::move(fields);
  return is_promotion;
}

bool SchemaWriter::Retype(SchemaJson& schema, std::size_t column, const arrow::Field& field) {
  SchemaJson& stored = schema["fields"][column];
  const std::int32_t last_before = metadata_.last_column_id;
  const bool is_promotion = Evolve(stored["type"], TypeOf(field, field.type(), 0));
  std::int32_t last = last_before;
  VisitFieldIds(stored, [&](const SchemaJson& id) { last = std::max<std::int32_t>(last, id); });
  metadata_.last_column_id = last;
  if (is_promotion) return true;
  VisitFieldIds(stored, [&](const SchemaJson& id) {
    schema[kPendingIdsKey][id.dump()] = ++metadata_.last_column_id;
  });
  return false;
}

void SchemaWriter::SetCurrent(SchemaJson schema) {
  const nlohmann::json essence = EssenceOf(schema);
  std::int32_t id = 0;
  for (const SchemaRecord& earlier : metadata_.schemas) {
    if (EssenceOf(SchemaJson::parse(earlier.json)) == essence) {
      metadata_.current_schema_id = earlier.id;
      return;
    }
    id = std::max(id, earlier.id + 1);
  }
  schema["schema-id"] = id;
  metadata_.schemas.push_back(
      {id, Dump(schema), schema.value(kIdentifierIdsKey, std::vector<std::int32_t>())});
  metadata_.current_schema_id = id;
}

std::map<std::int64_t, std::int64_t> PendingIds(const SchemaRecord& schema) {
  std::map<std::int64_t, std::int64_t> ids;
  if (schema.json.find(kPendingIdsKey) == std::string::npos) return ids;
  const SchemaJson pending = SchemaJson::parse(schema.json).value(kPendingIdsKey, SchemaJson());
  for (const auto& [from, to] : pending.items()) ids[std::stoll(from)] = to;
  return ids;
}

SchemaJson SettledSchema(const SchemaRecord& schema, bool files_are_rewritten) {
  SchemaJson json = SchemaJson::parse(schema.json);
  json.erase(kPendingIdsKey);
  if (!files_are_rewritten) return json;
  const auto renumber = [ids = PendingIds(schema)](SchemaJson& id) {
    if (const auto found = ids.find(id); found != ids.end()) id = found->second;
  };
  VisitFieldIds(json, renumber);
  if (json.contains(kIdentifierIdsKey)) std::ranges::for_each(json[kIdentifierIdsKey], renumber);
  return json;
}

}  // namespace lakekey::iceberg
