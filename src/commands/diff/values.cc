#include "commands/diff/values.h"

#include <arrow/array/array_dict.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <string>

#include "base/arrow_status.h"
#include "base/packing.h"
#include "format/text/writer.h"
#include "keys/float_bits.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/rejects.h"
#include "types/text/json.h"
#include "types/text/parse.h"
#include "types/text/render.h"
#include "types/text/strings.h"
#include "types/type_facts.h"

namespace lakekey::diff {
namespace {

template <typename Bits>
bool IsSameFloat(std::string_view a, std::string_view b) {
  return keys::CanonicalFloat(Load<Bits>(a.data())) == keys::CanonicalFloat(Load<Bits>(b.data()));
}

// A number as a double, for the types in which that takes no detour through text.
std::optional<double> Rounded(const arrow::DataType& type, std::string_view bytes) {
  switch (type.id()) {
    case arrow::Type::DOUBLE:
      return Load<double>(bytes.data());
    case arrow::Type::FLOAT:
      return Load<float>(bytes.data());
    case arrow::Type::INT32:
      return Load<std::int32_t>(bytes.data());
    case arrow::Type::INT64:
      return static_cast<double>(Load<std::int64_t>(bytes.data()));
    case arrow::Type::DECIMAL128:
      return static_cast<double>(Load<__int128>(bytes.data())) /
             std::pow(10.0, static_cast<const arrow::DecimalType&>(type).scale());
    default:
      return std::nullopt;
  }
}

bool HasPlainCodes(const arrow::Array& array) {
  const auto& coded = static_cast<const arrow::DictionaryArray&>(array);
  return coded.indices()->type_id() == arrow::Type::INT32 &&
         arrow::is_binary_like(coded.dictionary()->type_id()) &&
         coded.dictionary()->null_count() == 0;
}

}  // namespace

ArrayPtr ConvertOrNull(const ArrayPtr& array, const TypePtr& type, bool spelled,
                       std::vector<bool>* misfits, bool truncates) {
  const auto convert = [&](const ArrayPtr& some) {
    if (!spelled || types::IsText(*type)) return types::Convert(some, type);
    return types::ParseText(types::Decode(some), type,
                            {.strictness = types::Strictness::kAmount, .truncates = truncates});
  };
  try {
    return convert(array);
  } catch (const types::ConversionError&) {
    if (misfits != nullptr) misfits->resize(array->length());
  }
  std::vector<ArrayPtr> pieces;
  const ArrayPtr null = Ok(arrow::MakeArrayOfNull(type, 1));
  types::IsolateBadRows(
      array->length(),
      [&](std::int64_t first, std::int64_t count) {
        pieces.push_back(convert(array->Slice(first, count)));
      },
      [](const Error& error) {
        return dynamic_cast<const types::ConversionError*>(&error) != nullptr;
      },
      [&](std::int64_t position, const Error&) {
        pieces.push_back(null);
        if (misfits != nullptr) (*misfits)[position] = true;
      });
  return Ok(arrow::Concatenate(pieces));
}

Values::Values(const ArrayPtr& array, const ColumnPair& pair, std::size_t side)
    : converted_(ConvertOrNull(array, pair.type, pair.is_written[side], &misfits_,
                               pair.tolerance.has_value())),
      original_(array) {
  if (converted_->type_id() == arrow::Type::DICTIONARY && !HasPlainCodes(*converted_))
    converted_ = types::Decode(converted_);
  const arrow::ArrayData* data = converted_->data().get();
  const arrow::Type::type type = pair.type->id();
  const bool is_fixed = (arrow::is_primitive(type) || arrow::is_fixed_size_binary(type)) &&
                        type != arrow::Type::HALF_FLOAT && pair.type->byte_width() > 0;
  if (!is_fixed && !arrow::is_binary_like(type)) {
    encoded_ = std::make_unique<keys::EncodedRows>(std::span(&converted_, 1), data->length);
    return;
  }
  if (converted_->null_count() > 0) validity_ = converted_->null_bitmap_data();
  first_bit_ = data->offset;
  if (is_fixed) {
    width_ = pair.type->byte_width();
    data_ = data->GetValues<char>(1, data->offset * pair.type->byte_width());
    return;
  }
  if (data->dictionary) {
    codes_ = data->GetValues<std::int32_t>(1);
    data = data->dictionary.get();
  }
  offsets_ = data->GetValues<std::int32_t>(1);
  data_ = data->buffers[2] && data->buffers[2]->size() > 0 ? data->GetValues<char>(2, 0) : "";
}

ArrayPtr Values::MisfitTexts() const {
  types::StringsBuilder texts(original_->length());
  for (std::int32_t row = 0; row < original_->length(); ++row)
    IsMisfit(row) ? texts.Append(*format::ValueText(*original_, row)) : texts.AppendNull();
  return texts.Finish();
}

inline std::string_view Values::Bytes(std::int32_t row) const {
  if (offsets_ == nullptr)
    return encoded_ ? (*encoded_)[row] : std::string_view(data_ + (row * width_), width_);
  const std::int32_t* at = offsets_ + (codes_ != nullptr ? codes_[row] : row);
  return {data_ + at[0], static_cast<std::size_t>(at[1] - at[0])};
}

// True only if the whole run is equal. The bytes under a NULL may make it false all the same.
bool Comparer::HaveSameBytes(const Values& a, const Values& b, const Run& run) {
  if (a.encoded_ || a.codes_ != nullptr || b.codes_ != nullptr) return false;
  if ((a.validity_ == nullptr) != (b.validity_ == nullptr) ||
      (a.validity_ != nullptr &&
       !arrow::internal::BitmapEquals(a.validity_, a.first_bit_ + run.before, b.validity_,
                                      b.first_bit_ + run.after, run.rows))) {
    return false;
  }
  if (a.offsets_ == nullptr) {
    return std::memcmp(a.data_ + (run.before * a.width_), b.data_ + (run.after * a.width_),
                       run.rows * a.width_) == 0;
  }
  const std::int32_t* ours = a.offsets_ + run.before;
  const std::int32_t* theirs = b.offsets_ + run.after;
  std::int32_t moved = 0;
  for (std::int32_t i = 1; i <= run.rows; ++i)
    moved |= (ours[i] - ours[0]) ^ (theirs[i] - theirs[0]);
  return moved == 0 &&
         std::memcmp(a.data_ + ours[0], b.data_ + theirs[0], ours[run.rows] - ours[0]) == 0;
}

// Adds a run of one row for each pair that may differ. A width of 0 stands for any.
template <std::size_t kWidth>
void Comparer::FindOtherBytes(std::span<const Values* const> before, const Values& after,
                              std::span<const Run> runs, std::vector<Run>& found) {
  constexpr std::int32_t kLongRun = 8;
  // Rows in another order are scattered over all of A.
  constexpr std::size_t kAhead = 16;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (i + (2 * kAhead) < runs.size()) {
      const Run& far = runs[i + (2 * kAhead)];
      const Values& far_values = *before[far.batch];
      if (far_values.validity_ != nullptr)
        __builtin_prefetch(far_values.validity_ + ((far_values.first_bit_ + far.before) >> 3));
      if constexpr (kWidth > 0) {
        __builtin_prefetch(far_values.data_ + (far.before * kWidth));
      } else if (far_values.offsets_ != nullptr) {
        __builtin_prefetch(
            (far_values.codes_ != nullptr ? far_values.codes_ : far_values.offsets_) + far.before);
        const Run& near = runs[i + kAhead];
        if (before[near.batch]->codes_ == nullptr) {
          const std::string_view text = before[near.batch]->Bytes(near.before);
          __builtin_prefetch(text.data());
          __builtin_prefetch(text.data() + text.size());
        }
      }
    }
    const Run& run = runs[i];
    const Values& a = *before[run.batch];
    const bool has_misfits = !a.misfits_.empty() || !after.misfits_.empty();
    if (run.rows >= kLongRun && !has_misfits && HaveSameBytes(a, after, run)) continue;
    for (std::int32_t x = run.before, y = run.after; x < run.before + run.rows; ++x, ++y) {
      const bool is_valid = a.IsValid(x);
      bool is_same = is_valid == after.IsValid(y);
      if constexpr (kWidth > 0) {
        is_same &= static_cast<bool>(
            static_cast<int>(!is_valid) |
            static_cast<int>(
                std::memcmp(a.data_ + (x * kWidth), after.data_ + (y * kWidth), kWidth) == 0));
      } else {
        is_same = is_same && (!is_valid || a.Bytes(x) == after.Bytes(y));
      }
      if (!is_same || (has_misfits && (a.IsMisfit(x) || after.IsMisfit(y))))
        found.push_back({run.batch, x, y, 1});
    }
  }
}

