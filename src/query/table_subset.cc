#include "query/table_subset.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "format/parquet/pandas_index.h"
#include "keys/encoding.h"
#include "keys/kernel.h"
#include "sql/lexer.h"
#include "table/file_bounds.h"
#include "types/batch.h"
#include "types/type_facts.h"

namespace lakekey::query {
namespace {

keys::Term TermFor(const std::string& column) { return {sql::QuoteName(column)}; }

constexpr std::int64_t kSampleRows = 16'384;

bool IsComparable(const FieldPtr& field) { return keys::WhyIncomparable(*field).empty(); }

// Whether a column could be in a key: it is not a measurement, a flag or a nested value.
bool CanIdentify(const FieldPtr& field) {
  const arrow::DataType& type = *field->type();
  const bool is_whole = arrow::is_decimal(type.id())
                            ? static_cast<const arrow::DecimalType&>(type).scale() == 0
                            : !arrow::is_floating(type.id()) && type.id() != arrow::Type::BOOL;
  return is_whole && !arrow::is_nested(type.id()) && IsComparable(field);
}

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
  const auto implies_yes = [&](const Uniqueness& known) {
    return known.is_unique && std::ranges::includes(columns, known.columns) &&
           (known.nulls_equal || !nulls_equal);
  };
  const auto implies_no = [&](const Uniqueness& known) {
    return !known.is_unique && std::ranges::includes(known.columns, columns) &&
           (nulls_equal || !known.nulls_equal);
  };
  if (std::ranges::any_of(table_.uniqueness(), implies_yes) ||
      std::ranges::any_of(uniqueness_, implies_yes)) {
    return true;
  }
  if (std::ranges::any_of(uniqueness_, implies_no)) return false;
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
      (row_count_ < 8 * kSampleRows || holds_among(FirstOf(*rows_))) && holds_among(*rows_);
  uniqueness_.push_back({columns, nulls_equal, is_unique});
  if (!is_fixed_ && !is_picked_ && files_.size() == table_.input().rows->files().size()) {
    table_.uniqueness().push_back(uniqueness_.back());
  }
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

index::KeyCounts TableSubset::CountKey(const RowSet& rows,
                                       const std::vector<std::string>& columns) const {
  const keys::DedupSpec spec{
      .key = Map(columns, TermFor), .group_nulls = false, .drop_all = true, .examples = 0};
  const keys::Duplicates found = keys::FindDuplicates(workspace_.context, *input_.rows, rows, spec);
  const std::int64_t nulls = found.null_keys.Count();
  const std::int64_t copies =
      found.surplus_rows == 0 ? 0 : Surplus(found.losers, input_.rows->column_names());
  return {rows.Count() - nulls - found.surplus_rows, found.surplus_rows - copies, nulls};
}

// The share of distinct rows that the columns tell apart is taken from the first rows, if those
// show that the columns are far from a key.
bool TableSubset::IsNearlyUnique(const std::vector<int>& columns, double min_uniqueness) {
  const auto known = nearly_unique_.find(columns);
  if (known != nearly_unique_.end()) return known->second >= min_uniqueness;
  const std::vector<std::string> names = table_.NamesAt(columns);
  const RowSet sample = FirstOf(*rows_);
  double uniqueness = CountKey(sample, names).Uniqueness();
  if (uniqueness >= index::kMinUniquenessIfLikely && sample.Count() < row_count_) {
    uniqueness = CountKey(*rows_, names).Uniqueness();
  }
  return (nearly_unique_[columns] = uniqueness) >= min_uniqueness;
}

// Whether more of the first rows repeat these columns than can be copies.
bool TableSubset::StartsWithConflicts(const std::vector<int>& columns) {
  if (row_count_ <= kSampleRows) return false;
  const RowSet sample = FirstOf(*rows_);
  if (!first_rows_alike_) {
    const std::vector<std::string> cheap = CheapColumns();
    first_rows_alike_ = cheap.empty() ? kSampleRows : Surplus(sample, cheap);
  }
  const keys::DedupSpec spec{.key = Map(table_.NamesAt(columns), TermFor),
                             .group_nulls = false,
                             .examples = 0,
                             .only_counts = true};
  return keys::FindDuplicates(workspace_.context, *input_.rows, sample, spec).surplus_rows >
         *first_rows_alike_;
}

bool TableSubset::RepeatsOnlyInCopies(const std::vector<int>& columns) {
  const auto known = only_in_copies_.find(columns);
  if (known != only_in_copies_.end()) return known->second;
  const auto can_compare = [&](int at) { return IsComparable(table_.schema()->field(at)); };
  return only_in_copies_[columns] = !columns.empty() && std::ranges::all_of(columns, can_compare) &&
                                    (!copies_ || copies_->Count() > 0) &&
                                    !StartsWithConflicts(columns) && !IsUnique(columns, false) &&
                                    Copies().Count() > 0 &&
                                    IsNearlyUnique(columns, index::kMinUniquenessIfLikely) &&
                                    Without(Copies())->IsUnique(columns, false);
}

const std::vector<int>& TableSubset::Period(const std::vector<int>& columns) {
  const auto known = periods_.find(columns);
  if (known != periods_.end()) return known->second;
  std::vector<int> times;
  for (int i = 0; i < table_.schema()->num_fields(); ++i) {
    const arrow::Type::type type = table_.schema()->field(i)->type()->id();
    if (type == arrow::Type::DATE32 || type == arrow::Type::TIMESTAMP) times.push_back(i);
  }
  // Nearly every version begins as the one before it ends, and most of the last ones have no end.
  constexpr const char* kIsPeriod = R"(
      SELECT 1 FROM (
        SELECT c{0}::DATE AS ends, lead(c{1}::DATE) OVER (PARTITION BY {2} ORDER BY c{1}) AS next
        FROM {3}.{4} WHERE hash({2}) % {5} = 0)
      HAVING avg(coalesce(next - ends IN (0, 1), false)::INTEGER) FILTER (next IS NOT NULL) >= 0.9
        AND avg(coalesce(ends >= DATE '2099-01-01', true)::INTEGER) FILTER (next IS NULL) >= 0.5)";
  const std::string key = Join(Map(columns, [](int column) { return Str("c{}", column); }));
  for (std::size_t i = 1; i < times.size() && !IsUnique(columns, false); ++i) {
    const std::string sql = Str(kIsPeriod, times[i], times[i - 1], key, kOwnSchema, View(),
                                1 + (row_count_ / kSampleRows));
    if (types::RowCount(workspace_.connection.Query(sql)) > 0)
      return periods_[columns] = {times[i - 1], times[i]};
  }
  return periods_[columns];
}

// Of audit's rules, those that need no profile of the other tables.
std::vector<int> TableSubset::GuessKey() {
  const std::string& name = table_.short_name();
  const std::vector<std::string>& columns = table_.columns();
  std::vector<int> usable;
  for (int i = 0; i < std::ssize(columns); ++i) {
    if (CanIdentify(table_.schema()->field(i))) usable.push_back(i);
  }
  // The lake is listed only for a column that would otherwise be reported.
  const auto names_another_table = [&](int column) {
    const std::string stem = index::StemOf(name, columns[column]);
    return !stem.empty() && stem != index::NounOf(name) &&
           std::ranges::any_of(workspace_.lake.List(), [&](const LakeEntry& entry) {
             return index::NounOf(entry.name.back()) == stem;
           });
  };
  const auto tells_rows_apart = [](const std::string& column) {
    return index::IsLineColumn(column) || index::IsHistoryColumn(column);
  };
  for (const index::NameMatch match : {index::NameMatch::kCertain, index::NameMatch::kLikely}) {
    for (const int column : usable) {
      if (index::MatchName(name, columns[column]) != match) continue;
      if (IsUnique({column}, false)) return {column};
      // The first rows mostly settle this, which saves comparing whole rows below.
      if (match == index::NameMatch::kLikely && std::ranges::none_of(columns, tells_rows_apart) &&
          !IsNearlyUnique({column}, index::kMinUniquenessIfLikely)) {
        continue;
      }
      std::map<std::vector<std::string>, index::KeyCounts> counted;
      const auto count = [&](const std::vector<std::string>& key) {
        return counted.contains(key) ? counted[key] : counted[key] = CountKey(*rows_, key);
      };
      const std::vector<std::string> key = index::GuessKey(
          {.column = columns[column],
           .is_certain = match == index::NameMatch::kCertain,
           .distinct_ratio = Ratio(count({columns[column]}).distinct_keys, row_count_),
           .others = table_.NamesAt(usable),
           .count = count});
      if (!key.empty() && !names_another_table(column)) return *table_.Positions(key);
    }
  }
  const auto is_identifier = [&](int at) { return index::LooksLikeIdentifier(columns[at]); };
  const auto is_line = [&](int at) { return index::IsLineColumn(columns[at]); };
  const auto entity = std::ranges::find_if(usable, is_identifier);
  const auto line = std::ranges::find_if(usable, is_line);
  if (line != usable.end() && entity < line) {
    const std::vector<int> key = {*entity, *line};
    if (IsUnique(key, false) || IsNearlyUnique(key, index::kMinUniquenessIfLikely)) return key;
  }
  const bool is_first_a_key =
      Contains(usable, 0) &&
      (is_identifier(0) || types::IsText(*table_.schema()->field(0)->type())) &&
      !IsUnique({0}, false) && IsNearlyUnique({0}, index::kMinUniquenessOtherwise) &&
      Ratio(CountKey(*rows_, {columns[0]}).distinct_keys, row_count_) >=
          index::kMinDistinctRatioWithCopies &&
      !names_another_table(0);
  return is_first_a_key ? std::vector{0} : std::vector<int>();
}

const std::vector<int>& TableSubset::RepeatedEvidentKey() {
  if (repeated_evident_key_) return *repeated_evident_key_;
  std::vector<int> key = table_.key() || row_count_ <= 1 ? std::vector<int>() : GuessKey();
  std::ranges::sort(key);
  if (!key.empty() && IsUnique(key, false)) key.clear();
  return repeated_evident_key_.emplace(std::move(key));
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
  const keys::DedupSpec narrow{
      .key = Map(CheapColumns(), TermFor), .drop_all = true, .examples = 0};
  const keys::DedupSpec whole{
      .key = Map(input_.rows->column_names(), TermFor), .whole_row = true, .examples = 0};
  const RowSet alike =
      narrow.key.empty()
          ? rows_->Copy()
          : keys::FindDuplicates(workspace_.context, *input_.rows, *rows_, narrow).losers;
  return copies_.emplace(
      keys::FindDuplicates(workspace_.context, *input_.rows, alike, whole).losers);
}

// Copies agree in the leading whole numbers, which are cheap to read and often hold the key.
std::vector<std::string> TableSubset::CheapColumns() const {
  constexpr std::size_t kLeadingColumns = 4;
  const keys::Projection all(workspace_.context, *input_.rows,
                             Map(input_.rows->column_names(), TermFor));
  std::vector<std::string> names;
  for (const FieldPtr& field : all.schema()->fields()) {
    const bool is_cheap =
        arrow::is_integer(field->type()->id()) || (names.empty() && IsComparable(field));
    if (is_cheap && !format::IsRowLabel(*field) && names.size() < kLeadingColumns)
      names.push_back(field->name());
  }
  return names;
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
