#include "sql/postgres/casts.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"

namespace lakekey::sql::postgres {
namespace {

using enum CastContext;

bool IsOneOf(Kind kind, std::initializer_list<Kind> kinds) { return Contains(kinds, kind); }

std::optional<CastContext> ListedCastOfNumber(const Type& from, const Type& to) {
  if (to.Is(Kind::kInt2, Kind::kFloat8)) return from.kind < to.kind ? kImplicit : kAssignment;
  if (from.IsInteger() && to.Is(Kind::kOid, Kind::kRegCollation)) return kImplicit;
  if (from.IsInteger() && to.Is(Kind::kBytea)) return kExplicit;
  if (from.Is(Kind::kInt4) && IsOneOf(to.kind, {Kind::kBool, Kind::kChar})) return kExplicit;
  return std::nullopt;
}

std::optional<CastContext> ListedCastOfTime(Kind from, Kind to) {
  using enum Kind;
  if (IsOneOf(from, {kDate, kTimestamp, kTimestampTz}) &&
      IsOneOf(to, {kDate, kTimestamp, kTimestampTz})) {
    return from < to ? kImplicit : kAssignment;
  }
  if (from == kTime && IsOneOf(to, {kInterval, kTimeTz})) return kImplicit;
  if ((to == kTime && from != kDate) || (from == kTimestampTz && to == kTimeTz)) return kAssignment;
  return std::nullopt;
}

std::optional<CastContext> ListedCastOfObject(const Type& from, const Type& to) {
  using enum Kind;
  if (to.Is(kInt4, kInt8)) return kAssignment;
  const auto are_both = [&](Kind first, Kind last) {
    return from.Is(first, last) && to.Is(first, last);
  };
  const bool is_implicit = to.Is(kOid) || (from.Is(kOid) && to.Is(kRegClass, kRegCollation)) ||
                           are_both(kRegProc, kRegProcedure) || are_both(kRegOper, kRegOperator);
  return is_implicit ? std::optional(kImplicit) : std::nullopt;
}

// What pg_cast says of two different kinds.
std::optional<CastContext> ListedCast(const Type& from, const Type& to) {
  using enum Kind;
  if (from.Is(kInt2, kFloat8)) return ListedCastOfNumber(from, to);
  if (from.Is(kDate, kTimeTz)) return ListedCastOfTime(from.kind, to.kind);
  if (from.Is(kOid, kRegCollation)) return ListedCastOfObject(from, to);
  if (from.Is(kText, kBpchar) && to.IsString()) return kImplicit;
  if (from.Is(kText, kVarchar) && to.Is(kRegClass)) return kImplicit;
  if (from.Is(kText, kBpchar) && to.Is(kChar)) return kAssignment;
  if (IsOneOf(from.kind, {kName, kChar, kNodeTree}) && to.Is(kText)) return kImplicit;
  if (IsOneOf(from.kind, {kName, kChar, kBool}) && to.Is(kText, kBpchar)) return kAssignment;
  if (IsOneOf(from.kind, {kBool, kChar}) && to.Is(kInt4)) return kExplicit;
  if (from.Is(kBytea) && to.IsInteger()) return kExplicit;
  if (from.Is(kJson, kJsonb) && to.Is(kJson, kJsonb)) return kAssignment;
  if (from.Is(kJsonb) && (to.Is(kBool) || to.Is(kInt2, kFloat8))) return kExplicit;
  return std::nullopt;
}

template <typename Hook>
Hook Needed(Hook hook, const Type& type) {
  if (hook == nullptr) Refuse(Str("this use of the type {}", Spelling(type)));
  return hook;
}

Value Fit(Value value, std::int32_t modifier, Environment& environment) {
  if (modifier >= 0 && value.type.modifier != modifier) {
    const auto fit = Needed(ConversionsOf(value.type, environment).fit, value.type);
    value = fit(value, modifier, environment);
  }
  value.type.modifier = modifier;
  return value;
}

// A DECIMAL keeps the values beside it from becoming text.
Value TypedNull(Type type) {
  if (type.kind != Kind::kNumeric) return Null(type);
  const int precision = (type.modifier - 4) >> 16;
  const int scale = (type.modifier - 4) & 0xFFFF;
  const bool fits = type.modifier >= 0 && scale <= precision && precision <= kMaxDecimalDigits;
  type.precision = static_cast<std::uint8_t>(fits ? precision : 1);
  type.scale = static_cast<std::uint8_t>(fits ? scale : 0);
  return Null(type);
}

void InferParameter(int number, const Type& type, Environment& environment) {
  Type& known = environment.parameters[number - 1].type;
  if (!known.Is(Kind::kUnknown) && !known.SameAs(type)) {
    throw PgError("42P08", Str("inconsistent types deduced for parameter ${}", number),
                  Str("cast it to {} or to {}", Spelling(known), Spelling(type)));
  }
  known = type.is_array ? Type(type.kind).Array() : Type(type.kind);
}

Value CastElements(const Value& array, const Type& to, Environment& environment) {
  const Type element = to.Element();
  Value cast;
  if (array.parts) {
    Values parts =
        Map(*array.parts, [&](const Value& one) { return Cast(one, element, environment); });
    if (!parts.empty()) UnifySelfContained(parts, "ARRAY", environment);
    const Type held = parts.empty() ? element : parts[0].type;
    cast = ArrayOf(held, std::move(parts));
  } else {
    cast = Each(array, [&](const Value& one) {
      return SelfContained(Cast(one, element, environment), environment);
    });
  }
  cast.type.modifier = to.modifier;
  cast.type.was_vector = array.type.FirstIndex() == 0;
  return cast;
}

// Between different types, neither of which is unknown.
Value Convert(const Value& value, const Type& to, Environment& environment) {
  const Type& from = value.type;
  if (from.Is(Kind::kText, Kind::kVarchar) && to.Is(Kind::kText, Kind::kVarchar)) {
    return Relabel(value, to.kind);
  }
  if (!from.is_array && !to.is_array && ListedCast(from, to)) {
    const Type later(std::max(from.kind, to.kind));
    Value cast = Needed(ConversionsOf(later, environment).cast, later)(value, to.kind, environment);
    cast.type.modifier = -1;
    if (from.IsInteger() && from.kind < to.kind &&
        (cast.type.IsInteger() || cast.type.IsDecimal())) {
      cast.bare = value.bare.empty() ? value.sql : value.bare;
    }
    return cast;
  }
  if (to.IsString()) {
    const Value text = Output(value, environment);
    return to.Is(Kind::kText) ? text : Convert(text, to, environment);
  }
  // An interval's modifier tells how to read it, which Postgres does only for a literal.
  const Type plain = to.WithModifier(-1);
  if (value.literal) return Input(*value.literal, plain, environment);
  const auto from_text = Needed(ConversionsOf(to, environment).from_text, to);
  return from_text(Relabel(value, Kind::kText), plain, environment);
}

Value RecordText(const Value& record, Environment& environment) {
  if (!record.type.fields) Refuse("a record without known fields");
  return Let({record}, record.parts ? 1 : record.type.fields->size() + 1, [&](const Values& held) {
    Values texts;
    for (std::size_t i = 0; i < record.type.fields->size(); ++i) {
      texts.push_back(Output(FieldOf(held[0], i), environment));
    }
    const Value list = ArrayOf(Kind::kText, std::move(texts));
    return Splice(
        Kind::kText,
        held[0].parts ? "pg_record_out($2)" : "CASE WHEN $1 IS NOT NULL THEN pg_record_out($2) END",
        {held[0], list});
  });
}

}  // namespace

const Conversions& ConversionsOf(const Type& type, const Environment& environment) {
  static constexpr Conversions kNone;
  if (type.is_array) return ArrayConversions();
  if (type.Is(Kind::kInt2, Kind::kFloat8)) return NumberConversions();
  if (type.Is(Kind::kDate, Kind::kTimeTz)) return TimeConversions();
  if (type.Is(Kind::kBool, Kind::kJsonPath)) return TextConversions();
  const bool is_of_catalog = type.Is(Kind::kChar, Kind::kVoid) && environment.catalog != nullptr;
  return is_of_catalog ? environment.catalog->Types() : kNone;
}

bool CanCast(const Type& from, const Type& to, CastContext context) {
  if (from.Is(Kind::kUnknown) || from.SameAs(to)) return true;
  if (from.HasElements() && to.is_array) return CanCast(from.Element(), to.Element(), context);
  if (!from.is_array && !to.is_array) {
    if (const auto listed = ListedCast(from, to)) return *listed <= context;
  }
  return (to.IsString() && context >= kAssignment) || (from.IsString() && context == kExplicit);
}

Value Cast(const Value& value, const Type& to, Environment& environment) {
  const Type& from = value.type;
  if (!CanCast(from, to, kExplicit)) {
    throw PgError("42846", Str("cannot cast type {} to {}", Spelling(from), Spelling(to)));
  }
  if (from.SameAs(to) && (to.modifier < 0 || to.modifier == from.modifier)) {
    return Relabel(value, from.WithModifier(to.modifier));
  }
  if (value.parameter > 0) InferParameter(value.parameter, to, environment);
  if (value.is_null) return TypedNull(to);
  if (from.Is(Kind::kUnknown)) return Input(*value.literal, to, environment);
  if (from.HasElements() && to.is_array) return CastElements(value, to, environment);
  if (from.SameAs(to)) return Fit(value, to.modifier, environment);
  const Value converted = Convert(value, to, environment);
  return to.modifier < 0 ? converted : Cast(converted, to, environment);
}

Value Input(std::string_view text, const Type& type, Environment& environment) {
  Value value;
  if (type.Is(Kind::kUnknown) || type.Is(Kind::kText, Kind::kVarchar)) {
    value = TextValue(std::string(text), type.kind);
  } else if (type.kind == Kind::kRecord) {
    Refuse("input of anonymous composite types");
  } else {
    const auto input = Needed(ConversionsOf(type, environment).input, type);
    value = input(text, type.is_array ? type.WithModifier(-1) : type, environment);
    value.type.modifier = -1;
  }
  return type.modifier < 0 ? value : Cast(value, type, environment);
}

Value Output(const Value& value, Environment& environment) {
  if (value.type.Is(Kind::kUnknown)) return Cast(value, Kind::kText, environment);
  if (value.is_null) return Null(Kind::kText);
  if (value.type.IsString() || value.type.Is(Kind::kAnyArray)) return Relabel(value, Kind::kText);
  if (value.type.Is(Kind::kRecord)) return RecordText(value, environment);
  const auto to_text = Needed(ConversionsOf(value.type, environment).to_text, value.type);
  return Relabel(to_text(value, environment), Kind::kText);
}

Value AsNumericText(const Value& value, Environment& environment) {
  if (value.type.precision == 0) return value;
  Type type = value.type;
  type.precision = type.scale = 0;
  if (value.is_null) return Null(type);
  if (!type.is_array) return Relabel(Output(value, environment), type);
  const auto as_text = [&](const Value& one) { return AsNumericText(one, environment); };
  return Relabel(
      value.parts ? ArrayOf(type.Element(), Map(*value.parts, as_text)) : Each(value, as_text),
      type);
}

Value SelfContained(const Value& value, Environment& environment) {
  return value.display_scale.empty() ? value : AsNumericText(value, environment);
}

std::string DisplayScale(const Value& decimal) {
  return decimal.display_scale.empty() ? std::to_string(decimal.type.scale) : decimal.display_scale;
}

}  // namespace lakekey::sql::postgres
