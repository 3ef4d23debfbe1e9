#include "io/kafka_client.h"

#include <syslog.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "io/kafka.h"
#include "io/schema_registry.h"
#include "io/topic_pattern.h"

namespace lakekey::io {
namespace {

constexpr std::string_view kScheme = "kafka://";

}  // namespace

bool IsKafka(std::string_view path) { return path.starts_with(kScheme); }

std::string TopicOf(const std::string& url) {
  // The URL is left out of these messages, in case it holds a password.
  RefuseIf(url.find_first_of("@=") != std::string::npos,
           "a Kafka URL takes no user, password or settings",
           "give them with `--kafka-config FILE`");
  const std::size_t slash = url.find('/', kScheme.size());
  RefuseIf(slash == std::string::npos || slash == kScheme.size() || slash + 1 == url.size(),
           "a Kafka URL needs a broker and a topic", "write it as kafka://host:9092/topic");
  return url.substr(slash + 1);
}

void AppendAsLine(std::string_view value, std::string& lines) {
  lines += value;
  // To JSON a tab is what a line break is: space between values, and an error in a string.
  std::replace_if(
      lines.end() - std::ssize(value), lines.end(), [](char c) { return c == '\n' || c == '\r'; },
      '\t');
  lines += '\n';
}

KafkaClient::KafkaClient(rd_kafka_type_t type, const std::string& url, const KafkaOptions& options,
                         const Settings& fixed) {
  const std::string topic = TopicOf(url);
  std::unique_ptr<rd_kafka_conf_t, void (*)(rd_kafka_conf_t*)> conf(KAFKA(conf_new)(),
                                                                    KAFKA(conf_destroy));
  Settings settings = {{"bootstrap.servers",
                        url.substr(kScheme.size(), url.size() - kScheme.size() - topic.size() - 1)},
                       {"client.id", "lakekey"},
                       {"reconnect.backoff.max.ms", "1000"},
                       {"enable.metrics.push", "false"}};
  for (const auto& setting : options.settings) {
    if (IsRegistrySetting(setting.first)) continue;
    const auto ours = std::ranges::find(fixed, setting.first, &Settings::value_type::first);
    if (ours != fixed.end() && *ours != setting) {
      throw Error(ErrorKind::kUsage,
                  Str("the Kafka setting {} is lakekey's own to make", setting.first),
                  "leave it out");
    }
    settings.push_back(setting);
  }
  settings.insert(settings.end(), fixed.begin(), fixed.end());
  std::array<char, 512> problem = {};
  for (const auto& [name, value] : settings) {
    // librdkafka's own message would repeat the value.
    const rd_kafka_conf_res_t result =
        KAFKA(conf_set)(conf.get(), name.c_str(), value.c_str(), problem.data(), problem.size());
    if (result == RD_KAFKA_CONF_OK) continue;
    throw Error(
        ErrorKind::kUsage,
        Str("librdkafka {} {}",
            result == RD_KAFKA_CONF_UNKNOWN ? "has no setting" : "does not take that value of",
            name),
        "see CONFIGURATION.md in librdkafka's documentation");
  }
  KAFKA(conf_set_opaque)(conf.get(), this);
  KAFKA(conf_set_log_cb)(conf.get(), [](const rd_kafka_t* handle, int level,
                                        const char* /*facility*/, const char* text) {
    if (level > LOG_ERR || handle == nullptr) return;
    auto& client = *static_cast<KafkaClient*>(KAFKA(opaque)(handle));
    const std::scoped_lock lock(client.mutex_);
    client.last_error_ = text;
  });
  KAFKA(conf_set_error_cb)(conf.get(), [](rd_kafka_t* /*handle*/, int code, const char* /*reason*/,
                                          void* client) {
    static_cast<KafkaClient*>(client)->seen_errors_.insert(static_cast<rd_kafka_resp_err_t>(code));
  });
  handle_ = KAFKA(new)(type, conf.get(), problem.data(), problem.size());
  if (handle_ == nullptr)
    throw Error(ErrorKind::kUsage, Str("cannot use {}: {}", url, problem.data()),
                "check the Kafka settings");
  std::ignore = conf.release();
  try {
    OpenTopic(url);
  } catch (const Error&) {
    KAFKA(destroy)(handle_);
    throw;
  }
}

KafkaClient::~KafkaClient() {
  if (topic_ != nullptr) KAFKA(topic_destroy)(topic_);
  KAFKA(destroy_flags)(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

void KafkaClient::OpenTopic(const std::string& url) {
  if (topic_ != nullptr) KAFKA(topic_destroy)(std::exchange(topic_, nullptr));
  url_ = url;
  if (IsTopicPattern(url)) return;
  topic_ = KAFKA(topic_new)(handle_, TopicOf(url).c_str(), nullptr);
  if (topic_ != nullptr) return;
  throw Error(ErrorKind::kUsage, Str("{} names no valid topic", url),
              "write it as kafka://host:9092/topic");
}

void KafkaClient::Reuse(const std::string& url) {
  if (url != url_) OpenTopic(url);
  StartConsuming();
  while (rd_kafka_message_t* stale = KAFKA(consumer_poll)(handle_, 0))
    KAFKA(message_destroy)(stale);
  seen_errors_.clear();
  const std::scoped_lock lock(mutex_);
  last_error_.clear();
}

AdminReply KafkaClient::Administer(
    rd_kafka_admin_op_t operation,
    const std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>& send) const {
  const std::shared_ptr<rd_kafka_AdminOptions_t> options(
      KAFKA(AdminOptions_new)(handle_, operation), KAFKA(AdminOptions_destroy));
  KAFKA(AdminOptions_set_request_timeout)(options.get(), 3 * kKafkaTryMs, nullptr, 0);
  const std::shared_ptr<rd_kafka_queue_t> replies(KAFKA(queue_new)(handle_), KAFKA(queue_destroy));
  send(options.get(), replies.get());
  AdminReply reply(KAFKA(queue_poll)(replies.get(), kKafkaTimeoutMs), KAFKA(event_destroy));
  if (reply && KAFKA(event_error)(reply.get()) != RD_KAFKA_RESP_ERR_NO_ERROR) reply.reset();
  return reply;
}

std::optional<int> KafkaClient::CountPartitions() const {
  const rd_kafka_metadata_t* metadata = nullptr;
  if (KAFKA(metadata)(handle_, 0, topic_, &metadata, 3 * kKafkaTryMs) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return std::nullopt;
  const rd_kafka_resp_err_t code =
      metadata->topic_cnt == 1 ? metadata->topics->err : RD_KAFKA_RESP_ERR_UNKNOWN;
  const int count = code == RD_KAFKA_RESP_ERR_NO_ERROR ? metadata->topics->partition_cnt : 0;
  KAFKA(metadata_destroy)(metadata);
  return IsAvailable(code) ? std::optional(count) : std::nullopt;
}

bool KafkaClient::IsAvailable(rd_kafka_resp_err_t code) const {
  if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
    throw Error(ErrorKind::kNotFound, Str("the topic {} does not exist", url_),
                "check its name, or create it");
  }
  if (code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE) return false;
  Check(code, "look at");
  return true;
}

std::optional<std::string> KafkaClient::ReadTopicId() const {
  const char* name = KAFKA(topic_name)(topic_);
  const std::shared_ptr<rd_kafka_TopicCollection_t> topics(
      KAFKA(TopicCollection_of_topic_names)(&name, 1), KAFKA(TopicCollection_destroy));
  const AdminReply reply =
      Administer(RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, [&](auto* options, auto* queue) {
        KAFKA(DescribeTopics)(handle_, topics.get(), options, queue);
      });
  if (!reply) return std::nullopt;
  std::size_t count = 0;
  const rd_kafka_TopicDescription_t** described =
      KAFKA(DescribeTopics_result_topics)(KAFKA(event_DescribeTopics_result)(reply.get()), &count);
  if (count != 1) return std::nullopt;
  const rd_kafka_error_t* error = KAFKA(TopicDescription_error)(*described);
  if (error != nullptr && !IsAvailable(KAFKA(error_code)(error))) return std::nullopt;
  const rd_kafka_Uuid_t* id = KAFKA(TopicDescription_topic_id)(*described);
  const std::int64_t high = KAFKA(Uuid_most_significant_bits)(id);
  const std::int64_t low = KAFKA(Uuid_least_significant_bits)(id);
  return high == 0 && low == 0 ? "" : Str("{} {}", high, low);
}

void KafkaClient::Await(const Context& context, const std::function<bool()>& request) {
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(kKafkaTimeoutMs);
  while (!request()) {
    context.CheckCancelled();
    if (!is_consuming_) KAFKA(poll)(handle_, 50);
    if (HasSeenError(RD_KAFKA_RESP_ERR__AUTHENTICATION)) Fail("log in to", "the broker refused");
    if (HasSeenError(RD_KAFKA_RESP_ERR__SSL)) Fail("connect to", "the TLS handshake failed");
    if (std::chrono::steady_clock::now() > deadline) Fail("reach", "no broker answers");
  }
  seen_errors_.clear();
}

PartitionList KafkaClient::At(std::int32_t partition, std::int64_t offset) const {
  PartitionList list(KAFKA(topic_partition_list_new)(1), KAFKA(topic_partition_list_destroy));
  KAFKA(topic_partition_list_add)(list.get(), KAFKA(topic_name)(topic_), partition)->offset =
      offset;
  return list;
}

void KafkaClient::Check(rd_kafka_resp_err_t code, std::string_view action) const {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) Fail(action, KAFKA(err2str)(code));
}

void KafkaClient::Check(rd_kafka_error_t* error, std::string_view action) const {
  if (error == nullptr) return;
  const std::string reason = KAFKA(error_string)(error);
  KAFKA(error_destroy)(error);
  Fail(action, reason);
}

void KafkaClient::Fail(std::string_view action, std::string_view reason) const {
  const std::scoped_lock lock(mutex_);
  throw Error(ErrorKind::kIo,
              Str("cannot {} {}: {}{}", action, url_, reason,
                  last_error_.empty() ? "" : Str(" ({})", last_error_)),
              "check the broker and the Kafka settings, and run the command again");
}

std::unique_ptr<KafkaClient> OpenConsumer(const Context& context, const std::string& url,
                                          const KafkaOptions& options, bool is_tailing) {
  KafkaOptions tuned = options;
  // A broker answers a connection's requests in turn, so a fetch that waits delays the next one.
  tuned.settings.insert(
      tuned.settings.begin(),
      {{"group.id", "lakekey"},
       {"fetch.wait.max.ms", is_tailing ? "100" : "5"},
       {"fetch.queue.backoff.ms", "10"},
       // The limit in bytes leaves out the headers, and the record of each message.
       {"queued.min.messages", "30000"},
       {"queued.max.messages.kbytes", std::to_string(std::clamp<std::int64_t>(
                                          context.memory_limit_bytes() / 16 / 1024, 1, 65536))}});
  return std::make_unique<KafkaClient>(
      RD_KAFKA_CONSUMER, url, tuned,
      KafkaClient::Settings{{"enable.auto.commit", "false"},
                            {"auto.offset.reset", "error"},
                            {"enable.partition.eof", "true"},
                            {"isolation.level", "read_committed"}});
}

}  // namespace lakekey::io
