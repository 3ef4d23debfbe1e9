#include "catalog/unity/managed.h"

#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "catalog/unity/changes.h"
#include "delta/checkpoint.h"
#include "delta/committer.h"
#include "table/allowed.h"

namespace lakekey::catalog::unity {
namespace {

using Ratified = delta::RatifiedCommits;

// The catalog requires these of a new table, and leaves it to writers to keep them.
void RequireContractKept(const table::Definition& before, const table::Definition& after) {
  for (const auto& [key, required] : {std::pair{"delta.enableInCommitTimestamps", "true"},
                                      {"delta.enableDeletionVectors", "true"},
                                      {"delta.checkpointPolicy", "v2"},
                                      {"delta.checkpoint.writeStatsAsJson", "true"},
                                      {"delta.checkpoint.writeStatsAsStruct", "true"},
                                      {"io.unitycatalog.tableId", ""}}) {
    const auto value = after.Property(key);
    if (value != before.Property(key) && (value != required || value->empty()))
      RefuseSetting(before.path(), key);
  }
}

class ManagedCommitter final : public table::Committer {
 public:
  ManagedCommitter(const Context& context, delta::LogPtr log, Entry entry)
      : context_(context), log_(std::move(log)), entry_(std::move(entry)), table_(*entry_.table) {}

  table::SnapshotPtr Preview(const table::SnapshotPtr& base,
                             const table::Proposal& proposal) const override {
    if (base) RequireContractKept(*base->definition(), *proposal.definition);
    return delta::PreviewCommit(log_, base, proposal);
  }

  table::NewCommits Reload(const table::SnapshotPtr& base) override {
    return base ? base->ReadNewCommits() : table::NewCommits{delta::Snapshot::Open(log_)};
  }

  table::CommitOutcome TryCommit(const table::SnapshotPtr& base,
                                 const table::Proposal& proposal) override {
    const delta::Definition& before = delta::AsDelta(*base->definition());
    RequireContractKept(before, *proposal.definition);
    if (proposal.operation.name == "OPTIMIZE")
      table::RequireAllowed(before, table::Maintenance::kCompaction);
    const delta::Draft draft = delta::DraftCommit(context_, log_, base, proposal);
    const delta::Version version = draft.commit.version;
    const auto time_ms = draft.snapshot->time_ms();
    if (!time_ms) table::ThrowDamaged(log_->table(), "it is managed, but has no commit timestamps");
    Json updates = UpdatesFor(before.metadata(), draft.commit.actions);
    context_.CheckCancelled();
    const Ratified::File file = Stage(draft);
    updates.push_back({{"action", "add-commit"},
                       {"commit",
                        {{"version", version},
                         {"timestamp", *time_ms},
                         {"file-name", file.name},
                         {"file-size", draft.text.size()},
                         {"file-modification-timestamp", file.modified_ms}}}});
    // A 429 may mean that killed writers have left too many commits unpublished.
    const Answer answer = ProposeUpdates("commit to " + log_->table(), table_, updates,
                                         [&] { Publish(GetCommits(table_)); });
    std::optional<Ratified> ratified;
    bool is_ours = false;
    try {
      ratified = answer.error ? GetCommits(table_) : ReadCommits(table_, answer.reply);
      is_ours = ratified->latest >= version && IsOurs(*ratified, draft, file);
    } catch (const std::exception& failure) {
      const auto* error = dynamic_cast<const Error*>(&failure);
      const bool is_replaced = error != nullptr && error->kind() == ErrorKind::kConflict;
      if (is_replaced && answer.error && !answer.may_have_landed) throw;
      // A 409 may answer our own request, which the connection has repeated.
      if (!answer.error || answer.may_have_landed || answer.status == kConflictStatus)
        return Doubt(draft, answer.error ? answer.error->what() : failure.what());
      ratified.reset();
    }
    if (is_ours) return Finish(draft, file, *ratified);
    const bool is_taken = ratified && ratified->latest >= version;
    if (!is_taken && (!answer.error || answer.may_have_landed))
      return Doubt(draft, answer.error ? answer.error->what() : "the catalog does not show it");
    Discard(*files_, StagedPath(file));
    // Even while a rival took the version, a refusal of another kind would only come again.
    if (!answer.error || answer.may_have_landed || answer.status == kConflictStatus)
      return table::LostRace();
    throw Error(*answer.error);
  }

 private:
  std::string StagedPath(const Ratified::File& file) const {
    return delta::StagedCommitPath(table_.location, file.name);
  }

