#include "keys/aggregator.h"

#define XXH_INLINE_ALL
#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/type.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/packing.h"
#include "base/tasks.h"
#include "keys/nulls.h"
#include "keys/packed_keys.h"

namespace lakekey::keys {
namespace {

constexpr std::size_t kUnitBytes = 8;
constexpr int kMaxShardBits = 8;
constexpr std::size_t kRowsPerShardTurn = 512;

// The key's bytes follow an entry, and then the bytes of the winner's order.
struct Entry {
  std::uint32_t key_size;
  std::uint32_t rows;
  std::uint32_t last;
  std::array<std::uint32_t, kRowsShown> earliest;
};

// Between the two, if there is an order.
struct Leader {
  std::uint32_t order_size;
  std::uint32_t order_room;
  std::uint32_t row;
  std::uint32_t tied;
};

struct Slot {
  std::uint32_t hash;
  std::uint32_t entry;
};

// SameBytes, for the lengths of UUIDs too.
inline bool SameKey(std::string_view a, std::string_view b) {
  const std::size_t size = a.size();
  if (size != b.size() || size <= 16 || size > 48) return SameBytes(a, b);
  const auto differs = [&](std::size_t at) {
    return Load<__int128>(&a[at]) ^ Load<__int128>(&b[at]);
  };
  return (differs(0) | differs((size / 2) - 8) | differs(size - 16)) == 0;
}

std::size_t ArenaBytes(const Context& context, std::int64_t max_keys) {
  constexpr std::int64_t kMaxBytes = std::int64_t{1} << 34;
  if (context.stress().spill) return 64 << 10;
  return WholeHugePages(
      std::min({context.memory_limit_bytes() / 2, (max_keys * 256) + (8 << 20), kMaxBytes}));
}

}  // namespace

struct Aggregator::Item {
  const char* key;
  std::uint32_t key_size;
  std::uint32_t hash;
  std::uint32_t row;
  std::uint32_t position;  ///< In its batch.
};

struct alignas(64) Aggregator::Worker {
  std::vector<Item> items;
  std::vector<Item> by_shard;
  // Each entry of a dictionary is encoded and hashed once, and rows find it by their code.
  std::shared_ptr<arrow::ArrayData> dictionary;
  EncodedRows dictionary_bytes;
  std::vector<Item> dictionary_items;
  std::size_t next_shard = 0;
};

class alignas(64) Aggregator::Shard {
 public:
  void Open(Aggregator& owner, std::size_t slots) {
    owner_ = &owner;
    arena_ = owner.arena_.data();
    Resize(slots);
  }

  std::mutex& mutex() { return mutex_; }

  // The table is larger than the cache, so a row's slot and then its entry are fetched ahead.
  void Add(std::span<const Item> items, const EncodedRows& orders) {
    constexpr std::size_t kAhead = 20;
    while (2 * (keys_ + items.size()) > mask_) Resize(2 * (mask_ + 1));
    const std::size_t before = keys_;
    has_order_ = orders.size() > 0;
    const std::size_t count = items.size();
    for (std::size_t i = 0; i < count + (2 * kAhead); ++i) {
      if (i < count) {
        __builtin_prefetch(slots_ + (items[i].hash & mask_));
        __builtin_prefetch(slots_ + ((items[i].hash + 1) & mask_));
      }
      if (i - kAhead < count) PrefetchEntry(items[i - kAhead], orders);
      if (i - (2 * kAhead) < count) Add(items[i - (2 * kAhead)], orders);
    }
    if (keys_ == before) return;
    const std::int64_t in_all = owner_->keys_ += static_cast<std::int64_t>(keys_ - before);
    if (in_all > owner_->options_.max_keys) throw Full();
  }

