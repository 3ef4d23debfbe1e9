#include <arrow/record_batch.h>

#include <algorithm>
#include <filesystem>
#include <random>
#include <set>
#include <thread>

#include "apply/quarantine.h"
#include "apps/stream/batch_builder.h"
#include "apps/stream/quarantine_batch.h"
#include "apps/stream/sink.h"
#include "apps/stream/source.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/tasks.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "io/file_names.h"
#include "io/file_sink.h"
#include "io/kafka.h"
#include "io/table_folders.h"
#include "lakekey/stream.h"
#include "storage/storage.h"
#include "types/text/time_text.h"

namespace lakekey {
namespace stream {
namespace {

namespace fs = std::filesystem;

bool LiesIn(const std::string& path, const std::string& folder) {
  const auto resolved = [](const std::string& name) {
    return storage::JoinPath(storage::Canonical(name), "");
  };
  return path != "-" && folder != "-" && !io::IsKafka(path) && !io::IsKafka(folder) &&
         resolved(path).starts_with(resolved(folder));
}

// Readers and vacuums skip a name such as _checkpoint.
bool ShowsIn(const std::string& path, const std::string& folder) {
  return LiesIn(path, folder) &&
         std::ranges::none_of(
             fs::relative(fs::absolute(path), fs::absolute(folder)),
             [](const fs::path& name) { return name != "." && io::IsHidden(name.string()); });
}

void Validate(const StreamOptions& options) {
  // A URL with a password is refused before any message can show it.
  for (const std::string& path : {options.source.path, options.output.path}) {
    if (io::IsKafka(path)) io::TopicOf(path);
  }
  RefuseIf(options.output.path.empty(), "the rows have nowhere to go", "add `-o OUT`");
  RefuseIf(options.key.empty(), "a stream needs a key", "add `--key a,b`");
  RefuseIf(options.checkpoint.empty() || options.checkpoint.find("://") != std::string::npos,
           "a stream needs a local folder for what it remembers", "add `--checkpoint DIR`");
  RefuseIf(!options.ttl || options.ttl->count() <= 0,
           "a stream needs to know how long to remember a key",
           "add `--ttl 24h`, or `--ttl forever` to let its state grow without bound");
  RefuseIf(options.event_time.empty() &&
               (options.lateness || options.late != LateRows::kEmit || options.time_unit),
           "`--lateness`, `--late` and `--time-unit` are about event time",
           "add `--event-time COLUMN`");
  RefuseIf(!options.quarantine &&
               (options.late == LateRows::kQuarantine || options.quarantine_duplicates),
           "there is no quarantine for those rows", "add `--quarantine OUT`");
  RefuseIf(options.batch_rows < 1 || options.batch_rows > 100'000'000,
           "`--batch-rows` is from 1 to 100,000,000", "choose such a number");
  RefuseIf(options.output.overwrite || options.source.version || options.source.stream != nullptr ||
               options.output.stream != nullptr,
           "a stream follows its source and appends to its output",
           "leave out `--overwrite` and `--version`");
  RefuseIf(!options.kafka.start.empty() && !io::IsKafka(options.source.path),
           "`--start` is for a Kafka source", "leave it out");
  RefuseIf(!options.kafka.schema_registry.empty() && !io::IsKafka(options.source.path),
           "`--schema-registry` is for a Kafka source", "leave it out");
  RefuseIf(LiesIn(options.output.path, options.source.path) ||
               (io::IsKafka(options.output.path) && options.output.path == options.source.path) ||
               (options.quarantine && LiesIn(options.quarantine->path, options.source.path)),
           "the stream would read what it writes",
           "put the output and the quarantine outside the source");
  RefuseIf(ShowsIn(options.checkpoint, options.source.path) ||
               ShowsIn(options.checkpoint, options.output.path),
           "the checkpoint's files would be taken for data",
           "put it outside the source and the output, or start its name with _");
  if (!options.quarantine) return;
  RefuseIf(io::FormatOf(options.output) == Format::kDelta &&
               LiesIn(options.quarantine->path, options.output.path),
           "the quarantine would be inside the output's table", "put it beside the table");
  const std::string& path = options.quarantine->path;
  RefuseIf(io::IsKafka(path) || io::IsPipe(path) ||
               io::FormatOf(*options.quarantine) == Format::kParquet ||
               io::CompressionOf(path) != format::Compression::kNone,
           "a stream adds to its quarantine batch by batch",
           "give `--quarantine` a table, or a .jsonl or .csv file");
  RefuseIf(storage::IsRemote(path) && io::FormatOf(*options.quarantine) != Format::kDelta,
           "a stream adds to its quarantine batch by batch, and an object cannot be added to",
           "give `--quarantine` a table, or a local file");
}

// Before the checkpoint is made, so that a refusal leaves nothing behind.
void ValidatePlaces(const StreamOptions& options) {
  const std::string& source = options.source.path;
  if (source != "-" && io::IsPipe(source)) {
    throw Error(
        ErrorKind::kUsage, Str("{} is a pipe, which a stream reads only as stdin", source),
        Msg("give - as the source, with `--input-format`, and add < {}", ShellWord(source)));
  }
  const bool is_stored = source != "-" && !io::IsKafka(source);
  const bool is_table = is_stored && catalog::IsTable(source);
  if (is_stored && !is_table) io::RequirePlainFiles(source);
  RefuseIf(options.skip_change_commits && !is_table,
           "`--skip-change-commits` is for a source that is a table", "leave it out");
  io::RequirePlaceForCheckpoint(options.checkpoint);
  for (const auto& output : {std::optional(options.output), options.quarantine}) {
    if (!output || io::IsKafka(output->path) || io::IsPipe(output->path)) continue;
    if (io::FormatOf(*output) == Format::kDelta) {
      if (!catalog::IsTable(output->path)) io::RequirePlaceForTable(output->path);
      continue;
    }
    if (!io::FormatOf(output->path) || io::HasReadOnlyEnding(output->path))
      io::RequireNoFileEnding(output->path);
    io::RequireOutsideTables(output->path);
  }
}

Resources Unstoppable(Resources resources) {
  resources.cancelled = nullptr;
  resources.on_progress = nullptr;
  return resources;
}

class Streamer {
 public:
  explicit Streamer(const StreamOptions& options)
      : options_(options),
        context_(Unstoppable(options.resources)),
        checkpoint_(context_, options),
        state_(checkpoint_.state()),
        sink_(OpenStreamSink(context_, options, state_.id)) {
    if (options.quarantine && io::FormatOf(*options.quarantine) == Format::kDelta) {
      // Refuses a table that is no quarantine.
      const apply::Quarantine checked(context_, *options.quarantine, "", options.output.path);
    }
    Recover();
    Describe(total_);
  }

