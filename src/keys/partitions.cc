#include "keys/partitions.h"

#include <algorithm>
#include <bit>

namespace lakekey::keys {
namespace {

constexpr std::size_t kPartitionBytes = 320 << 10;
// With more bits, the open pages no longer fit the CPU cache and the TLB during partitioning.
constexpr int kMaxBits = 11;
constexpr std::size_t kMinPageBytes = 8 << 10;
constexpr std::size_t kMaxPageBytes = 32 << 10;
constexpr std::size_t kSlabBytes = 32 << 20;
// Pages a power of two apart would all compete for the same cache sets.
constexpr std::size_t kStaggerBytes = 64;
constexpr int kMaxSplits = 16;

}  // namespace

Partitions::Partitions(const Context& context, std::int64_t expected_bytes)
    : context_(context),
      pool_bytes_(context.memory_limit_bytes() / 2),
      worker_bytes_(context.memory_limit_bytes() / 4 / context.threads()),
      writers_(context.threads()) {
  const std::size_t open_bytes = pool_bytes_ / 2 / writers_.size();
  bits_ =
      std::min<int>({kMaxBits, static_cast<int>(std::bit_width(expected_bytes / kPartitionBytes)),
                     static_cast<int>(std::bit_width(open_bytes / kMinPageBytes / 2))});
  // Open pages stay half empty, so they should be a small part of the whole.
  const std::size_t usual_bytes = std::min(open_bytes, expected_bytes / 4 / writers_.size());
  page_bytes_ = std::clamp(std::bit_floor(usual_bytes >> bits_), kMinPageBytes, kMaxPageBytes);
  // Reserve memory for the open pages.
  pool_bytes_ -= std::min(pool_bytes_, page_bytes_ * count() * writers_.size() / 2);
  if (context.stress().spill) {
    bits_ = 2;
    page_bytes_ = 64;
    pool_bytes_ = 0;
    // Every split reads its whole partition again, so their number must not grow with the input.
    worker_bytes_ = std::max<std::size_t>(1024, expected_bytes / 16);
  }
  const std::size_t first_slab_bytes =
      std::min({static_cast<std::size_t>(expected_bytes), pool_bytes_, kSlabBytes});
  if (first_slab_bytes > 8 * page_bytes_) slabs_.emplace_back(WholeHugePages(first_slab_bytes));
  for (Writer& writer : writers_) {
    writer.owner_ = this;
    writer.shift_ = 63 - bits_;
    writer.cursors_.resize(count());
    writer.pages_.resize(count());
  }
}

char* Partitions::NewPage(bool required) {
  const std::scoped_lock lock(mutex_);
  if (!required && pool_used_ >= pool_bytes_) return nullptr;
  const std::size_t stride = page_bytes_ + kStaggerBytes;
  if (slabs_.empty() || slab_used_ + stride > slabs_.back().size()) {
    // Slabs grow with the job, so that a small one does not pay for a huge page.
    slabs_.emplace_back(WholeHugePages(std::clamp(pool_used_, 8 * stride, kSlabBytes)));
    slab_used_ = 0;
  }
  pool_used_ += stride;
  return slabs_.back().data() + std::exchange(slab_used_, slab_used_ + stride);
}

std::int64_t Partitions::Spill(std::string_view bytes) {
  {
    const std::scoped_lock lock(mutex_);
    if (!spill_) spill_ = std::make_unique<storage::SpillFile>(context_);
  }
  return spill_->Append(bytes);
}

void Partitions::Writer::SpillOversized() {
  if (oversized_partition_ == SIZE_MAX) return;
  const std::size_t partition = std::exchange(oversized_partition_, SIZE_MAX);
  Pages& pages = pages_[partition];
  pages.full.push_back({.offset = owner_->Spill(oversized_), .size = oversized_.size()});
  pages.open = pages.pooled;
  cursors_[partition] = {pages.pooled,
                         pages.pooled == nullptr ? nullptr : pages.pooled + owner_->page_bytes_};
}

void Partitions::Writer::NextPage(std::size_t partition, std::size_t bytes) {
  const bool oversized = bytes > owner_->page_bytes_;
  if (oversized || partition == oversized_partition_) SpillOversized();
  Cursor& cursor = cursors_[partition];
  Pages& pages = pages_[partition];
  if (cursor.next != pages.open) {
    const std::string_view full(pages.open, cursor.next);
    if (char* fresh = oversized ? nullptr : owner_->NewPage(false)) {
      pages.full.push_back({.data = full.data(), .size = full.size()});
      pages.pooled = fresh;
    } else {
      pages.full.push_back({.offset = owner_->Spill(full), .size = full.size()});
    }
  }
  if (oversized) {
    oversized_.resize(bytes);
    oversized_partition_ = partition;
    pages.open = oversized_.data();
  } else {
    if (pages.pooled == nullptr) pages.pooled = owner_->NewPage(true);
    pages.open = pages.pooled;
  }
  cursor = {pages.open, pages.open + (oversized ? bytes : owner_->page_bytes_)};
}

std::size_t Partitions::Bytes(std::size_t partition) const {
  std::size_t bytes = 0;
  for (const Writer& writer : writers_) {
    const Writer::Pages& pages = writer.pages_[partition];
    bytes += writer.cursors_[partition].next - pages.open;
    for (const Writer::Page& page : pages.full) bytes += page.size;
  }
  return bytes;
}

void Partitions::ForEachPage(std::size_t partition,
                             const std::function<void(std::string_view)>& visit) const {
  std::string buffer;
  for (const Writer& writer : writers_) {
    const Writer::Pages& pages = writer.pages_[partition];
    for (const Writer::Page& page : pages.full) {
      if (page.data == nullptr) {
        buffer.resize(page.size);
        spill_->ReadAt(page.offset, page.size, buffer.data());
      }
      visit({page.data == nullptr ? buffer.data() : page.data, page.size});
    }
    if (writer.cursors_[partition].next != pages.open) {
      visit({pages.open, writer.cursors_[partition].next});
    }
  }
}

void SplitUntilItFits(const std::function<bool(HashRange, bool)>& resolve, HashRange range) {
  if (resolve(range, range.bits == kMaxSplits)) return;
  SplitUntilItFits(resolve, {range.bits + 1, range.value});
  SplitUntilItFits(resolve, {range.bits + 1, range.value | (1ULL << range.bits)});
}

}  // namespace lakekey::keys
