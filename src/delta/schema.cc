#include "delta/schema.h"

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/decimal.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "types/evolve.h"
#include "types/text/json_object.h"
#include "types/type_facts.h"

namespace lakekey::delta {
namespace {

using Json = nlohmann::json;
using Kind = table::Field::Kind;

constexpr const char* kIdKey = "delta.columnMapping.id";
constexpr int kMaxPrecision = 38;

const std::vector<std::pair<std::string_view, TypePtr>>& Primitives() {
  static const std::vector<std::pair<std::string_view, TypePtr>> kTypes = {
      {"boolean", arrow::boolean()},
      {"byte", arrow::int8()},
      {"short", arrow::int16()},
      {"integer", arrow::int32()},
      {"long", arrow::int64()},
      {"float", arrow::float32()},
      {"double", arrow::float64()},
      {"string", arrow::utf8()},
      {"binary", arrow::binary()},
      {"date", arrow::date32()},
      {"timestamp", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")},
      {"timestamp_ntz", arrow::timestamp(arrow::TimeUnit::MICRO)}};
  return kTypes;
}

[[noreturn]] void ThrowTooDeep() {
  throw Error(ErrorKind::kLimit,
              Str("a column is nested more than {} levels deep", table::kMaxNesting),
              "flatten the column");
}

Json ParseJson(std::string_view text) {
  // A struct takes three levels of JSON. Copying and printing recurse, so depth is bounded here.
  return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
    if (depth > 4 * table::kMaxNesting) ThrowTooDeep();
    return true;
  });
}

// The number that follows the first `mark`, as in "decimal(10, 2)".
std::optional<int> NumberAfter(std::string_view text, char mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  text = Trim(text.substr(at + 1));
  int number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ec != std::errc()) return std::nullopt;
  return number;
}

bool IsBoundedText(std::string_view name) {
  return name.starts_with("char(") || name.starts_with("varchar(");
}

TypePtr PrimitiveType(std::string_view name) {
  for (const auto& [known, type] : Primitives()) {
    if (name == known) return type;
  }
  if (IsBoundedText(name)) return arrow::utf8();
  if (!name.starts_with("decimal(")) return nullptr;
  const int precision = NumberAfter(name, '(').value_or(0);
  const int scale = NumberAfter(name, ',').value_or(-1);
  if (precision < 1 || precision > kMaxPrecision || scale < 0 || scale > precision) return nullptr;
  return arrow::decimal128(precision, scale);
}

class SchemaParser {
 public:
  SchemaParser(bool mapped, std::string_view file) : mapped_(mapped), file_(file) {}

  std::vector<table::Field> Fields(const Json& type, int depth) const {
    std::vector<table::Field> fields;
    std::set<std::string> names;
    std::set<std::string> physical_names;
    for (const Json& item : type.at("fields").get_ref<const Json::array_t&>()) {
      const table::Field& field = fields.emplace_back(StructField(item, depth));
      if (!names.insert(Lower(field.name)).second ||
          !physical_names.insert(field.physical_name).second) {
        table::ThrowDamaged(file_, Str("the schema has two columns named {}", field.name));
      }
    }
    return fields;
  }

 private:
  table::Field StructField(const Json& item, int depth) const {
    const Json metadata = item.value("metadata", Json::object());
    table::Field field{.name = item.at("name"), .nullable = item.value("nullable", true)};
    field.physical_name = mapped_ ? metadata.at(kPhysicalNameKey).get<std::string>() : field.name;
    if (mapped_) field.id = metadata.at(kIdKey).get<std::int64_t>();
    SetType(field, item.at("type"), depth);
    if (mapped_) {
      SetNestedIds(field, field.physical_name,
                   metadata.value("delta.columnMapping.nested.ids", Json::object()));
    }
    for (const Json& change : metadata.value("delta.typeChanges", Json::array())) {
      const std::string from = change.at("fromType");
      const std::string to = change.at("toType");
      if (!table::IsWidening(PrimitiveType(from), PrimitiveType(to))) {
        Refuse(field, Str("was changed from {} to {}", from, to));
      }
    }
    for (const Json& collation : metadata.value("__COLLATIONS", Json::object())) {
      const std::string name = collation;
      if (!name.ends_with(".UTF8_BINARY")) field.incomparable = Str("it is collated by {}", name);
    }
    field.untyped = metadata.contains(types::kUntypedKey);
    SetRules(field, metadata);
    return field;
  }

