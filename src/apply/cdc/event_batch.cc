#include "apply/cdc/event_batch.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <array>

#include "apply/cdc/absent_marks.h"
#include "apply/cdc/state.h"
#include "apply/debezium/omitted_values.h"
#include "apply/debezium/position.h"
#include "base/arrow_status.h"
#include "base/packing.h"
#include "base/text.h"
#include "types/batch.h"

namespace lakekey::apply {

EventBatch::EventBatch(const CdcDeclaration& declaration, SchemaPtr table, const BatchPtr& events,
                       bool by_position)
    : declaration_(declaration),
      by_position_(by_position),
      table_(std::move(table)),
      none_(static_cast<Event>(events->num_rows())) {
  std::vector<ArrayPtr> nulls;
  for (const FieldPtr& field : events->schema()->fields())
    nulls.push_back(Ok(arrow::MakeArrayOfNull(field->type(), 1)));
  events_ = types::Concatenate(
      events->schema(), std::array{events, arrow::RecordBatch::Make(events->schema(), 1, nulls)});
  sequence_ = ColumnsNamed(*events_, SequenceColumns(*events_->schema()));
  sequences_ = keys::EncodedRows(sequence_, none_ + 1);
  if (const ArrayPtr effective = Column(kEffectiveColumn))
    effective_ = keys::EncodedRows({&effective, 1}, none_ + 1);
  deleted_ = std::static_pointer_cast<arrow::BooleanArray>(Column(kDeletedColumn));
  absent_ = std::static_pointer_cast<arrow::StringArray>(Column(kAbsentColumn));
  positions_ = std::static_pointer_cast<arrow::BinaryArray>(Column(kPositionColumn));
  if (const ArrayPtr origins = Column(kOriginColumn); origins && origins->null_count() <= none_)
    origins_ = keys::EncodedRows({&origins, 1}, none_ + 1);
  starts_version_.resize(none_);
  if (const ArrayPtr column = Column(kStartsVersionColumn)) {
    const arrow::BooleanArray starts(column->data());
    for (Event event = 0; event < none_; ++event) starts_version_[event] = starts[event] == true;
  }
  const arrow::Int64Array stored(Column(kArrivalColumn)->data());
  arrivals_.assign(stored.raw_values(), stored.raw_values() + none_);
  for (const FieldPtr& field : table_->fields()) {
    if (IsData(*field)) AddSlots(field->name(), Column(field->name()));
  }
}

void EventBatch::AddSlots(const std::string& column, const ArrayPtr& values) {
  const auto lists = [&](const std::vector<std::string>& names) {
    return FindName(names, column).has_value();
  };
  // The two fields of a variant are one value.
  const auto& metadata = table_->GetFieldByName(column)->metadata();
  const bool is_struct = values->type_id() == arrow::Type::STRUCT &&
                         !(metadata && metadata->Contains(table::kLogicalTypeKey));
  slots_.push_back({column, values, is_struct,
                    (declaration_.track_history.empty() || lists(declaration_.track_history)) &&
                        !lists(declaration_.track_history_except)});
  for (int i = 0; is_struct && i < values->num_fields(); ++i) {
    AddSlots(column, Ok(static_cast<const arrow::StructArray&>(*values).GetFlattenedField(i)));
  }
}

std::optional<char> EventBatch::MarkOf(Event event, const Slot& slot) const {
  for (std::string_view names = absent_->IsNull(event) ? "" : absent_->GetView(event);
       !names.empty();) {
    const std::size_t end = std::min(names.find(kNameSeparator), names.size() - 1);
    std::string_view name = names.substr(0, end);
    const bool is_marked = name.starts_with(kLackingMark) || name.starts_with(kUnavailableMark) ||
                           (!name.empty() && IsDoubtful(name[0]));
    if (is_marked) name.remove_prefix(1);
    if (EqualsIgnoreCase(name, slot.column)) return is_marked ? names.front() : kNameSeparator;
    names.remove_prefix(end + 1);
  }
  return std::nullopt;
}

bool EventBatch::Gives(Event event, const Slot& slot) const {
  if (declaration_.ignores_nulls && slot.values->IsNull(event)) return false;
  if (absent_->value_length(event) == 0) return true;
  const auto mark = MarkOf(event, slot);
  return !mark ||
         ((mark == kLackingMark || IsDoubtful(mark)) && declaration_.absent == kAbsentIsNull);
}

bool EventBatch::Clears(Event event, const Slot& slot, Event giver) const {
  const auto mark = MarkOf(event, slot);
  return IsDoubtful(mark) && !debezium::MayBeOmitted(*events_, slot.column, giver, *mark);
}

std::string_view EventBatch::PositionOf(Event event) const {
  return positions_ && positions_->IsValid(event) ? positions_->GetView(event) : "";
}

bool EventBatch::IsSameValue(const Slot& slot, Event a, Event b) {
  if (a == b) return true;
  if (slot.is_struct) return slot.values->IsNull(a) == slot.values->IsNull(b);
  if (!slot.bytes) slot.bytes.emplace(std::span(&slot.values, 1), slot.values->length());
  return SameBytes((*slot.bytes)[a], (*slot.bytes)[b]);
}

bool EventBatch::IsSameEvent(Event a, Event b) const {
  return sequences_[a] == sequences_[b] && Time(a) == Time(b) &&
         (!by_position_ || PositionOf(a) == PositionOf(b)) &&
         (origins_.size() == 0 || origins_[a] == origins_[b]) &&
         deleted_->Value(a) == deleted_->Value(b) &&
         (deleted_->Value(a) || std::ranges::all_of(slots_, [&](const Slot& slot) {
            return Gives(a, slot) == Gives(b, slot) && IsSameValue(slot, a, b);
          }));
}

bool EventBatch::HasSameValues(const Version& a, const Version& b, bool only_tracked) const {
  if (a.slots.empty() || b.slots.empty()) return a.slots.empty() == b.slots.empty();
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if ((slots_[i].is_tracked || !only_tracked) && !IsSameValue(slots_[i], a.slots[i], b.slots[i]))
      return false;
  }
  return true;
}

