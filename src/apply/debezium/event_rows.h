#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "apply/debezium/event_block.h"
#include "format/text/cell_source.h"
#include "storage/spill_file.h"

namespace lakekey::apply::debezium {

/// Parsed events as flat rows. They wait on disk by column, so a read costs only what it asks for.
class EventRows final : public format::CellSource {
 public:
  /// The events that a source shows, or null if it is of another kind.
  static const EventRows* Behind(const types::RowSource& source);

  /// It borrows the context.
  EventRows(const Context& context, std::string name, bool is_topic);

  /// Where the cells of a block lie on disk.
  struct Spilled {
    struct Extent {
      std::int64_t offset = 0;
      std::size_t bytes = 0;
    };
    std::map<std::size_t, Extent> columns;
    Extent positions, places, originals;
  };
  /// Takes the cells out of a block. Threads may call it at once.
  Spilled Spill(EventBlock& block);
  void StartFile(std::string name);
  /// Appends a spilled block to the last file.
  void Append(const EventBlock& block, const Spilled& spilled);
  /// Ends the appending. `key` is the one by which the messages were read. The `required` columns
  /// are NULL if no event has them.
  void Finish(const TextOptions& text, std::vector<std::string> key,
              const std::vector<std::string>& required);

  const std::vector<std::string>& key() const { return key_; }
  /// Nothing if there are only tombstones.
  std::optional<Log> log() const { return log_; }
  RowSet Tombstones() const { return SetOf(tombstones_); }
  /// The rows with Position::inherits.
  RowSet Heirs() const { return SetOf(heirs_); }
  /// Whether a schema gives the column a type with Encoding::lacks_placeholder.
  bool LacksPlaceholder(const std::string& column) const {
    return without_placeholder_.Find(column).has_value();
  }
  /// The packed positions of ascending rows, as a binary array.
  ArrayPtr ReadPositions(RowIds rows) const;

  void ReadCells(std::size_t part, std::span<const format::CellRequest> requests,
                 const Visitor& visit) const override;
  std::int64_t LineOf(RowId row) const override;
  std::vector<types::RejectedRecord> ReadRecords(RowIds rows) const override;

 private:
  class Loaded;

  /// Calls visit(cell) for ascending rows.
  void ForEachCell(Spilled::Extent Spilled::* extent, RowIds rows,
                   const std::function<void(std::string_view)>& visit) const;
  std::string PlaceText(std::string_view place) const;
  RowSet SetOf(const std::vector<RowId>& rows) const;

  bool is_topic_;
  storage::SpillFile file_;
  std::vector<Spilled> spilled_;  // For each part.
  format::NameIndex names_;
  std::map<std::string, TypePtr> schema_types_;
  format::NameIndex without_placeholder_;
  std::vector<std::string> nulls_;
  std::vector<std::string> key_;
  std::optional<Log> log_;
  std::vector<RowId> tombstones_;
  std::vector<RowId> heirs_;
};

/// Such as "partition 0, offset 7", or "line 7".
std::string Describe(const MessagePlace& place, bool is_topic);

}  // namespace lakekey::apply::debezium
