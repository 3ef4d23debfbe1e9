// Which of two events happened first. The database's log decides wherever it can. Failing that, a
// Kafka partition or a file keeps the order in which the connector sent them. A connector that
// restarts sends everything again from some point, so taking an event for the later one is undone
// by those that follow it, while taking it for the earlier one loses it. An event is therefore
// earlier only if the log says so.

#pragma once

#include <cstdint>
#include <string_view>

#include "apply/debezium/position.h"

namespace lakekey::apply::debezium {

struct Occurrence {
  Position position;
  std::string_view sequence;  ///< The table's sequence, in the ascending key encoding.
  bool is_new = false;        ///< It is of this run.
  bool is_first = false;      ///< Of Kind::kUnrecorded: its key had no event before it.
};

enum class Order : std::uint8_t {
  kEarlier,
  kLater,
  kSentLater,  ///< The log does not say that it is later, so it may be a replay.
  kUnknown,
};

/// The order of `arrived` relative to `known`, which arrived before it. For an unrecorded event,
/// `sent_ms` is when it was stored.
Order Compare(const Occurrence& arrived, const Occurrence& known);

/// Whether the database's clock has `later` after `earlier` by more than clocks are apt to be off.
bool IsLongAfter(const Position& later, const Position& earlier);

}  // namespace lakekey::apply::debezium
