// How Iceberg records a table's files.

#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>

#include <cmath>
#include <limits>

#include "base/arrow_status.h"
#include "base/packing.h"
#include "base/ranges.h"
#include "base/text.h"
#include "iceberg/data_file.h"
#include "iceberg/delete_writer.h"
#include "iceberg/folders.h"
#include "iceberg/metrics.h"
#include "iceberg/partitioning.h"
#include "iceberg/schema.h"
#include "iceberg/schema_writer.h"
#include "iceberg/settings.h"
#include "storage/storage.h"

namespace lakekey::iceberg {
namespace {

// No folder is named after a partition, so its texts need only give the values back. The first is
// the spec's id, and a table without partitions has none.
std::string PackValue(const Value& value) {
  std::string text(1, static_cast<char>(value.index()));
  if (const auto* number = std::get_if<std::int64_t>(&value)) Pack(text, *number);
  if (const auto* real = std::get_if<double>(&value))
    Pack(text, std::isnan(*real) ? std::numeric_limits<double>::quiet_NaN() : *real);
  if (const auto* bytes = std::get_if<std::string>(&value)) text += *bytes;
  return text;
}

Value UnpackValue(const std::string& text) {
  if (text[0] == 0) return {};
  if (text[0] == 1) return Load<std::int64_t>(&text[1]);
  return text[0] == 2 ? Value(Load<double>(&text[1])) : Value(text.substr(1));
}

table::Partition PackPartition(std::int32_t spec_id, const std::vector<Value>& values) {
  table::Partition partition = {{"", std::to_string(spec_id)}};
  for (const Value& value : values) partition.emplace_back("", PackValue(value));
  return partition;
}

void NameAsStored(table::Field& field, const std::map<std::int64_t, std::int64_t>& new_ids) {
  if (!field.name.empty()) field.physical_name = field.name;
  if (field.id && new_ids.contains(*field.id)) field.id = new_ids.at(*field.id);
  for (table::Field& child : field.children) NameAsStored(child, new_ids);
}

class ManifestCodec final : public table::FileCodec {
 public:
  explicit ManifestCodec(const Definition& table)
      : table_(table), new_ids_(PendingIds(table.schema_record())) {}

  table::FileLayout Layout() const override {
    const std::string codec = Lower(table_.Property(kCompressionProperty).value_or(""));
    const bool is_known = Contains(std::array{"zstd", "gzip", "uncompressed"}, codec);
    return {.row_id_column = "_row_id",
            .row_version_column = "_last_updated_sequence_number",
            .row_id_field = kRowIdId,
            .row_version_field = kRowSequenceId,
            .data_folder = ReplaceAll(NameOf(table_, Folder::kData), "%", "%25") + "/",
            .compression = is_known ? codec : "snappy"};
  }

  FieldPtr StoredField(const table::Field& column) const override {
    return table::ToStored(AsStored(column))->WithNullable(column.nullable);
  }

  std::vector<ArrayPtr> TransformedColumns(const arrow::RecordBatch& batch) const override {
    std::vector<ArrayPtr> columns;
    for (const PartitionField& field : table_.spec().fields) {
      if (field.transform.kind == Transform::Kind::kVoid) continue;
      const ArrayPtr values = SourceValues(table_, field, batch);
      const arrow::DataType& type = *values->type();
      if (field.transform.kind == Transform::Kind::kIdentity && !arrow::is_floating(type.id()) &&
          type.id() != arrow::Type::EXTENSION) {
        columns.push_back(values);
        continue;
      }
      arrow::BinaryBuilder transformed;
      for (std::int64_t row = 0; row < values->length(); ++row)
        Ok(transformed.Append(PackValue(field.transform.Apply(ValueAt(*values, row), type))));
      columns.push_back(Ok(transformed.Finish()));
    }
    return columns;
  }

  table::Partition PartitionOf(const arrow::RecordBatch& batch, std::int64_t row) const override {
    const BatchPtr one = batch.Slice(row, 1);
    return PackPartition(table_.spec().id, Map(table_.spec().fields, [&](const auto& field) {
                           if (field.transform.kind == Transform::Kind::kVoid) return Value();
                           const ArrayPtr values = SourceValues(table_, field, *one);
                           return field.transform.Apply(ValueAt(*values, 0), *values->type());
                         }));
  }

  table::Partition PartitionOf(const table::DataFile& file) const override {
    const Entry& entry = *AsIceberg(file).entry();
    return PackPartition(entry.spec_id, entry.partition);
  }

  table::FilePtr Record(const table::NewFile& file,
                        const parquet::FileMetaData& footer) const override {
    auto entry = std::make_shared<Entry>();
    entry->sequence_number = -1;
    entry->path = UriIn(table_, Folder::kData, file.uri.substr(file.uri.rfind('/') + 1));
    entry->size = file.size;
    entry->spec_id =
        file.partition.empty() ? table_.spec().id : std::stoi(*file.partition[0].second);
    entry->partition.resize(table_.metadata().Spec(entry->spec_id).fields.size());
    for (std::size_t i = 1; i < file.partition.size(); ++i)
      entry->partition[i - 1] = UnpackValue(*file.partition[i].second);
    RecordMetrics(table_, Map(table_.columns(), [&](const auto& each) { return AsStored(each); }),
                  footer, *entry);
    return MakeDataFile(table_.shared_from_this(), std::move(entry));
  }

  std::vector<table::FilePtr> WriteDeletes(std::span<const table::FileDeletes> files,
                                           table::Staging& staging) const override {
    return WriteDeleteFiles(table_, files, staging);
  }

  std::string Encode(std::span<const table::FilePtr> files, Detail detail) const override {
    return EncodeFiles(files, detail);
  }

  std::vector<table::FilePtr> Decode(std::string_view bytes,
                                     std::string_view origin) const override {
    return DecodeFiles(table_.shared_from_this(), bytes, origin);
  }

  table::EntryKind Classify(const storage::Entry& entry) const override {
    using enum table::EntryKind;
    const std::string& name = entry.name;
    if (name.starts_with('.') || (name.starts_with('_') && !Contains(name, "="))) return kForeign;
    if (entry.is_folder) return name == "metadata" ? kMetadata : kFolder;
    if (name.ends_with(".parquet")) return kDataFile;
    return name.ends_with(".puffin") ? kDeleteFile : kForeign;
  }

 private:
  table::Field AsStored(table::Field column) const {
    NameAsStored(column, new_ids_);
    return column;
  }

  const Definition& table_;
  std::map<std::int64_t, std::int64_t> new_ids_;
};

}  // namespace

std::unique_ptr<table::FileCodec> Definition::NewFileCodec() const {
  return std::make_unique<ManifestCodec>(*this);
}

}  // namespace lakekey::iceberg
