#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "types/arrow_fwd.h"

namespace lakekey::types {

/// Any of Arrow's layouts for strings.
bool IsText(const arrow::DataType& type);
/// Any of Arrow's layouts for bytes that need not be text.
bool IsBytes(const arrow::DataType& type);
/// Any of Arrow's layouts for lists, but not a map.
bool IsList(const arrow::DataType& type);
/// An integer, a float or a decimal.
bool IsNumber(const arrow::DataType& type);
bool IsZoned(const arrow::DataType& type);
bool IsExtension(const arrow::DataType& type, std::string_view name);
/// The resolution of a timestamp, time or duration.
std::int64_t TicksPerSecond(const arrow::DataType& type);
/// The digits of the widest value of an integer type.
int IntegerDigits(const arrow::DataType& type);
/// The names of a struct's fields.
std::vector<std::string> FieldNames(const arrow::DataType& type);
/// The field as it must be declared where some files lack it: NULL is allowed in it, and in the
/// children that a NULL still has.
FieldPtr AsOptional(const FieldPtr& field);

/// Field metadata: the field, or the element of its lists, is text only because it had no value to
/// infer a type from.
inline constexpr const char* kUntypedKey = "lakekey.untyped";
bool IsUntyped(const arrow::Field& field);
FieldPtr WithUntypedMark(const FieldPtr& field, bool is_untyped = true);

}  // namespace lakekey::types
