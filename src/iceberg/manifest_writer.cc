#include "iceberg/manifest_writer.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "format/avro/encoder.h"
#include "iceberg/partitioning.h"
#include "iceberg/schema.h"

namespace lakekey::iceberg {
namespace {

using format::avro::Encoder;

std::string RequiredField(std::string_view name, int id, std::string_view type) {
  return Str(R"({{"name":"{}","type":{},"field-id":{}}})", name, type, id);
}

std::string OptionalField(std::string_view name, int id, std::string_view type) {
  return Str(R"({{"name":"{}","type":["null",{}],"default":null,"field-id":{}}})", name, type, id);
}

std::string RecordType(std::string_view name, const std::vector<std::string>& fields) {
  return Str(R"({{"type":"record","name":"{}","fields":[{}]}})", name, Join(fields, ","));
}

std::string ArrayType(int element_id, std::string_view items) {
  return Str(R"({{"type":"array","items":{},"element-id":{}}})", items, element_id);
}

constexpr std::string_view kAvroInt = R"("int")";
constexpr std::string_view kAvroLong = R"("long")";
constexpr std::string_view kAvroBytes = R"("bytes")";
constexpr std::string_view kAvroString = R"("string")";
constexpr std::string_view kAvroBoolean = R"("boolean")";

// From field ids to values. The value's own id follows the key's.
std::string MapByIdType(int key_id, std::string_view value_type) {
  return Str(R"({{"type":"array","logicalType":"map","items":{}}})",
             RecordType(Str("k{}_v{}", key_id, key_id + 1),
                        {RequiredField("key", key_id, kAvroInt),
                         RequiredField("value", key_id + 1, value_type)}));
}

std::string LegalAvroName(std::string_view name) {
  std::string legal = name.empty() || IsDigit(name.front()) ? "_" : "";
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    legal += IsLetter(byte) || IsDigit(c) || c == '_' ? std::string(1, c) : Str("_x{:X}", byte);
  }
  return legal;
}

int FixedBytesOfDecimal(const arrow::DataType& type) {
  return arrow::DecimalType::DecimalSize(static_cast<const arrow::DecimalType&>(type).precision());
}

std::string PartitionAvroType(const arrow::DataType& type, int id) {
  const auto fixed = [&](int size, const std::string& rest) {
    return Str(R"({{"type":"fixed","name":"fixed_{}","size":{}{}}})", id, size, rest);
  };
  switch (type.id()) {
    case arrow::Type::NA:
      return std::string(kAvroInt);
    case arrow::Type::BINARY:
      return std::string(kAvroBytes);
    case arrow::Type::DATE32:
      return R"({"type":"int","logicalType":"date"})";
    case arrow::Type::TIME64:
      return R"({"type":"long","logicalType":"time-micros"})";
    case arrow::Type::TIMESTAMP: {
      const auto& time = static_cast<const arrow::TimestampType&>(type);
      return Str(R"({{"type":"long","logicalType":"timestamp-{}","adjust-to-utc":{}}})",
                 time.unit() == arrow::TimeUnit::NANO ? "nanos" : "micros",
                 !time.timezone().empty());
    }
    case arrow::Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(type);
      return fixed(FixedBytesOfDecimal(type),
                   Str(R"(,"logicalType":"decimal","precision":{},"scale":{})", decimal.precision(),
                       decimal.scale()));
    }
    case arrow::Type::FIXED_SIZE_BINARY:
      return fixed(type.byte_width(), "");
    case arrow::Type::EXTENSION:
      return fixed(type.byte_width(), R"(,"logicalType":"uuid")");
    default:
      return Quote(PrimitiveName(type), '"');
  }
}

std::string EntrySchema(int format_version, const PartitionSpec& spec,
                        const std::vector<TypePtr>& types) {
  std::vector<std::string> partition;
  for (std::size_t i = 0; i < types.size(); ++i) {
    const PartitionField& field = spec.fields[i];
    partition.push_back(
        OptionalField(LegalAvroName(field.name), field.id, PartitionAvroType(*types[i], field.id)));
  }
  std::vector<std::string> file = {
      RequiredField("content", 134, kAvroInt),
      RequiredField("file_path", 100, kAvroString),
      RequiredField("file_format", 101, kAvroString),
      RequiredField("partition", 102, RecordType("r102", partition)),
      RequiredField("record_count", 103, kAvroLong),
      RequiredField("file_size_in_bytes", 104, kAvroLong),
      OptionalField("column_sizes", 108, MapByIdType(117, kAvroLong)),
      OptionalField("value_counts", 109, MapByIdType(119, kAvroLong)),
      OptionalField("null_value_counts", 110, MapByIdType(121, kAvroLong)),
      OptionalField("nan_value_counts", 137, MapByIdType(138, kAvroLong)),
      OptionalField("lower_bounds", 125, MapByIdType(126, kAvroBytes)),
      OptionalField("upper_bounds", 128, MapByIdType(129, kAvroBytes)),
      OptionalField("key_metadata", 131, kAvroBytes),
      OptionalField("split_offsets", 132, ArrayType(133, kAvroLong)),
      OptionalField("equality_ids", 135, ArrayType(136, kAvroInt)),
      OptionalField("sort_order_id", 140, kAvroInt),
      OptionalField("referenced_data_file", 143, kAvroString)};
  if (format_version >= 3) {
    file.push_back(OptionalField("first_row_id", 142, kAvroLong));
    file.push_back(OptionalField("content_offset", 144, kAvroLong));
    file.push_back(OptionalField("content_size_in_bytes", 145, kAvroLong));
  }
  return RecordType("manifest_entry", {RequiredField("status", 0, kAvroInt),
                                       OptionalField("snapshot_id", 1, kAvroLong),
                                       OptionalField("sequence_number", 3, kAvroLong),
                                       OptionalField("file_sequence_number", 4, kAvroLong),
                                       RequiredField("data_file", 2, RecordType("r2", file))});
}

