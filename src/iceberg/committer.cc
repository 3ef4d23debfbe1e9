// Commits to an Iceberg table through its catalog.

#include "table/committer.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <thread>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/commit_request.h"
#include "iceberg/expiry.h"
#include "iceberg/folders.h"
#include "iceberg/manifest_writer.h"
#include "iceberg/new_table.h"
#include "iceberg/next_version.h"
#include "iceberg/partitioning.h"
#include "iceberg/settings.h"
#include "storage/remote.h"
#include "table/staging.h"

namespace lakekey::iceberg {
namespace {

constexpr const char* kPinnedTag = "lakekey-pinned";

// Positive, and exact as a double, since reports are JSON.
std::int64_t NewSnapshotId() {
  std::random_device random;
  return std::uniform_int_distribution<std::int64_t>(1LL << 49, (1LL << 53) - 2)(random);
}

std::optional<std::int64_t> HeadOf(const Metadata& metadata, const std::string& branch) {
  const auto ref = metadata.refs.find(branch);
  return ref == metadata.refs.end() ? std::nullopt : std::optional(ref->second.snapshot_id);
}

bool HasTraceOf(const Metadata& metadata, std::int64_t snapshot_id) {
  return std::ranges::any_of(metadata.snapshots, [&](const auto& each) {
    return each.first == snapshot_id || each.second.parent_id == snapshot_id;
  });
}

// Whether a commit took that number, and its snapshot has expired.
bool HasLostSequenceNumber(const Metadata& metadata, std::int64_t number) {
  return metadata.last_sequence_number >= number &&
         std::ranges::none_of(metadata.snapshots, [&](const auto& each) {
           return each.second.sequence_number == number;
         });
}

// The catalog looks at no file, so it would take a second vector, or a copy of deleted rows.
bool HasSameFiles(const Snapshot& read, const Snapshot& base, const table::Proposal& proposal) {
  if (read.version() == base.version()) return true;
  std::unordered_map<std::string_view, const table::DataFile*> staged_on;
  for (const table::FilePtr& file : read.files()) staged_on[file->path] = file.get();
  return std::ranges::all_of(proposal.files.removed, [&](const table::FileChange& removed) {
    return base.Contains(*staged_on.at(removed.file->path));
  });
}

class RestCommitter final : public table::Committer {
 public:
  RestCommitter(const Context& context, DefinitionPtr table, table::SnapshotPtr base)
      : context_(context), table_(std::move(table)), read_(std::move(base)) {}

  void AwaitChecks() override {
    if (!read_) reservation_ = &NewTableClient::Of(*table_)->Reserve(*table_);
  }

  table::SnapshotPtr Preview(const table::SnapshotPtr& base,
                             const table::Proposal& proposal) const override {
    const CommitBase from = BaseOf(base);
    const NextVersion next =
        PlanVersion(from, proposal, snapshot_id_,
                    storage::JoinPath(from.metadata->location, NewPrefix()), false);
    return Snapshot::After(home(), from.snapshot, next.metadata, next.manifests.All());
  }

  table::NewCommits Reload(const table::SnapshotPtr& base) override {
    // The first attempt does not look, since the catalog's requirements notice any rival.
    if (!std::exchange(has_looked_, true) && (base || !reservation_->is_rival))
      return {base, std::vector<table::Commit>()};
    if (base) return base->ReadNewCommits();
    const std::optional<LoadedTable> made = client().Load();
    if (!made) return {nullptr, std::vector<table::Commit>()};
    return {Snapshot::Open(home(), home()->Adopt(*made))};
  }

