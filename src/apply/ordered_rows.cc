#include "apply/ordered_rows.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <set>

#include "apply/rows.h"
#include "types/input_order.h"

namespace lakekey::apply {

std::vector<RowRun> RunsInInputOrder(const types::RowSource& source) {
  const types::InputOrder* order = source.input_order();
  std::vector<RowRun> runs;
  for (std::size_t i = 0; i < source.parts().size(); ++i) {
    const RowId end = source.parts()[i].first + source.parts()[i].rows;
    for (RowId row = source.parts()[i].first; row < end; row = runs.back().end) {
      runs.push_back(order != nullptr
                         ? RowRun{i, order->Rank(row), row, std::min(end, order->EndOfRun(row))}
                         : RowRun{i, row, row, end});
    }
  }
  std::ranges::sort(runs, {}, &RowRun::rank);
  return runs;
}

std::vector<RowRun> RunsBetween(std::span<const RowRun> runs, RowId first, RowId end) {
  std::vector<RowRun> chosen;
  const auto end_rank = [](const RowRun& run) { return run.rank + (run.end - run.first); };
  for (auto run = std::ranges::upper_bound(runs, first, {}, end_rank);
       run != runs.end() && run->rank < end; ++run) {
    const RowId rank = std::max(first, run->rank);
    chosen.push_back({run->part, rank, run->first + (rank - run->rank),
                      std::min(run->end, run->first + (end - run->rank))});
  }
  return chosen;
}

void ReadRuns(const keys::Projection& columns, std::span<const RowRun> runs, const RowSet& wanted,
              const types::RowsVisitor& visit) {
  RowSet rows = RowSet::Sparse(wanted.size());
  std::set<std::size_t> parts;
  for (const RowRun& run : runs) {
    wanted.ForEach(run.first, run.end, [&](RowId row) { rows.AddUnsynchronized(row); });
    parts.insert(run.part);
  }
  if (std::ranges::is_sorted(runs, {}, &RowRun::first)) {
    for (const std::size_t part : parts) columns.ReadPart(part, rows, visit);
    return;
  }
  // By their last rows.
  std::map<RowId, std::pair<BatchPtr, std::vector<RowId>>> batches;
  for (const std::size_t part : parts) {
    columns.ReadPart(part, rows, [&](const BatchPtr& batch, RowIds ids) {
      if (!ids.empty()) batches[ids.back()] = {batch, {ids.begin(), ids.end()}};
    });
  }
  for (const RowRun& run : runs) {
    for (auto each = batches.lower_bound(run.first); each != batches.end(); ++each) {
      const auto& [batch, ids] = each->second;
      const RowIds some(std::ranges::lower_bound(ids, run.first),
                        std::ranges::lower_bound(ids, run.end));
      if (some.empty()) break;
      visit(batch->Slice(some.data() - ids.data(), std::ssize(some)), some);
    }
  }
}

io::Feed MakeOrderedFeed(const keys::Projection& columns, const RowSet& rows) {
  if (columns.source().input_order() == nullptr) return MakeFeed(columns, rows);
  // Short runs are read together, so that a file is not opened for each. A longer one is alone,
  // and so is never held whole.
  constexpr std::int64_t kRowsTogether = 1 << 17;
  io::Feed feed{.schema = columns.schema()};
  std::vector<std::vector<RowRun>> parts;
  for (const RowRun& run : RunsInInputOrder(columns.source())) {
    const std::int64_t count = rows.Count(run.first, run.end);
    if (count == 0) continue;
    if (parts.empty() || feed.part_rows.back() + count > kRowsTogether) {
      parts.emplace_back();
      feed.part_rows.push_back(0);
    }
    parts.back().push_back(run);
    feed.part_rows.back() += count;
  }
  feed.read = [&columns, &rows, parts = std::move(parts)](std::size_t part,
                                                          const io::Feed::Visitor& visit) {
    ReadRuns(columns, parts[part], rows, [&](const BatchPtr& batch, RowIds) { visit(batch); });
  };
  return feed;
}

}  // namespace lakekey::apply
