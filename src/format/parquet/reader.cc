#include "format/parquet/reader.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/chunked_array.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>
#include <arrow/util/int_util.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>
#include <parquet/page_index.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "format/arrow_files.h"
#include "format/parquet/page_selection.h"
#include "format/parquet/page_stream.h"
#include "format/parquet/scan_prefetcher.h"
#include "format/parquet/spark_calendar.h"
#include "format/parquet/type_notes.h"
#include "types/batch.h"
#include "types/layout.h"

namespace lakekey::format {
namespace {

constexpr std::int64_t kBatchBytes = 2 << 20;
constexpr std::int64_t kMaxBatchRows = 16'384;
constexpr std::int64_t kReadBufferBytes = 64 << 10;
constexpr int kMaxNesting = 200;

bool IsDictionaryEncodedThroughout(const parquet::ColumnChunkMetaData& chunk) {
  const auto& pages = chunk.encoding_stats();
  const auto is_dictionary = [](parquet::Encoding::type encoding) {
    return encoding == parquet::Encoding::RLE_DICTIONARY ||
           encoding == parquet::Encoding::PLAIN_DICTIONARY;
  };
  if (pages.empty()) return std::ranges::all_of(chunk.encodings(), is_dictionary);
  return std::ranges::all_of(pages, [&](const parquet::PageEncodingStats& page) {
    return page.page_type == parquet::PageType::DICTIONARY_PAGE || is_dictionary(page.encoding);
  });
}

// Runs `action`, and turns an exception of the Parquet library into an Error that names the file.
template <typename Action>
auto TranslateErrors(const std::string& name, const Action& action) {
  try {
    return action();
  } catch (const parquet::ParquetException& error) {
    ThrowStatus(arrow::Status::Invalid(error.what()), name);
  }
}

[[noreturn]] void ThrowRowCount(const std::string& name, std::int64_t row) {
  ThrowStatus(arrow::Status::Invalid("its pages and its footer disagree, near row ", row + 1),
              name);
}

void CheckIndices(const arrow::Array& array, const std::string& name) {
  const auto data = array.data()->Copy();
  data->type = static_cast<const arrow::DictionaryType&>(*array.type()).index_type();
  const std::int64_t size = std::exchange(data->dictionary, nullptr)->length;
  Ok(arrow::internal::CheckIndexBounds(arrow::ArraySpan(*data), size), name);
}

std::vector<std::vector<int>> LeavesByField(const parquet::SchemaDescriptor& schema,
                                            const std::string& name) {
  std::vector<std::vector<int>> leaves(schema.group_node()->field_count());
  for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
    leaves[schema.group_node()->FieldIndex(*schema.GetColumnRoot(leaf))].push_back(leaf);
    if (std::ssize(schema.Column(leaf)->path()->ToDotVector()) > kMaxNesting) {
      throw Error(ErrorKind::kLimit,
                  Str("{} nests a column more than {} levels deep", name, kMaxNesting),
                  "flatten that column, or leave it out");
    }
  }
  if (std::ranges::any_of(leaves, &std::vector<int>::empty)) {
    throw parquet::ParquetException("it has a column without fields");
  }
  return leaves;
}

// A reader looks a little past a page, for the next one's header.
storage::ByteRange WithOverread(std::int64_t offset, std::int64_t size) {
  constexpr std::int64_t kOverreadBytes = 1024;
  return {offset, std::min(size, INT64_MAX - kOverreadBytes) + kOverreadBytes};
}

storage::ByteRange RangeOf(const parquet::ColumnChunkMetaData& chunk) {
  return WithOverread(ChunkStart(chunk), chunk.total_compressed_size());
}

// Adds the pages that hold the wanted rows, or the whole chunk if it has no offset index.
void AddPageRanges(const storage::InputFile& file, const parquet::ColumnChunkMetaData& chunk,
                   const RowsInGroup& wanted, std::vector<storage::ByteRange>& ranges) {
  const std::vector<parquet::PageLocation> pages = PageLocations(file, chunk);
  const std::int64_t start = ChunkStart(chunk);
  if (pages.empty() || start < 0 || pages.front().offset < start) {
    ranges.push_back(RangeOf(chunk));
    return;
  }
  // The dictionary, if there is one.
  ranges.push_back(WithOverread(start, pages.front().offset - start));
  for (const std::int64_t row : wanted.rows) {
    const auto page = std::prev(std::ranges::upper_bound(pages, row - wanted.begin, {},
                                                         &parquet::PageLocation::first_row_index));
    ranges.push_back(WithOverread(page->offset, page->compressed_page_size));
  }
}

}  // namespace

// Reads some fields of a row group: each with its decoder, or else among the others that Arrow
// reads.
struct ParquetReader::GroupReader {
  std::vector<int> fields;
  std::vector<std::unique_ptr<ColumnDecoder>> decoders;
  std::unique_ptr<parquet::arrow::FileReader> file;
  std::unique_ptr<arrow::RecordBatchReader> others;
  std::int64_t batch_rows = 0;
};

