// The choice of an overload, as chapter 10 of PostgreSQL's manual describes it.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/postgres/common_type.h"
#include "sql/postgres/functions/overloads.h"

namespace lakekey::sql::postgres {
namespace {

using Types = std::vector<Type>;

// An overload that takes the call's number and names of arguments.
struct Candidate {
  const Overload* overload;
  std::vector<std::size_t> positions;  // For each argument, its parameter.
  Types types;                         // For each argument.
};

using Candidates = std::vector<Candidate>;

bool NamesOperator(std::string_view name) { return !IsLetter(name[0]) && name[0] != '_'; }

bool IsUnknownType(const Type& type) { return type.Is(Kind::kUnknown); }

bool IsOfElementFamily(const Type& type) { return type.Is(Kind::kAnyElement, Kind::kAnyArray); }

bool IsOfCompatibleFamily(const Type& type) {
  return type.Is(Kind::kAnyCompatible, Kind::kAnyCompatibleArray);
}

bool StandsForArray(const Type& type) {
  return type.Is(Kind::kAnyArray) || type.Is(Kind::kAnyCompatibleArray);
}

bool IsPreferredType(const Type& type) { return !type.is_array && type.info().is_preferred; }

std::optional<Candidate> Arranged(const Overload& overload, const Call& call) {
  const std::vector<FormalParameter>& parameters = overload.parameters;
  if ((call.size() > parameters.size() && (!overload.is_variadic || call.is_variadic)) ||
      (call.is_variadic && !overload.is_variadic) ||
      call.is_within_group != ((overload.function->flags & kOrderedSet) != 0)) {
    return std::nullopt;
  }
  Candidate candidate{&overload};
  std::vector<bool> is_given(parameters.size());
  for (std::size_t i = 0; i < call.size(); ++i) {
    std::size_t at = std::min(i, parameters.size() - 1);
    if (!call.arg_names.empty() && !call.arg_names[i].empty()) {
      at = std::ranges::find(parameters, call.arg_names[i], &FormalParameter::name) -
           parameters.begin();
      if (at == parameters.size() || is_given[at]) return std::nullopt;
    }
    is_given[at] = true;
    candidate.positions.push_back(at);
    candidate.types.push_back(parameters[at].type);
  }
  for (std::size_t at = 0; at < parameters.size(); ++at) {
    if (!is_given[at] && !parameters[at].default_text) return std::nullopt;
  }
  if (call.is_variadic) {
    Type& last = candidate.types.back();
    last = last.Is(Kind::kAny)      ? Kind::kAny
           : last.kind > Kind::kAny ? Kind::kAnyArray
                                    : last.Array();
  }
  return candidate;
}

// What the polymorphic parameters stand for: an element's type for each of the two families.
struct Bindings {
  Type element;
  Type compatible;
};

std::optional<Bindings> BindPolymorphic(const Types& declared, const Types& actual) {
  Bindings bindings;
  Types compatibles;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (declared[i].kind < Kind::kAnyElement || IsUnknownType(actual[i])) continue;
    const bool has_elements = actual[i].HasElements();
    if (StandsForArray(declared[i]) ? !has_elements
                                    : has_elements && declared[i].Is(Kind::kAnyNonArray)) {
      return std::nullopt;
    }
    const Type type = StandsForArray(declared[i]) ? actual[i].Element() : actual[i];
    if (IsOfCompatibleFamily(declared[i])) {
      compatibles.push_back(type);
    } else if (IsUnknownType(bindings.element)) {
      bindings.element = type.WithModifier(-1);
    } else if (!bindings.element.SameAs(type)) {
      return std::nullopt;
    }
  }
  const std::optional<Type> common = FindCommonType(compatibles);
  if (!common) return std::nullopt;
  bindings.compatible = *common;
  return bindings;
}

bool Accepts(const Candidate& candidate, const Types& actual) {
  bool is_polymorphic = false;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const Type& declared = candidate.types[i];
    is_polymorphic |= declared.kind > Kind::kAny;
    if (declared.kind < Kind::kAny && !CanCast(actual[i], declared, CastContext::kImplicit)) {
      return false;
    }
  }
  return !is_polymorphic || BindPolymorphic(candidate.types, actual);
}