  Ratified::File Stage(const delta::Draft& draft) {
    if (!files_) files_ = entry_.Writable();
    Ratified::File file{.name = Str("{:020}.{}.json", draft.commit.version, NewUuid())};
    files_->Put(StagedPath(file), draft.text, storage::Durability::kDurable);
    file.modified_ms = files_->Stat(StagedPath(file)).value_or(storage::Entry()).modified_ms;
    staged_ = {file.name, draft.text};
    return file;
  }

  // Given that the catalog has ratified some commit of that version.
  bool IsOurs(const Ratified& ratified, const delta::Draft& draft, const Ratified::File& file) {
    const delta::Version version = draft.commit.version;
    if (const auto found = ratified.staged.find(version); found != ratified.staged.end())
      return found->second.name == file.name;
    const std::string text = files_->ReadAll(delta::CommitPath(table_.location, version));
    return TransactionOf(delta::ParseCommit(log_->table(), version, text)) ==
           TransactionOf(draft.commit);
  }

  static std::string TransactionOf(const delta::Commit& commit) {
    return commit.actions.info ? commit.actions.info->id : "";
  }

  table::InDoubt Doubt(const delta::Draft& draft, const std::string& reason) const {
    return {
        draft.AsCommitted(),
        Error(ErrorKind::kInDoubt,
              Str("version {} of {} is in doubt: {}", draft.commit.version, log_->table(), reason),
              Str("it landed if the table's history has that version with the txnId {}",
                  TransactionOf(draft.commit)))};
  }

  table::Committed Finish(const delta::Draft& draft, const Ratified::File& file,
                          const Ratified& ratified) {
    const delta::Version version = draft.commit.version;
    log_->NoteRatified(version, file);
    // Only a published version may have a checkpoint.
    if (TryAfterCommit(context_, version, "the next commit must publish it",
                       [&] { Publish(ratified); })) {
      delta::CheckpointIfDue(context_, *draft.snapshot);
    }
    ReportMetrics(draft.commit.actions);
    return draft.AsCommitted();
  }

  // Copies the commits of any writer into the log, in order.
  void Publish(const Ratified& ratified) {
    if (ratified.staged.empty()) return;
    for (const auto& [version, file] : ratified.staged) {
      const std::string text =
          file.name == staged_.first ? staged_.second : files_->ReadAll(StagedPath(file));
      const std::string path = delta::CommitPath(table_.location, version);
      if (files_->PutIfAbsent(path, text) || Trim(files_->ReadAll(path)) == Trim(text)) continue;
      throw Error(ErrorKind::kBadInput,
                  Str("{} is not the commit that the catalog has ratified", path),
                  "a writer has gone round the catalog; stop it, and move that file away");
    }
    // The catalog then forgets them, so each must be durable first.
    const Json update = {{"action", "set-latest-backfilled-version"},
                         {"latest-published-version", ratified.staged.rbegin()->first}};
    const Answer answer = ProposeUpdates("report what is published of " + log_->table(), table_,
                                         Json::array({update}));
    if (answer.error) throw Error(*answer.error);
  }

  // The catalog plans its own maintenance by these. It can do without them.
  void ReportMetrics(const delta::Actions& actions) const {
    std::int64_t added = 0;
    std::int64_t removed = 0;
    for (const delta::AddFilePtr& file : actions.adds) added += file->size;
    for (const delta::RemoveFile& remove : actions.removes) removed += remove.file->size;
    if (added + removed == 0) return;
    const Json report = {{"num-files-added", actions.adds.size()},
                         {"num-bytes-added", added},
                         {"num-files-removed", actions.removes.size()},
                         {"num-bytes-removed", removed}};
    try {
      Send(DeltaApiPath(table_.name) + "/metrics",
           Dump(Json{{"table-id", table_.id}, {"report", {{"commit-report", report}}}}));
    } catch (...) {
      return;
    }
  }

  const Context& context_;
  delta::LogPtr log_;
  Entry entry_;
  const Table& table_;
  std::shared_ptr<storage::Storage> files_;
  std::pair<std::string, std::string> staged_;  // The name and the text of our last commit.
};

}  // namespace

std::unique_ptr<table::Committer> NewManagedCommitter(const Context& context, delta::LogPtr log,
                                                      Entry entry) {
  return std::make_unique<ManagedCommitter>(context, std::move(log), std::move(entry));
}

void Discard(storage::Storage& files, const std::string& path) {
  try {
    files.Delete(path);
  } catch (const Error&) {
    return;
  }
}

void RefuseSetting(const std::string& table, std::string_view key) {
  throw Error(ErrorKind::kUsage, Str("the catalog decides {} for the managed table {}", key, table),
              "leave out that setting, or write to an external table");
}

}  // namespace lakekey::catalog::unity
