#include "types/text/parse.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/extension_type.h>
#include <arrow/type_traits.h>
#include <arrow/util/base64.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/decimal.h>
#include <arrow/util/float16.h>
#include <arrow/visit_type_inline.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "types/convert.h"
#include "types/text/calendar.h"
#include "types/text/strings.h"
#include "types/type_facts.h"
#include "types/type_hints.h"
#include "types/type_names.h"

namespace lakekey::types {
namespace {

using arrow::Type;

bool HasTwoNumbers(std::string_view text) {
  const auto point = ToPlainNumber(text, DecimalMark::kPoint);
  const auto comma = ToPlainNumber(text, DecimalMark::kComma);
  return point && comma && point->text != comma->text;
}

[[noreturn]] void ThrowDoesNotFit(std::int64_t position, std::string_view value,
                                  const arrow::DataType& type, Spelling spelling) {
  if (IsNumber(type) && spelling.mark == DecimalMark::kUnknown && !ParseNumber(value) &&
      HasTwoNumbers(value)) {
    ThrowAmbiguousMark(position, value);
  }
  if (arrow::is_temporal(type.id()) && !ParseDateTime(value, spelling.order) &&
      spelling.order == DateOrder::kUnknown && ParseDateTime(value, DateOrder::kDayFirst)) {
    ThrowAmbiguousDate(position, value);
  }
  const std::string message =
      Str("{} does not fit the type {}", QuoteValue(value), type.ToString());
  if (const auto datetime = ParseDateTime(value, spelling.order);
      datetime && (type.id() == Type::TIMESTAMP || arrow::is_time(type.id())) &&
      datetime->nanos * TicksPerSecond(type) % kNanosPerSecond != 0) {
    throw ConversionError(position, message + ", which has fewer fractional digits",
                          Msg("to drop those digits, add `--types 'COLUMN={} truncate'`; to keep "
                              "them in a new table, add `--types 'COLUMN=text'`",
                              SqlTypeName(type)));
  }
  throw ConversionError(position, message,
                        IsNumber(type) && ParseNumber(value)
                            ? WidenHint()
                            : Msg("fix the value or use a type that holds it; if it stands for a "
                                  "missing value in a text file, name it with `--null`"));
}

bool IsAmount(std::string_view text, const arrow::DataType& type) {
  auto number = ParseNumber(text);
  std::optional<PlainNumber> plain;
  if (!number) {
    plain = ToPlainNumber(text, DecimalMark::kPoint);
    if (!plain) plain = ToPlainNumber(text, DecimalMark::kComma);
    if (!plain || !plain->unit.empty() || text.starts_with('+')) return false;
    number = ParseNumber(plain->text);
  }
  // Programs write a whole number with an exponent as 1e+05 or 1.0E7, and 12E3 is a code.
  const bool is_code = number->has_exponent && !number->has_point &&
                       !arrow::is_floating(type.id()) &&
                       IsDigit(text[text.find_first_of("eE") + 1]);
  return !number->padded && !is_code;
}

bool IsOnlySpelling(std::string_view text, const arrow::DataType& type) {
  const auto number = ParseNumber(text);
  if (!number || number->padded || number->has_exponent) return false;
  if (!number->finite) return true;
  if (!IsDigit(text[number->negative ? 1 : 0]) || text.ends_with('.') ||
      (number->negative && number->IsZero())) {
    return false;
  }
  if (number->fraction.find_first_not_of('0') == std::string_view::npos) return true;
  return arrow::is_decimal(type.id())
             ? number->Scale() == static_cast<const arrow::DecimalType&>(type).scale()
             : !number->fraction.ends_with('0');
}

// Keeps text such as 007 from becoming a number unasked: throws ConversionError if `text`, which
// fits the numeric `type`, is not one of the spellings that `strictness` allows.
void RequireSpellingKept(std::int64_t position, std::string_view text, const arrow::DataType& type,
                         Strictness strictness) {
  if (text.front() != '0' && std::ranges::all_of(text, IsDigit)) return;
  if (strictness == Strictness::kKey ? IsOnlySpelling(text, type) : IsAmount(TrimValue(text), type))
    return;
  throw ConversionError(
      position,
      Str("{} would lose its spelling as a {}{}", QuoteValue(text), SqlTypeName(type),
          strictness == Strictness::kKey ? ", and be the same key as another spelling" : ""),
      SpellingHint("COLUMN=" + SqlTypeName(type)));
}

// Turns text into the fixed-width values of one type.
class ScalarParser {
 public:
  ScalarParser(const arrow::Array& text, TypePtr type, Spelling spelling)
      : text_(text), type_(std::move(type)), spelling_(spelling) {}

