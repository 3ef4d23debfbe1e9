#include "lakekey/dedup.h"

#include <algorithm>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/summary.h"

namespace lakekey::cli {
namespace {

// The key, the order, and then the first few columns in which the rows of a key differ.
std::vector<std::size_t> ColumnsToShow(const DedupReport& report) {
  constexpr std::size_t kMaxOthers = 4;
  std::vector<std::size_t> shown;
  for (const auto* names : {&report.key, &report.order_columns}) {
    for (const std::string& name : *names) {
      const auto column = FindName(report.columns, name);
      if (column && !Contains(shown, *column)) shown.push_back(*column);
    }
  }
  const std::size_t max_shown = shown.size() + (report.key.empty() ? 2 * kMaxOthers : kMaxOthers);
  for (std::size_t column = 0; column < report.columns.size() && shown.size() < max_shown;
       ++column) {
    const auto differs = [&](const DedupExample& example) {
      return std::ranges::any_of(example.shown, [&](const ExampleRow& row) {
        return row.values[column].text != example.shown.front().values[column].text;
      });
    };
    if (!Contains(shown, column) &&
        (report.key.empty() || std::ranges::any_of(report.examples, differs))) {
      shown.push_back(column);
    }
  }
  return shown;
}

std::string ExampleTable(const DedupReport& report) {
  if (report.examples.empty()) return "";
  const std::vector<std::size_t> columns = ColumnsToShow(report);
  Lines rows = {{""}};
  for (const std::size_t column : columns) rows.front().push_back(report.columns[column]);
  rows.front().emplace_back("found at");
  for (const DedupExample& example : report.examples) {
    for (const ExampleRow& item : example.shown) {
      rows.push_back({item.kept ? "keep" : "drop"});
      for (const std::size_t column : columns) rows.back().push_back(Describe(item.values[column]));
      rows.back().push_back(Describe(std::vector{item.place}));
    }
    if (example.rows > std::ssize(example.shown)) rows.push_back({"..."});
  }
  return Columns(rows);
}

Message Outcome(const DedupOptions& options, const DedupReport& report) {
  if (report.dry_run) {
    return ExampleTable(report) +
           (options.in_place && report.removed > 0
                ? Str("It would rewrite {} of data files.\n", ByteSize(report.bytes_to_rewrite))
                : "") +
           "Dry run: nothing was written.\n";
  }
  std::string text;
  if (options.output && IsStored(*options.output)) {
    text = Str("Wrote {} ({}{}).\n", options.output->path, ByteSize(report.bytes_written),
               report.version ? Str(", version {}", *report.version) : "");
  }
  if (options.quarantine && report.removed > 0) {
    text += Str("The removed rows are in {}.\n", options.quarantine->path);
  }
  if (options.map && IsStored(*options.map) && report.removed > 0) {
    text += Str("The losers and their winners are in {}.\n", options.map->path);
  }
  if (!options.in_place) return text;
  if (!report.undo_version) return text + "The table is clean, so nothing was committed.\n";
  // A restore would bring the losers back without their children.
  if (report.repointed > 0) {
    return text + Str("Committed version {} ({}).\n", report.version.value_or(0),
                      ByteSize(report.bytes_written));
  }
  return text +
         Msg("Committed version {} ({}). To undo: `lakekey table restore {} --version {}`{}\n",
             report.version.value_or(0), ByteSize(report.bytes_written), options.source.path,
             *report.undo_version,
             options.resources.allow_spark_writers ? Msg(" `--allow-spark-writers`") : "");
}

Message DedupSummary(const DedupOptions& options, const DedupReport& report) {
  std::string text = Str("{} {} of {} by {}, {} {}.\n", report.dry_run ? "Would remove" : "Removed",
                         Grouped(report.removed), Counted(report.rows_in, "row"),
                         report.key.empty() ? "whole row" : Str("key ({})", Join(report.key)),
                         report.dry_run ? "leaving" : "which leaves", Grouped(report.rows_out));
  if (report.ties_by_position > 0) {
    text += Str("Position in the input decided the winner of {}.\n",
                Counted(report.ties_by_position, "key"));
  }
  text += DescribeChildren(report.dry_run ? "It would repoint" : "Repointed", report.children);
  return text + WhereNote(options.where) + Outcome(options, report);
}

int RunDedup(DedupOptions& options, Reporter& reporter) {
  for (const auto& out : {options.output, options.quarantine, options.map}) {
    if (out && !options.dry_run) reporter.MakeWayFor(*out);
  }
  const DedupReport report = Dedup(options);
  reporter.Report(ToJson(report), DedupSummary(options, report));
  return kExitOk;
}

}  // namespace

void AddDedup(Commands& commands) {
  commands.push_back(
      {.name = "dedup",
       .summary = "Leave one row for each key, by a stated rule",
       .examples = R"(  lakekey dedup orders.csv --key order_id --latest updated_at --dry-run
  lakekey dedup orders/ --key order_id --latest updated_at,ingest_id -o clean.parquet
  lakekey dedup 'in/*.csv' --key email --prefer _file=crm.csv,shop.csv -o people.csv
  lakekey dedup events.jsonl.gz -o - --format jsonl
  lakekey dedup lake/orders --key order_id --latest updated_at --in-place --quarantine lake/removed
  lakekey dedup lake/customers --key 'lower(email)' --latest updated_at --in-place --repoint --map merged.csv)",
       .prepare = Prepare<DedupOptions>(RunDedup),
       .report = "DedupReport"});
}

}  // namespace lakekey::cli
