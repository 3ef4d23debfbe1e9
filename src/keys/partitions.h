#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "base/memory.h"
#include "storage/spill_file.h"

namespace lakekey::keys {

/// Hash partitioning by the top bits (radix partitioning). Equal keys share a partition, so each is
/// processed alone, in the CPU cache. Pages beyond half of the memory limit spill to disk.
class Partitions {
 public:
  /// Appends records for one thread, without a lock.
  class Writer {
   public:
    /// Returns space for a record, which the caller must fill before the next Append.
    char* Append(std::uint64_t hash, std::size_t bytes) {
      const std::size_t partition = hash >> 1 >> shift_;
      Cursor& cursor = cursors_[partition];
      if (bytes > static_cast<std::size_t>(cursor.end - cursor.next)) [[unlikely]] {
        NextPage(partition, bytes);
      }
      char* record = cursor.next;
      cursor.next += bytes;
      __builtin_prefetch(cursor.next + 64, 1);
      return record;
    }

   private:
    friend class Partitions;

    struct Cursor {
      char* next = nullptr;
      char* end = nullptr;
    };
    struct Page {
      const char* data = nullptr;  ///< Null if spilled.
      std::int64_t offset = 0;
      std::size_t size = 0;
    };
    struct Pages {
      std::vector<Page> full;
      char* open = nullptr;
      char* pooled = nullptr;  ///< The latest page from the pool.
    };

    void NextPage(std::size_t partition, std::size_t bytes);
    void SpillOversized();

    Partitions* owner_ = nullptr;
    int shift_ = 0;
    std::vector<Cursor> cursors_;
    std::vector<Pages> pages_;
    // A record larger than a page is buffered here, and spills when the next such record arrives.
    std::string oversized_;
    std::size_t oversized_partition_ = SIZE_MAX;
  };

  /// `expected_bytes` is an estimate, used only to choose the number of partitions.
  Partitions(const Context& context, std::int64_t expected_bytes);

  int bits() const { return bits_; }
  std::size_t count() const { return std::size_t{1} << bits_; }
  Writer& writer(std::size_t worker) { return writers_[worker]; }
  /// The memory that one thread may use to resolve a partition.
  std::size_t worker_bytes() const { return worker_bytes_; }

  /// Call Bytes and ForEachPage only after all writing is done. A page holds whole records.
  std::size_t Bytes(std::size_t partition) const;
  void ForEachPage(std::size_t partition, const std::function<void(std::string_view)>& visit) const;

 private:
  char* NewPage(bool required);
  std::int64_t Spill(std::string_view bytes);

  const Context& context_;
  int bits_ = 0;
  std::size_t page_bytes_ = 0;
  std::size_t pool_bytes_ = 0;
  std::size_t worker_bytes_ = 0;
  std::vector<Writer> writers_;

  std::mutex mutex_;
  std::vector<MappedMemory> slabs_;
  std::size_t slab_used_ = 0;
  std::size_t pool_used_ = 0;
  std::unique_ptr<storage::SpillFile> spill_;
};

/// A sub-partition: the records whose hash ends in the low `bits` bits of `value`.
struct HashRange {
  int bits = 0;
  std::uint64_t value = 0;

  bool Contains(std::uint64_t hash) const { return (hash & ((1ULL << bits) - 1)) == value; }
};

/// Recursive partitioning: calls `resolve` on the range, and then on each half if it returns false
/// because the distinct keys do not fit in memory. When `last` is true, `resolve` must succeed.
void SplitUntilItFits(const std::function<bool(HashRange range, bool last)>& resolve,
                      HashRange range = {});

}  // namespace lakekey::keys
