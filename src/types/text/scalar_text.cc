#include "types/text/scalar_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "types/text/calendar.h"

namespace lakekey::types {
namespace {

char* WriteText(std::string_view text, char* out) { return std::ranges::copy(text, out).out; }

char* WritePadded(std::uint64_t value, int width, char* out) {
  for (int i = width - 1; i >= 0; --i, value /= 10) out[i] = static_cast<char>('0' + (value % 10));
  return out + width;
}

template <typename Integer>
char* WriteDigits(Integer value, char* out) {
  return std::to_chars(out, out + 24, value).ptr;
}

std::uint64_t Magnitude(std::int64_t value) {
  return value < 0 ? 0 - static_cast<std::uint64_t>(value) : value;
}

char* WriteFraction(std::uint64_t nanos, char* out) {
  if (nanos == 0) return out;
  out = WritePadded(nanos, 9, WriteText(".", out));
  for (; nanos % 1000 == 0; nanos /= 1000) out -= 3;
  return out;
}

char* WriteClock(std::uint64_t seconds, std::uint64_t nanos, char* out) {
  const std::uint64_t hours = seconds / 3600;
  out = hours > 99 ? WriteDigits(hours, out) : WritePadded(hours, 2, out);
  out = WritePadded(seconds / 60 % 60, 2, WriteText(":", out));
  return WriteFraction(nanos, WritePadded(seconds % 60, 2, WriteText(":", out)));
}

// The digits of the magnitude of an integer of any size.
std::string LongDigits(std::string_view big_endian, bool is_negative) {
  std::string digits;  // The lowest first, as numbers.
  const auto multiply_add = [&](unsigned factor, unsigned carry) {
    for (char& digit : digits) {
      carry += factor * static_cast<unsigned>(digit);
      digit = static_cast<char>(carry % 10);
      carry /= 10;
    }
    for (; carry > 0; carry /= 10) digits += static_cast<char>(carry % 10);
  };
  for (const unsigned char byte : big_endian) multiply_add(256, is_negative ? 255U - byte : byte);
  multiply_add(1, is_negative ? 1 : 0);
  std::ranges::reverse(digits);
  for (char& digit : digits) digit += '0';
  return digits.empty() ? "0" : digits;
}

}  // namespace

template <typename Float>
char* WriteFloat(Float value, char* out) {
  if (std::isnan(value)) return WriteText("NaN", out);
  if (std::isinf(value)) return WriteText(value < 0 ? "-Infinity" : "Infinity", out);
  const double size = std::abs(value);
  if (size != 0 && (size < 1e-5 || size >= 1e16)) {
    return std::to_chars(out, out + kMaxValueBytes, value, std::chars_format::scientific).ptr;
  }
  char* end = std::to_chars(out, out + kMaxValueBytes, value, std::chars_format::fixed).ptr;
  return std::find(out, end, '.') == end ? WriteText(".0", end) : end;
}
template char* WriteFloat(float, char*);
template char* WriteFloat(double, char*);

char* WriteDate(std::int64_t days, char* out) {
  const Date date = ToDate(days);
  if (date.year < 0 || date.year > 9999) *out++ = date.year < 0 ? '-' : '+';
  const std::uint64_t year = Magnitude(date.year);
  out = year > 9999 ? WriteDigits(year, out) : WritePadded(year, 4, out);
  out = WritePadded(date.month, 2, WriteText("-", out));
  return WritePadded(date.day, 2, WriteText("-", out));
}

char* WriteTimestamp(std::int64_t ticks, std::int64_t per_second, bool is_zoned, char* out) {
  const std::int64_t seconds = FloorDivide(ticks, per_second);
  out = WriteText("T", WriteDate(FloorDivide(seconds, kSecondsPerDay), out));
  out = WriteClock(FloorRemainder(seconds, kSecondsPerDay),
                   FloorRemainder(ticks, per_second) * (kNanosPerSecond / per_second), out);
  return is_zoned ? WriteText("Z", out) : out;
}

char* WriteTime(std::int64_t ticks, std::int64_t per_second, char* out) {
  return WriteClock(Magnitude(ticks) / per_second,
                    Magnitude(ticks) % per_second * (kNanosPerSecond / per_second),
                    WriteText(ticks < 0 ? "-" : "", out));
}

char* WriteDuration(std::int64_t ticks, std::int64_t per_second, char* out) {
  out = WriteDigits(Magnitude(ticks) / per_second, WriteText(ticks < 0 ? "T-" : "T", out));
  out = WriteFraction(Magnitude(ticks) % per_second * (kNanosPerSecond / per_second), out);
  return WriteText("S", out);
}

char* WriteInterval(std::int64_t months, std::int64_t days, std::int64_t nanos, char* out) {
  out = WriteText("M", WriteDigits(months, WriteText("P", out)));
  return WriteDuration(nanos, kNanosPerSecond, WriteText("D", WriteDigits(days, out)));
}

char* WriteUuid(std::string_view bytes, char* out) {
  constexpr std::string_view kHex = "0123456789abcdef";
  for (int at = 0; at < 16; ++at) {
    if (at == 4 || at == 6 || at == 8 || at == 10) *out++ = '-';
    *out++ = kHex[static_cast<unsigned char>(bytes[at]) / 16];
    *out++ = kHex[static_cast<unsigned char>(bytes[at]) % 16];
  }
  return out;
}

void AppendDecimal(std::string_view unscaled, int scale, std::string& out) {
  const bool is_negative = !unscaled.empty() && static_cast<unsigned char>(unscaled[0]) >= 0x80;
  if (is_negative) out += '-';
  const auto append = [&](std::string_view piece) { out += piece; };
  if (unscaled.size() > sizeof(std::uint64_t))
    return PlaceDecimalPoint(LongDigits(unscaled, is_negative), scale, append);
  std::uint64_t bits = is_negative ? UINT64_MAX : 0;
  for (const unsigned char byte : unscaled) bits = (bits << 8U) | byte;
  std::array<char, 24> digits{};
  PlaceDecimalPoint({digits.data(), WriteDigits(is_negative ? 0 - bits : bits, digits.data())},
                    scale, append);
}

}  // namespace lakekey::types
