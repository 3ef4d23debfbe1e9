#pragma once

// Characters as a UTF8 database in the C locale knows them. Every text is valid UTF-8.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace lakekey::sql::postgres {

inline constexpr char32_t kMaxCodePoint = 0x10FFFF;

inline bool IsBlank(char32_t c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
inline bool IsSurrogate(char32_t c) { return c >= 0xD800 && c <= 0xDFFF; }
inline bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

template <typename Char>
Char LowerAscii(Char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<Char>(c + ('a' - 'A')) : c;
}

template <typename Char>
Char UpperAscii(Char c) {
  return c >= 'a' && c <= 'z' ? static_cast<Char>(c - ('a' - 'A')) : c;
}

/// -1 unless it is a hexadecimal digit.
inline int HexValue(char32_t c) {
  if (c >= '0' && c <= '9') return static_cast<int>(c - '0');
  c = LowerAscii(c);
  return c >= 'a' && c <= 'f' ? static_cast<int>(c - 'a' + 10) : -1;
}

/// The bytes of the first character, or none of an empty text.
inline std::string_view FirstCharacter(std::string_view text) {
  std::size_t size = 1;
  while (size < text.size() && IsContinuation(text[size])) ++size;
  return text.substr(0, size);
}

inline std::string_view TakeCharacter(std::string_view& text) {
  const std::string_view first = FirstCharacter(text);
  text.remove_prefix(first.size());
  return first;
}

std::int64_t CountCharacters(std::string_view text);
/// Up to `count` characters from the front.
std::string_view FirstCharacters(std::string_view text, std::int64_t count);

std::u32string ToCodePoints(std::string_view text);
std::string FromCodePoints(std::u32string_view code_points);

/// Changes only ASCII letters, as Lower does.
std::string Upper(std::string_view text);
std::string_view TrimBlanks(std::string_view text);

/// A PgError if a text or bytea of that size is past Postgres's limit of 1 GB.
void RequireFitsValue(std::int64_t bytes);

}  // namespace lakekey::sql::postgres
