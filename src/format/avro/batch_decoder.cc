#include "format/avro/batch_decoder.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_decimal.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/type.h>
#include <arrow/util/decimal.h>
#include <arrow/util/key_value_metadata.h>

#include <optional>
#include <string>

#include "base/arrow_status.h"
#include "base/ranges.h"
#include "format/avro/json.h"
#include "types/text/json.h"

namespace lakekey::format::avro {
namespace {

TypePtr ArrowTypeOf(const Node& declared);

FieldPtr WithFieldId(const FieldPtr& field, std::optional<std::int64_t> id) {
  if (!id) return field;
  return field->WithMergedMetadata(
      arrow::key_value_metadata({"PARQUET:field_id"}, {std::to_string(*id)}));
}

FieldPtr ArrowFieldOf(const Field& field) {
  const FieldPtr result = WithFieldId(arrow::field(field.name, ArrowTypeOf(*field.node)), field.id);
  const Node& node = field.node->WithoutNull();
  const bool is_json = node.IsRenderedAsText() && node.logical == Logical::kNone;
  return is_json ? types::MarkAsJson(result) : result;
}

TypePtr LogicalTypeOf(const Node& node) {
  const auto unit = node.ticks_per_second == 1000        ? arrow::TimeUnit::MILLI
                    : node.ticks_per_second == 1'000'000 ? arrow::TimeUnit::MICRO
                                                         : arrow::TimeUnit::NANO;
  switch (node.logical) {
    case Logical::kInt8:
      return arrow::int8();
    case Logical::kInt16:
      return arrow::int16();
    case Logical::kDecimal:
      return node.precision <= arrow::Decimal128Type::kMaxPrecision
                 ? arrow::decimal128(node.precision, node.scale)
                 : arrow::decimal256(node.precision, node.scale);
    case Logical::kDate:
      return arrow::date32();
    case Logical::kTime:
      return node.type == Type::kInt ? arrow::time32(unit) : arrow::time64(unit);
    default:
      return arrow::timestamp(unit, node.logical == Logical::kTimestamp ? "UTC" : "");
  }
}

TypePtr ArrowTypeOf(const Node& declared) {
  const Node& node = declared.WithoutNull();
  if (node.IsRenderedAsText()) return arrow::utf8();
  if (node.logical != Logical::kNone) return LogicalTypeOf(node);
  switch (node.type) {
    case Type::kBoolean:
      return arrow::boolean();
    case Type::kInt:
      return arrow::int32();
    case Type::kLong:
      return arrow::int64();
    case Type::kFloat:
      return arrow::float32();
    case Type::kDouble:
      return arrow::float64();
    case Type::kBytes:
    case Type::kFixed:
      return arrow::binary();
    case Type::kString:
    case Type::kEnum:
      return arrow::utf8();
    case Type::kArray:
      return arrow::list(ArrowFieldOf(node.fields[0]));
    case Type::kMap:
      return std::make_shared<arrow::MapType>(
          WithFieldId(arrow::field("key", arrow::utf8(), false), node.key_id),
          ArrowFieldOf(node.fields[0]));
    default:
      return node.fields.empty() ? arrow::null() : arrow::struct_(Map(node.fields, ArrowFieldOf));
  }
}

// Appends the values of one type to a builder, which it borrows. It has a child for each of the
// type's fields, and those of a merged union share its builder.
class ValueDecoder {
 public:
  ValueDecoder(const Node& node, arrow::ArrayBuilder& builder, const arrow::DataType& type)
      : node_(node),
        builder_(builder),
        id_(type.id()),
        is_text_(node.IsRenderedAsText()),
        is_merged_(&node.WithoutNull() != &node) {
    if (is_text_) return;
    for (int i = 0; i < std::ssize(node.fields); ++i) {
      const Node& child = *node.fields[i].node;
      if (is_merged_) {
        children_.emplace_back(child, builder, type);
      } else if (node.type == Type::kMap) {
        children_.emplace_back(child, *As<arrow::MapBuilder>().item_builder(),
                               *static_cast<const arrow::MapType&>(type).item_type());
      } else {
        children_.emplace_back(child,
                               node.type == Type::kArray ? *As<arrow::ListBuilder>().value_builder()
                                                         : *builder.child(i),
                               *type.field(i)->type());
      }
    }
  }

