#include "apply/cdc/replay.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <optional>

#include "apply/cdc/absent_marks.h"
#include "apply/cdc/key_groups.h"
#include "apply/cdc/state.h"
#include "apply/debezium/position.h"
#include "base/arrow_status.h"
#include "base/text.h"
#include "keys/encoding.h"
#include "types/batch.h"
#include "types/layout.h"

namespace lakekey::apply {
namespace {

using Event = std::int32_t;  // A row of the batch. The last is all NULL, and stands for none.
using EventIds = std::vector<Event>;

// What an event sets or leaves as one: a column, or a field within a struct. A struct has a slot of
// its own, for whether it is NULL.
struct Slot {
  std::string column;
  ArrayPtr values;
  keys::EncodedRows bytes;
  bool is_struct = false;
  bool is_tracked = false;
};

// A row of the table: for each slot, the event whose value it shows.
struct Version {
  Event start = 0;
  Event end = 0;
  EventIds slots;  // Empty while the key is deleted.
};

class Replayer {
 public:
  Replayer(const CdcDeclaration& declaration, SchemaPtr table, const BatchPtr& events,
           Event first_new, Placement placement = {})
      : declaration_(declaration),
        placement_(std::move(placement)),
        table_(std::move(table)),
        first_new_(first_new),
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
    sources_.resize(slots_.size());
  }

  Replayed Run(std::string_view truncated_below) {
    ForEachKey([&](EventIds& group) { ReplayKey(group, truncated_below); });
    result_.added = Added();
    result_.rows = Rows();
    return std::move(result_);
  }

  Replayed Adopt() {
    ForEachKey([&](const EventIds& group) { AdoptKey(group); });
    return {.dropped = std::move(result_.dropped), .added = Adopted()};
  }

 private:
  // A group has the stored events first, and then the new ones in their order of arrival.
  template <typename Visit>
  void ForEachKey(const Visit& visit) {
    apply::ForEachKey(*events_->Slice(0, none_), declaration_.key, visit);
    std::ranges::sort(result_.dropped);
  }

  ArrayPtr Column(const std::string& name) const { return events_->GetColumnByName(name); }
  bool IsData(const arrow::Field& field) const {
    return declaration_.scd == 1 ||
           (field.name() != index::kStartColumn && field.name() != index::kEndColumn);
  }
  std::string_view Time(Event event) const {
    return effective_.size() > 0 ? effective_[event] : sequences_[event];
  }

  void AddSlots(const std::string& column, const ArrayPtr& values) {
    const auto lists = [&](const std::vector<std::string>& names) {
      return FindName(names, column).has_value();
    };
    // The two fields of a variant are one value.
    const auto& metadata = table_->GetFieldByName(column)->metadata();
    const bool is_struct = values->type_id() == arrow::Type::STRUCT &&
                           !(metadata && metadata->Contains(table::kLogicalTypeKey));
    slots_.push_back(
        {column, values,
         is_struct ? keys::EncodedRows() : keys::EncodedRows({&values, 1}, values->length()),
         is_struct,
         (declaration_.track_history.empty() || lists(declaration_.track_history)) &&
             !lists(declaration_.track_history_except)});
    for (int i = 0; is_struct && i < values->num_fields(); ++i) {
      AddSlots(column, Ok(static_cast<const arrow::StructArray&>(*values).GetFlattenedField(i)));
    }
  }

  // The mark with which an event lists a column as absent: kNameSeparator if it has no mark.
  std::optional<char> MarkOf(Event event, const Slot& slot) const {
    for (std::string_view names = absent_->IsNull(event) ? "" : absent_->GetView(event);
         !names.empty();) {
      const std::size_t end = std::min(names.find(kNameSeparator), names.size() - 1);
      std::string_view name = names.substr(0, end);
      const bool is_marked = name.starts_with(kLackingMark) || name.starts_with(kUnavailableMark);
      if (is_marked) name.remove_prefix(1);
      if (EqualsIgnoreCase(name, slot.column)) return is_marked ? names.front() : kNameSeparator;
      names.remove_prefix(end + 1);
    }
    return std::nullopt;
  }