  table::CommitOutcome TryCommit(const table::SnapshotPtr& base,
                                 const table::Proposal& proposal) override {
    const CommitBase from = BaseOf(base);
    if (base && !HasSameFiles(*from.read, *from.snapshot, proposal)) {
      throw Error(ErrorKind::kConflict,
                  Str("another writer changed the same files of {}", table_->path()),
                  "run the command again");
    }
    const Definition& table = AsIceberg(*proposal.definition);
    const NextVersion next =
        PlanVersion(from, proposal, snapshot_id_, UriIn(table, Folder::kMetadata, NewPrefix()),
                    !IsTurnedOff(table, kMergeManifestsProperty));
    if (proposal.pins_base && next.record->parent_id)
      next.metadata->refs[kPinnedTag] = {.snapshot_id = *next.record->parent_id, .is_tag = true};
    table::Staging files(context_, proposal.definition, 1);
    WriteManifests(next, NameOf(table, Folder::kMetadata), files);
    const auto version_in = [&](const MetadataPtr& metadata) {
      return table::Committed{
          Snapshot::After(home(), from.snapshot, metadata, next.manifests.All()), files.bytes()};
    };
    // Made first, so that a version which would not open is never committed.
    table::Committed planned = version_in(next.metadata);
    const std::string request = CommitRequest(*from.metadata, *next.metadata, *next.record,
                                              home()->ref(), !base && reservation_->is_staged);
    context_.CheckCancelled();
    const Verdict verdict = Send(request, *from.metadata);
    if (verdict.has_lost) return table::LostRace();
    files.Keep();
    if (!verdict.doubt.empty()) {
      return table::InDoubt{
          planned, Error(ErrorKind::kInDoubt,
                         Str("the commit to {} is in doubt: {}", table_->path(), verdict.doubt),
                         Msg("it landed if `lakekey table history {}` shows the version {}, or the "
                             "table has its rows",
                             table_->path(), snapshot_id_))};
    }
    try {
      // The catalog may have added to what it was sent.
      if (verdict.metadata && HeadOf(*verdict.metadata, home()->ref()) == snapshot_id_) {
        table::Committed landed = version_in(verdict.metadata);
        ExpireIfDue(context_, AsIceberg(*landed.snapshot));
        return landed;
      }
    } catch (const Error&) {
      return planned;
    }
    return planned;
  }

 private:
  struct Verdict {
    bool has_lost = false;
    std::string doubt;
    MetadataPtr metadata;  // After a commit that landed, if it could be read.
  };

  const HomePtr& home() const { return table_->home(); }
  const CatalogClient& client() const { return *home()->client(); }

  std::string NewPrefix() const { return Str("snap-{}-{}", snapshot_id_, NewUuid()); }

  CommitBase BaseOf(const table::SnapshotPtr& base) const {
    if (!base) {
      const bool is_ours = reservation_ != nullptr && !reservation_->is_rival;
      auto blank = std::make_shared<Metadata>(is_ours ? *reservation_->metadata : Metadata());
      if (reservation_ != nullptr) blank->location = reservation_->metadata->location;
      if (!is_ours || reservation_->is_staged) {
        blank->format_version = table_->metadata().format_version;
        blank->schemas.clear();
        blank->specs.clear();
      }
      return {.metadata = std::move(blank)};
    }
    const Snapshot& snapshot = AsIceberg(*base);
    CommitBase from{&snapshot, read_ ? &AsIceberg(*read_) : nullptr, snapshot.metadata()};
    const std::int32_t schema_id = AsIceberg(*base->definition()).metadata().current_schema_id;
    const std::int64_t version = base->version().number();
    if (from.metadata->current_schema_id == schema_id &&
        HeadOf(*from.metadata, home()->ref()).value_or(kNoSnapshot) == version)
      return from;
    // The requirements must be about this version, which was opened by its number.
    auto metadata = std::make_shared<Metadata>(*from.metadata);
    metadata->current_schema_id = schema_id;
    metadata->refs[home()->ref()].snapshot_id = version;
    if (version == kNoSnapshot) metadata->refs.erase(home()->ref());
    from.metadata = std::move(metadata);
    return from;
  }

