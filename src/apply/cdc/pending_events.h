#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apply/cdc_declaration.h"
#include "apply/ingested_files.h"
#include "apply/merge/guards.h"
#include "io/input.h"
#include "io/kafka.h"
#include "io/kafka_session.h"
#include "lakekey/error.h"
#include "table/cursor/progress.h"
#include "table/cursor/table_cursor.h"

namespace lakekey::apply {

class MessageLines;

/// The events that a table has not yet applied. Opening them advances `progress` past them.
/// Committing both together gives exactly-once, idempotent ingestion.
class PendingEvents {
 public:
  /// `table` is null if it is yet to be made. A source that can be read only once is kept in
  /// `once`. `kafka` is null unless the source is a topic.
  PendingEvents(const Context& context, const CdcOptions& options, const table::SnapshotPtr& table,
                table::Progress& progress, std::optional<io::Input>& once, io::KafkaSession* kafka);

  const io::Input& input() const { return input_; }
  /// Whether there is neither an event to apply nor progress to record.
  bool empty() const { return input_.rows == nullptr; }
  /// For a table that is yet to be made and is given no key: the fields of the messages' keys.
  const std::vector<std::string>& message_key() const { return message_key_; }
  /// Whether the source no longer continued what was read, and `adopt` made it start over.
  bool has_restarted() const { return has_restarted_; }

  /// The source, if it is a table that is read by its versions. The next five need one.
  table::SnapshotPtr source_table() const { return cursor_ ? cursor_->source() : nullptr; }
  /// Whether an earlier run has read it.
  bool was_read() const { return was_read_; }
  /// The version after which the events start, or nothing if they are all of its rows.
  table::Snapshot::Since since() const { return since_; }
  /// The name of a position that goes with what has been read of it.
  std::string PositionOf(const std::string& what) const { return cursor_->NameOf(what); }
  /// Makes all of its rows the events.
  void ReadFromStart();
  /// For the handler of an error in reading its changes. If they are gone, reads from the start
  /// under `adopt`, and else throws with that as the hint. Any other error is thrown again.
  void HandleLostChanges(const Error& error);

  void Record(table::Transaction& transaction) const;

 private:
  using MessageGroups = io::KafkaReader::Groups;

  void OpenTopic();
  void OpenDebeziumTopic();
  /// Visits the messages up to the present end, or to that of a turn. Returns whether the offsets
  /// moved.
  bool ReadToEnd(const MessageGroups& groups);
  /// ReadToEnd, which goes on while a table that is being followed awaits its first event.
  bool ReadBatch(const MessageGroups& groups, const std::function<bool()>& has_no_event);
  void OpenTable();
  /// Lets a quarantine take the malformed records.
  void PrepareText(std::vector<format::NamedInput>& files, TextOptions& text) const;
  void OpenFiles(std::optional<io::Input>& once);

  const Context& context_;
  const CdcOptions& options_;
  table::SnapshotPtr table_;
  table::Progress& progress_;
  io::KafkaSession* kafka_;
  IngestedFiles files_;
  std::optional<table::TableCursor> cursor_;
  table::Snapshot::Since since_;
  bool was_read_ = false;
  bool has_restarted_ = false;
  std::vector<std::string> message_key_;
  io::Input input_;
};

}  // namespace lakekey::apply