// For two values whose bytes differ, or of which one is a misfit.
bool Comparer::AreEqual(const ColumnPair& pair, const Values& a, const Values& b, const Run& row) {
  const bool are_values = a.IsValid(row.before) && b.IsValid(row.after);
  const arrow::Type::type type = pair.type->id();
  if (are_values && (type == arrow::Type::FLOAT || type == arrow::Type::DOUBLE)) {
    const auto is_same = a.width_ == 4 ? IsSameFloat<std::uint32_t> : IsSameFloat<std::uint64_t>;
    if (is_same(a.Bytes(row.before), b.Bytes(row.after))) return true;
  }
  if (are_values && type == arrow::Type::STRING && pair.is_json[kBefore] != pair.is_json[kAfter]) {
    const ArrayPtr text =
        types::JsonToText(pair.is_json[kBefore] ? *a.converted_->Slice(row.before, 1)
                                                : *b.converted_->Slice(row.after, 1));
    const std::string_view plain = pair.is_json[kBefore] ? b.Bytes(row.after) : a.Bytes(row.before);
    if (types::Strings(*text)[0] == plain) return true;
  }
  const bool are_misfits = a.IsMisfit(row.before) && b.IsMisfit(row.after);
  if (!are_misfits && !pair.tolerance) return false;
  if (!are_misfits && pair.tolerance->kind == Tolerance::Kind::kTime) {
    if (!are_values) return false;
    const auto ticks = [](std::string_view bytes) {
      return static_cast<long double>(Load<std::int64_t>(bytes.data()));
    };
    const auto per_second = static_cast<double>(types::TicksPerSecond(*pair.type));
    // The amount's own rounding must not cost a tick.
    constexpr double kSlack = 1e-3;
    return std::abs(ticks(a.Bytes(row.before)) - ticks(b.Bytes(row.after))) <=
           (pair.tolerance->amount * per_second) + kSlack;
  }
  if (const auto number = are_values ? Rounded(*pair.type, a.Bytes(row.before)) : std::nullopt) {
    const auto verdict = pair.tolerance->Allows(*number, *Rounded(*pair.type, b.Bytes(row.after)));
    // A float that seems too far off may be within reach as it is printed.
    if (verdict && (*verdict || type != arrow::Type::FLOAT)) return *verdict;
  }
  const std::optional<std::string> x = format::ValueText(*a.original_, row.before);
  const std::optional<std::string> y = format::ValueText(*b.original_, row.after);
  return x && y && ((are_misfits && x == y) || (pair.tolerance && pair.tolerance->Allows(*x, *y)));
}

std::vector<std::int32_t> Comparer::FindChanges(const ColumnPair& pair,
                                                std::span<const Values* const> before,
                                                const Values& after, std::span<const Run> runs) {
  std::vector<Run> suspects;
  switch (after.width_) {
    case 4:
      FindOtherBytes<4>(before, after, runs, suspects);
      break;
    case 8:
      FindOtherBytes<8>(before, after, runs, suspects);
      break;
    case 16:
      FindOtherBytes<16>(before, after, runs, suspects);
      break;
    default:
      FindOtherBytes<0>(before, after, runs, suspects);
  }
  std::vector<std::int32_t> changed;
  for (const Run& row : suspects) {
    if (!AreEqual(pair, *before[row.batch], after, row)) changed.push_back(row.after);
  }
  return changed;
}

}  // namespace lakekey::diff
