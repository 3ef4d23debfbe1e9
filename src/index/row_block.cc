#include "index/row_block.h"

#include <arrow/array/data.h>
#include <arrow/buffer_builder.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/arrow_status.h"
#include "base/packing.h"

namespace lakekey::index {
namespace {

enum class Shape : std::uint8_t { kBits, kFixed, kBytes, kList, kStruct, kOther };

Shape ShapeOf(const arrow::DataType& type) {
  using arrow::Type;
  if (type.id() == Type::BOOL) return Shape::kBits;
  if (arrow::is_primitive(type.id()) || type.id() == Type::DECIMAL128) return Shape::kFixed;
  if (arrow::is_binary_like(type.id())) return Shape::kBytes;
  if (type.id() == Type::LIST || type.id() == Type::MAP) return Shape::kList;
  return type.id() == Type::STRUCT ? Shape::kStruct : Shape::kOther;
}

bool FitsRowBlock(const FieldPtr& field) {
  return ShapeOf(*field->type()) != Shape::kOther &&
         std::ranges::all_of(field->type()->fields(), FitsRowBlock);
}

std::size_t BytesOfNumber(std::uint64_t number) { return (std::bit_width(number) + 7) / 8; }

// Frame of reference: the least number, and then what each exceeds it by.
template <typename NumberAt>
void PackNumbers(std::int64_t count, const NumberAt& number_at, std::string& out) {
  std::uint64_t least = count > 0 ? number_at(0) : 0;
  std::uint64_t greatest = least;
  for (std::int64_t i = 1; i < count; ++i) {
    least = std::min<std::uint64_t>(least, number_at(i));
    greatest = std::max<std::uint64_t>(greatest, number_at(i));
  }
  const std::size_t width = BytesOfNumber(greatest - least);
  const std::size_t start = out.size();
  const std::size_t end = start + 1 + BytesOfNumber(least) + (count * width);
  out.resize(end + sizeof(least));
  char* at = &out[start];
  *at++ = static_cast<char>(width | (BytesOfNumber(least) << 4));
  Store(at, least);
  at += BytesOfNumber(least);
  for (std::int64_t i = 0; i < count && width > 0; ++i, at += width)
    Store<std::uint64_t>(at, number_at(i) - least);
  out.resize(end);
}

class PackedNumbers {
 public:
  PackedNumbers(Unpacker& in, std::int64_t count) {
    const auto widths = in.Next<std::uint8_t>();
    width_ = widths & 15;
    const std::size_t least_width = widths >> 4;
    if (width_ > sizeof(least_) || least_width > sizeof(least_)) throw CorruptCache();
    least_ = Load<std::uint64_t>(in.Bytes(least_width).data()) & MaskOf(least_width);
    mask_ = MaskOf(width_);
    bytes_ = in.Bytes(count * width_).data();
  }

  std::uint64_t operator[](std::int64_t i) const {
    return least_ + (Load<std::uint64_t>(bytes_ + (i * width_)) & mask_);
  }
  // Of [begin, end).
  std::int64_t Sum(std::int64_t begin, std::int64_t end) const {
    if (width_ == 0) return static_cast<std::int64_t>(least_) * (end - begin);
    std::uint64_t sum = 0;
    for (std::int64_t i = begin; i < end; ++i) sum += (*this)[i];
    return static_cast<std::int64_t>(sum);
  }

 private:
  static std::uint64_t MaskOf(std::size_t bytes) {
    return bytes == sizeof(std::uint64_t) ? UINT64_MAX : (std::uint64_t{1} << (8 * bytes)) - 1;
  }

  std::size_t width_ = 0;
  std::uint64_t least_ = 0;
  std::uint64_t mask_ = 0;
  const char* bytes_ = nullptr;
};

// `first` counts from the start of the array's buffers.
void PackValues(const arrow::ArrayData& array, std::int64_t first, std::int64_t count,
                std::string& out) {
  const std::uint8_t* validity = array.GetValues<std::uint8_t>(0, 0);
  const auto is_null = [=](std::int64_t i) {
    return validity != nullptr && !arrow::bit_util::GetBit(validity, first + i);
  };
  PackNumbers(validity != nullptr ? count : 0, is_null, out);
  const Shape shape = ShapeOf(*array.type);
  if (shape == Shape::kStruct) {
    for (const auto& child : array.child_data)
      PackValues(*child, child->offset + first, count, out);
    return;
  }
  const std::uint8_t* values = array.GetValues<std::uint8_t>(1, 0);
  if (shape == Shape::kBits) {
    return PackNumbers(
        count, [=](std::int64_t i) { return arrow::bit_util::GetBit(values, first + i); }, out);
  }
  if (shape == Shape::kFixed) {
    const std::int64_t width = array.type->byte_width();
    // The bytes under a NULL are arbitrary, and would widen the others.
    const auto pack = [&]<typename Word>(Word, std::int64_t offset) {
      const std::uint8_t* words = values + (first * width) + offset;
      const auto word_at = [=](std::int64_t i) { return Load<Word>(words + (i * width)); };
      if (validity == nullptr) return PackNumbers(count, word_at, out);
      PackNumbers(count, [=](std::int64_t i) { return is_null(i) ? Word{} : word_at(i); }, out);
    };
    if (width == 1) pack(std::uint8_t{}, 0);
    if (width == 2) pack(std::uint16_t{}, 0);
    if (width == 4) pack(std::uint32_t{}, 0);
    for (std::int64_t offset = 0; offset + 8 <= width; offset += 8) pack(std::uint64_t{}, offset);
    return;
  }
  // An array without rows may have no offsets.
  const std::int32_t none = 0;
  const std::int32_t* offsets = count > 0 ? array.GetValues<std::int32_t>(1, first) : &none;
  PackNumbers(count, [=](std::int64_t i) { return offsets[i + 1] - offsets[i]; }, out);
  const std::int64_t length = offsets[count] - offsets[0];
  if (shape == Shape::kList) {
    PackValues(*array.child_data[0], array.child_data[0]->offset + offsets[0], length, out);
  } else if (length > 0) {
    out.append(array.GetValues<char>(2, offsets[0]), length);
  }
}

}  // namespace

class RowBlockReader::Column {
 public:
  explicit Column(TypePtr type)
      : type_(std::move(type)), shape_(ShapeOf(*type_)), width_(type_->byte_width()) {
    for (const FieldPtr& field : type_->fields())
      children_.push_back(std::make_unique<Column>(field->type()));
  }

