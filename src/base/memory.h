#pragma once

#include <cstddef>
#include <utility>

namespace lakekey {

/// Rounds down to whole huge pages, if that leaves any. The system aligns only such mappings.
inline std::size_t WholeHugePages(std::size_t bytes) {
  constexpr std::size_t kHugePageBytes = 2 << 20;
  return bytes < kHugePageBytes ? bytes : bytes / kHugePageBytes * kHugePageBytes;
}

/// Zeroed memory straight from the system. Pages cost nothing until touched, come as huge pages
/// where the system allows, and go back at once when freed.
class MappedMemory {
 public:
  MappedMemory() = default;
  explicit MappedMemory(std::size_t bytes);
  MappedMemory(MappedMemory&& other) noexcept { *this = std::move(other); }
  MappedMemory& operator=(MappedMemory&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~MappedMemory();

  template <typename T = char>
  T* data() const {
    return static_cast<T*>(data_);
  }
  std::size_t size() const { return size_; }

 private:
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace lakekey
