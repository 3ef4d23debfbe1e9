#include "apply/cdc/message_lines.h"
#include "apply/cdc/pending_events.h"
#include "base/clock.h"
#include "base/error.h"
#include "io/kafka.h"

// The events of a Kafka topic.
namespace lakekey::apply {

bool PendingEvents::ReadToEnd(MessageLines& lines) {
  io::KafkaReader reader(context_, options_.source.path, options_.kafka, progress_,
                         {.once = true, .adopt = options_.adopt, .session = kafka_});
  has_restarted_ |= reader.has_restarted();
  const auto offsets = progress_.List("kafka:");
  reader.ReadMessages({}, [&](const io::KafkaMessage& message) {
    lines.Add(message);
    return true;
  });
  return offsets != progress_.List("kafka:");
}

void PendingEvents::OpenTopic() {
  const std::string& url = options_.source.path;
  MessageLines lines(context_, kafka_->decoder(), url, options_.quarantine.has_value());
  const bool has_advanced = ReadToEnd(lines);
  // Until its first event a table can record nothing, and the next look would start anew.
  const bool can_record = table_ && ReadCdcDeclaration(*table_->definition());
  while (!can_record && lines.empty() && options_.follow) {
    Pause(context_, *options_.follow);
    ReadToEnd(lines);
  }
  if (!can_record && lines.empty() && !options_.kafka.start.empty()) {
    context_.Warn(Msg("{} has applied no event yet, so the next run looks for its `--start` anew",
                      options_.table.path));
  }
  if (!has_advanced) return;
  std::vector<format::NamedInput> files = {lines.AsInput()};
  TextOptions text = options_.source.text;
  PrepareText(files, text);
  input_ = {format::OpenFiles(context_, url, std::move(files), Format::kJsonl, text),
            Format::kJsonl};
}

}  // namespace lakekey::apply
