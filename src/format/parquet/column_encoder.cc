#include "format/parquet/column_encoder.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "base/arrow_status.h"
#include "base/packing.h"
#include "format/parquet/page_compressor.h"
#include "format/parquet/rle_hybrid.h"
#include "format/parquet/snappy_values.h"
#include "format/parquet/value_bounds.h"
#include "format/parquet/value_dictionary.h"

namespace lakekey::format {
namespace {

using parquet::Encoding;

struct EncodedPage {
  StoredPage stored;
  parquet::EncodedStatistics statistics;
};

// Returns the size of the pages before compression. A dictionary page comes first.
std::int64_t WritePages(std::span<const EncodedPage> pages, const ChunkTarget& target) {
  const std::int64_t start = Ok(target.sink.Tell());
  std::int64_t end = start;
  std::int64_t data_start = start;
  std::int64_t rows = 0;
  std::int64_t uncompressed_bytes = 0;
  std::map<Encoding::type, std::int32_t> dictionary_pages;
  std::map<Encoding::type, std::int32_t> data_pages;
  for (const auto& [stored, statistics] : pages) {
    const auto& [header, bytes] = stored;
    PARQUET_THROW_NOT_OK(target.sink.Write(bytes));
    if (header.kind == PageHeader::Kind::kDictionary) {
      ++dictionary_pages[Encoding::PLAIN];
      data_start += bytes->size();
    } else {
      ++data_pages[header.kind == PageHeader::Kind::kPlain ? Encoding::PLAIN
                                                           : Encoding::RLE_DICTIONARY];
      target.column_index.AddPage(statistics, {});
      target.offset_index.AddPage(end, static_cast<std::int32_t>(bytes->size()), rows);
      rows += static_cast<std::int64_t>(header.values);
    }
    end += bytes->size();
    uncompressed_bytes += bytes->size() - static_cast<std::int64_t>(header.compressed_bytes) +
                          static_cast<std::int64_t>(header.uncompressed_bytes);
  }
  target.column_index.Finish();
  target.offset_index.Finish(0);
  const bool has_dictionary = !dictionary_pages.empty();
  target.metadata.Finish(rows, has_dictionary ? start : 0, -1, data_start, end - start,
                         uncompressed_bytes, has_dictionary,
                         has_dictionary && data_pages.contains(Encoding::PLAIN), dictionary_pages,
                         data_pages);
  return uncompressed_bytes;
}

// T is the type that Parquet stores, and a boolean is a byte until it is packed.
template <typename T>
class Encoder final : public ColumnEncoder {
 public:
  Encoder(bool is_nullable, bool use_dictionary)
      : is_nullable_(is_nullable), use_dictionary_(use_dictionary && sizeof(T) > 1) {}

  void Reuse(std::vector<StoredPage> pages) override {
    // A dictionary of floats needs both zeros, as in Flush.
    const bool has_dictionary =
        !pages.empty() && pages.front().header.kind == PageHeader::Kind::kDictionary;
    if (pages.empty() || (std::is_floating_point_v<T> && has_dictionary)) return;
    for (StoredPage& page : pages) {
      held_bytes_ += page.bytes->size();
      pages_.push_back({std::move(page)});
    }
    reused_ = Reused{.page = has_dictionary ? 1U : 0U};
  }

  void Append(const arrow::Array& array) override {
    if (reused_) return DescribeReused(array);
    if constexpr (kIsText<T>) MapCodes(array);
    const std::int64_t pages = (array.length() + kPageRows - 1) / kPageRows;
    const std::int64_t max_rows = (array.length() + pages - 1) / pages;
    for (std::int64_t first = 0; first < array.length();) {
      const std::int64_t rows = Gather(array, first, std::min(max_rows, array.length() - first));
      AddPage(rows);
      first += rows;
    }
  }

  std::int64_t held_bytes() const override { return held_bytes_ + std::ssize(dictionary_.bytes()); }

