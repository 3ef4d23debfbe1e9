#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "types/arrow_fwd.h"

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

using Validity = std::shared_ptr<arrow::Buffer>;
/// The bitmap of the values that are not NULL, from bit 0; null if all are there.
Validity ValidityOf(const arrow::Array& array);

/// Lists or maps of `type`. Throws ConversionError if that has a fixed size and a list another.
ArrayPtr MakeLists(const TypePtr& type, FlatLists lists, const Validity& valid);
ArrayPtr MakeStructs(const TypePtr& type, std::int64_t size, std::span<const ArrayPtr> fields,
                     const Validity& valid);

}  // namespace lakekey::types
