#pragma once

// Maintenance of a table.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakekey/options.h"

namespace lakekey {

struct DescribeOptions {
  std::string table;
  std::optional<std::int64_t> version;

  void Define(auto& set) {
    DefineTableArgument(set, table);
    set.Count("--version", "Default: the latest", version);
  }
};

struct TableReport {
  std::string id;
  std::int64_t version = 0;
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  std::optional<std::int64_t> rows;                          ///< If the log records every file's.
  std::vector<std::pair<std::string, std::string>> columns;  ///< Names, and Arrow's for the types.
  std::vector<std::string> partition_by;
  int reader_version = 0;
  int writer_version = 0;
  std::vector<std::string> features;
  std::map<std::string, std::string> properties;
  std::string format;             ///< "delta" or "iceberg".
  std::vector<std::string> keys;  ///< What it declares, in the words of `key show`.
};

/// Reads only the log or, in Iceberg, the metadata and what it takes to count deleted rows.
TableReport DescribeTable(const DescribeOptions& options, const Resources& resources = {});

struct HistoryEntry {
  std::int64_t version = 0;
  std::string time;       ///< ISO 8601, in UTC.
  std::string operation;  ///< Empty if the writer did not say; so is `engine`.
  std::string engine;
  std::map<std::string, std::string> parameters;
  std::map<std::string, std::string> metrics;
};

struct HistoryOptions {
  std::string table;
  std::optional<std::int64_t> limit;  ///< Default: every commit that the log still has.

  void Define(auto& set) {
    DefineTableArgument(set, table);
    set.Count("--limit", "Default: all", limit);
  }
};

struct HistoryReport {
  std::vector<HistoryEntry> commits;  ///< The newest first.
};

HistoryReport History(const HistoryOptions& options, const Resources& resources = {});

struct RestoreOptions {
  std::string table;
  std::int64_t version = 0;
  bool force = false;  ///< Discard several commits although another writer made one of them.
  bool dry_run = false;

  void Define(auto& set) {
    DefineTableArgument(set, table);
    version = -1;  // Until one is given: 0 would be a version to go back to.
    set.Count("--version", "The version to go back to", version).Required();
    set.Flag("--force", "Also discard the commits of other writers", force);
    set.Flag("--dry-run", "Only list what would be discarded", dry_run);
  }
};

struct RestoreReport {
  std::int64_t restored_version = 0;
  std::int64_t version = 0;  ///< The table's latest version afterwards.
  bool committed = false;    ///< False in a dry run, or if the table is already as it was then.
  std::int64_t files_restored = 0;
  std::int64_t files_removed = 0;
  std::vector<HistoryEntry> discarded;  ///< The newest first.
};

/// Makes a new version with the rows, schema and properties of an earlier one. Refuses with
/// kViolation if `force` is needed, and with kNotFound if a file has been vacuumed.
RestoreReport Restore(const RestoreOptions& options, const Resources& resources = {});

struct CompactOptions {
  std::string table;
  std::optional<std::int64_t> target_file_bytes;
  bool dry_run = false;

  void Define(auto& set) {
    DefineTableArgument(set, table);
    set.Size("--target-size", "Of the new files. Default: delta.targetFileSize, or 128MiB",
             target_file_bytes);
    set.Flag("--dry-run", "Only say how much would be rewritten", dry_run);
  }
};

struct CompactReport {
  bool dry_run = false;
  std::int64_t files_removed = 0;
  std::int64_t files_added = 0;
  std::int64_t rows_purged = 0;  ///< Deleted rows that no live file holds any longer.
  std::int64_t bytes_to_rewrite = 0;
  std::int64_t bytes_written = 0;
  std::int64_t version = 0;
  /// Of Iceberg, replaced with deletes by position. Files are then joined only where they are many.
  std::int64_t equality_delete_files = 0;
};

/// Joins small files and purges deleted rows, in one commit that changes no row.
CompactReport Compact(const CompactOptions& options, const Resources& resources = {});

/// Every name is that of a column before the change. Types are spelled as in TextOptions::types.
struct AlterOptions {
  std::string table;
  std::vector<std::pair<std::string, std::string>> add;
  std::vector<std::pair<std::string, std::string>> rename;
  std::vector<std::string> drop;
  std::vector<std::pair<std::string, std::string>> retype;
  std::vector<std::pair<std::string, std::string>> properties;
  bool dry_run = false;

  void Define(auto& set) {
    DefineTableArgument(set, table);
    set.ColumnPairs("--add", "COL=TYPE,...", "New columns, which are NULL in the stored rows", add);
    set.ColumnPairs("--rename", "OLD=NEW,...", "New names", rename);
    set.List("--drop", "COLS", "Columns to drop", drop);
    set.ColumnPairs("--retype", "COL=TYPE,...", "New types, spelled as for --types", retype);
    DefineProperties(set, properties);
    set.Flag("--dry-run", "Only try the change, and say how much would be rewritten", dry_run);
  }
};

struct AlterReport {
  bool dry_run = false;
  bool committed = false;
  std::int64_t version = 0;
  std::int64_t bytes_to_rewrite = 0;  ///< The size of the files to be written anew.
  std::int64_t bytes_written = 0;
  std::vector<std::pair<std::string, std::string>> columns;  ///< Afterwards, as in TableReport.
};

/// Adds, renames, drops and retypes columns in one commit. It rewrites the data files unless the
/// table's protocol has a cheaper way. A value that does not fit its new type is kBadInput.
AlterReport Alter(const AlterOptions& options, const Resources& resources = {});

struct VacuumOptions {
  std::string table;
  bool dry_run = true;
  std::optional<double> retain_hours;
  bool force = false;
  bool own_files = false;

  void Define(auto& set) {
    DefineTableArgument(set, table);
    set.Flag("--apply", "Delete the files", [this] { dry_run = false; });
    // Applied second, so it wins over --apply.
    set.Flag("--dry-run", "Only list them, which is the default", dry_run);
    set.Number("--retain-hours", "HOURS", "Default: the table's retention, or else a week",
               retain_hours);
    set.Flag("--force", "Allow less than the table's retention", force);
    set.Flag("--own-files", "Only those of the key index and of cdc's state", own_files);
  }
};

struct VacuumReport {
  bool dry_run = true;
  double retain_hours = 0;
  std::vector<std::string> files;  ///< Relative to the table, by name.
  std::int64_t bytes = 0;
};

/// Deletes the data, change and deletion vector files that no version within the retention needs.
/// If it fails, some of them may be gone.
VacuumReport Vacuum(const VacuumOptions& options, const Resources& resources = {});

struct RegisterOptions {
  std::string table;
  std::string name;

  void Define(auto& set) {
    DefineTableArgument(set, table);
    set.Argument("NAME", "Its new name, as uc://CATALOG.SCHEMA.TABLE", name);
  }
};

struct RegisterReport {
  bool registered = false;  ///< False if it had that name already.
  std::string location;
};

/// Makes a Delta table an external table of Unity Catalog. Its files stay as they are.
RegisterReport Register(const RegisterOptions& options, const Resources& resources = {});

std::string ToJson(const RegisterReport& report);
std::string ToJson(const TableReport& report);
std::string ToJson(const HistoryReport& report);
std::string ToJson(const RestoreReport& report);
std::string ToJson(const CompactReport& report);
std::string ToJson(const AlterReport& report);
std::string ToJson(const VacuumReport& report);

}  // namespace lakekey
