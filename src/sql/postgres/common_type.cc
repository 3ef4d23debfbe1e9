#include "sql/postgres/common_type.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"

namespace lakekey::sql::postgres {
namespace {

bool CastsImplicitly(const Type& from, const Type& to) {
  return CanCast(from, to, CastContext::kImplicit);
}

// The best candidate so far gives way to a type that it can be cast to, and not the other way,
// unless it is its category's preferred one. Stops at the first of another category.
std::pair<Type, const Type*> PreferredType(std::span<const Type> types) {
  Type best;
  for (const Type& type : types) {
    if (type.Is(Kind::kUnknown) || type.SameAs(best)) continue;
    if (!best.Is(Kind::kUnknown) && type.category() != best.category()) return {best, &type};
    const bool is_preferred = !best.is_array && best.info().is_preferred;
    if (best.Is(Kind::kUnknown) ||
        (!is_preferred && CastsImplicitly(best, type) && !CastsImplicitly(type, best))) {
      best = type;
    }
  }
  return {best.Is(Kind::kUnknown) ? Kind::kText : best.WithModifier(-1), nullptr};
}

std::vector<Value*> Addresses(Values& values) {
  std::vector<Value*> addresses;
  for (Value& value : values) addresses.push_back(&value);
  return addresses;
}

// The DECIMAL that holds all of these NUMERICs exactly, if there is one.
std::optional<Type> CommonDecimal(std::span<Value* const> values) {
  int digits = 0;
  int scale = 0;
  for (const Value* value : values) {
    if (value->is_null || (value->parts && value->parts->empty())) continue;
    if (value->type.precision == 0) return std::nullopt;
    digits = std::max(digits, value->type.precision - value->type.scale);
    scale = std::max<int>(scale, value->type.scale);
  }
  if (digits + scale > kMaxDecimalDigits) return std::nullopt;
  return Type::Decimal(std::max(digits + scale, 1), scale);
}

Value Widened(const Value& value, const Type& decimal) {
  Type type = value.type;
  type.precision = decimal.precision;
  type.scale = decimal.scale;
  if (value.is_null) return Null(type);
  if (type.precision == value.type.precision && type.scale == value.type.scale) return value;
  if (value.parts) {
    const auto widen = [&](const Value& part) { return Widened(part, decimal); };
    return Relabel(ArrayOf(type.Element(), Map(*value.parts, widen)), type);
  }
  Value wide = Relabel(value, type);
  if (wide.bare.empty() && !type.is_array) wide.bare = value.sql;
  wide.sql = Str("CAST({} AS {})", value.sql, DuckDbName(type));
  if (type.scale != value.type.scale) wide.display_scale = DisplayScale(value);
  return wide;
}

void HoldNumericsAlike(std::span<Value* const> values, bool keeps_scale, Environment& environment) {
  const std::optional<Type> decimal = CommonDecimal(values);
  const bool stays_decimal =
      decimal && std::ranges::all_of(values, [&](const Value* value) {
        const bool shows_all = value->display_scale.empty() && value->type.scale == decimal->scale;
        return keeps_scale || value->is_null || shows_all;
      });
  for (Value* value : values) {
    *value = stays_decimal ? Widened(*value, *decimal) : AsNumericText(*value, environment);
  }
}

// The record, or the array of them, with fields that are held as those of `model` are.
Value Reshaped(const Value& value, const Values& model, Environment& environment) {
  const Type type = RecordOf(model).type;
  if (value.is_null) return Null(value.type.is_array ? type.Array() : type);
  if (DuckDbName(value.type.Element()) == DuckDbName(type)) return value;
  if (value.type.is_array) {
    return Each(value, [&](const Value& one) { return Reshaped(one, model, environment); });
  }
  return Let({value}, value.parts ? 1 : model.size() + 1, [&](const Values& held) {
    Values fields;
    for (std::size_t i = 0; i < model.size(); ++i) {
      Values pair = {model[i], FieldOf(held[0], i)};
      HoldAlike(Addresses(pair), false, environment);
      fields.push_back(std::move(pair[1]));
    }
    Value record = RecordOf(std::move(fields), Map(*value.type.fields, &Field::name));
    if (held[0].parts) return record;
    return Splice(record.type, "CASE WHEN $1 IS NOT NULL THEN $2 END", {held[0], record});
  });
}

void HoldRecordsAlike(std::span<Value* const> values, Environment& environment) {
  std::vector<Values> columns;
  for (const Value* value : values) {
    if (value->is_null) continue;
    if (!value->type.fields) Refuse("a record without known fields");
    const std::vector<Field>& fields = *value->type.fields;
    if (columns.empty()) columns.resize(fields.size());
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (fields.size() != columns.size() ||
          (!columns[i].empty() && !columns[i][0].type.SameAs(fields[i].type))) {
        throw PgError(PgError::kTypeMismatch, "these records differ in the types of their fields");
      }
      columns[i].push_back({.sql = "NULL", .type = fields[i].type});
    }
  }
  if (columns.empty()) return;
  Values model;
  for (Values& column : columns) {
    HoldAlike(Addresses(column), false, environment);
    model.push_back(std::move(column[0]));
  }
  for (Value* value : values) *value = Reshaped(*value, model, environment);
}

// A type, and not a row, says where an array starts.
void RequireOneFirstIndex(Values& values) {
  if (std::ranges::none_of(values, [](const Value& one) { return one.type.was_vector; })) return;
  for (Value& value : values) {
    if (!value.is_null && !value.type.was_vector) {
      Refuse("an array that starts at 0 beside one that starts at 1", "take a slice of it: [0:]");
    }
    value.type.was_vector = true;
  }
}

void CastToCommonType(Values& values, std::string_view construct, Environment& environment) {
  Type type = CommonType(values, construct);
  const bool keeps_modifier = std::ranges::all_of(values, [&](const Value& value) {
    return value.type.SameAs(type) && value.type.modifier == values[0].type.modifier;
  });
  if (keeps_modifier) return;
  for (Value& value : values) value = Cast(value, type, environment);
}

std::string RecordKey(const Value& record) {
  if (!record.type.fields) return record.sql;
  const std::vector<Field>& fields = *record.type.fields;
  const auto is_own = [](const Field& field) { return IsOwnKey({.sql = "x", .type = field.type}); };
  if (std::ranges::all_of(fields, is_own)) return record.sql;
  const auto key = [&](const Values& held) {
    Values keys;
    for (std::size_t i = 0; i < fields.size(); ++i) keys.push_back({Key(FieldOf(held[0], i))});
    return Splice({}, "CASE WHEN $1 IS NOT NULL THEN $2 END", {held[0], RecordOf(std::move(keys))});
  };
  return Let({record}, fields.size() + 1, key).sql;
}

}  // namespace