  std::int64_t Flush(const ChunkTarget& target) override {
    if (dictionary_.size() > 0) {
      if constexpr (std::is_floating_point_v<T>) {
        // Spark skips a chunk whose dictionary lacks the very zero that a filter names.
        if (dictionary_.Has(T{0}) || dictionary_.Has(-T{0})) {
          dictionary_.IndexOf(T{0});
          dictionary_.IndexOf(-T{0});
        }
      }
      pages_.insert(pages_.begin(),
                    EncodedPage{compressor_.Compress(PageHeader::Kind::kDictionary,
                                                     dictionary_.size(), dictionary_.bytes())});
    }
    if (reused_ && reused_->page < pages_.size()) ThrowOtherRows();
    target.metadata.SetStatistics(bounds_.Encode(rows_, nulls_));
    const std::int64_t bytes = WritePages(pages_, target);
    reused_.reset();
    source_entries_ = nullptr;
    pages_.clear();
    dictionary_ = {};
    bounds_ = {};
    rows_ = nulls_ = held_bytes_ = 0;
    return bytes;
  }

 private:
  static constexpr std::uint32_t kUnmapped = UINT32_MAX;

  // What has been seen of the reused page that comes next.
  struct Reused {
    std::size_t page = 0;
    std::int64_t rows = 0;
    std::int64_t nulls = 0;
    ValueBounds<T> bounds;
  };

  [[noreturn]] static void ThrowOtherRows() {
    throw parquet::ParquetException("a row group changed while it was copied");
  }

  void DescribeReused(const arrow::Array& array) {
    for (std::int64_t first = 0; first < array.length();) {
      if (reused_->page == pages_.size()) ThrowOtherRows();
      EncodedPage& page = pages_[reused_->page];
      const auto left = static_cast<std::int64_t>(page.stored.header.values) - reused_->rows;
      const std::int64_t rows =
          Gather(array, first, std::min({kPageRows, left, array.length() - first}));
      first += rows;
      reused_->rows += rows;
      reused_->nulls += rows - std::ssize(values_);
      reused_->bounds.Widen(values_);
      if (rows < left) continue;
      Describe(page, reused_->bounds, reused_->rows, reused_->nulls);
      reused_ = Reused{.page = reused_->page + 1};
    }
  }

  void Describe(EncodedPage& page, const ValueBounds<T>& bounds, std::int64_t rows,
                std::int64_t nulls) {
    page.statistics = bounds.Encode(rows, nulls);
    bounds_.Widen(bounds);
    rows_ += rows;
    nulls_ += nulls;
  }

  // Text that arrives with a dictionary is looked up once for each code, not for each row.
  void MapCodes(const arrow::Array& array) {
    const bool is_coded = array.type_id() == arrow::Type::DICTIONARY && array.null_count() == 0;
    next_code_ = is_coded ? array.data()->GetValues<std::int32_t>(1) : nullptr;
    if (!is_coded || !use_dictionary_ || source_entries_ == array.data()->dictionary) return;
    source_entries_ = array.data()->dictionary;
    index_of_code_.assign(source_entries_->length, kUnmapped);
  }

  template <typename Get>
  std::int64_t Gather(const arrow::Array& array, std::int64_t first, std::int64_t rows,
                      const Get& get) {
    values_.resize(rows);
    T* out = values_.data();
    std::int64_t bytes = 0;
    const auto is_full = [&](const T& value) {
      return kIsText<T> && (bytes += std::ssize(BytesOf(value))) > kPageBytes;
    };
    std::int64_t i = 0;
    if (array.null_count() == 0) {
      for (bool full = false; i < rows && !full; ++i) full = is_full(*out++ = get(first + i));
    } else {
      levels_.resize(rows);
      const std::uint8_t* validity = array.null_bitmap_data();
      for (bool full = false; i < rows && !full; ++i) {
        levels_[i] = arrow::bit_util::GetBit(validity, array.offset() + first + i);
        if (kIsText<T> && levels_[i] == 0) continue;
        full = is_full(*out = get(first + i));
        out += levels_[i];
      }
      levels_.resize(i);
    }
    values_.resize(out - values_.data());
    return i;
  }

