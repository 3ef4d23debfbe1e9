#include "keys/text_order.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>

#include "base/error.h"
#include "base/tasks.h"
#include "base/text.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/text/strings.h"
#include "types/type_facts.h"
#include "types/type_names.h"

namespace lakekey::keys {
namespace {

// How a number or a time is written. Values of one format sort by bytes as they do by value.
struct ValueFormat {
  enum class Kind : std::uint8_t {
    kWhole,
    kFraction,
    kClock,
    kDate,
    kTimestamp,
    kInstant,
    kOtherTime
  };

  std::string example;
  Kind kind = Kind::kWhole;
  std::string head;  // Of the whole part or the date, with 0 for each digit. Empty: it never sorts.
  std::string tail;  // What stands between the date and the time, and the zone.
  std::size_t zone_at = std::string::npos;

  bool SortsWith(const ValueFormat& other) const {
    return !head.empty() && head == other.head &&
           (tail == other.tail || tail.empty() || other.tail.empty());
  }

  // Whether the text differs from the example only in digits that are not the zone's.
  bool Matches(std::string_view text) const {
    if (text.size() != example.size()) return false;
    for (std::size_t i = 0; i < text.size(); ++i) {
      if (text[i] != example[i] && (i >= zone_at || !IsDigit(text[i]) || !IsDigit(example[i])))
        return false;
    }
    return true;
  }
};

std::string MaskDigits(std::string_view text) {
  std::string mask(text);
  std::ranges::replace_if(mask, IsDigit, '0');
  return mask;
}

std::optional<ValueFormat> NumberFormat(std::string_view text) {
  const std::string_view value = types::TrimValue(text);
  const auto number = types::ParseNumber(value);
  if (!number && !types::ToPlainNumber(value, types::DecimalMark::kPoint) &&
      !types::ToPlainNumber(value, types::DecimalMark::kComma)) {
    return std::nullopt;
  }
  const bool is_whole = number && number->Scale() == 0;
  const bool sorts = number && IsDigit(text.front()) && !number->has_exponent;
  return ValueFormat{std::string(text),
                     is_whole ? ValueFormat::Kind::kWhole : ValueFormat::Kind::kFraction,
                     sorts ? MaskDigits(text.substr(0, text.find('.'))) : ""};
}

std::optional<ValueFormat> TimeFormat(std::string_view text) {
  const std::string_view value = types::TrimValue(text);
  auto moment = types::ParseDateTime(value, types::DateOrder::kDayFirst);
  if (!moment) moment = types::ParseDateTime(value, types::DateOrder::kMonthFirst);
  if (!moment) return std::nullopt;
  ValueFormat form{std::string(text),
                   moment->has_time ? ValueFormat::Kind::kTimestamp : ValueFormat::Kind::kDate};
  if (!moment->has_date) form.kind = ValueFormat::Kind::kClock;
  if (moment->zoned) form.kind = ValueFormat::Kind::kInstant;

  const std::string mask = MaskDigits(text);
  constexpr std::array<std::string_view, 4> kDates = {"0000-00-00", "0000/00/00", "0000.00.00",
                                                      "00000000"};
  const auto* date =
      std::ranges::find_if(kDates, [&](std::string_view start) { return mask.starts_with(start); });
  if (moment->has_date && date == kDates.end()) return form;
  const std::size_t clock_at = moment->has_date ? date->size() + 1 : 0;
  if (moment->has_time) {
    const std::string_view clock = std::string_view(mask).substr(clock_at);
    if (!clock.starts_with("00:00") && !clock.starts_with("000000")) return form;
    form.zone_at = std::min(mask.find_first_not_of("0:.,", clock_at), mask.size());
    const std::string_view zone = text.substr(form.zone_at);
    if (!zone.empty() && !moment->zoned) return form;
    // A sign or a space sorts before the digits of a longer fraction, and a letter after them.
    const std::size_t length = zone.empty() || !IsLetter(zone.front()) ? 0 : text.size();
    form.tail = Str("{} {} {}", mask.substr(0, clock_at), zone, length);
  }
  form.head = moment->has_date ? *date : "00:00";
  return form;
}

// The runs of characters for which `belongs` holds.
std::vector<std::string_view> Runs(std::string_view text, bool (*belongs)(char)) {
  std::vector<std::string_view> runs;
  for (const auto* at = text.begin(); (at = std::find_if(at, text.end(), belongs)) != text.end();) {
    runs.emplace_back(at, std::find_if_not(at, text.end(), belongs));
    at = runs.back().end();
  }
  return runs;
}

// Recognises times in formats that lakekey cannot parse: 15-OCT-24 10.00.00 AM, 9/2024.
std::optional<ValueFormat> UnparsedTimeFormat(std::string_view text) {
  // Months and weekdays are matched by their first three letters.
  constexpr std::string_view kNames =
      " jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun am pm ";
  constexpr std::string_view kMarks = " t z q w wk fy h at st nd rd th utc ";
  bool has_name = false;
  for (const std::string_view word : Runs(text, [](char c) { return IsLetter(c); })) {
    const bool is_name = kNames.find(Str(" {} ", Lower(word.substr(0, 3)))) != std::string::npos;
    const bool is_zone = (word.size() == 3 || word.size() == 4) && word.back() == 'T';
    if (!is_name && !is_zone && kMarks.find(Str(" {} ", Lower(word))) == std::string::npos)
      return std::nullopt;
    has_name |= is_name;
  }
  const std::vector<std::string_view> numbers = Runs(text, [](char c) { return IsDigit(c); });
  const auto is_year = [](std::string_view digits) {
    return digits.size() == 4 && (digits.starts_with("19") || digits.starts_with("20"));
  };
  const bool has_year = std::ranges::any_of(numbers, is_year);
  const bool has_clock = text.find(':') != std::string_view::npos;
  if (numbers.size() < (has_name ? 1U : 2U) || !(has_name || has_year || has_clock))
    return std::nullopt;
  const bool is_clock_alone = text.find_first_not_of("0123456789:.") == std::string_view::npos;
  const bool sorts = !has_name && (numbers.front().size() >= 4 || is_clock_alone);
  return ValueFormat{std::string(text), ValueFormat::Kind::kOtherTime,
                     sorts ? MaskDigits(text) : ""};
}

// A placeholder for a missing value says nothing about the format of the other values.
bool IsPlaceholder(std::string_view text) {
  constexpr std::array<std::string_view, 9> kWords = {"",     "-",    "?",       "na", "n/a",
                                                      "null", "none", "unknown", "\\n"};
  return std::ranges::count(kWords, Lower(types::TrimValue(text))) > 0;
}

bool IsFieldPath(std::string_view term) {
  return term.find('.') != std::string_view::npos &&
         term.find_first_of("()[]'|:+*") == std::string_view::npos;
}

}  // namespace

struct TextOrderCheck::Column {
  std::string term;
  bool is_column = false;
  bool is_text = false;  // The column holds real text, so byte order is right.
  std::optional<ValueFormat> first;
  std::optional<ValueFormat> outlier;  // A value that does not sort among the others.
  ValueFormat::Kind kind = ValueFormat::Kind::kWhole;

