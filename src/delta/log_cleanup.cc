#include "delta/log_cleanup.h"

#include <algorithm>
#include <set>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "delta/checkpoint.h"
#include "delta/protocol.h"
#include "storage/remote.h"
#include "table/cursor/progress.h"

namespace lakekey::delta {
namespace {

constexpr std::int64_t kOneHourMs = 3'600'000;
constexpr std::int64_t kOneDayMs = 24 * kOneHourMs;
// However short the retention, others may be reading so many recent commits.
constexpr Version kCommitsInUse = 20;
// About a page of a listing, and what a commit may be held up for in an object store.
constexpr Version kManyCommits = 1000;
constexpr std::size_t kNumberLength = 20;

std::optional<Version> VersionInName(const storage::Entry& entry) {
  if (entry.is_folder || entry.name.size() <= kNumberLength || entry.name[kNumberLength] != '.')
    return std::nullopt;
  return ParseInteger(std::string_view(entry.name).substr(0, kNumberLength));
}

Version ProtectedBefore(const Definition& table) {
  return Supports(table.protocol(), "checkpointProtection")
             ? table.Number("delta.requireCheckpointProtectionBeforeVersion", 0)
             : 0;
}

// The newest checkpoint from which every version within the retention can be read.
std::optional<Version> FindFirstKept(const Snapshot& snapshot, const LogListing& listing,
                                     std::int64_t cutoff_ms) {
  const Version protected_before = ProtectedBefore(AsDelta(*snapshot.definition()));
  const bool is_remote = storage::IsRemote(snapshot.path());
  const std::int64_t recent_ms = NowMs() - kOneHourMs;
  std::optional<Version> first_kept;
  for (const auto& [version, stored_ms] : listing.commits) {
    if (stored_ms > cutoff_ms || version > snapshot.number() ||
        (stored_ms > recent_ms && version > snapshot.number() - kCommitsInUse) ||
        (is_remote && first_kept && version > listing.commits.begin()->first + kManyCommits))
      break;
    // Protected history goes all at once, or not at all.
    if (version >= protected_before && listing.checkpoints.contains(version)) first_kept = version;
  }
  return first_kept;
}

// Commits go first and the oldest first, so that a log which is half cleaned is whole.
void DeleteBefore(const Context& context, const std::string& table, Version first_kept) {
  storage::Storage& storage = storage::For(table);
  std::vector<std::string> others;
  for (const storage::Entry& entry : storage.List(storage::JoinPath(table, kLogFolder), "")) {
    const auto version = VersionInName(entry);
    if (!version || *version > first_kept) continue;
    const std::string_view rest = std::string_view(entry.name).substr(kNumberLength);
    const bool is_earlier = *version < first_kept;
    if (is_earlier && rest == ".json") {
      context.CheckCancelled();
      storage.Delete(LogPath(table, entry.name));
    } else if (rest.ends_with(".compacted.json") ||
               (is_earlier && (rest == ".crc" || rest.starts_with(".checkpoint.")))) {
      others.push_back(entry.name);
    } else {
      continue;
    }
    // Hadoop keeps a checksum beside each local file.
    if (!storage::IsRemote(table)) others.push_back(Str(".{}.crc", entry.name));
  }
  for (const storage::Entry& entry : storage.List(LogPath(table, "_staged_commits"), "")) {
    if (const auto version = VersionInName(entry); version && *version <= first_kept)
      others.push_back("_staged_commits/" + entry.name);
  }
  storage::ParallelRequests(context, table, others.size(),
                            [&](std::size_t i) { storage.Delete(LogPath(table, others[i])); });
}

// A younger sidecar may be of a checkpoint that is still being written.
void DeleteSidecars(const Context& context, const std::string& table, std::int64_t before_ms) {
  storage::Storage& storage = storage::For(table);
  const std::string folder = LogPath(table, kSidecarFolder);
  std::set<std::string> unused;
  for (const storage::Entry& entry : storage.List(folder, "")) {
    if (!entry.is_folder && !entry.name.starts_with('.') &&
        entry.modified_ms < std::min(before_ms, NowMs() - kOneDayMs))
      unused.insert(entry.name);
  }
  if (unused.empty()) return;
  std::vector<storage::Entry> checkpoints = storage.List(storage::JoinPath(table, kLogFolder), "");
  // One in several parts has no sidecars.
  std::erase_if(checkpoints, [](const storage::Entry& entry) {
    return !VersionInName(entry) || !Contains(entry.name, ".checkpoint.") ||
           std::ranges::count(entry.name, '.') > 3;
  });
  for (const storage::Entry& entry : checkpoints) {
    context.CheckCancelled();
    const CheckpointReader checkpoint(table, *VersionInName(entry), {LogPath(table, entry.name)});
    for (const Sidecar& sidecar : checkpoint.state().sidecars) {
      const std::string path = ResolvePath(folder, sidecar.path);
      unused.erase(path.substr(path.rfind('/') + 1));
    }
    // Every checkpoint must be read, which waits until there is enough to gain.
    if (unused.empty() ||
        (&entry == &checkpoints.front() && unused.size() * 8 < checkpoints.size()))
      return;
  }
  for (const std::string& name : unused) storage.Delete(storage::JoinPath(folder, name));
}

}  // namespace

void CleanLog(const Context& context, const Snapshot& snapshot, std::int64_t ordinal) {
  const Definition& table = AsDelta(*snapshot.definition());
  if (!table.Flag("delta.enableExpiredLogCleanup", true) ||
      !table.Allows(table::Maintenance::kHistoryCleanup))
    return;
  const std::int64_t cutoff_ms = NowMs() - table.LogRetentionMs();
  // These two looks spare most checkpoints the listing of a long log.
  const auto first = storage::For(table.path()).Stat(CommitPath(table.path(), 0));
  if (first && first->modified_ms > cutoff_ms) return;
  constexpr std::int64_t kCheckpointsPerListing = 10;
  if (ordinal % kCheckpointsPerListing != 0 && snapshot.number() > kManyCommits) {
    const auto earlier =
        storage::For(table.path()).Stat(CommitPath(table.path(), snapshot.number() - kManyCommits));
    if (earlier && earlier->modified_ms > cutoff_ms) return;
  }

  const LogListing listing = table.log()->List();
  const std::optional<Version> first_kept = FindFirstKept(snapshot, listing, cutoff_ms);
  if (!first_kept ||
      (listing.commits.begin()->first == first_kept &&
       listing.checkpoints.begin()->first == first_kept) ||
      !table::MayCleanBefore(snapshot.shared_from_this(), table::SnapshotId(*first_kept)))
    return;
  DeleteBefore(context, table.path(), *first_kept);
  if (Supports(table.protocol(), "v2Checkpoint"))
    DeleteSidecars(context, table.path(), listing.commits.at(*first_kept));
}

table::CommitOutcome ConfirmPut(const Snapshot* base, const table::Committed& committed,
                                const std::string& transaction_id) {
  // No writer stands still for a day.
  if (base == nullptr || base->definition()->HistoryRetentionMs() >= kOneDayMs) return committed;
  const Log& log = *base->log();
  const Version version = base->number() + 1;
  const std::string path = CommitPath(log.table(), version);
  std::string reason = "the log has been cleaned up past it";
  try {
    // Commits are deleted in order, and only before the checkpoint that the hint names.
    if (log.Has(version - 1) || log.CheckpointHint() <= version) return committed;
    const bool has_next = log.Has(version + 1);
    if (!has_next && log.Has(version)) {
      storage::For(path).Delete(path);
      return table::LostRace();
    }
  } catch (const std::exception& error) {
    reason = error.what();
  }
  return table::InDoubt{
      committed,
      Error(ErrorKind::kInDoubt, Str("the commit {} is in doubt: {}", path, reason),
            Str("it landed if the table has its rows; its txnId is {}", transaction_id))};
}

}  // namespace lakekey::delta
