#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/merge.h"
#include "lakekey/options.h"

namespace lakekey {

/// What became of one topic of a pattern.
struct TopicReport : MergeReport {
  std::string topic;
  std::string table;
  std::optional<Error> error;  ///< Why the table is stopped.
};

/// For a pattern of topics, the counts are the sums over `tables`.
struct CdcReport : MergeReport {
  std::vector<TopicReport> tables;
  /// The first failure of those that is no kViolation, or else the first.
  std::optional<Error> error;
};

/// The table records `key`, `sequence_by` and the options from `scd` to `effective_time`, so later
/// runs may leave them out, and may not change them.
struct CdcOptions {
  /// The table's path, and its partitioning, properties and deletion vectors. It is made if absent.
  /// If the source is a pattern of topics, the path is of a lake, which gets a table for each.
  Output table;
  Source source;  ///< May be "kafka://host:port/topic", or be left out beside `purge`.
  KafkaOptions kafka;
  std::vector<std::string> key;
  std::vector<std::string> sequence_by;  ///< Columns or SQL expressions; the greater is the later.

  std::optional<int> scd;
  bool ignore_null_updates = false;
  std::optional<Absent> absent;  ///< Unset, a run stops where the choice would change a value.
  std::vector<std::string> track_history;
  std::vector<std::string> track_history_except;
  std::string effective_time;

  std::string delete_when;
  std::string truncate_when;
  std::string where;
  std::vector<std::string> columns;
  std::vector<std::string> except;
  bool evolve_schema = false;

  bool change_feed = false;
  bool debezium = false;
  /// Of two of Debezium's events that nothing else orders, the later to arrive is the later.
  bool in_order = false;
  std::string unavailable_value;  ///< The connector's unavailable.value.placeholder, if it has one.
  std::optional<std::int64_t> snapshot_version;
  DeleteLimit max_delete;

  std::string purge;
  bool adopt = false;

  std::optional<JobStep> step;
  bool dry_run = false;
  /// Receives the events that cannot be parsed or stored, which otherwise fail the batch.
  std::optional<Output> quarantine;

  /// If set, keeps looking for new events this often, until `resources.cancelled` says to stop.
  std::optional<std::chrono::milliseconds> follow;
  std::function<void(const CdcReport&)> on_batch;  ///< After each commit, when following.
  Resources resources;

  void Define(auto& set) {
    set.Argument("TABLE", "A table, or a lake for a pattern of topics", table.path);
    set.SourceArgument(
           "A table, file, folder, quoted glob, kafka://host:port/topic, or - for stdin", source)
        .Optional();
    set.List("-k,--key", "COLS", "Default: the table's", key);
    set.List("--sequence-by", "COLS", "Columns or SQL that order a key's events", sequence_by);
    set.Text("--delete-when", "EXPR", "Events for which this SQL is true delete their key",
             delete_when);
    set.Text("--truncate-when", "EXPR", "These remove every row of a lower sequence",
             truncate_when);
    set.Text("--where", "EXPR", "Only the events for which this SQL is true", where);
    set.List("--columns", "COLS", "Store only these columns, and the key", columns);
    DefineExcept(set, "Store all columns but these", except);
    set.Flag("--ignore-null-updates", "A NULL keeps the value that was there", ignore_null_updates);
    set.Choice("--absent", "A field that an event lacks keeps its value, or is NULL",
               {"keep", "null"}, absent);
    DefineEvolveSchema(set, evolve_schema);
    set.Text("--purge", "EXPR", "Erase these keys, and with them the table's earlier versions",
             purge);
    set.Flag("--adopt", "Take over the rows as they are, or resynchronise with a replaced source",
             adopt);
    DefineCommit(set, *this);

    set.Section("History");
    set.Choice("--scd", "1 keeps the latest row (default), 2 every version", {"1", "2"}, scd,
               {1, 2});
    set.List("--track-history", "COLS", "Only changes in these start a version", track_history);
    set.List("--track-history-except", "COLS", "Changes in these start none", track_history_except);
    set.Text("--effective-time", "COL", "Versions start and end at this, not at the sequence",
             effective_time);

    set.Section("Kind of source");
    set.Flag("--change-feed", "A table's changes. The sequence defaults to its versions",
             change_feed);
    set.Flag("--debezium", "Debezium's events, in the order of the database's log", debezium);
    set.Flag("--in-order", "Where that log cannot order them, files and runs do", in_order);
    set.Text("--unavailable-value", "TEXT", "The connector's own placeholder for large values",
             unavailable_value);
    set.Count("--snapshot-version", "A whole snapshot; keys that it lacks are deleted",
              snapshot_version);
    DefineMaxDelete(set, max_delete);
    set.Flag("--follow", "Keep applying new events until stopped",
             [this] { follow = std::chrono::seconds(1); });
    set.Duration("--interval", "How often to look for them. Default: 1s",
                 [this](std::chrono::milliseconds interval) {
                   if (follow) follow = interval;
                 });
    kafka.Define(set);
    table.DefineTableSettings(set);
    source.Define(set);
  }
};

/// Applies the events that earlier runs have not, in one commit. The table ends as if all events
/// so far had been applied in the order of their sequence. `inserted`, `updated` and `deleted`
/// count rows of the table, and the other counts are of events.
///
/// With a pattern such as "kafka://host:port/app.*", each table has its own commit, and one that
/// fails is in the report while the others go on.
CdcReport Cdc(const CdcOptions& options);

std::string ToJson(const CdcReport& report);

}  // namespace lakekey
