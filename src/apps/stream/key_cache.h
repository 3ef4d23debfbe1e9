#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/memory.h"

namespace lakekey::stream {

/// A copy in memory of all keys of a KeyStore, with their times. Its slots are in the order of the
/// hashes that the keys start with, so a sorted batch goes through them once, from first to last.
class KeyCache {
 public:
  explicit KeyCache(std::size_t max_bytes) : max_bytes_(max_bytes), entries_(max_bytes) {}

  /// Makes slots for that many more keys, which Put needs. This and Put return false if the copy
  /// cannot hold them, and it must then be dropped.
  [[nodiscard]] bool Reserve(std::size_t keys);
  [[nodiscard]] bool Put(std::string_view key, std::string_view times);

  /// Empty for an absent key. Valid until the next Put.
  std::string_view Find(std::string_view key) const;

 private:
  struct Slot {
    std::uint32_t hash;
    std::uint32_t entry;  // In words from the start of entries_. Zero in an empty slot.
  };
  // The key's bytes follow, and then those of its times.
  struct Entry {
    std::uint32_t key_bytes;
    std::uint32_t time_bytes;

    char* key() { return reinterpret_cast<char*>(this + 1); }
  };

  std::span<Slot> ProbeSequence(std::uint32_t hash) const;
  /// The key's slot, or the empty one where it belongs, or null if there is neither.
  Slot* SlotOf(std::string_view key) const;
  Entry& EntryOf(const Slot& slot) const { return entries_.data<Entry>()[slot.entry]; }

  std::size_t max_bytes_;
  MappedMemory entries_;
  std::size_t words_ = 1;
  MappedMemory slots_;
  std::size_t capacity_ = 0;
  std::size_t keys_ = 0;
};

}  // namespace lakekey::stream