  ArrayPtr Parse() {
    return arrow::VisitType(*type_, [this]<typename T>(const T&) -> ArrayPtr {
      if constexpr (arrow::is_boolean_type<T>::value) {
        return Booleans();
      } else if constexpr (arrow::is_integer_type<T>::value) {
        return Integers<typename T::c_type>();
      } else if constexpr (arrow::is_half_float_type<T>::value) {
        return HalfFloats();
      } else if constexpr (arrow::is_floating_type<T>::value) {
        using Float = typename T::c_type;
        return Numbers<Float>([](const Number& number) { return number.ToFloat<Float>(); });
      } else if constexpr (arrow::is_decimal_type<T>::value) {
        return Decimals<typename arrow::TypeTraits<T>::CType>();
      } else if constexpr (arrow::is_date_type<T>::value) {
        return Dates<typename T::c_type>(T::type_id == Type::DATE32 ? 1 : kSecondsPerDay * 1000);
      } else if constexpr (arrow::is_timestamp_type<T>::value || arrow::is_time_type<T>::value) {
        return Times<typename T::c_type>();
      } else if constexpr (arrow::is_duration_type<T>::value) {
        return Durations();
      } else {
        return OnlyNulls();
      }
    });
  }

  ArrayPtr Uuids() {
    using Uuid = std::array<std::uint8_t, 16>;
    return Each<Uuid>([](std::string_view text) -> std::optional<Uuid> {
      std::string hex(text);
      std::erase(hex, '-');
      if (hex.size() != 32) return std::nullopt;
      Uuid uuid{};
      for (std::size_t i = 0; i < uuid.size(); ++i) {
        const char* pair = hex.data() + (i * 2);
        if (std::from_chars(pair, pair + 2, uuid.at(i), 16).ptr != pair + 2) return std::nullopt;
      }
      return uuid;
    });
  }

 private:
  template <typename Value, typename Read>
  ArrayPtr Each(const Read& read) {
    return arrow::MakeArray(arrow::ArrayData::Make(type_, text_.size(), Fill<Value>(read)));
  }

  // The validity bitmap and the values.
  template <typename Value, typename Read>
  arrow::BufferVector Fill(const Read& read) {
    const std::int64_t size = text_.size();
    std::shared_ptr<arrow::Buffer> valid;
    const std::shared_ptr<arrow::Buffer> buffer =
        Ok(arrow::AllocateBuffer(size * std::int64_t{sizeof(Value)}));
    auto* values = buffer->mutable_data_as<Value>();
    const bool is_strict = spelling_.strictness != Strictness::kAny && IsNumber(*type_);
    for (std::int64_t i = 0; i < size; ++i) {
      const std::string_view text = text_.IsNull(i) ? "" : TrimValue(text_[i]);
      if (text.empty()) {
        if (!valid) {
          valid = Ok(arrow::AllocateBitmap(size));
          std::memset(valid->mutable_data(), 0xff, valid->size());
        }
        arrow::bit_util::ClearBit(valid->mutable_data(), i);
        values[i] = Value{};
      } else if (const std::optional<Value> value = read(text)) {
        if (is_strict) RequireSpellingKept(i, text_[i], *type_, spelling_.strictness);
        values[i] = *value;
      } else {
        ThrowDoesNotFit(i, text, *type_, spelling_);
      }
    }
    return {valid, buffer};
  }

  // No text fits a type that has no parser.
  ArrayPtr OnlyNulls() {
    Fill<char>([](std::string_view) { return std::optional<char>(); });
    return Ok(arrow::MakeArrayOfNull(type_, text_.size()));
  }

  static std::optional<Number> ReadDuration(std::string_view text) {
    if (!text.starts_with("PT") || !text.ends_with('S')) return std::nullopt;
    return ParseNumber(text.substr(2, text.size() - 3));
  }

  std::optional<Number> ReadSeconds(std::string_view text) {
    const auto datetime = ParseDateTime(text, DateOrder::kUnknown);
    if (!datetime) return text.starts_with("PT") ? ReadDuration(text) : ParseNumber(text);
    if (datetime->has_date) return std::nullopt;
    plain_ = {Str("{}.{:09}", datetime->seconds, datetime->nanos)};
    return ParseNumber(plain_->text);
  }

