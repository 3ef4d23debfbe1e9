#include "apply/debezium/timeline.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <ranges>

#include "apply/cdc/state.h"
#include "apply/debezium/columns.h"
#include "apply/debezium/source_info.h"
#include "base/error.h"
#include "base/text.h"
#include "types/convert.h"

namespace lakekey::apply::debezium {
namespace {

std::int64_t NumberAt(const ArrayPtr& numbers, std::int32_t row) {
  return numbers->IsNull(row) ? 0 : static_cast<const arrow::Int64Array&>(*numbers).Value(row);
}

std::string_view BytesAt(const ArrayPtr& values, std::int32_t row) {
  return values->IsNull(row) ? "" : static_cast<const arrow::BinaryArray&>(*values).GetView(row);
}

}  // namespace

Order Ordering::Decide(const Occurrence& arrived, const Occurrence& known) const {
  const Order order = Compare(arrived, known);
  return order == Order::kUnknown && trusts_arrival ? Order::kSentLater : order;
}

std::optional<bool> Ordering::Truncates(const Occurrence& event) const {
  const Position& position = event.position;
  if (position.kind == Kind::kTombstone) return false;
  Order order = Order::kLater;
  if (!truncate) {
    if (!event.is_new || event.sequence >= truncated_below) return false;
    // A lower sequence is an earlier one, unless it is of another binlog file.
    Occurrence bound{{.log = Log::kBinlog, .kind = Kind::kUnrecorded}};
    if (position.log != Log::kBinlog ||
        !ReadBinlogName(keys::DecodeText(truncated_below), bound.position)) {
      return true;
    }
    bound.position.place[binlog::kOffset] = UINT64_MAX;
    order = Decide(event, bound);
  } else if (event.is_new || truncate->is_new) {
    const Position& other = truncate->position;
    const bool arrived_first =
        truncate->is_new &&
        (!event.is_new || (position.channel == other.channel ? position.offset < other.offset
                                                             : IsLongAfter(other, position)));
    order = arrived_first ? Decide(*truncate, event) : Decide(event, *truncate);
    if (arrived_first && order != Order::kUnknown) return order != Order::kEarlier;
  }
  return order == Order::kUnknown ? std::nullopt : std::optional(order == Order::kEarlier);
}

Error Ordering::Unordered(const std::string& place, std::string_view other) const {
  return {ErrorKind::kConflict,
          Str("{}: nothing says whether this event happened before or after {}: their log "
              "positions cannot be compared, and they are not in one partition or file",
              place, other),
          Msg("if files and runs come in the order of their changes, add `--in-order`; if the "
              "sequence alone orders these events, add `--sequence-by {}`",
              Join(sequence_by, ","))};
}

Occurrences::Occurrences(const Ordering& ordering, const BatchPtr& events, std::int64_t first_new)
    : first_new_(first_new),
      sequence_(ColumnsNamed(*events, SequenceColumns(*events->schema()))),
      sequences_(sequence_, events->num_rows()),
      positions_(events->GetColumnByName(kPositionColumn)),
      arrivals_(events->GetColumnByName(kArrivalColumn)),
      seen_(events->GetColumnByName(kSeenColumn)),
      deleted_(events->GetColumnByName(kDeletedColumn)) {
  if (!ordering.follows_log || positions_->null_count() == 0) return;
  for (const Log log : {Log::kOther, Log::kPostgres, Log::kBinlog}) {
    if (DefaultSequence(log) == ordering.sequence_by) log_ = log;
  }
  for (ArrayPtr& part : sequence_ | std::views::drop(log_ == Log::kBinlog ? 1 : 0))
    part = types::Convert(part, arrow::int64());
}

// The migration of an event that was stored without a position: its sequence gives a part of one.
Position Occurrences::Unrecorded(std::int32_t event) const {
  Position position{.log = log_.value_or(Log::kOther),
                    .kind = Kind::kUnrecorded,
                    .is_delete = static_cast<const arrow::BooleanArray&>(*deleted_).Value(event),
                    .sent_ms = NumberAt(seen_, event)};
  if (log_ == Log::kPostgres) position.place[postgres::kLsn] = NumberAt(sequence_[0], event);
  if (log_ == Log::kOther) position.changed_ms = NumberAt(sequence_[0], event);
  if (log_ == Log::kBinlog) {
    position.place[binlog::kOffset] = NumberAt(sequence_[1], event);
    position.place[binlog::kRow] = NumberAt(sequence_[2], event);
    ReadBinlogName(BytesAt(sequence_[0], event), position);
  }
  // Every event follows an adopted row, which has no sequence.
  if (sequence_[0]->IsNull(event)) position = {.kind = Kind::kUnrecorded, .changed_ms = -1};
  return position;
}

Occurrence Occurrences::operator[](std::int32_t event) const {
  const std::string_view packed = BytesAt(positions_, event);
  return {.position = packed.empty() ? Unrecorded(event) : ReadPosition(packed),
          .sequence = sequences_[event],
          .is_new = event >= first_new_,
          .is_first = ArrivalOf(event) == 1};
}

std::int64_t Occurrences::ArrivalOf(std::int32_t event) const { return NumberAt(arrivals_, event); }

Timeline::Timeline(const Ordering& ordering, BatchPtr events, std::int64_t first_new,
                   PlaceOf place_of)
    : ordering_(ordering),
      events_(std::move(events)),
      occurrences_(ordering, events_, first_new),
      place_of_(std::move(place_of)) {}

Order Timeline::OrderOf(const Entry& arrived, const Entry& known) const {
  if (ordering_.follows_log || arrived.position.kind == Kind::kTombstone ||
      known.position.kind == Kind::kTombstone) {
    return ordering_.Decide(arrived, known);
  }
  return arrived.sequence < known.sequence ? Order::kEarlier : Order::kLater;
}

bool Timeline::IsTruncated(const Entry& entry) const {
  if (!ordering_.follows_log) return false;
  const auto truncates = ordering_.Truncates(entry);
  if (!truncates) throw ordering_.Unordered(place_of_(entry.event), "a truncate");
  return *truncates;
}

bool Timeline::Repeats(const Entry& arrived, const Entry& known) const {
  if (!ordering_.follows_log) return false;
  if (known.position.kind != Kind::kUnrecorded) {
    return arrived.position.after == known.position.after &&
           arrived.position.Fingerprint() == known.position.Fingerprint();
  }
  if (arrived.sequence != known.sequence || arrived.position.is_delete != known.position.is_delete)
    return false;
  for (int i = 0; i < events_->num_columns() && !known.position.is_delete; ++i) {
    const ArrayPtr column = events_->column(i);
    if (!events_->column_name(i).starts_with("_lakekey_") &&
        !column->RangeEquals(arrived.event, arrived.event + 1, known.event, column)) {
      return false;
    }
  }
  return true;
}

bool Timeline::RepeatsAny(const Entry& arrived) {
  // Without a log, equal events in one partition or file may be distinct changes.
  const Position& position = arrived.position;
  if (!ordering_.follows_log ||
      (position.log == Log::kOther && position.channel == entries_.back().position.channel)) {
    return false;
  }
  if (!fingerprints_) {
    fingerprints_.emplace();
    for (const Entry& entry : entries_ | std::views::reverse) {
      if (entry.position.kind == Kind::kTombstone) break;
      fingerprints_->insert(entry.position.Fingerprint());
    }
  }
  return fingerprints_->contains(position.Fingerprint());
}

void Timeline::Insert(const Entry& arrived, std::span<const std::int32_t> following) {
  const bool is_tombstone = arrived.position.kind == Kind::kTombstone;
  if (is_tombstone ? entries_.empty() || entries_.back().position.is_delete
                   : !entries_.empty() && Repeats(arrived, entries_.back())) {
    ++repeated_;
    return;
  }
  const Order order = entries_.empty() ? Order::kLater : OrderOf(arrived, entries_.back());
  if (order != Order::kLater && !is_tombstone && RepeatsAny(arrived)) {
    ++stale_;
    return;
  }
  if (order == Order::kUnknown) {
    // A file that goes on to repeat the key's latest event is a replay up to there.
    const auto repeats_latest = [&](std::int32_t event) {
      const Entry later{occurrences_[event], event};
      return later.position.channel == arrived.position.channel && Repeats(later, entries_.back());
    };
    if (is_tombstone || std::ranges::none_of(following, repeats_latest))
      throw ordering_.Unordered(place_of_(arrived.event), "another event of its key");
    ++stale_;
    return;
  }
  const auto precedes = [&](const Entry& known) {
    return OrderOf(arrived, known) != Order::kEarlier;
  };
  entries_.insert(order == Order::kEarlier
                      ? std::partition_point(entries_.begin(), entries_.end() - 1, precedes)
                      : entries_.end(),
                  arrived);
  if (is_tombstone) fingerprints_.reset();
  if (fingerprints_) fingerprints_->insert(arrived.position.Fingerprint());
}

std::span<const Timeline::Entry> Timeline::Arrange(std::span<const std::int32_t> group) {
  entries_.clear();
  fingerprints_.reset();
  bool is_sorted = false;
  const auto sort_stored = [&] {
    if (std::exchange(is_sorted, true) || entries_.size() < 2) return;
    std::ranges::sort(entries_, {}, [&](const Entry& entry) {
      return std::pair(entry.sequence, occurrences_.ArrivalOf(entry.event));
    });
  };
  for (std::size_t i = 0; i < group.size(); ++i) {
    const Entry entry{occurrences_[group[i]], group[i]};
    if (!entry.is_new) {
      IsTruncated(entry) ? truncated_.push_back(entry.event) : entries_.push_back(entry);
    } else if (IsTruncated(entry)) {
      ++stale_;
    } else {
      sort_stored();
      Insert(entry, group.subspan(i + 1));
    }
  }
  sort_stored();
  return entries_;
}

}  // namespace lakekey::apply::debezium
