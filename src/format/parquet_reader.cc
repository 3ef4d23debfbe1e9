#include "format/parquet_reader.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/chunked_array.h>
#include <arrow/record_batch.h>
#include <arrow/util/int_util.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include <arrow/type_traits.h>
#include "base/arrow_status.h"
#include "base/error.h"
#include "format/arrow_files.h"
#include "format/lookahead.h"
#include "format/parquet/column_decoder.h"
#include "format/parquet/leaves.h"
#include "format/parquet/page_selection.h"
#include "format/parquet/page_stream.h"
#include "format/parquet/prefetch.h"
#include "format/parquet/spark_calendar.h"
#include "format/parquet_types.h"
#include "types/batch.h"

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

// Some fields of a row group: each by its decoder, or else among the others that Arrow reads.
struct GroupReader {
  std::vector<int> fields;
  std::vector<std::unique_ptr<ColumnDecoder>> decoders;
  std::unique_ptr<parquet::arrow::FileReader> file;
  std::unique_ptr<arrow::RecordBatchReader> others;
  std::int64_t batch_rows = 0;
};

}  // namespace

class ParquetReader::Impl {
 public:
  Impl(std::shared_ptr<storage::InputFile> file, std::string name,
       std::shared_ptr<parquet::FileMetaData> footer)
      : file_(std::move(file)), name_(std::move(name)), footer_(std::move(footer)) {
    Guard([&] {
      const auto reader = OpenFile();
      footer_ = reader->metadata();
      for (int i = 0; i < footer_->num_row_groups(); ++i) {
        row_group_rows_.push_back(footer_->RowGroup(i)->num_rows());
        if (row_group_rows_.back() < 0 || row_group_rows_.back() > footer_->num_rows() - rows_) {
          throw parquet::ParquetException("its row groups do not add up to its row count");
        }
        rows_ += row_group_rows_.back();
      }
      FindLeaves();
      legacy_leaves_ = LegacyCalendarLeaves(*footer_);
      properties_.set_pre_buffer(false);
      properties_.set_arrow_extensions_enabled(true);
      properties_.set_coerce_int96_timestamp_unit(Int96Unit(*reader));
      Ok(parquet::arrow::FromParquetSchema(footer_->schema(), properties_,
                                           footer_->key_value_metadata(), &schema_),
         name_);
      schema_ = NoteParquetTypes(schema_, *footer_->schema());
    });
  }

  // Visits windows of rows: all of each, or the picks that `choose` makes, unless it returns false.
  template <typename Choose, typename Visit>
  void Read(std::size_t row_group, std::span<const int> fields, bool sparse, const Choose& choose,
            const Visit& visit) const {
    const SchemaPtr schema = Project(fields);
    const std::int64_t begin =
        std::reduce(row_group_rows_.begin(), row_group_rows_.begin() + static_cast<int>(row_group));
    const std::int64_t end = begin + row_group_rows_[row_group];
    if (!sparse) Prefetch(row_group, fields);
    GroupReader reader = Guard([&] { return OpenGroup(row_group, fields, sparse); });
    std::vector<std::int32_t> picks;
    for (std::int64_t first = begin; first < end;) {
      std::int64_t rows = std::min(end - first, reader.batch_rows);
      BatchPtr others;
      if (reader.others) {
        others = Guard([&] { return Ok(reader.others->Next(), name_); });
        rows = others ? others->num_rows() : 0;
        if (rows == 0 || rows > end - first) ThrowRowCount(first);
        // Parquet's reader passes dictionary indices on without looking at them.
        for (const ArrayPtr& column : others->columns()) {
          if (column->type_id() == arrow::Type::DICTIONARY) CheckIndices(*column);
        }
      }
      if (choose(first, rows, picks)) {
        if (others && !picks.empty()) others = types::TakeRows(others, picks);
        std::vector<ArrayPtr> distinct;
        int next = 0;
        for (const auto& decoder : reader.decoders) {
          distinct.push_back(decoder
                                 ? Guard([&] { return decoder->Read(first - begin, rows, picks); })
                                 : others->column(next++));
        }
        std::vector<ArrayPtr> columns;
        for (const int field : fields)
          columns.push_back(
              distinct[std::ranges::lower_bound(reader.fields, field) - reader.fields.begin()]);
        visit(
            types::MakeBatch(schema, picks.empty() ? rows : std::ssize(picks), std::move(columns)),
            first);
      }
      first += rows;
    }
  }

