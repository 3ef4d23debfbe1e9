#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "iceberg/metadata.h"

namespace lakekey::iceberg {

/// The snapshots that led to one, the oldest first, as far back as the metadata shows.
class Ancestry {
 public:
  struct Step {
    std::int64_t id = 0;
    /// The snapshot's own, unless that would not rise: in format version 1, or after a rollback.
    std::int64_t sequence_number = 0;
    bool is_rollback = false;  ///< The table went back to this snapshot, which it had had before.
  };

  Ancestry() = default;
  /// It has no steps for kNoSnapshot.
  Ancestry(const Metadata& metadata, std::int64_t last);

  const std::vector<Step>& steps() const { return steps_; }
  /// Otherwise the first step is a snapshot that has expired.
  bool is_whole() const { return is_whole_; }
  /// The last step with that id.
  std::optional<std::size_t> Find(std::int64_t id) const;

  /// The way here from a snapshot that is no ancestor: back to the latest that the two share, and
  /// on from there. From kNoSnapshot it is a single step to the oldest. Nothing if there is none.
  std::optional<Ancestry> From(const Metadata& metadata, std::int64_t start) const;

 private:
  void Number(const Metadata& metadata);

  std::vector<Step> steps_;
  bool is_whole_ = true;
};

}  // namespace lakekey::iceberg
