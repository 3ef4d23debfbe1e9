#include "apply/debezium/event_rows.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type.h>

#include <algorithm>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/packing.h"
#include "base/ranges.h"
#include "types/rejects.h"

namespace lakekey::apply::debezium {

// The cells of one column of a part: an end for each row, and then the bytes.
class EventRows::Loaded {
 public:
  Loaded(const storage::SpillFile& file, const Spilled::Extent& extent, std::int64_t rows)
      : data_(std::make_unique_for_overwrite<char[]>(extent.bytes)),  // NOLINT(*-c-arrays)
        size_(extent.bytes),
        cells_(data_.get() + std::min(size_, rows * sizeof(std::uint32_t))) {
    if (size_ > 0) file.ReadAt(extent.offset, size_, data_.get());
  }

  std::size_t size() const { return size_; }
  std::string_view operator[](std::int64_t row) const {
    if (size_ == 0) return {};
    return {cells_ + (row == 0 ? 0 : End(row - 1)), cells_ + End(row)};
  }

 private:
  std::uint32_t End(std::int64_t row) const {
    return Load<std::uint32_t>(data_.get() + (row * sizeof(std::uint32_t)));
  }

  std::unique_ptr<char[]> data_;  // NOLINT(*-c-arrays)
  std::size_t size_;
  const char* cells_;
};

const EventRows* EventRows::Behind(const types::RowSource& source) {
  return dynamic_cast<const EventRows*>(&source.rejects().origin());
}

EventRows::EventRows(const Context& context, std::string name, bool is_topic)
    : CellSource(context, std::move(name), true), is_topic_(is_topic), file_(context) {}

EventRows::Spilled EventRows::Spill(EventBlock& block) {
  const auto spill = [&](Cells& held) -> Spilled::Extent {
    Cells cells = std::exchange(held, {});
    if (cells.ends.empty()) return {};
    cells.ends.resize(block.rows, cells.ends.back());
    cells.bytes.insert(0, reinterpret_cast<const char*>(cells.ends.data()),
                       cells.ends.size() * sizeof(std::uint32_t));
    return {file_.Append(cells.bytes), cells.bytes.size()};
  };
  Spilled spilled{.positions = spill(block.positions),
                  .places = spill(block.places),
                  .originals = spill(block.originals)};
  for (std::size_t i = 0; i < block.cells.size(); ++i) {
    if (block.columns[i].rows > 0) spilled.columns[i] = spill(block.cells[i]);
  }
  return spilled;
}

void EventRows::StartFile(std::string name) {
  AddFile(std::move(name), {});
  if (!is_topic_) return;
  files_.back().place_of = [this](std::int64_t line) {
    std::string text;
    ForEachCell(&Spilled::places, std::array{line - 1},
                [&](std::string_view place) { text = PlaceText(place); });
    return text;
  };
}

void EventRows::Append(const EventBlock& block, const Spilled& spilled) {
  std::ranges::copy(block.malformed, std::back_inserter(rejects().malformed()));
  if (block.rows == 0) return;
  const RowId first = size();
  parts_.push_back({files_.size() - 1, first, block.rows});
  files_.back().rows += block.rows;
  Spilled& own = spilled_.emplace_back(spilled);
  own.columns.clear();
  for (const auto& [number, extent] : spilled.columns) {
    const format::TextColumn& column = block.columns[number];
    const std::size_t united = names_.FindOrAdd(column.name, number);
    columns_.resize(names_.names().size());
    columns_[united].kinds |= column.kinds;
    columns_[united].rows += column.rows;
    own.columns[united] = extent;
  }
  for (const auto& schema : block.schemas) {
    for (const Encoding& field : schema->fields()) {
      if (field.lacks_placeholder) without_placeholder_.FindOrAdd(field.name);
      if (!field.type) continue;
      // A column that the source has widened takes the wider type, and any other its latest.
      TypePtr& type = schema_types_[Lower(field.name)];
      const TypePtr common = type ? types::CommonType(type, field.type) : nullptr;
      type = common ? common : field.type;
    }
  }
  if (!log_) log_ = block.log;
  for (const std::int32_t row : block.tombstones) tombstones_.push_back(first + row);
  for (const std::int32_t row : block.heirs) heirs_.push_back(first + row);
}

void EventRows::Finish(const TextOptions& text, std::vector<std::string> key,
                       const std::vector<std::string>& required) {
  key_ = std::move(key);
  nulls_ = text.nulls;
  if (size() == 0) return;
  for (const std::string& name : required) names_.FindOrAdd(name);
  column_names_ = names_.names();
  columns_.resize(column_names_.size());
  for (const auto& [name, type] : schema_types_) {
    if (const auto column = names_.Find(name))
      stated_[*column] = {type, {.mark = types::DecimalMark::kPoint}};
  }
  StateTypes(text);
}

RowSet EventRows::SetOf(const std::vector<RowId>& rows) const {
  RowSet set(size());
  for (const RowId row : rows) set.AddUnsynchronized(row);
  return set;
}

void EventRows::ReadCells(std::size_t part, std::span<const format::CellRequest> requests,
                          const Visitor& visit) const {
  const types::Part& range = parts_[part];
  const RowSet* rejected = rejects().excluded();
  types::JsonReader reader;
  std::vector<ArrayPtr> arrays;
  for (const format::CellRequest& request : requests) {
    const auto extent = spilled_[part].columns.find(request.column);
    if (extent == spilled_[part].columns.end()) {
      arrays.push_back(Ok(arrow::MakeArrayOfNull(arrow::utf8(), range.rows)));
      continue;
    }
    const Loaded cells(file_, extent->second, range.rows);
    const bool finds_nulls = !request.verbatim && !nulls_.empty();
    types::StringsBuilder out(range.rows, cells.size());
    for (std::int64_t row = 0; row < range.rows; ++row) {
      const std::string_view json = cells[row];
      const bool is_absent =
          json.empty() || (rejected != nullptr && rejected->Contains(range.first + row));
      if (!is_absent && request.presence) {
        out.Append("");
      } else if (is_absent || json.front() == 'n' ||
                 (finds_nulls && Contains(nulls_, reader.Text(json)))) {
        out.AppendNull();
      } else if (json.front() == '{' || json.front() == '[') {
        types::PutCompactJson(json, out);
        out.EndValue();
      } else {
        out.Append(request.as_json || json.front() != '"' ? json : reader.Text(json));
      }
    }
    arrays.push_back(out.Finish());
  }
  visit(std::move(arrays), range.first, range.rows);
}

void EventRows::ForEachCell(Spilled::Extent Spilled::* extent, RowIds rows,
                            const std::function<void(std::string_view)>& visit) const {
  for (auto row = rows.begin(); row != rows.end();) {
    const std::size_t part = PartOf(*row);
    const types::Part& range = parts_[part];
    const Loaded cells(file_, spilled_[part].*extent, range.rows);
    for (; row != rows.end() && *row < range.first + range.rows; ++row)
      visit(cells[*row - range.first]);
  }
}

ArrayPtr EventRows::ReadPositions(RowIds rows) const {
  types::StringsBuilder out(std::ssize(rows));
  ForEachCell(&Spilled::positions, rows, [&](std::string_view bytes) { out.Append(bytes); });
  return Ok(out.Finish()->View(arrow::binary()));
}

std::string EventRows::PlaceText(std::string_view place) const {
  return Describe(Load<MessagePlace>(place.data()), is_topic_);
}

// A topic has no lines, so the number of the row stands in.
std::int64_t EventRows::LineOf(RowId row) const {
  std::int64_t line = row + 1;
  if (is_topic_) return line;
  ForEachCell(&Spilled::places, std::array{row},
              [&](std::string_view place) { line = Load<MessagePlace>(place.data()).offset; });
  return line;
}

std::vector<types::RejectedRecord> EventRows::ReadRecords(RowIds rows) const {
  std::vector<types::RejectedRecord> records;
  ForEachCell(&Spilled::places, rows, [&](std::string_view place) {
    const types::SourceFile& file = files_[parts_[PartOf(rows[records.size()])].file];
    records.push_back({.place = Str("{}, {}", file.name, PlaceText(place))});
  });
  auto record = records.begin();
  ForEachCell(&Spilled::originals, rows, [&](std::string_view bytes) { record++->bytes = bytes; });
  return records;
}

std::string Describe(const MessagePlace& place, bool is_topic) {
  return is_topic ? Str("partition {}, offset {}", place.partition, place.offset)
                  : Str("line {}", place.offset);
}

}  // namespace lakekey::apply::debezium
