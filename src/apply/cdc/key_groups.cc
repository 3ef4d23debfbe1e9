#include "apply/cdc/key_groups.h"

#include <arrow/record_batch.h>

#include <bit>

#include "apply/cdc/state.h"
#include "base/packing.h"
#include "keys/encoding.h"
#include "keys/hash.h"

namespace lakekey::apply {

void ForEachKey(const arrow::RecordBatch& batch, const std::vector<std::string>& key,
                const std::function<void(std::vector<std::int32_t>& rows)>& visit) {
  constexpr std::int32_t kNoRow = -1;
  const auto count = static_cast<std::int32_t>(batch.num_rows());
  const keys::EncodedRows bytes(ColumnsNamed(batch, key), count);
  // A hash table with linear probing, of each key's latest row.
  std::vector<std::int32_t> latest(std::bit_ceil((bytes.size() * 2) + 1), kNoRow);
  const std::size_t mask = latest.size() - 1;
  std::vector<std::int32_t> next(count, kNoRow);
  std::vector<std::int32_t> firsts;
  for (std::int32_t row = 0; row < count; ++row) {
    std::size_t slot = keys::HashBytes(bytes[row]) & mask;
    while (latest[slot] != kNoRow && !SameBytes(bytes[latest[slot]], bytes[row]))
      slot = (slot + 1) & mask;
    (latest[slot] == kNoRow ? firsts.emplace_back() : next[latest[slot]]) = row;
    latest[slot] = row;
  }
  std::vector<std::int32_t> group;
  for (const std::int32_t first : firsts) {
    group.clear();
    for (std::int32_t row = first; row != kNoRow; row = next[row]) group.push_back(row);
    visit(group);
  }
}

}  // namespace lakekey::apply
