#include "types/text/render.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/extension_type.h>
#include <arrow/type_traits.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "types/layout.h"
#include "types/text/json.h"
#include "types/text/scalar_text.h"
#include "types/text/strings.h"
#include "types/type_facts.h"

namespace lakekey::types {
namespace {

using arrow::Type;

// Rendered values that stay alive while they are looked at.
class Rendered {
 public:
  explicit Rendered(ArrayPtr array) : array_(std::move(array)), values_(*array_) {}
  std::string_view operator[](std::int64_t i) const {
    return values_.IsNull(i) ? "null" : values_[i];
  }

 private:
  ArrayPtr array_;
  Strings values_;
};

const ArrayPtr& StorageOf(const arrow::Array& array) {
  return static_cast<const arrow::ExtensionArray&>(array).storage();
}

ArrayPtr RenderUuids(const arrow::Array& array) {
  const auto& bytes = static_cast<const arrow::FixedSizeBinaryArray&>(*StorageOf(array));
  return RenderEach(bytes, [&](std::int64_t i, StringsBuilder& out) {
    char* begin = out.Reserve(kMaxValueBytes);
    out.Advance(WriteUuid(bytes.GetView(i), begin) - begin);
  });
}

ArrayPtr RenderStructs(const arrow::StructArray& structs, JsonDecimals decimals) {
  std::vector<std::string> keys;
  std::vector<Rendered> fields;
  for (int f = 0; f < structs.num_fields(); ++f) {
    const arrow::Field& field = *structs.type()->field(f);
    keys.push_back(Str("{}{}:", f == 0 ? "" : ",", JsonString(field.name())));
    fields.emplace_back(RenderJson(structs.field(f), field, decimals));
  }
  return RenderEach(structs, [&](std::int64_t i, StringsBuilder& out) {
    out.Put("{");
    for (std::size_t f = 0; f < fields.size(); ++f) {
      out.Put(keys[f]);
      out.Put(fields[f][i]);
    }
    out.Put("}");
  });
}

ArrayPtr RenderLists(const arrow::Array& lists, JsonDecimals decimals) {
  const FlatLists flat = Flatten(lists);
  const Rendered values(RenderJson(flat.values, *lists.type()->field(0), decimals));
  return RenderEach(lists, [&](std::int64_t i, StringsBuilder& out) {
    out.Put("[");
    for (std::int32_t at = flat.offsets[i]; at < flat.offsets[i + 1]; ++at) {
      if (at > flat.offsets[i]) out.Put(",");
      out.Put(values[at]);
    }
    out.Put("]");
  });
}

ArrayPtr RenderMaps(const arrow::Array& maps, JsonDecimals decimals) {
  const FlatLists flat = Flatten(maps);
  const auto& entries = static_cast<const arrow::StructArray&>(*flat.values);
  const Rendered keys(RenderText(entries.field(0)));
  const Rendered values(RenderJson(entries.field(1), decimals));
  return RenderEach(maps, [&](std::int64_t i, StringsBuilder& out) {
    out.Put("{");
    for (std::int32_t at = flat.offsets[i]; at < flat.offsets[i + 1]; ++at) {
      if (at > flat.offsets[i]) out.Put(",");
      PutJsonString(keys[at], out);
      out.Put(":");
      out.Put(values[at]);
    }
    out.Put("}");
  });
}

template <typename Render>
ArrayPtr RenderUnions(const arrow::Array& array, const Render& render) {
  const auto& unions = static_cast<const arrow::UnionArray&>(array);
  return RenderEach(unions, [&](std::int64_t i, StringsBuilder& out) {
    const std::int64_t at = array.type_id() == Type::DENSE_UNION
                                ? static_cast<const arrow::DenseUnionArray&>(array).value_offset(i)
                                : i;
    out.Put(Rendered(render(unions.field(unions.child_id(i))->Slice(at, 1)))[0]);
  });
}

// Text that claims to be JSON may come from any file. What is not, or would break the line, is
// fixed, so that the output is always JSON.
ArrayPtr RenderClaimedJson(const ArrayPtr& text) {
  const Strings values(*text);
  JsonReader reader;
  std::string wrapped;
  return RenderEach(*text, [&](std::int64_t i, StringsBuilder& out) {
    try {
      wrapped.assign("[").append(values[i]).append("]");
      reader.Validate(wrapped);
      if (reader.Members(wrapped).size() == 1) return PutCompactJson(values[i], out);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is written as a string below.
    }
    PutJsonString(values[i], out);
  });
}

}  // namespace

ArrayPtr RenderText(const ArrayPtr& array) {
  const ArrayPtr plain = PlainValues(array);
  const arrow::DataType& type = *plain->type();
  if (IsExtension(type, "arrow.uuid")) return RenderUuids(*plain);
  if (type.id() == Type::EXTENSION) return RenderText(StorageOf(*plain));
  if (arrow::is_union(type.id())) return RenderUnions(*plain, RenderText);
  if (arrow::is_nested(type.id())) return RenderJson(plain, JsonDecimals::kNumbers);
  return RenderScalars(plain);
}

ArrayPtr RenderJson(const ArrayPtr& array, JsonDecimals decimals) {
  const ArrayPtr plain = PlainValues(array);
  const arrow::DataType& type = *plain->type();
  const Type::type id = type.id();
  if (IsExtension(type, "arrow.json")) return RenderClaimedJson(RenderText(plain));
  if (id == Type::EXTENSION && !IsExtension(type, "arrow.uuid")) {
    return RenderJson(StorageOf(*plain), decimals);
  }
  if (id == Type::STRUCT) {
    return RenderStructs(static_cast<const arrow::StructArray&>(*plain), decimals);
  }
  if (id == Type::MAP) return RenderMaps(*plain, decimals);
  if (IsList(type)) return RenderLists(*plain, decimals);
  if (arrow::is_union(id)) {
    return RenderUnions(*plain, [&](const ArrayPtr& one) { return RenderJson(one, decimals); });
  }
  ArrayPtr text = RenderText(plain);
  if (id == Type::BOOL || arrow::is_integer(id) ||
      (arrow::is_decimal(id) && decimals == JsonDecimals::kNumbers)) {
    return text;
  }
  const Strings values(*text);
  const bool floats = arrow::is_floating(id);
  return RenderEach(*text, [&](std::int64_t i, StringsBuilder& out) {
    // JSON has no number for NaN and the infinities.
    floats&& IsDigit(values[i].back()) ? out.Put(values[i]) : PutJsonString(values[i], out);
  });
}

ArrayPtr RenderJson(const ArrayPtr& array, const arrow::Field& field, JsonDecimals decimals) {
  return IsMarkedAsJson(field) ? RenderText(array) : RenderJson(array, decimals);
}

}  // namespace lakekey::types
