#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <array>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "delta/checkpoint.h"
#include "delta/log.h"
#include "delta/values.h"
#include "format/parquet/reader.h"
#include "storage/names.h"
#include "storage/remote.h"
#include "types/convert.h"
#include "types/text/json.h"
#include "types/text/json_object.h"

namespace lakekey::delta {
namespace {

using arrow::Type;

// A row of a small action as JSON, so that one parser serves commits and checkpoints.
std::string RowJson(const arrow::Array& array, std::int64_t row, std::string_view file) {
  if (array.IsNull(row)) return "null";
  std::string json;
  if (array.type_id() == Type::STRUCT) {
    const auto& record = static_cast<const arrow::StructArray&>(array);
    for (int i = 0; i < record.num_fields(); ++i) {
      const std::string& name = record.type()->field(i)->name();
      if (types::IsUtf8(name))
        types::AddJsonMember(json, name, RowJson(*record.field(i), row, file));
    }
    return json.empty() ? "{}" : json;
  }
  if (array.type_id() == Type::MAP || array.type_id() == Type::LIST) {
    const ArrayPtr items = static_cast<const arrow::ListArray&>(array).value_slice(row);
    std::vector<std::string> texts;
    for (std::int64_t i = 0; i < items->length(); ++i) {
      if (array.type_id() == Type::LIST) {
        texts.push_back(RowJson(*items, i, file));
        continue;
      }
      const auto& entries = static_cast<const arrow::StructArray&>(*items);
      texts.push_back(RowJson(*entries.field(0), i, file) + ":" +
                      RowJson(*entries.field(1), i, file));
    }
    return array.type_id() == Type::LIST ? Str("[{}]", Join(texts)) : Str("{{{}}}", Join(texts));
  }
  const table::ScalarPtr value = Ok(array.GetScalar(row), file);
  if (const auto* text = dynamic_cast<const arrow::BaseBinaryScalar*>(value.get())) {
    if (!types::IsUtf8(text->view())) table::ThrowDamaged(file, "it holds text that is not UTF-8");
    return types::JsonString(text->view());
  }
  return arrow::is_integer(array.type_id()) || array.type_id() == Type::BOOL ? value->ToString()
                                                                             : "null";
}

// One member of stats_parsed as JSON. Without a `bound`, the leaves are counts.
std::string StatsJson(const ArrayPtr& array, std::int64_t row,
                      const std::vector<table::Field>& fields, std::optional<Bound> bound) {
  std::string json;
  if (!array || array->type_id() != Type::STRUCT || array->IsNull(row)) return json;
  const auto& record = static_cast<const arrow::StructArray&>(*array);
  for (const table::Field& field : fields) {
    const ArrayPtr child = record.GetFieldByName(field.physical_name);
    if (!child || child->IsNull(row)) continue;
    if (field.kind == table::Field::Kind::kStruct) {
      types::AddJsonMember(json, field.physical_name, StatsJson(child, row, field.children, bound));
    } else if (!bound || field.kind == table::Field::Kind::kPrimitive) {
      types::AddJsonMember(
          json, field.physical_name,
          BoundJson(*Ok(child->GetScalar(row)), *field.type, bound.value_or(Bound::kLower)));
    }
  }
  return json;
}

// The members of a struct column. One that the checkpoint lacks reads as NULL.
class Members {
 public:
  Members(ArrayPtr array, std::string_view file) : array_(std::move(array)), file_(file) {
    if (array_ && array_->type_id() == Type::NA) array_ = nullptr;
    if (array_ && array_->type_id() != Type::STRUCT)
      table::ThrowDamaged(file, "an action is no struct");
  }

  bool Has(std::int64_t row) const { return array_ && array_->IsValid(row); }

  ArrayPtr Find(const std::string& name) const {
    return array_ ? static_cast<const arrow::StructArray&>(*array_).GetFieldByName(name) : nullptr;
  }

  template <typename Array>
  std::shared_ptr<Array> Get(const std::string& name, const TypePtr& type) const {
    ArrayPtr member = Find(name);
    if (!member || member->null_count() == member->length()) return nullptr;
    try {
      if (!member->type()->Equals(type)) member = types::Convert(member, type);
    } catch (const Error&) {
      member = nullptr;
    }
    if (!member || member->type_id() != type->id()) {
      table::ThrowDamaged(file_, Str("its column {} has the wrong type", name));
    }
    return std::static_pointer_cast<Array>(member);
  }

  auto Texts(const std::string& name) const { return Get<arrow::StringArray>(name, arrow::utf8()); }
  auto Numbers(const std::string& name) const {
    return Get<arrow::Int64Array>(name, arrow::int64());
  }
  auto Flags(const std::string& name) const {
    return Get<arrow::BooleanArray>(name, arrow::boolean());
  }
  auto Maps(const std::string& name) const {
    return Get<arrow::MapArray>(name, arrow::map(arrow::utf8(), arrow::utf8()));
  }

