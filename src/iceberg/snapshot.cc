#include "iceberg/snapshot.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/numbers.h"
#include "base/pack_fields.h"
#include "base/text.h"
#include "iceberg/data_file.h"
#include "iceberg/file_deletes.h"
#include "iceberg/summary.h"
#include "table/file_stamps.h"

namespace lakekey::iceberg {
namespace {

// Null for a table without a snapshot.
const Ref* FindRef(const Home& home, const Metadata& metadata) {
  const auto found = metadata.refs.find(home.ref());
  if (found != metadata.refs.end()) return &found->second;
  if (home.ref() == kMainBranch) return nullptr;
  std::vector<std::string> names;
  for (const auto& [name, ref] : metadata.refs) names.push_back(name);
  throw Error(ErrorKind::kNotFound, Str("{} has no branch or tag {}", home.table(), home.ref()),
              names.empty() ? "write to it first" : Str("it has {}", Join(names)));
}

// A manifest list that is cut at the end of a block is valid Avro, and so is an empty one.
void RequireSummedFiles(const Home& home, const SnapshotRecord& snapshot,
                        std::span<const ManifestPtr> manifests) {
  const table::Properties summary = ParseSummary(snapshot);
  const auto count = [&](const char* key) {
    const auto found = summary.find(key);
    return found == summary.end() ? 0 : ParseInteger(found->second).value_or(0);
  };
  // Totals are carried from commit to commit, and some writers get them wrong. Additions are not.
  std::int64_t data = 0;
  std::int64_t deletes = 0;
  for (const ManifestPtr& manifest : manifests)
    (manifest->file.has_deletes ? deletes : data) += std::ssize(manifest->entries);
  if ((data > 0 || count("total-data-files") <= 0 || count("total-records") <= 0) &&
      data >= count("added-data-files") && deletes >= count("added-delete-files")) {
    return;
  }
  table::ThrowDamaged(home.client()->Locate(snapshot.manifest_list),
                      Str("it lacks files that the summary of snapshot {} counts", snapshot.id));
}

// All but the path of the metadata file, which differs between equal tables.
auto DefiningFields(auto& metadata) {
  return std::tie(metadata.format_version, metadata.uuid, metadata.location,
                  metadata.last_column_id, metadata.last_partition_id, metadata.schemas,
                  metadata.current_schema_id, metadata.specs, metadata.default_spec_id);
}

}  // namespace

void Snapshot::Contents::Add(std::span<const ManifestPtr> manifests) {
  for (const ManifestPtr& manifest : manifests) {
    for (const EntryPtr& entry : manifest->entries) {
      if (entry->IsLive()) Add(entry);
    }
  }
}

std::vector<table::FilePtr> Snapshot::Contents::Files(const DefinitionPtr& definition,
                                                      std::span<const table::FilePtr> known) const {
  const std::vector<DeletesPtr> matched = MatchDeletes(definition, data, deletes);
  std::unordered_map<std::string_view, std::size_t> places;
  places.reserve(data.size());
  for (std::size_t i = 0; i < data.size(); ++i) {
    if (!places.emplace(data[i]->path, i).second) {
      table::ThrowDamaged(definition->metadata().file,
                          Str("{} is in a snapshot twice", data[i]->path));
    }
  }
  std::vector<table::FilePtr> files;
  std::vector<bool> is_known(data.size());
  for (const table::FilePtr& file : known) {
    const auto place = places.find(file->path);
    if (place == places.end()) continue;
    const std::size_t i = place->second;
    const DataFile& own = AsIceberg(*file);
    const auto same_entries = [&] {
      return matched[i] ? std::ranges::equal(own.deletes(), matched[i]->entries())
                        : own.deletes().empty();
    };
    is_known[i] = own.definition() == definition && own.entry() == data[i] && same_entries();
    if (is_known[i]) files.push_back(file);
  }
  const std::ptrdiff_t kept = std::ssize(files);
  for (std::size_t i = 0; i < data.size(); ++i) {
    if (!is_known[i]) files.push_back(std::make_shared<DataFile>(definition, data[i], matched[i]));
  }
  std::sort(files.begin() + kept, files.end(), table::InInputOrder);
  std::inplace_merge(files.begin(), files.begin() + kept, files.end(), table::InInputOrder);
  return files;
}

std::shared_ptr<Snapshot> Snapshot::Make(const HomePtr& home, const Snapshot* base,
                                         MetadataPtr metadata,
                                         std::optional<table::SnapshotId> version,
                                         std::optional<std::vector<ManifestPtr>> written) {
  const Ref* ref = version ? nullptr : FindRef(*home, *metadata);
  const std::int64_t id = version          ? version->number()
                          : ref != nullptr ? ref->snapshot_id
                                           : kNoSnapshot;
  const SnapshotRecord* record = metadata->FindSnapshot(id);
  if (record == nullptr && id != kNoSnapshot) {
    throw Error(ErrorKind::kNotFound,
                Str("{} has no snapshot {}, or it has expired", home->table(), id),
                Msg("`lakekey table history {}` lists its snapshots", home->table()));
  }
  std::int32_t schema_id = metadata->current_schema_id;
  if (record != nullptr && (ref == nullptr || ref->is_tag))
    schema_id = record->schema_id.value_or(schema_id);

  const auto made = std::make_shared<Snapshot>();
  DefinitionPtr definition =
      base != nullptr ? std::static_pointer_cast<const Definition>(base->definition_) : nullptr;
  if (!definition || !definition->IsOf(*metadata, schema_id))
    definition = std::make_shared<Definition>(home, *metadata, schema_id);
  made->definition_ = definition;
  made->is_detached_ = version.has_value();
  made->version_ = table::SnapshotId(id);
  made->stamps_ =
      base != nullptr ? base->stamps_ : std::make_shared<table::FileStamps>(home->table());
  made->ancestry_ = Ancestry(*metadata, id);
  made->app_versions_ = AppVersionsAt(*metadata, record);
  made->metadata_ = std::move(metadata);
  if (record == nullptr) return made;

  made->time_ms_ = record->time_ms;
  const SnapshotRecord* before = base != nullptr ? base->record() : nullptr;
  if (written) {
    made->manifests_ = *std::move(written);
  } else if (before != nullptr && before->id == id &&
             before->manifest_list == record->manifest_list) {
    made->manifests_ = base->manifests_;
  } else {
    made->manifests_ =
        home->ReadManifests(*made->metadata_, home->ReadManifestList(*record),
                            base != nullptr ? base->manifests_ : std::span<const ManifestPtr>());
    RequireSummedFiles(*home, *record, made->manifests_);
  }
  Contents contents;
  contents.Add(made->manifests_);
  made->files_ = contents.Files(definition,
                                base != nullptr ? base->files_ : std::span<const table::FilePtr>());
  return made;
}

SnapshotPtr Snapshot::Open(const HomePtr& home, MetadataPtr metadata,
                           std::optional<table::SnapshotId> version) {
  return Make(home, nullptr, std::move(metadata), version);
}

SnapshotPtr Snapshot::After(const HomePtr& home, const Snapshot* base, MetadataPtr metadata,
                            std::optional<std::vector<ManifestPtr>> written) {
  return Make(home, base, std::move(metadata), std::nullopt, std::move(written));
}

table::SnapshotPtr Snapshot::Reopen() const {
  MetadataPtr latest = home()->Load();
  if (latest->uuid != metadata_->uuid) return nullptr;
  const auto next = latest == metadata_ && !is_detached_
                        ? std::make_shared<Snapshot>(*this)
                        : Make(home(), this, std::move(latest), std::nullopt);
  next->stamps_ = std::make_shared<table::FileStamps>(path());
  return next;
}

table::NewCommits Snapshot::ReadNewCommits() const { return CommitsUpTo(home()->Load()); }

table::NewCommits Snapshot::CommitsUpTo(MetadataPtr metadata) const {
  if (metadata->uuid != metadata_->uuid) return {Open(home(), std::move(metadata))};
  const SnapshotPtr latest = After(home(), this, std::move(metadata));
  if (!latest->Includes(version_)) return {latest};
  std::vector<table::Commit> commits;
  try {
    for (const table::SnapshotId each : latest->VersionsSince(version_))
      commits.push_back(latest->ReadCommit(each));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    return {latest};
  }
  // A new schema, spec or property needs no snapshot.
  if (latest->definition_ != definition_) {
    if (commits.empty()) commits.push_back({.version = version_});
    commits.back().changes_definition = true;
  }
  // After work on other branches a writer needs the new counters, though nothing here has changed.
  const bool is_same = commits.empty() && latest->metadata_ == metadata_;
  return {is_same ? shared_from_this() : latest, std::move(commits)};
}

std::vector<ManifestFile> Snapshot::ReadManifestList(const SnapshotRecord& snapshot) const {
  if (&snapshot != record()) return home()->ReadManifestList(snapshot);
  std::vector<ManifestFile> files;
  for (const ManifestPtr& manifest : manifests_) files.push_back(manifest->file);
  return files;
}

std::vector<ManifestPtr> Snapshot::ReadManifests(std::vector<ManifestFile> files) const {
  return home()->ReadManifests(*metadata_, std::move(files), manifests_);
}

std::string Snapshot::Export(std::span<const table::FilePtr> files) const {
  const Metadata& metadata = AsIceberg(*definition_).metadata();
  std::string out;
  PackFields(out, DefiningFields(metadata));
  PackFields(out, metadata.properties);
  return out + EncodeFiles(files, table::FileCodec::Detail::kAll);
}

SnapshotPtr Snapshot::Import(const HomePtr& home, std::string_view bytes) try {
  const auto metadata = std::make_shared<Metadata>(Metadata{.file = home->table()});
  Unpacker in(bytes);
  std::apply([&](auto&... fields) { UnpackFields(in, fields...); }, DefiningFields(*metadata));
  for (auto left = in.Next<std::uint64_t>(); left > 0; --left) {
    const std::string key(in.Text());
    metadata->properties[key] = in.Text();
  }
  const auto made = Make(home, nullptr, metadata, table::SnapshotId(kNoSnapshot));
  made->files_ = table::Sorted(DecodeFiles(
      std::static_pointer_cast<const Definition>(made->definition_), in.rest(), home->table()));
  return made;
} catch (const CorruptCache&) {
  table::ThrowDamaged(home->table(), "its exported description is cut short");
}

}  // namespace lakekey::iceberg
