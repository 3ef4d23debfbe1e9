#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/keys.h"
#include "lakekey/merge.h"
#include "lakekey/options.h"
#include "lakekey/report.h"

namespace lakekey {

struct DeleteOptions {
  std::string table;
  Keys keys;
  bool cascade = false;
  bool dry_run = false;
  std::optional<JobStep> step;
  std::optional<bool> deletion_vectors;  ///< Of this table only. Default: as it has it.
  Resources resources;

  void Define(auto& set) {
    DefineTableArgument(set, table);
    keys.Define(set);
    set.Flag("--cascade", "Also delete the rows that refer to those, in declared children",
             cascade);
    set.Flag("--dry-run", "Count the rows, and write nothing", dry_run);
    set.Value("--txn", "APP:N", "Do nothing if the table has step N of this job, or a later one",
              [this](const std::string& text) { step = ParseJobStep(text); });
    DefineDeletionVectors(set, deletion_vectors);
    keys.DefineInput(set);
  }
};

struct DeleteReport {
  std::vector<std::string> key;
  bool dry_run = false;
  bool committed = false;
  bool skipped = false;               ///< The job's step had been done.
  std::int64_t deleted = 0;           ///< The rows that had those keys.
  std::int64_t missing = 0;           ///< The keys that no row had.
  std::int64_t cascaded = 0;          ///< The rows that went with them, in any table.
  std::vector<ChildReport> children;  ///< The tables of those rows.
  std::int64_t bytes_written = 0;
  std::int64_t bytes_to_rewrite = 0;  ///< The size of the files to be written anew.
  std::int64_t version = 0;           ///< The one made, or else the latest.
};

/// Deletes the rows of some keys. A key that no row has is no error. Rows of a declared child that
/// would be left without a parent are kViolation, unless they go too. A cascade commits to each
/// table in turn, children first: if it fails midway, those commits stay, and a rerun finishes.
DeleteReport Delete(const DeleteOptions& options);

std::string ToJson(const DeleteReport& report);

}  // namespace lakekey