  // The number borrows `plain_` if separators or a unit had to be taken out of the text.
  std::optional<Number> ReadNumber(std::string_view text) {
    const DecimalMark mark = spelling_.mark;
    if (spelling_.in_seconds) return ReadSeconds(text);
    if (auto number = ParseNumber(text);
        number && (mark != DecimalMark::kComma || !number->has_point)) {
      return number;
    }
    if (mark == DecimalMark::kUnknown && HasTwoNumbers(text)) return std::nullopt;
    if (mark != DecimalMark::kComma) plain_ = ToPlainNumber(text, DecimalMark::kPoint);
    if (mark == DecimalMark::kComma || (mark == DecimalMark::kUnknown && !plain_)) {
      plain_ = ToPlainNumber(text, DecimalMark::kComma);
    }
    if (!plain_) return std::nullopt;
    auto number = ParseNumber(plain_->text);
    if (number && plain_->unit == "%") {
      plain_->text = Str("{}0{}.{}e{}", number->negative ? "-" : "", number->whole,
                         number->fraction, number->exponent - 2);
      return ParseNumber(plain_->text);
    }
    return number;
  }

  template <typename Value, typename Read>
  ArrayPtr Numbers(const Read& read) {
    return Each<Value>([&](std::string_view text) -> std::optional<Value> {
      const auto number = ReadNumber(text);
      return number ? read(*number) : std::nullopt;
    });
  }

  template <typename Integer, typename Wide>
  static std::optional<Integer> Narrow(std::optional<Wide> wide) {
    if (!wide || !std::in_range<Integer>(*wide)) return std::nullopt;
    return static_cast<Integer>(*wide);
  }

  template <typename Integer>
  ArrayPtr Integers() {
    return Each<Integer>([&](std::string_view text) -> std::optional<Integer> {
      Integer value = 0;
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      if (error == std::errc() && end == text.data() + text.size()) return value;
      const auto number = ReadNumber(text);
      if (!number) return std::nullopt;
      return number->negative ? Narrow<Integer>(number->ToInt64())
                              : Narrow<Integer>(number->Magnitude());
    });
  }

  ArrayPtr HalfFloats() {
    return Numbers<std::uint16_t>([](const Number& number) -> std::optional<std::uint16_t> {
      const auto value = number.ToFloat<float>();
      if (!value) return std::nullopt;
      const auto half = arrow::util::Float16::FromFloat(*value);
      if (half.ToFloat() != *value && !std::isnan(*value)) return std::nullopt;
      return half.bits();
    });
  }

  template <typename Decimal>
  ArrayPtr Decimals() {
    const auto& type = static_cast<const arrow::DecimalType&>(*type_);
    std::string digits;
    return Numbers<Decimal>([&](const Number& number) -> std::optional<Decimal> {
      if (!number.Unscaled(type.precision(), type.scale(), digits)) return std::nullopt;
      constexpr std::size_t kStep = 9;
      Decimal value = 0;
      for (std::size_t at = 0; at < digits.size(); at += kStep) {
        std::int32_t piece = 0;
        std::int32_t shift = 1;
        for (const char c : std::string_view(digits).substr(at, kStep)) {
          piece = (piece * 10) + (c - '0');
          shift *= 10;
        }
        if (at > 0) value *= Decimal(shift);
        value += Decimal(piece);
      }
      if (number.negative) value.Negate();
      return value;
    });
  }

  ArrayPtr Booleans() {
    arrow::BufferVector buffers = Fill<bool>([](std::string_view text) -> std::optional<bool> {
      const std::string word = Lower(text);
      if (word == "true" || word == "t" || word == "yes" || word == "y" || word == "1") return true;
      if (word == "false" || word == "f" || word == "no" || word == "n" || word == "0")
        return false;
      return std::nullopt;
    });
    const auto bits = Ok(arrow::AllocateEmptyBitmap(text_.size()));
    for (std::int64_t i = 0; i < text_.size(); ++i) {
      arrow::bit_util::SetBitTo(bits->mutable_data(), i, buffers[1]->data_as<bool>()[i]);
    }
    return std::make_shared<arrow::BooleanArray>(text_.size(), bits, buffers[0]);
  }

  std::optional<DateTime> ReadDateTime(std::string_view text) const {
    // 20240309 is a number until a type says otherwise.
    if (text.size() == 8 && text.find_first_not_of("0123456789") == std::string_view::npos) {
      return ParseDateTime(Str("{}T000000", text), spelling_.order);
    }
    return ParseDateTime(text, spelling_.order);
  }

