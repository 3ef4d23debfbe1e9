#include "apps/audit/findings.h"

#include <algorithm>
#include <functional>
#include <tuple>

#include "apply/history.h"
#include "apps/audit/duplicates.h"
#include "apps/audit/relations.h"
#include "apps/audit/wording.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace lakekey::audit {
namespace {

// A guess that touches less of the rows than this ranks one step lower.
constexpr double kNoticeable = 0.01;

Harm SeverityOf(bool declared, double share, Harm if_noticeable) {
  if (declared) return Harm::kHigh;
  return share >= kNoticeable ? if_noticeable
                              : static_cast<Harm>(static_cast<int>(if_noticeable) - 1);
}

std::string Copies(std::int64_t count) {
  return count == 1 ? "1 identical copy" : Grouped(count) + " identical copies";
}

std::string ForExample(const Columns& names, const std::vector<AuditExample>& examples) {
  if (examples.empty()) return "";
  return Str(" For example, {} is in {}.", DescribeValues(names, examples[0].key),
             Counted(examples[0].rows, "row"));
}

std::string DescribeOrigin(const AuditKey& key) {
  if (key.brought_by.empty()) return "";
  const AuditCommit& most = key.brought_by.front();
  if (key.brought_by.size() == 1 && most.surplus_rows >= key.surplus_rows) {
    return Str(" {} brought the duplicates.", DescribeCommit(most));
  }
  // Versions are listed in the order of their commits, which their numbers need not show.
  const auto place = [&](const AuditCommit& commit) {
    return std::ranges::find(key.versions, commit.version, &AuditVersion::version);
  };
  const auto first = std::ranges::min(key.brought_by, {}, place).version;
  return Str(" {} brought {}{}.", DescribeCommit(most), Counted(most.surplus_rows, "surplus row"),
             first != most.version ? Str(", and others came from version {} on", first) : "");
}

std::string DescribeDuplicates(const AuditKey& key) {
  if (key.conflicting_rows == 0) {
    return "Every surplus row is an identical copy, so removing them loses nothing.";
  }
  constexpr std::size_t kNamed = 4;
  const std::span<const std::string> all = key.differing_columns;
  return Str(
      "The rows of {} disagree in {}{}{}.", Counted(key.conflicting_keys, "key"),
      Join(all.first(std::min(all.size(), kNamed))), all.size() > kNamed ? " and more" : "",
      key.identical_rows > 0 ? Str("; the surplus also has {}", Copies(key.identical_rows)) : "");
}

void CompleteDuplicates(const Table& table, const AuditKey& key, AuditFinding& finding) {
  const std::string& name = table.report.name;
  if (key.columns.empty()) {
    finding.title = Str("{} has {} of its rows", name, Copies(key.surplus_rows));
    finding.detail = "They are a fault unless the same thing can happen twice.";
  } else {
    finding.title = Str("{} repeats {} ({}), with {}", name, Counted(key.duplicate_keys, "key"),
                        Join(key.columns), Counted(key.surplus_rows, "surplus row"));
    finding.detail = DescribeDuplicates(key) + ForExample(key.columns, key.examples);
  }
  finding.detail += DescribeOrigin(key);
  AdviseOnDuplicates(table, key, finding);
}

void CompleteFanOut(const Relation& relation, AuditFinding& finding) {
  const AuditRelation& report = relation.report;
  Table& parent = *relation.link.parent;
  finding.harm = SeverityOf(false, report.child.factor - 1, Harm::kHigh);
  finding.title = Str("Joining {} to {} multiplies its rows by {}", report.child.table,
                      report.parent.table, Times(report.child.factor));
  finding.detail =
      Str("{} of {} {} {}", Counted(report.child.matched_rows, "row"), report.child.table,
          report.child.matched_rows == 1 ? "becomes" : "become", Grouped(report.joined_rows));
  if (!report.child.sums.empty() && report.child.sums[0].factor) {
    const AuditSum& sum = report.child.sums[0];
    finding.detail +=
        sum.total ? Str(", and sum({}) goes from {} to {}", sum.column, Amount(*sum.total),
                        Amount(*sum.joined_total))
                  : Str(", and sum({}) is multiplied by {}", sum.column, Times(*sum.factor));
  }
  finding.detail +=
      Str(", because {} repeats ({}).", report.parent.table, Join(report.parent.columns));
  const auto key = std::ranges::find_if(parent.report.keys, [&](const AuditKey& each) {
    return std::ranges::is_permutation(ReferredColumns(each), report.parent.columns);
  });
  if (key == parent.report.keys.end()) {
    // A declared reference need not lead to a key.
    parent.Try(
        [&] { AdviseOnDuplicates(parent, CountKey(parent, report.parent.columns), finding); });
  } else if (key->history_column.empty()) {
    AdviseOnDuplicates(parent, *key, finding);
  } else {
    finding.harm = Harm::kLow;
    finding.detail += " It keeps a row for each version, on purpose.";
    AdviseOnHistory(parent, *key, finding);
  }
}

void CompleteOverlaps(const Table& table, AuditFinding& finding) {
  HistoryKey history = *table.report.history;
  history.allow_null = true;  // Such rows have a finding of their own.
  const auto& [counts, examples] = table.versions;
  const bool overlaps = counts.overlapping + counts.open_twice > 0;
  finding.title =
      Str("{} has {} versions of {} ({})", table.report.name, overlaps ? "overlapping" : "faulty",
          Counted(counts.broken_keys, "key"), Join(history.columns));
  finding.detail = Str("{}. A join on the period, or to the current rows, {}.{}",
                       apply::DescribeFaults(history, counts),
                       overlaps ? "meets more than one version" : "can miss a version or meet two",
                       ForExample(history.columns, examples));
  AdviseOnOverlaps(table, finding);
}

void AddTableFindings(const Table& table, std::vector<AuditFinding>& findings) {
  const AuditTable& report = table.report;
  if (!table.IsReadable()) {
    findings.push_back({.kind = "unreadable",
                        .harm = Harm::kMedium,
                        .table = report.name,
                        .title = Str("{} cannot be read", report.name),
                        .detail = report.error + "."});
    AdviseOnUnreadable(table, findings.back());
  }
  findings.insert(findings.end(), table.key_findings.begin(), table.key_findings.end());
  for (const AuditKey* key : KeysOf(report)) {
    const auto about = [&](const char* kind, std::int64_t rows, Harm harm) -> AuditFinding& {
      findings.push_back({.kind = kind,
                          .harm = SeverityOf(key->declared, Ratio(rows, report.rows), harm),
                          .violation = key->declared,
                          .guess = !key->declared,
                          .table = report.name,
                          .columns = key->columns,
                          .rows = rows,
                          .evidence = key->evidence});
      return findings.back();
    };
    if (key->surplus_rows > 0) {
      CompleteDuplicates(
          table, *key,
          about(key->conflicting_rows > 0 ? "conflicting_versions" : "identical_copies",
                key->surplus_rows, key->columns.empty() ? Harm::kMedium : Harm::kHigh));
    }
    if (key->null_key_rows > 0 && !key->allow_null) {
      AuditFinding& finding = about("null_keys", key->null_key_rows, Harm::kMedium);
      finding.title = Str("{} has {} with a NULL in its key ({})", report.name,
                          Counted(key->null_key_rows, "row"), Join(key->columns));
      finding.detail = "No join finds such a row.";
      AdviseOnNullKeys(table, *key, finding);
    }
    if (key->overlapping_keys > 0) {
      AuditFinding& finding = about("overlapping_history", key->overlapping_keys, Harm::kHigh);
      CompleteOverlaps(table, finding);
    }
  }
}

void AddRelationFindings(const Relation& relation, std::int64_t position,
                         std::vector<AuditFinding>& findings) {
  const AuditRelation& report = relation.report;
  const auto about = [&](const char* kind, std::int64_t rows) -> AuditFinding& {
    findings.push_back({.kind = kind,
                        .harm = Harm::kMedium,
                        .guess = !report.declared,
                        .table = report.child.table,
                        .columns = report.child.columns,
                        .relation = position,
                        .rows = rows,
                        .evidence = report.evidence});
    return findings.back();
  };
  if (!report.error.empty()) {
    AuditFinding& finding = about("unreadable", 0);
    finding.title = Str("The reference from {} to {} cannot be checked", DescribeSide(report.child),
                        report.parent.table);
    finding.detail = Str("The cause: {}.", report.error);
    AdviseOnUnchecked(relation, finding);
  }
  if (report.joined_rows > report.child.matched_rows) {
    CompleteFanOut(relation,
                   about("inflated_join", report.joined_rows - report.child.matched_rows));
  }
  if (report.orphan_rows > 0) {
    const double share = Ratio(report.orphan_rows, relation.link.child->report.rows);
    AuditFinding& finding = about("orphans", report.orphan_rows);
    finding.violation = report.declared;
    finding.harm = SeverityOf(report.declared, share, Harm::kMedium);
    finding.title =
        Str("{} of {} {} no match in {}", Counted(report.orphan_rows, "row"), report.child.table,
            report.orphan_rows == 1 ? "has" : "have", report.parent.table);
    finding.detail =
        Str("{} lacks {} of ({}), so an inner join loses {} of {}.{}", report.parent.table,
            Counted(report.orphan_keys, "value"), Join(report.child.columns), Percent(share),
            report.child.table, ForExample(report.child.columns, report.examples));
    AdviseOnOrphans(relation, finding);
  }
}

}  // namespace

std::vector<AuditFinding> ListFindings(const Tables& tables,
                                       const std::vector<Relation>& relations) {
  std::vector<AuditFinding> findings;
  for (std::int64_t i = 0; i < std::ssize(relations); ++i)
    AddRelationFindings(relations[i], i, findings);
  for (const auto& table : tables) AddTableFindings(*table, findings);
  std::ranges::stable_sort(findings, std::greater(), [](const AuditFinding& finding) {
    return std::tuple(finding.harm, finding.violation, finding.rows);
  });
  return findings;
}

}  // namespace lakekey::audit
