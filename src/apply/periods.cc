#include "apply/periods.h"

#include <arrow/array/array_decimal.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/packing.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/hints.h"
#include "keys/encoding.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/text/calendar.h"
#include "types/text/strings.h"
#include "types/text/times.h"
#include "types/type_facts.h"

namespace lakekey::apply {
namespace {

constexpr Tick kSecondTicks = types::kNanosPerSecond;
constexpr Tick kDayTicks = kSecondTicks * types::kSecondsPerDay;
constexpr std::int64_t kFirstFarYear = 2099;

constexpr std::array<std::string_view, 7> kSetFlags = {"y", "yes",     "t",     "true",
                                                       "1", "current", "active"};
constexpr std::array<std::string_view, 9> kClearedFlags = {
    "n", "no", "f", "false", "0", "expired", "inactive", "historical", ""};

// The date that a number such as 20240131 spells.
std::optional<types::Date> DateOfNumber(Tick number) {
  if (number < 10'000'101 || number > 99'991'231) return std::nullopt;
  const auto digits = static_cast<int>(number);
  const types::Date date{digits / 10'000, digits / 100 % 100, digits % 100};
  return types::IsValidDate(date) ? std::optional(date) : std::nullopt;
}

bool IsInstantType(const arrow::DataType& type) {
  return arrow::is_date(type.id()) || type.id() == arrow::Type::TIMESTAMP;
}

bool FitsInt64(const arrow::DataType& type) {
  return arrow::is_integer(type.id()) && type.id() != arrow::Type::UINT64;
}

template <typename Stored>
void ScaleTicks(const arrow::Array& array, Tick unit, std::vector<Tick>& ticks) {
  const auto* values = array.data()->GetValues<Stored>(1);
  for (std::int64_t i = 0; i < array.length(); ++i) {
    if (array.IsValid(i)) ticks[i] = values[i] * unit;
  }
}

// Some writers give an open end as a struct of NULLs.
bool IsBlankBound(const arrow::Array& array, std::int64_t i) {
  if (array.IsNull(i)) return true;
  if (array.type_id() != arrow::Type::STRUCT) return false;
  return std::ranges::all_of(static_cast<const arrow::StructArray&>(array).fields(),
                             [&](const ArrayPtr& field) { return field->IsNull(i); });
}

}  // namespace

bool IsNextAfter(Tick end, Tick start, bool are_times) {
  if (start <= end || end == kMinTick || start == kMaxTick) return false;
  if (are_times) {
    const Tick gap = start - end;
    return gap <= kSecondTicks || gap == 60 * kSecondTicks || gap == kDayTicks;
  }
  if (end + 1 == start) return true;
  const auto last = DateOfNumber(end);
  const auto first = DateOfNumber(start);
  return last && first && types::ToDays(*last) + 1 == types::ToDays(*first);
}

bool IsFarEnd(Tick end, bool is_time) {
  if (is_time) return end >= types::ToDays({kFirstFarYear, 1, 1}) * kDayTicks;
  if (end == INT32_MAX || end >= INT64_MAX) return true;
  if (const auto date = DateOfNumber(end))
    return date->year >= kFirstFarYear && date->month == 12 && date->day == 31;
  auto nines = static_cast<std::int64_t>(std::max<Tick>(end, 0));
  while (nines > 9999 && nines % 10 == 9) nines /= 10;
  return nines == 9999;
}

std::vector<std::string> ColumnsOf(const HistoryKey& key) {
  std::vector<std::string> columns = key.columns;
  columns.insert(columns.end(), {key.from, key.to});
  if (!key.current.empty()) columns.push_back(key.current);
  return columns;
}

PeriodReader::PeriodReader(const Context& context, const types::RowSource& source,
                           const HistoryKey& key)
    : columns_(context, source,
               [&] {
                 std::vector<keys::Term> terms = keys::Terms(ColumnsOf(key));
                 for (std::size_t i = 0; i < key.columns.size(); ++i)
                   terms[i].view = types::View::kWritten;
                 return terms;
               }()),
      start_column_(static_cast<int>(key.columns.size())) {
  const arrow::FieldVector& fields = columns_.schema()->fields();
  for (const FieldPtr& field : fields) {
    if (const std::string why = keys::WhyIncomparable(*field); !why.empty()) {
      throw Error(ErrorKind::kUsage, Str("{} cannot be in a history key: {}", field->name(), why),
                  "name other columns");
    }
  }
  if (!key.current.empty()) {
    const arrow::DataType& type = *fields.back()->type();
    if (type.id() != arrow::Type::BOOL && !types::IsNumber(type) && !types::IsText(type)) {
      throw Error(ErrorKind::kUsage, Str("{} cannot mark the current version", key.current),
                  "name a column that holds true and false, 1 and 0, or Y and N");
    }
    if (!types::IsText(type)) cleared_flag_ = types::IsNumber(type) ? "0" : "false";
  }
  const TypePtr& from = fields[start_column_]->type();
  const TypePtr& to = fields[start_column_ + 1]->type();
  const auto are_both = [&](bool (*is_kind)(const arrow::DataType&)) {
    return (is_kind(*from) || types::IsText(*from)) && (is_kind(*to) || types::IsText(*to));
  };
  // Databricks orders a sequence of text as text.
  const bool is_text_sequence =
      types::IsText(*from) && EqualsIgnoreCase(key.from, index::kStartColumn);
  if (!is_text_sequence && (are_both(IsInstantType) || are_both(FitsInt64))) {
    has_text_ = types::IsText(*from) || types::IsText(*to);
    has_times_ = IsInstantType(*from);
    return;
  }
  common_type_ = types::CommonType(from, to);
  if (!common_type_ || common_type_->id() == arrow::Type::BOOL) {
    throw Error(ErrorKind::kUsage,
                Str("{} and {} cannot be the start and the end of a period", key.from, key.to),
                "name two columns of dates, timestamps, numbers or structs, of one kind");
  }
  has_ticks_ = common_type_->id() == arrow::Type::DECIMAL128;
}

void PeriodReader::ReadBounds(const BatchPtr& batch, RowIds rows, bool ends,
                              std::vector<Tick>& bounds) {
  const ArrayPtr array = types::Decode(batch->column(start_column_ + (ends ? 1 : 0)));
  bounds.assign(rows.size(), ends ? kMaxTick : kMinTick);
  const arrow::DataType& type = *array->type();
  if (common_type_) {
    const ArrayPtr common = types::Convert(array, common_type_);
    const auto& decimals = static_cast<const arrow::Decimal128Array&>(*common);
    for (std::int64_t i = 0; i < decimals.length(); ++i) {
      if (decimals.IsValid(i)) bounds[i] = Load<Tick>(decimals.GetValue(i));
    }
  } else if (types::IsText(type)) {
    ParseTicks(types::Convert(array, arrow::utf8()), rows, ends, bounds);
  } else if (type.id() == arrow::Type::DATE32) {
    ScaleTicks<std::int32_t>(*array, kDayTicks, bounds);
  } else if (type.id() == arrow::Type::DATE64) {
    ScaleTicks<std::int64_t>(*array, kSecondTicks / 1000, bounds);
  } else if (type.id() == arrow::Type::TIMESTAMP) {
    ScaleTicks<std::int64_t>(*array, kSecondTicks / types::TicksPerSecond(type), bounds);
  } else {
    ScaleTicks<std::int64_t>(*Ok(arrow::compute::Cast(*array, arrow::int64())), 1, bounds);
  }
}

void PeriodReader::ParseTicks(const ArrayPtr& text, RowIds rows, bool ends,
                              std::vector<Tick>& bounds) {
  const int column = start_column_ + (ends ? 1 : 0);
  const types::Strings values(*text);
  for (std::int64_t i = 0; i < values.size(); ++i) {
    const std::string_view value = values.IsNull(i) ? "" : Trim(values[i]);
    if (value.empty()) continue;
    const auto number = ParseInteger(value);
    const auto time =
        number ? std::nullopt : types::ParseDateTime(value, types::DateOrder::kUnknown);
    if (!number && (!time || !time->has_date)) {
      ThrowUnreadable(column, rows[i], value, "a whole number, or a date with one reading",
                      "spell times as 2024-01-31 12:00:00, and an open end as NULL");
    }
    bounds[i] = number ? *number : (time->seconds * kSecondTicks) + time->nanos;
    if (ends) continue;
    if (auto& seen = number ? has_numbers_ : has_times_; !seen) seen = true;
    if (has_numbers_ && has_times_) {
      ThrowUnreadable(column, rows[i], value,
                      number ? "a time, as others are" : "a number, as others are",
                      "spell every start in one way");
    }
  }
}

void PeriodReader::ReadBounds(const BatchPtr& batch, RowIds rows, bool ends,
                              std::vector<std::string>& bounds) {
  const ArrayPtr array =
      types::Convert(types::Decode(batch->column(start_column_ + (ends ? 1 : 0))), common_type_);
  const keys::EncodedRows encoded({&array, 1}, array->length());
  // No encoded value is empty, or starts with this byte.
  bounds.assign(rows.size(), ends ? "\xff" : "");
  for (std::int64_t i = 0; i < array->length(); ++i) {
    if (!IsBlankBound(*array, i)) bounds[i] = encoded[i];
  }
}

std::vector<bool> PeriodReader::ReadFlags(const BatchPtr& batch, RowIds rows) {
  std::vector<bool> flags(rows.size());
  const int column = start_column_ + 2;
  if (column == batch->num_columns()) return flags;
  const ArrayPtr array = types::Decode(batch->column(column));
  if (array->type_id() == arrow::Type::BOOL) {
    const auto& values = static_cast<const arrow::BooleanArray&>(*array);
    for (std::int64_t i = 0; i < values.length(); ++i)
      flags[i] = values.IsValid(i) && values.Value(i);
    return flags;
  }
  const char* hint = "name a column that marks only the current version, or none";
  if (types::IsNumber(*array->type())) {
    const ArrayPtr cast =
        Ok(arrow::compute::Cast(*array, arrow::float64(), arrow::compute::CastOptions::Unsafe()));
    const auto& values = static_cast<const arrow::DoubleArray&>(*cast);
    for (std::int64_t i = 0; i < values.length(); ++i) {
      const double value = values.IsValid(i) ? values.Value(i) : 0;
      if (value != 0 && value != 1)
        ThrowUnreadable(column, rows[i], Str("{}", value), "1 or 0", hint);
      flags[i] = value == 1;
    }
    return flags;
  }
  const ArrayPtr text = types::Convert(array, arrow::utf8());
  const types::Strings values(*text);
  std::string_view cleared;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    if (values.IsNull(i)) continue;
    const std::string word = Lower(Trim(values[i]));
    flags[i] = Contains(kSetFlags, word);
    if (flags[i]) continue;
    if (!Contains(kClearedFlags, word))
      ThrowUnreadable(column, rows[i], values[i], "a flag such as Y or N", hint);
    cleared = std::max(cleared, values[i]);
  }
  const std::scoped_lock lock(mutex_);
  const std::string literal = Quote(cleared, '\'');
  if (!cleared.empty() && (cleared_flag_ == "NULL" || literal > cleared_flag_))
    cleared_flag_ = literal;
  return flags;
}

void PeriodReader::ThrowUnreadable(int column, RowId row, std::string_view value,
                                   std::string_view expected, const Message& hint) const {
  throw Error(ErrorKind::kBadInput,
              Str("{}: {} holds {}, which is not {}", keys::DescribePlace(columns_.source(), row),
                  columns_.schema()->field(column)->name(), types::QuoteValue(value), expected),
              hint);
}

}  // namespace lakekey::apply
