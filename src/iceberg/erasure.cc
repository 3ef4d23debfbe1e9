// Erases the snapshots before one, whatever the table's retention.
//
// The earlier metadata files are deleted last. Until then they show which files were the table's
// own, so an erasure that was cut short after the expiry can be finished.
#include "iceberg/erasure.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <unordered_set>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/ranges.h"
#include "iceberg/commit_request.h"
#include "iceberg/data_file.h"
#include "iceberg/folders.h"
#include "iceberg/settings.h"
#include "iceberg/summary.h"
#include "storage/remote.h"
#include "storage/storage.h"

namespace lakekey::iceberg {
namespace {

// A tag of lakekey's keeps a version only until a later one is known to be in use.
bool IsOwnRef(const std::string& name) { return name.starts_with("lakekey-"); }

std::string NameInFolder(const std::string& uri) { return uri.substr(uri.rfind('/') + 1); }

bool IsMissingOrDamaged(const Error& error) {
  return error.kind() == ErrorKind::kNotFound || error.kind() == ErrorKind::kBadInput;
}

// The snapshots, other than main's, that hold rows which their owner may still want.
std::map<std::string, std::int64_t> KeptSnapshots(const Metadata& metadata) {
  std::map<std::string, std::int64_t> kept;
  for (const auto& [name, ref] : metadata.refs) {
    if (name != kMainBranch && !IsOwnRef(name))
      kept[Str("the {} {}", ref.is_tag ? "tag" : "branch", name)] = ref.snapshot_id;
  }
  const auto main = metadata.refs.find(kMainBranch);
  const Ancestry ancestry(metadata,
                          main == metadata.refs.end() ? kNoSnapshot : main->second.snapshot_id);
  std::set<std::string> published;
  for (const auto& [id, snapshot] : metadata.snapshots)
    published.insert(FindInSummary(snapshot, "published-wap-id").value_or(""));
  for (const auto& [id, snapshot] : metadata.snapshots) {
    const auto staged = FindInSummary(snapshot, "wap.id");
    if (staged && !published.contains(*staged) && !ancestry.Find(id))
      kept[Str("the staged snapshot {}", id)] = id;
  }
  return kept;
}

// The table's folders of metadata. Files go by their paths.
struct MetadataFolder {
  std::vector<storage::Entry> avro_files;
  std::map<std::int64_t, SnapshotRecord> snapshots;  // Of any metadata file of the table.
  // Those files, but for the current one, each with the ids of its snapshots.
  std::map<std::string, std::vector<std::int64_t>> files;
  std::set<std::string> statistics;  // The URIs that they name.
  bool is_shared = false;
};

class SnapshotHistory final : public table::History {
 public:
  SnapshotHistory(const Context& context, SnapshotPtr version)
      : context_(context),
        version_(std::move(version)),
        table_(AsIceberg(*version_->definition()).shared_from_this()),
        home_(*version_->home()) {}

  table::HistoryContents Read() const override {
    const Metadata& metadata = *version_->metadata();
    const MetadataFolder folder = ReadFolder(metadata);
    table::HistoryContents contents{.shares_folder = folder.is_shared};
    std::set<std::int64_t> kept_ids;
    Names kept_manifests;
    for (const auto& [name, id] : KeptSnapshots(metadata)) {
      Names seen;
      NoteSnapshot(*metadata.FindSnapshot(id), seen, contents.kept[name]);
      kept_manifests.merge(seen);
      kept_ids.insert(id);
    }
    kept_ids.erase(version_->version().number());

    const std::int64_t erased = table::ErasedThrough(*table_).value_or(-1);
    Names seen;
    for (const auto& [id, snapshot] : folder.snapshots) {
      if (kept_ids.contains(id)) continue;
      contents.has_leftovers |= !NoteSnapshot(snapshot, seen, contents.files);
      contents.has_leftovers |= snapshot.sequence_number <= erased;
      for (const auto& [key, value] : ParseSummary(snapshot)) {
        // A key may name a partition.
        if (!key.starts_with("lakekey.") || key.starts_with(kParameterPrefix))
          contents.remarks.insert(contents.remarks.end(), {key, value});
      }
      if (!metadata.snapshots.contains(id)) continue;
      ++contents.versions;
      contents.oldest_ms = std::min(snapshot.time_ms, contents.oldest_ms.value_or(INT64_MAX));
    }
    if (folder.is_shared) return contents;
    for (const storage::Entry& file : folder.avro_files) {
      const std::string name = NameInFolder(file.name);
      if (seen.contains(name) || kept_manifests.contains(name)) continue;
      for (const EntryPtr& entry : ReadStrayManifest(file.name))
        contents.files.try_emplace(table_->Locate(entry->path), Named(entry, false));
    }
    return contents;
  }

