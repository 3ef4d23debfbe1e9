#include "table/cursor/segments.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <random>
#include <utility>

#include "base/error.h"
#include "base/pack_fields.h"
#include "storage/remote.h"

// A segment is blocks of sorted items, an index, and the size of the index in eight bytes. Each
// block and the index end with a checksum. Its number is its size in bytes above 30 random bits, so
// opening it takes no request for the size.
namespace lakekey::table {
namespace {

constexpr std::uint32_t kSegmentVersion = 1;
constexpr std::string_view kSegmentEnding = ".files";
constexpr int kRandomBits = 30;
constexpr std::size_t kSegmentBlockBytes = 32 << 10;
// A segment up to this size is merged into each new one, so a small record is one file.
constexpr std::int64_t kSmallSegmentBytes = 16 << 10;
// One request fetches this much of a segment's end, and so all of most segments.
constexpr std::int64_t kSegmentTailBytes = 256 << 10;

struct Item {
  std::string_view key;
  std::string_view value;  // Empty in a tombstone.
  // Whether an older segment has the key. A tombstone that hides nothing is dropped.
  bool hides = false;
};

struct SegmentIndex {
  std::uint32_t version = kSegmentVersion;
  std::vector<std::int64_t> older;  // The newest first.
  std::vector<std::string> first_keys;
  std::vector<std::int64_t> block_ends;
};

std::string SegmentName(std::int64_t number) { return Str("{}{}", number, kSegmentEnding); }

std::int64_t SizeOfSegment(std::int64_t number) { return number >> kRandomBits; }

std::string EncodeSegment(const std::vector<Item>& items, std::vector<std::int64_t> older) {
  SegmentIndex index{.older = std::move(older)};
  std::string bytes;
  std::string block;
  for (const Item& item : items) {
    if (block.empty()) index.first_keys.emplace_back(item.key);
    PackFields(block, std::tuple(static_cast<std::uint32_t>(item.key.size()),
                                 static_cast<std::uint32_t>(item.value.size()), item.hides));
    block.append(item.key).append(item.value);
    if (block.size() < kSegmentBlockBytes && &item != &items.back()) continue;
    AppendChecksum(block, bytes.size());
    bytes += std::exchange(block, {});
    index.block_ends.push_back(std::ssize(bytes));
  }
  PackFields(block, index);
  AppendChecksum(block, 0);
  Pack<std::int64_t>(block, std::ssize(block));
  return bytes += block;
}

std::vector<Item> MergeItems(const std::vector<Item>& newer, const std::vector<Item>& older) {
  std::vector<Item> merged;
  merged.reserve(newer.size() + older.size());
  auto below = older.begin();
  for (Item item : newer) {
    while (below != older.end() && below->key < item.key) merged.push_back(*below++);
    if (below != older.end() && below->key == item.key) item.hides = (below++)->hides;
    if (!item.value.empty() || item.hides) merged.push_back(item);
  }
  merged.insert(merged.end(), below, older.end());
  return merged;
}

}  // namespace

// Reads its blocks when they are first needed, and keeps them.
class Segments::Segment {
 public:
  Segment(const Segments& owner, std::int64_t number) : owner_(owner), number_(number) {}

  std::int64_t number() const { return number_; }

  const SegmentIndex& Index() {
    if (index_) return *index_;
    Checked([&] {
      const std::int64_t size = SizeOfSegment(number_);
      file_ = storage::OpenKnown(Path(), {.size = size});
      if (file_->size() != size) throw CorruptCache();
      storage::PrefetchTail(*file_, kSegmentTailBytes);
      const std::int64_t end = size - static_cast<std::int64_t>(sizeof(std::int64_t));
      const std::string bytes = Read(end - Load<std::int64_t>(Read(end, size).data()), end);
      Unpacker in(VerifyChecksum(bytes, 0));
      if (Unpacker(in).Next<std::uint32_t>() != kSegmentVersion)
        throw Error(ErrorKind::kUnsupported, Str("{} is from a later lakekey", Path()),
                    "upgrade lakekey");
      UnpackFields(in, index_.emplace());
    });
    blocks_.resize(index_->first_keys.size());
    return *index_;
  }

  std::string Bytes() {
    Index();
    return Read(0, file_->size());
  }

  // The first items whose keys start with `prefix`.
  std::vector<Item> Scan(std::string_view prefix, std::size_t most) {
    const std::vector<std::string>& keys = Index().first_keys;
    const auto after =
        static_cast<std::size_t>(std::ranges::upper_bound(keys, prefix) - keys.begin());
    const std::size_t first = after == 0 ? 0 : after - 1;
    std::size_t end = after;
    while (end < keys.size() && keys[end].starts_with(prefix)) ++end;
    if (most == SIZE_MAX && end > first)
      file_->Prefetch(
          std::array{storage::ByteRange{BeginOf(first), BeginOf(end) - BeginOf(first)}});
    std::vector<Item> found;
    for (std::size_t block = first; block < end && found.size() < most; ++block) {
      const std::vector<Item>& items = ItemsOf(block);
      for (auto item = std::ranges::lower_bound(items, prefix, {}, &Item::key);
           item != items.end() && item->key.starts_with(prefix) && found.size() < most; ++item)
        found.push_back(*item);
    }
    return found;
  }

 private:
  struct Block {
    std::string bytes;
    std::vector<Item> items;
  };