ParquetReader::ParquetReader(const std::string& path)
    : ParquetReader(storage::For(path).Open(path), path) {}

ParquetReader::ParquetReader(std::shared_ptr<storage::InputFile> file, std::string name,
                             std::shared_ptr<parquet::FileMetaData> footer)
    : file_(std::move(file)),
      name_(std::move(name)),
      footer_(std::move(footer)),
      properties_(std::make_shared<parquet::ArrowReaderProperties>()) {
  TranslateErrors(name_, [&] {
    const auto reader = OpenFile();
    footer_ = reader->metadata();
    for (int i = 0; i < footer_->num_row_groups(); ++i) {
      row_group_rows_.push_back(footer_->RowGroup(i)->num_rows());
      if (row_group_rows_.back() < 0 || row_group_rows_.back() > footer_->num_rows() - rows_) {
        throw parquet::ParquetException("its row groups do not add up to its row count");
      }
      rows_ += row_group_rows_.back();
    }
    leaves_ = LeavesByField(*footer_->schema(), name_);
    legacy_leaves_ = LegacyCalendarLeaves(*footer_);
    properties_->set_pre_buffer(false);
    properties_->set_arrow_extensions_enabled(true);
    properties_->set_coerce_int96_timestamp_unit(
        Int96NeedsNanoseconds(*reader, name_) ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO);
    Ok(parquet::arrow::FromParquetSchema(footer_->schema(), *properties_,
                                         footer_->key_value_metadata(), &schema_),
       name_);
    schema_ = NoteParquetTypes(schema_, *footer_->schema());
  });
}

void ParquetReader::Read(std::size_t row_group, std::span<const int> fields,
                         const types::BatchVisitor& visit) const {
  ReadBatches(row_group, fields, /*sparse=*/false, nullptr, visit);
}

void ParquetReader::ReadSome(std::size_t row_group, std::span<const int> fields,
                             const RowSet& wanted, RowId base,
                             const types::RowsVisitor& visit) const {
  const RowId begin = base + FirstRowOf(row_group);
  const std::int64_t count = wanted.Count(begin, begin + row_group_rows_[row_group]);
  if (count == 0) return;
  std::vector<RowId> rows;
  ReadBatches(
      row_group, fields, IsSparse(count, row_group_rows_[row_group]),
      [&](std::int64_t first, std::int64_t size, std::vector<std::int32_t>& selection) {
        types::SelectRows(wanted, base + first, size, rows, selection);
        return !rows.empty();
      },
      [&](const BatchPtr& batch, std::int64_t /*first*/) { visit(batch, rows); });
}

void ParquetReader::ReadAll(std::span<const int> fields, const types::BatchVisitor& visit) const {
  for (std::size_t i = 0; i < row_group_rows_.size(); ++i) Read(i, fields, visit);
}

void ParquetReader::ReadBatches(std::size_t row_group, std::span<const int> fields, bool sparse,
                                const Selector& select, const types::BatchVisitor& visit) const {
  const SchemaPtr schema = Project(fields);
  const std::int64_t begin = FirstRowOf(row_group);
  const std::int64_t end = begin + row_group_rows_[row_group];
  if (!sparse) Prefetch(row_group, fields);
  GroupReader reader = TranslateErrors(name_, [&] { return OpenGroup(row_group, fields, sparse); });
  std::vector<std::int32_t> selection;
  for (std::int64_t first = begin; first < end;) {
    std::int64_t rows = std::min(end - first, reader.batch_rows);
    BatchPtr others;
    if (reader.others) {
      others = TranslateErrors(name_, [&] { return Ok(reader.others->Next(), name_); });
      rows = others ? others->num_rows() : 0;
      if (rows == 0 || rows > end - first) ThrowRowCount(name_, first);
      // Parquet's reader passes dictionary indices on without looking at them.
      for (const ArrayPtr& column : others->columns()) {
        if (column->type_id() == arrow::Type::DICTIONARY) CheckIndices(*column, name_);
      }
    }
    if (!select || select(first, rows, selection)) {
      if (others && !selection.empty()) others = types::TakeRows(others, selection);
      std::vector<ArrayPtr> distinct;
      int next = 0;
      for (const auto& decoder : reader.decoders) {
        distinct.push_back(
            decoder ? TranslateErrors(name_,
                                      [&] { return decoder->Read(first - begin, rows, selection); })
                    : others->column(next++));
      }
      std::vector<ArrayPtr> columns;
      for (const int field : fields)
        columns.push_back(
            distinct[std::ranges::lower_bound(reader.fields, field) - reader.fields.begin()]);
      visit(types::MakeBatch(schema, selection.empty() ? rows : std::ssize(selection),
                             std::move(columns)),
            first);
    }
    first += rows;
  }
}

