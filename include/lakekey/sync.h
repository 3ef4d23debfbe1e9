#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/options.h"
#include "lakekey/report.h"

namespace lakekey {

enum class SyncMode : std::uint8_t {
  kSnapshot,    ///< Loads every row.
  kTriggered,   ///< Applies what has changed in a table since the last sync.
  kContinuous,  ///< The same, over and over, until it is cancelled.
};

/// How the rows to write were found.
enum class SyncMethod : std::uint8_t {
  kNone,        ///< The table was at that version already.
  kLoad,        ///< All rows were loaded in the place of any others.
  kCompare,     ///< All rows were compared with the table's.
  kLog,         ///< From the files that its commits added and removed.
  kChangeFeed,  ///< From the change feed.
};

/// Of one transaction, or of a whole call.
struct SyncReport {
  std::string table;  ///< With its schema.
  std::vector<std::string> key;
  SyncMethod method = SyncMethod::kNone;
  bool created = false;
  std::int64_t upserted = 0;
  std::int64_t deleted = 0;        ///< A load deletes all the rows that were there.
  std::int64_t rows = 0;           ///< In the table afterwards.
  std::int64_t null_key_rows = 0;  ///< Left out of the whole version.
  std::vector<std::string> added_columns;
  std::optional<std::int64_t> version;  ///< Of a source table.
};

struct SyncOptions {
  Source source;
  /// A libpq URL or list of keywords. What it leaves out comes from libpq's environment variables
  /// and files. It is never logged or stored.
  std::string to;
  std::string table;  ///< "name" or "schema.name", in the case given. Quote a part that has a dot.
  /// Columns. Default: the key and rule that the last sync was given, or else the declared ones.
  std::vector<std::string> key;
  Rule rule;  ///< Without one, a repeated key is refused.
  std::vector<std::string> except;
  std::optional<SyncMode> mode;
  /// Take over a table that lakekey did not create, or that follows another source.
  bool overwrite = false;
  bool online = false;
  bool replace_nul = false;

  std::chrono::milliseconds interval = std::chrono::seconds(1);
  std::function<void(const SyncReport&)> on_round;  ///< In continuous mode, after each commit.
  Resources resources;

  void Define(auto& set) {
    source.DefineArgument(set);
    set.Text("--to", "URL", "postgresql://user@host/database; PGPASSWORD and the like apply", to)
        .Required();
    set.Text("--table", "NAME", "The Postgres table, as NAME or SCHEMA.NAME", table).Required();
    set.List("-k,--key", "COLS", "The primary key. Default: the last sync's, or the declared one",
             key);
    set.Choice("--mode", "Default: triggered for a table, and else snapshot",
               {"snapshot", "triggered", "continuous"}, mode);
    set.Duration("--interval", "How often a continuous sync looks. Default: 1s", interval);
    set.Flag("--online", "In a snapshot, write only what differs, so readers never wait", online);
    set.Flag("--overwrite", "Take over a table that this sync did not create", overwrite);
    DefineExcept(set, "Leave these columns out", except);
    set.Flag("--replace-nul", "Store U+FFFD for NUL characters outside the key", replace_nul);
    rule.Define(set);
    source.Define(set);
  }
};

/// Makes a Postgres table equal to the deduplicated rows of one version of the source, in one
/// transaction with the record of that version. Cancelling a continuous sync is no error.
SyncReport Sync(const SyncOptions& options);

struct SyncDifference {
  std::string kind;  ///< "missing", "extra" or "different".
  std::vector<Cell> key;
};

struct VerifySyncReport {
  std::string table;
  std::vector<std::string> key;
  std::int64_t rows = 0;  ///< How many the table should have.
  std::int64_t missing = 0;
  std::int64_t extra = 0;
  std::int64_t different = 0;
  std::int64_t null_key_rows = 0;
  std::optional<std::int64_t> version;  ///< The version that was compared.
  std::optional<std::int64_t> latest_version;
  std::vector<SyncDifference> examples;

  bool matches() const { return missing + extra + different == 0; }
};

/// Compares every value of the table with the version that it was synced to, and changes nothing.
/// A verification may run beside a sync.
VerifySyncReport VerifySync(const SyncOptions& options);

std::string ToJson(const SyncReport& report);
std::string ToJson(const VerifySyncReport& report);

}  // namespace lakekey