  std::string Path() const { return PathOf(owner_.table_, number_); }
  std::int64_t BeginOf(std::size_t block) const {
    return block == 0 ? 0 : index_->block_ends[block - 1];
  }

  std::string Read(std::int64_t begin, std::int64_t end) const {
    if (begin < 0 || begin > end) throw CorruptCache();
    std::string bytes(end - begin, '\0');
    file_->ReadAt(begin, bytes.size(), bytes.data());
    return bytes;
  }

  const std::vector<Item>& ItemsOf(std::size_t number) {
    Block& block = blocks_[number];
    if (!block.items.empty()) return block.items;
    Checked([&] {
      block.bytes = Read(BeginOf(number), BeginOf(number + 1));
      for (Unpacker in(VerifyChecksum(block.bytes, BeginOf(number))); !in.rest().empty();) {
        const auto key_size = in.Next<std::uint32_t>();
        const auto value_size = in.Next<std::uint32_t>();
        const bool hides = in.Next<char>() != 0;
        block.items.push_back({in.Bytes(key_size), in.Bytes(value_size), hides});
      }
    });
    return block.items;
  }

  template <typename Step>
  void Checked(const Step& step) const {
    const char* problem = "damaged";
    try {
      return step();
    } catch (const CorruptCache&) {
      problem = "damaged";
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kBadInput) throw;
      if (error.kind() == ErrorKind::kNotFound) problem = "missing";
    }
    throw Error(ErrorKind::kConflict,
                Str("{} is {}, and it records which files the table has taken", Path(), problem),
                Msg("put it back from a copy; or {}", owner_.way_on_));
  }

  const Segments& owner_;
  std::int64_t number_;
  std::shared_ptr<storage::InputFile> file_;
  std::optional<SegmentIndex> index_;
  std::vector<Block> blocks_;
};

Segments::Segments(std::string table, std::optional<std::int64_t> newest, Message way_on)
    : table_(std::move(table)), way_on_(std::move(way_on)) {
  if (!newest) return;
  for (const std::int64_t older :
       segments_.emplace_back(std::make_unique<Segment>(*this, *newest))->Index().older)
    segments_.push_back(std::make_unique<Segment>(*this, older));
}

Segments::~Segments() = default;

std::string Segments::Get(const std::string& key) const {
  for (const auto& segment : segments_) {
    const std::vector<Item> found = segment->Scan(key, 1);
    if (!found.empty() && found.front().key == key) return std::string(found.front().value);
  }
  return {};
}

KeyValues Segments::Scan(const std::string& prefix, std::size_t most) const {
  for (std::size_t limit = most;; limit *= 2) {
    std::vector<Item> items;
    // Beyond the last key that a segment gave, its tombstones are unknown.
    std::optional<std::string_view> last;
    for (const auto& segment : segments_) {
      const std::vector<Item> more = segment->Scan(prefix, limit);
      if (more.size() == limit && (!last || more.back().key < *last)) last = more.back().key;
      items = MergeItems(items, more);
    }
    KeyValues found;
    for (const Item& item : items) {
      if (!item.value.empty() && (!last || item.key <= *last))
        found.emplace_hint(found.end(), item.key, item.value);
    }
    if (!last || found.size() >= most) return found;
  }
}

std::int64_t Segments::Write(const std::string& table, const KeyValues& changes) const {
  std::vector<Item> items;
  std::int64_t size = 0;
  for (const auto& [key, value] : changes) {
    const std::string before = Get(key);
    if (value == before) continue;
    items.push_back({key, value, !before.empty()});
    size += std::ssize(key) + std::ssize(value);
  }
  // Size-tiered compaction: each segment is over twice as large as all newer ones were.
  const bool is_copy =
      !segments_.empty() && table != table_ && !storage::IsSamePlace(table, table_);
  std::vector<std::int64_t> older;
  for (const auto& segment : segments_) {
    const std::int64_t more = SizeOfSegment(segment->number());
    const bool is_small = more <= kSmallSegmentBytes && segment == segments_.front();
    if (is_copy || (older.empty() && (is_small || more <= 2 * size))) {
      items = MergeItems(items, segment->Scan("", SIZE_MAX));
      size += more;
    } else {
      older.push_back(segment->number());
    }
  }
  const std::string bytes = EncodeSegment(items, std::move(older));
  for (std::random_device random;;) {
    const std::int64_t number =
        (std::ssize(bytes) << kRandomBits) + (random() % (1U << kRandomBits));
    if (storage::For(table).PutIfAbsent(PathOf(table, number), bytes)) return number;
  }
}

void Segments::CopyTo(const std::string& table) const {
  for (const auto& segment : segments_)
    storage::For(table).Put(PathOf(table, segment->number()), segment->Bytes(),
                            storage::Durability::kDurable);
}

std::vector<std::string> Segments::FileNames() const {
  std::vector<std::string> names;
  names.reserve(segments_.size());
  for (const auto& segment : segments_) names.push_back(SegmentName(segment->number()));
  return names;
}

std::string Segments::PathOf(const std::string& table, std::int64_t number) {
  return storage::JoinPath(storage::JoinPath(table, kProgressFolder), SegmentName(number));
}

std::optional<std::int64_t> Segments::NumberOf(const std::string& name) {
  std::int64_t number = 0;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return name == SegmentName(number) ? std::optional(number) : std::nullopt;
}

}  // namespace lakekey::table
