#include <arrow/array/array_primitive.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "apply/references.h"
#include "apps/audit/duplicates.h"
#include "apps/audit/names.h"
#include "apps/audit/relations.h"
#include "base/arrow_status.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "keys/nulls.h"

namespace lakekey::audit {
namespace {

constexpr std::size_t kOrphansShown = 5;

// How often a join repeats each row of one side. Only the pages that are written take memory.
class FanOut {
 public:
  explicit FanOut(RowId size) : memory_((size + 1) * sizeof(float)) {}

  // A float is exact up to 16 million, and near enough for a sum beyond.
  void Set(RowId row, std::int64_t times) {
    memory_.data<float>()[row] = static_cast<float>(times);
  }
  double At(RowId row) const { return memory_.data<float>()[row]; }

 private:
  MappedMemory memory_;
};

struct Totals {
  long double plain = 0;
  long double joined = 0;
};

// Sums by part and then in the parts' order, so that the rounding does not depend on the threads.
std::vector<AuditSum> SumsOf(Table& table, const Columns& measures, const FanOut& fan_out) {
  if (measures.empty()) return {};
  const types::RowSource& source = *table.input().rows;
  std::vector<std::vector<Totals>> parts(source.parts().size(),
                                         std::vector<Totals>(measures.size()));
  const auto add = [&](const BatchPtr& batch, RowIds rows) {
    for (int column = 0; column < batch->num_columns() && !rows.empty(); ++column) {
      const ArrayPtr cast = Ok(arrow::compute::Cast(*batch->column(column), arrow::float64(),
                                                    arrow::compute::CastOptions::Unsafe()));
      const auto& values = static_cast<const arrow::DoubleArray&>(*cast);
      Totals totals = parts[source.PartOf(rows.front())][column];
      for (std::int64_t i = 0; i < values.length(); ++i) {
        const double times = fan_out.At(rows[i]);
        if (times == 0 || values.IsNull(i) || !std::isfinite(values.Value(i))) continue;
        totals.plain += values.Value(i);
        totals.joined += values.Value(i) * times;
      }
      parts[source.PartOf(rows.front())][column] = totals;
    }
  };
  keys::Projection(table.job().context, source, keys::Terms(measures))
      .ForEach(table.rows(), "adding up", add);
  std::vector<AuditSum> sums;
  for (std::size_t column = 0; column < measures.size(); ++column) {
    Totals all;
    for (const std::vector<Totals>& part : parts) {
      all.plain += part[column].plain;
      all.joined += part[column].joined;
    }
    sums.push_back(
        {measures[column], static_cast<double>(all.plain), static_cast<double>(all.joined)});
    if (all.plain != 0) sums.back().factor = static_cast<double>(all.joined / all.plain);
  }
  return sums;
}

// Groups the keys of both sides together, with the parent's rows numbered after the child's.
class JoinCounter {
 public:
  explicit JoinCounter(const Link& link)
      : link_(link),
        context_(link.child->job().context),
        first_parent_(link.child->rows().size()),
        child_fan_out_(first_parent_),
        parent_fan_out_(link.parent->rows().size()),
        parent_is_unique_(std::ranges::any_of(link.parent->report.keys, [&](const AuditKey& key) {
          // Empty versions may share their start, and are not counted as surplus.
          return key.surplus_rows == 0 && key.history_column.empty() &&
                 std::ranges::is_permutation(key.columns, link.parent_columns);
        })) {}

  AuditRelation Run(const Columns& child_measures, const Columns& parent_measures) {
    Table& child = *link_.child;
    Table& parent = *link_.parent;
    const apply::KeyPair pair =
        apply::PairKeys(context_, child.input(), parent.input(),
                        {link_.child_columns, parent.entry().path, link_.parent_columns});
    // "7" and "007" differ as text, and are one key where they meet a number.
    parent_is_unique_ &= std::ranges::none_of(
        pair.parent, [&](const keys::Term& term) { return term.type && parent.is_text(); });
    const keys::Projection child_key(context_, *child.input().rows, pair.child);
    const keys::Projection parent_key(context_, *parent.input().rows, pair.parent);
    keys::WorstKeys orphans(kOrphansShown);
    {
      const auto dense =
          parent_is_unique_ ? MatchDenseKeys(link_, child_key, parent_key) : std::nullopt;
      keys::Grouper grouper(
          context_, dense ? dense->orphans.Count() : child.report.rows + parent.report.rows);
      AddKeys(grouper, child_key, dense ? dense->orphans : child.rows(), 0);
      if (dense) {
        CountDense(dense->children);
      } else {
        AddKeys(grouper, parent_key, parent.rows(), first_parent_);
      }
      grouper.Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
        CountGroups(groups);
        orphans.Offer(groups, [&](const keys::Group& group) { return group.last < first_parent_; });
      });
    }
    found_.examples = ExamplesOf(child_key, orphans.Take());
    Finish(found_.child, child, child_measures, child_fan_out_);
    Finish(found_.parent, parent, parent_measures, parent_fan_out_);
    return found_;
  }

