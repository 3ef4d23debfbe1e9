#include <array>

#include "base/text.h"
#include "sql/spark/functions.h"

namespace lakekey::sql::spark {
namespace {

const Type& ElementOf(const Value& array) { return array.type.children[0]; }

Value ArrayOf(std::vector<Value> items, std::string_view where) {
  const Type type = Type::Array(Unify(items, where));
  const Value array{.sql = Str("list_value({})", JoinSql(items)), .type = type};
  return ElementOf(array).kind == Kind::kNull ? PlainCast(array, type) : array;
}

Value MapFromArrays(Call& call) {
  return Fill({Kind::kMap, {ElementOf(call[0]), ElementOf(call[1])}}, "map($1, $2)", call.args);
}

void RequirePairs(const Call& call) {
  if (call.size() % 2 == 0) return;
  ThrowUsage(Str("{} takes pairs of arguments", call.name), "give a value after each name or key");
}

Value MakeMap(Call& call) {
  RequirePairs(call);
  std::array<std::vector<Value>, 2> sides;
  for (std::size_t i = 0; i < call.size(); ++i) sides[i % 2].push_back(call[i]);
  call.args = {ArrayOf(sides[0], "map"), ArrayOf(sides[1], "map")};
  return MapFromArrays(call);
}

Value NamedStruct(Call& call) {
  RequirePairs(call);
  std::vector<std::string> names;
  std::vector<Value> fields;
  for (std::size_t i = 0; i < call.size(); i += 2) {
    names.push_back(LiteralText(call[i], "a field's name"));
    fields.push_back(call[i + 1]);
  }
  return StructOf(names, fields);
}

Value Element(Call& call) {
  const bool from_zero = call.name == "[]" || call.name == "get";
  const bool tries = call.name == "get" || call.name == "try_element_at";
  std::string pattern = "CASE WHEN $1 IS NULL OR $2 IS NULL THEN NULL ";
  pattern += from_zero ? "WHEN $2 >= 0 AND $2 < len($1) THEN list_extract($1, $2 + 1) "
                       : "WHEN $2 = 0 THEN error('the positions of element_at count from 1') "
                         "WHEN abs($2) <= len($1) THEN list_extract($1, $2) ";
  if (!tries) {
    pattern +=
        Str("ELSE error('an array of ' || len($1) || ' has no element ' || $2 || "
            "'; {} gives NULL instead') ",
            from_zero ? "get" : "try_element_at");
  }
  return Fill(ElementOf(call[0]), pattern + "END", call.args);
}

Value Entry(Call& call) {
  if (call.name == "[]") call.args[1] = Implicit(call[1], call[0].type.children[0], "a map's key");
  MatchElement(call);
  return Fill(call[0].type.children[1], "map_extract_value($1, $2)", call.args);
}

Value NamedField(Call& call) {
  const std::string& name = LiteralText(call[1], "a subscript of other than an array or a map");
  const std::optional<std::size_t> index = FindName(call[0].type.names, name);
  if (!index)
    ThrowUsage(Str("{} has no field {}", SparkName(call[0].type), name), "check its name");
  return FieldOf(call[0], *index);
}

Value Distinct(const Value& array) {
  RequireComparable(array.type, "a set of elements");
  return Fill(array.type, "list_filter($1, lambda @x, @i: list_position($1, @x) = @i)", {array});
}

Value Concatenated(Call& call) {
  const Type type = Unify(call.args, call.name);
  Value all = call[0];
  for (std::size_t i = 1; i < call.size(); ++i) all = Fill(type, "($1 || $2)", {all, call[i]});
  return PlainCast(all, type);
}

Value SetOperation(Call& call) {
  if (call.name == "array_union") return Distinct(Concatenated(call));
  const Type type = Unify(call.args, call.name);
  return Distinct(Fill(type,
                       Str("CASE WHEN $2 IS NOT NULL THEN "
                           "list_filter($1, lambda @x: list_position($2, @x) IS {}NULL) END",
                           call.name == "array_except" ? "" : "NOT "),
                       call.args));
}

Value Flatten(Call& call) {
  const Value& array = call[0];
  if (ElementOf(array).kind != Kind::kArray) {
    ThrowUsage(Str("flatten needs an array of arrays, not {}", SparkName(array.type)), "remove it");
  }
  return Fill(ElementOf(array), "CASE WHEN list_count($1) = len($1) THEN flatten($1) END", {array});
}

Value Sorted(Call& call) {
  const Value& array = call[0];
  const bool ascending = call.size() == 1 || LiteralFlag(call[1], "a direction");
  const bool nulls_first = ascending && call.name == "sort_array";
  const std::string order =
      Str("'{}', 'NULLS {}'", ascending ? "ASC" : "DESC", nulls_first ? "FIRST" : "LAST");
  if (!ElementOf(array).nested()) return Fill(array.type, Str("list_sort($1, {})", order), {array});
  return Let(array, [&](const Value& once) {
    return Fill(once.type, Str("list_select($1, list_grade_up($2, {}))", order),
                {once, Each(once, Orderable)});
  });
}

Value ExtremeElement(Call& call) {
  const Value ascending = FlagValue(call.name == "array_min");
  Call sorting{.name = "array_sort", .args = {call[0], ascending}};
  return Fill(ElementOf(call[0]), "list_extract($1, 1)", {Sorted(sorting)});
}

Value Joined(Call& call) {
  Value texts = Implicit(call[0], Type::Array(Kind::kString), "array_join");
  texts =
      call.size() == 2
          ? Fill(texts.type, "list_filter($1, lambda @x: @x IS NOT NULL)", {texts})
          : UnlessNull(call[2], Fill(texts.type, "list_transform($1, lambda @x: coalesce(@x, $2))",
                                     {texts, call[2]}));
  return Fill(Kind::kString,
              "CASE WHEN $2 IS NULL THEN NULL WHEN len($1) = 0 THEN '' "
              "ELSE list_reduce($1, lambda @a, @b: @a || $2 || @b) END",
              {texts, call[1]});
}

Value Sequence(Call& call) {
  const bool dates = call[0].type.kind == Kind::kDate && call[1].type.kind == Kind::kDate &&
                     (call.size() == 2 || call[2].type.kind == Kind::kDays);
  for (std::size_t i = 0; dates && i < call.size(); ++i) {
    call.args[i] = Fill(Kind::kInt, "CAST(epoch_us($1) // 86400000000 AS INTEGER)", {call[i]});
  }
  const Type type = Unify(call.args, "sequence");
  if (!type.integral()) {
    Refuse(Str("a sequence of {}", SparkName(type)), "use whole numbers, or dates and whole days");
  }
  const Value step = call.Or(2, Fill(type, "CASE WHEN $1 <= $2 THEN 1 ELSE -1 END", call.args));
  Value numbers = PlainCast(
      Fill({},
           "CASE WHEN $3 IS NULL THEN NULL WHEN $1 = $2 THEN [$1] WHEN ($1 < $2 AND $3 <= 0) OR "
           "($1 > $2 AND $3 >= 0) THEN error('the step of this sequence leads away from its end') "
           "ELSE generate_series($1, $2, $3) END",
           {call[0], call[1], step}),
      Type::Array(type));
  if (!dates) return numbers;
  return Each(numbers, [](const Value& day) {
    return Fill(Kind::kDate, "(DATE '1970-01-01' + $1)", {day});
  });
}

Value OfMap(Call& call) {
  const std::vector<Type>& parts = call[0].type.children;
  const Type element = call.name == "map_entries" ? Type(Kind::kStruct, parts, {"key", "value"})
                                                  : parts[call.name == "map_keys" ? 0 : 1];
  return Fill(Type::Array(element), call.name + "($1)", call.args);
}

constexpr auto kCollectionFunctions = std::to_array<Function>({
    {"array", "?x+", [](Call& call) { return ArrayOf(call.args, "array"); }},
    {"map", "?x+", MakeMap},
    {"map_from_arrays", "AA", MapFromArrays},
    {"named_struct", "xx+", NamedStruct},
    {"[],get,element_at,try_element_at", "Ai", Element},
    {"[],element_at,try_element_at", "Mx", Entry},
    {"map_contains_key", "Me", Kind::kBoolean, "map_contains($1, $2)"},
    {"[]", "xx", NamedField},
    {"size,cardinality,array_size", "A", Kind::kInt, "len($1)"},
    {"size,cardinality", "M", Kind::kInt, "cardinality($1)"},
    {"array_contains", "Ae", Kind::kBoolean,
     "CASE WHEN list_contains($1, $2) THEN true "
     "WHEN $2 IS NOT NULL AND list_count($1) = len($1) THEN false END"},
    {"array_position", "Ae", Kind::kLong,
     "CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN coalesce(list_position($1, $2), 0) END"},
    {"array_remove", "Ae", Kind::kArray,
     "CASE WHEN $2 IS NOT NULL THEN list_filter($1, lambda @x: @x IS DISTINCT FROM $2) END"},
    {"array_append", "Ae", Kind::kArray, "CASE WHEN $1 IS NOT NULL THEN list_concat($1, [$2]) END"},
    {"array_prepend", "Ae", Kind::kArray,
     "CASE WHEN $1 IS NOT NULL THEN list_concat([$2], $1) END"},
    {"concat", "A+", Concatenated},
    {"array_union,array_intersect,array_except", "AA", SetOperation},
    {"array_distinct", "A", [](Call& call) { return Distinct(call[0]); }},
    {"array_compact", "A", Kind::kArray, "list_filter($1, lambda @x: @x IS NOT NULL)"},
    {"reverse", "A", Kind::kArray, "CASE WHEN $1 IS NOT NULL THEN list_reverse($1) END"},
    {"flatten", "A", Flatten},
    {"sort_array", "A?x", Sorted},
    {"array_sort", "A", Sorted},
    {"array_min,array_max", "A", ExtremeElement},
    {"array_join", "As?s", Joined},
    {"slice", "Aii", Kind::kArray,
     "CASE WHEN $1 IS NULL OR $2 IS NULL OR $3 IS NULL THEN NULL WHEN $2 = 0 OR $3 < 0 "
     "THEN error('slice needs a start other than 0, and a length of 0 or more') "
     "WHEN $3 = 0 OR -$2 > len($1) THEN [] ELSE list_slice(list_slice($1, $2, -1), 1, $3) END"},
    {"sequence", "xx?x", Sequence},
    {"map_keys,map_values,map_entries", "M", OfMap},
});

}  // namespace

std::span<const Function> CollectionFunctions() { return kCollectionFunctions; }

void MatchElement(Call& call) {
  Type type = call[0].type;
  Type& element = type.children[0];
  if ((element.kind == Kind::kString) != (call[1].type.kind == Kind::kString) &&
      element.kind != Kind::kNull && call[1].type.kind != Kind::kNull) {
    ThrowMismatch(type, call[1].type, call.name);
  }
  element = Widen(element, call[1].type, call.name);
  RequireComparable(element, call.name);
  call.args = {Cast(call[0], type), Cast(call[1], element)};
}

// DuckDB unnests the lists of one SELECT side by side.
std::vector<Value> Generate(const Call& call) {
  const Kind kind = call.size() == 1 ? call[0].type.kind : Kind::kNull;
  const bool inlines = call.name.starts_with("inline");
  const bool fits = kind == Kind::kArray ? !inlines || ElementOf(call[0]).kind == Kind::kStruct
                                         : kind == Kind::kMap && !inlines;
  if (!fits) {
    ThrowUsage(Str("{} takes one {}", call.name, inlines ? "array of structs" : "array or map"),
               "check its argument");
  }
  if (call[0].random()) Refuse(Str("{} of random values", call.name), "compute them in a subquery");
  std::vector<Value> columns;
  const auto add = [&](const std::string& name, const Value& list) {
    columns.push_back(Fill(ElementOf(list),
                           call.name.ends_with("_outer")
                               ? "unnest(CASE WHEN len($1) > 0 THEN $1 ELSE [NULL] END)"
                               : "unnest($1)",
                           {list}));
    columns.back().name = name;
    CheckSize(columns.size() * list.sql.size());
  };
  const auto part = [&](const char* name) { return Apply({.name = name, .args = call.args}); };
  if (call.name.starts_with("pos")) {
    add("pos", Fill(Type::Array(Kind::kInt), "CAST(range($1) AS INTEGER[])", {part("size")}));
  }
  if (kind == Kind::kMap) {
    add("key", part("map_keys"));
    add("value", part("map_values"));
  } else if (inlines) {
    const std::vector<std::string>& names = ElementOf(call[0]).names;
    for (std::size_t i = 0; i < names.size(); ++i) {
      add(names[i], Each(call[0], [&](const Value& record) { return FieldOf(record, i); }));
    }
  } else {
    add("col", call[0]);
  }
  return columns;
}

}  // namespace lakekey::sql::spark
