#include "index/point_lookup.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/clock.h"
#include "base/handle_cache.h"
#include "index/key_ranges.h"

namespace lakekey::index {
namespace {

constexpr std::int64_t kStampsLastMs = 60'000;

// The snapshot whose stamps an earlier call of the handle took.
struct EarlierStamps {
  table::SnapshotPtr snapshot;
  std::int64_t taken_ms = 0;
};

// `files` gets the positions of the files that have a row that was found.
FoundKeys FindKeys(KeyIndex& index, const keys::Projection& key, const RowSet& rows,
                   std::set<std::size_t>& files) {
  const table::TableSource& table = index.table();
  const std::vector<bool> ruled_out = index.CoversAllFiles()
                                          ? std::vector<bool>(table.files().size())
                                          : FilesWithoutKeys(table, key, rows);
  const RowId offset = table.size();
  FoundKeys found{RowSet(offset), rows.Copy()};
  std::mutex mutex;
  index.Probe({.columns = &key, .rows = &rows, .offset = offset, .ruled_out = &ruled_out})
      ->Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
        std::set<std::size_t> reached;
        groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
          if (groups.all()[group].first >= offset || groups.all()[group].last < offset) return;
          if (row >= offset) return found.missing.Remove(row - offset);
          found.stored.Add(row);
          reached.insert(table.parts()[table.PartOf(row)].file);
        });
        const std::scoped_lock lock(mutex);
        files.merge(reached);
      });
  return found;
}

// Nothing if a file turns out to have changed since `earlier` took its stamp.
std::optional<FoundKeys> FindWithStamps(const Context& context, table::FileStamps& earlier,
                                        KeyIndex& index, const keys::Projection& key,
                                        const RowSet& rows) {
  const std::vector<table::FilePtr>& all = index.table().data_files();
  const std::vector<table::FileStamp> stamps = earlier.Require(context, all);
  index.OpenRuns(stamps);
  std::set<std::size_t> positions;
  FoundKeys found = FindKeys(index, key, rows, positions);
  std::vector<table::FilePtr> files;
  for (const std::size_t position : positions) files.push_back(all[position]);
  const bool is_same = std::ranges::equal(
      index.snapshot()->stamps().Require(context, files), positions, {}, &table::FileStamp::data,
      [&](std::size_t position) { return stamps[position].data; });
  return is_same ? std::optional(std::move(found)) : std::nullopt;
}

}  // namespace

FoundKeys LookUpKeys(const Context& context, KeyIndex& index, const keys::Projection& key,
                     const RowSet& rows) {
  const table::SnapshotPtr& snapshot = index.snapshot();
  const std::string name = "stamps " + snapshot->path();
  const std::int64_t now_ms = NowMs();
  const auto earlier = context.cache().Find<EarlierStamps>(name);
  if (earlier && now_ms >= earlier->taken_ms && now_ms - earlier->taken_ms < kStampsLastMs &&
      earlier->snapshot->definition()->id() == snapshot->definition()->id()) {
    if (auto found = FindWithStamps(context, earlier->snapshot->stamps(), index, key, rows))
      return *std::move(found);
  }
  index.OpenRuns(snapshot->stamps().Require(context, index.table().data_files()));
  context.cache().Put(name, std::make_shared<EarlierStamps>(snapshot, now_ms));
  std::set<std::size_t> files;
  return FindKeys(index, key, rows, files);
}

}  // namespace lakekey::index
