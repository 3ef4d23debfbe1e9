#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "types/arrow_fwd.h"

namespace arrow {
class Buffer;
}

// Takes Arrow's encoded and nested arrays apart and puts them together, whatever their layout.
namespace lakekey::types {

/// The values of a dictionary or run-end encoded array; any other array as it is.
ArrayPtr PlainValues(const ArrayPtr& array);

/// Lists or maps in one form: list i is values [offsets[i], offsets[i + 1]). A NULL list is empty.
struct FlatLists {
  std::vector<std::int32_t> offsets = {0};
  ArrayPtr values;

  /// The list that holds a value.
  std::int64_t ListOf(std::int64_t value) const;
};
FlatLists Flatten(const arrow::Array& lists);

/// Visits the leaf arrays of a nested array, in the order of Parquet's leaf columns. The leaf of a
/// dictionary array is its dictionary.
void ForEachLeaf(const arrow::Array& array, const std::function<void(const arrow::Array&)>& visit);

/// Whether a value that is not NULL passes `test`. `Array` is the array's concrete class.
template <typename Array, typename Test>
bool AnyValue(const arrow::Array& array, const Test& test) {
  const auto& values = static_cast<const Array&>(array);
  for (std::int64_t i = 0; i < values.length(); ++i) {
    if (test(values.Value(i)) && values.IsValid(i)) return true;
  }
  return false;
}

using Validity = std::shared_ptr<arrow::Buffer>;
/// The bitmap of the values that are not NULL, from bit 0; null if all are there.
Validity ValidityOf(const arrow::Array& array);

/// Lists or maps of `type`. Throws ConversionError if that has a fixed size and a list another.
ArrayPtr MakeLists(const TypePtr& type, FlatLists lists, const Validity& valid);
ArrayPtr MakeStructs(const TypePtr& type, std::int64_t size, std::span<const ArrayPtr> fields,
                     const Validity& valid);
/// The key-item structs of a map. Throws ConversionError at a NULL key.
ArrayPtr MakeMapEntries(const TypePtr& type, const ArrayPtr& keys, const ArrayPtr& items);

}  // namespace lakekey::types
