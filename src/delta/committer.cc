// The text of a commit, and committing it by put-if-absent.

#include "delta/committer.h"

#include <algorithm>
#include <exception>

#include <future>
#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "delta/checkpoint.h"
#include "delta/column_origins.h"
#include "delta/log_cleanup.h"
#include "delta/log_integrity.h"
#include "delta/spark_writers.h"
#include "storage/names.h"
#include "storage/remote.h"
#include "table/committer.h"
#include "types/text/json_object.h"

namespace lakekey::delta {
namespace {

constexpr const char* kProbeName = "_lakekey/conditional-put";

// The actions that add and remove files.
Actions ActionsOf(const table::Proposal& proposal) {
  Actions actions;
  for (const auto& [file, changes_rows] : proposal.files.added) {
    AddFilePtr added = AsDelta(file);
    if (added->data_change != changes_rows) {
      auto copy = std::make_shared<AddFile>(*added);
      copy->data_change = changes_rows;
      added = std::move(copy);
    }
    actions.adds.push_back(std::move(added));
  }
  for (const auto& [file, changes_rows] : proposal.files.removed)
    actions.removes.push_back({AsDelta(file), proposal.staged_ms, changes_rows});
  for (const table::FilePtr& file : proposal.files.change_files)
    actions.change_files.push_back(AsDelta(file));
  return actions;
}

void AddDefinition(Actions& actions, const Definition& table, const Snapshot* base) {
  const Definition* before = base != nullptr ? &AsDelta(*base->definition()) : nullptr;
  if (before == nullptr || before->protocol() != table.protocol())
    actions.protocol = table.protocol();
  if (before == nullptr || before->metadata() != table.metadata())
    actions.metadata = table.metadata();
  if (before == nullptr || before->clustering() == table.clustering()) return;
  actions.domains.push_back({kClusteringDomain, table.clustering().empty()
                                                    ? R"({"clusteringColumns":[]})"
                                                    : table.clustering()});
}

// Spark names the metrics of a merge differently.
table::Properties MetricsOf(const table::Proposal& proposal) {
  table::Properties metrics;
  for (const auto& [name, value] : proposal.operation.metrics)
    metrics[name] = std::to_string(value);
  const table::FileChanges& files = proposal.files;
  if (files.empty()) return metrics;
  std::int64_t bytes = 0;
  for (const table::FileChange& added : files.added)
    bytes += AsDelta(*added.file).deletion_vector ? 0 : added.file->size;
  const auto add = [&](const char* name, const char* in_merge, std::int64_t value) {
    metrics.emplace(proposal.operation.name == "MERGE" ? in_merge : name, std::to_string(value));
  };
  add("numAddedFiles", "numTargetFilesAdded", std::ssize(files.added) - proposal.deletion_vectors);
  add("numRemovedFiles", "numTargetFilesRemoved",
      std::ssize(files.removed) - proposal.deletion_vectors);
  add("numAddedBytes", "numTargetBytesAdded", bytes);
  add("numDeletionVectorsAdded", "numTargetDeletionVectorsAdded", proposal.deletion_vectors);
  add("numAddedChangeFiles", "numTargetChangeFilesAdded", std::ssize(files.change_files));
  return metrics;
}

CommitInfo InfoOf(const Context& context, const table::Proposal& proposal) {
  CommitInfo info{.id = proposal.transaction_id,
                  .operation = proposal.operation.name,
                  .engine = table::kWriterName,
                  .blind_append = proposal.operation.blind_append,
                  .parameters = proposal.operation.parameters,
                  .metrics = MetricsOf(proposal)};
  if (proposal.read_version) info.read_version = proposal.read_version->number();
  if (proposal.definition->TracksRows())
    info.tags["delta.rowTracking.preserved"] = proposal.lost_row_ids ? "false" : "true";
  if (GuardsAgainstSpark(context, proposal.definition->path()) &&
      !AsDelta(*proposal.definition).log()->IsCatalogManaged())
    info.tags[kNoSparkTag] = "true";
  return info;
}

void AssignRowIds(Actions& actions, const Definition& table, const Snapshot* latest,
                  Version version) {
  std::int64_t old_mark = -1;
  if (latest != nullptr && latest->domains().contains(kRowTrackingDomain)) {
    std::optional<std::int64_t> mark;
    for (const types::JsonMember& member :
         types::JsonMembers(latest->domains().at(kRowTrackingDomain))) {
      if (member.name == "rowIdHighWaterMark") mark = ParseInteger(member.text);
    }
    if (!mark) table::ThrowDamaged(LogPath(table.path(), ""), "the highest row id is not recorded");
    old_mark = *mark;
  }
  std::int64_t mark = old_mark;
  for (AddFilePtr& file : actions.adds) {
    if (file->base_row_id && file->default_row_commit_version) continue;
    auto numbered = std::make_shared<AddFile>(*file);
    if (!numbered->default_row_commit_version) numbered->default_row_commit_version = version;
    if (!numbered->base_row_id) {
      const std::int64_t before = mark;
      if (__builtin_add_overflow(before, std::max<std::int64_t>(file->CountRows(table.path()), 1),
                                 &mark)) {
        table::ThrowDamaged(LogPath(table.path(), ""), "its row ids are used up");
      }
      numbered->base_row_id = before + 1;
    }
    file = numbered;
  }
  if (mark != old_mark) {
    actions.domains.push_back({kRowTrackingDomain, Str("{{\"rowIdHighWaterMark\":{}}}", mark)});
  }
}

// The text of the commit as the version after `latest`.
std::string Finalize(const Context& context, const table::Proposal& proposal,
                     const Snapshot* latest, Version version) {
  const Definition& table = AsDelta(*proposal.definition);
  Actions actions = ActionsOf(proposal);
  AddDefinition(actions, table, latest);
  actions.info = InfoOf(context, proposal);
  // With this, a commit of Spark's that generates no identity need not fail.
  if (latest != nullptr && actions.metadata &&
      OnlyAdvancesIdentities(AsDelta(*latest->definition()).metadata(), *actions.metadata))
    actions.info->tags["delta.identity.schemaUpdate"] = "true";
  // Under delta.setTransactionRetentionDuration, engines drop a txn action whose lastUpdated is
  // old, and Spark one that has none. Progress must not expire, so it is dated at the end of time.
  constexpr std::int64_t kEndOfYear9999Ms = 253'402'300'799'999;
  for (const auto& [app_id, reached] : proposal.app_versions)
    actions.app_versions.push_back({app_id, reached, reached < 0 ? NowMs() : kEndOfYear9999Ms});
  std::int64_t now = NowMs();
  if (table.HasInCommitTimestamps()) {
    if (latest != nullptr && AsDelta(*latest->definition()).HasInCommitTimestamps()) {
      const auto previous = latest->time_ms();
      if (!previous) {
        table::ThrowDamaged(CommitPath(table.path(), version - 1), "it has no inCommitTimestamp");
      }
      now = std::max(now - 1, std::min(*previous, std::int64_t{1} << 62)) + 1;
    } else if (latest != nullptr) {
      const auto previous = storage::For(table.path()).Stat(CommitPath(table.path(), version - 1));
      if (previous) now = std::max(now, previous->modified_ms + 1);
      actions.metadata = table.metadata();
      actions.metadata->properties[std::string(kTimestampsSinceVersion)] = std::to_string(version);
      actions.metadata->properties[std::string(kTimestampsSinceTime)] = std::to_string(now);
    }
    actions.info->in_commit_timestamp_ms = now;
  }
  actions.info->timestamp_ms = now;
  if (table.AssignsRowIds()) AssignRowIds(actions, table, latest, version);
  RecordActionCount(actions);
  return FormatCommit(actions);
}

// Puts the text of a commit, which holds the transaction's id, so that no rival's equals it.
table::CommitOutcome PutCommit(const std::string& path, const std::string& text,
                               const std::string& id, const table::Committed& committed) {
  storage::Storage& storage = storage::For(path);
  const bool is_remote = storage::InObjectStore(path);
  std::exception_ptr failure;
  std::string reason;
  try {
    if (storage.PutIfAbsent(path, text)) return committed;
  } catch (const Error& error) {
    if (is_remote && error.kind() != ErrorKind::kInDoubt) throw;
    failure = std::current_exception();
    reason = error.what();
  } catch (...) {
    failure = std::current_exception();
  }
  // On a disk, a put that fails after its file has appeared has not made that durable. Another
  // fsync would prove nothing.
  const bool is_durable_if_there = is_remote || !failure;
  // Even a refusal is read back: a store's client may have repeated a request that had landed.
  try {
    if (storage.ReadAll(path) != text) return table::LostRace();
    if (is_durable_if_there) return committed;
    reason = "it is visible, but may not survive a power cut: " + reason;
  } catch (const Error& error) {
    // A request to a remote store can land after it has failed. A system call cannot.
    if (!is_durable_if_there && error.kind() == ErrorKind::kNotFound)
      std::rethrow_exception(failure);
    reason = error.what();
  } catch (const std::exception& error) {
    reason = error.what();
  }
  return table::InDoubt{
      is_durable_if_there ? committed : table::Committed(),
      Error(ErrorKind::kInDoubt, Str("the commit {} is in doubt: {}", path, reason),
            Str("{}it landed if that file exists and has the txnId {}",
                is_durable_if_there ? "" : "check the disk; ", id))};
}

class PutCommitter final : public table::Committer {
 public:
  PutCommitter(const Context& context, LogPtr log, const table::SnapshotPtr& base)
      : context_(context), log_(std::move(log)) {
    if (base && GuardsAgainstSpark(context, log_->table()))
      spark_check_ = std::async(std::launch::async, [base] { RequireNoSpark(AsDelta(*base)); });
  }

