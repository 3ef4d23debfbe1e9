#include "keys/kernel.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "format/parquet/pandas_index.h"
#include "keys/aggregator.h"
#include "keys/dense_keys.h"
#include "keys/grouper.h"
#include "keys/hash_filter.h"
#include "keys/hot_key.h"
#include "keys/key_sample.h"
#include "keys/key_words.h"
#include "keys/nulls.h"
#include "keys/packed_keys.h"
#include "keys/ranked_ties.h"
#include "keys/ranking.h"
#include "keys/sorted_keys.h"
#include "keys/word_counter.h"
#include "keys/word_tally.h"
#include "storage/names.h"
#include "types/input_order.h"
#include "types/rejects.h"

namespace lakekey::keys {
namespace {

using EncodeOrder = std::function<EncodedRows(std::span<const ArrayPtr>, std::int64_t rows)>;

// The first `key_size` columns are the key, and the others make the order.
void AddKeysAndOrders(Grouper& grouper, const Projection& columns, std::size_t key_size,
                      const RowSet& rows, const EncodeOrder& encode_order) {
  columns.ForEach(rows, "reading repeated keys",
                  [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
                    const std::span<const ArrayPtr> values = batch->columns();
                    grouper.Add(worker, EncodedRows(values.first(key_size), batch->num_rows()),
                                values.size() == key_size
                                    ? EncodedRows()
                                    : encode_order(values.subspan(key_size), batch->num_rows()),
                                ids);
                  });
}

// Drops pandas index columns from `terms`, unless there are no others.
std::vector<Term> WithoutRowLabels(const Context& context, const types::RowSource& source,
                                   const std::vector<Term>& terms) {
  if (std::ranges::none_of(source.column_names(), format::HasRowLabelName)) return terms;
  const Projection columns(context, source, terms);
  std::vector<Term> kept;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (!format::IsRowLabel(*columns.schema()->fields()[i])) kept.push_back(terms[i]);
  }
  return kept.empty() ? terms : kept;
}

// With the whole row as the order, a key's rows are identical exactly when all of them tie.
void FindConflicts(const Context& context, const types::RowSource& source, const RowSet& tied,
                   const DedupSpec& spec, Duplicates& duplicates) {
  const std::vector<Term> payload =
      spec.payload.empty() ? AllColumns(source, types::View::kWritten) : spec.payload;
  const Projection columns(context, source,
                           ConcatTerms(spec.key, WithoutRowLabels(context, source, payload)));
  Grouper grouper(context, tied.Count());
  AddKeysAndOrders(grouper, columns, spec.key.size(), tied,
                   [](std::span<const ArrayPtr> values, std::int64_t rows) {
                     return EncodedRows(values, rows);
                   });
  const auto differs = [](const Group& group) { return group.tied < group.rows; };
  std::atomic<std::int64_t> conflicts = 0;
  WorstKeys worst(std::max<std::size_t>(spec.examples, 1));
  grouper.Resolve(true, [&](const Groups& groups, std::size_t /*worker*/) {
    conflicts += std::ranges::count_if(groups.all(), differs);
    worst.Offer(groups, differs);
  });
  duplicates.conflicts = conflicts;
  duplicates.worst_conflicts = worst.Take();
}

// The grouper has broken ties by row number, which is not the input order of this source.
void BreakTiesByRank(const types::InputOrder& order, const Groups& groups, bool last_wins,
                     RowSet& losers) {
  const auto rank = std::bind_front(&types::InputOrder::Rank, &order);
  for (const Group& group : groups.all()) losers.Add(group.winner);
  for (const RowId winner : WinnersByRank(groups, rank, last_wins)) losers.Remove(winner);
}

// One call of FindDuplicates. A first step reads every key, in the way that a sample suggests, and
// settles what it can. The candidates that it leaves are then grouped.
class DuplicateFinder {
 public:
  DuplicateFinder(const Context& context, const types::RowSource& source, const RowSet& rows,
                  const DedupSpec& spec)
      : context_(context),
        source_(source),
        rows_(rows),
        spec_(spec),
        count_(rows.Count()),
        key_terms_(spec.whole_row ? WithoutRowLabels(context, source, spec.key) : spec.key),
        key_(context, source, key_terms_),
        ranking_(spec.rule),
        ties_(spec.rule.ties.value_or(Ties::kLast)),
        needs_tied_rows_((ties_ == Ties::kAll || ties_ == Ties::kError) && !spec.whole_row &&
                         !spec.drop_all),
        worst_(spec.examples) {
    if (!spec.whole_row) RequireComparable(key_.schema()->fields(), "a key");
    key_and_order_.emplace(context, source, ConcatTerms(key_terms_, ranking_.terms()));
    ranking_.Bind(std::span(key_and_order_->schema()->fields()).subspan(key_terms_.size()));
  }

