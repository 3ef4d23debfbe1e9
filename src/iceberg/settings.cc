#include "iceberg/settings.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "iceberg/definition.h"
#include "iceberg/folders.h"
#include "iceberg/summary.h"
#include "storage/names.h"

namespace lakekey::iceberg {
namespace {

constexpr std::array kModeProperties = {"write.delete.mode", "write.update.mode",
                                        "write.merge.mode"};
constexpr std::array kPathProperties = {kDataPathProperty, kMetadataPathProperty};
constexpr std::string_view kMergeOnRead = "merge-on-read";
constexpr std::string_view kCopyOnWrite = "copy-on-write";
constexpr const char* kFileSizeProperty = "write.target-file-size-bytes";
constexpr const char* kSnapshotAgeProperty = "history.expire.max-snapshot-age-ms";

// What the value should be, or nothing if it will do.
const char* FaultOfSetting(const std::string& key, const std::string& value) {
  if (Contains(kModeProperties, key) && value != kMergeOnRead && value != kCopyOnWrite)
    return "merge-on-read or copy-on-write";
  if (Contains(std::array{kFileSizeProperty, kSnapshotAgeProperty, kSnapshotsToKeepProperty},
               key) &&
      ParseInteger(value).value_or(0) <= 0)
    return "a positive number";
  if (Contains(std::array{kMergeManifestsProperty, kCollectGarbageProperty, kAutoCompactProperty,
                          kAutoExpireProperty},
               key) &&
      value != "true" && value != "false")
    return "true or false";
  if ((key == kMetricsProperty || key.starts_with(kColumnMetricsPrefix)) &&
      !MetricsMode::Parse(value))
    return "none, counts, truncate(N) or full";
  if (Contains(kPathProperties, key) && !IsAbsolutePlace(value)) return "an absolute path or a URL";
  return nullptr;
}

void SetFormatVersion(const std::optional<std::string>& value, Metadata& metadata) {
  const std::int64_t version = ParseInteger(value.value_or("")).value_or(0);
  if (version < metadata.format_version || version > 3) {
    throw Error(ErrorKind::kUnsupported,
                Str("lakekey cannot set format-version to {}", Quote(value.value_or(""), '\'')),
                "give 2 or 3; a table's version never goes down");
  }
  metadata.format_version = static_cast<int>(version);
}

}  // namespace

void SetProperty(const std::string& key, const std::optional<std::string>& value,
                 Metadata& metadata) {
  if (key == kFormatVersionProperty) return SetFormatVersion(value, metadata);
  if (key == kAppsKey || (value && Lower(key).starts_with("delta."))) {
    throw Error(ErrorKind::kUnsupported, Str("an Iceberg table takes no property {}", key),
                key == kAppsKey ? "lakekey keeps its progress there" : "it is one of Delta's");
  }
  if (!value) {
    metadata.properties.erase(key);
    return;
  }
  if (const char* wanted = FaultOfSetting(key, *value)) {
    throw Error(ErrorKind::kUsage, Str("{} cannot be {}", key, Quote(*value, '\'')),
                Str("give {}", wanted));
  }
  metadata.properties[key] = *value;
}

void SetMergeOnRead(bool enabled, Metadata& metadata) {
  for (const char* key : kModeProperties)
    metadata.properties[key] = enabled ? kMergeOnRead : kCopyOnWrite;
}

std::int64_t NumberSetting(const table::Definition& table, std::string_view key,
                           std::int64_t otherwise) {
  const auto text = table.Property(key);
  if (!text) return otherwise;
  if (const auto number = ParseInteger(Trim(*text)); number && *number >= 0) return *number;
  throw Error(
      ErrorKind::kBadInput,
      Str("the property {} of {} is {}, which is no number", key, table.path(), Quote(*text, '\'')),
      Msg("set it with `lakekey table alter {} --property {}`", table.path(),
          Str("{}={}", key, otherwise)));
}

bool IsTurnedOff(const table::Definition& table, std::string_view key) {
  return !EqualsIgnoreCase(table.Property(key).value_or("true"), "true");
}

std::optional<MetricsMode> MetricsMode::Parse(std::string_view text) {
  constexpr std::string_view kTruncate = "truncate(";
  const std::string mode = Lower(Trim(text));
  if (mode == "none") return MetricsMode();
  if (mode == "counts") return MetricsMode{true, 0};
  if (mode == "full") return MetricsMode{true, std::string::npos};
  if (!mode.starts_with(kTruncate) || !mode.ends_with(')')) return std::nullopt;
  const auto length =
      ParseWhole<std::size_t>(mode.substr(kTruncate.size(), mode.size() - kTruncate.size() - 1));
  return length.value_or(0) > 0 ? std::optional(MetricsMode{true, *length}) : std::nullopt;
}

// Spark rewrites files where no mode is set, but every reader of version 2 applies deletes.
bool Definition::WritesDeletionVectors() const {
  return std::ranges::none_of(kModeProperties, [&](const char* key) {
    return EqualsIgnoreCase(Property(key).value_or(""), kCopyOnWrite);
  });
}

bool Definition::CompactsAutomatically() const { return Property(kAutoCompactProperty) == "true"; }

std::int64_t Definition::TargetFileBytes() const {
  constexpr std::int64_t kLargest = std::int64_t{1} << 48;
  return std::clamp<std::int64_t>(NumberSetting(*this, kFileSizeProperty, kDefaultFileBytes), 1,
                                  kLargest);
}

std::int64_t Definition::RetentionMs() const {
  constexpr std::int64_t kFiveDaysMs = std::int64_t{5} * 24 * 3'600'000;
  return NumberSetting(*this, kSnapshotAgeProperty, kFiveDaysMs);
}

void Definition::RequireWritable() const {
  if (!storage::IsName(path())) {
    throw Error(ErrorKind::kUnsupported, Str("{} is a metadata file, which is only read", path()),
                "name the table in its catalog, as iceberg://CATALOG.NAMESPACE.TABLE");
  }
  if (metadata_.format_version < 2) {
    throw Error(ErrorKind::kUnsupported,
                Str("{} has Iceberg's format version 1, which lakekey only reads", path()),
                "upgrade it, with ALTER TABLE ... SET TBLPROPERTIES ('format-version' = '2')");
  }
  for (const char* key : kPathProperties) {
    if (IsAbsolutePlace(Property(key).value_or("/"))) continue;
    throw Error(ErrorKind::kUnsupported,
                Str("the property {} of {} is a relative path", key, path()),
                "make it an absolute path or a URL, with the engine that set it");
  }
  if (Property("encryption.key-id")) {
    throw Error(ErrorKind::kUnsupported,
                Str("lakekey does not implement the encryption of {}", path()),
                "write to the table with the engine that made it");
  }
}

}  // namespace lakekey::iceberg