  StreamReport Run() {
    try {
      const auto stream_source = OpenStreamSource(context_, options_, checkpoint_.offsets());
      for (StreamSource::Status status; !IsStopped() || status.holds_rows;) {
        const auto next = std::chrono::steady_clock::now() + options_.interval;
        BatchBuilder builder(context_, options_, sink_->format(), state_.schema);
        status = stream_source->Read(builder);
        total_.lag = status.lag;
        Process(builder, status);
        if (status.has_ended || (options_.once && !status.has_more)) break;
        while (!status.has_more && !IsStopped() && std::chrono::steady_clock::now() < next) {
          std::this_thread::sleep_for(std::chrono::milliseconds(10));
        }
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCancelled) throw;
    }
    return total_;
  }

 private:
  bool IsStopped() const { return options_.resources.cancelled && options_.resources.cancelled(); }

  void Recover() {
    const std::string& path = options_.output.path;
    const StreamSink::RecordedState recorded = sink_->ReadRecordedState(state_.mark);
    if (state_.mark == 0 && recorded.mark == 0 && recorded.has_others && state_.batches == 0 &&
        !options_.new_stream) {
      throw Error(ErrorKind::kExists,
                  Str("{} has rows of a stream whose checkpoint is not {}, and this one could "
                      "write them again",
                      path, options_.checkpoint),
                  Msg("put that checkpoint back, or choose a new output; if this stream has other "
                      "rows, add `--new-stream`"));
    }
    if (const auto pending = checkpoint_.pending()) {
      const bool has_rows = pending->mark != state_.mark;
      if (has_rows && !recorded.is_retained && state_.mark != 0 && io::IsKafka(path)) {
        throw Error(
            ErrorKind::kInDoubt,
            Str("the broker no longer knows whether batch {} reached {}", pending->batch, path),
            kStartOverHint);
      }
      const bool was_committed = has_rows && recorded.mark == pending->mark;
      if (!was_committed && !MayAdopt(recorded)) RequireMark(recorded);
      if (!was_committed) QuarantineBatch::RollBack(context_, options_, *pending);
      checkpoint_.Recover(was_committed);
    }
    if (MayAdopt(recorded) && sink_->Adopt(state_.mark)) {
      context_.Warn(Str("{} lacks the rows of batches {} to {}, which are not written again", path,
                        (recorded.mark >> kMarkRandomBits) + 1, state_.mark >> kMarkRandomBits));
    } else {
      RequireMark(recorded);
    }
    if (recorded.columns) state_.schema.columns = recorded.columns;
  }

