#include "lakekey/diff.h"

#include <algorithm>
#include <map>
#include <utility>

#include "apply/check.h"
#include "apply/examples.h"
#include "apply/rows.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/read_meter.h"
#include "base/text.h"
#include "commands/diff/change_file.h"
#include "commands/diff/join.h"
#include "commands/diff/repeated_keys.h"
#include "commands/diff/sides.h"
#include "commands/diff/versions.h"

namespace lakekey {
namespace diff {
namespace {

Selection SelectRows(const Comparison& comparison, const Sides& sides, const DiffOptions& options) {
  const Both<io::Input>& inputs = sides.inputs;
  if (comparison.columns().reads_files_alike && options.where.empty() &&
      options.source.text.types == options.other.text.types) {
    return SelectChangedRows(comparison, inputs);
  }
  Selection all;
  for (const std::size_t side : kSides) {
    all.rows[side] = apply::SelectRows(comparison.context(), inputs[side], options.where);
    all.repeats[side] = options.where.empty() && ProveUnique(comparison, inputs[side], side)
                            ? RowSet(all.rows[side].size())
                            : FindRepeats(comparison, side, all.rows[side]);
  }
  return all;
}

std::vector<RowId> FirstRows(const RowSet& rows, std::size_t count) {
  std::vector<RowId> first;
  for (RowId row = 0; first.size() < count && (row = rows.Next(row)) < rows.size(); ++row)
    first.push_back(row);
  return first;
}

void AddUpdateExamples(const Comparison& comparison, const Changes& changes, DiffReport& report) {
  const auto& updates = changes.first_updates();
  const std::vector<ColumnPair>& pairs = comparison.columns().pairs;
  const Both<std::vector<RowId>> rows = {
      Map(updates, [](const auto& update) { return update.second.before; }),
      Map(updates, [](const auto& update) { return update.first; })};
  std::map<std::size_t, Both<std::size_t>> places;  // Of each changed column, among the cells.
  for (const auto& [row, update] : updates) {
    for (const std::size_t column : update.columns) places[column];
  }
  Both<std::map<RowId, std::vector<Cell>>> cells;
  for (const std::size_t side : kSides) {
    std::vector<keys::Term> terms = comparison.columns().KeyTerms(side);
    for (auto& [column, place] : places) {
      place[side] = terms.size();
      if (!pairs[column].terms[side].text.empty()) terms.push_back(pairs[column].terms[side]);
    }
    cells[side] =
        apply::ReadCells({comparison.context(), comparison.source(side), terms}, rows[side]);
  }
  for (const auto& [row, update] : updates) {
    const std::vector<Cell>& before = cells[kBefore].at(update.before);
    const std::vector<Cell>& after = cells[kAfter].at(row);
    DiffExample& example = report.examples.emplace_back(
        DiffExample{"updated", {after.begin(), after.begin() + std::ssize(report.key)}, 1, 1});
    for (const std::size_t column : update.columns) {
      const bool is_added = pairs[column].terms[kBefore].text.empty();
      example.changes.push_back({pairs[column].name,
                                 is_added ? Cell{.json = "null"} : before[places[column][kBefore]],
                                 after[places[column][kAfter]]});
    }
  }
}

void AddExamples(const Comparison& comparison, const Changes& changes, const RepeatedKeys& repeated,
                 std::size_t count, DiffReport& report) {
  const Both<std::vector<RowId>> lone = {FirstRows(changes.deleted, count),
                                         FirstRows(changes.inserted, count)};
  Both<std::map<RowId, std::vector<Cell>>> cells;
  for (const std::size_t side : kSides) {
    std::vector<RowId> rows = lone[side];
    for (const RepeatedKey& key : repeated.first) {
      if (key.side == side) rows.push_back(key.row);
    }
    if (!rows.empty()) cells[side] = apply::ReadCells(comparison.key(side), rows);
  }
  for (const RowId row : lone[kAfter])
    report.examples.push_back({"inserted", cells[kAfter][row], 0, 1});
  if (!changes.first_updates().empty()) AddUpdateExamples(comparison, changes, report);
  for (const RowId row : lone[kBefore])
    report.examples.push_back({"deleted", cells[kBefore][row], 1, 0});
  for (const auto& [side, row, rows] : repeated.first)
    report.examples.push_back({"repeated", cells[side][row], rows[kBefore], rows[kAfter]});
}

void WarnOfRepeats(const Comparison& comparison, const Sides& sides, const RepeatedKeys& repeated) {
  for (const std::size_t side : kSides) {
    if (repeated.counts[side] == 0) continue;
    const io::Input& input = sides.inputs[side];
    comparison.context().Warn(
        Str("{}{} has {} in more than one row", input.rows->name(),
            sides.are_versions ? Str(" at version {}", input.snapshot->version().number()) : "",
            Counted(repeated.counts[side], "key")));
  }
}

void Compare(const Context& context, const Sides& sides, const DiffOptions& options, io::Sink* sink,
             DiffReport& report) {
  const Both<io::Input>& inputs = sides.inputs;
  const Columns columns = PairColumns(context, inputs, sides.are_versions, options, report);
  const Comparison comparison(context, inputs, columns);
  Selection chosen = SelectRows(comparison, sides, options);
  report.rows_before = chosen.shared + chosen.rows[kBefore].Count();
  report.rows_after = chosen.shared + chosen.rows[kAfter].Count();
  const RepeatedKeys repeated =
      CompareRepeatedKeys(comparison, std::move(chosen.repeats), chosen.rows, options.examples);
  WarnOfRepeats(comparison, sides, repeated);
  const std::int64_t single_keys = chosen.shared + chosen.rows[kAfter].Count();
  Changes changes({inputs[kBefore].rows->size(), inputs[kAfter].rows->size()}, columns.pairs.size(),
                  options.examples);
  JoinRows(comparison, std::move(chosen.rows), changes);

  const std::int64_t inserted = changes.inserted.Count();
  const std::int64_t updated = changes.updated.Count();
  report.inserted = inserted + repeated.inserted;
  report.updated = updated + repeated.updated;
  report.deleted = changes.deleted.Count() + repeated.deleted;
  report.unchanged = single_keys - inserted - updated + repeated.unchanged;
  report.repeated_keys =
      repeated.inserted + repeated.updated + repeated.deleted + repeated.unchanged;
  report.matches = report.inserted + report.updated + report.deleted == 0 &&
                   report.added_columns.empty() && report.dropped_columns.empty();
  for (std::size_t i = 0; i < columns.pairs.size(); ++i) {
    if (const std::int64_t count = changes.column_counts()[i]; count > 0)
      report.columns.emplace_back(columns.pairs[i].name, count);
  }
  AddExamples(comparison, changes, repeated, options.examples, report);
  if (sink == nullptr) return;

  changes.inserted.AddAll(repeated.inserted_rows);
  changes.updated.AddAll(repeated.updated_rows);
  changes.deleted.AddAll(repeated.deleted_rows);
  const Message command = WriteChanges(comparison, inputs, changes, options, *sink, report);
  if (!options.where.empty() && report.deleted > 0) {
    context.Warn(
        Msg("a key that counts as deleted may only have left `--where`, so do not apply these "
            "changes; compare without it"));
  } else if (report.repeated_keys == 0) {
    report.command = context.Spell(command);
  } else if (options.output->stream == nullptr) {
    context.Warn(Msg("a merge cannot apply changes while a key repeats; see `lakekey dedup`"));
  }
}

}  // namespace
}  // namespace diff

DiffReport Diff(const DiffOptions& options) {
  const ReadMeter meter;
  const Context context(options.resources);
  const auto sink =
      options.output && !options.dry_run ? apply::OpenOutput(context, *options.output) : nullptr;
  const diff::Sides sides = diff::OpenSides(context, options);
  const auto& [before, after] = sides.inputs;
  DiffReport report;
  if (before.snapshot) report.from_version = before.snapshot->version().number();
  if (after.snapshot) report.to_version = after.snapshot->version().number();
  if (!before.IsBlank()) {
    diff::Compare(context, sides, options, sink.get(), report);
  } else if (sink) {
    throw Error(ErrorKind::kBadInput, "both sides are empty, so the changes have no columns",
                Msg("leave out `-o`"));
  }
  report.bytes_read = meter.bytes();
  return report;
}

}  // namespace lakekey
