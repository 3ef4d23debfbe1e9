#include "iceberg/column_facts.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <cmath>
#include <tuple>

namespace lakekey::iceberg {
namespace {

bool IsNan(const Value& value) {
  const auto* number = std::get_if<double>(&value);
  return number != nullptr && std::isnan(*number);
}

bool AreInOrder(const Value& a, const Value& b, const arrow::DataType& type) {
  return !IsNull(a) && !IsNull(b) && IsLess(a, b, type);
}

void AddPartition(const Transform& transform, const Value& value, const table::Field& field,
                  ColumnFacts& facts) {
  if (transform.kind == Transform::Kind::kVoid || !transform.Accepts(*field.type)) return;
  (IsNull(value) ? facts.has_only_nulls : facts.has_no_nulls) = true;
  if (IsNull(value) || IsNan(value) || !ToScalar(value, transform.ResultType(field.type))) return;
  const auto [lower, upper] = transform.Range(value, *field.type);
  if (IsNull(facts.lower)) facts.lower = lower;
  if (IsNull(facts.upper)) facts.upper = upper;
}

}  // namespace

ColumnFacts ColumnFacts::Of(const Entry& entry, const PartitionSpec& spec,
                            const table::Field& field) {
  ColumnFacts facts;
  if (field.kind != table::Field::Kind::kPrimitive || !field.id) return facts;
  const auto id = static_cast<std::int32_t>(*field.id);
  const arrow::DataType& type = *field.type;
  const auto nulls = entry.null_counts.Find(id);
  facts.has_no_nulls = nulls == 0;
  facts.has_only_nulls = nulls == entry.records && nulls == entry.value_counts.Find(id);
  // Bounds leave out NaN, which is the greatest value. Java and Parquet disagree on how UUIDs sort.
  const bool has_order = arrow::is_floating(type.id()) ? entry.nan_counts.Find(id) == 0
                                                       : type.id() != arrow::Type::EXTENSION;
  if (has_order) {
    if (const auto bytes = entry.lower_bounds.Find(id)) facts.lower = DecodeBound(*bytes, type);
    if (const auto bytes = entry.upper_bounds.Find(id)) facts.upper = DecodeBound(*bytes, type);
  }
  if (IsNan(facts.lower) || IsNan(facts.upper) || AreInOrder(facts.upper, facts.lower, type))
    facts.lower = facts.upper = {};
  for (std::size_t i = 0; i < std::min(spec.fields.size(), entry.partition.size()); ++i) {
    if (spec.fields[i].source_id == id)
      AddPartition(spec.fields[i].transform, entry.partition[i], field, facts);
  }
  return facts;
}

bool ColumnFacts::MayOverlap(const ColumnFacts& other, const arrow::DataType& type) const {
  if (!has_no_nulls && !other.has_no_nulls) return true;
  return !has_only_nulls && !other.has_only_nulls && !AreInOrder(upper, other.lower, type) &&
         !AreInOrder(other.upper, lower, type);
}

}  // namespace lakekey::iceberg
