#include "table/history.h"

#include "base/error.h"
#include "base/numbers.h"

namespace lakekey::table {

std::optional<std::int64_t> ErasedThrough(const Definition& table) {
  const std::string text = table.Property(kErasedThroughProperty).value_or("");
  const std::size_t at = text.find('@');
  // A clone has the properties of its origin, and a history of its own.
  if (at == std::string::npos || text.substr(at + 1) != table.id()) return std::nullopt;
  return ParseInteger(text.substr(0, at));
}

std::string ErasureMark(const Snapshot& last) {
  return Str("{}@{}", last.sequence_number(), last.definition()->id());
}

bool IsErasedAfter(const Snapshot& table, SnapshotId version) {
  const auto erased = ErasedThrough(*table.definition());
  const auto commits = table.CountCommitsSince(version);
  return erased && commits && table.sequence_number() - *commits < *erased;
}

}  // namespace lakekey::table