  static void SetRules(table::Field& field, const Json& metadata) {
    using enum table::Field::Origin;
    for (const auto& [key, origin] :
         {std::pair(kDefaultKey, kDefault), {kGenerationKey, kGenerated}}) {
      if (!metadata.contains(key)) continue;
      field.origin = origin;
      field.expression = metadata.at(key);
    }
    if (metadata.contains(kIdentityStartKey)) {
      field.origin = metadata.value(kIdentityGivenKey, false) ? kIdentityOrGiven : kIdentity;
      field.identity = {metadata.at(kIdentityStartKey).get<std::int64_t>(),
                        metadata.value(kIdentityStepKey, std::int64_t{1})};
      if (metadata.contains(kMarkKey))
        field.identity.mark = metadata.at(kMarkKey).get<std::int64_t>();
    }
    if (const auto invariant = metadata.find("delta.invariants"); invariant != metadata.end()) {
      field.invariant = ParseJson(invariant->get<std::string>()).at("expression").at("expression");
    }
    SetLengths(field, metadata.value("__CHAR_VARCHAR_TYPE_STRING", ""));
  }

  // `sql` is a type such as "map<string,array<varchar(5)>>". Struct fields carry their own.
  static void SetLengths(table::Field& field, std::string_view sql) {
    sql = Trim(sql);
    if (field.kind == Kind::kPrimitive && IsBoundedText(sql)) {
      field.max_length = NumberAfter(sql, '(');
    }
    if (field.kind == Kind::kStruct || !sql.ends_with('>')) return;
    const std::size_t open = sql.find('<');
    if (open == std::string_view::npos) return;
    sql = sql.substr(open + 1, sql.size() - open - 2);
    for (table::Field& child : field.children) {
      std::size_t end = 0;
      for (int depth = 0; end < sql.size() && (depth > 0 || sql[end] != ','); ++end) {
        if (sql[end] == '<' || sql[end] == '(') ++depth;
        if (sql[end] == '>' || sql[end] == ')') --depth;
      }
      SetLengths(child, sql.substr(0, end));
      sql.remove_prefix(std::min(end + 1, sql.size()));
    }
  }

  static void SetNestedIds(table::Field& field, const std::string& path, const Json& ids) {
    if (field.kind == Kind::kStruct) return;
    for (table::Field& child : field.children) {
      const std::string child_path = path + "." + child.name;
      if (ids.contains(child_path)) child.id = ids.at(child_path).get<std::int64_t>();
      SetNestedIds(child, child_path, ids);
    }
  }

  void SetType(table::Field& field, const Json& type, int depth) const {
    if (depth > table::kMaxNesting) ThrowTooDeep();
    if (type.is_string()) {
      SetLeafType(field, type);
      return;
    }
    const auto add_child = [&](const char* name, const char* type_key, bool nullable) {
      field.children.push_back({.name = name, .physical_name = name, .nullable = nullable});
      SetType(field.children.back(), type.at(type_key), depth + 1);
    };
    const std::string kind = type.at("type");
    if (kind == "udt") {
      SetType(field, type.at("sqlType"), depth + 1);
      return;
    }
    if (kind == "struct") {
      field.kind = Kind::kStruct;
      field.children = Fields(type, depth + 1);
    } else if (kind == "array") {
      field.kind = Kind::kArray;
      add_child("element", "elementType", type.value("containsNull", true));
    } else if (kind == "map") {
      field.kind = Kind::kMap;
      add_child("key", "keyType", false);
      add_child("value", "valueType", type.value("valueContainsNull", true));
    } else {
      Refuse(field, Str("has the type {}", kind));
    }
    field.type = table::NestedType(field);
    for (const table::Field& child : field.children) {
      if (!child.incomparable.empty()) field.incomparable = child.incomparable;
    }
  }

  void SetLeafType(table::Field& field, const std::string& name) const {
    if (name == "variant") {
      field.kind = Kind::kVariant;
      field.type = table::VariantType(true);
      field.incomparable = "it holds variants, whose equal values can differ in their bytes";
    } else if (name == "void") {
      field.kind = Kind::kVoid;
      field.nullable = true;
      field.type = arrow::null();
    } else {
      field.type = PrimitiveType(name);
      if (!field.type) Refuse(field, Str("has the type {}", name));
      SetLengths(field, name);
    }
  }

  [[noreturn]] void Refuse(const table::Field& field, std::string_view what) const {
    throw Error(ErrorKind::kUnsupported,
                Str("{}: column {} {}, which lakekey does not implement", file_, field.name, what),
                "copy the other columns to a new table with the engine that wrote this one");
  }

  bool mapped_;
  std::string_view file_;
};

Json StructJson(std::span<const FieldPtr> fields, Json json, int depth);