// Keeps the candidates with the most known arguments for which `test` holds.
void KeepBest(Candidates& candidates, const Types& actual, bool (*test)(const Type&, const Type&)) {
  const auto score = [&](const Candidate& candidate) {
    int count = 0;
    for (std::size_t i = 0; i < actual.size(); ++i) {
      count += static_cast<int>(!IsUnknownType(actual[i]) && test(candidate.types[i], actual[i]));
    }
    return count;
  };
  const int best = std::ranges::max(Map(candidates, score));
  std::erase_if(candidates, [&](const Candidate& candidate) { return score(candidate) < best; });
}

// An unknown argument is a string if any candidate takes one, or else of the one category that all
// take. Its category's preferred type goes first.
void ChooseCategories(Candidates& candidates, const Types& actual) {
  Candidates kept = candidates;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!IsUnknownType(actual[i])) continue;
    const auto category_of = [&](const Candidate& one) { return one.types[i].category(); };
    const char category = Contains(candidates, 'S', category_of) ? 'S' : category_of(candidates[0]);
    const auto differs = [&](const Candidate& one) { return category_of(one) != category; };
    if (category != 'S' && std::ranges::any_of(candidates, differs)) return;
    const auto is_best = [&](const Candidate& one) {
      return !differs(one) && IsPreferredType(one.types[i]);
    };
    const bool has_preferred = std::ranges::any_of(candidates, is_best);
    std::erase_if(kept,
                  [&](const auto& one) { return has_preferred ? !is_best(one) : differs(one); });
  }
  if (!kept.empty()) candidates = std::move(kept);
}

// If the known arguments have one type, the unknown ones may have it too.
void AssumeOneType(Candidates& candidates, const Types& actual) {
  const auto known = std::ranges::find_if_not(actual, IsUnknownType);
  const auto agrees = [&](const Type& type) { return IsUnknownType(type) || type.SameAs(*known); };
  if (known == actual.end() || !std::ranges::all_of(actual, agrees)) return;
  const Types same(actual.size(), *known);
  const auto refuses = [&](const Candidate& candidate) { return !Accepts(candidate, same); };
  if (std::ranges::count_if(candidates, refuses) + 1 == std::ssize(candidates)) {
    std::erase_if(candidates, refuses);
  }
}

std::string Signature(const Call& call) {
  const std::vector<std::string> types =
      Map(call.args, [](const Value& arg) { return Spelling(arg.type); });
  if (!NamesOperator(call.name)) return Str("{}({})", call.name, Join(types));
  return Str("{}{} {}", types.size() > 1 ? types[0] + " " : "", call.name, types.back());
}

[[noreturn]] void ThrowNoOverload(const Call& call, bool is_ambiguous) {
  const char* problem = is_ambiguous ? "is not unique" : "does not exist";
  if (call.name.starts_with('[')) {
    throw PgError(PgError::kTypeMismatch, Str("cannot subscript type {} with {}",
                                              Spelling(call[0].type), Spelling(call[1].type)));
  }
  throw PgError(is_ambiguous ? "42725" : PgError::kUndefinedFunction,
                NamesOperator(call.name) ? Str("operator {}: {}", problem, Signature(call))
                                         : Str("function {} {}", Signature(call), problem),
                "cast the arguments to the types that it takes");
}

Candidate Choose(const Call& call) {
  const std::vector<Overload>& overloads = OverloadsOf(call.name, call.environment);
  if (overloads.empty()) {
    Refuse(Str("{} {}", NamesOperator(call.name) ? "operator" : "function", Signature(call)));
  }
  const Types actual = Map(call.args, &Value::type);
  Types exact = actual;
  if (NamesOperator(call.name) && exact.size() == 2) {
    if (IsUnknownType(exact[0])) exact[0] = exact[1];
    if (IsUnknownType(exact[1])) exact[1] = exact[0];
  }
  const auto is_same = [](const Type& a, const Type& b) { return a.SameAs(b); };
  Candidates candidates;
  for (const Overload& overload : overloads) {
    std::optional<Candidate> candidate = Arranged(overload, call);
    if (!candidate) continue;
    if (!overload.is_variadic && std::ranges::equal(candidate->types, exact, is_same)) {
      return std::move(*candidate);
    }
    if (!Accepts(*candidate, actual)) continue;
    const auto twin = std::ranges::find_if(candidates, [&](const Candidate& other) {
      return std::ranges::equal(other.types, candidate->types, is_same);
    });
    if (twin == candidates.end()) {
      candidates.push_back(std::move(*candidate));
    } else if (twin->overload->is_variadic) {
      *twin = std::move(*candidate);
    }
  }
  if (candidates.empty()) ThrowNoOverload(call, false);
  KeepBest(candidates, actual, is_same);
  KeepBest(candidates, actual, [](const Type& declared, const Type& given) {
    return declared.SameAs(given) ||
           (IsPreferredType(declared) && declared.category() == given.category());
  });
  if (candidates.size() > 1) ChooseCategories(candidates, actual);
  if (candidates.size() > 1) AssumeOneType(candidates, actual);
  if (candidates.size() > 1) ThrowNoOverload(call, true);
  return std::move(candidates[0]);
}

