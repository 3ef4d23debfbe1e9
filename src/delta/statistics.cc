#include "delta/statistics.h"

#include <arrow/scalar.h>
#include <arrow/type.h>
#include <arrow/util/decimal.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include "base/arrow_status.h"
#include "base/text.h"
#include "delta/values.h"
#include "types/text/json.h"
#include "types/text/json_object.h"

namespace lakekey::delta {
namespace {

using arrow::Type;

int CountLeaves(const arrow::DataType& type) {
  int leaves = type.num_fields() == 0 ? 1 : 0;
  for (const FieldPtr& field : type.fields()) leaves += CountLeaves(*field->type());
  return leaves;
}

table::ScalarPtr ToScalar(std::int64_t value, const TypePtr& type) {
  if (type->id() == Type::DECIMAL128) return std::make_shared<arrow::Decimal128Scalar>(value, type);
  if (type->id() == Type::TIMESTAMP) return std::make_shared<arrow::TimestampScalar>(value, type);
  if (type->id() == Type::DATE32) return std::make_shared<arrow::Date32Scalar>(value);
  return std::make_shared<arrow::Int64Scalar>(value);
}

// The least and the greatest value of a leaf, given the statistics of its row groups.
template <typename Physical, typename Convert>
std::pair<table::ScalarPtr, table::ScalarPtr> Extremes(
    const std::vector<std::shared_ptr<parquet::Statistics>>& groups, const Convert& convert) {
  using Typed = parquet::TypedStatistics<Physical>;
  const auto all = parquet::MakeStatistics<Physical>(groups.front()->descr());
  for (const auto& group : groups) all->Merge(static_cast<const Typed&>(*group));
  if (!all->HasMinMax()) return {};
  return {convert(all->min()), convert(all->max())};
}

std::pair<table::ScalarPtr, table::ScalarPtr> Extremes(
    const std::vector<std::shared_ptr<parquet::Statistics>>& groups, const TypePtr& type) {
  const auto integer = [&](std::int64_t value) { return ToScalar(value, type); };
  const auto real = [](double value) { return std::make_shared<arrow::DoubleScalar>(value); };
  switch (groups.front()->physical_type()) {
    case parquet::Type::INT32:
      return Extremes<parquet::Int32Type>(groups, integer);
    case parquet::Type::INT64:
      return Extremes<parquet::Int64Type>(groups, integer);
    case parquet::Type::FLOAT:
      return Extremes<parquet::FloatType>(groups, real);
    case parquet::Type::DOUBLE:
      return Extremes<parquet::DoubleType>(groups, real);
    case parquet::Type::BYTE_ARRAY:
      if (type->id() != Type::STRING) return {};
      return Extremes<parquet::ByteArrayType>(groups, [](const parquet::ByteArray& value) {
        return std::make_shared<arrow::StringScalar>(parquet::ByteArrayToString(value));
      });
    case parquet::Type::FIXED_LEN_BYTE_ARRAY:
      return Extremes<parquet::FLBAType>(groups, [&](const parquet::FLBA& value) {
        return std::make_shared<arrow::Decimal128Scalar>(
            Ok(arrow::Decimal128::FromBigEndian(value.ptr, groups.front()->descr()->type_length())),
            type);
      });
    default:
      return {};
  }
}

table::ScalarPtr ReadBound(const nlohmann::json& stats, const table::Field& field, bool is_upper) {
  // Writers cut text to this length, and times to milliseconds, and not all of them round up.
  constexpr std::size_t kShortestCutText = 32;
  constexpr std::int64_t kMicrosInMilli = 1'000;
  const auto section = stats.find(is_upper ? "maxValues" : "minValues");
  if (section == stats.end() || !section->contains(field.physical_name)) return nullptr;
  const nlohmann::json& value = (*section)[field.physical_name];
  if (!value.is_string() && !value.is_number_integer()) return nullptr;
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  const arrow::Type::type type = field.type->id();
  if (is_upper && type == arrow::Type::STRING && text.size() >= kShortestCutText) return nullptr;
  table::ScalarPtr bound = ParseValue(text, field.type);
  if (bound && type == arrow::Type::TIMESTAMP) {
    static_cast<arrow::TimestampScalar&>(*bound).value +=
        is_upper ? kMicrosInMilli : -kMicrosInMilli;
  }
  return bound;
}

// Names of a column and of fields within it.
using FieldPath = std::vector<std::string>;

// What is left of the paths that lead through a field. An empty path stands for all within.
std::vector<FieldPath> PathsWithin(const std::vector<FieldPath>& paths, const std::string& name) {
  std::vector<FieldPath> within;
  for (const FieldPath& path : paths) {
    if (path.empty() || EqualsIgnoreCase(path.front(), name))
      within.emplace_back(path.begin() + (path.empty() ? 0 : 1), path.end());
  }
  return within;
}

struct Sections {
  std::string min;
  std::string max;
  std::string nulls;
};

// How far the description of a file's columns has got.
struct LeafCursor {
  int leaf = 0;                  // In the footer.
  std::size_t indexed_left = 0;  // Only so many more get statistics unless they are asked for.
  std::size_t max_characters = 0;
};

void DescribeColumn(const table::Field& logical, const arrow::Field& field,
                    const parquet::FileMetaData& footer, const std::vector<FieldPath>& asked,
                    LeafCursor& at, Sections& sections) {
  const TypePtr& type = field.type();
  if (type->id() == Type::STRUCT && !field.metadata()->Contains(table::kLogicalTypeKey)) {
    Sections inner;
    int stored = 0;
    for (const table::Field& child : logical.children) {
      const FieldPtr next = stored < type->num_fields() ? type->field(stored) : nullptr;
      if (!next || next->name() != child.physical_name) continue;
      ++stored;
      DescribeColumn(child, *next, footer, PathsWithin(asked, child.name), at, inner);
    }
    types::AddJsonMember(sections.min, field.name(), inner.min);
    types::AddJsonMember(sections.max, field.name(), inner.max);
    types::AddJsonMember(sections.nulls, field.name(), inner.nulls);
    return;
  }
  const int column = at.leaf;
  at.leaf += CountLeaves(*type);
  const bool indexed = at.indexed_left > 0 || !asked.empty();
  if (at.indexed_left > 0) --at.indexed_left;
  if (!indexed || type->num_fields() > 0) return;

  std::vector<std::shared_ptr<parquet::Statistics>> groups;
  std::int64_t nulls = 0;
  bool bounded = true;
  for (int i = 0; i < footer.num_row_groups(); ++i) {
    const auto group = footer.RowGroup(i);
    const auto statistics = group->ColumnChunk(column)->statistics();
    if (!statistics || !statistics->HasNullCount()) return;
    nulls += statistics->null_count();
    if (statistics->null_count() == group->num_rows()) continue;
    bounded = bounded && statistics->HasMinMax();
    groups.push_back(statistics);
  }
  types::AddJsonMember(sections.nulls, field.name(), std::to_string(nulls));
  if (!bounded || groups.empty()) return;
  if (const auto [min, max] = Extremes(groups, type); min) {
    types::AddJsonMember(sections.min, field.name(),
                         BoundJson(*min, *type, Bound::kLower, at.max_characters));
    types::AddJsonMember(sections.max, field.name(),
                         BoundJson(*max, *type, Bound::kUpper, at.max_characters));
  }
}

}  // namespace

std::string FileStatistics(const Definition& table, const arrow::Schema& stored,
                           const parquet::FileMetaData& footer) {
  constexpr std::int64_t kDefaultLeaves = 32;
  const auto listed = table.Property("delta.dataSkippingStatsColumns");
  // -1, which stands for all, becomes the greatest count.
  LeafCursor at{.indexed_left = static_cast<std::size_t>(
                    listed ? 0 : table.Number(kIndexedColumnsProperty, kDefaultLeaves)),
                .max_characters = static_cast<std::size_t>(
                    table.Number(kPrefixLengthProperty, kBoundCharacters))};
  std::vector<FieldPath> asked;
  for (const std::string& item : listed ? SplitList(*listed) : std::vector<std::string>()) {
    if (!item.empty()) asked.push_back(SplitName(item, "`"));
  }
  for (const std::size_t i : table.ClusteringColumns()) asked.push_back({table.column_names()[i]});
  Sections sections;
  int field = 0;
  for (std::size_t i = 0; i < table.columns().size(); ++i) {
    const table::Field& column = table.columns()[i];
    if (table.IsPartitionColumn(i) || column.kind == table::Field::Kind::kVoid) continue;
    DescribeColumn(column, *stored.field(field++), footer, PathsWithin(asked, column.name), at,
                   sections);
  }
  std::string json;
  types::AddJsonMember(json, "numRecords", std::to_string(footer.num_rows()));
  types::AddJsonMember(json, "minValues", sections.min.empty() ? "{}" : sections.min);
  types::AddJsonMember(json, "maxValues", sections.max.empty() ? "{}" : sections.max);
  types::AddJsonMember(json, "nullCount", sections.nulls.empty() ? "{}" : sections.nulls);
  return json;
}

std::string LooseStatistics(std::string_view stats, std::int64_t rows) {
  std::string json;
  types::AddJsonMember(json, "numRecords", std::to_string(rows));
  for (const types::JsonMember& member : types::JsonMembers(stats)) {
    if (member.name == "numRecords" || member.name == "tightBounds") continue;
    types::AddJsonMember(json, member.name,
                         member.is_string ? types::JsonString(member.text) : member.text);
  }
  types::AddJsonMember(json, "tightBounds", "false");
  return json;
}

std::optional<std::int64_t> AddFile::RecordedRows() const {
  return types::JsonCount(stats, "numRecords");
}

table::ColumnBounds AddFile::Bounds(const table::Field& column) const {
  const auto json = nlohmann::json::parse(stats, nullptr, false);
  const auto nulls = nlohmann::json::json_pointer("/nullCount") / column.physical_name;
  return {ReadBound(json, column, false), ReadBound(json, column, true),
          json.contains(nulls) && json[nulls] == 0};
}

}  // namespace lakekey::delta