  void Add(const ValueFormat& form) {
    kind = std::max(kind, form.kind);
    if (!outlier && !form.SortsWith(first.value_or(form))) outlier = form;
    if (!first || (!outlier && first->tail.empty() && !form.tail.empty())) first = form;
  }

  void Add(const types::Strings& values) {
    std::optional<ValueFormat> last;
    for (std::int64_t i = 0; i < values.size() && !is_text; ++i) {
      if (values.IsNull(i) || (last && last->Matches(values[i])) || IsPlaceholder(values[i]))
        continue;
      last = NumberFormat(values[i]);
      if (!last) last = TimeFormat(values[i]);
      if (!last) last = UnparsedTimeFormat(values[i]);
      is_text = !last;
      if (last) Add(*last);
    }
  }

  void Merge(const Column& other) {
    is_text |= other.is_text;
    kind = std::max(kind, other.kind);
    for (const auto& form : {other.first, other.outlier}) {
      if (form) Add(*form);
    }
  }
};

TextOrderCheck::TextOrderCheck(const Context& context, const Rule& rule,
                               const types::RowSource& source, const TextOptions* text)
    : context_(context), takes_types_(text != nullptr) {
  for (const OrderTerm& term : rule.order) {
    const auto is_stated_text = [&](const auto& stated) {
      return EqualsIgnoreCase(stated.first, Unquote(term.expression)) &&
             types::IsText(*types::ParseTypeSpec(stated.second).type);
    };
    // A column of lakekey's own holds the values of an expression.
    const bool is_column = FindName(source.column_names(), Unquote(term.expression)) &&
                           !term.expression.starts_with("_lakekey_");
    columns_.push_back({term.expression, is_column,
                        is_column ? takes_types_ && std::ranges::any_of(text->types, is_stated_text)
                                  : !IsFieldPath(term.expression)});
  }
}

TextOrderCheck::~TextOrderCheck() = default;

void TextOrderCheck::Add(const types::RowSource& source, const RowSet& rows,
                         std::span<const std::string> names) {
  for (std::size_t i = 0; i < (names.empty() ? columns_.size() : names.size()); ++i) {
    Column& column = columns_[i];
    if (column.is_text) continue;
    const Projection values(context_, source,
                            {{names.empty() ? column.term : names[i], types::View::kOrdered}});
    const TypePtr& type = values.schema()->field(0)->type();
    std::atomic<bool> is_text = !types::IsText(*type) && type->id() != arrow::Type::DICTIONARY;
    std::vector<Column> parts(is_text ? 0 : source.parts().size());
    ParallelFor(context_, parts.size(), [&](std::size_t part, std::size_t /*worker*/) {
      if (is_text) return;
      values.ReadPart(part, rows, [&](const BatchPtr& batch, RowIds /*rows*/) {
        const ArrayPtr text = types::Convert(types::Decode(batch->column(0)), arrow::utf8());
        parts[part].Add(types::Strings(*text));
      });
      if (parts[part].is_text) is_text = true;
    });
    column.is_text = is_text;
    for (const Column& part : parts) column.Merge(part);
  }
}

bool TextOrderCheck::IsOpen() const {
  return std::ranges::any_of(columns_, [](const Column& column) { return !column.is_text; });
}

void TextOrderCheck::Require(const HintMaker& make_hint) const {
  constexpr std::array kTypes = {"bigint",    "double",      "time",     "date",
                                 "timestamp", "timestamptz", "timestamp"};
  for (const Column& column : columns_) {
    if (column.is_text || !column.outlier) continue;
    std::string examples = types::QuoteValue(column.outlier->example);
    if (column.first->example != column.outlier->example)
      examples = Str("{} and {}", types::QuoteValue(column.first->example), examples);
    const char* type = kTypes.at(static_cast<std::size_t>(column.kind));
    const bool takes_types = column.is_column && takes_types_;
    const std::string typed = Str("{}={}", column.term, type);
    Message by_value = Str("order by CAST({} AS {})", column.term, type);
    if (takes_types) by_value = make_hint ? make_hint(typed) : Msg("add `--types {}`", typed);
    if (column.kind == ValueFormat::Kind::kOtherTime)
      by_value =
          Str("order by an expression that reads them, such as strptime({}, '%m/%Y')", column.term);
    throw Error(
        ErrorKind::kBadInput,
        Str("{} holds {} as text, such as {}, and their bytes are not in the order of their values",
            column.term, column.kind <= ValueFormat::Kind::kFraction ? "numbers" : "dates or times",
            examples),
        Msg("to order by value, {}; to order by bytes, {}", by_value,
            takes_types ? Msg("add `--types {}=text`", column.term)
                        : Str("order by CAST({} AS string)", column.term)));
  }
}

void RequireValueOrder(const Context& context, const Rule& rule, const TextOptions* text,
                       const types::RowSource& source, const RowSet& rows) {
  TextOrderCheck check(context, rule, source, text);
  check.Add(source, rows);
  check.Require();
}

}  // namespace lakekey::keys
