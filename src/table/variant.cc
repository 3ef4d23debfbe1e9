#include "table/variant.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/extension_type.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "base/arrow_status.h"
#include "table/schema.h"
#include "types/batch.h"

namespace lakekey::table {
namespace {

using arrow::Type;

// The low two bits of a value's first byte. A primitive's other six are its Tag.
constexpr unsigned kObject = 2;
constexpr unsigned kArray = 3;

enum class Tag : std::uint8_t {
  kNull,
  kTrue,
  kFalse,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kDouble,
  kDecimal4,
  kDecimal8,
  kDecimal16,
  kDate,
  kInstantMicros,
  kZonelessMicros,
  kFloat,
  kBinary,
  kString,
  kTimeMicros,
  kInstantNanos,
  kZonelessNanos,
  kUuid
};

std::string Start(Tag tag) { return {static_cast<char>(static_cast<unsigned>(tag) << 2)}; }

// The bytes that numbers up to `most` need.
unsigned WidthOf(std::size_t most) {
  return (static_cast<unsigned>(std::bit_width(most | 1)) + 7) / 8;
}

void Put(std::string& bytes, std::size_t number, unsigned width) {
  for (unsigned i = 0; i < width; ++i) bytes += static_cast<char>(number >> (8 * i));
}

std::optional<Tag> FixedWidthTag(const arrow::DataType& type) {
  switch (type.id()) {
    case Type::INT8:
      return Tag::kInt8;
    case Type::INT16:
      return Tag::kInt16;
    case Type::INT32:
      return Tag::kInt32;
    case Type::INT64:
      return Tag::kInt64;
    case Type::FLOAT:
      return Tag::kFloat;
    case Type::DOUBLE:
      return Tag::kDouble;
    case Type::DATE32:
      return Tag::kDate;
    case Type::FIXED_SIZE_BINARY:
      return type.byte_width() == 16 ? std::optional(Tag::kUuid) : std::nullopt;
    default:
      break;
  }
  if (type.Equals(arrow::time64(arrow::TimeUnit::MICRO))) return Tag::kTimeMicros;
  if (type.id() != Type::TIMESTAMP) return std::nullopt;
  const auto& time = static_cast<const arrow::TimestampType&>(type);
  const bool zoned = !time.timezone().empty();
  if (time.unit() == arrow::TimeUnit::NANO) return zoned ? Tag::kInstantNanos : Tag::kZonelessNanos;
  if (time.unit() != arrow::TimeUnit::MICRO) return std::nullopt;
  return zoned ? Tag::kInstantMicros : Tag::kZonelessMicros;
}

ArrayPtr PlainLayout(const ArrayPtr& array) {
  if (!array) return array;
  return array->type_id() == Type::EXTENSION
             ? static_cast<const arrow::ExtensionArray&>(*array).storage()
             : types::Decode(array);
}

// One level of shredding: each row has encoded bytes, a typed value, both (an object of which only
// some members are shredded) or neither (a member that is absent).
struct Level {
  std::string name;  // As a member of an object.
  std::shared_ptr<arrow::BinaryArray> encoded;
  ArrayPtr typed;
  std::vector<Level> children;
};

class Assembler {
 public:
  explicit Assembler(std::string_view file) : file_(file) {}

  ArrayPtr Run(const ArrayPtr& stored) {
    const Level root = Describe(stored, 0);
    const auto metadata = Bytes(static_cast<const arrow::StructArray&>(*stored), "metadata");
    arrow::BinaryBuilder values;
    arrow::BinaryBuilder dictionaries;
    arrow::TypedBufferBuilder<bool> valid;
    for (std::int64_t row = 0; row < stored->length(); ++row) {
      Ok(valid.Append(stored->IsValid(row)));
      if (stored->IsNull(row)) {
        Ok(values.AppendNull());
        Ok(dictionaries.AppendNull());
        continue;
      }
      Expect(metadata && metadata->IsValid(row));
      ReadNames(metadata->GetView(row));
      Ok(values.Append(Encode(root, row).value_or(Start(Tag::kNull))), file_);
      Ok(dictionaries.Append(metadata->GetView(row)), file_);
    }
    return Ok(arrow::StructArray::Make({Ok(values.Finish()), Ok(dictionaries.Finish())},
                                       std::vector<std::string>{"value", "metadata"},
                                       Ok(valid.Finish())));
  }

