// Parses the actions of a commit.

#include <simdjson.h>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/text.h"
#include "delta/actions.h"

namespace lakekey::delta {
namespace {

using simdjson::dom::element;

// One JSON object of the log. Getters treat null as absent and any other type as damage.
class Record {
 public:
  Record(element value, std::string_view name, std::string_view file) : name_(name), file_(file) {
    if (value.get(object_) != simdjson::SUCCESS) {
      table::ThrowDamaged(file, Str("{} is not an object", name));
    }
  }

  template <typename T>
  std::optional<T> Find(std::string_view key) const {
    element value;
    if (object_[key].get(value) != simdjson::SUCCESS || value.is_null()) return std::nullopt;
    if constexpr (std::is_same_v<T, element>) {
      return value;
    } else {
      return As<T>(value, key);
    }
  }

  template <typename T>
  T Get(std::string_view key) const {
    auto value = Find<T>(key);
    if (!value) table::ThrowDamaged(file_, Str("{} has no {}", name_, key));
    return *std::move(value);
  }

  std::optional<Record> Child(std::string_view key) const {
    const auto value = Find<element>(key);
    return value ? std::optional(Record(*value, key, file_)) : std::nullopt;
  }

  std::vector<std::string> List(std::string_view key) const {
    std::vector<std::string> items;
    if (const auto array = Find<simdjson::dom::array>(key)) {
      for (const element item : *array) items.push_back(As<std::string>(item, key));
    }
    return items;
  }

  NullableMap Map(std::string_view key) const {
    NullableMap map;
    if (const auto object = Find<simdjson::dom::object>(key)) {
      for (const auto [name, value] : *object) {
        map.emplace_back(name, std::nullopt);
        if (!value.is_null()) map.back().second = As<std::string>(value, key);
      }
    }
    return map;
  }

  table::Properties Settings(std::string_view key) const {
    table::Properties properties;
    for (const auto& [name, value] : Map(key)) {
      if (value) properties[name] = *value;
    }
    return properties;
  }

 private:
  template <typename T>
  T As(element value, std::string_view key) const {
    std::conditional_t<std::is_same_v<T, std::string>, std::string_view, T> result{};
    if (value.get(result) != simdjson::SUCCESS) {
      table::ThrowDamaged(file_, Str("{}.{} has the wrong type", name_, key));
    }
    return T(result);
  }

