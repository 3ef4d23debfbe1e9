#pragma once

#include <cstdint>
#include <vector>

#include "index/key_index.h"
#include "keys/kernel.h"

// Incremental checks, whose cost follows what has changed since the last proof.
namespace lakekey::index {

struct ProveOptions {
  bool full = false;      ///< Ignore earlier proofs.
  bool remember = false;  ///< Store a proof if the check passes.
  std::size_t examples = 5;
};

struct KeyFindings {
  std::int64_t repeated_keys = 0;
  std::int64_t surplus_rows = 0;
  std::vector<keys::KeyRows> worst;
  std::int64_t null_key_rows = 0;  ///< These two are undefined if the index omits such rows.
  RowSet null_keys;
  bool had_proof = false;
};

/// Finds the keys that repeat in the index's version of its table, leaving out those with a NULL.
KeyFindings ProveKey(const Context& context, KeyIndex& index, const ProveOptions& options);

/// The rows among `rows` whose key has no NULL and is in no live row of the parent. The key has the
/// parent's types, in its index's order of columns.
keys::Orphans FindOrphans(const keys::Projection& key, const RowSet& rows, KeyIndex& parent,
                          std::size_t examples);

/// FindOrphans for a whole table, with proofs. `columns` are the child's, and `key` reads them.
keys::Orphans ProveReference(const Context& context, const table::Snapshot& child,
                             const std::vector<std::string>& columns, const keys::Projection& key,
                             KeyIndex& parent, const ProveOptions& options);

}  // namespace lakekey::index