  BatchPtr Take(std::span<const int> fields, std::span<const std::int64_t> rows) const {
    Require(rows.empty() || rows.back() < rows_, "a row past the end of a file");
    PrefetchRows(fields, rows);
    std::vector<ArrayPtr> columns;
    Guard([&] {
      std::unique_ptr<parquet::ParquetFileReader> whole;
      for (const int field : fields) {
        columns.push_back(DecodeField(field, rows));
        if (columns.back()) continue;
        if (!whole) whole = OpenFile();
        columns.back() = TakeField(*whole, field, rows);
      }
    });
    return arrow::RecordBatch::Make(Project(fields), std::ssize(rows), std::move(columns));
  }

  void Prefetch(std::size_t row_group, std::span<const int> fields) const {
    if (!file_->is_remote()) return;
    Guard([&] { PrefetchChunks(*file_, *footer_, static_cast<int>(row_group), LeavesOf(fields)); });
  }

  void PrefetchRows(std::span<const int> fields, std::span<const std::int64_t> rows) const {
    if (file_->is_remote()) Guard([&] { PrefetchPages(*file_, *footer_, LeavesOf(fields), rows); });
  }

  void VerifyChecksums(std::size_t row_group, std::span<const int> fields) const {
    Guard([&] {
      const auto group = footer_->RowGroup(static_cast<int>(row_group));
      for (const int leaf : LeavesOf(fields)) {
        PageStream::VerifyChecksums(*file_, *group->ColumnChunk(leaf),
                                    *footer_->schema()->Column(leaf));
      }
    });
  }

  void RefuseLegacyDates(const arrow::Array& values, int field, const std::string& column) const {
    if (!has_legacy_calendar()) return;
    auto leaf = leaves_[field].begin();
    ForEachLeaf(values, [&](const arrow::Array& part) {
      if (legacy_leaves_[*leaf++]) RefuseAncientValues(part, column, name_);
    });
  }

  bool has_legacy_calendar() const { return !legacy_leaves_.empty(); }
  const SchemaPtr& schema() const { return schema_; }
  const std::shared_ptr<parquet::FileMetaData>& footer() const { return footer_; }
  std::int64_t rows() const { return rows_; }
  const std::vector<std::int64_t>& row_group_rows() const { return row_group_rows_; }

 private:
  template <typename Action>
  auto Guard(const Action& action) const -> decltype(action()) {
    try {
      return action();
    } catch (const parquet::ParquetException& error) {
      ThrowStatus(arrow::Status::Invalid(error.what()), name_);
    }
  }

  [[noreturn]] void ThrowRowCount(std::int64_t row) const {
    ThrowStatus(arrow::Status::Invalid("its pages and its footer disagree, near row ", row + 1),
                name_);
  }

  void CheckIndices(const arrow::Array& array) const {
    const auto data = array.data()->Copy();
    data->type = static_cast<const arrow::DictionaryType&>(*array.type()).index_type();
    const std::int64_t size = std::exchange(data->dictionary, nullptr)->length;
    Ok(arrow::internal::CheckIndexBounds(arrow::ArraySpan(*data), size), name_);
  }

  std::unique_ptr<parquet::ParquetFileReader> OpenFile() const {
    parquet::ReaderProperties properties;
    properties.enable_buffered_stream();
    properties.set_buffer_size(kReadBufferBytes);
    properties.set_page_checksum_verification(true);
    return parquet::ParquetFileReader::Open(AsArrowInput(file_), properties, footer_);
  }

