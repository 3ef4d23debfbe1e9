#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "apps/stream/key_store.h"

namespace lakekey::stream {

inline constexpr Instant kNever = INT64_MIN;
/// Longer than any two event times are apart, and still safe to add to one.
inline constexpr Instant kEndless = Instant{1} << 62;

enum class RowOutcome : std::uint8_t { kNew, kDuplicate, kLate, kNullKey, kNullTime, kClash };

/// A histogram of keys by the time of their last emission, coarsened as needed to stay small.
struct KeyHistogram {
  std::map<Instant, std::int64_t> keys;  ///< By time, rounded up to a multiple of `bucket_width`.
  Instant bucket_width = 1;
  std::int64_t expired = 0;  ///< Keys expired since the last full compaction.

  Instant BucketOf(Instant time) const { return (time + bucket_width - 1) & -bucket_width; }
  /// Returns the bucket's count, or null if that or any other bucket has gone.
  std::int64_t* Add(Instant time, std::int64_t count);
  void Expire(Instant cutoff);
  std::int64_t Total() const;
};

/// The deduplication window and its watermark. The watermark advances row by row, so no outcome
/// depends on where a batch ends.
struct Window {
  struct Partition {
    Instant greatest = kNever;
    std::int64_t active_ms = 0;  ///< When it last had something to read.
  };

  /// A row so far ahead of its partition that it moves the watermark only once the next confirms
  /// it.
  struct Outlier {
    Instant time = kNever;
    std::string key;
  };
  struct Event {
    std::string_view key;
    Instant time = kNever;
    std::int32_t partition = 0;
  };

  Instant ttl = 0;
  Instant lateness = 0;
  Instant watermark = kNever;
  /// Emitted times at or before this are forgotten.
  Instant cutoff = kNever;
  std::map<std::int32_t, Partition> partitions;
  std::map<std::int32_t, Outlier> outliers;  ///< By partition.

  /// Sets the non-idle partitions, which hold the watermark back, and advances it if it can. Each
  /// comes with whether it has rows in this batch or still to read.
  void SetActive(std::map<std::int32_t, bool> active);
  /// Advances the watermark to `to`, and the expiry cutoff with it.
  void Advance(Instant to);
  /// Classifies a row against the times of its key, to which it is added if it is emitted. Then the
  /// row moves the watermark, unless it is ahead of `now` or an outlier.
  RowOutcome Classify(const Event& event, Instant now, bool emits_late, Times& times);

 private:
  bool IsFarAhead(Instant time, Instant greatest) const;
  /// The greatest time of the event's partition, once the event is taken into account.
  Instant GreatestWith(const Event& event, RowOutcome outcome, Instant greatest);
  void UpdateWatermark();

  std::map<std::int32_t, bool> active_;
  Instant slowest_ = kNever;  // The minimum of the active partitions' greatest times.
};

}  // namespace lakekey::stream