  std::vector<std::string> DataFolders() const override { return FoldersOf(Folder::kData, "data"); }

  std::string Obstacle() const override {
    return IsTurnedOff(*table_, kCollectGarbageProperty)
               ? Str("{} is off, so other tables may use its files", kCollectGarbageProperty)
               : "";
  }

  // An append that loses a race is committed again, with the files that it has.
  bool FencesWriters() const override { return false; }
  bool IsInCatalog() const override { return true; }

  table::SnapshotPtr CleanBase() const override {
    std::unordered_set<std::string> applied;
    for (const table::FilePtr& file : version_->files()) {
      for (const EntryPtr& entry : AsIceberg(*file).deletes()) applied.insert(entry->Identity());
    }
    const auto is_surplus = [&](const EntryPtr& entry) {
      return !entry->IsLive() ||
             (entry->content != Content::kData && !applied.contains(entry->Identity()));
    };
    std::vector<ManifestPtr> manifests = version_->manifests();
    for (ManifestPtr& manifest : manifests) {
      if (std::ranges::none_of(manifest->entries, is_surplus)) continue;
      auto copy = std::make_shared<Manifest>(*manifest);
      std::erase_if(copy->entries, is_surplus);
      // A commit writes a manifest anew if its counts are unknown.
      copy->file.deleted_files.reset();
      manifest = std::move(copy);
    }
    return Snapshot::After(version_->home(), version_.get(), version_->metadata(),
                           std::move(manifests));
  }

  void Expire() override {
    constexpr int kMaxAttempts = 20;
    // The catalog may delete its earlier files as it commits.
    before_ = ReadFolder(*LoadLatest());
    for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
      const MetadataPtr metadata = LoadLatest();
      std::set<std::int64_t> snapshots;
      for (const auto& [id, snapshot] : metadata->snapshots) {
        if (IsEarlier(snapshot)) snapshots.insert(id);
      }
      for (const auto& [name, id] : KeptSnapshots(*metadata)) snapshots.erase(id);
      std::set<std::string> refs;
      for (const auto& [name, ref] : metadata->refs) {
        if (!IsOwnRef(name)) snapshots.erase(ref.snapshot_id);
        if (IsOwnRef(name) && IsEarlier(*metadata->FindSnapshot(ref.snapshot_id)))
          refs.insert(name);
      }
      if (snapshots.empty() && refs.empty()) return;
      const CommitReply reply = home_.client()->Commit(ExpiryRequest(*metadata, refs, snapshots));
      if (reply.outcome == CommitReply::Outcome::kCommitted) return;
    }
    throw Error(ErrorKind::kConflict,
                Str("the catalog took no expiry of the snapshots of {}", table_->path()),
                "run the command again when the table is less busy");
  }

  // What the catalog still has decides, whatever it was asked to remove.
  std::vector<std::string> ListNeeded() const override {
    std::vector<std::string> paths;
    Names seen;
    const MetadataPtr metadata = LoadLatest();
    for (const auto& [id, snapshot] : metadata->snapshots) {
      for (const ManifestPtr& manifest : ReadUnseen(*metadata, snapshot, seen)) {
        for (const EntryPtr& entry : manifest->entries) {
          if (entry->IsLive()) paths.push_back(table_->Locate(entry->path));
        }
      }
    }
    return paths;
  }