  void FindLeaves() {
    const parquet::SchemaDescriptor& schema = *footer_->schema();
    leaves_.resize(schema.group_node()->field_count());
    for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
      leaves_[schema.group_node()->FieldIndex(*schema.GetColumnRoot(leaf))].push_back(leaf);
      if (std::ssize(schema.Column(leaf)->path()->ToDotVector()) > kMaxNesting) {
        throw Error(ErrorKind::kLimit,
                    Str("{} nests a column more than {} levels deep", name_, kMaxNesting),
                    "flatten that column, or leave it out");
      }
    }
    if (std::ranges::any_of(leaves_, &std::vector<int>::empty)) {
      throw parquet::ParquetException("it has a column without fields");
    }
  }

  // INT96 spans more than either unit. Microseconds reach the year 9999, and are all that Spark
  // writes; nanoseconds are used only if some value needs them.
  arrow::TimeUnit::type Int96Unit(parquet::ParquetFileReader& reader) const {
    constexpr std::int64_t kDaysInNanosecondRange = 106'750;
    bool has_nanoseconds = false;
    bool is_far = false;
    for (int leaf = 0; leaf < footer_->num_columns(); ++leaf) {
      if (footer_->schema()->Column(leaf)->physical_type() != parquet::Type::INT96) continue;
      if (RulesOutNanoseconds(*footer_)) break;
      std::vector<parquet::Int96> values(kMaxBatchRows);
      std::vector<std::int16_t> levels(2 * kMaxBatchRows);
      for (int group = 0; group < footer_->num_row_groups(); ++group) {
        const auto column =
            std::static_pointer_cast<parquet::Int96Reader>(reader.RowGroup(group)->Column(leaf));
        std::int64_t count = 0;
        while (column->ReadBatch(kMaxBatchRows, levels.data(), &levels[kMaxBatchRows],
                                 values.data(), &count) > 0) {
          for (const parquet::Int96& value : std::span(values).first(count)) {
            const auto time = parquet::DecodeInt96Timestamp(value);
            has_nanoseconds |= time.nanoseconds % 1000 != 0;
            is_far |=
                std::abs(static_cast<std::int64_t>(time.days_since_epoch)) > kDaysInNanosecondRange;
          }
        }
      }
    }
    if (has_nanoseconds && is_far) {
      throw Error(ErrorKind::kUnsupported,
                  Str("{} has INT96 timestamps with nanoseconds, and others outside the years "
                      "1678 to 2261",
                      name_),
                  "no 64-bit timestamp holds both; rewrite the file with microseconds");
    }
    return has_nanoseconds ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO;
  }

  std::vector<int> LeavesOf(std::span<const int> fields) const {
    std::vector<int> leaves;
    for (const int field : fields) std::ranges::copy(leaves_[field], std::back_inserter(leaves));
    return leaves;
  }

  SchemaPtr Project(std::span<const int> fields) const {
    arrow::FieldVector chosen;
    for (const int field : fields) chosen.push_back(schema_->field(field));
    return arrow::schema(std::move(chosen));
  }

  bool Decodes(const parquet::ColumnChunkMetaData& chunk, int field) const {
    return leaves_[field].size() == 1 &&
           ColumnDecoder::Handles(chunk, *footer_->schema()->Column(leaves_[field].front()),
                                  *schema_->field(field)->type());
  }

  std::unique_ptr<ColumnDecoder> OpenDecoder(const parquet::ColumnChunkMetaData& chunk, int field,
                                             ColumnDecoder::Options options) const {
    return ColumnDecoder::Open(*file_, chunk, *footer_->schema()->Column(leaves_[field].front()),
                               schema_->field(field)->type(), options);
  }

  // Sizes batches by their bytes, and keeps dictionaries where the file has them throughout.
  GroupReader OpenGroup(std::size_t row_group, std::span<const int> fields, bool sparse) const {
    // Arrow wants each leaf once and in file order, and then gives the fields in that order.
    GroupReader reader{.fields = {fields.begin(), fields.end()}};
    std::ranges::sort(reader.fields);
    reader.fields.erase(std::ranges::unique(reader.fields).begin(), reader.fields.end());
    parquet::ArrowReaderProperties properties = properties_;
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
        if (!Decodes(*chunk, field)) {
          properties.set_read_dictionary(leaf, as_dictionary);
          other_leaves.push_back(leaf);
          continue;
        }
        reader.decoders.back() = OpenDecoder(*chunk, field, {sparse, as_dictionary});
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

  // Null unless ColumnDecoder handles the field wherever these rows are.
  ArrayPtr DecodeField(int field, std::span<const std::int64_t> rows) const {
    const SchemaPtr schema = Project({&field, 1});
    std::vector<BatchPtr> pieces;
    std::int64_t end = 0;
    for (int group = 0; !rows.empty(); ++group) {
      const std::int64_t begin = std::exchange(end, end + row_group_rows_[group]);
      if (rows.front() >= end) continue;
      const auto chunk = footer_->RowGroup(group)->ColumnChunk(leaves_[field].front());
      if (!Decodes(*chunk, field) || end - begin > INT32_MAX) return nullptr;
      std::vector<std::int32_t> picks;
      for (; !rows.empty() && rows.front() < end; rows = rows.subspan(1))
        picks.push_back(static_cast<std::int32_t>(rows.front() - begin));
      pieces.push_back(
          types::MakeBatch(schema, std::ssize(picks),
                           {OpenDecoder(*chunk, field, {.sparse = true})->Read(0, 0, picks)}));
    }
    return types::Concatenate(schema, pieces)->column(0);
  }

  ArrayPtr TakeField(parquet::ParquetFileReader& whole, int field,
                     std::span<const std::int64_t> rows) const {
    PageSelection selection = SelectPages(file_, whole, leaves_[field], rows);
    const auto reader =
        Ok(parquet::arrow::FileReader::Make(arrow::default_memory_pool(),
                                            std::move(selection.reader), properties_),
           name_);
    std::unique_ptr<parquet::arrow::ColumnReader> column;
    Ok(reader->GetColumn(field, &column), name_);

    const SchemaPtr schema = Project({&field, 1});
    std::span<const std::int64_t> wanted = selection.positions;
    std::vector<BatchPtr> pieces;
    for (std::int64_t first = 0; !wanted.empty();) {
      std::shared_ptr<arrow::ChunkedArray> chunks;
      Ok(column->NextBatch(std::min(kMaxBatchRows / 4, wanted.back() + 1 - first), &chunks), name_);
      if (chunks->length() == 0) ThrowRowCount(rows.back());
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

  std::shared_ptr<storage::InputFile> file_;
  std::string name_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  parquet::ArrowReaderProperties properties_;
  SchemaPtr schema_;
  std::vector<std::vector<int>> leaves_;  // By top-level field.
  std::vector<bool> legacy_leaves_;
  std::vector<std::int64_t> row_group_rows_;
  std::int64_t rows_ = 0;
};

ParquetReader::ParquetReader(const std::string& path)
    : ParquetReader(storage::For(path).Open(path), path) {}

ParquetReader::ParquetReader(std::shared_ptr<storage::InputFile> file, std::string name,
                             std::shared_ptr<parquet::FileMetaData> footer)
    : impl_(std::make_unique<Impl>(std::move(file), std::move(name), std::move(footer))) {}

ParquetReader::~ParquetReader() = default;

const SchemaPtr& ParquetReader::schema() const { return impl_->schema(); }

const std::shared_ptr<parquet::FileMetaData>& ParquetReader::footer() const {
  return impl_->footer();
}

std::optional<std::string> ParquetReader::Metadata(const std::string& key) const {
  const auto& metadata = footer()->key_value_metadata();
  if (!metadata || !metadata->Contains(key)) return std::nullopt;
  return Ok(metadata->Get(key));
}

std::int64_t ParquetReader::rows() const { return impl_->rows(); }

const std::vector<std::int64_t>& ParquetReader::row_group_rows() const {
  return impl_->row_group_rows();
}

void ParquetReader::Read(std::size_t row_group, std::span<const int> fields,
                         const types::BatchVisitor& visit) const {
  impl_->Read(row_group, fields, false, [](auto&&...) { return true; }, visit);
}

void ParquetReader::ReadSome(std::size_t row_group, std::span<const int> fields,
                             const RowSet& wanted, RowId base,
                             const types::RowsVisitor& visit) const {
  const RowId begin = base + std::reduce(row_group_rows().begin(),
                                         row_group_rows().begin() + static_cast<int>(row_group));
  const std::int64_t count = wanted.Count(begin, begin + row_group_rows()[row_group]);
  if (count == 0) return;
  std::vector<RowId> rows;
  impl_->Read(
      row_group, fields, IsSparse(count, row_group_rows()[row_group]),
      [&](std::int64_t first, std::int64_t size, std::vector<std::int32_t>& picks) {
        types::ChooseRows(wanted, base + first, size, rows, picks);
        return !rows.empty();
      },
      [&](const BatchPtr& batch, std::int64_t /*first*/) { visit(batch, rows); });
}

void ParquetReader::ReadAll(std::span<const int> fields, const types::BatchVisitor& visit) const {
  for (std::size_t i = 0; i < row_group_rows().size(); ++i) Read(i, fields, visit);
}

void ParquetReader::VerifyChecksums(std::size_t row_group, std::span<const int> fields) const {
  impl_->VerifyChecksums(row_group, fields);
}

bool ParquetReader::has_legacy_calendar() const { return impl_->has_legacy_calendar(); }

void ParquetReader::RefuseLegacyDates(const arrow::Array& values, int field,
                                      const std::string& column) const {
  impl_->RefuseLegacyDates(values, field, column);
}

void ParquetReader::Prefetch(std::size_t row_group, std::span<const int> fields) const {
  impl_->Prefetch(row_group, fields);
}

void ParquetReader::PrefetchRows(std::span<const int> fields,
                                 std::span<const std::int64_t> rows) const {
  impl_->PrefetchRows(fields, rows);
}

BatchPtr ParquetReader::Take(std::span<const int> fields,
                             std::span<const std::int64_t> rows) const {
  return impl_->Take(fields, rows);
}

}  // namespace lakekey::format
