#include "iceberg/delete_files.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <libdeflate.h>

#include <algorithm>
#include <atomic>
#include <boost/unordered/unordered_flat_map.hpp>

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

// The keys of equality deletes that are kept have one share of memory, and those of a pass another.
std::atomic<std::int64_t> key_share_bytes = 128 << 20;
std::atomic<std::int64_t> held_key_bytes = 0;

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

// The highest sequence number that deletes each key, for the keys of a range of slices.
class EqualityDeletes::Index {
 public:
  static constexpr std::uint32_t kSlices = 1U << 24U;

  Index(std::uint32_t begin, std::uint32_t end) : begin_(begin), end_(end) {}

  std::uint32_t end() const { return end_; }
  std::int64_t bytes() const { return bytes_; }

  void Add(std::string_view key, std::int64_t sequence_number) {
    if (!Covers(key)) return;
    const auto [known, is_new] = latest_.try_emplace(std::string(key), sequence_number);
    known->second = std::max(known->second, sequence_number);
    if (is_new) bytes_ += BytesFor(key);
  }

  bool Deletes(std::string_view key, std::int64_t after) const {
    if (!Covers(key)) return false;
    const auto found = latest_.find(key);
    return found != latest_.end() && found->second > after;
  }

  // Gives up the upper half of the range until the rest fits.
  void ShrinkTo(std::int64_t most_bytes) {
    while (bytes_ > most_bytes && end_ - begin_ > 1) {
      end_ = begin_ + ((end_ - begin_) / 2);
      boost::unordered::erase_if(latest_, [&](const auto& item) {
        if (Covers(item.first)) return false;
        bytes_ -= BytesFor(item.first);
        return true;
      });
    }
  }

 private:
  struct Hash {
    using is_avalanching = std::true_type;  // NOLINT(readability-identifier-naming)
    using is_transparent = void;            // NOLINT(readability-identifier-naming)
    std::size_t operator()(std::string_view key) const { return keys::HashBytes(key); }
  };

  // A slot takes 40 bytes, and there are three for each key while the map grows.
  static std::int64_t BytesFor(std::string_view key) { return 128 + std::ssize(key); }

  // The map uses the highest and the lowest bits of the hash.
  bool Covers(std::string_view key) const {
    if (end_ - begin_ == kSlices) return true;
    const std::uint64_t slice = (keys::HashBytes(key) >> 8U) % kSlices;
    return slice >= begin_ && slice < end_;
  }

  std::uint32_t begin_;
  std::uint32_t end_;
  std::int64_t bytes_ = 0;
  boost::unordered_flat_map<std::string, std::int64_t, Hash, std::equal_to<>> latest_;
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

std::shared_ptr<const EqualityDeletes::Index> EqualityDeletes::TryToLoad() const {
  const std::shared_ptr<Index> index(new Index(0, Index::kSlices), [](const Index* gone) {
    held_key_bytes -= gone->bytes();
    delete gone;
  });
  bool fits = true;
  for (const EntryPtr& file : files_) {
    ForEachEqualityKey(definition_, file, columns_, [&](const keys::EncodedRows& batch, auto) {
      if (!fits) return;
      const std::int64_t before = index->bytes();
      for (std::size_t row = 0; row < batch.size(); ++row)
        index->Add(batch[row], file->sequence_number);
      fits = (held_key_bytes += index->bytes() - before) <= key_share_bytes;
    });
    if (!fits) return nullptr;
  }
  return index;
}

// Each pass reads the key columns of all delete and data files, for as many keys as fit.
void EqualityDeletes::ResolveInPasses() const {
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  std::map<EntryPtr, table::RowBitmap> resolved;
  for (std::uint32_t begin = 0, width = Index::kSlices; begin < Index::kSlices; begin += width) {
    Index index(begin, std::min(begin + width, Index::kSlices));
    for (const EntryPtr& file : files_) {
      ForEachEqualityKey(definition_, file, columns_, [&](const keys::EncodedRows& batch, auto) {
        for (std::size_t row = 0; row < batch.size(); ++row) {
          index.Add(batch[row], file->sequence_number);
          index.ShrinkTo(key_share_bytes);
        }
      });
    }
    for (const auto& [data, after] : targets_) resolved[data].AddAll(Probe(index, data));
    width = index.end() - begin;
  }
  resolved_ = std::move(resolved);
}

table::RowBitmap EqualityDeletes::Probe(const Index& index, const EntryPtr& data) const {
  const std::int64_t after = targets_.at(data);
  table::RowBitmap deleted;
  std::vector<std::int64_t> positions;
  ForEachEqualityKey(definition_, data, columns_, [&](const keys::EncodedRows& batch, auto first) {
    positions.clear();
    for (std::size_t row = 0; row < batch.size(); ++row) {
      if (index.Deletes(batch[row], after))
        positions.push_back(first + static_cast<std::int64_t>(row));
    }
    deleted.Add(positions);
  });
  return deleted;
}

table::RowBitmap EqualityDeletes::RowsOf(const EntryPtr& data) const {
  std::unique_lock lock(mutex_);
  if (!index_ && resolved_.empty()) {
    index_ = TryToLoad();
    if (!index_) ResolveInPasses();
  }
  if (!index_) return resolved_.at(data);
  const std::shared_ptr<const Index> index = index_;
  if (++answers_ >= targets_.size()) index_.reset();
  lock.unlock();
  return Probe(*index, data);
}

void LimitEqualityKeys(const Context& context) {
  key_share_bytes = context.memory_limit_bytes() / 8;
}

const table::Field& LeafOf(const table::Field& column) {
  const table::Field* field = &column;
  while (field->kind == table::Field::Kind::kStruct && field->children.size() == 1)
    field = &field->children.front();
  return *field;
}

}  // namespace lakekey::iceberg
