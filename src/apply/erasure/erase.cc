#include "apply/erasure/erase.h"

#include <algorithm>

#include "apply/cdc/run.h"
#include "apply/cdc/state_table.h"
#include "apply/equality_deletes.h"
#include "apply/erasure/job_progress.h"
#include "apply/erasure/text_search.h"
#include "apply/maintenance.h"
#include "apply/side_tables.h"
#include "base/error.h"
#include "base/ranges.h"
#include "catalog/catalog.h"
#include "catalog/history.h"
#include "index/cache_erasure.h"
#include "storage/names.h"
#include "storage/remote.h"
#include "table/cursor/progress.h"
#include "types/text/time_text.h"

namespace lakekey::apply {
namespace {

// Other writers may bring copies back while an erasure runs.
constexpr int kMaxErasureRounds = 4;
constexpr const char* kForgetOperation = "FORGET";

bool AnyRivalWillDo(const table::SnapshotPtr& /*latest*/, std::span<const table::Commit> /*all*/) {
  return true;
}

// A table and its hidden state, as one search found them.
struct Findings {
  table::SnapshotPtr table;
  Survey in_table;
  table::SnapshotPtr state;
  Survey in_state;

  bool has_copies() const { return in_table.has_copies() || in_state.has_copies(); }
  // What another round would erase.
  bool has_erasable_copies() const {
    const auto has_any = [](const Survey& survey) {
      return survey.live.rows > 0 ||
             (survey.obstacle.empty() && (!survey.live.files.empty() || survey.has_old_copies));
    };
    return has_any(in_table) || has_any(in_state);
  }
};

class Eraser {
 public:
  Eraser(const Context& context, const Erasure& erasure)
      : context_(context), erasure_(erasure), search_(context, *erasure.filter) {}

  ErasedTable Plan(std::vector<Remainder>& remaining) {
    const Findings found = Search();
    DeleteRows(found.table, /*dry_run=*/true, found.has_copies());
    ListRemaining(found, remaining);
    return Describe(found);
  }

  ErasedTable Run(std::vector<Remainder>& remaining) {
    Findings found = Search();
    ErasedTable erased = Describe(found);
    const bool had_copies = found.has_copies();
    std::vector<Remainder> left;
    ListRemaining(found, left);
    if (!had_copies) DeleteRows(found.table, false, false);
    for (int round = 0; had_copies && round < kMaxErasureRounds; ++round) {
      EraseOnce(found);
      found = Search();
      if (!found.has_erasable_copies()) break;
    }
    DeleteEmptyPartitions(found.in_table.folder, {});
    erased.version = RenewCaches(found)->version().number();

    // The table no longer names what is left outside it.
    std::erase_if(left, [](const Remainder& each) {
      return each.kind != "catalog" && each.kind != "bucket" &&
             !(each.kind == "file" && storage::For(each.place).Stat(each.place));
    });
    ListRemaining(found, left);
    ListSurvivors(found, left);
    for (Remainder& each : left) {
      const auto is_same = [&](const Remainder& other) {
        return other.place == each.place && other.reason == each.reason;
      };
      if (std::ranges::none_of(remaining, is_same)) remaining.push_back(std::move(each));
    }
    return erased;
  }

 private:
  table::SnapshotPtr Open() const { return catalog::OpenTable(context_, erasure_.table); }

  Findings Search() {
    Findings found{Open()};
    found.table->definition()->RequireWritable();
    found.in_table = SurveyTable(context_, found.table, search_, erasure_.rules);
    found.state = FindHiddenState(context_, *found.table);
    if (found.state) found.in_state = SurveyTable(context_, found.state, search_, erasure_.rules);
    return found;
  }

  ErasedTable Describe(const Findings& found) const {
    const Survey& table = found.in_table;
    const Survey& state = found.in_state;
    ErasedTable erased{
        .table = erasure_.table,
        .erased_rows = table.live.rows,
        .earlier_copies = table.live.deleted_rows + table.dead_rows + state.live.rows +
                          state.live.deleted_rows + state.dead_rows,
        .bytes_to_rewrite = table::TotalSize(table.live.files) + table::TotalSize(state.live.files),
        .version = found.table->version().number()};
    if (!found.has_copies()) return erased;
    erased.files = std::ssize(table.doomed) + std::ssize(state.doomed);
    if (!table.obstacle.empty()) return erased;
    erased.versions_lost = table.versions;
    if (table.oldest_ms) erased.history_since = types::FormatInstant(*table.oldest_ms);
    return erased;
  }

