#include "format/parquet/column_decoder.h"

#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/packing.h"
#include "format/parquet/page_stream.h"
#include "format/parquet/rle_hybrid.h"
#include "format/parquet/snappy.h"

namespace lakekey::format {
namespace {

using parquet::ParquetException;
using Slots = std::span<const std::uint32_t>;

// Blocks of a fixed size get vector instructions.
bool AreBelow(Slots slots, std::size_t size) {
  constexpr std::size_t kBlock = 16;
  const auto limit = static_cast<std::uint32_t>(size);
  std::array<std::uint32_t, kBlock> outside = {};
  for (; slots.size() >= kBlock; slots = slots.subspan(kBlock)) {
    for (std::size_t i = 0; i < kBlock; ++i) outside[i] |= slots[i] >= limit ? 1 : 0;
  }
  return std::ranges::max(outside) == 0 && (slots.empty() || std::ranges::max(slots) < limit);
}

// The bytes of a plain value, or for a string the least.
std::size_t StoredWidth(const parquet::ColumnDescriptor& column) {
  if (column.physical_type() == parquet::Type::BYTE_ARRAY) return 4;
  if (column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY) return column.type_length();
  return parquet::GetTypeByteSize(column.physical_type());
}

bool ListsDictionary(const parquet::ColumnChunkMetaData& chunk) {
  return std::ranges::any_of(chunk.encodings(), [](parquet::Encoding::type encoding) {
    return encoding == parquet::Encoding::RLE_DICTIONARY ||
           encoding == parquet::Encoding::PLAIN_DICTIONARY;
  });
}

// Walks the pages and their levels. Each row of a page has a slot in a table of values, which is
// the page's own or the dictionary, and subclasses copy values out of those tables. A NULL has the
// slot after the last, where any bytes will do.
class Decoder : public ColumnDecoder {
 public:
  Decoder(const storage::InputFile& file, const parquet::ColumnChunkMetaData& chunk,
          const parquet::ColumnDescriptor& column, TypePtr type, Options options)
      : type_(std::move(type)),
        stored_width_(StoredWidth(column)),
        pages_(file, chunk, column, options.sparse),
        is_nullable_(column.max_definition_level() > 0),
        lists_dictionary_(ListsDictionary(chunk)) {}

  ArrayPtr Read(std::int64_t first, std::int64_t count,
                std::span<const std::int32_t> selection) final {
    const std::size_t length = selection.empty() ? count : selection.size();
    Start(length);
    validity_ = nullptr;
    for (std::size_t done = 0; done < length;) {
      const std::int64_t row =
          first + static_cast<std::int64_t>(selection.empty() ? done : selection[done]);
      if (row >= page_end_) LoadPage(row, first, count, selection);
      const std::int64_t shift = first - page_first_;
      Slots slots;
      if (selection.empty()) {
        const auto some = std::min<std::size_t>(length - done, page_end_ - row);
        if (is_dense_) {
          AppendRange(done, row - page_first_, some);
          done += some;
          continue;
        }
        slots = Slots(slots_).subspan(row - page_first_, some);
      } else {
        const auto some = selection.subspan(done);
        selected_slots_.resize(std::ranges::lower_bound(some, page_end_ - first) - some.begin());
        std::uint32_t* out = selected_slots_.data();
        const std::uint32_t* slot_of = slots_.data();
        if (is_dense_) {
          for (const std::int32_t pick : some.first(selected_slots_.size())) *out++ = pick + shift;
        } else {
          for (const std::int32_t pick : some.first(selected_slots_.size()))
            *out++ = slot_of[pick + shift];
        }
        slots = selected_slots_;
      }
      if (has_nulls_) MarkNulls(done, slots, length);
      Append(done, slots);
      done += slots.size();
    }
    const auto data = Finish(length);
    data->buffers[0] = std::move(validity_);
    data->null_count = data->buffers[0] ? arrow::kUnknownNullCount : 0;
    return arrow::MakeArray(data);
  }

  std::size_t WidestEntry() final {
    if (page_end_ == 0 && lists_dictionary_) LoadPage(0, 0, 0, {});
    return widest_entry_;
  }

 protected:
  /// False if `bytes` end before `count` values do.
  virtual bool LoadValues(std::string_view bytes, std::size_t count, bool is_dictionary) = 0;
  virtual void Start(std::size_t length) = 0;
  virtual void Append(std::size_t at, Slots slots) = 0;
  /// Values of a plain page without a NULL.
  virtual void AppendRange(std::size_t at, std::size_t first, std::size_t count) = 0;
  virtual std::shared_ptr<arrow::ArrayData> Finish(std::size_t length) = 0;

