#include <arrow/record_batch.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <random>
#include <set>
#include <thread>

#include "apply/quarantine.h"
#include "apps/stream/batch_builder.h"
#include "apps/stream/quarantine_batch.h"
#include "apps/stream/sink.h"
#include "apps/stream/source.h"
#include "apps/stream/validate.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/tasks.h"
#include "base/text.h"
#include "io/file_names.h"
#include "io/file_sink.h"
#include "io/kafka.h"
#include "lakekey/stream.h"
#include "storage/storage.h"
#include "types/text/time_text.h"

namespace lakekey {
namespace stream {
namespace {

namespace fs = std::filesystem;

Resources Unstoppable(Resources resources) {
  resources.cancelled = nullptr;
  resources.on_progress = nullptr;
  return resources;
}

// A batch that is classified, with all that its commit needs.
struct MicroBatch {
  StreamSource::Status status;
  StreamReport report;
  Classified classified;
  std::optional<Checkpoint::Snapshot> snapshot;  // None if there is nothing to commit.
  std::optional<QuarantineBatch> quarantined;
  StreamSink::Batch output;
  bool compacts = false;
  bool may_read_ahead = false;
};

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
    DescribeState(total_);
    total_.state_bytes = checkpoint_.store().bytes();
  }

  StreamReport Run() {
    try {
      const auto stream_source = OpenStreamSource(context_, options_, checkpoint_.offsets());
      std::unique_ptr<MicroBatch> ahead;
      for (StreamSource::Status status; !IsStopped() || status.holds_rows;) {
        const auto next = std::chrono::steady_clock::now() + options_.interval;
        const auto batch = ahead ? std::move(ahead) : ReadBatch(*stream_source);
        status = batch->status;
        ahead = CommitAndReadAhead(*batch, *stream_source);
        spare_ = std::move(batch->classified);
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
    output_has_defaults_ = recorded.has_defaults;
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

  // Moves the state on to the end of the next batch, and writes nothing.
  std::unique_ptr<MicroBatch> ReadBatch(StreamSource& source) {
    auto batch = std::make_unique<MicroBatch>();
    BatchBuilder builder(context_, options_, sink_->format(), state_.schema, output_has_defaults_);
    batch->status = source.Read(builder);
    batch->report = {.rows_in = builder.rows(), .lag = batch->status.lag};
    const std::int64_t now_ms = NowMs();
    Instant now = now_ms * 1000;
    NoteActivity(batch->status, builder.chunks(), now_ms);
    if (options_.event_time.empty()) {
      state_.window.Advance(now);
      now = state_.window.watermark;
    }
    KeyStore& store = checkpoint_.store();
    Classified& classified = batch->classified = std::exchange(spare_, {});
    ClassifyRows(context_, store, state_, builder.chunks(), now, EmitsLate(), classified);
    // A full compaction is amortized over the keys that have expired since the last one.
    batch->compacts = state_.histogram.expired > state_.histogram.Total();
    if (builder.rows() > 0 || checkpoint_.offsets().has_changes() || batch->compacts) {
      if (batch->compacts) state_.histogram.expired = 0;
      // The next batch can then be judged only once this one is in the table.
      const bool has_unique_keys =
          options_.quarantine && sink_->format() == Format::kDelta &&
          MarkClashes(context_, options_, state_.schema.columns, builder.chunks());
      batch->quarantined.emplace(context_, options_, state_.schema.columns, builder.chunks(),
                                 builder.malformed());
      batch->output = {SelectOutput(std::move(builder.chunks()), batch->report),
                       state_.schema.columns, state_.mark};
      ++state_.batches;
      if (batch->report.rows_out > 0) {
        state_.mark =
            (state_.batches << kMarkRandomBits) + (std::random_device()() % (1 << kMarkRandomBits));
      }
      batch->output.mark = state_.mark;
      batch->snapshot = checkpoint_.TakeSnapshot();
      batch->may_read_ahead = store.UpdateCache(classified.keys, classified.times) &&
                              !has_unique_keys && batch->status.may_read_ahead &&
                              !builder.may_read_output() &&
                              builder.bytes() <= context_.memory_limit_bytes() / 8;
    }
    DescribeState(batch->report);
    return batch;
  }

  bool EmitsLate() const { return options_.late == LateRows::kEmit; }

  // Counts the outcomes, and returns the rows for the output.
  std::vector<Chunk> SelectOutput(std::vector<Chunk> chunks, StreamReport& report) const {
    for (const Chunk& chunk : chunks) {
      report.duplicates += std::ranges::count(chunk.outcomes, RowOutcome::kDuplicate);
      report.late += std::ranges::count(chunk.outcomes, RowOutcome::kLate);
    }
    const bool writes_keys = io::IsKafka(options_.output.path);
    ParallelFor(context_, chunks.size(), [&](std::size_t i, std::size_t /*worker*/) {
      if (!writes_keys) chunks[i].key = nullptr;
      chunks[i] = FilterByOutcome(
          chunks[i], {RowOutcome::kNew, EmitsLate() ? RowOutcome::kLate : RowOutcome::kNew});
    });
    for (const Chunk& chunk : chunks) report.rows_out += chunk.values->num_rows();
    report.rejected =
        report.rows_in - report.rows_out - report.duplicates - (EmitsLate() ? 0 : report.late);
    if (report.rows_out == 0) chunks.clear();
    return chunks;
  }

  // A commit mostly waits for the disk, so the next batch is read meanwhile where that is safe. Its
  // failure must not keep this one from being committed and reported.
  std::unique_ptr<MicroBatch> CommitAndReadAhead(MicroBatch& batch, StreamSource& source) {
    std::future<std::unique_ptr<MicroBatch>> ahead;
    if (batch.may_read_ahead && (context_.threads() > 1 || context_.stress().Forces("read-ahead")))
      ahead = std::async(std::launch::async, [&] { return ReadBatch(source); });
    if (batch.snapshot) Commit(batch);
    batch.report.state_bytes = checkpoint_.store().bytes();
    if (ahead.valid()) ahead.wait();
    Report(batch.report);
    return ahead.valid() ? ahead.get() : nullptr;
  }

  void Commit(MicroBatch& batch) {
    const bool has_rows = !batch.output.chunks.empty();
    const QuarantineBatch& quarantined = *batch.quarantined;
    const Checkpoint::Snapshot& snapshot = *batch.snapshot;
    Checkpoint::Pending pending{batch.report.batches, batch.output.mark, NewUuid()};
    if (!quarantined.empty()) {
      const std::string& path = options_.quarantine->path;
      pending.quarantine = storage::IsRemote(path) ? path : fs::absolute(path).string();
      pending.quarantine_bytes = quarantined.SizeBefore();
    }
    ParallelFor(context_, has_rows ? 2 : 1, [&](std::size_t task, std::size_t /*worker*/) {
      task == 0
          ? checkpoint_.Prepare(pending, snapshot, batch.classified.keys, batch.classified.times)
          : sink_->Stage(batch.output);
    });
    if (!quarantined.empty()) quarantined.Store(pending.run);
    if (has_rows) batch.report.version = sink_->Commit(batch.output);
    checkpoint_.Complete(snapshot.cutoff);
    if (batch.compacts) checkpoint_.store().CompactAll();
  }

  void Report(const StreamReport& batch) {
    StreamReport total = batch;
    for (const auto count :
         {&StreamReport::rows_in, &StreamReport::rows_out, &StreamReport::duplicates,
          &StreamReport::late, &StreamReport::rejected}) {
      total.*count += total_.*count;
    }
    if (!total.version) total.version = total_.version;
    total_ = std::move(total);
    if (options_.on_batch && batch.rows_in > 0) options_.on_batch(batch);
  }

  void DescribeState(StreamReport& report) const {
    report.batches = state_.batches;
    report.state_keys = state_.histogram.Total();
    if (state_.window.watermark > -kEndless / 128)
      report.watermark = types::FormatInstant(state_.window.watermark / 1000);
  }

  const StreamOptions& options_;
  // A stop takes effect between batches, so that the current batch is not lost.
  Context context_;
  Checkpoint checkpoint_;
  StreamState& state_;
  std::unique_ptr<StreamSink> sink_;
  bool output_has_defaults_ = false;
  Classified spare_;  // The memory of an earlier batch.
  StreamReport total_;
};

}  // namespace
}  // namespace stream

StreamReport Stream(const StreamOptions& options) {
  stream::Validate(options);
  return stream::Streamer(options).Run();
}

}  // namespace lakekey
