#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "apps/stream/key_cache.h"
#include "base/context.h"
#include "base/packing.h"

namespace lakekey::stream {

inline constexpr const char* kStartOverHint =
    "put back the checkpoint that goes with the output, or start a new checkpoint with a new "
    "output";

/// Microseconds since 1970.
using Instant = std::int64_t;

/// The times at which a key was emitted, ascending, at eight bytes each.
using Times = std::string;
Instant LastOf(std::string_view times);

/// A stream's state store, in RocksDB: the times of its keys, and a few metadata entries. A batch's
/// changes are written as one SST file, which is ingested atomically. While the keys fit in memory,
/// lookups go to a copy of them there. After that, a filter answers for most absent keys.
class KeyStore {
 public:
  /// `prepared` is where a file whose ingestion failed would still be.
  KeyStore(const Context& context, const std::string& folder, const std::string& prepared);
  ~KeyStore();

  /// Keys are stored behind a tag and four bytes of their hash, by which they sort quickly.
  static char* PutPrefix(std::uint32_t hash, char* out);
  static std::uint32_t HashOf(std::string_view key) {
    return __builtin_bswap32(Load<std::uint32_t>(key.data() + 1));
  }
  static constexpr std::size_t kPrefixBytes = 5;

  std::optional<std::string> GetMetadata(const std::string& name) const;
  /// The metadata entries whose names start with `prefix`.
  std::map<std::string, std::string> ListMetadata(const std::string& prefix) const;
  /// Looks up `keys`, which must be prefixed and sorted. An absent key has no times.
  void Find(std::span<const std::string_view> keys, std::vector<Times>& found);
  /// Must be given each batch's changes, as Prepare is. If it returns true, Find sees them at once,
  /// and may run beside their Prepare and Ingest. Otherwise Find must wait for those.
  bool UpdateCache(std::span<const std::string_view> keys, std::span<const Times> times);

  /// Writes a durable SST file to ingest later. Keys without times are left out, and
  /// metadata without a value is deleted.
  void Prepare(const std::string& path, const std::map<std::string, std::string>& metadata,
               std::span<const std::string_view> keys, std::span<const Times> times) const;
  void Ingest(const std::string& path);

  /// Lets compactions drop the keys whose last time is at or before `cutoff`.
  void ExpireUpTo(Instant cutoff);
  /// Compacts everything now.
  void CompactAll();
  std::int64_t bytes() const;

 private:
  struct Handles;

  void Open(const std::string& prepared);
  void FindStored(std::span<const std::string_view> keys, std::span<Times> found) const;
  /// Visits the entries whose keys start with `prefix`, until `visit` returns false.
  bool Scan(std::string_view prefix,
            const std::function<bool(std::string_view, std::string_view)>& visit) const;
  void LoadCacheIfWorthwhile();
  bool LoadCopy();
  void LoadFilter();
  void FindFiltered(std::span<const std::string_view> keys, std::span<Times> found) const;
  void DropCache();
  void Check(char* error) const;
  std::int64_t Property(const char* name) const;

  int Level0Files() const;

  const Context& context_;
  std::string folder_;
  std::size_t cache_bytes_;  // For the copy of the keys or their filter, and RocksDB's blocks.
  std::unique_ptr<Handles> handles_;
  std::optional<KeyCache> cache_;
  std::size_t uncached_lookups_ = 0;
};

}  // namespace lakekey::stream