  TypePtr type_;
  std::size_t stored_width_;
  bool uses_dictionary_ = false;  // The present page does.
  std::size_t widest_entry_ = 0;

 private:
  // The other arguments are those of Read.
  void LoadPage(std::int64_t row, std::int64_t first, std::int64_t count,
                std::span<const std::int32_t> selection) {
    FlatPage page = pages_.Next(row);
    for (; page.kind == FlatPage::Kind::kDictionary; page = pages_.Next(row)) {
      if (has_dictionary_ || page_end_ > 0) throw ParquetException("a dictionary is out of place");
      if (!LoadValues(page.values, page.count, true)) ThrowTruncatedPage();
      dictionary_size_ = page.count;
      has_dictionary_ = true;
    }
    page_first_ = page.first;
    page_end_ = page.first + static_cast<std::int64_t>(page.count);
    std::size_t rows = page.count;
    if (page.may_stop_early && !selection.empty() && page_end_ <= first + count) {
      const std::int32_t last = *std::prev(std::ranges::lower_bound(selection, page_end_ - first));
      rows = first + last + 1 - page_first_;
    }
    DecodePage(page, rows);
  }

  // Loads the first `wanted` of a plain page's `count` values.
  void LoadPlain(std::string_view values, std::size_t count, std::size_t wanted) {
    // A checksum does not cover the header, which gives the count and the encoding.
    if (count > values.size() / stored_width_) ThrowTruncatedPage();
    // The margin is for strings, whose lengths are seldom spread quite evenly.
    const std::size_t likely_bytes =
        wanted == count ? values.size() : (values.size() * wanted / count) + (values.size() / 64);
    if (!LoadValues(pages_.Decompressed(values, likely_bytes), wanted, false) &&
        !LoadValues(pages_.Decompressed(values), wanted, false)) {
      ThrowTruncatedPage();
    }
  }

  // Only the first `rows` will be read.
  void DecodePage(FlatPage page, std::size_t rows) {
    std::size_t present = page.count;
    if (is_nullable_ && !IsRunOfOnes(page.levels, page.count)) {
      levels_.resize(page.count);
      DecodeHybrid(page.levels, 1, levels_);
      present = std::reduce(levels_.begin(), levels_.end());
    }
    has_nulls_ = present < page.count;
    uses_dictionary_ = page.kind == FlatPage::Kind::kIndices;
    is_dense_ = !uses_dictionary_ && !has_nulls_;
    if (!uses_dictionary_) {
      const std::size_t stored = present;
      if (rows < page.count) {
        page.count = rows;
        present = has_nulls_ ? std::reduce(levels_.data(), levels_.data() + rows) : rows;
      }
      LoadPlain(page.values, stored, present);
    }
    null_slot_ = uses_dictionary_ ? dictionary_size_ : present;
    if (is_dense_) return;

    slots_.resize(page.count + 1);
    const auto slots = std::span(slots_).first(present);
    if (!uses_dictionary_) {
      std::iota(slots.begin(), slots.end(), 0);
    } else if (present > 0) {
      const std::string_view values = pages_.Decompressed(page.values);
      if (values.empty()) ThrowTruncatedPage();
      DecodeHybrid(values.substr(1), static_cast<unsigned char>(values.front()), slots);
      if (!AreBelow(slots, dictionary_size_)) {
        throw ParquetException("a page points outside its dictionary");
      }
    }
    if (!has_nulls_) return;
    // From the back, so that no slot is overwritten before it has moved.
    std::uint32_t* const all = slots_.data();
    const std::uint32_t* const levels = levels_.data();
    const std::uint32_t null_slot = null_slot_;
    for (std::size_t i = page.count; i-- > 0;) {
      present -= levels[i];
      const std::uint32_t is_null = levels[i] - 1;
      all[i] = (all[present] & ~is_null) | (null_slot & is_null);
    }
    if (uses_dictionary_ && !has_dictionary_) LoadValues({}, 0, true);
  }

  void MarkNulls(std::size_t at, Slots slots, std::size_t length) {
    if (!validity_) {
      validity_ = Ok(arrow::AllocateBuffer(static_cast<std::int64_t>((length + 7) / 8)));
      std::memset(validity_->mutable_data(), 0xff, validity_->size());
    }
    std::uint8_t* bits = validity_->mutable_data();
    const std::uint32_t null_slot = null_slot_;
    for (std::size_t i = 0; i < slots.size();) {
      std::uint8_t& byte = bits[at / 8];
      unsigned nulls = 0;
      do {
        nulls |= static_cast<unsigned>(slots[i++] == null_slot) << (at++ % 8);
      } while (at % 8 != 0 && i < slots.size());
      byte ^= static_cast<std::uint8_t>(nulls);
    }
  }

