#include "apply/cdc/message_lines.h"
#include "apply/cdc/pending_events.h"
#include "apply/debezium/event_reader.h"
#include "base/clock.h"
#include "base/error.h"
#include "io/kafka.h"
#include "io/registry_check.h"

// The events of a Kafka topic.
namespace lakekey::apply {

bool PendingEvents::ReadToEnd(const MessageGroups& groups) {
  constexpr std::int64_t kMessagesOfATurn = 500'000;
  constexpr std::int64_t kBytesOfATurn = 256 << 20;
  io::KafkaReader reader(context_, options_.source.path, options_.kafka, progress_,
                         {.once = true, .adopt = options_.adopt, .session = kafka_});
  has_restarted_ |= reader.has_restarted();
  const auto offsets = progress_.List("kafka:");
  io::RegistryCheck registry(kafka_->decoder(), options_.source.path, options_.debezium);
  io::KafkaSession::Turn& turn = kafka_->turn();
  std::int64_t messages_left = context_.stress().spill ? 2 : kMessagesOfATurn;
  std::int64_t bytes_left = kBytesOfATurn;
  const auto has_room = [&](const io::KafkaMessage& message) {
    const bool is_in_doubt = options_.quarantine && registry.Add(message);
    bytes_left -= std::ssize(message.value);
    return (--messages_left > 0 && bytes_left > 0) || is_in_doubt || !turn.is_limited;
  };
  reader.ReadMessages({}, has_room, &groups);
  registry.Finish();
  turn.has_more = !reader.IsDrained();
  return offsets != progress_.List("kafka:");
}

bool PendingEvents::ReadBatch(const MessageGroups& groups,
                              const std::function<bool()>& has_no_event) {
  const bool has_advanced = ReadToEnd(groups);
  // Until its first event a table can record nothing, and the next look would start anew.
  const bool can_record = table_ && ReadCdcDeclaration(*table_->definition());
  while (!can_record && has_no_event() && options_.follow) {
    Pause(context_, *options_.follow);
    ReadToEnd(groups);
  }
  if (!can_record && has_no_event() && !options_.kafka.start.empty()) {
    context_.Warn(Msg("{} has applied no event yet, so the next run looks for its `--start` anew",
                      options_.table.path));
  }
  return has_advanced;
}

void PendingEvents::OpenDebeziumTopic() {
  constexpr int kMaxRereads = 8;
  constexpr std::chrono::milliseconds kProducerLag(100);
  debezium::EventReader events(context_, options_, table_ ? table_->definition().get() : nullptr,
                               options_.source.path, &progress_, &kafka_->decoder());
  const MessageGroups add{events.group_bytes(), [&](auto messages) { events.Add(messages); }};
  if (!ReadBatch(add, [&] { return events.IsEmpty(); })) return;
  for (int i = 0; i < kMaxRereads && events.AwaitsDeletes(); ++i) {
    Pause(context_, kProducerLag);
    kafka_->turn().is_limited = false;
    ReadToEnd(add);
  }
  input_ = {events.Finish(options_.source.text), Format::kJsonl};
}

void PendingEvents::OpenTopic() {
  if (options_.debezium) return OpenDebeziumTopic();
  const std::string& url = options_.source.path;
  MessageLines lines(context_, kafka_->decoder(), url, options_.quarantine.has_value());
  const bool needs_key = !table_ && options_.key.empty();
  const auto add = [&](std::span<const io::KafkaMessage> messages) {
    for (const io::KafkaMessage& message : messages) {
      if (needs_key && message_key_.empty()) message_key_ = lines.rows().FieldsOfKey(message);
      lines.Add(message);
    }
  };
  if (!ReadBatch({.visit = add}, [&] { return lines.empty(); })) return;
  if (needs_key && !lines.empty()) RequireCreatable(options_.table.path, message_key_);
  std::vector<format::NamedInput> files = {lines.AsInput()};
  TextOptions text = options_.source.text;
  PrepareText(files, text);
  input_ = {format::OpenFiles(context_, url, std::move(files), Format::kJsonl, text),
            Format::kJsonl};
}

}  // namespace lakekey::apply
