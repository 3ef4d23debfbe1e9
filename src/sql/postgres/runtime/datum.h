#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// C++ types for the values of DuckDB's that have no plain one, with DuckDB's layouts.
namespace lakekey::sql::postgres::datum {

/// Infinity is the greatest number, and -infinity is its negative, here and in timestamps.
struct Date {
  std::int32_t days;  ///< Since 1970.
};
struct Time {
  std::int64_t micros;
};
struct Timestamp {
  std::int64_t micros;  ///< Since 1970.
};
struct TimestampTz {
  std::int64_t micros;
};
struct Interval {
  std::int32_t months;
  std::int32_t days;
  std::int64_t micros;
};
/// DuckDB flips the top bit of `high`, so that UUIDs sort as signed numbers.
struct Uuid {
  std::uint64_t low;
  std::uint64_t high;
};
/// A DECIMAL of any precision and scale. Only a parameter can be one.
struct Decimal {
  __int128 unscaled;
  int scale;
};
/// A BLOB as a parameter, and as a result.
struct BytesView {
  std::string_view bytes;
};
struct Bytes {
  std::string bytes;
};

}  // namespace lakekey::sql::postgres::datum
