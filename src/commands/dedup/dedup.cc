#include "lakekey/dedup.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "apply/cdc_declaration.h"
#include "apply/check.h"
#include "apply/dedup.h"
#include "apply/quarantine.h"
#include "apply/rows.h"
#include "base/error.h"
#include "base/text.h"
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

// Removes the losers from a table in one commit. `quarantine` may be null.
DedupReport DedupInPlace(const Context& context, const DedupOptions& given,
                         apply::Quarantine* quarantine) {
  DedupReport report;
  // Any concurrent commit can change the losers, so a lost race is always retried from the start.
  const auto attempt = [&](const table::SnapshotPtr& snapshot) -> table::CommitResult {
    table::Transaction transaction(context, snapshot);
    const io::Input input =
        io::WithTypes(context, io::OpenInput(context, snapshot), given.source.text);
    const DedupOptions options = apply::WithDeclaredKey(given, input);
    const apply::DedupPlan plan = apply::PlanDedup(context, options, input, nullptr);
    report = plan.report;
    if (report.removed == 0) {
      if (quarantine != nullptr && !options.dry_run) quarantine->Recover(*snapshot);
      return {.snapshot = snapshot};
    }
    apply::RequireNoCdc(*snapshot->definition(), "removing rows from it");
    io::ApplySettings({.deletion_vectors = options.deletion_vectors}, transaction);
    transaction.Delete(input.table(), plan.removed);
    if (!transaction.definition()->WritesDeletionVectors()) {
      report.bytes_to_rewrite = apply::BytesToRewrite(input.table(), plan.removed);
    }
    if (options.dry_run) return {.snapshot = snapshot};

    report.run = transaction.id();
    const table::Operation operation = apply::DescribeDedup(report, options.where);
    const io::Input stored =
        input.untyped ? io::Input{input.untyped, input.format, snapshot} : input;
    const table::CommitResult result =
        quarantine != nullptr ? quarantine->Commit(apply::RejectsOf(options, stored, plan),
                                                   snapshot, transaction, operation)
                              : transaction.Commit(operation);
    report.bytes_written =
        transaction.bytes_written() + (quarantine != nullptr ? quarantine->bytes_written() : 0);
    report.undo_version = snapshot->version().number();
    return result;
  };
  const table::CommitResult result =
      table::RetryOnLostRace(context, apply::OpenLatest(context, given.source), attempt);
  report.version = result.snapshot->version().number();
  if (!given.deletion_vectors) apply::SuggestDeletionVectors(context, report.bytes_to_rewrite);
  return report;
}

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
  if (options.in_place) return DedupInPlace(context, options, quarantine ? &*quarantine : nullptr);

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
  io::Written written;
  const auto publish = [&] { written = sink->Publish(); };
  // The output may replace the source, so the removed rows are made safe first.
  quarantine ? quarantine->StoreBefore(apply::RejectsOf(resolved, input, plan), report.run, publish)
             : publish();
  report.bytes_written = written.bytes + (quarantine ? quarantine->bytes_written() : 0);
  report.version = written.version;
  return report;
}

}  // namespace lakekey
