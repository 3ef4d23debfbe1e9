#include "iceberg/delete_files.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <libdeflate.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "format/parquet/reader.h"
#include "iceberg/data_file.h"
#include "iceberg/schema.h"
#include "keys/encoding.h"
#include "keys/hash.h"
#include "storage/remote.h"
#include "table/stored.h"
#include "types/batch.h"

namespace lakekey::iceberg {
namespace {

format::ParquetReader OpenListed(const std::string& path, const Entry& entry) {
  entry.RequireParquet();
  format::ParquetReader reader(storage::OpenKnown(path, {.size = entry.size}), path);
  if (reader.rows() != entry.records) {
    table::ThrowDamaged(path, Str("it has {}, and its manifest says {}",
                                  Counted(reader.rows(), "row"), entry.records));
  }
  return reader;
}

// Calls visit(keys, the position of the first) for each batch of a data or a delete file.
void ForEachEqualityKey(const DefinitionPtr& definition, const EntryPtr& entry,
                        const std::vector<table::Field>& columns,
                        const std::function<void(const keys::EncodedRows&, std::int64_t)>& visit) {
  const DataFile file(definition, entry, nullptr);
  const std::string path = definition->Locate(entry->path);
  const format::ParquetReader reader = OpenListed(path, *entry);
  const table::StoredColumns stored(reader, path, definition->column_mapping(), &file);
  std::vector<int> fields;
  std::vector<int> slots;
  for (const table::Field& column : columns) {
    const auto at = stored.Find(reader.schema()->fields(), column);
    if (!at && entry->content != Content::kData)
      table::ThrowDamaged(path, Str("it lacks the column {} that it deletes by", column.name));
    slots.push_back(at ? static_cast<int>(std::ranges::find(fields, *at) - fields.begin()) : -1);
    if (slots.back() == std::ssize(fields)) fields.push_back(*at);
  }
  reader.ReadAll(fields, [&](const BatchPtr& batch, std::int64_t first) {
    std::vector<ArrayPtr> leaves;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      ArrayPtr values = slots[i] < 0 ? stored.Absent(columns[i], batch->num_rows())
                                     : stored.Present(batch->column(slots[i]), columns[i]);
      while (values->type_id() == arrow::Type::STRUCT)
        values = Ok(static_cast<const arrow::StructArray&>(*values).GetFlattenedField(0));
      leaves.push_back(std::move(values));
    }
    visit(keys::EncodedRows(leaves, batch->num_rows()), first);
  });
}

}  // namespace

table::RowBitmap ReadDeletionVector(const std::string& path, const Entry& entry) {
  constexpr std::string_view kMagic = "\xD1\xD3\x39\x64";
  constexpr std::int64_t kWord = 4;
  const std::int64_t offset = entry.content_offset.value_or(0);
  const std::int64_t size = entry.content_size.value_or(0);
  const auto file = storage::OpenKnown(path, {.size = entry.size});
  if (size < 3 * kWord || size > INT32_MAX || size > file->size() - offset)
    table::ThrowDamaged(path, "it has no deletion vector where its manifest says");
  std::string blob(size, '\0');
  file->ReadAt(offset, blob.size(), blob.data());
  const std::string_view framed = blob;
  const std::string_view body = framed.substr(kWord, size - (2 * kWord));
  if (ReadBigEndian(framed.substr(0, kWord)) != body.size() || !body.starts_with(kMagic))
    table::ThrowDamaged(path, "it has no deletion vector where its manifest says");
  if (ReadBigEndian(framed.substr(size - kWord)) != libdeflate_crc32(0, body.data(), body.size()))
    table::ThrowDamaged(path, "a deletion vector fails its checksum");
  auto deleted = table::RowBitmap::Deserialize(body.substr(kMagic.size()));
  if (!deleted) table::ThrowDamaged(path, "a deletion vector's bitmap is malformed");
  if (deleted->size() != entry.records) {
    table::ThrowDamaged(path, Str("a vector deletes {}, and its manifest says {}",
                                  Counted(deleted->size(), "row"), entry.records));
  }
  return *std::move(deleted);
}