void CastArguments(const Candidate& chosen, Call& call) {
  Environment& environment = call.environment;
  const Function& function = *chosen.overload->function;
  const bool keeps_scale = (function.flags & kKeepsScale) != 0;
  const Bindings bindings = *BindPolymorphic(chosen.types, Map(call.args, &Value::type));
  std::vector<Value*> elements;
  std::vector<Value*> compatibles;
  for (std::size_t i = 0; i < call.size(); ++i) {
    Value& arg = call.args[i];
    const Type& declared = chosen.types[i];
    if (declared.Is(Kind::kAny)) {
      arg.parameter = 0;  // This gives it no type.
      if (!keeps_scale) arg = SelfContained(arg, environment);
    } else if (declared.kind < Kind::kAny) {
      if (!arg.type.SameAs(declared)) arg = Cast(arg, declared, environment);
      if (function.build == nullptr) arg = AsNumericText(arg, environment);
    } else {
      const Type& bound = IsOfElementFamily(declared) ? bindings.element : bindings.compatible;
      if (IsUnknownType(bound)) {
        throw PgError(PgError::kTypeMismatch,
                      "could not determine polymorphic type because input has type unknown");
      }
      const bool is_array = StandsForArray(declared);
      const bool fits = is_array ? arg.type.HasElements() && arg.type.Element().SameAs(bound)
                                 : arg.type.SameAs(bound);
      if (!fits) arg = Cast(arg, is_array ? bound.Array() : bound, environment);
      (IsOfElementFamily(declared) ? elements : compatibles).push_back(&arg);
    }
  }
  HoldAlike(elements, keeps_scale, environment);
  HoldAlike(compatibles, keeps_scale, environment);
}

// Puts the arguments in the order of the parameters, with the defaults.
void CompleteArguments(const Candidate& chosen, Call& call) {
  const std::vector<FormalParameter>& parameters = chosen.overload->parameters;
  if (call.arg_names.empty() && call.size() >= parameters.size()) return;
  Values args(parameters.size());
  for (std::size_t i = 0; i < call.size(); ++i) args[chosen.positions[i]] = std::move(call.args[i]);
  for (std::size_t at = 0; at < args.size(); ++at) {
    if (!args[at].sql.empty()) continue;
    args[at] = Input(*parameters[at].default_text, parameters[at].type, call.environment);
    if (chosen.overload->function->build == nullptr) {
      args[at] = AsNumericText(args[at], call.environment);
    }
  }
  call.args = std::move(args);
  call.arg_names.clear();
}

void SpreadVariadic(const Function& function, Call& call) {
  if (!call.args.back().type.HasElements()) {
    throw PgError(PgError::kTypeMismatch, "VARIADIC argument must be an array");
  }
  if (const std::optional<Values> parts = call.args.back().parts; parts && !parts->empty()) {
    call.args.pop_back();
    call.args.insert(call.args.end(), parts->begin(), parts->end());
    call.is_variadic = false;
  } else if ((function.flags & kTakesArray) == 0) {
    Refuse(Str("VARIADIC with a computed array in {}", call.name), "list the arguments");
  }
}

}  // namespace

const Function& Resolve(Call& call) {
  const Candidate chosen = Choose(call);
  const Function& function = *chosen.overload->function;
  if (function.build == nullptr && function.pattern.empty()) {
    Refuse(Str("{} {}", NamesOperator(call.name) ? "operator" : "function", Signature(call)));
  }
  CastArguments(chosen, call);
  CompleteArguments(chosen, call);
  if (call.is_variadic) SpreadVariadic(function, call);
  for (std::size_t i = 0; call.is_within_group && i < call.order.size(); ++i) {
    call.order[i].value = call[call.size() - call.order.size() + i];
  }
  return function;
}

}  // namespace lakekey::sql::postgres
