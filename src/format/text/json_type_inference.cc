#include "format/text/json_type_inference.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <bit>
#include <utility>

#include "types/type_facts.h"

namespace lakekey::format {
namespace {

// Objects with more keys than this use them as data.
constexpr std::size_t kMaxStructFields = 500;

}  // namespace

void JsonTypeInference::Add(const arrow::Array& json) {
  const types::Strings values(json);
  std::deque<types::JsonReader> readers;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    if (!values.IsNull(i)) Add(values[i], readers, 0);
  }
}

void JsonTypeInference::Add(std::string_view json, std::deque<types::JsonReader>& readers,
                            std::size_t depth) {
  const types::JsonKinds kind = types::KindOf(json);
  kinds_ |= kind;
  if (kind == 0 || kinds_ != kind || irregular_) return;
  if (readers.size() == depth) readers.emplace_back();
  types::JsonReader& reader = readers[depth];
  if (kind == types::kJsonArray) {
    if (!elements_) elements_ = std::make_unique<JsonTypeInference>();
    for (const auto& element : reader.Members(json))
      elements_->Add(element.json, readers, depth + 1);
  } else if (kind == types::kJsonObject) {
    ++objects_;
    std::size_t expected = 0;
    for (const auto& [key, value] : reader.Members(json)) {
      JsonTypeInference* field = FieldInference(key, expected);
      irregular_ = field == nullptr || std::exchange(field->last_parent_, objects_) == objects_;
      if (irregular_) return;
      field->Add(value, readers, depth + 1);
    }
  } else if (!scalars_.done()) {
    scalars_.Add(reader.Text(json), 0);
  }
}

JsonTypeInference* JsonTypeInference::FieldInference(std::string_view key, std::size_t& expected) {
  const std::size_t field = keys_.FindOrAdd(key, expected);
  if (field >= kMaxStructFields) return nullptr;
  if (field == fields_.size()) fields_.emplace_back();
  expected = field + 1;
  return &fields_[field];
}

void JsonTypeInference::Merge(const JsonTypeInference& later) {
  kinds_ |= later.kinds_;
  irregular_ |= later.irregular_;
  scalars_.Merge(later.scalars_);
  if (later.elements_) {
    if (!elements_) elements_ = std::make_unique<JsonTypeInference>();
    elements_->Merge(*later.elements_);
  }
  std::size_t expected = 0;
  for (std::size_t i = 0; i < later.fields_.size() && !irregular_; ++i) {
    JsonTypeInference* field = FieldInference(later.keys_.names()[i], expected);
    irregular_ = field == nullptr;
    if (!irregular_) field->Merge(later.fields_[i]);
  }
}

TypePtr JsonTypeInference::StoredType(types::View view) const {
  const bool for_key = view == types::View::kStoredKey;
  if (kinds_ == 0) return arrow::utf8();
  if (!std::has_single_bit(kinds_) || irregular_) return nullptr;
  if (kinds_ == types::kJsonArray) {
    return for_key ? nullptr : arrow::list(elements_->StoredField("item", view));
  }
  if (kinds_ == types::kJsonObject) {
    arrow::FieldVector fields;
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      fields.push_back(fields_[i].StoredField(keys_.names()[i], view));
    }
    // Parquet has no struct without fields.
    return for_key || fields.empty() ? nullptr : arrow::struct_(fields);
  }
  TypePtr type = scalars_.StoredType(view);
  // JSON has no other way to write a time than as a string, but "1" is no number.
  if (kinds_ == types::kJsonString) return arrow::is_temporal(type->id()) ? type : arrow::utf8();
  return type->id() == arrow::Type::STRING ? nullptr : type;
}

bool JsonTypeInference::HasValues() const {
  return kinds_ == types::kJsonArray ? elements_->HasValues() : kinds_ != 0;
}

FieldPtr JsonTypeInference::StoredField(const std::string& name, types::View view) const {
  const TypePtr type = StoredType(view);
  return type ? types::WithUntypedMark(arrow::field(name, type), !HasValues())
              : types::MarkAsJson(arrow::field(name, arrow::utf8()));
}

}  // namespace lakekey::format