  void Resolve(WorstKeys& worst, const std::function<void(std::span<const Group>)>& visit) const {
    constexpr std::size_t kSlotsAtOnce = 1024;
    Group bar{.rows = worst.count() == 0 ? INT64_MAX : 1};
    std::array<std::uint32_t, kSlotsAtOnce> used = {};
    std::vector<Group> groups;
    for (std::size_t from = 0; from <= mask_; from += kSlotsAtOnce) {
      std::size_t count = 0;
      for (std::size_t at = from; at <= mask_ && at < from + kSlotsAtOnce; ++at) {
        used[count] = slots_[at].entry;
        __builtin_prefetch(EntryAt(used[count]));
        count += used[count] == 0 ? 0 : 1;
      }
      groups.clear();
      for (const std::uint32_t offset : std::span(used).first(count)) {
        const Entry& entry = *EntryAt(offset);
        Group& group = groups.emplace_back(
            UnorderedGroup(entry.rows, entry.earliest[0], entry.last, owner_->options_.last_wins));
        if (has_order_) {
          group.winner = LeaderOf(offset)->row;
          group.tied = LeaderOf(offset)->tied;
        }
        if (!IsWorse(group, bar)) continue;
        const auto shown =
            std::span(entry.earliest).first(std::min<std::size_t>(entry.rows, kRowsShown));
        worst.Offer({group, {shown.begin(), shown.end()}});
        bar = worst.Threshold().value_or(bar);
      }
      visit(groups);
    }
  }

 private:
  Entry* EntryAt(std::uint32_t offset) const {
    return reinterpret_cast<Entry*>(arena_ + (offset * kUnitBytes));
  }
  Leader* LeaderOf(std::uint32_t offset) const {
    return reinterpret_cast<Leader*>(EntryAt(offset) + 1);
  }
  std::size_t HeaderBytes() const { return sizeof(Entry) + (has_order_ ? sizeof(Leader) : 0); }
  char* KeyOf(std::uint32_t offset) const { return arena_ + (offset * kUnitBytes) + HeaderBytes(); }

  void Resize(std::size_t size) {
    auto* slots = reinterpret_cast<Slot*>(EntryAt(owner_->Allocate(size * sizeof(Slot))));
    for (std::size_t i = 0; slots_ != nullptr && i <= mask_; ++i) {
      if (slots_[i].entry == 0) continue;
      std::size_t at = slots_[i].hash & (size - 1);
      while (slots[at].entry != 0) at = (at + 1) & (size - 1);
      slots[at] = slots_[i];
    }
    slots_ = slots;
    mask_ = size - 1;
  }

  std::uint32_t NewEntry(std::size_t bytes) {
    const std::size_t units = (bytes + kUnitBytes - 1) / kUnitBytes;
    if (units > free_units_) {
      const std::size_t block = std::max(units, std::min<std::size_t>(keys_, 4096));
      free_at_ = owner_->Allocate(block * kUnitBytes);
      free_units_ = block;
    }
    free_units_ -= units;
    return std::exchange(free_at_, free_at_ + static_cast<std::uint32_t>(units));
  }

  void PrefetchEntry(const Item& item, const EncodedRows& orders) const {
    const Slot home = slots_[item.hash & mask_];
    const Slot next = slots_[(item.hash + 1) & mask_];
    const std::uint32_t is_home = 0U - static_cast<std::uint32_t>(home.hash == item.hash);
    const std::uint32_t offset = (home.entry & is_home) | (next.entry & ~is_home);
    const std::size_t order_size = has_order_ ? orders[item.position].size() : 0;
    const std::size_t last =
        std::min<std::size_t>(HeaderBytes() + item.key_size + order_size, 512) - 1;
    const char* entry = arena_ + (offset * kUnitBytes);
    for (std::size_t at = 0; at < last; at += 64) __builtin_prefetch(entry + at, 1);
    __builtin_prefetch(entry + last, 1);
  }

  [[gnu::always_inline]] void Add(const Item& item, const EncodedRows& orders) {
    const std::string_view key(item.key, item.key_size);
    const std::string_view order = has_order_ ? orders[item.position] : std::string_view();
    std::size_t at = item.hash & mask_;
    for (;; at = (at + 1) & mask_) {
      const Slot slot = slots_[at];
      if (slot.entry == 0) return Insert(slots_[at], item, order);
      if (slot.hash == item.hash &&
          SameKey({KeyOf(slot.entry), EntryAt(slot.entry)->key_size}, key))
        break;
    }
    Entry& entry = *EntryAt(slots_[at].entry);
    ++entry.rows;
    entry.last = std::max(entry.last, item.row);
    std::uint32_t row = item.row;
#pragma GCC unroll 8
    for (std::uint32_t& early : entry.earliest) {
      const std::uint32_t held = early;
      early = std::min(held, row);
      row = std::max(held, row);
    }
    if (has_order_) Rank(slots_[at], item, order);
  }