  // Takes `count` values off `in`, and keeps those in [begin, end).
  void Add(Unpacker& in, std::int64_t count, std::int64_t begin, std::int64_t end) {
    const PackedNumbers is_null(in, count);
    for (std::int64_t i = begin; i < end; ++i) Ok(validity_.Append(is_null[i] == 0));
    if (shape_ == Shape::kStruct) {
      for (const auto& child : children_) child->Add(in, count, begin, end);
      return;
    }
    const PackedNumbers numbers(in, count);
    if (shape_ == Shape::kBits) {
      for (std::int64_t i = begin; i < end; ++i) Ok(bits_.Append(numbers[i] != 0));
    } else if (shape_ == Shape::kFixed) {
      const PackedNumbers high = width_ > 8 ? PackedNumbers(in, count) : numbers;
      for (std::int64_t i = begin; i < end; ++i) {
        const std::array words = {numbers[i], high[i]};
        Ok(values_.Append(words.data(), width_));
      }
    } else {
      AddRanges(in, numbers, count, begin, end);
    }
  }

  std::shared_ptr<arrow::ArrayData> Finish() {
    const std::int64_t length = validity_.length();
    const std::int64_t nulls = validity_.false_count();
    arrow::BufferVector buffers = {Ok(validity_.Finish())};
    if (nulls == 0) buffers.front() = nullptr;
    if (shape_ == Shape::kBytes || shape_ == Shape::kList) {
      Ok(offsets_.Append(std::exchange(next_offset_, 0)));
      buffers.push_back(Ok(offsets_.Finish()));
    }
    if (shape_ == Shape::kBits) buffers.push_back(Ok(bits_.Finish()));
    if (shape_ == Shape::kFixed || shape_ == Shape::kBytes) buffers.push_back(Ok(values_.Finish()));
    arrow::ArrayDataVector children;
    for (const auto& child : children_) children.push_back(child->Finish());
    return arrow::ArrayData::Make(type_, length, std::move(buffers), std::move(children), nulls);
  }

 private:
  void AddRanges(Unpacker& in, const PackedNumbers& lengths, std::int64_t count, std::int64_t begin,
                 std::int64_t end) {
    const std::int64_t skipped = lengths.Sum(0, begin);
    const std::int64_t kept = lengths.Sum(begin, end);
    const std::int64_t all = skipped + kept + lengths.Sum(end, count);
    if (kept > INT32_MAX - next_offset_) throw CorruptCache();
    for (std::int64_t i = begin; i < end; ++i) {
      Ok(offsets_.Append(next_offset_));
      next_offset_ += static_cast<std::int32_t>(lengths[i]);
    }
    if (shape_ == Shape::kList) return children_.front()->Add(in, all, skipped, skipped + kept);
    const std::string_view bytes = in.Bytes(all);
    if (kept > 0) Ok(values_.Append(bytes.data() + skipped, kept));
  }

  TypePtr type_;
  Shape shape_;
  int width_;
  arrow::TypedBufferBuilder<bool> validity_;
  arrow::TypedBufferBuilder<bool> bits_;
  arrow::TypedBufferBuilder<std::int32_t> offsets_;
  std::int32_t next_offset_ = 0;
  arrow::BufferBuilder values_;
  std::vector<std::unique_ptr<Column>> children_;
};

bool FitsRowBlocks(const arrow::Schema& schema) {
  return std::ranges::all_of(schema.fields(), FitsRowBlock);
}

void PackRowBlock(const arrow::RecordBatch& batch, std::int64_t first, std::int64_t count,
                  std::string& out) {
  for (const auto& column : batch.column_data())
    PackValues(*column, column->offset + first, count, out);
}

RowBlockReader::RowBlockReader(SchemaPtr schema) : schema_(std::move(schema)) {
  for (const FieldPtr& field : schema_->fields())
    columns_.push_back(std::make_unique<Column>(field->type()));
}

RowBlockReader::~RowBlockReader() = default;

void RowBlockReader::Add(std::string_view block, std::int64_t count, std::int64_t row) {
  Unpacker in(block);
  for (const auto& column : columns_) column->Add(in, count, row, row + 1);
}

BatchPtr RowBlockReader::Finish() {
  arrow::ArrayDataVector columns;
  for (const auto& column : columns_) columns.push_back(column->Finish());
  const std::int64_t rows = columns.front()->length;
  return arrow::RecordBatch::Make(schema_, rows, std::move(columns));
}

}  // namespace lakekey::index