Json TypeJson(const arrow::Field& field, const TypePtr& type, int depth) {
  using arrow::Type;
  if (depth > table::kMaxNesting) ThrowTooDeep();
  std::string mark =
      field.metadata() ? field.metadata()->Get(table::kLogicalTypeKey).ValueOr("") : std::string();
  const auto child = [&](const FieldPtr& item) { return TypeJson(*item, item->type(), depth + 1); };
  if (mark == "variant" && type->Equals(table::VariantType(true))) return mark;
  // Few engines read void, so only a column that was void already stays so.
  if (type->id() == Type::NA) return mark == "void" ? "void" : "string";
  if (arrow::is_string(type->id()) || type->id() == Type::STRING_VIEW) return "string";
  if (arrow::is_decimal(type->id())) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
    const int scale = std::max(decimal.scale(), 0);
    const int precision = std::max(decimal.precision() - decimal.scale(), 0) + scale;
    if (precision <= kMaxPrecision) return Str("decimal({},{})", precision, scale);
  }
  switch (type->id()) {
    case Type::UINT8:
      return "short";
    case Type::UINT16:
      return "integer";
    case Type::UINT32:
      return "long";
    case Type::UINT64:
      return "decimal(20,0)";
    case Type::HALF_FLOAT:
      return "float";
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return "binary";
    case Type::DATE64:
      return "date";
    case Type::TIMESTAMP:
      return static_cast<const arrow::TimestampType&>(*type).timezone().empty() ? "timestamp_ntz"
                                                                                : "timestamp";
    case Type::DICTIONARY:
      return TypeJson(field, static_cast<const arrow::DictionaryType&>(*type).value_type(), depth);
    case Type::EXTENSION:
      return TypeJson(field, static_cast<const arrow::ExtensionType&>(*type).storage_type(), depth);
    case Type::STRUCT:
      return StructJson(type->fields(), nullptr, depth + 1);
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
      return {{"type", "array"}, {"elementType", child(type->field(0))}, {"containsNull", true}};
    case Type::MAP:
      return {{"type", "map"},
              {"keyType", child(type->field(0)->type()->field(0))},
              {"valueType", child(type->field(0)->type()->field(1))},
              {"valueContainsNull", true}};
    default:
      break;
  }
  for (const auto& [name, primitive] : Primitives()) {
    if (type->Equals(primitive)) return name;
  }
  Message hint = Msg("store it as text, with `--types {}`", field.name() + "=text");
  if (arrow::is_time(type->id()) || type->id() == Type::DURATION) {
    hint += Msg(", or as a number, with `--types {}`", field.name() + "=decimal(24,9) seconds");
  }
  throw Error(
      ErrorKind::kUnsupported,
      Str("column {} has the type {}, which Delta lacks", field.name(), type->ToString()),
      depth == 0 ? hint : Msg("store the column that holds it as JSON, with `--types COL=text`"));
}

Json StructJson(std::span<const FieldPtr> fields, Json json, int depth) {
  if (json.is_null()) json = {{"type", "struct"}, {"fields", Json::array()}};
  std::set<std::string> names;
  for (const Json& item : json["fields"]) names.insert(Lower(item["name"].get<std::string>()));
  for (const FieldPtr& field : fields) {
    if (field->name().empty() || !types::IsUtf8(field->name())) {
      throw Error(ErrorKind::kUsage, "a Delta column needs a name in UTF-8", "rename the column");
    }
    if (!names.insert(Lower(field->name())).second) {
      throw Error(ErrorKind::kUsage,
                  Str("two columns are named {}, since Delta ignores case", field->name()),
                  "rename one of them");
    }
    json["fields"].push_back({{"name", field->name()},
                              {"type", TypeJson(*field, field->type(), depth)},
                              {"nullable", depth > 0 || field->nullable()},
                              {"metadata", Json::object()}});
    if (types::HasNoType(*field)) json["fields"].back()["metadata"][types::kUntypedKey] = true;
  }
  return json;
}

void MapType(Json& type, std::int64_t& max_id, bool keep_names) {
  if (!type.is_object()) return;
  for (const char* key : {"elementType", "keyType", "valueType"}) {
    if (type.contains(key)) MapType(type[key], max_id, keep_names);
  }
  if (!type.contains("fields")) return;
  for (Json& field : type["fields"]) {
    Json& metadata = field["metadata"];
    if (keep_names || !metadata.contains(kIdKey)) {
      metadata[kIdKey] = ++max_id;
      metadata[kPhysicalNameKey] = keep_names ? field["name"] : Json("col-" + NewUuid());
    }
    MapType(field["type"], max_id, keep_names);
  }
}

}  // namespace

std::vector<table::Field> ParseSchema(std::string_view json, bool mapped, std::string_view file) {
  try {
    return SchemaParser(mapped, file).Fields(ParseJson(json), 0);
  } catch (const Json::exception& error) {
    table::ThrowDamaged(file, Str("the schema is malformed ({})", error.what()));
  }
}

std::string AppendColumns(std::string_view json, std::span<const FieldPtr> columns) {
  return StructJson(columns, json.empty() ? Json() : ParseJson(json), 0).dump();
}

std::string MapColumns(std::string_view json, std::int64_t& max_id, bool keep_names) {
  Json schema = ParseJson(json);
  MapType(schema, max_id, keep_names);
  return schema.dump();
}

}  // namespace lakekey::delta