  Duplicates Run() {
    RowSet tied_rows(needs_tied_rows_ ? rows_.size() : 0);
    if (std::optional<DuplicateCandidates> found = ReadAllKeys()) {
      // Every candidate is a loser until it is found to win.
      result_.losers = std::move(found->candidates);
      result_.null_keys = std::move(found->null_keys);
      const std::int64_t candidates = result_.losers.Count();
      const std::int64_t hot_rows = hot_ ? hot_->rows().Count() : 0;
      // Each other row has a key of its own.
      const std::int64_t keys =
          std::max<std::int64_t>(0, distinct_keys_ - (count_ - candidates - hot_rows));
      const bool aggregates =
          candidates >= kMinSampledRows && keys * kMinRowsPerKey < candidates && MayAggregate();
      if (candidates > 0 && !(aggregates && Aggregate(result_.losers, keys, candidates / 2)))
        GroupCandidates(candidates, tied_rows);
      if (hot_rows > 0) SettleHotKey();
    }
    result_.worst = worst_.Take();
    if (result_.repeated_keys > 0) ranking_.WarnOfUnmetPreferences(context_);
    if (!needs_tied_rows_ || result_.tied_keys == 0) return std::move(result_);
    if (ties_ == Ties::kAll) {
      result_.losers.RemoveAll(tied_rows);
    } else {
      FindConflicts(context_, source_, tied_rows, spec_, result_);
    }
    return std::move(result_);
  }

 private:
  static constexpr std::int64_t kMinSampledRows = 1 << 18;
  // With fewer, a table of all keys is slower than partitions.
  static constexpr std::int64_t kMinRowsPerKey = 4;
  static constexpr double kMinHotShare = 0.1;

  bool Forces(std::string_view path) const { return context_.stress().Forces(path); }
  bool last_wins() const { return ties_ != Ties::kFirst; }

  bool RanksTies() const {
    return source_.input_order() != nullptr && !spec_.only_counts && !spec_.drop_all;
  }

  // Only a Grouper can list the rows of a key, or rank them by anything but their 32-bit number.
  bool MayAggregate() const {
    return !needs_tied_rows_ && !RanksTies() && rows_.size() < UINT32_MAX;
  }
  bool NeedsOnlyCounts() const { return spec_.only_counts && ranking_.empty() && MayAggregate(); }

  // A sample of a remote source costs requests, and there the network sets the pace.
  bool IsWorthSampling() const {
    return count_ >= kMinSampledRows && count_ * 4 >= rows_.size() &&
           !storage::InObjectStore(source_.files().front().name);
  }

  // Returns nothing if no row is left to group.
  std::optional<DuplicateCandidates> ReadAllKeys() {
    if (Forces("hash-filter")) return FilterByHash(context_, key_, rows_, spec_.group_nulls);
    const bool is_forced = Forces("sorted") || Forces("dense") || Forces("aggregate") ||
                           Forces("tally") || Forces("word-count") || Forces("hot-key");
    const bool is_sampled = is_forced || IsWorthSampling();
    const KeySample sample = is_sampled ? SampleKeys(key_, rows_) : KeySample{count_};
    distinct_keys_ = sample.distinct_keys;
    const auto takes = [&](std::string_view path, bool is_suggested) {
      return is_forced ? Forces(path) : is_suggested;
    };
    const bool fits_word = FitsWord(*key_.schema());

    if (fits_word && takes("sorted", sample.ascends)) {
      if (std::optional<SortedRuns> runs = CompareNeighbours(key_, rows_)) {
        const std::int64_t surplus = runs->surplus.Count();
        distinct_keys_ = count_ - surplus;
        if (!NeedsOnlyCounts()) return WithNullKeys(std::move(runs->found));
        OfferRuns(*runs, last_wins(), worst_);
        return Counted({runs->found.candidates.Count() - surplus,
                        surplus,
                        {std::move(runs->found.null_keys), RowSet(rows_.size())}});
      }
    }
    const Packing packing = fits_word ? Packing::kWord : sample.text_packing;
    const bool may_count = packing != Packing::kNone && NeedsOnlyCounts();
    const bool mostly_repeats = sample.distinct_keys * kMinRowsPerKey < count_;
    const bool tallies = mostly_repeats && (fits_word || sample.all_texts_pack) &&
                         TalliesFit(context_, packing, sample.distinct_keys, count_);
    if (may_count && takes("tally", tallies)) {
      const std::int64_t expected = is_forced ? 0 : sample.distinct_keys;
      if (auto tallied = TallyWords(context_, key_, packing, rows_, expected, worst_))
        return Counted(std::move(*tallied));
    }
    // Twenty bytes for each text lose if they would spill.
    const bool counts =
        may_count && !context_.stress().collide &&
        (fits_word || (sample.all_texts_pack && count_ * 48 < context_.memory_limit_bytes()));
    if (takes("aggregate", mostly_repeats && !counts) && AggregateAll(sample)) return std::nullopt;
    if (fits_word && takes("dense", !mostly_repeats && LooksDense(context_, sample, count_))) {
      if (auto found = FilterByBitmap(context_, key_, rows_, sample, is_forced))
        return WithNullKeys(std::move(*found));
    }
    if (sample.commonest_share > 0 && takes("hot-key", sample.commonest_share >= kMinHotShare))
      SetAside(sample.commonest);
    HotKey* const hot = hot_ ? &*hot_ : nullptr;
    if (may_count && takes("word-count", counts))
      return Counted(CountWords(context_, key_, packing, rows_, hot, worst_));
    return FilterByHash(context_, key_, rows_, spec_.group_nulls, hot);
  }

