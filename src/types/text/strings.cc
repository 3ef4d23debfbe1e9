#include "types/text/strings.h"

#include <arrow/array/array_binary.h>
#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"

namespace lakekey::types {

Strings::Strings(const arrow::Array& array)
    : size_(array.length()),
      first_bit_(array.offset()),
      valid_(array.null_count() == 0 ? nullptr : array.null_bitmap_data()),
      offsets_(array.data()->GetValues<std::int32_t>(1)),
      data_(array.data()->GetValues<char>(2, 0)) {
  Require(array.type_id() == arrow::Type::STRING || array.type_id() == arrow::Type::BINARY,
          "Strings needs a utf8 or binary array");
  // Arrow lets an array without values or without bytes leave those buffers out.
  static constexpr std::int32_t kNoOffset = 0;
  if (size_ == 0) offsets_ = &kNoOffset;
  if (data_ == nullptr) data_ = "";
}

StringsBuilder::StringsBuilder(std::int64_t expected_values, std::size_t expected_bytes)
    : buffer_(Ok(arrow::AllocateResizableBuffer(0))) {
  offsets_.reserve(expected_values + 1);
  offsets_.push_back(0);
  if (expected_bytes > 0) Grow(expected_bytes);
}

void StringsBuilder::Grow(std::size_t bytes) {
  constexpr std::size_t kMax = std::numeric_limits<std::int32_t>::max();
  if (bytes > kMax) {
    throw Error(ErrorKind::kLimit, "one batch of a column is over 2 GB as text",
                "write Parquet instead, or leave out the rows with very large values");
  }
  capacity_ = std::min(kMax, std::max({bytes, capacity_ * 2, std::size_t{64}}));
  Ok(buffer_->Resize(static_cast<std::int64_t>(capacity_), /*shrink_to_fit=*/false));
  data_ = buffer_->mutable_data_as<char>();
}

ArrayPtr StringsBuilder::Finish() {
  const std::int64_t count = size();
  std::shared_ptr<arrow::Buffer> valid;
  if (!nulls_.empty()) {
    valid = Ok(arrow::AllocateBitmap(count));
    std::memset(valid->mutable_data(), 0xff, valid->size());
    for (const std::int64_t i : nulls_) arrow::bit_util::ClearBit(valid->mutable_data(), i);
  }
  Ok(buffer_->Resize(static_cast<std::int64_t>(used_), /*shrink_to_fit=*/false));
  return std::make_shared<arrow::StringArray>(count, arrow::Buffer::FromVector(std::move(offsets_)),
                                              std::move(buffer_), valid, std::ssize(nulls_));
}

std::string QuoteValue(std::string_view value) {
  std::size_t kept = 60;
  if (value.size() <= kept) return Str("\"{}\"", value);
  while (kept > 0 && (value[kept] & 0xc0) == 0x80) --kept;
  return Str("\"{}...\"", value.substr(0, kept));
}

}  // namespace lakekey::types