  PageStream pages_;
  bool is_nullable_;
  bool lists_dictionary_;
  bool has_dictionary_ = false;
  std::size_t dictionary_size_ = 0;
  std::int64_t page_first_ = 0;
  std::int64_t page_end_ = 0;
  bool has_nulls_ = false;
  bool is_dense_ = false;  // Each row's slot is its position.
  std::uint32_t null_slot_ = 0;
  std::vector<std::uint32_t> levels_;
  std::vector<std::uint32_t> slots_;
  std::vector<std::uint32_t> selected_slots_;
  std::shared_ptr<arrow::Buffer> validity_;
};

template <std::size_t kWidth>
class FixedDecoder final : public Decoder {
 public:
  FixedDecoder(const storage::InputFile& file, const parquet::ColumnChunkMetaData& chunk,
               const parquet::ColumnDescriptor& column, TypePtr type, Options options)
      : Decoder(file, chunk, column, std::move(type), options),
        is_big_endian_(column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY) {}

 private:
  static constexpr bool kIsDecimal = kWidth == sizeof(__int128);

  bool LoadValues(std::string_view bytes, std::size_t count, bool is_dictionary) override {
    if (count > bytes.size() / stored_width_) return false;
    plain_ = bytes.data();
    if (!is_dictionary) return true;
    dictionary_ = Ok(arrow::AllocateBuffer(static_cast<std::int64_t>((count + 1) * kWidth)));
    char* out = dictionary_->mutable_data_as<char>();
    CopyPlain(0, count, out);
    std::memset(out + (count * kWidth), 0, kWidth);
    return true;
  }

  void CopyPlain(std::size_t first, std::size_t count, char* out) const {
    if constexpr (kIsDecimal) {
      for (std::size_t i = 0; i < count; ++i)
        Store(out + (i * kWidth), Decimal(plain_ + ((first + i) * stored_width_)));
    } else {
      std::copy_n(plain_ + (first * kWidth), count * kWidth, out);
    }
  }

  __int128 Decimal(const char* stored) const {
    if (!is_big_endian_)
      return stored_width_ == 4 ? Load<std::int32_t>(stored) : Load<std::int64_t>(stored);
    const unsigned __int128 high = __builtin_bswap64(Load<std::uint64_t>(stored));
    const unsigned __int128 bits =
        (high << 64) | __builtin_bswap64(Load<std::uint64_t>(stored + 8));
    return static_cast<__int128>(bits) >> (128 - (8 * stored_width_));
  }

  void Start(std::size_t length) override {
    values_ = Ok(arrow::AllocateBuffer(static_cast<std::int64_t>(length * kWidth)));
  }
  void Append(std::size_t at, Slots slots) override {
    const char* table = uses_dictionary_ ? dictionary_->data_as<char>() : plain_;
    char* out = values_->mutable_data_as<char>() + (at * kWidth);
    if (kIsDecimal && !uses_dictionary_) {
      for (std::size_t i = 0; i < slots.size(); ++i) CopyPlain(slots[i], 1, out + (i * kWidth));
      return;
    }
#pragma GCC unroll 4
    for (const std::size_t slot : slots) {
      std::memcpy(out, table + (slot * kWidth), kWidth);
      out += kWidth;
    }
  }
  void AppendRange(std::size_t at, std::size_t first, std::size_t count) override {
    CopyPlain(first, count, values_->mutable_data_as<char>() + (at * kWidth));
  }
  std::shared_ptr<arrow::ArrayData> Finish(std::size_t length) override {
    return arrow::ArrayData::Make(type_, static_cast<std::int64_t>(length),
                                  {nullptr, std::move(values_)});
  }

  bool is_big_endian_;
  const char* plain_ = nullptr;
  std::unique_ptr<arrow::Buffer> dictionary_;
  std::shared_ptr<arrow::Buffer> values_;
};

class StringDecoder final : public Decoder {
 public:
  StringDecoder(const storage::InputFile& file, const parquet::ColumnChunkMetaData& chunk,
                const parquet::ColumnDescriptor& column, TypePtr type, Options options)
      : Decoder(file, chunk, column, std::move(type), options),
        as_dictionary_(options.as_dictionary) {}

