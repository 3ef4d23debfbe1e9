#include "iceberg/schema.h"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/extension/uuid.h>
#include <arrow/scalar.h>
#include <arrow/type.h>

#include <map>
#include <set>
#include <utility>

#include "base/arrow_status.h"
#include "base/numbers.h"
#include "base/text.h"
#include "iceberg/json_fields.h"
#include "iceberg/value.h"
#include "table/stored.h"
#include "types/convert.h"
#include "types/text/parse.h"

namespace lakekey::iceberg {
namespace {

const std::vector<std::pair<std::string_view, TypePtr>>& PlainTypes() {
  using arrow::TimeUnit;
  static const std::vector<std::pair<std::string_view, TypePtr>> kTypes = {
      {"boolean", arrow::boolean()},
      {"int", arrow::int32()},
      {"long", arrow::int64()},
      {"float", arrow::float32()},
      {"double", arrow::float64()},
      {"date", arrow::date32()},
      {"time", arrow::time64(TimeUnit::MICRO)},
      {"timestamp", arrow::timestamp(TimeUnit::MICRO)},
      {"timestamptz", arrow::timestamp(TimeUnit::MICRO, "UTC")},
      {"timestamp_ns", arrow::timestamp(TimeUnit::NANO)},
      {"timestamptz_ns", arrow::timestamp(TimeUnit::NANO, "UTC")},
      {"string", arrow::utf8()},
      {"uuid", arrow::extension::uuid()},
      {"binary", arrow::binary()}};
  return kTypes;
}

void RequireShallow(int depth, std::string_view origin) {
  if (depth <= table::kMaxNesting) return;
  throw Error(ErrorKind::kLimit,
              Str("{}: a column is nested more than {} levels deep", origin, table::kMaxNesting),
              "flatten the column");
}

table::ScalarPtr PrimitiveDefault(const JsonField& json, const TypePtr& type) {
  if (type->id() == arrow::Type::BINARY || type->id() == arrow::Type::FIXED_SIZE_BINARY) {
    const auto hex = json.As<std::string_view>();
    std::string bytes(hex.size() / 2, '\0');
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      std::uint8_t byte = 0;
      const char* pair = &hex[2 * i];
      if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) return nullptr;
      bytes[i] = static_cast<char>(byte);
    }
    return hex.size() % 2 == 0 ? ToScalar(bytes, type) : nullptr;
  }
  if (type->id() == arrow::Type::STRING) return ToScalar(json.As<std::string>(), type);
  if (arrow::is_floating(type->id()) && !json.is_string()) return ToScalar(json.As<double>(), type);
  try {
    const ArrayPtr text = table::Repeat(arrow::StringScalar(json.Text()), 1);
    return Ok(types::ParseText(text, type, {})->GetScalar(0));
  } catch (const types::ConversionError&) {
    return nullptr;
  }
}

// `own` is the default that stands in for a struct's missing member.
table::ScalarPtr ParseDefault(const JsonField& json, const table::Field& field,
                              table::ScalarPtr table::Field::* own) {
  using Kind = table::Field::Kind;
  const auto values = [&](const JsonField& list, const table::Field& item) {
    arrow::ArrayVector arrays = {Ok(arrow::MakeArrayOfNull(item.type, 0))};
    for (const JsonField& each : list.Items()) {
      if (each.is_null() && !item.nullable) json.Fail(Str("of {} has a null", field.name));
      arrays.push_back(each.is_null() ? Ok(arrow::MakeArrayOfNull(item.type, 1))
                                      : table::Repeat(*ParseDefault(each, item, own), 1));
    }
    return Ok(arrow::Concatenate(arrays));
  };
  table::ScalarPtr value;
  if (field.kind == Kind::kPrimitive) {
    value = PrimitiveDefault(json, field.type);
  } else if (field.kind == Kind::kArray) {
    value = std::make_shared<arrow::ListScalar>(values(json, field.children[0]), field.type);
  } else if (field.kind == Kind::kMap) {
    const auto entries = arrow::StructArray::Make(
        {values(json["keys"], field.children[0]), values(json["values"], field.children[1])},
        field.type->field(0)->type()->fields());
    if (entries.ok()) value = std::make_shared<arrow::MapScalar>(*entries, field.type);
  } else if (field.kind == Kind::kStruct) {
    arrow::ScalarVector members;
    for (const table::Field& child : field.children) {
      const auto given = json.Find(child.physical_name);
      const table::ScalarPtr member = given ? ParseDefault(*given, child, own) : child.*own;
      members.push_back(member ? member : arrow::MakeNullScalar(child.type));
    }
    value = std::make_shared<arrow::StructScalar>(std::move(members), field.type);
  }
  if (!value) json.Fail(Str("of {} is no value of its type", field.name));
  return value;
}

class ColumnParser {
 public:
  ColumnParser(std::string_view name_mapping, std::string_view origin, bool refuses)
      : origin_(origin), refuses_(refuses) {
    if (name_mapping.empty()) return;
    simdjson::dom::parser parser;
    AddAliases(JsonField(parser, name_mapping, "the name mapping", origin).Items(), 0);
  }

  std::vector<table::Field> Members(const JsonField& type, int depth) {
    std::vector<table::Field> fields;
    std::set<std::string> names;
    for (const JsonField& item : type["fields"].Items()) {
      table::Field field = Make(item["name"].As<std::string>(), item["id"],
                                item["required"].As<bool>(), item["type"], depth);
      if (!names.insert(Lower(field.name)).second)
        Refuse(field, "has a name that differs from another's at most in case");
      if (const auto json = item.Find("initial-default"))
        field.initial_default = ParseDefault(*json, field, &table::Field::initial_default);
      if (const auto json = item.Find("write-default")) {
        field.write_default = ParseDefault(*json, field, &table::Field::write_default);
        field.origin = table::Field::Origin::kDefault;
      }
      fields.push_back(std::move(field));
    }
    return fields;
  }

