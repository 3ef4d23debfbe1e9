#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/lazy_library.h"
#include "lakekey/options.h"

#define KAFKA(function) LAKEKEY_LAZY("librdkafka.so.1", rd_kafka_##function)

namespace lakekey::io {

/// How long a broker may take to answer, or be away, before a call that needs it fails.
inline constexpr int kKafkaTimeoutMs = 30'000;

/// How long to wait for an answer before looking at whether to go on.
inline constexpr int kKafkaTryMs = 1000;

using PartitionList =
    std::unique_ptr<rd_kafka_topic_partition_list_t, void (*)(rd_kafka_topic_partition_list_t*)>;

using AdminReply = std::unique_ptr<rd_kafka_event_t, void (*)(rd_kafka_event_t*)>;

/// A consumer or a producer for the topic of a URL. For a pattern of topics it has no `topic`.
class KafkaClient {
 public:
  using Settings = std::vector<std::pair<std::string, std::string>>;

  /// The user's settings pass through, but cannot change those in `fixed`.
  KafkaClient(rd_kafka_type_t type, const std::string& url, const KafkaOptions& options,
              const Settings& fixed);
  KafkaClient(const KafkaClient&) = delete;
  KafkaClient& operator=(const KafkaClient&) = delete;
  ~KafkaClient();

  rd_kafka_t* handle() const { return handle_; }
  rd_kafka_topic_t* topic() const { return topic_; }
  const std::string& url() const { return url_; }

  /// Turns an idle consumer to a topic of the same brokers, and forgets its errors.
  void Reuse(const std::string& url);
  /// The reply to the request that `send` makes of the admin API. Null if it fails or times out.
  AdminReply Administer(
      rd_kafka_admin_op_t operation,
      const std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>& send) const;
  /// How many partitions the topic has, if a broker answers in time.
  std::optional<int> CountPartitions() const;
  /// The topic's id, if a broker answers in time. It is empty before Kafka 2.8.
  std::optional<std::string> ReadTopicId() const;
  /// Retries a first request until it is answered. Throws if authentication fails, or on timeout.
  void Await(const Context& context, const std::function<bool()>& request);
  /// From now on, only consumer_poll serves its queues.
  void StartConsuming() {
    if (!is_consuming_) KAFKA(poll_set_consumer)(handle_);
    is_consuming_ = true;
  }
  /// Whether polling has met this error of a connection since the last such call.
  bool HasSeenError(rd_kafka_resp_err_t code) { return seen_errors_.erase(code) > 0; }
  /// A list with one of the topic's partitions.
  PartitionList At(std::int32_t partition, std::int64_t offset) const;
  void Check(rd_kafka_resp_err_t code, std::string_view action) const;
  /// Takes over `error`.
  void Check(rd_kafka_error_t* error, std::string_view action) const;
  [[noreturn]] void Fail(std::string_view action, std::string_view reason) const;

 private:
  void OpenTopic(const std::string& url);
  /// By the error that a broker gives for the topic. Throws unless waiting may help.
  bool IsAvailable(rd_kafka_resp_err_t code) const;

  std::string url_;
  rd_kafka_t* handle_ = nullptr;
  rd_kafka_topic_t* topic_ = nullptr;
  bool is_consuming_ = false;
  std::set<rd_kafka_resp_err_t> seen_errors_;
  mutable std::mutex mutex_;
  std::string last_error_;  // Says why a request timed out, such as a refused login.
};

/// A consumer that reads committed messages only, from the offsets that it is assigned. One that
/// `is_tailing` waits at the ends for more.
std::unique_ptr<KafkaClient> OpenConsumer(const Context& context, const std::string& url,
                                          const KafkaOptions& options, bool is_tailing = false);

}  // namespace lakekey::io
