#include "apps/stream/sink.h"

#include <arrow/record_batch.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "apply/check.h"
#include "apply/evolution.h"
#include "apply/maintenance.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "catalog/catalog.h"
#include "format/parquet/writer.h"
#include "format/registry.h"
#include "format/text/writer.h"
#include "io/file_names.h"
#include "io/file_sink.h"
#include "io/kafka.h"
#include "io/table_sink.h"
#include "table/cursor/progress.h"

namespace lakekey::stream {
namespace {

[[noreturn]] void ThrowConcurrentWriter(const std::string& path) {
  throw Error(ErrorKind::kConflict, Str("another process is writing this stream to {}", path),
              "run each checkpoint, and any copy of it, in one process only");
}

class TableStreamSink final : public StreamSink {
 public:
  TableStreamSink(const Context& context, const StreamOptions& options, const std::string& id)
      : context_(context), output_(options.output), adopt_(options.adopt), job_(kPrefix + id) {
    output_.append = true;
  }

  Format format() const override { return Format::kDelta; }

  RecordedState ReadRecordedState(std::int64_t last_mark) override {
    const auto attempt = [&](const table::SnapshotPtr& table) {
      progress_.emplace(OpenProgress(table, last_mark, adopt_));
      // A table that is behind the checkpoint is not recorded as right.
      return Mark() >= last_mark ? progress_->Renew() : table::CommitResult{.snapshot = table};
    };
    const table::SnapshotPtr table =
        table::RetryOnLostRace(context_, io::OpenTableIfPresent(context_, output_.path), attempt)
            .snapshot;
    if (!table) return {};
    const auto is_other_stream = [&](const auto& app) {
      return app.first.starts_with(kPrefix) && !app.first.starts_with(job_) &&
             app.second.version > 0;
    };
    return {.mark = Mark(),
            .has_others = std::ranges::any_of(table->app_versions(), is_other_stream),
            .columns = table->definition()->schema(),
            .restore_to = Mark() < last_mark ? FindCommitOf(table, last_mark) : std::nullopt,
            .has_defaults = Contains(table->definition()->columns(), table::Field::Origin::kDefault,
                                     &table::Field::origin)};
  }

  bool Adopt(std::int64_t mark) override {
    const table::SnapshotPtr base = io::OpenTableIfPresent(context_, output_.path);
    if (!base) return false;
    table::RetryOnLostRace(context_, base, [&](const table::SnapshotPtr& table) {
      table::Progress progress = table::Progress::Anew(context_, table, OptionsOf(mark, true));
      progress.Set("", mark);
      return progress.Renew();
    });
    return true;
  }

  void Stage(const Batch& batch) override {
    const auto begin = [this, &batch](const table::SnapshotPtr& base, table::Transaction& change) {
      progress_.emplace(OpenProgress(base, batch.previous_mark, false));
      if (Mark() > batch.previous_mark) ThrowConcurrentWriter(output_.path);
      if (Mark() < batch.previous_mark) {
        throw Error(ErrorKind::kConflict,
                    Str("{} has been restored or replaced while the stream ran", output_.path),
                    "run the command again, which says how to go on");
      }
      apply::EvolveToSchema(context_, base, batch.columns, types::Evolution::kRetype, change);
      progress_->Set("", batch.mark);
      crowded_ = base && apply::IsCompactionDue(*base) ? base : nullptr;
    };
    const auto finish = [this](table::Transaction& change) { progress_->Record(change); };
    sink_ = apply::OpenOutput(context_, output_,
                              {.add_columns = true, .begin = begin, .finish = finish});
    sink_->Stage(io::FeedOf(batch.columns, Map(batch.chunks, &Chunk::values)));
  }

  std::optional<std::int64_t> Commit(const Batch& /*batch*/) override {
    const auto version = std::exchange(sink_, nullptr)->Publish().version;
    if (crowded_) apply::CompactIfDue(context_, std::exchange(crowded_, nullptr)->Refresh());
    return version;
  }

 private:
  static constexpr const char* kPrefix = "lakekey.stream.";

