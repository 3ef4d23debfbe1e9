#pragma once

#include <span>
#include <string>
#include <string_view>

#include "sql/postgres/functions/function.h"
#include "sql/postgres/numbers/numeric.h"

// What the translations of numbers share.
namespace lakekey::sql::postgres {

/// A DECIMAL, if one can hold it.
Value NumericConstant(const Numeric& number);
/// An integer or a NUMERIC as an argument of the runtime, which then need not see its scale.
Value ExactOperand(const Value& number);
/// The same where the scale matters.
Value ShownOperand(const Value& number);
/// Calls a function of the runtime.
Value CallRuntime(const Type& result, std::string_view function, const Values& arguments);
/// Calls an aggregate of the runtime, in a way that aggregate.h allows.
Value RuntimeAggregate(Call call, const Type& type, const std::string& name,
                       const Values& arguments);
Value CastInDuckDb(const Value& value, const Type& type);

inline int WholeDigits(const Type& decimal) { return decimal.precision - decimal.scale; }

std::span<const Function> NumericFunctions();
std::span<const Function> NumberAggregates();

}  // namespace lakekey::sql::postgres
