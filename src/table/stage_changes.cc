#include "table/stage_changes.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/ranges.h"
#include "format/parquet/reader.h"
#include "storage/remote.h"
#include "table/copy_rows.h"

namespace lakekey::table {
namespace {

// A deletion, set against the file's deletion vector.
struct Resolved {
  const Deletion* deletion = nullptr;
  std::int64_t file_rows = 0;
  RowBitmap newly_deleted;
  RowBitmap all_deleted;

  bool EmptiesFile() const { return all_deleted.size() == file_rows; }
};

class Stager {
 public:
  Stager(Staging& staging, const PendingChanges& changes)
      : staging_(staging), table_(*staging.table()), changes_(changes) {}

  StagedChanges Run() {
    ResolveDeletions();
    for (const NewRows& rows : changes_.written) Add(rows.file);
    for (const FilePtr& file : changes_.removed) Remove(file);
    for (const FilePtr& file : changes_.revived) Add(file);
    StageDeletions();
    StageCompactions();
    StageOutdatedFiles();

    if (table_.HasChangeFeed() && NeedsChangeFiles()) {
      staging_.AwaitUploads();
      staged_.files.change_files = WriteChangeFiles(staging_, ListChanges());
    }
    staging_.Sync();
    return std::move(staged_);
  }

 private:
  void Add(const FilePtr& file, bool changes_rows = true) {
    staged_.files.added.push_back({file, changes_rows});
  }

  void Remove(const FilePtr& file, bool changes_rows = true) {
    staged_.files.removed.push_back({file, changes_rows});
  }

  void Copy(const std::vector<Rewrite>& rewrites, FileSeries::Kind kind) {
    for (const FilePtr& copy : RewriteFiles(staging_, rewrites, kind)) {
      Add(copy, kind == FileSeries::Kind::kCopies);
      staged_.copies.push_back(copy);
    }
  }

  // For rewrites of one file each, in input order. Rows stay where a deletion vector leaves them,
  // so that it does not matter which of them share a file.
  void CopyInPlace(std::vector<Rewrite> rewrites, FileSeries::Kind kind) {
    if (rewrites.empty()) return;
    std::unordered_set<std::int64_t> times;
    if (!changes_.is_share) {
      times = Placer(changes_.base).SufficientTimes(Map(rewrites, [](const Rewrite& each) {
        return each.files[0];
      }));
    }
    for (Rewrite& rewrite : rewrites) {
      rewrite.place = [&] {
        const DataFile& file = *rewrite.files[0];
        return times.contains(file.modified_ms) ? Placement{file.modified_ms}
                                                : PlaceByList(table_.path(), file, rewrite.dropped);
      };
    }
    Copy(rewrites, kind);
  }

  void ResolveDeletions() {
    for (const auto& [path, deletion] : changes_.deletions) resolved_.push_back({&deletion});
    std::ranges::sort(resolved_, InInputOrder,
                      [](const Resolved& resolved) { return resolved.deletion->file; });
    storage::ParallelRequests(
        staging_.context(), table_.path(), resolved_.size(), [&](std::size_t i) {
          Resolved& resolved = resolved_[i];
          const DataFile& file = *resolved.deletion->file;
          resolved.file_rows = file.CountRows(table_.path());
          Require(resolved.deletion->rows.AllBelow(resolved.file_rows),
                  "deleted rows are in the file");
          resolved.all_deleted = file.ReadDeletedRows(table_.path(), resolved.file_rows);
          resolved.newly_deleted = resolved.deletion->rows.Without(resolved.all_deleted);
          resolved.all_deleted.AddAll(resolved.newly_deleted);
          // Dropping a file on the word of its statistics could lose rows that they leave out.
          const std::string path = file.Locate(table_.path());
          if (resolved.EmptiesFile() && format::ParquetReader(path).rows() != resolved.file_rows) {
            ThrowDamaged(path, "its number of rows differs from the log's");
          }
        });
    std::erase_if(resolved_, [](const Resolved& each) { return each.newly_deleted.empty(); });
  }

