#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "types/arrow_fwd.h"

namespace arrow {
class ResizableBuffer;
}

namespace lakekey::types {

/// The values of a utf8 or binary array, which it borrows.
class Strings {
 public:
  explicit Strings(const arrow::Array& array);

  std::int64_t size() const { return size_; }
  bool IsNull(std::int64_t i) const {
    const auto bit = static_cast<std::uint64_t>(first_bit_ + i);
    return valid_ != nullptr && ((valid_[bit / 8] >> (bit % 8)) & 1) == 0;
  }
  std::string_view operator[](std::int64_t i) const {
    return {data_ + offsets_[i], static_cast<std::size_t>(offsets_[i + 1] - offsets_[i])};
  }
  /// All values end to end.
  std::string_view bytes() const {
    return {data_ + offsets_[0], static_cast<std::size_t>(offsets_[size_] - offsets_[0])};
  }

 private:
  std::int64_t size_;
  std::int64_t first_bit_;
  const std::uint8_t* valid_;
  const std::int32_t* offsets_;
  const char* data_;
};

/// Builds one utf8 array, with less work for each value than Arrow's builder.
class StringsBuilder {
 public:
  explicit StringsBuilder(std::int64_t expected_values = 0, std::size_t expected_bytes = 0);

  std::int64_t size() const { return std::ssize(offsets_) - 1; }

  /// Where the next `bytes` bytes may be written. Advance says how many were.
  char* Reserve(std::size_t bytes) {
    if (used_ + bytes > capacity_) [[unlikely]] {
      Grow(used_ + bytes);
    }
    return data_ + used_;
  }
  void Advance(std::size_t bytes) { used_ += bytes; }
  /// Adds to the value that the next EndValue completes.
  void Put(std::string_view text) {
    if (!text.empty()) std::memcpy(Reserve(text.size()), text.data(), text.size());
    used_ += text.size();
  }
  void EndValue() { offsets_.push_back(static_cast<std::int32_t>(used_)); }

  void Append(std::string_view text) {
    Put(text);
    EndValue();
  }
  void AppendNull() {
    nulls_.push_back(size());
    EndValue();
  }

  /// The builder cannot be used afterwards.
  ArrayPtr Finish();

 private:
  void Grow(std::size_t bytes);

  std::shared_ptr<arrow::ResizableBuffer> buffer_;
  char* data_ = nullptr;
  std::size_t used_ = 0;
  std::size_t capacity_ = 0;
  std::vector<std::int32_t> offsets_;
  std::vector<std::int64_t> nulls_;
};

/// One string for each value of `array` that is not NULL, from put(position, builder).
template <typename Array, typename Put>
ArrayPtr RenderEach(const Array& array, const Put& put) {
  StringsBuilder out(array.length(), array.length() * 16);
  for (std::int64_t i = 0; i < array.length(); ++i) {
    if (array.IsNull(i)) {
      out.AppendNull();
    } else {
      put(i, out);
      out.EndValue();
    }
  }
  return out.Finish();
}

/// A value in quotes for a message, cut if it is long.
std::string QuoteValue(std::string_view value);

}  // namespace lakekey::types
