// How Delta records a table's files: partitions, statistics and deletion vectors.

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "delta/deletion_vector.h"
#include "delta/protocol.h"
#include "delta/statistics.h"
#include "delta/values.h"
#include "storage/storage.h"
#include "table/staging.h"

namespace lakekey::delta {
namespace {

constexpr std::string_view kChangeFolder = "_change_data";

// Without its bounds, tags and row ids.
AddFilePtr Stripped(const AddFile& file) {
  auto stripped = std::make_shared<AddFile>();
  stripped->path = file.path;
  stripped->partition_values = file.partition_values;
  stripped->size = file.size;
  stripped->modified_ms = file.modified_ms;
  stripped->deletion_vector = file.deletion_vector;
  if (const auto rows = file.RecordedRows()) stripped->stats = Str("{{\"numRecords\":{}}}", *rows);
  return stripped;
}

// A copy of clustered files is as clustered as they were. Spark's tags say which it made together.
void KeepClustering(const std::vector<table::FilePtr>& originals, AddFile& copy) {
  if (originals.empty()) return;
  copy.clustering_provider = AsDelta(*originals.front()).clustering_provider;
  if (copy.clustering_provider) copy.tags = AsDelta(*originals.front()).tags;
  for (const table::FilePtr& file : originals) {
    const AddFile& original = AsDelta(*file);
    if (original.clustering_provider != copy.clustering_provider) copy.clustering_provider.reset();
    std::erase_if(copy.tags, [&](const auto& tag) {
      return !tag.first.starts_with("ZCUBE_") || !Contains(original.tags, tag);
    });
  }
}

class FileCodec final : public table::FileCodec {
 public:
  explicit FileCodec(const Definition& table) : table_(table) {}

  table::FileLayout Layout() const override {
    return {.stores_partition_columns = table_.IsIcebergCompatible() ||
                                        Supports(table_.protocol(), "materializePartitionColumns"),
            .row_id_column = table_.Property(kRowIdProperty).value_or(""),
            .row_version_column = table_.Property(kRowVersionProperty).value_or(""),
            .change_type_column = "_change_type",
            .change_folder = storage::JoinPath(kChangeFolder, ""),
            .compression = table_.Compression()};
  }

  table::Partition PartitionOf(const arrow::RecordBatch& batch, std::int64_t row) const override {
    table::Partition partition;
    for (const std::size_t i : table_.partition_columns()) {
      const table::Field& column = table_.columns()[i];
      const table::ScalarPtr value = Ok(batch.column(static_cast<int>(i))->GetScalar(row));
      partition.emplace_back(column.physical_name,
                             value->is_valid ? PartitionText(*value) : std::nullopt);
      if (!value->is_valid || partition.back().second) continue;
      throw Error(ErrorKind::kViolation,
                  Str("a value of {} cannot name a partition of {}: Delta would not read it back",
                      column.name, table_.path()),
                  "replace empty text, bytes that are not UTF-8 and years outside 1 to 9999");
    }
    return partition;
  }

  table::Partition PartitionOf(const table::DataFile& file) const override {
    return CanonicalPartition(table_, AsDelta(file));
  }

  table::FilePtr Record(const table::NewFile& file,
                        const parquet::FileMetaData& footer) const override {
    auto added = std::make_shared<AddFile>();
    added->path = file.uri;
    added->partition_values = file.partition;
    added->size = file.size;
    added->modified_ms = file.modified_ms;
    added->stats = FileStatistics(table_, *file.stored_schema, footer);
    KeepClustering(file.copy_of, *added);
    return added;
  }

  std::vector<table::FilePtr> WriteDeletes(std::span<const table::FileDeletes> files,
                                           table::Staging& staging) const override {
    DeletionVectorFile vectors;
    std::vector<table::FilePtr> records;
    for (const auto& [file, file_rows, deleted] : files) {
      auto marked = std::make_shared<AddFile>(AsDelta(*file));
      marked->deletion_vector = vectors.Add(*deleted);
      marked->stats = LooseStatistics(marked->stats, file_rows);
      records.push_back(std::move(marked));
    }
    const auto output = staging.CreateUnsynced(vectors.name());
    output->Write(vectors.bytes());
    output->Close();
    staging.AddBytes(std::ssize(vectors.bytes()));
    return records;
  }

  std::string Encode(std::span<const table::FilePtr> files, Detail detail) const override {
    Actions actions;
    for (const table::FilePtr& file : files)
      actions.adds.push_back(detail == Detail::kAll ? AsDelta(file) : Stripped(AsDelta(*file)));
    return FormatCommit(actions);
  }

  std::vector<table::FilePtr> Decode(std::string_view bytes,
                                     std::string_view origin) const override {
    Actions actions;
    ParseActions(bytes, origin, actions);
    return {actions.adds.begin(), actions.adds.end()};
  }

  table::EntryKind Classify(const storage::Entry& entry) const override {
    using enum table::EntryKind;
    const std::string& name = entry.name;
    if (name == kLogFolder) return kMetadata;
    const bool holds_data =
        entry.is_folder && (name == kChangeFolder || name.find('=') < name.size());
    if (name.starts_with('.') || (name.starts_with('_') && !holds_data)) return kForeign;
    if (entry.is_folder) return kFolder;
    if (name.ends_with(".parquet")) return kDataFile;
    return name.starts_with("deletion_vector_") && name.ends_with(".bin") ? kDeleteFile : kForeign;
  }

 private:
  const Definition& table_;
};

}  // namespace

std::unique_ptr<table::FileCodec> Definition::NewFileCodec() const {
  return std::make_unique<FileCodec>(*this);
}

}  // namespace lakekey::delta
