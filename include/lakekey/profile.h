#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/options.h"
#include "lakekey/report.h"

namespace lakekey {

/// Which sets of columns count as candidate keys. Identical copies of a row count as one row.
struct KeySearch {
  /// How many unique keys to find, and as many nearly unique ones. 0: no search.
  std::size_t candidates = 3;
  std::size_t max_columns = 3;  ///< From 1 to 6.
  /// A nearly unique key has at least this many distinct values without a NULL for each row.
  double min_unique = 0.8;
};

struct ProfileOptions {
  Source source;
  /// The only columns that are read, also to tell identical rows. Default: all.
  std::vector<std::string> columns;
  /// "describe" and "summary" stand for Spark's two lists. Default: those of summary, with nulls
  /// and count_distinct.
  std::vector<std::string> statistics;
  bool approximate = false;  ///< approx_count_distinct takes the place of count_distinct.
  double rsd = 0.05;
  std::vector<std::string> key;
  KeySearch search;
  std::string where;
  /// Also takes the statistics in Spark's layout: a row for each, named in "summary", all as text.
  std::optional<Output> output;
  Resources resources;

  void Define(auto& set) {
    source.DefineArgument(set);
    set.List("--columns", "COLS", "Only these columns", columns);
    DefineWhere(set, where);
    set.List("--stats", "NAMES",
             "count, nulls, count_distinct, approx_count_distinct, mean, stddev, min, max, "
             "percentiles such as 75%; or describe, summary, none",
             statistics);
    set.Flag("--approx", "Estimate the distinct counts", approximate);
    set.Share("--rsd", "The standard error of estimates. Default: 5%", [this](double share) {
      rsd = share;
      approximate |= statistics.empty();
    });
    set.Section("Keys");
    set.List("-k,--key", "COLS", "Count this key's duplicates. Default: the declared key", key);
    set.Count("--candidates", "Unique keys to find, and as many nearly unique. Default: 3",
              search.candidates);
    set.Count("--key-columns", "The most columns in a candidate. Default: 3", search.max_columns);
    set.Share("--min-unique", "What counts as nearly unique. Default: 80%", search.min_unique);
    set.Flag("--no-keys", "Look for no candidates, declared key or identical rows",
             [this] { search.candidates = 0; });
    DefineOptionalOutput(set, output);
    source.Define(set);
  }
};

struct ColumnProfile {
  std::string name;
  std::string type;
  std::vector<Cell> values;  ///< One for each statistic; NULL where it has no value.
};

/// How well some columns serve as a key. Every count is exact.
struct KeyProfile {
  std::vector<std::string> columns;
  std::int64_t null_key_rows = 0;  ///< The other counts leave these rows out.
  std::int64_t distinct_keys = 0;
  std::int64_t duplicate_keys = 0;
  std::int64_t conflicting_keys = 0;  ///< The duplicate keys whose rows are not all identical.
  /// The rows beyond one a key are either identical to another row, or conflicting.
  std::int64_t identical_rows = 0;
  std::int64_t conflicting_rows = 0;
  double uniqueness = 1;  ///< Distinct keys over distinct rows.

  /// Whether it would hold once identical copies are gone.
  bool IsUnique() const { return conflicting_rows == 0 && null_key_rows == 0; }
  bool Holds() const { return IsUnique() && identical_rows == 0; }
};

struct ProfileReport {
  std::int64_t rows = 0;
  std::optional<std::int64_t> version;  ///< Of a table.
  std::vector<std::string> statistics;
  std::vector<ColumnProfile> columns;
  /// Rows that repeat an earlier row in every column. Nothing if no key was sought or judged.
  std::optional<std::int64_t> identical_rows;
  std::optional<KeyProfile> key;  ///< The one that was given or declared.
  /// Fewest columns first. None has a subset that is unique, or like itself nearly unique.
  std::vector<KeyProfile> candidate_keys;
  bool search_complete = true;  ///< False if a limit left combinations untried.
};

/// Describes each column, and finds duplicates and candidate keys. The source is not changed.
ProfileReport Profile(const ProfileOptions& options);

std::string ToJson(const ProfileReport& report);

}  // namespace lakekey
