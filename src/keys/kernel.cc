#include "keys/kernel.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <atomic>
#include <functional>

#include "format/parquet/pandas_index.h"
#include "keys/grouper.h"
#include "keys/hash_filter.h"
#include "keys/nulls.h"
#include "keys/ranked_ties.h"
#include "keys/ranking.h"
#include "types/input_order.h"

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

}  // namespace

std::vector<Term> ConcatTerms(std::vector<Term> a, const std::vector<Term>& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Duplicates FindDuplicates(const Context& context, const types::RowSource& source,
                          const RowSet& rows, const DedupSpec& spec) {
  const std::vector<Term> key_terms =
      spec.whole_row ? WithoutRowLabels(context, source, spec.key) : spec.key;
  const Projection key(context, source, key_terms);
  if (!spec.whole_row) RequireComparable(key.schema()->fields(), "a key");
  Ranking ranking(spec.rule);
  const Projection key_and_order(context, source, ConcatTerms(key_terms, ranking.terms()));
  ranking.Bind(std::span(key_and_order.schema()->fields()).subspan(key_terms.size()));

  DuplicateCandidates filtered = FilterByHash(context, key, rows, spec.group_nulls);
  // Every candidate is a loser until it is found to win.
  Duplicates duplicates{.losers = std::move(filtered.candidates),
                        .null_keys = std::move(filtered.null_keys)};
  const std::int64_t candidates = duplicates.losers.Count();
  if (candidates == 0) return duplicates;

  const Ties ties = spec.rule.ties.value_or(Ties::kLast);
  const bool needs_tied_rows =
      (ties == Ties::kAll || ties == Ties::kError) && !spec.whole_row && !spec.drop_all;
  RowSet tied_rows(needs_tied_rows ? rows.size() : 0);
  {
    Grouper grouper(context, candidates);
    AddKeysAndOrders(grouper, key_and_order, key_terms.size(), duplicates.losers,
                     std::bind_front(&Ranking::Encode, &ranking));
    std::mutex mutex;
    WorstKeys worst(spec.examples);
    grouper.Resolve(ties != Ties::kFirst, [&](const Groups& groups, std::size_t /*worker*/) {
      std::int64_t repeated = 0;
      std::int64_t surplus = 0;
      std::int64_t tied = 0;
      for (const Group& group : groups.all()) {
        if (!spec.only_counts) duplicates.losers.Prefetch(group.winner);
        repeated += group.rows > 1 ? 1 : 0;
        surplus += group.rows - 1;
        tied += group.tied > 1 ? 1 : 0;
      }
      for (const Group& group : spec.only_counts ? std::span<const Group>() : groups.all()) {
        if (!spec.drop_all || group.rows == 1) duplicates.losers.Remove(group.winner);
      }
      if (source.input_order() != nullptr && tied > 0 && !spec.only_counts && !spec.drop_all)
        BreakTiesByRank(*source.input_order(), groups, ties != Ties::kFirst, duplicates.losers);
      if (needs_tied_rows && tied > 0) {
        groups.ForEachRow([&](std::size_t group, RowId row, bool is_tied) {
          if (is_tied && groups.all()[group].tied > 1) tied_rows.Add(row);
        });
      }
      worst.Offer(groups, [](const Group& group) { return group.rows > 1; });
      const std::scoped_lock lock(mutex);
      duplicates.repeated_keys += repeated;
      duplicates.surplus_rows += surplus;
      duplicates.tied_keys += spec.whole_row ? 0 : tied;
    });
    duplicates.worst = worst.Take();
  }
  if (duplicates.repeated_keys > 0) ranking.WarnOfUnmetPreferences(context);
  if (!needs_tied_rows || duplicates.tied_keys == 0) return duplicates;
  if (ties == Ties::kAll) {
    duplicates.losers.RemoveAll(tied_rows);
  } else {
    FindConflicts(context, source, tied_rows, spec, duplicates);
  }
  return duplicates;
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
