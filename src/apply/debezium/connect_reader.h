#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "apply/debezium/row_schema.h"
#include "format/avro/json.h"
#include "io/message_decoder.h"
#include "types/text/json_tree.h"

namespace lakekey::apply::debezium {

/// Opens the keys or values that Kafka Connect's converters write: JSON, with or without its
/// schema, or Avro. A schema that repeats is parsed once. For one thread.
class ConnectReader {
 public:
  struct Payload {
    const types::JsonTree::Node* node = nullptr;  ///< Null if the payload is.
    std::shared_ptr<const RowSchema> schema;      ///< Null if there is none.
  };

  /// `decoder` is borrowed, and null for lines of a file. `table` may be null.
  ConnectReader(const io::MessageDecoder* decoder, SchemaPtr table)
      : decoder_(decoder), table_(std::move(table)) {}

  /// The result lasts until the next call. A payload that is no object becomes the member `name` of
  /// one, if that is given. Throws MalformedEvent.
  const Payload& Read(std::string_view bytes, std::string_view name = {});
  /// The same for a message that has been decoded.
  const Payload& Read(const io::DecodedMessage& message, std::string_view name = {});

 private:
  const std::shared_ptr<const RowSchema>& SchemaOfAvro(const std::string* connect_schema);
  void ReadJson(std::string_view json);
  bool ReadAfterKnownSchema(std::string_view json);
  std::shared_ptr<const RowSchema> SchemaOf(std::string_view json);

  const io::MessageDecoder* decoder_;
  SchemaPtr table_;
  types::JsonTree tree_;
  std::string scratch_;
  std::vector<format::avro::JsonSpan> outline_;  // Of `scratch_`.
  std::vector<types::JsonTree::Node> outlined_;
  Payload payload_;
  std::map<std::string, std::shared_ptr<const RowSchema>, std::less<>> schemas_;
  std::map<const std::string*, std::shared_ptr<const RowSchema>> avro_schemas_;
  // The latest JSON with a schema up to its payload, and that schema.
  std::string prefix_;
  std::shared_ptr<const RowSchema> prefix_schema_;
};

}  // namespace lakekey::apply::debezium
