#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/text.h"
#include "sql/spark/casts.h"

namespace lakekey::sql::spark {
namespace {

struct Field {
  std::string_view letters;
  std::string_view format;  ///< For strftime.
  std::string_view shape;   ///< What Spark parses; strptime is laxer. Empty: it is only printed.
};

constexpr auto kFields = std::to_array<Field>({
    {"yyyy", "%Y", R"(\d{4})"},
    {"yy", "%y"},
    {"MMMM", "%B", "[A-Za-z]+"},
    {"MMM", "%b", "[A-Za-z]{3}"},
    {"MM", "%m", R"(\d\d)"},
    {"M", "%-m", R"(\d\d?)"},
    {"dd", "%d", R"(\d\d)"},
    {"d", "%-d", R"(\d\d?)"},
    {"DDD", "%j"},
    {"D", "%-j"},
    {"EEEE", "%A"},
    {"EEE", "%a"},
    {"EE", "%a"},
    {"E", "%a"},
    {"HH", "%H", R"((?:[01]\d|2[0-3]))"},
    {"H", "%-H", R"((?:[01]?\d|2[0-3]))"},
    {"hh", "%I", "(?:0[1-9]|1[0-2])"},
    {"h", "%-I", "(?:0?[1-9]|1[0-2])"},
    {"a", "%p", "[AaPp][Mm]"},
    {"mm", "%M", R"(\d\d)"},
    {"m", "%-M", R"(\d\d?)"},
    {"ss", "%S", R"(\d\d)"},
    {"s", "%-S", R"(\d\d?)"},
    {"SSSSSS", "%f", R"(\d{1,6})"},
    {"SSS", "%g", R"(\d{1,3})"},
    {"XXX", "Z", R"((?:Z|[+-](?:0\d|1[0-7]):[0-5]\d))"},
    {"XX", "Z", R"((?:Z|[+-](?:0\d|1[0-7])[0-5]\d))"},
    {"X", "Z", R"((?:Z|[+-](?:0\d|1[0-7])(?:[0-5]\d)?))"},
    {"Z", "+0000", R"([+-](?:0\d|1[0-7])[0-5]\d)"},
});

/// A field, or else one byte that stands for itself.
struct Piece {
  const Field* field = nullptr;
  char text = 0;
};

std::vector<Piece> PiecesOf(std::string_view pattern) {
  std::vector<Piece> pieces;
  bool quoted = false;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    if (pattern.substr(i).starts_with("''")) {
      pieces.push_back({.text = pattern[++i]});
    } else if (c == '\'') {
      quoted = !quoted;
    } else if (quoted ||
               (!IsLetter(c) && std::string_view("[]{}#").find(c) == std::string_view::npos)) {
      pieces.push_back({.text = c});
    } else {
      const std::string_view run = pattern.substr(i, pattern.find_first_not_of(c, i) - i);
      const auto* field = std::ranges::find(kFields, run, &Field::letters);
      if (field == kFields.end()) {
        Refuse(Str("{} in a time pattern", run), "docs/dialect.md lists the letters that are");
      }
      pieces.push_back({.field = field});
      i += run.size() - 1;
    }
  }
  if (quoted || pieces.empty()) {
    ThrowUsage("this time pattern is empty or has an open quote", "write one such as 'yyyy-MM-dd'");
  }
  return pieces;
}

std::string FormatOf(const Piece& piece) {
  if (piece.field != nullptr) return std::string(piece.field->format);
  return piece.text == '%' ? "%%" : std::string(1, piece.text);
}

/// Whether both are numbers, and it is not fixed where one ends and the other starts.
bool RunTogether(const Piece& a, const Piece& b) {
  const auto number = [](const Piece& piece) {
    return piece.field != nullptr && piece.field->letters.find_first_of("aXZ") != 0 &&
           !piece.field->letters.starts_with("MMM");
  };
  const auto varies = [](const Piece& piece) {
    return piece.field->letters.size() == 1 || piece.field->letters[0] == 'S';
  };
  return number(a) && number(b) && (varies(a) || varies(b));
}

}  // namespace

Value FormatTime(const Value& time, std::string_view pattern) {
  std::string format;
  for (const Piece& piece : PiecesOf(pattern)) format += FormatOf(piece);
  return Fill(Kind::kString,
              "CASE WHEN year($1) NOT BETWEEN 1 AND 9999 THEN "
              "error('a time pattern is not supported outside the years 1 to 9999') "
              "ELSE strftime($1, $2) END",
              {time, TextValue(format)});
}

Value ParseTime(const Value& text, std::string_view pattern, const Type& to, OnFailure failure) {
  std::string format;
  std::string shape = "(?i)";
  std::string capitals;  // Spark takes the letters of a pattern in either case.
  std::string seen;
  const std::vector<Piece> pieces = PiecesOf(pattern);
  for (const Piece& piece : pieces) {
    if (piece.field == nullptr) {
      const auto byte = static_cast<unsigned char>(piece.text);
      format += Lower(FormatOf(piece));
      shape += byte >= 0x80 ? std::string(1, piece.text) : Str("\\x{:02X}", byte);
      if (IsLetter(piece.text)) capitals += static_cast<char>(piece.text & ~0x20);
      continue;
    }
    const char letter = piece.field->letters[0];
    const bool zone = letter == 'X' || letter == 'Z';
    if (piece.field->shape.empty() || seen.find(letter) != std::string::npos ||
        (zone && (to.kind != Kind::kTimestamp || &piece != &pieces.back()))) {
      Refuse(Str("reading {} at this place in a time pattern", piece.field->letters),
             "docs/dialect.md lists the letters that can be read");
    }
    seen += letter;
    format += zone ? "%z" : FormatOf(piece);
    shape += piece.field->shape;
  }
  const auto has = [&](char letter) { return seen.find(letter) != std::string::npos; };
  if (std::ranges::adjacent_find(pieces, RunTogether) != pieces.end()) {
    Refuse(Str("reading the time pattern '{}'", pattern), "put a sign between its numbers");
  }
  if (!has('y') || has('h') != has('a') || (has('h') && has('H'))) {
    Refuse(Str("reading the time pattern '{}'", pattern), "it needs yyyy, and h goes with a");
  }
  const auto parse = [&](const Value& once) {
    Value spelled =
        has('X') ? Fill(Kind::kString, "regexp_replace($1, '[Zz]$', '+00')", {once}) : once;
    if (!capitals.empty()) {
      spelled = Fill(Kind::kString, "translate($1, $2, $3)",
                     {spelled, TextValue(capitals), TextValue(Lower(capitals))});
    }
    const Value parsed = Fill(Kind::kTimestampNtz,
                              "CASE WHEN regexp_full_match($1, $2) THEN "
                              "make_timestamp(epoch_us(try_strptime($3, $4))) END",
                              {once, TextValue(shape), spelled, TextValue(format)});
    return Cast(parsed, to);
  };
  return ParseWith(text, parse, pattern, failure);
}

}  // namespace lakekey::sql::spark
