#include "index/sought_keys.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace lakekey::index {
namespace {

// Hashes are evenly spread, so their top bits put them nearly in order.
void SortByHash(std::vector<SoughtKey>& keys) {
  constexpr int kMaxBits = 16;
  const int bits = std::clamp(static_cast<int>(std::bit_width(keys.size())), 1, kMaxBits);
  const auto bucket = [&](const SoughtKey& key) { return key.hash >> (64 - bits); };
  std::vector<std::ptrdiff_t> starts((std::size_t{1} << bits) + 1);
  for (const SoughtKey& key : keys) ++starts[bucket(key)];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<SoughtKey> sorted(keys.size());
  for (const SoughtKey& key : keys) sorted[--starts[bucket(key)]] = key;
  for (std::size_t i = 0; i + 1 < starts.size(); ++i)
    std::ranges::sort(sorted.begin() + starts[i], sorted.begin() + starts[i + 1], {},
                      &SoughtKey::hash);
  keys = std::move(sorted);
}

void SortDistinct(std::vector<SoughtKey>& keys) {
  SortByHash(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
}

}  // namespace

SoughtKeys::SoughtKeys(const Context& context, std::int64_t count)
    : capacity_(context.stress().spill ? (count / 2) + 1
                                       : context.memory_limit_bytes() / 8 / sizeof(SoughtKey)) {
  if (std::cmp_greater(count, capacity_)) {
    // The buffers and the range that is being searched have half each.
    capacity_ = (capacity_ + 1) / 2;
    bits_ = static_cast<int>(std::bit_width(count / capacity_));
    spill_.emplace(context);
  }
  ranges_.resize(std::size_t{1} << bits_);
  for (Range& range : ranges_) range.held.reserve(spill_ ? capacity_ >> bits_ : count);
}

void SoughtKeys::Add(std::span<const SoughtKey> keys) {
  const std::scoped_lock lock(mutex_);
  for (const SoughtKey& key : keys) {
    Range& range = ranges_[key.hash >> 1 >> (63 - bits_)];
    range.held.push_back(key);
    if (!spill_ || range.held.size() < capacity_ >> bits_) continue;
    const std::string_view bytes(reinterpret_cast<const char*>(range.held.data()),
                                 range.held.size() * sizeof(SoughtKey));
    range.spilled.push_back({spill_->Append(bytes), std::ssize(bytes)});
    range.held.clear();
  }
}

bool SoughtKeys::Drain(const std::function<bool(std::span<const SoughtKey>)>& visit) {
  for (Range& range : ranges_) {
    std::vector<SoughtKey> keys = std::move(range.held);
    std::size_t most = capacity_;
    for (const storage::ByteRange& piece : range.spilled) {
      const std::size_t before = keys.size();
      const std::size_t size = before + (piece.size / sizeof(SoughtKey));
      keys.reserve(std::max(size, most + (capacity_ >> bits_)));
      keys.resize(size);
      spill_->ReadAt(piece.offset, piece.size, reinterpret_cast<char*>(&keys[before]));
      // Only keys that repeat can overfill a range.
      if (keys.size() <= most) continue;
      SortDistinct(keys);
      most = std::max(capacity_, keys.size() * 3 / 2);
    }
    SortDistinct(keys);
    if (!keys.empty() && !visit(keys)) return false;
  }
  return true;
}

}  // namespace lakekey::index
