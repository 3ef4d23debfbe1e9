#include "sql/postgres/texts/characters.h"

#include <algorithm>

#include "sql/postgres/error.h"
#include "sql/utf8.h"

namespace lakekey::sql::postgres {

std::int64_t CountCharacters(std::string_view text) {
  return std::ssize(text) - std::ranges::count_if(text, IsContinuation);
}

std::string_view FirstCharacters(std::string_view text, std::int64_t count) {
  std::string_view rest = text;
  for (; count > 0 && !rest.empty(); --count) TakeCharacter(rest);
  return text.substr(0, text.size() - rest.size());
}

std::u32string ToCodePoints(std::string_view text) {
  std::u32string code_points;
  code_points.reserve(text.size());
  for (const unsigned char byte : text) {
    if (byte < 0x80) {
      code_points += char32_t{byte};
    } else if (byte >= 0xC0) {
      code_points += static_cast<char32_t>(byte & (byte < 0xE0   ? 0x1FU
                                                   : byte < 0xF0 ? 0x0FU
                                                                 : 0x07U));
    } else if (!code_points.empty()) {
      code_points.back() = (code_points.back() << 6U) | (byte & 0x3FU);
    }
  }
  return code_points;
}

std::string FromCodePoints(std::u32string_view code_points) {
  std::string text;
  text.reserve(code_points.size());
  for (const char32_t c : code_points) AppendUtf8(c, text);
  return text;
}

std::string Upper(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) c = UpperAscii(c);
  return upper;
}

std::string_view TrimBlanks(std::string_view text) {
  while (!text.empty() && IsBlank(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsBlank(text.back())) text.remove_suffix(1);
  return text;
}

void RequireFitsValue(std::int64_t bytes) {
  constexpr std::int64_t kMaxBytes = (std::int64_t{1} << 30) - 5;
  if (bytes > kMaxBytes) throw PgError(PgError::kLimit, "requested length too large");
}

}  // namespace lakekey::sql::postgres