  void StageDeletions() {
    std::vector<FileDeletes> deletes;
    std::vector<Rewrite> rewrites;
    const bool changes_rows = !changes_.replaces_equality_deletes;
    for (const Resolved& resolved : resolved_) {
      const FilePtr& file = resolved.deletion->file;
      Remove(file, changes_rows);
      if (resolved.EmptiesFile()) continue;
      if (!table_.WritesDeletionVectors() || !changes_.outdated.empty()) {
        rewrites.push_back({{file}, resolved.newly_deleted});
      } else {
        deletes.push_back({file, resolved.file_rows, &resolved.all_deleted});
      }
    }
    if (!deletes.empty()) {
      for (const FilePtr& file : table_.codec().WriteDeletes(deletes, staging_))
        Add(file, changes_rows);
    }
    staged_.deletion_vectors = std::ssize(deletes);
    CopyInPlace(std::move(rewrites),
                changes_rows ? FileSeries::Kind::kCopies : FileSeries::Kind::kCompacted);
  }

  void StageCompactions() {
    if (changes_.compactions.empty()) return;
    Require(staged_.files.empty(), "a compaction changes no rows");
    const Placer placer(changes_.base);
    std::vector<Rewrite> rewrites;
    for (const std::vector<FilePtr>& files : changes_.compactions) {
      for (const FilePtr& file : files) Remove(file, false);
      rewrites.push_back({.files = files, .place = [&] { return placer.Place(files); }});
    }
    Copy(rewrites, FileSeries::Kind::kCompacted);
  }

  // Copies the outdated files that lose no row, and so are not rewritten already. No data changes.
  void StageOutdatedFiles() {
    std::unordered_set<std::string_view> removed;
    for (const FileChange& change : staged_.files.removed) removed.insert(change.file->path);
    std::vector<Rewrite> rewrites;
    for (const FilePtr& file : changes_.outdated) {
      if (removed.contains(file->path)) continue;
      Remove(file, false);
      rewrites.push_back({{file}});
    }
    CopyInPlace(std::move(rewrites), FileSeries::Kind::kCompacted);
  }

  // Without change files, readers take added files as inserts and removed ones as deletes. Some
  // of them do so even where only a deletion vector changed.
  bool NeedsChangeFiles() {
    if (changes_.is_share) return true;
    if (!changes_.same_schema) return false;
    const auto has_vector = [](const FilePtr& file) { return !file->DeletesId().empty(); };
    return std::ranges::any_of(changes_.written,
                               [](const NewRows& rows) { return !rows.updated.empty(); }) ||
           std::ranges::any_of(resolved_,
                               [](const Resolved& resolved) {
                                 return resolved.newly_deleted.size() < resolved.file_rows ||
                                        !resolved.deletion->updated.empty();
                               }) ||
           (!changes_.revived.empty() && (std::ranges::any_of(changes_.removed, has_vector) ||
                                          std::ranges::any_of(changes_.revived, has_vector)));
  }

  RowBitmap LiveRows(const DataFile& file) const {
    return file.ReadLiveRows(table_.path(), file.CountRows(table_.path()));
  }

  std::vector<ChangedRows> ListChanges() const {
    std::vector<ChangedRows> changes;
    for (const Resolved& resolved : resolved_) {
      const FilePtr& file = resolved.deletion->file;
      const RowBitmap deleted = resolved.newly_deleted.Without(resolved.deletion->updated);
      changes.push_back({file, deleted, "delete"});
      changes.push_back({file, resolved.newly_deleted.Without(deleted), "update_preimage"});
    }
    std::unordered_map<std::string_view, std::size_t> removed_at;
    for (const FilePtr& file : changes_.removed) {
      removed_at[file->path] = changes.size();
      changes.push_back({file, LiveRows(*file), "delete"});
    }
    for (const FilePtr& file : changes_.revived) {
      const RowBitmap live = LiveRows(*file);
      changes.push_back({file, live, "insert"});
      if (const auto found = removed_at.find(file->path); found != removed_at.end()) {
        changes.back().rows.RemoveAll(changes[found->second].rows);
        changes[found->second].rows.RemoveAll(live);
      }
    }
    for (const NewRows& rows : changes_.written) {
      changes.push_back({rows.file, rows.updated, "update_postimage"});
      changes.push_back({rows.file, LiveRows(*rows.file).Without(rows.updated), "insert"});
    }
    return changes;
  }

  Staging& staging_;
  const Definition& table_;
  const PendingChanges& changes_;
  std::vector<Resolved> resolved_;
  StagedChanges staged_;
};

}  // namespace

StagedChanges StageChanges(Staging& staging, const PendingChanges& changes) {
  return Stager(staging, changes).Run();
}

}  // namespace lakekey::table