std::optional<Type> FindCommonType(std::span<const Type> types) {
  const auto [best, stranger] = PreferredType(types);
  const auto fits = [&to = best](const Type& type) { return CastsImplicitly(type, to); };
  return stranger == nullptr && std::ranges::all_of(types, fits) ? std::optional(best)
                                                                 : std::nullopt;
}

Type CommonType(const Values& values, std::string_view construct) {
  const std::vector<Type> types = Map(values, &Value::type);
  const auto [best, stranger] = PreferredType(types);
  if (stranger != nullptr) {
    throw PgError(PgError::kTypeMismatch, Str("{} types {} and {} cannot be matched", construct,
                                              Spelling(best), Spelling(*stranger)));
  }
  for (const Type& type : types) {
    if (CastsImplicitly(type, best)) continue;
    throw PgError("42846", Str("{} could not convert type {} to {}", construct, Spelling(type),
                               Spelling(best)));
  }
  return best;
}

void HoldAlike(std::span<Value* const> values, bool keeps_scale, Environment& environment) {
  if (values.empty()) return;
  if (values[0]->type.kind == Kind::kRecord) return HoldRecordsAlike(values, environment);
  if (values[0]->type.kind != Kind::kNumeric) return;
  const auto is_array = [](const Value* value) { return value->type.is_array; };
  HoldNumericsAlike(values, keeps_scale && std::ranges::none_of(values, is_array), environment);
}

void Unify(Values& values, std::string_view construct, Environment& environment) {
  CastToCommonType(values, construct, environment);
  RequireOneFirstIndex(values);
  HoldAlike(Addresses(values), true, environment);
}

void UnifySelfContained(Values& values, std::string_view construct, Environment& environment) {
  CastToCommonType(values, construct, environment);
  RequireOneFirstIndex(values);
  HoldAlike(Addresses(values), false, environment);
}

std::string Key(const Value& value) {
  const Type& type = value.type;
  if (type.kind == Kind::kJson || type.kind == Kind::kJsonPath || type.kind == Kind::kVoid) {
    throw PgError(PgError::kUndefinedFunction,
                  Str("could not identify an equality operator for type {}", Spelling(type)));
  }
  if (type.is_array) {
    return Each(value, [](const Value& element) { return Value{Key(element)}; }).sql;
  }
  if (type.Is(Kind::kRecord)) return RecordKey(value);
  const auto key = ConversionsOf(type, {}).key;
  return key == nullptr ? value.sql : key(value);
}

std::vector<std::string> Keys(Values values, Environment& environment) {
  const auto are_all = [&](auto test) {
    return std::ranges::all_of(values, [&](const Value& value) { return test(value.type); });
  };
  // DuckDB compares these with each other as they are.
  const bool are_alike =
      are_all([&](const Type& type) { return type.SameAs(values[0].type); }) ||
      are_all([](const Type& type) { return type.IsInteger() || type.Is(Kind::kXid); }) ||
      are_all([](const Type& type) { return type.Is(Kind::kText) || type.Is(Kind::kName); });
  if (!are_alike) {
    const auto align = ConversionsOf(values[0].type, environment).align;
    align != nullptr ? align(values, environment) : CastToCommonType(values, "=", environment);
  }
  RequireOneFirstIndex(values);
  const std::vector<Value*> addresses = Addresses(values);
  if (!values[0].type.Is(Kind::kNumeric) || !CommonDecimal(addresses)) {
    HoldAlike(addresses, false, environment);
  } else {
    for (Value& value : values) {
      if (value.is_null) value = Null(Type::Decimal(1, 0));
    }
  }
  return Map(values, [](const Value& value) {
    std::string key = Key(value);
    return key == value.sql && !value.bare.empty() ? value.bare : key;
  });
}

}  // namespace lakekey::sql::postgres
