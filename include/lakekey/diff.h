#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakekey/options.h"
#include "lakekey/report.h"

namespace lakekey {

struct DiffOptions {
  Source source;  ///< A, the rows before.
  /// B, the rows after. Without a path or a stream, it is a version of the table `source`.
  Source other;
  std::vector<std::string> key;      ///< Default: the one that A declares, or else B.
  std::vector<std::string> columns;  ///< Default: all of B's.
  std::vector<std::string> ignore;
  std::vector<std::pair<std::string, std::string>> renames;  ///< A's name, and B's.
  /// "0.01", "0.1%", or for one column "amount=0.01" or "seen_at=1s".
  std::vector<std::string> tolerances;
  std::string where;
  std::size_t examples = 5;
  std::optional<Output> output;  ///< Gets the changes that make B of A.
  bool dry_run = false;
  Resources resources;

  void Define(auto& set) {
    set.SourceArgument("A, the rows before: a table, file, folder, quoted glob, or -", source);
    set.SourceArgument("B, the rows after. Default: the same table", other)
        .Named("OTHER", "other")
        .Optional();
    set.List("-k,--key", "COLS", "Columns or SQL expressions. Default: the declared key", key);
    set.Count("--from", "The version of A", source.version).Keyword("from_");
    set.Count("--to", "The version of B. Default: the latest", other.version);
    set.List("--columns", "COLS", "Compare only these columns", columns);
    set.List("--ignore", "COLS", "Compare all columns but these", ignore);
    set.ColumnPairs("--rename", "OLD=NEW,...", "Pair columns of A with those of B", renames);
    set.List("--tolerance", "[COL=]AMOUNT", "Values this close are equal: 0.01, 0.1% or COL=1s",
             tolerances);
    DefineWhere(set, where);
    set.Examples("--examples", "How many keys of each kind to show. Default: 5", examples);
    set.Flag("--dry-run", "Count the changes, and write nothing", dry_run);
    DefineOptionalOutput(set, output);
    set.Section("Input");
    source.DefineFormat(set);
    set.Finally([this] {
      other.format = source.format;
      other.text = source.text;
    });
  }
};

struct ValueChange {
  std::string column;
  Cell before;
  Cell after;
};

struct DiffExample {
  std::string kind;  ///< "inserted", "updated", "deleted" or "repeated".
  std::vector<Cell> key;
  std::int64_t rows_before = 0;
  std::int64_t rows_after = 0;
  std::vector<ValueChange> changes;  ///< Of an updated key.
};

/// A column that has two names or two types.
struct ColumnChange {
  std::string column;
  std::string before;
  std::string after;
};

/// Each key of either side is in one of inserted, updated, deleted and unchanged.
struct DiffReport {
  bool matches = true;  ///< No key has changed, and no column was added or dropped.
  std::vector<std::string> key;
  std::int64_t inserted = 0;
  std::int64_t updated = 0;
  std::int64_t deleted = 0;
  std::int64_t unchanged = 0;
  /// Each column that changed, and in how many keys. Repeated keys are not counted here.
  std::vector<std::pair<std::string, std::int64_t>> columns;
  std::int64_t repeated_keys = 0;  ///< Those with several rows on either side.
  std::int64_t rows_before = 0;
  std::int64_t rows_after = 0;
  std::vector<std::string> added_columns;  ///< They count as NULL in A.
  std::vector<std::string> dropped_columns;
  std::vector<ColumnChange> renamed_columns;
  std::vector<ColumnChange> retyped_columns;
  std::vector<DiffExample> examples;
  std::optional<std::int64_t> from_version;
  std::optional<std::int64_t> to_version;
  std::int64_t bytes_read = 0;
  std::int64_t rows_written = 0;
  std::int64_t bytes_written = 0;
  std::string command;  ///< The merge that applies the output, if one can.
};

/// Compares two sources, or two versions of a table, by key. A difference is no Error.
DiffReport Diff(const DiffOptions& options);

std::string ToJson(const DiffReport& report);

}  // namespace lakekey
