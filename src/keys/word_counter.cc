#include "keys/word_counter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <vector>

#include "base/packing.h"
#include "base/tasks.h"
#include "keys/partitions.h"
#include "keys/seen_twice.h"

namespace lakekey::keys {
namespace {

// A record is a key and a row number.
template <std::size_t kWords>
struct WordRecord {
  using Key = PackedKey<kWords>;
  static constexpr std::size_t kBytes = sizeof(Key) + sizeof(std::uint32_t);

  static std::uint32_t Row(const char* record) { return Load<std::uint32_t>(record + sizeof(Key)); }

  static void Append(Partitions::Writer& writer, const Key& key, RowId row) {
    char* record = writer.Append(key[0], kBytes);
    Store(record, key[0]);
    if constexpr (kWords > 1) Store(record + 8, key[1]);
    Store(record + sizeof(Key), static_cast<std::uint32_t>(row));
  }
};

// Counts the keys of one partition.
template <std::size_t kWords>
class alignas(64) WordTable {
  using Record = WordRecord<kWords>;
  using Key = Record::Key;

 public:
  WordTable(const Partitions& partitions, std::size_t usual_records, WorstKeys& worst)
      : partitions_(partitions),
        usual_records_(usual_records),
        worst_(worst),
        seen_(partitions.bits(), 0) {}

  std::int64_t repeated_keys() const { return repeated_keys_; }
  std::int64_t surplus_rows() const { return surplus_rows_; }

  bool Resolve(std::size_t partition, HashRange range, bool last) {
    const std::size_t records = partitions_.Bytes(partition) / Record::kBytes;
    // A partition of more than the usual size has a few keys with many rows.
    const std::size_t usual = std::min(records, 2 * usual_records_);
    filters_ = !mostly_repeats_ && records == usual;
    std::size_t max_keys = records;
    if (filters_) {
      seen_.Reset(records, partitions_.worker_bytes() / 4);
      std::size_t again = 0;
      partitions_.ForEachPage(partition, [&](std::string_view page) { again += seen_.Mark(page); });
      max_keys = std::min(records, 2 * again);
    }
    const std::size_t room = std::min(last ? records : partitions_.worker_bytes() / 96, max_keys);
    const std::size_t likely = std::min(room, usual);
    if (!Build(partition, range, likely) && (likely == room || !Build(partition, range, room)))
      return false;
    std::uint32_t most_rows = 0;
    std::int64_t rows = 0;
    std::int64_t repeated = 0;
    for (const Entry& entry : std::span(entries_).subspan(1, used_)) {
      most_rows = std::max(most_rows, entry.rows);
      rows += entry.rows;
      repeated += entry.rows > 1 ? 1 : 0;
    }
    repeated_keys_ += repeated;
    surplus_rows_ += rows - static_cast<std::int64_t>(used_);
    mostly_repeats_ = records == usual && 2 * (rows - used_) > records;
    if (repeated > 0 && worst_.count() > 0) OfferWorst(partition, most_rows);
    return true;
  }

 private:
  struct Entry {
    Key key = {};
    std::uint32_t rows = 0;
    std::uint32_t first = UINT32_MAX;
  };

  // Returns false if there are more than `max_keys`.
  bool Build(std::size_t partition, HashRange range, std::size_t max_keys) {
    slots_.assign(std::bit_ceil((max_keys * 5) + 2), 0);
    shift_ = 64 - std::countr_zero(slots_.size());
    entries_.assign(max_keys + 2, {});
    used_ = 0;
    partitions_.ForEachPage(partition, [&](std::string_view page) {
      if (filters_) page = seen_.Filter(page);
      range.bits == 0 ? Insert<false>(page, range) : Insert<true>(page, range);
    });
    return used_ <= max_keys;
  }

  // Whether a key is new cannot be predicted, so nothing branches on that.
  template <bool kIsSplit>
  void Insert(std::string_view page, HashRange range) {
    std::uint32_t* const slots = slots_.data();
    Entry* const entries = entries_.data();
    const std::size_t mask = slots_.size() - 1;
    const std::size_t max_keys = entries_.size() - 2;
    const int bits = partitions_.bits();
    const int shift = shift_;
    std::size_t used = used_;
    for (const char* at = page.data(); at < page.data() + page.size() && used <= max_keys;
         at += Record::kBytes) {
      const auto key = Load<Key>(at);
      const std::uint64_t word = key[0];
      if (kIsSplit && !range.Contains(word)) continue;
      std::size_t slot = (word << bits) >> shift;
      std::uint64_t index = slots[slot];
      while ((Difference(entries[index].key, key) & (0 - ((0 - index) >> 63))) != 0) [[unlikely]] {
        slot = (slot + 1) & mask;
        index = slots[slot];
      }
      const std::uint64_t is_new = (index - 1) >> 63;
      used += is_new;
      index |= used & (0 - is_new);
      slots[slot] = static_cast<std::uint32_t>(index);
      Entry& entry = entries[index];
      entry.key = key;
      ++entry.rows;
      entry.first = std::min(entry.first, Record::Row(at));
    }
    used_ = used;
  }

