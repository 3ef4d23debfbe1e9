#include "table/memory_format.h"

#include <arrow/type.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/packing.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "keys/hash.h"
#include "table/committer.h"
#include "table/file_stamps.h"

namespace lakekey::test {
namespace {

using table::FilePtr;
using table::SnapshotId;
using table::SnapshotPtr;

[[noreturn]] void ThrowLacking(const char* what) {
  throw Error(ErrorKind::kUnsupported, Str("the memory format has no {}", what));
}

// Its deleted rows are part of the metadata.
struct MemoryFile final : table::DataFile {
  std::int64_t row_count = 0;
  table::RowBitmap deleted;

  std::string Locate(const std::string& table) const override {
    return storage::JoinPath(table, path);
  }
  std::optional<std::int64_t> RecordedRows() const override { return row_count; }
  table::ScalarPtr PartitionValue(const table::Field&, std::string_view) const override {
    ThrowLacking("partitions");
  }
  table::ColumnBounds Bounds(const table::Field&) const override { return {}; }
  std::string DeletesId() const override { return deleted.empty() ? "" : deleted.Serialize(); }
  std::int64_t DeletedRows() const override { return deleted.size(); }
  std::vector<std::string> DeleteFiles(const std::string&) const override { return {}; }
  table::RowBitmap ReadDeletedRows(const std::string&, std::int64_t) const override {
    return deleted;
  }
};

class MemoryCodec final : public table::FileCodec {
 public:
  table::FileLayout Layout() const override { return {}; }
  table::Partition PartitionOf(const arrow::RecordBatch&, std::int64_t) const override {
    return {};
  }
  table::Partition PartitionOf(const table::DataFile&) const override { return {}; }

  FilePtr Record(const table::NewFile& file, const parquet::FileMetaData& footer) const override {
    return Make(file.uri, {file.size, file.modified_ms, footer.num_rows()}, {});
  }

  std::vector<FilePtr> WriteDeletes(std::span<const table::FileDeletes> files,
                                    table::Staging&) const override {
    std::vector<FilePtr> records;
    for (const auto& [file, rows, deleted] : files)
      records.push_back(Make(file->path, NumbersOf(*file), *deleted));
    return records;
  }

  std::string Encode(std::span<const FilePtr> files, Detail) const override {
    std::string bytes;
    for (const FilePtr& file : files) {
      PackText(bytes, file->path);
      Pack(bytes, NumbersOf(*file));
      PackText(bytes, file->ReadDeletedRows("", 0).Serialize());
    }
    return bytes;
  }

  std::vector<FilePtr> Decode(std::string_view bytes, std::string_view) const override {
    std::vector<FilePtr> files;
    for (Unpacker in(bytes); !in.rest().empty();) {
      const std::string path(in.Text());
      const auto numbers = in.Next<Numbers>();
      files.push_back(Make(path, numbers, *table::RowBitmap::Deserialize(in.Text())));
    }
    return files;
  }

  table::EntryKind Classify(const storage::Entry& entry) const override {
    return entry.name.ends_with(".parquet") ? table::EntryKind::kDataFile
                                            : table::EntryKind::kForeign;
  }

 private:
  struct Numbers {
    std::int64_t size;
    std::int64_t modified_ms;
    std::int64_t rows;
  };

  static Numbers NumbersOf(const table::DataFile& file) {
    return {file.size, file.modified_ms, *file.RecordedRows()};
  }

  static FilePtr Make(const std::string& path, Numbers numbers, const table::RowBitmap& deleted) {
    auto file = std::make_shared<MemoryFile>();
    file->path = path;
    file->size = numbers.size;
    file->modified_ms = numbers.modified_ms;
    file->row_count = numbers.rows;
    file->deleted = deleted;
    return file;
  }
};

class MemorySnapshot final : public table::Snapshot {
 public:
  MemorySnapshot(const SnapshotPtr& base, const table::Proposal& proposal)
      : parent_(std::static_pointer_cast<const MemorySnapshot>(base)), stored_ms_(NowMs()) {
    definition_ = proposal.definition;
    version_ = SnapshotId(static_cast<std::int64_t>(keys::HashBytes(proposal.transaction_id) >> 2));
    stamps_ = base ? parent_->stamps_ : std::make_shared<table::FileStamps>(path());
    commit_ = {.version = version_,
               .files = proposal.files,
               .changes_definition = !base || !base->definition()->Equals(*definition_),
               .transaction_id = proposal.transaction_id,
               .operation = proposal.operation.name,
               .writer = table::kWriterName};
    if (base) {
      files_ = base->files();
      app_versions_ = base->app_versions();
    }
    for (const table::FileChange& removed : proposal.files.removed)
      std::erase_if(files_, [&](const FilePtr& file) { return file->path == removed.file->path; });
    for (const table::FileChange& added : proposal.files.added) files_.push_back(added.file);
    files_ = table::Sorted(files_);
    for (const auto& [app_id, reached] : proposal.app_versions) {
      app_versions_[app_id] = {app_id, reached};
      commit_.app_ids.push_back(app_id);
    }
  }

