#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/options.h"
#include "lakekey/report.h"

namespace lakekey {

struct DedupOptions {
  Source source;
  std::vector<std::string> key;
  bool exact = false;  ///< Whole rows are the key, whatever is declared.
  Rule rule;
  std::optional<NullKeys> null_keys;
  bool drop_all = false;
  std::string where;

  std::optional<Output> output;
  bool in_place = false;
  std::optional<bool> deletion_vectors;  ///< In place. Default: as the table has it.
  bool dry_run = false;
  /// Receives the removed rows, with `_lakekey_reason` and `_lakekey_run`. A table is appended to.
  std::optional<Output> quarantine;
  std::size_t examples = 5;  ///< How many keys a dry run shows.
  Resources resources;
  /// Receives each loser beside its winner, as the columns `loser_NAME` and `winner_NAME`.
  std::optional<Output> map;
  bool repoint = false;  ///< In place: the rows that refer to a loser move to its winner.

  void Define(auto& set) {
    source.DefineArgument(set);
    set.List("-k,--key", "COLS",
             "Columns or SQL expressions. Default: the declared key, or else whole rows", key);
    set.Flag("--exact", "Whole rows are the key", exact);
    DefineNullKeys(set, "group; reject if the source is changed", null_keys);
    DefineWhere(set, where);
    rule.Define(set);
    set.Flag("--drop-all", "Keep no row of a repeated key", drop_all);
    // Two of the output's options also serve the table in place, the quarantine and the map.
    set.Finally([this] {
      deletion_vectors = output->deletion_vectors;
      if (quarantine) quarantine->overwrite = output->overwrite;
      if (map) map->overwrite = output->overwrite;
    });
    set.RefuseWhen(
        [this] {
          return in_place && output->path.empty() &&
                 (output->append || !output->partition_by.empty() || !output->properties.empty());
        },
        "`--append`, `--partition-by` and `--property` describe an output, and `--in-place` has "
        "none",
        "leave them out, or write a table with `-o`");
    DefineOptionalOutput(set, output);
    set.Flag("--in-place", "Remove the losers from the table, in one commit", in_place);
    set.Flag("--dry-run", "Show winners beside losers, and write nothing", dry_run);
    DefineExamples(set, examples);
    DefineQuarantine(set, "Keep the removed rows here", quarantine);
    set.Path("--map", "OUT", "Write each loser beside its winner",
             [this](const std::string& path) { map.emplace().path = path; });
    set.Flag("--repoint", "In place: first move the rows of declared children to the winners",
             repoint);
    source.Define(set);
  }
};

struct ExampleRow {
  Place place;
  bool kept = false;
  std::vector<Cell> values;  ///< One for each of DedupReport::columns.
};

/// The winner of a repeated key beside its first few losers.
struct DedupExample {
  std::vector<Cell> key;
  std::int64_t rows = 0;
  std::vector<ExampleRow> shown;
};

struct DedupReport {
  std::vector<std::string> key;  ///< Empty for whole rows.
  std::vector<std::string> columns;
  std::vector<std::string> order_columns;  ///< The columns that the rule names.
  bool dry_run = false;
  std::int64_t rows_in = 0;
  std::int64_t rows_out = 0;
  std::int64_t removed = 0;
  std::int64_t duplicate_keys = 0;
  std::int64_t ties_by_position = 0;  ///< Keys whose winner only the input order decided.
  std::int64_t null_key_rows = 0;
  std::int64_t bytes_written = 0;
  std::int64_t bytes_to_rewrite = 0;    ///< In place: the size of the files to be written anew.
  std::optional<std::int64_t> version;  ///< Of the table written, or left as it was.
  std::optional<std::int64_t> undo_version;  ///< After a commit in place: the version before.
  std::string run;                           ///< This run's `_lakekey_run`.
  std::vector<DedupExample> examples;        ///< In a dry run.
  std::int64_t repointed = 0;                ///< Rows that were moved to a winner.
  std::vector<ChildReport> children;         ///< The tables of those rows.
};

/// Leaves one row for each key. File output keeps the input's order.
DedupReport Dedup(const DedupOptions& options);

std::string ToJson(const DedupReport& report);

}  // namespace lakekey
