#include "query/guard/frames.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "base/error.h"

namespace lakekey::query {

bool AreFramesClear(Prober& prober, const Aggregate& aggregate, const Measure& measure) {
  if (aggregate.call == nullptr || !aggregate.call->is_framed) return false;
  const Place& place = aggregate.grouping->place;
  BlockRows rows = aggregate.grouping->Rows();
  const Node test = Contributes(prober, rows, place, measure);
  const Node id = OnlyIf(test, IdentityOf(prober, rows, place, measure.grain));
  const std::string all = rows.Add(OverSameRows(*aggregate.call, "count", id, false));
  const std::string different = rows.Add(OverSameRows(*aggregate.call, "count", id, true));
  return prober.Count(rows, {{Str("count_if({} > {})", all, different)}})[0] == 0;
}

bool AreRunningTotalsDisjoint(Prober& prober, const Grouping& grouping, const Measure& measure,
                              const Aggregate& window) {
  // Each frame's values are listed. Frames that are larger than this in all are taken to overlap.
  constexpr std::int64_t kMaxFramedRows = 20'000'000;
  const Place& place = window.grouping->place;
  BlockRows all{place};
  const std::string size = all.Add(OverSameRows(*window.call, "count", sql::MakeInteger(1), false));
  if (prober.Count(all, {{Str("sum({})", size)}})[0] > kMaxFramedRows) return false;
  return std::ranges::all_of(window.measures, [&](const Measure& added) {
    BlockRows rows = grouping.Rows();
    const Node value = OnlyIf(Contributes(prober, rows, place, added),
                              IdentityOf(prober, rows, place, added.grain));
    const Node framed =
        rows.Lift({place, OverSameRows(*window.call, "list", value, false)}, grouping.place);
    const std::string id = rows.Add(sql::MakeCall(
        "unnest", {OnlyIf(Contributes(prober, rows, grouping.place, measure), framed)}));
    return prober.Count(rows, {{Str("count({0}) - count(DISTINCT {0})", id)},
                               "true",
                               grouping.AddKeys(rows)})[0] == 0;
  });
}

}  // namespace lakekey::query
