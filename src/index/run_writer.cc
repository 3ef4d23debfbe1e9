#include "index/run_writer.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <mutex>
#include <numeric>
#include <random>
#include <utility>

#include "base/allocator.h"
#include "base/tasks.h"
#include "keys/hash.h"

namespace lakekey::index {
namespace {

using layout::Header;
using layout::kBlocks;

constexpr std::int64_t kTypicalEntryBytes = 40;
// The size before the entries' common bytes are removed. It gives blocks of one to three kilobytes.
constexpr std::size_t kSegmentBytes = 256 << 10;
constexpr std::size_t kMaxPieceBytes = 64 << 20;
constexpr std::size_t kFilterBitsPerKey = 10;
constexpr std::size_t kHeadGroupBytes = 4 << 20;

// Heads a partitioned entry, in half the bytes of a Header. An entry whose sizes do not fit has the
// byte kLongEntry, and then a Header.
struct [[gnu::packed]] ShortHeader {
  std::uint8_t key_size;
  std::uint8_t order_size;
  std::uint32_t row;
};
constexpr std::uint8_t kLongEntry = 0xff;

int RangeBitsOfRun(const Context& context, std::int64_t bytes) {
  constexpr std::int64_t kLargeBytes = 128 << 20;
  if (context.stress().spill) return 1;
  return bytes >= kLargeBytes && bytes <= context.memory_limit_bytes() / 2 ? 3 : 0;
}

// Segments that have no place in the file yet.
struct Piece {
  std::string_view blocks;
  std::string heads;                      // Unsealed. Their first fields count from `blocks`.
  std::vector<layout::Segment> segments;  // Their offsets count from `heads`.
};

// Writes blocks as they come, and holds heads back so that they lie side by side. A batch needs the
// heads of most segments, which an object store then serves in a few requests.
class SegmentWriter {
 public:
  SegmentWriter(storage::OutputFile& file, std::uint64_t run) : file_(file), run_(run) {}

  void Add(Piece piece) {
    const std::scoped_lock lock(mutex_);
    for (layout::Segment segment : piece.segments) {
      char* head = &piece.heads[segment.offset];
      Store<std::uint64_t>(head, Load<std::uint64_t>(head) + file_.size());
      AppendChecksum(head, segment.head_bytes - kChecksumBytes,
                     layout::Seed(run_, segment.prefix, kBlocks));
      segment.offset += heads_.size();
      segments_.push_back(segment);
    }
    file_.Write(piece.blocks);
    heads_ += piece.heads;
    if (heads_.size() >= kHeadGroupBytes) WriteHeads();
  }

  std::vector<layout::Segment> Finish() {
    WriteHeads();
    std::ranges::stable_sort(segments_, {}, &layout::Segment::prefix);
    return std::move(segments_);
  }

 private:
  void WriteHeads() {
    for (; placed_ < segments_.size(); ++placed_) segments_[placed_].offset += file_.size();
    file_.Write(heads_);
    heads_.clear();
  }

  storage::OutputFile& file_;
  std::uint64_t run_;
  std::mutex mutex_;
  std::string heads_;
  std::vector<layout::Segment> segments_;
  std::size_t placed_ = 0;  // The segments whose heads are in the file.
};

// Segments made of one thread's share of the entries, a piece of a partition at a time.
class alignas(64) Sorter {
 public:
  Sorter(const Context& context, std::uint64_t run, int partition_bits, int segment_bits)
      : run_(run),
        collide_(context.stress().collide),
        segment_bits_(segment_bits),
        blocks_(kBlocks << (segment_bits - partition_bits)) {}

