#include "lakekey/dedup.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "apply/check.h"
#include "apply/quarantine.h"
#include "apply/rows.h"
#include "base/error.h"
#include "base/text.h"
#include "commands/dedup/in_place.h"
#include "commands/dedup/plan.h"
#include "io/pipes.h"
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

}  // namespace

void dedup::ValidateDedup(const DedupOptions& options) {
  RefuseIf(!options.output && !options.in_place && !options.dry_run, "the result has nowhere to go",
           "add `-o OUT`, or `--in-place` for a Delta table, or `--dry-run` to only look");
  RefuseIf(options.output && options.in_place,
           "`-o` and `--in-place` both say where the result goes", "use one of them");
  RefuseIf(options.exact && !options.key.empty(),
           "`--exact` makes whole rows the key, and `--key` names another", "use one of them");
  RefuseIf(options.drop_all && !options.rule.empty(),
           "`--drop-all` keeps no row of a repeated key, so there is no winner to choose",
           "leave out either `--drop-all` or the rule");
}

DedupReport Dedup(const DedupOptions& options) {
  dedup::ValidateDedup(options);
  const Context context(options.resources);
  const auto sink = options.output ? apply::OpenOutput(context, *options.output) : nullptr;
  std::optional<apply::Quarantine> quarantine;
  if (options.quarantine) {
    quarantine.emplace(context, *options.quarantine, options.source.path,
                       options.output ? options.output->path : "");
  }
  if (options.in_place)
    return dedup::DedupInPlace(context, options, quarantine ? &*quarantine : nullptr);

  const io::Input input = io::OpenInput(context, options.source);
  DedupOptions resolved = dedup::WithDeclaredKey(options, input);
  const bool replaces_source = ReplacesSource(options, input);
  if (replaces_source) {
    // The safeguards of an in-place run, since there is no other copy.
    DedupOptions in_place = options;
    in_place.in_place = true;
    resolved.null_keys = dedup::NullKeysOf(dedup::WithDeclaredKey(std::move(in_place), input));
  }
  dedup::DedupPlan plan = dedup::PlanDedup(context, resolved, input, sink.get());
  DedupReport& report = plan.report;
  if (replaces_source) RequireAllRowsChosen(options, input, report);
  if (resolved.dry_run) return report;

  report.run = NewUuid();
  const keys::Projection columns(context, *input.rows,
                                 apply::OutputColumns(input, *sink, resolved.key));
  sink->Stage(apply::MakeFeed(columns, plan.kept));
  context.CheckCancelled();
  io::Written written;
  const auto publish = [&] { written = sink->Publish(); };
  // The output may replace the source, so the removed rows are made safe first.
  quarantine ? quarantine->Before(dedup::RejectsOf(resolved, input, plan), report.run, publish)
             : publish();
  report.bytes_written = written.bytes + (quarantine ? quarantine->bytes_written() : 0);
  report.version = written.version;
  return report;
}

}  // namespace lakekey
