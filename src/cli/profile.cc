#include "lakekey/profile.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/summary.h"

namespace lakekey::cli {
namespace {

// As many columns side by side as fit a wide terminal, and the others below.
std::string StatisticsTables(const ProfileReport& report) {
  constexpr std::size_t kLineWidth = 120;
  Lines labels = {{""}, {"type"}};
  std::size_t label_width = 0;
  for (const std::string& name : report.statistics) {
    labels.push_back({name});
    label_width = std::max(label_width, name.size() + 2);
  }
  std::string text;
  auto rows = labels;
  std::size_t used = label_width;
  for (const ColumnProfile& column : report.columns) {
    std::vector<std::string> cells = {Describe(Cell{column.name}), column.type};
    for (const Cell& cell : column.values) cells.push_back(cell.text ? Describe(cell) : "-");
    const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size() + 2;
    if (used > label_width && used + width > kLineWidth) {
      text += Columns(std::exchange(rows, labels)) + "\n";
      used = label_width;
    }
    for (std::size_t i = 0; i < cells.size(); ++i) rows[i].push_back(cells[i]);
    used += width;
  }
  return text + Columns(rows);
}

std::string DescribeUniqueness(const KeyProfile& key) {
  if (key.Holds()) return "unique";
  if (key.IsUnique()) return Str("unique but for {}", Counted(key.identical_rows, "identical row"));
  std::vector<std::string> faults;
  if (key.identical_rows > 0) faults.push_back(Counted(key.identical_rows, "identical row"));
  if (key.conflicting_rows > 0) {
    faults.push_back(Str("{} in {}", Counted(key.conflicting_rows, "conflicting row"),
                         Counted(key.conflicting_keys, "key")));
  }
  if (key.null_key_rows > 0) faults.push_back(Counted(key.null_key_rows, "row") + " with a NULL");
  // Rounded down, so that 100% is never said of a key that repeats.
  return Str("{:g}% unique: {}", std::floor((key.uniqueness * 1000) + 1e-9) / 10, Join(faults));
}

Message ProfileSummary(const ProfileOptions& options, const ProfileReport& report) {
  Message text = Str("{}{} has {} and {}.\n", options.source.path,
                     report.version ? Str(" at version {}", *report.version) : "",
                     Counted(report.rows, "row"), Counted(std::ssize(report.columns), "column"));
  if (!options.output && !report.statistics.empty() && !report.columns.empty()) {
    text += StatisticsTables(report);
  }
  if (!report.identical_rows || report.rows == 0) return text + WhereNote(options.where);
  text += Str("Identical copies of rows{}: {}.\n",
              options.columns.empty() ? "" : ", in these columns", Grouped(*report.identical_rows));
  if (report.key)
    text += Str("Key ({}) is {}.\n", Join(report.key->columns), DescribeUniqueness(*report.key));
  const Lines rows = Map(report.candidate_keys, [](const KeyProfile& key) {
    return std::vector{Join(key.columns), DescribeUniqueness(key)};
  });
  if (!rows.empty()) {
    text += "Candidate keys:\n" + Columns(rows);
  } else if (options.search.candidates > 0) {
    text += Str("No candidate key of up to {} was found.\n",
                Counted(static_cast<std::int64_t>(options.search.max_columns), "column"));
  }
  if (!report.search_complete)
    text += Msg("Not every combination was tried; `--columns` narrows the search.\n");
  return text + WhereNote(options.where);
}

int RunProfile(ProfileOptions& options, Reporter& reporter) {
  if (options.output) reporter.MakeWayFor(*options.output);
  const ProfileReport report = Profile(options);
  reporter.Report(ToJson(report), ProfileSummary(options, report));
  return kExitOk;
}

}  // namespace

void AddProfile(Commands& commands) {
  commands.push_back({.name = "profile",
                      .summary = "Describe columns, count duplicates, find candidate keys",
                      .examples = R"(  lakekey profile orders.parquet
  lakekey profile lake/orders --stats count,min,75% --no-keys
  lakekey profile 'drops/*.csv' --stats none --key order_id
  lakekey profile orders/ --approx --rsd 1%)",
                      .prepare = Prepare<ProfileOptions>(RunProfile),
                      .report = "ProfileReport"});
}

}  // namespace lakekey::cli