  void SetAside(RowId row_of_hot_key) {
    if (!MayAggregate()) return;
    BatchPtr key = key_.Take({&row_of_hot_key, 1});
    if (spec_.group_nulls || !HasNull(key->columns(), 0))
      hot_.emplace(context_, std::move(key), rows_.size());
  }

  void SettleHotKey() {
    KeyRows key = hot_->Resolve(source_, ranking_, last_wins());
    if (!spec_.only_counts) result_.losers.AddAll(hot_->rows());
    Settle({&key.group, 1});
    if (key.group.rows > 1) worst_.Offer(std::move(key));
  }

  // The paths for words leave NULL keys to the second step.
  DuplicateCandidates WithNullKeys(DuplicateCandidates found) const {
    if (spec_.group_nulls) found.candidates.AddAll(found.null_keys);
    return found;
  }

  DuplicateCandidates Counted(WordCounts counts) {
    result_.repeated_keys = counts.repeated_keys;
    result_.surplus_rows = counts.surplus_rows;
    result_.tied_keys = spec_.whole_row ? 0 : counts.repeated_keys;
    return WithNullKeys({std::move(counts.unpacked.others), std::move(counts.unpacked.null_keys)});
  }

  // This reads the order of unique rows too, where it must not fail, reject a row or count as
  // meeting a preference.
  bool AggregateAll(const KeySample& sample) {
    if (!MayAggregate() || spec_.rule.prefer || source_.rejects().is_collecting()) return false;
    result_.losers = spec_.only_counts ? RowSet(rows_.size()) : rows_.Copy();
    result_.null_keys = RowSet(rows_.size());
    try {
      if (!Aggregate(rows_, sample.distinct_keys, Forces("aggregate") ? count_ : count_ / 2))
        return false;
    } catch (const Error& error) {
      if (ranking_.empty() || error.kind() == ErrorKind::kCancelled) throw;
      return false;
    }
    if (!spec_.group_nulls) result_.losers.RemoveAll(result_.null_keys);
    return true;
  }

  // Returns false, with nothing settled, if the keys are too many.
  bool Aggregate(const RowSet& rows, std::int64_t expected_keys, std::int64_t max_keys) {
    try {
      Aggregator aggregator(context_, *key_.schema(),
                            {expected_keys, max_keys, last_wins(), spec_.group_nulls});
      key_and_order_->ForEach(
          rows, "aggregating keys", [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
            const std::span<const ArrayPtr> values = batch->columns();
            aggregator.Add(worker, values.first(key_terms_.size()),
                           ranking_.Encode(values.subspan(key_terms_.size()), batch->num_rows()),
                           ids, result_.null_keys);
          });
      aggregator.Resolve(worst_, [&](std::span<const Group> groups) { Settle(groups); });
    } catch (const Aggregator::Full&) {
      return false;
    }
    return true;
  }

