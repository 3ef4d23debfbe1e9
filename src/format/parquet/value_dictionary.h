#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/packing.h"

namespace lakekey::format {

template <typename T>
constexpr bool kIsText = std::is_same_v<T, std::string_view>;

template <typename T>
std::string_view BytesOf(const T& value) {
  if constexpr (kIsText<T>) {
    return value;
  } else {
    return {reinterpret_cast<const char*>(&value), sizeof(value)};
  }
}

/// The distinct values of a column chunk, in the plain encoding.
template <typename T>
class ValueDictionary {
 public:
  std::size_t size() const { return size_; }
  const std::string& bytes() const { return bytes_; }
  bool is_full() const { return size_ >= kMaxEntries || bytes_.size() >= kMaxBytes; }

  bool Has(const T& value) const { return slots_[SlotOf(BytesOf(value))] != 0; }

  [[gnu::always_inline]] std::uint32_t IndexOf(const T& value) {
    const std::string_view bytes = BytesOf(value);
    const std::size_t at = SlotOf(bytes);
    return slots_[at] == 0 ? Insert(bytes, at) : slots_[at] - 1;
  }

 private:
  static constexpr std::size_t kMaxEntries = 1 << 15;
  static constexpr std::size_t kMaxBytes = 512 << 10;

  // The slot of these bytes, or the free one where they belong.
  [[gnu::always_inline]] std::size_t SlotOf(std::string_view bytes) const {
    std::size_t at = HomeSlot(bytes);
    while (slots_[at] != 0 && !Holds(slots_[at] - 1, bytes)) at = (at + 1) & (slots_.size() - 1);
    return at;
  }
  std::string_view Entry(std::size_t index) const {
    if constexpr (!kIsText<T>) return {&bytes_[index * sizeof(T)], sizeof(T)};
    const char* start = &bytes_[starts_[index]];
    return {start, Load<std::uint32_t>(start - 4)};
  }
  bool Holds(std::size_t index, std::string_view bytes) const {
    if constexpr (kIsText<T>) return SameBytes(Entry(index), bytes);
    return std::memcmp(Entry(index).data(), bytes.data(), sizeof(T)) == 0;
  }
  std::size_t HomeSlot(std::string_view bytes) const {
    if constexpr (kIsText<T>) {
      return XXH3_64bits(bytes.data(), bytes.size()) & (slots_.size() - 1);
    } else {
      std::uint64_t word = 0;
      std::memcpy(&word, bytes.data(), sizeof(T));
      return (((word ^ (word >> 32)) * 0x9e3779b97f4a7c15 >> 32) * slots_.size()) >> 32;
    }
  }

  [[gnu::noinline]] std::uint32_t Insert(std::string_view bytes, std::size_t at) {
    if constexpr (kIsText<T>) {
      Pack(bytes_, static_cast<std::uint32_t>(bytes.size()));
      starts_.push_back(bytes_.size());
    }
    bytes_ += bytes;
    slots_[at] = ++size_;
    if (size() * 16 > slots_.size() && slots_.size() < 4 * kMaxEntries) {
      slots_.assign(slots_.size() * 2, 0);
      for (std::size_t index = 0; index < size(); ++index) {
        std::size_t free = HomeSlot(Entry(index));
        while (slots_[free] != 0) free = (free + 1) & (slots_.size() - 1);
        slots_[free] = index + 1;
      }
    }
    return size_ - 1;
  }

  std::string bytes_;
  std::uint32_t size_ = 0;
  std::vector<std::uint32_t> starts_;                                   // Of texts.
  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(256);  // An index plus one.
};

}  // namespace lakekey::format
