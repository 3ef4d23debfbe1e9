// Arrays of one dimension, which DuckDB holds as lists.

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/ranges.h"
#include "sql/postgres/functions/text_functions.h"
#include "sql/postgres/texts/arrays.h"

namespace lakekey::sql::postgres {
namespace {

Value FirstIndex(const Value& array) { return IntValue(array.type.FirstIndex()); }

Value ArrayInput(std::string_view text, const Type& type, Environment& environment) {
  Type element = type.Element();
  Values elements = Map(ReadArray(text), [&](const std::optional<std::string>& item) {
    return item ? Input(*item, element, environment) : Null(element);
  });
  if (element.Is(Kind::kNumeric) && !elements.empty()) {
    UnifySelfContained(elements, "ARRAY", environment);
    element = elements.front().type.WithModifier(type.modifier);
  }
  Value array = ArrayOf(element, std::move(elements));
  array.literal = text;
  return array;
}

Value ArrayFromText(const Value& text, const Type& type, Environment& environment) {
  return Each(Splice(Type(Kind::kText).Array(), "pg_array_in($1)", {text}), [&](const Value& item) {
    return SelfContained(Cast(item, type.Element(), environment), environment);
  });
}

Value ArrayToText(const Value& array, Environment& environment) {
  return Splice(Kind::kText, "pg_array_out($1, $2)",
                {ElementTexts(array, environment), FirstIndex(array)});
}

void RequireStartAtOne(const Call& call) {
  for (const Value& arg : call.args) {
    if (arg.type.HasElements() && arg.type.FirstIndex() == 0) {
      Refuse(Str("{} with an array that starts at 0", call.name), "take a slice of it: [0:]");
    }
  }
}

// An empty array has no dimensions, but an empty vector has one.
Value DimensionLength(const Value& array, const Value& dimension) {
  Value length = Splice(Kind::kInt4,
                        array.type.FirstIndex() == 1 ? "CAST(nullif(len($1), 0) AS INTEGER)"
                                                     : "CAST(len($1) AS INTEGER)",
                        {array});
  if (dimension.literal == "1") return length;
  return Splice(Kind::kInt4, "(CASE WHEN $2 = 1 THEN $1 END)", {length, dimension});
}

Value ArrayShape(Call& call) {
  const Values operands = {DimensionLength(call[0], call.size() > 1 ? call[1] : IntValue(1)),
                           FirstIndex(call[0])};
  if (call.name == "array_length") return operands[0];
  if (call.name == "array_upper") return Splice(Kind::kInt4, "($1 + $2 - 1)", operands);
  if (call.name == "array_dims") {
    return Splice(Kind::kText, "('[$2:' || ($1 + $2 - 1) || ']')", operands);
  }
  return Splice(Kind::kInt4, "(CASE WHEN $1 IS NOT NULL THEN $2 END)",
                {operands[0], call.name == "array_ndims" ? IntValue(1) : operands[1]});
}

Value GenerateSubscripts(Call& call) {
  const Values operands = {DimensionLength(call[0], call[1]), FirstIndex(call[0]), call[2]};
  if (call[2].literal == "f") {
    return Splice(Kind::kInt4, "CAST(range($2, $1 + $2) AS INTEGER[])", operands);
  }
  return Fill(Kind::kInt4,
              "CAST(CASE WHEN $3 THEN range($1 + $2 - 1, $2 - 1, -1) "
              "WHEN NOT $3 THEN range($2, $1 + $2) END AS INTEGER[])",
              operands);
}

// DuckDB counts a negative index from the end.
Value ArrayElement(Call& call) {
  const bool is_plain = call[1].literal && !call[1].literal->starts_with('-');
  return Splice(call[0].type.Element(),
                is_plain ? "list_extract($1, $2)" : "list_extract($1, greatest($2, 0))", call.args);
}

Value ArraySlice(Call& call) {
  return Fill(call[0].type.Element().Array(),
              "list_slice($1, CASE WHEN $2 < 1 THEN 1 ELSE $2 END, "
              "CASE WHEN $3 < 0 THEN 0 ELSE $3 END)",
              call.args);
}

Value ArrayRows(Call& call) { return {.sql = call[0].sql, .type = call[0].type.Element()}; }

// A NULL array counts as an empty one, unless both are.
Value ArrayConcat(Call& call) {
  RequireStartAtOne(call);
  const Values arrays = Map(call.args, [](const Value& arg) {
    return arg.type.is_array ? arg : ArrayOf(arg.type, {arg});
  });
  const bool is_never_null = arrays[0].parts || arrays[1].parts;
  return Fill(arrays[0].type,
              is_never_null ? "list_concat($1, $2)"
                            : "(CASE WHEN $1 IS NULL THEN $2 ELSE list_concat($1, $2) END)",
              arrays);
}

// Only the SQL of the result has a meaning.
Value ElementKeys(const Value& array) {
  return Each(array, [](const Value& element) { return Value{Key(element), element.type}; });
}

// A NULL element is in no array, whereas list_has_all skips it. Comparing the two conditions is
// "the first and not the second", but NULL if either is.
Value ArrayContainment(Call& call) {
  if (!call[0].type.SameAs(call[1].type)) {
    throw PgError(PgError::kUndefinedFunction,
                  Str("operator does not exist: {} {} {}", Spelling(call[0].type), call.name,
                      Spelling(call[1].type)));
  }
  if (call.name == "<@") std::swap(call.args[0], call.args[1]);
  return Fill(Kind::kBool,
              call.name == "&&" ? "list_has_any($1, $2)"
                                : "(list_has_all($1, $2) > (list_count($2) < len($2)))",
              Map(call.args, ElementKeys));
}

Value IsSameElement(const Value& a, const Value& b, Environment& environment) {
  const std::vector<std::string> keys = Keys({a, b}, environment);
  return {.sql = Str("({} IS NOT DISTINCT FROM {})", keys[0], keys[1]), .type = Kind::kBool};
}

// For each element, whether it is `wanted`.
Value ElementMatches(const Value& array, const Value& wanted, Environment& environment) {
  return Each(array, {wanted}, [&](const Value& element, const Values& others) {
    return IsSameElement(element, others[0], environment);
  });
}

Value ArrayPosition(Call& call) {
  const Value first = FirstIndex(call[0]);
  const Values operands = {ElementMatches(call[0], call[1], call.environment), first,
                           call.size() > 2 ? call[2] : first};
  return call.name == "array_position"
             ? Splice(Kind::kInt4, "pg_first_true_position($1, $2, $3)", operands)
             : Splice(Type(Kind::kInt4).Array(), "pg_true_positions($1, $2)", operands);
}

Value ArrayRemove(Call& call) {
  RequireStartAtOne(call);
  return Let(call.args, 2, [&](const Values& args) {
    const Value kept = Each(args[0], {args[1]}, [&](const Value& element, const Values& others) {
      return Splice(Kind::kBool, "(NOT $1)", {IsSameElement(element, others[0], call.environment)});
    });
    return Splice(args[0].type, "list_where($1, $2)", {args[0], kept});
  });
}

Value ArrayReplace(Call& call) {
  RequireStartAtOne(call);
  return Each(call[0], {call[1], call[2]}, [&](const Value& element, const Values& others) {
    return Splice(element.type, "(CASE WHEN $1 THEN $2 ELSE $3 END)",
                  {IsSameElement(element, others[0], call.environment), others[1], element});
  });
}

Value ArrayReverse(Call& call) {
  RequireStartAtOne(call);
  return Splice(call[0].type, "list_reverse($1)", call.args);
}

Value ArrayTrim(Call& call) {
  RequireStartAtOne(call);
  return Fill(call[0].type, "list_slice($1, 1, pg_length_after_trim(len($1), $2))", call.args);
}

Value SortedArray(const Value& array, bool is_descending, bool nulls_first) {
  const std::string order =
      Str("'{}', 'NULLS {}'", is_descending ? "DESC" : "ASC", nulls_first ? "FIRST" : "LAST");
  if (ElementKeys(array).sql == array.sql) {
    return Splice(array.type, "list_sort($1, $2)", {array, Verbatim(order)});
  }
  return Let({array}, 2, [&](const Values& bound) {
    return Splice(array.type, "list_select($1, list_grade_up($2, $3))",
                  {bound[0], ElementKeys(bound[0]), Verbatim(order)});
  });
}

Value ArraySort(Call& call) {
  RequireStartAtOne(call);
  if (call.HasNull()) return Null(call[0].type);
  if (!call[1].literal || !call.args.back().literal) Refuse("array_sort with a computed direction");
  return SortedArray(call[0], call[1].literal == "t", call.args.back().literal == "t");
}

// Keeps one of each run of elements whose keys are equal.
Value WithoutRepeats(const Value& sorted) {
  if (ElementKeys(sorted).sql == sorted.sql) return sorted;
  return Let({sorted}, 3, [&](const Values& bound) {
    return Splice(sorted.type,
                  "list_where($1, list_transform(list_zip($2, list_concat([NULL], $2), true), "
                  "lambda pair, place: place = 1 OR pair[1] IS DISTINCT FROM pair[2]))",
                  {bound[0], ElementKeys(bound[0])});
  });
}

Value ArrayAgg(Call& call) { return Collected(call, call[0]); }

Value ArrayToString(Call& call) {
  return Splice(Kind::kText, "pg_array_to_string($1, $2, $3)",
                {ElementTexts(call[0], call.environment), call[1],
                 call.size() > 2 ? call[2] : Null(Kind::kText)});
}

Value ArrayFill(Call& call) {
  return Splice(call[0].type.Array(), "repeat($1, pg_filled_length($2))",
                {ArrayOf(call[0].type, {call[0]}), call[1]});
}

constexpr auto kArrayFunctions = std::to_array<Function>({
    {"[]", "anyarray, int4", ArrayElement},
    {"[:]", "anyarray, int4, int4", ArraySlice},
    {"|| array_cat", "anycompatiblearray, anycompatiblearray", ArrayConcat},
    {"|| array_append", "anycompatiblearray, anycompatible", ArrayConcat},
    {"|| array_prepend", "anycompatible, anycompatiblearray", ArrayConcat},
    {"@> <@ &&", "anyarray, anyarray", ArrayContainment},

    {"cardinality", "anyarray", "int4", "CAST(len($1) AS INTEGER)"},
    {"array_length array_lower array_upper", "anyarray, int4", ArrayShape},
    {"array_ndims array_dims", "anyarray", ArrayShape},
    {"array_position array_positions", "anycompatiblearray, anycompatible", ArrayPosition},
    {"array_position", "anycompatiblearray, anycompatible, int4", ArrayPosition},
    {"array_remove", "anycompatiblearray, anycompatible", ArrayRemove},
    {"array_replace", "anycompatiblearray, anycompatible, anycompatible", ArrayReplace},
    {"array_reverse", "anyarray", ArrayReverse},
    {"array_sort", "array anyarray, descending bool=false", ArraySort},
    {"array_sort", "array anyarray, descending bool, nulls_first bool", ArraySort},
    {"trim_array", "anyarray, int4", ArrayTrim},
    {"array_fill", "anyelement, int4[]", ArrayFill},
    {"array_fill", "anyelement, int4[], int4[]"},
    {"array_shuffle", "anyarray"},
    {"array_sample", "anyarray, int4"},
    {"array_to_string", "anyarray, text", ArrayToString},
    {"array_to_string", "anyarray, text, text", ArrayToString},

    {"unnest", "anyarray", ArrayRows, kSet},
    {"generate_subscripts", "anyarray, int4, bool=false", GenerateSubscripts, kSet},
    {"array_agg", "anynonarray", ArrayAgg, kAggregate},
    {"array_agg", "anyarray", ArrayAgg, kAggregate},
});

}  // namespace

Value ElementTexts(const Value& array, Environment& environment) {
  return Each(array, [&](const Value& element) { return Output(element, environment); });
}

// Postgres finds distinct values by sorting them, and queries rely on that order. DuckDB tells
// values apart that only look different, such as 1.0 and 1.00, so those go after the sort.
Value Collected(const Call& call, const Value& value) {
  const Type type = value.type.Array();
  if (!call.is_distinct) return call.Aggregate(type, "array_agg", {value});
  const SortKey order = call.order.empty() ? SortKey{} : call.order.front();
  Call unordered = call;
  unordered.order.clear();
  const Value all = unordered.Aggregate(type, "array_agg", {{value.sql, Kind::kText}});
  return WithoutRepeats(SortedArray(all, order.is_descending, order.nulls_first));
}

const Conversions& ArrayConversions() {
  static constexpr Conversions kConversions{
      .input = ArrayInput, .from_text = ArrayFromText, .to_text = ArrayToText};
  return kConversions;
}

std::span<const Function> ArrayFunctions() { return kArrayFunctions; }

}  // namespace lakekey::sql::postgres
