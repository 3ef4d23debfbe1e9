#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "types/convert.h"
#include "types/layout.h"
#include "types/text/json.h"
#include "types/text/parse.h"
#include "types/type_facts.h"
#include "types/type_hints.h"

// Each level is split into arrays of JSON text, one for each child, which are then parsed in turn.
namespace lakekey::types {
namespace {

using arrow::Type;

void AppendJson(std::string_view json, StringsBuilder& out) {
  KindOf(json) == 0 ? out.AppendNull() : out.Append(json);
}

std::span<const JsonReader::Member> MembersOf(const Strings& values, std::int64_t i,
                                              const arrow::DataType& type, JsonReader& reader) {
  if (values.IsNull(i)) return {};
  if (KindOf(values[i]) != (IsList(type) ? kJsonArray : kJsonObject)) {
    throw ConversionError(
        i, Str("{} does not fit the type {}", QuoteValue(values[i]), type.ToString()),
        kFixValueHint);
  }
  return reader.Members(values[i]);
}

ArrayPtr ParseField(const ArrayPtr& json, const arrow::Field& field) {
  try {
    return IsMarkedAsJson(field) ? json : ParseJson(json, field.type());
  } catch (const ConversionError& error) {
    throw ConversionError(error.position(), error.message(), NestedHint(error.advice()));
  }
}

ArrayPtr ParseStructs(const arrow::Array& json, const TypePtr& type) {
  const Strings values(json);
  const std::vector<std::string> names = FieldNames(*type);
  std::vector<StringsBuilder> children(names.size());
  JsonReader reader;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    std::size_t next = 0;
    for (const auto& [key, value] : MembersOf(values, i, *type, reader)) {
      const auto found = next < names.size() && names[next] == key ? next : FindName(names, key);
      if (!found && KindOf(value) == 0) continue;
      if (!found) {
        throw ConversionError(i,
                              Str("the type {} has no field {}", type->ToString(), QuoteValue(key)),
                              kFixValueHint);
      }
      if (children[*found].size() > i) {
        throw ConversionError(i, Str("an object has the key {} twice", QuoteValue(key)),
                              kFixValueHint);
      }
      AppendJson(value, children[*found]);
      next = *found + 1;
    }
    for (StringsBuilder& child : children) {
      if (child.size() == i) child.AppendNull();
    }
  }
  std::vector<ArrayPtr> fields;
  for (int f = 0; f < type->num_fields(); ++f) {
    fields.push_back(ParseField(children[f].Finish(), *type->field(f)));
  }
  return MakeStructs(type, values.size(), fields, ValidityOf(json));
}

ArrayPtr ParseListsOrMaps(const arrow::Array& json, const TypePtr& type) {
  const Strings values(json);
  FlatLists lists;
  StringsBuilder keys;
  StringsBuilder items;
  JsonReader reader;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    for (const auto& [key, value] : MembersOf(values, i, *type, reader)) {
      keys.Append(key);
      AppendJson(value, items);
    }
    lists.offsets.push_back(static_cast<std::int32_t>(items.size()));
  }
  try {
    const arrow::Field& element = *type->field(0);
    if (type->id() == Type::MAP) {
      const TypePtr& entry = element.type();
      const ArrayPtr typed_keys = ParseText(keys.Finish(), entry->field(0)->type(), {});
      lists.values =
          MakeMapEntries(entry, typed_keys, ParseField(items.Finish(), *entry->field(1)));
    } else {
      lists.values = ParseField(items.Finish(), element);
    }
  } catch (const ConversionError& error) {
    throw ConversionError(lists.ListOf(error.position()), error.message(), error.advice());
  }
  return MakeLists(type, std::move(lists), ValidityOf(json));
}

}  // namespace

ArrayPtr ParseJson(const ArrayPtr& json, const TypePtr& type) {
  if (type->id() == Type::STRUCT) return ParseStructs(*json, type);
  if (type->id() == Type::MAP || IsList(*type)) return ParseListsOrMaps(*json, type);
  return ParseText(IsExtension(*type, "arrow.json") ? json : JsonToText(*json), type,
                   {.strictness = Strictness::kAmount});
}

ArrayPtr ParseNestedText(const ArrayPtr& text, const TypePtr& type) {
  const Strings values(*text);
  StringsBuilder json(values.size(), values.bytes().size());
  JsonReader reader;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    const std::string_view value = values.IsNull(i) ? "" : Trim(values[i]);
    if (value.empty() || value == "null") {
      json.AppendNull();
      continue;
    }
    if (value.front() != '{' && value.front() != '[') {
      throw ConversionError(i,
                            Str("{} does not fit the type {}", QuoteValue(value), type->ToString()),
                            "nested values are written as JSON in text files");
    }
    try {
      reader.Validate(value);
    } catch (const Error& error) {
      throw ConversionError(i, Str("{} is {}", QuoteValue(value), error.what()), kFixValueHint);
    }
    json.Append(value);
  }
  return ParseJson(json.Finish(), type);
}

}  // namespace lakekey::types