  void Read(Cursor& cursor) {
    if (node_.type == Type::kUnion) return ReadUnion(cursor);
    switch (id_) {
      case arrow::Type::BOOL:
        return Put<arrow::BooleanBuilder>(cursor.Boolean());
      case arrow::Type::INT8:
        return Put<arrow::Int8Builder>(cursor.Int<std::int8_t>());
      case arrow::Type::INT16:
        return Put<arrow::Int16Builder>(cursor.Int<std::int16_t>());
      case arrow::Type::INT32:
        return Put<arrow::Int32Builder>(cursor.Int());
      case arrow::Type::INT64:
        return Put<arrow::Int64Builder>(node_.type == Type::kInt ? cursor.Int() : cursor.Long());
      case arrow::Type::FLOAT:
        return Put<arrow::FloatBuilder>(cursor.LittleEndian<float>());
      case arrow::Type::DOUBLE:
        return Put<arrow::DoubleBuilder>(node_.type == Type::kFloat
                                             ? cursor.LittleEndian<float>()
                                             : cursor.LittleEndian<double>());
      case arrow::Type::DATE32:
        return Put<arrow::Date32Builder>(cursor.Int());
      case arrow::Type::TIME32:
        return Put<arrow::Time32Builder>(static_cast<std::int32_t>(cursor.TimeOfDay(node_)));
      case arrow::Type::TIME64:
        return Put<arrow::Time64Builder>(cursor.TimeOfDay(node_));
      case arrow::Type::TIMESTAMP:
        return Put<arrow::TimestampBuilder>(cursor.Long());
      case arrow::Type::DECIMAL128:
        return Put<arrow::Decimal128Builder>(ReadDecimal<arrow::Decimal128>(cursor));
      case arrow::Type::DECIMAL256:
        return Put<arrow::Decimal256Builder>(ReadDecimal<arrow::Decimal256>(cursor));
      case arrow::Type::BINARY:
        return Put<arrow::BinaryBuilder>(cursor.Bytes(node_));
      case arrow::Type::STRING:
        return Put<arrow::StringBuilder>(ReadText(cursor));
      case arrow::Type::STRUCT:
        Put<arrow::StructBuilder>();
        for (ValueDecoder& child : children_) child.Read(cursor);
        return;
      case arrow::Type::LIST:
        Put<arrow::ListBuilder>();
        return cursor.ForEachItem(node_.weight, [&] { children_[0].Read(cursor); });
      case arrow::Type::MAP:
        return ReadMap(cursor);
      default:
        return AppendNull();
    }
  }

  // Arrow's own would put values, such as zero, under a NULL struct.
  void AppendNull() {
    if (id_ != arrow::Type::STRUCT) return Ok(builder_.AppendNull());
    if (is_merged_) return children_[0].AppendNull();
    Put<arrow::StructBuilder>(false);
    for (ValueDecoder& child : children_) child.AppendNull();
  }

 private:
  template <typename Builder>
  Builder& As() {
    return static_cast<Builder&>(builder_);
  }
  template <typename Builder>
  void Put(const auto&... value) {
    Ok(As<Builder>().Append(value...));
  }

  void ReadUnion(Cursor& cursor) {
    const int branch = cursor.Branch(node_);
    if (branch == Node::kNullBranch) return AppendNull();
    children_[branch].Read(cursor);
    if (is_merged_) return;
    Put<arrow::StructBuilder>();
    for (int i = 0; i < std::ssize(children_); ++i) {
      if (i != branch) children_[i].AppendNull();
    }
  }