  template <typename Value>
  ArrayPtr Dates(std::int64_t per_day) {
    return Each<Value>([&](std::string_view text) -> std::optional<Value> {
      const auto datetime = ReadDateTime(text);
      if (!datetime || !datetime->has_date || datetime->nanos != 0) return std::nullopt;
      Value value = 0;
      const bool fits =
          !__builtin_mul_overflow(datetime->seconds / kSecondsPerDay, per_day, &value);
      return fits && datetime->seconds % kSecondsPerDay == 0 ? std::optional(value) : std::nullopt;
    });
  }

  template <typename Value>
  ArrayPtr Times() {
    const std::int64_t per_second = TicksPerSecond(*type_);
    const bool dated = type_->id() == Type::TIMESTAMP;
    return Each<Value>([&](std::string_view text) -> std::optional<Value> {
      auto datetime = ReadDateTime(text);
      if (!datetime || datetime->has_date != dated) return std::nullopt;
      if (spelling_.truncates)
        datetime->nanos -=
            static_cast<std::int32_t>(datetime->nanos % (kNanosPerSecond / per_second));
      return Narrow<Value>(datetime->Ticks(per_second));
    });
  }

  ArrayPtr Durations() {
    const auto digits = static_cast<int>(std::lround(std::log10(TicksPerSecond(*type_))));
    return Each<std::int64_t>([&](std::string_view text) -> std::optional<std::int64_t> {
      auto seconds = ReadDuration(text);
      if (!seconds) return std::nullopt;
      seconds->exponent += digits;
      return seconds->ToInt64();
    });
  }

  Strings text_;
  TypePtr type_;
  Spelling spelling_;
  std::optional<PlainNumber> plain_;
};

ArrayPtr DecodeBase64(const arrow::Array& text) {
  const Strings values(text);
  const ArrayPtr decoded = RenderEach(text, [&](std::int64_t i, StringsBuilder& out) {
    const arrow::Result<std::string> bytes = arrow::util::base64_decode(values[i]);
    if (!bytes.ok() || arrow::util::base64_encode(*bytes) != values[i]) {
      throw ConversionError(i, Str("{} is not base64", QuoteValue(values[i])),
                            "binary values are written as base64 in text files");
    }
    out.Put(*bytes);
  });
  return Ok(decoded->View(arrow::binary()));
}

}  // namespace

void ThrowAmbiguousMark(std::int64_t position, std::string_view value) {
  throw ConversionError(
      position, Str("{} may have a decimal mark or a thousands separator", QuoteValue(value)),
      Msg("say which with `--types`, as in `'COLUMN=decimal(18,3) decimal-comma'` or "
          "`'COLUMN=bigint decimal-point'`"));
}

void ThrowAmbiguousDate(std::int64_t position, std::string_view value) {
  throw ConversionError(position, Str("{} may have the day or the month first", QuoteValue(value)),
                        Msg("say which with `--types`, as in `'COLUMN=timestamp day-first'` or "
                            "`'COLUMN=date month-first'`"));
}

std::string_view TrimValue(std::string_view text) {
  const auto is_plain = [](char c) { return static_cast<signed char>(c) > ' '; };
  if (text.empty() || (is_plain(text.front()) && is_plain(text.back()))) return text;
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  for (text = Trim(text); text.starts_with(kNoBreakSpace);) text = Trim(text.substr(2));
  while (text.ends_with(kNoBreakSpace)) text = Trim(text.substr(0, text.size() - 2));
  return text;
}

ArrayPtr ParseText(const ArrayPtr& text, const TypePtr& type, Spelling spelling) {
  if (IsText(*type)) return Convert(text, type);
  if (IsBytes(*type)) return Convert(DecodeBase64(*text), type);
  if (type->id() == Type::EXTENSION) {
    const TypePtr& storage = static_cast<const arrow::ExtensionType&>(*type).storage_type();
    return arrow::ExtensionType::WrapArray(
        type, IsExtension(*type, "arrow.uuid") ? ScalarParser(*text, storage, spelling).Uuids()
                                               : ParseText(text, storage, spelling));
  }
  if (type->id() == Type::DICTIONARY) {
    const TypePtr& plain = static_cast<const arrow::DictionaryType&>(*type).value_type();
    return Convert(ParseText(text, plain, spelling), type);
  }
  if (IsList(*type) || type->id() == Type::STRUCT || type->id() == Type::MAP) {
    return ParseNestedText(text, type);
  }
  return ScalarParser(*text, type, spelling).Parse();
}

}  // namespace lakekey::types
