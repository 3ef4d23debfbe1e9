#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "apps/stream/key_store.h"

namespace lakekey::stream {

inline constexpr Instant kNever = INT64_MIN;
/// Longer than any two event times are apart, and still safe to add to one.
inline constexpr Instant kEndless = Instant{1} << 62;

enum class RowOutcome : std::uint8_t { kNew, kDuplicate, kLate, kNullKey, kNullTime };

/// How many keys were last emitted at each time, to a precision that keeps it small.
struct Census {
  std::map<Instant, std::int64_t> keys;  ///< By time, rounded up to a multiple of `grain`.
  Instant grain = 1;
  std::int64_t expired = 0;  ///< Since the store was last swept.

  void Add(Instant time, std::int64_t count);
  void Expire(Instant cutoff);
  std::int64_t Total() const;
};

/// The rule of a stream. The watermark moves row by row, so no outcome depends on where a batch
/// ends.
struct Window {
  struct Partition {
    Instant greatest = kNever;
    std::int64_t active_ms = 0;  ///< When it last had something to read.
  };

  Instant ttl = 0;
  Instant lateness = 0;
  Instant watermark = kNever;
  /// Emitted times at or before this are forgotten.
  Instant cutoff = kNever;
  std::map<std::int32_t, Partition> partitions;

  /// Says which partitions hold the watermark back from here on, and moves it if it now can.
  void SetActive(std::set<std::int32_t> active);
  /// Moves the watermark to a time of the clock.
  void Advance(Instant to);
  /// Classifies a row against the times of its key, to which it is added if it is emitted. Then the
  /// row moves the watermark, unless it is ahead of `now`.
  RowOutcome Classify(Instant time, std::int32_t partition, Instant now, bool emits_late,
                      Times& times);

 private:
  void Follow();

  std::set<std::int32_t> active_;
  Instant least_ = kNever;  // Of the active partitions' greatest times.
};

}  // namespace lakekey::stream
