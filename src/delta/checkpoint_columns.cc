#include "delta/checkpoint_columns.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <unordered_map>

#include "base/arrow_status.h"
#include "delta/protocol.h"
#include "delta/values.h"
#include "types/text/json_object.h"

namespace lakekey::delta {
namespace {

template <typename T>
struct Plain {
  using Type = T;
};
template <typename T>
struct Plain<std::optional<T>> : Plain<T> {};

template <typename T>
TypePtr TypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return arrow::boolean();
  } else if constexpr (std::is_integral_v<T>) {
    return sizeof(T) == 4 ? arrow::int32() : arrow::int64();
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    return arrow::utf8();
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    return arrow::list(arrow::field("element", arrow::utf8()));
  } else {
    return arrow::map(arrow::utf8(), arrow::utf8());
  }
}

template <typename T>
void Append(arrow::ArrayBuilder& builder, const T& value) {
  if constexpr (!std::is_same_v<T, typename Plain<T>::Type>) {
    value ? Append(builder, *value) : Ok(builder.AppendNull());
  } else if constexpr (std::is_arithmetic_v<T>) {
    Ok(static_cast<typename arrow::CTypeTraits<T>::BuilderType&>(builder).Append(value));
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    Ok(static_cast<arrow::StringBuilder&>(builder).Append(std::string_view(value)));
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    auto& list = static_cast<arrow::ListBuilder&>(builder);
    Ok(list.Append());
    for (const std::string& item : value) Append(*list.value_builder(), item);
  } else {
    auto& map = static_cast<arrow::MapBuilder&>(builder);
    Ok(map.Append());
    for (const auto& [key, item] : value) {
      Append(*map.key_builder(), key);
      Append(*map.item_builder(), item);
    }
  }
}

// Builds a struct column from records, a member at a time. A null record is a NULL row.
template <typename Record>
class StructColumn {
 public:
  explicit StructColumn(std::vector<const Record*> records) : records_(std::move(records)) {}

  const std::vector<const Record*>& records() const { return records_; }

  template <typename Get>
  StructColumn& Add(const std::string& name, const Get& get) {
    using Member = std::remove_cvref_t<std::invoke_result_t<Get, const Record&>>;
    const auto builder = Ok(arrow::MakeBuilder(TypeOf<typename Plain<Member>::Type>()));
    for (const Record* record : records_) {
      record != nullptr ? Append(*builder, std::invoke(get, *record)) : Ok(builder->AppendNull());
    }
    return AddArray(name, Ok(builder->Finish()));
  }

  StructColumn& AddArray(const std::string& name, ArrayPtr array) {
    if (!array) return *this;
    names_.push_back(name);
    members_.push_back(std::move(array));
    return *this;
  }

  // Null if there are no members.
  ArrayPtr Finish() const {
    if (members_.empty()) return nullptr;
    arrow::TypedBufferBuilder<bool> valid;
    for (const Record* record : records_) Ok(valid.Append(record != nullptr));
    return Ok(arrow::StructArray::Make(members_, names_, Ok(valid.Finish())));
  }

 private:
  std::vector<const Record*> records_;
  std::vector<std::string> names_;
  std::vector<ArrayPtr> members_;
};

template <typename Range, typename Get>
auto Pointers(const Range& items, const Get& get) {
  std::vector<decltype(get(*items.begin()))> pointers;
  for (const auto& item : items) pointers.push_back(get(item));
  return pointers;
}

template <typename T>
std::vector<const T*> Pointers(const std::vector<T>& items) {
  return Pointers(items, [](const T& item) { return &item; });
}

ArrayPtr ScalarColumn(const TypePtr& type, const std::vector<table::ScalarPtr>& values) {
  const auto builder = Ok(arrow::MakeBuilder(type));
  for (const table::ScalarPtr& value : values) {
    Ok(value && value->is_valid ? builder->AppendScalar(*value) : builder->AppendNull());
  }
  return Ok(builder->Finish());
}

