#include <algorithm>
#include <functional>
#include <map>

#include "apps/audit/page_parts.h"
#include "apps/audit/watched.h"
#include "apps/audit/wording.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "lakekey/audit.h"

namespace lakekey {
namespace audit {
namespace {

constexpr std::size_t kItemsInView = 20;
constexpr std::size_t kPicturesInView = 2;

std::string Basis(bool declared) {
  return Str(R"( <span class="tag">{}</span>)", declared ? "declared" : "a guess");
}

std::string Topic(std::string_view heading, std::string_view text) {
  return text.empty() ? "" : Str("<h4>{}</h4><p>{}</p>", heading, Escaped(text));
}

// A collapsible entry of the page. Every string is HTML.
struct Item {
  std::string id;
  Risk risk;
  std::string title;
  std::string note;
  std::string body;
  bool is_open = false;

  std::string Show() const {
    return Str(
        R"(<details class="item {0}" id="{1}"{2}><summary><span class="badge">{0}</span>)"
        R"(<h3>{3}</h3><span class="soft">{4}</span></summary><div class="body">{5}</div></details>)"
        "\n",
        ClassOf(risk), id, is_open ? " open" : "", title, note, body);
  }
};

// Shows the first `in_view` pieces, and folds the others behind a click.
std::string Fold(std::span<const std::string> pieces, std::size_t in_view, std::string_view kind) {
  in_view = std::min(in_view, pieces.size());
  const auto wrap = [&](std::span<const std::string> some) {
    return Str(R"(<div class="{}">{}</div>)", kind, Join(some, ""));
  };
  if (in_view == pieces.size()) return wrap(pieces);
  return Str(R"({}<details class="more"><summary>{} more</summary>{}</details>)",
             wrap(pieces.first(in_view)), Grouped(std::ssize(pieces) - in_view),
             wrap(pieces.subspan(in_view)));
}

std::string ShowItems(std::vector<Item> items, std::string_view if_none) {
  if (items.empty()) return Str(R"(<p class="soft">{}</p>)", if_none);
  std::ranges::stable_sort(items, std::greater(), &Item::risk);
  return Fold(Map(items, &Item::Show), kItemsInView, "items");
}

class Page {
 public:
  Page(const AuditReport& report, const WatchedLake& watched)
      : report_(report),
        watched_(watched),
        table_risks_(report.tables.size()),
        join_risks_(report.relations.size()) {
    for (const AuditTable& table : report.tables) places_.emplace(table.name, places_.size());
    for (const AuditFinding& finding : report.findings) {
      const auto raise = [&](Risk& risk) { risk = std::max(risk, Risk(finding.harm)); };
      raise(table_risks_.at(places_.at(finding.table)));
      if (finding.relation) raise(join_risks_.at(*finding.relation));
    }
  }

  std::string Show() const {
    // Only our own script may run, and nothing may be fetched.
    return Str(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{0}'">
<title>Audit of {1}</title><style>{2}</style></head><body>
<header><h1>Audit of {1}</h1><p class="soft">{3}, on {4}.{5}</p>{6}
<nav aria-label="Sections"><a href="#graph">Join graph</a><a href="#findings">Findings</a>
<a href="#tables">Tables</a><a href="#joins">Joins</a>
<label hidden>Filter <input id="filter" type="search" placeholder="Table or column"></label></nav>
<p id="matches" class="soft" role="status"></p></header><main>
<section id="graph"><h2>Join graph</h2>{7}</section>
<section id="findings"><h2>Findings</h2>{8}</section>
<section id="tables"><h2>Tables</h2>{9}</section>
<section id="joins"><h2>Joins</h2>{10}</section></main>
<footer>Made by lakekey audit. A guess is a key or a join that nobody declared: its counts are exact,
but only the data's owner can say that it is meant to hold.</footer>
<script nonce="{0}">{11}</script></body></html>
)",
               NewUuid(), Escaped(report_.lake), kPageStyle, lakekey::Describe(report_),
               Escaped(DescribeTime(report_.time)),
               report_.samples ? "" : " Values from the data are left out.", Overview(), Pictures(),
               Findings(), TableItems(), JoinItems(), kPageScript);
  }