 private:
  struct Member {
    std::size_t id = 0;  // Of its name, in the row's metadata.
    std::size_t offset = 0;
  };

  void Expect(bool holds) const {
    if (!holds) ThrowDamaged(file_, "a shredded variant is malformed");
  }

  // Takes a little-endian number off the front.
  std::size_t Take(std::string_view& bytes, unsigned width) const {
    Expect(bytes.size() >= width);
    std::size_t number = 0;
    for (unsigned i = 0; i < width; ++i) {
      number |= std::size_t{static_cast<std::uint8_t>(bytes[i])} << (8 * i);
    }
    bytes.remove_prefix(width);
    return number;
  }

  std::vector<std::size_t> TakeMany(std::string_view& bytes, std::size_t count,
                                    unsigned width) const {
    Expect(count <= bytes.size());
    std::vector<std::size_t> numbers(count);
    for (std::size_t& number : numbers) number = Take(bytes, width);
    return numbers;
  }

  std::shared_ptr<arrow::BinaryArray> Bytes(const arrow::StructArray& group,
                                            const std::string& name) const {
    const ArrayPtr bytes = PlainLayout(group.GetFieldByName(name));
    Expect(!bytes || bytes->type_id() == Type::BINARY);
    return std::static_pointer_cast<arrow::BinaryArray>(bytes);
  }

  Level Describe(const ArrayPtr& stored, int depth) const {
    Expect(stored->type_id() == Type::STRUCT && depth <= kMaxNesting);
    const auto& group = static_cast<const arrow::StructArray&>(*stored);
    Level level{.encoded = Bytes(group, "value"),
                .typed = PlainLayout(group.GetFieldByName("typed_value"))};
    if (!level.typed) return level;
    if (level.typed->type_id() == Type::LIST) {
      level.children.push_back(
          Describe(static_cast<const arrow::ListArray&>(*level.typed).values(), depth + 1));
    } else if (level.typed->type_id() == Type::STRUCT) {
      const auto& members = static_cast<const arrow::StructArray&>(*level.typed);
      for (int i = 0; i < members.num_fields(); ++i) {
        level.children.push_back(Describe(members.field(i), depth + 1));
        level.children.back().name = members.type()->field(i)->name();
      }
    }
    return level;
  }

  void ReadNames(std::string_view metadata) {
    const std::size_t header = Take(metadata, 1);
    Expect((header & 0x0F) == 1);
    const unsigned width = (header >> 6) + 1;
    const std::size_t count = Take(metadata, width);
    const std::vector<std::size_t> offsets = TakeMany(metadata, count + 1, width);
    Expect(std::ranges::is_sorted(offsets) && offsets.back() <= metadata.size());
    names_.clear();
    for (std::size_t i = 0; i < count; ++i) {
      names_.push_back(metadata.substr(offsets[i], offsets[i + 1] - offsets[i]));
    }
  }

  std::optional<std::string> Encode(const Level& level, std::int64_t row) const {
    std::optional<std::string> encoded;
    if (level.encoded && level.encoded->IsValid(row)) encoded = level.encoded->GetView(row);
    if (!level.typed || level.typed->IsNull(row)) return encoded;
    if (level.typed->type_id() == Type::STRUCT) return EncodeObject(level, row, encoded);
    Expect(!encoded);
    if (level.typed->type_id() != Type::LIST) return EncodePrimitive(*level.typed, row);
    const auto& lists = static_cast<const arrow::ListArray&>(*level.typed);
    std::vector<Member> items;
    std::string data;
    for (std::int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
      items.push_back({.offset = data.size()});
      data += Encode(level.children.front(), i).value_or(Start(Tag::kNull));
    }
    return Frame(kArray, items, data);
  }