// The JSON objects in `texts` as a struct of `fields`. Whatever does not parse is NULL.
ArrayPtr ParsedColumn(const std::vector<std::string>& texts,
                      const std::vector<table::Field>& fields) {
  std::unordered_map<std::string, std::vector<std::string>> members;
  for (const table::Field& field : fields) members[field.physical_name].resize(texts.size());
  for (std::size_t row = 0; row < texts.size(); ++row) {
    for (types::JsonMember& member : types::JsonMembers(texts[row])) {
      const auto found = members.find(member.name);
      if (found == members.end() || (!member.is_string && member.text == "null")) continue;
      // The mark tells the empty string from an absent member.
      found->second[row] = member.is_string ? '"' + member.text : std::move(member.text);
    }
  }
  StructColumn<std::string> column(
      Pointers(texts, [](const std::string& text) { return text.empty() ? nullptr : &text; }));
  for (const table::Field& field : fields) {
    const std::vector<std::string>& values = members[field.physical_name];
    if (field.kind == table::Field::Kind::kStruct) {
      column.AddArray(field.physical_name, ParsedColumn(values, field.children));
      continue;
    }
    std::vector<table::ScalarPtr> scalars;
    for (const std::string_view text : values) {
      scalars.push_back(text.empty() ? nullptr
                                     : ParseValue(text.substr(text[0] == '"' ? 1 : 0), field.type));
    }
    column.AddArray(field.physical_name, ScalarColumn(field.type, scalars));
  }
  return column.Finish();
}

// The fields that have bounds, or, if `counts`, each field as the count of its NULLs.
std::vector<table::Field> StatsFields(const std::vector<table::Field>& fields, bool counts) {
  std::vector<table::Field> kept;
  for (table::Field field : fields) {
    if (field.kind == table::Field::Kind::kStruct) {
      field.children = StatsFields(field.children, counts);
    } else if (counts) {
      field.type = arrow::int64();
    } else if (field.kind != table::Field::Kind::kPrimitive ||
               field.type->id() == arrow::Type::BOOL || field.type->id() == arrow::Type::BINARY) {
      continue;
    }
    kept.push_back(std::move(field));
  }
  return kept;
}

void AddParsedColumns(StructColumn<AddFile>& column, const Definition& table) {
  StructColumn<AddFile> partition(column.records());
  std::vector<table::Field> data;
  for (std::size_t i = 0; i < table.columns().size(); ++i) {
    if (!table.IsPartitionColumn(i)) data.push_back(table.columns()[i]);
  }
  for (const std::size_t i : table.partition_columns()) {
    const table::Field& field = table.columns()[i];
    std::vector<table::ScalarPtr> values;
    for (const AddFile* file : column.records()) {
      values.push_back(file->PartitionValue(field, table.path()));
    }
    partition.AddArray(field.physical_name, ScalarColumn(field.type, values));
  }
  const auto section = [&](const char* name, bool counts) {
    return table::Field{.physical_name = name,
                        .kind = table::Field::Kind::kStruct,
                        .children = StatsFields(data, counts)};
  };
  std::vector<std::string> stats;
  for (const AddFile* file : column.records()) stats.push_back(file->stats);
  column.AddArray("partitionValues_parsed", partition.Finish());
  column.AddArray(
      "stats_parsed",
      ParsedColumn(stats, {{.physical_name = "numRecords", .type = arrow::int64()},
                           section("minValues", false),
                           section("maxValues", false),
                           section("nullCount", true),
                           {.physical_name = "tightBounds", .type = arrow::boolean()}}));
}

StructColumn<AddFile> FileColumn(std::vector<const AddFile*> files) {
  StructColumn<DeletionVector> vectors(Pointers(files, [](const AddFile* file) {
    return file->deletion_vector ? &*file->deletion_vector : nullptr;
  }));
  vectors.Add("storageType", &DeletionVector::storage_type)
      .Add("pathOrInlineDv", &DeletionVector::path_or_inline)
      .Add("offset", [](const DeletionVector& v) { return std::optional<std::int32_t>(v.offset); })
      .Add("sizeInBytes", [](const DeletionVector& v) { return static_cast<int>(v.size_bytes); })
      .Add("cardinality", &DeletionVector::cardinality);
  StructColumn<AddFile> column(std::move(files));
  column.Add("path", &AddFile::path)
      .Add("partitionValues", &AddFile::partition_values)
      .Add("size", &AddFile::size)
      .Add("dataChange", [](const AddFile&) { return false; })
      .AddArray("deletionVector", vectors.Finish())
      .Add("baseRowId", &AddFile::base_row_id)
      .Add("defaultRowCommitVersion", &AddFile::default_row_commit_version);
  return column;
}

}  // namespace