 private:
  std::string Overview() const {
    const std::vector<AuditFinding>& findings = report_.findings;
    std::string html =
        findings.empty()
            ? R"(<p class="verdict ok"><b>No fault was found.</b> No key repeats, and no join loses or multiplies rows.</p>)"
            : Str(R"(<p class="verdict {}"><b>{}{}.</b> The worst: {}.</p>)",
                  ToString(findings[0].harm), Counted(std::ssize(findings), "finding"),
                  report_.holds ? "" : ", and a declared key is violated",
                  Escaped(findings[0].title));
    html += R"(<ul class="tiles">)";
    for (const Harm harm : {Harm::kHigh, Harm::kMedium, Harm::kLow}) {
      const auto count = std::ranges::count(findings, harm, &AuditFinding::harm);
      html += Str(R"(<li class="{}"><b>{}</b> {} severity</li>)", count > 0 ? ToString(harm) : "",
                  Grouped(count), ToString(harm));
    }
    return html + Str(R"(<li class="ok"><b>{}</b> of {} clean</li></ul>)",
                      Grouped(std::ranges::count(table_risks_, Risk())),
                      Counted(std::ssize(report_.tables), "table"));
  }

  std::string Pictures() const {
    Graph graph;
    for (std::size_t i = 0; i < report_.tables.size(); ++i) {
      const AuditTable& table = report_.tables[i];
      std::int64_t surplus = 0;
      for (const AuditKey* key : KeysOf(table)) surplus = std::max(surplus, key->surplus_rows);
      const std::string note =
          surplus > 0 ? Counted(surplus, "surplus row") : Counted(table.rows, "row");
      graph.nodes.push_back(
          {table.name, table.error.empty() ? note : "cannot be read", table_risks_[i]});
    }
    for (std::size_t i = 0; i < report_.relations.size(); ++i) {
      const AuditRelation& join = report_.relations[i];
      if (!places_.contains(join.parent.table)) continue;
      std::string label;
      if (join.orphan_rows > 0)
        label = Percent(Ratio(join.orphan_rows, ChildOf(join).rows)) + " lost";
      if (join.child.factor > 1) label = "×" + Times(join.child.factor);
      graph.edges.push_back({places_.at(join.child.table), places_.at(join.parent.table),
                             join_risks_[i], join.declared, label,
                             Str("{} to {}: {}", DescribeSide(join.child),
                                 DescribeSide(join.parent), Describe(join_risks_[i]))});
    }
    std::vector<std::string> pictures = DrawGraph(graph);
    if (pictures.empty()) return R"(<p class="soft">No table was found to refer to another.</p>)";
    for (std::string& picture : pictures) picture = Str("<div>{}</div>\n", picture);
    return Fold(pictures, kPicturesInView, "pictures") +
           R"(<p class="legend">An arrow leads to the table that is looked up, and is dashed if it is a guess.
Severity: <span class="badge high">high</span> <span class="badge medium">medium</span>
<span class="badge low">low</span> <span class="badge ok">none</span></p>)";
  }

  const AuditTable& ChildOf(const AuditRelation& join) const {
    return report_.tables[places_.at(join.child.table)];
  }