  static const MemorySnapshot& Head(const std::string& name) {
    return static_cast<const MemorySnapshot&>(*ServerOf(name).head);
  }

  const MemorySnapshot& At(SnapshotId version) const {
    if (version == version_) return *this;
    if (parent_) return parent_->At(version);
    throw Error(ErrorKind::kNotFound, Str("{} has no version {}", path(), version.number()));
  }

  std::int64_t sequence_number() const override { return 3 * *CountCommitsSince(std::nullopt); }
  std::int64_t ReadStoredTime() const override { return stored_ms_; }
  std::string Export(std::span<const FilePtr>) const override { ThrowLacking("export"); }

  std::vector<table::Tombstone> ReadTombstones() const override {
    auto tombstones = parent_ ? parent_->ReadTombstones() : std::vector<table::Tombstone>();
    for (const table::FileChange& removed : commit_.files.removed)
      tombstones.push_back({removed.file, stored_ms_});
    return tombstones;
  }

  std::optional<SnapshotId> Ancestor(std::int64_t steps) const override {
    if (steps == 0) return version_;
    return parent_ ? parent_->Ancestor(steps - 1) : std::nullopt;
  }

  std::optional<std::int64_t> CountCommitsSince(Since since) const override {
    std::int64_t count = 0;
    const MemorySnapshot* at = this;
    for (; at != nullptr && at->version_ != since; at = at->parent_.get()) ++count;
    return at != nullptr || !since ? std::optional(count) : std::nullopt;
  }

  std::vector<table::KeptVersion> ListVersions(Since since) const override {
    std::vector<table::KeptVersion> kept;
    for (const SnapshotId each : Head(path()).VersionsSince(since))
      kept.push_back({each, Head(path()).At(each).stored_ms_});
    return kept;
  }

  table::Commit ReadCommit(SnapshotId version) const override {
    const MemorySnapshot& then = Head(path()).At(version);
    table::Commit commit = then.commit_;
    commit.parameters[table::kSequenceParameter] = std::to_string(then.sequence_number());
    return commit;
  }

  SnapshotPtr FindVersion(SnapshotId version) const override {
    if (version == version_) return shared_from_this();
    return parent_ ? parent_->FindVersion(version) : nullptr;
  }

  std::optional<std::int64_t> Fingerprint(SnapshotId version) const override {
    return version.number();
  }

  table::NewCommits ReadNewCommits() const override {
    return {ServerOf(path()).head, Head(path()).ReadFeed(Context(), version_)};
  }

 private:
  std::shared_ptr<const MemorySnapshot> parent_;
  std::int64_t stored_ms_;
  table::Commit commit_;
};

class MemoryCommitter final : public table::Committer {
 public:
  explicit MemoryCommitter(MemoryServer& server) : server_(server) {}

  SnapshotPtr Preview(const SnapshotPtr& base, const table::Proposal& proposal) const override {
    return std::make_shared<MemorySnapshot>(base, proposal);
  }

  table::NewCommits Reload(const SnapshotPtr& base) override {
    if (base) return base->ReadNewCommits();
    if (server_.head) return {server_.head};
    return {nullptr, std::vector<table::Commit>()};
  }

  table::CommitOutcome TryCommit(const SnapshotPtr& base,
                                 const table::Proposal& proposal) override {
    using enum MemoryServer::Fault;
    const MemoryServer::Fault fault = std::exchange(server_.fault, kNone);
    if (const auto rival = std::exchange(server_.rival, nullptr)) rival();
    if (fault == kRefuse) throw Error(ErrorKind::kIo, "the server refused");
    table::Committed committed{Preview(base, proposal)};
    const bool lands =
        fault != kLoseRequest && table::VersionOf(server_.head) == table::VersionOf(base);
    if (lands) server_.head = committed.snapshot;
    if (fault != kNone)
      return table::InDoubt{committed, {ErrorKind::kInDoubt, "there was no reply"}};
    if (lands) return committed;
    return table::LostRace();
  }

