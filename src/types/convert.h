#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "lakekey/error.h"
#include "types/arrow_fwd.h"

namespace lakekey::types {

struct SourceFile;

inline constexpr const char* kFixValueHint = "fix the value, or use a type that holds it";

/// A value that a type cannot hold exactly. Callers catch it to add the file, line or key.
class ConversionError : public Error {
 public:
  ConversionError(std::int64_t position, const Message& message, Message hint)
      : Error(ErrorKind::kBadInput, message, std::move(hint)), position_(position) {}

  /// Where in the array the first such value is.
  std::int64_t position() const { return position_; }

 private:
  std::int64_t position_;
};

/// A ConversionError whose row in a source is known.
class RowError : public Error {
 public:
  RowError(std::int64_t row, const Message& message, Message hint)
      : Error(ErrorKind::kBadInput, message, std::move(hint)), row_(row) {}

  std::int64_t row() const { return row_; }

 private:
  std::int64_t row_;
};

/// Throws `error` as a RowError that names the file, the row within it, and the column.
[[noreturn]] void ThrowAtRow(const SourceFile& file, std::int64_t row, std::string_view column,
                             const ConversionError& error);

/// Casts losslessly to `type`. Throws ConversionError if a digit, a field or a range would be lost.
/// Struct fields pair by name, and those that the array lacks are NULL. Text is parsed,
/// unless it is a code such as 007 that would become a number.
/// A dictionary array whose values already have the type is returned as it is.
ArrayPtr Convert(const ArrayPtr& array, const TypePtr& type);

/// The narrowest type that holds every value of both, or null if there is none. Floats
/// beside integers or decimals give double, and times the finer unit: Convert refuses the rare
/// value that those cannot hold.
TypePtr CommonType(const TypePtr& a, const TypePtr& b);

}  // namespace lakekey::types
