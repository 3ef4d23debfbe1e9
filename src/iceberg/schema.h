// Iceberg's schemas as the table interface has them.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "table/schema.h"

namespace lakekey::iceberg {

// Reserved field ids.
inline constexpr std::int32_t kDeletePathId = 2147483546;
inline constexpr std::int32_t kDeletePositionId = 2147483545;
inline constexpr std::int32_t kRowIdId = 2147483540;
inline constexpr std::int32_t kRowSequenceId = 2147483539;

/// What becomes of a type that lakekey lacks.
enum class UnknownTypes : std::uint8_t { kRefuse, kVoid };

/// The columns of a schema's JSON. Every field has its id, and that as text for its physical name.
/// One with a write-default has Origin::kDefault. `name_mapping` is JSON, or empty.
/// Errors name `origin`.
std::vector<table::Field> ParseColumns(std::string_view json, std::string_view name_mapping,
                                       std::string_view origin,
                                       UnknownTypes unknown = UnknownTypes::kRefuse);

/// The Arrow type for a name such as "decimal(9, 2)". Null for any that is not a plain primitive.
/// A "uuid" is Arrow's extension type, "time" is time64[us] and "fixed[N]" is fixed_size_binary.
TypePtr PrimitiveType(std::string_view name);
/// The reverse. Empty for a type that PrimitiveType does not give.
std::string PrimitiveName(const arrow::DataType& type);

/// The fields from a column down to the one with that id, through structs only. Empty if none.
std::vector<const table::Field*> FindField(std::span<const table::Field> columns, std::int32_t id);

}  // namespace lakekey::iceberg
