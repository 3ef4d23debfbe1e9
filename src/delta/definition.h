#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "delta/log.h"
#include "delta/schema.h"

namespace lakekey::delta {

/// A readable protocol, and the metadata made sense of.
class Definition final : public table::Definition, public std::enable_shared_from_this<Definition> {
 public:
  /// `clustering` is the configuration of that domain, if there is one. `origin` is the file that
  /// damage is blamed on.
  Definition(LogPtr log, Protocol protocol, Metadata metadata, std::string clustering,
             std::string_view origin);

  const LogPtr& log() const { return log_; }
  const Protocol& protocol() const { return protocol_; }
  const Metadata& metadata() const { return metadata_; }
  const std::string& clustering() const { return clustering_; }

  bool Flag(std::string_view key, bool otherwise = false) const;
  std::int64_t Number(std::string_view key, std::int64_t otherwise) const;
  bool HasInCommitTimestamps() const;
  bool IsIcebergCompatible() const;
  /// Whether new files get row ids.
  bool AssignsRowIds() const;
  bool WritesV2Checkpoints() const;
  /// One of kCodecs.
  std::string Compression() const;
  /// HistoryRetentionMs, which refuses a setting that it cannot read.
  std::int64_t LogRetentionMs() const;

  table::FormatVersion format() const override;
  const table::FileCodec& codec() const override { return *codec_; }
  bool Equals(const table::Definition& other) const override;
  std::string Signature() const override;
  std::int64_t LastFieldId() const override;
  std::vector<std::size_t> ClusteringColumns() const override;
  bool WritesDeletionVectors() const override;
  bool HasChangeFeed() const override;
  bool TracksRows() const override;
  bool CompactsAutomatically() const override;
  std::optional<std::string_view> AppendOnlyProperty() const override;
  std::string_view CheckPrefix() const override;
  std::int64_t TargetFileBytes() const override;
  std::int64_t RetentionMs() const override;
  std::int64_t HistoryRetentionMs() const override;
  bool ExpiresAppVersions() const override {
    return Property("delta.setTransactionRetentionDuration").has_value();
  }
  bool Allows(table::Maintenance work) const override { return log_->Allows(work); }
  void RequireWritable() const override;
  table::Altered Alter(const table::Alteration& alteration) const override;
  std::unique_ptr<table::Committer> NewCommitter(const Context& context,
                                                 const table::SnapshotPtr& base) const override;

 private:
  std::int64_t Interval(std::string_view key, std::int64_t otherwise_ms) const;
  bool IsActive(std::string_view feature, std::string_view property) const;
  void RequireCommittable() const;
  std::unique_ptr<table::FileCodec> NewFileCodec() const;

  LogPtr log_;
  Protocol protocol_;
  Metadata metadata_;
  std::string clustering_;
  std::unique_ptr<table::FileCodec> codec_;
};
using DefinitionPtr = std::shared_ptr<const Definition>;

/// With the lowest protocol that serves it.
DefinitionPtr NewDefinition(const LogPtr& log, const table::NewTable& table);

/// For the definition of a Delta table.
inline const Definition& AsDelta(const table::Definition& table) {
  return static_cast<const Definition&>(table);
}

inline constexpr std::string_view kDeletionVectorsProperty = "delta.enableDeletionVectors";
inline constexpr std::string_view kChangeFeedProperty = "delta.enableChangeDataFeed";
inline constexpr std::string_view kMappingProperty = "delta.columnMapping.mode";
inline constexpr std::string_view kMaxColumnIdProperty = "delta.columnMapping.maxColumnId";
inline constexpr std::string_view kRowIdProperty = "delta.rowTracking.materializedRowIdColumnName";
inline constexpr std::string_view kRowVersionProperty =
    "delta.rowTracking.materializedRowCommitVersionColumnName";
inline constexpr std::string_view kIndexedColumnsProperty = "delta.dataSkippingNumIndexedCols";
inline constexpr std::string_view kPrefixLengthProperty = "delta.dataSkippingStringPrefixLength";
inline constexpr std::string_view kAutoCompactProperty = "delta.autoOptimize.autoCompact";
inline constexpr std::string_view kCompressionProperty = "delta.parquet.compression.codec";
inline constexpr auto kCodecs = std::to_array<std::string_view>(
    {"snappy", "zstd", "gzip", "lz4", "lz4_raw", "none", "uncompressed"});
inline constexpr std::string_view kTimestampsSinceVersion =
    "delta.inCommitTimestampEnablementVersion";
inline constexpr std::string_view kTimestampsSinceTime =
    "delta.inCommitTimestampEnablementTimestamp";
inline constexpr std::string_view kConstraintPrefix = "delta.constraints.";

}  // namespace lakekey::delta
