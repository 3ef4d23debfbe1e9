#include "table/file_history.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "storage/storage.h"

namespace lakekey::table {

FileHistory::FileHistory(const Context& context, const Snapshot& last, SnapshotId since) {
  const SnapshotPtr first = last.FindVersion(since);
  if (!first) {
    throw Error(ErrorKind::kNotFound, Str("version {} of {} has been cleaned out of its log",
                                          since.number(), last.path()));
  }
  std::vector<FilePtr> files;
  std::map<std::string, std::size_t> places;
  const auto states_of = [&](const FilePtr& file) -> std::vector<FileState>& {
    const auto [place, is_new] = places.try_emplace(file->path, files.size());
    if (is_new) {
      files.push_back(file);
      states_.emplace_back(1);
    }
    return states_[place->second];
  };
  for (const FilePtr& file : last.files()) states_of(file);
  for (const FilePtr& file : first->files()) states_of(file).front().file = file;
  std::size_t step = 0;
  for (const SnapshotId version : last.VersionsSince(since)) {
    context.CheckCancelled();
    const FileChanges changes = last.ReadCommit(version).files;
    ++step;
    for (const FileChange& removed : changes.removed) {
      if (places.contains(removed.file->path)) states_of(removed.file).push_back({step});
    }
    for (const FileChange& added : changes.added) {
      std::vector<FileState>& states = states_of(added.file);
      if (states.back().step != step) states.push_back({step});
      states.back().file = added.file;
    }
  }
  for (const FilePtr& file : std::span(files).subspan(last.files().size())) {
    const std::string path = file->Locate(last.path());
    if (!storage::For(path).Stat(path))
      throw Error(ErrorKind::kNotFound, Str("{} has been vacuumed", path));
  }
  rows_ =
      std::make_shared<TableSource>(context, last.definition(), std::move(files), Parts::kFiles);
  changed_rows_ = RowSet(rows_->size());
  for (std::size_t file = 0; file < states_.size(); ++file) {
    context.CheckCancelled();
    if (states_[file].size() > 1) ReadLiveRows(file);
  }
}

void FileHistory::ReadLiveRows(std::size_t file) {
  const types::SourceFile& range = rows_->files()[file];
  const FileState* before = nullptr;
  for (FileState& state : states_[file]) {
    if (state.file) state.live = state.file->ReadLiveRows(rows_->name(), range.rows);
    if (before != nullptr) {
      const bool keeps_place =
          before->file && state.file && before->file->modified_ms == state.file->modified_ms;
      (keeps_place ? state.live.Without(before->live) : state.live)
          .AddTo(changed_rows_, range.first);
      before->live.Without(state.live).AddTo(changed_rows_, range.first);
    }
    before = &state;
  }
}

FilePtr FileHistory::FileOfLiveRow(RowId row, std::size_t step) const {
  const std::vector<FileState>& states = states_[FileOf(row)];
  const FileState& state = *std::prev(std::ranges::upper_bound(states, step, {}, &FileState::step));
  return states.size() == 1 || state.live.Contains(PositionOf(row)) ? state.file : nullptr;
}

std::int64_t FileHistory::PositionOf(RowId row) const {
  return row - rows_->files()[FileOf(row)].first;
}

void FileHistory::AddStepsOf(RowId row, std::set<std::size_t>& steps) const {
  for (const FileState& state : std::span(states_[FileOf(row)]).subspan(1))
    steps.insert(state.step);
}

bool OnlyAppends(const Snapshot& last, SnapshotId since) {
  return std::ranges::all_of(last.VersionsSince(since), [&](SnapshotId version) {
    const Commit commit = last.ReadCommit(version);
    return commit.files.removed.empty() && !commit.is_restore;
  });
}

}  // namespace lakekey::table
