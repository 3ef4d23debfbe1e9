#include "cli/summary.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace lakekey::cli {
namespace {

std::size_t Width(const std::string& text) {
  return std::ranges::count_if(Printable(text), [](char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

std::string Columns(const Lines& rows) {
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

std::string DescribeChildren(const std::string& verb, const std::vector<ChildReport>& children) {
  std::string text;
  for (const ChildReport& child : children) {
    text += Str("{} {} of {}{}.\n", verb, Counted(child.rows, "row"), child.table,
                child.version ? Str(", in its version {}", *child.version) : "");
  }
  return text;
}

std::string DescribeSkip(const std::string& table, const JobStep& step) {
  return Str("{} already has step {} of {}, so nothing was done.\n", table, step.version, step.app);
}

std::string WhereNote(const std::string& where) {
  return where.empty() ? "" : Str("The key was judged only among the rows where {}.\n", where);
}

}  // namespace lakekey::cli
