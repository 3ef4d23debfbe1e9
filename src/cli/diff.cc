#include "lakekey/diff.h"

#include "apply/examples.h"
#include "base/error.h"
#include "base/ranges.h"
#include "cli/commands.h"
#include "cli/summary.h"

namespace lakekey::cli {
namespace {

std::string DescribeColumnChanges(const DiffReport& report) {
  std::string text;
  const auto add = [&](const char* what, const std::vector<std::string>& items) {
    if (!items.empty()) text += Str("{}: {}.\n", what, Join(items));
  };
  add("Added columns", report.added_columns);
  add("Dropped columns", report.dropped_columns);
  add("Renamed columns", Map(report.renamed_columns, [](const ColumnChange& change) {
        return Str("{} to {}", change.before, change.after);
      }));
  add("Columns with a new type", Map(report.retyped_columns, [](const ColumnChange& change) {
        return Str("{} from {} to {}", change.column, change.before, change.after);
      }));
  add("Changed values", Map(report.columns, [](const auto& column) {
        return Str("{} in {}", column.first, Counted(column.second, "key"));
      }));
  return text;
}

std::string DescribeDiffExamples(const DiffReport& report) {
  if (report.examples.empty()) return "";
  Lines lines = {{"", "key", "column", "before", "after"}};
  for (const DiffExample& example : report.examples) {
    std::vector<std::string> line = {example.kind, apply::DescribeKey(report.key, example.key)};
    if (example.kind == "repeated") {
      line.insert(line.end(),
                  {"", Counted(example.rows_before, "row"), Counted(example.rows_after, "row")});
    }
    if (example.changes.empty()) lines.push_back(line);
    for (const auto& [column, before, after] : example.changes) {
      lines.push_back({line[0], line[1], column, Describe(before), Describe(after)});
      line = {"", ""};
    }
  }
  return Columns(lines);
}

int RunDiff(DiffOptions& options, Reporter& reporter) {
  if (options.output) reporter.MakeWayFor(*options.output);
  const DiffReport report = Diff(options);
  const bool are_versions = options.other.path.empty();
  const std::string sides = are_versions
                                ? Str("Versions {} and {} of {}", report.from_version.value_or(0),
                                      report.to_version.value_or(0), options.source.path)
                                : Str("{} and {}", options.source.path, options.other.path);
  std::string summary =
      report.matches
          ? Str("{} match, in {}.\n", sides, Counted(report.unchanged, "key"))
          : Str("{} differ by key ({}): {} inserted, {} updated, {} deleted, {} unchanged.\n",
                sides, Join(report.key), Grouped(report.inserted), Grouped(report.updated),
                Grouped(report.deleted), Grouped(report.unchanged));
  summary += DescribeColumnChanges(report) + DescribeDiffExamples(report);
  if (options.output && !options.dry_run && IsStored(*options.output)) {
    summary +=
        DescribeWritten(report.rows_written, *options.output, report.bytes_written, std::nullopt);
    if (!report.command.empty()) summary += Str("To apply them: {}\n", report.command);
  }
  reporter.Report(ToJson(report), summary);
  return report.matches ? kExitOk : kExitViolation;
}

}  // namespace

void AddDiff(Commands& commands) {
  commands.push_back({.name = "diff",
                      .summary = "Compare two sources, or two versions of a table, by key",
                      .examples = R"(  lakekey diff yesterday.csv today.csv --key order_id
  lakekey diff lake/orders --from 12
  lakekey diff lake/orders export.parquet --ignore loaded_at --tolerance 0.005
  lakekey diff lake/orders rebuilt/orders -o changes.parquet)",
                      .prepare = Prepare<DiffOptions>(RunDiff),
                      .report = "DiffReport"});
}

}  // namespace lakekey::cli