  table::ProgressOptions OptionsOf(std::int64_t last_mark, bool adopt) const {
    return {.job = job_,
            .ownership = table::Ownership::kAppended,
            .is_expected = last_mark != 0,
            .adopt = adopt,
            .way_on = Msg("start a new checkpoint with a new output, or go on from the rows as "
                          "they are with `--adopt`"),
            .open = catalog::OpenTable};
  }
  table::Progress OpenProgress(const table::SnapshotPtr& table, std::int64_t last_mark,
                               bool adopt) const {
    return {context_, table, OptionsOf(last_mark, adopt)};
  }
  // The version that committed a mark which the table still records. It is later than the one
  // recorded with the mark if a rival committed first.
  std::optional<std::int64_t> FindCommitOf(const table::SnapshotPtr& table,
                                           std::int64_t mark) const {
    const auto planned = table::AppVersionOf(table, job_ + ".version");
    if (!planned || table::AppVersionOf(table, job_) != mark) return std::nullopt;
    for (std::optional version(table::SnapshotId{*planned}); version;
         version = table->Successor(version)) {
      const auto commit = table->FindCommit(*version);
      if (!commit) break;
      if (Contains(commit->app_ids, job_)) return version->number();
    }
    return std::nullopt;
  }
  std::int64_t Mark() const { return progress_->Get("").value_or(0); }

  const Context& context_;
  Output output_;
  bool adopt_;
  std::string job_;
  std::optional<table::Progress> progress_;
  std::unique_ptr<io::Sink> sink_;
  table::SnapshotPtr crowded_;  // The version before the batch, if it has many small files.
};

// A batch is one file. It is written under a hidden name, committed by replacing a file that holds
// the mark, and then renamed. So files that have been read may be moved or deleted.
class FolderStreamSink final : public StreamSink {
 public:
  FolderStreamSink(const Context& context, std::string folder, std::string id)
      : context_(context), folder_(std::move(folder)), id_(std::move(id)) {}

  Format format() const override { return Format::kParquet; }

  RecordedState ReadRecordedState(std::int64_t /*last_mark*/) override {
    if (!storage::Local().Stat(folder_)) return {};
    const storage::Descriptor lock(folder_, O_RDONLY);
    flock(lock.fd(), LOCK_EX);
    RecordedState recorded{.mark = Mark()};
    for (const storage::Entry& entry : storage::Local().List(folder_, "")) {
      recorded.has_others |= entry.name.starts_with(kMarkPrefix) && entry.name != kMarkPrefix + id_;
      if (!entry.name.starts_with("." + id_)) continue;
      if (storage::JoinPath(folder_, entry.name) == Staged(recorded.mark)) {
        Publish(recorded.mark);
      } else {
        storage::Local().Delete(storage::JoinPath(folder_, entry.name));
      }
    }
    return recorded;
  }

  void Stage(const Batch& batch) override {
    auto file = storage::Local().Create(Staged(batch.mark), storage::Durability::kDurable);
    format::ParquetWriter writer(context_, std::move(file), batch.columns);
    for (const Chunk& chunk : batch.chunks) writer.Write(ConformTo(chunk.values, batch.columns));
    writer.Close();
  }

  std::optional<std::int64_t> Commit(const Batch& batch) override {
    const storage::Descriptor lock(folder_, O_RDONLY);
    flock(lock.fd(), LOCK_EX);
    // A process that starts on a copy of the checkpoint deletes the staged file as a leftover.
    if (Mark() != batch.previous_mark || !storage::Local().Stat(Staged(batch.mark)))
      ThrowConcurrentWriter(folder_);
    storage::Local().Put(storage::JoinPath(folder_, kMarkPrefix + id_), std::to_string(batch.mark),
                         storage::Durability::kDurable);
    Publish(batch.mark);
    lock.Sync();
    return std::nullopt;
  }

 private:
  static constexpr const char* kMarkPrefix = "_lakekey_stream_v1_";

  std::int64_t Mark() const {
    const std::string path = storage::JoinPath(folder_, kMarkPrefix + id_);
    return storage::Local().Stat(path) ? ParseInteger(storage::Local().ReadAll(path)).value_or(-1)
                                       : 0;
  }
  std::string Staged(std::int64_t mark) const {
    return storage::JoinPath(folder_, Str(".{}-{}", id_, mark));
  }
  void Publish(std::int64_t mark) const {
    const std::string path =
        storage::JoinPath(folder_, Str("part-{:010}-{}.parquet", mark >> kMarkRandomBits, id_));
    if (std::rename(Staged(mark).c_str(), path.c_str()) != 0) ThrowErrno("create", path);
  }

