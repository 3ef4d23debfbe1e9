#include "apply/merge/pairs.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "storage/spill_file.h"

namespace lakekey::apply {
namespace {

// Few enough ranges that a spill writes large pieces, each of few enough rows for the CPU cache.
int RangeBits(const Context& context, RowId stored_rows) {
  constexpr std::uint64_t kMaxRanges = 1024;
  constexpr int kLeastBits = 14;
  return std::max<int>(context.stress().spill ? 2 : kLeastBits,
                       std::bit_width(stored_rows / kMaxRanges));
}

}  // namespace

Pairs::Pairs(const Context& context, RowId stored_rows)
    : context_(context),
      range_bits_(RangeBits(context, stored_rows)),
      ranges_((stored_rows >> range_bits_) + 1) {}

Pairs::~Pairs() = default;

void Pairs::Add(std::span<const Pair> pairs) {
  constexpr std::int64_t kShareOfMemory = 32;
  const std::scoped_lock lock(mutex_);
  for (const Pair& pair : pairs) ranges_[pair.target >> range_bits_].held.push_back(pair);
  held_bytes_ += static_cast<std::int64_t>(pairs.size_bytes());
  if (held_bytes_ > (context_.stress().spill ? 0 : context_.memory_limit_bytes() / kShareOfMemory))
    Spill();
}

void Pairs::Spill() {
  if (!file_) file_ = std::make_unique<storage::SpillFile>(context_);
  for (Range& range : ranges_) {
    if (range.held.empty()) continue;
    const std::vector<Pair> pairs = std::exchange(range.held, {});
    const std::string_view bytes(reinterpret_cast<const char*>(pairs.data()),
                                 pairs.size() * sizeof(Pair));
    range.spilled.push_back({file_->Append(bytes), std::ssize(bytes)});
  }
  held_bytes_ = 0;
}

void Pairs::ForEachIn(const Range& range,
                      const std::function<void(std::span<const Pair>)>& visit) const {
  std::vector<Pair> pairs;
  for (const auto [offset, size] : range.spilled) {
    pairs.resize(size / sizeof(Pair));
    file_->ReadAt(offset, size, reinterpret_cast<char*>(pairs.data()));
    visit(pairs);
  }
  if (!range.held.empty()) visit(range.held);
}

void Pairs::ForEach(const std::function<void(std::span<const Pair>)>& visit) const {
  for (const Range& range : ranges_) ForEachIn(range, visit);
}

void Pairs::ForEachNear(RowId first, RowId last,
                        const std::function<void(std::span<const Pair>)>& visit) const {
  for (RowId range = first >> range_bits_; range <= last >> range_bits_; ++range)
    ForEachIn(ranges_[range], visit);
}

RowId Pairs::Cursor::SourceOf(RowId target) {
  const RowId mask = (RowId{1} << pairs_.range_bits_) - 1;
  if (const std::size_t range = target >> pairs_.range_bits_; range != range_) {
    sources_.resize(mask + 1);
    pairs_.ForEachIn(pairs_.ranges_[range], [&](std::span<const Pair> pairs) {
      for (const Pair& pair : pairs) sources_[pair.target & mask] = pair.source;
    });
    range_ = range;
  }
  return sources_[target & mask];
}

}  // namespace lakekey::apply
