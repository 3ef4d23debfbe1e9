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
#include "keys/ranking.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/text/strings.h"
#include "types/type_facts.h"
#include "types/type_names.h"

namespace lakekey::keys {
namespace {

// How a number or a time is written. Values of one form sort by their bytes as they do by value.
struct Form {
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

  bool Agrees(const Form& other) const {
    return !head.empty() && head == other.head &&
           (tail == other.tail || tail.empty() || other.tail.empty());
  }

  // Whether the text differs from the example only in digits that are not the zone's.
  bool Covers(std::string_view text) const {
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

std::optional<Form> NumberForm(std::string_view text) {
  const std::string_view value = types::TrimValue(text);
  const auto number = types::ParseNumber(value);
  if (!number && !types::ToPlainNumber(value, types::DecimalMark::kPoint) &&
      !types::ToPlainNumber(value, types::DecimalMark::kComma)) {
    return std::nullopt;
  }
  const bool is_whole = number && number->Scale() == 0;
  const bool sorts = number && IsDigit(text.front()) && !number->has_exponent;
  return Form{std::string(text), is_whole ? Form::Kind::kWhole : Form::Kind::kFraction,
              sorts ? MaskDigits(text.substr(0, text.find('.'))) : ""};
}

std::optional<Form> TimeForm(std::string_view text) {
  const std::string_view value = types::TrimValue(text);
  auto moment = types::ParseMoment(value, types::DateOrder::kDayFirst);
  if (!moment) moment = types::ParseMoment(value, types::DateOrder::kMonthFirst);
  if (!moment) return std::nullopt;
  Form form{std::string(text), moment->has_time ? Form::Kind::kTimestamp : Form::Kind::kDate};
  if (!moment->has_date) form.kind = Form::Kind::kClock;
  if (moment->zoned) form.kind = Form::Kind::kInstant;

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

// What is plainly a time, in a spelling that lakekey does not read: 15-OCT-24 10.00.00 AM, 9/2024.
std::optional<Form> OtherTimeForm(std::string_view text) {
  // By their first three letters.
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
  return Form{std::string(text), Form::Kind::kOtherTime, sorts ? MaskDigits(text) : ""};
}

// Such words say nothing of what the other values are.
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
  bool is_text = false;  // It is ranked by its bytes, and rightly.
  std::optional<Form> first;
  std::optional<Form> odd;  // One that does not sort among the others.
  Form::Kind kind = Form::Kind::kWhole;

  void Add(const Form& form) {
    kind = std::max(kind, form.kind);
    if (!odd && !form.Agrees(first.value_or(form))) odd = form;
    if (!first || (!odd && first->tail.empty() && !form.tail.empty())) first = form;
  }

  void Add(const types::Strings& values) {
    std::optional<Form> last;
    for (std::int64_t i = 0; i < values.size() && !is_text; ++i) {
      if (values.IsNull(i) || (last && last->Covers(values[i])) || IsPlaceholder(values[i]))
        continue;
      last = NumberForm(values[i]);
      if (!last) last = TimeForm(values[i]);
      if (!last) last = OtherTimeForm(values[i]);
      is_text = !last;
      if (last) Add(*last);
    }
  }

  void Merge(const Column& other) {
    is_text |= other.is_text;
    kind = std::max(kind, other.kind);
    for (const auto& form : {other.first, other.odd}) {
      if (form) Add(*form);
    }
  }
};

TextOrderCheck::TextOrderCheck(const Context& context, Rule rule, const types::RowSource& source,
                               const TextOptions* text)
    : context_(context), takes_types_(text != nullptr) {
  rule.prefer.clear();
  const Ranking ranking(rule);
  for (const Term& term : ranking.terms()) {
    const auto is_stated_text = [&](const auto& stated) {
      return EqualsIgnoreCase(stated.first, Unquote(term.text)) &&
             types::IsText(*types::ParseTyping(stated.second).type);
    };
    // A column of lakekey's own holds the values of an expression.
    const bool is_column =
        FindName(source.column_names(), Unquote(term.text)) && !term.text.starts_with("_lakekey_");
    columns_.push_back({term.text, is_column,
                        is_column ? takes_types_ && std::ranges::any_of(text->types, is_stated_text)
                                  : !IsFieldPath(term.text)});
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
    ParallelFor(context_, parts.size(), [&](std::size_t part, std::size_t worker) {
      if (is_text) return;
      values.ReadPart(part, rows, worker, [&](const BatchPtr& batch, auto /*rows*/, std::size_t) {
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

void TextOrderCheck::Require(const Remedy& remedy) const {
  constexpr std::array kTypes = {"bigint",    "double",      "time",     "date",
                                 "timestamp", "timestamptz", "timestamp"};
  for (const Column& column : columns_) {
    if (column.is_text || !column.odd) continue;
    std::string examples = types::Shown(column.odd->example);
    if (column.first->example != column.odd->example)
      examples = Str("{} and {}", types::Shown(column.first->example), examples);
    const char* type = kTypes.at(static_cast<std::size_t>(column.kind));
    const bool takes_types = column.is_column && takes_types_;
    const std::string typed = ShellWord(Str("{}={}", column.term, type));
    std::string by_value = Str("order by CAST({} AS {})", column.term, type);
    if (takes_types) by_value = remedy ? remedy(typed) : "add --types " + typed;
    if (column.kind == Form::Kind::kOtherTime)
      by_value =
          Str("order by an expression that reads them, such as strptime({}, '%m/%Y')", column.term);
    throw Error(
        ErrorKind::kBadInput,
        Str("{} holds {} as text, such as {}, and their bytes are not in the order of their values",
            column.term, column.kind <= Form::Kind::kFraction ? "numbers" : "dates or times",
            examples),
        Str("to order by value, {}; to order by bytes, {}", by_value,
            takes_types ? "add --types " + ShellWord(column.term + "=text")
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
