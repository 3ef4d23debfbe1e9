#include <algorithm>
#include <charconv>

#include "apply/cdc/debezium.h"
#include "apply/cdc/pending_events.h"
#include "base/clock.h"
#include "base/error.h"
#include "io/kafka.h"

// The events of a Kafka topic.
namespace lakekey::apply {

bool PendingEvents::ReadToEnd(storage::SpillFile& lines) {
  constexpr std::size_t kBlockBytes = 1 << 20;
  io::KafkaReader reader(context_, options_.source.path, options_.kafka, progress_,
                         {.once = true, .adopt = options_.adopt});
  has_restarted_ |= reader.has_restarted();
  const auto offsets = progress_.List("kafka:");
  std::string block;
  std::int64_t line = 0;
  reader.Read({}, [&](std::int32_t partition, std::int64_t offset, std::string_view value) {
    ++line;
    if (ranges_.empty() || ranges_.back().partition != partition ||
        ranges_.back().offset + line - ranges_.back().line != offset) {
      ranges_.push_back({line, partition, offset});
    }
    io::AppendAsLine(value, block);
    if (block.size() >= kBlockBytes) lines.Append(std::exchange(block, {}));
    return true;
  });
  lines.Append(block);
  return offsets != progress_.List("kafka:");
}

void PendingEvents::OpenTopic() {
  const std::string& url = options_.source.path;
  auto lines = std::make_shared<storage::SpillFile>(context_);
  const bool has_advanced = ReadToEnd(*lines);
  // Until its first event a table can record nothing, and the next look would start anew.
  const bool can_record = table_ && ReadCdcDeclaration(*table_->definition());
  while (!can_record && lines->size() == 0 && options_.follow) {
    Pause(context_, *options_.follow);
    ReadToEnd(*lines);
  }
  if (!can_record && lines->size() == 0 && !options_.kafka.start.empty()) {
    context_.Warn(Msg("{} has applied no event yet, so the next run looks for its `--start` anew",
                      options_.table.path));
  }
  if (!has_advanced) return;
  std::vector<format::NamedInput> files = {
      {.name = url, .open = [lines] { return lines; }, .is_one_per_line = true}};
  TextOptions text = options_.source.text;
  try {
    if (options_.debezium) FlattenDebezium(context_, options_.key, files, text);
    input_ = {format::OpenFiles(context_, url, std::move(files), Format::kJsonl, text),
              Format::kJsonl};
  } catch (const Error& error) {
    throw WithKafkaOffsets(error);
  }
}

Error PendingEvents::WithKafkaOffsets(const Error& error) const {
  std::string message = error.what();
  const std::string& url = options_.source.path;
  for (const std::string& lead : {url + ", line ", url + " line "}) {
    const std::size_t begin = message.find(lead);
    if (begin == std::string::npos) continue;
    std::int64_t line = 0;
    const char* end =
        std::from_chars(&message[begin + lead.size()], message.data() + message.size(), line).ptr;
    const auto after = std::ranges::upper_bound(ranges_, line, {}, &OffsetRange::line);
    if (after == ranges_.begin()) continue;
    const OffsetRange& range = *std::prev(after);
    message.replace(
        begin, end - &message[begin],
        Str("{}, partition {}, offset {}", url, range.partition, range.offset + line - range.line));
  }
  return {error.kind(), message, error.advice()};
}

}  // namespace lakekey::apply
