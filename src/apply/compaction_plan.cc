// Chooses the files that a compaction joins.

#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "apply/maintenance.h"
#include "base/arrow_status.h"
#include "base/ranges.h"
#include "keys/encoding.h"

namespace lakekey::apply {
namespace {

using FileList = std::vector<table::FilePtr>;

// Auto-compaction waits for so many files of a partition that are quick to copy, and for many more
// of those that are not.
constexpr std::size_t kManySmallFiles = 32;
constexpr std::size_t kManyMediumFiles = 256;
constexpr std::int64_t kSmallShare = 64;
constexpr std::int64_t kMediumShare = 4;

// Runs after each commit, so it goes by the text of partition values.
bool MayBeDue(const table::Snapshot& snapshot, std::int64_t target_bytes) {
  std::unordered_map<std::size_t, std::size_t> weights;
  return std::ranges::any_of(snapshot.files(), [&](const table::FilePtr& file) {
    if (file->size >= target_bytes / kMediumShare) return false;
    std::size_t hash = 0;
    for (const auto& [name, value] : file->partition_values)
      hash = (hash * 31) + std::hash<std::optional<std::string>>()(value);
    weights[hash] +=
        file->size < target_bytes / kSmallShare ? kManyMediumFiles / kManySmallFiles : 1;
    return weights[hash] >= kManyMediumFiles;
  });
}

// A file whose bound is unknown comes first.
void SortByLowerBound(FileList& files, const table::Field& column) {
  std::unordered_map<const table::DataFile*, std::string> bounds;
  for (const table::FilePtr& file : files) {
    std::string& bytes = bounds[file.get()];
    if (const table::ScalarPtr lower = file->Bounds(column).lower) {
      const ArrayPtr value = Ok(arrow::MakeArrayFromScalar(*lower, 1));
      bytes = keys::EncodedRows({&value, 1}, 1)[0];
    }
  }
  std::ranges::stable_sort(files, {}, [&](const table::FilePtr& file) -> const std::string& {
    return bounds.at(file.get());
  });
}

// Lists of files that may be joined with their neighbours, and keep the ranges that readers skip
// by.
std::vector<FileList> ListJoinable(const table::Snapshot& snapshot,
                                   const std::function<bool(const table::DataFile&)>& is_chosen) {
  const table::Definition& table = *snapshot.definition();
  const std::vector<std::size_t> clustering = table.ClusteringColumns();
  std::map<std::pair<table::Partition, bool>, FileList> kinds;
  for (const table::FilePtr& file : snapshot.files()) {
    const bool is_clustered = !clustering.empty() && file->IsClustered();
    if (is_clustered || is_chosen(*file))
      kinds[{table.codec().PartitionOf(*file), is_clustered}].push_back(file);
  }
  std::vector<FileList> lists;
  for (auto& [kind, files] : kinds) {
    if (!clustering.empty()) SortByLowerBound(files, table.columns()[clustering.front()]);
    lists.emplace_back();
    for (const table::FilePtr& file : files) {
      // Bounds do not show which files are neighbours in several dimensions.
      if (!is_chosen(*file) || (kind.second && clustering.size() > 1)) lists.emplace_back();
      if (is_chosen(*file)) lists.back().push_back(file);
    }
  }
  return lists;
}

std::vector<FileList> PackInOrder(std::span<const table::FilePtr> files,
                                  std::int64_t target_bytes) {
  std::vector<FileList> groups;
  std::int64_t bytes = 0;
  for (const table::FilePtr& file : files) {
    if (groups.empty() || bytes + file->size > target_bytes) {
      groups.emplace_back();
      bytes = 0;
    }
    groups.back().push_back(file);
    bytes += file->size;
  }
  std::erase_if(groups, [](const FileList& group) {
    return group.size() == 1 && group.front()->DeletedRows() == 0;
  });
  return groups;
}

// A file is copied only along with as much again, so a row is copied a logarithmic number of times.
void LeaveOutDominant(FileList& files) {
  for (std::int64_t bytes = table::TotalSize(files); files.size() > kManySmallFiles / 2;) {
    const auto largest = std::ranges::max_element(files, {}, &table::DataFile::size);
    bytes -= (*largest)->size;
    if ((*largest)->size <= bytes) return;
    files.erase(largest);
  }
}

std::vector<FileList> PlanAutomatic(const table::Snapshot& snapshot, std::int64_t target_bytes) {
  std::vector<FileList> groups;
  if (!MayBeDue(snapshot, target_bytes)) return groups;
  const auto sized = [&](std::int64_t least, std::int64_t below) {
    return ListJoinable(snapshot, [=](const table::DataFile& file) {
      return file.size >= least && file.size < below;
    });
  };
  for (FileList& files : sized(0, target_bytes / kSmallShare)) {
    if (files.size() < kManySmallFiles) continue;
    LeaveOutDominant(files);
    std::ranges::move(PackInOrder(files, target_bytes), std::back_inserter(groups));
  }
  // Beyond that, a commit is held up for about one file of the target size.
  for (const FileList& files : sized(target_bytes / kSmallShare, target_bytes / kMediumShare)) {
    if (files.size() < kManyMediumFiles) continue;
    groups.push_back(PackInOrder(files, target_bytes).front());
    return groups;
  }
  std::int64_t purged_bytes = 0;
  for (const table::FilePtr& file : snapshot.files()) {
    if (groups.empty() || purged_bytes >= target_bytes) break;
    if (file->DeletedRows() == 0 || file->DeletedRows() * 2 <= file->RecordedRows() ||
        std::ranges::any_of(groups, [&](const FileList& group) { return Contains(group, file); }))
      continue;
    groups.push_back({file});
    purged_bytes += file->size;
  }
  return groups;
}

}  // namespace

std::vector<std::vector<table::FilePtr>> PlanCompaction(const table::Snapshot& snapshot,
                                                        std::int64_t target_bytes, bool thorough) {
  if (!thorough) return PlanAutomatic(snapshot, target_bytes);
  const auto is_chosen = [&](const table::DataFile& file) {
    return file.size < target_bytes / 2 || file.DeletedRows() > 0;
  };
  std::vector<FileList> groups;
  for (const FileList& files : ListJoinable(snapshot, is_chosen))
    std::ranges::move(PackInOrder(files, target_bytes), std::back_inserter(groups));
  return groups;
}

}  // namespace lakekey::apply
