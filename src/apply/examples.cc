#include "apply/examples.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "format/text/writer.h"

namespace lakekey {

std::string Describe(const Cell& cell) {
  constexpr std::size_t kShownBytes = 60;
  if (!cell.text) return "NULL";
  std::string text = *cell.text;
  if (text.size() > kShownBytes) {
    std::size_t end = kShownBytes - 3;
    while (end > 0 && (text[end] & 0xc0) == 0x80) --end;
    text = text.substr(0, end) + "...";
  }
  text = ReplaceAll(text, "\n", "\\n");
  const bool misleads = text.empty() || text == "NULL" || Trim(text) != text;
  return misleads ? Quote(text, '"') : text;
}

std::string Describe(const std::vector<Place>& places) {
  std::vector<std::string> items;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Place& place = places[i];
    items.push_back(Str("{}{} {}",
                        i > 0 && place.file == places[i - 1].file ? "" : place.file + " ",
                        place.line > 0 ? "line" : "row", place.line > 0 ? place.line : place.row));
  }
  return Join(items);
}

namespace apply {

Place PlaceOf(const types::RowSource& source, RowId row) {
  const types::SourceFile& file = source.files()[source.parts()[source.PartOf(row)].file];
  return {file.name, row - file.first + 1, source.LineOf(row)};
}

std::map<RowId, std::vector<Cell>> ReadCells(const keys::Projection& columns,
                                             std::vector<RowId> rows) {
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  const BatchPtr batch = columns.Take(rows);
  std::map<RowId, std::vector<Cell>> cells;
  for (std::int64_t i = 0; i < batch->num_rows(); ++i) {
    for (const ArrayPtr& column : batch->columns()) {
      cells[rows[i]].push_back({format::ValueText(*column, i), format::ValueJson(*column, i)});
    }
  }
  return cells;
}

std::vector<KeyExample> MakeExamples(const keys::Projection& key,
                                     std::span<const keys::KeyRows> worst) {
  std::vector<RowId> firsts;
  for (const keys::KeyRows& item : worst) firsts.push_back(item.group.first);
  auto cells = ReadCells(key, firsts);
  std::vector<KeyExample> examples;
  for (const keys::KeyRows& item : worst) {
    examples.push_back({cells[item.group.first], item.group.rows});
    for (const RowId row : item.rows) examples.back().places.push_back(PlaceOf(key.source(), row));
  }
  return examples;
}

std::string DescribeKey(std::span<const std::string> names, std::span<const Cell> values) {
  std::vector<std::string> pairs;
  for (std::size_t i = 0; i < names.size(); ++i) {
    pairs.push_back(Str("{}={}", names[i], Describe(values[i])));
  }
  return Join(pairs);
}

std::string DescribeExamples(std::span<const std::string> names,
                             std::span<const KeyExample> examples) {
  std::string lines;
  for (const KeyExample& example : examples) {
    lines += Str("\n  {} is in {}: {}", DescribeKey(names, example.key),
                 Counted(example.rows, "row"), Describe(example.places));
  }
  return lines;
}

void ThrowConflicts(const keys::Projection& key, const keys::Duplicates& duplicates,
                    bool has_no_order) {
  throw Error(ErrorKind::kViolation,
              Str("rows differ and {} for {}:{}",
                  has_no_order ? "no rule says which to keep" : "tie for first place",
                  Counted(duplicates.conflicts, "key"),
                  DescribeExamples(key.names(), MakeExamples(key, duplicates.worst_conflicts))),
              has_no_order
                  ? Msg("say which row wins, with `--latest COLUMN`, `--order-by` or `--ties last`")
                  : Msg("add a column to the order, or choose `--ties last` or `--ties first`"));
}

void WarnOfNullLosers(const Context& context, const keys::Duplicates& duplicates) {
  if (const auto lost = duplicates.null_keys.Intersection(duplicates.losers).Count(); lost > 0) {
    context.Warn(
        Msg("NULL keys count as equal, which removes {}; `--null-keys keep` keeps them all",
            Counted(lost, "row")));
  }
}

void RejectNullKeys(const keys::Projection& key, const RowSet& null_keys, const Message& hint) {
  const RowId first = null_keys.Next(0);
  if (first < null_keys.size()) ThrowNullKeys(key, null_keys.Count(), first, hint);
}

void ThrowNullKeys(const keys::Projection& key, std::int64_t rows, RowId first,
                   const Message& hint) {
  throw Error(ErrorKind::kViolation,
              Str("the key ({}) has a NULL in {}, such as {} at {}", Join(key.names()),
                  Counted(rows, "row"), DescribeKey(key.names(), ReadCells(key, {first})[first]),
                  keys::DescribePlace(key.source(), first)),
              hint);
}

}  // namespace apply
}  // namespace lakekey