 private:
  ArrayPtr array_;
  std::string_view file_;
};

template <typename Array>
auto At(const std::shared_ptr<Array>& array, std::int64_t row) {
  return array && array->IsValid(row) ? std::optional(array->GetView(row)) : std::nullopt;
}

NullableMap MapAt(const std::shared_ptr<arrow::MapArray>& maps, std::int64_t row) {
  NullableMap map;
  if (!maps || maps->IsNull(row)) return map;
  const auto& keys = static_cast<const arrow::StringArray&>(*maps->keys());
  const auto& items = static_cast<const arrow::StringArray&>(*maps->items());
  map.reserve(maps->value_length(row));
  for (std::int64_t i = maps->value_offset(row); i < maps->value_offset(row + 1); ++i) {
    map.emplace_back(keys.GetView(i), std::nullopt);
    if (items.IsValid(i)) map.back().second = items.GetView(i);
  }
  return map;
}

// The columns of add or remove actions.
class FileColumns {
 public:
  FileColumns(const ArrayPtr& array, std::string_view file) : file_(file), action_(array, file) {}

  std::shared_ptr<AddFile> File(std::int64_t row) const {
    auto file = std::make_shared<AddFile>();
    file->path = Required(At(path_, row), "path");
    file->partition_values = MapAt(partition_values_, row);
    file->size = At(size_, row).value_or(0);
    file->modified_ms = At(modified_, row).value_or(0);
    file->data_change = false;
    file->stats = At(stats_, row).value_or("");
    file->tags = MapAt(tags_, row);
    file->base_row_id = At(base_row_id_, row);
    file->default_row_commit_version = At(row_version_, row);
    file->clustering_provider = At(clustering_, row);
    if (vector_.Has(row)) {
      file->deletion_vector = {
          .storage_type = std::string(Required(At(vector_type_, row), "storageType")),
          .path_or_inline = std::string(Required(At(vector_path_, row), "pathOrInlineDv")),
          .offset = At(vector_offset_, row),
          .size_bytes = Required(At(vector_size_, row), "sizeInBytes"),
          .cardinality = Required(At(vector_count_, row), "cardinality")};
    }
    return file;
  }

  AddFilePtr Add(std::int64_t row, const std::vector<table::Field>& columns) const {
    auto file = File(row);
    if (!file->stats.empty() || !parsed_.Has(row)) return file;
    std::string& stats = file->stats;
    if (const auto rows = At(rows_, row))
      types::AddJsonMember(stats, "numRecords", Str("{}", *rows));
    types::AddJsonMember(stats, "minValues",
                         StatsJson(parsed_.Find("minValues"), row, columns, Bound::kLower));
    types::AddJsonMember(stats, "maxValues",
                         StatsJson(parsed_.Find("maxValues"), row, columns, Bound::kUpper));
    types::AddJsonMember(stats, "nullCount",
                         StatsJson(parsed_.Find("nullCount"), row, columns, {}));
    if (const auto tight = At(tight_, row))
      types::AddJsonMember(stats, "tightBounds", Str("{}", *tight));
    return file;
  }

  RemoveFile Remove(std::int64_t row) const {
    return {.file = File(row),
            .deleted_ms = At(deleted_, row).value_or(0),
            .data_change = false,
            .extended = At(extended_, row).value_or(false)};
  }

 private:
  using Texts = std::shared_ptr<arrow::StringArray>;
  using Numbers = std::shared_ptr<arrow::Int64Array>;
  using Flags = std::shared_ptr<arrow::BooleanArray>;
  using Maps = std::shared_ptr<arrow::MapArray>;

  template <typename T>
  T Required(const std::optional<T>& value, std::string_view name) const {
    if (!value) table::ThrowDamaged(file_, Str("a file action has no {}", name));
    return *value;
  }