  void AwaitChecks() override {
    if (spark_check_.valid()) spark_check_.get();
  }

  table::SnapshotPtr Preview(const table::SnapshotPtr& base,
                             const table::Proposal& proposal) const override {
    return PreviewCommit(log_, base, proposal);
  }

  table::NewCommits Reload(const table::SnapshotPtr& base) override {
    const std::string& table = log_->table();
    if (!probe_.valid()) {
      probe_ = std::async(storage::IsRemote(table) ? std::launch::async : std::launch::deferred,
                          storage::RequireConditionalPut, storage::JoinPath(table, kProbeName));
    }
    if (!base && log_->Exists()) return {Snapshot::Open(log_)};
    if (!base) return {nullptr, std::vector<table::Commit>()};
    table::NewCommits rivals = base->ReadNewCommits();
    if (rivals.commits && GuardsAgainstSpark(context_, table))
      RequireNoSpark(table, *rivals.commits);
    return rivals;
  }

  table::CommitOutcome TryCommit(const table::SnapshotPtr& base,
                                 const table::Proposal& proposal) override {
    const Draft draft = DraftCommit(context_, log_, base, proposal);
    probe_.get();
    context_.CheckCancelled();
    table::CommitOutcome outcome =
        PutCommit(CommitPath(log_->table(), draft.commit.version), draft.text,
                  proposal.transaction_id, draft.AsCommitted());
    if (const auto* put = std::get_if<table::Committed>(&outcome))
      outcome = ConfirmPut(base ? &AsDelta(*base) : nullptr, *put, proposal.transaction_id);
    if (std::holds_alternative<table::Committed>(outcome))
      CheckpointIfDue(context_, *draft.snapshot);
    return outcome;
  }

