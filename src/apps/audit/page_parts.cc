#include "apps/audit/page_parts.h"

#include <algorithm>

#include "apps/audit/wording.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"

namespace lakekey::audit {
namespace {

using Lines = std::vector<std::vector<std::string>>;

std::string ShowValue(const AuditValue& value) {
  if (!value || value->empty()) return value ? "<i>empty</i>" : "<i>NULL</i>";
  return Str("<bdi>{}</bdi>", Escaped(*value));
}

std::string ShowShare(std::int64_t part, std::int64_t whole) {
  return Str(R"({} <span class="bar"><span style="width:{:.0f}%"></span></span>)", Grouped(part),
             100 * Ratio(part, whole));
}

// A table that scrolls sideways, also by keyboard. The caption is text; the rest is HTML, and a
// heading that starts with '#' has numbers under it.
std::string Grid(std::string_view caption, const std::vector<std::string>& headings,
                 const Lines& rows) {
  if (rows.empty()) return "";
  const auto kind = [&](std::size_t i) {
    return headings[i].starts_with('#') ? R"( class="n")" : "";
  };
  std::string html = Str(R"(<div class="scroll" tabindex="0" role="group" aria-label="{0}">)"
                         "<table><caption>{0}</caption><thead><tr>",
                         Escaped(caption));
  for (std::size_t i = 0; i < headings.size(); ++i) {
    html += Str("<th{}>{}</th>", kind(i), headings[i].substr(headings[i].starts_with('#') ? 1 : 0));
  }
  html += "</tr></thead><tbody>";
  for (const std::vector<std::string>& row : rows) {
    html += "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) html += Str("<td{}>{}</td>", kind(i), row[i]);
    html += "</tr>";
  }
  return html + "</tbody></table></div>";
}

std::string ShowConflict(const AuditTable& table, const AuditKey& key,
                         const AuditConflict& conflict) {
  constexpr std::size_t kMaxEqualColumns = 3;
  std::vector<std::string> headings = {"Column"};
  while (headings.size() <= conflict.rows.size())
    headings.push_back(Str("Row {}", headings.size()));
  Lines differing;
  Lines equal;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const std::string& name = table.columns[i].name;
    if (Contains(key.columns, name)) continue;
    const bool differs = Contains(conflict.differing_columns, name);
    std::vector<std::string>& line = (differs ? differing : equal).emplace_back(1, Escaped(name));
    for (const std::vector<AuditValue>& row : conflict.rows) {
      line.push_back(differs ? Str("<mark>{}</mark>", ShowValue(row.at(i))) : ShowValue(row.at(i)));
    }
  }
  const std::size_t shown = std::min(equal.size(), kMaxEqualColumns);
  differing.insert(differing.end(), equal.begin(), equal.begin() + shown);
  std::string caption = Str("{} has {} versions", DescribeValues(key.columns, conflict.key),
                            Grouped(conflict.versions));
  if (shown < equal.size()) {
    caption += Str(", equal in {}", Counted(std::ssize(equal) - shown, "further column"));
  }
  return Grid(caption, headings, differing);
}

}  // namespace

std::string ShowConflicts(const AuditTable& table, const AuditKey& key) {
  std::string others;
  for (const AuditConflict& conflict : std::span(key.conflicts).subspan(1)) {
    others += ShowConflict(table, key, conflict);
  }
  if (!others.empty()) {
    others = Str(R"(<details class="others"><summary>{}</summary>{}</details>)",
                 Counted(std::ssize(key.conflicts) - 1, "more key"), others);
  }
  return ShowConflict(table, key, key.conflicts.front()) + others;
}

std::string ShowVersions(const AuditKey& key) {
  if (key.versions.empty()) return "";
  const std::int64_t most =
      std::ranges::max(key.versions, {}, &AuditVersion::surplus_rows).surplus_rows;
  std::string html =
      R"(<figure class="versions"><figcaption>Surplus rows by table version</figcaption>)"
      R"(<ol tabindex="0" aria-label="Surplus rows by table version">)";
  for (const AuditVersion& version : key.versions) {
    const bool rose = Contains(key.brought_by, version.version, &AuditCommit::version);
    html += Str(
        R"(<li{} title="Version {}: {} among {}"><b>{}</b><span style="height:{:.0f}px"></span>v{}</li>)",
        rose ? R"( class="rose")" : "", version.version,
        Counted(version.surplus_rows, "surplus row"), Counted(version.rows, "row"),
        Grouped(version.surplus_rows), 2 + (64 * Ratio(version.surplus_rows, most)),
        version.version);
  }
  html += "</ol>";
  for (const AuditCommit& commit : key.brought_by) {
    html +=
        Str("<p>{} added {}.</p>", Escaped(DescribeCommit(commit)), Grouped(commit.surplus_rows));
  }
  return html + "</figure>";
}

std::string ShowColumns(const AuditTable& table, bool samples) {
  std::vector<std::string> headings = {"Column", "Type", "#NULL", "#Distinct, about"};
  if (samples) headings.insert(headings.end(), {"Least", "Greatest"});
  Lines lines;
  for (const AuditColumn& column : table.columns) {
    lines.push_back({Escaped(column.name), Escaped(column.type),
                     ShowShare(column.nulls, table.rows), ShowShare(column.distinct, table.rows)});
    if (!samples) continue;
    for (const AuditValue& value : {column.min, column.max})
      lines.back().push_back(value ? ShowValue(value) : "");
  }
  return Grid("Columns", headings, lines);
}

std::string ShowExamples(std::string_view caption, const std::vector<std::string>& names,
                         const std::vector<AuditExample>& examples) {
  std::vector<std::string> headings = Map(names, ShowValue);
  headings.emplace_back("#Rows");
  Lines lines;
  for (const AuditExample& example : examples) {
    lines.emplace_back(Map(example.key, ShowValue)).push_back(Grouped(example.rows));
  }
  return Grid(caption, headings, lines);
}

std::string ShowSums(const AuditSide& side) {
  std::vector<std::string> headings = {"Sum of", "#Factor"};
  Lines lines;
  for (const AuditSum& sum : side.sums) {
    lines.push_back({Escaped(sum.column), sum.factor ? "×" + Times(*sum.factor) : ""});
    if (sum.total)
      lines.back().insert(lines.back().end(), {Amount(*sum.total), Amount(*sum.joined_total)});
  }
  if (!lines.empty() && side.sums[0].total)
    headings.insert(headings.end(), {"#Without the join", "#With it"});
  return Grid(Str("Sums over the matched rows of {}", side.table), headings, lines);
}

}  // namespace lakekey::audit
