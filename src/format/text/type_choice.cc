#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "base/error.h"
#include "format/text/type_inference.h"
#include "types/convert.h"
#include "types/text/strings.h"

// The half of TypeInference that chooses a type from the collected evidence.
namespace lakekey::format {
namespace {

constexpr int kDecimal128Digits = 38;
constexpr int kDecimal256Digits = 76;

template <typename Occurrences>
[[noreturn]] void ThrowInconsistent(const Occurrences& a, const Occurrences& b,
                                    std::string_view how, Message hint) {
  const bool a_first = a.row < b.row;
  const Occurrences& later = a_first ? b : a;
  throw types::ConversionError(later.row,
                               Str("{} and the earlier {} {}", types::QuoteValue(later.value),
                                   types::QuoteValue((a_first ? a : b).value), how),
                               std::move(hint));
}

}  // namespace

TypePtr WithDecimalHeadroom(const TypePtr& type) {
  // Two places are those of money. Nine leave room for the product of two values.
  constexpr int kMoneyScale = 2;
  constexpr int kHeadroomScale = 9;
  if (type->id() != arrow::Type::DECIMAL128) return type;
  const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
  if (decimal.scale() == 0 || decimal.scale() == kMoneyScale ||
      decimal.precision() == kDecimal128Digits) {
    return type;
  }
  return arrow::decimal128(kDecimal128Digits, std::max(decimal.scale(), kHeadroomScale));
}

// The precision is rounded up, so that a table made from one file takes the next file too.
TypePtr TypeInference::Digits::Decimal(int max_digits) const {
  const int needed = whole + scale;
  if (needed > max_digits) return nullptr;
  if (needed > kDecimal128Digits) return arrow::decimal256(kDecimal256Digits, scale);
  return arrow::decimal128(needed <= 18 ? 18 : kDecimal128Digits, scale);
}

TypePtr TypeInference::TimeType() const {
  if (!(needs_nanos_ ? fits_nanos_ : fits_micros_)) return nullptr;
  if (!has_time_) return arrow::date32();
  return arrow::timestamp(needs_nanos_ ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO,
                          zoned_.count > 0 ? "UTC" : "");
}

TypePtr TypeInference::StoredType(types::View view) const {
  const bool for_key = view == types::View::kStoredKey;
  TypePtr type;
  const Digits& digits = digits_[0];
  if (values_ == 0 || (for_key && (!one_shape_ || digits.need_float))) return arrow::utf8();
  if (booleans_.count == values_) {
    type = arrow::boolean();
  } else if (datetimes_.count() == values_ && (zoned_.count == 0 || unzoned_.count == 0)) {
    type = TimeType();
  } else if (numbers_.count() == values_) {
    if (!digits.need_float) {
      type = digits.scale == 0 && digits.fit_int64 ? arrow::int64()
                                                   : digits.Decimal(kDecimal128Digits);
    }
    // A whole number too long for a decimal is an id, even if a double happens to hold it.
    const bool fractional = digits.need_float || digits.scale > 0;
    if (!type && !for_key && fractional && digits.fit_double) type = arrow::float64();
  }
  if (!type) return arrow::utf8();
  return view == types::View::kStoredWithHeadroom ? WithDecimalHeadroom(type) : type;
}

types::Spelling TypeInference::ProvenSpelling(types::Spelling spelling) const {
  if (const auto mark = numbers_.Proven()) {
    spelling.mark = *mark == 0 ? types::DecimalMark::kPoint : types::DecimalMark::kComma;
  }
  if (const auto order = datetimes_.Proven()) {
    spelling.order = *order == 0 ? types::DateOrder::kDayFirst : types::DateOrder::kMonthFirst;
  }
  return spelling;
}

types::TypeSpec TypeInference::OrderedSpec(bool decimal_comma_likely) const {
  if (values_ == 0) return {arrow::utf8()};
  if (booleans_.count == values_) return {arrow::boolean()};
  if (numbers_.count() == values_) return OrderedNumbers(decimal_comma_likely);
  if (datetimes_.count() == values_) return OrderedTimes();
  // One or two words among numbers stand for missing values, however often they come.
  const std::int64_t typed = numbers_.count() + datetimes_.count();
  if (typed * 2 >= values_ || (typed > 0 && other_words_.size() <= 2)) {
    ThrowMixed(numbers_.count() >= datetimes_.count());
  }
  return {arrow::utf8()};
}

std::string_view TypeInference::WhyOutlier(std::string_view value) const {
  TypeInference one(/*lenient=*/true);
  one.Add(value, 0);
  if (!one.has_values()) return {};
  if (numbers_.count() >= datetimes_.count()) {
    const bool is_number = one.numbers_.count() > 0 && one.nans_.count == 0;
    return is_number ? "" : "has no place in an order of numbers";
  }
  if (one.datetimes_.count() == 0) return "has no place in an order of dates or times";
  const bool lacks_date = one.clocks_.count > 0 && clocks_.count * 2 <= datetimes_.count();
  return lacks_date ? "has no date, as other values do" : "";
}

void TypeInference::ThrowMixed(bool of_numbers) const {
  const TwoConventions& fewer = of_numbers ? datetimes_ : numbers_;
  const Occurrences* first = nullptr;
  for (const Occurrences* odd :
       {&others_, &booleans_, &fewer.alike, &fewer.ambiguous, &fewer.only[0], &fewer.only[1]}) {
    if (odd->count > 0 && (first == nullptr || odd->row < first->row)) first = odd;
  }
  Require(first != nullptr, "a mixed column has an odd value");
  throw types::ConversionError(
      first->row,
      Str("{} is not a {}, as other values are, so it has no place in their order",
          types::QuoteValue(first->value), of_numbers ? "number" : "date or time"),
      Msg("if it stands for a missing value, add `--null {}`; to compare the column as text, add "
          "`--types 'COLUMN=text'`",
          first->value.size() <= 60 ? first->value : "VALUE"));
}

types::TypeSpec TypeInference::OrderedNumbers(bool decimal_comma_likely) const {
  if (nans_.count > 0) {
    throw types::ConversionError(
        nans_.row, Str("{} has no place in an order of numbers", types::QuoteValue(nans_.value)),
        Msg("if it stands for a missing value, add `--null {}`; to rank it above all numbers, add "
            "`--types 'COLUMN=double'`",
            nans_.value));
  }
  if (in_other_unit_.count > 0) {
    ThrowInconsistent(in_unit_, in_other_unit_, "are in different units",
                      "convert them to one unit");
  }
  if (numbers_.only[0].count > 0 && numbers_.only[1].count > 0) {
    ThrowInconsistent(numbers_.only[0], numbers_.only[1], "have different decimal marks",
                      "write the column's numbers in one way");
  }
  const Occurrences& ambiguous = numbers_.ambiguous;
  const auto proven = numbers_.Proven();
  // Among values that all have the one mark, the order is the same under both readings.
  const bool points_settle_it =
      !has_ambiguous_comma_ && (!decimal_comma_likely || numbers_.alike.count == 0);
  if (!proven && ambiguous.count > 0 && !points_settle_it)
    types::ThrowAmbiguousMark(ambiguous.row, ambiguous.value);
  const Digits& digits = digits_.at(proven.value_or(0));
  const types::Spelling spelling{.mark = proven == 1 ? types::DecimalMark::kComma
                                                     : types::DecimalMark::kPoint};
  TypePtr type;
  if (!digits.has_infinity) {
    type =
        digits.scale == 0 && digits.fit_int64 ? arrow::int64() : digits.Decimal(kDecimal128Digits);
  }
  if (!type && digits.fit_double) type = arrow::float64();
  if (!type && !digits.has_infinity) type = digits.Decimal(kDecimal256Digits);
  if (type) return {type, spelling};
  const Occurrences& first =
      numbers_.alike.count > 0 ? numbers_.alike : numbers_.only.at(proven.value_or(0));
  throw types::ConversionError(
      first.row,
      Str("no type of at most {} digits holds all of the column's numbers", kDecimal256Digits),
      Msg("to compare the column as text, add `--types 'COLUMN=text'`"));
}

types::TypeSpec TypeInference::OrderedTimes() const {
  if (datetimes_.only[0].count > 0 && datetimes_.only[1].count > 0) {
    ThrowInconsistent(datetimes_.only[0], datetimes_.only[1],
                      "differ in whether the day or the month is first",
                      "write the column's dates in one way");
  }
  const Occurrences& ambiguous = datetimes_.ambiguous;
  if (!datetimes_.Proven() && ambiguous.count > 0)
    types::ThrowAmbiguousDate(ambiguous.row, ambiguous.value);
  if (clocks_.count == values_) return {arrow::time64(arrow::TimeUnit::NANO)};
  if (clocks_.count > 0) {
    throw types::ConversionError(
        clocks_.row, Str("{} has no date, as other values do", types::QuoteValue(clocks_.value)),
        "fix the value");
  }
  if (zoned_.count > 0 && unzoned_.count > 0) {
    ThrowInconsistent(
        zoned_, unzoned_, "cannot be compared, since only one has a time zone",
        Msg("to take times without a zone as UTC, add `--types 'COLUMN=timestamptz'`"));
  }
  if (const TypePtr type = TimeType()) return {type, ProvenSpelling()};
  throw types::ConversionError(
      zoned_.count > 0 ? zoned_.row : unzoned_.row,
      "the column's times span more years than a timestamp of their precision holds",
      Msg("name a stand-in for \"never\" with `--null`, or add `--types 'COLUMN=text'`"));
}

ArrayPtr InferAndConvert(const ArrayPtr& strings, types::View view) {
  if (view == types::View::kVerbatim || view == types::View::kWritten) return strings;
  TypeInference inference(/*lenient=*/view == types::View::kOrdered);
  inference.Add(*strings, 0);
  const types::TypeSpec spec = view == types::View::kOrdered
                                   ? inference.OrderedSpec(false)
                                   : types::TypeSpec{inference.StoredType(view)};
  return types::ParseText(strings, spec.type, spec.spelling);
}

}  // namespace lakekey::format
