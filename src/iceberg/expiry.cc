#include "iceberg/expiry.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

#include "base/clock.h"
#include "base/error.h"
#include "base/ranges.h"
#include "iceberg/commit_request.h"
#include "iceberg/folders.h"
#include "iceberg/settings.h"
#include "iceberg/summary.h"
#include "storage/names.h"
#include "storage/remote.h"
#include "table/cursor/progress.h"

namespace lakekey::iceberg {
namespace {

// Fewer than this are not worth a request of their own.
constexpr std::ptrdiff_t kFewSnapshots = 20;

using NameSet = std::unordered_set<std::string>;

// Metadata can reach one file by many spellings, and writers put a UUID in this part.
std::string LastPartOf(const std::string& uri) { return uri.substr(uri.rfind('/') + 1); }

// Any number of tables may write there.
bool IsInChosenFolder(const storage::Entry& file) { return file.name.starts_with(kOutside); }

struct Expired {
  std::set<std::string> refs;
  std::set<std::int64_t> snapshots;
};

// The specification's retention policy, with `cutoff_ms` in the place of the table's age limit.
Expired ChooseExpired(const Definition& table, const Metadata& metadata, std::int64_t cutoff_ms) {
  const std::int64_t now_ms = NowMs();
  const std::int64_t ref_age_ms = NumberSetting(table, "history.expire.max-ref-age-ms", INT64_MAX);
  const std::int64_t least = NumberSetting(table, kSnapshotsToKeepProperty, 1);
  Expired expired;
  for (const auto& [id, snapshot] : metadata.snapshots) {
    if (snapshot.time_ms <= cutoff_ms) expired.snapshots.insert(id);
  }
  for (const auto& [name, ref] : metadata.refs) {
    const SnapshotRecord* snapshot = metadata.FindSnapshot(ref.snapshot_id);
    if (name != kMainBranch && snapshot != nullptr &&
        now_ms - snapshot->time_ms > ref.max_ref_age_ms.value_or(ref_age_ms)) {
      expired.refs.insert(name);
      continue;
    }
    const std::int64_t count = ref.is_tag ? 1 : ref.min_snapshots_to_keep.value_or(least);
    const std::int64_t since_ms =
        ref.max_snapshot_age_ms ? now_ms - *ref.max_snapshot_age_ms : INT64_MAX;
    for (std::int64_t kept = 0; snapshot != nullptr && kept < std::ssize(metadata.snapshots) &&
                                (kept == 0 || kept < count || snapshot->time_ms >= since_ms);
         ++kept) {
      expired.snapshots.erase(snapshot->id);
      snapshot = snapshot->parent_id ? metadata.FindSnapshot(*snapshot->parent_id) : nullptr;
    }
  }
  return expired;
}

// Reads each manifest once, and a few at a time.
class FileCollector {
 public:
  FileCollector(const Context& context, const Snapshot& table) : context_(context), table_(table) {}

  // Adds the files of those snapshots that are not in the manifests of an earlier call.
  void Add(const std::vector<const SnapshotRecord*>& snapshots, NameSet& names) {
    std::vector<ManifestFile> unread;
    std::mutex mutex;
    storage::ParallelRequests(context_, table_.path(), snapshots.size(), [&](std::size_t i) {
      context_.CheckCancelled();
      std::vector<ManifestFile> list = table_.ReadManifestList(*snapshots[i]);
      const std::scoped_lock lock(mutex);
      names.insert(LastPartOf(snapshots[i]->manifest_list));
      for (ManifestFile& file : list) {
        if (seen_.insert(file.path).second) unread.push_back(std::move(file));
      }
    });
    storage::ParallelRequests(context_, table_.path(), unread.size(), [&](std::size_t i) {
      context_.CheckCancelled();
      const ManifestPtr manifest = table_.ReadManifests({unread[i]}).front();
      const std::scoped_lock lock(mutex);
      names.insert(LastPartOf(unread[i].path));
      for (const EntryPtr& entry : manifest->entries) {
        if (entry->IsLive()) names.insert(LastPartOf(entry->path));
      }
    });
  }

