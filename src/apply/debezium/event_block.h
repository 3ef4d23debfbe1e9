#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "apply/debezium/position.h"
#include "apply/debezium/row_schema.h"
#include "format/text/name_index.h"
#include "format/text/text_file.h"
#include "types/rejected_record.h"

namespace lakekey::apply::debezium {

/// A run of bytes for each row, end to end. A row that has none lacks the field.
struct Cells {
  /// Rows ascend from call to call.
  void Add(std::int32_t row, std::string_view cell) {
    if (std::ssize(ends) < row) ends.resize(row, static_cast<std::uint32_t>(bytes.size()));
    bytes += cell;
    ends.push_back(static_cast<std::uint32_t>(bytes.size()));
  }

  std::vector<std::uint32_t> ends;
  std::string bytes;
};

/// Where a message came from. A line of a file has only its number, as the offset.
struct MessagePlace {
  std::int64_t partition = 0;
  std::int64_t offset = 0;
};

/// The events of some messages, by column. A cell is a field's decoded JSON.
struct EventBlock {
  struct Field {
    std::string_view name;
    std::string_view json;
  };

  /// Throws MalformedEvent, and adds nothing, if a name repeats. `original` may be empty.
  void AddRow(std::span<const Field> fields, const Position& position, const MessagePlace& place,
              std::string_view original);

  std::int32_t rows = 0;
  /// A column without rows was only in a malformed message.
  std::vector<format::TextColumn> columns;
  std::vector<Cells> cells;
  Cells positions;
  Cells places;
  Cells originals;

  std::vector<std::shared_ptr<const RowSchema>> schemas;  ///< Those of its rows.
  std::optional<Log> log;  ///< Of the first event that is no tombstone.
  std::vector<std::int32_t> tombstones;
  std::vector<std::int32_t> heirs;  ///< The rows with Position::inherits.
  /// The ChangeId of the messages that end a change of key and inherit, and of those that start
  /// one.
  std::vector<std::uint64_t> moves_ended;
  std::vector<std::uint64_t> moves_begun;
  std::vector<types::RejectedRecord> malformed;
  bool has_events = false;  ///< Whether any message was well-formed.

 private:
  format::NameIndex names_;
  std::vector<std::int64_t> last_use_;  // For each column, the last call of AddRow that named it.
  std::int64_t calls_ = 0;
  std::vector<std::size_t> numbers_;
  std::string packed_;
};

}  // namespace lakekey::apply::debezium
