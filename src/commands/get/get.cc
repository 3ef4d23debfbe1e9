#include "lakekey/get.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "apply/check.h"
#include "apply/examples.h"
#include "apply/given_keys.h"
#include "apply/ordered_rows.h"
#include "apply/rows.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/read_meter.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "index/declarations.h"
#include "types/batch.h"
#include "types/input_order.h"

namespace lakekey {
namespace {

// More rows are not held in memory to be put in order.
constexpr std::size_t kMaxOrderedRows = 10'000;

struct KeyMatch {
  RowId stored = 0;
  RowId sought = 0;
};

BatchPtr ReadInOrderOfKeys(const keys::Projection& columns, std::vector<KeyMatch> matches,
                           bool has_repeats) {
  std::ranges::sort(matches, {}, &KeyMatch::stored);
  const BatchPtr rows = columns.Take(Map(matches, &KeyMatch::stored));
  const types::InputOrder* input = has_repeats ? columns.source().input_order() : nullptr;
  std::vector<std::int32_t> order(matches.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::int32_t i) {
    const auto [stored, sought] = matches[i];
    return std::pair(sought, input != nullptr ? input->Rank(stored) : stored);
  });
  return std::ranges::is_sorted(order) ? rows : types::TakeRows(rows, order);
}

std::vector<std::vector<Cell>> FirstMissingKeys(const apply::GivenKeys& given,
                                                const RowSet& missing) {
  constexpr std::size_t kShown = 5;
  std::vector<RowId> rows;
  for (RowId row = missing.Next(0); row < missing.size() && rows.size() < kShown;
       row = missing.Next(row + 1)) {
    rows.push_back(row);
  }
  std::vector<std::vector<Cell>> shown;
  if (rows.empty()) return shown;
  const auto spelled = [](const std::vector<Cell>& key) { return Map(key, &Cell::json); };
  for (const auto& [row, key] : apply::ReadCells(given.values(), rows)) {
    if (!Contains(shown, spelled(key), spelled)) shown.push_back(key);
  }
  return shown;
}

void WarnOfFalseKey(const Context& context, const table::Definition& table,
                    const GetReport& report) {
  if (!index::IsDeclared(table, index::ReadDeclarations(table, true), report.key)) return;
  context.Warn(Msg("the key ({}) is not unique, so there are {} for {}; see `lakekey check {}`",
                   Join(report.key), Counted(report.rows, "row"), Counted(report.found, "key"),
                   table.path()));
}

}  // namespace

GetReport Get(const GetOptions& options) {
  const ReadMeter meter;
  const Context context(options.resources);
  const auto sink = apply::OpenOutput(context, options.output);
  const table::SnapshotPtr snapshot = catalog::OpenTable(context, options.table, options.version);
  const apply::GivenKeys given(context, *snapshot, options.keys);
  GetReport report{.key = given.key().parts, .version = snapshot->version().number()};
  std::vector<KeyMatch> matches;
  const index::FoundKeys found = given.Find(snapshot, [&](RowId stored, RowId sought) {
    if (std::cmp_less(report.rows++, kMaxOrderedRows)) matches.push_back({stored, sought});
  });
  report.found = found.found_keys;
  report.missing = found.missing_keys;
  report.missing_keys = FirstMissingKeys(given, found.missing);
  if (report.rows > report.found) WarnOfFalseKey(context, *snapshot->definition(), report);

  const bool is_few = report.rows == std::ssize(matches);
  const io::Input input =
      io::OpenInput(context, snapshot, is_few ? table::Parts::kFiles : table::Parts::kRowGroups);
  std::vector<keys::Term> terms = apply::OutputColumns(input, *sink);
  if (!options.columns.empty()) {
    terms = keys::Terms(options.columns);
    for (keys::Term& term : terms) term.type = sink->TypeOf(Unquote(term.text));
  }
  const keys::Projection columns(context, *input.rows, terms);
  const std::vector<std::string> names = columns.names();
  for (const std::string& name : options.columns.empty() ? std::vector<std::string>() : names) {
    if (std::ranges::count(names, name) > 1)
      throw Error(ErrorKind::kUsage, Msg("`--columns` has {} twice", name), "name each once");
  }
  if (is_few) {
    std::vector<BatchPtr> rows;
    if (report.rows > 0)
      rows = {ReadInOrderOfKeys(columns, std::move(matches), report.rows > report.found)};
    sink->Stage(io::FeedOf(columns.schema(), std::move(rows)));
  } else {
    sink->Stage(apply::MakeOrderedFeed(columns, found.stored));
  }
  report.bytes_written = sink->Publish().bytes;
  report.bytes_read = meter.bytes();
  return report;
}

}  // namespace lakekey