  bool Gives(Event event, const Slot& slot) const {
    if (declaration_.ignores_nulls && slot.values->IsNull(event)) return false;
    if (absent_->value_length(event) == 0) return true;
    const auto mark = MarkOf(event, slot);
    return !mark || (mark == kLackingMark && declaration_.absent == kAbsentIsNull);
  }

  std::string_view PositionOf(Event event) const {
    return positions_ && positions_->IsValid(event) ? positions_->GetView(event) : "";
  }

  static bool IsSameValue(const Slot& slot, Event a, Event b) {
    return a == b || (slot.is_struct ? slot.values->IsNull(a) == slot.values->IsNull(b)
                                     : slot.bytes[a] == slot.bytes[b]);
  }

  bool IsSameEvent(Event a, Event b) const {
    return sequences_[a] == sequences_[b] && Time(a) == Time(b) &&
           (!placement_.by_position || PositionOf(a) == PositionOf(b)) &&
           (origins_.size() == 0 || origins_[a] == origins_[b]) &&
           deleted_->Value(a) == deleted_->Value(b) &&
           (deleted_->Value(a) || std::ranges::all_of(slots_, [&](const Slot& slot) {
              return Gives(a, slot) == Gives(b, slot) && IsSameValue(slot, a, b);
            }));
  }

  bool HasSameValues(const Version& a, const Version& b, bool only_tracked) const {
    if (a.slots.empty() || b.slots.empty()) return a.slots.empty() == b.slots.empty();
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      if ((slots_[i].is_tracked || !only_tracked) &&
          !IsSameValue(slots_[i], a.slots[i], b.slots[i]))
        return false;
    }
    return true;
  }

  // Drops the events that no late arrival could make visible. Under SCD 1 those are the events
  // whose every value has been replaced; under SCD 2, only if that happened at the same moment.
  EventIds DropSuperseded(const EventIds& events) const {
    EventIds needed;
    std::vector<bool> settled;
    for (std::size_t i = events.size(); i-- > 0;) {
      const Event event = events[i];
      const bool is_last =
          i + 1 == events.size() ||
          (declaration_.scd == 2 &&
           (sequences_[event] != sequences_[events[i + 1]] || Time(event) != Time(events[i + 1])));
      // The other half of a change of key may come later, and need the values before the delete.
      const bool moves_row = debezium::MovesRow(PositionOf(event));
      if (is_last || moves_row) settled.assign(slots_.size(), false);
      bool matters = is_last || moves_row;
      for (std::size_t slot = 0; slot < slots_.size() && !moves_row; ++slot) {
        if (settled[slot] || !(deleted_->Value(event) || Gives(event, slots_[slot]))) continue;
        settled[slot] = matters = true;
      }
      if (matters) needed.push_back(event);
    }
    std::ranges::reverse(needed);
    return needed;
  }

