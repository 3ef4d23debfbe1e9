#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "apply/intervals.h"
#include "index/prove.h"
#include "lakekey/check.h"
#include "table/snapshot.h"

// History keys: their proofs, their enforcement, and what to say when one is broken.
namespace lakekey::apply {

struct HistoryReport {
  std::int64_t broken_keys = 0;
  std::int64_t null_key_rows = 0;  ///< Counted only if the key does not allow them.
  std::int64_t rows_scanned = 0;
  std::vector<KeyExample> examples;
  std::string fault;  ///< Such as "2 keys have more than one open version". Empty if it holds.
  Message hint;       ///< No command in it removes a row.

  bool holds() const { return fault.empty(); }
};

/// The key as it is to be declared: in the table's spelling, and with `inclusive_end` inferred from
/// the rows if it is unset. Throws kUsage for columns that cannot serve.
HistoryKey CompleteHistoryKey(const Context& context, const table::SnapshotPtr& snapshot,
                              HistoryKey key);

/// Checks a version of a table, which may be a preview. With a proof, it reads only the versions of
/// the keys that have gained a row.
HistoryReport ProveHistory(const Context& context, const table::SnapshotPtr& snapshot,
                           const HistoryKey& key, const index::ProveOptions& options);
/// Checks some rows of any source, without proofs.
HistoryReport CheckHistory(const Context& context, const HistoryKey& key,
                           const types::RowSource& source, const RowSet& rows,
                           std::size_t examples);

/// Throws kViolation if a key that gains or changes a version in `proposed` is broken there. Faults
/// in other keys are left to `check`, so that a table can be repaired bit by bit. `base` may be
/// null.
void RequireHistory(const Context& context, const HistoryKey& key, const table::SnapshotPtr& base,
                    const table::SnapshotPtr& proposed);

/// Brings the key's index and proof up to date after a commit.
void MaintainHistory(const Context& context, const table::SnapshotPtr& snapshot,
                     const HistoryKey& key);

/// Throws kViolation if `columns` are the table's history key, or part of it: a command that took
/// them for a unique key would collapse the versions.
void RefuseBusinessKey(const table::Definition& table, const std::vector<std::string>& columns);

/// "history key (id), from valid_from until valid_to". A period that includes its end runs
/// "through" it.
std::string DescribeHistoryKey(const HistoryKey& key);
/// The flags of `key add` that declare it.
Message HistoryKeyFlags(const HistoryKey& key);
/// "2 keys have more than one open version, and 1 key has versions that overlap".
std::string DescribeFaults(const HistoryKey& key, const VersionCounts& counts);
/// "the history key (id) does not hold: ...", with the examples.
std::string DescribeHistoryFailure(const HistoryKey& key, const std::string& fault,
                                   const std::vector<KeyExample>& examples);
/// A query of `table`, which is SQL, that has all its rows and ends each version where the next
/// begins. Empty if that would not remove the faults.
std::string HistoryRepairQuery(const HistoryKey& key, const VersionCounts& counts,
                               const std::string& table);

}  // namespace lakekey::apply
