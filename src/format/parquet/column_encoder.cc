#include "format/parquet/column_encoder.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/compression.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <optional>
#include <span>

#include "base/arrow_status.h"
#include "base/packing.h"
#include "format/parquet/page_header.h"
#include "format/parquet/rle_hybrid.h"
#include "format/parquet/snappy.h"

namespace lakekey::format {
namespace {

using parquet::Encoding;

constexpr std::size_t kMaxEntries = 1 << 15;
constexpr std::size_t kMaxDictionaryBytes = 512 << 10;
constexpr std::size_t kMaxBoundBytes = 4096;

template <typename T>
constexpr bool kIsText = std::is_same_v<T, std::string_view>;

template <typename T>
std::string_view BytesOf(const T& value) {
  if constexpr (kIsText<T>) {
    return value;
  } else {
    return {reinterpret_cast<const char*>(&value), sizeof(value)};
  }
}

// The distinct values of a chunk, in the plain encoding.
template <typename T>
class Dictionary {
 public:
  std::size_t size() const { return starts_.size(); }
  const std::string& bytes() const { return bytes_; }

  bool Has(const T& value) const { return slots_[SlotOf(BytesOf(value))] != 0; }

  std::uint32_t IndexOf(const T& value) {
    const std::string_view bytes = BytesOf(value);
    const std::size_t at = SlotOf(bytes);
    return slots_[at] == 0 ? Insert(bytes, at) : slots_[at] - 1;
  }

 private:
  // The slot of these bytes, or the free one where they belong.
  std::size_t SlotOf(std::string_view bytes) const {
    std::size_t at = HomeSlot(bytes);
    while (slots_[at] != 0 && Entry(slots_[at] - 1) != bytes) at = (at + 1) & (slots_.size() - 1);
    return at;
  }
  std::string_view Entry(std::size_t index) const {
    const char* start = &bytes_[starts_[index]];
    return {start, kIsText<T> ? Load<std::uint32_t>(start - 4) : sizeof(T)};
  }
  std::size_t HomeSlot(std::string_view bytes) const {
    return XXH3_64bits(bytes.data(), kIsText<T> ? bytes.size() : sizeof(T)) & (slots_.size() - 1);
  }

  [[gnu::noinline]] std::uint32_t Insert(std::string_view bytes, std::size_t at) {
    if (kIsText<T>) Pack(bytes_, static_cast<std::uint32_t>(bytes.size()));
    starts_.push_back(bytes_.size());
    bytes_ += bytes;
    slots_[at] = size();
    if (size() * 8 > slots_.size() && slots_.size() < 4 * kMaxEntries) {
      slots_.assign(slots_.size() * 2, 0);
      for (std::size_t index = 0; index < size(); ++index) {
        std::size_t free = HomeSlot(Entry(index));
        while (slots_[free] != 0) free = (free + 1) & (slots_.size() - 1);
        slots_[free] = index + 1;
      }
    }
    return size() - 1;
  }

  std::string bytes_;
  std::vector<std::uint32_t> starts_;
  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(256);  // An index plus one.
};

// Text is compared by its first eight bytes where those differ.
bool Less(std::string_view a, std::string_view b) {
  if (a.size() >= 8 && b.size() >= 8) {
    const auto x = Load<std::uint64_t>(a.data());
    const auto y = Load<std::uint64_t>(b.data());
    if (x != y) return __builtin_bswap64(x) < __builtin_bswap64(y);
  }
  return a < b;
}
template <typename T>
bool Less(T a, T b) {
  return a < b;
}

// The least and the greatest of some values. With a NaN there are none: Spark sorts it above all
// numbers, and would skip its row by the bounds of the others.
template <typename T>
struct Bounds {
  using Kept = std::conditional_t<kIsText<T>, std::string, T>;

  void Widen(std::span<const T> values) {
    if constexpr (std::is_floating_point_v<T>) {
      for (const T value : values) has_nan |= std::isnan(value);
    }
    if (values.empty() || has_nan) return;
    T low = range ? T(range->first) : values.front();
    T high = range ? T(range->second) : values.front();
    for (const T value : values) {
      low = Less(value, low) ? value : low;
      high = Less(high, value) ? value : high;
    }
    range = std::pair(Kept(low), Kept(high));
  }

  parquet::EncodedStatistics Encode(std::int64_t rows, std::int64_t nulls) const {
    parquet::EncodedStatistics statistics;
    statistics.set_null_count(nulls);
    statistics.all_null_value = nulls == rows;
    statistics.set_is_signed(!kIsText<T>);
    if (!range || has_nan) return statistics;
    T low = range->first;
    T high = range->second;
    if constexpr (std::is_floating_point_v<T>) {
      // The format asks that a zero bound cover both zeros.
      if (low == 0) low = -T{0};
      if (high == 0) high = 0;
    }
    statistics.set_min(std::string(BytesOf(low))).set_max(std::string(BytesOf(high)));
    statistics.is_min_value_exact = statistics.is_max_value_exact = true;
    statistics.ApplyStatSizeLimits(kMaxBoundBytes);
    return statistics;
  }

