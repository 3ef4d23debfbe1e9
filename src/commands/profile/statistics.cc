#include "commands/profile/statistics.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include "base/distinct_sketch.h"
#include "base/error.h"
#include "base/text.h"

namespace lakekey::profile {
namespace {

constexpr std::size_t kMaxStatistics = 128;

Statistic ParseStatistic(const std::string& name) {
  static const std::vector<std::string> kNames = {
      "count", "nulls", "count_distinct", "approx_count_distinct", "mean", "stddev", "min", "max"};
  if (const auto kind = FindName(kNames, name)) return {name, static_cast<Statistic::Kind>(*kind)};
  if (!name.ends_with('%')) {
    const auto nearest = NearestName(kNames, name);
    throw Error(ErrorKind::kUsage, Str("there is no statistic \"{}\"", name),
                nearest ? Str("did you mean {}?", *nearest)
                        : Str("choose from {}, a percentile such as 75%, describe and summary",
                              Join(kNames)));
  }
  double percent = -1;
  const char* end = &name.back();
  if (std::from_chars(name.data(), end, percent).ptr != end || std::isnan(percent) || percent < 0 ||
      percent > 100) {
    throw Error(ErrorKind::kUsage, Str("\"{}\" is not a percentile", name),
                "give one from 0% to 100%");
  }
  return {name, Statistic::kPercentile, percent / 100};
}

std::string Expand(const std::string& name) {
  if (name == "describe") return "count,mean,stddev,min,max";
  return name == "summary" ? "count,mean,stddev,min,25%,50%,75%,max" : name;
}

// Keeps four independent sums, because each addition waits for the one before.
template <typename Term>
double Sum(std::span<const double> values, Term term) {
  std::array<double, 4> sums = {};
  std::size_t i = 0;
  for (; i + sums.size() <= values.size(); i += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += term(values[i + lane]);
  }
  for (; i < values.size(); ++i) sums[0] += term(values[i]);
  return std::reduce(sums.begin(), sums.end());
}

}  // namespace

bool Statistics::Has(Statistic::Kind kind) const {
  return std::ranges::count(list, kind, &Statistic::kind) > 0;
}

std::vector<std::int64_t> Statistics::Ranks(std::int64_t count) const {
  std::vector<std::int64_t> ranks;
  for (const Statistic& statistic : list) {
    if (statistic.kind != Statistic::kPercentile) continue;
    const double rank = std::ceil(statistic.share * static_cast<double>(count));
    ranks.push_back(std::clamp<std::int64_t>(static_cast<std::int64_t>(rank), 1, count) - 1);
  }
  return ranks;
}

Statistics ParseStatistics(const ProfileOptions& options) {
  Statistics statistics{.precision = DistinctSketch::PrecisionFor(options.rsd)};
  std::vector<std::string> asked = options.statistics;
  if (asked.empty()) asked = {"count,nulls,count_distinct", "summary"};
  for (const std::string& item : asked) {
    for (std::string name : SplitList(Expand(Lower(item)))) {
      if (options.approximate && name == "count_distinct") name = "approx_count_distinct";
      if (name == "none" || std::ranges::count(statistics.list, name, &Statistic::name) > 0)
        continue;
      statistics.list.push_back(ParseStatistic(name));
      if (statistics.list.size() > kMaxStatistics) {
        throw Error(ErrorKind::kLimit, Str("more than {} statistics are asked", kMaxStatistics),
                    "ask for fewer percentiles at a time");
      }
    }
  }
  return statistics;
}

void Moments::Add(std::span<const double> values) {
  // A few values go one by one, as in Spark, and so round to the same last digit.
  constexpr std::size_t kFewValues = 1000;
  if (values.size() < kFewValues) {
    for (const double value : values) {
      const double distance = value - mean_;
      const double step = distance / static_cast<double>(++count_);
      sum_ += value;
      mean_ += step;
      squares_ += distance * (distance - step);
    }
    return;
  }
  Moments block;
  block.count_ = std::ssize(values);
  block.sum_ = Sum(values, [](double value) { return value; });
  // Summing offsets from the first value makes the mean exact when all values are equal.
  const double first = values.front();
  const double mean = first + (Sum(values, [&](double value) { return value - first; }) /
                               static_cast<double>(values.size()));
  block.mean_ = mean;
  block.squares_ = Sum(values, [&](double value) { return (value - mean) * (value - mean); });
  Merge(block);
}

void Moments::Merge(const Moments& other) {
  if (count_ == 0) {
    *this = other;
  } else if (other.count_ > 0) {
    const double distance = other.mean_ - mean_;
    const double step =
        distance * static_cast<double>(other.count_) / static_cast<double>(count_ + other.count_);
    squares_ += other.squares_ + (distance * step * static_cast<double>(count_));
    mean_ += step;
    sum_ += other.sum_;
    count_ += other.count_;
  }
}

double Moments::Deviation() const { return std::sqrt(squares_ / static_cast<double>(count_ - 1)); }

}  // namespace lakekey::profile
