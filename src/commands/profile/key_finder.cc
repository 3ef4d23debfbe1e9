#include "commands/profile/key_finder.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "commands/profile/column.h"
#include "format/parquet/pandas_index.h"
#include "index/key_guess.h"
#include "keys/hash_filter.h"
#include "keys/kernel.h"

namespace lakekey::profile {
namespace {

constexpr std::size_t kMaxKeyColumns = 6;
constexpr std::size_t kMaxCombinations = 2000;  // The most that are sampled, of each size.
constexpr std::size_t kMaxSteps = 2'000'000;    // The most that are enumerated, of each size.
// Each exact count reads the key once. A small table can afford more of them.
constexpr std::int64_t kMinExactCounts = 30;
constexpr std::int64_t kMaxExactCounts = 1000;
constexpr std::int64_t kCountedRows = 100'000'000;

// Floats and fractions are left out, since measurements are often unique by accident.
bool CanIdentify(const arrow::Field& field) {
  const TypePtr type = ValueType(field.type());
  if (arrow::is_decimal(type->id()))
    return static_cast<const arrow::DecimalType&>(*type).scale() <= 0;
  return !arrow::is_floating(type->id()) && !arrow::is_nested(type->storage_id()) &&
         keys::WhyIncomparable(field).empty() && !format::IsRowLabel(field);
}

bool HasSubset(std::span<const Combination> sets, const Combination& combination) {
  return std::ranges::any_of(
      sets, [&](const Combination& set) { return std::ranges::includes(combination, set); });
}

}  // namespace

// Level-wise search of the column lattice: by size, and within a size the likeliest columns first.
class KeyFinder::Lattice {
 public:
  Lattice(const KeyFinder& finder, const KeySearch& search)
      : finder_(finder),
        search_(search),
        rows_(finder.distinct_rows_.Count()),
        needed_(std::ceil((search.min_unique * static_cast<double>(rows_)) - 1e-6)),
        counts_left_(std::clamp(kCountedRows / rows_, kMinExactCounts, kMaxExactCounts)) {
    for (std::size_t i = 0; i < finder.eligible_.size(); ++i) {
      if (static_cast<double>(rows_ - finder.samples_[i].nulls) >= needed_) usable_.push_back(i);
    }
  }

  CandidateKeys Run() {
    for (std::size_t size = 1; size <= search_.max_columns && counts_left_ >= 0; ++size) {
      const std::vector<Combination> level = Enumerate(size);
      std::vector<KeySample> samples;
      if (size == 1) {
        for (const Combination& single : level) samples.push_back(finder_.samples_[single[0]]);
      } else {
        samples = SampleKeys(finder_.context_, finder_.source_, finder_.distinct_rows_,
                             finder_.eligible_, level);
      }
      for (std::size_t i = 0; i < level.size(); ++i) Try(level[i], samples[i]);
    }
    std::ranges::stable_sort(found_.keys, {}, [](const KeyProfile& key) {
      return std::pair(key.columns.size(), !key.IsUnique());
    });
    return std::move(found_);
  }

 private:
  bool WantsUnique() const { return unique_.size() < search_.candidates; }
  bool WantsNear(const Combination& combination) const {
    return search_.min_unique < 1 && near_.size() < search_.candidates &&
           !HasSubset(near_, combination);
  }

  // A key has no more values than the product of its columns'.
  bool IsWorthSampling(const Combination& combination) const {
    double most = 1;
    bool has_nulls = false;
    for (const std::size_t column : combination) {
      most *= finder_.samples_[column].max_distinct;
      has_nulls |= finder_.samples_[column].nulls > 0;
    }
    const bool may_be_unique = WantsUnique() && !has_nulls && most >= static_cast<double>(rows_);
    return most >= needed_ && (may_be_unique || WantsNear(combination)) &&
           !HasSubset(unique_, combination);
  }

  // Enumerates in colexicographic order, which exhausts the first columns before using a later one.
  std::vector<Combination> Enumerate(std::size_t size) {
    std::vector<Combination> level;
    if (size > usable_.size() || (!WantsUnique() && !WantsNear({}))) return level;
    Combination picks(size);
    std::iota(picks.begin(), picks.end(), 0);
    Combination combination(size);
    for (std::size_t steps = 0; picks.back() < usable_.size(); ++steps) {
      if (steps == kMaxSteps || level.size() == kMaxCombinations) {
        found_.complete = false;
        break;
      }
      for (std::size_t i = 0; i < size; ++i) combination[i] = usable_[picks[i]];
      if (IsWorthSampling(combination)) level.push_back(combination);
      std::size_t i = 0;
      for (; i + 1 < size && picks[i] + 1 == picks[i + 1]; ++i) picks[i] = i;
      ++picks[i];
    }
    return level;
  }