  void DeleteMetadata(bool force) override {
    const MetadataPtr metadata = LoadLatest();
    Names needed;
    for (const auto& [id, snapshot] : metadata->snapshots) {
      needed.insert(NameInFolder(snapshot.manifest_list));
      for (const ManifestFile& file : home_.ReadManifestList(snapshot))
        needed.insert(NameInFolder(file.path));
    }
    needed.insert(NameInFolder(metadata->file));
    for (const std::string& uri : metadata->other_files) {
      if (!Contains(uri, ".metadata.json")) needed.insert(NameInFolder(uri));
    }

    std::vector<std::string> manifests =
        Map(before_.statistics, [&](const std::string& uri) { return table_->Locate(uri); });
    std::vector<std::string> lists;
    Names seen;
    for (const auto& [id, snapshot] : before_.snapshots) {
      if (!IsEarlier(snapshot) || metadata->snapshots.contains(id)) continue;
      if (!snapshot.manifest_list.empty()) lists.push_back(table_->Locate(snapshot.manifest_list));
      try {
        for (const ManifestFile& file : ListUnseen(snapshot, seen))
          manifests.push_back(table_->Locate(file.path));
      } catch (const Error& error) {
        if (!IsMissingOrDamaged(error)) throw;
      }
    }
    Delete(manifests, needed);
    Delete(lists, needed);
    if (!before_.is_shared) DeleteStrays(force, needed);

    std::vector<std::string> files;
    const MetadataFolder folder = ReadFolder(*metadata);
    for (const auto& [name, ids] : folder.files) {
      const auto has_expired = [&](std::int64_t id) {
        return IsEarlier(folder.snapshots.at(id)) && !metadata->snapshots.contains(id);
      };
      if (std::ranges::any_of(ids, has_expired)) files.push_back(name);
    }
    Delete(files, needed);
  }

 private:
  using Names = std::set<std::string>;

  // The usual one, and any other that a property names.
  std::vector<std::string> FoldersOf(Folder kind, const char* usual) const {
    std::vector folders = {storage::JoinPath(table_->path(), usual)};
    const std::string chosen = storage::JoinPath(table_->path(), NameOf(*table_, kind));
    if (!storage::IsSamePlace(chosen, folders.front())) folders.push_back(chosen);
    return folders;
  }

  bool IsEarlier(const SnapshotRecord& snapshot) const {
    return snapshot.sequence_number < version_->record()->sequence_number;
  }

  MetadataPtr LoadLatest() const {
    MetadataPtr metadata = home_.Load();
    if (metadata->uuid == version_->metadata()->uuid) return metadata;
    throw Error(ErrorKind::kConflict, Str("{} has been replaced", table_->path()),
                "run the command again");
  }

