#include <arrow/record_batch.h>

#include <algorithm>
#include <filesystem>
#include <random>
#include <thread>

#include "apply/quarantine.h"
#include "apps/stream/intake.h"
#include "apps/stream/set_aside.h"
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
  const auto refuse = [](bool wrong, const char* message, const char* hint) {
    if (wrong) throw Error(ErrorKind::kUsage, message, hint);
  };
  // A URL with a password is refused before any message can show it.
  for (const std::string& path : {options.source.path, options.output.path}) {
    if (io::IsKafka(path)) io::TopicOf(path);
  }
  refuse(options.output.path.empty(), "the rows have nowhere to go", "add -o OUT");
  refuse(options.key.empty(), "a stream needs a key", "add --key a,b");
  refuse(options.checkpoint.empty() || options.checkpoint.find("://") != std::string::npos,
         "a stream needs a local folder for what it remembers", "add --checkpoint DIR");
  refuse(!options.ttl || options.ttl->count() <= 0,
         "a stream needs to know how long to remember a key",
         "add --ttl 24h, or --ttl forever to let its state grow without bound");
  refuse(options.event_time.empty() &&
             (options.lateness || options.late != LateRows::kEmit || options.time_unit),
         "--lateness, --late and --time-unit are about event time", "add --event-time COLUMN");
  refuse(!options.quarantine &&
             (options.late == LateRows::kQuarantine || options.quarantine_duplicates),
         "there is no quarantine for those rows", "add --quarantine OUT");
  refuse(options.batch_rows < 1 || options.batch_rows > 100'000'000,
         "--batch-rows is from 1 to 100,000,000", "choose such a number");
  refuse(options.output.overwrite || options.source.version || options.source.stream != nullptr ||
             options.output.stream != nullptr,
         "a stream follows its source and appends to its output",
         "leave out --overwrite and --version");
  refuse(!options.kafka.start.empty() && !io::IsKafka(options.source.path),
         "--start is for a Kafka source", "leave it out");
  refuse(LiesIn(options.output.path, options.source.path) ||
             (io::IsKafka(options.output.path) && options.output.path == options.source.path) ||
             (options.quarantine && LiesIn(options.quarantine->path, options.source.path)),
         "the stream would read what it writes",
         "put the output and the quarantine outside the source");
  refuse(ShowsIn(options.checkpoint, options.source.path) ||
             ShowsIn(options.checkpoint, options.output.path),
         "the checkpoint's files would be taken for data",
         "put it outside the source and the output, or start its name with _");
  if (!options.quarantine) return;
  refuse(io::FormatOf(options.output) == Format::kDelta &&
             LiesIn(options.quarantine->path, options.output.path),
         "the quarantine would be inside the output's table", "put it beside the table");
  const std::string& path = options.quarantine->path;
  refuse(io::IsKafka(path) || io::IsPipe(path) ||
             io::FormatOf(*options.quarantine) == Format::kParquet ||
             io::CompressionOf(path) != format::Compression::kNone,
         "a stream adds to its quarantine batch by batch",
         "give --quarantine a table, or a .jsonl or .csv file");
  refuse(storage::IsRemote(path) && io::FormatOf(*options.quarantine) != Format::kDelta,
         "a stream adds to its quarantine batch by batch, and an object cannot be added to",
         "give --quarantine a table, or a local file");
}

