#include "sql/postgres/texts/arrays.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/postgres/texts/characters.h"
#include "sql/postgres/texts/runtime.h"

namespace lakekey::sql::postgres {
namespace {

[[noreturn]] void RefuseDimensions() { Refuse("an array of more than one dimension"); }
[[noreturn]] void RefuseLowerBound() { Refuse("an array that does not start at 1"); }

class ArrayReader {
 public:
  explicit ArrayReader(std::string_view text) : text_(text), rest_(TrimBlanks(text)) {}

  TextArray Run() {
    const auto declared = Take('[') ? std::optional(DeclaredLength()) : std::nullopt;
    Expect('{');
    TextArray elements;
    if (Take('{')) RefuseDimensions();
    if (!Take('}')) {
      do {
        elements.push_back(Element());
      } while (Take(','));
      Expect('}');
    }
    if (!rest_.empty() || (declared && declared != std::ssize(elements))) Fail();
    return elements;
  }

 private:
  [[noreturn]] void Fail() const {
    throw PgError(PgError::kBadText, Str("malformed array literal: \"{}\"", text_));
  }

  bool Take(char c) {
    rest_ = TrimBlanks(rest_);
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void Expect(char c) {
    if (!Take(c)) Fail();
  }

  char Next() {
    if (rest_.empty()) Fail();
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  std::int32_t Bound() {
    if (rest_.starts_with('+')) rest_.remove_prefix(1);
    const std::string_view digits = rest_.substr(0, rest_.find_first_of(":]"));
    const auto bound = ParseWhole<std::int32_t>(digits);
    if (!bound) Fail();
    rest_.remove_prefix(digits.size());
    return *bound;
  }

  // [1:n]= or [n]=
  std::int32_t DeclaredLength() {
    std::int32_t lower = 1;
    std::int32_t upper = Bound();
    if (Take(':')) lower = std::exchange(upper, Bound());
    Expect(']');
    if (upper < lower) throw PgError("2202E", "upper bound cannot be less than lower bound");
    if (Take('[')) RefuseDimensions();
    if (lower != 1) RefuseLowerBound();
    Expect('=');
    return upper;
  }

  MaybeText Element() {
    std::string text;
    if (Take('"')) {
      for (char c = Next(); c != '"'; c = Next()) text += c == '\\' ? Next() : c;
      return text;
    }
    std::size_t size = 0;  // Without the blanks at its end.
    bool has_escape = false;
    while (!rest_.starts_with(',') && !rest_.starts_with('}')) {
      const char c = Next();
      if (c == '{' || c == '"') Fail();
      has_escape |= c == '\\';
      text += c == '\\' ? Next() : c;
      if (!IsBlank(c)) size = text.size();
    }
    if (size == 0) Fail();
    text.resize(size);
    return !has_escape && EqualsIgnoreCase(text, "null") ? std::nullopt : MaybeText(text);
  }

  std::string_view text_;
  std::string_view rest_;
};

std::string ArrayToString(const ViewArray& elements, std::string_view delimiter,
                          MaybeView null_text) {
  std::string text;
  std::string_view before;
  for (const MaybeView& element : elements) {
    if (!element && !null_text) continue;
    text.append(before).append(element ? *element : *null_text);
    before = delimiter;
  }
  return text;
}

std::vector<std::int32_t> TruePositions(const std::vector<bool>& flags, std::int32_t first) {
  std::vector<std::int32_t> positions;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (flags[i]) positions.push_back(first + static_cast<std::int32_t>(i));
  }
  return positions;
}

std::optional<std::int32_t> FirstTruePosition(const std::vector<bool>& flags, std::int32_t first,
                                              std::optional<std::int32_t> start) {
  if (!start && !flags.empty()) throw PgError("22004", "initial position must not be null");
  for (const std::int32_t position : TruePositions(flags, first)) {
    if (position >= start) return position;
  }
  return std::nullopt;
}

std::int32_t LengthAfterTrim(std::int64_t length, std::int32_t count) {
  if (count >= 0 && count <= length) return static_cast<std::int32_t>(length - count);
  throw PgError("2202E", Str("number of elements to trim must be between 0 and {}", length));
}

using Dimensions = std::optional<std::vector<std::int32_t>>;

std::int32_t FilledLength(const Dimensions& lengths) {
  constexpr std::int32_t kMaxElements = (1 << 27) - 1;
  if (!lengths) throw PgError("22004", "dimension array or low bound array cannot be null");
  if (lengths->size() > 1) RefuseDimensions();
  const std::int32_t length = lengths->empty() ? 0 : lengths->front();
  if (length >= 0 && length <= kMaxElements) return length;
  throw PgError(PgError::kLimit, Str("array size exceeds the maximum allowed ({})", kMaxElements));
}

constexpr auto kArrayRuntime = std::array{
    Scalar<ReadArray>("pg_array_in"),
    Scalar<ArrayText>("pg_array_out"),
    Scalar<ArrayToString>("pg_array_to_string"),
    Scalar<TruePositions>("pg_true_positions"),
    Scalar<FirstTruePosition>("pg_first_true_position"),
    Scalar<LengthAfterTrim>("pg_length_after_trim"),
    Scalar<FilledLength>("pg_filled_length"),
};

}  // namespace

TextArray ReadArray(std::string_view text) { return ArrayReader(text).Run(); }

std::string ArrayText(const ViewArray& elements, std::int32_t first_index) {
  std::string text = "{";
  for (const MaybeView& element : elements) {
    if (text.size() > 1) text += ',';
    if (element && (element->empty() || EqualsIgnoreCase(*element, "null") ||
                    element->find_first_of("{},\"\\ \t\n\r\v\f") != std::string_view::npos)) {
      text += '"';
      for (const char c : *element) text.append(c == '"' || c == '\\' ? "\\" : "") += c;
      text += '"';
    } else {
      text += element.value_or("NULL");
    }
  }
  if (first_index == 1 || elements.empty()) return text + "}";
  return Str("[{}:{}]={}}}", first_index, first_index + std::ssize(elements) - 1, text);
}

std::span<const RuntimeFunction> ArrayRuntime() { return kArrayRuntime; }

}  // namespace lakekey::sql::postgres
