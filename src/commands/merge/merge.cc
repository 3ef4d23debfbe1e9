#include "lakekey/merge.h"

#include "base/error.h"
#include "base/read_meter.h"
#include "base/text.h"

#include "apply/rows.h"
#include "apply/source_progress.h"
#include "catalog/catalog.h"
#include "commands/merge/attempt.h"
#include "io/table_sink.h"

namespace lakekey {
namespace {

void Validate(const MergeOptions& options) {
  RefuseIf(options.rule.ties == Ties::kAll,
           "`--ties all` keeps several rows of a key, and only dedup takes it",
           "choose `--ties last`, `first` or `error`");
  RefuseIf(options.insert_only && (!options.delete_when.empty() || options.delete_missing),
           "`--insert-only` changes no stored row, so it cannot delete", "leave out one of them");
  RefuseIf(options.new_files_only && options.delete_missing,
           "`--delete-missing` needs the whole source, and `--new-files-only` reads part of it",
           "leave out one of them");
  RefuseIf(
      options.new_files_only && (options.source.path == "-" || options.source.stream != nullptr ||
                                 catalog::IsTable(options.source.path)),
      "`--new-files-only` is for a folder or a glob of files",
      "to follow a Delta table, use `lakekey cdc`");
}

}  // namespace

MergeReport Merge(const MergeOptions& options) {
  Validate(options);
  const Context context(options.resources);
  const ReadMeter meter;
  const std::string& path = options.table.path;
  MergeReport report;
  std::optional<apply::Quarantine> quarantine;
  std::optional<io::Input> source;
  const auto attempt = [&](const table::SnapshotPtr& table) -> table::CommitResult {
    report = {.key = options.key,
              .dry_run = options.dry_run,
              .skipped = apply::IsAlreadyApplied(options.step, table)};
    if (report.skipped) return {.snapshot = table};
    if (!table) apply::RequireCreatable(path, options.key);
    if (options.quarantine && !quarantine)
      quarantine.emplace(context, *options.quarantine, options.source.path, path);

    // On a retry, another writer may have ingested some files. Any other source is opened only
    // once.
    apply::TakenFiles files(table, "merge");
    if (options.new_files_only) {
      source = io::OpenInput(context, options.source,
                             {.wanted = [&](const std::string& file, const storage::Entry& entry) {
                               return files.Take(file, entry);
                             }});
    } else if (!source) {
      source = io::OpenInput(context, options.source);
    }
    if (!table && source->IsBlank()) {
      context.Warn(Str("the source has no columns, so {} was not made", path));
      return {};
    }
    merge::MergeAttempt merge(context, options, *source, table,
                              quarantine ? &*quarantine : nullptr);
    table::CommitResult result = merge.Run(files);
    report = merge.report();
    return result;
  };
  const table::CommitResult result =
      table::RetryOnLostRace(context, io::OpenTableIfPresent(context, path), attempt);
  if (result.snapshot) report.version = result.snapshot->version().number();
  report.bytes_read = meter.bytes();
  if (report.created && !options.dry_run) {
    context.Warn(Str("created the table {}, with the unique key ({})", path, Join(report.key)));
  }
  if (!options.table.deletion_vectors && report.changed_columns.empty())
    apply::SuggestDeletionVectors(context, report.bytes_to_rewrite);
  return report;
}

}  // namespace lakekey
