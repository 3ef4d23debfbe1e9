#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "index/cache_dir.h"

// The files of a proof, which docs/key-index.md describes. Each holds what has changed since its
// bases were written, so any one of them and its bases make a whole proof.
namespace lakekey::index {

/// What a proof says of one data file.
struct ProofEntry {
  std::uint64_t path = 0;      ///< A hash.
  std::uint64_t rows_id = 0;   ///< A hash of what identifies its live rows. 0 removes the file.
  std::uint64_t stamp = 0;     ///< FileStamp::rows. 0 in a proof of version 1.
  std::uint64_t checksum = 0;  ///< 0 if there is none.

  bool operator==(const ProofEntry&) const = default;
};

/// One value for the table and one for its parent.
template <typename T>
using BySide = std::array<T, 2>;

struct ProofHead {
  std::string signature;
  std::vector<std::string> bases;  ///< File names, the oldest first.
  BySide<std::vector<ProofEntry>> entries;
  std::map<std::uint64_t, std::string> null_keys;  ///< Serialized, by ProofEntry::path.
};

struct ProofFile {
  CacheFile stored;
  ProofHead head;  ///< Before version 3, only its signature is set.
  std::int64_t head_bytes = 0;

  bool has_head() const { return head_bytes > 0; }
  std::string name() const;
};
using ProofFilePtr = std::shared_ptr<const ProofFile>;

/// What the proofs in a cache folder are written with.
std::string ProofSignature(const IndexCacheDir& cache_dir);

/// `records` are the table format's own records of the entries' files.
std::string SerializeProof(const ProofHead& head, const BySide<std::string>& records);

/// Null if the file is gone or damaged. It is read only if the context's cache lacks it.
ProofFilePtr OpenProofFile(const Context& context, const CacheFile& file);
/// A file's bases and then the file. Empty if one of them is not in `listing`, or is damaged.
std::vector<ProofFilePtr> WithBases(const Context& context, const ProofFilePtr& file,
                                    const std::vector<CacheFile>& listing);
/// The bytes after the head, without their checksum. Nothing if they are gone or damaged.
std::optional<std::string> ReadProofBody(const ProofFile& file);

}  // namespace lakekey::index