  void Try(const Combination& combination, const KeySample& sample) {
    const bool may_be_unique =
        !sample.repeats && sample.nulls == 0 && sample.max_distinct >= static_cast<double>(rows_);
    const bool wants_near = WantsNear(combination) && sample.max_distinct >= needed_;
    if (!wants_near && (!may_be_unique || !WantsUnique())) return;
    if (--counts_left_ < 0) {
      found_.complete = false;
      return;
    }
    std::vector<std::string> names;
    for (const std::size_t column : combination) names.push_back(finder_.eligible_[column]);
    std::ranges::sort(names, {}, [&](const std::string& name) {
      return std::ranges::find(finder_.columns_, name);
    });
    const KeyProfile key = finder_.Measure(names);
    if (key.IsUnique()) {
      if (WantsUnique()) found_.keys.push_back(key);
      unique_.push_back(combination);
    } else if (wants_near && static_cast<double>(key.distinct_keys) >= needed_) {
      found_.keys.push_back(key);
      near_.push_back(combination);
    }
  }

  const KeyFinder& finder_;
  const KeySearch& search_;
  std::int64_t rows_;
  double needed_;  ///< The distinct values of a nearly unique key.
  std::int64_t counts_left_;
  std::vector<std::size_t> usable_;
  std::vector<Combination> unique_;
  std::vector<Combination> near_;
  CandidateKeys found_;
};

KeyFinder::KeyFinder(const Context& context, const types::RowSource& source, const RowSet& rows,
                     std::vector<std::string> columns)
    : context_(context),
      source_(source),
      rows_(rows),
      columns_(std::move(columns)),
      distinct_rows_(rows.Copy()) {
  if (rows.Count() == 0) return;
  ChooseColumns();
  SampleColumns(rows);
  // Identical rows agree in the most varied column, so whole rows are read only where that repeats.
  RowSet candidates = rows.Copy();
  if (!eligible_.empty()) {
    const auto best = std::ranges::max_element(samples_, {}, [](const KeySample& sample) {
      return std::pair(!sample.repeats, sample.distinct);
    });
    const keys::Projection column(context, source,
                                  {{eligible_[best - samples_.begin()], types::View::kWritten}});
    candidates = keys::FilterByHash(context, column, rows, true).candidates;
  }
  distinct_rows_.RemoveAll(
      keys::FindDuplicates(
          context, source, candidates,
          {.key = keys::Terms(columns_, types::View::kWritten), .whole_row = true, .examples = 0})
          .losers);
  if (identical_rows() > 0) SampleColumns(distinct_rows_);
}

void KeyFinder::ChooseColumns() {
  const keys::Projection typed(context_, source_, keys::Terms(columns_));
  for (const FieldPtr& field : typed.schema()->fields()) {
    if (CanIdentify(*field)) eligible_.push_back(field->name());
  }
  std::ranges::stable_partition(eligible_, index::LooksLikeIdentifier);
}

void KeyFinder::SampleColumns(const RowSet& rows) {
  std::vector<Combination> singles;
  singles.reserve(eligible_.size());
  for (std::size_t i = 0; i < eligible_.size(); ++i) singles.push_back({i});
  samples_ = SampleKeys(context_, source_, rows, eligible_, singles);
}

KeyProfile KeyFinder::Measure(const std::vector<std::string>& key) const {
  const keys::DedupSpec spec{.key = keys::Terms(key, types::View::kWritten),
                             .group_nulls = false,
                             .examples = 0,
                             .only_counts = true};
  const keys::Duplicates all = keys::FindDuplicates(context_, source_, rows_, spec);
  KeyProfile profile{.columns = keys::Projection(context_, source_, spec.key).names(),
                     .null_key_rows = all.null_keys.Count(),
                     .duplicate_keys = all.repeated_keys,
                     .conflicting_keys = all.repeated_keys,
                     .conflicting_rows = all.surplus_rows};
  profile.distinct_keys = rows_.Count() - profile.null_key_rows - all.surplus_rows;
  if (identical_rows() > 0) {
    const keys::Duplicates distinct = keys::FindDuplicates(context_, source_, distinct_rows_, spec);
    profile.conflicting_keys = distinct.repeated_keys;
    profile.conflicting_rows = distinct.surplus_rows;
    profile.identical_rows = all.surplus_rows - distinct.surplus_rows;
  }
  if (const auto count = static_cast<double>(distinct_rows_.Count()); count > 0) {
    profile.uniqueness = static_cast<double>(profile.distinct_keys) / count;
  }
  return profile;
}

CandidateKeys KeyFinder::Search(const KeySearch& search) const {
  return eligible_.empty() ? CandidateKeys() : Lattice(*this, search).Run();
}

void RequireValid(const KeySearch& search) {
  if (search.max_columns < 1 || search.max_columns > kMaxKeyColumns) {
    throw Error(ErrorKind::kUsage, Str("cannot look for keys of {} columns", search.max_columns),
                Msg("give `--key-columns` a number from 1 to {}", kMaxKeyColumns));
  }
  if (std::isnan(search.min_unique) || search.min_unique <= 0 || search.min_unique > 1) {
    throw Error(ErrorKind::kUsage, Str("{} is not a share of the rows", search.min_unique),
                Msg("give `--min-unique` more than 0 and at most 1, such as 0.95 or 95%"));
  }
}

}  // namespace lakekey::profile
