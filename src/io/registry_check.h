#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "io/kafka.h"
#include "io/message_decoder.h"

namespace lakekey::io {

/// Keeps a registry that lags, or the wrong one, from sending a feed to the quarantine. If a schema
/// id has read no message, those that fail by it are taken for damaged only if they are few, and if
/// their partition goes on with others. It is for one batch.
class RegistryCheck {
 public:
  /// It borrows the decoder. With `reads_keys`, a tombstone's key is checked as its value.
  RegistryCheck(const MessageDecoder& decoder, std::string url, bool reads_keys)
      : decoder_(decoder), url_(std::move(url)), reads_keys_(reads_keys) {}

  /// Throws if too many have failed. Returns whether the message is in doubt until another follows.
  bool Add(const KafkaMessage& message);
  /// Throws if a partition has ended with a message in doubt.
  void Finish() const;

 private:
  struct Doubt {
    std::int64_t offset = 0;
    MessageDecoder::Suspicion suspicion;
  };

  [[noreturn]] void Refuse(std::int32_t partition, const Doubt& doubt) const;

  const MessageDecoder& decoder_;
  std::string url_;
  bool reads_keys_;
  std::map<std::int32_t, Doubt> open_;  // By partition.
};

}  // namespace lakekey::io
