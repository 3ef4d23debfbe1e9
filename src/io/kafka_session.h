#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "io/message_decoder.h"

namespace lakekey::io {

class KafkaClient;

/// What a command keeps from one batch of messages to the next, also of another topic on the same
/// brokers: the consumer with its connections, and the schemas.
class KafkaSession {
 public:
  /// It borrows both, and connects when it is first used.
  KafkaSession(const Context& context, const KafkaOptions& options);
  ~KafkaSession();

  const MessageDecoder& decoder() const { return decoder_; }

  /// The topics that match the pattern of `url`, each with the sum of its partitions' end offsets
  /// if the brokers tell them. It costs one request, and one more for each broker.
  std::map<std::string, std::optional<std::int64_t>> ListTopics(const std::string& url);

  /// Lets topics take turns, so that one with a backlog does not hold up the others.
  struct Turn {
    bool is_limited = false;  ///< The next batch is to end after a share of a backlog.
    bool has_more = false;    ///< The last batch ended before the end of its topic.
  };
  Turn& turn() { return turn_; }

  /// A consumer for the topic of `url`, which has no partitions assigned.
  std::unique_ptr<KafkaClient> Borrow(const std::string& url);
  /// A consumer that has failed is not given back, so that the next one starts afresh.
  void GiveBack(std::unique_ptr<KafkaClient> consumer);

 private:
  const Context& context_;
  const KafkaOptions& options_;
  MessageDecoder decoder_;
  std::unique_ptr<KafkaClient> idle_;
  Turn turn_;
};

}  // namespace lakekey::io