EventBatch::EventIds EventBatch::DropSuperseded(const EventIds& events) const {
  EventIds needed;
  std::vector<bool> settled;
  std::vector<bool> doubted;
  for (std::size_t i = events.size(); i-- > 0;) {
    const Event event = events[i];
    const bool is_last =
        i + 1 == events.size() ||
        (declaration_.scd == 2 &&
         (sequences_[event] != sequences_[events[i + 1]] || Time(event) != Time(events[i + 1])));
    // The other half of a change of key may come later, and need the values before the delete.
    const bool moves_row = debezium::MovesRow(PositionOf(event));
    if (is_last || moves_row) {
      settled.assign(slots_.size(), false);
      doubted = settled;
    }
    bool matters = is_last || moves_row;
    for (std::size_t slot = 0; slot < slots_.size() && !moves_row; ++slot) {
      if (settled[slot]) continue;
      if (deleted_->Value(event) || Gives(event, slots_[slot])) {
        settled[slot] = matters = true;
      } else if (!doubted[slot] && IsDoubtful(MarkOf(event, slots_[slot]))) {
        doubted[slot] = matters = true;
      }
    }
    if (matters) needed.push_back(event);
  }
  std::ranges::reverse(needed);
  return needed;
}

std::vector<EventBatch::Version> EventBatch::Fold(const EventIds& events) const {
  std::vector<Version> points;
  EventIds slots;
  for (const Event event : events) {
    slots.resize(deleted_->Value(event) ? 0 : slots_.size(), none_);
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (Gives(event, slots_[i]) || Clears(event, slots_[i], slots[i])) slots[i] = event;
    }
    // An event takes effect from its time on, whatever earlier events said about that span.
    while (!points.empty() && (declaration_.scd == 1 || Time(points.back().start) >= Time(event)))
      points.pop_back();
    points.push_back({event, none_, slots});
  }
  std::vector<Version> versions;
  for (Version& point : points) {
    if (!versions.empty() && !starts_version_[point.start] &&
        HasSameValues(versions.back(), point, true)) {
      versions.back().slots = std::move(point.slots);
      continue;
    }
    if (!versions.empty()) versions.back().end = point.start;
    versions.push_back(std::move(point));
  }
  std::erase_if(versions, [](const Version& version) { return version.slots.empty(); });
  return versions;
}

void EventBatch::SortBySequence(EventIds& events) const {
  std::ranges::sort(events, {},
                    [&](Event event) { return std::pair(sequences_[event], arrivals_[event]); });
}

}  // namespace lakekey::apply