void PutPartitionValue(const Value& value, const arrow::DataType& type, Encoder& out) {
  if (!out.Present(!IsNull(value))) return;
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    type.id() == arrow::Type::BOOL ? out.Boolean(*number != 0) : out.Long(*number);
    return;
  }
  std::string bytes = EncodeBound(value, type);
  if (type.id() == arrow::Type::DECIMAL128) {
    const auto size = static_cast<std::size_t>(FixedBytesOfDecimal(type));
    if (bytes.size() > size) {
      throw Error(ErrorKind::kViolation,
                  Str("a partition's value does not fit {}", type.ToString()),
                  "give the column a greater precision");
    }
    bytes.insert(0, size - bytes.size(), (bytes[0] & 0x80) != 0 ? '\xff' : '\0');
  }
  arrow::is_binary_like(type.id()) ? out.Bytes(bytes) : out.Fixed(bytes);
}

void PutEntry(const Entry& entry, int format_version, const std::vector<TypePtr>& types,
              Encoder& out) {
  const auto unless_inherited = [&](std::optional<std::int64_t> number) {
    out.OptionalLong(entry.status == Status::kAdded ? std::nullopt : number);
  };
  const auto unless_empty = [&](const auto& items, const auto& write) {
    if (out.Present(!items.empty())) out.Array(items, write);
  };
  const auto put_number = [&](std::int64_t number) { out.Long(number); };
  out.Long(static_cast<int>(entry.status));
  out.OptionalLong(entry.snapshot_id);
  unless_inherited(entry.sequence_number);
  unless_inherited(entry.file_sequence_number);
  out.Long(static_cast<int>(entry.content));
  out.Bytes(entry.path);
  out.Bytes(entry.format);
  for (std::size_t i = 0; i < types.size(); ++i)
    PutPartitionValue(entry.partition[i], *types[i], out);
  out.Long(entry.records);
  out.Long(entry.size);
  for (const Counts* counts :
       {&entry.column_sizes, &entry.value_counts, &entry.null_counts, &entry.nan_counts}) {
    unless_empty(counts->All(), [&](const auto& item) {
      out.Long(item.first);
      out.Long(item.second);
    });
  }
  for (const Bounds* bounds : {&entry.lower_bounds, &entry.upper_bounds}) {
    unless_empty(bounds->All(), [&](const auto& item) {
      out.Long(item.first);
      out.Bytes(item.second);
    });
  }
  out.Present(false);
  unless_empty(entry.split_offsets, put_number);
  unless_empty(entry.equality_ids, put_number);
  out.OptionalLong(entry.sort_order_id);
  out.OptionalBytes(entry.referenced_data_file);
  if (format_version < 3) return;
  unless_inherited(entry.first_row_id);
  out.OptionalLong(entry.content_offset);
  out.OptionalLong(entry.content_size);
}

PartitionSummary SummarizePartitions(const std::vector<EntryPtr>& entries, std::size_t field,
                                     const arrow::DataType& type) {
  PartitionSummary summary{.contains_nan = false};
  const Value* least = nullptr;
  const Value* greatest = nullptr;
  for (const EntryPtr& entry : entries) {
    const Value& value = entry->partition[field];
    const double* real = std::get_if<double>(&value);
    if (IsNull(value)) {
      summary.contains_null = true;
    } else if (real != nullptr && std::isnan(*real)) {
      summary.contains_nan = true;
    } else {
      if (least == nullptr || IsLess(value, *least, type)) least = &value;
      if (greatest == nullptr || IsLess(*greatest, value, type)) greatest = &value;
    }
  }
  if (least == nullptr || greatest == nullptr) return summary;
  // Bounds must take in both zeros.
  summary.lower = EncodeBound(*least == Value(0.0) ? Value(-0.0) : *least, type);
  summary.upper = EncodeBound(*greatest == Value(0.0) ? Value(0.0) : *greatest, type);
  return summary;
}

