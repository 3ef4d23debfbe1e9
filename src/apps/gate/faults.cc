#include "apps/gate/faults.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "base/text.h"
#include "keys/encoding.h"
#include "keys/kernel.h"

namespace lakekey::gate {

Faults::Faults(const Context& context, const types::RowSource& table,
               const std::vector<std::string>& parts, const RowSet& rows)
    : rows_(rows.Count()) {
  constexpr std::int64_t kBytesOfAnEntry = 96;
  std::int64_t room = context.memory_limit_bytes() / 4;
  std::mutex mutex;
  const keys::Projection values(context, table, keys::Terms(parts));
  values.ForEach(rows, "counting faults", [&](const BatchPtr& batch, RowIds ids, std::size_t) {
    const keys::EncodedRows encoded(batch->columns(), batch->num_rows());
    const std::scoped_lock lock(mutex);
    for (std::size_t i = 0; i < encoded.size(); ++i) {
      Value& value = values_[std::string(encoded[i])];
      if (value.rows++ == 0) room -= kBytesOfAnEntry + std::ssize(encoded[i]);
      value.example = std::max(value.example, ids[i]);
    }
    if (room >= 0) return;
    throw Error(ErrorKind::kLimit,
                Str("{} has too many faults to compare: {}", table.name(), Counted(rows_, "row")),
                Msg("repair them all in one commit, or raise the gate's `--memory-limit`"));
  });
}

Faults Faults::OfKey(const Context& context, const index::KeyIndex& key, bool counts_nulls) {
  const keys::DedupSpec spec{
      .key = keys::Terms(key.columns()), .group_nulls = false, .examples = 0};
  keys::Duplicates found = keys::FindDuplicates(context, key.table(), key.table().LiveRows(), spec);
  if (counts_nulls) found.losers.AddAll(found.null_keys);
  return {context, key.table(), key.columns(), found.losers};
}

std::vector<RowId> Faults::WorseThan(const Faults& before) const {
  constexpr std::size_t kExamples = 5;
  std::vector<RowId> worse;
  for (const auto& [encoded, value] : values_) {
    const auto known = before.values_.find(encoded);
    if (known == before.values_.end() || known->second.rows < value.rows)
      worse.push_back(value.example);
  }
  std::ranges::sort(worse);
  worse.resize(std::min(worse.size(), kExamples));
  return worse;
}

}  // namespace lakekey::gate
