#include "apps/pipeline/key_counts.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "apply/appends.h"
#include "apply/maintenance.h"
#include "apps/pipeline/definitions.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "index/key_index.h"

namespace lakekey::pipeline {
namespace {

// Past this many added rows, and this share of the view, counting all again is quicker.
constexpr std::int64_t kManyRows = 1 << 20;
constexpr std::int64_t kShareOfView = 8;

constexpr const char* kCountedScope = "counted.";

// The positions of a cursor that has read all of the table.
table::MemoryPositions PositionsNow(const Context& context, const table::SnapshotPtr& table) {
  table::MemoryPositions positions;
  table::TableCursor(context, positions, table, {.scope = kCountedScope}).Advance(table->version());
  return positions;
}

// A key whose count is not 1.
struct Repeat {
  RowId added = 0;    // Its last added row.
  RowId stored = -1;  // Its row in the view, if any.
  std::int64_t count = 0;
};

// Adds the view's counts to those of the added rows.
void AddStoredCounts(const keys::Projection& counts, std::vector<Repeat>& repeats) {
  std::ranges::sort(repeats, {}, &Repeat::stored);
  const auto first = std::ranges::lower_bound(repeats, 0, {}, &Repeat::stored);
  const std::vector<RowId> rows = Map(std::span(first, repeats.end()), &Repeat::stored);
  const arrow::Int64Array stored(counts.Take(rows)->column_data(0));
  for (std::int64_t i = 0; i < stored.length(); ++i) first[i].count += stored.Value(i);
}

keys::Computed CountsOf(std::vector<Repeat> repeats) {
  std::ranges::sort(repeats, {}, &Repeat::added);
  return {.make = [repeats = std::move(repeats)](RowIds rows) -> ArrayPtr {
    arrow::Int64Builder counts;
    for (const RowId row : rows) {
      const auto found = std::ranges::lower_bound(repeats, row, {}, &Repeat::added);
      Ok(counts.Append(found != repeats.end() && found->added == row ? found->count : 1));
    }
    return Ok(counts.Finish());
  }};
}

}  // namespace

std::optional<KeyCounts> KeyCounts::Of(const Job& job, const Create& create, Evaluator& evaluator) {
  const auto count = create.kind == Create::Kind::kMaterializedView && create.columns.empty()
                         ? AsKeyCount(*create.query)
                         : std::nullopt;
  if (!count || count->source->name.view != nullptr) return std::nullopt;
  KeyCounts counts(job, create);
  counts.table_ = evaluator.Read(*count->source).table;
  if (!counts.table_) return std::nullopt;
  counts.picks_ = count->picks;
  for (const Pick& pick : count->picks) {
    if (pick.column == kNumberColumn) {
      counts.count_column_ = pick.alias;
      continue;
    }
    const FieldPtr field = FindField(counts.table_->definition()->schema(), pick.column);
    if (!field || field->type()->num_fields() > 0 || field->HasMetadata()) return std::nullopt;
    counts.key_.push_back(pick.alias);
  }
  return counts;
}

std::int64_t KeyCounts::DigestFor(const table::Snapshot& view) const {
  return Digest(
      Str("{} {} {}", DigestOf(job_, create_), DescribeIdentity(*table_), DescribeContent(view)));
}

std::optional<io::Input> KeyCounts::OpenAdded() const {
  if (ReadNumber(job_.base, "counted") != DigestFor(*job_.base)) return std::nullopt;
  table::MemoryPositions counted;
  for (const auto& [name, value] : PositionsNow(job_.context, table_).values)
    counted.Set(name, ReadNumber(job_.base, name));
  const table::TableCursor cursor(job_.context, counted, table_, {.scope = kCountedScope});
  if (!cursor.last() || !cursor.discontinuity().empty()) return std::nullopt;
  // The view has forgotten the counts of keys that it dropped.
  for (const Expectation& expectation : create_.expectations) {
    const auto failed = ReadNumber(job_.base, "failed." + expectation.name);
    if (!failed || (expectation.action == OnViolation::kDrop && failed != 0)) return std::nullopt;
  }
  try {
    return apply::OpenAppends(job_.context, table_, *cursor.last(), {});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kNotFound) throw;
    return std::nullopt;
  }
}

std::optional<KeyCounts::Change> KeyCounts::FindChange() const {
  const std::optional<io::Input> added = OpenAdded();
  if (!added) return std::nullopt;
  const Context& context = job_.context;
  const SchemaPtr& schema = job_.Table().schema();
  index::KeyIndex index(context, job_.base, key_);
  const RowSet live = added->rows->LiveRows();
  if (live.Count() > std::max(kManyRows, index.live_rows() / kShareOfView)) return std::nullopt;

  std::vector<keys::Term> terms;
  for (const std::string& name : index.columns())
    terms.push_back({picks_[schema->GetFieldIndex(name)].column});
  const keys::Projection key(context, *added->rows, terms);
  const RowId offset = index.table().size();
  RowSet last_rows(live.size());
  RowSet superseded(offset);
  std::vector<Repeat> repeats;
  std::mutex mutex;
  index.Probe({.columns = &key, .rows = &live, .offset = offset})
      ->Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
        for (const keys::Group& group : groups.all()) {
          if (group.last < offset) continue;
          last_rows.Add(group.last - offset);
          if (group.rows == 1) continue;
          const bool is_stored = group.first < offset;
          if (is_stored) superseded.Add(group.first);
          const std::scoped_lock lock(mutex);
          repeats.push_back({group.last - offset, is_stored ? group.first : -1,
                             group.rows - (is_stored ? 1 : 0)});
        }
      });
  const Rows view{schema, io::OpenInput(context, job_.base, table::Parts::kFiles)};
  AddStoredCounts({context, view.source(), {{count_column_}}}, repeats);

  std::vector<Derived> columns;
  for (const Pick& pick : picks_) {
    const FieldPtr& field = schema->field(static_cast<int>(columns.size()));
    columns.push_back(pick.column == kNumberColumn ? Derived{field, CountsOf(repeats)}
                                                   : From(pick.column, field));
  }
  return Change{Only(Derive(context, *added, std::move(columns)), std::move(last_rows)),
                Only(view, std::move(superseded))};
}

void KeyCounts::Record(table::Transaction& transaction) const {
  StoreNumber("counted", DigestFor(*transaction.Preview()), transaction);
  for (const auto& [name, value] : PositionsNow(job_.context, table_).values)
    StoreNumber(name, value, transaction);
  for (const ExpectationReport& expectation : job_.report.expectations)
    StoreNumber("failed." + expectation.name, expectation.failed, transaction);
}

void KeyCounts::Index(const table::SnapshotPtr& view) const {
  apply::MaintainAfterCommit(job_.context, view, {.columns = key_, .may_compact = false});
}

}  // namespace lakekey::pipeline
