#include "iceberg/metrics.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include <map>

#include "base/error.h"
#include "iceberg/settings.h"
#include "types/text/json_object.h"

namespace lakekey::iceberg {
namespace {

struct MeasuredField {
  TypePtr type;  // Null within a list or a map, where a count would not be one of rows.
  MetricsMode mode;
};

class MeasuredFields {
 public:
  MeasuredFields(const table::Definition& table, std::span<const table::Field> columns)
      : table_(table) {
    constexpr MetricsMode kDefaultMode{true, 16};
    constexpr std::int64_t kDefaultColumns = 100;
    const auto stated = MetricsMode::Parse(table.Property(kMetricsProperty).value_or(""));
    std::int64_t inferred = NumberSetting(
        table, "write.metadata.metrics.max-inferred-column-defaults", kDefaultColumns);
    for (const table::Field& column : columns)
      Add(column, column.name, stated.value_or(inferred-- > 0 ? kDefaultMode : MetricsMode()),
          false);
  }

  MeasuredField Find(std::int32_t id) const {
    const auto found = fields_.find(id);
    return found == fields_.end() ? MeasuredField() : found->second;
  }

 private:
  void Add(const table::Field& field, const std::string& name, MetricsMode mode, bool repeats) {
    const auto own = table_.Property(Str("{}{}", kColumnMetricsPrefix, name));
    mode = MetricsMode::Parse(own.value_or("")).value_or(mode);
    fields_[field.id.value()] = {repeats ? nullptr : field.type, mode};
    for (const table::Field& child : field.children)
      Add(child, name + "." + child.name, mode,
          repeats || field.kind != table::Field::Kind::kStruct);
  }

  const table::Definition& table_;
  std::map<std::int64_t, MeasuredField> fields_;
};

// Parquet's plain encoding is Iceberg's, but for decimals.
Value StatisticValue(const std::string& plain, parquet::Type::type physical,
                     const arrow::DataType& type) {
  if (type.id() != arrow::Type::DECIMAL128) return DecodeBound(plain, type);
  const bool is_integer = physical != parquet::Type::FIXED_LEN_BYTE_ARRAY;
  return std::string(TrimDecimal(is_integer ? std::string(plain.rbegin(), plain.rend()) : plain));
}

bool IsContinuationByte(char byte) { return (byte & 0xC0) == 0x80; }

std::string CutBound(std::string bound, std::size_t length, bool is_text) {
  std::size_t end = 0;
  for (; length > 0 && end < bound.size(); --length) {
    for (++end; is_text && end < bound.size() && IsContinuationByte(bound[end]);) ++end;
  }
  bound.resize(end);
  return bound;
}

// Greater than all that starts with `prefix`, if anything short is.
std::optional<std::string> BoundAbove(std::string prefix, bool is_text) {
  for (; !prefix.empty(); prefix.pop_back()) {
    if (prefix.back() == '\xff') continue;
    std::string above = prefix;
    ++above.back();
    if (!is_text || types::IsUtf8(above)) return above;
  }
  return std::nullopt;
}

void RecordBounds(std::int32_t id, const MeasuredField& field, const Value& least,
                  const Value& greatest, Entry& entry) {
  std::string lower = EncodeBound(least, *field.type);
  std::optional<std::string> upper = EncodeBound(greatest, *field.type);
  if (arrow::is_binary_like(field.type->id())) {
    const bool is_text = field.type->id() == arrow::Type::STRING;
    lower = CutBound(std::move(lower), field.mode.bound_length, is_text);
    if (std::string cut = CutBound(*upper, field.mode.bound_length, is_text); cut != *upper)
      upper = BoundAbove(std::move(cut), is_text);
  }
  entry.lower_bounds.Add(id, lower);
  if (upper) entry.upper_bounds.Add(id, *upper);
}

void RecordLeaf(const parquet::FileMetaData& footer, int leaf, std::int32_t id,
                const MeasuredField& field, Entry& entry) {
  std::int64_t bytes = 0;
  std::int64_t nulls = 0;
  bool is_counted = field.type != nullptr;
  bool is_bounded = field.mode.bound_length > 0;
  Value least;
  Value greatest;
  for (int i = 0; i < footer.num_row_groups(); ++i) {
    const auto group = footer.RowGroup(i);
    const auto chunk = group->ColumnChunk(leaf);
    bytes += chunk->total_compressed_size();
    const auto statistics = is_counted ? chunk->statistics() : nullptr;
    is_counted = statistics && statistics->HasNullCount();
    if (!is_counted) continue;
    nulls += statistics->null_count();
    if (statistics->null_count() == group->num_rows()) continue;
    is_bounded = is_bounded && statistics->HasMinMax();
    if (!is_bounded) continue;
    Value low = StatisticValue(statistics->EncodeMin(), chunk->type(), *field.type);
    Value high = StatisticValue(statistics->EncodeMax(), chunk->type(), *field.type);
    is_bounded = !IsNull(low) && !IsNull(high);
    if (!is_bounded) continue;
    if (IsNull(least) || IsLess(low, least, *field.type)) least = std::move(low);
    if (IsNull(greatest) || IsLess(greatest, high, *field.type)) greatest = std::move(high);
  }
  entry.column_sizes.Add(id, bytes);
  if (!is_counted) return;
  entry.value_counts.Add(id, footer.num_rows());
  entry.null_counts.Add(id, nulls);
  if (is_bounded && !IsNull(least)) RecordBounds(id, field, least, greatest, entry);
}

}  // namespace

void RecordMetrics(const table::Definition& table, std::span<const table::Field> columns,
                   const parquet::FileMetaData& footer, Entry& entry) {
  entry.records = footer.num_rows();
  for (int i = 0; i < footer.num_row_groups(); ++i) {
    const auto group = footer.RowGroup(i);
    const auto first = group->ColumnChunk(0);
    entry.split_offsets.push_back(first->has_dictionary_page() ? first->dictionary_page_offset()
                                                               : first->data_page_offset());
  }
  const MeasuredFields fields(table, columns);
  for (int leaf = 0; leaf < footer.num_columns(); ++leaf) {
    const std::int32_t id = footer.schema()->Column(leaf)->schema_node()->field_id();
    if (const MeasuredField field = fields.Find(id); field.mode.has_counts)
      RecordLeaf(footer, leaf, id, field, entry);
  }
}

}  // namespace lakekey::iceberg
