// Parses manifest lists and manifests, whose Avro fields are known by their ids.

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <mutex>

#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "format/avro/container.h"
#include "iceberg/manifest.h"

namespace lakekey::iceberg {
namespace {

using AvroCursor = format::avro::Cursor;
using AvroNode = format::avro::Node;
using AvroType = format::avro::Type;
using format::avro::ThrowMalformed;

class BytesInMemory final : public storage::InputFile {
 public:
  explicit BytesInMemory(std::string_view bytes) : bytes_(bytes) {}
  std::int64_t size() const override { return std::ssize(bytes_); }
  void ReadAt(std::int64_t offset, std::size_t bytes, char* out) const override {
    bytes_.copy(out, bytes, offset);
  }

 private:
  std::string_view bytes_;
};

// A table's manifests have the same few schemas, and parsing one costs more than a small manifest.
std::shared_ptr<const format::avro::Schema> SchemaOfContainer(const format::avro::Container& file) {
  constexpr std::size_t kKept = 8;
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<const format::avro::Schema>> known;
  const std::scoped_lock lock(mutex);
  if (const auto found = known.find(file.schema_json()); found != known.end()) return found->second;
  if (known.size() == kKept) known.clear();
  auto schema = file.ParseSchema();
  return known[file.schema_json()] = std::move(schema);
}

// One value that is not null, of which exactly one method must be called.
class AvroValue {
 public:
  AvroValue(AvroCursor& in, const AvroNode& node) : in_(in), node_(node) {}

  std::int64_t Long() const {
    Expect(node_.type == AvroType::kLong || node_.type == AvroType::kInt);
    return in_.Long();
  }
  std::int32_t Int() const {
    const std::int64_t number = Long();
    if (!std::in_range<std::int32_t>(number)) ThrowMalformed("an int is out of range");
    return static_cast<std::int32_t>(number);
  }
  std::int64_t Count(std::int64_t most = kMaxCount) const {
    const std::int64_t number = Long();
    if (number < 0 || number > most) ThrowMalformed(Str("the number {} is out of range", number));
    return number;
  }
  bool Boolean() const {
    Expect(node_.type == AvroType::kBoolean);
    return in_.Boolean();
  }
  std::string_view Bytes() const {
    if (node_.type == AvroType::kString) return in_.String();
    Expect(node_.type == AvroType::kBytes || node_.type == AvroType::kFixed);
    return in_.Bytes(node_);
  }
  Value Primitive() const {
    if (node_.type == AvroType::kBoolean) return std::int64_t{Boolean() ? 1 : 0};
    if (node_.type == AvroType::kFloat) return double{in_.LittleEndian<float>()};
    if (node_.type == AvroType::kDouble) return in_.LittleEndian<double>();
    if (node_.type == AvroType::kInt || node_.type == AvroType::kLong) return Long();
    const bool is_decimal = node_.logical == format::avro::Logical::kDecimal;
    return std::string(is_decimal ? TrimDecimal(Bytes()) : Bytes());
  }
  void Skip() const { in_.Skip(node_); }

  // Calls read(id, value) for each field that is not null.
  void Fields(std::initializer_list<std::int64_t> required, const auto& read) const {
    Expect(node_.type == AvroType::kRecord);
    std::uint64_t seen = 0;
    for (const format::avro::Field& field : node_.fields) {
      const std::int64_t id = field.id.value_or(-1);
      if (const AvroNode* node = Next(*field.node)) {
        seen |= std::uint64_t{1} << (std::ranges::find(required, id) - required.begin());
        read(id, AvroValue(in_, *node));
      }
    }
    for (const std::int64_t id : required) {
      if ((seen & 1U) == 0) ThrowMalformed(Str("a record lacks Iceberg's field {}", id));
      seen >>= 1U;
    }
  }
  void Items(const auto& read) const {
    Expect(node_.type == AvroType::kArray);
    const AvroNode& item = *node_.fields[0].node;
    in_.ForEachItem(item.weight, [&] {
      const AvroNode* node = Next(item);
      Expect(node != nullptr);
      read(AvroValue(in_, *node));
    });
  }
  // A map with integer keys is an array of records.
  void Pairs(const auto& read) const {
    Items([&](const AvroValue& pair) {
      Expect(pair.node_.type == AvroType::kRecord && pair.node_.fields.size() == 2);
      const std::int32_t key = AvroValue(in_, *pair.node_.fields[0].node).Int();
      if (const AvroNode* node = Next(*pair.node_.fields[1].node)) read(key, AvroValue(in_, *node));
    });
  }
  std::vector<Value> Tuple(const PartitionSpec& spec) const {
    Expect(node_.type == AvroType::kRecord);
    std::vector<Value> values(spec.fields.size());
    std::size_t position = 0;
    for (const format::avro::Field& field : node_.fields) {
      // Version 1 does not promise that the ids are the spec's.
      const auto same = std::ranges::find_if(
          spec.fields, [&](const PartitionField& each) { return each.id == field.id; });
      const std::size_t at = same != spec.fields.end() ? same - spec.fields.begin() : position;
      if (at >= values.size()) ThrowMalformed("a partition has more fields than its spec");
      if (const AvroNode* node = Next(*field.node)) values[at] = AvroValue(in_, *node).Primitive();
      ++position;
    }
    if (position < values.size() && !spec.IsUnpartitioned())
      ThrowMalformed("a partition has fewer fields than its spec");
    return values;
  }

