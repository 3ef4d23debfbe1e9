#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/memory.h"

namespace lakekey::stream {

/// A Bloom filter of the keys of a KeyStore. Its words are in the order of the hashes that the keys
/// start with, so a sorted batch goes through them once, from first to last.
class KeyFilter {
 public:
  /// With as many keys as bytes, it lets about one absent key in thirty through.
  explicit KeyFilter(std::size_t bytes) : words_((bytes / 8) + 1), memory_(words_ * 8) {}

  std::size_t bytes() const { return memory_.size(); }
  bool is_full() const { return keys_ > bytes(); }

  void Add(std::string_view key);
  bool MayContain(std::string_view key) const;

 private:
  std::uint64_t& WordOf(std::string_view key) const;

  std::size_t words_;
  MappedMemory memory_;
  std::size_t keys_ = 0;
};

}  // namespace lakekey::stream
