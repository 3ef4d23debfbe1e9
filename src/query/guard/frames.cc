#include "query/guard/frames.h"

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "query/guard/carriers.h"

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

bool AreRunningTotalsDisjoint(Prober& prober, const Grouping& grouping, const Measure& measure) {
  // Each frame's rows are listed. Frames that are larger than this in all are taken to overlap.
  constexpr std::int64_t kMaxFramedRows = 20'000'000;
  const Factor* factor = FactorAt(*measure.term, measure.grain);
  if (factor == nullptr || factor->running_total == nullptr) return false;
  const Node& window = *factor->running_total;
  const Place& place = measure.grain.place;
  BlockRows all{place};
  const std::string size = all.Add(OverSameRows(window, "count", sql::MakeInteger(1), false));
  if (prober.Count(all, {{Str("sum({})", size)}})[0] > kMaxFramedRows) return false;

  BlockRows rows = grouping.Rows();
  std::vector<Node> parts = place.block->groups;
  for (const Relation* leaf : place.IsGrouped() ? Relations() : JoinedLeaves(*place.block))
    parts.push_back(rows.Lift({{leaf}}, place));
  parts.push_back(sql::MakeInteger(1));
  const Node framed = OverSameRows(window, "list", sql::MakeCall("row", std::move(parts)), false);
  const Node listed = OnlyIf(Contributes(prober, rows, grouping.place, measure),
                             rows.Lift({place, framed}, grouping.place));
  const std::string id = rows.Add(sql::MakeCall("unnest", {listed}));
  return prober.Count(
             rows,
             {{Str("count(*) - count(DISTINCT {})", id)}, "true", grouping.AddKeys(rows)})[0] == 0;
}

}  // namespace lakekey::query
