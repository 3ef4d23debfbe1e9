#include "index/point_lookup.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <mutex>
#include <utility>

#include "base/clock.h"
#include "base/handle_cache.h"
#include "index/key_ranges.h"
#include "keys/hash.h"

namespace lakekey::index {
namespace {

constexpr std::int64_t kStampsLastMs = 60'000;

// The snapshot whose stamps an earlier call of the handle took.
struct EarlierStamps {
  table::SnapshotPtr snapshot;
  std::int64_t taken_ms = 0;
};

// The grouper has the sought `rows` after the stored ones, from `offset` on.
FoundKeys CollectFoundKeys(const keys::Grouper& grouper, RowId offset, const RowSet& rows,
                           const MatchVisitor& visit) {
  // A few scattered rows would otherwise cost huge pages.
  constexpr std::int64_t kFewKeys = 1024;
  const auto empty_set = [is_few = rows.Count() < kFewKeys](RowId size) {
    return is_few ? RowSet::Sparse(size) : RowSet(size);
  };
  FoundKeys found{empty_set(offset), empty_set(rows.size())};
  found.missing.AddAll(rows);
  std::mutex mutex;
  grouper.Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
    const auto is_found = [&](const keys::Group& group) {
      return group.first < offset && group.last >= offset;
    };
    std::vector<RowId> first_sought(groups.all().size(), std::numeric_limits<RowId>::max());
    groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
      if (!is_found(groups.all()[group])) return;
      if (row < offset) return found.stored.Add(row);
      found.missing.Remove(row - offset);
      first_sought[group] = std::min(first_sought[group], row - offset);
    });
    const std::scoped_lock lock(mutex);
    for (const keys::Group& group : groups.all()) {
      found.found_keys += is_found(group) ? 1 : 0;
      found.missing_keys += group.first >= offset ? 1 : 0;
    }
    if (!visit) return;
    groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
      if (row < offset && is_found(groups.all()[group])) visit(row, first_sought[group]);
    });
  });
  return found;
}

std::unique_ptr<keys::Grouper> ProbeForKeys(KeyIndex& index, const keys::Projection& key,
                                            const RowSet& rows) {
  const table::TableSource& table = index.table();
  const std::vector<bool> ruled_out = index.CoversAllFiles()
                                          ? std::vector<bool>(table.files().size())
                                          : FilesWithoutKeys(table, index.columns(), key, rows);
  return index.Probe(
      {.columns = &key, .rows = &rows, .offset = table.size(), .ruled_out = &ruled_out});
}

// Nothing if a file turns out to have changed since `earlier` took its stamp.
std::optional<FoundKeys> FindWithStamps(const Context& context, table::FileStamps& earlier,
                                        KeyIndex& index, const keys::Projection& key,
                                        const RowSet& rows, const MatchVisitor& visit) {
  const table::TableSource& table = index.table();
  const std::vector<table::FileStamp> stamps = earlier.Require(context, table.data_files());
  index.OpenRuns(stamps);
  std::vector<bool> is_reached(stamps.size());
  std::vector<std::pair<RowId, RowId>> matches;
  FoundKeys found = CollectFoundKeys(*ProbeForKeys(index, key, rows), table.size(), rows,
                                     [&](RowId stored, RowId sought) {
                                       is_reached[table.parts()[table.PartOf(stored)].file] = true;
                                       if (visit) matches.emplace_back(stored, sought);
                                     });
  std::vector<table::FilePtr> files;
  std::vector<table::FileStamp> before;
  for (std::size_t i = 0; i < stamps.size(); ++i) {
    if (!is_reached[i]) continue;
    files.push_back(table.data_files()[i]);
    before.push_back(stamps[i]);
  }
  if (!std::ranges::equal(index.snapshot()->stamps().Require(context, files), before, {},
                          &table::FileStamp::data, &table::FileStamp::data)) {
    return std::nullopt;
  }
  for (const auto& [stored, sought] : matches) visit(stored, sought);
  return found;
}

}  // namespace

FoundKeys LookUpKeys(const Context& context, KeyIndex& index, const keys::Projection& key,
                     const RowSet& rows, const MatchVisitor& visit) {
  const table::SnapshotPtr& snapshot = index.snapshot();
  const std::string name = "stamps " + snapshot->path();
  const std::int64_t now_ms = NowMs();
  const auto earlier = context.cache().Find<EarlierStamps>(name);
  if (earlier && now_ms >= earlier->taken_ms && now_ms - earlier->taken_ms < kStampsLastMs &&
      earlier->snapshot->definition()->id() == snapshot->definition()->id()) {
    if (auto found = FindWithStamps(context, earlier->snapshot->stamps(), index, key, rows, visit))
      return *std::move(found);
  }
  index.OpenRuns(snapshot->stamps().Require(context, index.table().data_files()));
  context.cache().Put(name, std::make_shared<EarlierStamps>(snapshot, now_ms));
  return CollectFoundKeys(*ProbeForKeys(index, key, rows), index.table().size(), rows, visit);
}

FoundKeys ScanForKeys(const Context& context, const keys::Projection& stored,
                      const RowSet& stored_rows, const keys::Projection& key, const RowSet& rows,
                      const MatchVisitor& visit) {
  const std::int64_t count = rows.Count();
  keys::Grouper grouper(context, 2 * count);
  RowSet filter(static_cast<RowId>(
      std::bit_floor<std::uint64_t>(std::min((count * 64) + 64, context.memory_limit_bytes()))));
  const auto bit_of = [&](std::string_view bytes) {
    return static_cast<RowId>(keys::HashBytes(bytes) & (filter.size() - 1));
  };
  key.ForEach(rows, "reading keys", [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
    const keys::EncodedRows encoded(batch->columns(), batch->num_rows());
    for (std::size_t i = 0; i < ids.size(); ++i) {
      filter.Add(bit_of(encoded[i]));
      grouper.Add(worker, encoded[i], "", ids[i] + stored_rows.size());
    }
  });
  stored.ForEach(stored_rows, "reading the table's keys",
                 [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
                   const keys::EncodedRows encoded(batch->columns(), batch->num_rows());
                   for (std::size_t i = 0; i < ids.size(); ++i) {
                     if (filter.Contains(bit_of(encoded[i])))
                       grouper.Add(worker, encoded[i], "", ids[i]);
                   }
                 });
  return CollectFoundKeys(grouper, stored_rows.size(), rows, visit);
}

}  // namespace lakekey::index