  bool MayAdopt(const StreamSink::RecordedState& recorded) const {
    return options_.adopt && recorded.is_retained && recorded.mark < state_.mark;
  }

  void RequireMark(const StreamSink::RecordedState& recorded) const {
    if (!recorded.is_retained || recorded.mark == state_.mark) return;
    Message hint = kStartOverHint;
    if (recorded.restore_to) {
      hint = Msg("get those rows back with `lakekey table restore {} --version {}`",
                 options_.output.path, *recorded.restore_to);
    }
    if (recorded.columns && recorded.mark < state_.mark)
      hint = Msg("{}; or go on without the rows that it lacks, with `--adopt`", hint);
    throw Error(
        ErrorKind::kConflict,
        Str("the checkpoint {} does not go with {}: its last rows are of batch {}, and the "
            "output's of {}batch {}",
            options_.checkpoint, options_.output.path, state_.mark >> kMarkRandomBits,
            recorded.mark >> kMarkRandomBits == state_.mark >> kMarkRandomBits ? "another " : "",
            recorded.mark >> kMarkRandomBits),
        hint);
  }

  void NoteActivity(const StreamSource::Status& status, std::span<const Chunk> chunks,
                    std::int64_t now_ms) {
    std::set<std::int32_t> heard;
    for (const Chunk& chunk : chunks)
      heard.insert(chunk.partitions.begin(), chunk.partitions.end());
    std::map<std::int32_t, bool> active;
    for (const auto& [number, is_drained] : status.partitions) {
      std::int64_t& active_ms = state_.window.partitions[number].active_ms;
      const bool has_rows = !is_drained || heard.contains(number);
      if (has_rows || active_ms == 0) active_ms = now_ms;
      if (now_ms - active_ms < options_.idle_timeout.count()) active[number] = has_rows;
    }
    state_.window.SetActive(std::move(active));
  }