// Before the checkpoint is made, so that a refusal leaves nothing behind.
void ValidatePlaces(const StreamOptions& options) {
  const std::string& source = options.source.path;
  if (source != "-" && io::IsPipe(source)) {
    throw Error(ErrorKind::kUsage, Str("{} is a pipe, which a stream reads only as stdin", source),
                Str("give - as the source, with --input-format, and add < {}", ShellWord(source)));
  }
  if (source != "-" && !io::IsKafka(source) && !catalog::IsTable(source)) {
    io::RequirePlainFiles(source);
  }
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
        ledger_(checkpoint_.ledger()),
        sink_(OpenStreamSink(context_, options, ledger_.id)) {
    if (options.quarantine && io::FormatOf(*options.quarantine) == Format::kDelta) {
      // Refuses a table that is no quarantine.
      const apply::Quarantine checked(context_, *options.quarantine, "", options.output.path);
    }
    Recover();
    Describe(total_);
  }

  StreamReport Run() {
    try {
      const auto stream_source = OpenStreamSource(context_, options_, checkpoint_.positions());
      for (StreamSource::Status status; !IsStopped() || status.holds_rows;) {
        const auto next = std::chrono::steady_clock::now() + options_.interval;
        Intake intake(context_, options_, sink_->format(), ledger_.shape);
        status = stream_source->Read(intake);
        total_.lag = status.lag;
        Process(intake, status);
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
    const StreamSink::Memory memory = sink_->Recall();
    if (ledger_.mark == 0 && memory.mark == 0 && memory.has_others && ledger_.batches == 0 &&
        !options_.new_stream) {
      throw Error(ErrorKind::kExists,
                  Str("{} has rows of a stream whose checkpoint is not {}, and this one could "
                      "write them again",
                      path, options_.checkpoint),
                  "put that checkpoint back, or choose a new output; if this stream has other "
                  "rows, add --new-stream");
    }
    if (const auto pending = checkpoint_.pending()) {
      const bool has_rows = pending->mark != ledger_.mark;
      if (has_rows && !memory.is_kept && ledger_.mark != 0 && io::IsKafka(path)) {
        throw Error(
            ErrorKind::kInDoubt,
            Str("the broker no longer knows whether batch {} reached {}", pending->batch, path),
            kStartOverHint);
      }
      const bool was_committed = has_rows && memory.mark == pending->mark;
      if (!was_committed) RequireMark(memory);
      if (!was_committed) SetAside::Withdraw(context_, *pending);
      checkpoint_.Recover(was_committed);
    }
    RequireMark(memory);
    if (memory.columns) ledger_.shape.columns = memory.columns;
  }

  void RequireMark(const StreamSink::Memory& memory) const {
    if (!memory.is_kept || memory.mark == ledger_.mark) return;
    throw Error(
        ErrorKind::kConflict,
        Str("the checkpoint {} does not go with {}: its last rows are of batch {}, and the "
            "output's of {}batch {}",
            options_.checkpoint, options_.output.path, ledger_.mark >> kMarkRandomBits,
            memory.mark >> kMarkRandomBits == ledger_.mark >> kMarkRandomBits ? "another " : "",
            memory.mark >> kMarkRandomBits),
        kStartOverHint);
  }

  void NoteActivity(const StreamSource::Status& status, std::span<const Piece> pieces,
                    std::int64_t now_ms) {
    std::set<std::int32_t> heard;
    for (const Piece& piece : pieces)
      heard.insert(piece.partitions.begin(), piece.partitions.end());
    std::set<std::int32_t> active;
    for (const auto& [number, is_drained] : status.partitions) {
      std::int64_t& active_ms = ledger_.window.partitions[number].active_ms;
      if (!is_drained || heard.contains(number) || active_ms == 0) active_ms = now_ms;
      if (now_ms - active_ms < options_.idle_timeout.count()) active.insert(number);
    }
    ledger_.window.SetActive(std::move(active));
  }

  void Process(Intake& intake, const StreamSource::Status& status) {
    const std::int64_t now_ms = NowMs();
    Instant now = now_ms * 1000;
    NoteActivity(status, intake.pieces(), now_ms);
    if (options_.event_time.empty()) {
      ledger_.window.Advance(now);
      now = ledger_.window.watermark;
    }
    const bool emits_late = options_.late == LateRows::kEmit;
    Classified classified =
        ClassifyRows(context_, checkpoint_.store(), ledger_, intake.pieces(), now, emits_late);
    // Each sweep is paid for by the keys that have expired since the last.
    const bool sweeps = ledger_.census.expired > ledger_.census.Total();
    if (intake.rows() == 0 && !checkpoint_.positions().has_changes() && !sweeps) {
      Describe(total_);
      return;
    }
    if (sweeps) ledger_.census.expired = 0;

    StreamReport batch{.rows_in = intake.rows(), .lag = status.lag};
    const SetAside aside(context_, options_, ledger_.shape.columns, intake.pieces(),
                         intake.malformed());
    std::vector<Piece> emitted;
    for (Piece& piece : intake.pieces()) {
      batch.duplicates += std::ranges::count(piece.outcomes, RowOutcome::kDuplicate);
      batch.late += std::ranges::count(piece.outcomes, RowOutcome::kLate);
      emitted.push_back(
          Only(std::exchange(piece, {}),
               {RowOutcome::kNew, emits_late ? RowOutcome::kLate : RowOutcome::kNew}));
      batch.rows_out += emitted.back().values->num_rows();
    }
    batch.rejected =
        batch.rows_in - batch.rows_out - batch.duplicates - (emits_late ? 0 : batch.late);
    if (batch.rows_out == 0) emitted.clear();
    batch.version = Commit(classified, {std::move(emitted), ledger_.shape.columns}, aside);
    if (sweeps) checkpoint_.store().Sweep();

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
                                     const SetAside& aside) {
    const bool has_rows = !batch.pieces.empty();
    batch.previous_mark = ledger_.mark;
    ++ledger_.batches;
    if (has_rows)
      ledger_.mark =
          (ledger_.batches << kMarkRandomBits) + (std::random_device()() % (1 << kMarkRandomBits));
    batch.mark = ledger_.mark;
    Checkpoint::Pending pending{ledger_.batches, ledger_.mark, NewUuid()};
    if (!aside.empty()) {
      const std::string& path = options_.quarantine->path;
      pending.quarantine = storage::IsRemote(path) ? path : fs::absolute(path).string();
      pending.quarantine_bytes = aside.SizeBefore();
    }
    ParallelFor(context_, has_rows ? 2 : 1, [&](std::size_t task, std::size_t /*worker*/) {
      task == 0 ? checkpoint_.Prepare(pending, classified.keys, classified.times)
                : sink_->Stage(batch);
    });
    if (!aside.empty()) aside.Store(pending.run);
    const auto version = has_rows ? sink_->Commit(batch) : std::nullopt;
    checkpoint_.Complete();
    return version;
  }

  void Describe(StreamReport& report) {
    report.batches = ledger_.batches;
    report.state_keys = ledger_.census.Total();
    report.state_bytes = checkpoint_.store().bytes();
    if (ledger_.window.watermark > -kEndless / 128)
      report.watermark = types::FormatInstant(ledger_.window.watermark / 1000);
  }

  const StreamOptions& options_;
  // A stop is heeded between batches, so that the one in hand is not thrown away.
  Context context_;
  Checkpoint checkpoint_;
  Ledger& ledger_;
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