  void OfferWorst(std::size_t partition, std::uint32_t most_rows) {
    const Group bar = worst_.Threshold().value_or(Group{.rows = 1});
    if (most_rows < bar.rows) return;
    std::vector<std::pair<Group, Key>> chosen;
    for (const Entry& entry : std::span(entries_).subspan(1, used_)) {
      const Group group{.rows = entry.rows, .first = entry.first};
      if (IsWorse(group, bar)) chosen.emplace_back(group, entry.key);
    }
    if (chosen.empty()) return;
    const auto end = chosen.begin() + std::min<std::ptrdiff_t>(std::ssize(chosen), worst_.count());
    std::ranges::partial_sort(chosen, end, IsWorse, [](const auto& item) { return item.first; });
    chosen.erase(end, chosen.end());

    // The table's slots now lead to the chosen keys, and nearly all are empty.
    std::ranges::fill(slots_, 0);
    const std::size_t mask = slots_.size() - 1;
    const auto find = [&](const Key& key) -> std::uint32_t& {
      std::size_t slot = (key[0] << partitions_.bits()) >> shift_;
      while (slots_[slot] != 0 && Difference(chosen[slots_[slot] - 1].second, key) != 0)
        slot = (slot + 1) & mask;
      return slots_[slot];
    };
    for (std::uint32_t i = 0; i < chosen.size(); ++i) find(chosen[i].second) = i + 1;
    std::vector<KeyRows> keys(chosen.size());
    partitions_.ForEachPage(partition, [&](std::string_view page) {
      for (std::size_t at = 0; at < page.size(); at += Record::kBytes) {
        const std::uint32_t index = find(Load<Key>(&page[at]));
        if (index == 0) continue;
        KeepEarliest(keys[index - 1].rows, Record::Row(&page[at]));
      }
    });
    for (std::size_t i = 0; i < keys.size(); ++i)
      worst_.Offer({chosen[i].first, std::move(keys[i].rows)});
  }

  const Partitions& partitions_;
  std::size_t usual_records_;
  WorstKeys& worst_;
  SeenTwice<Record::kBytes> seen_;
  bool mostly_repeats_ = false;  // In the last partition, so that the filter would spare little.
  bool filters_ = false;
  std::vector<std::uint32_t> slots_;  // Indices of entries, of which the first stays unused.
  std::vector<Entry> entries_;
  int shift_ = 0;
  std::size_t used_ = 0;
  std::int64_t repeated_keys_ = 0;
  std::int64_t surplus_rows_ = 0;
};

// Gives the rows of `hot_key` to `hot_rows`, and appends the others.
template <std::size_t kWords>
void AppendAllBut(const PackedKey<kWords> hot_key, RowSet& hot_rows, Partitions::Writer& writer,
                  std::span<const PackedKey<kWords>> keys, RowIds rows) {
  std::array<std::uint16_t, PackedReader<kWords>::kMaxVisitedRows> others = {};
  std::size_t count = 0;
  hot_rows.AddWhere(rows, [&](std::size_t i) {
    const bool is_hot = Difference(keys[i], hot_key) == 0;
    others[count] = i;
    count += is_hot ? 0 : 1;
    return is_hot;
  });
  for (const std::size_t i : std::span(others).first(count))
    WordRecord<kWords>::Append(writer, keys[i], rows[i]);
}

template <std::size_t kWords>
WordCounts CountRecords(const Context& context, const Projection& key, Packing packing,
                        const RowSet& rows, HotKey* hot, WorstKeys& worst) {
  using Key = PackedKey<kWords>;
  WordCounts counts{.unpacked = {RowSet(rows.size()), RowSet(rows.size())}};
  const PackedReader<kWords> reader(key, packing, counts.unpacked);
  const std::optional<Key> hot_key = hot == nullptr ? std::nullopt : reader.First(hot->key());
  const std::int64_t count = rows.Count();
  Partitions partitions(context, count * std::int64_t{WordRecord<kWords>::kBytes});
  reader.ForEach(rows, "reading keys",
                 [&](std::span<const Key> keys, RowIds ids, std::size_t worker) {
                   Partitions::Writer& writer = partitions.writer(worker);
                   if (hot_key) return AppendAllBut(*hot_key, hot->rows(), writer, keys, ids);
                   for (std::size_t i = 0; i < keys.size(); ++i)
                     WordRecord<kWords>::Append(writer, keys[i], ids[i]);
                 });

  const WordTable<kWords> empty(partitions, (count >> partitions.bits()) + 1, worst);
  std::vector<WordTable<kWords>> tables(context.threads(), empty);
  Progress progress(context, "counting keys", static_cast<std::int64_t>(partitions.count()));
  ParallelFor(context, partitions.count(), [&](std::size_t partition, std::size_t worker) {
    SplitUntilItFits(
        [&](HashRange range, bool last) { return tables[worker].Resolve(partition, range, last); });
    progress.Add(1);
  });
  for (const WordTable<kWords>& table : tables) {
    counts.repeated_keys += table.repeated_keys();
    counts.surplus_rows += table.surplus_rows();
  }
  return counts;
}

}  // namespace

WordCounts CountWords(const Context& context, const Projection& key, Packing packing,
                      const RowSet& rows, HotKey* hot, WorstKeys& worst) {
  return (packing == Packing::kWord ? CountRecords<1> : CountRecords<2>)(context, key, packing,
                                                                         rows, hot, worst);
}

}  // namespace lakekey::keys
