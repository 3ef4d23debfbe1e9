#include "table/cursor/dead_segments.h"

#include <map>
#include <set>

#include "base/error.h"
#include "table/cursor/segments.h"

namespace lakekey::table {
namespace {

// Plays a table's history forward, and collects the segments of the versions that have all their
// data files.
class NeededSegments {
 public:
  NeededSegments(const std::string& table, const std::unordered_set<std::string>& kept)
      : table_(table), kept_(kept) {}

  const std::set<std::int64_t>& numbers() const { return numbers_; }

  void StartAt(const Snapshot& version) {
    lost_.clear();
    positions_.clear();
    for (const FilePtr& file : version.files()) Add(*file);
    for (const auto& [app_id, app] : version.app_versions()) Set(app_id, app.version);
    Collect();
  }

  void Apply(const Commit& commit) {
    for (const FileChange& removed : commit.files.removed) lost_.erase(removed.file->path);
    for (const FileChange& added : commit.files.added) Add(*added.file);
    for (std::size_t i = 0; i < commit.app_versions.size(); ++i)
      Set(commit.app_ids[i], commit.app_versions[i]);
    Collect();
  }

 private:
  void Add(const DataFile& file) {
    for (const std::string& path : file.Paths(table_)) {
      if (!kept_.contains(path.substr(path.rfind('/') + 1))) lost_.insert(file.path);
    }
  }

  void Set(const std::string& app_id, std::int64_t value) {
    if (app_id.ends_with(kSegmentPosition)) positions_[app_id] = value;
  }

  void Collect() {
    if (!lost_.empty()) return;
    for (const auto& [app_id, number] : positions_) numbers_.insert(number);
  }

  const std::string& table_;
  const std::unordered_set<std::string>& kept_;
  std::unordered_set<std::string> lost_;  // The version's files that the vacuum removes.
  std::map<std::string, std::int64_t> positions_;
  std::set<std::int64_t> numbers_;
};

}  // namespace

std::vector<storage::Entry> FindDeadSegments(const Context& context, const Snapshot& table,
                                             const std::unordered_set<std::string>& kept,
                                             std::int64_t cutoff_ms) {
  const std::string& path = table.path();
  std::vector<storage::Entry> files =
      storage::For(path).List(storage::JoinPath(path, kProgressFolder), "");
  std::set<std::int64_t> stored;
  std::erase_if(files, [&](const storage::Entry& file) {
    const auto number = Segments::NumberOf(file.name);
    if (number) stored.insert(*number);
    return !(number || file.name.ends_with(".tmp")) || file.modified_ms > cutoff_ms;
  });
  if (files.empty()) return files;

  NeededSegments needed(path, kept);
  bool has_started = false;
  for (const KeptVersion& listed : table.ListVersions(std::nullopt)) {
    context.CheckCancelled();
    if (has_started) {
      needed.Apply(table.ReadCommit(listed.version));
    } else if (const SnapshotPtr first = table.FindVersion(listed.version)) {
      needed.StartAt(*first);
      has_started = true;
    }
  }
  needed.StartAt(table);
  std::set<std::string> names;
  for (const std::int64_t number : needed.numbers()) {
    if (!stored.contains(number)) continue;
    try {
      for (std::string& name : Segments(path, number, {}).FileNames())
        names.insert(std::move(name));
    } catch (const Error& error) {
      // A damaged segment may be put back from a copy, and would then need those below it.
      if (error.kind() != ErrorKind::kConflict) throw;
      return {};
    }
  }
  std::erase_if(files, [&](const storage::Entry& file) { return names.contains(file.name); });
  return files;
}

}  // namespace lakekey::table
