#include "keys/packed_keys.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <bit>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/packing.h"
#include "keys/key_words.h"
#include "keys/nulls.h"
#include "types/batch.h"

namespace lakekey::keys {
namespace {

// A bijection, so equal results mean equal keys.
std::uint64_t Scramble(std::uint64_t word) {
  word *= 0x9e3779b97f4a7c15;
  return (word ^ (word >> 32)) * 0xbf58476d1ce4e5b9;
}

using SixteenBytes [[gnu::vector_size(16)]] = std::uint8_t;
using TwoWords [[gnu::vector_size(16)]] = std::uint64_t;

// The digits are packed in no particular order.
[[gnu::always_inline]] inline bool PackUuid(std::string_view text, PackedKey<2>& words) {
  if (text.size() != 36) return false;
  const char* at = text.data();
  const auto fours = [at](int a, int b) {
    return Load<std::uint32_t>(at + a) | (std::uint64_t{Load<std::uint32_t>(at + b)} << 32);
  };
  auto is_valid = ~SixteenBytes{};
  const auto digits = [&](TwoWords characters) {
    const SixteenBytes decimal = std::bit_cast<SixteenBytes>(characters) - '0';
    const SixteenBytes letter = std::bit_cast<SixteenBytes>(characters) - 'a';
    const auto is_decimal = std::bit_cast<SixteenBytes>(decimal < 10);
    is_valid &= is_decimal | std::bit_cast<SixteenBytes>(letter < 6);
    return std::bit_cast<TwoWords>((decimal & is_decimal) | ((letter + 10) & ~is_decimal));
  };
  const TwoWords low = digits(TwoWords{Load<std::uint64_t>(at), fours(9, 14)});
  const TwoWords high = digits(TwoWords{fours(19, 24), Load<std::uint64_t>(at + 28)});
  words = std::bit_cast<PackedKey<2>>(low | (high << 4));
  const auto valid = std::bit_cast<TwoWords>(is_valid);
  return (valid[0] & valid[1]) == UINT64_MAX && at[8] == '-' && at[13] == '-' && at[18] == '-' &&
         at[23] == '-';
}

constexpr std::size_t kShortTextBytes = 15;

// The bits of the bytes of each length.
constexpr auto kShortTextMasks = [] {
  std::array<PackedKey<2>, kShortTextBytes + 1> masks = {};
  for (std::size_t size = 0; size < masks.size(); ++size) {
    for (std::size_t i = 0; i < size; ++i) masks[size][i / 8] |= 0xffULL << (8 * (i % 8));
  }
  return masks;
}();

// The last byte is the length. The bytes up to `readable_end` are safe to read.
[[gnu::always_inline]] inline bool PackShortText(std::string_view text, const char* readable_end,
                                                 PackedKey<2>& words) {
  if (text.size() > kShortTextBytes) return false;
  std::array<char, sizeof(words)> padded = {};
  const char* at = text.data();
  if (readable_end - at < std::ssize(padded)) [[unlikely]] {
    std::ranges::copy(text, padded.begin());
    at = padded.data();
  }
  const PackedKey<2>& mask = kShortTextMasks[text.size()];
  words = {Load<std::uint64_t>(at) & mask[0],
           (Load<std::uint64_t>(at + 8) & mask[1]) | (text.size() << 56)};
  return true;
}

class TextPacker {
 public:
  TextPacker(const ArrayPtr& column, Packing packing)
      : texts_(PlainTexts(column)),
        end_(texts_.length() == 0 ? nullptr
                                  : std::to_address(texts_.GetView(texts_.length() - 1).end())),
        is_uuid_(packing == Packing::kUuid),
        has_nulls_(texts_.null_count() > 0) {}

  bool IsNull(std::int64_t i) const { return has_nulls_ && texts_.IsNull(i); }

  [[gnu::always_inline]] bool Pack(std::int64_t i, PackedKey<2>& key) const {
    const std::string_view text = texts_.GetView(i);
    PackedKey<2> words = {};
    if (!(is_uuid_ ? PackUuid(text, words) : PackShortText(text, end_, words))) return false;
    key = {Scramble(words[0] ^ std::rotl(Scramble(words[1]), 32)), words[1]};
    return true;
  }

 private:
  static std::shared_ptr<arrow::ArrayData> PlainTexts(const ArrayPtr& column) {
    const ArrayPtr plain = types::Decode(column);
    Require(arrow::is_binary_like(plain->type_id()), "a key column changed its type");
    return plain->data();
  }

  arrow::BinaryArray texts_;
  const char* end_;
  bool is_uuid_;
  bool has_nulls_;
};

}  // namespace

bool IsOneText(const arrow::Schema& key) {
  return key.num_fields() == 1 && arrow::is_binary_like(key.field(0)->type()->id());
}

std::int64_t CountPackable(const ArrayPtr& column, Packing packing) {
  const TextPacker texts(column, packing);
  PackedKey<2> key = {};
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < column->length(); ++i)
    count += !texts.IsNull(i) && texts.Pack(i, key) ? 1 : 0;
  return count;
}

template <>
void PackedReader<1>::ForEach(const RowSet& rows, std::string_view step,
                              const Visitor& visit) const {
  ForEachWord(key_, rows, step, unpacked_.null_keys,
              [&](std::span<const std::int64_t> words, RowIds ids, std::size_t worker) {
                std::vector<Key> keys(kMaxVisitedRows);
                for (std::size_t from = 0; from < words.size(); from += kMaxVisitedRows) {
                  const std::size_t count = std::min(kMaxVisitedRows, words.size() - from);
#pragma GCC unroll 4
                  for (std::size_t i = 0; i < count; ++i) keys[i] = {Scramble(words[from + i])};
                  visit(std::span(keys).first(count), ids.subspan(from, count), worker);
                }
              });
}

template <>
void PackedReader<2>::ForEach(const RowSet& rows, std::string_view step,
                              const Visitor& visit) const {
  key_.ForEach(rows, step, [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
    const TextPacker texts(batch->column(0), packing_);
    std::vector<Key> keys(kMaxVisitedRows);
    std::vector<RowId> kept(kMaxVisitedRows);
    for (std::int64_t i = 0; i < std::ssize(ids);) {
      std::size_t count = 0;
      for (; i < std::ssize(ids) && count < kMaxVisitedRows; ++i) {
        if (texts.IsNull(i)) {
          unpacked_.null_keys.Add(ids[i]);
        } else if (texts.Pack(i, keys[count])) {
          kept[count++] = ids[i];
        } else {
          unpacked_.others.Add(ids[i]);
        }
      }
      visit(std::span(keys).first(count), std::span(kept).first(count), worker);
    }
  });
}

template <>
std::optional<PackedKey<1>> PackedReader<1>::First(const arrow::RecordBatch& keys) const {
  if (HasNull(keys.columns(), 0)) return std::nullopt;
  std::vector<std::int64_t> buffer;
  return Key{Scramble(WordsOf(keys, buffer).front())};
}

template <>
std::optional<PackedKey<2>> PackedReader<2>::First(const arrow::RecordBatch& keys) const {
  const TextPacker texts(keys.column(0), packing_);
  Key key = {};
  return !texts.IsNull(0) && texts.Pack(0, key) ? std::optional(key) : std::nullopt;
}

}  // namespace lakekey::keys
