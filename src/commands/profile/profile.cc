#include "commands/profile/profile.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>

#include "apply/check.h"
#include "apply/rows.h"
#include "base/text.h"
#include "commands/profile/column.h"
#include "commands/profile/key_finder.h"
#include "index/declarations.h"
#include "types/memory_source.h"
#include "types/text/strings.h"

namespace lakekey {
namespace {

void AddOnce(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

std::vector<std::string> ChosenColumns(const types::RowSource& source,
                                       const std::vector<std::string>& asked) {
  const std::vector<std::string>& names = source.column_names();
  if (asked.empty()) return names;
  std::vector<std::string> chosen;
  for (const std::string& name : asked) {
    const std::string plain = FindName(names, name) ? name : Unquote(name);
    AddOnce(chosen, names[RequireName(names, plain, source.name())]);
  }
  return chosen;
}

// The table's declared key, or empty unless all of its columns are among `columns`.
std::vector<std::string> DeclaredKeyAmong(const io::Input& input,
                                          const std::vector<std::string>& columns) {
  if (!input.snapshot) return {};
  const auto key = index::ReadDeclarations(*input.snapshot->definition(), true).key;
  return key && HasNames(columns, key->columns) ? key->columns : std::vector<std::string>();
}

void WriteSummary(const Context& context, const ProfileReport& report, io::Sink& sink) {
  const auto rows = std::ssize(report.statistics);
  std::vector<std::string> names = {"summary"};
  types::StringsBuilder labels(rows, rows);
  for (const std::string& statistic : report.statistics) labels.Append(statistic);
  std::vector<ArrayPtr> columns = {labels.Finish()};
  for (const ColumnProfile& column : report.columns) {
    types::StringsBuilder cells(rows, rows);
    for (const Cell& cell : column.values)
      cell.text ? cells.Append(*cell.text) : cells.AppendNull();
    columns.push_back(cells.Finish());
    names.push_back(column.name);
  }
  while (FindName(std::span(names).subspan(1), names.front())) names.front().insert(0, "_");
  arrow::FieldVector fields;
  for (const std::string& name : names) fields.push_back(arrow::field(name, arrow::utf8()));
  const SchemaPtr schema = arrow::schema(fields);
  const auto table =
      types::OpenBatches("the profile", schema, {arrow::RecordBatch::Make(schema, rows, columns)});
  const keys::Projection all(context, *table, keys::AllColumns(*table));
  const RowSet live = table->LiveRows();
  sink.Stage(apply::MakeFeed(all, live));
  sink.Publish();
}

}  // namespace

ProfileReport profile::ProfileInput(const Context& context, const ProfileOptions& options,
                                    const io::Input& input) {
  const Statistics statistics = ParseStatistics(options);
  RequireValid(options.search);
  ProfileReport report;
  for (const Statistic& statistic : statistics.list) report.statistics.push_back(statistic.name);
  if (input.snapshot) report.version = input.snapshot->version().number();
  if (input.IsBlank()) return report;

  const types::RowSource& source = *input.rows;
  const std::vector<std::string> columns = ChosenColumns(source, options.columns);
  const RowSet rows = apply::SelectRows(context, input, options.where);
  report.rows = rows.Count();
  if (options.search.candidates > 0 || !options.key.empty()) {
    const std::vector<std::string> key =
        options.key.empty() ? DeclaredKeyAmong(input, columns) : options.key;
    // Compare the key's own columns too, so that identical rows always share a key.
    std::vector<std::string> compared = columns;
    const keys::Projection known(context, source, keys::Terms(key, types::View::kWritten));
    for (const std::string& name : keys::ColumnsUsed(context, source, key)) AddOnce(compared, name);
    const KeyFinder finder(context, source, rows, compared);
    report.identical_rows = finder.identical_rows();
    if (!key.empty()) report.key = finder.Measure(key);
    CandidateKeys found = finder.Search(options.search);
    report.candidate_keys = std::move(found.keys);
    report.search_complete = found.complete;
  }
  report.columns = ProfileColumns(context, input, rows, columns, statistics);
  return report;
}

ProfileReport Profile(const ProfileOptions& options) {
  const Context context(options.resources);
  // Report bad options before a large source is read.
  profile::ParseStatistics(options);
  profile::RequireValid(options.search);
  const auto sink = options.output ? apply::OpenOutput(context, *options.output) : nullptr;
  ProfileReport report =
      profile::ProfileInput(context, options, io::OpenInput(context, options.source));
  if (sink) WriteSummary(context, report, *sink);
  return report;
}

}  // namespace lakekey
