#pragma once

#include <span>
#include <string>
#include <vector>

#include "index/prove.h"
#include "lakekey/check.h"
#include "lakekey/message.h"

// A table's further unique keys: their check, and the rows of a batch that would break one.
namespace lakekey::apply {

/// Checks one key by its proof and index, and adds the result to `report`.
void AddUniqueKey(const Context& context, const table::SnapshotPtr& table, const UniqueKey& key,
                  const index::ProveOptions& options, CheckReport& report);
/// The same for some rows of any source, all of which it reads.
void AddUniqueKey(const Context& context, const types::RowSource& source, const RowSet& rows,
                  const UniqueKey& key, std::size_t examples, CheckReport& report);

/// The further key that DescribeFailure speaks of, or null.
const UniqueKeyReport* BrokenUniqueKey(const CheckReport& report);
/// What to do about a table whose stored rows break the key.
Message RepairHintFor(const table::Definition& table, const UniqueKey& key);

/// A row of a batch that must be left out, and why.
struct Clash {
  RowId row = 0;
  std::string problem;
};

/// The quarantine's reason for a Clash.
inline constexpr const char* kClashReason = "unique";

/// The `rows` of a batch without which `proposed` would keep `keys`. `batch_key` is what pairs them
/// with the table's rows, and those that share it go together. A stored row keeps its value, also
/// if its own change is left out. Otherwise the earliest row of the batch gets the value.
std::vector<Clash> FindClashes(const Context& context, const table::SnapshotPtr& base,
                               const table::SnapshotPtr& proposed, std::span<const UniqueKey> keys,
                               const types::RowSource& batch, const RowSet& rows,
                               const std::vector<std::string>& batch_key);
/// The same for rows that are yet to be appended to `table`. It passes over a key unless the batch
/// has all of its columns with the table's types, and the table computes none of them.
std::vector<Clash> FindClashingInserts(const Context& context, const table::SnapshotPtr& table,
                                       const types::RowSource& batch, const RowSet& rows);
/// Whether FindClashes may know a way around this error of a DeclarationCheck.
bool MayBeClash(const Error& error);

}  // namespace lakekey::apply
