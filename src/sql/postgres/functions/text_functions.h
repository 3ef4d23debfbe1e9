#pragma once

#include <span>
#include <string_view>

#include "sql/postgres/functions/function.h"

/// What the functions of text, arrays and JSON share.
namespace lakekey::sql::postgres {

std::span<const Function> StringFunctions();
std::span<const Function> PatternFunctions();
std::span<const Function> ArrayFunctions();
std::span<const Function> JsonFunctions();

/// The text[] of what a client would get for each element of an array.
Value ElementTexts(const Value& array, Environment& environment);
/// The array of an aggregate's values of `value`, as array_agg makes it.
Value Collected(const Call& call, const Value& value);

/// What to_json or to_jsonb gives, as `kind` says.
Value ToJson(const Value& value, Kind kind, Environment& environment);

}  // namespace lakekey::sql::postgres
