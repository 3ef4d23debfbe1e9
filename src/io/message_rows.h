#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "format/avro/schema.h"
#include "io/kafka.h"
#include "io/message_decoder.h"
#include "types/arrow_fwd.h"
#include "types/rejected_record.h"

namespace lakekey::io {

/// Makes JSON rows of the messages of one batch, and gathers the types that their Avro schemas
/// declare. So the messages of a batch may have any mix of schemas, and may be JSON already.
class MessageRows {
 public:
  /// For messages of the topic at `url`. It borrows the decoder.
  MessageRows(const MessageDecoder& decoder, std::string url, bool has_quarantine)
      : decoder_(decoder), url_(std::move(url)), has_quarantine_(has_quarantine) {}

  /// Lasts until the next call. Empty for a tombstone, and for a message that cannot be decoded,
  /// which is an error unless there is a quarantine.
  std::string_view ToJson(const KafkaMessage& message);
  /// The fields of a message's key, or none if that is no record or cannot be decoded.
  std::vector<std::string> FieldsOfKey(const KafkaMessage& message) const;
  /// The messages that could not be decoded, as they were written.
  const std::vector<types::RejectedRecord>& undecodable() const { return undecodable_; }
  /// The columns of all schemas so far, each with a type that holds all of its values.
  const std::vector<FieldPtr>& columns() const { return columns_; }

 private:
  using Node = format::avro::Node;

  std::string_view Decode(std::string_view value);
  /// Returns the type by which to read the rows of a new schema.
  const Node& AddSchema(const format::avro::Schema& schema);
  const Node& Promote(const Node& node, const arrow::DataType& known);

  const MessageDecoder& decoder_;
  std::string url_;
  bool has_quarantine_;
  std::vector<types::RejectedRecord> undecodable_;
  std::map<const format::avro::Schema*, const Node*> rows_;
  std::deque<Node> promoted_;
  std::vector<FieldPtr> columns_;
  std::string json_;
};

}  // namespace lakekey::io
