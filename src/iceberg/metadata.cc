#include "iceberg/metadata.h"

#include <algorithm>

#include "iceberg/json_fields.h"

namespace lakekey::iceberg {
namespace {

constexpr int kLatestFormatVersion = 3;
constexpr std::int32_t kFirstPartitionFieldId = 1000;

table::Properties StringsOf(const JsonField& object) {
  table::Properties strings;
  for (const JsonField& member : object.Members()) strings.emplace(member.name(), member.Text());
  return strings;
}

SchemaRecord SchemaOf(const JsonField& json) {
  SchemaRecord schema{json.Optional<std::int32_t>("schema-id").value_or(0), json.Json()};
  for (const JsonField& id : json.Items("identifier-field-ids"))
    schema.identifier_ids.push_back(id.As<std::int32_t>());
  return schema;
}

PartitionSpec SpecOf(std::int32_t id, const JsonField& fields) {
  PartitionSpec spec{id};
  for (const JsonField& json : fields.Items()) {
    const auto implied_id = kFirstPartitionFieldId + static_cast<std::int32_t>(spec.fields.size());
    PartitionField field{.id = json.Optional<std::int32_t>("field-id").value_or(implied_id),
                         .name = json["name"].As<std::string>(),
                         .transform = Transform::Parse(json["transform"].As<std::string_view>())};
    const std::vector<JsonField> sources = json.Items("source-ids");
    if (sources.size() > 1) {
      field.transform.kind = Transform::Kind::kUnknown;
    } else {
      field.source_id = (sources.empty() ? json["source-id"] : sources[0]).As<std::int32_t>();
    }
    spec.fields.push_back(std::move(field));
  }
  return spec;
}

SnapshotRecord SnapshotOf(const JsonField& json, const Metadata& known) {
  SnapshotRecord snapshot{
      .id = json["snapshot-id"].As<std::int64_t>(),
      .parent_id = json.Optional<std::int64_t>("parent-snapshot-id"),
      .sequence_number = json.Optional<std::int64_t>("sequence-number").value_or(0),
      .time_ms = json["timestamp-ms"].As<std::int64_t>(),
      .schema_id = json.Optional<std::int32_t>("schema-id"),
      .first_row_id = json.Optional<std::int64_t>("first-row-id"),
      .added_rows = json.Optional<std::int64_t>("added-rows"),
      .is_encrypted = json.Find("key-id").has_value()};
  if (snapshot.parent_id == -1) snapshot.parent_id.reset();
  if (snapshot.sequence_number < 0 || snapshot.sequence_number > kMaxCount)
    json["sequence-number"].Fail("is out of range");
  if (json.Find("manifests") && !json.Find("manifest-list")) {
    for (const JsonField& path : json.Items("manifests"))
      snapshot.manifests.push_back(path.As<std::string>());
  } else {
    snapshot.manifest_list = json["manifest-list"].As<std::string>();
    if (snapshot.manifest_list.empty()) json["manifest-list"].Fail("is empty");
  }
  if (const auto summary = json.Find("summary")) {
    summary->As<simdjson::dom::object>();
    const SnapshotRecord* same = known.FindSnapshot(snapshot.id);
    const bool is_known = same != nullptr && same->time_ms == snapshot.time_ms &&
                          same->manifest_list == snapshot.manifest_list;
    snapshot.summary = is_known ? same->summary : summary->Json();
  }
  return snapshot;
}

void ReadDefinitions(const JsonField& json, Metadata& metadata) {
  const bool is_first = metadata.format_version == 1;
  if (is_first && !json.Find("schemas")) {
    metadata.current_schema_id = metadata.schemas.emplace_back(SchemaOf(json["schema"])).id;
  } else {
    for (const JsonField& each : json["schemas"].Items())
      metadata.schemas.push_back(SchemaOf(each));
    metadata.current_schema_id = json["current-schema-id"].As<std::int32_t>();
  }
  if (is_first && !json.Find("partition-specs")) {
    metadata.specs.push_back(SpecOf(0, json["partition-spec"]));
  } else {
    for (const JsonField& each : json["partition-specs"].Items())
      metadata.specs.push_back(SpecOf(each["spec-id"].As<std::int32_t>(), each["fields"]));
    metadata.default_spec_id = json["default-spec-id"].As<std::int32_t>();
  }
  metadata.last_partition_id =
      json.Optional<std::int32_t>("last-partition-id").value_or(kFirstPartitionFieldId - 1);
  for (const PartitionSpec& spec : metadata.specs) {
    for (const PartitionField& field : spec.fields)
      metadata.last_partition_id = std::max(metadata.last_partition_id, field.id);
  }
  if (const auto properties = json.Find("properties")) metadata.properties = StringsOf(*properties);
}

void ReadSnapshots(const JsonField& json, const Metadata& known, Metadata& metadata) {
  for (const JsonField& each : json.Items("snapshots")) {
    SnapshotRecord snapshot = SnapshotOf(each, known);
    const std::int64_t id = snapshot.id;
    if (!metadata.snapshots.emplace(id, std::move(snapshot)).second)
      each.Fail(Str("has the id {} twice", id));
  }
  if (const auto refs = json.Find("refs")) {
    for (const JsonField& ref : refs->Members()) {
      metadata.refs[std::string(ref.name())] = {
          .snapshot_id = ref["snapshot-id"].As<std::int64_t>(),
          .is_tag = ref["type"].As<std::string_view>() == "tag",
          .min_snapshots_to_keep = ref.Optional<std::int64_t>("min-snapshots-to-keep"),
          .max_snapshot_age_ms = ref.Optional<std::int64_t>("max-snapshot-age-ms"),
          .max_ref_age_ms = ref.Optional<std::int64_t>("max-ref-age-ms")};
    }
  }
  if (const auto current = json.Optional<std::int64_t>("current-snapshot-id").value_or(-1);
      current != -1 &&
      metadata.refs.try_emplace(kMainBranch, Ref{current}).first->second.snapshot_id != current) {
    json.Fail("has a current snapshot that is not that of its main branch");
  }
  for (const auto& [name, ref] : metadata.refs) {
    if (!metadata.snapshots.contains(ref.snapshot_id))
      json.Fail(Str("lacks the snapshot {} that {} names", ref.snapshot_id, name));
  }
}

}  // namespace

const SchemaRecord& Metadata::Schema(std::int32_t id) const {
  const auto found = std::ranges::find(schemas, id, &SchemaRecord::id);
  if (found == schemas.end()) table::ThrowDamaged(file, Str("it has no schema {}", id));
  return *found;
}

const PartitionSpec& Metadata::Spec(std::int32_t id) const {
  const auto found = std::ranges::find(specs, id, &PartitionSpec::id);
  if (found == specs.end()) table::ThrowDamaged(file, Str("it has no partition spec {}", id));
  return *found;
}

const SnapshotRecord* Metadata::FindSnapshot(std::int64_t id) const {
  const auto found = snapshots.find(id);
  return found == snapshots.end() ? nullptr : &found->second;
}

Metadata ParseMetadata(std::string_view json, const std::string& file) {
  return ParseMetadata(json, file, {});
}

Metadata ParseMetadata(std::string_view json, const std::string& file, const Metadata& known) {
  simdjson::dom::parser parser;
  const JsonField root(parser, json, "it", file);
  Metadata metadata{.file = file, .format_version = root["format-version"].As<std::int32_t>()};
  if (metadata.format_version < 1) root["format-version"].Fail("is out of range");
  if (metadata.format_version > kLatestFormatVersion) {
    throw Error(ErrorKind::kUnsupported,
                Str("{} has Iceberg's format version {}, which lakekey does not implement", file,
                    metadata.format_version),
                Str("copy the rows to a table of version {} or lower", kLatestFormatVersion));
  }
  const bool is_first = metadata.format_version == 1;
  metadata.uuid = is_first ? root.Optional<std::string>("table-uuid").value_or("")
                           : root["table-uuid"].As<std::string>();
  metadata.location = root["location"].As<std::string>();
  metadata.last_sequence_number = is_first ? 0 : root["last-sequence-number"].As<std::int64_t>();
  metadata.last_updated_ms = root["last-updated-ms"].As<std::int64_t>();
  metadata.last_column_id = root["last-column-id"].As<std::int32_t>();
  metadata.next_row_id = root.Optional<std::int64_t>("next-row-id").value_or(0);
  ReadDefinitions(root, metadata);
  ReadSnapshots(root, known, metadata);
  for (const JsonField& each : root.Items("metadata-log"))
    metadata.other_files.push_back(each["metadata-file"].As<std::string>());
  for (const char* kind : {"statistics", "partition-statistics"}) {
    for (const JsonField& each : root.Items(kind))
      metadata.other_files.push_back(each["statistics-path"].As<std::string>());
  }
  if (metadata.properties.contains("encryption.key-id")) ThrowEncrypted(file);
  metadata.Schema(metadata.current_schema_id);
  metadata.Spec(metadata.default_spec_id);
  return metadata;
}

table::Properties ParseSummary(const SnapshotRecord& snapshot) {
  if (snapshot.summary.empty()) return {};
  simdjson::dom::parser parser;
  return StringsOf(JsonField(parser, snapshot.summary, "its summary", "a snapshot"));
}

void ThrowEncrypted(std::string_view file) {
  throw Error(ErrorKind::kUnsupported,
              Str("{} uses Iceberg's encryption, which lakekey does not implement", file),
              "copy the rows to a table that is not encrypted");
}

}  // namespace lakekey::iceberg
