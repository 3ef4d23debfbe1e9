#include "keys/key_words.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <type_traits>

#include "keys/nulls.h"

namespace lakekey::keys {
namespace {

// The first column keeps its sign, so that keys which ascend give words which do.
template <typename Value>
void ShiftIn(const arrow::ArrayData& column, bool is_first, std::span<std::int64_t> words) {
  const auto* values = column.GetValues<Value>(1);
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::uint64_t above = static_cast<std::uint64_t>(words[i]) << (8 * sizeof(Value));
    const auto bits = static_cast<std::make_unsigned_t<Value>>(values[i]);
    words[i] = is_first ? std::int64_t{values[i]} : static_cast<std::int64_t>(above | bits);
  }
}

}  // namespace

bool FitsWord(const arrow::Schema& key) {
  int bytes = 0;
  for (const FieldPtr& field : key.fields()) {
    const arrow::DataType& type = *field->type();
    if (!arrow::is_primitive(type.id()) || arrow::is_floating(type.id()) || type.byte_width() <= 0)
      return false;
    bytes += type.byte_width();
  }
  return bytes > 0 && bytes <= 8;
}

std::span<const std::int64_t> WordsOf(const arrow::RecordBatch& keys,
                                      std::vector<std::int64_t>& buffer) {
  const auto rows = static_cast<std::size_t>(keys.num_rows());
  for (int i = 0; i < keys.num_columns(); ++i) {
    const arrow::ArrayData& column = *keys.column(i)->data();
    const int width = column.type->byte_width();
    if (width == 8) return {column.GetValues<std::int64_t>(1), rows};
    buffer.resize(rows);
    if (width == 4) ShiftIn<std::int32_t>(column, i == 0, buffer);
    if (width == 2) ShiftIn<std::int16_t>(column, i == 0, buffer);
    if (width == 1) ShiftIn<std::int8_t>(column, i == 0, buffer);
  }
  return buffer;
}

void ForEachWord(const Projection& key, const RowSet& rows, std::string_view step,
                 RowSet& null_keys, const WordsVisitor& visit) {
  key.ForEach(rows, step, [&](const BatchPtr& keys, RowIds ids, std::size_t worker) {
    if (ids.empty()) return;
    std::vector<std::int64_t> buffer;
    const std::span<const std::int64_t> words = WordsOf(*keys, buffer);
    const std::vector<std::uint8_t> is_null = FindNulls(keys->columns(), ids, null_keys);
    if (is_null.empty()) return visit(words, ids, worker);
    std::vector<std::int64_t> kept_words;
    std::vector<RowId> kept_rows;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (is_null[i] != 0) continue;
      kept_words.push_back(words[i]);
      kept_rows.push_back(ids[i]);
    }
    if (!kept_rows.empty()) visit(kept_words, kept_rows, worker);
  });
}

}  // namespace lakekey::keys
