#include "delta/actions.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "delta/log.h"

namespace lakekey::delta {
namespace {

using Json = nlohmann::json;

std::string Dump(const Json& value) {
  try {
    return value.dump();
  } catch (const Json::type_error&) {
    throw Error(ErrorKind::kBadInput, "a Delta log cannot hold text that is not UTF-8",
                "check the names, properties and partition values");
  }
}

template <typename T>
void SetIfPresent(Json& object, const char* key, const std::optional<T>& value) {
  if (value) object[key] = *value;
}

Json ToJson(const NullableMap& map) {
  Json object = Json::object();
  for (const auto& [name, value] : map) object[name] = value ? Json(*value) : Json();
  return object;
}

Json ToJson(const CommitInfo& info) {
  Json object = {{"txnId", info.id},
                 {"operation", info.operation},
                 {"engineInfo", info.engine},
                 {"isBlindAppend", info.blind_append},
                 {"operationParameters", info.parameters},
                 {"operationMetrics", info.metrics}};
  if (!info.tags.empty()) object["tags"] = info.tags;
  SetIfPresent(object, "timestamp", info.timestamp_ms);
  SetIfPresent(object, "inCommitTimestamp", info.in_commit_timestamp_ms);
  SetIfPresent(object, "readVersion", info.read_version);
  return object;
}

Json ToJson(const Protocol& protocol) {
  Json object = {{"minReaderVersion", protocol.reader_version},
                 {"minWriterVersion", protocol.writer_version}};
  if (protocol.reader_version >= 3) object["readerFeatures"] = protocol.reader_features;
  if (protocol.writer_version >= 7) object["writerFeatures"] = protocol.writer_features;
  return object;
}

Json ToJson(const Metadata& metadata) {
  Json object = {
      {"id", metadata.id},
      {"format", {{"provider", metadata.provider}, {"options", metadata.format_options}}},
      {"schemaString", metadata.schema_json},
      {"partitionColumns", metadata.partition_columns},
      {"configuration", metadata.properties}};
  SetIfPresent(object, "name", metadata.name);
  SetIfPresent(object, "description", metadata.description);
  SetIfPresent(object, "createdTime", metadata.created_ms);
  return object;
}

// The members that add, remove and cdc actions share.
Json ToJson(const AddFile& file, bool data_change) {
  Json object = {{"path", file.path},
                 {"partitionValues", ToJson(file.partition_values)},
                 {"size", file.size},
                 {"dataChange", data_change}};
  if (!file.tags.empty()) object["tags"] = ToJson(file.tags);
  SetIfPresent(object, "baseRowId", file.base_row_id);
  SetIfPresent(object, "defaultRowCommitVersion", file.default_row_commit_version);
  if (const auto& vector = file.deletion_vector) {
    Json& descriptor = object["deletionVector"];
    descriptor = {{"storageType", vector->storage_type},
                  {"pathOrInlineDv", vector->path_or_inline},
                  {"sizeInBytes", vector->size_bytes},
                  {"cardinality", vector->cardinality}};
    SetIfPresent(descriptor, "offset", vector->offset);
  }
  return object;
}

}  // namespace

std::string AddFile::DeletesId() const {
  if (!deletion_vector) return {};
  std::string id = deletion_vector->storage_type + deletion_vector->path_or_inline;
  if (deletion_vector->offset) id += Str("@{}", *deletion_vector->offset);
  return id;
}

std::string AddFile::Locate(const std::string& table) const { return ResolvePath(table, path); }

std::string FormatCommit(const Actions& actions) {
  std::string text;
  const auto line = [&](std::string_view kind, const Json& action) {
    text += Str("{{\"{}\":{}}}\n", kind, Dump(action));
  };
  if (actions.info) line("commitInfo", ToJson(*actions.info));
  if (actions.protocol) line("protocol", ToJson(*actions.protocol));
  if (actions.metadata) line("metaData", ToJson(*actions.metadata));
  for (const table::AppVersion& app : actions.app_versions) {
    Json action = {{"appId", app.app_id}, {"version", app.version}};
    SetIfPresent(action, "lastUpdated", app.updated_ms);
    line("txn", action);
  }
  for (const Domain& domain : actions.domains) {
    line("domainMetadata", {{"domain", domain.name},
                            {"configuration", domain.configuration},
                            {"removed", domain.removed}});
  }
  for (const RemoveFile& remove : actions.removes) {
    Json action = ToJson(*remove.file, remove.data_change);
    action["deletionTimestamp"] = remove.deleted_ms;
    action["extendedFileMetadata"] = remove.extended;
    line("remove", action);
  }
  for (const AddFilePtr& file : actions.adds) {
    Json action = ToJson(*file, file->data_change);
    action["modificationTime"] = file->modified_ms;
    if (!file->stats.empty()) action["stats"] = file->stats;
    SetIfPresent(action, "clusteringProvider", file->clustering_provider);
    line("add", action);
  }
  for (const AddFilePtr& file : actions.change_files) line("cdc", ToJson(*file, false));
  return text;
}

}  // namespace lakekey::delta