BatchPtr ParquetReader::Take(std::span<const int> fields,
                             std::span<const std::int64_t> rows) const {
  Require(rows.empty() || rows.back() < rows_, "a row past the end of a file");
  PrefetchRows(fields, rows);
  std::vector<ArrayPtr> columns;
  TranslateErrors(name_, [&] {
    std::unique_ptr<parquet::ParquetFileReader> whole;
    const std::vector<RowsInGroup> groups = SplitByRowGroup(*footer_, rows);
    for (const int field : fields) {
      columns.push_back(DecodeField(field, groups));
      if (columns.back()) continue;
      if (!whole) whole = OpenFile();
      columns.back() = TakeField(*whole, field, rows);
    }
  });
  return arrow::RecordBatch::Make(Project(fields), std::ssize(rows), std::move(columns));
}

void ParquetReader::Prefetch(std::size_t row_group, std::span<const int> fields) const {
  if (!file_->is_remote()) return;
  TranslateErrors(name_, [&] {
    const auto group = footer_->RowGroup(static_cast<int>(row_group));
    file_->Prefetch(
        Map(LeavesOf(fields), [&](int leaf) { return RangeOf(*group->ColumnChunk(leaf)); }));
  });
}

void ParquetReader::PrefetchRows(std::span<const int> fields,
                                 std::span<const std::int64_t> rows) const {
  if (!file_->is_remote()) return;
  TranslateErrors(name_, [&] {
    const std::vector<RowsInGroup> groups = SplitByRowGroup(*footer_, rows);
    std::vector<storage::ByteRange> ranges;
    for (const RowsInGroup& wanted : groups) {
      for (const int leaf : LeavesOf(fields)) {
        const auto chunk = footer_->RowGroup(wanted.group)->ColumnChunk(leaf);
        if (const auto index = chunk->GetOffsetIndexLocation())
          ranges.push_back({index->offset, index->length});
      }
    }
    file_->Prefetch(std::exchange(ranges, {}));
    for (const RowsInGroup& wanted : groups) {
      for (const int leaf : LeavesOf(fields))
        AddPageRanges(*file_, *footer_->RowGroup(wanted.group)->ColumnChunk(leaf), wanted, ranges);
    }
    file_->Prefetch(ranges);
  });
}

void ParquetReader::VerifyChecksums(std::size_t row_group, std::span<const int> fields) const {
  TranslateErrors(name_, [&] {
    const auto group = footer_->RowGroup(static_cast<int>(row_group));
    for (const int leaf : LeavesOf(fields)) {
      PageStream::VerifyChecksums(*file_, *group->ColumnChunk(leaf),
                                  *footer_->schema()->Column(leaf));
    }
  });
}

void ParquetReader::RefuseLegacyDates(const arrow::Array& values, int field,
                                      const std::string& column) const {
  if (!has_legacy_calendar()) return;
  auto leaf = leaves_[field].begin();
  types::ForEachLeaf(values, [&](const arrow::Array& part) {
    if (legacy_leaves_[*leaf++]) RefuseCalendarDependentValues(part, column, name_);
  });
}

std::unique_ptr<parquet::ParquetFileReader> ParquetReader::OpenFile() const {
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  properties.set_buffer_size(kReadBufferBytes);
  properties.set_page_checksum_verification(true);
  return parquet::ParquetFileReader::Open(AsArrowInput(file_), properties, footer_);
}

std::int64_t ParquetReader::FirstRowOf(std::size_t row_group) const {
  return std::reduce(row_group_rows_.begin(),
                     row_group_rows_.begin() + static_cast<int>(row_group));
}

std::vector<int> ParquetReader::LeavesOf(std::span<const int> fields) const {
  std::vector<int> leaves;
  for (const int field : fields) std::ranges::copy(leaves_[field], std::back_inserter(leaves));
  return leaves;
}

SchemaPtr ParquetReader::Project(std::span<const int> fields) const {
  return arrow::schema(Map(fields, [&](int field) { return schema_->field(field); }));
}

std::unique_ptr<ColumnDecoder> ParquetReader::OpenDecoder(const parquet::ColumnChunkMetaData& chunk,
                                                          int field,
                                                          ColumnDecoder::Options options) const {
  if (leaves_[field].size() != 1) return nullptr;
  return ColumnDecoder::Open(*file_, chunk, *footer_->schema()->Column(leaves_[field].front()),
                             schema_->field(field)->type(), options);
}

