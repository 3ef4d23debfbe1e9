// The table properties that writers obey.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "iceberg/metadata.h"

namespace lakekey::iceberg {

/// It is set as a property, and kept as a field of the metadata.
inline constexpr const char* kFormatVersionProperty = "format-version";
inline constexpr const char* kCompressionProperty = "write.parquet.compression-codec";
inline constexpr const char* kMetricsProperty = "write.metadata.metrics.default";
inline constexpr std::string_view kColumnMetricsPrefix = "write.metadata.metrics.column.";
inline constexpr const char* kMergeManifestsProperty = "commit.manifest-merge.enabled";
inline constexpr const char* kCollectGarbageProperty = "gc.enabled";
inline constexpr const char* kSnapshotsToKeepProperty = "history.expire.min-snapshots-to-keep";
inline constexpr const char* kAutoCompactProperty = "lakekey.autoCompact";
inline constexpr const char* kAutoExpireProperty = "lakekey.autoExpire";

/// Nothing removes the property. Refuses a value that the property cannot have.
void SetProperty(const std::string& key, const std::optional<std::string>& value,
                 Metadata& metadata);
/// Sets the modes of deletes, updates and merges.
void SetMergeOnRead(bool enabled, Metadata& metadata);

/// `otherwise` if the property is not set.
std::int64_t NumberSetting(const table::Definition& table, std::string_view key,
                           std::int64_t otherwise);
bool IsTurnedOff(const table::Definition& table, std::string_view key);

/// How much a manifest says of a column.
struct MetricsMode {
  bool has_counts = false;
  std::size_t bound_length = 0;  ///< Of text, in characters. 0: it has no bounds.

  /// Nothing for a text that is no mode.
  static std::optional<MetricsMode> Parse(std::string_view text);
};

}  // namespace lakekey::iceberg
