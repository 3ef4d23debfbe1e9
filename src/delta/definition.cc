#include "delta/definition.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "delta/column_origins.h"
#include "delta/protocol.h"
#include "table/committer.h"
#include "types/text/time_text.h"

namespace lakekey::delta {
namespace {

constexpr std::string_view kLogRetentionProperty = "delta.logRetentionDuration";

[[noreturn]] void ThrowBadProperty(std::string_view table, std::string_view key,
                                   std::string_view value) {
  throw Error(ErrorKind::kBadInput,
              Str("the property {} of {} cannot be {}", key, table, Quote(value, '\'')),
              "set it to a value that Delta defines");
}

table::Schema ReadSchema(const Log& log, const Protocol& protocol, const Metadata& metadata,
                         std::string_view origin) {
  RequireReadable(protocol, log);
  if (!EqualsIgnoreCase(metadata.provider, "parquet")) {
    table::ThrowDamaged(origin, Str("the data format is {}, not parquet", metadata.provider));
  }
  table::ColumnMapping mapping = table::ColumnMapping::kNone;
  if (const auto found = metadata.properties.find(kMappingProperty);
      found != metadata.properties.end() &&
      (protocol.reader_version == 2 || Supports(protocol, "columnMapping"))) {
    const std::string mode = Lower(found->second);
    if (mode != "none" && mode != "name" && mode != "id")
      ThrowBadProperty(log.table(), kMappingProperty, mode);
    if (mode != "none")
      mapping = mode == "id" ? table::ColumnMapping::kId : table::ColumnMapping::kName;
  }
  std::vector<table::Field> columns =
      ParseSchema(metadata.schema_json, mapping != table::ColumnMapping::kNone, origin);
  // Without its feature, a generation expression binds no writer.
  for (table::Field& column : columns) {
    if (column.origin == table::Field::Origin::kGenerated &&
        !Supports(protocol, "generatedColumns"))
      column.origin = table::Field::Origin::kGiven;
  }
  return {std::move(columns), mapping, metadata.partition_columns, origin};
}

}  // namespace

Definition::Definition(LogPtr log, Protocol protocol, Metadata metadata, std::string clustering,
                       std::string_view origin)
    : table::Definition(ReadSchema(*log, protocol, metadata, origin), log->table(), metadata.id,
                        metadata.properties),
      log_(std::move(log)),
      protocol_(std::move(protocol)),
      metadata_(std::move(metadata)),
      clustering_(std::move(clustering)),
      codec_(NewFileCodec()) {}

table::FormatVersion Definition::format() const {
  return {"delta", protocol_.reader_version, protocol_.writer_version, protocol_.writer_features};
}

bool Definition::Equals(const table::Definition& other) const {
  const Definition& theirs = AsDelta(other);
  return protocol_ == theirs.protocol_ && metadata_ == theirs.metadata_ &&
         clustering_ == theirs.clustering_;
}

std::string Definition::Signature() const {
  return Str("{} {} {} {}", id(), static_cast<int>(column_mapping()),
             WithoutIdentityMarks(metadata_.schema_json), Join(partition_by()));
}

std::int64_t Definition::LastFieldId() const { return Number(kMaxColumnIdProperty, 0); }

bool Definition::Flag(std::string_view key, bool otherwise) const {
  const auto value = Property(key);
  if (!value) return otherwise;
  if (EqualsIgnoreCase(*value, "true")) return true;
  if (!EqualsIgnoreCase(*value, "false")) ThrowBadProperty(path(), key, *value);
  return false;
}

std::int64_t Definition::Number(std::string_view key, std::int64_t otherwise) const {
  const auto value = Property(key);
  if (!value) return otherwise;
  const auto number = ParseInteger(*value);
  if (!number) ThrowBadProperty(path(), key, *value);
  return *number;
}

bool Definition::IsActive(std::string_view feature, std::string_view property) const {
  return Supports(protocol_, feature) && Flag(property);
}

bool Definition::WritesDeletionVectors() const {
  return IsActive("deletionVectors", kDeletionVectorsProperty) && !IsIcebergCompatible();
}

// These two go by the property alone: some writers set it without the feature, and readers trust
// it.
bool Definition::HasChangeFeed() const { return Flag(kChangeFeedProperty); }

std::optional<std::string_view> Definition::AppendOnlyProperty() const {
  constexpr std::string_view kKey = "delta.appendOnly";
  return Flag(kKey) ? std::optional(kKey) : std::nullopt;
}

bool Definition::CompactsAutomatically() const {
  return Lower(Property(kAutoCompactProperty).value_or("false")) != "false";
}

std::string_view Definition::CheckPrefix() const { return kConstraintPrefix; }

std::int64_t Definition::TargetFileBytes() const {
  // Databricks also takes sizes with a unit, such as "100mb".
  const std::string size = Lower(Property("delta.targetFileSize").value_or(""));
  const std::size_t digits = std::min(size.find_first_not_of("0123456789"), size.size());
  const std::size_t unit = std::string_view("kmg").find(size[digits]);
  const int shift = unit == std::string_view::npos ? 0 : 10 * static_cast<int>(unit + 1);
  const std::int64_t count = ParseInteger(size.substr(0, digits)).value_or(0);
  return count > 0 ? std::min<std::int64_t>(count, std::int64_t{1} << 32) << shift
                   : kDefaultFileBytes;
}

bool Definition::HasInCommitTimestamps() const {
  return IsActive("inCommitTimestamp", "delta.enableInCommitTimestamps");
}

bool Definition::IsIcebergCompatible() const {
  return IsActive("icebergCompatV1", "delta.enableIcebergCompatV1") ||
         IsActive("icebergCompatV2", "delta.enableIcebergCompatV2");
}

bool Definition::AssignsRowIds() const {
  return Supports(protocol_, "rowTracking") && !Flag("delta.rowTrackingSuspended");
}

bool Definition::TracksRows() const {
  return AssignsRowIds() && Flag("delta.enableRowTracking") && Property(kRowIdProperty) &&
         Property(kRowVersionProperty);
}

std::int64_t Definition::Interval(std::string_view key, std::int64_t otherwise_ms) const {
  const auto value = Property(key);
  if (!value) return otherwise_ms;
  const auto span = types::ParseInterval(*value);
  if (!span) ThrowBadProperty(path(), key, *value);
  return *span;
}

std::int64_t Definition::RetentionMs() const {
  return Interval("delta.deletedFileRetentionDuration", kDefaultRetentionMs);
}

std::int64_t Definition::LogRetentionMs() const {
  return Interval(kLogRetentionProperty, std::int64_t{30} * 24 * 3'600'000);
}

// Another engine may make sense of a setting that lakekey cannot read.
std::int64_t Definition::HistoryRetentionMs() const {
  const auto value = Property(kLogRetentionProperty);
  return value && !types::ParseInterval(*value) ? 0 : LogRetentionMs();
}

bool Definition::WritesV2Checkpoints() const {
  return Property("delta.checkpointPolicy") == "v2" && Supports(protocol_, "v2Checkpoint");
}

// The protocol lets a writer fall back on its own choice for a codec that it does not know.
std::string Definition::Compression() const {
  const std::string name = Lower(Property(kCompressionProperty).value_or(""));
  return Contains(kCodecs, name) ? name : "snappy";
}

// A column is a list of physical names, or just a name. A nested one counts as its struct.
std::vector<std::size_t> Definition::ClusteringColumns() const {
  std::vector<std::size_t> positions;
  const auto domain = nlohmann::json::parse(clustering_, nullptr, false);
  if (!domain.contains("clusteringColumns")) return positions;
  for (const nlohmann::json& names : domain["clusteringColumns"]) {
    const nlohmann::json& name = names.is_array() && !names.empty() ? names[0] : names;
    for (std::size_t i = 0; i < columns().size(); ++i) {
      if (name == columns()[i].physical_name) positions.push_back(i);
    }
  }
  return positions;
}

void Definition::RequireWritable() const { delta::RequireWritable(protocol_, *log_); }

std::unique_ptr<table::Committer> Definition::NewCommitter(const Context& context,
                                                           const table::SnapshotPtr& base) const {
  RequireCommittable();
  return log_->NewCommitter(context, base);
}

void Definition::RequireCommittable() const {
  RequireWritable();
  const std::string formats = Property("delta.universalFormat.enabledFormats").value_or("");
  if (formats.empty()) return;
  throw Error(ErrorKind::kUnsupported,
              Str("cannot write to {}: it is a UniForm table, and its {} readers would not see "
                  "the change, since lakekey writes only Delta's metadata",
                  path(), formats),
              "write with Spark, or write the result to another table");
}

}  // namespace lakekey::delta