  std::string_view file_;
  Members action_;
  Texts path_ = action_.Texts("path");
  Maps partition_values_ = action_.Maps("partitionValues");
  Numbers size_ = action_.Numbers("size");
  Numbers modified_ = action_.Numbers("modificationTime");
  Texts stats_ = action_.Texts("stats");
  Maps tags_ = action_.Maps("tags");
  Numbers base_row_id_ = action_.Numbers("baseRowId");
  Numbers row_version_ = action_.Numbers("defaultRowCommitVersion");
  Texts clustering_ = action_.Texts("clusteringProvider");
  Numbers deleted_ = action_.Numbers("deletionTimestamp");
  Flags extended_ = action_.Flags("extendedFileMetadata");
  Members vector_{action_.Find("deletionVector"), file_};
  Texts vector_type_ = vector_.Texts("storageType");
  Texts vector_path_ = vector_.Texts("pathOrInlineDv");
  Numbers vector_offset_ = vector_.Numbers("offset");
  Numbers vector_size_ = vector_.Numbers("sizeInBytes");
  Numbers vector_count_ = vector_.Numbers("cardinality");
  Members parsed_{action_.Find("stats_parsed"), file_};
  Numbers rows_ = parsed_.Numbers("numRecords");
  Flags tight_ = parsed_.Flags("tightBounds");
};

void ReadState(const format::ParquetReader& reader, const std::string& path, Actions& state) {
  std::vector<int> fields;
  for (const char* kind :
       {"protocol", "metaData", "txn", "domainMetadata", "sidecar", "checkpointMetadata"}) {
    const int field = reader.schema()->GetFieldIndex(kind);
    if (field >= 0) fields.push_back(field);
  }
  reader.ReadAll(fields, [&](const BatchPtr& batch, RowId /*first*/) {
    for (int i = 0; i < batch->num_columns(); ++i) {
      const ArrayPtr column = batch->column(i);
      std::int64_t left = column->length() - column->null_count();
      for (std::int64_t row = 0; left > 0 && row < column->length(); ++row) {
        if (column->IsNull(row)) continue;
        --left;
        std::string line;
        types::AddJsonMember(line, batch->column_name(i), RowJson(*column, row, path));
        ParseActions(line, path, state);
      }
    }
  });
}

}  // namespace

CheckpointReader::CheckpointReader(std::string table, Version version,
                                   std::vector<std::string> paths)
    : table_(std::move(table)) {
  for (const std::string& path : paths) {
    if (path.ends_with(".json")) {
      ParseActions(storage::For(path).ReadAll(path), path, state_);
      continue;
    }
    const auto reader = std::make_shared<format::ParquetReader>(path);
    ReadState(*reader, path, state_);
    if (!first_) first_ = reader;
    parquet_paths_.push_back(path);
  }
  if (!state_.protocol || !state_.metadata) {
    table::ThrowDamaged(paths.front(), "it lacks the protocol or the metadata");
  }
  if (state_.checkpoint_version.value_or(version) != version) {
    table::ThrowDamaged(paths.front(), "it is the checkpoint of another version");
  }
  for (const Sidecar& sidecar : state_.sidecars) {
    parquet_paths_.push_back(ResolvePath(LogPath(table_, kSidecarFolder), sidecar.path));
    // A catalog vouches only for what is in the table's location.
    if (storage::IsName(table_) &&
        !parquet_paths_.back().starts_with(storage::JoinPath(table_, "")))
      table::ThrowDamaged(paths.front(), "it names a sidecar outside the table");
  }
}

template <typename Visit>
void CheckpointReader::ForEachFileAction(const std::string& kind, const Visit& visit) const {
  const std::size_t first_sidecar = parquet_paths_.size() - state_.sidecars.size();
  std::vector<std::size_t> wanted;
  for (std::size_t i = 0; i < parquet_paths_.size(); ++i) {
    if (kind == "add" || i < first_sidecar ||
        !state_.sidecars[i - first_sidecar].path.starts_with(kAddsSidecarPrefix))
      wanted.push_back(i);
  }
  // An object store is asked for the next few sidecars while one is decoded.
  constexpr std::size_t kSidecarsAhead = 16;
  std::vector<std::shared_ptr<storage::InputFile>> fetched(parquet_paths_.size());
  const auto fetch = [&](std::size_t i) {
    const std::int64_t size = i < first_sidecar ? 0 : state_.sidecars[i - first_sidecar].size;
    if (size == 0 || fetched[i] || !storage::InObjectStore(parquet_paths_[i])) return;
    fetched[i] = storage::OpenKnown(parquet_paths_[i], {.size = size});
    storage::PrefetchTail(*fetched[i], 1 << 20);
  };
  for (std::span left(wanted); !left.empty(); left = left.subspan(1)) {
    std::ranges::for_each(left.first(std::min(kSidecarsAhead, left.size())), fetch);
    const std::size_t i = left.front();
    const std::string& path = parquet_paths_[i];
    const auto reader = first_ && i == 0 ? first_
                        : fetched[i]
                            ? std::make_shared<format::ParquetReader>(std::move(fetched[i]), path)
                            : std::make_shared<format::ParquetReader>(path);
    const std::array field = {reader->schema()->GetFieldIndex(kind)};
    if (field[0] < 0) continue;
    reader->ReadAll(field, [&](const BatchPtr& batch, RowId /*first*/) {
      const ArrayPtr actions = batch->column(0);
      if (actions->null_count() == actions->length()) return;
      const FileColumns columns(actions, path);
      for (std::int64_t row = 0; row < actions->length(); ++row) {
        if (actions->IsValid(row)) visit(columns, row);
      }
    });
  }
}

std::vector<table::FilePtr> CheckpointReader::ReadAdds(
    const std::vector<table::Field>& columns) const {
  std::vector<table::FilePtr> adds(state_.adds.begin(), state_.adds.end());
  ForEachFileAction("add", [&](const FileColumns& files, std::int64_t row) {
    adds.push_back(files.Add(row, columns));
  });
  return adds;
}

std::vector<RemoveFile> CheckpointReader::ReadRemoves() const {
  std::vector<RemoveFile> removes = state_.removes;
  ForEachFileAction("remove", [&](const FileColumns& files, std::int64_t row) {
    removes.push_back(files.Remove(row));
  });
  return removes;
}

}  // namespace lakekey::delta