  void Add(std::string_view page) {
    constexpr std::size_t kPrefetchBytes = 1024;
    // No entry is less than half of its size with a Header.
    const std::size_t room = size_ + (2 * page.size()) + layout::kSlack;
    if (entries_.size() < room) entries_.resize(room);
    char* out = &entries_[size_];
    for (const char* in = page.data(); in != page.data() + page.size();) {
      __builtin_prefetch(in + kPrefetchBytes);
      const auto short_header = Load<ShortHeader>(in);
      const bool is_long = short_header.key_size == kLongEntry;
      const Header header =
          is_long ? Load<Header>(in + 1)
                  : Header{short_header.row, short_header.key_size, short_header.order_size};
      in += is_long ? 1 + sizeof(header) : sizeof(short_header);
      const std::string_view bytes(in, layout::SizeOf(header) - sizeof(header));
      Store(out, header);
      out = CopyBytes(bytes, out + sizeof(header));
      in += bytes.size();
    }
    size_ = out - entries_.data();
  }
  std::size_t held_bytes() const { return size_; }

  // Turns what was added into segments, whose blocks last until the next call.
  Piece Sort() {
    HashEntries(std::exchange(size_, 0));
    const layout::CommonBytes common_bytes(std::string_view(entries_).substr(0, varies_.size()),
                                           varies_);

    // First every block's size, then its place, and then its entries.
    std::vector<std::uint32_t> counts(blocks_);
    std::vector<std::size_t> cursors(blocks_);
    for (const Item& item : items_) {
      ++counts[Block(item)];
      cursors[Block(item)] += item.size - common_bytes.saved();
    }
    std::vector<Plan> plans;
    std::size_t end = 0;
    for (std::size_t first = 0; first < blocks_; first += kBlocks) {
      plans.push_back(Place(std::span(counts).subspan(first, kBlocks),
                            std::span(cursors).subspan(first, kBlocks), end));
    }
    if (out_.size() < end + layout::kSlack) out_.resize(end + layout::kSlack);
    Fill(common_bytes, plans, cursors);

    const std::uint64_t base = layout::BlockOf(items_.front().hash, segment_bits_) & ~(blocks_ - 1);
    std::vector<layout::Segment> segments;
    for (std::size_t i = 0; i < plans.size(); ++i) {
      if (plans[i].words == 0) continue;
      const auto prefix = static_cast<std::uint32_t>((base >> layout::kBlockBits) + i);
      Finish(plans[i], prefix, std::span(counts).subspan(i * kBlocks, kBlocks));
      segments.push_back({prefix, plans[i].head_bytes, plans[i].head});
    }
    return {{out_.data(), end}, std::exchange(heads_, {}), std::move(segments)};
  }

 private:
  struct Item {
    std::uint64_t hash;
    std::uint32_t at;
    std::uint32_t size;
  };
  // Where the parts of a segment lie: its head and filter in heads_, and its blocks in out_.
  struct Plan {
    std::size_t head = 0;
    std::uint32_t head_bytes = 0;
    std::size_t filter = 0;
    std::size_t words = 0;
    std::uint64_t blocks = 0;
    std::array<std::uint32_t, kBlocks + 1> starts = {};
  };

  std::size_t Block(const Item& item) const {
    return layout::BlockOf(item.hash, segment_bits_) & (blocks_ - 1);
  }

  // Hashes the entries, and finds the bytes in which they differ.
  void HashEntries(std::size_t size) {
    items_.clear();
    std::size_t common = layout::CommonBytes::kMaxBytes;
    std::array<std::uint64_t, layout::CommonBytes::kMaxBytes / 8> differences = {};
    const char* first = entries_.data();
    for (std::size_t at = 0; at < size; at += items_.back().size) {
      const auto header = Load<Header>(first + at);
      const std::string_view key(first + at + sizeof(header), header.key_size);
      items_.push_back({collide_ ? 0 : keys::HashBytes(key), static_cast<std::uint32_t>(at),
                        static_cast<std::uint32_t>(layout::SizeOf(header))});
      common = std::min<std::size_t>(common, items_.back().size);
      for (std::size_t i = 0; i < common; i += 8) {
        differences[i / 8] |= Load<std::uint64_t>(first + at + i) ^ Load<std::uint64_t>(first + i);
      }
    }
    varies_.assign(reinterpret_cast<const char*>(differences.data()), common);
  }