 private:
  // Value i ends where value i + 1's four bytes of length begin.
  struct Table {
    const char* bytes = nullptr;
    std::vector<std::uint32_t> starts;

    std::size_t Size(std::size_t slot) const { return starts[slot + 1] - starts[slot] - 4; }
  };

  bool LoadValues(std::string_view bytes, std::size_t count, bool is_dictionary) override {
    if (count > bytes.size() / 4) return false;
    if (as_dictionary_ && !is_dictionary && count > 0) {
      throw ParquetException("a page has an encoding that the footer does not list");
    }
    Table& table = is_dictionary ? dictionary_ : plain_;
    table.starts.resize(count + 2);
    std::uint32_t* starts = table.starts.data();
    std::size_t at = 0;
    std::size_t slot = 0;
    // While lengths stay the same, as those of identifiers do, no load waits for the one before.
    const std::size_t usual = count == 0 ? 0 : Load<std::uint32_t>(bytes.data());
    const std::size_t fitting = std::min(count, bytes.size() / (usual + 4));
    for (; slot < fitting && Load<std::uint32_t>(bytes.data() + at) == usual; at += usual + 4)
      starts[slot++] = at + 4;
    for (; slot < count; ++slot) {
      starts[slot] = at + 4;
      at += std::size_t{4} + Load<std::uint32_t>(bytes.data() + at);
      if (at > bytes.size()) return false;
    }
    starts[count] = at + 4;
    starts[count + 1] = at + 8;
    table.bytes = bytes.data();
    if (!is_dictionary) return true;
    dictionary_bytes_ = Ok(arrow::AllocateBuffer(static_cast<std::int64_t>(at + kPagePadding)));
    std::copy_n(bytes.data(), at, dictionary_bytes_->mutable_data_as<char>());
    table.bytes = dictionary_bytes_->data_as<char>();
    for (std::size_t i = 0; i < count && !as_dictionary_; ++i)
      widest_entry_ = std::max(widest_entry_, table.Size(i));
    return true;
  }

  void Start(std::size_t length) override {
    offsets_ = Ok(arrow::AllocateBuffer(static_cast<std::int64_t>((length + 1) * 4)));
    offsets_->mutable_data_as<std::int32_t>()[0] = 0;
    if (as_dictionary_) return;
    // The last batch is the best guess of this one's size.
    text_ = Ok(arrow::AllocateResizableBuffer(
        static_cast<std::int64_t>(used_ + (used_ / 8) + kPagePadding)));
    used_ = 0;
  }

  template <typename SlotAt>
  void Copy(const Table& table, std::size_t at, std::size_t count, std::size_t bytes,
            SlotAt slot_at) {
    if (used_ + bytes > INT32_MAX) {
      throw Error(ErrorKind::kLimit, "a few thousand rows of one column hold over 2 GB of text",
                  "leave that column out");
    }
    const auto needed = static_cast<std::int64_t>(used_ + bytes + kPagePadding);
    if (text_->size() < needed) Ok(text_->Resize(std::max(needed, text_->size() * 2)));
    char* out = text_->mutable_data_as<char>();
    std::int32_t* offsets = offsets_->mutable_data_as<std::int32_t>() + at + 1;
    const char* const from = table.bytes;
    const std::uint32_t* starts = table.starts.data();
    std::size_t used = used_;
    for (std::size_t i = 0; i < count; ++i) {
      constexpr std::size_t kShortBytes = 48;
      const std::size_t slot = slot_at(i);
      const std::size_t size = starts[slot + 1] - starts[slot] - 4;
      if (size <= kShortBytes) {
        std::memcpy(out + used, from + starts[slot], kShortBytes);
      } else {
        std::memcpy(out + used, from + starts[slot], size);
      }
      used += size;
      offsets[i] = static_cast<std::int32_t>(used);
    }
    used_ = used;
  }

  void Append(std::size_t at, Slots slots) override {
    const Table& table = uses_dictionary_ ? dictionary_ : plain_;
    if (as_dictionary_) {
      const std::size_t null_slot = table.starts.size() - 2;
      std::ranges::transform(slots, offsets_->mutable_data_as<std::uint32_t>() + at,
                             [&](std::uint32_t slot) { return slot == null_slot ? 0 : slot; });
      return;
    }
    std::size_t bytes = 0;
    for (const std::size_t slot : slots) bytes += table.Size(slot);
    Copy(table, at, slots.size(), bytes, [&](std::size_t i) { return slots[i]; });
  }
  void AppendRange(std::size_t at, std::size_t first, std::size_t count) override {
    Copy(plain_, at, count, plain_.starts[first + count] - plain_.starts[first] - (4 * count),
         [first](std::size_t i) { return first + i; });
  }

