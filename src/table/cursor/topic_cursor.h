#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "table/cursor/positions.h"

namespace lakekey::table {

/// How far a Kafka topic has been read: its id, and the next offset of each partition.
class TopicCursor {
 public:
  /// It borrows the positions.
  TopicCursor(Positions& positions, const std::string& topic)
      : positions_(positions), prefix_("kafka:" + topic + ":") {}

  std::optional<std::int64_t> Offset(std::int32_t partition) const {
    return positions_.Get(prefix_ + std::to_string(partition));
  }
  void Advance(std::int32_t partition, std::int64_t offset) {
    positions_.Set(prefix_ + std::to_string(partition), offset);
  }
  /// Whether the offsets are of the topic with this id. If they have none yet, they get it.
  bool Identify(const std::string& id) {
    if (positions_.Get(prefix_ + "id").value_or(Digest(id)) != Digest(id)) return false;
    positions_.Set(prefix_ + "id", Digest(id));
    return true;
  }
  /// Forgets what was read.
  void Restart() { positions_.EraseAll(prefix_); }

 private:
  Positions& positions_;
  std::string prefix_;
};

/// The topics that have been read.
inline std::set<std::string> TopicsIn(const Positions& positions) {
  const std::string prefix = "kafka:";
  std::set<std::string> topics;
  for (const auto& [name, value] : positions.List(prefix))
    topics.insert(name.substr(prefix.size(), name.rfind(':') - prefix.size()));
  return topics;
}

}  // namespace lakekey::table
