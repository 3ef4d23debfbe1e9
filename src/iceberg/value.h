// Single values, as partitions, bounds and defaults hold them.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/packing.h"
#include "table/data_file.h"

namespace arrow {
class Decimal128;
}

namespace lakekey::iceberg {

/// Without its type, so that it is the same before and after a promotion.
/// - int64: a boolean, an integer, or the days or ticks of a date, time or timestamp.
/// - double: a float or a double.
/// - string: text, bytes, a UUID, or a decimal's unscaled value in the fewest big-endian bytes.
using Value = std::variant<std::monostate, std::int64_t, double, std::string>;

inline bool IsNull(const Value& value) { return value.index() == 0; }

/// One value of an array of a primitive type. It may be a dictionary array.
Value ValueAt(const arrow::Array& array, std::int64_t row);
/// Null unless the value is NULL or one of that type.
table::ScalarPtr ToScalar(const Value& value, const TypePtr& type);

/// The specification's binary serialization of a value that is not NULL.
std::string EncodeBound(const Value& value, const arrow::DataType& type);
/// Also reads what was written before a promotion to `type`. NULL if the bytes are no such value.
Value DecodeBound(std::string_view bytes, const arrow::DataType& type);

/// Whether `a` sorts before `b`. Neither is NULL.
bool IsLess(const Value& a, const Value& b, const arrow::DataType& type);

/// Appends bytes that are equal just if the values are. All NaNs are one value, and -0 is not 0.
void AppendIdentity(const Value& value, std::string& out);
Value NextIdentity(Unpacker& in);

/// Of a date or a timestamp.
std::int64_t TicksPerDay(const arrow::DataType& type);

/// A two's complement big-endian number without the bytes that only repeat its sign.
std::string_view TrimDecimal(std::string_view bytes);
Value DecimalValue(const arrow::Decimal128& unscaled);

}  // namespace lakekey::iceberg
