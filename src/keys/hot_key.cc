#include "keys/hot_key.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <string>
#include <utility>

#include "base/packing.h"
#include "keys/hash.h"

namespace lakekey::keys {
namespace {

using Positions = std::span<const std::uint32_t>;

template <std::size_t kWidth>
bool HaveSameBits(const arrow::Array& column, Positions positions) {
  const auto* values = column.data()->GetValues<std::array<char, kWidth>>(1);
  return std::ranges::all_of(positions, [values, first = values[positions.front()]](std::size_t i) {
    return std::memcmp(&values[i], &first, kWidth) == 0;
  });
}

// Whether these values are stored alike. False proves nothing: equal values may be stored in two
// ways, and only common types are compared.
bool AreStoredAlike(const arrow::Array& column, Positions positions) {
  if (column.null_count() > 0) {
    const auto is_null = [&](std::uint32_t i) { return column.IsNull(i); };
    if (std::ranges::all_of(positions, is_null)) return true;
    if (std::ranges::any_of(positions, is_null)) return false;
  }
  const arrow::Type::type type = column.type_id();
  if (type == arrow::Type::DICTIONARY)
    return AreStoredAlike(*static_cast<const arrow::DictionaryArray&>(column).indices(), positions);
  if (arrow::is_binary_like(type)) {
    const auto& texts = static_cast<const arrow::BinaryArray&>(column);
    return std::ranges::all_of(positions,
                               [&, first = texts.GetView(positions.front())](std::uint32_t i) {
                                 return SameBytes(texts.GetView(i), first);
                               });
  }
  if (!arrow::is_primitive(type) && !arrow::is_decimal(type)) return false;
  const int width = column.type()->byte_width();
  return (width == 4 && HaveSameBits<4>(column, positions)) ||
         (width == 8 && HaveSameBits<8>(column, positions)) ||
         (width == 16 && HaveSameBits<16>(column, positions));
}

void KeepEqual(const ArrayPtr& column, std::string_view wanted,
               std::vector<std::uint32_t>& positions) {
  if (AreStoredAlike(*column, positions)) {
    const ArrayPtr first = column->Slice(positions.front(), 1);
    if (EncodedRows({&first, 1}, 1)[0] != wanted) positions.clear();
    return;
  }
  const EncodedRows encoded({&column, 1}, column->length());
  std::erase_if(positions, [&](std::uint32_t i) { return encoded[i] != wanted; });
}

// The least order so far, and the rows that have it.
struct BestOrder {
  std::string bytes;
  RowId winner = 0;
  std::int64_t tied = 0;

  void Offer(std::string_view order, RowId row, std::int64_t rows, bool last_wins) {
    const int comparison = tied == 0 ? -1 : CompareBytes(order, bytes);
    if (comparison > 0) return;
    if (Beats(comparison, row > winner, last_wins)) winner = row;
    tied = comparison == 0 ? tied + rows : rows;
    if (comparison < 0) bytes = order;
  }
};

}  // namespace

HotKey::HotKey(const Context& context, BatchPtr key, RowId source_size)
    : context_(context), key_(std::move(key)), rows_(source_size) {
  if (!context.stress().collide) HashRows(key_->columns(), {&hash_, 1});
  for (const ArrayPtr& column : key_->columns()) columns_.emplace_back(std::span(&column, 1), 1);
}

void HotKey::Absorb(std::span<const ArrayPtr> keys, std::span<const std::uint64_t> hashes,
                    RowIds rows, std::span<std::uint8_t> is_taken) {
  std::vector<std::uint32_t> positions(hashes.size());
  std::size_t count = 0;
  for (std::uint32_t i = 0; i < hashes.size(); ++i) {
    positions[count] = i;
    count += hashes[i] == hash_ ? 1 : 0;
  }
  positions.resize(count);
  for (std::size_t i = 0; i < keys.size() && !positions.empty(); ++i)
    KeepEqual(keys[i], columns_[i][0], positions);
  for (const std::uint32_t i : positions) is_taken[i] = 1;
  rows_.AddWhere(rows, [&](std::size_t i) { return is_taken[i]; });
}

KeyRows HotKey::Resolve(const types::RowSource& source, const Ranking& ranking,
                        bool last_wins) const {
  KeyRows key;
  for (RowId row = rows_.Next(0); row < rows_.size() && key.rows.size() < kRowsShown;
       row = rows_.Next(row + 1))
    key.rows.push_back(row);
  RowId last = rows_.size() - 1;
  while (!rows_.Contains(last)) --last;
  key.group = UnorderedGroup(rows_.Count(), key.rows.front(), last, last_wins);
  if (ranking.empty() || key.group.rows == 1) return key;

  BestOrder best;
  std::mutex mutex;
  Projection(context_, source, ranking.terms())
      .ForEach(rows_, "ranking a frequent key", [&](const BatchPtr& values, RowIds rows) {
        if (rows.empty()) return;
        const EncodedRows orders = ranking.Encode(values->columns(), values->num_rows());
        BestOrder own;
        for (std::size_t i = 0; i < rows.size(); ++i) own.Offer(orders[i], rows[i], 1, last_wins);
        const std::scoped_lock lock(mutex);
        best.Offer(own.bytes, own.winner, own.tied, last_wins);
      });
  key.group.winner = best.winner;
  key.group.tied = best.tied;
  return key;
}

}  // namespace lakekey::keys
