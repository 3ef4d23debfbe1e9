#include "lakekey/dedup.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "apply/cdc_declaration.h"
#include "apply/check.h"
#include "apply/dedup.h"
#include "apply/quarantine.h"
#include "apply/reference_guard.h"
#include "apply/rows.h"
#include "apply/winners.h"
#include "base/error.h"
#include "base/text.h"
#include "commands/dedup/loser_map.h"
#include "commands/dedup/repoint.h"
#include "format/parquet/stored_pages.h"
#include "io/file_sink.h"
#include "io/pipes.h"
#include "io/table_sink.h"
#include "storage/storage.h"

namespace lakekey {
namespace {

// Whether publishing the output deletes rows of the input.
bool ReplacesSource(const DedupOptions& options, const io::Input& input) {
  if (!options.output || !options.output->overwrite || options.source.stream != nullptr ||
      options.output->stream != nullptr || io::IsPipe(options.output->path)) {
    return false;
  }
  const std::string& output = options.output->path;
  const std::string& source = options.source.path;
  if (storage::IsSamePlace(source == "-" ? "/dev/stdin" : source, output)) return true;
  if (input.snapshot || io::IsPipe(source)) return false;
  const std::string place = storage::JoinPath(storage::Canonical(output), "");
  return std::ranges::any_of(input.rows->files(), [&](const types::SourceFile& file) {
    return storage::JoinPath(storage::Canonical(file.name), "").starts_with(place);
  });
}

void RequireAllRowsChosen(const DedupOptions& options, const io::Input& input,
                          const DedupReport& report) {
  const std::int64_t left_out = input.rows->LiveRows().Count() - report.rows_in;
  if (left_out == 0) return;
  throw Error(
      ErrorKind::kViolation,
      Msg("the output replaces the source, which would lose the {} that `--where` leaves out",
          Counted(left_out, "row")),
      input.snapshot && !options.source.version
          ? Msg("use `--in-place`, which leaves those rows alone, or choose another output")
          : "choose another output");
}

// Small row groups are better joined than copied, and a remote one would be fetched twice.
format::StoredRowGroupPtr WholeRowGroup(const Context& context, const types::RowSource& source,
                                        const RowSet& kept, std::size_t part) {
  constexpr std::int64_t kMinCopiedRows = 65'536;
  const types::Part& range = source.parts()[part];
  const bool is_worth_it =
      range.rows >= kMinCopiedRows && !storage::IsRemote(source.files()[range.file].name);
  if (!is_worth_it && !context.stress().Forces("copy-pages")) return nullptr;
  if (kept.Count(range.first, range.first + range.rows) < range.rows) return nullptr;
  return format::StoredRowGroupOf(source, part);
}

std::unique_ptr<apply::Winners> PairWithWinners(const Context& context, const DedupOptions& options,
                                                const io::Input& input,
                                                const apply::DedupPlan& plan,
                                                const io::Sink* sink) {
  const keys::Projection key(
      context, *input.rows,
      input.IsBlank() ? std::vector<keys::Term>() : apply::DedupSpecOf(options, input, sink).key);
  return std::make_unique<apply::Winners>(context, key, plan.kept, plan.removed);
}

// Removes the losers from a table in one commit.
class InPlaceDedup {
 public:
  // `quarantine` and `map` may be null.
  InPlaceDedup(const Context& context, const DedupOptions& options, apply::Quarantine* quarantine,
               dedup::LoserMap* map)
      : context_(context), given_(options), quarantine_(quarantine), map_(map) {}

  DedupReport Run() {
    // Any concurrent commit can change the losers, so a lost race is always retried from the start.
    const table::CommitResult result =
        table::RetryOnLostRace(context_, apply::OpenLatest(context_, given_.source),
                               std::bind_front(&InPlaceDedup::Attempt, this));
    report_.version = result.snapshot->version().number();
    report_.bytes_written += other_bytes_;
    for (ChildReport& child : last_moves_) {
      if (!given_.dry_run) child.version = report_.version;
      apply::AddChildReport(moved_, child);
    }
    report_.children = moved_;
    for (const ChildReport& child : moved_) report_.repointed += child.rows;
    if (!given_.deletion_vectors) apply::SuggestDeletionVectors(context_, report_.bytes_to_rewrite);
    return report_;
  }

