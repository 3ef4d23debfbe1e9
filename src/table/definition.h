#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "table/alteration.h"
#include "table/file_codec.h"
#include "table/schema.h"

namespace lakekey::table {

class Committer;
class Snapshot;
using SnapshotPtr = std::shared_ptr<const Snapshot>;

using Properties = std::map<std::string, std::string, std::less<>>;

/// What is asked of a table yet to be made.
struct NewTable {
  SchemaPtr schema;
  std::vector<std::string> partition_by;
  Properties properties;
  std::optional<bool> deletion_vectors;  ///< Default: as the format and the properties have it.
  bool keeps_statistics = true;          ///< Otherwise no value of a column is in the metadata.
  bool maps_columns = false;             ///< Its files find columns by more than their names.
};

/// What other programs must implement to use a table.
struct FormatVersion {
  std::string name;  ///< Such as "delta".
  int reader_version = 0;
  int writer_version = 0;
  std::vector<std::string> features;
};

/// Work on a table that its catalog may keep for itself.
enum class Maintenance : std::uint8_t { kCompaction, kVacuum, kHistoryCleanup };

/// What a table is, apart from its rows. It never changes, so threads may share it. Each format
/// derives its own. A setting is read when it is asked for, so a bad one stops only what needs it.
class Definition : public Schema {
 public:
  static constexpr std::int64_t kDefaultFileBytes = 128 << 20;
  static constexpr std::int64_t kDefaultRetentionMs = std::int64_t{7} * 24 * 3'600'000;

  virtual ~Definition() = default;

  /// The table's folder, or its name in a catalog.
  const std::string& path() const { return path_; }
  /// Tells the table from another that takes its place. A copy has the same id.
  const std::string& id() const { return id_; }
  const Properties& properties() const { return properties_; }
  std::optional<std::string> Property(std::string_view key) const {
    const auto found = properties_.find(key);
    return found == properties_.end() ? std::nullopt : std::optional(found->second);
  }

  virtual FormatVersion format() const = 0;
  virtual const FileCodec& codec() const = 0;
  /// `other` is a definition of the same table.
  virtual bool Equals(const Definition& other) const = 0;
  /// Text that changes whenever the same files would give other rows.
  virtual std::string Signature() const = 0;
  /// The highest field id that the table has ever given out.
  virtual std::int64_t LastFieldId() const = 0;
  /// Whether these columns or transforms, as a user writes them, are the table's partitioning.
  virtual bool IsPartitionedBy(const std::vector<std::string>& terms) const;
  /// The key that the format itself declares, and does not enforce.
  virtual std::vector<std::string> IdentifierColumns() const { return {}; }
  /// Positions in columns() of those by which the files are clustered or sorted.
  virtual std::vector<std::size_t> ClusteringColumns() const { return {}; }

  /// Whether new deletion vectors may be written. Old ones apply regardless.
  virtual bool WritesDeletionVectors() const = 0;
  /// Whether a commit must record in change files what its data files do not show.
  virtual bool HasChangeFeed() const { return false; }
  /// Whether rows keep their ids when they are copied or updated.
  virtual bool TracksRows() const { return false; }
  /// Whether small files are to be joined after a commit.
  virtual bool CompactsAutomatically() const { return false; }
  /// The property that forbids deleting and updating rows, if one does.
  virtual std::optional<std::string_view> AppendOnlyProperty() const { return std::nullopt; }
  /// A property that starts with this holds a CHECK constraint, in Spark SQL.
  virtual std::string_view CheckPrefix() const { return "lakekey.check."; }
  virtual std::int64_t TargetFileBytes() const { return kDefaultFileBytes; }
  /// How long the files of earlier versions are kept.
  virtual std::int64_t RetentionMs() const { return kDefaultRetentionMs; }
  /// How long any engine that cleans up the history keeps a commit.
  virtual std::int64_t HistoryRetentionMs() const { return kDefaultRetentionMs; }
  /// Whether other engines drop the application versions that have not been set for a while.
  virtual bool ExpiresAppVersions() const { return false; }
  /// Whether the table's catalog lets lakekey do it.
  virtual bool Allows(Maintenance /*work*/) const { return true; }

  /// Refuses, by name, a table whose files lakekey must not add to or delete.
  virtual void RequireWritable() const = 0;
  /// Refuses a change that the format or lakekey cannot make.
  virtual Altered Alter(const Alteration& alteration) const = 0;
  /// With these IdentifierColumns, or with none if the format does not allow them. Null if that
  /// changes nothing.
  virtual DefinitionPtr WithIdentifier(const std::vector<std::string>& /*columns*/) const {
    return nullptr;
  }
  /// For one transaction on `base`, which is null for a new table. Refuses a table that lakekey
  /// must not commit to. The committer borrows the context.
  virtual std::unique_ptr<Committer> NewCommitter(const Context& context,
                                                  const SnapshotPtr& base) const = 0;

 protected:
  Definition(Schema columns, std::string path, std::string id, Properties properties)
      : Schema(std::move(columns)),
        path_(std::move(path)),
        id_(std::move(id)),
        properties_(std::move(properties)) {}

 private:
  std::string path_;
  std::string id_;
  Properties properties_;
};

}  // namespace lakekey::table