 private:
  void AddAliases(const std::vector<JsonField>& mappings, int depth) {
    if (!mappings.empty()) RequireShallow(depth, origin_);
    for (const JsonField& mapping : mappings) {
      if (const auto id = mapping.Optional<std::int32_t>("field-id")) {
        for (const JsonField& name : mapping.Items("names"))
          aliases_[*id].push_back(name.As<std::string>());
      }
      AddAliases(mapping.Items("fields"), depth + 1);
    }
  }

  table::Field Make(std::string name, const JsonField& id_json, bool is_required,
                    const JsonField& type, int depth) {
    using Kind = table::Field::Kind;
    RequireShallow(depth, origin_);
    const auto id = id_json.As<std::int32_t>();
    if (id < 0 || !ids_.insert(id).second) id_json.Fail(Str("{} is negative or used twice", id));
    table::Field field{.name = std::move(name),
                       .physical_name = std::to_string(id),
                       .id = id,
                       .nullable = !is_required,
                       .aliases = aliases_[id]};
    if (type.is_string()) {
      SetLeafType(field, type.As<std::string_view>());
      return field;
    }
    const auto add = [&](const std::string& role) {
      const bool required = role == "key" || type[role + "-required"].As<bool>();
      const std::string id_key = role + "-id";
      field.children.push_back(Make(role, type[id_key], required, type[role], depth + 1));
    };
    const auto kind = type["type"].As<std::string_view>();
    if (kind == "struct") {
      field.kind = Kind::kStruct;
      field.children = Members(type, depth + 1);
    } else if (kind == "list") {
      field.kind = Kind::kArray;
      add("element");
    } else if (kind == "map") {
      field.kind = Kind::kMap;
      add("key");
      add("value");
    } else {
      type.Fail(Str("{} is unknown", kind));
    }
    field.type = table::NestedType(field);
    for (const table::Field& child : field.children) {
      if (!child.incomparable.empty()) field.incomparable = child.incomparable;
    }
    return field;
  }

  void SetLeafType(table::Field& field, std::string_view name) const {
    field.type = PrimitiveType(name);
    if (field.type) return;
    if (name == "variant") {
      field.kind = table::Field::Kind::kVariant;
      field.type = table::VariantType(true);
      field.incomparable = "it holds variants, whose equal values can differ in their bytes";
      return;
    }
    if (name != "unknown") Refuse(field, Str("has the type {}", name));
    field.kind = table::Field::Kind::kVoid;
    field.nullable = true;
    field.type = arrow::null();
  }

  void Refuse(const table::Field& field, std::string_view what) const {
    if (!refuses_) return;
    throw Error(
        ErrorKind::kUnsupported,
        Str("{}: column {} {}, which lakekey does not implement", origin_, field.name, what),
        "copy the other columns to a new table with the engine that wrote this one");
  }

  std::string_view origin_;
  bool refuses_;
  std::map<std::int32_t, std::vector<std::string>> aliases_;
  std::set<std::int32_t> ids_;
};

}  // namespace

std::vector<table::Field> ParseColumns(std::string_view json, std::string_view name_mapping,
                                       std::string_view origin, UnknownTypes unknown) {
  simdjson::dom::parser parser;
  return ColumnParser(name_mapping, origin, unknown == UnknownTypes::kRefuse)
      .Members(JsonField(parser, json, "the schema", origin), 0);
}

TypePtr PrimitiveType(std::string_view name) {
  constexpr int kMaxDigits = 38;
  constexpr int kMaxFixedBytes = 1 << 20;
  const std::string plain = ReplaceAll(Lower(name), " ", "");
  for (const auto& [known, type] : PlainTypes()) {
    if (plain == known) return type;
  }
  const std::string_view text = plain;
  const auto between = [&](char open, char close) {
    const std::size_t from = text.find(open) + 1;
    return ParseWhole<int>(text.substr(from, text.find(close) - from)).value_or(-1);
  };
  if (text.starts_with("fixed[") && text.ends_with(']')) {
    const int size = between('[', ']');
    return size > 0 && size <= kMaxFixedBytes ? arrow::fixed_size_binary(size) : nullptr;
  }
  if (!text.starts_with("decimal(") || !text.ends_with(')')) return nullptr;
  const int precision = between('(', ',');
  const int scale = between(',', ')');
  const bool is_valid =
      precision > 0 && precision <= kMaxDigits && scale >= 0 && scale <= precision;
  return is_valid ? arrow::decimal128(precision, scale) : nullptr;
}

std::string PrimitiveName(const arrow::DataType& type) {
  if (type.id() == arrow::Type::FIXED_SIZE_BINARY) return Str("fixed[{}]", type.byte_width());
  if (type.id() == arrow::Type::DECIMAL128) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    const std::string name = Str("decimal({}, {})", decimal.precision(), decimal.scale());
    return PrimitiveType(name) ? name : "";
  }
  for (const auto& [name, known] : PlainTypes()) {
    if (known->Equals(type)) return std::string(name);
  }
  return {};
}

std::vector<const table::Field*> FindField(std::span<const table::Field> columns, std::int32_t id) {
  for (const table::Field& column : columns) {
    if (column.id == id) return {&column};
    if (column.kind != table::Field::Kind::kStruct) continue;
    if (auto path = FindField(column.children, id); !path.empty()) {
      path.insert(path.begin(), &column);
      return path;
    }
  }
  return {};
}

}  // namespace lakekey::iceberg
