#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <atomic>
#include <map>

#include <ranges>
#include "apps/sync/changes.h"
#include "keys/projection.h"
#include "table/change_feed.h"
#include "table/cursor/same_rows.h"
#include "table/table_source.h"
#include "types/batch.h"

namespace lakekey::sync {
namespace {

// A path in two versions, of which one may lack it.
struct FilePair {
  table::FilePtr before;
  table::FilePtr after;

  // Whether its rows keep their values and their place in the input.
  bool Stays() const {
    return before && after && before->modified_ms == after->modified_ms &&
           before->size == after->size;
  }
};

}  // namespace

std::optional<ChangedRows> ChangedRowsFromCommits(const Context& context,
                                                  const table::Snapshot& before,
                                                  const table::Snapshot& after) {
  const std::int64_t count = after.CountCommitsSince(before.version()).value_or(0);
  if (count == 0) return std::nullopt;
  const auto commits = before.ReadNewCommits().commits;
  if (!commits) return std::nullopt;
  bool has_removals = false;
  bool has_change_files = false;
  for (const table::Commit& commit : *commits | std::views::take(count)) {
    has_removals |= !commit.files.removed.empty();
    has_change_files |= !commit.files.change_files.empty();
    if (commit.files.change_files.empty() && commit.files.RemovesRows()) return std::nullopt;
  }
  if (!has_removals) return std::nullopt;

  std::shared_ptr<const types::RowSource> feed =
      table::OpenChanges(context, after, before.version());
  const auto count_gain = [&context, feed](const RowSet& rows) {
    std::atomic<std::int64_t> gain = 0;
    keys::Projection(context, *feed, {{table::kFeedTypeColumn}})
        .ForEach(rows, "counting NULL keys", [&](const BatchPtr& batch, RowIds) {
          const arrow::StringArray types(types::Decode(batch->column(0))->data());
          for (const auto type : types) {
            gain += type == "insert" || type == "update_postimage" ? 1 : -1;
          }
        });
    return gain.load();
  };
  return ChangedRows{.source = feed,
                     .rows = feed->LiveRows(),
                     .method = has_change_files ? SyncMethod::kChangeFeed : SyncMethod::kLog,
                     .count_gain = count_gain};
}

ChangedRows ChangedRowsFromFiles(const Context& context, const table::Snapshot& before,
                                 const table::Snapshot& after, bool with_moved) {
  std::map<std::string_view, FilePair> pairs;
  for (const table::FilePtr& file : before.files()) pairs[file->path].before = file;
  for (const table::FilePtr& file : after.files()) pairs[file->path].after = file;
  std::vector<table::FilePtr> files;
  bool only_new_files = true;
  for (const auto& [path, pair] : pairs) {
    if (pair.Stays() && pair.before->DeletesId() == pair.after->DeletesId()) continue;
    if (pair.before && pair.after && pair.before->size != pair.after->size) {
      throw Error(ErrorKind::kNotFound, "a data file was written again under the same name");
    }
    files.push_back(pair.after ? pair.after : pair.before);
    only_new_files &= !pair.before;
  }
  const auto source = std::make_shared<table::TableSource>(
      context, after.definition(), table::Sorted(std::move(files)), table::Parts::kFiles);

  const auto added = std::make_shared<RowSet>(source->size());
  const auto removed = std::make_shared<RowSet>(source->size());
  RowSet in_one_version(source->size());
  for (std::size_t i = 0; i < source->files().size(); ++i) {
    context.CheckCancelled();
    const types::SourceFile& file = source->files()[i];
    const FilePair& pair = pairs.at(source->data_files()[i]->path);
    const auto live = [&](const table::FilePtr& record) {
      return record ? record->ReadLiveRows(after.path(), file.rows) : table::RowBitmap();
    };

    const table::RowBitmap was = live(pair.before);
    const table::RowBitmap is = live(pair.after);
    (pair.Stays() ? is.Without(was) : is).AddTo(*added, file.first);
    (pair.Stays() ? was.Without(is) : was).AddTo(*removed, file.first);
    if (!pair.before || !pair.after) in_one_version.AddRange(file.first, file.first + file.rows);
  }

  RowSet rows = added->Copy();
  rows.AddAll(*removed);
  if (!with_moved && removed->Intersection(in_one_version).Count() > 0 &&
      added->Intersection(in_one_version).Count() > 0) {
    in_one_version.KeepOnly(rows);
    table::CancelMoves(context, *source, in_one_version, *added, rows);
  }
  return {.source = source,
          .rows = std::move(rows),
          .only_new_files = only_new_files,
          .count_gain = [added, removed](const RowSet& some) {
            return some.Intersection(*added).Count() - some.Intersection(*removed).Count();
          }};
}

}  // namespace lakekey::sync