  void ListRemaining(const Findings& found, std::vector<Remainder>& remaining) const {
    for (const Survey* survey : {&found.in_table, &found.in_state})
      std::ranges::copy(survey->remaining, std::back_inserter(remaining));
    const std::string& path = found.table->path();
    if (found.in_table.has_copies() && !found.in_table.obstacle.empty()) {
      remaining.push_back(
          {path, "history", true,
           Str("its earlier versions and their files stay, since {}", found.in_table.obstacle)});
    }
    if (found.in_table.is_in_catalog) {
      remaining.push_back({path, "catalog", false,
                           "a commit's description has a key, and the catalog may have kept it"});
    }
    if (!storage::InObjectStore(path)) return;
    const auto keeps_versions = storage::KeepsVersions(path);
    if (keeps_versions == false) return;
    remaining.push_back(
        {storage::PhysicalPath(path), "bucket", false,
         keeps_versions ? "the bucket keeps the versions of deleted objects; delete those there"
                        : "the store did not say whether it keeps deleted objects"});
  }

  // What the erasure should have reached.
  void ListSurvivors(const Findings& found, std::vector<Remainder>& remaining) const {
    if (found.has_erasable_copies()) {
      remaining.push_back(
          {found.table->path(), "history", true,
           "other writers, or the catalog, kept bringing copies back; run this again"});
    }
    for (const Survey* survey : {&found.in_table, &found.in_state}) {
      if (!survey->obstacle.empty()) continue;
      for (const std::string& path : survey->mentions) {
        remaining.push_back({path, "metadata", true,
                             "it has the text of a key, as in a property or another row's values"});
      }
    }
    const TextSearch texts(erasure_.filter->keys());
    for (const std::string& path : found.in_table.folder.partitions) {
      if (texts.Finds(path.substr(path.rfind('/'))) && storage::For(path).Stat(path))
        remaining.push_back({path, "file", true, "its name has a key, and it is not empty"});
    }
  }

  void EraseOnce(const Findings& found) {
    DeleteRows(found.table, false, true);
    const table::SnapshotPtr table = RewriteFiles(Open());
    table::SnapshotPtr state = FindHiddenState(context_, *table);
    // A run of cdc has begun since, or has been killed. The next round undoes that.
    if (state && !IsRecorded(table, state)) return;
    Survey in_state;
    if (state) {
      state = RewriteFiles(state);
      in_state = SurveyTable(context_, state, search_, erasure_.rules);
      const table::CommitResult cut = CommitCut(state, in_state, nullptr);
      if (!cut.committed()) return;
      state = cut.snapshot;
    }
    const Survey in_table = SurveyTable(context_, table, search_, erasure_.rules);
    const table::CommitResult cut = table::RetryOnLostRace(context_, table, [&](const auto& base) {
      const bool has_moved_on = state && state->Refresh()->version() != state->version();
      return has_moved_on ? table::CommitResult() : CommitCut(base, in_table, state);
    });
    if (!cut.committed()) return;
    // The table's files go last, since the keys of its state may have been found in them.
    if (state) DeleteHistory(state, in_state);
    DeleteHistory(cut.snapshot, in_table);
  }

  bool IsRecorded(const table::SnapshotPtr& table, const table::SnapshotPtr& state) const {
    const auto cdc = ReadCdcDeclaration(*table->definition());
    return !cdc ||
           OpenProgress(context_, *cdc, table, false).Get(kStatePosition) == StateNumberOf(state);
  }

  void DeleteRows(const table::SnapshotPtr& first, bool dry_run, bool has_copies) {
    const bool is_cdc = ReadCdcDeclaration(*first->definition()).has_value();
    if (is_cdc && has_copies) return DeleteWithState(first, dry_run);
    DeleteLiveRows(first, dry_run, erasure_.define);
    // One that `key drop` has left beside the table.
    if (const auto state = is_cdc ? nullptr : FindHiddenState(context_, *first))
      DeleteLiveRows(state, dry_run, nullptr);
  }

  void DeleteLiveRows(const table::SnapshotPtr& first, bool dry_run,
                      const std::function<void(table::Transaction&)>& define) {
    table::RetryOnLostRace(context_, first, [&](const table::SnapshotPtr& base) {
      table::Transaction transaction(context_, base);
      if (define) define(transaction);
      const table::TableSource source(context_, base->definition(), base->files(),
                                      table::Parts::kFiles);
      const RowSet rows = search_.FindLiveRows(source);
      transaction.Delete(source, rows);
      if (dry_run) return table::CommitResult{.snapshot = base};
      return transaction.Commit({.name = "DELETE", .metrics = {{"numDeletedRows", rows.Count()}}},
                                AnyRivalWillDo);
    });
  }