  Plan Place(std::span<const std::uint32_t> counts, std::span<std::size_t> cursors,
             std::size_t& end) {
    const std::size_t entries = std::reduce(counts.begin(), counts.end());
    if (entries == 0) return {};
    Plan plan{
        .head = heads_.size(), .words = ((entries * kFilterBitsPerKey) + 63) / 64, .blocks = end};
    for (std::size_t i = 0; i < kBlocks; ++i) {
      const std::size_t bytes = sizeof(counts[i]) + cursors[i] + kChecksumBytes;
      cursors[i] = plan.blocks + plan.starts[i] + sizeof(counts[i]);
      plan.starts[i + 1] = static_cast<std::uint32_t>(plan.starts[i] + bytes);
    }
    end = plan.blocks + plan.starts.back();
    Pack(heads_, plan.blocks);
    Pack(heads_, plan.starts);
    PackText(heads_, std::string_view(entries_).substr(0, varies_.size()));
    heads_ += varies_;
    plan.filter = heads_.size();
    heads_.append((plan.words * 8) + kChecksumBytes, '\0');
    plan.head_bytes = static_cast<std::uint32_t>(heads_.size() - plan.head);
    return plan;
  }

  void Fill(const layout::CommonBytes& common_bytes, std::span<const Plan> plans,
            std::span<std::size_t> cursors) {
    char* out = out_.data();
    char* heads = heads_.data();
    for (const Item& item : items_) {
      const std::size_t block = Block(item);
      const Plan& plan = plans[block / kBlocks];
      char* word = heads + plan.filter + (layout::FilterWord(item.hash, plan.words) * 8);
      Store(word, Load<std::uint64_t>(word) | layout::FilterBits(item.hash));
      cursors[block] =
          common_bytes.Squeeze(&entries_[item.at], item.size, out + cursors[block]) - out;
    }
  }

  void Finish(const Plan& plan, std::uint32_t prefix, std::span<const std::uint32_t> counts) {
    for (std::size_t i = 0; i < kBlocks; ++i) {
      char* block = &out_[plan.blocks + plan.starts[i]];
      Store(block, counts[i]);
      AppendChecksum(block, plan.starts[i + 1] - plan.starts[i] - kChecksumBytes,
                     layout::Seed(run_, prefix, i));
    }
  }

  // A block's last entry spills into its checksum and the next block's count, which come later.
  static_assert(layout::kSlack - 1 <= kChecksumBytes + sizeof(std::uint32_t));

