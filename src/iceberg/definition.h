#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/home.h"
#include "iceberg/metadata.h"

namespace lakekey::iceberg {

/// The metadata made sense of, under one of its schemas. It has no partition_columns(), and
/// properties() leaves out kAppsKey.
class Definition final : public table::Definition, public std::enable_shared_from_this<Definition> {
 public:
  /// `schema_id` is by default the current one.
  Definition(HomePtr home, const Metadata& metadata, std::optional<std::int32_t> schema_id = {});

  const HomePtr& home() const { return home_; }
  /// Without what changes from commit to commit: snapshots, refs, counters and other_files. Its
  /// current_schema_id is that of columns().
  const Metadata& metadata() const { return metadata_; }
  const SchemaRecord& schema_record() const {
    return metadata_.Schema(metadata_.current_schema_id);
  }
  const PartitionSpec& spec() const { return metadata_.Spec(metadata_.default_spec_id); }
  std::string Locate(std::string_view uri) const { return home_->client()->Locate(uri); }
  /// Whether the same arguments would make an equal definition.
  bool IsOf(const Metadata& metadata, std::int32_t schema_id) const;
  /// The column that has the field, cut down to it. It is from the latest schema that has the id,
  /// since partitions and equality deletes outlast a dropped column. Nothing if none has it.
  std::optional<table::Field> ColumnWith(std::int32_t field_id) const;

  table::FormatVersion format() const override;
  const table::FileCodec& codec() const override { return *codec_; }
  bool Equals(const table::Definition& other) const override;
  std::string Signature() const override;
  std::int64_t LastFieldId() const override { return metadata_.last_column_id; }
  std::vector<std::string> IdentifierColumns() const override;

  // What writers ask.

  bool WritesDeletionVectors() const override;
  bool TracksRows() const override { return metadata_.format_version >= 3; }
  bool CompactsAutomatically() const override;
  std::int64_t TargetFileBytes() const override;
  std::int64_t RetentionMs() const override;
  std::int64_t HistoryRetentionMs() const override { return RetentionMs(); }
  bool IsPartitionedBy(const std::vector<std::string>& terms) const override;
  void RequireWritable() const override;
  table::DefinitionPtr WithIdentifier(const std::vector<std::string>& names) const override;
  table::Altered Alter(const table::Alteration& alteration) const override;
  std::unique_ptr<table::Committer> NewCommitter(const Context& context,
                                                 const table::SnapshotPtr& base) const override;

 private:
  std::unique_ptr<table::FileCodec> NewFileCodec() const;

  HomePtr home_;
  Metadata metadata_;
  std::unique_ptr<table::FileCodec> codec_;
};
using DefinitionPtr = std::shared_ptr<const Definition>;

/// For the definition of an Iceberg table.
inline const Definition& AsIceberg(const table::Definition& table) {
  return static_cast<const Definition&>(table);
}

}  // namespace lakekey::iceberg
