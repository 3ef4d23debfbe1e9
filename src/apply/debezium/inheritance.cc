#include "apply/debezium/inheritance.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include "apply/cdc/absent_marks.h"
#include "apply/cdc/key_groups.h"
#include "apply/cdc/state.h"
#include "apply/debezium/omitted_values.h"
#include "base/arrow_status.h"
#include "base/ranges.h"
#include "base/text.h"
#include "types/batch.h"

namespace lakekey::apply::debezium {
namespace {

// Works out, for each heir and each column that it lacks, the event that has the value.
class Inheritance {
 public:
  Inheritance(const Ordering& ordering, const CdcDeclaration& declaration, const BatchPtr& events,
              std::int64_t first_new, const Timeline::PlaceOf& place_of)
      : declaration_(declaration),
        events_(events),
        place_of_(place_of),
        occurrences_(ordering, events, first_new),
        absent_(events->GetColumnByName(kAbsentColumn)->data()),
        previous_(events->num_rows(), kNoEvent) {
    for (const std::string& name : events->schema()->field_names())
      names_.push_back(Lower(name) + kNameSeparator);
    Timeline timeline(ordering, events, first_new, place_of);
    ForEachKey(*events, declaration.key, [&](const std::vector<std::int32_t>& group) {
      std::int32_t previous = kNoEvent;
      for (const Timeline::Entry& entry : timeline.Arrange(group)) {
        previous_[entry.event] = std::exchange(previous, entry.event);
        if (entry.position.is_delete) deletes_.emplace(entry.position.ChangeId(), entry.event);
      }
    });
  }

  BatchPtr Resolve(const std::vector<std::int32_t>& events) {
    for (const std::int32_t event : events) {
      heirs_[event] = {.position = occurrences_[event].position,
                       .donor = WasReadAhead(event) ? previous_[event] : DeleteOf(event),
                       .absent = absent_.GetString(event)};
    }
    // A row's moves may have arrived in any order, through several partitions.
    std::vector<std::int32_t> in_order = events;
    std::ranges::stable_sort(in_order, {}, [&](std::int32_t event) {
      const Position& position = heirs_.at(event).position;
      return position.log == Log::kPostgres ? position.place[postgres::kLsn] : 0;
    });
    for (const std::int32_t event : in_order) Complete(event);
    return Assemble(events);
  }

 private:
  static constexpr std::int32_t kNoEvent = -1;

  struct Heir {
    Position position;
    std::int32_t donor = kNoEvent;  // The delete of its old key, or its own read.
    std::string absent;
    std::map<int, std::int32_t> sources;  // By column, for those that have been looked for.
  };

  // After a blocking snapshot the stream repeats changes that the snapshot shows. A row that was
  // read before its own create has the values, and its old key may have been read as another row.
  bool WasReadAhead(std::int32_t heir) const {
    if (previous_[heir] == kNoEvent) return false;
    const Position read = occurrences_[previous_[heir]].position;
    const std::int64_t changed_ms = occurrences_[heir].position.changed_ms;
    return read.kind == Kind::kSnapshot && changed_ms != 0 && changed_ms <= read.sent_ms;
  }

  // Whether an event's values may be those of a row that took its key after the move. A first
  // snapshot is taken where its stream starts, so it is never ahead.
  bool MayBeAhead(std::int32_t event, const Position& move) const {
    const Occurrence known = occurrences_[event];
    const Position& position = heirs_.contains(event) ? heirs_.at(event).position : known.position;
    if (move.log != Log::kPostgres || move.changed_ms == 0 || move.changed_ms > position.sent_ms)
      return false;
    if (position.kind != Kind::kSnapshot) return position.is_unconfirmed;
    const bool is_first = known.is_new ? previous_[event] == kNoEvent : known.is_first;
    return (position.place[postgres::kInterruptsStream] != 0 || !is_first) &&
           !IsLongAfter(move, position);
  }

  // Had the move come before the snapshot, that would show the row under its new key. What it shows
  // there says nothing if a delete follows, since the delete may have come before it too.
  bool IsContested(std::int32_t heir, std::int32_t source) const {
    const std::int32_t before = previous_[heir];
    if (before == kNoEvent || !occurrences_[before].position.is_delete) return false;
    const Position given = occurrences_[source].position;
    const std::int64_t sent_ms = occurrences_[before].position.sent_ms;
    return !given.is_read() || sent_ms == 0 || sent_ms >= given.changed_ms;
  }

  // Where rows share a place in the log, a create's delete is the last one before it.
  std::int32_t DeleteOf(std::int32_t heir) const {
    std::int32_t best = kNoEvent;
    const auto [begin, end] = deletes_.equal_range(occurrences_[heir].position.ChangeId());
    for (auto candidate = begin; candidate != end; ++candidate) {
      const auto rank = [&](std::int32_t event) { return std::pair(event < heir, event); };
      if (best == kNoEvent || rank(candidate->second) > rank(best)) best = candidate->second;
    }
    return best;
  }

