#include "apply/cdc/replay.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <optional>

#include "apply/cdc/absent_marks.h"
#include "apply/cdc/event_batch.h"
#include "apply/cdc/key_groups.h"
#include "apply/cdc/state.h"
#include "apply/debezium/position.h"
#include "base/arrow_status.h"
#include "base/packing.h"
#include "types/batch.h"
#include "types/layout.h"

namespace lakekey::apply {
namespace {

class Replayer : EventBatch {
 public:
  Replayer(const CdcDeclaration& declaration, SchemaPtr table, const BatchPtr& events,
           Event first_new, Placement placement = {})
      : EventBatch(declaration, std::move(table), events, placement.by_position),
        placement_(std::move(placement)),
        first_new_(first_new) {
    sources_.resize(slots_.size());
  }

  Replayed Run(std::string_view truncated_below) {
    ForEachKey([&](EventIds& group) { ReplayKey(group, truncated_below); });
    result_.added = Added();
    result_.rows = Rows();
    ListUngiven();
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
        if (!mark || Clears(event, slot, giver)) giver = deleted_->Value(event) ? none_ : event;
        if ((mark == kLackingMark || IsDoubtful(mark)) && declaration_.absent.empty() &&
            slot.values->IsValid(giver))
          throw placement_.undecided(event, slot.column, IsDoubtful(mark));
        is_unavailable = mark == kUnavailableMark && giver == none_;
      }
      if (is_unavailable) result_.column_with_gap = slot.column;
      has_gap |= is_unavailable;
    }
    if (has_gap) ++result_.rows_with_gaps;
  }

  // The usual case of SCD 1, in which a new event replaces all that its key had. Returns false,
  // and does nothing, for any other. `group` is in the order of the sequence.
  bool ReplaceWhole(const EventIds& group, std::string_view truncated_below) {
    const Event last = group.back();
    if (declaration_.scd != 1 || declaration_.ignores_nulls || declaration_.from_snapshots ||
        last < first_new_ || !truncated_below.empty())
      return false;
    for (std::size_t i = 0; i < group.size(); ++i) {
      const Event event = group[i];
      if (absent_->value_length(event) > 0 || debezium::MovesRow(PositionOf(event)) ||
          (i > 0 && (event < first_new_ || SameBytes(sequences_[event], sequences_[group[i - 1]]))))
        return false;
    }
    const Event stored = group.front() < first_new_ ? group.front() : none_;
    if (stored != none_) result_.dropped.push_back(stored);
    added_.push_back(last);
    result_.stale += std::ssize(group) - (stored == none_ ? 1 : 2);
    const bool had_row = stored != none_ && !deleted_->Value(stored);
    const bool has_row = !deleted_->Value(last);
    result_.gained_keys += static_cast<int>(has_row) - static_cast<int>(had_row);
    const auto is_same = [&](const Slot& slot) { return IsSameValue(slot, stored, last); };
    if (had_row == has_row && (!has_row || std::ranges::all_of(slots_, is_same))) return true;
    whole_.start = has_row ? last : stored;
    whole_.end = none_;
    whole_.slots.assign(slots_.size(), whole_.start);
    Emit(whole_, !has_row);
    return true;
  }

  void ReplayKey(EventIds& group, std::string_view truncated_below) {
    std::int64_t arrival = 0;
    for (const Event event : group) {
      if (event >= first_new_) arrivals_[event] = arrival + 1;
      arrival = std::max(arrival, arrivals_[event]);
    }
    SortBySequence(group);
    if (ReplaceWhole(group, truncated_below)) return;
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

  // A column's first slot is its own, and the others are those of its fields.
  void ListUngiven() {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      if (i > 0 && slots_[i].column == slots_[i - 1].column) continue;
      for (std::int32_t row = 0; row < std::ssize(sources_[i]); ++row) {
        if (sources_[i][row] == none_) result_.ungiven[slots_[i].column].push_back(row);
      }
    }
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

  Placement placement_;
  Event first_new_;
  Version whole_;  // Spares each key an allocation.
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
  return Replayer(declaration, table, events, static_cast<std::int32_t>(first_new), placement)
      .Run(truncated_below);
}

Replayed AdoptEvents(const CdcDeclaration& declaration, const SchemaPtr& table,
                     const BatchPtr& events, std::int64_t first_new) {
  return Replayer(declaration, table, events, static_cast<std::int32_t>(first_new)).Adopt();
}

}  // namespace lakekey::apply