  void Rank(Slot& slot, const Item& item, std::string_view order) {
    Leader* leader = LeaderOf(slot.entry);
    const int comparison =
        CompareBytes(order, {KeyOf(slot.entry) + item.key_size, leader->order_size});
    if (comparison > 0) return;
    if (Beats(comparison, item.row > leader->row, owner_->options_.last_wins))
      leader->row = item.row;
    ++leader->tied;
    if (comparison == 0) return;
    if (order.size() > leader->order_room) {
      const std::size_t kept = HeaderBytes() + item.key_size;
      const std::uint32_t moved = NewEntry(kept + (2 * order.size()));
      std::memcpy(EntryAt(moved), EntryAt(slot.entry), kept);
      slot.entry = moved;
      leader = LeaderOf(moved);
      leader->order_room = static_cast<std::uint32_t>(2 * order.size());
    }
    leader->tied = 1;
    leader->order_size = static_cast<std::uint32_t>(order.size());
    CopyBytes(order, KeyOf(slot.entry) + item.key_size);
  }

  [[gnu::noinline]] void Insert(Slot& slot, const Item& item, std::string_view order) {
    const std::uint32_t offset = NewEntry(HeaderBytes() + item.key_size + order.size());
    Entry& entry = *EntryAt(offset);
    entry = {.key_size = item.key_size, .rows = 1, .last = item.row};
    entry.earliest.fill(UINT32_MAX);
    entry.earliest[0] = item.row;
    const auto order_size = static_cast<std::uint32_t>(order.size());
    if (has_order_) *LeaderOf(offset) = {order_size, order_size, item.row, 1};
    CopyBytes(order, CopyBytes({item.key, item.key_size}, KeyOf(offset)));
    slot = {item.hash, offset};
    ++keys_;
  }

  std::mutex mutex_;
  Aggregator* owner_ = nullptr;
  char* arena_ = nullptr;
  Slot* slots_ = nullptr;
  std::size_t mask_ = 0;
  std::size_t keys_ = 0;
  bool has_order_ = false;
  std::uint32_t free_at_ = 0;
  std::size_t free_units_ = 0;
};

Aggregator::Aggregator(const Context& context, const arrow::Schema& key, Options options)
    : context_(context),
      options_(options),
      is_bare_text_(!options.with_nulls && IsOneText(key)),
      arena_(ArenaBytes(context, options.max_keys)),
      shard_bits_(std::min<int>(kMaxShardBits, std::bit_width((4U * context.threads()) - 1))),
      shards_(std::size_t{1} << shard_bits_),
      workers_(context.threads()) {
  const std::size_t slots =
      std::bit_ceil((3 * static_cast<std::size_t>(options.expected_keys) >> shard_bits_) + 2);
  for (Shard& shard : shards_) shard.Open(*this, slots);
  for (std::size_t i = 0; i < workers_.size(); ++i)
    workers_[i].next_shard = i * shards_.size() / workers_.size();
}

Aggregator::~Aggregator() = default;

std::uint32_t Aggregator::Allocate(std::size_t bytes) {
  const std::size_t at = arena_used_.fetch_add(bytes);
  if (at + bytes > arena_.size()) throw Full();
  return static_cast<std::uint32_t>(at / kUnitBytes);
}

void Aggregator::Add(std::size_t worker, std::span<const ArrayPtr> key, const EncodedRows& orders,
                     RowIds rows, RowSet& null_keys) {
  Worker& own = workers_[worker];
  const std::uint32_t hash_mask = context_.stress().collide ? 0 : UINT32_MAX;
  const auto describe = [&](std::vector<Item>& items, std::size_t count, const auto& bytes_at) {
    items.resize(count);
    for (std::size_t i = 0; i < count; ++i) {
      const std::string_view bytes = bytes_at(i);
      RequireKeyFits(bytes.size());
      items[i] = {bytes.data(), static_cast<std::uint32_t>(bytes.size()),
                  static_cast<std::uint32_t>(XXH3_64bits(bytes.data(), bytes.size())) & hash_mask};
    }
  };
  const auto describe_values = [&](std::vector<Item>& items, std::span<const ArrayPtr> columns,
                                   std::size_t count, EncodedRows& encoded) {
    if (is_bare_text_) {
      Require(arrow::is_binary_like(columns[0]->type_id()), "a key column changed its type");
      const auto& texts = static_cast<const arrow::BinaryArray&>(*columns[0]);
      return describe(items, count,
                      [&](std::size_t i) { return texts.GetView(static_cast<std::int64_t>(i)); });
    }
    encoded = EncodedRows(columns, static_cast<std::int64_t>(count));
    describe(items, count, [&](std::size_t i) { return encoded[i]; });
  };

  EncodedRows encoded;
  const std::vector<std::uint8_t> is_null = FindNulls(key, rows, null_keys);
  const bool has_nulls = !is_null.empty();
  const bool is_coded = key.size() == 1 && key[0]->type_id() == arrow::Type::DICTIONARY;
  const auto* codes = is_coded ? static_cast<const arrow::DictionaryArray*>(key[0].get()) : nullptr;
  if (!is_coded || (has_nulls && options_.with_nulls)) {
    describe_values(own.items, key, rows.size(), encoded);
  } else {
    if (own.dictionary != codes->data()->dictionary) {
      own.dictionary = codes->data()->dictionary;
      describe_values(own.dictionary_items, {&codes->dictionary(), 1}, own.dictionary->length,
                      own.dictionary_bytes);
    }
    own.items.resize(rows.size());
    const bool is_int32 = codes->indices()->type_id() == arrow::Type::INT32;
    const std::int32_t* indices = is_int32 ? codes->data()->GetValues<std::int32_t>(1) : nullptr;
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      if (has_nulls && is_null[i] != 0) continue;
      own.items[i] = own.dictionary_items[is_int32 ? indices[i] : codes->GetValueIndex(i)];
    }
  }

