#include "apply/debezium/sequencing.h"

#include <arrow/array/builder_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <deque>

#include "apply/cdc/key_groups.h"
#include "apply/cdc/sequence_value.h"
#include "apply/cdc/state.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "types/batch.h"

namespace lakekey::apply::debezium {
namespace {

class Sequencer {
 public:
  Sequencer(const Ordering& ordering, const BatchPtr& events, std::int64_t first_new,
            const Timeline::PlaceOf& place_of)
      : ordering_(ordering),
        events_(events),
        place_of_(place_of),
        timeline_(ordering, events, first_new, place_of),
        sequence_(ColumnsNamed(*events, SequenceColumns(*events->schema()))),
        stays_(events->num_rows()) {
    std::fill_n(stays_.begin(), first_new, true);
  }

  void AddKey(std::span<const std::int32_t> group) {
    const std::span<const Timeline::Entry> entries = timeline_.Arrange(group);
    RequireOldKeys(entries);
    // From the first event that is out of place, the new ones are appended in their true order.
    bool is_disturbed = false;
    Placed previous;
    const Timeline::Entry* before = nullptr;
    bool is_before_added = false;
    for (const Timeline::Entry& entry : entries) {
      Placed placed{entry.event};
      const std::string_view floor = before != nullptr ? BytesOf(previous, *before) : "";
      const bool ties = entry.sequence == floor;
      if (entry.sequence < floor || (ties && before != nullptr && AreApart(*before, entry))) {
        placed.moved_to = &moved_to_.emplace_back(
            previous.moved_to != nullptr ? previous.moved_to->Successor()
                                         : SequenceValue(sequence_, previous.event).Successor());
      }
      const bool is_added = entry.is_new || placed.moved_to != nullptr || (ties && is_before_added);
      is_disturbed |=
          placed.moved_to != nullptr || (ties && is_before_added && entry.event < previous.event);
      if (is_added && !entry.is_new) withdrawn_.push_back(entry.event);
      if (is_added && is_disturbed) {
        appended_.push_back(placed);
      } else {
        stays_[entry.event] = true;
      }
      previous = placed;
      before = &entry;
      is_before_added = is_added;
    }
  }

  Sequenced Finish() {
    std::ranges::copy(timeline_.truncated(), std::back_inserter(withdrawn_));
    std::ranges::sort(withdrawn_);
    std::vector<std::int32_t> rows;
    for (std::int32_t event = 0; event < events_->num_rows(); ++event) {
      if (stays_[event]) rows.push_back(event);
    }
    const bool is_as_it_was = appended_.empty() && std::ssize(rows) == events_->num_rows();
    return {.events = is_as_it_was ? events_ : Assemble(std::move(rows)),
            .withdrawn = std::move(withdrawn_),
            .unchanged = timeline_.repeated(),
            .stale = timeline_.stale()};
  }

 private:
  struct Placed {
    std::int32_t event = 0;
    const SequenceValue* moved_to = nullptr;
  };

  static std::string_view BytesOf(const Placed& placed, const Timeline::Entry& entry) {
    return placed.moved_to != nullptr ? placed.moved_to->bytes() : entry.sequence;
  }

  // Events of one sequence are one moment of a history. A read and a change never are.
  bool AreApart(const Timeline::Entry& before, const Timeline::Entry& entry) const {
    return ordering_.follows_log && (before.is_new || entry.is_new) &&
           before.position.kind != Kind::kUnrecorded && entry.position.kind != Kind::kUnrecorded &&
           before.position.is_read() != entry.position.is_read();
  }

  // A topic has been read to its end by now, but a file's other half may be yet to come.
  void RequireOldKeys(std::span<const Timeline::Entry> entries) const {
    for (auto entry = entries.rbegin(); entry != entries.rend() && entry->is_new; ++entry) {
      const Position& position = entry->position;
      if (!position.inherits || position.is_from_topic || position.log != Log::kPostgres ||
          ordering_.trusts_arrival)
        continue;
      throw Error(ErrorKind::kBadInput,
                  Str("{}: it creates a row without its large values, as a change of key does, but "
                      "the delete of the old key has not come",
                      place_of_(entry->event)),
                  Msg("apply it together with the events before it; if those are lost, "
                      "`--in-order` leaves the values NULL"));
    }
  }

  BatchPtr Assemble(std::vector<std::int32_t> rows) const {
    std::vector<std::int32_t> sequences = rows;
    std::vector<const SequenceValue*> values;
    for (const auto& [event, moved_to] : appended_) {
      rows.push_back(event);
      sequences.push_back(moved_to == nullptr
                              ? event
                              : static_cast<std::int32_t>(events_->num_rows() + values.size()));
      if (moved_to != nullptr) values.push_back(moved_to);
    }
    const SchemaPtr& schema = events_->schema();
    std::vector<ArrayPtr> columns = types::TakeRows(events_, rows)->columns();
    for (std::size_t part = 0; part < sequence_.size() && !values.empty(); ++part) {
      const auto builder = Ok(arrow::MakeBuilder(sequence_[part]->type()));
      for (const SequenceValue* value : values) Ok(builder->AppendScalar(*value->parts()[part]));
      columns[schema->GetFieldIndex(SequenceColumn(part))] =
          TakeValues(Ok(arrow::Concatenate({sequence_[part], Ok(builder->Finish())})), sequences);
    }
    return types::MakeBatch(schema, std::ssize(rows), std::move(columns));
  }

  const Ordering& ordering_;
  BatchPtr events_;
  const Timeline::PlaceOf& place_of_;
  Timeline timeline_;
  std::vector<ArrayPtr> sequence_;
  std::vector<bool> stays_;
  std::vector<Placed> appended_;
  std::deque<SequenceValue> moved_to_;
  std::vector<std::int32_t> withdrawn_;
};

}  // namespace

Sequenced Sequence(const Ordering& ordering, const std::vector<std::string>& key,
                   const BatchPtr& events, std::int64_t first_new,
                   const Timeline::PlaceOf& place_of) {
  Sequencer sequencer(ordering, events, first_new, place_of);
  ForEachKey(*events, key,
             [&](const std::vector<std::int32_t>& group) { sequencer.AddKey(group); });
  return sequencer.Finish();
}

}  // namespace lakekey::apply::debezium
