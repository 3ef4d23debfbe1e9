#include "query/table_subset.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "base/error.h"
#include "base/ranges.h"
#include "format/parquet/pandas_index.h"
#include "keys/encoding.h"
#include "keys/kernel.h"
#include "sql/lexer.h"
#include "table/file_bounds.h"
#include "types/batch.h"

namespace lakekey::query {
namespace {

keys::Term TermFor(const std::string& column) { return {sql::QuoteName(column)}; }

constexpr std::int64_t kSampleRows = 16'384;

bool IsComparable(const FieldPtr& field) { return keys::WhyIncomparable(*field).empty(); }

RowSet FirstOf(const RowSet& rows) {
  RowSet sample(rows.size());
  sample.AddRange(rows.Next(0), std::min(rows.size(), rows.Next(0) + kSampleRows));
  sample.KeepOnly(rows);
  return sample;
}

}  // namespace

TableSubset::TableSubset(Workspace& workspace, LakeTable& table, io::Input input,
                         std::vector<std::size_t> files, RowSet rows)
    : workspace_(workspace),
      table_(table),
      input_(std::move(input)),
      files_(std::move(files)),
      rows_(std::make_shared<const RowSet>(std::move(rows))),
      row_count_(rows_->Count()) {}

TableSubset::~TableSubset() {
  if (view_.empty()) return;
  try {
    workspace_.connection.Execute(Str("DROP VIEW {}.{}", kOwnSchema, view_));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it goes with the database.
  }
}

const std::string& TableSubset::View() {
  if (view_.empty()) {
    std::string name = Str("rows{}", ++workspace_.views_made);
    scan_ = PlanScan();
    workspace_.connection.Execute(Str("CREATE VIEW {}.{} AS {}", kOwnSchema, name, scan_.sql));
    view_ = std::move(name);
  }
  return view_;
}

void TableSubset::ExpectReads(std::vector<bool> columns) {
  View();
  if (scan_.files) workspace_.checksums.Expect(scan_.files, std::move(columns));
}

bool TableSubset::IsUnique(const std::vector<int>& columns, bool nulls_equal) {
  if (row_count_ <= 1 || columns.empty()) return row_count_ <= 1;
  for (const Uniqueness& known : uniqueness_) {
    const bool implies =
        known.is_unique
            ? std::ranges::includes(columns, known.columns) && (known.nulls_equal || !nulls_equal)
            : known.columns == columns && (nulls_equal || !known.nulls_equal);
    if (implies) return known.is_unique;
  }
  keys::DedupSpec spec{.group_nulls = nulls_equal, .examples = 0, .only_counts = true};
  for (const int column : columns) {
    if (!IsComparable(table_.schema()->field(column))) return false;
    spec.key.push_back(TermFor(table_.columns()[column]));
  }
  const auto holds_among = [&](const RowSet& rows) {
    return keys::FindDuplicates(workspace_.context, *input_.rows, rows, spec).repeated_keys == 0;
  };
  // A column that is no key mostly shows that in its first rows.
  const bool is_unique =
      (row_count_ < 32 * kSampleRows || holds_among(FirstOf(*rows_))) && holds_among(*rows_);
  uniqueness_.push_back({columns, nulls_equal, is_unique});
  return is_unique;
}

std::int64_t TableSubset::Surplus(const RowSet& rows,
                                  const std::vector<std::string>& columns) const {
  const keys::DedupSpec spec{
      .key = Map(columns, TermFor), .whole_row = true, .examples = 0, .only_counts = true};
  return keys::FindDuplicates(workspace_.context, *input_.rows, rows, spec).surplus_rows;
}

bool TableSubset::HasNulls(int column) {
  const io::Input& all = table_.input();
  if (all.snapshot && table::RecordsNoNulls(all.table(), table_.columns()[column])) return false;
  const std::string sql =
      Str("SELECT 1 FROM {}.{} WHERE c{} IS NULL LIMIT 1", kOwnSchema, View(), column);
  return types::RowCount(workspace_.connection.Query(sql)) > 0;
}

bool TableSubset::StartsWithRepeats(const std::vector<int>& columns) const {
  const RowSet sample = FirstOf(*rows_);
  const std::int64_t surplus = Surplus(sample, table_.NamesAt(columns));
  return surplus > 0 && surplus > Surplus(sample, table_.columns());
}

bool TableSubset::DuplicatesAgree(const std::vector<bool>& columns) {
  std::vector<std::string> names = table_.key()->columns;
  const RowSet& rows = *FindKeyViolation()->repeated;
  const std::int64_t surplus = Surplus(rows, names);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i]) names.push_back(table_.columns()[i]);
  }
  return Surplus(rows, names) == surplus;
}

const RowSet& TableSubset::Copies() {
  if (copies_) return *copies_;
  const auto is_label = [&](int column) {
    return format::IsRowLabel(*table_.schema()->field(column));
  };
  const bool is_keyed = table_.KeyHolds() && !table_.KeyHasNulls();
  if (is_keyed || std::ranges::any_of(uniqueness_, [&](const Uniqueness& known) {
        return known.is_unique && known.nulls_equal &&
               std::ranges::none_of(known.columns, is_label);
      })) {
    return copies_.emplace(rows_->size());
  }
  const keys::Projection all(workspace_.context, *input_.rows,
                             Map(input_.rows->column_names(), TermFor));
  // Copies agree in the leading whole numbers, which are cheap to read and often hold the key.
  constexpr std::size_t kLeadingColumns = 4;
  keys::DedupSpec narrow{.drop_all = true, .examples = 0};
  keys::DedupSpec whole{.whole_row = true, .examples = 0};
  for (const FieldPtr& field : all.schema()->fields()) {
    const bool is_cheap =
        arrow::is_integer(field->type()->id()) || (narrow.key.empty() && IsComparable(field));
    if (is_cheap && !format::IsRowLabel(*field) && narrow.key.size() < kLeadingColumns)
      narrow.key.push_back(TermFor(field->name()));
    whole.key.push_back(TermFor(field->name()));
  }
  const RowSet alike =
      narrow.key.empty()
          ? rows_->Copy()
          : keys::FindDuplicates(workspace_.context, *input_.rows, *rows_, narrow).losers;
  return copies_.emplace(
      keys::FindDuplicates(workspace_.context, *input_.rows, alike, whole).losers);
}

const TableSubset::KeyViolation* TableSubset::FindKeyViolation() {
  const std::optional<DeclaredKey>& key = table_.key();
  if (!key || table_.KeyHolds()) return nullptr;
  if (!violation_) {
    keys::DedupSpec spec{
        .key = Map(key->columns, TermFor), .group_nulls = false, .drop_all = true, .examples = 0};
    keys::Duplicates all = keys::FindDuplicates(workspace_.context, *input_.rows, *rows_, spec);
    spec.drop_all = false;
    spec.rule = key->rule;
    if (spec.rule.ties == Ties::kError) spec.rule.ties.reset();
    RowSet losers = keys::FindDuplicates(workspace_.context, *input_.rows, all.losers, spec).losers;
    violation_ = {all.repeated_keys, std::make_shared<RowSet>(std::move(all.losers)),
                  std::move(losers), !spec.rule.empty()};
  }
  return violation_->keys > 0 ? &*violation_ : nullptr;
}

std::shared_ptr<TableSubset> TableSubset::Without(const RowSet& rows) const {
  RowSet kept = rows_->Copy();
  kept.RemoveAll(rows);
  auto subset = std::make_shared<TableSubset>(workspace_, table_, input_, files_, std::move(kept));
  subset->is_fixed_ = true;
  return subset;
}

}  // namespace lakekey::query
