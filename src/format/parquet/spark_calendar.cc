#include "format/parquet/spark_calendar.h"

#include <arrow/array.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>

#include "base/arrow_status.h"
#include "base/error.h"
#include "types/layout.h"
#include "types/text/calendar.h"
#include "types/type_facts.h"

namespace lakekey::format {
namespace {

constexpr const char* kLegacyDatesKey = "org.apache.spark.legacyDateTime";
constexpr const char* kLegacyInt96Key = "org.apache.spark.legacyINT96";
constexpr const char* kLegacyZoneKey = "org.apache.spark.timeZone";
// The first versions whose files are proleptic unless marked. Spark compares them as text.
constexpr const char* kProlepticDatesVersion = "3.0.0";
constexpr const char* kProlepticInt96Version = "3.1.0";

constexpr std::int64_t kFirstGregorianDay = types::ToDays({1582, 10, 15});

// From 1900 on, the calendars agree on times in every time zone.
bool HasTimeBefore1900(const arrow::Array& leaf) {
  if (leaf.type_id() != arrow::Type::TIMESTAMP) return false;
  const std::int64_t limit =
      types::ToDays({1900, 1, 1}) * types::kSecondsPerDay * types::TicksPerSecond(*leaf.type());
  return types::AnyValue<arrow::TimestampArray>(leaf, [&](std::int64_t t) { return t < limit; });
}

}  // namespace

void MarkProlepticCalendar(arrow::KeyValueMetadata& footer) {
  for (const char* key : {kLegacyDatesKey, kLegacyInt96Key, kLegacyZoneKey}) {
    if (footer.Contains(key)) Ok(footer.Delete(key));
  }
  Ok(footer.Set(kSparkVersionKey, kProlepticInt96Version));
}

std::vector<bool> LegacyCalendarLeaves(const parquet::FileMetaData& footer) {
  const auto& marks = footer.key_value_metadata();
  if (!marks) return {};
  // Spark began to record its version shortly before it changed calendars.
  const bool has_spark_schema = marks->Contains("org.apache.spark.sql.parquet.row.metadata");
  const std::string version =
      marks->Get(kSparkVersionKey).ValueOr(has_spark_schema ? "2" : kProlepticInt96Version);
  const bool old_dates = version < kProlepticDatesVersion || marks->Contains(kLegacyDatesKey);
  const bool old_int96 = version < kProlepticInt96Version || marks->Contains(kLegacyInt96Key);
  if (!old_dates && !old_int96) return {};
  std::vector<bool> leaves(footer.num_columns());
  for (int i = 0; i < footer.num_columns(); ++i) {
    const parquet::ColumnDescriptor& leaf = *footer.schema()->Column(i);
    const parquet::LogicalType& type = *leaf.logical_type();
    const bool is_instant =
        type.is_timestamp() &&
        static_cast<const parquet::TimestampLogicalType&>(type).is_adjusted_to_utc();
    leaves[i] = leaf.physical_type() == parquet::Type::INT96
                    ? old_int96
                    : old_dates && (type.is_date() || is_instant);
  }
  if (std::ranges::count(leaves, true) == 0) leaves.clear();
  return leaves;
}

bool HasPreGregorianDate(const arrow::Array& leaf) {
  return leaf.type_id() == arrow::Type::DATE32 &&
         types::AnyValue<arrow::Date32Array>(
             leaf, [](std::int32_t day) { return day < kFirstGregorianDay; });
}

void RefuseCalendarDependentValues(const arrow::Array& leaf, const std::string& column,
                                   const std::string& file) {
  if (!HasPreGregorianDate(leaf) && !HasTimeBefore1900(leaf)) return;
  throw Error(ErrorKind::kUnsupported,
              Str("{} holds column {} in Spark's legacy calendar, with a date before 1582 or a "
                  "time before 1900, and lakekey does not rebase those",
                  file, column),
              "rewrite the data in Spark with spark.sql.parquet.datetimeRebaseModeInWrite and "
              "int96RebaseModeInWrite set to CORRECTED");
}

}  // namespace lakekey::format