  simdjson::dom::object object_;
  std::string_view name_;
  std::string_view file_;
};

std::shared_ptr<AddFile> ParseFile(const Record& record) {
  auto file = std::make_shared<AddFile>();
  file->path = record.Get<std::string>("path");
  file->partition_values = record.Map("partitionValues");
  file->size = record.Find<std::int64_t>("size").value_or(0);
  file->modified_ms = record.Find<std::int64_t>("modificationTime").value_or(0);
  file->data_change = record.Find<bool>("dataChange").value_or(true);
  file->stats = record.Find<std::string>("stats").value_or("");
  file->tags = record.Map("tags");
  file->base_row_id = record.Find<std::int64_t>("baseRowId");
  file->default_row_commit_version = record.Find<std::int64_t>("defaultRowCommitVersion");
  file->clustering_provider = record.Find<std::string>("clusteringProvider");
  if (const auto vector = record.Child("deletionVector")) {
    file->deletion_vector = {.storage_type = vector->Get<std::string>("storageType"),
                             .path_or_inline = vector->Get<std::string>("pathOrInlineDv"),
                             .offset = vector->Find<std::int64_t>("offset"),
                             .size_bytes = vector->Get<std::int64_t>("sizeInBytes"),
                             .cardinality = vector->Get<std::int64_t>("cardinality")};
  }
  return file;
}

Protocol ParseProtocol(const Record& record) {
  const auto version = [&](std::string_view key) {
    return static_cast<int>(std::clamp<std::int64_t>(record.Get<std::int64_t>(key), 0,
                                                     std::numeric_limits<int>::max()));
  };
  return {.reader_version = version("minReaderVersion"),
          .writer_version = version("minWriterVersion"),
          .reader_features = record.List("readerFeatures"),
          .writer_features = record.List("writerFeatures")};
}

Metadata ParseMetadata(const Record& record) {
  Metadata metadata{.id = record.Get<std::string>("id"),
                    .name = record.Find<std::string>("name"),
                    .description = record.Find<std::string>("description"),
                    .schema_json = record.Find<std::string>("schemaString").value_or(""),
                    .partition_columns = record.List("partitionColumns"),
                    .properties = record.Settings("configuration"),
                    .created_ms = record.Find<std::int64_t>("createdTime")};
  if (const auto format = record.Child("format")) {
    metadata.provider = format->Find<std::string>("provider").value_or("parquet");
    metadata.format_options = format->Settings("options");
  }
  return metadata;
}

template <typename T>
std::optional<T> Lenient(element object, std::string_view key) {
  T value{};
  return object[key].get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
}

CommitInfo ParseInfo(element info) {
  const auto text = [&](std::string_view key) {
    return std::string(Lenient<std::string_view>(info, key).value_or(""));
  };
  const auto map = [&](std::string_view key) {
    table::Properties properties;
    if (const auto object = Lenient<simdjson::dom::object>(info, key)) {
      for (const auto [name, value] : *object) {
        properties[std::string(name)] = value.is_string()
                                            ? std::string(value.get_string().value_unsafe())
                                            : simdjson::minify(value);
      }
    }
    return properties;
  };
  return {.id = text("txnId"),
          .operation = text("operation"),
          .engine = text("engineInfo"),
          .timestamp_ms = Lenient<std::int64_t>(info, "timestamp"),
          .in_commit_timestamp_ms = Lenient<std::int64_t>(info, "inCommitTimestamp"),
          .read_version = Lenient<std::int64_t>(info, "readVersion"),
          .blind_append = Lenient<bool>(info, "isBlindAppend").value_or(false),
          .parameters = map("operationParameters"),
          .metrics = map("operationMetrics"),
          .tags = map("tags")};
}

void ParseAction(std::string_view kind, element value, std::string_view file, Actions& actions) {
  const auto record = [&] { return Record(value, kind, file); };
  if (kind == "add") {
    actions.adds.push_back(ParseFile(record()));
  } else if (kind == "remove") {
    const Record remove = record();
    const AddFilePtr removed = ParseFile(remove);
    actions.removes.push_back(
        {.file = removed,
         .deleted_ms = remove.Find<std::int64_t>("deletionTimestamp").value_or(0),
         .data_change = removed->data_change,
         .extended = remove.Find<bool>("extendedFileMetadata").value_or(false)});
  } else if (kind == "cdc") {
    actions.change_files.push_back(ParseFile(record()));
  } else if (kind == "commitInfo") {
    actions.info = ParseInfo(value);
  } else if (kind == "protocol") {
    actions.protocol = ParseProtocol(record());
  } else if (kind == "metaData") {
    actions.metadata = ParseMetadata(record());
  } else if (kind == "txn") {
    actions.app_versions.push_back({record().Get<std::string>("appId"),
                                    record().Get<std::int64_t>("version"),
                                    record().Find<std::int64_t>("lastUpdated")});
  } else if (kind == "domainMetadata") {
    actions.domains.push_back({record().Get<std::string>("domain"),
                               record().Find<std::string>("configuration").value_or(""),
                               record().Find<bool>("removed").value_or(false)});
  } else if (kind == "sidecar") {
    actions.sidecars.push_back({record().Get<std::string>("path"),
                                record().Find<std::int64_t>("sizeInBytes").value_or(0),
                                record().Find<std::int64_t>("modificationTime").value_or(0)});
  } else if (kind == "checkpointMetadata") {
    actions.checkpoint_version = record().Get<std::int64_t>("version");
  }
}

}  // namespace

void ParseActions(std::string_view lines, std::string_view file, Actions& actions) {
  simdjson::dom::parser parser;
  for (std::int64_t number = 1; !lines.empty(); ++number) {
    const std::size_t end = std::min(lines.find('\n'), lines.size() - 1) + 1;
    const std::string_view line = lines.substr(0, end);
    lines.remove_prefix(end);
    if (Trim(line).empty()) continue;
    simdjson::dom::object object;
    if (parser.parse(line.data(), line.size()).get(object) != simdjson::SUCCESS) {
      table::ThrowDamaged(file, Str("line {} is not a JSON object", number));
    }
    for (const auto [kind, value] : object) {
      if (!value.is_null()) ParseAction(kind, value, file, actions);
    }
  }
}

}  // namespace lakekey::delta
