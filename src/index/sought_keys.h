#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/context.h"
#include "index/run.h"
#include "storage/spill_file.h"

namespace lakekey::index {

/// The keys of a lookup. Past an eighth of the memory limit they spill, in ranges of their hashes.
class SoughtKeys {
 public:
  /// At most `count` keys will be added.
  SoughtKeys(const Context& context, std::int64_t count);

  /// Threads may call this at once.
  void Add(std::span<const SoughtKey> keys);
  /// Gives up the keys, a range at a time and ascending by hash, for as long as `visit` is true.
  bool Drain(const std::function<bool(std::span<const SoughtKey>)>& visit);

 private:
  struct Range {
    std::vector<SoughtKey> held;
    std::vector<storage::ByteRange> spilled;
  };

  std::size_t capacity_;  // In keys.
  int bits_ = 0;
  std::vector<Range> ranges_;
  std::optional<storage::SpillFile> spill_;
  std::mutex mutex_;
};

}  // namespace lakekey::index
