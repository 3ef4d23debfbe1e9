#include "keys/grouper.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/packing.h"
#include "base/tasks.h"
#include "keys/hash.h"

namespace lakekey::keys {
namespace {

constexpr std::int64_t kTypicalRecordBytes = 40;

// A record is this header, then the key's bytes, then the order's.
struct [[gnu::packed]] Header {
  RowId row;
  std::uint32_t hash;
  std::uint32_t key_size;
  std::uint32_t order_size;
};

}  // namespace

struct Groups::Record {
  RowId row;
  std::uint32_t hash;
  std::string_view key;
  std::string_view order;
};

template <typename Visit>
void Groups::ForEachRecord(const Visit& visit) const {
  partitions_.ForEachPage(partition_, [&](std::string_view page) {
    for (const char* next = page.data(); next < page.data() + page.size();) {
      Header header = {};
      std::memcpy(&header, next, sizeof(header));
      const char* key = next + sizeof(header);
      const char* order = key + header.key_size;
      next = order + header.order_size;
      if (range_.Contains(header.hash)) {
        visit(Record{header.row, header.hash, {key, header.key_size}, {order, header.order_size}});
      }
    }
  });
}

inline std::size_t Groups::Find(const Record& record) const {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t at = (record.hash * slots_.size()) >> 32;; at = (at + 1) & mask) {
    const Slot slot = slots_[at];
    if (slot.group == 0) return at;
    if (slot.hash != record.hash) continue;
    const Bytes& bytes = bytes_[slot.group - 1];
    if (SameBytes({arena_.data() + bytes.key_at, bytes.key_size}, record.key)) return at;
  }
}

inline std::size_t Groups::CopyToArena(std::string_view bytes) {
  if (arena_used_ + bytes.size() > arena_.size()) {
    arena_.resize((arena_used_ + bytes.size()) * 3 / 2);
  }
  CopyBytes(bytes, arena_.data() + arena_used_);
  return std::exchange(arena_used_, arena_used_ + bytes.size());
}

inline std::string_view Groups::OrderOf(std::size_t group) const {
  return {arena_.data() + bytes_[group].order_at, bytes_[group].order_size};
}

void Groups::Grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
  for (const Slot& slot : old) {
    if (slot.group == 0) continue;
    std::size_t at = (slot.hash * slots_.size()) >> 32;
    while (slots_[at].group != 0) at = (at + 1) & (slots_.size() - 1);
    slots_[at] = slot;
  }
}

[[gnu::always_inline]] inline void Groups::Add(const Record& record) {
  Slot& slot = slots_[Find(record)];
  if (slot.group == 0) {
    groups_.push_back(
        {.rows = 1, .tied = 1, .winner = record.row, .first = record.row, .last = record.row});
    // The order's bytes follow the key's in the record.
    const std::size_t at =
        CopyToArena({record.key.data(), record.key.size() + record.order.size()});
    bytes_.push_back({at, at + record.key.size(), static_cast<std::uint32_t>(record.key.size()),
                      static_cast<std::uint32_t>(record.order.size())});
    slot = {record.hash, static_cast<std::uint32_t>(groups_.size())};
    if (groups_.size() * 2 > slots_.size()) Grow();
    return;
  }
  Group& group = groups_[slot.group - 1];
  ++group.rows;
  group.first = std::min(group.first, record.row);
  group.last = std::max(group.last, record.row);
  const int comparison =
      record.order.empty() ? 0 : CompareBytes(record.order, OrderOf(slot.group - 1));
  if (Beats(comparison, record.row > group.winner, last_wins_)) group.winner = record.row;
  if (comparison == 0) ++group.tied;
  if (comparison >= 0) return;
  group.tied = 1;
  Bytes& bytes = bytes_[slot.group - 1];
  if (record.order.size() > bytes.order_size) {
    bytes.order_at = CopyToArena(record.order);
  } else {
    CopyBytes(record.order, arena_.data() + bytes.order_at);
  }
  bytes.order_size = static_cast<std::uint32_t>(record.order.size());
}

bool Groups::Load(std::size_t partition, HashRange range, bool last) {
  constexpr std::size_t kMaxStartingSlots = 1 << 15;
  partition_ = partition;
  range_ = range;
  slots_.assign(std::bit_ceil(std::clamp<std::size_t>(
                    partitions_.Bytes(partition) * 4 / kTypicalRecordBytes, 4, kMaxStartingSlots)),
                {});
  groups_.clear();
  bytes_.clear();
  arena_used_ = 0;
  // A vector's capacity can be twice its size.
  const std::size_t budget = partitions_.worker_bytes() / 2;
  constexpr std::size_t kGroupBytes = sizeof(Group) + sizeof(Bytes) + (2 * sizeof(Slot));
  bool fits = true;
  ForEachRecord([&](const Record& record) {
    if (!fits) return;
    Add(record);
    fits = last || groups_.size() == 1 || (groups_.size() * kGroupBytes) + arena_used_ <= budget;
  });
  return fits;
}

void Groups::ForEachRow(const std::function<void(std::size_t, RowId, bool)>& visit) const {
  ForEachRecord([&](const Record& record) {
    const std::size_t group = slots_[Find(record)].group - 1;
    visit(group, record.row, record.order == OrderOf(group));
  });
}

void Groups::ForEachOrder(const std::function<void(std::size_t, std::string_view)>& visit) const {
  ForEachRecord([&](const Record& record) { visit(slots_[Find(record)].group - 1, record.order); });
}

Grouper::Grouper(const Context& context, std::int64_t expected_rows)
    : context_(context), partitions_(context, expected_rows * kTypicalRecordBytes) {}

void Grouper::Add(std::size_t worker, std::string_view key, std::string_view order, RowId row) {
  RequireKeyFits(key.size() + order.size());
  const std::uint64_t hash = context_.stress().collide ? 0 : HashBytes(key);
  const Header header = {row, static_cast<std::uint32_t>(hash),
                         static_cast<std::uint32_t>(key.size()),
                         static_cast<std::uint32_t>(order.size())};
  char* out = partitions_.writer(worker).Append(hash, sizeof(header) + key.size() + order.size());
  std::memcpy(out, &header, sizeof(header));
  CopyBytes(order, CopyBytes(key, out + sizeof(header)));
}

[[gnu::flatten]] void Grouper::Add(std::size_t worker, const EncodedRows& keys,
                                   const EncodedRows& orders, RowIds rows) {
  const bool has_orders = orders.size() > 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Add(worker, keys[i], has_orders ? orders[i] : std::string_view(), rows[i]);
  }
}

void Grouper::Resolve(bool last_wins,
                      const std::function<void(const Groups&, std::size_t)>& visit) const {
  std::vector<Groups> tables(context_.threads(), Groups(partitions_, last_wins));
  Progress progress(context_, "comparing keys", static_cast<std::int64_t>(partitions_.count()));
  ParallelFor(context_, partitions_.count(), [&](std::size_t partition, std::size_t worker) {
    SplitUntilItFits([&](HashRange range, bool last) {
      if (!tables[worker].Load(partition, range, last)) return false;
      if (!tables[worker].all().empty()) visit(tables[worker], worker);
      return true;
    });
    progress.Add(1);
  });
}

}  // namespace lakekey::keys
