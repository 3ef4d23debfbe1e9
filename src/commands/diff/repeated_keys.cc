#include "commands/diff/repeated_keys.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "base/ranges.h"
#include "base/tasks.h"
#include "commands/diff/values.h"
#include "index/declarations.h"
#include "index/point_lookup.h"
#include "index/prove.h"
#include "keys/grouper.h"
#include "keys/kernel.h"

namespace lakekey::diff {
namespace {

// For each group, its rows in A and in B. The grouper has B's rows from `offset` on.
std::vector<Both<std::int64_t>> CountSides(const keys::Groups& groups, RowId offset) {
  std::vector<Both<std::int64_t>> counts(groups.all().size());
  groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
    ++counts[group][row < offset ? kBefore : kAfter];
  });
  return counts;
}

// Groups by key, or with `whole` by all that is compared. B's rows are numbered after A's.
void GroupRows(const Comparison& comparison, const Both<RowSet>& rows, bool whole,
               keys::Grouper& grouper) {
  const Columns& columns = comparison.columns();
  for (const std::size_t side : kSides) {
    const RowId offset = side == kAfter ? rows[kBefore].size() : 0;
    const auto add = [&](const std::vector<ArrayPtr>& arrays, RowIds ids, std::size_t worker) {
      const keys::EncodedRows encoded(arrays, std::ssize(ids));
      for (std::size_t i = 0; i < ids.size(); ++i)
        grouper.Add(worker, encoded[i], "", ids[i] + offset);
    };
    if (!whole) {
      comparison.key(side).ForEach(rows[side], "grouping repeated keys",
                                   [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
                                     add(batch->columns(), ids, worker);
                                   });
      continue;
    }
    const std::size_t parts = comparison.source(side).parts().size();
    ParallelFor(comparison.context(), parts, [&](std::size_t part, std::size_t worker) {
      comparison.Read(side, part, rows[side], [&](const BatchPtr& batch) {
        std::vector<ArrayPtr> arrays;
        for (int i = 0; i < std::ssize(columns.pairs); ++i) {
          const Values values(batch->column(i), columns.pairs[i], side);
          arrays.push_back(values.converted());
          arrays.push_back(values.MisfitTexts());
        }
        add(arrays, RowsOf(batch), worker);
      });
    });
  }
}

// One of each set of identical rows of which the two sides have different numbers.
RowSet FindUnevenRows(const Comparison& comparison, const Both<RowSet>& rows) {
  const RowId offset = rows[kBefore].size();
  keys::Grouper grouper(comparison.context(), rows[kBefore].Count() + rows[kAfter].Count());
  GroupRows(comparison, rows, true, grouper);
  RowSet uneven(offset + rows[kAfter].size());
  grouper.Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
    const auto counts = CountSides(groups, offset);
    for (std::size_t i = 0; i < counts.size(); ++i) {
      if (counts[i][kBefore] != counts[i][kAfter]) uneven.Add(groups.all()[i].first);
    }
  });
  return uneven;
}

}  // namespace

bool HasIndexableKey(const io::Input& input, const Columns& columns, std::size_t side) {
  const std::vector<keys::Term> terms = columns.KeyTerms(side);
  const auto is_converted = [](const keys::Term& term) { return term.type != nullptr; };
  if (!input.snapshot || input.untyped || std::ranges::any_of(terms, is_converted)) return false;
  const table::Definition& table = *input.snapshot->definition();
  const std::vector<std::string> parts = Map(terms, &keys::Term::text);
  const std::optional<DeclaredKey> computed = index::ReadDeclarations(table, true).computed_key;
  return index::AsColumns(table, parts) || (computed && computed->columns == parts);
}

bool ProveUnique(const Comparison& comparison, const io::Input& input, std::size_t side) {
  if (!HasIndexableKey(input, comparison.columns(), side)) return false;
  index::KeyIndex index(comparison.context(), input.snapshot,
                        Map(comparison.columns().KeyTerms(side), &keys::Term::text));
  const index::KeyFindings found = index::ProveKey(comparison.context(), index, {.examples = 0});
  return found.repeated_keys == 0 && found.null_key_rows <= 1;
}

RowSet FindRepeats(const Comparison& comparison, std::size_t side, const RowSet& rows) {
  const keys::DedupSpec spec{
      .key = comparison.columns().KeyTerms(side), .drop_all = true, .examples = 0};
  return keys::FindDuplicates(comparison.context(), comparison.source(side), rows, spec).losers;
}

RepeatedKeys CompareRepeatedKeys(const Comparison& comparison, Both<RowSet> repeats,
                                 Both<RowSet>& rows, std::size_t examples) {
  const Context& context = comparison.context();
  const RowId offset = rows[kBefore].size();
  RepeatedKeys found{.deleted_rows = RowSet::Sparse(offset),
                     .inserted_rows = RowSet::Sparse(rows[kAfter].size()),
                     .updated_rows = RowSet::Sparse(rows[kAfter].size())};
  const Both<std::int64_t> counts = {repeats[kBefore].Count(), repeats[kAfter].Count()};
  if (counts[kBefore] + counts[kAfter] == 0) return found;
  for (const std::size_t side : kSides) {
    if (counts[1 - side] > 0) {
      repeats[side].AddAll(index::ScanForKeys(context, comparison.key(side), rows[side],
                                              comparison.key(1 - side), repeats[1 - side])
                               .stored);
    }
    rows[side].RemoveAll(repeats[side]);
  }

  const RowSet uneven = FindUnevenRows(comparison, repeats);
  keys::Grouper grouper(context, repeats[kBefore].Count() + repeats[kAfter].Count());
  GroupRows(comparison, repeats, false, grouper);
  std::mutex mutex;
  std::map<RowId, Both<std::int64_t>> first;
  grouper.Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
    const auto sides = CountSides(groups, offset);
    std::vector<bool> is_changed(sides.size());
    groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
      if (uneven.Contains(row)) is_changed[group] = true;
    });
    groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
      if (row < offset || !is_changed[group]) return;
      (sides[group][kBefore] == 0 ? found.inserted_rows : found.updated_rows).Add(row - offset);
    });
    const std::scoped_lock lock(mutex);
    for (std::size_t i = 0; i < sides.size(); ++i) {
      if (sides[i][kAfter] == 0) {
        ++found.deleted;
        found.deleted_rows.Add(groups.all()[i].first);
      } else if (sides[i][kBefore] == 0) {
        ++found.inserted;
      } else {
        ++(is_changed[i] ? found.updated : found.unchanged);
      }
      for (const std::size_t side : kSides) found.counts[side] += sides[i][side] > 1 ? 1 : 0;
      first.emplace(groups.all()[i].first, sides[i]);
      if (first.size() > examples) first.erase(std::prev(first.end()));
    }
  });
  for (const auto& [row, sides] : first)
    found.first.push_back(row < offset ? RepeatedKey{kBefore, row, sides}
                                       : RepeatedKey{kAfter, row - offset, sides});
  return found;
}

}  // namespace lakekey::diff