  void WriteManifests(const NextVersion& next, const std::string& folder,
                      table::Staging& files) const {
    const Definition table(home(), *next.metadata);
    const auto& made = next.manifests.made;
    std::vector<std::pair<std::string, std::string>> contents(made.size());
    storage::ParallelRequests(context_, "", made.size(), [&](std::size_t i) {
      contents[i] = {made[i]->file.path, FormatManifest(table, *made[i])};
    });
    contents.emplace_back(
        next.record->manifest_list,
        FormatManifestList(next.metadata->format_version, *next.record, next.manifests.All()));
    storage::ParallelRequests(context_, table.path(), contents.size(), [&](std::size_t i) {
      const auto& [uri, bytes] = contents[i];
      const auto file = files.CreateUnsynced(folder + uri.substr(uri.rfind('/')));
      file->Write(bytes);
      file->Close();
      files.AddBytes(std::ssize(bytes));
    });
    files.Sync();
  }

  // A request can land only once, so it may be sent again. A refusal proves nothing by itself,
  // since a client or a proxy may have repeated a request that had landed.
  Verdict Send(const std::string& request, const Metadata& before) const {
    constexpr int kMaxSends = 4;
    constexpr std::chrono::milliseconds kFirstPause(50);
    std::string doubt;
    for (int sends = 0; sends < kMaxSends; ++sends) {
      if (sends > 0) std::this_thread::sleep_for(kFirstPause * (1 << sends));
      CommitReply reply;
      try {
        reply = client().Commit(request);
      } catch (const Error&) {
        // Some catalogs call a sequence number that another branch has taken a bad request.
        if (doubt.empty() && read_ && HasMovedOn(before)) return {.has_lost = true};
        if (doubt.empty()) throw;
      }
      if (reply.outcome == CommitReply::Outcome::kCommitted)
        return {.metadata = Parsed(reply.table)};
      const bool may_land = !doubt.empty() || reply.outcome == CommitReply::Outcome::kUnknown;
      if (doubt.empty()) doubt = reply.reason.empty() ? "the catalog gave no reply" : reply.reason;
      try {
        const std::optional<LoadedTable> loaded = client().Load();
        const MetadataPtr now = loaded ? Parsed(*loaded) : nullptr;
        if (loaded && !now) continue;
        if (now && HasTraceOf(*now, snapshot_id_)) return {.metadata = now};
        if (!may_land || (now && now->uuid != before.uuid)) return {.has_lost = true};
        if (now && HasLostSequenceNumber(*now, before.last_sequence_number + 1))
          return {.doubt = doubt + ", and the snapshots of that time have expired"};
        if (now && HeadOf(*now, home()->ref()) != HeadOf(before, home()->ref()))
          return {.has_lost = true};
      } catch (const Error&) {
        continue;
      }
    }
    return {.doubt = doubt};
  }

  bool HasMovedOn(const Metadata& before) const {
    const MetadataPtr now = home()->Load();
    return now->FindSnapshot(snapshot_id_) == nullptr &&
           (now->last_sequence_number > before.last_sequence_number ||
            now->format_version > before.format_version);
  }

  MetadataPtr Parsed(const LoadedTable& loaded) const {
    try {
      return home()->Adopt(loaded);
    } catch (const Error&) {
      return nullptr;
    }
  }

  const Context& context_;
  DefinitionPtr table_;
  table::SnapshotPtr read_;
  std::int64_t snapshot_id_ = NewSnapshotId();
  const NewTableClient::Reservation* reservation_ = nullptr;
  bool has_looked_ = false;
};

}  // namespace

std::unique_ptr<table::Committer> Definition::NewCommitter(const Context& context,
                                                           const table::SnapshotPtr& base) const {
  RequireWritable();
  PartitionTypes(*this, spec());
  // Keys and progress are properties, which all branches share.
  if (home_->ref() != kMainBranch) {
    throw Error(ErrorKind::kUnsupported,
                Str("cannot write to {}: lakekey commits only to the main branch", path()),
                Str("leave out @{}", home_->ref()));
  }
  return std::make_unique<RestCommitter>(context, shared_from_this(), base);
}

}  // namespace lakekey::iceberg