  void GroupCandidates(std::int64_t candidates, RowSet& tied_rows) {
    Grouper grouper(context_, candidates);
    AddKeysAndOrders(grouper, *key_and_order_, key_terms_.size(), result_.losers,
                     std::bind_front(&Ranking::Encode, &ranking_));
    grouper.Resolve(last_wins(), [&](const Groups& groups, std::size_t /*worker*/) {
      const bool has_ties = Settle(groups.all()) > 0;
      if (has_ties && RanksTies())
        BreakTiesByRank(*source_.input_order(), groups, last_wins(), result_.losers);
      if (has_ties && needs_tied_rows_) {
        groups.ForEachRow([&](std::size_t group, RowId row, bool is_tied) {
          if (is_tied && groups.all()[group].tied > 1) tied_rows.Add(row);
        });
      }
      worst_.Offer(groups, [](const Group& group) { return group.rows > 1; });
    });
  }

  // Counts the groups and spares their winners. Returns how many have a tie.
  std::int64_t Settle(std::span<const Group> groups) {
    std::int64_t repeated = 0;
    std::int64_t surplus = 0;
    std::int64_t tied = 0;
    for (const Group& group : groups) {
      if (!spec_.only_counts) result_.losers.Prefetch(group.winner);
      repeated += group.rows > 1 ? 1 : 0;
      surplus += group.rows - 1;
      tied += group.tied > 1 ? 1 : 0;
    }
    for (const Group& group : spec_.only_counts ? std::span<const Group>() : groups) {
      if (!spec_.drop_all || group.rows == 1) result_.losers.Remove(group.winner);
    }
    const std::scoped_lock lock(mutex_);
    result_.repeated_keys += repeated;
    result_.surplus_rows += surplus;
    result_.tied_keys += spec_.whole_row ? 0 : tied;
    return tied;
  }

  const Context& context_;
  const types::RowSource& source_;
  const RowSet& rows_;
  const DedupSpec& spec_;
  const std::int64_t count_;
  std::int64_t distinct_keys_ = count_;  // An estimate.
  const std::vector<Term> key_terms_;
  const Projection key_;
  Ranking ranking_;
  std::optional<Projection> key_and_order_;
  const Ties ties_;
  const bool needs_tied_rows_;
  std::optional<HotKey> hot_;
  WorstKeys worst_;
  std::mutex mutex_;
  Duplicates result_;
};

}  // namespace

std::vector<Term> ConcatTerms(std::vector<Term> a, const std::vector<Term>& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Duplicates FindDuplicates(const Context& context, const types::RowSource& source,
                          const RowSet& rows, const DedupSpec& spec) {
  return DuplicateFinder(context, source, rows, spec).Run();
}

// Parent rows are numbered after the child's, so a key's last row says whether it has a parent.
Orphans FindOrphans(const Context& context, const Projection& child_key, const RowSet& child_rows,
                    const Projection& parent_key, const RowSet& parent_rows, std::size_t examples) {
  RequireComparable(child_key.schema()->fields(), "a key");
  RequireComparable(parent_key.schema()->fields(), "a key");
  const RowId first_parent = child_rows.size();
  Grouper grouper(context, child_rows.Count() + parent_rows.Count());
  const auto feed = [&](const Projection& key, const RowSet& rows, RowId offset) {
    key.ForEach(
        rows, "reading references", [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
          std::vector<RowId> numbers(ids.begin(), ids.end());
          const bool has_nulls = MayHaveNulls(batch->columns());
          for (std::int64_t i = 0; i < batch->num_rows(); ++i) {
            // A key with a NULL needs no parent, so it is numbered as one.
            numbers[i] += has_nulls && HasNull(batch->columns(), i) ? first_parent : offset;
          }
          grouper.Add(worker, EncodedRows(batch->columns(), batch->num_rows()), {}, numbers);
        });
  };
  feed(child_key, child_rows, 0);
  feed(parent_key, parent_rows, first_parent);

  return CollectOrphans(grouper, first_parent, examples);
}

Orphans CollectOrphans(const Grouper& grouper, RowId child_size, std::size_t examples) {
  const auto is_orphan = [&](const Group& group) { return group.last < child_size; };
  Orphans orphans{.members = RowSet(child_size)};
  std::atomic<std::int64_t> keys = 0;
  WorstKeys worst(examples);
  grouper.Resolve(true, [&](const Groups& groups, std::size_t /*worker*/) {
    const std::int64_t found = std::ranges::count_if(groups.all(), is_orphan);
    if (found == 0) return;
    keys += found;
    groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
      if (is_orphan(groups.all()[group])) orphans.members.Add(row);
    });
    worst.Offer(groups, is_orphan);
  });
  orphans.keys = keys;
  orphans.rows = orphans.members.Count();
  orphans.worst = worst.Take();
  return orphans;
}

}  // namespace lakekey::keys
