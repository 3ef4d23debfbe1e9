#include "keys/encoding.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/extension_type.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <numeric>

#include "base/error.h"
#include "base/packing.h"
#include "base/text.h"
#include "keys/float_bits.h"

namespace lakekey::keys {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr char kNull = 0;
constexpr char kPresent = 1;
// In a string a zero byte becomes 00 FF, and the end is 00 00.
constexpr char kEscaped = '\xff';
// In a list, kElement precedes each element, and a zero follows the last.
constexpr char kElement = 1;

// Encodes one column in two passes: measure each row's length, then write at each row's cursor.
struct ColumnEncoder {
  std::function<void(std::span<std::size_t> lengths)> measure;
  std::function<void(std::span<char*> cursors)> write;
};

template <typename Length, typename Write>
ColumnEncoder Encoder(const ArrayPtr& array, const Length& length, const Write& write) {
  const std::uint8_t* validity = array->null_count() == 0 ? nullptr : array->null_bitmap_data();
  const auto is_null = [validity, offset = array->offset()](std::size_t i) {
    return validity != nullptr && !arrow::bit_util::GetBit(validity, offset + i);
  };
  return {[=](std::span<std::size_t> lengths) {
            for (std::size_t i = 0; i < lengths.size(); ++i) {
              lengths[i] += is_null(i) ? 1 : 1 + length(static_cast<std::int64_t>(i));
            }
          },
          [=, keep_alive = array](std::span<char*> cursors) {
            for (std::size_t i = 0; i < cursors.size(); ++i) {
              char* out = cursors[i];
              const bool null = is_null(i);
              *out++ = null ? kNull : kPresent;
              cursors[i] = null ? out : write(static_cast<std::int64_t>(i), out);
            }
          }};
}

template <typename Bits, typename Rank>
ColumnEncoder Fixed(const ArrayPtr& array, Rank rank) {
  return Encoder(
      array, [](std::int64_t) { return sizeof(Bits); },
      [values = array->data()->GetValues<Bits>(1), rank](std::int64_t i, char* out) {
        const std::uint64_t big_endian = __builtin_bswap64(
            static_cast<std::uint64_t>(rank(values[i])) << (64 - (8 * sizeof(Bits))));
        std::memcpy(out, &big_endian, sizeof(Bits));
        return out + sizeof(Bits);
      });
}

template <typename Bits>
ColumnEncoder Number(const ArrayPtr& array) {
  if (arrow::is_floating(array->type_id())) {
    return Fixed<Bits>(array, [](Bits bits) { return SortableFloat(bits); });
  }
  const Bits flip = arrow::is_unsigned_integer(array->type_id()) ? 0 : kSignBit<Bits>;
  return Fixed<Bits>(array, [flip](Bits bits) { return static_cast<Bits>(bits ^ flip); });
}

ColumnEncoder FixedBytes(const ArrayPtr& array) {
  const std::size_t width = array->type()->byte_width();
  const char* values = array->data()->GetValues<char>(1, 0) + (array->offset() * width);
  return Encoder(
      array, [width](std::int64_t) { return width; },
      [=, is_decimal = arrow::is_decimal(array->type_id())](std::int64_t i, char* out) {
        std::memcpy(out, values + (i * width), width);
        if (is_decimal) {
          std::reverse(out, out + width);
          *out = static_cast<char>(*out ^ 0x80);
        }
        return out + width;
      });
}

template <typename Strings>
ColumnEncoder Text(const ArrayPtr& array) {
  const auto* strings = static_cast<const Strings*>(array.get());
  bool has_zero = true;
  if constexpr (requires { strings->total_values_length(); }) {
    has_zero = strings->length() > 0 && strings->total_values_length() > 0 &&
               std::memchr(strings->GetView(0).data(), 0, strings->total_values_length());
  }
  return Encoder(
      array,
      [=](std::int64_t i) {
        const std::string_view text = strings->GetView(i);
        return text.size() + 2 + (has_zero ? std::ranges::count(text, '\0') : 0);
      },
      [=](std::int64_t i, char* out) {
        if (has_zero) {
          for (const char c : strings->GetView(i)) {
            *out++ = c;
            if (c == '\0') *out++ = kEscaped;
          }
        } else {
          out = CopyBytes(strings->GetView(i), out);
        }
        out[0] = out[1] = 0;
        return out + 2;
      });
}

std::shared_ptr<EncodedRows> Nested(std::span<const ArrayPtr> columns, std::int64_t rows) {
  return std::make_shared<EncodedRows>(columns, rows);
}

ColumnEncoder Struct(const ArrayPtr& array) {
  const auto fields =
      Nested(static_cast<const arrow::StructArray&>(*array).fields(), array->length());
  return Encoder(
      array, [=](std::int64_t i) { return (*fields)[i].size(); },
      [=](std::int64_t i, char* out) { return CopyBytes((*fields)[i], out); });
}

template <typename Lists>
ColumnEncoder List(const ArrayPtr& array) {
  const auto* lists = static_cast<const Lists*>(array.get());
  // A slice of a list array still holds every element; encode only those in use.
  std::int64_t begin = lists->values()->length();
  std::int64_t end = 0;
  for (std::int64_t i = 0; i < lists->length(); ++i) {
    begin = std::min<std::int64_t>(begin, lists->value_offset(i));
    end = std::max<std::int64_t>(end, lists->value_offset(i) + lists->value_length(i));
  }
  const ArrayPtr values = lists->values()->Slice(begin, std::max(end, begin) - begin);
  const auto elements = Nested({&values, 1}, values->length());
  const auto element = [=](std::int64_t i, std::int64_t j) {
    return (*elements)[lists->value_offset(i) - begin + j];
  };
  return Encoder(
      array,
      [=](std::int64_t i) {
        std::size_t length = 1;
        for (std::int64_t j = 0; j < lists->value_length(i); ++j)
          length += 1 + element(i, j).size();
        return length;
      },
      [=](std::int64_t i, char* out) {
        std::vector<std::string_view> ordered;
        for (std::int64_t j = 0; j < lists->value_length(i); ++j) ordered.push_back(element(i, j));
        if (lists->type_id() == arrow::Type::MAP) std::ranges::sort(ordered);
        for (const std::string_view item : ordered) {
          *out++ = kElement;
          out = CopyBytes(item, out);
        }
        *out = 0;
        return out + 1;
      });
}

// Encodes each distinct value once.
ColumnEncoder Dictionary(const ArrayPtr& array) {
  const auto* encoded = static_cast<const arrow::DictionaryArray*>(array.get());
  const auto values = Nested({&encoded->dictionary(), 1}, encoded->dictionary()->length());
  const bool is_simple =
      encoded->null_count() == 0 && encoded->indices()->type_id() == arrow::Type::INT32;
  const std::int32_t* codes = is_simple ? array->data()->GetValues<std::int32_t>(1) : nullptr;
  const auto value = [=, keep_alive = array](std::size_t row) {
    if (codes != nullptr) return (*values)[codes[row]];
    const auto i = static_cast<std::int64_t>(row);
    return encoded->IsNull(i) ? std::string_view(&kNull, 1) : (*values)[encoded->GetValueIndex(i)];
  };
  return {[=](std::span<std::size_t> lengths) {
            for (std::size_t i = 0; i < lengths.size(); ++i) lengths[i] += value(i).size();
          },
          [=](std::span<char*> cursors) {
            for (std::size_t i = 0; i < cursors.size(); ++i)
              cursors[i] = CopyBytes(value(i), cursors[i]);
          }};
}

ColumnEncoder MakeEncoder(const ArrayPtr& array) {
  using arrow::Type;
  switch (array->type_id()) {
    case Type::NA:
      return {[](std::span<std::size_t> lengths) {
                for (std::size_t& length : lengths) ++length;
              },
              [](std::span<char*> cursors) {
                for (char*& cursor : cursors) *cursor++ = kNull;
              }};
    case Type::BOOL:
      return Encoder(
          array, [](std::int64_t) { return 1U; },
          [flags = static_cast<const arrow::BooleanArray*>(array.get())](std::int64_t i,
                                                                         char* out) {
            *out = flags->Value(i) ? 1 : 0;
            return out + 1;
          });
    case Type::STRING:
    case Type::BINARY:
      return Text<arrow::BinaryArray>(array);
    case Type::LARGE_STRING:
    case Type::LARGE_BINARY:
      return Text<arrow::LargeBinaryArray>(array);
    case Type::STRING_VIEW:
    case Type::BINARY_VIEW:
      return Text<arrow::BinaryViewArray>(array);
    case Type::STRUCT:
      return Struct(array);
    case Type::LIST:
    case Type::MAP:
      return List<arrow::ListArray>(array);
    case Type::LARGE_LIST:
      return List<arrow::LargeListArray>(array);
    case Type::LIST_VIEW:
      return List<arrow::ListViewArray>(array);
    case Type::LARGE_LIST_VIEW:
      return List<arrow::LargeListViewArray>(array);
    case Type::FIXED_SIZE_LIST:
      return List<arrow::FixedSizeListArray>(array);
    case Type::DICTIONARY:
      return Dictionary(array);
    case Type::EXTENSION:
      return MakeEncoder(static_cast<const arrow::ExtensionArray&>(*array).storage());
    case Type::FIXED_SIZE_BINARY:
      return FixedBytes(array);
    default:
      break;
  }
  switch (array->type()->byte_width()) {
    case 1:
      return Number<std::uint8_t>(array);
    case 2:
      return Number<std::uint16_t>(array);
    case 4:
      return Number<std::uint32_t>(array);
    case 8:
      return Number<std::uint64_t>(array);
    case 16:
    case 32:
      return FixedBytes(array);
    default:
      throw Error(ErrorKind::kUnsupported,
                  Str("cannot compare values of type {}", array->type()->ToString()),
                  "choose a key without that column");
  }
}

bool IsIntegerWithoutNulls(const ArrayPtr& array) {
  const int width = array->type()->byte_width();
  return arrow::is_primitive(array->type_id()) && !arrow::is_floating(array->type_id()) &&
         (width == 4 || width == 8) && array->null_count() == 0;
}

// What Number gives for such a column, in rows of one length.
template <typename Bits>
void WriteIntegers(const arrow::Array& array, Direction direction, std::size_t rows,
                   std::size_t stride, char* out) {
  const Bits sign = arrow::is_unsigned_integer(array.type_id()) ? 0 : kSignBit<Bits>;
  const Bits flip = direction.descending ? ~sign : sign;
  const Bits* values = array.data()->GetValues<Bits>(1);
  for (std::size_t i = 0; i < rows; ++i, out += stride) {
    const Bits bits = values[i] ^ flip;
    *out = kPresent;
    Store<Bits>(out + 1, sizeof(Bits) == 8 ? __builtin_bswap64(bits) : __builtin_bswap32(bits));
  }
}

}  // namespace

