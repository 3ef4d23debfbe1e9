#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "sql/postgres/error.h"
#include "sql/postgres/numbers/number_format.h"
#include "sql/postgres/numbers/number_text.h"
#include "sql/postgres/numbers/runtime.h"

namespace lakekey::sql::postgres {
namespace {

using std::int16_t;
using std::int32_t;
using std::int64_t;

template <typename Int>
Int FittingInteger(__int128 value) {
  if (value != static_cast<Int>(value)) ThrowIntegerOverflow(8 * sizeof(Int));
  return static_cast<Int>(value);
}

template <typename Int>
Int DivideIntegers(Int a, Int b) {
  if (b == 0) ThrowDivisionByZero();
  return b == -1 ? FittingInteger<Int>(-__int128{a}) : static_cast<Int>(a / b);
}

template <typename Int>
Int IntegerRemainder(Int a, Int b) {
  if (b == 0) ThrowDivisionByZero();
  return b == -1 ? 0 : static_cast<Int>(a % b);
}

std::uint64_t MagnitudeOf(int64_t value) {
  return value < 0 ? -static_cast<std::uint64_t>(value) : value;
}

template <typename Int>
Int IntegerGcd(Int a, Int b) {
  return FittingInteger<Int>(std::gcd(MagnitudeOf(a), MagnitudeOf(b)));
}

template <typename Int>
Int IntegerLcm(Int a, Int b) {
  if (a == 0 || b == 0) return 0;
  const std::uint64_t divisor = std::gcd(MagnitudeOf(a), MagnitudeOf(b));
  return FittingInteger<Int>(__int128{MagnitudeOf(a) / divisor} * MagnitudeOf(b));
}

// Postgres leaves a count that is too large to the processor, which takes its low bits.
template <typename Int>
constexpr int kShiftMask = sizeof(Int) == 8 ? 63 : 31;

template <typename Int>
Int ShiftLeft(Int value, int32_t count) {
  return static_cast<Int>(value << (count & kShiftMask<Int>));
}

template <typename Int>
Int ShiftRight(Int value, int32_t count) {
  return static_cast<Int>(value >> (count & kShiftMask<Int>));
}

template <typename Int>
std::string DigitsInBase(Int value, int32_t base) {
  std::array<char, 64> text{};
  const auto bits = static_cast<std::make_unsigned_t<Int>>(value);
  return {text.data(), std::to_chars(text.begin(), text.end(), bits, base).ptr};
}

template <typename Int>
std::string FormatInteger(Int value, std::string_view format) {
  return FormatNumber(value, format);
}

int64_t RoundNumeric(const Numeric& value, int32_t bits) { return value.ToInteger(bits); }

int64_t CheckedStep(int64_t step) {
  if (step == 0) throw PgError(PgError::kBadValue, "step size cannot equal zero");
  return step;
}

// `chance` and `finer` are at least 0 and less than 1. Each gives 32 bits.
int64_t PickInteger(int64_t low, int64_t high, double chance, double finer) {
  if (low > high) {
    throw PgError(PgError::kBadValue, "lower bound must be less than or equal to upper bound");
  }
  const auto half = [](double part) { return static_cast<unsigned __int128>(part * 0x1p32); };
  const auto choices = static_cast<unsigned __int128>(__int128{high} - low + 1);
  return static_cast<int64_t>(low + ((((half(chance) << 32) | half(finer)) * choices) >> 64));
}

// Searches as Postgres does, so that even thresholds that are not sorted give its answer.
int32_t SearchThresholds(const std::vector<std::optional<bool>>& is_below) {
  if (std::ranges::find(is_below, std::optional<bool>()) != is_below.end()) {
    throw PgError("22004", "thresholds array must not contain NULLs");
  }
  std::size_t low = 0;
  for (std::size_t high = is_below.size(); low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (*is_below[middle]) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return static_cast<int32_t>(low);
}

constexpr std::array kIntegerRuntime = {
    Scalar<DivideIntegers<int16_t>>("pg_int_quotient"),
    Scalar<DivideIntegers<int32_t>>("pg_int_quotient"),
    Scalar<DivideIntegers<int64_t>>("pg_int_quotient"),
    Scalar<IntegerRemainder<int16_t>>("pg_int_mod"),
    Scalar<IntegerRemainder<int32_t>>("pg_int_mod"),
    Scalar<IntegerRemainder<int64_t>>("pg_int_mod"),
    Scalar<IntegerGcd<int32_t>>("pg_int_gcd"),
    Scalar<IntegerGcd<int64_t>>("pg_int_gcd"),
    Scalar<IntegerLcm<int32_t>>("pg_int_lcm"),
    Scalar<IntegerLcm<int64_t>>("pg_int_lcm"),
    Scalar<ShiftLeft<int16_t>>("pg_int_shift_left"),
    Scalar<ShiftLeft<int32_t>>("pg_int_shift_left"),
    Scalar<ShiftLeft<int64_t>>("pg_int_shift_left"),
    Scalar<ShiftRight<int16_t>>("pg_int_shift_right"),
    Scalar<ShiftRight<int32_t>>("pg_int_shift_right"),
    Scalar<ShiftRight<int64_t>>("pg_int_shift_right"),
    Scalar<DigitsInBase<int32_t>>("pg_int_to_base"),
    Scalar<DigitsInBase<int64_t>>("pg_int_to_base"),
    Scalar<FormatInteger<int32_t>>("pg_int_to_char"),
    Scalar<FormatInteger<int64_t>>("pg_int_to_char"),
    Scalar<ReadInteger>("pg_int_cast_text"),
    Scalar<RoundNumeric>("pg_int_cast_numeric"),
    Scalar<ToInteger>("pg_int_cast_float"),
    Scalar<CheckedStep>("pg_int_step"),
    Scalar<PickInteger>("pg_int_between"),
    Scalar<SearchThresholds>("pg_int_width_bucket"),
};

}  // namespace

std::span<const RuntimeFunction> IntegerRuntime() { return kIntegerRuntime; }

}  // namespace lakekey::sql::postgres
