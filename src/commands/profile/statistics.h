#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "lakekey/profile.h"

namespace lakekey::profile {

struct Statistic {
  enum Kind : std::uint8_t {
    kCount,
    kNulls,
    kDistinct,
    kApproxDistinct,
    kMean,
    kStddev,
    kMin,
    kMax,
    kPercentile,
  };

  std::string name;
  Kind kind = kCount;
  double share = 0;  ///< Of a percentile, from 0 to 1.
};

/// The statistics to compute for every column.
struct Statistics {
  std::vector<Statistic> list;
  int precision = 0;  ///< Of the HyperLogLog sketch.

  bool Has(Statistic::Kind kind) const;
  /// For each percentile in order, the position from 0 of its value among `count` sorted ones.
  std::vector<std::int64_t> Ranks(std::int64_t count) const;
};

/// Throws kUsage for an unknown statistic.
Statistics ParseStatistics(const ProfileOptions& options);

/// The running mean and sample standard deviation, by Welford's method with Chan's merge.
class Moments {
 public:
  void Add(std::span<const double> values);
  void Merge(const Moments& other);

  double Mean() const { return sum_ / static_cast<double>(count_); }
  double Deviation() const;

 private:
  std::int64_t count_ = 0;
  double sum_ = 0;
  double mean_ = 0;
  double squares_ = 0;  ///< The sum of squared distances from the mean.
};

}  // namespace lakekey::profile
