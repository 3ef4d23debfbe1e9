#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "index/cache_dir.h"
#include "table/table_source.h"

namespace lakekey::index {

inline constexpr std::string_view kProofEnding = ".proof";

/// The rows with a NULL in their key, by their file's path.
using NullKeyRows = std::map<std::string, table::RowBitmap>;

/// The exact rows among which a constraint was found to hold: files, each with its deletion vector.
/// The constraint holds among any subset of them too, whichever version they turn up in.
struct Proof {
  std::vector<table::FilePtr> files;
  /// For a foreign key: the parent's rows, among which every parent was found.
  std::vector<table::FilePtr> parent_files;
  NullKeyRows null_keys;  ///< For a unique key.
  /// The stamps alone did not identify the files, so the proof is worth saving again.
  bool needs_new_stamps = false;
};

/// The newest undamaged proof, less any file that has been written since. There is none if that
/// happened to a file of the parent. Throws kNotFound if either table lacks a live file.
std::optional<Proof> LoadProof(const IndexCacheDir& cache_dir, const table::Snapshot& table,
                               const table::Snapshot* parent = nullptr);
/// Records that something holds among all live rows, in place of any other proof in the cache
/// folder. It writes what differs from the last proof. The files must have been stamped before they
/// were read, as LoadProof does. Returns the bytes written.
std::int64_t SaveProof(const IndexCacheDir& cache_dir, const table::Snapshot& table,
                       const table::Snapshot* parent = nullptr, const NullKeyRows& null_keys = {});
/// The proof files in a cache folder, but for those of the newest whole proof whose signature
/// starts with `title`.
std::vector<CacheFile> FindSurplusProofs(const Context& context, const std::string& folder,
                                         std::string_view title);

bool SameRows(const std::vector<table::FilePtr>& a, const std::vector<table::FilePtr>& b);

/// The live rows of `table` that are not live in `files`, as far as can be told.
RowSet RowsBeyond(const table::TableSource& table, const std::vector<table::FilePtr>& files);

}  // namespace lakekey::index
