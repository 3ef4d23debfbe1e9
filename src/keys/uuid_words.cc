#include "keys/uuid_words.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <bit>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/packing.h"
#include "types/batch.h"

namespace lakekey::keys {
namespace {

using SixteenBytes [[gnu::vector_size(16)]] = std::uint8_t;
using TwoWords [[gnu::vector_size(16)]] = std::uint64_t;

// The digits are packed in no particular order.
[[gnu::always_inline]] inline bool PackUuid(std::string_view text, UuidWords& words) {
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
  words = std::bit_cast<UuidWords>(low | (high << 4));
  const auto valid = std::bit_cast<TwoWords>(is_valid);
  return (valid[0] & valid[1]) == UINT64_MAX && at[8] == '-' && at[13] == '-' && at[18] == '-' &&
         at[23] == '-';
}

arrow::BinaryArray AsTexts(const ArrayPtr& column) {
  const ArrayPtr plain = types::Decode(column);
  Require(arrow::is_binary_like(plain->type_id()), "a key column changed its type");
  return arrow::BinaryArray(plain->data());
}

}  // namespace

bool IsOneText(const arrow::Schema& key) {
  return key.num_fields() == 1 && arrow::is_binary_like(key.field(0)->type()->id());
}

bool HoldsOnlyUuids(const ArrayPtr& column) {
  const arrow::BinaryArray texts = AsTexts(column);
  UuidWords words = {};
  for (std::int64_t i = 0; i < texts.length(); ++i) {
    if (texts.IsValid(i) && !PackUuid(texts.GetView(i), words)) return false;
  }
  return true;
}

void ForEachUuid(const Projection& key, const RowSet& rows, RowSet& null_keys, RowSet& others,
                 const UuidVisitor& visit) {
  key.ForEach(rows, "reading UUIDs", [&](const BatchPtr& keys, RowIds ids, std::size_t worker) {
    constexpr std::size_t kRowsAtOnce = 1024;
    const arrow::BinaryArray texts = AsTexts(keys->column(0));
    const bool has_nulls = texts.null_count() > 0;
    std::vector<UuidWords> words(kRowsAtOnce);
    std::vector<RowId> kept(kRowsAtOnce);
    for (std::int64_t i = 0; i < std::ssize(ids);) {
      std::size_t count = 0;
      for (; i < std::ssize(ids) && count < kRowsAtOnce; ++i) {
        if (has_nulls && texts.IsNull(i)) {
          null_keys.Add(ids[i]);
        } else if (PackUuid(texts.GetView(i), words[count])) {
          kept[count++] = ids[i];
        } else {
          others.Add(ids[i]);
        }
      }
      visit(std::span(words).first(count), std::span(kept).first(count), worker);
    }
  });
}

}  // namespace lakekey::keys
