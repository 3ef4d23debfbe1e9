#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

namespace lakekey::sql::postgres::times {

inline bool IsBlank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
inline bool IsAlpha(char c) { return IsLetter(static_cast<unsigned char>(c)); }
inline bool IsAlphanumeric(char c) { return IsAlpha(c) || IsDigit(c); }
inline bool IsPunctuation(char c) { return c > ' ' && c < 0x7f && !IsAlphanumeric(c); }

inline std::string Uppercase(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) c = IsAlpha(c) ? static_cast<char>(c & ~0x20) : c;
  return upper;
}

/// Takes a text apart from the front.
struct Cursor {
  std::string_view rest;

  bool empty() const { return rest.empty(); }
  /// NUL at the end.
  char Peek() const { return rest.empty() ? '\0' : rest[0]; }
  bool AtAny(std::string_view choices) const { return choices.find(Peek()) != choices.npos; }

  std::string_view TakeBytes(std::size_t count) {
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(taken.size());
    return taken;
  }
  bool Take(char c) { return !empty() && rest[0] == c && !TakeBytes(1).empty(); }
  bool Take(std::string_view word) {
    return rest.starts_with(word) && !TakeBytes(word.size()).empty();
  }
  template <typename Test>
  std::string_view TakeWhile(Test test) {
    std::size_t count = 0;
    while (count < rest.size() && test(rest[count])) ++count;
    return TakeBytes(count);
  }
  /// One character of UTF-8.
  std::string_view TakeCharacter() {
    std::size_t count = 1;
    while (count < rest.size() && (rest[count] & 0xC0) == 0x80) ++count;
    return TakeBytes(count);
  }

  /// Digits with an optional sign, or else it takes nothing. The size stops growing far beyond
  /// what 64 bits hold.
  std::optional<__int128> TakeInteger() {
    Cursor ahead = *this;
    const bool is_negative = ahead.Take('-');
    if (!is_negative) ahead.Take('+');
    const std::string_view digits = ahead.TakeWhile(IsDigit);
    if (digits.empty()) return std::nullopt;
    *this = ahead;
    __int128 size = 0;
    for (const char digit : digits) size = size >> 100 != 0 ? size : (size * 10) + (digit - '0');
    return is_negative ? -size : size;
  }
};

template <typename Integer>
bool Fits(__int128 number) {
  return static_cast<Integer>(number) == number;
}

}  // namespace lakekey::sql::postgres::times