  std::optional<std::pair<Kept, Kept>> range;
  bool has_nan = false;
};

struct EncodedPage {
  PageHeader header;
  std::shared_ptr<arrow::Buffer> bytes;  // With the header.
  parquet::EncodedStatistics statistics;
};

// Returns the size of the pages before compression. A dictionary page comes first.
std::int64_t WritePages(std::span<const EncodedPage> pages, bool dictionary_overflowed,
                        const ChunkTarget& target) {
  const std::int64_t start = Ok(target.sink.Tell());
  std::int64_t end = start;
  std::int64_t data_start = start;
  std::int64_t rows = 0;
  std::int64_t uncompressed_bytes = 0;
  std::map<Encoding::type, std::int32_t> dictionary_pages;
  std::map<Encoding::type, std::int32_t> data_pages;
  for (const auto& [header, bytes, statistics] : pages) {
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
                         has_dictionary && dictionary_overflowed, dictionary_pages, data_pages);
  return uncompressed_bytes;
}

// T is the type that Parquet stores, and a boolean is a byte until it is packed.
template <typename T>
class Encoder final : public ColumnEncoder {
 public:
  Encoder(bool is_nullable, bool use_dictionary)
      : is_nullable_(is_nullable),
        use_dictionary_(use_dictionary && sizeof(T) > 1),
        codec_(Ok(arrow::util::Codec::Create(arrow::Compression::SNAPPY))) {}

  void Append(const arrow::Array& array) override {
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
      pages_.insert(pages_.begin(), MakePage(PageHeader::Kind::kDictionary, dictionary_.size(),
                                             dictionary_.bytes()));
    }
    target.metadata.SetStatistics(bounds_.Encode(rows_, nulls_));
    const std::int64_t bytes = WritePages(pages_, !use_dictionary_, target);
    pages_.clear();
    dictionary_ = {};
    bounds_ = {};
    rows_ = nulls_ = held_bytes_ = 0;
    return bytes;
  }

 private:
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
    for (std::size_t i = 0; i < values_.size(); ++i) indices_[i] = dictionary_.IndexOf(values_[i]);
    const int bit_width = std::max(1, static_cast<int>(std::bit_width(dictionary_.size() - 1)));
    page_ += static_cast<char>(bit_width);
    EncodeHybrid(indices_, bit_width, page_);
    use_dictionary_ =
        dictionary_.size() < kMaxEntries && dictionary_.bytes().size() < kMaxDictionaryBytes;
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
    has_indices ? EncodeIndices() : EncodePlain();
    Bounds<T> bounds;
    bounds.Widen(values_);
    if (bounds.range) bounds_.Widen(std::array<T, 2>{bounds.range->first, bounds.range->second});
    bounds_.has_nan |= bounds.has_nan;
    pages_.push_back(
        MakePage(has_indices ? PageHeader::Kind::kIndices : PageHeader::Kind::kPlain, rows, page_));
    pages_.back().statistics = bounds.Encode(rows, nulls);
    held_bytes_ += pages_.back().bytes->size() + sizeof(EncodedPage);
    rows_ += rows;
    nulls_ += nulls;
  }

  // Where Snappy saves under an eighth, as on random keys, the next pages are stored as they are.
  // Snappy is most of the time of writing them, and again of every reading.
  EncodedPage MakePage(PageHeader::Kind kind, std::size_t values, std::string_view page) {
    constexpr int kPagesBetweenTries = 31;
    const bool is_data = kind != PageHeader::Kind::kDictionary;
    std::string_view body = page;
    std::string literal;
    if (is_data && pages_to_store_ > 0) {
      --pages_to_store_;
      literal = SnappyLiteralHeader(page.size());
    } else {
      const auto* in = reinterpret_cast<const std::uint8_t*>(page.data());
      compressed_.resize(std::max<std::size_t>(compressed_.size(),
                                               codec_->MaxCompressedLen(std::ssize(page), in)));
      body = {compressed_.data(), static_cast<std::size_t>(Ok(codec_->Compress(
                                      std::ssize(page), in, std::ssize(compressed_),
                                      reinterpret_cast<std::uint8_t*>(compressed_.data()))))};
      if (is_data && page.size() > 1024 && body.size() * 8 > page.size() * 7)
        pages_to_store_ = kPagesBetweenTries;
    }
    const PageHeader header{.kind = kind,
                            .values = values,
                            .uncompressed_bytes = page.size(),
                            .compressed_bytes = literal.size() + body.size(),
                            .checksum = Crc32(body, Crc32(literal))};
    const std::string front = SerializePageHeader(header) + literal;
    std::shared_ptr<arrow::Buffer> stored =
        Ok(arrow::AllocateBuffer(std::ssize(front) + std::ssize(body)));
    std::ranges::copy(body, std::ranges::copy(front, stored->mutable_data_as<char>()).out);
    return {header, std::move(stored)};
  }

  bool is_nullable_;
  bool use_dictionary_;
  std::unique_ptr<arrow::util::Codec> codec_;
  int pages_to_store_ = 0;
  // The state of the open chunk.
  std::vector<EncodedPage> pages_;
  Dictionary<T> dictionary_;
  Bounds<T> bounds_;
  std::int64_t rows_ = 0;
  std::int64_t nulls_ = 0;
  std::int64_t held_bytes_ = 0;
  // Scratch space for one page.
  std::vector<T> values_;
  std::vector<std::uint32_t> levels_;
  std::vector<std::uint32_t> indices_;
  std::string page_;
  std::string compressed_;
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
