#include "commands/dedup/in_place.h"

#include "apply/cdc_declaration.h"
#include "apply/rows.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "commands/dedup/plan.h"
#include "io/table_folders.h"
#include "io/table_sink.h"
#include "io/typed_input.h"

namespace lakekey::dedup {

table::SnapshotPtr OpenLatest(const Context& context, const Source& source) {
  if (source.stream != nullptr || !catalog::IsTable(source.path)) {
    if (source.stream == nullptr && source.path != "-") io::RequirePlainFiles(source.path);
    throw Error(ErrorKind::kUsage,
                Msg("`--in-place` needs a Delta table, and {} is not one", source.path),
                Msg("write the result elsewhere with `-o OUT`"));
  }
  if (source.version) {
    throw Error(ErrorKind::kUsage,
                Msg("`--in-place` changes the latest version, not an earlier one"),
                Msg("leave out `--version`, or write the result elsewhere with `-o OUT`"));
  }
  return catalog::OpenTable(context, source.path);
}

table::Operation DescribeDedup(const DedupReport& report, const std::string& where) {
  table::Operation operation{.name = "DELETE",
                             .parameters = {{"predicate", "[]"},
                                            {"lakekey.command", "dedup"},
                                            {"lakekey.key", Join(report.key, ",")}},
                             .metrics = {{"numDeletedRows", report.removed}}};
  if (!where.empty()) operation.parameters["lakekey.where"] = where;
  return operation;
}

DedupReport DedupInPlace(const Context& context, const DedupOptions& given,
                         apply::Quarantine* quarantine) {
  DedupReport report;
  // Any concurrent commit can change the losers, so a lost race is always retried from the start.
  const auto attempt = [&](const table::SnapshotPtr& snapshot) -> table::CommitResult {
    table::Transaction transaction(context, snapshot);
    const io::Input input =
        io::WithTypes(context, io::OpenInput(context, snapshot), given.source.text);
    const DedupOptions options = WithDeclaredKey(given, input);
    const DedupPlan plan = PlanDedup(context, options, input, nullptr);
    report = plan.report;
    if (report.removed == 0) {
      if (quarantine != nullptr && !options.dry_run) quarantine->Settle(*snapshot);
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
    const table::Operation operation = DescribeDedup(report, options.where);
    const io::Input stored =
        input.untyped ? io::Input{input.untyped, input.format, snapshot} : input;
    const table::CommitResult result =
        quarantine != nullptr
            ? quarantine->Commit(RejectsOf(options, stored, plan), snapshot, transaction, operation)
            : transaction.Commit(operation);
    report.bytes_written =
        transaction.bytes_written() + (quarantine != nullptr ? quarantine->bytes_written() : 0);
    report.undo_version = snapshot->version().number();
    return result;
  };
  const table::CommitResult result =
      table::RetryOnLostRace(context, OpenLatest(context, given.source), attempt);
  report.version = result.snapshot->version().number();
  if (!given.deletion_vectors) apply::SuggestDeletionVectors(context, report.bytes_to_rewrite);
  return report;
}

}  // namespace lakekey::dedup
