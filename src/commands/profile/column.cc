#include "commands/profile/column.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>

#include "base/error.h"
#include "format/text/writer.h"
#include "keys/projection.h"
#include "sql/duckdb/collation.h"
#include "types/type_facts.h"
#include "types/type_names.h"

namespace lakekey::profile {
namespace {

// The smallest memory limit of a Context. A text column needs two: for values and for numbers.
constexpr std::int64_t kMinMemoryBytes = 16'000'000;

std::vector<Cell> InRequestedOrder(const ColumnStatistics& found, std::int64_t rows,
                                   const Statistics& statistics) {
  const Cell null = {.json = "null"};
  const auto number = [](std::int64_t n) { return Cell{std::to_string(n), std::to_string(n)}; };
  const std::int64_t estimate = found.sketch ? found.sketch->Estimate() : 0;
  // In the order of Statistic::Kind.
  const std::vector<Cell> by_kind = {number(found.count),       number(rows - found.count),
                                     number(found.distinct),    number(estimate),
                                     found.mean.value_or(null), found.stddev.value_or(null),
                                     found.min.value_or(null),  found.max.value_or(null)};
  std::vector<Cell> cells;
  std::size_t percentile = 0;
  for (const Statistic& statistic : statistics.list) {
    if (statistic.kind != Statistic::kPercentile) {
      cells.push_back(by_kind[statistic.kind]);
    } else {
      cells.push_back(found.percentiles.empty() ? null : found.percentiles[percentile++]);
    }
  }
  return cells;
}

// A collated column keeps only its counts, since the other statistics depend on the collation.
void KeepCounts(const Context& context, const Statistics& statistics, ColumnProfile& column) {
  bool is_withheld = false;
  for (std::size_t i = 0; i < statistics.list.size(); ++i) {
    const Statistic::Kind kind = statistics.list[i].kind;
    if (kind == Statistic::kCount || kind == Statistic::kNulls) continue;
    column.values[i] = {.json = "null"};
    is_withheld = true;
  }
  if (!is_withheld) return;
  context.Warn(Str("{} has a collation that lakekey does not implement, so it is only counted",
                   column.name));
}

// Reading one column of a text file costs nearly as much as reading all. Elsewhere one at a time
// takes the least memory, unless they are so short that opening the files counts.
std::size_t ColumnsPerPass(const Context& context, const io::Input& input, std::int64_t rows) {
  constexpr std::int64_t kValuesPerPass = 2'000'000;
  const std::int64_t room = context.memory_limit_bytes() / (2 * kMinMemoryBytes);
  const std::int64_t wanted = format::IsText(input.format) ? room : kValuesPerPass / (rows + 1);
  return std::max<std::int64_t>(1, std::min({room, wanted, std::int64_t{200}}));
}

}  // namespace

Cell CellAt(const arrow::Array& array, std::int64_t position) {
  return {format::ValueText(array, position), format::ValueJson(array, position)};
}

TypePtr ValueType(const TypePtr& type) {
  if (type->id() == arrow::Type::DICTIONARY) {
    return static_cast<const arrow::DictionaryType&>(*type).value_type();
  }
  return type->id() == arrow::Type::RUN_END_ENCODED ? type->field(1)->type() : type;
}

std::string TypeName(const TypePtr& type) {
  const TypePtr values = ValueType(type);
  if (types::IsText(*values)) return "text";
  if (types::IsBytes(*values)) return "blob";
  if (types::IsList(*values)) return TypeName(values->field(0)->type()) + "[]";
  if (values->id() == arrow::Type::TIMESTAMP) {
    return types::IsZoned(*values) ? "timestamptz" : "timestamp";
  }
  // A type that has no SQL name is shown without its parameters.
  const std::string name = types::SqlTypeName(*values);
  return name == values->ToString() ? values->name() : name;
}

std::vector<ColumnProfile> ProfileColumns(const Context& context, const io::Input& input,
                                          const RowSet& rows, std::span<const std::string> columns,
                                          const Statistics& statistics) {
  std::vector<ColumnProfile> profiles;
  const keys::Projection all(context, *input.rows, keys::Terms(columns));
  for (const FieldPtr& field : all.schema()->fields()) {
    profiles.push_back({field->name(), TypeName(field->type())});
  }
  if (statistics.list.empty()) return profiles;
  const std::int64_t count = rows.Count();
  const std::vector<ColumnStatistics> found =
      AggregateColumns(context, input, rows, columns, statistics);
  for (std::size_t i = 0; i < found.size(); ++i) {
    profiles[i].values = InRequestedOrder(found[i], count, statistics);
    if (sql::AsCollated(all.schema()->fields()[i])) KeepCounts(context, statistics, profiles[i]);
  }
  return profiles;
}

std::vector<ColumnStatistics> AggregateColumns(const Context& context, const io::Input& input,
                                               const RowSet& rows,
                                               std::span<const std::string> columns,
                                               const Statistics& statistics) {
  const types::RowSource& source = *input.rows;
  const std::int64_t count = rows.Count();
  std::vector<ColumnStatistics> found;
  const std::size_t step = ColumnsPerPass(context, input, count);
  for (std::size_t first = 0; first < columns.size(); first += step) {
    const auto names = columns.subspan(first, std::min(step, columns.size() - first));
    const Context share({.threads = context.threads(),
                         .memory_limit_bytes = std::max(
                             kMinMemoryBytes, context.memory_limit_bytes() / 2 / std::ssize(names)),
                         .temp_dir = context.temp_dir(),
                         .cancelled = [&] { return context.CheckCancelled(), false; },
                         .stress = context.stress()});
    // Spark reads the decimals of a text file as doubles.
    const ColumnJob job = {share, statistics, count, source.parts().size(),
                           !format::IsText(input.format)};
    const keys::Projection values(context, source, keys::Terms(names));
    std::vector<std::unique_ptr<ColumnAggregator>> aggregators;
    for (const FieldPtr& field : values.schema()->fields()) {
      aggregators.push_back(MakeNumberAggregator(job, ValueType(field->type())));
      if (!aggregators.back())
        aggregators.back() = MakeEncodedAggregator(job, ValueType(field->type()));
    }
    values.ForEach(rows, Str("reading column {} of {}", first + 1, columns.size()),
                   [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
                     for (int i = 0; i < batch->num_columns() && !ids.empty(); ++i) {
                       aggregators[i]->Add(batch->column(i), source.PartOf(ids.front()), worker);
                     }
                   });
    for (auto& aggregator : aggregators) {
      found.push_back(aggregator->Finish());
      aggregator.reset();
    }
  }
  return found;
}

}  // namespace lakekey::profile