EncodedRows::EncodedRows(std::span<const ArrayPtr> columns, std::int64_t rows,
                         std::span<const Direction> directions)
    : offsets_(rows + 1) {
  if (rows > 0 && std::ranges::all_of(columns, IsIntegerWithoutNulls)) {
    std::size_t stride = 0;
    for (const ArrayPtr& column : columns) stride += 1 + column->type()->byte_width();
    for (std::size_t i = 0; i < offsets_.size(); ++i) offsets_[i] = i * stride;
    bytes_.resize(offsets_.back());
    char* out = bytes_.data();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const int width = columns[i]->type()->byte_width();
      (width == 8 ? WriteIntegers<std::uint64_t>
                  : WriteIntegers<std::uint32_t>)(*columns[i],
                                                  directions.empty() ? Direction() : directions[i],
                                                  rows, stride, out);
      out += 1 + width;
    }
    return;
  }
  std::vector<ColumnEncoder> encoders;
  for (const ArrayPtr& column : columns) {
    encoders.push_back(MakeEncoder(column));
    encoders.back().measure(std::span(offsets_).subspan(1));
  }
  std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
  bytes_.resize(offsets_.back());
  std::vector<char*> cursors(rows);
  for (std::int64_t i = 0; i < rows; ++i) cursors[i] = bytes_.data() + offsets_[i];

  for (std::size_t column = 0; column < encoders.size(); ++column) {
    const Direction direction = directions.empty() ? Direction() : directions[column];
    if (!direction.descending && direction.nulls_first) {
      encoders[column].write(cursors);
      continue;
    }
    const std::vector<char*> starts = cursors;
    encoders[column].write(cursors);
    for (std::int64_t i = 0; i < rows; ++i) {
      if (*starts[i] == kNull) {
        *starts[i] = direction.nulls_first ? kNull : kPresent + 1;
      } else if (direction.descending) {
        std::transform(starts[i] + 1, cursors[i], starts[i] + 1, std::bit_not<char>());
      }
    }
  }
}

std::string DecodeText(std::string_view row) {
  return std::string(row.substr(1, row.find('\0', 1) - 1));
}

void ThrowKeyTooLong() {
  throw Error(ErrorKind::kLimit,
              Str("a row's key and order take more than {}", ByteSize(kMaxKeyBytes)),
              "choose a key without that column");
}

std::string WhyIncomparable(const arrow::Field& field) {
  if (field.metadata() && field.metadata()->Contains("lakekey.incomparable")) {
    return field.metadata()->Get("lakekey.incomparable").ValueOr("");
  }
  const arrow::DataType& type = *field.type();
  if (type.id() == arrow::Type::MAP) return "maps have no order and no equality in Spark";
  if (type.id() == arrow::Type::EXTENSION &&
      static_cast<const arrow::ExtensionType&>(type).extension_name().ends_with("variant")) {
    return "variants have no order and no equality in Spark";
  }
  for (const FieldPtr& child : type.fields()) {
    if (std::string why = WhyIncomparable(*child); !why.empty()) return why;
  }
  return {};
}

}  // namespace lakekey::keys
