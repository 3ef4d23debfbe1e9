#include "apply/unique_keys.h"

#include <algorithm>

#include "apply/examples.h"
#include "base/error.h"
#include "base/text.h"
#include "index/hints.h"

namespace lakekey::apply {
namespace {

void AddFindings(const keys::Projection& parts, UniqueKeyReport item,
                 std::span<const keys::KeyRows> worst, CheckReport& report) {
  item.examples = MakeExamples(parts, worst);
  report.holds &= item.duplicate_keys == 0;
  report.unique_keys.push_back(std::move(item));
}

}  // namespace

void AddUniqueKey(const Context& context, const table::SnapshotPtr& table, const UniqueKey& key,
                  const index::ProveOptions& options, CheckReport& report) {
  auto index = index::KeyIndex::OfUniqueKey(context, table, key);
  const index::KeyFindings found = index::ProveKey(context, index, options);
  report.rows_scanned += index.rows_scanned();
  if (found.repeated_keys > 0) {
    AddFindings({context, index.table(), keys::Terms(key.columns)},
                {key, found.repeated_keys, found.surplus_rows}, found.worst, report);
    return;
  }
  report.unique_keys.push_back({key});
  if (options.remember && !options.full) index.Update();
}

void AddUniqueKey(const Context& context, const types::RowSource& source, const RowSet& rows,
                  const UniqueKey& key, std::size_t examples, CheckReport& report) {
  const keys::DedupSpec spec{.key = keys::Terms(key.columns, types::View::kWritten),
                             .group_nulls = false,
                             .examples = examples,
                             .only_counts = true};
  const keys::Duplicates found = keys::FindDuplicates(
      context, source,
      key.where.empty() ? rows.Copy() : keys::RowsWhere(context, source, rows, key.where), spec);
  AddFindings({context, source, spec.key}, {key, found.repeated_keys, found.surplus_rows},
              found.worst, report);
}

const UniqueKeyReport* BrokenUniqueKey(const CheckReport& report) {
  if (report.duplicate_keys > 0 || (report.null_key_rows > 0 && !report.allow_null)) return nullptr;
  const auto found = std::ranges::find_if(
      report.unique_keys, [](const UniqueKeyReport& item) { return item.duplicate_keys > 0; });
  return found == report.unique_keys.end() ? nullptr : &*found;
}

// Rows that share an email are mostly different people, so no command that removes one is offered.
Message RepairHintFor(const table::Definition& table, const UniqueKey& key) {
  return Msg("change or remove those rows, all in one batch; to compare them: {}",
             index::PreviewCommand({.source = {.path = table.path()},
                                    .columns = table.column_names(),
                                    .key = {key.columns, true},
                                    .where = key.where}));
}

}  // namespace lakekey::apply