  void Process(BatchBuilder& builder, const StreamSource::Status& status) {
    const std::int64_t now_ms = NowMs();
    Instant now = now_ms * 1000;
    NoteActivity(status, builder.chunks(), now_ms);
    if (options_.event_time.empty()) {
      state_.window.Advance(now);
      now = state_.window.watermark;
    }
    const bool emits_late = options_.late == LateRows::kEmit;
    Classified classified =
        ClassifyRows(context_, checkpoint_.store(), state_, builder.chunks(), now, emits_late);
    // A full compaction is amortized over the keys that have expired since the last one.
    const bool compacts = state_.histogram.expired > state_.histogram.Total();
    if (builder.rows() == 0 && !checkpoint_.offsets().has_changes() && !compacts) {
      Describe(total_);
      return;
    }
    if (compacts) state_.histogram.expired = 0;

    StreamReport batch{.rows_in = builder.rows(), .lag = status.lag};
    const QuarantineBatch quarantined(context_, options_, state_.schema.columns, builder.chunks(),
                                      builder.malformed());
    std::vector<Chunk> emitted;
    for (Chunk& chunk : builder.chunks()) {
      batch.duplicates += std::ranges::count(chunk.outcomes, RowOutcome::kDuplicate);
      batch.late += std::ranges::count(chunk.outcomes, RowOutcome::kLate);
      emitted.push_back(
          FilterByOutcome(std::exchange(chunk, {}),
                          {RowOutcome::kNew, emits_late ? RowOutcome::kLate : RowOutcome::kNew}));
      batch.rows_out += emitted.back().values->num_rows();
    }
    batch.rejected =
        batch.rows_in - batch.rows_out - batch.duplicates - (emits_late ? 0 : batch.late);
    if (batch.rows_out == 0) emitted.clear();
    batch.version = Commit(classified, {std::move(emitted), state_.schema.columns}, quarantined);
    if (compacts) checkpoint_.store().CompactAll();

    for (const auto count :
         {&StreamReport::rows_in, &StreamReport::rows_out, &StreamReport::duplicates,
          &StreamReport::late, &StreamReport::rejected}) {
      total_.*count += batch.*count;
    }
    if (batch.version) total_.version = batch.version;
    Describe(batch);
    Describe(total_);
    if (options_.on_batch && batch.rows_in > 0) options_.on_batch(batch);
  }

  std::optional<std::int64_t> Commit(const Classified& classified, StreamSink::Batch batch,
                                     const QuarantineBatch& quarantined) {
    const bool has_rows = !batch.chunks.empty();
    batch.previous_mark = state_.mark;
    ++state_.batches;
    if (has_rows)
      state_.mark =
          (state_.batches << kMarkRandomBits) + (std::random_device()() % (1 << kMarkRandomBits));
    batch.mark = state_.mark;
    Checkpoint::Pending pending{state_.batches, state_.mark, NewUuid()};
    if (!quarantined.empty()) {
      const std::string& path = options_.quarantine->path;
      pending.quarantine = storage::IsRemote(path) ? path : fs::absolute(path).string();
      pending.quarantine_bytes = quarantined.SizeBefore();
    }
    ParallelFor(context_, has_rows ? 2 : 1, [&](std::size_t task, std::size_t /*worker*/) {
      task == 0 ? checkpoint_.Prepare(pending, classified.keys, classified.times)
                : sink_->Stage(batch);
    });
    if (!quarantined.empty()) quarantined.Store(pending.run);
    const auto version = has_rows ? sink_->Commit(batch) : std::nullopt;
    checkpoint_.Complete();
    return version;
  }

  void Describe(StreamReport& report) {
    report.batches = state_.batches;
    report.state_keys = state_.histogram.Total();
    report.state_bytes = checkpoint_.store().bytes();
    if (state_.window.watermark > -kEndless / 128)
      report.watermark = types::FormatInstant(state_.window.watermark / 1000);
  }

  const StreamOptions& options_;
  // A stop takes effect between batches, so that the current batch is not lost.
  Context context_;
  Checkpoint checkpoint_;
  StreamState& state_;
  std::unique_ptr<StreamSink> sink_;
  StreamReport total_;
};

}  // namespace
}  // namespace stream

StreamReport Stream(const StreamOptions& options) {
  stream::Validate(options);
  stream::ValidatePlaces(options);
  return stream::Streamer(options).Run();
}

}  // namespace lakekey