  // Puts the values that are not NULL of up to `rows` rows in values_, and returns the rows taken.
  std::int64_t Gather(const arrow::Array& array, std::int64_t first, std::int64_t rows) {
    const auto from = [&]<typename Stored>(Stored) {
      return Gather(array, first, rows,
                    [stored = array.data()->GetValues<Stored>(1)](std::int64_t i) {
                      return static_cast<T>(Load<Stored>(stored + i));
                    });
    };
    if constexpr (kIsText<T>) {
      if (array.type_id() != arrow::Type::DICTIONARY) {
        const auto& strings = static_cast<const arrow::BinaryArray&>(array);
        return Gather(array, first, rows, [&](std::int64_t i) { return strings.GetView(i); });
      }
      const arrow::BinaryArray entries(array.data()->dictionary);
      const auto* indices = array.data()->GetValues<std::int32_t>(1);
      return Gather(array, first, rows,
                    [&](std::int64_t i) { return entries.GetView(indices[i]); });
    } else if constexpr (sizeof(T) == 1) {
      const auto& flags = static_cast<const arrow::BooleanArray&>(array);
      return Gather(array, first, rows,
                    [&](std::int64_t i) { return static_cast<T>(flags.Value(i)); });
    } else {
      if constexpr (std::is_integral_v<T>) {
        // A decimal that is stored as an integer is all in its low word.
        if (array.type()->byte_width() == 16) {
          const auto* words = array.data()->GetValues<std::int64_t>(1, 2 * array.offset());
          return Gather(array, first, rows,
                        [&](std::int64_t i) { return static_cast<T>(words[2 * i]); });
        }
        if (array.type()->byte_width() == 1) return from(std::int8_t{});
        if (array.type()->byte_width() == 2) return from(std::int16_t{});
      }
      return from(T{});
    }
  }

  void EncodePlain() {
    if constexpr (kIsText<T>) {
      std::size_t at = page_.size();
      std::size_t end = at;
      for (const T value : values_) end += 4 + value.size();
      page_.resize(end);
      char* out = page_.data();
      for (const T value : values_) {
        Store(out + at, static_cast<std::uint32_t>(value.size()));
        CopyBytes(value, out + at + 4);
        at += 4 + value.size();
      }
    } else if constexpr (sizeof(T) == 1) {
      for (std::size_t i = 0; i < values_.size(); ++i) {
        if (i % 8 == 0) page_ += '\0';
        page_.back() = static_cast<char>(page_.back() | (values_[i] << (i % 8)));
      }
    } else {
      page_.append(reinterpret_cast<const char*>(values_.data()), values_.size() * sizeof(T));
    }
  }

  // Encodes values_ as dictionary indices. Of text it leaves one of each value, which is all that
  // the bounds need.
  void EncodeIndices() {
    indices_.resize(values_.size());
    if (kIsText<T> && next_code_ != nullptr) {
      const std::int32_t* codes = std::exchange(next_code_, next_code_ + values_.size());
      for (std::size_t i = 0; i < values_.size(); ++i) {
        std::uint32_t& index = index_of_code_[codes[i]];
        if (index == kUnmapped) index = dictionary_.IndexOf(values_[i]);
        indices_[i] = index;
      }
    } else {
      std::uint32_t* index = indices_.data();
      for (const T& value : values_) *index++ = dictionary_.IndexOf(value);
    }
    const int bit_width = std::max(1, static_cast<int>(std::bit_width(dictionary_.size() - 1)));
    page_ += static_cast<char>(bit_width);
    EncodeHybrid(indices_, bit_width, page_);
    use_dictionary_ = !dictionary_.is_full();
    if (!kIsText<T>) return;
    std::vector<std::uint8_t> seen(dictionary_.size());
    std::size_t kept = 0;
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (std::exchange(seen[indices_[i]], 1) == 0) values_[kept++] = values_[i];
    }
    values_.resize(kept);
  }