 private:
  static void AddKeys(keys::Grouper& grouper, const keys::Projection& key, const RowSet& rows,
                      RowId offset) {
    key.ForEach(rows, "reading references",
                [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
                  const keys::EncodedRows encoded(batch->columns(), batch->num_rows());
                  const bool has_nulls = keys::MayHaveNulls(batch->columns());
                  for (std::int64_t i = 0; i < batch->num_rows(); ++i) {
                    if (has_nulls && keys::HasNull(batch->columns(), i)) continue;
                    grouper.Add(worker, encoded[i], {}, ids[i] + offset);
                  }
                });
  }

  void CountDense(std::span<const std::uint32_t> children) {
    for (std::size_t row = 0; row < children.size(); ++row) {
      parent_fan_out_.Set(row, children[row]);
      found_.parent.matched_rows += children[row] > 0 ? 1 : 0;
      found_.joined_rows += children[row];
    }
    found_.child.matched_rows = found_.joined_rows;
  }

  void CountGroups(const keys::Groups& groups) {
    const std::span<const keys::Group> all = groups.all();
    std::vector<std::int64_t> parents(all.size());
    if (parent_is_unique_) {
      for (std::size_t i = 0; i < all.size(); ++i) {
        if (all[i].last < first_parent_) continue;
        parents[i] = 1;
        parent_fan_out_.Set(all[i].last - first_parent_, all[i].rows - 1);
      }
    } else {
      groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
        parents[group] += row >= first_parent_ ? 1 : 0;
      });
      groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
        row < first_parent_
            ? child_fan_out_.Set(row, parents[group])
            : parent_fan_out_.Set(row - first_parent_, all[group].rows - parents[group]);
      });
    }
    const std::scoped_lock lock(mutex_);
    for (std::size_t i = 0; i < all.size(); ++i) {
      const std::int64_t children = all[i].rows - parents[i];
      if (parents[i] == 0) {
        ++found_.orphan_keys;
        found_.orphan_rows += children;
      } else if (children > 0) {
        found_.child.matched_rows += children;
        found_.parent.matched_rows += parents[i];
        found_.joined_rows += children * parents[i];
      }
    }
  }

  void Finish(AuditSide& side, Table& table, const Columns& measures, const FanOut& fan_out) const {
    if (found_.joined_rows == side.matched_rows) return;
    side.factor = Ratio(found_.joined_rows, side.matched_rows);
    side.sums = SumsOf(table, measures, fan_out);
  }

  const Link& link_;
  const Context& context_;
  RowId first_parent_;
  FanOut child_fan_out_;
  FanOut parent_fan_out_;
  bool parent_is_unique_;
  std::mutex mutex_;
  AuditRelation found_;
};

}  // namespace

AuditRelation MeasureJoin(const Link& link) {
  const Columns child_measures = Measures(*link.child, link.child_columns);
  const Columns parent_measures = Measures(*link.parent, link.parent_columns);
  const std::string cache_key = link.child->CacheKey("join", link.child_columns) +
                                link.parent->CacheKey(" to", link.parent_columns) +
                                link.child->CacheKey(" adding", child_measures) +
                                link.parent->CacheKey(" and", parent_measures);
  AuditRelation relation = link.child->job().cache.GetOrCompute(cache_key, [&] {
    try {
      return JoinCounter(link).Run(child_measures, parent_measures);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUsage && error.kind() != ErrorKind::kBadInput) throw;
      return AuditRelation{.error = error.what()};
    }
  });
  link.child->job().CloseEarliest();
  relation.child.table = link.child->report.name;
  relation.child.columns = link.child_columns;
  relation.parent.table = link.parent->report.name;
  relation.parent.columns = link.parent_columns;
  return relation;
}

}  // namespace lakekey::audit
