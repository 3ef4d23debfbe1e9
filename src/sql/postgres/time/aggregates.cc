#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <tuple>
#include <vector>

#include "base/error.h"
#include "sql/postgres/numbers/aggregate.h"
#include "sql/postgres/time/intervals.h"
#include "sql/postgres/time/routine_table.h"

namespace lakekey::sql::postgres::times {
namespace {

struct IntervalTotal {
  using Parameters = std::tuple<Interval>;

  void Add(const scalar::Source* arguments, std::size_t row) {
    Merge({arguments[0].At<Interval>(row), 1});
  }
  void Merge(const IntervalTotal& other) {
    sum = times::Add(sum, other.sum);
    count += other.count;
  }

  std::optional<Interval> Sum() const { return count > 0 ? std::optional(sum) : std::nullopt; }
  std::optional<Interval> Mean() const {
    return count > 0 ? std::optional(Divide(sum, static_cast<double>(count))) : std::nullopt;
  }

  Interval sum{};
  std::int64_t count = 0;
};

// Takes a value, the fraction, and whether the order is descending.
struct IntervalPercentile {
  using Parameters = std::tuple<Interval, double, bool>;

  void Add(const scalar::Source* arguments, std::size_t row) {
    spans.push_back(arguments[0].At<Interval>(row));
    fraction = arguments[1].At<double>(row);
    is_descending = arguments[2].At<bool>(row);
  }
  void Merge(const IntervalPercentile& other) {
    if (other.spans.empty()) return;
    spans.insert(spans.end(), other.spans.begin(), other.spans.end());
    fraction = other.fraction;
    is_descending = other.is_descending;
  }

  std::optional<Interval> Interpolate() {
    if (spans.empty()) return std::nullopt;
    if (std::isnan(fraction) || fraction < 0 || fraction > 1) {
      throw PgError(PgError::kOutOfRange,
                    Str("percentile value {} is not between 0 and 1", fraction));
    }
    const auto rank = [&](const Interval& span) {
      return is_descending ? -Length(span) : Length(span);
    };
    double whole = 0;
    const double part = std::modf(fraction * static_cast<double>(spans.size() - 1), &whole);
    const auto low = spans.begin() + static_cast<std::ptrdiff_t>(whole);
    std::ranges::nth_element(spans, low, {}, rank);
    if (part == 0) return *low;
    const Interval high = *std::ranges::min_element(low + 1, spans.end(), {}, rank);
    return times::Add(Multiply(Subtract(high, *low), part), *low);
  }

  std::vector<Interval> spans;
  double fraction = 0;
  bool is_descending = false;
};

constexpr std::array kIntervalAggregates = {
    Aggregate<"pg_time_sum", IntervalTotal, &IntervalTotal::Sum>(),
    Aggregate<"pg_time_avg", IntervalTotal, &IntervalTotal::Mean>(),
    Aggregate<"pg_time_quantile_cont", IntervalPercentile, &IntervalPercentile::Interpolate>()};

}  // namespace

std::span<const RuntimeFunction> IntervalAggregates() { return kIntervalAggregates; }

}  // namespace lakekey::sql::postgres::times
