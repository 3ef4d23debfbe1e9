#include "apps/stream/key_cache.h"

#include <algorithm>
#include <utility>

#include "apps/stream/key_store.h"
#include "base/packing.h"

namespace lakekey::stream {
namespace {

// Only keys that were chosen for their hashes need more, and those are left to RocksDB.
constexpr std::size_t kMaxProbes = 512;

}  // namespace

std::span<KeyCache::Slot> KeyCache::ProbeSequence(std::uint32_t hash) const {
  return {slots_.data<Slot>() + ((hash * capacity_) >> 32), kMaxProbes};
}

KeyCache::Slot* KeyCache::SlotOf(std::string_view key) const {
  const std::uint32_t hash = KeyStore::HashOf(key);
  for (Slot& slot : ProbeSequence(hash)) {
    if (slot.entry == 0) return &slot;
    if (slot.hash != hash) continue;
    Entry& entry = EntryOf(slot);
    if (key == std::string_view(entry.key(), entry.key_bytes)) return &slot;
  }
  return nullptr;
}

bool KeyCache::Reserve(std::size_t keys) {
  if (3 * (keys_ + keys) < 2 * capacity_) return true;
  const std::size_t capacity = 3 * (keys_ + keys + 1);
  const std::size_t bytes = (capacity + kMaxProbes) * sizeof(Slot);
  if ((words_ * sizeof(Entry)) + slots_.size() + bytes > max_bytes_) return false;
  const MappedMemory old = std::exchange(slots_, MappedMemory(bytes));
  capacity_ = capacity;
  for (const Slot& slot : std::span(old.data<Slot>(), old.size() / sizeof(Slot))) {
    if (slot.entry == 0) continue;
    const std::span<Slot> slots = ProbeSequence(slot.hash);
    const auto empty = std::ranges::find(slots, 0U, &Slot::entry);
    if (empty == slots.end()) return false;
    *empty = slot;
  }
  return true;
}

bool KeyCache::Put(std::string_view key, std::string_view times) {
  Slot* slot = SlotOf(key);
  if (slot == nullptr) return false;
  if (slot->entry == 0 || EntryOf(*slot).time_bytes < times.size()) {
    const std::size_t words = 1 + ((key.size() + times.size() + sizeof(Entry) - 1) / sizeof(Entry));
    if (((words_ + words) * sizeof(Entry)) + slots_.size() > max_bytes_) return false;
    if (slot->entry == 0) ++keys_;
    *slot = {KeyStore::HashOf(key), static_cast<std::uint32_t>(words_)};
    words_ += words;
    EntryOf(*slot).key_bytes = static_cast<std::uint32_t>(key.size());
    CopyBytes(key, EntryOf(*slot).key());
  }
  Entry& entry = EntryOf(*slot);
  entry.time_bytes = static_cast<std::uint32_t>(times.size());
  CopyBytes(times, entry.key() + key.size());
  return true;
}

std::string_view KeyCache::Find(std::string_view key) const {
  const Slot* slot = keys_ == 0 ? nullptr : SlotOf(key);
  if (slot == nullptr || slot->entry == 0) return {};
  Entry& entry = EntryOf(*slot);
  return {entry.key() + key.size(), entry.time_bytes};
}

}  // namespace lakekey::stream
