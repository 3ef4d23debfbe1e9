#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "apply/debezium/connect_reader.h"
#include "apply/debezium/event_block.h"
#include "apply/debezium/placeholder.h"
#include "apply/debezium/source_info.h"
#include "io/kafka.h"

namespace lakekey::apply::debezium {

/// A Kafka message, or a line of a file, which has only a value.
struct RawMessage {
  MessagePlace place;
  std::uint32_t channel = 0;
  std::string_view key;
  std::string_view value;
  const io::KafkaMessage* kafka = nullptr;
  bool ends_file = false;
  const std::string* connect_schema = nullptr;  ///< Of a value that was a record of an Avro file.

  /// The header of a create that ends a change of key.
  std::string_view OldKey() const {
    return kafka == nullptr ? "" : kafka->Header("__debezium.oldkey").value_or("");
  }
  /// Whether a delete may start one. The create may be in the next file.
  bool MayMove() const {
    return kafka == nullptr ? ends_file : kafka->Header("__debezium.newkey").has_value();
  }
};

/// Tells a delete's own tombstone from one that is alone.
std::uint64_t KeyDigest(std::int64_t partition, std::string_view key);

/// What all threads that parse one source share.
struct ParseSettings {
  const io::MessageDecoder* decoder = nullptr;  ///< Null for files.
  SchemaPtr table;                              ///< Null if it is yet to be made.
  std::vector<std::string> key;
  /// The key has a column that the messages' key lacks, so an update can change it unannounced.
  bool has_other_key = false;
  RowSchema without_schema;
  Placeholder placeholder;
  /// A field of `source` becomes a column only if this lower-case text names it.
  std::string mentions;
  /// The JSON that `--where` demands of lower-case columns. An event whose `source` has other text
  /// is left out at once, so that another table's rows have no say in the columns.
  std::map<std::string, std::string> wanted;
  /// Keeps each message, and all fields of `source`.
  bool has_quarantine = false;
  /// The log orders the events, so a sequence that they lack can be zero.
  bool may_follow_log = false;
};

/// Turns Debezium's envelopes, and the rows that ExtractNewRecordState makes of them, into flat
/// events. For one thread.
class EnvelopeParser {
 public:
  /// It borrows the settings.
  explicit EnvelopeParser(const ParseSettings& settings);

  /// The KeyDigest of each delete whose tombstone may still follow.
  std::unordered_set<std::uint64_t>& open_deletes() { return open_deletes_; }
  /// Adds the events of a message: none, one, or two if it changes a key. Throws MalformedEvent.
  void Parse(const RawMessage& message, EventBlock& block);

  bool IsDelete(std::string_view value);
  /// The fields of a message's key, or none if it is not a struct.
  std::vector<std::string> FieldsOfKey(std::string_view key);

 private:
  using Node = types::JsonTree::Node;

  struct SourceField {
    SourceInfo::Field info = nullptr;
    std::string column;
    bool is_mentioned = false;
    std::string_view wanted;
  };
  struct Envelope {
    std::string_view op;  ///< As JSON, like `sent_ms`.
    std::string_view sent_ms;
    const Node* before = nullptr;
    const Node* after = nullptr;
    std::string_view source_json;
    SourceInfo source;
    bool is_flat = false;
  };

  Envelope ReadEnvelope(const Node& payload);
  void ReadFlattened(const Node& row, Envelope& envelope);
  void AddSourceField(std::string_view name, std::string_view json, SourceInfo& info);
  /// Ends the fields that all rows of a message have.
  void AddSequence(const SourceInfo& source, const Position& position);

  void AddEvent(const Envelope& envelope, const ConnectReader::Payload& value);
  void AddDelete(const Envelope& envelope, const ConnectReader::Payload& value, Position position);
  void AddUpsert(const Envelope& envelope, const ConnectReader::Payload& value, Position position);
  void AddTombstone();
  bool ChangesKey(const Node& before, const Node& after) const;
  void AddRemovalByHeader(const Position& create);
  const ConnectReader::Payload& ReadKey(std::string_view bytes);

  /// Starts a row with the fields of an image. The key's values come from `fallback` if they are
  /// placeholders. Returns whether other values are.
  bool SetImage(const Node& image, const ConnectReader::Payload& payload, bool is_flat,
                const Node* fallback = nullptr);
  void EndRow(std::string_view op, const Position& position);
  /// A string that lasts until the next message.
  std::string& Scratch();

  const ParseSettings& settings_;
  ConnectReader values_;
  ConnectReader keys_;
  bool wants_time_;
  format::NameIndex source_names_{format::NameIndex::Case::kExact};
  std::deque<SourceField> source_fields_;
  std::size_t next_source_field_ = 0;
  std::unordered_set<std::uint64_t> open_deletes_;

  // Of the message that is being parsed.
  const RawMessage* message_ = nullptr;
  EventBlock* block_ = nullptr;
  std::vector<EventBlock::Field> envelope_fields_;
  std::vector<EventBlock::Field> fields_;
  bool is_unwanted_ = false;
  std::string unavailable_;
  const std::shared_ptr<const RowSchema>* row_schema_ = nullptr;
  std::deque<std::string> scratch_;
  std::size_t used_scratch_ = 0;
};

}  // namespace lakekey::apply::debezium
