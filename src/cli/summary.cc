#include "cli/summary.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace lakekey::cli {
namespace {

std::size_t Width(const std::string& text) {
  return std::ranges::count_if(Printable(text), [](char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

std::string Columns(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Width(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += "  " + row[i] + std::string(widths[i] - Width(row[i]), ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

bool IsStored(const Output& output) { return output.path != "-" && output.stream == nullptr; }

std::string DescribeWritten(std::int64_t rows, const Output& output, std::int64_t bytes,
                            std::optional<std::int64_t> version) {
  return Str("Wrote {} to {} ({}{}).\n", Counted(rows, "row"), output.path, ByteSize(bytes),
             version ? Str(", version {}", *version) : "");
}

std::string WhereNote(const std::string& where) {
  return where.empty() ? "" : Str("The key was judged only among the rows where {}.\n", where);
}

std::string DescribeSkip(const std::string& table, const JobStep& step) {
  return Str("{} already has step {} of {}, so nothing was done.\n", table, step.version, step.app);
}

std::string DescribeCommit(const MergeReport& report) {
  std::string text;
  if (!report.added_columns.empty()) text += Str("New columns: {}.\n", Join(report.added_columns));
  if (!report.changed_columns.empty())
    text += Str("Columns with a new type: {}.\n", Join(report.changed_columns));
  if (report.ties_by_position > 0) {
    text += Str("Position in the input decided the winner of {}.\n",
                Counted(report.ties_by_position, "key"));
  }
  if (report.dry_run) {
    if (report.created) text += "It would create the table.\n";
    return text + Str("It would rewrite {} of data files.\nDry run: nothing was written.\n",
                      ByteSize(report.bytes_to_rewrite));
  }
  if (!report.committed) return text + "Nothing changed, so nothing was committed.\n";
  return text + Str("Committed version {} ({}).\n", report.version.value_or(0),
                    ByteSize(report.bytes_written));
}

std::string DescribeChanges(const MergeReport& report) {
  std::vector<std::string> counts;
  for (const auto& [count, word] : {std::pair{report.inserted, "inserted"},
                                    {report.updated, "updated"},
                                    {report.deleted, "deleted"},
                                    {report.unchanged, "unchanged"},
                                    {report.stale, "stale"},
                                    {report.duplicates, "superseded in the source"},
                                    {report.rejected, "rejected"}}) {
    if (count > 0) counts.push_back(Str("{} {}", Grouped(count), word));
  }
  return counts.empty() ? "no change" : Join(counts);
}

}  // namespace lakekey::cli
