#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/numbers.h"
#include "io/kafka.h"
#include "io/kafka_client.h"
#include "io/kafka_session.h"
#include "io/topic_pattern.h"

namespace lakekey::io {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

namespace {

using OwnedMessage = std::unique_ptr<rd_kafka_message_t, void (*)(rd_kafka_message_t*)>;

// Keeps messages until there are enough for a group. It must not outlive their client.
class MessageGroup {
 public:
  explicit MessageGroup(const KafkaReader::Groups* groups) : groups_(groups) {}

  void Add(OwnedMessage owned, const KafkaMessage& message) {
    // The library's own record of a message, and the headers.
    constexpr std::size_t kOverheadBytes = 512;
    if (groups_ == nullptr) return;
    owned_.push_back(std::move(owned));
    messages_.push_back(message);
    bytes_ += message.key.size() + message.value.size() + kOverheadBytes;
    if (bytes_ >= groups_->bytes) Flush();
  }

  void Flush() {
    if (messages_.empty()) return;
    groups_->visit(messages_);
    messages_.clear();
    owned_.clear();
    bytes_ = 0;
  }

 private:
  const KafkaReader::Groups* groups_;
  std::vector<OwnedMessage> owned_;
  std::vector<KafkaMessage> messages_;
  std::size_t bytes_ = 0;
};

}  // namespace

std::optional<std::string_view> KafkaMessage::Header(const char* name) const {
  rd_kafka_headers_t* headers = nullptr;
  const void* bytes = nullptr;
  std::size_t size = 0;
  if (KAFKA(message_headers)(static_cast<const rd_kafka_message_t*>(handle), &headers) !=
          RD_KAFKA_RESP_ERR_NO_ERROR ||
      KAFKA(header_get_last)(headers, name, &bytes, &size) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return std::nullopt;
  }
  return std::string_view(static_cast<const char*>(bytes), size);
}

KafkaReader::KafkaReader(const Context& context, const std::string& url,
                         const KafkaOptions& options, table::Positions& positions, Reading reading)
    : context_(context),
      session_(reading.session),
      cursor_(positions, TopicOf(url)),
      start_(options.start.empty() ? "earliest" : options.start),
      once_(reading.once),
      adopt_(reading.adopt) {
  if (start_ != "earliest" && start_ != "latest" && ParseInteger(start_).value_or(-1) < 0) {
    throw Error(ErrorKind::kUsage, Msg("`--start` cannot be \"{}\"", start_),
                "give earliest, latest or an offset");
  }
  RefuseIf(IsTopicPattern(url), "only `lakekey cdc` follows a pattern of topics", "name one topic");
  client_ =
      session_ != nullptr ? session_->Borrow(url) : OpenConsumer(context, url, options, !once_);
  client_->Await(context, [&] { return VerifyTopic(adopt_); });
  const bool is_first_run = !cursor_.Offset(0);
  client_->Await(context, [&] { return AddPartitions(is_first_run); });
  client_->StartConsuming();
}

KafkaReader::~KafkaReader() {
  if (session_ != nullptr && std::uncaught_exceptions() == 0)
    session_->GiveBack(std::move(client_));
}

Error KafkaReader::DescribeGap(std::int32_t partition, std::int64_t offset) const {
  return {ErrorKind::kNotFound,
          Str("partition {} of {} no longer has offset {}: its messages expired unread, or the "
              "topic was made anew",
              partition, client_->url(), offset),
          Msg("to go on without them, add `--adopt`")};
}

bool KafkaReader::VerifyTopic(bool may_restart) {
  const auto id = client_->ReadTopicId();
  if (!id || id->empty() || cursor_.Identify(*id)) return id.has_value();
  const std::string problem =
      Str("{} has been deleted and made anew since it was last read", client_->url());
  if (!may_restart) {
    throw Error(ErrorKind::kConflict, problem,
                Msg("to read the new topic from its start, run with `--adopt`"));
  }
  context_.Warn(Str("{}; it is read from its start", problem));
  cursor_.Restart();
  start_ = "earliest";
  has_restarted_ = true;
  return cursor_.Identify(*id);
}

bool KafkaReader::AddPartitions(bool is_first_run) {
  const std::optional<int> count = client_->CountPartitions();
  listed_ = steady_clock::now();
  for (auto partition = static_cast<std::int32_t>(partitions_.size());
       partition < count.value_or(0); ++partition) {
    std::int64_t low = 0;
    std::int64_t high = 0;
    const rd_kafka_resp_err_t code =
        KAFKA(query_watermark_offsets)(client_->handle(), KAFKA(topic_name)(client_->topic()),
                                       partition, &low, &high, 3 * kKafkaTryMs);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) client_->Check(code, "read");
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return false;
    // A partition that is made later has nothing from before the start.
    std::int64_t next = is_first_run ? low : cursor_.Offset(partition).value_or(0);
    if (is_first_run && start_ != "earliest")
      next = std::min(ParseInteger(start_).value_or(high), high);
    if (next < low || next > high) {
      if (!adopt_) throw DescribeGap(partition, next);
      context_.Warn(Str("{}; it is read from offset {}", DescribeGap(partition, next).what(), low));
      has_restarted_ |= next > high;
      next = low;
    }
    partitions_[partition] = {next, high, next == high};
    if (once_ && next == high) continue;
    client_->Check(KAFKA(incremental_assign)(client_->handle(), client_->At(partition, next).get()),
                   "read");
  }
  return count.has_value();
}

