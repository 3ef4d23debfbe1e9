#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

// Small arithmetic, and numbers to and from text and bytes.
namespace lakekey {

/// Zero unless `whole` is positive.
inline double Ratio(std::int64_t part, std::int64_t whole) {
  return whole <= 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

inline std::int64_t DivideUp(std::int64_t amount, std::int64_t unit) {
  return (amount + unit - 1) / unit;
}

/// Nothing unless the whole text is a number that fits.
template <typename Number>
std::optional<Number> ParseWhole(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

inline std::optional<std::int64_t> ParseInteger(std::string_view text) {
  return ParseWhole<std::int64_t>(text);
}

/// Reads up to eight bytes.
inline std::uint64_t ReadBigEndian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const unsigned char byte : bytes) number = (number << 8U) | byte;
  return number;
}

template <typename Integer>
void AppendBigEndian(std::string& out, std::type_identity_t<Integer> number) {
  for (int shift = 8 * (sizeof(Integer) - 1); shift >= 0; shift -= 8) {
    out += static_cast<char>(number >> shift);
  }
}

/// Seven bits to a byte, the lowest first.
inline void AppendVarint(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

/// Takes a varint off the front of `bytes`. Nothing if it is truncated or too long.
template <typename Unsigned>
std::optional<Unsigned> ReadVarint(std::string_view& bytes) {
  Unsigned number = 0;
  for (std::size_t shift = 0; shift < 8 * sizeof(Unsigned) && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    number |= Unsigned{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
  return std::nullopt;
}

}  // namespace lakekey
