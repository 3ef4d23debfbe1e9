#include "apply/erasure/row_filter.h"

#include <arrow/array/array_dict.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/ranges.h"
#include "keys/projection.h"
#include "table/table_source.h"

namespace lakekey::apply {

std::vector<std::string> ColumnsBehind(const Context& context, const table::DefinitionPtr& table,
                                       std::span<const std::string> parts) {
  return keys::ColumnsUsed(context, table::TableSource(context, table, {}), parts);
}

void KeyFilter::Add(const Context& context, const table::DefinitionPtr& table, table::KeySet keys) {
  if (keys.texts.empty()) return;
  const auto same = std::ranges::find(keys_, keys.parts, &table::KeySet::parts);
  if (same != keys_.end()) return same->texts.merge(keys.texts);
  for (const std::string& column : ColumnsBehind(context, table, keys.parts)) {
    if (!Contains(columns_, column)) columns_.push_back(column);
  }
  if (keys_.empty()) required_ = columns_;
  keys_.push_back(std::move(keys));
}

std::vector<std::int32_t> KeyFilter::Match(const BatchPtr& batch) const {
  std::vector<std::int32_t> rows;
  for (const table::KeySet& keys : keys_) {
    const auto parts = table::EvaluateKey(batch, keys.parts);
    if (!parts) continue;
    table::ForEachKeyText(*parts, [&](std::int32_t row, std::string_view text) {
      if (keys.texts.contains(text)) rows.push_back(row);
    });
  }
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  return rows;
}

// Arrow writes the whole dictionary of a categorical column into each file.
bool KeyFilter::IsInDictionary(const BatchPtr& batch) const {
  bool is_found = false;
  for (const table::KeySet& keys : keys_) {
    const ArrayPtr column = batch->GetColumnByName(keys.parts.front());
    if (keys.parts.size() > 1 || !column || column->type_id() != arrow::Type::DICTIONARY) continue;
    const ArrayPtr values = static_cast<const arrow::DictionaryArray&>(*column).dictionary();
    table::ForEachKeyText({&values, 1}, [&](std::int32_t /*row*/, std::string_view text) {
      is_found |= keys.texts.contains(text);
    });
  }
  return is_found;
}

}  // namespace lakekey::apply
