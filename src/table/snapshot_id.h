#pragma once

#include <cstdint>
#include <optional>

namespace lakekey::table {

/// Names one version of a table. Ids have no order, and one says nothing of the next: only a
/// Snapshot knows how versions are related.
class SnapshotId {
 public:
  SnapshotId() = default;
  explicit SnapshotId(std::int64_t number) : number_(number) {}

  bool operator==(const SnapshotId&) const = default;

  /// For reports and stored state. Never negative in the id of a version that exists.
  std::int64_t number() const { return number_; }

  /// How stored state spells the place in history right after this version. A bookmark names no
  /// version, and 0 is the place before the first.
  std::int64_t bookmark() const { return number_ + 1; }
  /// The last version before that place.
  static std::optional<SnapshotId> FromBookmark(std::int64_t bookmark) {
    return bookmark > 0 ? std::optional(SnapshotId(bookmark - 1)) : std::nullopt;
  }

 private:
  std::int64_t number_ = 0;
};

}  // namespace lakekey::table
