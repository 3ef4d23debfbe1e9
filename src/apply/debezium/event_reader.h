#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "apply/cdc_declaration.h"
#include "apply/debezium/envelope.h"
#include "apply/debezium/event_rows.h"
#include "io/kafka.h"

namespace lakekey::apply::debezium {

/// Gathers the messages of a topic, or the lines of files, into blocks, and parses those on all
/// threads. It holds a few blocks in memory, whatever the size of the source.
class EventReader {
 public:
  /// For the source `name`, which is a topic if `offsets` and `decoder` are given. The offsets also
  /// keep what the next run must know of each partition's last message. `table` may be null. It
  /// borrows all of them.
  EventReader(const Context& context, const CdcOptions& options, const table::Definition* table,
              const std::string& name, table::Positions* offsets = nullptr,
              const io::MessageDecoder* decoder = nullptr);
  ~EventReader();

  void AddFile(const format::NamedInput& file, const std::string& encoding);
  void AddAvroFile(const format::NamedInput& file);
  /// Parses messages at once. They should take about `group_bytes`.
  void Add(std::span<const io::KafkaMessage> messages);
  std::size_t group_bytes() const;

  /// Whether it has neither events that could make a table, nor malformed messages.
  bool IsEmpty();
  /// Whether a message since the last call ends a change of key whose delete has not been read.
  /// That delete is in another partition, after the events that have the row's large values.
  bool AwaitsDeletes();
  /// Ends the reader's use. `text` has the types that are for the events' own columns.
  std::unique_ptr<types::RowSource> Finish(TextOptions text);

 private:
  // Messages of a topic, which it borrows, or records of one file, whose bytes it holds end to end.
  struct Block {
    struct Entry {
      MessagePlace place;
      std::uint32_t channel = 0;
      std::size_t begin = 0;
      std::size_t value_bytes = 0;
      bool ends_file = false;
    };

    RawMessage operator[](const Entry& entry) const {
      return {.place = entry.place,
              .channel = entry.channel,
              .value = std::string_view(bytes).substr(entry.begin, entry.value_bytes),
              .ends_file = entry.ends_file,
              .connect_schema = connect_schema};
    }

    std::size_t file = 0;
    const std::string* connect_schema = nullptr;
    std::string bytes;
    std::vector<Entry> entries;
    std::span<const io::KafkaMessage> messages;
    std::vector<std::uint64_t> open_deletes;
    std::vector<types::RejectedRecord> overlong;
  };

  static constexpr std::size_t kBlocksPerThread = 2;
  // Bounds the cells of a block whose messages are tiny.
  static constexpr std::size_t kMaxBlockMessages = 32'768;

  static Error Refusal(const types::RejectedRecord& record);
  Block& OpenBlock();
  void CloseBlock() { is_open_ = false; }
  void NoteLastDeletes(std::span<const io::KafkaMessage> messages);
  void ParseBlocks();
  EventBlock Parse(const Block& block, EnvelopeParser& parser) const;
  void LearnKey(std::string_view key);
  std::vector<std::string> RequiredColumns(const TextOptions& text) const;

  // These are in event_files.cc.
  /// For a record of a file. The caller appends its bytes to the block.
  Block& BlockWithRoom();
  void EndFile();
  void AddObjects(const format::PlainText& text, std::uint32_t channel, bool is_array);
  void AddLines(const format::PlainText& text, std::uint32_t channel);
  void RequireEvents(const format::PlainText& text, std::size_t first_malformed);

  const Context& context_;
  const CdcOptions& options_;
  table::Positions* offsets_;
  std::optional<CdcDeclaration> declared_;
  ParseSettings settings_;
  std::vector<std::unique_ptr<EnvelopeParser>> parsers_;  // For each thread.
  std::unique_ptr<EventRows> rows_;
  std::size_t block_bytes_;

  std::vector<Block> blocks_;
  bool is_open_ = false;  // Whether the last block takes more messages.
  std::size_t started_files_ = 0;
  std::vector<std::string> files_;
  std::set<std::string> connect_schemas_;  // Of Avro files.
  bool file_has_events_ = false;
  bool has_seen_key_ = false;
  std::uint32_t topic_channel_ = 0;
  std::string delete_prefix_;  // With a partition, names the position that has its last delete.
  std::map<std::int64_t, std::uint64_t> last_deletes_;  // The KeyDigest, by partition.
  std::set<std::uint64_t> moves_begun_;
  std::vector<std::uint64_t> moves_ended_;
};

}  // namespace lakekey::apply::debezium