  void ReadMap(Cursor& cursor) {
    Put<arrow::MapBuilder>();
    auto& keys = static_cast<arrow::StringBuilder&>(*As<arrow::MapBuilder>().key_builder());
    cursor.ForEachItem(node_.weight, [&] {
      Ok(keys.Append(cursor.String()));
      children_[0].Read(cursor);
    });
  }

  std::string_view ReadText(Cursor& cursor) {
    if (!is_text_) return node_.type == Type::kEnum ? cursor.Symbol(node_) : cursor.String();
    text_.clear();
    AppendText(node_, cursor, text_);
    return text_;
  }

  template <typename Decimal>
  Decimal ReadDecimal(Cursor& cursor) const {
    std::string_view bytes = cursor.Bytes(node_);
    if (bytes.empty()) return {};
    // A fixed may be padded with its sign to any size.
    const auto sign_of = [](char byte) { return (byte & 0x80) != 0 ? '\xff' : '\0'; };
    while (bytes.size() > sizeof(Decimal) && bytes[0] == sign_of(bytes[1])) bytes.remove_prefix(1);
    if (bytes.size() <= sizeof(Decimal)) {
      const Decimal value =
          Ok(Decimal::FromBigEndian(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                    static_cast<std::int32_t>(bytes.size())));
      const Decimal bound = Decimal::GetScaleMultiplier(node_.precision);
      if (value < bound && value > Decimal(-bound)) return value;
    }
    ThrowMalformed("a decimal has more digits than its precision");
  }

  const Node& node_;
  arrow::ArrayBuilder& builder_;
  arrow::Type::type id_;
  bool is_text_;
  bool is_merged_;
  std::vector<ValueDecoder> children_;
  std::string text_;
};

}  // namespace

SchemaPtr ToArrow(const Node& row) {
  return arrow::schema(Map(row.WithoutNull().fields, ArrowFieldOf));
}

struct BatchDecoder::Columns {
  std::vector<std::unique_ptr<arrow::ArrayBuilder>> builders;
  std::vector<std::optional<ValueDecoder>> of_field;
  std::int64_t weight = 0;
};

BatchDecoder::BatchDecoder(const Schema& schema, std::span<const int> columns)
    : row_(schema.row()), columns_(std::make_unique<Columns>()) {
  const std::vector<Field>& fields = row_.WithoutNull().fields;
  columns_->of_field.resize(fields.size());
  for (const int column : columns) {
    const Node& node = *fields.at(column).node;
    const TypePtr type = ArrowTypeOf(node);
    columns_->builders.push_back(Ok(arrow::MakeBuilder(type)));
    columns_->of_field[column].emplace(node, *columns_->builders.back(), *type);
    columns_->weight += node.weight;
  }
}

BatchDecoder::~BatchDecoder() = default;

void BatchDecoder::Append(Cursor& cursor) {
  const std::int64_t before = cursor.position() + cursor.expansion();
  const bool is_null = row_.type == Type::kUnion && cursor.Branch(row_) == Node::kNullBranch;
  auto decoder = columns_->of_field.begin();
  for (const Field& field : row_.WithoutNull().fields) {
    if (*decoder) {
      is_null ? (*decoder)->AppendNull() : (*decoder)->Read(cursor);
    } else if (!is_null) {
      cursor.Skip(*field.node);
    }
    ++decoder;
  }
  ++rows_;
  bytes_ += cursor.position() + cursor.expansion() - before + columns_->weight;
}

bool BatchDecoder::IsFull() const {
  constexpr std::int64_t kBatchRows = 16'384;
  constexpr std::int64_t kBatchBytes = 16 << 20;
  return rows_ >= kBatchRows || bytes_ >= kBatchBytes;
}

std::vector<ArrayPtr> BatchDecoder::Finish() {
  rows_ = bytes_ = 0;
  return Map(columns_->builders, [](const auto& builder) { return Ok(builder->Finish()); });
}

}  // namespace lakekey::format::avro
