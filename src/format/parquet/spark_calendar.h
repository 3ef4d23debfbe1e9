#pragma once

#include <string>
#include <vector>

#include "types/arrow_fwd.h"

namespace arrow {
class KeyValueMetadata;
}
namespace parquet {
class FileMetaData;
}

// Spark 2 counted days before October 1582 in the Julian calendar, and later versions can be told
// to. Spark takes a file's calendar from marks in its footer.
namespace lakekey::format {

inline constexpr const char* kSparkVersionKey = "org.apache.spark.version";

/// Says that dates and times are proleptic Gregorian, in place of what another file's marks said.
void MarkProlepticCalendar(arrow::KeyValueMetadata& footer);

/// For each leaf column, whether it has dates or instants in the legacy calendar. Empty if none
/// has.
std::vector<bool> LegacyCalendarLeaves(const parquet::FileMetaData& footer);

/// Whether a leaf array holds a date before 1582-10-15, which the Julian calendar numbers
/// otherwise.
bool HasPreGregorianDate(const arrow::Array& leaf);

/// Refuses values of a legacy leaf that are so old that the calendars may differ.
void RefuseCalendarDependentValues(const arrow::Array& leaf, const std::string& column,
                                   const std::string& file);

}  // namespace lakekey::format
