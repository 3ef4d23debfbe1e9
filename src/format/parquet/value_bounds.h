#pragma once

#include <parquet/statistics.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/packing.h"
#include "format/parquet/value_dictionary.h"

namespace lakekey::format {

/// The least and the greatest of some values. With a NaN there are none: Spark sorts it above all
/// numbers, and would skip its row by the bounds of the others.
template <typename T>
struct ValueBounds {
  using Kept = std::conditional_t<kIsText<T>, std::string, T>;

  void Widen(std::span<const T> values) {
    if constexpr (std::is_floating_point_v<T>) {
      for (const T value : values) has_nan |= std::isnan(value);
    }
    if (values.empty() || has_nan) return;
    T low = range ? T(range->first) : values.front();
    T high = range ? T(range->second) : values.front();
    for (const T value : values) {
      if constexpr (kIsText<T>) {
        if (CompareBytes(value, low) < 0) low = value;
        if (CompareBytes(high, value) < 0) high = value;
      } else {
        low = value < low ? value : low;
        high = high < value ? value : high;
      }
    }
    range = std::pair(Kept(low), Kept(high));
  }

  void Widen(const ValueBounds& other) {
    if (other.range) Widen(std::array<T, 2>{other.range->first, other.range->second});
    has_nan |= other.has_nan;
  }

  parquet::EncodedStatistics Encode(std::int64_t rows, std::int64_t nulls) const {
    constexpr std::size_t kMaxBoundBytes = 4096;
    parquet::EncodedStatistics statistics;
    statistics.set_null_count(nulls);
    statistics.all_null_value = nulls == rows;
    statistics.set_is_signed(!kIsText<T>);
    if (!range || has_nan) return statistics;
    T low = range->first;
    T high = range->second;
    if constexpr (std::is_floating_point_v<T>) {
      // The format asks that a zero bound cover both zeros.
      if (low == 0) low = -T{0};
      if (high == 0) high = 0;
    }
    statistics.set_min(std::string(BytesOf(low))).set_max(std::string(BytesOf(high)));
    statistics.is_min_value_exact = statistics.is_max_value_exact = true;
    statistics.ApplyStatSizeLimits(kMaxBoundBytes);
    return statistics;
  }

  std::optional<std::pair<Kept, Kept>> range;
  bool has_nan = false;
};

}  // namespace lakekey::format