  bool Lacks(std::int32_t event, int column) const {
    const std::string names = kNameSeparator + Lower(absent_.GetView(event));
    return std::ranges::any_of(
        std::array{kUnavailableMark, kDoubtfulMark, kDoubtfulTextMark, kNameSeparator},
        [&](char mark) { return Contains(names, mark + names_[column]); });
  }

  // Goes back through the old key's events, and on through any earlier change of key, to one that
  // has the value or has inherited it.
  std::int32_t GiverOf(const Heir& heir, int column) const {
    std::int32_t event = heir.donor;
    bool is_at_delete = true;
    for (std::size_t steps = 0; event != kNoEvent && steps <= previous_.size(); ++steps) {
      if (occurrences_[event].position.is_delete) {
        if (!is_at_delete) break;
        event = previous_[event];
        continue;
      }
      is_at_delete = heirs_.contains(event);
      if (!Lacks(event, column) || (is_at_delete && heirs_.at(event).sources.contains(column)))
        return event;
      event = is_at_delete ? heirs_.at(event).donor : previous_[event];
    }
    return kNoEvent;
  }

  void Complete(std::int32_t event) {
    Heir& heir = heirs_.at(event);
    heir.position.inherits &= heir.donor == kNoEvent;
    for (int column = 0; column < events_->num_columns(); ++column) {
      const std::string& name = names_[column];
      const std::string marks = Lower(heir.absent);
      const std::size_t at =
          std::min({marks.find(kUnavailableMark + name), marks.find(kDoubtfulMark + name),
                    marks.find(kDoubtfulTextMark + name)});
      if (at == std::string::npos) continue;
      const std::int32_t giver = GiverOf(heir, column);
      const bool has_inherited = heirs_.contains(giver) && Lacks(giver, column);
      const std::int32_t source = has_inherited ? heirs_.at(giver).sources.at(column) : giver;
      heir.sources[column] = kNoEvent;
      if (source == kNoEvent) continue;
      if (IsDoubtful(marks[at])) {
        if (!MayBeOmitted(*events_, events_->column_name(column), source, marks[at])) continue;
        if (declaration_.absent.empty())
          throw UndecidedNull(place_of_(event), events_->column_name(column));
      }
      if (MayBeAhead(giver, heir.position)) {
        if (IsContested(event, giver)) {
          heir.absent[at] = kUnavailableMark;
          continue;
        }
        heir.position.is_unconfirmed = true;
      }
      heir.sources[column] = source;
      heir.absent.erase(at, name.size() + 1);
    }
  }

  BatchPtr Assemble(const std::vector<std::int32_t>& events) const {
    std::map<int, std::vector<std::int32_t>> sources;
    arrow::StringBuilder marks;
    arrow::BinaryBuilder positions;
    for (std::size_t i = 0; i < events.size(); ++i) {
      const Heir& heir = heirs_.at(events[i]);
      for (const auto& [column, source] : heir.sources) {
        if (source != kNoEvent) sources.try_emplace(column, events).first->second[i] = source;
      }
      std::string packed;
      AppendPosition(heir.position, packed);
      Ok(positions.Append(packed));
      Ok(marks.Append(heir.absent));
    }
    std::vector<ArrayPtr> columns = types::TakeRows(events_, events)->columns();
    for (const auto& [column, rows] : sources)
      columns[column] = TakeValues(events_->column(column), rows);
    const SchemaPtr& schema = events_->schema();
    columns[schema->GetFieldIndex(kAbsentColumn)] = Ok(marks.Finish());
    columns[schema->GetFieldIndex(kPositionColumn)] = Ok(positions.Finish());
    return types::MakeBatch(schema, std::ssize(events), std::move(columns));
  }

  const CdcDeclaration& declaration_;
  BatchPtr events_;
  const Timeline::PlaceOf& place_of_;
  Occurrences occurrences_;
  arrow::StringArray absent_;
  std::vector<std::string> names_;      // Of the columns, as a list of absent ones has them.
  std::vector<std::int32_t> previous_;  // For each event, the one before it of its key.
  std::multimap<std::uint64_t, std::int32_t> deletes_;  // By ChangeId.
  std::unordered_map<std::int32_t, Heir> heirs_;
};

}  // namespace

BatchPtr Inherit(const Ordering& ordering, const CdcDeclaration& declaration,
                 const BatchPtr& events, std::int64_t first_new,
                 const std::vector<std::int32_t>& heirs, const Timeline::PlaceOf& place_of) {
  return Inheritance(ordering, declaration, events, first_new, place_of).Resolve(heirs);
}

}  // namespace lakekey::apply::debezium
