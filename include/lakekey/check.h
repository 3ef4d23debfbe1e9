#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/options.h"
#include "lakekey/report.h"

namespace lakekey {

/// A foreign key: every value of `columns` without a NULL must be in the parent.
struct Reference {
  std::vector<std::string> columns;
  std::string parent;
  std::vector<std::string> parent_columns;  ///< Default: the same names.
};

/// Reads "a,b=PARENT(x,y)".
Reference ParseReference(const std::string& text);
/// The text that ParseReference reads.
std::string Describe(const Reference& reference);

void DefineReferences(auto& set, const char* help, std::vector<Reference>& references) {
  set.Repeated("--references", "COLS=PARENT(COLS)", help, [&references](const std::string& text) {
    references.push_back(ParseReference(text));
  });
}

/// No two rows that pass the filter have the same values. A row with a NULL among them is exempt.
struct UniqueKey {
  std::vector<std::string> columns;  ///< Columns, or deterministic SQL expressions.
  std::string where;                 ///< Empty for all rows.

  bool operator==(const UniqueKey&) const = default;
};

/// The business key of an SCD 2 table: its versions never overlap, and at most one is open. It is
/// not unique.
struct HistoryKey {
  std::vector<std::string> columns;
  std::string from;     ///< The column with the time at which a version begins.
  std::string to;       ///< The column with the time at which it ends.
  std::string current;  ///< The column that marks the open version, if there is one.
  bool allow_null = false;
  std::optional<bool> inclusive_end;  ///< Whether a version still holds at `to`. Default: inferred.

  bool operator==(const HistoryKey&) const = default;
};

struct CheckOptions {
  Source source;
  /// Columns or SQL expressions. With no key and no references, those that the table declares.
  std::vector<std::string> key;
  std::vector<Reference> references;
  bool exact = false;
  bool allow_null = false;
  bool full = false;
  std::string where;
  std::size_t examples = 5;
  Resources resources;
  std::vector<UniqueKey> unique_keys;  ///< Further keys to check.
  std::optional<HistoryKey> history;

  void Define(auto& set) {
    source.DefineArgument(set);
    set.List("-k,--key", "COLS", "Columns or SQL expressions. Default: the declared keys", key);
    set.Flag("--exact", "Whole rows are the key", exact);
    DefineReferences(set, "Find rows without a parent. May be repeated", references);
    set.Flag("--allow-null", "Accept rows with a NULL in the key", allow_null);
    set.Flag("--full", "Ignore earlier proofs and read every key", full);
    DefineWhere(set, where);
    DefineExamples(set, examples);
    source.Define(set);
  }
};

struct ReferenceReport {
  Reference reference;
  std::int64_t orphan_rows = 0;
  std::int64_t orphan_keys = 0;
  std::vector<KeyExample> examples;
};

struct UniqueKeyReport {
  UniqueKey key;
  std::int64_t duplicate_keys = 0;
  std::int64_t surplus_rows = 0;
  std::vector<KeyExample> examples;
};

/// A primary or foreign key that Unity Catalog declares.
struct ConstraintReport {
  std::string name;
  Reference reference;  ///< A primary key has no parent.
  bool rely = false;    ///< Whether the catalog lets an optimizer take it to be true.
  bool holds = true;
};

struct CheckReport {
  bool holds = true;
  std::vector<std::string> key;      ///< Empty if only references were checked.
  std::vector<std::string> columns;  ///< All those of the source.
  bool allow_null = false;
  std::int64_t rows = 0;
  /// These three leave out the rows with a NULL in their key.
  std::int64_t distinct_keys = 0;
  std::int64_t duplicate_keys = 0;
  std::int64_t surplus_rows = 0;
  std::int64_t null_key_rows = 0;
  std::int64_t orphan_rows = 0;   ///< Rows that break at least one reference.
  std::int64_t rows_scanned = 0;  ///< Rows read from data files, those of parents included.
  std::vector<KeyExample> examples;
  std::vector<Place> null_examples;
  std::vector<ReferenceReport> references;
  std::vector<ConstraintReport> constraints;  ///< Of a uc:// table, if no key was given.
  /// Of an SCD 2 table: its business key, and how many of those have overlapping versions or more
  /// than one current row.
  std::vector<std::string> history_key;
  std::int64_t overlapping_keys = 0;
  std::vector<KeyExample> overlap_examples;
  std::optional<std::int64_t> version;  ///< Of a table.
  std::vector<UniqueKeyReport> unique_keys;
  std::optional<HistoryKey> history;  ///< The history key that was checked.
  std::string history_fault;          ///< What is wrong with it, if anything.
  std::string history_hint;           ///< What to do about that.
};

/// Tells whether the keys hold. A broken key is a report, not an Error. No data is changed.
CheckReport Check(const CheckOptions& options);

std::string ToJson(const CheckReport& report);

}  // namespace lakekey
