#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "format/avro/schema.h"
#include "io/message_decoder.h"
#include "types/arrow_fwd.h"

namespace lakekey::io {

/// Makes JSON rows of the messages of one batch, and gathers the types that their Avro schemas
/// declare. So the messages of a batch may have any mix of schemas, and may be JSON already.
class MessageRows {
 public:
  /// It borrows the decoder.
  explicit MessageRows(const MessageDecoder& decoder) : decoder_(decoder) {}

  /// Lasts until the next call. Empty for a tombstone. Throws as MessageDecoder does.
  std::string_view ToJson(std::string_view message);
  /// The columns of all schemas so far, each with a type that holds all of its values.
  const std::vector<FieldPtr>& columns() const { return columns_; }

 private:
  using Node = format::avro::Node;

  /// Returns the type by which to read the rows of a new schema.
  const Node& AddSchema(const format::avro::Schema& schema);
  const Node& Promote(const Node& node, const arrow::DataType& known);

  const MessageDecoder& decoder_;
  std::map<const format::avro::Schema*, const Node*> rows_;
  std::deque<Node> promoted_;
  std::vector<FieldPtr> columns_;
  std::string json_;
};

}  // namespace lakekey::io