// Sizes batches by their bytes, and keeps dictionaries where the file has them throughout.
ParquetReader::GroupReader ParquetReader::OpenGroup(std::size_t row_group,
                                                    std::span<const int> fields,
                                                    bool sparse) const {
  // Arrow wants each leaf once and in file order, and then gives the fields in that order.
  GroupReader reader{.fields = {fields.begin(), fields.end()}};
  std::ranges::sort(reader.fields);
  reader.fields.erase(std::ranges::unique(reader.fields).begin(), reader.fields.end());
  parquet::ArrowReaderProperties properties = *properties_;
  const auto group = footer_->RowGroup(static_cast<int>(row_group));
  if (group->num_rows() == 0) return reader;
  std::vector<int> other_leaves;
  double bytes = 1;
  for (const int field : reader.fields) {
    reader.decoders.emplace_back();
    for (const int leaf : leaves_[field]) {
      const auto chunk = group->ColumnChunk(leaf);
      bytes += std::max(static_cast<double>(chunk->total_uncompressed_size()),
                        static_cast<double>(chunk->num_values()) * sizeof(std::int64_t));
      const bool as_dictionary =
          arrow::is_binary_like(schema_->field(field)->type()->id()) &&
          chunk->type() == parquet::Type::BYTE_ARRAY && IsDictionaryEncodedThroughout(*chunk) &&
          chunk->data_page_offset() - chunk->dictionary_page_offset() < kBatchBytes / 8;
      reader.decoders.back() = OpenDecoder(*chunk, field, {sparse, as_dictionary});
      if (!reader.decoders.back()) {
        properties.set_read_dictionary(leaf, as_dictionary);
        other_leaves.push_back(leaf);
        continue;
      }
      if (chunk->type() != parquet::Type::BYTE_ARRAY) continue;
      bytes += static_cast<double>(reader.decoders.back()->WidestEntry()) *
               static_cast<double>(group->num_rows()) / 8;
    }
  }
  const double rows = static_cast<double>(group->num_rows()) * kBatchBytes / bytes;
  reader.batch_rows =
      static_cast<std::int64_t>(std::clamp(rows, 1.0, static_cast<double>(kMaxBatchRows)));
  if (other_leaves.empty()) return reader;
  properties.set_batch_size(reader.batch_rows);
  reader.file =
      Ok(parquet::arrow::FileReader::Make(arrow::default_memory_pool(), OpenFile(), properties),
         name_);
  reader.others =
      Ok(reader.file->GetRecordBatchReader({static_cast<int>(row_group)}, other_leaves), name_);
  return reader;
}

ArrayPtr ParquetReader::DecodeField(int field, std::span<const RowsInGroup> groups) const {
  const SchemaPtr schema = Project({&field, 1});
  std::vector<BatchPtr> pieces;
  for (const auto& [group, begin, end, rows] : groups) {
    const auto chunk = footer_->RowGroup(group)->ColumnChunk(leaves_[field].front());
    const auto decoder = OpenDecoder(*chunk, field, {.sparse = true});
    if (!decoder || end - begin > INT32_MAX) return nullptr;
    std::vector<std::int32_t> selection;
    for (const std::int64_t row : rows) selection.push_back(static_cast<std::int32_t>(row - begin));
    pieces.push_back(types::MakeBatch(schema, std::ssize(selection),
                                      {decoder->Read(0, end - begin, selection)}));
  }
  return types::Concatenate(schema, pieces)->column(0);
}

ArrayPtr ParquetReader::TakeField(parquet::ParquetFileReader& whole, int field,
                                  std::span<const std::int64_t> rows) const {
  PageSelection pages = SelectPages(file_, whole, leaves_[field], rows);
  const auto reader = Ok(parquet::arrow::FileReader::Make(arrow::default_memory_pool(),
                                                          std::move(pages.reader), *properties_),
                         name_);
  std::unique_ptr<parquet::arrow::ColumnReader> column;
  Ok(reader->GetColumn(field, &column), name_);

  const SchemaPtr schema = Project({&field, 1});
  std::span<const std::int64_t> wanted = pages.positions;
  std::vector<BatchPtr> pieces;
  for (std::int64_t first = 0; !wanted.empty();) {
    std::shared_ptr<arrow::ChunkedArray> chunks;
    Ok(column->NextBatch(std::min(kMaxBatchRows / 4, wanted.back() + 1 - first), &chunks), name_);
    if (chunks->length() == 0) ThrowRowCount(name_, rows.back());
    for (const ArrayPtr& chunk : chunks->chunks()) {
      std::vector<std::int32_t> positions;
      for (; !wanted.empty() && wanted.front() < first + chunk->length();
           wanted = wanted.subspan(1)) {
        positions.push_back(static_cast<std::int32_t>(wanted.front() - first));
      }
      first += chunk->length();
      if (positions.empty()) continue;
      pieces.push_back(
          types::TakeRows(types::MakeBatch(schema, chunk->length(), {chunk}), positions));
    }
  }
  return types::Concatenate(schema, pieces)->column(0);
}

}  // namespace lakekey::format
