#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/options.h"

namespace lakekey {

/// A row of the results table. Text that does not apply is empty.
struct WatchResult {
  std::int64_t sequence = 0;  ///< Orders the rows.
  std::int64_t checked_ms = 0;
  std::string table;  ///< Its name in SQL.
  /// Of a declaration: key, unique, history or reference. Otherwise table, commit or repair.
  std::string kind;
  std::string key;
  std::string status;  ///< Of a declaration: holds, broken or dropped.
  /// Set if the state changed: broken, fixed, dropped, unreadable, readable, gone, replaced,
  /// repaired or unrepaired.
  std::string alert;
  std::optional<std::int64_t> version;  ///< The one that was checked.
  std::int64_t rows = 0;
  std::int64_t violating_keys = 0;
  std::int64_t violating_rows = 0;  ///< Surplus rows or orphans. For a repair, those removed.
  std::int64_t null_key_rows = 0;   ///< Counted only if the key does not allow them.
  std::int64_t rows_scanned = 0;
  /// The commit that made `version`, or for a key that has just broken, the one that broke it.
  std::optional<std::int64_t> commit_version;
  std::string commit_table;  ///< Set if that is a commit to the parent.
  bool or_earlier = false;   ///< The version before that commit is not known to be clean.
  std::optional<std::int64_t> committed_ms;
  std::string operation;
  std::string writer;
  std::string job;
  std::string detail;  ///< An alert in words. It has no value from the data.
  std::string sample;  ///< Values, if they were asked for. They are never stored.
};

struct WatchFailure {
  std::string table;
  std::string error;
  std::string hint;
};

/// The state of the lake, and what one look or a whole call has done.
struct WatchReport {
  bool holds = true;     ///< No declaration is known to be broken.
  bool complete = true;  ///< Every table could be checked, and every message was delivered.
  std::int64_t tables = 0;
  std::int64_t keys = 0;        ///< Declarations of all kinds.
  std::int64_t violations = 0;  ///< Those that are broken.
  std::int64_t commits = 0;     ///< Versions that were checked.
  std::int64_t rows_scanned = 0;
  std::int64_t repaired_rows = 0;
  std::int64_t notified = 0;        ///< Messages that the webhook accepted.
  std::int64_t undelivered = 0;     ///< Those that wait for it.
  std::vector<WatchResult> alerts;  ///< The last thousand changes of state.
  std::vector<WatchResult> broken;  ///< For each violation, the result that first reported it.
  std::vector<WatchFailure> unreadable;
  std::string results;  ///< The results table.
  std::optional<std::int64_t> metrics_port;
};

struct WatchOptions {
  std::string lake = ".";
  bool once = false;
  std::chrono::milliseconds interval = std::chrono::seconds(30);
  std::vector<std::string> except;  ///< Tables, by their names in SQL.
  std::string results;              ///< Default: a hidden table in the lake.
  std::chrono::milliseconds keep = std::chrono::days(30);
  /// A webhook's URL, which is never logged or stored. Default: $LAKEKEY_NOTIFY_URL.
  std::string notify;
  bool samples = false;
  bool repair = false;
  std::optional<double> max_repair;  ///< A share of a table's rows. Default: 0.1.
  std::optional<std::int64_t> metrics_port;
  std::string metrics_host = "127.0.0.1";
  std::string metrics_file;
  std::function<void(int port)> on_listening;
  /// Unless `once`: after the first look, and after each that has news.
  std::function<void(const WatchReport&)> on_look;
  Resources resources;

  void Define(auto& set) {
    set.Argument("LAKE", "A folder of tables, or a catalog's schema", lake).Keyword("lake");
    set.Flag("--once", "Catch up, and then exit: with 1 if a key is broken", once);
    set.Duration("--interval", "The pause between looks. Default: 30s", interval);
    set.List("--except", "TABLES", "Leave these tables alone", except).Keyword("except_");
    set.Path("--results", "TABLE", "Where to keep the results. Default: in the lake", results);
    set.Window("--keep", "How long to keep old results. Default: 30d", keep);
    set.Section("Alerts");
    set.Text("--notify", "URL", "Post changes of state here. Default: $LAKEKEY_NOTIFY_URL", notify);
    set.Flag("--samples", "Put values from the data into alerts", samples);
    set.Count("--metrics-port", "Serve Prometheus metrics. With 0, on any free port", metrics_port);
    set.Text("--metrics-host", "HOST", "Where to listen. Default: 127.0.0.1", metrics_host);
    set.Path("--metrics-file", "FILE", "Write the metrics here after each look", metrics_file);
    set.Section("Repair");
    set.Flag("--repair", "Move duplicates to a quarantine, by the declared rule", repair);
    set.Share("--max-repair", "Remove at most this share of a table. Default: 10%", max_repair);
  }
};

/// Checks the declarations of a lake's tables at each new commit, until it is cancelled, which is
/// no error. A broken key or an unreadable table is in the report, and is no Error either.
WatchReport Watch(const WatchOptions& options);

std::string ToJson(const WatchReport& report);

}  // namespace lakekey
