#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "lakekey/options.h"

namespace lakekey::format::avro {
class Cursor;
struct JsonSpan;
struct Node;
class Schema;
}  // namespace lakekey::format::avro

namespace lakekey::io {

/// Thrown for a message that is to blame for not being decoded, and so may be quarantined.
struct UndecodableMessage {
  std::string problem;
};

struct DecodedMessage {
  std::string_view json;
  /// Null unless the message was Avro. Messages of one schema have the same pointer.
  const std::string* connect_schema = nullptr;
};

/// Reads the keys and values of Kafka messages, which are JSON or in Confluent's wire format: a
/// zero byte, the id of a schema in four bytes, and Avro. It fetches each schema once. Threads may
/// share it. Its methods throw UndecodableMessage, and Error if the registry fails or is not given.
class MessageDecoder {
 public:
  /// It borrows the context.
  MessageDecoder(const Context& context, const KafkaOptions& options);
  ~MessageDecoder();

  struct Unframed {
    std::string_view body;
    /// Null if the body is not Avro. Both last as long as the decoder.
    const format::avro::Schema* schema = nullptr;
    const std::string* connect_schema = nullptr;
  };
  Unframed Unframe(std::string_view message) const;

  /// JSON as it is, and Avro, in `scratch`, as Kafka Connect's JSON converter would have written
  /// it. `outline` gets that of Avro, as in format/avro/json.h, and is otherwise emptied.
  DecodedMessage AsConnectJson(std::string_view message, std::string& scratch,
                               std::vector<format::avro::JsonSpan>* outline = nullptr) const;

  struct Suspicion {
    std::uint32_t id = 0;
    std::string problem;
    bool is_common = false;  ///< More messages have failed by this id than damage explains.
  };
  /// Set if a message cannot be decoded and the registry may be to blame, since its schema id has
  /// not yet read any. For one thread at a time.
  std::optional<Suspicion> Suspect(std::string_view message) const;

 private:
  class SchemaCache;
  struct Verdicts;
  std::unique_ptr<SchemaCache> schemas_;
  std::unique_ptr<Verdicts> verdicts_;
};

/// Replaces `json` with what `append`, of format/avro/json.h, makes of a whole message's Avro.
void DecodeBody(const format::avro::Node& node, std::string_view body,
                void (*append)(const format::avro::Node&, format::avro::Cursor&, std::string&),
                std::string& json);

}  // namespace lakekey::io
