// Reads rows in input order where a compaction has stored them in another.

#pragma once

#include <span>
#include <vector>

#include "io/sink.h"
#include "keys/projection.h"

namespace lakekey::apply {

/// Consecutive rows of one part, which are also consecutive in input order.
struct RowRun {
  std::size_t part = 0;
  RowId rank = 0;  ///< The number of rows before these in input order.
  RowId first = 0;
  RowId end = 0;
};

/// All of a source's rows, by rank.
std::vector<RowRun> RunsInInputOrder(const types::RowSource& source);
/// The rows of `runs` whose ranks are in [first, end).
std::vector<RowRun> RunsBetween(std::span<const RowRun> runs, RowId first, RowId end);

/// Visits the `wanted` rows of `runs`, in their order. It may hold all of them at once.
void ReadRuns(const keys::Projection& columns, std::span<const RowRun> runs, const RowSet& wanted,
              const types::RowsVisitor& visit);

/// MakeFeed, with the rows in input order. Its parts need not be those of the source.
io::Feed MakeOrderedFeed(const keys::Projection& columns, const RowSet& rows);

}  // namespace lakekey::apply
