#include "sql/postgres/texts/strings.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/postgres/texts/characters.h"
#include "sql/postgres/texts/runtime.h"

namespace lakekey::sql::postgres {
namespace {

std::string Capitalized(std::string_view text) {
  std::string result(text);
  bool is_in_word = false;
  for (char& c : result) {
    c = is_in_word ? LowerAscii(c) : UpperAscii(c);
    is_in_word = IsLetter(c) || IsDigit(c);
  }
  return result;
}

std::string Reversed(std::string_view text) {
  std::u32string characters = ToCodePoints(text);
  std::ranges::reverse(characters);
  return FromCodePoints(characters);
}

// substr and overlay count the characters of text, and the bytes of bytea.
std::string_view FirstUnits(std::string_view text, std::int64_t count) {
  return FirstCharacters(text, count);
}

datum::BytesView FirstUnits(datum::BytesView blob, std::int64_t count) {
  return {blob.bytes.substr(0, std::max<std::int64_t>(count, 0))};
}

std::string_view BytesOf(std::string_view text) { return text; }
std::string_view BytesOf(datum::BytesView blob) { return blob.bytes; }

template <typename View>
View SubstringFrom(View text, std::int32_t start) {
  return View{BytesOf(text).substr(BytesOf(FirstUnits(text, std::int64_t{start} - 1)).size())};
}

template <typename View>
View Substring(View text, std::int32_t start, std::int32_t length) {
  if (length < 0) throw PgError("22011", "negative substring length not allowed");
  return FirstUnits(SubstringFrom(text, start), std::int64_t{start} + length - std::max(start, 1));
}

template <typename Result, typename View>
Result Overlay(View text, View placed, std::int32_t start, std::int32_t length) {
  if (start <= 0) throw PgError("22011", "negative substring length not allowed");
  if (std::int64_t{start} + length > std::numeric_limits<std::int32_t>::max()) {
    throw PgError(PgError::kOutOfRange, "integer out of range");
  }
  return {Str("{}{}{}", BytesOf(FirstUnits(text, start - 1)), BytesOf(placed),
              BytesOf(SubstringFrom(text, start + length)))};
}

std::string Repeated(std::string_view text, std::int32_t count) {
  const std::int64_t bytes = std::ssize(text) * count;
  RequireFitsValue(bytes);
  std::string result;
  while (std::ssize(result) < bytes) result += text;
  return result;
}

template <bool AtLeft>
std::string Padded(std::string_view text, std::int32_t length, std::string_view fill) {
  text = FirstCharacters(text, length);
  if (fill.empty() || length <= 0) return std::string(text);
  RequireFitsValue(4 * std::int64_t{length});  // Postgres allows for the widest characters.
  const std::int64_t missing = length - CountCharacters(text);
  const std::int64_t unit = CountCharacters(fill);
  std::string padding = Repeated(fill, static_cast<std::int32_t>(missing / unit));
  padding += FirstCharacters(fill, missing % unit);
  return AtLeft ? padding.append(text) : padding.insert(0, text);
}

std::vector<std::string_view> SplitAt(std::string_view text, std::string_view delimiter) {
  std::vector<std::string_view> fields;
  for (std::size_t at = 0; !delimiter.empty() && (at = text.find(delimiter)) < text.size();) {
    fields.push_back(text.substr(0, at));
    text.remove_prefix(at + delimiter.size());
  }
  fields.push_back(text);
  return fields;
}

std::string_view SplitPart(std::string_view text, std::string_view delimiter, std::int32_t field) {
  if (field == 0) throw PgError(PgError::kBadValue, "field position must not be zero");
  const auto fields = SplitAt(text, delimiter);
  const std::int64_t index = field > 0 ? field - 1 : std::ssize(fields) + field;
  return index >= 0 && index < std::ssize(fields) ? fields[index] : "";
}

ViewArray StringToArray(std::string_view text, MaybeView delimiter, MaybeView null_text) {
  ViewArray fields;
  if (!delimiter) {
    while (!text.empty()) fields.emplace_back(TakeCharacter(text));
  } else if (!text.empty()) {
    for (const std::string_view field : SplitAt(text, *delimiter)) fields.emplace_back(field);
  }
  std::ranges::replace(fields, null_text, MaybeView());
  return fields;
}

std::string CharacterWithCode(std::int32_t code) {
  if (code < 0) throw PgError(PgError::kBadValue, "character number must be positive");
  if (code == 0) throw PgError(PgError::kLimit, "null character not permitted");
  const auto c = static_cast<char32_t>(code);
  if (c > kMaxCodePoint || IsSurrogate(c)) {
    throw PgError(PgError::kLimit, Str("requested character {} for encoding: {}",
                                       IsSurrogate(c) ? "not valid" : "too large", code));
  }
  return FromCodePoints({&c, 1});
}

constexpr auto kStringRuntime = std::array{
    Scalar<ReadBool>("pg_bool_in"),
    Scalar<ClipName>("pg_name_in"),
    Scalar<FitBpchar>("pg_bpchar"),
    Scalar<Lower>("pg_lower"),
    Scalar<Upper>("pg_upper"),
    Scalar<Capitalized>("pg_initcap"),
    Scalar<Reversed>("pg_reverse"),
    Scalar<SubstringFrom<std::string_view>>("pg_substr"),
    Scalar<Substring<std::string_view>>("pg_substr"),
    Scalar<SubstringFrom<datum::BytesView>>("pg_bytea_substr"),
    Scalar<Substring<datum::BytesView>>("pg_bytea_substr"),
    Scalar<Overlay<std::string, std::string_view>>("pg_overlay"),
    Scalar<Overlay<datum::Bytes, datum::BytesView>>("pg_bytea_overlay"),
    Scalar<Repeated>("pg_repeat"),
    Scalar<Padded<true>>("pg_lpad"),
    Scalar<Padded<false>>("pg_rpad"),
    Scalar<SplitPart>("pg_split_part"),
    Scalar<StringToArray>("pg_string_to_array"),
    Scalar<CharacterWithCode>("pg_chr"),
};

}  // namespace

bool ReadBool(std::string_view text) {
  const std::string word = Lower(TrimBlanks(text));
  const auto begins = [&](std::string_view whole) { return whole.starts_with(word); };
  if (!word.empty() && word != "o") {
    if (std::ranges::any_of(std::array{"true", "yes", "on", "1"}, begins)) return true;
    if (std::ranges::any_of(std::array{"false", "no", "off", "0"}, begins)) return false;
  }
  throw PgError(PgError::kBadText, Str("invalid input syntax for type boolean: \"{}\"", text));
}

std::string_view ClipName(std::string_view text) {
  std::size_t size = 63;
  while (size < text.size() && IsContinuation(text[size])) --size;
  return text.substr(0, size);
}

std::string FitBpchar(std::string_view text, std::int32_t length) {
  return Padded<false>(text, length, " ");
}

std::span<const RuntimeFunction> StringRuntime() { return kStringRuntime; }

}  // namespace lakekey::sql::postgres