PositionDeletes::RowsByPath PositionDeletes::Read(const std::string& path) const {
  const format::ParquetReader reader = OpenListed(path, *entry_);
  const table::StoredColumns stored(reader, path, table::ColumnMapping::kIdOrAlias);
  const table::Field file_path{
      .name = "file_path", .id = kDeletePathId, .type = arrow::utf8(), .aliases = {"file_path"}};
  const table::Field pos{
      .name = "pos", .id = kDeletePositionId, .type = arrow::int64(), .aliases = {"pos"}};
  std::vector<int> fields;
  for (const table::Field* field : {&file_path, &pos}) {
    const auto at = stored.Find(reader.schema()->fields(), *field);
    if (!at) table::ThrowDamaged(path, Str("it lacks the column {}", field->name));
    fields.push_back(*at);
  }
  RowsByPath rows;
  reader.ReadAll(fields, [&](const BatchPtr& batch, std::int64_t /*first*/) {
    const ArrayPtr paths = stored.Present(batch->column(0), file_path);
    const arrow::Int64Array positions(types::Decode(stored.Present(batch->column(1), pos))->data());
    if (paths->null_count() + positions.null_count() > 0)
      table::ThrowDamaged(path, "it has a NULL");
    const auto* encoded = dynamic_cast<const arrow::DictionaryArray*>(paths.get());
    const arrow::StringArray texts((encoded != nullptr ? encoded->dictionary() : paths)->data());
    const auto index_at = [&](std::int64_t row) {
      return encoded != nullptr ? encoded->GetValueIndex(row) : row;
    };
    for (std::int64_t begin = 0, end = 0; begin < paths->length(); begin = end) {
      const std::int64_t index = index_at(begin);
      const std::string_view target = texts.GetView(index);
      while (end < paths->length() &&
             (index_at(end) == index || texts.GetView(index_at(end)) == target)) {
        ++end;
      }
      rows[std::string(target)].Add({positions.raw_values() + begin, positions.raw_values() + end});
    }
  });
  return rows;
}

table::RowBitmap PositionDeletes::RowsOf(const Definition& table, const Entry& data) const {
  const std::string path = table.Locate(entry_->path);
  table::RowBitmap deleted;
  if (entry_->IsVector()) {
    deleted = ReadDeletionVector(path, *entry_);
  } else if (entry_->OnlyDataFile()) {
    RowsByPath rows = Read(path);
    // Its bounds may be the cut ends of several paths, but a reference is certain.
    if (entry_->referenced_data_file && rows.size() > rows.count(data.path))
      table::ThrowDamaged(path, "it is for another data file than its manifest says");
    deleted = std::move(rows[data.path]);
  } else {
    const std::scoped_lock lock(mutex_);
    if (!rows_) rows_ = Read(path);
    if (const auto found = rows_->find(data.path); found != rows_->end()) deleted = found->second;
  }
  if (!deleted.AllBelow(data.records))
    table::ThrowDamaged(path, Str("it deletes a row beyond the {} of {}", data.records, data.path));
  return deleted;
}

struct EqualityDeletes::Index {
  struct Hash {
    using is_avalanching = std::true_type;  // NOLINT(readability-identifier-naming)
    std::size_t operator()(std::string_view key) const { return keys::HashBytes(key); }
  };

  std::deque<keys::EncodedRows> batches;
  /// The highest sequence number that deletes each key of those batches.
  boost::unordered_flat_map<std::string_view, std::int64_t, Hash> latest;
};

EqualityDeletes::EqualityDeletes(DefinitionPtr definition, const Entry& first)
    : definition_(std::move(definition)) {
  for (const std::int32_t id : first.equality_ids) {
    auto column = definition_->ColumnWith(id);
    if (!column || LeafOf(*column).kind != table::Field::Kind::kPrimitive) {
      table::ThrowDamaged(definition_->metadata().file,
                          Str("it has no plain column {}, by which {} deletes", id, first.path));
    }
    columns_.push_back(*std::move(column));
  }
}

EqualityDeletes::~EqualityDeletes() = default;

const EqualityDeletes::Index& EqualityDeletes::LoadIndex() const {
  const std::scoped_lock lock(mutex_);
  if (index_) return *index_;
  auto index = std::make_unique<Index>();
  for (const EntryPtr& file : files_) {
    ForEachEqualityKey(definition_, file, columns_, [&](const keys::EncodedRows& batch, auto) {
      const keys::EncodedRows& kept = index->batches.emplace_back(batch);
      for (std::size_t row = 0; row < kept.size(); ++row) {
        std::int64_t& latest = index->latest.try_emplace(kept[row], INT64_MIN).first->second;
        latest = std::max(latest, file->sequence_number);
      }
    });
  }
  index_ = std::move(index);
  return *index_;
}

table::RowBitmap EqualityDeletes::RowsOf(const EntryPtr& data, std::int64_t after) const {
  const auto& latest = LoadIndex().latest;
  table::RowBitmap deleted;
  std::vector<std::int64_t> positions;
  ForEachEqualityKey(definition_, data, columns_, [&](const keys::EncodedRows& batch, auto first) {
    positions.clear();
    for (std::size_t row = 0; row < batch.size(); ++row) {
      const auto found = latest.find(batch[row]);
      if (found != latest.end() && found->second > after)
        positions.push_back(first + static_cast<std::int64_t>(row));
    }
    deleted.Add(positions);
  });
  return deleted;
}

const table::Field& LeafOf(const table::Field& column) {
  const table::Field* field = &column;
  while (field->kind == table::Field::Kind::kStruct && field->children.size() == 1)
    field = &field->children.front();
  return *field;
}

}  // namespace lakekey::iceberg
