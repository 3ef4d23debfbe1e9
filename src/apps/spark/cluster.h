#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"

// An in-place dedup, cut into steps that a scheduler such as Spark runs on many machines. It only
// carries packets between them. A step is safe to retry, if only one run's packets are passed on.
//
//   Plan -> ShuffleKeys -> PickLosers -> CheckRule
//        [-> ShuffleTies -> PickLosers -> CheckRule] -> Stage -> Commit
//
// Each task owns a run of the table's files, and each partition a share of the keys.
namespace lakekey::cluster {

struct Job;

struct Packet {
  /// The partitions are numbered first, then the tasks, and then comes the driver.
  std::int64_t to = 0;
  std::string bytes;
};
using Packets = std::vector<Packet>;
using Inbox = std::span<const std::string_view>;

// Every step takes the job, and the packets that were addressed to the place where it runs.

/// On the driver, with a job that has only the user's options. Returns the planned job, then its
/// partitions and measured bytes as two numbers in text, and then a packet for each task.
Packets Plan(const Context& context, const Job& request, Inbox inbox);
/// In a task: reads keys and order, and sends each key's best row to its partition.
Packets ShuffleKeys(const Context& context, const Job& job, Inbox inbox);
/// In a task: the same for the whole rows that tied, to learn whether they differ.
Packets ShuffleTies(const Context& context, const Job& job, Inbox inbox);
/// In a partition: tells each task which of its rows lose or tie.
Packets PickLosers(const Context& context, const Job& job, Inbox inbox);
/// On the driver: refuses what the rule refuses. It returns a packet if ShuffleTies is needed.
Packets CheckRule(const Context& context, const Job& job, Inbox inbox);
/// In a task: writes deletion vectors, or new files, under names that no other run has.
Packets Stage(const Context& context, const Job& job, Inbox inbox);
/// On the driver: returns the report as JSON, or nothing if a concurrent commit conflicts.
Packets Commit(const Context& context, const Job& job, Inbox inbox);

}  // namespace lakekey::cluster
