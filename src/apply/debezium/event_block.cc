#include "apply/debezium/event_block.h"

#include <utility>

#include "apply/debezium/malformed_event.h"
#include "base/error.h"

namespace lakekey::apply::debezium {

void EventBlock::AddRow(std::span<const Field> fields, const Position& position,
                        const MessagePlace& place, std::string_view original) {
  ++calls_;
  numbers_.clear();
  for (const Field& field : fields) {
    if (columns.size() == format::kMaxColumns && !names_.Find(field.name))
      throw MalformedEvent{Str("the events have over {} different fields", format::kMaxColumns)};
    const std::size_t column =
        names_.FindOrAdd(field.name, numbers_.empty() ? 0 : numbers_.back() + 1);
    if (column == columns.size()) {
      columns.push_back({.name = std::string(field.name)});
      cells.emplace_back();
      last_use_.emplace_back();
    }
    if (std::exchange(last_use_[column], calls_) == calls_)
      throw MalformedEvent{Str("its row has the field {} twice", types::QuoteValue(field.name))};
    numbers_.push_back(column);
  }
  for (std::size_t i = 0; i < fields.size(); ++i) {
    cells[numbers_[i]].Add(rows, fields[i].json);
    columns[numbers_[i]].kinds |= types::KindOf(fields[i].json);
    ++columns[numbers_[i]].rows;
  }
  packed_.clear();
  AppendPosition(position, packed_);
  positions.Add(rows, packed_);
  places.Add(rows, {reinterpret_cast<const char*>(&place), sizeof(place)});
  if (!original.empty()) originals.Add(rows, original);
  if (position.kind == Kind::kTombstone) tombstones.push_back(rows);
  if (position.inherits) heirs.push_back(rows);
  ++rows;
}

}  // namespace lakekey::apply::debezium
