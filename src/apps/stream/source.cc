#include "apps/stream/source.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "catalog/catalog.h"
#include "format/text/total_rows.h"
#include "io/kafka.h"
#include "io/message_rows.h"
#include "io/registry_check.h"
#include "storage/storage.h"

namespace lakekey::stream {
namespace {

using std::chrono::steady_clock;

class PipeStreamSource final : public StreamSource {
 public:
  PipeStreamSource(const Context& context, const StreamOptions& options)
      : context_(context), options_(options) {
    RefuseIf(!options.source.format || !format::IsText(*options.source.format) ||
                 !options.source.text.encoding.empty(),
             "a stream reads standard input as lines of UTF-8",
             "add `--input-format jsonl`, `csv` or `tsv`, and leave out `--encoding`");
  }

  Status Read(BatchBuilder& builder) override {
    const auto deadline = steady_clock::now() + options_.interval;
    // What has been read from a pipe is nowhere else, so a stop ends the input and not the batch.
    while (!has_ended_ && !is_behind_ && std::ssize(held_) < builder.room_bytes() &&
           (options_.once || steady_clock::now() < deadline)) {
      if (options_.resources.cancelled && options_.resources.cancelled()) break;
      ReadSome();
    }
    if (!feed_) FindLayout();
    Records records{.name = "stdin", .feed = feed_.get()};
    std::string_view bytes = held_;
    if (feed_) records.AddLines(bytes, offset_, line_, builder.room_rows(), has_ended_);
    if (has_ended_ && bytes.empty() && offset_ > sample_size_) RequireNoTotal(records);
    if (records.items.empty() && std::ssize(bytes) >= builder.room_bytes()) {
      throw Error(ErrorKind::kLimit, Str("stdin, line {}: it is longer than a batch may be", line_),
                  Msg("raise `--memory-limit`"));
    }
    held_.erase(0, held_.size() - bytes.size());
    is_behind_ = std::ssize(records.items) == builder.room_rows();
    builder.AddRecords(records);
    return {.has_more = !has_ended_ || !held_.empty(),
            .has_ended = has_ended_ && held_.empty(),
            .holds_rows = !records.items.empty() && !held_.empty(),
            .lag = std::ssize(held_)};
  }

 private:
  void FindLayout() {
    const std::size_t last_break = held_.rfind('\n');
    // JSON may be one line of any length.
    const bool takes_all = has_ended_ || *options_.source.format == Format::kJsonl;
    sample_size_ = static_cast<std::int64_t>(takes_all ? held_.size() : last_break + 1);
    auto feed =
        std::make_unique<TextFeed>(context_, "stdin", InMemory(held_.substr(0, sample_size_)),
                                   *options_.source.format, options_.source.text);
    if (!feed->splitter().has_layout()) {
      if (has_ended_) held_.clear();
      return;
    }
    feed_ = std::move(feed);
    offset_ = feed_->splitter().rows_begin();
    line_ = feed_->FirstLine();
    held_.erase(0, offset_);
    feed_->WarnOfLayout();
    feed_->FindTotals(offset_);
  }

  // The rows of earlier batches are gone, so a total cannot be checked against them.
  void RequireNoTotal(Records& records) const {
    const auto& rule = options_.source.text.total_row;
    if (records.items.empty() || rule == TotalRow::kKeep ||
        !format::IsDelimited(*options_.source.format))
      return;
    const std::size_t last = records.items.size() - 1;
    if (!format::LooksLikeTotal(
            format::SplitCells(records.Bytes(last), feed_->splitter().header().dialect))) {
      return;
    }
    if (!rule) {
      throw Error(ErrorKind::kBadInput,
                  Str("{}: the last row looks like a total", records.Place(last)),
                  format::TotalRowHint());
    }
    context_.Warn(Str("{}: left out the total", records.Place(last)));
    records.text.resize(records.items.back().begin);
    records.items.pop_back();
  }

  void ReadSome() {
    constexpr std::size_t kBlockBytes = 1 << 16;
    pollfd waiting = {.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&waiting, 1, 20) <= 0) return;
    held_.resize(held_.size() + kBlockBytes);
    const ssize_t got = read(STDIN_FILENO, &held_[held_.size() - kBlockBytes], kBlockBytes);
    if (got < 0 && errno != EINTR && errno != EAGAIN) ThrowErrno("read", "stdin");
    held_.resize(held_.size() - kBlockBytes + std::max<ssize_t>(got, 0));
    has_ended_ = got == 0;
  }

  const Context& context_;
  const StreamOptions& options_;
  std::string held_;
  std::unique_ptr<TextFeed> feed_;
  std::int64_t sample_size_ = 0;  // The bytes that `feed_` has seen.
  std::int64_t offset_ = 0;
  std::int64_t line_ = 1;
  bool has_ended_ = false;
  bool is_behind_ = false;  // The last batch was full, so the next need not wait for more.
};

class KafkaStreamSource final : public StreamSource {
 public:
  KafkaStreamSource(const StreamOptions& options, Offsets& offsets)
      : options_(options),
        positions_(offsets),
        stoppable_(options.resources),
        decoder_(stoppable_, options.kafka),
        reader_(stoppable_, options.source.path, options.kafka, positions_,
                {.once = options.once, .adopt = options.adopt}) {}

  Status Read(BatchBuilder& builder) override {
    Records records{.name = options_.source.path};
    io::MessageRows rows(decoder_, records.name, options_.quarantine.has_value());
    io::RegistryCheck registry(decoder_, records.name, /*reads_keys=*/false);
    std::int64_t count = 0;
    std::int64_t bytes = 0;
    reader_.ReadMessages(options_.interval, [&](const io::KafkaMessage& message) {
      if (message.value.empty()) return true;
      const std::string_view json = rows.ToJson(message);
      if (!json.empty()) records.AddMessage(message.partition, message.offset, json);
      bytes += std::ssize(json.empty() ? message.value : json);
      const bool is_in_doubt = options_.quarantine && registry.Add(message);
      return (++count < builder.room_rows() && bytes < builder.room_bytes()) || is_in_doubt;
    });
    registry.Finish();
    records.declared = rows.columns();
    builder.AddRecords(records);
    builder.AddMalformed(rows.undecodable());
    Status status{.has_more = !reader_.IsDrained(), .partitions = {}};
    for (const auto& [number, partition] : reader_.partitions()) {
      status.lag += partition.is_drained ? 0 : partition.end - partition.next;
      // While no broker answers, a partition may be filling up unseen.
      if (partition.end > 0) status.partitions[number] = partition.is_drained && !reader_.is_away();
    }
    return status;
  }

 private:
  const StreamOptions& options_;
  CheckpointPositions positions_;
  Context stoppable_;
  io::MessageDecoder decoder_;
  io::KafkaReader reader_;
};

}  // namespace

std::unique_ptr<StreamSource> OpenStreamSource(const Context& context, const StreamOptions& options,
                                               Offsets& offsets) {
  const std::string& path = options.source.path;
  if (path == "-") return std::make_unique<PipeStreamSource>(context, options);
  if (io::IsKafka(path)) return std::make_unique<KafkaStreamSource>(options, offsets);
  if (catalog::IsTable(path)) return OpenTableStreamSource(context, options, offsets);
  return OpenFolderStreamSource(context, options, offsets);
}

}  // namespace lakekey::stream
