// Optimistic concurrency: the conflict check, and the retry of a commit that lost a race.

#pragma once

#include <functional>
#include <span>

#include "table/committer.h"

namespace lakekey::table {

class Staging;

struct CommitResult {
  enum class Outcome : std::uint8_t {
    kCommitted,
    kNoChange,  ///< There was nothing to commit.
    kLostRace,  ///< Nothing was committed. The work must be redone on `snapshot`.
  };

  Outcome outcome = Outcome::kNoChange;
  SnapshotPtr snapshot;  ///< The version that was made, or else the latest that was seen.

  bool committed() const { return outcome == Outcome::kCommitted; }
  bool lost_race() const { return outcome == Outcome::kLostRace; }
};

/// Says whether what was staged is still right after `winners`, which led to `latest`.
using ConflictCheck =
    std::function<bool(const SnapshotPtr& latest, std::span<const Commit> winners)>;

/// See Transaction::Commit. Tells `staging` to keep its files if they may be in the table.
CommitResult CommitProposal(Committer& committer, SnapshotPtr base, const Proposal& proposal,
                            const ConflictCheck& check, Staging& staging);

/// Calls `attempt` on `snapshot`, which may be null for a table yet to be made, and again on the
/// newer one for as long as it loses the race. Throws kConflict after too many losses.
CommitResult RetryOnLostRace(const Context& context, SnapshotPtr snapshot,
                             const std::function<CommitResult(const SnapshotPtr&)>& attempt);

}  // namespace lakekey::table
