#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "apply/debezium/order.h"
#include "keys/encoding.h"
#include "lakekey/error.h"
#include "types/arrow_fwd.h"

namespace lakekey::apply::debezium {

/// How one run orders Debezium's events.
struct Ordering {
  /// If not, the table's sequence orders all events but tombstones.
  bool follows_log = false;
  /// Of two events that cannot be compared, the later to arrive is the later.
  bool trusts_arrival = false;
  /// The table's sequence, by which an unrecorded event is known.
  std::vector<std::string> sequence_by;
  /// The latest truncate, and whether it is of this run.
  std::optional<Occurrence> truncate;
  /// The encoded sequence of a truncate that was stored without its position.
  std::string truncated_below;

  /// Compare, under `trusts_arrival`.
  Order Decide(const Occurrence& arrived, const Occurrence& known) const;
  /// Whether the latest truncate removes an event. Nothing if their order is unknown.
  std::optional<bool> Truncates(const Occurrence& event) const;
  /// The error for an event at `place` that cannot be ordered against `other`.
  Error Unordered(const std::string& place, std::string_view other) const;
};

/// The events of a batch that has the hidden state's columns, as occurrences.
class Occurrences {
 public:
  /// The events from `first_new` on are of this run.
  Occurrences(const Ordering& ordering, const BatchPtr& events, std::int64_t first_new);

  Occurrence operator[](std::int32_t event) const;
  /// Orders the stored events of one sequence.
  std::int64_t ArrivalOf(std::int32_t event) const;
  std::string_view SequenceOf(std::int32_t event) const { return sequences_[event]; }

 private:
  Position Unrecorded(std::int32_t event) const;

  std::int64_t first_new_;
  std::vector<ArrayPtr> sequence_;
  keys::EncodedRows sequences_;
  std::optional<Log> log_;  // Of the sequence, if that is a default one.
  ArrayPtr positions_;
  ArrayPtr arrivals_;
  ArrayPtr seen_;
  ArrayPtr deleted_;
};

/// Puts the events of one key at a time in the order in which they happened.
class Timeline {
 public:
  struct Entry : Occurrence {
    std::int32_t event = 0;
  };
  /// Names the source's record for a new event.
  using PlaceOf = std::function<std::string(std::int32_t event)>;

  /// `events` has the hidden state's columns. It borrows the ordering.
  Timeline(const Ordering& ordering, BatchPtr events, std::int64_t first_new, PlaceOf place_of);

  /// `group` has a key's stored events, and then its new ones in their order of arrival. The result
  /// lacks replays and what a truncate removes, and lasts until the next call.
  std::span<const Entry> Arrange(std::span<const std::int32_t> group);

  /// Of all calls: the stored events that a truncate removes, and the new ones that were left out.
  std::vector<std::int32_t>& truncated() { return truncated_; }
  std::int64_t repeated() const { return repeated_; }
  std::int64_t stale() const { return stale_; }

 private:
  Order OrderOf(const Entry& arrived, const Entry& known) const;
  bool IsTruncated(const Entry& entry) const;
  bool Repeats(const Entry& arrived, const Entry& known) const;
  bool RepeatsAny(const Entry& arrived);
  void Insert(const Entry& arrived, std::span<const std::int32_t> following);

  const Ordering& ordering_;
  BatchPtr events_;
  Occurrences occurrences_;
  PlaceOf place_of_;
  std::vector<Entry> entries_;
  // Of the entries, since the last tombstone. It is filled only once a replay is suspected.
  std::optional<std::unordered_set<std::uint64_t>> fingerprints_;
  std::vector<std::int32_t> truncated_;
  std::int64_t repeated_ = 0;
  std::int64_t stale_ = 0;
};

}  // namespace lakekey::apply::debezium
