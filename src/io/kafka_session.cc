#include "io/kafka_session.h"

#include <span>
#include <utility>

#include "io/kafka_client.h"
#include "io/topic_pattern.h"

namespace lakekey::io {
namespace {

struct TopicEnds {
  int unknown_partitions = 0;
  std::int64_t sum = 0;
};

// Asks each leader once, for the committed ends of all its partitions.
void AddEnds(const KafkaClient& client, const PartitionList& partitions,
             std::map<std::string, TopicEnds>& topics) {
  const auto reply =
      client.Administer(RD_KAFKA_ADMIN_OP_LISTOFFSETS, [&](auto* options, auto* queue) {
        client.Check(KAFKA(AdminOptions_set_isolation_level)(
                         options, RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED),
                     "look at");
        KAFKA(ListOffsets)(client.handle(), partitions.get(), options, queue);
      });
  if (!reply) return;
  std::size_t count = 0;
  const rd_kafka_ListOffsetsResultInfo_t** results =
      KAFKA(ListOffsets_result_infos)(KAFKA(event_ListOffsets_result)(reply.get()), &count);
  for (const auto* result : std::span(results, count)) {
    const rd_kafka_topic_partition_t* end = KAFKA(ListOffsetsResultInfo_topic_partition)(result);
    if (end->err != RD_KAFKA_RESP_ERR_NO_ERROR || end->offset < 0) continue;
    TopicEnds& topic = topics.at(end->topic);
    --topic.unknown_partitions;
    topic.sum += end->offset;
  }
}

}  // namespace

KafkaSession::KafkaSession(const Context& context, const KafkaOptions& options)
    : context_(context), options_(options), decoder_(context, options) {}

KafkaSession::~KafkaSession() = default;

std::unique_ptr<KafkaClient> KafkaSession::Borrow(const std::string& url) {
  if (!idle_) return OpenConsumer(context_, url, options_);
  std::unique_ptr<KafkaClient> consumer = std::move(idle_);
  consumer->Reuse(url);
  return consumer;
}

void KafkaSession::GiveBack(std::unique_ptr<KafkaClient> consumer) {
  if (KAFKA(assign)(consumer->handle(), nullptr) == RD_KAFKA_RESP_ERR_NO_ERROR)
    idle_ = std::move(consumer);
}

std::map<std::string, std::optional<std::int64_t>> KafkaSession::ListTopics(
    const std::string& url) {
  const auto matches = TopicMatcher(url);
  std::unique_ptr<KafkaClient> client = Borrow(url);
  const rd_kafka_metadata_t* listed = nullptr;
  client->Await(context_, [&] {
    return KAFKA(metadata)(client->handle(), /*all_topics=*/1, nullptr, &listed, 3 * kKafkaTryMs) ==
           RD_KAFKA_RESP_ERR_NO_ERROR;
  });
  const std::shared_ptr<const rd_kafka_metadata_t> metadata(listed, KAFKA(metadata_destroy));

  std::map<std::string, TopicEnds> topics;
  const PartitionList partitions(KAFKA(topic_partition_list_new)(0),
                                 KAFKA(topic_partition_list_destroy));
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (!matches(topic.topic)) continue;
    topics[topic.topic].unknown_partitions = std::max(topic.partition_cnt, 1);
    for (const auto& partition : std::span(topic.partitions, topic.partition_cnt)) {
      // One partition without a leader would hold up the answer for all.
      if (partition.leader < 0) continue;
      KAFKA(topic_partition_list_add)(partitions.get(), topic.topic, partition.id)->offset =
          RD_KAFKA_OFFSET_SPEC_LATEST;
    }
  }
  if (partitions->cnt > 0) AddEnds(*client, partitions, topics);
  idle_ = std::move(client);

  std::map<std::string, std::optional<std::int64_t>> ends;
  for (const auto& [name, topic] : topics)
    ends[name] = topic.unknown_partitions == 0 ? std::optional(topic.sum) : std::nullopt;
  return ends;
}

}  // namespace lakekey::io
