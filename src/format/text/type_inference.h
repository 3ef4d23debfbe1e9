#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "types/row_source.h"
#include "types/text/parse.h"
#include "types/type_names.h"

namespace lakekey::format {

/// A decimal that was inferred from one batch, with room for the places that later ones may have.
/// Any other type is returned as it is.
TypePtr WithDecimalHeadroom(const TypePtr& type);

/// Type inference for a column of text: looks at every value, to find the type that holds them all.
class TypeInference {
 public:
  /// `lenient` inference also accepts numbers and dates as people write them. Strict inference
  /// accepts only what programs write, and is done at the first value that is something else.
  explicit TypeInference(bool lenient) : lenient_(lenient) {}

  void Add(std::string_view value, RowId row);
  void Add(const arrow::Array& text, RowId first);
  /// Adds what was inferred from later rows.
  void Merge(const TypeInference& later);
  bool done() const { return !lenient_ && others_.count > 0; }

  bool has_values() const { return values_ > 0; }

  /// The type for View::kStored, kStoredKey or kStoredWithHeadroom.
  TypePtr StoredType(types::View view) const;
  /// The type for View::kOrdered, after lenient inference. A column that is mixed or ambiguous is a
  /// ConversionError at a row. Where `decimal_comma_likely`, 1.234 is ambiguous too.
  types::TypeSpec OrderedSpec(bool decimal_comma_likely) const;
  /// Where OrderedSpec fails: how one of the values differs from most, or nothing if it does not.
  std::string_view WhyOutlier(std::string_view value) const;
  /// `spelling`, with as much of the decimal mark and the order of dates as the values prove.
  types::Spelling ProvenSpelling(types::Spelling spelling = {}) const;

 private:
  // How many values there are of some sort, and the first of them.
  struct Occurrences {
    std::int64_t count = 0;
    RowId row = 0;
    std::string value;

    void Add(std::string_view text, RowId at) {
      if (count++ > 0) return;
      row = at;
      value = text;
    }
    void Merge(const Occurrences& later);
  };

  // The digits that a type needs to hold some numbers.
  struct Digits {
    int whole = 0;
    int scale = 0;
    bool fit_int64 = true;
    bool fit_double = true;
    bool need_float = false;
    bool has_infinity = false;

    void Add(const types::Number& number);
    void Merge(const Digits& later);
    TypePtr Decimal(int max_digits) const;
  };

  // Values that two conventions read: alike, differently, or only under one of them.
  struct TwoConventions {
    Occurrences alike;
    Occurrences ambiguous;
    std::array<Occurrences, 2> only;

    std::int64_t count() const;
    void Merge(const TwoConventions& later);
    std::optional<std::size_t> Proven() const;
  };

  bool AddNumber(std::string_view value, RowId row);
  bool AddLocalizedNumber(std::string_view value, RowId row,
                          const std::optional<types::Number>& plain);
  bool AddDateTime(std::string_view value, RowId row);
  void AddOther(std::string_view value);
  void AddShape(std::uint32_t shape);
  TypePtr TimeType() const;
  types::TypeSpec OrderedNumbers(bool decimal_comma_likely) const;
  types::TypeSpec OrderedTimes() const;
  [[noreturn]] void ThrowMixed(bool of_numbers) const;

  bool lenient_;
  std::int64_t values_ = 0;

  TwoConventions numbers_;        // Under a decimal point and under a decimal comma.
  std::array<Digits, 2> digits_;  // Under the same two marks.
  bool has_ambiguous_comma_ = false;
  Occurrences nans_;
  std::string unit_;
  Occurrences in_unit_;
  Occurrences in_other_unit_;

  TwoConventions datetimes_;  // With the day first and with the month first.
  Occurrences clocks_;        // Times without a date.
  Occurrences zoned_;
  Occurrences unzoned_;
  bool has_time_ = false;
  bool needs_nanos_ = false;
  bool fits_micros_ = true;
  bool fits_nanos_ = true;

  Occurrences booleans_;
  Occurrences others_;
  std::vector<std::string> other_words_;  // The first few that differ.

  // While all values have one shape, no two spellings mean the same.
  std::optional<std::uint32_t> shape_;
  bool one_shape_ = true;
};

/// A utf8 array as a CSV column of those values would be in `view`. Throws ConversionError.
ArrayPtr InferAndConvert(const ArrayPtr& strings, types::View view);

}  // namespace lakekey::format