  void AddPage(std::int64_t rows) {
    const std::int64_t nulls = rows - std::ssize(values_);
    page_.clear();
    if (is_nullable_) {
      page_.resize(4);
      nulls == 0 ? EncodeRun(1, rows, 1, page_) : EncodeHybrid(levels_, 1, page_);
      Store(page_.data(), static_cast<std::uint32_t>(page_.size() - 4));
    } else if (nulls > 0) {
      throw parquet::ParquetException("a column that cannot be NULL holds NULL");
    }
    // A page of only NULLs would need a dictionary that may never have an entry.
    const bool has_indices = use_dictionary_ && (!values_.empty() || dictionary_.size() > 0);
    PlainValues plain{.begin = page_.size()};
    if (!has_indices && !values_.empty()) {
      if (std::is_same_v<T, std::int64_t>) plain.kind = PlainValues::Kind::kNumbers;
      if (kIsText<T>) plain.kind = PlainValues::Kind::kTexts;
    }
    has_indices ? EncodeIndices() : EncodePlain();
    ValueBounds<T> bounds;
    bounds.Widen(values_);
    pages_.push_back({compressor_.Compress(
        has_indices ? PageHeader::Kind::kIndices : PageHeader::Kind::kPlain, rows, page_, plain)});
    Describe(pages_.back(), bounds, rows, nulls);
    held_bytes_ += pages_.back().stored.bytes->size() + sizeof(EncodedPage);
  }

  bool is_nullable_;
  bool use_dictionary_;
  PageCompressor compressor_;
  // The state of the open chunk.
  std::vector<EncodedPage> pages_;
  std::optional<Reused> reused_;
  ValueDictionary<T> dictionary_;
  std::shared_ptr<arrow::ArrayData> source_entries_;
  std::vector<std::uint32_t> index_of_code_;
  const std::int32_t* next_code_ = nullptr;
  ValueBounds<T> bounds_;
  std::int64_t rows_ = 0;
  std::int64_t nulls_ = 0;
  std::int64_t held_bytes_ = 0;
  // Scratch space for one page.
  std::vector<T> values_;
  std::vector<std::uint32_t> levels_;
  std::vector<std::uint32_t> indices_;
  std::string page_;
};

}  // namespace

std::unique_ptr<ColumnEncoder> ColumnEncoder::Make(const parquet::ColumnDescriptor& column,
                                                   const arrow::DataType& type,
                                                   bool use_dictionary) {
  using arrow::Type;
  const auto make = [&]<typename T>(T) -> std::unique_ptr<ColumnEncoder> {
    return std::make_unique<Encoder<T>>(column.max_definition_level() > 0, use_dictionary);
  };
  const bool is_integer =
      arrow::is_signed_integer(type.id()) || type.id() == Type::DATE32 ||
      type.id() == Type::DECIMAL128 ||
      (type.id() == Type::TIMESTAMP &&
       static_cast<const arrow::TimestampType&>(type).unit() != arrow::TimeUnit::SECOND);
  if (is_integer && column.physical_type() == parquet::Type::INT32) return make(std::int32_t{});
  if (is_integer && column.physical_type() == parquet::Type::INT64) return make(std::int64_t{});
  if (type.id() == Type::BOOL) return make(std::uint8_t{});
  if (type.id() == Type::FLOAT) return make(float{});
  if (type.id() == Type::DOUBLE) return make(double{});
  return arrow::is_binary_like(type.id()) ? make(std::string_view()) : nullptr;
}

}  // namespace lakekey::format
