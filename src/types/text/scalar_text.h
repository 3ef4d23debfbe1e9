#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// Single values as RenderText spells them, for code that has no array. Each Write function needs
// kMaxValueBytes at `out`, and returns the end of what it wrote.
namespace lakekey::types {

inline constexpr std::size_t kMaxValueBytes = 96;

/// The shortest digits that read back as the value, and always so that they read as a float.
template <typename Float>
char* WriteFloat(Float value, char* out);
char* WriteDate(std::int64_t days, char* out);
char* WriteTimestamp(std::int64_t ticks, std::int64_t per_second, bool is_zoned, char* out);
/// A time of day, or a span that may be negative or longer than a day, such as -838:59:59.
char* WriteTime(std::int64_t ticks, std::int64_t per_second, char* out);
/// The part of an ISO 8601 duration from its T on.
char* WriteDuration(std::int64_t ticks, std::int64_t per_second, char* out);
char* WriteInterval(std::int64_t months, std::int64_t days, std::int64_t nanos, char* out);
/// `bytes` are 16.
char* WriteUuid(std::string_view bytes, char* out);

/// Calls put(text) for the pieces of a decimal with these unscaled digits.
void PlaceDecimalPoint(std::string_view digits, int scale, const auto& put) {
  if (digits.starts_with('-')) {
    put("-");
    digits.remove_prefix(1);
  }
  const auto whole = std::ssize(digits) - scale;
  if (scale <= 0) {
    put(digits);
    if (digits != "0") put(std::string(-scale, '0'));
  } else if (whole > 0) {
    put(digits.substr(0, whole));
    put(".");
    put(digits.substr(whole));
  } else {
    put("0.");
    put(std::string(-whole, '0'));
    put(digits);
  }
}

/// Appends a decimal whose unscaled value is big-endian, in two's complement. The time that it
/// takes is quadratic in the number of bytes.
void AppendDecimal(std::string_view unscaled, int scale, std::string& out);

}  // namespace lakekey::types