  std::string LinkTo(const std::string& table) const {
    const auto place = places_.find(table);
    return place == places_.end() ? Escaped(table)
                                  : Str(R"(<a href="#t{}">{}</a>)", place->second, Escaped(table));
  }

  std::string ShowEvidence(const AuditFinding& finding) const {
    if (finding.relation) {
      const AuditRelation& join = report_.relations[*finding.relation];
      return finding.kind == "orphans"
                 ? ShowExamples("The commonest missing values", join.child.columns, join.examples)
                 : ShowSums(join.child);
    }
    const AuditTable& table = report_.tables[places_.at(finding.table)];
    const bool repeats =
        finding.kind == "conflicting_versions" || finding.kind == "identical_copies";
    for (const AuditKey* key : KeysOf(table)) {
      if (!repeats || key->columns != finding.columns) continue;
      return ShowVersions(*key) +
             (key->conflicts.empty()
                  ? ShowExamples("The most repeated keys", key->columns, key->examples)
                  : ShowConflicts(table, *key));
    }
    return "";
  }

  std::string Findings() const {
    std::vector<Item> items;
    for (const AuditFinding& finding : report_.findings) {
      std::string links = LinkTo(finding.table);
      if (finding.relation)
        links += ", " + LinkTo(report_.relations[*finding.relation].parent.table);
      items.push_back({Str("f{}", items.size()), finding.harm,
                       Escaped(finding.title) +
                           (finding.guess || finding.violation ? Basis(finding.violation) : ""),
                       Escaped(finding.detail),
                       Str("<div>{}</div><div>{}{}<pre>{}</pre>{}<h4>Tables</h4><p>{}</p></div>",
                           ShowEvidence(finding),
                           Topic("Why it is guessed", finding.guess ? finding.evidence : ""),
                           Topic("To fix it", finding.remedy), Escaped(finding.command),
                           Topic("To prevent it", finding.prevention), links),
                       items.empty()});
    }
    return ShowItems(std::move(items), "There are none.");
  }

  std::string TableItems() const {
    std::vector<std::string> links(report_.tables.size());
    for (std::size_t i = 0; i < report_.findings.size(); ++i) {
      links[places_.at(report_.findings[i].table)] +=
          Str(R"(<p><a href="#f{}">{}</a></p>)", i, Escaped(report_.findings[i].title));
    }
    std::vector<Item> items;
    for (const AuditTable& table : report_.tables) {
      std::vector<std::string> facts = {table.error.empty() ? Counted(table.rows, "row")
                                                            : "cannot be read"};
      if (!table.format.empty()) facts.push_back(table.format);
      if (table.version) facts.back() += Str(" version {}", *table.version);
      std::string keys;
      for (const AuditKey& key : table.keys) {
        facts.push_back(Str("key ({}){}", Join(key.columns), key.holds ? "" : " does not hold"));
        keys += Str("<p><b>{}</b>{} {}</p>", Escaped(Join(key.columns)), Basis(key.declared),
                    Escaped(key.evidence));
      }
      const std::string& found = links[items.size()];
      items.push_back(
          {Str("t{}", items.size()), table_risks_[items.size()], Escaped(table.name),
           Escaped(Join(facts, " · ")),
           Str(R"(<div><h4>Keys</h4>{}</div><div>{}{}</div><div class="wide">{}</div>)",
               keys.empty() ? "<p>None was found.</p>" : keys,
               found.empty() ? "" : "<h4>Findings</h4>", found,
               ShowWatched(watched_, table.name) + ShowColumns(table, report_.samples))});
    }
    return ShowItems(std::move(items), "There are none.");
  }

  std::string JoinItems() const {
    std::vector<Item> items;
    for (const AuditRelation& join : report_.relations) {
      const std::string note =
          !join.error.empty()
              ? "cannot be checked"
              : Str("{} · rows of {} ×{} · rows of {} ×{}", Counted(join.orphan_rows, "orphan"),
                    join.child.table, Times(join.child.factor), join.parent.table,
                    Times(join.parent.factor));
      const std::string advice = join.parent.factor > 1
                                     ? Str("It repeats each row of {0} for every row of {1} that "
                                           "refers to it, so add up the "
                                           "columns of {0} before the join.",
                                           join.parent.table, join.child.table)
                                     : "";
      items.push_back(
          {Str("j{}", items.size()), join_risks_[items.size()],
           Escaped(Str("{} → {}", DescribeSide(join.child), DescribeSide(join.parent))) +
               Basis(join.declared),
           Escaped(note),
           Str("<div>{}{}</div><div>{}{}<h4>Tables</h4><p>{}, {}</p></div>", ShowSums(join.child),
               ShowSums(join.parent), Topic("Evidence", join.evidence), Topic("In queries", advice),
               LinkTo(join.child.table), LinkTo(join.parent.table))});
    }
    return ShowItems(std::move(items), "None was found.");
  }

  const AuditReport& report_;
  const WatchedLake& watched_;
  std::map<std::string, std::size_t> places_;
  std::vector<Risk> table_risks_;
  std::vector<Risk> join_risks_;
};

}  // namespace

std::string ShowPage(const AuditReport& report, const WatchedLake& watched) {
  return Page(report, watched).Show();
}

}  // namespace audit

std::string ToHtml(const AuditReport& report) { return audit::ShowPage(report, {}); }

}  // namespace lakekey