  // Members may lie in any order in an object's data, so that of `rest` is kept as it is.
  std::string EncodeObject(const Level& level, std::int64_t row,
                           const std::optional<std::string>& rest) const {
    std::vector<Member> members;
    std::string data;
    if (rest) {
      std::string_view bytes = *rest;
      const std::size_t header = Take(bytes, 1);
      Expect((header & 3) == kObject);
      const std::size_t count = Take(bytes, (header & 0x40) != 0 ? 4 : 1);
      const auto ids = TakeMany(bytes, count, ((header >> 4) & 3) + 1);
      const auto offsets = TakeMany(bytes, count + 1, ((header >> 2) & 3) + 1);
      Expect(offsets.back() <= bytes.size());
      data = bytes.substr(0, offsets.back());
      for (std::size_t i = 0; i < count; ++i) {
        Expect(ids[i] < names_.size() && offsets[i] < data.size());
        members.push_back({ids[i], offsets[i]});
      }
    }
    for (const Level& child : level.children) {
      const auto value = Encode(child, row);
      if (!value) continue;
      const auto name = std::ranges::find(names_, child.name);
      Expect(name != names_.end());
      members.push_back({static_cast<std::size_t>(name - names_.begin()), data.size()});
      data += *value;
    }
    const auto name = [&](const Member& member) { return names_[member.id]; };
    std::ranges::sort(members, {}, name);
    Expect(std::ranges::adjacent_find(members, {}, name) == members.end());
    return Frame(kObject, members, data);
  }

  std::string Frame(unsigned kind, const std::vector<Member>& members,
                    const std::string& data) const {
    const unsigned large = members.size() > 0xFF ? 1 : 0;
    const unsigned offset_width = WidthOf(data.size());
    const unsigned id_width = kind == kObject ? WidthOf(names_.size()) : 0;
    const unsigned sizes = kind == kObject ? (large << 2) | (id_width - 1) : large;
    std::string bytes;
    Put(bytes, (sizes << 4) | ((offset_width - 1) << 2) | kind, 1);
    Put(bytes, members.size(), large != 0 ? 4 : 1);
    for (const Member& member : members) Put(bytes, member.id, id_width);
    for (const Member& member : members) Put(bytes, member.offset, offset_width);
    Put(bytes, data.size(), offset_width);
    return bytes + data;
  }

  std::string EncodePrimitive(const arrow::Array& array, std::int64_t row) const {
    const arrow::DataType& type = *array.type();
    if (type.id() == Type::BOOL) {
      return Start(static_cast<const arrow::BooleanArray&>(array).Value(row) ? Tag::kTrue
                                                                             : Tag::kFalse);
    }
    if (type.id() == Type::STRING || type.id() == Type::BINARY) {
      const std::string_view text = static_cast<const arrow::BinaryArray&>(array).GetView(row);
      std::string bytes = Start(type.id() == Type::STRING ? Tag::kString : Tag::kBinary);
      Put(bytes, text.size(), 4);
      return bytes.append(text);
    }
    // Arrow and the variant encoding are both little-endian, so a number's low bytes come first.
    const auto raw = [&](int width) {
      return std::string(
          array.data()->GetValues<char>(1, (array.offset() + row) * type.byte_width()), width);
    };
    if (const auto tag = FixedWidthTag(type)) return Start(*tag) + raw(type.byte_width());
    Expect(type.id() == Type::DECIMAL128);
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    const char scale = static_cast<char>(decimal.scale());
    if (decimal.precision() <= 9) return Start(Tag::kDecimal4) + scale + raw(4);
    if (decimal.precision() <= 18) return Start(Tag::kDecimal8) + scale + raw(8);
    return Start(Tag::kDecimal16) + scale + raw(16);
  }

  std::string_view file_;
  std::vector<std::string_view> names_;  // Of the row being assembled.
};

}  // namespace

ArrayPtr Unshred(const ArrayPtr& stored, std::string_view file) {
  return Assembler(file).Run(stored);
}

}  // namespace lakekey::table