 private:
  const Context& context_;
  const Snapshot& table_;
  NameSet seen_;
};

// The files of the table's folders, but for hidden ones and those of a table within it.
std::vector<storage::Entry> ListTableFiles(const Context& context, const Definition& table) {
  using enum table::EntryKind;
  const auto kind_of = [&](const storage::Entry& entry) { return table.codec().Classify(entry); };
  const auto marks_table = [&](const storage::Entry& entry) {
    return kind_of(entry) == kMetadata || entry.name == "_delta_log";
  };
  std::vector<storage::Entry> files;
  std::mutex mutex;
  const std::set<std::string> for_metadata = {"metadata", NameOf(table, Folder::kMetadata)};
  std::set<std::string> roots = for_metadata;
  roots.insert({"data", NameOf(table, Folder::kData)});
  for (std::vector<std::string> folders(roots.begin(), roots.end()); !folders.empty();) {
    const std::vector<std::string> level = std::exchange(folders, {});
    storage::ParallelRequests(context, table.path(), level.size(), [&](std::size_t i) {
      context.CheckCancelled();
      const std::string path = storage::JoinPath(table.path(), level[i]);
      // What a link leads to may belong to someone else.
      if (storage::IsLink(path)) return;
      std::vector<storage::Entry> entries = storage::For(path).List(path, "");
      if (std::ranges::any_of(entries, marks_table)) return;
      const std::scoped_lock lock(mutex);
      for (storage::Entry& entry : entries) {
        const table::EntryKind kind = kind_of(entry);
        const bool is_metadata =
            for_metadata.contains(level[i]) && !entry.name.starts_with('.') &&
            (entry.name.ends_with(".avro") || Contains(entry.name, ".metadata.json"));
        entry.name = storage::JoinPath(level[i], entry.name);
        if (kind == kFolder) folders.push_back(entry.name);
        if (kind == kDataFile || kind == kDeleteFile || is_metadata)
          files.push_back(std::move(entry));
      }
    });
  }
  // A property may name a folder that was listed anyway.
  NameSet inside;
  for (const storage::Entry& file : files) {
    if (!IsInChosenFolder(file)) inside.insert(LastPartOf(file.name));
  }
  std::erase_if(files, [&](const storage::Entry& file) {
    return IsInChosenFolder(file) && inside.contains(LastPartOf(file.name));
  });
  return files;
}

// A table that is renamed keeps its folder, which the next table of the old name then shares. Every
// metadata file but the table's own, or one that cannot be read, is a sign of that.
bool SharesFolder(const Context& context, const Definition& table, const Metadata& metadata,
                  const std::vector<storage::Entry>& files) {
  NameSet own = {LastPartOf(metadata.file)};
  for (const std::string& file : metadata.other_files) own.insert(LastPartOf(file));
  std::atomic<bool> is_shared = false;
  storage::ParallelRequests(context, table.path(), files.size(), [&](std::size_t i) {
    const std::string& name = files[i].name;
    if (is_shared || !Contains(name, ".metadata.json") || own.contains(LastPartOf(name))) return;
    try {
      if (ReadMetadata(storage::JoinPath(table.path(), name)).uuid != metadata.uuid)
        is_shared = true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kNotFound) is_shared = true;
    }
  });
  return is_shared;
}

// A table may keep its snapshots for minutes, which says nothing of how long a job takes to commit
// the files that it has written. A cutoff within the table's retention is one that a user forced.
std::int64_t OrphanCutoff(const Definition& table, std::int64_t cutoff_ms) {
  constexpr std::int64_t kThreeDaysMs = std::int64_t{3} * 24 * 3'600'000;
  const std::int64_t now_ms = NowMs();
  const bool is_forced = cutoff_ms > now_ms - table.RetentionMs();
  return is_forced ? cutoff_ms : std::min(cutoff_ms, now_ms - kThreeDaysMs);
}

// Returns the metadata that results, or null if a rival came first.
MetadataPtr CommitExpiry(const Home& home, const Metadata& metadata, const Expired& expired) {
  const CommitReply reply =
      home.client()->Commit(ExpiryRequest(metadata, expired.refs, expired.snapshots));
  return reply.outcome == CommitReply::Outcome::kCommitted ? home.Adopt(reply.table) : nullptr;
}

// The version that was current when the retention began, unless few came before it.
std::optional<table::KeptVersion> FindFirstKept(const Snapshot& table) {
  const std::int64_t cutoff_ms = NowMs() - table.definition()->RetentionMs();
  const std::vector<table::KeptVersion> versions = table.ListVersions(std::nullopt);
  const auto later = std::ranges::find_if(
      versions, [&](const table::KeptVersion& each) { return each.stored_ms > cutoff_ms; });
  return later - versions.begin() > kFewSnapshots ? std::optional(later[-1]) : std::nullopt;
}

// These writers walk back to their last snapshot, to see what they must not write again.
bool HoldsOthersProgress(const SnapshotRecord& snapshot) {
  constexpr std::array kKeys = {"flink.max-committed-checkpoint-id", "kafka.connect.commit-id",
                                "spark.sql.streaming.queryId"};
  return std::ranges::any_of(
      kKeys, [&](const char* key) { return FindInSummary(snapshot, key).has_value(); });
}

bool ExpiresAutomatically(const Definition& table) {
  // In a chosen folder, only its snapshots tell a vacuum which files are the table's.
  return table.Property(kAutoExpireProperty) == "true" &&
         !IsTurnedOff(table, kCollectGarbageProperty) && !table.Property(kDataPathProperty) &&
         !table.Property(kMetadataPathProperty);
}

}  // namespace