  std::size_t kept = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (has_nulls && !options_.with_nulls && is_null[i] != 0) continue;
    Item item = own.items[i];
    if (orders.size() > 0) RequireKeyFits(item.key_size + orders[i].size());
    item.row = static_cast<std::uint32_t>(rows[i]);
    item.position = static_cast<std::uint32_t>(i);
    own.items[kept++] = item;
  }
  const std::size_t step = kRowsPerShardTurn << shard_bits_;
  for (std::size_t from = 0; from < kept; from += step)
    AddItems(own, std::span(own.items).subspan(from, std::min(step, kept - from)), orders);
}

void Aggregator::AddItems(Worker& worker, std::span<const Item> items, const EncodedRows& orders) {
  const int shift = 32 - shard_bits_;
  std::array<std::uint32_t, (1 << kMaxShardBits) + 1> starts = {};
  for (const Item& item : items) ++starts[item.hash >> shift];
  std::partial_sum(starts.begin(), starts.begin() + std::ssize(shards_) + 1, starts.begin());
  worker.by_shard.resize(std::max(worker.by_shard.size(), items.size()));
  for (const Item& item : items) worker.by_shard[--starts[item.hash >> shift]] = item;

  std::vector<std::size_t> busy;
  const auto add = [&](std::size_t shard) {
    shards_[shard].Add(
        std::span(worker.by_shard).subspan(starts[shard], starts[shard + 1] - starts[shard]),
        orders);
  };
  for (std::size_t i = 0; i < shards_.size(); ++i) {
    const std::size_t shard = (worker.next_shard + i) % shards_.size();
    if (starts[shard] == starts[shard + 1]) continue;
    const std::unique_lock lock(shards_[shard].mutex(), std::try_to_lock);
    lock.owns_lock() ? add(shard) : busy.push_back(shard);
  }
  for (const std::size_t shard : busy) {
    const std::scoped_lock lock(shards_[shard].mutex());
    add(shard);
  }
}

void Aggregator::Resolve(WorstKeys& worst,
                         const std::function<void(std::span<const Group>)>& visit) const {
  ParallelFor(context_, shards_.size(),
              [&](std::size_t shard, std::size_t) { shards_[shard].Resolve(worst, visit); });
}

}  // namespace lakekey::keys