  void DeleteWithState(const table::SnapshotPtr& first, bool dry_run) {
    const CdcOptions options{.table = {.path = erasure_.table}, .dry_run = dry_run};
    const auto choose = [&](const table::TableSource& rows) { return search_.FindLiveRows(rows); };
    table::RetryOnLostRace(context_, first, [&](const table::SnapshotPtr& base) {
      try {
        return CdcRun(context_, options, base, nullptr).Purge(choose, erasure_.define);
      } catch (const Error& error) {
        const bool is_out_of_step = error.kind() == ErrorKind::kConflict ||
                                    dynamic_cast<const UnusableState*>(&error) != nullptr;
        if (!is_out_of_step) throw;
        throw Error(error.kind(), error.message(),
                    Msg("first run `lakekey cdc {} --adopt`", erasure_.table));
      }
    });
  }

  // Writes anew the live files that hold deleted copies.
  table::SnapshotPtr RewriteFiles(table::SnapshotPtr first) {
    if (!first->definition()->Allows(table::Maintenance::kCompaction)) return first;
    // These have values of the rows that they delete, in whichever columns.
    first = ReplaceEqualityDeletes(context_, first, false).snapshot;
    return table::RetryOnLostRace(
               context_, first,
               [&](const table::SnapshotPtr& base) {
                 // The writer counts rows that it has yet to compress.
                 table::Transaction transaction(
                     context_, base,
                     {.target_file_bytes = 2 * base->definition()->TargetFileBytes()});
                 for (const table::FilePtr& file : FindLiveCopies(*base, search_).files)
                   transaction.Compact({file});
                 table::RecordCompaction(base, transaction);
                 return transaction.Commit({.name = "OPTIMIZE"}, AnyRivalWillDo);
               })
        .snapshot;
  }

  // Commits the version from which the history is to start, right after `base` or not at all.
  table::CommitResult CommitCut(const table::SnapshotPtr& base, const Survey& survey,
                                const table::SnapshotPtr& state) {
    const bool erases = survey.obstacle.empty();
    if (erases && !FindLiveCopies(*base, search_).files.empty()) return {.snapshot = base};
    table::Transaction transaction(context_, catalog::OpenHistory(context_, base)->CleanBase());
    if (erases) {
      transaction.SetProperty(table::kErasedThroughProperty, table::ErasureMark(*base));
    }
    RecordJobs(context_, base, state ? std::optional(StateNumberOf(state)) : std::nullopt,
               transaction);
    return transaction.Commit({.name = kForgetOperation});
  }

  // `survey` is from before the cut, which no transaction of that time can follow.
  void DeleteHistory(const table::SnapshotPtr& cut, const Survey& survey) const {
    if (!survey.obstacle.empty()) return;
    const auto history = catalog::OpenHistory(context_, cut);
    history->Expire();
    const NeededFiles needed(cut->path(), history->ListNeeded());
    std::vector<std::string> doomed = survey.doomed;
    std::erase_if(doomed, [&](const std::string& path) { return needed.Has(path); });
    Progress progress(context_, "deleting files", std::ssize(doomed));
    storage::ParallelRequests(context_, cut->path(), doomed.size(), [&](std::size_t i) {
      DeleteWithChecksum(doomed[i]);
      progress.Add(1);
    });
    DeleteEmptyPartitions(survey.folder, doomed);
    history->DeleteMetadata(erasure_.rules.force);
  }

  // A run may have entries of files that are long gone, so all of them go. Returns the latest
  // version.
  table::SnapshotPtr RenewCaches(const Findings& found) const {
    std::vector<index::CacheFile> files =
        index::ListAllCacheFiles(context_, *found.table->definition());
    const bool had_index = !files.empty();
    if (found.state) {
      std::ranges::move(index::ListAllCacheFiles(context_, *found.state->definition()),
                        std::back_inserter(files));
    }
    std::ranges::move(index::ListAuditCache(), std::back_inserter(files));
    storage::ParallelRequests(context_, erasure_.table, files.size(), [&](std::size_t i) {
      storage::For(files[i].path).Delete(files[i].path);
    });
    const table::SnapshotPtr latest = Open();
    if (had_index && found.in_table.live.files.empty()) RebuildIndex(context_, latest);
    return latest;
  }

  const Context& context_;
  const Erasure& erasure_;
  FileSearch search_;
};

}  // namespace

table::SnapshotPtr FindHiddenState(const Context& context, const table::Snapshot& table) {
  const auto cdc = ReadCdcDeclaration(*table.definition());
  const auto path = cdc ? std::optional(cdc->StatePath(table.path())) : StateTableOf(table.path());
  return path ? catalog::FindTable(context, *path) : nullptr;
}

ErasedTable PlanErasure(const Context& context, const Erasure& erasure,
                        std::vector<Remainder>& remaining) {
  return Eraser(context, erasure).Plan(remaining);
}

ErasedTable Erase(const Context& context, const Erasure& erasure,
                  std::vector<Remainder>& remaining) {
  return Eraser(context, erasure).Run(remaining);
}

}  // namespace lakekey::apply
