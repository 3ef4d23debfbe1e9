#include "query/guard/grain.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/key_guess.h"
#include "query/guard/column_names.h"
#include "query/guard/functional_dependencies.h"
#include "sql/stand_ins.h"

namespace lakekey::query {
namespace {

using Kind = Relation::Kind;
using OperandRole = Operand::Role;

// Beyond this many, terms are merged. That loses conditions, and so can only refuse more.
constexpr std::size_t kMaxTerms = 64;
constexpr std::size_t kMaxSignatureBytes = 500;

bool CallsAny(const Node& expression, index::WordList functions) {
  return expression.IsCall() && Contains(functions, sql::PlainName(expression.name));
}

Place OutputOf(const Relation& block) {
  return {&block, block.is_grouped ? Stage::kGroups : Stage::kJoined};
}

bool IsConstantTerm(const Term& term) { return term.factors.empty(); }

bool HasFactor(const Terms& terms, bool Factor::* flag) {
  return std::ranges::any_of(
      terms, [&](const Term& term) { return std::ranges::any_of(term.factors, flag); });
}

bool AreReferences(const Terms& terms) {
  return HasFactor(terms, &Factor::is_reference) &&
         std::ranges::all_of(terms, [](const Term& term) {
           return std::ranges::all_of(term.factors, &Factor::is_reference);
         });
}

void Append(Terms& terms, Terms more) { std::ranges::move(more, std::back_inserter(terms)); }

void AddNew(Relations& all, const Relations& more) {
  for (const Relation* relation : more) {
    if (!Contains(all, relation)) all.push_back(relation);
  }
}

Terms OneTerm(Factor factor, std::string signature) {
  return {{.factors = {std::move(factor)}, .signature = std::move(signature)}};
}

// Gives `term` the factors of another, which is added to it or else multiplied with it.
void MergeFactors(Term& term, const Term& other, bool is_added) {
  for (const Factor& factor : other.factors) {
    const auto same = std::ranges::find(term.factors, factor.grain, &Factor::grain);
    if (same == term.factors.end()) {
      term.factors.push_back(factor);
      continue;
    }
    same->is_amount |= factor.is_amount;
    same->is_running |= factor.is_running;
    same->is_weight |= factor.is_weight;
    same->is_reference &= factor.is_reference;
    same->is_count &= factor.is_count;
    if (!is_added) same->subtotals.clear();
    for (const Node* call : factor.subtotals) {
      if (is_added && !Contains(same->subtotals, call)) same->subtotals.push_back(call);
    }
  }
}

bool HaveSameGrain(const Term& a, const Term& b) {
  return a.branches == b.branches && a.constant_at == b.constant_at &&
         std::ranges::is_permutation(a.factors, b.factors, {}, &Factor::grain, &Factor::grain);
}

// Leaves one term of each grain. One that has absorbed another has no operands.
void MergeAlike(Terms& terms) {
  Terms merged;
  for (Term& term : terms) {
    const auto same = std::ranges::find_if(merged, std::bind_front(HaveSameGrain, std::cref(term)));
    if (same == merged.end()) {
      merged.push_back(std::move(term));
      continue;
    }
    MergeFactors(*same, term, true);
    if (same->signature != term.signature || same->is_negative != term.is_negative) {
      same->signature += (term.is_negative ? "-" : "+") + term.signature;
    }
    if (!term.share) same->share.reset();
    same->operands.clear();
    same->is_exact = false;
  }
  terms = std::move(merged);
}

Terms Multiply(const Terms& lefts, const Terms& rights) {
  Terms products;
  for (const Term& left : lefts) {
    for (const Term& right : rights) {
      if (std::ranges::any_of(left.branches, [&](const Relation* ours) {
            return std::ranges::any_of(right.branches,
                                       [&](auto* theirs) { return AreExclusive(*ours, *theirs); });
          })) {
        continue;
      }
      Term& product = products.emplace_back(left);
      MergeFactors(product, right, false);
      std::ranges::copy(right.operands, std::back_inserter(product.operands));
      AddNew(product.branches, right.branches);
      if (!IsConstantTerm(product)) {
        product.constant_at = {};
      } else if (left.constant_at.block->Contains(*right.constant_at.block)) {
        product.constant_at = right.constant_at;
      }
      // A product of two totals is no total of either's rows.
      if (std::ranges::count_if(product.factors, &Factor::is_amount) > 1) {
        for (Factor& factor : product.factors) factor.subtotals.clear();
      }
      if (right.share) product.share = right.share;
      product.signature = Str("({}*{})", left.signature, right.signature);
      product.is_negative ^= right.is_negative;
      product.is_exact &= right.is_exact;
    }
  }
  if (products.size() <= std::max({kMaxTerms, lefts.size(), rights.size()})) return products;
  Term all{.constant_at = products[0].constant_at, .is_exact = false};
  for (const Term& product : products) MergeFactors(all, product, false);
  if (!IsConstantTerm(all)) all.constant_at = {};
  return {all};
}

// The terms of a value that is made of both. Constants and missing values add nothing to it.
Terms Combine(Terms a, Terms b) {
  const auto has_columns = [](const Terms& terms) {
    return !std::ranges::all_of(terms, IsConstantTerm);
  };
  if (has_columns(a) && has_columns(b)) return Multiply(a, b);
  return has_columns(b) || a.empty() ? std::move(b) : std::move(a);
}

// The terms' operands no longer make their values, so the whole expression stands in for them.
void ForgetValues(Terms& terms) {
  for (Term& term : terms) {
    std::erase_if(term.operands,
                  [](const Operand& one) { return one.role <= OperandRole::kDivides; });
    term.is_exact = false;
  }
}

// Of a sum's terms, that of the first table, which no other has looked up. Amounts are left out.
Terms LeadingTerm(Terms terms) {
  std::erase_if(terms, IsConstantTerm);
  if (terms.size() < 2) return {};
  const Term lead = std::ranges::min(
      terms, {}, [](const Term& term) { return term.factors[0].grain.Anchor().id; });
  const Factor& factor = lead.factors[0];
  return lead.factors.size() > 1 || factor.is_amount || factor.is_reference ? Terms() : Terms{lead};
}

// The 0 of an ELSE adds nothing to a sum, but it moves an average.
Terms ZeroOfElse(const Node& value, const Place& place) {
  const Node& otherwise = value.Get(Part::kElse);
  if (otherwise.kind != NodeKind::kInteger || otherwise.number != 0) return {};
  const auto unless = [&](const Node& when) {
    return Operand{place, &when.Get(Part::kCondition), OperandRole::kUnlessTrue};
  };
  return {{.operands = Map(value.operands, unless), .constant_at = place, .signature = "0"}};
}

void AddCondition(Terms& terms, const Operand& condition) {
  for (Term& term : terms) term.operands.insert(term.operands.begin(), condition);
}

Terms Negated(Terms terms) {
  for (Term& term : terms) term.is_negative = !term.is_negative;
  return terms;
}

bool IsCorrelatedByEqualities(const Model& model, const Relation& inner) {
  std::size_t equated = 0;
  for (const Relation& block : model.relations()) {
    if (block.where.empty() || !inner.Contains(block)) continue;
    for (const Node& test : block.where) {
      if (!test.IsEquality()) continue;
      equated += std::ranges::count_if(model.ColumnsOf(test), [&](const ColumnUse& use) {
        return !inner.Contains(*use.relation);
      });
    }
  }
  return equated >= inner.outer.size();
}

// The x of {'a': x}.a, which is how a field of a whole row is bound. Otherwise null.
const Node* PackedField(const Node& expression) {
  const bool extracts = expression.Is(NodeKind::kField, NodeKind::kListOperator) ||
                        expression.Calls("struct_extract");
  if (!extracts || expression.operands.size() != 2 || !expression[0].Calls("struct_pack"))
    return nullptr;
  for (const Node& field : expression[0].operands) {
    if (EqualsIgnoreCase(field.alias, expression[1].text)) return &field;
  }
  return nullptr;
}

// The call of a block that would pass its rows on but for one unnest. Otherwise null.
const Node* OnlyUnnest(const Relation& block) {
  if (!block.has_unnest || block.is_grouped || block.is_distinct) return nullptr;
  std::vector<const Node*> calls = block.ExpressionNodes();
  std::erase_if(calls, [](const Node* part) { return !sql::IsUnnest(*part); });
  return calls.size() == 1 ? calls[0] : nullptr;
}

bool MayRepeatRows(const Relation& block) {
  const Relations leaves = JoinedLeaves(block);
  return leaves.size() > 1 || (leaves.size() == 1 && leaves[0]->ref != nullptr &&
                               !leaves[0]->ref->subset->RepeatedEvidentKey().empty());
}

// The relations nearest to `block` that go by this name.
Relations FindSources(const Relation& block, const std::string& name) {
  Relations found;
  for (const auto label : {&Relation::alias, &Relation::name}) {
    for (const Relation* source : block.Sources()) {
      if (EqualsIgnoreCase(source->*label, name)) found.push_back(source);
    }
    if (!found.empty()) return found;
  }
  for (const Relation* source : block.Sources()) AddNew(found, FindSources(*source, name));
  return found;
}

}  // namespace

Grain GrainTracer::RowsOf(const Relation& relation) {
  Grain grain{.rows = {&relation}};
  // A lateral source has rows of its own for each of the rows that it uses.
  for (const Node& outer : relation.outer) {
    const ColumnUse use = *model_.ColumnIn(outer);
    const Terms& terms = OfColumn(*use.relation, use.column, Reading::kWhole);
    const bool is_plain =
        terms.size() == 1 && terms[0].factors.size() == 1 && terms[0].factors[0].grain.IsTableRow();
    AddNew(grain.rows, is_plain ? terms[0].factors[0].grain.rows : RowsOf(*use.relation).rows);
  }
  return grain;
}

Terms GrainTracer::OfOwnRows(const Relation& relation) {
  return OneTerm({RowsOf(relation)}, Str("r{}", relation.id));
}

Terms GrainTracer::OfRows(const Place& place) {
  if (place.IsGrouped() || !place.block->from) return OfOwnRows(*place.block);
  Terms terms;
  for (const Relation* source : place.block->Sources()) {
    Terms own = OfSourceRows(*source);
    if (source->IsOptional() && own.size() > 1) {
      // The rows that lack the source are in none of its branches.
      own.assign(1, {});
      for (const Relation* leaf : Leaves(*source)) own[0].factors.push_back({RowsOf(*leaf)});
    }
    terms = terms.empty() ? std::move(own) : Multiply(terms, own);
  }
  return terms;
}

Terms GrainTracer::OfSourceRows(const Relation& source) {
  // An unnest in the select list joins the elements to the rows, as one in FROM does.
  if (const Node* unnest = OnlyUnnest(source); unnest && MayRepeatRows(source)) {
    const Place joined{&source, Stage::kJoined};
    return Multiply(OfRows(joined), OfElements(*unnest, joined));
  }
  if (!source.PassesRows()) return OfOwnRows(source);
  if (source.kind == Kind::kSelect) return OfRows({&source, Stage::kJoined});
  Terms terms;
  for (const Relation* branch : source.parts) {
    for (Term& term : OfSourceRows(*branch)) {
      terms.emplace_back(std::move(term)).branches.push_back(branch);
    }
  }
  return terms;
}

const Terms& GrainTracer::OfColumn(const Relation& relation, int column, Reading reading) {
  const std::tuple key(&relation, column, reading);
  if (const auto known = columns_.find(key); known != columns_.end()) return known->second;
  if (relation.kind != Kind::kTable && relation.kind != Kind::kOpaque) {
    return columns_[key] = OfQueryColumn(relation, column, reading);
  }
  Factor factor{RowsOf(relation), ColumnUse{&relation, column}};
  std::string name = relation.columns[column];
  std::string signature = Str("r{}.{}", relation.id, column);
  if (const TableRef* ref = relation.ref) {
    name = ref->table->columns()[column];
    signature = Str("{}.{}", ref->subset->View(), column);
    factor.is_reference = arrow::is_temporal(ref->table->schema()->field(column)->type()->id());
  }
  factor.is_amount = IsAmount(model_, {&relation, column});
  factor.is_reference |= !factor.is_amount && IsInstantName(name);
  factor.is_weight = !factor.is_amount && IsWeightName(name);
  return columns_[key] = OneTerm(std::move(factor), std::move(signature));
}

Terms GrainTracer::OfQueryColumn(const Relation& query, int column, Reading reading) {
  if (query.is_recursive) return OfRecursiveColumn(query, column, reading);
  Terms terms;
  if (query.kind == Kind::kSelect) {
    terms = Trace(query.items[column], OutputOf(query), reading);
  } else if (query.kind == Kind::kComparison) {
    terms = OfColumn(*query.parts[0], column, reading);
  } else {
    for (const Relation* branch : query.parts) {
      for (const Term& term : OfColumn(*branch, column, reading)) {
        terms.emplace_back(term).branches.push_back(branch);
      }
    }
  }
  if (query.PassesRows()) return terms;
  // Where rows are merged, a value is the merged row's, unless it is an amount from further down.
  const bool merges = query.is_distinct || query.is_grouped;
  for (Term& term : terms) {
    const bool is_amount = std::ranges::any_of(term.factors, &Factor::is_amount);
    const bool is_own =
        Contains(term.factors, &query, [](auto& one) { return &one.grain.Anchor(); });
    const bool keeps_grain =
        query.group_sets.size() <= 1 && (is_amount || reading == Reading::kSum);
    if (!IsConstantTerm(term) && (!merges || is_own || keeps_grain)) continue;
    Factor factor = IsConstantTerm(term) ? Factor() : term.factors[0];
    factor.grain = RowsOf(query);
    factor.subtotals.clear();
    term = {.factors = {std::move(factor)},
            .signature = Str("r{}.{}", query.id, column),
            .is_exact = false};
  }
  return terms;
}

// A value keeps its grain if each round reads it from a table, or passes it on as it is. One that
// is computed along the path belongs to the path.
Terms GrainTracer::OfRecursiveColumn(const Relation& query, int column, Reading reading) {
  Terms terms = OfColumn(*query.parts[0], column, reading);
  const Terms& step = OfColumn(*query.parts[1], column, reading);
  const Relation* carrier = nullptr;
  if (step.size() == 1 && step[0].factors.size() == 1) {
    const Relation& source = step[0].factors[0].grain.Anchor();
    if (source.recursion == &query && step[0].signature == Str("r{}.{}", source.id, column)) {
      carrier = &source;
    }
  }
  if (carrier == nullptr) Append(terms, step);
  for (Term& term : terms) {
    if (term.factors.size() != 1 || !term.factors[0].grain.IsTableRow()) return OfOwnRows(query);
    term = {.factors = term.factors, .signature = term.signature, .is_exact = false};
    term.factors[0].grain.carrier = carrier;
  }
  const bool is_merged =
      query.is_distinct && reading == Reading::kWhole && !HasFactor(terms, &Factor::is_amount);
  return is_merged ? OfOwnRows(query) : terms;
}

Terms GrainTracer::Trace(const Node& expression, const Place& place, Reading reading) {
  Terms terms = Split(expression, place, reading);
  const bool is_one =
      std::ranges::all_of(terms, [&](auto& one) { return HaveSameGrain(one, terms[0]); });
  if (is_one || terms.size() > kMaxTerms) MergeAlike(terms);
  for (Term& term : terms) {
    if (term.signature.size() > kMaxSignatureBytes) {
      term.signature = Str("#{}", std::hash<std::string>()(term.signature));
    }
    if (is_one) {
      std::erase_if(term.operands,
                    [](const Operand& one) { return one.role <= OperandRole::kDivides; });
      if (std::exchange(term.is_negative, false)) term.signature.insert(0, "-");
      term.is_exact = true;
    }
    if (!Contains(term.operands, OperandRole::kTimes, &Operand::role)) {
      term.operands.push_back({place, &expression});
    }
  }
  return terms;
}

Terms GrainTracer::Split(const Node& expression, const Place& place, Reading reading) {
  if (const auto use = model_.ColumnIn(expression)) {
    Terms terms = OfColumn(*use->relation, use->column, reading);
    if (expression.names.size() == 2) return terms;
    ForgetValues(terms);
    for (Term& term : terms) term.signature += Join(std::span(expression.names).subspan(2));
    return terms;
  }
  const bool is_zero = expression.kind == NodeKind::kInteger && expression.number == 0;
  if (is_zero || expression.kind == NodeKind::kNull || expression.Calls("error")) return {};
  if (expression.kind == NodeKind::kInteger) {
    return {{.constant_at = place, .signature = std::to_string(expression.number)}};
  }
  if (sql::IsCondition(expression)) {
    Terms terms = {{.constant_at = place, .signature = "1"}};
    if (reading == Reading::kSum) AddCondition(terms, {place, &expression, OperandRole::kIfTrue});
    return terms;
  }
  if (const Relation* inner = model_.AsSubquery(expression)) return OfSubquery(*inner, place);
  if (expression.kind == NodeKind::kWindow) return OfWindow(expression, place, reading);
  if (sql::IsAggregate(expression)) return OfGroups(expression, place, reading);
  if (const Node* field = PackedField(expression)) return Trace(*field, place, reading);
  if (sql::IsUnnest(expression)) return OfElements(expression, place);
  if (expression.kind == NodeKind::kCase || expression.kind == NodeKind::kCoalesce) {
    return OfAlternatives(expression, place, reading);
  }
  const std::size_t arity = expression.operands.size();
  if (expression.kind == NodeKind::kCast || (arity > 0 && expression.Calls(sql::Trait::kRounds)) ||
      (arity == 1 && expression.Calls("+"))) {
    return Trace(expression[0], place, reading);
  }
  if (arity == 1 && CallsAny(expression, {"-"}))
    return Negated(Trace(expression[0], place, reading));
  if (arity == 2 && expression.Calls("nullif")) {
    Terms terms = Trace(expression[0], place, reading);
    AddCondition(terms, {place, &expression, OperandRole::kUnlessNull});
    return terms;
  }
  if (arity == 2 && CallsAny(expression, {"+", "-", "add", "subtract"})) {
    return OfSum(expression, place, reading);
  }
  if (arity == 2 && CallsAny(expression, {"*", "multiply"})) {
    return Multiply(Trace(expression[0], place, reading), Trace(expression[1], place, reading));
  }
  if (arity >= 2 && CallsAny(expression, {"/", "//", "divide"})) {
    return OfQuotient(expression, place, reading);
  }
  Terms terms = OfFunction(expression, place);
  if (reading == Reading::kSum && CallsAny(expression, {"abs", "greatest", "least"})) {
    for (const Node& one : expression.operands)
      Append(terms, LeadingTerm(Trace(one, place, reading)));
    ForgetValues(terms);
  }
  return terms;
}

Terms GrainTracer::OfAlternatives(const Node& expression, const Place& place, Reading reading) {
  const bool is_case = expression.kind == NodeKind::kCase;
  Terms terms = is_case ? Trace(expression.Get(Part::kElse), place, reading) : Terms();
  for (const Node& operand : std::views::reverse(expression.operands)) {
    const Node& test = is_case ? operand.Get(Part::kCondition) : operand;
    AddCondition(terms, {place, &test, is_case ? OperandRole::kUnlessTrue : OperandRole::kIfNull});
    Terms chosen = Trace(is_case ? operand[0] : operand, place, reading);
    AddCondition(chosen, {place, &test, is_case ? OperandRole::kIfTrue : OperandRole::kUnlessNull});
    Append(chosen, std::move(terms));
    terms = std::move(chosen);
  }
  return terms;
}

Terms GrainTracer::OfSum(const Node& sum, const Place& place, Reading reading) {
  const Terms left = Trace(sum[0], place, reading);
  Terms right = Trace(sum[1], place, reading);
  const bool subtracts = CallsAny(sum, {"-", "subtract"});
  if (subtracts) right = Negated(std::move(right));
  Terms terms = left;
  Append(terms, right);
  if (std::ranges::all_of(terms, IsConstantTerm)) return terms;
  // A constant beside a column is part of that column's value.
  if (std::erase_if(terms, IsConstantTerm) > 0) {
    for (Term& term : terms) term.is_exact = false;
  }
  const bool is_deviation = subtracts && (AreReferences(left) || AreReferences(right));
  if (reading == Reading::kWhole || is_deviation) {
    std::erase_if(terms, [&](const Term& term) {
      return reading == Reading::kSum ? std::ranges::all_of(term.factors, &Factor::is_reference)
                                      : std::ranges::none_of(term.factors, &Factor::is_amount);
    });
    Append(terms, Combine(left, right));
    ForgetValues(terms);
  }
  AddCondition(terms, {place, &sum, OperandRole::kUnlessNull});
  return terms;
}

Terms GrainTracer::OfQuotient(const Node& quotient, const Place& place, Reading reading) {
  const Terms dividends = Trace(quotient[0], place, reading);
  const bool divides_amount = HasFactor(dividends, &Factor::is_amount);
  Terms divisors = Trace(quotient[1], place, Reading::kWhole);
  const Operand divisor{place, &quotient[1], OperandRole::kDivides};
  if (divisors.size() > 1 || !CallsAny(quotient, {"/"})) ForgetValues(divisors);
  for (Term& term : divisors) {
    if (divisors.size() == 1) term.operands = {divisor};
    if (term.factors.size() == 1 && term.factors[0].is_count) term.share = divisor;
    term.signature.insert(0, "/");
    for (Factor& factor : term.factors)
      factor = {factor.grain, factor.column,
                divides_amount && factor.is_amount && factor.grain.IsTableRow()};
  }
  return Multiply(dividends, divisors);
}

Terms GrainTracer::OfFunction(const Node& call, const Place& place) {
  Terms terms;
  sql::ForEachSubexpression(call, [&](const Node& argument) {
    terms = Combine(std::move(terms), Trace(argument, place, Reading::kWhole));
  });
  if (terms.empty()) return {{.constant_at = place, .signature = prober_.Print(call)}};
  ForgetValues(terms);
  for (Term& term : terms) {
    term.signature = Str("{}({})", call.name, term.signature);
    for (Factor& factor : term.factors) factor.is_count = false;
  }
  return terms;
}

bool GrainTracer::KeysDetermine(const Relation& block, const Grain& grain) {
  if (block.group_sets.size() != 1 || (grain.place.block != nullptr && !grain.rows.empty()))
    return false;
  const Relation& source = grain.Anchor();
  const auto is_grouped_by = [&](const Node& key) {
    const auto origin = model_.Origin(key);
    return origin && Contains(block.groups, origin, [&](auto& one) { return model_.Origin(one); });
  };
  if (grain.place.block != nullptr && std::ranges::all_of(grain.keys, is_grouped_by)) return true;
  const auto is_own_key = [&](const Node& key) {
    const auto base = model_.Origin(key);
    return base && base->relation == &source &&
           index::MatchName(source.ref->table->short_name(),
                            source.ref->table->columns()[base->column]) ==
               index::NameMatch::kCertain;
  };
  return std::ranges::any_of(block.groups, is_own_key) ||
         FunctionalDependencies(prober_, Evidence::kAnyUnique)
             .Determines({.known = {{&block, block.groups}}}, block, source);
}

// The greatest of some amounts is one of them, and may be an amount that was stored many times.
bool GrainTracer::IsReference(const Node& call, const Place& place) {
  return call.Calls(sql::Trait::kRepeatSensitive) || call.operands.empty() ||
         AreReferences(Trace(call[0], place, Reading::kWhole));
}

Terms GrainTracer::OfGroups(const Node& aggregate, const Place& place, Reading reading) {
  const Relation& block = *place.block;
  // max(o.total), grouped by o.id, is still a value of one order.
  if (sql::PicksValue(aggregate) && !aggregate.operands.empty()) {
    Terms terms = Trace(aggregate[0], {&block, Stage::kJoined}, reading);
    if (terms.size() == 1 && terms[0].factors.size() == 1 && !terms[0].factors[0].is_running &&
        KeysDetermine(block, terms[0].factors[0].grain)) {
      return terms;
    }
  }
  Terms terms = OfOwnRows(block);
  Factor& factor = terms[0].factors[0];
  // The groups of a lateral subquery are the same for all rows that look up the same values.
  if (!block.outer.empty() && block.group_sets.size() <= 1 &&
      IsCorrelatedByEqualities(model_, block)) {
    factor.grain = {.place = place, .keys = block.outer};
    std::ranges::copy(block.groups, std::back_inserter(factor.grain.keys));
  }
  factor.is_count = aggregate.Calls(sql::Trait::kCounts);
  factor.is_amount = factor.is_count || aggregate.Calls(sql::Trait::kAdds);
  factor.is_reference = !factor.is_amount && IsReference(aggregate, {&block, Stage::kJoined});
  // Distinct values that two groups share are not the same rows, unless one group is a subtotal.
  if (factor.is_amount && (!aggregate.is_distinct || block.group_sets.size() > 1)) {
    factor.subtotals = {&aggregate};
    terms[0].signature = kSubtotalMark;
  }
  return terms;
}

Terms GrainTracer::OfWindow(const Node& window, const Place& place, Reading reading) {
  const bool is_count = window.Calls(sql::Trait::kCounts);
  const bool is_total = is_count || window.Calls(sql::Trait::kAdds);
  const bool is_of_partition =
      window.Calls(sql::Trait::kRepeatSensitive) || window.Calls(sql::Trait::kPicksValue) ||
      window.Calls("first_value") || window.Calls("last_value") || window.Calls("nth_value");
  // Running totals overlap within their partition. What else moves with the row is the row's.
  const bool moves =
      window.is_framed && !window.Calls("first_value") && (!is_total || reading != Reading::kSum);
  if (!is_of_partition || moves) {
    Terms terms = OfRows(place);
    ForgetValues(terms);
    return terms;
  }
  const bool is_subtotal = is_total && !window.is_framed && !window.is_distinct;
  return OneTerm({.grain = {.place = place, .keys = window.All(Part::kPartitions)},
                  .is_amount = is_total,
                  .is_reference = !is_total && IsReference(window, place),
                  .is_count = is_count,
                  .is_running = window.is_framed && is_total,
                  .subtotals = is_subtotal ? std::vector{&window} : std::vector<const Node*>()},
                 Str("w{}", place.block->id));
}

// A subquery that looks its rows up by equalities has one value for each value that it looks up.
Terms GrainTracer::OfSubquery(const Relation& inner, const Place& place) {
  const Terms& values = OfColumn(inner, 0, Reading::kSum);
  if (!IsCorrelatedByEqualities(model_, inner)) {
    Terms terms;
    for (const Node& outer : inner.outer) {
      terms = Combine(std::move(terms), Trace(outer, place, Reading::kWhole));
    }
    ForgetValues(terms);
    for (Term& term : terms) term.signature = Str("r{}", inner.id);
    return terms;
  }
  return OneTerm({.grain = {.place = place, .keys = inner.outer},
                  .is_amount = HasFactor(values, &Factor::is_amount),
                  .is_reference = AreReferences(values),
                  .is_count = HasFactor(values, &Factor::is_count)},
                 Str("r{}", inner.id));
}

Terms GrainTracer::OfElements(const Node& unnest, const Place& place) {
  if (!unnest.Calls(sql::Trait::kUnnests) || unnest.operands.size() != 1 || place.IsGrouped()) {
    return OfOwnRows(*place.block);
  }
  const Terms lists = Trace(unnest[0], place, Reading::kWhole);
  if (lists.size() != 1 || IsConstantTerm(lists[0])) return OfOwnRows(*place.block);
  Grain grain{.place = place,
              .keys = {sql::MakeCall("generate_subscripts", {unnest[0], sql::MakeInteger(1)})}};
  for (const Factor& factor : lists[0].factors) {
    if (factor.grain.place.block != nullptr) return OfOwnRows(*place.block);
    AddNew(grain.rows, factor.grain.rows);
  }
  return OneTerm({std::move(grain)}, Str("r{}", place.block->id));
}

Terms GrainTracer::OfStatedGrain(const Place& place, const std::vector<std::string>& stated) {
  std::vector<Grain> grains(1);
  for (const std::string& name : stated) {
    const Relations found = FindSources(*place.block, name);
    const bool is_ambiguous = found.size() > 1 && !AreExclusive(*found[0], *found[1]);
    if (found.empty() || is_ambiguous) {
      throw Error(ErrorKind::kUsage,
                  Str("the grain comment names {}, which is {} of the aggregate's tables", name,
                      is_ambiguous ? "more than one" : "none"),
                  Str("give the alias of a table or a subquery: {}",
                      Join(Map(place.block->Sources(), &Relation::alias))));
    }
    for (const Grain& grain : std::exchange(grains, {})) {
      for (const Relation* source : found) {
        if (!grain.rows.empty() && AreExclusive(grain.Anchor(), *source)) continue;
        AddNew(grains.emplace_back(grain).rows, RowsOf(*source).rows);
      }
    }
  }
  return Map(grains, [](const Grain& grain) {
    return Term{.factors = {{.grain = grain, .is_amount = true}},
                .signature = Str("r{}", grain.Anchor().id)};
  });
}

Terms GrainTracer::OfAggregate(const Node& call, const Place& place,
                               const std::vector<std::string>& stated) {
  const bool is_summed = call.Calls(sql::Trait::kAdds) || call.Calls(sql::Trait::kCountsCondition);
  std::vector<const Node*> arguments = Map(call.operands, [](const Node& one) { return &one; });
  // percentile_cont(0.5) WITHIN GROUP (ORDER BY x) takes x.
  if (call.kind == NodeKind::kCall && (call.name.starts_with("quantile") || call.name == "mode")) {
    for (const Node& order : call.All(Part::kOrder)) arguments.insert(arguments.begin(), &order[0]);
  }
  Terms traced;
  if (!stated.empty()) {
    traced = OfStatedGrain(place, stated);
    for (Term& term : traced) {
      if (!arguments.empty()) term.operands = {{place, arguments[0]}};
    }
  } else if (!call.Calls(sql::Trait::kCountsCondition) && !call.is_distinct) {
    for (const Node* argument : arguments) {
      traced =
          Combine(traced, Trace(*argument, place, is_summed ? Reading::kSum : Reading::kWhole));
    }
    if (traced.empty() && call.Calls(sql::Trait::kAdds)) return {};
    if (!is_summed && !traced.empty()) Append(traced, ZeroOfElse(*arguments[0], place));
    if (arguments.size() > 1 && traced.size() > 1) ForgetValues(traced);
    if (arguments.size() > 1 && traced.size() == 1) traced[0].operands = {{place, arguments[0]}};
  }
  if (traced.empty()) {
    traced = {{.constant_at = place, .signature = "1"}};
    if (!arguments.empty()) traced[0].operands = {{place, arguments[0]}};
  }
  if (call.Calls(sql::Trait::kCollectsNulls)) {
    ForgetValues(traced);
  } else if (traced.size() > 1 || arguments.size() > 1) {
    if (!arguments.empty()) AddCondition(traced, {place, arguments[0], OperandRole::kUnlessNull});
  }
  if (const Node& filter = call.Get(Part::kCondition)) {
    AddCondition(traced, {place, &filter, OperandRole::kIfTrue});
  }

  Terms terms;
  const auto is_outside = [&](const Relation* relation) {
    return !place.block->Contains(*relation);
  };
  for (Term& term : traced) {
    // What a correlated subquery takes from outside is constant within it.
    std::erase_if(term.factors, [&](const Factor& one) { return is_outside(&one.grain.Anchor()); });
    std::erase_if(term.operands, [&](const Operand& one) { return is_outside(one.place.block); });
    std::erase_if(term.branches, is_outside);
    term.is_summed = is_summed;
    term.is_stated = !stated.empty();
    if (!IsConstantTerm(term)) {
      terms.push_back(std::move(term));
      continue;
    }
    if (term.constant_at.block == nullptr || is_outside(term.constant_at.block)) {
      term.constant_at = place;
    }
    for (Term& rows : OfRows(term.constant_at)) {
      Term& counted = terms.emplace_back(term);
      counted.factors = std::move(rows.factors);
      AddNew(counted.branches, rows.branches);
    }
  }
  for (Term& term : terms) {
    for (Factor& factor : term.factors) std::erase_if(factor.grain.rows, is_outside);
  }
  return terms;
}

Relations Leaves(const Relation& relation) {
  return relation.PassesRows() ? JoinedLeaves(relation) : Relations{&relation};
}

Relations JoinedLeaves(const Relation& block) {
  Relations found;
  for (const Relation* source : block.Sources()) AddNew(found, Leaves(*source));
  return found;
}

bool AreExclusive(const Relation& a, const Relation& b) {
  const Relation* common = &a;
  while (!common->Contains(b)) common = common->parent;
  return common->kind == Relation::Kind::kUnion && common != &a && common != &b;
}

}  // namespace lakekey::query
