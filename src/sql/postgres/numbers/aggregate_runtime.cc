#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/error.h"
#include "base/packing.h"
#include "sql/postgres/error.h"
#include "sql/postgres/numbers/aggregate.h"
#include "sql/postgres/numbers/number_text.h"
#include "sql/postgres/numbers/numeric_math.h"
#include "sql/postgres/numbers/runtime.h"

namespace lakekey::sql::postgres {
namespace {

using scalar::Source;
using MaybeDouble = std::optional<double>;

// A sum of any size, which needs no memory of its own while it has under 38 digits.
class ExactTotal {
 public:
  void Add(__int128 unscaled, int scale) {
    __int128 sum = 0;
    if (scale == scale_ && !__builtin_add_overflow(Load<__int128>(&small_), unscaled, &sum)) {
      Store(&small_, sum);
    } else {
      Add({unscaled, scale});
    }
  }

  void Add(const Numeric& value) {
    const Numeric sum = Numeric{Load<__int128>(&small_), scale_} + value;
    const bool is_small = sum.is_finite() && sum.unscaled.is_small();
    Store(&small_, is_small ? sum.unscaled.small() : 0);
    scale_ = sum.scale;
    if (!is_small) rest_ = std::make_unique<Numeric>(rest_ ? *rest_ + sum : sum);
  }

  Numeric Sum() const {
    const Numeric sum{Load<__int128>(&small_), scale_};
    return rest_ ? *rest_ + sum : sum;
  }

 private:
  std::array<std::uint64_t, 2> small_{};  // An __int128 would need more alignment.
  int scale_ = 0;
  std::unique_ptr<Numeric> rest_;
};

struct ExactSum {
  using Parameters = std::tuple<Numeric>;

  void Add(const Source* arguments, std::size_t row) {
    ++count;
    if (!HasUnscaled(*arguments)) return total.Add(NumericAt(*arguments, row));
    const auto [unscaled, scale] = UnscaledAt(*arguments, row);
    total.Add(unscaled, scale);
  }
  void Merge(const ExactSum& other) {
    count += other.count;
    total.Add(other.total.Sum());
  }
  std::optional<std::string> Sum() const {
    return count == 0 ? std::nullopt : std::optional(total.Sum().Text());
  }
  std::optional<std::string> Moments() const {
    return count == 0 ? std::nullopt : std::optional(std::to_string(count) + " " + *Sum());
  }

  std::int64_t count = 0;
  ExactTotal total;
};

struct ExactSquares {
  using Parameters = std::tuple<Numeric>;

  void Add(const Source* arguments, std::size_t row) {
    const Numeric value = NumericAt(*arguments, row);
    ++values.count;
    values.total.Add(value);
    squares.Add(value * value);
  }
  void Merge(const ExactSquares& other) {
    values.Merge(other.values);
    squares.Add(other.squares.Sum());
  }
  std::optional<std::string> Moments() const {
    const auto first = values.Moments();
    return first ? *first + " " + squares.Sum().Text() : first;
  }

  ExactSum values;
  ExactTotal squares;
};

// The count and the sums, with as many places as the values show, if their type does not tell.
std::array<Numeric, 3> ReadMoments(std::string_view text, std::optional<std::int32_t> places) {
  std::array<Numeric, 3> moments;
  for (int power = 0; !text.empty(); ++power) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    moments.at(power) = Numeric::Parse(word);
    if (places) moments[power] = Round(moments[power], power * *places);
  }
  return moments;
}

Numeric ExactMean(std::string_view moments, std::optional<std::int32_t> places) {
  const auto [count, sum, squares] = ReadMoments(moments, places);
  return sum / count;
}

std::optional<Numeric> ExactSpread(std::string_view moments, std::optional<std::int32_t> places,
                                   bool is_sample, bool takes_root) {
  const auto [count, sum, squares] = ReadMoments(moments, places);
  const Numeric freedom = is_sample ? count - Numeric{1} : count;
  if (freedom.IsZero()) return std::nullopt;
  if (!sum.is_finite()) return Numeric{.kind = Numeric::Kind::kNan};
  const Numeric spread = (count * squares) - (sum * sum);
  if (spread.Sign() <= 0) return Numeric();
  const Numeric variance = spread / (count * freedom);
  return takes_root ? SquareRoot(variance, variance.scale) : variance;
}

// `result`, unless it is infinite though neither operand is.
template <typename Float>
Float UnlessOverflown(Float result, Float a, Float b) {
  if (std::isinf(result) && !std::isinf(a) && !std::isinf(b)) ThrowFloatOverflow();
  return result;
}

template <typename Float>
struct FloatSum {
  using Parameters = std::tuple<Float>;

