#include "io/message_rows.h"

#include <arrow/type.h>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "format/avro/batch_decoder.h"
#include "format/avro/json.h"
#include "types/convert.h"
#include "types/text/json_object.h"
#include "types/type_facts.h"

namespace lakekey::io {

namespace avro = format::avro;

// Avro lets a field change between string and bytes, which it encodes alike. JSON has one as it is
// and the other in Base64, so such a field is read as the earlier messages had it.
const avro::Node& MessageRows::Promote(const Node& node, const arrow::DataType& known) {
  Node& copy = promoted_.emplace_back(node);
  if (node.logical != avro::Logical::kNone) return copy;
  if (node.type == avro::Type::kString && types::IsBytes(known)) copy.type = avro::Type::kBytes;
  if (node.type == avro::Type::kBytes && types::IsText(known)) copy.type = avro::Type::kString;
  for (avro::Field& field : copy.fields) {
    const arrow::DataType* child = nullptr;
    if (&node.WithoutNull() != &node) {
      child = &known;
    } else if (node.type == avro::Type::kArray && types::IsList(known)) {
      child = known.field(0)->type().get();
    } else if (node.type == avro::Type::kMap && known.id() == arrow::Type::MAP) {
      child = known.field(0)->type()->field(1)->type().get();
    } else if (const auto found = FindName(types::FieldNames(known), field.name)) {
      child = known.field(static_cast<int>(*found))->type().get();
    }
    if (child != nullptr) field.node = &Promote(*field.node, *child);
  }
  return copy;
}

const avro::Node& MessageRows::AddSchema(const avro::Schema& schema) {
  const Node& row =
      columns_.empty() ? schema.row() : Promote(schema.row(), *arrow::struct_(columns_));
  const std::vector<std::string> names = Map(columns_, &arrow::Field::name);
  const SchemaPtr declared = avro::ToArrow(row);
  for (const FieldPtr& field : declared->fields()) {
    const auto found = FindName(names, field->name());
    if (!found) {
      columns_.push_back(field);
      continue;
    }
    // Text holds the values of any two types.
    const TypePtr common = types::CommonType(columns_[*found]->type(), field->type());
    columns_[*found] = columns_[*found]->WithType(common ? common : arrow::utf8());
  }
  return row;
}

std::string_view MessageRows::Decode(std::string_view value) {
  const MessageDecoder::Unframed unframed = decoder_.Unframe(value);
  if (unframed.schema == nullptr) return unframed.body;
  const Node*& row = rows_[unframed.schema];
  if (row == nullptr) {
    // A message that cannot be decoded has no say in the columns.
    DecodeBody(unframed.schema->row(), unframed.body, avro::AppendJson, json_);
    row = &AddSchema(*unframed.schema);
  }
  DecodeBody(*row, unframed.body, avro::AppendJson, json_);
  return json_ == "null" ? std::string_view() : json_;
}

std::string_view MessageRows::ToJson(const KafkaMessage& message) {
  try {
    return Decode(message.value);
  } catch (const UndecodableMessage& failure) {
    const std::string place =
        Str("{}, partition {}, offset {}", url_, message.partition, message.offset);
    if (!has_quarantine_) {
      throw Error(ErrorKind::kBadInput, Str("{}: {}", place, failure.problem),
                  Msg("check that `--schema-registry` is the producer's; or divert such records "
                      "with `--quarantine`"));
    }
    undecodable_.push_back(
        {.place = place, .problem = failure.problem, .bytes = std::string(message.value)});
    return {};
  }
}

std::vector<std::string> MessageRows::FieldsOfKey(const KafkaMessage& message) const {
  try {
    std::string scratch;
    const auto members = types::JsonMembers(decoder_.AsConnectJson(message.key, scratch).json);
    return Map(members, &types::JsonMember::name);
  } catch (const UndecodableMessage&) {
    return {};
  }
}

}  // namespace lakekey::io
