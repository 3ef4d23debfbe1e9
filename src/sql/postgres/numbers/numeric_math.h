#pragma once

#include <cstdint>

#include "sql/postgres/numbers/numeric.h"

// Postgres's mathematical functions of NUMERIC, with the scale that it gives each result.
namespace lakekey::sql::postgres {

Numeric SquareRoot(const Numeric& value);
/// Of a finite number that is not negative.
Numeric SquareRoot(const Numeric& value, int scale);
Numeric Exp(const Numeric& value);
Numeric Ln(const Numeric& value);
Numeric Log(const Numeric& base, const Numeric& value);
Numeric Power(const Numeric& base, const Numeric& exponent);

Numeric Gcd(const Numeric& a, const Numeric& b);
Numeric Lcm(const Numeric& a, const Numeric& b);
Numeric Factorial(std::int64_t number);
std::int32_t WidthBucket(const Numeric& value, const Numeric& low, const Numeric& high,
                         std::int32_t count);

// These throw the errors that floats and NUMERIC have in common. Any NaN passes.
void CheckRootArgument(double value);
void CheckLogArgument(double value);
void CheckPowerArguments(double base, double exponent);
void CheckBuckets(double value, double low, double high, bool is_empty, std::int32_t count);

}  // namespace lakekey::sql::postgres