void ExpireIfDue(const Context& context, const Snapshot& committed) try {
  const Definition& table = AsIceberg(*committed.definition());
  const auto first_kept = ExpiresAutomatically(table) ? FindFirstKept(committed) : std::nullopt;
  if (!first_kept) return;
  const Metadata& metadata = *committed.metadata();
  const Expired expired = ChooseExpired(table, metadata, first_kept->stored_ms - 1);
  const auto is_needed = [&](std::int64_t id) {
    return HoldsOthersProgress(*metadata.FindSnapshot(id));
  };
  if (std::ssize(expired.snapshots) < kFewSnapshots ||
      std::ranges::any_of(expired.snapshots, is_needed) ||
      !table::MayCleanBefore(committed.shared_from_this(), first_kept->version))
    return;
  // After a lost race, the next commit tries again.
  CommitExpiry(*committed.home(), metadata, expired);
} catch (const std::exception& error) {
  context.Warn(Str("version {} is committed, but its old snapshots were not expired: {}",
                   committed.version().number(), error.what()));
}

table::Expiry ExpireSnapshots(const Context& context, const Snapshot& table, std::int64_t cutoff_ms,
                              bool dry_run) {
  constexpr int kMaxAttempts = 20;
  const Definition& definition = AsIceberg(*table.definition());
  if (IsTurnedOff(definition, kCollectGarbageProperty)) {
    throw Error(ErrorKind::kUnsupported,
                Str("{} has {} off, so other tables may use its files", table.path(),
                    kCollectGarbageProperty),
                "turn that property on if none does");
  }
  const std::int64_t orphan_cutoff_ms = OrphanCutoff(definition, cutoff_ms);
  // Listed first, so that the metadata is later than any file that may be deleted.
  std::vector<storage::Entry> files = ListTableFiles(context, definition);
  const HomePtr& home = table.home();
  const SnapshotPtr before = Snapshot::After(home, &table, home->Load());
  MetadataPtr metadata = before->metadata();
  Expired expired = ChooseExpired(definition, *metadata, cutoff_ms);
  for (int attempt = 1; !dry_run && !(expired.snapshots.empty() && expired.refs.empty());
       ++attempt) {
    if (MetadataPtr after = CommitExpiry(*home, *metadata, expired)) {
      metadata = std::move(after);
      break;
    }
    if (attempt == kMaxAttempts) {
      throw Error(ErrorKind::kConflict,
                  Str("the catalog took no expiry of the snapshots of {}", table.path()),
                  "run the command again when the table is less busy");
    }
    metadata = home->Load();
    expired = ChooseExpired(definition, *metadata, cutoff_ms);
  }
  if (metadata->uuid != table.metadata()->uuid) {
    throw Error(ErrorKind::kConflict, Str("{} has been replaced", table.path()),
                "run the command again");
  }

  // What the catalog still has decides, whatever it was asked to remove.
  std::vector<const SnapshotRecord*> kept;
  for (const auto& [id, snapshot] : metadata->snapshots) {
    if (!dry_run || !expired.snapshots.contains(id)) kept.push_back(&snapshot);
  }
  table::Expiry expiry;
  const SnapshotPtr after = Snapshot::After(home, before.get(), metadata);
  FileCollector collector(context, *after);
  collector.Add(kept, expiry.needed);
  const bool is_shared = SharesFolder(context, definition, *metadata, files);
  if (is_shared) {
    context.Warn(
        Str("another table has files in the folder of {}, so only those of its expired "
            "snapshots are deleted",
            table.path()));
  }
  // The catalog looks after its metadata files.
  std::erase_if(files, [&](const storage::Entry& file) {
    return file.modified_ms > cutoff_ms || expiry.needed.contains(LastPartOf(file.name)) ||
           Contains(file.name, ".metadata.json") ||
           Contains(metadata->other_files, LastPartOf(file.name), LastPartOf);
  });
  const auto may_be_anothers = [&](const storage::Entry& file) {
    return is_shared || IsInChosenFolder(file) || file.modified_ms > orphan_cutoff_ms;
  };
  if (std::ranges::any_of(files, may_be_anothers)) {
    std::vector<const SnapshotRecord*> gone;
    for (const auto& [id, snapshot] : before->metadata()->snapshots) {
      if (expired.snapshots.contains(id) || !metadata->snapshots.contains(id))
        gone.push_back(&snapshot);
    }
    NameSet own;
    collector.Add(gone, own);
    std::erase_if(files, [&](const storage::Entry& file) {
      return may_be_anothers(file) && !own.contains(LastPartOf(file.name));
    });
  }
  expiry.dead = std::move(files);
  return expiry;
}

}  // namespace lakekey::iceberg
