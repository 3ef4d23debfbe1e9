#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "format/text/name_index.h"
#include "format/text/type_inference.h"
#include "types/text/json.h"

namespace lakekey::format {

/// Type inference for a column of JSON: looks at every value, to find the field that View::kStored
/// gives it.
class JsonTypeInference {
 public:
  void Add(const arrow::Array& json);
  /// Adds what was inferred from later rows.
  void Merge(const JsonTypeInference& later);

  /// Values that no other type holds stay JSON text, and their field is marked so.
  FieldPtr StoredField(const std::string& name, types::View view) const;

 private:
  void Add(std::string_view json, std::deque<types::JsonReader>& readers, std::size_t depth);
  JsonTypeInference* FieldInference(std::string_view key, std::size_t& expected);
  TypePtr StoredType(types::View view) const;
  bool HasValues() const;

  types::JsonKinds kinds_ = 0;
  TypeInference scalars_{/*lenient=*/false};
  NameIndex keys_;
  std::vector<JsonTypeInference> fields_;
  std::unique_ptr<JsonTypeInference> elements_;
  bool irregular_ = false;  // The objects repeat a key, or have too many to be a struct.
  std::int64_t objects_ = 0;
  std::int64_t last_parent_ = 0;
};

}  // namespace lakekey::format
