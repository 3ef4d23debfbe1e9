#include "apply/debezium/row_schema.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "apply/debezium/malformed_event.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "types/type_facts.h"
#include "types/type_names.h"

namespace lakekey::apply::debezium {
namespace {

using Json = nlohmann::ordered_json;
using enum Encoding::Form;

Encoding ListOf(Encoding item) {
  Encoding list{item.form == kPlain ? kPlain : kEach, item.type ? arrow::list(item.type) : nullptr};
  list.children.push_back(std::move(item));
  return list;
}

Encoding StructOf(std::vector<Encoding> children) {
  Encoding whole;
  arrow::FieldVector fields;
  for (const Encoding& child : children) {
    if (child.form != kPlain) whole.form = kStruct;
    if (child.type) fields.push_back(arrow::field(child.name, child.type));
  }
  if (!fields.empty() && fields.size() == children.size()) whole.type = arrow::struct_(fields);
  whole.children = std::move(children);
  return whole;
}

Encoding DecimalOf(const Json& parameters) {
  const auto number = [&](const char* key) {
    return ParseInteger(parameters.value(key, "38")).value_or(0);
  };
  const std::int64_t scale = number("scale");
  if (scale < -1000 || scale > 1000) throw MalformedEvent{"a decimal's scale is out of range"};
  const auto digits =
      static_cast<int>(std::clamp<std::int64_t>(number("connect.decimal.precision"), 1, 38));
  Encoding decimal{.form = kDecimal, .scale = static_cast<int>(scale)};
  if (scale >= 0 && scale <= digits) decimal.type = arrow::decimal128(digits, decimal.scale);
  return decimal;
}

Encoding EncodingOf(const Json& field) {
  const TypePtr timestamp = arrow::timestamp(arrow::TimeUnit::MICRO);
  static const std::map<std::string, Encoding> kByName = {
      {"io.debezium.time.Date", {kDate, arrow::date32()}},
      {"org.apache.kafka.connect.data.Date", {kDate, arrow::date32()}},
      {"io.debezium.time.Timestamp", {kTimestamp, timestamp, 3}},
      {"org.apache.kafka.connect.data.Timestamp", {kTimestamp, timestamp, 3}},
      {"io.debezium.time.MicroTimestamp", {kTimestamp, timestamp, 6}},
      {"io.debezium.time.NanoTimestamp", {kTimestamp, timestamp, 9}},
      {"io.debezium.time.ZonedTimestamp",
       {kTimestamp, arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")}},
      // Delta has no type for a time of day.
      {"io.debezium.time.Time", {kTime, arrow::utf8(), 3}},
      {"org.apache.kafka.connect.data.Time", {kTime, arrow::utf8(), 3}},
      {"io.debezium.time.MicroTime", {kTime, arrow::utf8(), 6}},
      {"io.debezium.time.NanoTime", {kTime, arrow::utf8(), 9}},
      {"io.debezium.data.VariableScaleDecimal", {kOwnScale}}};
  static const std::map<std::string, TypePtr> kByType = {
      {"int8", arrow::int8()},      {"int16", arrow::int16()},     {"int32", arrow::int32()},
      {"int64", arrow::int64()},    {"float", arrow::float32()},   {"float32", arrow::float32()},
      {"double", arrow::float64()}, {"float64", arrow::float64()}, {"boolean", arrow::boolean()},
      {"string", arrow::utf8()},    {"bytes", arrow::binary()}};
  const std::string name = field.value("name", "");
  if (kByName.contains(name)) return kByName.at(name);
  if (name == "org.apache.kafka.connect.data.Decimal") return DecimalOf(field.at("parameters"));
  const std::string type = field.value("type", "");
  if (type == "array") return ListOf(EncodingOf(field.at("items")));
  // A map with other keys than strings is an array of pairs.
  if (type == "map" && field.at("keys").value("type", "") == "string") {
    Encoding map = ListOf(EncodingOf(field.at("values")));
    if (map.type) map.type = arrow::map(arrow::utf8(), map.children.front().type);
    return map;
  }
  if (type != "struct") return {.type = kByType.contains(type) ? kByType.at(type) : nullptr};
  std::vector<Encoding> children;
  for (const Json& child : field.at("fields"))
    children.emplace_back(EncodingOf(child)).name = child.at("field");
  return StructOf(std::move(children));
}

bool LacksPlaceholder(const Json& field) {
  const std::string name = field.value("name", "");
  if (field.value("type", "") != "array") {
    return name == "io.debezium.data.Bits" || name == "io.debezium.data.SparseDoubleVector" ||
           name == "io.debezium.data.geometry.Geometry" ||
           name == "io.debezium.data.geometry.Geography";
  }
  const Json& items = field.at("items");
  const std::string kind = items.value("name", items.value("type", ""));
  static constexpr auto kWithPlaceholder =
      std::to_array<std::string_view>({"string", "bytes", "int32", "int64", "io.debezium.time.Date",
                                       "io.debezium.data.Json", "io.debezium.data.Uuid"});
  return !Contains(kWithPlaceholder, kind);
}

// Whether a table has a nested value as its JSON spells it, with numbers for dates and Base64 for
// bytes. Decoding would then change the meaning of the column.
bool IsStoredUndecoded(const arrow::Field& stored, const Encoding& encoding) {
  const arrow::DataType& type = *stored.type();
  if (types::IsUntyped(stored)) return false;
  const bool is_map = encoding.type && encoding.type->id() == arrow::Type::MAP;
  if (encoding.children.empty()) {
    const bool is_base64 =
        encoding.form == kDecimal || (encoding.type && types::IsBytes(*encoding.type));
    return is_base64 ? types::IsText(type)
                     : encoding.form != kPlain &&
                           (encoding.form == kOwnScale ? type.num_fields() > 0
                                                       : arrow::is_integer(type.id()));
  }
  if (is_map || type.num_fields() == 0) return type.id() != arrow::Type::MAP;
  if (types::IsList(type)) return IsStoredUndecoded(*type.field(0), encoding.children.front());
  return std::ranges::any_of(encoding.children, [&](const Encoding& child) {
    const auto at = FindName(types::FieldNames(type), child.name);
    return at && IsStoredUndecoded(*type.field(static_cast<int>(*at)), child);
  });
}

std::string LastWord(const std::string& type) {
  const std::string_view text = Trim(type);
  return Lower(text.substr(text.rfind(' ') + 1));
}

int DigitsOfUnit(const std::string& word) {
  if (word == "millis") return 3;
  if (word == "micros") return 6;
  return word == "nanos" ? 9 : 0;
}

// How values of a type are encoded where no schema says. `word` is the last of --types.
Encoding EncodingFor(const TypePtr& type, const std::string& word) {
  if (arrow::is_decimal(type->id()) && !word.starts_with("decimal-")) {
    return {word == "base64" ? kDecimal : kDecimalOrText, type,
            static_cast<const arrow::DecimalType&>(*type).scale()};
  }
  if (arrow::is_date(type->id())) return {kDate, type};
  if (type->id() == arrow::Type::TIMESTAMP) {
    const auto unit = static_cast<const arrow::TimestampType&>(*type).unit();
    const bool names_unit = unit == arrow::TimeUnit::MILLI || unit == arrow::TimeUnit::NANO;
    return {kTimestamp, type,
            DigitsOfUnit(word) == 0 && names_unit ? unit * 3 : DigitsOfUnit(word)};
  }
  if (types::IsList(*type)) return ListOf(EncodingFor(type->field(0)->type(), word));
  if (DigitsOfUnit(word) > 0) return {kTime, type, DigitsOfUnit(word)};
  if (type->id() != arrow::Type::STRUCT) return {};
  std::vector<Encoding> children;
  for (const FieldPtr& field : type->fields())
    children.emplace_back(EncodingFor(field->type(), word)).name = field->name();
  return StructOf(std::move(children));
}

}  // namespace

RowSchema::RowSchema(std::string_view json, const SchemaPtr& table) {
  try {
    const Json schema = Json::parse(json);
    const Json none = Json::array();
    const Json* fields = schema.contains("fields") ? &schema.at("fields") : &none;
    const auto has = [&](const char* name) {
      return std::ranges::any_of(*fields,
                                 [&](const Json& f) { return f.value("field", "") == name; });
    };
    for (const Json& part : has("__op") ? none : *fields) {
      const std::string name = part.value("field", "");
      if ((name == "after" || name == "before") && part.contains("fields"))
        fields = &part.at("fields");
    }
    for (const Json& field : *fields) {
      const std::string name = field.at("field");
      Encoding encoding = EncodingOf(field);
      const auto column = table ? FindName(table->field_names(), name) : std::nullopt;
      const bool stays_encoded = column && !encoding.children.empty() &&
                                 IsStoredUndecoded(*table->fields()[*column], encoding);
      if (stays_encoded) encoding = {};
      encoding.lacks_placeholder = LacksPlaceholder(field);
      Add(name, std::move(encoding));
    }
  } catch (const Json::exception& error) {
    throw MalformedEvent{Str("its schema is not Kafka Connect's: {}", error.what())};
  }
}

RowSchema::RowSchema(const TextOptions& text, const SchemaPtr& table) {
  for (const FieldPtr& field : table ? table->fields() : arrow::FieldVector())
    Add(field->name(), EncodingFor(field->type(), ""));
  for (const auto& [name, type] : text.types)
    Add(name, EncodingFor(types::ParseTypeSpec(WithoutEncodingWord(type)).type, LastWord(type)));
}

void RowSchema::Add(const std::string& name, Encoding encoding) {
  decodes_ |= encoding.form != kPlain;
  encoding.name = name;
  const std::size_t at = names_.FindOrAdd(name);
  fields_.resize(names_.names().size());
  fields_[at] = std::move(encoding);
}

std::string WithoutEncodingWord(const std::string& type) {
  const std::string word = LastWord(type);
  const std::string_view text = Trim(type);
  if (word != "base64" && DigitsOfUnit(word) == 0) return type;
  return std::string(Trim(text.substr(0, text.size() - word.size())));
}

}  // namespace lakekey::apply::debezium
