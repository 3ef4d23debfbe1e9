#include "iceberg/ancestry.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "iceberg/summary.h"

namespace lakekey::iceberg {

Ancestry::Ancestry(const Metadata& metadata, std::int64_t last) {
  if (last == kNoSnapshot && metadata.FindSnapshot(last) == nullptr) return;
  for (std::optional id = last; id;) {
    if (steps_.size() > metadata.snapshots.size())
      table::ThrowDamaged(metadata.file, Str("snapshot {} is its own ancestor", *id));
    steps_.push_back({*id});
    const SnapshotRecord* snapshot = metadata.FindSnapshot(*id);
    is_whole_ = snapshot != nullptr;
    id = is_whole_ ? PredecessorOf(metadata, *snapshot) : std::nullopt;
  }
  std::ranges::reverse(steps_);
  Number(metadata);
}

void Ancestry::Number(const Metadata& metadata) {
  std::int64_t last = 0;
  for (Step& step : steps_) {
    if (const SnapshotRecord* snapshot = metadata.FindSnapshot(step.id))
      last = std::max(last + 1, snapshot->sequence_number);
    step.sequence_number = last;
  }
}

std::optional<std::size_t> Ancestry::Find(std::int64_t id) const {
  for (std::size_t at = steps_.size(); at-- > 0;) {
    if (steps_[at].id == id) return at;
  }
  return std::nullopt;
}

std::optional<Ancestry> Ancestry::From(const Metadata& metadata, std::int64_t start) const {
  if (start != kNoSnapshot && metadata.FindSnapshot(start) == nullptr) return std::nullopt;
  Ancestry way(metadata, start);
  std::set<std::int64_t> theirs;
  for (const Step& step : way.steps_) theirs.insert(step.id);
  const std::size_t oldest = is_whole_ ? 0 : 1;
  std::size_t fork = start == kNoSnapshot ? oldest : steps_.size();
  for (std::size_t at = oldest; at < steps_.size(); ++at) {
    if (theirs.contains(steps_[at].id)) fork = at;
  }
  if (fork >= steps_.size()) return std::nullopt;
  for (std::size_t at = fork; at < steps_.size(); ++at)
    way.steps_.push_back({.id = steps_[at].id, .is_rollback = at == fork && start != kNoSnapshot});
  way.Number(metadata);
  return way;
}

}  // namespace lakekey::iceberg