  MetadataFolder ReadFolder(const Metadata& current) const {
    MetadataFolder folder{.snapshots = current.snapshots};
    const auto note_statistics = [&](const Metadata& metadata) {
      for (const std::string& uri : metadata.other_files) {
        if (!Contains(uri, ".metadata.json")) folder.statistics.insert(uri);
      }
    };
    note_statistics(current);
    std::vector<std::string> names;
    for (const std::string& place : FoldersOf(Folder::kMetadata, "metadata")) {
      for (storage::Entry entry : storage::For(place).List(place, "")) {
        const std::string name = std::exchange(entry.name, storage::JoinPath(place, entry.name));
        if (entry.is_folder || name.starts_with('.')) continue;
        if (name.ends_with(".avro")) folder.avro_files.push_back(entry);
        if (Contains(name, ".metadata.json") && name != NameInFolder(current.file))
          names.push_back(entry.name);
      }
    }
    std::mutex mutex;
    storage::ParallelRequests(context_, table_->path(), names.size(), [&](std::size_t i) {
      context_.CheckCancelled();
      std::optional<Metadata> metadata;
      try {
        metadata = ReadMetadata(names[i]);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kNotFound) return;
        if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kUnsupported) throw;
      }
      const std::scoped_lock lock(mutex);
      // A renamed table keeps its folder, which the next table of its old name then shares.
      if (!metadata || metadata->uuid != current.uuid) {
        folder.is_shared = true;
        return;
      }
      for (const auto& [id, snapshot] : metadata->snapshots) folder.files[names[i]].push_back(id);
      folder.snapshots.merge(metadata->snapshots);
      note_statistics(*metadata);
    });
    return folder;
  }

  std::vector<ManifestFile> ListUnseen(const SnapshotRecord& snapshot, Names& seen) const {
    context_.CheckCancelled();
    seen.insert(NameInFolder(snapshot.manifest_list));
    std::vector<ManifestFile> list = home_.ReadManifestList(snapshot);
    std::erase_if(list, [&](const ManifestFile& file) {
      return !seen.insert(NameInFolder(file.path)).second;
    });
    return list;
  }

  std::vector<ManifestPtr> ReadUnseen(const Metadata& metadata, const SnapshotRecord& snapshot,
                                      Names& seen) const {
    return home_.ReadManifests(metadata, ListUnseen(snapshot, seen), version_->manifests());
  }

  table::NamedFile Named(const EntryPtr& entry, bool was_committed) const {
    return {entry->format == "PARQUET" ? MakeDataFile(table_, entry) : nullptr,
            entry->content != Content::kPositionDeletes, was_committed};
  }

  // Adds the names of its list and its manifests to `seen`, and their entries to `files`.
  // What is gone is skipped. Returns false if something is damaged.
  bool NoteSnapshot(const SnapshotRecord& snapshot, Names& seen, table::NamedFiles& files) const {
    bool is_whole = true;
    const auto attempt = [&](const auto& step) {
      try {
        step();
      } catch (const Error& error) {
        if (!IsMissingOrDamaged(error)) throw;
        is_whole &= error.kind() == ErrorKind::kNotFound;
      }
    };
    std::vector<ManifestFile> list;
    attempt([&] { list = ListUnseen(snapshot, seen); });
    for (const ManifestFile& file : list) {
      attempt([&] {
        const ManifestPtr manifest = version_->ReadManifests({file}).front();
        for (const EntryPtr& entry : manifest->entries)
          files[table_->Locate(entry->path)] = Named(entry, true);
      });
    }
    return is_whole;
  }

  // None if the file is a manifest list, or is cut short.
  std::vector<EntryPtr> ReadStrayManifest(const std::string& path) const try {
    return ParseManifest(storage::For(path).ReadAll(path), {.path = path}, *version_->metadata(),
                         path)
        .entries;
  } catch (const Error& error) {
    if (!IsMissingOrDamaged(error)) throw;
    return {};
  }

  // What a stray manifest or manifest list names.
  std::vector<std::string> NamedByStray(const std::string& path) const try {
    const std::vector<EntryPtr> entries = ReadStrayManifest(path);
    if (!entries.empty()) return Map(entries, [](const EntryPtr& entry) { return entry->path; });
    return Map(ParseManifestList(storage::For(path).ReadAll(path), path), &ManifestFile::path);
  } catch (const Error& error) {
    if (!IsMissingOrDamaged(error)) throw;
    return {};
  }

  // Those of commits that never landed. One that names a file which is gone never can.
  void DeleteStrays(bool force, const Names& needed) const {
    const auto is_gone = [&](const std::string& uri) {
      const std::string path = table_->Locate(uri);
      return !storage::For(path).Stat(path);
    };
    // By the store's clock. A commit that began later may not have written all of its files yet.
    const auto own =
        std::ranges::find(before_.avro_files, NameInFolder(version_->record()->manifest_list),
                          [](const storage::Entry& file) { return NameInFolder(file.name); });
    if (own == before_.avro_files.end()) return;
    // A manifest may go in the first round, and the list that names it in the second.
    for (int round = 0; round < 2; ++round) {
      std::vector<std::string> names;
      for (const storage::Entry& file : before_.avro_files) {
        const std::string name = NameInFolder(file.name);
        if (needed.contains(name) || file.modified_ms >= own->modified_ms) continue;
        const std::vector<std::string> named = NamedByStray(file.name);
        if (force || file.modified_ms < NowMs() - table::kLongestWriteMs ||
            (named.empty() && name.starts_with("snap-")) || std::ranges::any_of(named, is_gone))
          names.push_back(file.name);
      }
      Delete(names, needed);
    }
  }

  void Delete(const std::vector<std::string>& paths, const Names& needed) const {
    storage::ParallelRequests(context_, table_->path(), paths.size(), [&](std::size_t i) {
      if (!needed.contains(NameInFolder(paths[i]))) storage::For(paths[i]).Delete(paths[i]);
    });
  }

  const Context& context_;
  SnapshotPtr version_;
  DefinitionPtr table_;
  const Home& home_;
  MetadataFolder before_;  // As Expire found it.
};

}  // namespace

std::unique_ptr<table::History> OpenHistory(const Context& context, SnapshotPtr version) {
  return std::make_unique<SnapshotHistory>(context, std::move(version));
}

}  // namespace lakekey::iceberg
