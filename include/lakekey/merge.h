#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/options.h"

namespace lakekey {

/// The most rows that may be deleted for being absent from a source.
struct DeleteLimit {
  double amount = 50;
  bool is_percent = true;
};

/// Reads "1000" or "80%".
DeleteLimit ParseDeleteLimit(const std::string& text);

/// What a field means that a record or an event lacks.
enum class Absent : std::uint8_t { kKeep, kNull };

/// One step of a job, for idempotent writes. A step at or below the table's last is skipped.
struct JobStep {
  std::string app;
  std::int64_t version = 0;
};

/// Reads "APP:N".
JobStep ParseJobStep(const std::string& text);

void DefineMaxDelete(auto& set, DeleteLimit& limit) {
  set.Value("--max-delete", "N|N%", "How many rows may be deleted for being missing. Default: 50%",
            [&limit](const std::string& text) { limit = ParseDeleteLimit(text); })
      .AsNumber();
}

/// The options of merge and cdc that say whether to commit, and where the other rows go.
void DefineCommit(auto& set, auto& options) {
  set.Value("--txn", "APP:N", "Do nothing if the table has step N of this job, or a later one",
            [&options](const std::string& text) { options.step = ParseJobStep(text); });
  set.Flag("--dry-run", "Count the changes, and write nothing", options.dry_run);
  DefineQuarantine(set, "Keep the rows that are not applied here", options.quarantine);
  set.Flag("--overwrite", "Replace an existing quarantine file", [&options] {
    if (options.quarantine) options.quarantine->overwrite = true;
  });
}

struct MergeOptions {
  /// The table's path, and its partitioning, properties and deletion vectors. It is made if absent.
  Output table;
  Source source;
  std::vector<std::string> key;
  Rule rule;  ///< Default: the declared one.
  /// By default a key that is wholly NULL is rejected, and one that is partly NULL matches. A
  /// primary key always rejects both.
  std::optional<NullKeys> null_keys;
  std::string where;  ///< Narrows the source, and the reach of `delete_missing`.
  std::vector<std::string> except;
  /// Unset, a column that the whole source lacks keeps its value. If only some records lack it, the
  /// merge stops where the choice would change a value.
  std::optional<Absent> absent;

  bool insert_only = false;
  std::string delete_when;
  bool delete_missing = false;
  DeleteLimit max_delete;
  bool evolve_schema = false;
  bool new_files_only = false;
  std::optional<JobStep> step;
  bool adopt = false;

  bool dry_run = false;
  /// Receives the rows that are not applied, instead of NULL keys and orphans failing the merge.
  std::optional<Output> quarantine;
  Resources resources;

  void Define(auto& set) {
    DefineTableArgument(set, table.path);
    source.DefineArgument(set);
    set.List("-k,--key", "COLS", "Default: the declared key", key);
    DefineNullKeys(set, "reject a key that is wholly NULL", null_keys);
    DefineWhere(set, where);
    DefineExcept(set, "Leave out these columns of the source", except);
    set.Choice("--absent", "A field that a record lacks keeps its value, or is NULL",
               {"keep", "null"}, absent);
    set.Flag("--insert-only", "Leave the keys that are there as they are", insert_only);
    set.Text("--delete-when", "EXPR", "Rows for which this SQL is true delete their key",
             delete_when);
    set.Flag("--delete-missing", "Delete the keys that the source lacks", delete_missing);
    DefineMaxDelete(set, max_delete);
    DefineEvolveSchema(set, evolve_schema);
    set.Flag("--new-files-only", "Skip files that an earlier such merge ingested", new_files_only);
    set.Flag("--adopt", "Go on although the record of those files may not match the rows", adopt);
    DefineCommit(set, *this);
    rule.Define(set);
    table.DefineTableSettings(set);
    source.Define(set);
  }
};

/// Each source row is in one of inserted, updated, unchanged, stale, duplicates and rejected,
/// unless it deleted a row.
struct MergeReport {
  std::vector<std::string> key;
  bool dry_run = false;
  bool created = false;
  bool committed = false;
  bool skipped = false;  ///< The job's step had been done.
  std::int64_t source_rows = 0;
  std::int64_t inserted = 0;
  std::int64_t updated = 0;
  std::int64_t deleted = 0;
  std::int64_t unchanged = 0;
  std::int64_t stale = 0;       ///< Lost to the stored row.
  std::int64_t duplicates = 0;  ///< Lost to another row of the source.
  std::int64_t rejected = 0;    ///< Quarantined for a NULL key or a missing parent.
  std::int64_t ties_by_position = 0;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;     ///< To the table and the quarantine, with the key index.
  std::int64_t bytes_to_rewrite = 0;  ///< The size of the files to be written anew.
  std::vector<std::string> added_columns;
  std::vector<std::string> changed_columns;  ///< Columns that got another type, or more fields.
  std::optional<std::int64_t> version;       ///< The one made, or else the latest.
  std::string run;                           ///< This run's `_lakekey_run`.
  std::int64_t orphaned_rows = 0;            ///< Of cdc: rows of children that lost their parent.
};

/// Upserts by key and column name, in one commit. Processes may merge into one table at once.
MergeReport Merge(const MergeOptions& options);

std::string ToJson(const MergeReport& report);

}  // namespace lakekey