  void Add(Float value) { sum = sum ? UnlessOverflown(*sum + value, *sum, value) : value; }
  void Add(const Source* arguments, std::size_t row) { Add(arguments->At<Float>(row)); }
  void Merge(const FloatSum& other) {
    if (other.sum) Add(*other.sum);
  }

  std::optional<Float> sum;
};

template <typename Float>
std::optional<Float> FloatTotal(const FloatSum<Float>& state) {
  return state.sum;
}

// The method of Youngs and Cramer, with each operation in Postgres's order, which decides the last
// digits.
struct FloatMoments {
  using Parameters = std::tuple<double>;

  // Returns how far the value is from the new mean, times the new count.
  double Step(double value) {
    ++count;
    sum = UnlessOverflown(sum + value, sum, value);
    return (value * count) - sum;
  }
  // Nothing can be said of the spread of values that are not all finite.
  void AddToSquares(double more) {
    squares = std::isfinite(sum) ? UnlessOverflown(squares + more, sum, sum)
                                 : std::numeric_limits<double>::quiet_NaN();
  }
  void Add(const Source* arguments, std::size_t row) {
    const double distance = Step(arguments->At<double>(row));
    AddToSquares(count > 1 ? distance * distance / (count * (count - 1)) : 0);
  }
  double GapTo(const FloatMoments& other) const {
    return (sum / count) - (other.sum / other.count);
  }
  void Merge(const FloatMoments& other) {
    if (count == 0) {
      *this = other;
    } else if (other.count > 0) {
      const double gap = GapTo(other);
      const double between = count * other.count * gap * gap / (count + other.count);
      count += other.count;
      sum = UnlessOverflown(sum + other.sum, sum, other.sum);
      squares += other.squares;
      AddToSquares(between);
    }
  }

  double count = 0;
  double sum = 0;
  double squares = 0;  // Of the distances from the mean.
};

MaybeDouble FloatMean(const FloatMoments& x) {
  return x.count > 0 ? MaybeDouble(x.sum / x.count) : std::nullopt;
}

// `Lost` is 1 for a sample, and 0 for a population.
template <int Lost>
MaybeDouble FloatVariance(const FloatMoments& x) {
  return x.count > Lost ? MaybeDouble(x.squares / (x.count - Lost)) : std::nullopt;
}

template <int Lost>
MaybeDouble FloatDeviation(const FloatMoments& x) {
  const MaybeDouble variance = FloatVariance<Lost>(x);
  return variance ? std::sqrt(*variance) : variance;
}

struct Regression {
  using Parameters = std::tuple<double, double>;

  void AddToProducts(double more) {
    const bool is_known = std::isfinite(x.sum) && std::isfinite(y.sum);
    products = is_known ? UnlessOverflown(products + more, x.sum, y.sum)
                        : std::numeric_limits<double>::quiet_NaN();
  }
  void Add(const Source* arguments, std::size_t row) {
    const double up = y.Step(arguments[0].At<double>(row));
    const double across = x.Step(arguments[1].At<double>(row));
    const double weight = x.count > 1 ? 1 / (x.count * (x.count - 1)) : 0;
    x.AddToSquares(across * across * weight);
    y.AddToSquares(up * up * weight);
    AddToProducts(across * up * weight);
  }
  void Merge(const Regression& other) {
    const double pairs = x.count * other.x.count;
    const double between =
        pairs > 0 ? pairs * x.GapTo(other.x) * y.GapTo(other.y) / (x.count + other.x.count) : 0;
    x.Merge(other.x);
    y.Merge(other.y);
    products += other.products;
    AddToProducts(between);
  }

  MaybeDouble If(bool is_defined, double value) const {
    return x.count > 0 && is_defined ? MaybeDouble(value) : std::nullopt;
  }
  MaybeDouble MeanX() const { return FloatMean(x); }
  MaybeDouble MeanY() const { return FloatMean(y); }
  MaybeDouble SquaresX() const { return If(true, x.squares); }
  MaybeDouble SquaresY() const { return If(true, y.squares); }
  MaybeDouble Products() const { return If(true, products); }
  MaybeDouble PopulationCovariance() const { return If(true, products / x.count); }
  MaybeDouble SampleCovariance() const { return If(x.count > 1, products / (x.count - 1)); }
  MaybeDouble Slope() const { return If(x.squares != 0, products / x.squares); }
  MaybeDouble Intercept() const {
    return If(x.squares != 0, (y.sum - (x.sum * products / x.squares)) / x.count);
  }
  MaybeDouble Correlation() const {
    return If(x.squares != 0 && y.squares != 0, products / std::sqrt(x.squares * y.squares));
  }
  MaybeDouble Determination() const {
    return If(x.squares != 0, y.squares == 0 ? 1 : products * products / (x.squares * y.squares));
  }