ArrayPtr AddColumn(std::span<const table::FilePtr> files, const Definition& table) {
  auto column =
      FileColumn(Pointers(files, [](const table::FilePtr& file) { return &AsDelta(*file); }));
  column.Add("modificationTime", &AddFile::modified_ms)
      .Add("tags",
           [](const AddFile& f) { return f.tags.empty() ? std::nullopt : std::optional(f.tags); })
      .Add("clusteringProvider", &AddFile::clustering_provider);
  const bool as_struct = table.Flag("delta.checkpoint.writeStatsAsStruct");
  // A file with a deletion vector must keep its row count somewhere.
  if (table.Flag("delta.checkpoint.writeStatsAsJson", true) ||
      (!as_struct && Supports(table.protocol(), "deletionVectors"))) {
    column.Add("stats", [](const AddFile& file) {
      return file.stats.empty() ? std::nullopt : std::optional<std::string_view>(file.stats);
    });
  }
  if (as_struct) AddParsedColumns(column, table);
  return column.Finish();
}

ArrayPtr RemoveColumn(std::span<const RemoveFile> removes) {
  arrow::Int64Builder times;
  arrow::BooleanBuilder extended;
  for (const RemoveFile& remove : removes) {
    Append(times, remove.deleted_ms);
    Append(extended, remove.extended);
  }
  return FileColumn(Pointers(removes, [](const RemoveFile& remove) { return remove.file.get(); }))
      .AddArray("deletionTimestamp", Ok(times.Finish()))
      .AddArray("extendedFileMetadata", Ok(extended.Finish()))
      .Finish();
}

ArrayPtr SidecarColumn(const std::vector<Sidecar>& sidecars) {
  return StructColumn<Sidecar>(Pointers(sidecars))
      .Add("path", &Sidecar::path)
      .Add("sizeInBytes", &Sidecar::size)
      .Add("modificationTime", &Sidecar::modified_ms)
      .Finish();
}

std::vector<std::pair<std::string, ArrayPtr>> StateColumns(const Snapshot& snapshot) {
  const Definition& table = AsDelta(*snapshot.definition());
  const auto listed = [](bool present, const std::vector<std::string>& features) {
    return present ? std::optional(features) : std::nullopt;
  };
  std::vector<std::pair<std::string, ArrayPtr>> columns;
  columns.emplace_back(
      "protocol",
      StructColumn<Protocol>({&table.protocol()})
          .Add("minReaderVersion", &Protocol::reader_version)
          .Add("minWriterVersion", &Protocol::writer_version)
          .Add("readerFeatures",
               [&](const Protocol& p) { return listed(p.reader_version >= 3, p.reader_features); })
          .Add("writerFeatures",
               [&](const Protocol& p) { return listed(p.writer_version >= 7, p.writer_features); })
          .Finish());
  columns.emplace_back("metaData",
                       StructColumn<Metadata>({&table.metadata()})
                           .Add("id", &Metadata::id)
                           .Add("name", &Metadata::name)
                           .Add("description", &Metadata::description)
                           .AddArray("format", StructColumn<Metadata>({&table.metadata()})
                                                   .Add("provider", &Metadata::provider)
                                                   .Add("options", &Metadata::format_options)
                                                   .Finish())
                           .Add("schemaString", &Metadata::schema_json)
                           .Add("partitionColumns", &Metadata::partition_columns)
                           .Add("configuration", &Metadata::properties)
                           .Add("createdTime", &Metadata::created_ms)
                           .Finish());
  std::vector<const table::AppVersion*> apps;
  for (const auto& [app_id, app] : snapshot.app_versions()) {
    if (app.version >= 0 || !table::IsOwnApp(app_id)) apps.push_back(&app);
  }
  columns.emplace_back("txn", StructColumn<table::AppVersion>(apps)
                                  .Add("appId", &table::AppVersion::app_id)
                                  .Add("version", &table::AppVersion::version)
                                  .Add("lastUpdated", &table::AppVersion::updated_ms)
                                  .Finish());
  std::vector<Domain> domains;
  for (const auto& [name, configuration] : snapshot.domains()) {
    domains.push_back({name, configuration});
  }
  if (!domains.empty()) {
    columns.emplace_back("domainMetadata", StructColumn<Domain>(Pointers(domains))
                                               .Add("domain", &Domain::name)
                                               .Add("configuration", &Domain::configuration)
                                               .Add("removed", &Domain::removed)
                                               .Finish());
  }
  if (table.WritesV2Checkpoints()) {
    // A V2 checkpoint may have the classic name, which lets only one writer make it.
    columns.emplace_back(
        "checkpointMetadata",
        StructColumn<Snapshot>({&snapshot}).Add("version", &Snapshot::number).Finish());
  }
  return columns;
}

}  // namespace lakekey::delta
