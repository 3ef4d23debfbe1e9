#include "format/parquet/type_notes.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/type.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrow_status.h"
#include "base/error.h"
#include "format/parquet/pandas_index.h"
#include "format/parquet/spark_calendar.h"

namespace lakekey::format {
namespace {

using parquet::LogicalType;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;
using parquet::schema::PrimitiveNode;

// The note has one letter for each leaf column of the field.
constexpr const char* kNoteKey = "lakekey.parquet_leaves";
constexpr char kPlain = '.';
constexpr char kInt96 = '9';
constexpr char kEnum = 'e';
constexpr char kBson = 'b';
constexpr char kInterval = 'i';
constexpr char kUtcTime = 't';

char LetterOf(const parquet::ColumnDescriptor& leaf) {
  const LogicalType& type = *leaf.logical_type();
  if (leaf.physical_type() == parquet::Type::INT96) return kInt96;
  if (type.is_enum()) return kEnum;
  if (type.is_BSON()) return kBson;
  if (type.is_interval()) return kInterval;
  if (type.is_time() && static_cast<const parquet::TimeLogicalType&>(type).is_adjusted_to_utc()) {
    return kUtcTime;
  }
  return kPlain;
}

std::string NoteOf(const arrow::Field& field) {
  return field.metadata() ? field.metadata()->Get(kNoteKey).ValueOr("") : "";
}

char NextLetter(std::string_view& note) {
  if (note.empty()) return kPlain;
  const char letter = note.front();
  note.remove_prefix(1);
  return letter;
}

NodePtr Restore(const NodePtr& node, std::string_view& note) {
  if (node->is_group()) {
    const auto& group = static_cast<const GroupNode&>(*node);
    parquet::schema::NodeVector children(group.field_count());
    for (int i = 0; i < group.field_count(); ++i) children[i] = Restore(group.field(i), note);
    // A plain struct reports the type None, which Make refuses.
    const auto type = node->logical_type()->is_none() ? nullptr : node->logical_type();
    return GroupNode::Make(node->name(), node->repetition(), children, type, node->field_id());
  }
  const auto& leaf = static_cast<const PrimitiveNode&>(*node);
  auto type = leaf.logical_type();
  auto physical = leaf.physical_type();
  const char letter = NextLetter(note);
  if (letter == kInt96 && type->is_timestamp()) {
    type = LogicalType::None();
    physical = parquet::Type::INT96;
  } else if (letter == kUtcTime && type->is_time()) {
    type = LogicalType::Time(true, static_cast<const parquet::TimeLogicalType&>(*type).time_unit());
  } else if (letter == kInterval && leaf.type_length() == 12 && type->is_none()) {
    type = LogicalType::Interval();
  } else if ((letter == kEnum || letter == kBson) && physical == parquet::Type::BYTE_ARRAY) {
    type = letter == kEnum ? LogicalType::Enum() : LogicalType::BSON();
  }
  return PrimitiveNode::Make(node->name(), node->repetition(), type, physical, leaf.type_length(),
                             node->field_id());
}

FieldPtr AsInstants(const FieldPtr& field, std::string_view& note) {
  const TypePtr& type = field->type();
  arrow::FieldVector children;
  for (const FieldPtr& child : type->fields()) children.push_back(AsInstants(child, note));
  switch (type->id()) {
    case arrow::Type::STRUCT:
      return field->WithType(arrow::struct_(children));
    case arrow::Type::LIST:
      return field->WithType(arrow::list(children.front()));
    case arrow::Type::MAP:
      return field->WithType(std::make_shared<arrow::MapType>(children.front()));
    default:
      if (!children.empty() || NextLetter(note) != kInt96 || type->id() != arrow::Type::TIMESTAMP) {
        return field;
      }
      return field->WithType(
          arrow::timestamp(static_cast<const arrow::TimestampType&>(*type).unit(), "UTC"));
  }
}

bool HoldsNanoseconds(const FieldPtr& field) {
  const arrow::DataType& type = *field->type();
  return type.id() == arrow::Type::TIMESTAMP
             ? static_cast<const arrow::TimestampType&>(type).unit() == arrow::TimeUnit::NANO
             : std::ranges::any_of(type.fields(), HoldsNanoseconds);
}

// Whether the footer shows that no INT96 value of the file has nanoseconds.
bool RulesOutNanoseconds(const parquet::FileMetaData& footer) {
  const auto& metadata = footer.key_value_metadata();
  if (!metadata) return false;
  // Spark has only microseconds. Arrow's writers, ours among them, may carry its version too.
  if (!metadata->Contains(kArrowSchemaKey)) return metadata->Contains(kSparkVersionKey);
  const auto decoded = arrow::util::base64_decode(Ok(metadata->Get(kArrowSchemaKey)));
  if (!decoded.ok()) return false;
  arrow::io::BufferReader bytes(arrow::Buffer::FromString(*decoded));
  arrow::ipc::DictionaryMemo dictionaries;
  const auto schema = arrow::ipc::ReadSchema(&bytes, &dictionaries);
  return schema.ok() && std::ranges::none_of((*schema)->fields(), HoldsNanoseconds);
}

}  // namespace

SchemaPtr NoteParquetTypes(const SchemaPtr& schema, const parquet::SchemaDescriptor& parquet) {
  arrow::FieldVector fields = schema->fields();
  int leaf = 0;
  for (int i = 0; i < schema->num_fields(); ++i) {
    const parquet::schema::Node* root = parquet.group_node()->field(i).get();
    std::string note;
    for (; leaf < parquet.num_columns() && parquet.GetColumnRoot(leaf) == root; ++leaf) {
      note += LetterOf(*parquet.Column(leaf));
    }
    if (note.find_first_not_of(kPlain) != std::string::npos) {
      fields[i] = fields[i]->WithMergedMetadata(arrow::key_value_metadata({kNoteKey}, {note}));
    }
  }
  return arrow::schema(std::move(fields), schema->metadata());
}

std::shared_ptr<GroupNode> RestoreParquetTypes(const arrow::Schema& schema,
                                               const parquet::SchemaDescriptor& parquet) {
  parquet::schema::NodeVector nodes;
  for (int i = 0; i < schema.num_fields(); ++i) {
    const std::string note = NoteOf(*schema.field(i));
    std::string_view letters = note;
    nodes.push_back(Restore(parquet.group_node()->field(i), letters));
  }
  return std::static_pointer_cast<GroupNode>(
      GroupNode::Make(parquet.name(), parquet::Repetition::REQUIRED, nodes));
}

SchemaPtr WithoutParquetNotes(const SchemaPtr& schema) {
  arrow::FieldVector fields = schema->fields();
  for (FieldPtr& field : fields) {
    if (!field->metadata()) continue;
    const auto metadata = field->metadata()->Copy();
    for (const char* key : {kNoteKey, kRowLabelKey}) {
      if (metadata->Contains(key)) Ok(metadata->Delete(key));
    }
    field = field->WithMetadata(metadata);
  }
  return arrow::schema(std::move(fields), schema->metadata());
}

bool Int96NeedsNanoseconds(parquet::ParquetFileReader& reader, const std::string& name) {
  constexpr std::int64_t kBatchValues = 16'384;
  constexpr std::int64_t kDaysInNanosecondRange = 106'750;
  const auto footer = reader.metadata();
  bool has_nanoseconds = false;
  bool is_far = false;
  for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
    if (footer->schema()->Column(leaf)->physical_type() != parquet::Type::INT96) continue;
    if (RulesOutNanoseconds(*footer)) break;
    std::vector<parquet::Int96> values(kBatchValues);
    std::vector<std::int16_t> levels(2 * kBatchValues);
    for (int group = 0; group < footer->num_row_groups(); ++group) {
      const auto column =
          std::static_pointer_cast<parquet::Int96Reader>(reader.RowGroup(group)->Column(leaf));
      std::int64_t count = 0;
      while (column->ReadBatch(kBatchValues, levels.data(), &levels[kBatchValues], values.data(),
                               &count) > 0) {
        for (const parquet::Int96& value : std::span(values).first(count)) {
          const auto time = parquet::DecodeInt96Timestamp(value);
          has_nanoseconds |= time.nanoseconds % 1000 != 0;
          is_far |=
              std::abs(static_cast<std::int64_t>(time.days_since_epoch)) > kDaysInNanosecondRange;
        }
      }
    }
  }
  if (has_nanoseconds && is_far) {
    throw Error(ErrorKind::kUnsupported,
                Str("{} has INT96 timestamps with nanoseconds, and others outside the years "
                    "1678 to 2261",
                    name),
                "no 64-bit timestamp holds both; rewrite the file with microseconds");
  }
  return has_nanoseconds;
}

bool HasInt96Nanoseconds(const FieldPtr& field) {
  return NoteOf(*field).find(kInt96) != std::string::npos && HoldsNanoseconds(field);
}

FieldPtr Int96AsInstants(const FieldPtr& field) {
  const std::string note = NoteOf(*field);
  std::string_view letters = note;
  return note.find(kInt96) == std::string::npos ? field : AsInstants(field, letters);
}

}  // namespace lakekey::format
