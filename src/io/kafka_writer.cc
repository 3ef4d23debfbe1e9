#include "base/error.h"
#include "io/kafka.h"
#include "io/kafka_client.h"
#include "io/topic_pattern.h"

// A transaction can carry a consumer group's offsets, and a mark is stored as one: that of the
// topic's first partition, in a group that nobody reads with.
namespace lakekey::io {
namespace {

constexpr const char* kSharedGroup = "lakekey-stream";

// Retries a call for as long as librdkafka says that it may yet succeed, as it may after a restart
// of the broker.
void Retry(const Context& context, const KafkaClient& client,
           const std::function<rd_kafka_error_t*(int timeout_ms)>& call) {
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(2 * kKafkaTimeoutMs);
  while (true) {
    rd_kafka_error_t* error = call(kKafkaTryMs);
    if (error == nullptr || KAFKA(error_is_retriable)(error) == 0 ||
        std::chrono::steady_clock::now() > deadline) {
      client.Check(error, "write");
      return;
    }
    KAFKA(error_destroy)(error);
    context.CheckCancelled();
  }
}

}  // namespace

KafkaWriter::KafkaWriter(const Context& context, const std::string& url,
                         const KafkaOptions& options, const std::string& id)
    : context_(context), url_(url), options_(options), id_(Str("{}-{}", kSharedGroup, id)) {
  RefuseIf(IsTopicPattern(url), "an output cannot be a pattern of topics", "name one topic");
  KafkaOptions tuned = options;
  // Java's clients put a key in the partition that murmur2 gives.
  tuned.settings.insert(tuned.settings.begin(), {{"partitioner", "murmur2_random"},
                                                 {"queue.buffering.max.kbytes", "32768"}});
  client_ = std::make_unique<KafkaClient>(RD_KAFKA_PRODUCER, url, tuned,
                                          KafkaClient::Settings{{"transactional.id", id_}});
  client_->Await(context, [&] { return client_->CountPartitions().has_value(); });
  Retry(context, *client_,
        [&](int timeout_ms) { return KAFKA(init_transactions)(client_->handle(), timeout_ms); });
}

KafkaWriter::~KafkaWriter() = default;

std::optional<std::int64_t> KafkaWriter::Mark(bool of_any_writer) const {
  KafkaOptions options = options_;
  std::erase_if(options.settings, [](const auto& setting) { return setting.first == "group.id"; });
  const KafkaClient group(RD_KAFKA_CONSUMER, url_, options,
                          {{"group.id", of_any_writer ? kSharedGroup : id_},
                           {"enable.auto.commit", "false"},
                           {"isolation.level", "read_committed"}});
  const PartitionList mark = group.At(0, RD_KAFKA_OFFSET_INVALID);
  group.Check(KAFKA(committed)(group.handle(), mark.get(), kKafkaTimeoutMs),
              "find the last batch in");
  group.Check(mark->elems->err, "find the last batch in");
  return mark->elems->offset < 0 ? std::nullopt : std::optional(mark->elems->offset);
}

void KafkaWriter::Begin() {
  // Reports of lost connections queue up until they are polled.
  KAFKA(poll)(client_->handle(), 0);
  client_->Check(KAFKA(begin_transaction)(client_->handle()), "write");
}

void KafkaWriter::Write(std::string_view key, std::string_view value) {
  while (KAFKA(produce)(client_->topic(), RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY,
                        const_cast<char*>(value.data()), value.size(), key.data(), key.size(),
                        nullptr) != 0) {
    const rd_kafka_resp_err_t code = KAFKA(last_error)();
    if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) client_->Check(code, "write");
    KAFKA(poll)(client_->handle(), 10);
  }
}

void KafkaWriter::Commit(std::int64_t mark) {
  for (const char* group : {id_.c_str(), kSharedGroup}) {
    const std::unique_ptr<rd_kafka_consumer_group_metadata_t,
                          void (*)(rd_kafka_consumer_group_metadata_t*)>
        metadata(KAFKA(consumer_group_metadata_new)(group), KAFKA(consumer_group_metadata_destroy));
    const PartitionList offsets = client_->At(0, mark);
    Retry(context_, *client_, [&](int timeout_ms) {
      return KAFKA(send_offsets_to_transaction)(client_->handle(), offsets.get(), metadata.get(),
                                                timeout_ms);
    });
  }
  Retry(context_, *client_,
        [&](int timeout_ms) { return KAFKA(commit_transaction)(client_->handle(), timeout_ms); });
}

}  // namespace lakekey::io
