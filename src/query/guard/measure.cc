#include "query/guard/measure.h"

#include <algorithm>
#include <ranges>

#include "base/ranges.h"
#include "query/guard/copies.h"
#include "sql/duckdb/parser.h"

namespace lakekey::query {
namespace {

Node MakeCase(Node test, Node value, Node otherwise) {
  Node when = sql::MakeNode(NodeKind::kWhen, {std::move(value)});
  when.Set(Part::kCondition, std::move(test));
  Node choice = sql::MakeNode(NodeKind::kCase, {std::move(when)});
  choice.Set(Part::kElse, std::move(otherwise));
  return choice;
}

Node IsNotNull(Node value) { return sql::MakeNode(NodeKind::kIsNotNull, {std::move(value)}); }

// The operands of one place as one expression, so that each is evaluated only where the query's own
// conditions let it be.
Node ValueAt(const Term& term, const Place& place) {
  using Role = Operand::Role;
  Node value;
  for (const Role role : {Role::kTimes, Role::kDivides}) {
    for (const Operand& operand : term.operands) {
      if (operand.place != place || operand.role != role) continue;
      Node next = sql::Aliased(*operand.value, "");
      if (!value && role == Role::kDivides) value = sql::MakeInteger(1);
      value = value ? MakeOperator(role == Role::kTimes ? "*" : "/", {value, next}) : next;
    }
  }
  if (!value) value = sql::MakeInteger(1);
  for (const Operand& operand : std::views::reverse(term.operands)) {
    if (operand.place != place || operand.role <= Role::kDivides) continue;
    Node test = operand.role >= Role::kIfNull ? IsNotNull(*operand.value) : *operand.value;
    const bool is_kept = operand.role == Role::kIfTrue || operand.role == Role::kUnlessNull;
    value = is_kept ? OnlyIf(std::move(test), std::move(value))
                    : MakeCase(std::move(test), {NodeKind::kNull}, std::move(value));
  }
  return value;
}

std::vector<Node> ValuesByPlace(BlockRows& rows, const Place& at, const Term& term,
                                const Relations& left_out) {
  std::vector<Place> places;
  for (const Operand& operand : term.operands) {
    const auto holds_it = [&](const Relation* branch) {
      return branch->Contains(*operand.place.block);
    };
    if (!Contains(places, operand.place) && std::ranges::none_of(left_out, holds_it)) {
      places.push_back(operand.place);
    }
  }
  return Map(places,
             [&](const Place& place) { return rows.Lift({place, ValueAt(term, place)}, at); });
}

bool IsMergedIn(const Relation& relation, const Relation& block) {
  const Relation& parent = *relation.parent;
  return &parent != &block &&
         (parent.is_distinct || parent.is_grouped || IsMergedIn(parent, block));
}

// NULL where a row has no row of the relation.
Node MarkOf(BlockRows& rows, const Place& at, const Relation& relation) {
  if (&relation == at.block) return sql::MakeInteger(1);
  if (relation.kind != Relation::Kind::kSelect) return rows.Lift({{&relation}}, at);
  return rows.Lift({{&relation}, sql::MakeInteger(1)}, at);
}

}  // namespace

std::vector<std::string> Grouping::AddKeys(BlockRows& rows) const {
  return Map(keys, [&](const Node& key) { return rows.Add(key); });
}

Node OnlyIf(Node test, Node value) {
  return MakeCase(std::move(test), std::move(value), {NodeKind::kNull});
}

Node OverSameRows(const Node& call, const char* function, Node argument, bool is_distinct) {
  Node other = sql::Aliased(call, "");
  other.name = function;
  other.operands = {std::move(argument)};
  other.is_distinct = is_distinct;
  other.names.clear();
  other.parts.erase(Part::kOrder);
  return other;
}

Node MakeOperator(const char* symbol, std::vector<Node> operands) {
  Node call = sql::MakeCall(symbol, std::move(operands));
  call.is_operator = true;
  return call;
}

Node IdentityOf(Prober& prober, BlockRows& rows, const Place& at, const Grain& grain) {
  std::vector<Node> parts = Map(grain.rows, [&](const Relation* relation) {
    return rows.Lift({.of = {relation}, .carrier = grain.carrier}, at);
  });
  if (parts.size() == 1 && grain.place.block == nullptr) return parts[0];
  Node mark = parts.empty() ? MarkOf(rows, at, grain.Anchor()) : parts[0];
  for (const Node& key : grain.keys) parts.push_back(rows.Lift({grain.place, key}, at));
  if (parts.empty()) return mark;
  return OnlyIf(IsNotNull(mark), sql::Fill(prober.connection(), "_1::VARCHAR",
                                           {sql::MakeCall("row", std::move(parts))}));
}

Node Contributes(Prober& prober, BlockRows& rows, const Place& at, const Measure& measure) {
  const Term& term = *measure.term;
  // A grain that is joined to a union is repeated by all of its branches together.
  Relations others = measure.grain == Grain() ? Relations() : term.branches;
  std::erase_if(others,
                [&](const Relation* branch) { return branch->Contains(measure.grain.Anchor()); });
  std::vector<Node> tests;
  for (Node& value : ValuesByPlace(rows, at, term, others)) {
    constexpr const char* kIsNotZero = "coalesce(TRY_CAST(_1 AS DOUBLE) <> 0, _1 IS NOT NULL)";
    tests.push_back(term.is_summed ? sql::Fill(prober.connection(), kIsNotZero, {value})
                                   : IsNotNull(std::move(value)));
  }
  for (const Relation* branch : measure.grain == Grain() ? term.branches : Relations()) {
    tests.push_back(IsNotNull(MarkOf(rows, at, *branch)));
  }
  for (const Relation* absent : measure.absent) {
    for (const Relation* copy : WithUnpivotedCopies(prober.model(), *absent)) {
      if (at.block->Contains(*copy))
        tests.push_back(sql::MakeNode(NodeKind::kIsNull, {MarkOf(rows, at, *copy)}));
    }
  }
  return sql::MakeAnd(std::move(tests));
}

Node ValueOf(BlockRows& rows, const Place& at, const Term& term) {
  Node product;
  for (Node& value : ValuesByPlace(rows, at, term, {})) {
    product = product ? MakeOperator("*", {product, value}) : std::move(value);
  }
  if (!product) product = sql::MakeInteger(1);
  // A row that was merged from several branches of a union belongs to the first of them.
  for (const Relation* branch : term.branches) {
    const Relation& first = *branch->parent->parts[0];
    if (branch == &first || !IsMergedIn(*branch, *at.block)) continue;
    product = OnlyIf(sql::MakeNode(NodeKind::kIsNull, {MarkOf(rows, at, first)}), product);
  }
  return product;
}

}  // namespace lakekey::query
