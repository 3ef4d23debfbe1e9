#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "sql/postgres/numbers/numeric.h"
#include "sql/postgres/runtime/scalar.h"

// The functions on numbers that DuckDB calls. sql/stand_ins.h says what their names mean.
namespace lakekey::sql::postgres {

/// The most places of a DECIMAL(38, scale) that is trusted to hold a result of unknown size.
inline constexpr int kMaxWideScale = 18;

std::span<const RuntimeFunction> IntegerRuntime();
std::span<const RuntimeFunction> FloatRuntime();
std::span<const RuntimeFunction> NumericRuntime();
std::span<const RuntimeFunction> NumberAggregateRuntime();

/// An integer, a DECIMAL or a NUMERIC's text. A sum that the guard has repaired may be a DOUBLE.
Numeric NumericAt(const scalar::Source& source, std::size_t row);
/// Integers and DECIMALs have this short cut.
bool HasUnscaled(const scalar::Source& source);
datum::Decimal UnscaledAt(const scalar::Source& source, std::size_t row);

/// One over the number, which is finite, if that has no more than kMaxWideScale places.
std::optional<Numeric> ExactReciprocal(const Numeric& number);

double ToDouble(const Numeric& value);
float ToFloat(const Numeric& value);
float ToFloat(double value);
/// Ties go to the even number.
std::int64_t ToInteger(double value, std::int32_t bits);
[[noreturn]] void ThrowFloatOverflow();

inline constexpr int kAnyTypeId = 34;

template <>
struct scalar::Codec<Numeric> {
  static TypeTree Tree() { return {kAnyTypeId, {}}; }
  static Numeric Read(const Source& source, std::size_t row) { return NumericAt(source, row); }
  static void Write(Sink& sink, std::size_t row, const Numeric& value);
};

/// Scalar, for a function that returns a Numeric. That is text, though a parameter is of any type.
template <auto Body>
constexpr RuntimeFunction NumericScalar(std::string_view name) {
  RuntimeFunction function = Scalar<Body>(name);
  function.signature = [] {
    std::vector<scalar::TypeTree> types = Scalar<Body>("").signature();
    types[0] = scalar::Codec<std::string_view>::Tree();
    return types;
  };
  return function;
}

}  // namespace lakekey::sql::postgres