 private:
  MemoryServer& server_;
};

class MemoryDefinition final : public table::Definition {
 public:
  MemoryDefinition(const std::string& name, const std::string& id,
                   std::vector<table::Field> columns, table::Properties properties)
      : Definition({std::move(columns), table::ColumnMapping::kId, {}, name}, name, id,
                   std::move(properties)) {}

  table::FormatVersion format() const override { return {"memory"}; }
  const table::FileCodec& codec() const override { return codec_; }
  bool Equals(const Definition& other) const override {
    return Signature() == other.Signature() && properties() == other.properties();
  }
  std::string Signature() const override { return id() + schema()->ToString(); }
  std::int64_t LastFieldId() const override { return *columns().back().id; }
  bool WritesDeletionVectors() const override { return Property("vectors") == "on"; }
  void RequireWritable() const override {}

  table::Altered Alter(const table::Alteration& alteration) const override {
    table::Properties next = properties();
    std::vector<table::Field> fields = columns();
    if (const auto* change = std::get_if<table::PropertyChange>(&alteration)) {
      next.erase(change->key);
      if (change->value) next[change->key] = *change->value;
    } else if (const auto* rename = std::get_if<table::ColumnRename>(&alteration)) {
      // Only the id now leads to the column in old files.
      fields[rename->column].name = fields[rename->column].physical_name = rename->name;
    } else {
      ThrowLacking("such change");
    }
    return {std::make_shared<MemoryDefinition>(path(), id(), fields, next)};
  }

  std::unique_ptr<table::Committer> NewCommitter(const Context&,
                                                 const SnapshotPtr&) const override {
    return std::make_unique<MemoryCommitter>(ServerOf(path()));
  }

 private:
  MemoryCodec codec_;
};

class MemoryCatalog final : public catalog::NamedCatalog {
 public:
  bool HasTable(const std::string& name) override { return ServerOf(name).head != nullptr; }

  SnapshotPtr Open(const std::string& name, std::optional<SnapshotId> version) override {
    if (!HasTable(name)) throw Error(ErrorKind::kNotFound, "there is no table " + name);
    return version ? MemorySnapshot::Head(name).At(*version).shared_from_this()
                   : ServerOf(name).head;
  }

  table::DefinitionPtr Define(const std::string& name, const table::NewTable& table) override {
    std::vector<table::Field> columns;
    for (const FieldPtr& field : table.schema->fields())
      columns.push_back({.name = field->name(),
                         .physical_name = field->name(),
                         .id = 100 + std::ssize(columns),
                         .type = field->type()});
    table::Properties properties = table.properties;
    if (table.deletion_vectors == true) properties["vectors"] = "on";
    return std::make_shared<MemoryDefinition>(name, NewUuid(), columns, properties);
  }

  SnapshotPtr Import(const std::string&, std::string_view) override { ThrowLacking("export"); }

  std::string_view scheme() const override { return "mem://"; }
  Error MalformedName() const override {
    return {ErrorKind::kUsage, "write mem://CATALOG.SCHEMA.TABLE"};
  }
  bool HasSchema(const catalog::Name&) override { ThrowLacking("schemas"); }
  std::vector<catalog::Name> ListTables(const catalog::Name&) override { ThrowLacking("schemas"); }
  std::optional<catalog::Name> LookUp(const catalog::Name&) override { ThrowLacking("schemas"); }

  std::string PhysicalPath(const std::string& name) override {
    const catalog::Name parts = catalog::ParseName(name);
    return storage::JoinPath(ServerOf(parts.url()).folder, parts.below);
  }

  std::shared_ptr<storage::VendedCredentials> Authorize(const std::string&,
                                                        storage::Access) override {
    return nullptr;
  }
};

}  // namespace

MemoryServer& ServerOf(const std::string& name) {
  static auto* const kServers = [] {
    catalog::Register(std::make_unique<MemoryCatalog>());
    return new std::map<std::string, MemoryServer>();
  }();
  return (*kServers)[name];
}

}  // namespace lakekey::test
