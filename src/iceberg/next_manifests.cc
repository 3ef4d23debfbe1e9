#include "iceberg/next_manifests.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "iceberg/data_file.h"

namespace lakekey::iceberg {
namespace {

constexpr std::size_t kMaxManifestEntries = 8192;
// Fewer manifests than this of one kind are left as they are.
constexpr std::size_t kManifestsToMerge = 8;

using PathSet = std::unordered_set<std::string_view>;
using IdentitySet = std::unordered_set<std::string>;

std::vector<EntryPtr> LiveDeletesOf(const Snapshot* snapshot) {
  std::vector<EntryPtr> entries;
  if (snapshot == nullptr) return entries;
  for (const ManifestPtr& manifest : snapshot->manifests()) {
    if (manifest->file.has_deletes)
      std::ranges::copy_if(manifest->entries, std::back_inserter(entries), &Entry::IsLive);
  }
  return entries;
}

PathSet PathsOfChanges(const std::vector<table::FileChange>& changes) {
  PathSet paths;
  for (const table::FileChange& change : changes) paths.insert(change.file->path);
  return paths;
}

// The deletes for several data files that apply to a removed one, and to none that stays.
IdentitySet UnusedSharedDeletes(const table::FileChanges& files, const PathSet& removed,
                                const Snapshot& base) {
  IdentitySet unused;
  for (const table::FileChange& change : files.removed) {
    for (const EntryPtr& entry : AsIceberg(*change.file).deletes()) {
      if (!entry->OnlyDataFile()) unused.insert(entry->Identity());
    }
  }
  const auto keep_those_of = [&](const table::DataFile& file) {
    if (unused.empty()) return;
    for (const EntryPtr& entry : AsIceberg(file).deletes()) unused.erase(entry->Identity());
  };
  for (const table::FileChange& change : files.added) keep_those_of(*change.file);
  for (const table::FilePtr& file : base.files()) {
    if (!removed.contains(file->path)) keep_those_of(*file);
  }
  return unused;
}

class ManifestPlanner {
 public:
  ManifestPlanner(const EntryChanges& changes, const SnapshotRecord& snapshot)
      : snapshot_(snapshot) {
    for (const EntryPtr& entry : changes.removed) removed_.insert(entry->path);
    for (const EntryPtr& entry : changes.removed) removed_identities_.insert(entry->Identity());
    for (const EntryPtr& entry : changes.added) {
      Entry& added =
          groups_[{entry->content != Content::kData, entry->spec_id}].entries.emplace_back(*entry);
      added.status = Status::kAdded;
      added.snapshot_id = snapshot.id;
      added.file_sequence_number = added.sequence_number = snapshot.sequence_number;
      added.first_row_id.reset();
    }
  }

  NextManifests Plan(const std::vector<ManifestPtr>& before, bool merges) {
    for (const ManifestPtr& manifest : before) {
      if (std::ranges::none_of(manifest->entries, &Entry::IsLive)) continue;
      Group& group = groups_[{manifest->file.has_deletes, manifest->file.spec_id}];
      MustRewrite(*manifest) ? Take(*manifest, group) : group.kept.push_back(manifest);
    }
    for (auto& [kind, group] : groups_) {
      if (merges && !group.entries.empty()) MergeSmallest(group);
      for (std::span rest(group.entries); !rest.empty();) {
        const std::size_t count = std::min(rest.size(), kMaxManifestEntries);
        Make(kind, rest.first(count));
        rest = rest.subspan(count);
      }
      std::ranges::move(group.kept, std::back_inserter(next_.kept));
    }
    return std::move(next_);
  }

 private:
  // Whether it lists deletes, and its spec.
  using Kind = std::pair<bool, std::int32_t>;
  struct Group {
    std::vector<ManifestPtr> kept;
    std::vector<Entry> entries;  // Of the new manifests, the added ones first.
  };

  bool IsRemoved(const Entry& entry) const {
    return entry.IsLive() && removed_.contains(entry.path) &&
           removed_identities_.contains(entry.Identity());
  }

  // One from before an upgrade may lack its counts or its row ids.
  bool MustRewrite(const Manifest& manifest) const {
    const ManifestFile& file = manifest.file;
    return !(file.added_files && file.existing_files && file.deleted_files && file.added_rows &&
             file.existing_rows && file.deleted_rows) ||
           (snapshot_.first_row_id && !file.has_deletes && !file.first_row_id) ||
           std::ranges::any_of(manifest.entries,
                               [&](const auto& each) { return IsRemoved(*each); });
  }

