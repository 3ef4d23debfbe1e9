#pragma once

// Single values as the log spells them, in partition values and in statistics.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "delta/actions.h"

namespace lakekey::delta {

/// Null unless the text is exactly a value of the type. A time without a zone is taken as UTC.
table::ScalarPtr ParseValue(std::string_view text, const TypePtr& type);

/// Spark's text for a partition value that is not NULL, unless it has none.
std::optional<std::string> PartitionText(const arrow::Scalar& value);
/// A file's partition values as Spark spells them, and so equal for the files of one partition. An
/// instant keeps its text: without a zone, that means a time in the zone of whoever reads it.
NullableMap CanonicalPartition(const table::Definition& table, const AddFile& file);

inline constexpr std::size_t kBoundCharacters = 32;

enum class Bound : std::uint8_t { kLower, kUpper };

/// JSON for a value of a column of `type`, moved outwards where statistics cannot hold it exactly.
/// Empty if it cannot serve as a bound.
std::string BoundJson(const arrow::Scalar& value, const arrow::DataType& type, Bound bound,
                      std::size_t max_characters = kBoundCharacters);

}  // namespace lakekey::delta
