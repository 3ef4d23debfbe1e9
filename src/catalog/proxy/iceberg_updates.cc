#include "catalog/proxy/iceberg_updates.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/json.h"
#include "base/ranges.h"
#include "catalog/proxy/commit.h"

namespace lakekey::catalog::proxy {
namespace {

constexpr auto kUpdatesWithoutEffect = std::to_array<std::string_view>(
    {"add-encryption-key", "add-sort-order", "enable-row-lineage", "remove-encryption-key",
     "remove-partition-specs", "remove-partition-statistics", "remove-schemas", "remove-statistics",
     "set-default-sort-order", "set-partition-statistics", "set-statistics"});

// Has the reader of metadata files read a part of one.
iceberg::Metadata ParsePart(const char* list, Json item, int format_version) {
  Json metadata = {
      {"format-version", format_version}, {"table-uuid", ""},     {"location", ""},
      {"last-sequence-number", 0},        {"last-updated-ms", 0}, {"last-column-id", 0},
      {"current-schema-id", 0},           {"default-spec-id", 0}};
  metadata["schemas"].push_back({{"schema-id", 0}});
  metadata["partition-specs"].push_back({{"spec-id", 0}, {"fields", Json::array()}});
  metadata[list].push_back(std::move(item));
  return iceberg::ParseMetadata(Dump(metadata), "the commit");
}

// The catalog numbers what is added, whatever number the engine has given it.
template <typename Record>
std::int32_t AddNumbered(std::vector<Record>& records, Record record) {
  record.id = records.empty() ? 0 : std::ranges::max(records, {}, &Record::id).id + 1;
  return records.emplace_back(std::move(record)).id;
}

class UpdatedMetadata {
 public:
  explicit UpdatedMetadata(iceberg::Metadata metadata) : metadata_(std::move(metadata)) {}

  void Apply(const Json& update) {
    const std::string action = update.at("action");
    if (!ApplyToSnapshots(action, update) && !ApplyToDefinition(action, update) &&
        !Contains(kUpdatesWithoutEffect, action)) {
      ThrowNotUnderstood(Str("it has the update {}", Dump(update.at("action"))));
    }
  }

  iceberg::Metadata Finish() {
    if (metadata_.properties.contains("encryption.key-id")) iceberg::ThrowEncrypted("the commit");
    return std::move(metadata_);
  }

 private:
  iceberg::Metadata Parse(const char* list, Json item) const {
    return ParsePart(list, std::move(item), metadata_.format_version);
  }

  bool ApplyToSnapshots(const std::string& action, const Json& update) {
    if (action == "add-snapshot") {
      iceberg::Metadata part = Parse("snapshots", update.at("snapshot"));
      metadata_.snapshots.merge(part.snapshots);
      if (!part.snapshots.empty()) ThrowNotUnderstood("it adds a snapshot that the table has");
    } else if (action == "set-snapshot-ref") {
      metadata_.refs[update.at("ref-name")] = {.snapshot_id = update.at("snapshot-id")};
    } else if (action == "remove-snapshot-ref") {
      metadata_.refs.erase(update.at("ref-name").get<std::string>());
    } else if (action == "remove-snapshots") {
      for (const Json& id : update.at("snapshot-ids"))
        metadata_.snapshots.erase(id.get<std::int64_t>());
      std::erase_if(metadata_.refs, [&](const auto& ref) {
        return !metadata_.snapshots.contains(ref.second.snapshot_id);
      });
    } else {
      return false;
    }
    return true;
  }

  bool ApplyToDefinition(const std::string& action, const Json& update) {
    constexpr int kLastAdded = -1;
    if (action == "add-schema") {
      added_schema_ =
          AddNumbered(metadata_.schemas, Parse("schemas", update.at("schema")).schemas.back());
    } else if (action == "set-current-schema") {
      const int id = update.at("schema-id");
      metadata_.current_schema_id = id == kLastAdded ? added_schema_ : id;
    } else if (action == "add-spec") {
      Json spec = update.at("spec");
      spec["spec-id"] = 0;
      added_spec_ = AddNumbered(metadata_.specs, Parse("partition-specs", spec).specs.back());
    } else if (action == "set-default-spec") {
      const int id = update.at("spec-id");
      metadata_.default_spec_id = id == kLastAdded ? added_spec_ : id;
    } else if (action == "set-properties") {
      for (const auto& [key, value] : update.at("updates").items())
        metadata_.properties[key] = value.get<std::string>();
    } else if (action == "remove-properties") {
      for (const Json& key : update.at("removals"))
        metadata_.properties.erase(key.get<std::string>());
    } else if (action == "upgrade-format-version") {
      // The reader refuses a version that it does not implement.
      metadata_.format_version =
          ParsePart("unread", nullptr, update.at("format-version")).format_version;
    } else if (action == "assign-uuid") {
      metadata_.uuid = update.at("uuid");
    } else if (action == "set-location") {
      metadata_.location = update.at("location");
    } else {
      return false;
    }
    return true;
  }

  iceberg::Metadata metadata_;
  std::int32_t added_schema_ = -1;
  std::int32_t added_spec_ = -1;
};

}  // namespace

iceberg::Metadata ApplyUpdates(iceberg::Metadata metadata, const Json& updates) {
  UpdatedMetadata updated(std::move(metadata));
  for (const Json& update : updates) updated.Apply(update);
  return updated.Finish();
}

}  // namespace lakekey::catalog::proxy
