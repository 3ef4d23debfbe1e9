#include "format/text/type_inference.h"

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "types/text/calendar.h"
#include "types/text/strings.h"

namespace lakekey::format {
namespace {

constexpr std::size_t kWordsKept = 3;

// Whether 1.234 could as well be a whole number with a thousands separator.
bool MayBeGrouped(const types::Number& number) {
  return number.fraction.size() == 3 && !number.whole.empty() && number.whole.size() <= 3 &&
         !number.has_exponent;
}

std::optional<types::Number> Parsed(const std::optional<types::PlainNumber>& plain) {
  auto number = plain ? types::ParseNumber(plain->text) : std::nullopt;
  if (number && plain->unit == "%") number->exponent -= 2;
  return number;
}

}  // namespace

void TypeInference::Occurrences::Merge(const Occurrences& later) {
  if (count == 0) {
    *this = later;
  } else {
    count += later.count;
  }
}

void TypeInference::Digits::Add(const types::Number& number) {
  whole = std::max(whole, number.WholeDigits());
  scale = std::max(scale, number.Scale());
  need_float |= number.has_exponent || !number.finite;
  has_infinity |= !number.finite;
  const std::size_t written = number.whole.size() + number.fraction.size();
  if (fit_int64 && number.WholeDigits() > std::numeric_limits<std::int64_t>::digits10) {
    fit_int64 = number.ToInt64().has_value();
  }
  if (fit_double && (written > std::numeric_limits<double>::digits10 || number.has_exponent)) {
    fit_double = number.ToFloat<double>().has_value();
  }
}

void TypeInference::Digits::Merge(const Digits& later) {
  whole = std::max(whole, later.whole);
  scale = std::max(scale, later.scale);
  fit_int64 &= later.fit_int64;
  fit_double &= later.fit_double;
  need_float |= later.need_float;
  has_infinity |= later.has_infinity;
}

std::int64_t TypeInference::TwoConventions::count() const {
  return alike.count + ambiguous.count + only[0].count + only[1].count;
}

void TypeInference::TwoConventions::Merge(const TwoConventions& later) {
  alike.Merge(later.alike);
  ambiguous.Merge(later.ambiguous);
  only[0].Merge(later.only[0]);
  only[1].Merge(later.only[1]);
}

std::optional<std::size_t> TypeInference::TwoConventions::Proven() const {
  if ((only[0].count > 0) == (only[1].count > 0)) return std::nullopt;
  return only[0].count > 0 ? 0 : 1;
}

void TypeInference::Add(const arrow::Array& text, RowId first) {
  const types::Strings values(text);
  for (std::int64_t i = 0; i < values.size() && !done(); ++i) {
    if (!values.IsNull(i)) Add(values[i], first + i);
  }
}

void TypeInference::Add(std::string_view value, RowId row) {
  const std::string_view trimmed = types::TrimValue(value);
  if (trimmed.size() != value.size() || trimmed.empty()) one_shape_ = false;
  if (trimmed.empty()) return;
  ++values_;
  const bool like_iso = trimmed.size() >= 10 && trimmed[4] == '-' && trimmed[7] == '-';
  if ((!like_iso && AddNumber(trimmed, row)) || AddDateTime(trimmed, row)) return;
  if (EqualsIgnoreCase(trimmed, "true") || EqualsIgnoreCase(trimmed, "false")) {
    booleans_.Add(trimmed, row);
    std::uint32_t capitals = 0;
    for (const char c : trimmed.substr(0, 4)) capitals = (capitals * 2) + (c < 'a' ? 1 : 0);
    one_shape_ &= (trimmed.back() < 'a') == (trimmed[3] < 'a');
    return AddShape(capitals);
  }
  others_.Add(trimmed, row);
  AddOther(trimmed);
}

bool TypeInference::AddNumber(std::string_view value, RowId row) {
  const auto number = types::ParseNumber(value);
  if (lenient_ && (!number || (number->has_point && MayBeGrouped(*number)))) {
    return AddLocalizedNumber(value, row, number);
  }
  if (!number || (!lenient_ && number->padded)) return false;
  digits_[0].Add(*number);
  if (number->has_point) {
    numbers_.only[0].Add(value, row);
  } else {
    numbers_.alike.Add(value, row);
    if (lenient_) digits_[1].Add(*number);
  }
  if (!number->finite && EqualsIgnoreCase(value.substr(value.size() - 3), "nan")) {
    nans_.Add(value, row);
  }
  if (lenient_) return true;
  AddShape(static_cast<std::uint32_t>(number->fraction.size()));
  const bool odd_point =
      number->has_point && (number->fraction.empty() || value[number->negative ? 1 : 0] == '.');
  if (odd_point || (number->negative && number->IsZero())) one_shape_ = false;
  return true;
}

bool TypeInference::AddLocalizedNumber(std::string_view value, RowId row,
                                       const std::optional<types::Number>& plain) {
  if (std::ranges::none_of(value, IsDigit)) return false;
  const auto with_point =
      plain ? std::nullopt : types::ToPlainNumber(value, types::DecimalMark::kPoint);
  const auto with_comma = types::ToPlainNumber(value, types::DecimalMark::kComma);
  const std::array readings = {plain ? plain : Parsed(with_point), Parsed(with_comma)};
  if (!readings[0] && !readings[1]) return false;
  for (std::size_t i = 0; i < readings.size(); ++i) {
    if (const auto& reading = readings.at(i)) digits_.at(i).Add(*reading);
  }
  if (readings[0] && readings[1]) {
    const bool alike = readings[0]->text == readings[1]->text;
    (alike ? numbers_.alike : numbers_.ambiguous).Add(value, row);
    has_ambiguous_comma_ |= !alike && value.find(',') != std::string_view::npos;
  } else {
    numbers_.only.at(readings[0] ? 0 : 1).Add(value, row);
  }
  const auto& either = with_point ? with_point : with_comma;
  if (either && !either->unit.empty()) {
    if (unit_.empty()) unit_ = either->unit;
    (unit_ == either->unit ? in_unit_ : in_other_unit_).Add(value, row);
  }
  return true;
}

bool TypeInference::AddDateTime(std::string_view value, RowId row) {
  auto datetime = types::ParseDateTime(value, types::DateOrder::kDayFirst);
  if (!lenient_ && (!datetime || !datetime->iso)) return false;
  if (datetime && !datetime->order_matters) {
    datetimes_.alike.Add(value, row);
  } else {
    const auto month_first = types::ParseDateTime(value, types::DateOrder::kMonthFirst);
    if (!datetime && !month_first) return false;
    if (datetime && month_first) {
      (datetime->seconds == month_first->seconds ? datetimes_.alike : datetimes_.ambiguous)
          .Add(value, row);
    } else {
      datetimes_.only.at(datetime ? 0 : 1).Add(value, row);
    }
    if (!datetime) datetime = month_first;
  }
  if (!datetime->has_date) clocks_.Add(value, row);
  (datetime->zoned ? zoned_ : unzoned_).Add(value, row);
  has_time_ |= datetime->has_time;
  needs_nanos_ |= datetime->nanos % 1000 != 0;
  constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();
  fits_nanos_ &= std::abs(datetime->seconds) < kMax / types::kNanosPerSecond;
  fits_micros_ &= std::abs(datetime->seconds) < kMax / 1'000'000;
  AddShape(datetime->shape);
  one_shape_ &= IsDigit(value.front()) && value.find(',') == std::string_view::npos;
  return true;
}

void TypeInference::AddOther(std::string_view value) {
  if (other_words_.size() < kWordsKept && std::ranges::count(other_words_, value) == 0) {
    other_words_.emplace_back(value);
  }
}

void TypeInference::AddShape(std::uint32_t shape) {
  one_shape_ &= shape_.value_or(shape) == shape;
  shape_ = shape;
}

void TypeInference::Merge(const TypeInference& later) {
  values_ += later.values_;
  numbers_.Merge(later.numbers_);
  digits_[0].Merge(later.digits_[0]);
  digits_[1].Merge(later.digits_[1]);
  has_ambiguous_comma_ |= later.has_ambiguous_comma_;
  nans_.Merge(later.nans_);
  if (unit_.empty()) unit_ = later.unit_;
  (unit_ == later.unit_ ? in_unit_ : in_other_unit_).Merge(later.in_unit_);
  in_other_unit_.Merge(later.in_other_unit_);
  datetimes_.Merge(later.datetimes_);
  clocks_.Merge(later.clocks_);
  zoned_.Merge(later.zoned_);
  unzoned_.Merge(later.unzoned_);
  has_time_ |= later.has_time_;
  needs_nanos_ |= later.needs_nanos_;
  fits_micros_ &= later.fits_micros_;
  fits_nanos_ &= later.fits_nanos_;
  booleans_.Merge(later.booleans_);
  others_.Merge(later.others_);
  for (const std::string& word : later.other_words_) AddOther(word);
  one_shape_ &= later.one_shape_;
  if (later.shape_) AddShape(*later.shape_);
}

}  // namespace lakekey::format
