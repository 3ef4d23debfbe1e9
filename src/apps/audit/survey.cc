#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include <algorithm>
#include <unordered_set>

#include "apps/audit/table.h"
#include "base/text.h"
#include "commands/profile/column.h"
#include "keys/encoding.h"
#include "keys/projection.h"
#include "types/convert.h"
#include "types/text/strings.h"

namespace lakekey::audit {

// What is known of a column, in a form that more rows can be added to.
struct ColumnTally {
  AuditColumn column;  ///< Its least and greatest values are whole.
  std::string sketch;
};

struct TableTally {
  std::string stamp;
  std::string layout;
  std::vector<std::string> files;
  std::int64_t rows = 0;
  std::vector<ColumnTally> columns;
};

namespace {

const profile::Statistics& Surveyed() {
  static const profile::Statistics kStatistics = profile::ParseStatistics(
      {.statistics = {"count,approx_count_distinct,min,max"}, .rsd = 0.02});
  return kStatistics;
}

// The lesser of two values that are spelled as text, or with `descending` the greater.
AuditValue Extreme(const AuditValue& a, const AuditValue& b, const TypePtr& type, bool descending) {
  if (!a || !b || a == b) return a ? a : b;
  types::StringsBuilder texts;
  texts.Append(*a);
  texts.Append(*b);
  const ArrayPtr values = types::Convert(texts.Finish(), type);
  const keys::EncodedRows encoded({&values, 1}, 2);
  return (encoded[0] < encoded[1]) == descending ? b : a;
}

void AddRows(const Context& context, const io::Input& input, const RowSet& rows,
             TableTally& tally) {
  if (input.IsBlank()) return;
  const Columns& names = input.rows->column_names();
  const keys::Projection all(context, *input.rows, keys::AllColumns(*input.rows));
  const std::vector<profile::ColumnStatistics> found =
      profile::AggregateColumns(context, input, rows, names, Surveyed());
  const std::int64_t count = rows.Count();
  const int precision = Surveyed().precision;
  tally.rows += count;
  tally.columns.resize(names.size(), {.sketch = DistinctSketch(precision).ToBytes()});
  for (std::size_t i = 0; i < names.size(); ++i) {
    const TypePtr type = profile::ValueType(all.schema()->field(static_cast<int>(i))->type());
    DistinctSketch sketch = DistinctSketch::FromBytes(precision, tally.columns[i].sketch);
    if (found[i].sketch) sketch.Merge(*found[i].sketch);
    tally.columns[i].sketch = sketch.ToBytes();
    AuditColumn& column = tally.columns[i].column;
    column.name = names[i];
    column.type = profile::TypeName(type);
    column.nulls += count - found[i].count;
    column.distinct = std::min(sketch.Estimate(), tally.rows - column.nulls);
    column.min = Extreme(column.min, found[i].min.value_or(Cell()).text, type, false);
    column.max = Extreme(column.max, found[i].max.value_or(Cell()).text, type, true);
  }
}

// Nothing unless every earlier file is still there, with the same rows.
std::optional<std::vector<table::FilePtr>> AddedFiles(const Table& table, const TableTally& tally) {
  if (!table.snapshot() || tally.layout != table.layout()) return std::nullopt;
  const std::unordered_set<std::string_view> known(tally.files.begin(), tally.files.end());
  std::vector<table::FilePtr> added;
  for (std::size_t i = 0; i < table.files().size(); ++i) {
    if (!known.contains(table.files()[i])) added.push_back(table.snapshot()->files()[i]);
  }
  if (added.size() + known.size() != table.files().size()) return std::nullopt;
  return added;
}

// Returns the rows that it read.
std::int64_t Update(Table& table, TableTally& tally) {
  const Context& context = table.job().context;
  const std::int64_t known_rows = tally.rows;
  if (const auto added = AddedFiles(table, tally)) {
    // It also fails where a value cannot be read back from its spelling.
    const auto failure = Attempt([&] {
      const io::Input input = io::OpenInput(context, table.snapshot(), *added);
      AddRows(context, input, input.rows->LiveRows(), tally);
    });
    if (!failure) return tally.rows - known_rows;
  }
  tally = {};
  AddRows(context, table.input(), table.rows(), tally);
  return tally.rows;
}

}  // namespace

std::int64_t Survey(Table& table) {
  Cache& cache = table.job().cache;
  const std::string question = "survey " + storage::Canonical(table.entry().path);
  TableTally tally = cache.Find<TableTally>(question).value_or(TableTally());
  table.report.unchanged =
      !tally.stamp.empty() && tally.layout == table.layout() && tally.files == table.files();
  std::int64_t rows_read = 0;
  if (!table.report.unchanged) {
    rows_read = Update(table, tally);
    tally.stamp = NewUuid();
    tally.layout = table.layout();
    tally.files = table.files();
    cache.Keep(question, tally);
  }
  table.stamp = tally.stamp;
  const WarningRecorder& recorder = table.recorder();
  for (const std::string& warning :
       cache.Remember(table.Question("warnings"), [&] { return recorder.warnings(); })) {
    recorder.context().Warn(warning);
  }
  table.report.rows = tally.rows;
  for (const ColumnTally& each : tally.columns) {
    AuditColumn& column = table.report.columns.emplace_back(each.column);
    column.min = Shown(Cell{column.min});
    column.max = Shown(Cell{column.max});
  }
  return rows_read;
}

}  // namespace lakekey::audit