  const Context& context_;
  std::string folder_;
  std::string id_;
};

class KafkaStreamSink final : public StreamSink {
 public:
  KafkaStreamSink(const Context& context, const StreamOptions& options, const std::string& id)
      : writer_(context, options.output.path, options.kafka, id) {}

  Format format() const override { return Format::kJsonl; }

  RecordedState ReadRecordedState(std::int64_t /*last_mark*/) override {
    const auto mark = writer_.Mark(false);
    return {.is_retained = mark.has_value(),
            .mark = mark.value_or(0),
            .has_others = !mark && writer_.Mark(true)};
  }

  // An open transaction holds up the topic's readers, so it begins only now.
  std::optional<std::int64_t> Commit(const Batch& batch) override {
    const auto next_line = [](std::string_view& lines) {
      const std::string_view line = lines.substr(0, lines.find('\n'));
      lines.remove_prefix(line.size() + 1);
      return line;
    };
    writer_.Begin();
    for (const Chunk& chunk : batch.chunks) {
      const std::string all_keys = format::TextRows(*chunk.key, Format::kJsonl);
      const std::string all_values = format::TextRows(*chunk.values, Format::kJsonl);
      for (std::string_view keys = all_keys, values = all_values; !values.empty();)
        writer_.Write(next_line(keys), next_line(values));
    }
    writer_.Commit(batch.mark);
    return std::nullopt;
  }

 private:
  io::KafkaWriter writer_;
};

class PipeStreamSink final : public StreamSink {
 public:
  PipeStreamSink(const Context& context, const Output& output)
      : format_(io::FormatOf(output)), pipe_(io::OpenPipe(context, output.path)) {}

  Format format() const override { return format_; }
  RecordedState ReadRecordedState(std::int64_t /*last_mark*/) override {
    return {.is_retained = false};
  }

  void Stage(const Batch& batch) override {
    const std::string header = format::TextHeader(*batch.columns, format_);
    text_ = std::exchange(header_, header) == header ? "" : header;
    for (const Chunk& chunk : batch.chunks)
      text_ += format::TextRows(
          *(format_ == Format::kJsonl ? chunk.values : ConformTo(chunk.values, batch.columns)),
          format_);
  }

  std::optional<std::int64_t> Commit(const Batch& /*batch*/) override {
    pipe_->Write(std::exchange(text_, {}));
    return std::nullopt;
  }

 private:
  Format format_;
  std::unique_ptr<storage::OutputFile> pipe_;
  std::string header_;
  std::string text_;
};

}  // namespace

std::unique_ptr<StreamSink> OpenStreamSink(const Context& context, const StreamOptions& options,
                                           const std::string& id) {
  const Output& output = options.output;
  const bool is_kafka = io::IsKafka(output.path);
  const Format format = is_kafka ? Format::kJsonl : io::FormatOf(output);
  RefuseIf(format != Format::kDelta && (!output.partition_by.empty() ||
                                        !output.properties.empty() || output.deletion_vectors),
           "`--partition-by`, `--property` and `--deletion-vectors` are for a Delta table",
           "leave them out");
  if (is_kafka) return std::make_unique<KafkaStreamSink>(context, options, id);
  if (io::IsPipe(output.path) && format::IsText(format))
    return std::make_unique<PipeStreamSink>(context, output);
  if (io::IsPipe(output.path) || io::FormatOf(output.path) || format::IsText(format)) {
    throw Error(ErrorKind::kUsage,
                Str("a stream cannot add batches to {} as {}", output.path, format::NameOf(format)),
                Msg("give `-o` a Delta table, a folder with `--format parquet`, a Kafka topic, or "
                    "- for text on stdout"));
  }
  if (format == Format::kParquet && storage::IsRemote(output.path)) {
    throw Error(
        ErrorKind::kUnsupported,
        "a stream commits to a folder of files by renaming, which an object store cannot do",
        Msg("leave out `--format parquet`, to write a Delta table"));
  }
  if (format == Format::kParquet)
    return std::make_unique<FolderStreamSink>(context, output.path, id);
  return std::make_unique<TableStreamSink>(context, options, id);
}

}  // namespace lakekey::stream
