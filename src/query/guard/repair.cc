#include <algorithm>

#include "base/ranges.h"
#include "query/guard/findings.h"
#include "query/guard/stand_ins.h"
#include "sql/duckdb/parser.h"
#include "sql/stand_ins.h"

// Symmetric aggregates: a group's distinct pairs of identity and value hold each value once.
namespace lakekey::query {
namespace {

// The list of a group's values, with each once for its identity. Rows with no identity give NULL or
// 0.
Node ValuesOnce(Prober& prober, const Node& call, const Node& identity, const Node& value) {
  sql::Connection& connection = prober.connection();
  const Node pairs = OverSameRows(
      call, "list", sql::Fill(connection, "{'id': _1, 'v': _2}", {identity, value}), true);
  return sql::Fill(connection, "list_transform(_1, lambda once: struct_extract(once, 'v'))",
                   {pairs});
}

Node RepairSum(Prober& prober, BlockRows& rows, const Aggregate& aggregate) {
  const Node& call = *aggregate.call;
  const Place& at = aggregate.grouping->place;
  const bool is_one = aggregate.terms.size() == 1;
  Node total;
  for (const Term& term : aggregate.terms) {
    if (!term.is_exact) return {};
    const auto repeated = std::ranges::find_if(aggregate.measures, [&](const Measure& measure) {
      return measure.term == &term && measure.is_repeated;
    });
    const Node value = is_one ? call[0] : ValueOf(rows, at, term);
    Node sum = OverSameRows(call, "sum", value, false);
    if (repeated != aggregate.measures.end()) {
      const Node identity = IdentityOf(prober, rows, at, repeated->grain);
      sum = sql::MakeCall("list_sum", {ValuesOnce(prober, call, identity, value)});
    }
    if (is_one) return sum;
    sum = sql::MakeNode(NodeKind::kCoalesce, {std::move(sum), sql::MakeInteger(0)});
    std::vector<Node> operands = {std::move(sum)};
    if (total) operands.insert(operands.begin(), total);
    total = total || term.is_negative ? MakeOperator(term.is_negative ? "-" : "+", operands)
                                      : operands[0];
  }
  // A sum of no values is NULL.
  return OnlyIf(sql::MakeNode(NodeKind::kIsNotNull, {OverSameRows(call, "max", call[0], false)}),
                total);
}

// Whether the argument can have a value in rows that lack its grain, as coalesce(x, 0) has.
bool MayOutliveItsGrain(const Model& model, const Aggregate& aggregate) {
  const Node& call = *aggregate.call;
  const auto may_be_absent = [&](const Measure& measure) {
    return measure.is_repeated &&
           measure.grain.Anchor().IsOptionalIn(*aggregate.grouping->place.block);
  };
  if (call.operands.empty() || !call.names.empty() ||
      std::ranges::none_of(aggregate.measures, may_be_absent)) {
    return false;
  }
  const std::function<bool(const Node&)> has_default = [&](const Node& part) {
    const auto use = model.ColumnIn(part);
    if (use && use->relation->kind == Relation::Kind::kSelect) {
      return sql::AnyExpression(use->relation->items[use->column], has_default);
    }
    // A default of 0 adds nothing to a sum, but a sum around it may.
    if (!call.Calls(sql::Trait::kAdds))
      return part.kind == NodeKind::kCoalesce || part.kind == NodeKind::kCase;
    const std::string_view name = sql::PlainName(part.name);
    return part.IsCall() && (name == "+" || name == "-" || name == "greatest" || name == "least") &&
           std::ranges::any_of(part.operands,
                               [&](auto& one) { return model.ColumnsOf(one).empty(); });
  };
  return sql::AnyExpression(call[0], has_default);
}

}  // namespace

Node RepairAggregate(Prober& prober, BlockRows& rows, const Aggregate& aggregate) {
  const Node& call = *aggregate.call;
  if (MayOutliveItsGrain(prober.model(), aggregate)) return {};
  if (call.Calls(sql::Trait::kAdds)) return AddingAs(call, RepairSum(prober, rows, aggregate));
  // The 0 of coalesce(x, 0) goes with the row of x.
  const bool has_default = aggregate.terms.size() == 2 && aggregate.terms[1].signature == "0" &&
                           call[0].kind == NodeKind::kCoalesce;
  const Measure& measure = *std::ranges::find_if(aggregate.measures, &Measure::is_repeated);
  if (aggregate.terms.size() != 1 && (!has_default || measure.term != aggregate.terms.data()))
    return {};
  const Place& at = aggregate.grouping->place;
  const Node identity = IdentityOf(prober, rows, at, measure.grain);
  if (call.operands.empty() && call.Calls(sql::Trait::kCounts))
    return OverSameRows(call, "count", identity, true);
  if (call.Calls(sql::Trait::kCounts)) {
    const Node test = call.Calls(sql::Trait::kCountsCondition)
                          ? call[0]
                          : sql::MakeNode(NodeKind::kIsNotNull, {call[0]});
    return OverSameRows(call, "count", OnlyIf(test, identity), true);
  }
  // A list has no room for an order, or for a second column.
  if (call.operands.empty() || !call.All(Part::kOrder).empty() ||
      std::any_of(call.operands.begin() + 1, call.operands.end(),
                  [&](const Node& more) { return !prober.model().ColumnsOf(more).empty(); })) {
    return {};
  }
  Node once = sql::MakeCall("list_aggregate", call.operands);
  once[0] = ValuesOnce(prober, call, identity, call[0]);
  once.operands.insert(once.operands.begin() + 1, sql::MakeString(call.name));
  return once;
}

}  // namespace lakekey::query