bool KafkaReader::IsDrained() const {
  return std::ranges::all_of(partitions_,
                             [](const auto& partition) { return partition.second.is_drained; });
}

void KafkaReader::ReadMessages(milliseconds max_wait, const VisitMessage& visit,
                               const Groups* groups) {
  const bool is_due = !once_ && steady_clock::now() - listed_ > std::chrono::seconds(10);
  if (is_due && VerifyTopic(false)) AddPartitions(false);
  bool has_read = false;
  const auto note = [&](const KafkaMessage& message) {
    has_read = true;
    return visit(message);
  };
  Poll(max_wait, note, groups);
  // The client follows a name, so the messages may be of a topic that was made meanwhile.
  if (has_read && once_) client_->Await(context_, [&] { return VerifyTopic(false); });
  while (has_read && !once_ && !VerifyTopic(false)) context_.CheckCancelled();
  for (const auto& [number, partition] : partitions_) cursor_.Advance(number, partition.next);
}

void KafkaReader::Poll(milliseconds max_wait, const VisitMessage& visit, const Groups* groups) {
  MessageGroup group(groups);
  auto heard = steady_clock::now();
  const auto deadline = heard + max_wait;
  bool was_timeless = false;
  for (bool has_room = true; has_room && !(once_ && IsDrained());) {
    context_.CheckCancelled();
    OwnedMessage message(KAFKA(consumer_poll)(client_->handle(), IsDrained() ? 0 : 100),
                         KAFKA(message_destroy));
    // A backlog that is read to its end has no deadline, which spares each message the clock.
    const bool is_timeless = once_ && message && message->err == RD_KAFKA_RESP_ERR_NO_ERROR;
    const auto now = is_timeless ? heard : steady_clock::now();
    if (std::exchange(was_timeless, is_timeless)) heard = now;
    if (once_ && now - heard > milliseconds(kKafkaTimeoutMs))
      client_->Fail("read", "no broker answers");
    has_room = once_ || (now < deadline && (message || !IsDrained()));
    if (client_->HasSeenError(RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) &&
        !std::exchange(is_away_, true)) {
      context_.Warn(Str("waiting for {}: no broker answers", client_->url()));
    }
    if (!message) continue;
    const auto found = partitions_.find(message->partition);
    switch (message->err) {
      case RD_KAFKA_RESP_ERR_NO_ERROR:
      case RD_KAFKA_RESP_ERR__PARTITION_EOF:
        break;
      case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
      case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
      case RD_KAFKA_RESP_ERR__LOG_TRUNCATION:
        VerifyTopic(false);
        throw DescribeGap(message->partition,
                          found == partitions_.end() ? message->offset : found->second.next);
      case RD_KAFKA_RESP_ERR__TRANSPORT:
      case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
      case RD_KAFKA_RESP_ERR__RESOLVE:
      case RD_KAFKA_RESP_ERR__TIMED_OUT:
      case RD_KAFKA_RESP_ERR__MAX_POLL_EXCEEDED:
        continue;
      default:
        client_->Fail("read", KAFKA(message_errstr)(message.get()));
    }
    heard = now;
    is_away_ = false;
    Partition& partition = found->second;
    if (once_ && partition.is_drained) continue;
    const bool is_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    partition.next = std::max(partition.next, message->offset + (is_end ? 0 : 1));
    partition.is_drained = is_end || (once_ && partition.next >= partition.end);
    if (is_end) continue;
    const KafkaMessage read{.partition = message->partition,
                            .offset = message->offset,
                            .key = {static_cast<const char*>(message->key), message->key_len},
                            .value = {static_cast<const char*>(message->payload), message->len},
                            .handle = message.get()};
    has_room &= visit(read);
    group.Add(std::move(message), read);
  }
  group.Flush();
  for (auto& [number, partition] : partitions_) {
    std::int64_t low = 0;
    std::int64_t high = 0;
    KAFKA(get_watermark_offsets)(client_->handle(), KAFKA(topic_name)(client_->topic()), number,
                                 &low, &high);
    partition.end = std::max({partition.end, partition.next, once_ ? 0 : high});
    // This partition's messages may be waiting behind those of a busier partition.
    if (!once_ && partition.end > partition.next) partition.is_drained = false;
  }
}

}  // namespace lakekey::io