std::string ManifestListSchema(int format_version) {
  const std::string summary = RecordType("r508", {RequiredField("contains_null", 509, kAvroBoolean),
                                                  OptionalField("contains_nan", 518, kAvroBoolean),
                                                  OptionalField("lower_bound", 510, kAvroBytes),
                                                  OptionalField("upper_bound", 511, kAvroBytes)});
  std::vector<std::string> fields = {RequiredField("manifest_path", 500, kAvroString),
                                     RequiredField("manifest_length", 501, kAvroLong),
                                     RequiredField("partition_spec_id", 502, kAvroInt),
                                     RequiredField("content", 517, kAvroInt),
                                     RequiredField("sequence_number", 515, kAvroLong),
                                     RequiredField("min_sequence_number", 516, kAvroLong),
                                     RequiredField("added_snapshot_id", 503, kAvroLong),
                                     RequiredField("added_files_count", 504, kAvroInt),
                                     RequiredField("existing_files_count", 505, kAvroInt),
                                     RequiredField("deleted_files_count", 506, kAvroInt),
                                     RequiredField("added_rows_count", 512, kAvroLong),
                                     RequiredField("existing_rows_count", 513, kAvroLong),
                                     RequiredField("deleted_rows_count", 514, kAvroLong),
                                     OptionalField("partitions", 507, ArrayType(508, summary)),
                                     OptionalField("key_metadata", 519, kAvroBytes)};
  if (format_version >= 3) fields.push_back(OptionalField("first_row_id", 520, kAvroLong));
  return RecordType("manifest_file", fields);
}

void PutManifestFile(const ManifestFile& file, int format_version, Encoder& out) {
  out.Bytes(file.path);
  out.Long(file.size);
  out.Long(file.spec_id);
  out.Long(file.has_deletes ? 1 : 0);
  out.Long(file.sequence_number);
  out.Long(file.min_sequence_number);
  out.Long(file.added_snapshot_id);
  for (const auto& count : {file.added_files, file.existing_files, file.deleted_files,
                            file.added_rows, file.existing_rows, file.deleted_rows})
    out.Long(count.value());
  if (out.Present(file.partitions.has_value())) {
    out.Array(*file.partitions, [&](const PartitionSummary& summary) {
      out.Boolean(summary.contains_null);
      if (out.Present(summary.contains_nan.has_value())) out.Boolean(*summary.contains_nan);
      out.OptionalBytes(summary.lower);
      out.OptionalBytes(summary.upper);
    });
  }
  out.Present(false);
  if (format_version >= 3) out.OptionalLong(file.first_row_id);
}

}  // namespace

std::string FormatManifest(const Definition& table, Manifest& manifest) {
  const int version = table.metadata().format_version;
  const PartitionSpec& spec = table.metadata().Spec(manifest.file.spec_id);
  const std::vector<TypePtr> types = PartitionTypes(table, spec);
  Encoder records;
  for (const EntryPtr& entry : manifest.entries) PutEntry(*entry, version, types, records);
  // Readers bind the spec to the schema in the header.
  const SchemaRecord& schema = SchemaFor(table.metadata(), spec);
  std::string bytes =
      format::avro::FormatContainer(EntrySchema(version, spec, types),
                                    {{"schema", schema.json},
                                     {"schema-id", std::to_string(schema.id)},
                                     {"partition-spec", Dump(SpecJson(spec)["fields"])},
                                     {"partition-spec-id", std::to_string(spec.id)},
                                     {"format-version", std::to_string(version)},
                                     {"content", manifest.file.has_deletes ? "deletes" : "data"}},
                                    records.bytes(), std::ssize(manifest.entries));
  manifest.file.size = std::ssize(bytes);
  manifest.file.partitions.emplace();
  for (std::size_t i = 0; i < types.size(); ++i) {
    PartitionSummary summary = SummarizePartitions(manifest.entries, i, *types[i]);
    // Readers disagree on how UUIDs sort, and a summary without bounds would say that all are NULL.
    if (types[i]->id() == arrow::Type::EXTENSION && summary.lower != summary.upper) {
      manifest.file.partitions.reset();
      break;
    }
    manifest.file.partitions->push_back(std::move(summary));
  }
  return bytes;
}

std::string FormatManifestList(int format_version, const SnapshotRecord& snapshot,
                               std::span<const ManifestPtr> manifests) {
  Encoder records;
  for (const ManifestPtr& manifest : manifests)
    PutManifestFile(manifest->file, format_version, records);
  std::map<std::string, std::string> header = {
      {"snapshot-id", std::to_string(snapshot.id)},
      {"parent-snapshot-id", snapshot.parent_id ? std::to_string(*snapshot.parent_id) : "null"},
      {"sequence-number", std::to_string(snapshot.sequence_number)},
      {"format-version", std::to_string(format_version)}};
  if (snapshot.first_row_id) header["first-row-id"] = std::to_string(*snapshot.first_row_id);
  return format::avro::FormatContainer(ManifestListSchema(format_version), std::move(header),
                                       records.bytes(), std::ssize(manifests));
}

}  // namespace lakekey::iceberg