 private:
  const Context& context_;
  LogPtr log_;
  std::shared_future<void> spark_check_;
  std::shared_future<void> probe_;  // Of the store's conditional puts. It runs beside a Reload.
};

}  // namespace

Draft DraftCommit(const Context& context, const LogPtr& log, const table::SnapshotPtr& base,
                  const table::Proposal& proposal) {
  const Snapshot* latest = base ? &AsDelta(*base) : nullptr;
  const Version version = base ? latest->number() + 1 : 0;
  Draft draft{.text = Finalize(context, proposal, latest, version)};
  // Made first, so that a commit which would not read back is never put.
  draft.commit = ParseCommit(log->table(), version, draft.text);
  draft.snapshot = Snapshot::After(log, latest, {&draft.commit, 1});
  return draft;
}

SnapshotPtr PreviewCommit(const LogPtr& log, const table::SnapshotPtr& base,
                          const table::Proposal& proposal) {
  const Snapshot* latest = base ? &AsDelta(*base) : nullptr;
  Commit commit{.version = base ? latest->number() + 1 : 0, .actions = ActionsOf(proposal)};
  AddDefinition(commit.actions, AsDelta(*proposal.definition), latest);
  return Snapshot::After(log, latest, {&commit, 1});
}

std::unique_ptr<table::Committer> Log::NewCommitter(const Context& context,
                                                    const table::SnapshotPtr& base) const {
  return std::make_unique<PutCommitter>(context, shared_from_this(), base);
}

}  // namespace lakekey::delta
