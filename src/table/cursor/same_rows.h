// Tells a compaction from a change of rows by comparing the rows themselves.

#pragma once

#include <cstdint>

#include "base/context.h"
#include "base/row_set.h"
#include "table/snapshot.h"
#include "types/row_source.h"

namespace lakekey::table {

/// Removes from `rows` the `candidates` whose values are among `added` exactly as often as among
/// the other candidates: the rows that only moved between files.
void CancelMoves(const Context& context, const types::RowSource& source, const RowSet& candidates,
                 const RowSet& added, RowSet& rows);

/// What is known of a version that can no longer be opened.
struct PastVersion {
  std::int64_t files = 0;           ///< Its FileSetHash.
  std::int64_t newest_file_ms = 0;  ///< The latest modification time among its files.
  std::int64_t time_ms = 0;         ///< When it was committed.
};

/// Whether the table provably has the rows of that version. The proof needs the tombstones and the
/// data of the files that have been removed since.
bool HasSameRows(const Context& context, const Snapshot& table, const PastVersion& past);

}  // namespace lakekey::table
