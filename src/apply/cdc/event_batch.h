#pragma once

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apply/cdc_declaration.h"
#include "index/declarations.h"
#include "keys/encoding.h"

namespace lakekey::apply {

/// A batch with the hidden state's columns: what each event sets, and the rows that the events of
/// one key add up to.
class EventBatch {
 protected:
  using Event = std::int32_t;  ///< A row of the batch. The last is all NULL, and stands for none.
  using EventIds = std::vector<Event>;

  /// What an event sets or leaves as one: a column, or a field within a struct. A struct has a slot
  /// of its own, for whether it is NULL.
  struct Slot {
    std::string column;
    ArrayPtr values;
    bool is_struct = false;
    bool is_tracked = false;
    // Two rows often differ in an early column, so the later ones may never need this.
    mutable std::optional<keys::EncodedRows> bytes;
  };

  /// A row of the table: for each slot, the event whose value it shows.
  struct Version {
    Event start = 0;
    Event end = 0;
    EventIds slots;  // Empty while the key is deleted.
  };

  /// With `by_position`, events that differ only in their Debezium position are different events.
  EventBatch(const CdcDeclaration& declaration, SchemaPtr table, const BatchPtr& events,
             bool by_position);

  ArrayPtr Column(const std::string& name) const { return events_->GetColumnByName(name); }
  bool IsData(const arrow::Field& field) const {
    return declaration_.scd == 1 ||
           (field.name() != index::kStartColumn && field.name() != index::kEndColumn);
  }
  std::string_view Time(Event event) const {
    return effective_.size() > 0 ? effective_[event] : sequences_[event];
  }

  /// The mark with which an event lists a column as absent: kNameSeparator if it has no mark.
  std::optional<char> MarkOf(Event event, const Slot& slot) const;
  bool Gives(Event event, const Slot& slot) const;
  /// A doubtful NULL is a true one, unless the value before it, of the event `giver`, is large.
  bool Clears(Event event, const Slot& slot, Event giver) const;
  std::string_view PositionOf(Event event) const;
  static bool IsSameValue(const Slot& slot, Event a, Event b);
  bool IsSameEvent(Event a, Event b) const;
  bool HasSameValues(const Version& a, const Version& b, bool only_tracked) const;
  /// Drops the events that no late arrival could make visible. Under SCD 1 those are the events
  /// whose every value has been replaced; under SCD 2, only if that happened at the same moment.
  EventIds DropSuperseded(const EventIds& events) const;
  std::vector<Version> Fold(const EventIds& events) const;
  void SortBySequence(EventIds& events) const;

  const CdcDeclaration& declaration_;
  bool by_position_;
  SchemaPtr table_;
  Event none_;
  BatchPtr events_;
  std::vector<ArrayPtr> sequence_;
  keys::EncodedRows sequences_;
  keys::EncodedRows effective_;
  std::shared_ptr<arrow::BooleanArray> deleted_;
  std::shared_ptr<arrow::StringArray> absent_;
  std::shared_ptr<arrow::BinaryArray> positions_;  // Null if no source has been Debezium.
  keys::EncodedRows origins_;                      // Empty if no event has one.
  std::vector<bool> starts_version_;
  std::vector<std::int64_t> arrivals_;
  std::vector<Slot> slots_;

 private:
  void AddSlots(const std::string& column, const ArrayPtr& values);
};

}  // namespace lakekey::apply