  std::uint64_t run_;
  bool collide_;
  int segment_bits_;
  std::size_t blocks_;  // In a partition.
  std::string entries_;
  std::size_t size_ = 0;  // Of entries_, the bytes in use.
  std::vector<Item> items_;
  std::string varies_;
  std::string heads_;
  std::string out_;
};

}  // namespace

RunWriter::RunWriter(const Context& context, std::int64_t rows)
    : context_(context),
      rows_(rows),
      range_bits_(RangeBitsOfRun(context, rows * kTypicalEntryBytes)) {
  std::int64_t bytes = (rows * kTypicalEntryBytes) >> range_bits_;
  if (range_bits_ > 0 && !context.stress().spill) {
    // A larger estimate would give the ranges more partitions than the processor's cache can serve.
    constexpr std::int64_t kMaxEstimate = 32 << 20;
    bytes = std::min(bytes, kMaxEstimate);
    Resources share = context.resources();
    share.memory_limit_bytes >>= range_bits_;
    range_context_.emplace(std::move(share));
  }
  while (std::ssize(ranges_) < 1 << range_bits_) {
    ranges_.push_back(
        std::make_unique<keys::Partitions>(range_context_ ? *range_context_ : context, bytes));
  }
}

void RunWriter::Add(std::size_t worker, const keys::EncodedRows& keys,
                    const keys::EncodedRows& orders, std::span<const std::int64_t> rows) {
  std::vector<keys::Partitions::Writer*> writers;
  for (const auto& range : ranges_) writers.push_back(&range->writer(worker));
  const bool collide = context_.stress().collide;
  const int range_bits = range_bits_;
  std::vector<std::uint64_t> hashes(rows.size());
  for (std::size_t i = 0; i < rows.size() && !collide; ++i) hashes[i] = keys::HashBytes(keys[i]);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string_view key = keys[i];
    const std::string_view order = orders.size() > 0 ? orders[i] : std::string_view();
    const auto row = static_cast<std::uint32_t>(rows[i]);
    const bool is_long = std::max(key.size(), order.size()) >= kLongEntry;
    if (is_long) keys::RequireKeyFits(key.size() + order.size());
    const std::size_t header_bytes = is_long ? 1 + sizeof(Header) : sizeof(ShortHeader);
    char* out = writers[hashes[i] >> 1 >> (63 - range_bits)]->Append(
        hashes[i] << range_bits, header_bytes + key.size() + order.size());
    if (is_long) {
      Store(out, kLongEntry);
      Store(out + 1, Header{row, static_cast<std::uint32_t>(key.size()),
                            static_cast<std::uint32_t>(order.size())});
    } else {
      Store(out, static_cast<std::uint8_t>(key.size()));
      Store(out + offsetof(ShortHeader, order_size), static_cast<std::uint8_t>(order.size()));
      Store(out + offsetof(ShortHeader, row), row);
    }
    CopyBytes(order, CopyBytes(key, out + header_bytes));
  }
}

std::int64_t RunWriter::Write(const std::string& path, const RunLabel& label) {
  std::size_t bytes = rows_ * (sizeof(Header) - sizeof(ShortHeader));
  for (const auto& range : ranges_) {
    for (std::size_t i = 0; i < range->count(); ++i) bytes += range->Bytes(i);
  }
  const int partition_bits = range_bits_ + ranges_.front()->bits();
  const int segment_bits =
      std::max(partition_bits, static_cast<int>(std::bit_width(bytes / kSegmentBytes)));
  std::random_device random;
  const std::uint64_t id = (std::uint64_t{random()} << 32) | random();

  const auto file = storage::For(path).Create(path, storage::Durability::kCache);
  SegmentWriter segments(*file, id);
  std::vector<Sorter> sorters(context_.threads(),
                              Sorter(context_, id, partition_bits, segment_bits));
  const std::size_t piece_bytes =
      std::min(kMaxPieceBytes, (ranges_.front()->worker_bytes() << range_bits_) / 4);
  Progress progress(context_, "writing the index", std::int64_t{1} << partition_bits);
  for (auto& range : ranges_) {
    ParallelFor(context_, range->count(), [&](std::size_t partition, std::size_t worker) {
      Sorter& sorter = sorters[worker];
      range->ForEachPage(partition, [&](std::string_view page) {
        sorter.Add(page);
        if (sorter.held_bytes() >= piece_bytes) segments.Add(sorter.Sort());
      });
      if (sorter.held_bytes() > 0) segments.Add(sorter.Sort());
      progress.Add(1);
    });
    range.reset();
    if (range_context_) ReleaseFreedMemory();
  }

  std::string footer;
  PackText(footer, label.signature);
  PackText(footer, label.order);
  Pack<std::uint64_t>(footer, label.files.size());
  for (const CoveredFile& covered : label.files) {
    PackText(footer, covered.path);
    Pack(footer, covered.size);
    Pack(footer, static_cast<std::uint32_t>(covered.rows));
    Pack(footer, covered.stamp);
  }
  Pack(footer, id);
  Pack(footer, static_cast<std::uint8_t>(segment_bits));
  for (const layout::Segment& segment : segments.Finish()) Pack(footer, segment);
  AppendChecksum(footer, 0);
  Pack<std::uint64_t>(footer, footer.size());
  file->Write(footer);
  file->Close();
  return file->size();
}

}  // namespace lakekey::index
