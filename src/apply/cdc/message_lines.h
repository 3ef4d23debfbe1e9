#pragma once

#include <memory>
#include <string>

#include "format/file_format.h"
#include "io/message_rows.h"

namespace lakekey::apply {

/// Kafka messages, spilled as a text with one line of JSON for each.
class MessageLines {
 public:
  /// With `skips_malformed`, a bad message is kept for the quarantine, byte for byte. It borrows
  /// the decoder.
  MessageLines(const Context& context, const io::MessageDecoder& decoder, const std::string& url,
               bool skips_malformed);

  /// Skips a tombstone.
  void Add(const io::KafkaMessage& message);
  bool empty() const;
  const io::MessageRows& rows() const { return rows_; }
  /// The lines so far, under the name `url`. Each knows its partition and offset.
  format::NamedInput AsInput();

 private:
  struct State;
  std::shared_ptr<State> state_;
  std::string url_;
  bool skips_malformed_;
  io::MessageRows rows_;
};

}  // namespace lakekey::apply
