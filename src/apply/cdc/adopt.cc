#include <algorithm>

#include "apply/cdc/adoption.h"
#include "apply/cdc/run.h"
#include "apply/merge/match.h"
#include "base/error.h"
#include "base/text.h"
#include "table/change_feed.h"

// What a run takes over: progress, the hidden state, rows that it did not write, and a source.
namespace lakekey::apply {
namespace {

// A Digest of the id of the one table that has fed this one, or kSeveralSources.
constexpr const char* kSoleSourcePosition = "sole_source";
constexpr std::int64_t kSeveralSources = 0;

std::int64_t SourceDigest(const PendingEvents& pending) {
  return pending.source_table() ? table::Digest(pending.source_table()->definition()->id())
                                : kSeveralSources;
}

}  // namespace

void CdcRun::Resume(bool adopt) {
  OpenOwnProgress(adopt);
  if (!stored_declaration_) {
    adopts_rows_ = adopt && base_ &&
                   (!base_->files().empty() ||
                    std::ranges::any_of(base_->definition()->column_names(), IsPeriodColumn));
    return;
  }
  // Under `--absent keep`, a table starts to keep events, which its rows must supply.
  adopts_rows_ =
      progress_->doubt() || declaration_.KeepsEvents() != stored_declaration_->KeepsEvents();
  try {
    state_base_ = HiddenState::Open(context_, declaration_, *progress_);
  } catch (const UnusableState& error) {
    if (!adopt) throw;
    return AbandonState(error);
  }
  // A clone copies the state of its origin.
  if (progress_->folder() != base_->path()) declaration_.state = NewUuid();
}

void CdcRun::AbandonState(const Error& why) {
  context_.Warn(Str("{}; the hidden state is rebuilt from the rows", why.what()));
  state_base_ = nullptr;
  adopts_rows_ = true;
  // The old folder stays, for a restore of the versions that name it.
  declaration_.state = NewUuid();
  FitDeclaration(*base_->definition(), declaration_);
}

void CdcRun::PlanResync(PendingEvents& pending) {
  if (!options_.adopt || !base_ || !pending.source_table()) return;
  const auto sole_source = progress_->Get(kSoleSourcePosition);
  const bool is_new = !pending.was_read();
  // The versions of two tables cannot be compared, so such a feed takes the other's place.
  const bool succeeds =
      options_.change_feed && is_new && (!stored_declaration_ || FollowsCommits(declaration_));
  const bool is_replaced = pending.has_restarted() || succeeds;
  is_shared_ = sole_source == kSeveralSources ||
               (!is_replaced && sole_source && sole_source != SourceDigest(pending));
  resyncs_ = is_replaced || (options_.change_feed && adopts_rows_ && !is_shared_);
  if (resyncs_) pending.ReadFromStart();
}

void CdcRun::RequireUsableRows() {
  if (adopts_rows_) {
    RequireAdoptable(context_, declaration_, *index_,
                     stored_declaration_ || (declared_.key && declared_.key->allow_null));
  }
  try {
    has_null_keys_ =
        RequireUniqueKey(context_, *index_, SequenceRule(declaration_), !options_.dry_run);
  } catch (const Error& error) {
    if (!stored_declaration_ || error.kind() != ErrorKind::kViolation) throw;
    // The usual hint is a dedup, which refuses a table that cdc keeps.
    throw Error(error.kind(), error.message(),
                Msg("delete the extra rows with the engine that added them, or undo its commit "
                    "with `lakekey table restore`"));
  }
  if (stored_declaration_ || !targets_->rebuilds_state || !options_.snapshot_version) return;
  const auto latest = GreatestStored(*targets_, state_->sequence()).AsInteger();
  if (latest <= options_.snapshot_version) return;
  throw Error(ErrorKind::kUsage,
              Str("the history of {} reaches {}, which is after snapshot {}", options_.table.path,
                  *latest, *options_.snapshot_version),
              Msg("give a greater `--snapshot-version`"));
}

FeedReading CdcRun::ReadingOf(const PendingEvents& pending, const std::optional<Resync>& resync) {
  if (!pending.source_table() || declaration_.sequence_by.front() != table::kFeedVersionColumn)
    return {};
  const std::string position = pending.PositionOf("offset");
  const table::Snapshot& source = *pending.source_table();
  if (resync) {
    const std::int64_t offset = resync->VersionOffset(
        source.sequence_number(),
        !pending.has_restarted() && (pending.was_read() || !stored_declaration_));
    if (offset > 0) progress_->Set(position, offset);
  }
  // A rollback is numbered like a commit, though the table gives that number to the next real one.
  const std::string reached = pending.PositionOf("sequence");
  const auto next = pending.since() ? source.Successor(pending.since()) : std::nullopt;
  if (const auto last = progress_->Get(reached); last && next) {
    const std::int64_t overlap = *last + 1 - SequenceNumberOf(source.DescribeCommit(*next));
    if (overlap > 0) progress_->Set(position, progress_->Get(position).value_or(0) + overlap);
  }
  if ((next || !pending.since()) && source.sequence_number() != source.version().number())
    progress_->Set(reached, source.sequence_number());
  return {.version_offset = progress_->Get(position).value_or(0)};
}

void CdcRun::RecordSource(const PendingEvents& pending) {
  const auto recorded = progress_->Get(kSoleSourcePosition);
  const std::int64_t source = SourceDigest(pending);
  if (!pending.source_table() && (!recorded || report_.source_rows == 0)) return;
  const bool is_sole = resyncs_   ? !is_shared_
                       : recorded ? recorded == source
                                  : !stored_declaration_ || pending.was_read();
  progress_->Set(kSoleSourcePosition, is_sole ? source : kSeveralSources);
}

}  // namespace lakekey::apply
