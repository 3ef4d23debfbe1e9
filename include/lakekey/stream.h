#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/options.h"

namespace lakekey {

/// What becomes of a row that is behind the watermark and matches nothing remembered.
enum class LateRows : std::uint8_t { kEmit, kDrop, kQuarantine };
/// What the files of a copy of the source are, while the original is still there.
enum class CopiedFiles : std::uint8_t { kSame, kNew };
enum class TimeUnit : std::uint8_t { kSeconds, kMilliseconds, kMicroseconds, kNanoseconds };

inline constexpr std::chrono::milliseconds kForever = std::chrono::milliseconds::max();

/// Of one batch, or of a whole call. Each row that came in is emitted, a duplicate, rejected, or
/// late and not emitted.
struct StreamReport {
  std::int64_t batches = 0;  ///< Since the checkpoint was made.
  std::int64_t rows_in = 0;
  std::int64_t rows_out = 0;
  std::int64_t duplicates = 0;
  std::int64_t late = 0;
  std::int64_t rejected = 0;  ///< Quarantined as malformed, or for a NULL key or time.
  /// What the source still held: bytes of files, versions of a table, or Kafka messages.
  std::int64_t lag = 0;
  /// Keys that are remembered. Once they have over 2,048 distinct times, a few that have only just
  /// expired may be among them.
  std::int64_t state_keys = 0;
  std::int64_t state_bytes = 0;
  std::optional<std::string> watermark;  ///< ISO 8601, in UTC.
  std::optional<std::int64_t> version;   ///< Of a table written.
};

struct StreamOptions {
  Source source;
  /// A table, a folder with the format Parquet, a Kafka topic, or "-". It is appended to.
  Output output;
  std::string checkpoint;  ///< A local folder, which one process uses at a time.
  std::vector<std::string> key;

  std::optional<std::chrono::milliseconds> ttl;  ///< Must be given; it may be kForever.
  std::string event_time;                        ///< A column or SQL. Default: the clock.
  std::optional<TimeUnit> time_unit;
  std::optional<std::chrono::milliseconds> lateness;
  LateRows late = LateRows::kEmit;
  std::chrono::milliseconds idle_timeout = std::chrono::minutes(1);

  /// A table, or a CSV or JSONL file, for malformed records and NULL keys, which otherwise stop
  /// the stream.
  std::optional<Output> quarantine;
  bool quarantine_duplicates = false;
  bool evolve_schema = false;
  bool new_stream = false;
  bool adopt = false;
  bool skip_change_commits = false;
  /// Whether to read a file again whose content was replaced. By default one that shares no record
  /// with the old content is read, and any other stops the stream.
  std::optional<bool> allow_overwrites;
  std::optional<CopiedFiles> copied_files;  ///< By default they stop the stream.
  KafkaOptions kafka;

  bool once = false;
  std::chrono::milliseconds interval = std::chrono::seconds(1);
  std::int64_t batch_rows = 1'000'000;
  std::function<void(const StreamReport&)> on_batch;
  Resources resources;

  void Define(auto& set) {
    set.Argument("SOURCE", "A folder, table, kafka://host:port/topic, or - for stdin", source.path);
    set.Path("-o,--output", "OUT", "A table, a folder with --format parquet, a Kafka topic, or -",
             output.path)
        .Required();
    output.DefineFormat(set, "The format of stdout, or parquet for a folder");
    set.List("-k,--key", "COLS", "Columns or SQL expressions", key).Required();
    set.Window("--ttl", "How long a key is remembered, such as 24h, or forever", ttl).Required();
    set.Path("--checkpoint", "DIR", "Where keys and progress are kept", checkpoint).Required();
    set.Flag("--once", "Stop when the source is drained", once);
    set.Duration("--interval", "How often to look for new rows. Default: 1s", interval);
    set.Count("--batch-rows", "The most rows in a batch. Default: 1000000", batch_rows);
    DefineEvolveSchema(set, evolve_schema);
    set.Flag("--new-stream", "Start a new checkpoint on another stream's output", new_stream);
    set.Flag("--adopt", "Go on although the source or the output has been replaced", adopt);
    set.Flag("--skip-change-commits", "Leave out a table's commits that update or delete rows",
             skip_change_commits);
    set.Switch("--allow-overwrites", "Read a file again whose content was replaced, or skip it",
               allow_overwrites);
    set.Choice("--copied-files", "What the files of a copy of the source are", {"same", "new"},
               copied_files);
    DefineQuarantine(set, "A table or text file for malformed records and NULL keys", quarantine);
    set.Flag("--quarantine-duplicates", "Put the dropped duplicates there too",
             quarantine_duplicates);

    set.Section("Event time");
    set.Text("--event-time", "COL", "Measure the TTL by this, rather than by the clock",
             event_time);
    set.Choice("--time-unit", "Of an event time that is a number. Default: s",
               {"s", "ms", "us", "ns"}, time_unit);
    set.Window("--lateness", "How far the watermark stays behind. Default: the TTL", lateness);
    set.Choice("--late", "What becomes of rows behind it. Default: emit",
               {"emit", "drop", "quarantine"}, late);
    set.Duration("--idle-timeout",
                 "When a quiet Kafka partition stops holding it back. Default: 1m", idle_timeout);
    kafka.Define(set);
    output.DefineTableSettings(set);
    source.Define(set);
  }
};

/// Appends the first row of each key in each window. Cancelling it ends it after the batch in
/// hand, without an error. After a failure or a kill, the next call carries on exactly.
StreamReport Stream(const StreamOptions& options);

std::string ToJson(const StreamReport& report);

}  // namespace lakekey