  std::shared_ptr<arrow::ArrayData> Strings(std::size_t length) {
    Ok(text_->Resize(static_cast<std::int64_t>(used_), false));
    return arrow::ArrayData::Make(type_, static_cast<std::int64_t>(length),
                                  {nullptr, std::move(offsets_), std::move(text_)});
  }

  std::shared_ptr<arrow::ArrayData> Finish(std::size_t length) override {
    if (!as_dictionary_) return Strings(length);
    auto indices =
        arrow::ArrayData::Make(arrow::dictionary(arrow::int32(), type_),
                               static_cast<std::int64_t>(length), {nullptr, std::move(offsets_)});
    if (!entries_) {
      const std::size_t count = std::max<std::size_t>(dictionary_.starts.size(), 2) - 2;
      as_dictionary_ = false;
      Start(count);
      as_dictionary_ = true;
      Copy(dictionary_, 0, count, count == 0 ? 0 : dictionary_.starts[count], std::identity());
      entries_ = Strings(count);
    }
    indices->dictionary = entries_;
    return indices;
  }

  bool as_dictionary_;
  Table plain_;
  Table dictionary_;
  std::unique_ptr<arrow::Buffer> dictionary_bytes_;
  std::shared_ptr<arrow::ArrayData> entries_;
  std::shared_ptr<arrow::Buffer> offsets_;  // Or the indices of a dictionary array.
  std::shared_ptr<arrow::ResizableBuffer> text_;
  std::size_t used_ = 0;
};

bool HandlesType(const parquet::ColumnDescriptor& column, const arrow::DataType& type) {
  const bool is_decimal = type.id() == arrow::Type::DECIMAL128;
  switch (column.physical_type()) {
    case parquet::Type::INT32:
    case parquet::Type::INT64:
    case parquet::Type::FLOAT:
    case parquet::Type::DOUBLE:
      return is_decimal || (arrow::is_primitive(type.id()) && type.id() != arrow::Type::DATE64 &&
                            type.byte_width() == parquet::GetTypeByteSize(column.physical_type()));
    case parquet::Type::FIXED_LEN_BYTE_ARRAY:
      return is_decimal && column.type_length() >= 1 && column.type_length() <= 16;
    case parquet::Type::BYTE_ARRAY:
      return arrow::is_binary_like(type.id());
    default:
      return false;
  }
}

bool HandlesChunk(const parquet::ColumnChunkMetaData& chunk,
                  const parquet::ColumnDescriptor& column, const arrow::DataType& type) {
  using parquet::Encoding;
  constexpr std::array kKnown = {Encoding::PLAIN, Encoding::PLAIN_DICTIONARY,
                                 Encoding::RLE_DICTIONARY, Encoding::RLE, Encoding::BIT_PACKED};
  const auto& listed = chunk.encodings();
  // Writers list BIT_PACKED for levels that are absent. Only the oldest used it for real ones.
  const bool has_old_levels = column.max_definition_level() > 0 &&
                              std::ranges::count(listed, Encoding::BIT_PACKED) > 0 &&
                              std::ranges::count(listed, Encoding::RLE) == 0;
  return column.max_repetition_level() == 0 && column.max_definition_level() <= 1 &&
         HandlesType(column, type) && chunk.type() == column.physical_type() && !listed.empty() &&
         !has_old_levels && !chunk.crypto_metadata() && chunk.file_path().empty() &&
         std::ranges::all_of(
             listed, [&](auto encoding) { return std::ranges::count(kKnown, encoding) > 0; });
}

}  // namespace

std::unique_ptr<ColumnDecoder> ColumnDecoder::Open(const storage::InputFile& file,
                                                   const parquet::ColumnChunkMetaData& chunk,
                                                   const parquet::ColumnDescriptor& column,
                                                   TypePtr type, Options options) {
  if (!HandlesChunk(chunk, column, *type)) return nullptr;
  switch (type->byte_width()) {
    case 4:
      return std::make_unique<FixedDecoder<4>>(file, chunk, column, std::move(type), options);
    case 8:
      return std::make_unique<FixedDecoder<8>>(file, chunk, column, std::move(type), options);
    case 16:
      return std::make_unique<FixedDecoder<16>>(file, chunk, column, std::move(type), options);
    default:
      return std::make_unique<StringDecoder>(file, chunk, column, std::move(type), options);
  }
}

}  // namespace lakekey::format
