#include "types/layout.h"

#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/builder_base.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/extension_type.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "types/convert.h"

namespace lakekey::types {
namespace {

using arrow::Type;

// Copies runs of `values`, for the types that Arrow's Take does not know.
class Gatherer {
 public:
  explicit Gatherer(const arrow::Array& values)
      : values_(*values.data()), builder_(Ok(arrow::MakeBuilderExactIndex(values.type()))) {}

  void Add(std::int64_t begin, std::int64_t count) {
    Ok(builder_->AppendArraySlice(values_, begin, count));
  }
  void AddNulls(std::int64_t count) { Ok(builder_->AppendNulls(count)); }
  ArrayPtr Finish() { return Ok(builder_->Finish()); }

 private:
  arrow::ArraySpan values_;
  std::unique_ptr<arrow::ArrayBuilder> builder_;
};

template <typename Lists>
FlatLists FlattenAs(const arrow::Array& array) {
  const auto& lists = static_cast<const Lists&>(array);
  FlatLists flat;
  std::int64_t total = 0;
  for (std::int64_t i = 0; i < lists.length(); ++i) {
    if (lists.IsValid(i)) total += lists.value_length(i);
    flat.offsets.push_back(static_cast<std::int32_t>(total));
  }
  if (!std::in_range<std::int32_t>(total)) {
    throw Error(ErrorKind::kLimit, "one batch of a list column has over 2 billion elements",
                "write the source with smaller row groups");
  }
  flat.values = Ok(lists.Flatten());
  return flat;
}

ArrayPtr PadNullLists(const FlatLists& lists, std::int32_t size, const Validity& valid) {
  Gatherer padded(*lists.values);
  for (std::int64_t i = 0; i + 1 < std::ssize(lists.offsets); ++i) {
    const std::int32_t count = lists.offsets[i + 1] - lists.offsets[i];
    if (valid && !arrow::bit_util::GetBit(valid->data(), i)) {
      padded.AddNulls(size);
    } else if (count == size) {
      padded.Add(lists.offsets[i], count);
    } else {
      throw ConversionError(i, Str("a list has {} elements where its type has {}", count, size),
                            "fix the value, or use a list of any length");
    }
  }
  return padded.Finish();
}

template <typename Offset>
arrow::BufferVector ListBuffers(const FlatLists& lists, const Validity& valid, bool with_sizes) {
  const std::vector<std::int32_t>& offsets = lists.offsets;
  arrow::BufferVector buffers = {
      valid, arrow::Buffer::FromVector(std::vector<Offset>(offsets.begin(), offsets.end()))};
  if (with_sizes) {
    std::vector<Offset> sizes(offsets.size());
    for (std::size_t i = 0; i + 1 < offsets.size(); ++i) sizes[i] = offsets[i + 1] - offsets[i];
    buffers.push_back(arrow::Buffer::FromVector(std::move(sizes)));
  }
  return buffers;
}

// The items of just this slice of a list array.
template <typename Lists>
ArrayPtr ItemsOf(const arrow::Array& array) {
  const auto& lists = static_cast<const Lists&>(array);
  if (lists.length() == 0) return lists.values()->Slice(0, 0);
  const std::int64_t first = lists.value_offset(0);
  return lists.values()->Slice(first, lists.value_offset(lists.length()) - first);
}

}  // namespace

ArrayPtr PlainValues(const ArrayPtr& array) {
  if (array->type_id() == Type::DICTIONARY) {
    const auto& encoded = static_cast<const arrow::DictionaryArray&>(*array);
    auto taken = arrow::compute::Take(*encoded.dictionary(), *encoded.indices());
    if (!taken.status().IsNotImplemented()) return PlainValues(Ok(std::move(taken)));
    Gatherer values(*encoded.dictionary());
    for (std::int64_t i = 0; i < encoded.length(); ++i) {
      encoded.IsNull(i) ? values.AddNulls(1) : values.Add(encoded.GetValueIndex(i), 1);
    }
    return PlainValues(values.Finish());
  }
  if (array->type_id() != Type::RUN_END_ENCODED) return array;
  NeedArrowKernels();
  return PlainValues(Ok(arrow::compute::RunEndDecode(array)).make_array());
}

std::int64_t FlatLists::ListOf(std::int64_t value) const {
  return std::ranges::upper_bound(offsets, value) - offsets.begin() - 1;
}

FlatLists Flatten(const arrow::Array& lists) {
  switch (lists.type_id()) {
    case Type::LARGE_LIST:
      return FlattenAs<arrow::LargeListArray>(lists);
    case Type::LIST_VIEW:
      return FlattenAs<arrow::ListViewArray>(lists);
    case Type::LARGE_LIST_VIEW:
      return FlattenAs<arrow::LargeListViewArray>(lists);
    case Type::FIXED_SIZE_LIST:
      return FlattenAs<arrow::FixedSizeListArray>(lists);
    default:
      return FlattenAs<arrow::ListArray>(lists);
  }
}

void ForEachLeaf(const arrow::Array& array, const std::function<void(const arrow::Array&)>& visit) {
  switch (array.type_id()) {
    case Type::STRUCT:
      for (const ArrayPtr& field : static_cast<const arrow::StructArray&>(array).fields()) {
        ForEachLeaf(*field, visit);
      }
      break;
    case Type::LIST:
    case Type::MAP:
      return ForEachLeaf(*ItemsOf<arrow::ListArray>(array), visit);
    case Type::LARGE_LIST:
      return ForEachLeaf(*ItemsOf<arrow::LargeListArray>(array), visit);
    case Type::FIXED_SIZE_LIST:
      return ForEachLeaf(*ItemsOf<arrow::FixedSizeListArray>(array), visit);
    case Type::DICTIONARY:
      return ForEachLeaf(*static_cast<const arrow::DictionaryArray&>(array).dictionary(), visit);
    case Type::EXTENSION:
      return ForEachLeaf(*static_cast<const arrow::ExtensionArray&>(array).storage(), visit);
    default:
      if (array.num_fields() == 0) visit(array);
      for (const auto& child : array.data()->child_data)
        ForEachLeaf(*arrow::MakeArray(child), visit);
  }
}

Validity ValidityOf(const arrow::Array& array) {
  if (array.null_count() == 0) return nullptr;
  return Ok(arrow::internal::CopyBitmap(arrow::default_memory_pool(), array.null_bitmap_data(),
                                        array.offset(), array.length()));
}

ArrayPtr MakeLists(const TypePtr& type, FlatLists lists, const Validity& valid) {
  const Type::type id = type->id();
  arrow::BufferVector buffers = {valid};
  if (id == Type::FIXED_SIZE_LIST) {
    const auto size = static_cast<const arrow::FixedSizeListType&>(*type).list_size();
    lists.values = PadNullLists(lists, size, valid);
  } else if (id == Type::LARGE_LIST || id == Type::LARGE_LIST_VIEW) {
    buffers = ListBuffers<std::int64_t>(lists, valid, id == Type::LARGE_LIST_VIEW);
  } else {
    buffers = ListBuffers<std::int32_t>(lists, valid, id == Type::LIST_VIEW);
  }
  return arrow::MakeArray(arrow::ArrayData::Make(type, std::ssize(lists.offsets) - 1,
                                                 std::move(buffers), {lists.values->data()}));
}

ArrayPtr MakeStructs(const TypePtr& type, std::int64_t size, std::span<const ArrayPtr> fields,
                     const Validity& valid) {
  return std::make_shared<arrow::StructArray>(
      type, size, arrow::ArrayVector(fields.begin(), fields.end()), valid);
}

ArrayPtr MakeMapEntries(const TypePtr& type, const ArrayPtr& keys, const ArrayPtr& items) {
  for (std::int64_t i = 0; keys->null_count() > 0; ++i) {
    if (keys->IsNull(i)) throw ConversionError(i, "a map has a blank key", kFixValueHint);
  }
  return MakeStructs(type, keys->length(), std::array{keys, items}, nullptr);
}

}  // namespace lakekey::types
