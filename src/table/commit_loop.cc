#include "table/commit_loop.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <thread>
#include <unordered_set>

#include "base/error.h"
#include "table/staging.h"

namespace lakekey::table {
namespace {

// Waits for a random time that grows with the losses, so that rivals fall out of step.
void BackOff(const Context& context, int losses, const std::string& table) {
  constexpr int kMaxAttempts = 100;
  if (losses >= kMaxAttempts) {
    throw Error(ErrorKind::kConflict,
                Str("other writers committed to {} first {} times in a row", table, losses),
                "run the command again when the table is less busy");
  }
  thread_local std::minstd_rand random(std::random_device{}());
  constexpr int kMaxDoublings = 9;
  const int longest_us = 500 << std::min(losses, kMaxDoublings);
  std::this_thread::sleep_for(
      std::chrono::microseconds(std::uniform_int_distribution(0, longest_us)(random)));
  context.CheckCancelled();
}

bool Conflicts(const Proposal& proposal, std::span<const Commit> winners) {
  std::unordered_set<std::string_view> paths;
  for (const FileChange& removed : proposal.files.removed) paths.insert(removed.file->path);
  const auto touches = [&](const FileChange& change) {
    return proposal.covers_every_file || paths.contains(change.file->path);
  };
  const auto is_ours = [&](const std::string& app_id) {
    return proposal.app_versions.contains(app_id);
  };
  return std::ranges::any_of(winners, [&](const Commit& winner) {
    // Progress that was read before a restore no longer goes with the rows.
    return winner.changes_definition || (winner.is_restore && !proposal.app_versions.empty()) ||
           std::ranges::any_of(winner.files.added, touches) ||
           std::ranges::any_of(winner.files.removed, touches) ||
           std::ranges::any_of(winner.app_ids, is_ours);
  });
}

// Only one commit can follow `base`, so once there is one, its transaction id ends the doubt.
CommitOutcome Resolve(Committer& committer, const SnapshotPtr& base, const Proposal& proposal,
                      const InDoubt& doubt) {
  try {
    const auto [latest, commits] = committer.Reload(base);
    const auto next =
        latest && (commits || !base) ? latest->Successor(VersionOf(base)) : std::nullopt;
    if (!next) return doubt;
    if (latest->ReadCommit(*next).transaction_id != proposal.transaction_id) return LostRace();
    if (!doubt.if_landed.snapshot) return doubt;
    return doubt.if_landed;
  } catch (...) {
    return doubt;
  }
}

}  // namespace

CommitResult CommitProposal(Committer& committer, SnapshotPtr base, const Proposal& proposal,
                            const ConflictCheck& check, Staging& staging) {
  const bool is_blind = proposal.operation.blind_append;
  for (int losses = 0;; BackOff(staging.context(), ++losses, proposal.definition->path())) {
    // Looking first spares a doomed attempt, and notices a table that was replaced or a history
    // whose next version was made and then cleaned up, where the attempt could succeed.
    const auto [latest, winners] = committer.Reload(base);
    if (!winners || (!winners->empty() && (Conflicts(proposal, *winners) ||
                                           !(check ? check(latest, *winners) : is_blind)))) {
      return {CommitResult::Outcome::kLostRace, latest};
    }
    base = latest;
    CommitOutcome outcome = committer.TryCommit(base, proposal);
    if (const auto* doubt = std::get_if<InDoubt>(&outcome))
      outcome = Resolve(committer, base, proposal, *doubt);
    if (std::holds_alternative<LostRace>(outcome)) continue;
    staging.Keep();
    if (const auto* doubt = std::get_if<InDoubt>(&outcome)) throw Error(doubt->error);
    staging.AddBytes(std::get<Committed>(outcome).bytes);
    return {CommitResult::Outcome::kCommitted, std::get<Committed>(outcome).snapshot};
  }
}

CommitResult RetryOnLostRace(const Context& context, SnapshotPtr snapshot,
                             const std::function<CommitResult(const SnapshotPtr&)>& attempt) {
  for (int losses = 1;; ++losses) {
    CommitResult result = attempt(snapshot);
    if (!result.lost_race()) return result;
    BackOff(context, losses, result.snapshot->path());
    snapshot = result.snapshot->Refresh();
  }
}

}  // namespace lakekey::table