  FloatMoments x;
  FloatMoments y;
  double products = 0;
};

double CheckedFraction(double fraction) {
  if (std::isnan(fraction) || fraction < 0 || fraction > 1) {
    throw PgError(PgError::kOutOfRange,
                  Str("percentile value {} is not between 0 and 1", FloatText(fraction)));
  }
  return fraction;
}

// From 1. A NULL count is that of no values.
std::int64_t PercentileRow(double fraction, std::optional<std::int64_t> count) {
  const double row = std::ceil(CheckedFraction(fraction) * static_cast<double>(count.value_or(0)));
  return std::max<std::int64_t>(static_cast<std::int64_t>(row), 1);
}

// Takes a value, the fraction, and whether the order is descending.
struct Percentile {
  using Parameters = std::tuple<double, double, bool>;

  void Add(const Source* arguments, std::size_t row) {
    values.push_back(arguments[0].At<double>(row));
    fraction = arguments[1].At<double>(row);
    is_descending = arguments[2].At<bool>(row);
  }
  void Merge(const Percentile& other) {
    if (other.values.empty()) return;
    values.insert(values.end(), other.values.begin(), other.values.end());
    fraction = other.fraction;
    is_descending = other.is_descending;
  }
  MaybeDouble Interpolate() {
    if (values.empty()) return std::nullopt;
    const auto precedes = [&](double a, double b) {
      if (is_descending) std::swap(a, b);
      return !std::isnan(a) && (a < b || std::isnan(b));
    };
    const double position = CheckedFraction(fraction) * static_cast<double>(values.size() - 1);
    const auto first = values.begin() + static_cast<std::ptrdiff_t>(position);
    std::nth_element(values.begin(), first, values.end(), precedes);
    const double part = position - std::floor(position);
    if (part == 0) return *first;
    return *first + (part * (*std::min_element(first + 1, values.end(), precedes) - *first));
  }

  std::vector<double> values;
  double fraction = 0;
  bool is_descending = false;
};

constexpr std::array kAggregateRuntime = {
    Aggregate<"pg_numeric_sum", ExactSum, &ExactSum::Sum>(),
    Aggregate<"pg_numeric_avg", ExactSum, &ExactSum::Moments>(),
    Aggregate<"pg_numeric_var_samp", ExactSquares, &ExactSquares::Moments>(),
    Aggregate<"pg_numeric_var_pop", ExactSquares, &ExactSquares::Moments>(),
    Aggregate<"pg_numeric_stddev_samp", ExactSquares, &ExactSquares::Moments>(),
    Aggregate<"pg_numeric_stddev_pop", ExactSquares, &ExactSquares::Moments>(),
    NumericScalar<ExactMean>("pg_numeric_finish_mean"),
    NumericScalar<ExactSpread>("pg_numeric_finish_spread"),
    Aggregate<"pg_float4_sum", FloatSum<float>, FloatTotal<float>>(),
    Aggregate<"pg_float_sum", FloatSum<double>, FloatTotal<double>>(),
    Aggregate<"pg_float_avg", FloatMoments, FloatMean>(),
    Aggregate<"pg_float_var_samp", FloatMoments, FloatVariance<1>>(),
    Aggregate<"pg_float_var_pop", FloatMoments, FloatVariance<0>>(),
    Aggregate<"pg_float_stddev_samp", FloatMoments, FloatDeviation<1>>(),
    Aggregate<"pg_float_stddev_pop", FloatMoments, FloatDeviation<0>>(),
    Aggregate<"pg_float_regr_avgx", Regression, &Regression::MeanX>(),
    Aggregate<"pg_float_regr_avgy", Regression, &Regression::MeanY>(),
    Aggregate<"pg_float_regr_sxx", Regression, &Regression::SquaresX>(),
    Aggregate<"pg_float_regr_syy", Regression, &Regression::SquaresY>(),
    Aggregate<"pg_float_regr_sxy", Regression, &Regression::Products>(),
    Aggregate<"pg_float_covar_pop", Regression, &Regression::PopulationCovariance>(),
    Aggregate<"pg_float_covar_samp", Regression, &Regression::SampleCovariance>(),
    Aggregate<"pg_float_regr_slope", Regression, &Regression::Slope>(),
    Aggregate<"pg_float_regr_intercept", Regression, &Regression::Intercept>(),
    Aggregate<"pg_float_corr", Regression, &Regression::Correlation>(),
    Aggregate<"pg_float_regr_r2", Regression, &Regression::Determination>(),
    Aggregate<"pg_float_quantile_cont", Percentile, &Percentile::Interpolate>(),
    Scalar<PercentileRow>("pg_int_percentile_row"),
};

}  // namespace

std::span<const RuntimeFunction> NumberAggregateRuntime() { return kAggregateRuntime; }

}  // namespace lakekey::sql::postgres