  std::vector<Version> Fold(const EventIds& events) const {
    std::vector<Version> points;
    EventIds slots;
    for (const Event event : events) {
      slots.resize(deleted_->Value(event) ? 0 : slots_.size(), none_);
      for (std::size_t i = 0; i < slots.size(); ++i)
        slots[i] = Gives(event, slots_[i]) ? event : slots[i];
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

  void SortBySequence(EventIds& events) const {
    std::ranges::sort(events, {},
                      [&](Event event) { return std::pair(sequences_[event], arrivals_[event]); });
  }

  // A delete between adjacent versions stays only if it clears a value that would carry over.
  void AppendAdopted(Event event, EventIds& adopted) {
    if (adopted.size() > 1 && deleted_->Value(adopted.back()) &&
        Time(adopted.back()) == Time(event)) {
      const Event before = adopted.rbegin()[1];
      starts_version_[event] = std::ranges::all_of(slots_, [&](const Slot& slot) {
        return !slot.is_tracked || IsSameValue(slot, before, event);
      });
      const auto is_settled = [&](const Slot& slot) {
        return Gives(event, slot) || slot.values->IsNull(before);
      };
      if (std::ranges::all_of(slots_, is_settled)) adopted.pop_back();
    }
    adopted.push_back(event);
    arrivals_[event] = std::ssize(adopted);
  }

  void AdoptKey(const EventIds& group) {
    EventIds stored;
    EventIds adopted;
    for (const Event event : group)
      event < first_new_ ? stored.push_back(event) : AppendAdopted(event, adopted);
    SortBySequence(stored);
    if (!stored.empty() && !Compare(Fold(stored), Fold(adopted))) return;
    result_.dropped.insert(result_.dropped.end(), stored.begin(), stored.end());
    for (const Event event : adopted) {
      // A row that does not show its sequence keeps that of its key's latest event.
      const bool inherits =
          declaration_.scd == 1 && !stored.empty() && sequences_[event] == sequences_[none_];
      added_.push_back(event);
      adopted_sequences_.push_back(inherits ? stored.back() : event);
    }
  }

  // Refuses a lacking field whose meaning would change a row, and counts the rows with gaps.
  void NoteAbsences(const EventIds& events) {
    if (std::ranges::none_of(events, [&](Event event) { return absent_->value_length(event) > 0; }))
      return;
    bool has_gap = false;
    for (const Slot& slot : slots_) {
      Event giver = none_;
      bool is_unavailable = false;
      for (const Event event : events) {
        const auto mark = deleted_->Value(event) ? std::nullopt : MarkOf(event, slot);
        if (mark == kLackingMark && declaration_.absent.empty() && slot.values->IsValid(giver))
          throw placement_.undecided(event, slot.column);
        if (!mark) giver = deleted_->Value(event) ? none_ : event;
        is_unavailable = mark == kUnavailableMark && giver == none_;
      }
      if (is_unavailable) result_.column_with_gap = slot.column;
      has_gap |= is_unavailable;
    }
    if (has_gap) ++result_.rows_with_gaps;
  }

  void ReplayKey(EventIds& group, std::string_view truncated_below) {
    std::int64_t arrival = 0;
    for (const Event event : group) {
      if (event >= first_new_) arrivals_[event] = arrival + 1;
      arrival = std::max(arrival, arrivals_[event]);
    }
    SortBySequence(group);
    EventIds before;
    EventIds after;
    for (const Event event : group) {
      if (event < first_new_) before.push_back(event);
      if (event >= first_new_ && !after.empty() && IsSameEvent(after.back(), event)) {
        ++result_.unchanged;
        --result_.stale;
      } else if (sequences_[event] >= truncated_below &&
                 !std::ranges::binary_search(placement_.withdrawn, event)) {
        after.push_back(event);
      }
    }
    const std::int64_t arrived = std::ssize(group) - std::ssize(before);
    after = DropSuperseded(after);
    const auto same = [&](Event a, Event b) { return a == b || IsSameEvent(a, b); };
    if (std::ranges::equal(before, after, same)) after = before;
    result_.stale += arrived;
    if (after == before) return;

    NoteAbsences(after);
    const std::vector<Version> old_rows = Fold(before);
    const std::vector<Version> new_rows = Fold(after);
    const auto current = [&](const std::vector<Version>& rows) {
      return !rows.empty() && rows.back().end == none_ ? 1 : 0;
    };
    result_.gained_keys += current(new_rows) - current(old_rows);
    // No snapshot comes late, so one that changes nothing need not be remembered.
    if (!Compare(old_rows, new_rows) && declaration_.from_snapshots) {
      result_.stale -= arrived;
      result_.unchanged += arrived;
      return;
    }
    std::ranges::sort(before);
    std::ranges::sort(after);
    std::ranges::set_difference(before, after, std::back_inserter(result_.dropped));
    const auto first_added = std::ranges::lower_bound(after, first_new_);
    result_.stale -= after.end() - first_added;
    added_.insert(added_.end(), first_added, after.end());
  }

  // Emits the differences between a key's old and new rows. Returns whether there are any.
  bool Compare(const std::vector<Version>& old_rows, const std::vector<Version>& new_rows) {
    const std::size_t emitted = result_.is_gone.size();
    const auto start = [&](const Version& version) {
      return declaration_.scd == 1 ? "" : Time(version.start);
    };
    auto old_row = old_rows.begin();
    for (const Version& row : new_rows) {
      for (; old_row != old_rows.end() && start(*old_row) < start(row); ++old_row)
        Emit(*old_row, true);
      const bool replaces = old_row != old_rows.end() && start(*old_row) == start(row);
      if (!replaces || Time(old_row->end) != Time(row.end) || !HasSameValues(*old_row, row, false))
        Emit(row, false);
      if (replaces) ++old_row;
    }
    for (; old_row != old_rows.end(); ++old_row) Emit(*old_row, true);
    return result_.is_gone.size() > emitted;
  }

  void Emit(const Version& version, bool is_gone) {
    for (std::size_t i = 0; i < slots_.size(); ++i) sources_[i].push_back(version.slots[i]);
    starts_.push_back(version.start);
    ends_.push_back(version.end);
    result_.is_gone.push_back(is_gone);
  }

  BatchPtr Added() const {
    arrow::Int64Builder arrivals;
    for (const Event event : added_) Ok(arrivals.Append(arrivals_[event]));
    const int column = events_->schema()->GetFieldIndex(kArrivalColumn);
    return Ok(types::TakeRows(events_, added_)
                  ->SetColumn(column, events_->schema()->field(column), Ok(arrivals.Finish())));
  }

  BatchPtr Adopted() const {
    const SchemaPtr& schema = events_->schema();
    std::vector<ArrayPtr> columns = Added()->columns();
    for (std::size_t i = 0; i < sequence_.size(); ++i)
      columns[schema->GetFieldIndex(SequenceColumn(i))] =
          TakeValues(sequence_[i], adopted_sequences_);
    if (declaration_.scd == 2) {
      arrow::BooleanBuilder starts;
      for (const Event event : added_) Ok(starts.Append(starts_version_[event]));
      columns[schema->GetFieldIndex(kStartsVersionColumn)] = Ok(starts.Finish());
    }
    return types::MakeBatch(schema, std::ssize(added_), std::move(columns));
  }

  ArrayPtr Assemble(std::size_t& next) const {
    const Slot& slot = slots_[next];
    ArrayPtr values = TakeValues(slot.values, sources_[next++]);
    if (!slot.is_struct) return values;
    std::vector<ArrayPtr> fields(values->num_fields());
    for (ArrayPtr& field : fields) field = Assemble(next);
    return types::MakeStructs(values->type(), values->length(), fields, types::ValidityOf(*values));
  }

  ArrayPtr Times(const EventIds& events, const TypePtr& type) const {
    if (effective_.size() > 0) return TakeValues(Column(kEffectiveColumn), events);
    if (sequence_.size() == 1) return TakeValues(sequence_.front(), events);
    std::vector<ArrayPtr> fields;
    for (const ArrayPtr& values : sequence_) fields.push_back(TakeValues(values, events));
    return types::MakeStructs(type, std::ssize(events), fields,
                              types::ValidityOf(*TakeValues(deleted_, events)));
  }

  BatchPtr Rows() const {
    std::vector<ArrayPtr> columns;
    std::size_t next = 0;
    for (const FieldPtr& field : table_->fields()) {
      columns.push_back(
          IsData(*field)
              ? Assemble(next)
              : Times(field->name() == index::kStartColumn ? starts_ : ends_, field->type()));
    }
    return arrow::RecordBatch::Make(table_, std::ssize(starts_), std::move(columns));
  }

  const CdcDeclaration& declaration_;
  Placement placement_;
  SchemaPtr table_;
  Event first_new_;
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

  Replayed result_;
  EventIds added_;
  EventIds adopted_sequences_;  // For each of those, the event whose sequence it gets.
  // For each row of the result, the events that supply its values and its period.
  std::vector<EventIds> sources_;  // By slot.
  EventIds starts_;
  EventIds ends_;
};

}  // namespace

Replayed Replay(const CdcDeclaration& declaration, const SchemaPtr& table, const BatchPtr& events,
                std::int64_t first_new, std::string_view truncated_below,
                const Placement& placement) {
  return Replayer(declaration, table, events, static_cast<Event>(first_new), placement)
      .Run(truncated_below);
}

Replayed AdoptEvents(const CdcDeclaration& declaration, const SchemaPtr& table,
                     const BatchPtr& events, std::int64_t first_new) {
  return Replayer(declaration, table, events, static_cast<Event>(first_new)).Adopt();
}

}  // namespace lakekey::apply