 private:
  static void Expect(bool holds) {
    if (!holds) ThrowMalformed("a field does not have the type that Iceberg gives it");
  }
  // The type of the value that comes next, or null for a null.
  const AvroNode* Next(const AvroNode& node) const {
    if (node.type != AvroType::kUnion) return node.type == AvroType::kNull ? nullptr : &node;
    const int branch = in_.Branch(node);
    return branch == AvroNode::kNullBranch ? nullptr : node.fields[branch].node;
  }

  AvroCursor& in_;
  const AvroNode& node_;
};

class AvroRecords {
 public:
  AvroRecords(std::string_view bytes, const std::string& origin)
      : bytes_(bytes), container_(nullptr, bytes_, origin) {}

  const std::map<std::string, std::string>& header() const { return container_.metadata(); }

  void ForEach(const std::function<void(const AvroValue&)>& read) const {
    const auto schema = SchemaOfContainer(container_);
    for (const auto& segment : container_.segments())
      container_.Read(bytes_, segment, [&](AvroCursor& in) { read({in, schema->root()}); });
  }

 private:
  BytesInMemory bytes_;
  format::avro::Container container_;
};

PartitionSummary ReadPartitionSummary(const AvroValue& record) {
  PartitionSummary summary;
  record.Fields({509}, [&](std::int64_t id, const AvroValue& value) {
    if (id == 509) {
      summary.contains_null = value.Boolean();
    } else if (id == 518) {
      summary.contains_nan = value.Boolean();
    } else if (id == 510 || id == 511) {
      (id == 510 ? summary.lower : summary.upper).emplace(value.Bytes());
    } else {
      value.Skip();
    }
  });
  return summary;
}

ManifestFile ReadManifestFile(const AvroValue& record, std::string_view origin) {
  ManifestFile file;
  record.Fields({500, 501, 502}, [&](std::int64_t id, const AvroValue& value) {
    // clang-format off
    switch (id) {
      case 500: file.path = value.Bytes(); break;
      case 501: file.size = value.Count(); break;
      case 502: file.spec_id = value.Int(); break;
      case 503: file.added_snapshot_id = value.Long(); break;
      case 504: file.added_files = value.Count(); break;
      case 505: file.existing_files = value.Count(); break;
      case 506: file.deleted_files = value.Count(); break;
      case 512: file.added_rows = value.Count(); break;
      case 513: file.existing_rows = value.Count(); break;
      case 514: file.deleted_rows = value.Count(); break;
      case 515: file.sequence_number = value.Count(); break;
      case 516: file.min_sequence_number = value.Long(); break;
      case 517: file.has_deletes = value.Count(1) == 1; break;
      case 519: ThrowEncrypted(origin);
      case 520: file.first_row_id = value.Count(INT64_MAX / 2); break;
      case 507:
        file.partitions.emplace();
        value.Items([&](const AvroValue& item) {
          file.partitions->push_back(ReadPartitionSummary(item));
        });
        break;
      default: value.Skip();
    }
    // clang-format on
  });
  return file;
}

void ReadContentFile(const AvroValue& record, const PartitionSpec& spec, std::string_view origin,
                     Entry& entry) {
  const auto counts = [](const AvroValue& map, Counts& into) {
    map.Pairs([&](std::int32_t id, const AvroValue& count) { into.Add(id, count.Long()); });
  };
  const auto bounds = [](const AvroValue& map, Bounds& into) {
    map.Pairs([&](std::int32_t id, const AvroValue& bound) { into.Add(id, bound.Bytes()); });
  };
  entry.partition.resize(spec.fields.size());
  record.Fields({100, 101, 103, 104}, [&](std::int64_t id, const AvroValue& value) {
    // clang-format off
    switch (id) {
      case 100: entry.path = value.Bytes(); break;
      case 101: entry.format = value.Bytes(); break;
      case 102: entry.partition = value.Tuple(spec); break;
      case 103: entry.records = value.Count(); break;
      case 104: entry.size = value.Count(); break;
      case 108: counts(value, entry.column_sizes); break;
      case 109: counts(value, entry.value_counts); break;
      case 110: counts(value, entry.null_counts); break;
      case 137: counts(value, entry.nan_counts); break;
      case 125: bounds(value, entry.lower_bounds); break;
      case 128: bounds(value, entry.upper_bounds); break;
      case 131: ThrowEncrypted(origin);
      case 134: entry.content = static_cast<Content>(value.Count(2)); break;
      case 140: entry.sort_order_id = value.Int(); break;
      case 142: entry.first_row_id = value.Count(INT64_MAX / 2); break;
      case 143: entry.referenced_data_file.emplace(value.Bytes()); break;
      case 144: entry.content_offset = value.Count(); break;
      case 145: entry.content_size = value.Count(); break;
      case 132:
        value.Items([&](const AvroValue& item) { entry.split_offsets.push_back(item.Long()); });
        break;
      case 135:
        value.Items([&](const AvroValue& item) { entry.equality_ids.push_back(item.Int()); });
        break;
      default: value.Skip();
    }
    // clang-format on
  });
  for (char& c : entry.format) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  if (entry.content == Content::kEqualityDeletes && entry.equality_ids.empty())
    ThrowMalformed("an equality delete file names no columns");
  if (entry.IsVector() &&
      !(entry.referenced_data_file && entry.content_offset && entry.content_size)) {
    ThrowMalformed("a deletion vector lacks its data file, its offset or its size");
  }
}

Entry ReadEntry(const AvroValue& record, const ManifestFile& file, const PartitionSpec& spec,
                std::string_view origin) {
  Entry entry{.snapshot_id = file.added_snapshot_id, .spec_id = spec.id};
  std::optional<std::int64_t> sequence_number;
  record.Fields({0, 2}, [&](std::int64_t id, const AvroValue& value) {
    if (id == 0) {
      entry.status = static_cast<Status>(value.Count(2));
    } else if (id == 1) {
      entry.snapshot_id = value.Long();
    } else if (id == 2) {
      ReadContentFile(value, spec, origin, entry);
    } else if (id == 3 || id == 4) {
      (id == 3 ? sequence_number : entry.file_sequence_number) = value.Count();
    } else {
      value.Skip();
    }
  });
  const bool inherits = entry.status == Status::kAdded || file.sequence_number == 0;
  if (!sequence_number && !inherits && entry.IsLive())
    ThrowMalformed("an entry that is carried over has no sequence number");
  entry.sequence_number = sequence_number.value_or(file.sequence_number);
  if (inherits && !entry.file_sequence_number) entry.file_sequence_number = file.sequence_number;
  if ((entry.content != Content::kData) != file.has_deletes)
    ThrowMalformed("it mixes data files and delete files, or its manifest list has the wrong kind");
  return entry;
}

// A manifest that is cut at the end of a block is valid Avro.
void RequireListedCounts(const Manifest& manifest, std::string_view origin) {
  const ManifestFile& file = manifest.file;
  if (!file.added_files || !file.existing_files) return;
  const std::int64_t live = std::ranges::count_if(manifest.entries, &Entry::IsLive);
  if (live >= *file.added_files + *file.existing_files) return;
  table::ThrowDamaged(origin, Str("it has {} live entries, and its manifest list says {}", live,
                                  *file.added_files + *file.existing_files));
}

}  // namespace

std::vector<ManifestFile> ParseManifestList(std::string_view bytes, const std::string& origin) {
  std::vector<ManifestFile> files;
  AvroRecords(bytes, origin).ForEach([&](const AvroValue& record) {
    files.push_back(ReadManifestFile(record, origin));
  });
  return files;
}

Manifest ParseManifest(std::string_view bytes, ManifestFile file, const Metadata& metadata,
                       const std::string& origin) {
  const AvroRecords records(bytes, origin);
  if (file.size == 0) {
    file.size = std::ssize(bytes);
    const auto id = records.header().find("partition-spec-id");
    if (id != records.header().end()) file.spec_id = ParseWhole<int>(id->second).value_or(-1);
  }
  if (!Contains(metadata.specs, file.spec_id, &PartitionSpec::id)) {
    table::ThrowDamaged(
        origin, Str("it has partition spec {}, which {} lacks", file.spec_id, metadata.file));
  }
  const PartitionSpec& spec = metadata.Spec(file.spec_id);
  Manifest manifest{std::move(file)};
  std::optional<std::int64_t> next_row_id = manifest.file.first_row_id;
  records.ForEach([&](const AvroValue& record) {
    Entry entry = ReadEntry(record, manifest.file, spec, origin);
    if (next_row_id && !entry.first_row_id && entry.IsLive() && entry.content == Content::kData) {
      entry.first_row_id = next_row_id;
      if (__builtin_add_overflow(*next_row_id, entry.records, &*next_row_id))
        ThrowMalformed("its row ids are out of range");
    }
    const SnapshotRecord* added = metadata.FindSnapshot(entry.snapshot_id);
    if (entry.sequence_number == 0 && entry.IsLive() && added != nullptr)
      entry.added_ms = std::clamp<std::int64_t>(added->time_ms, 0, kMaxCount - 1);
    manifest.entries.push_back(std::make_shared<Entry>(std::move(entry)));
  });
  RequireListedCounts(manifest, origin);
  return manifest;
}

}  // namespace lakekey::iceberg