 private:
  table::CommitResult Attempt(const table::SnapshotPtr& snapshot) {
    table::Transaction transaction(context_, snapshot);
    const io::Input input =
        io::WithTypes(context_, io::OpenInput(context_, snapshot), given_.source.text);
    const io::Input stored =
        input.untyped ? io::Input{input.untyped, input.format, snapshot} : input;
    const DedupOptions options = apply::WithDeclaredKey(given_, input);
    const apply::DedupPlan plan = apply::PlanDedup(context_, options, input, nullptr);
    report_ = plan.report;
    last_moves_.clear();
    std::unique_ptr<apply::Winners> winners;
    const auto pair = [&]() -> const apply::Winners& {
      if (!winners) winners = PairWithWinners(context_, options, input, plan, nullptr);
      return *winners;
    };
    if (report_.removed == 0) {
      if (map_ != nullptr && !options.dry_run) other_bytes_ += map_->Write(stored, plan, pair());
      if (quarantine_ != nullptr && !options.dry_run) quarantine_->Recover(*snapshot);
      return {.snapshot = snapshot};
    }
    apply::RequireNoCdc(*snapshot->definition(), "removing rows from it");
    io::ApplySettings({.deletion_vectors = options.deletion_vectors}, transaction);
    transaction.Delete(input.table(), plan.removed);
    if (!transaction.definition()->WritesDeletionVectors()) {
      report_.bytes_to_rewrite = apply::BytesToRewrite(input.table(), plan.removed);
    }

    const auto children = apply::FindChildren(
        context_, snapshot, options.repoint ? apply::Search::kAlsoBeside : apply::Search::kListed);
    apply::ReferenceGuard guard(context_, snapshot);
    std::optional<dedup::Repointing> repointing;
    // Without a key, a winner has all the values of its losers.
    if (options.repoint && !options.key.empty() && !children.empty()) {
      repointing.emplace(context_, stored, plan.removed, pair(), children, transaction,
                         options.dry_run);
      last_moves_ = repointing->uncommitted();
      guard.WatchChildren(children);
    } else {
      guard.CheckRemoval(stored, plan.removed, children,
                         options.drop_all ? Msg("delete those rows first")
                                          : Msg("move those rows to the winners with `--repoint`"));
    }
    if (options.dry_run) return {.snapshot = snapshot};
    if (map_ != nullptr) other_bytes_ += map_->Write(stored, plan, pair());
    if (repointing && !repointing->Commit(moved_, other_bytes_))
      return {table::CommitResult::Outcome::kLostRace, snapshot};

    report_.run = transaction.id();
    const table::Operation operation = apply::DescribeDedup(report_, options.where);
    const table::CommitResult result = guard.Commit(transaction, [&] {
      return quarantine_ != nullptr ? quarantine_->Commit(apply::RejectsOf(options, stored, plan),
                                                          snapshot, transaction, operation)
                                    : transaction.Commit(operation);
    });
    report_.bytes_written =
        transaction.bytes_written() + (quarantine_ != nullptr ? quarantine_->bytes_written() : 0);
    report_.undo_version = snapshot->version().number();
    return result;
  }

  const Context& context_;
  const DedupOptions& given_;
  apply::Quarantine* quarantine_;
  dedup::LoserMap* map_;
  DedupReport report_;
  std::vector<ChildReport> last_moves_;  // Those that go with the removal of the losers.
  // These outlast an attempt.
  std::vector<ChildReport> moved_;
  std::int64_t other_bytes_ = 0;
};

}  // namespace

DedupReport Dedup(const DedupOptions& options) {
  apply::ValidateDedup(options);
  const Context context(options.resources);
  const auto sink = options.output ? apply::OpenOutput(context, *options.output) : nullptr;
  std::optional<apply::Quarantine> quarantine;
  if (options.quarantine) {
    quarantine.emplace(context, *options.quarantine, options.source.path,
                       options.output ? options.output->path : "");
  }
  std::optional<dedup::LoserMap> map;
  if (options.map) map.emplace(context, options);
  if (options.in_place)
    return InPlaceDedup(context, options, quarantine ? &*quarantine : nullptr,
                        map ? &*map : nullptr)
        .Run();

  const io::Input input = io::OpenInput(context, options.source);
  DedupOptions resolved = apply::WithDeclaredKey(options, input);
  const bool replaces_source = ReplacesSource(options, input);
  if (replaces_source) {
    // The safeguards of an in-place run, since there is no other copy.
    DedupOptions in_place = options;
    in_place.in_place = true;
    resolved.null_keys = apply::NullKeysOf(apply::WithDeclaredKey(std::move(in_place), input));
  }
  apply::DedupPlan plan = apply::PlanDedup(context, resolved, input, sink.get());
  DedupReport& report = plan.report;
  if (replaces_source) RequireAllRowsChosen(options, input, report);
  if (resolved.dry_run) return report;

  report.run = NewUuid();
  const keys::Projection columns(context, *input.rows,
                                 apply::OutputColumns(input, *sink, resolved.key));
  io::OfferStoredRowGroups(*sink, [&](std::size_t part) {
    return WholeRowGroup(context, *input.rows, plan.kept, part);
  });
  sink->Stage(apply::MakeFeed(columns, plan.kept));
  context.CheckCancelled();
  if (map) {
    report.bytes_written =
        map->Write(input, plan, *PairWithWinners(context, resolved, input, plan, sink.get()));
  }
  io::Written written;
  const auto publish = [&] { written = sink->Publish(); };
  // The output may replace the source, so the removed rows are made safe first.
  quarantine ? quarantine->StoreBefore(apply::RejectsOf(resolved, input, plan), report.run, publish)
             : publish();
  report.bytes_written += written.bytes + (quarantine ? quarantine->bytes_written() : 0);
  report.version = written.version;
  return report;
}

}  // namespace lakekey
