#include "query/guard/allocation.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <iterator>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "query/guard/column_names.h"
#include "types/type_facts.h"

namespace lakekey::query {
namespace {

// Shares are often rounded, as three of 0.33 are.
constexpr double kShareTolerance = 0.011;

// Whether the shares of every value of `whole` pass a test, within each of the grouping's groups.
// `test` is SQL in which SHARES is their sum.
bool AllShares(Prober& prober, const Grouping& grouping, Measure measure, const Grain& whole,
               const ExtraColumn& share, const std::string& test) {
  BlockRows rows = grouping.Rows();
  measure.grain = {};
  const std::string sum = Str("sum({})", rows.Add(rows.Lift(share, grouping.place)));
  Counting counting{{Str("(NOT ({}))::INTEGER", ReplaceAll(test, "SHARES", sum))},
                    rows.Add(Contributes(prober, rows, grouping.place, measure)),
                    grouping.AddKeys(rows)};
  counting.group_by.push_back(rows.Add(IdentityOf(prober, rows, grouping.place, whole)));
  return prober.Count(rows, counting)[0] == 0;
}

}  // namespace

Grain CombinedGrain(const Term& term) {
  Grain all;
  for (const Factor& factor : term.factors)
    std::ranges::copy(factor.grain.rows, std::back_inserter(all.rows));
  return all;
}

bool HasComputedShares(const Term& term) {
  return term.factors.size() > 1 && std::ranges::any_of(term.factors, &Factor::is_weight) &&
         !std::ranges::all_of(term.factors, &Grain::IsTableRow, &Factor::grain);
}

bool IsShared(Prober& prober, const Grouping& grouping, const Measure& measure,
              const Grain& whole) {
  const std::optional<Operand>& share = measure.term->share;
  return share && grouping.place.block->Contains(*share->place.block) &&
         AllShares(prober, grouping, measure, whole,
                   {share->place, MakeOperator("/", {sql::MakeInteger(1), *share->value})},
                   "SHARES <= 1.000001");
}

bool IsAllocated(Prober& prober, const Grouping& grouping, const Measure& measure,
                 const Grains& candidates) {
  if (measure.term->factors.size() < 2 || measure.term->constant_at.block != nullptr) return false;
  return std::ranges::any_of(measure.term->factors, [&](const Factor& factor) {
    const auto whole =
        std::ranges::find_if(candidates, [&](const Grain& grain) { return grain != factor.grain; });
    if (whole == candidates.end() || factor.is_amount || !factor.column ||
        !factor.grain.IsTableRow() || factor.grain.carrier != nullptr) {
      return false;
    }
    const auto [table, column] = *factor.column;
    if (table->ref == nullptr) return false;
    const arrow::DataType& type = *table->ref->table->schema()->field(column)->type();
    const bool is_percent = IsPercentName(table->ref->table->columns()[column]);
    const bool is_named = is_percent || factor.is_weight;
    if (!types::IsNumber(type) || (arrow::is_integer(type.id()) && !is_named)) return false;
    const ExtraColumn share{{table}, MakeColumn(*table, column)};
    const std::string at_most = Str("SHARES <= {}", (is_percent ? 100 : 1) * (1 + kShareTolerance));
    const std::string exactly =
        Str("abs(SHARES - 1) <= {0} OR ({1} AND abs(SHARES / 100 - 1) <= {0})", kShareTolerance,
            is_named);
    const Grouping ungrouped{grouping.place, {}, grouping.filters};
    return (factor.is_weight && AllShares(prober, grouping, measure, *whole, share, at_most)) ||
           AllShares(prober, ungrouped, measure, *whole, share, exactly);
  });
}

}  // namespace lakekey::query