  void Take(const Manifest& manifest, Group& group) const {
    for (const EntryPtr& entry : manifest.entries) {
      if (!entry->IsLive()) continue;
      Entry& taken = group.entries.emplace_back(*entry);
      taken.status = IsRemoved(*entry) ? Status::kDeleted : Status::kExisting;
      if (!taken.IsLive()) taken.snapshot_id = snapshot_.id;
    }
  }

  // A manifest joins while it is at most twice as large as what it joins, so an entry is copied
  // only a few times.
  void MergeSmallest(Group& group) const {
    const auto size = [](const ManifestPtr& manifest) { return manifest->entries.size(); };
    const auto is_small = [&](const ManifestPtr& each) {
      return size(each) < kMaxManifestEntries / 2;
    };
    if (std::cmp_less(std::ranges::count_if(group.kept, is_small) + 1, kManifestsToMerge)) return;
    std::ranges::stable_sort(group.kept, std::greater(), size);
    while (!group.kept.empty() && is_small(group.kept.back()) &&
           size(group.kept.back()) <= 2 * group.entries.size()) {
      Take(*group.kept.back(), group);
      group.kept.pop_back();
    }
  }

  void Make(Kind kind, std::span<Entry> entries) {
    const bool has_row_ids = snapshot_.first_row_id && !kind.first;
    const auto next_row_id = [&] { return *snapshot_.first_row_id + next_.assigned_row_ids; };
    Manifest& manifest = *next_.made.emplace_back(std::make_shared<Manifest>());
    ManifestFile& file = manifest.file = {.spec_id = kind.second,
                                          .has_deletes = kind.first,
                                          .sequence_number = snapshot_.sequence_number,
                                          .min_sequence_number = snapshot_.sequence_number,
                                          .added_snapshot_id = snapshot_.id};
    if (has_row_ids) file.first_row_id = next_row_id();
    std::map<Status, std::pair<std::int64_t, std::int64_t>> counts;
    for (Entry& entry : entries) {
      ++counts[entry.status].first;
      counts[entry.status].second += entry.records;
      if (entry.IsLive()) {
        file.min_sequence_number = std::min(file.min_sequence_number, entry.sequence_number);
        if (has_row_ids && !entry.first_row_id) {
          entry.first_row_id = next_row_id();
          next_.assigned_row_ids += entry.records;
        }
      }
      manifest.entries.push_back(std::make_shared<Entry>(std::move(entry)));
    }
    std::tie(file.added_files, file.added_rows) = counts[Status::kAdded];
    std::tie(file.existing_files, file.existing_rows) = counts[Status::kExisting];
    std::tie(file.deleted_files, file.deleted_rows) = counts[Status::kDeleted];
  }

  const SnapshotRecord& snapshot_;
  PathSet removed_;
  IdentitySet removed_identities_;
  std::map<Kind, Group> groups_;
  NextManifests next_;
};

}  // namespace

EntryChanges ChangesOf(const table::Proposal& proposal, const Snapshot* base,
                       const Snapshot* read) {
  const table::FileChanges& files = proposal.files;
  const PathSet added = PathsOfChanges(files.added);
  const PathSet removed = PathsOfChanges(files.removed);
  EntryChanges changes;
  for (const table::FileChange& change : files.added) {
    const DataFile& file = AsIceberg(*change.file);
    // A file that stays has one new entry for all its deleted positions.
    if (!removed.contains(file.path)) changes.added.push_back(file.entry());
    for (const EntryPtr& entry : file.deletes()) {
      if (entry->content == Content::kPositionDeletes) changes.added.push_back(entry);
    }
  }
  for (const table::FileChange& change : files.removed) {
    if (!added.contains(change.file->path))
      changes.removed.push_back(AsIceberg(*change.file).entry());
  }
  if (base == nullptr || (removed.empty() && !proposal.drops_equality_deletes)) return changes;

  IdentitySet unused = UnusedSharedDeletes(files, removed, *base);
  for (const EntryPtr& entry : LiveDeletesOf(proposal.drops_equality_deletes ? read : nullptr)) {
    if (entry->content == Content::kEqualityDeletes) unused.insert(entry->Identity());
  }
  for (const EntryPtr& entry : LiveDeletesOf(base)) {
    const auto only = entry->OnlyDataFile();
    if (only ? removed.contains(*only) : unused.contains(entry->Identity()))
      changes.removed.push_back(entry);
  }
  return changes;
}

std::vector<ManifestPtr> NextManifests::All() const {
  std::vector<ManifestPtr> all(made.begin(), made.end());
  all.insert(all.end(), kept.begin(), kept.end());
  return all;
}

NextManifests PlanManifests(const std::vector<ManifestPtr>& before, const EntryChanges& changes,
                            const SnapshotRecord& snapshot, bool merges) {
  return ManifestPlanner(changes, snapshot).Plan(before, merges);
}

}  // namespace lakekey::iceberg
