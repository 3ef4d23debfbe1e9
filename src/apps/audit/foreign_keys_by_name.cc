#include <algorithm>
#include <map>
#include <set>

#include "apps/audit/relations.h"

namespace lakekey::audit {
namespace {

// A column that is named after its parent is accepted even if most of its rows are orphans.
constexpr double kMinMatchedIfNamed = 0;
constexpr double kMinMatchedIfShared = 0.5;

// Ranks the parents that fit a child. Higher is better.
auto ParentRank(const Link& link, const NameIndex& names) {
  const query::TableName& ours = link.child->entry().name;
  const query::TableName& theirs = link.parent->entry().name;
  const bool is_beside = std::equal(ours.begin(), ours.end() - 1, theirs.begin(), theirs.end() - 1);
  return std::tuple(names.MatchOf(*link.parent, link.parent_columns[0]), is_beside,
                    link.parent->declared().key.has_value(), link.parent->report.rows);
}

class NameMatcher {
 public:
  explicit NameMatcher(const NameIndex& names) : names_(names) {}

  void OfferParent(Table& parent, const Columns& key) {
    const std::string label = NameIndex::Label(parent, key[0]);
    if (key.size() > 1) {
      for (const NameIndex::Use& use : names_.Uses(label)) OfferComposite(*use.table, parent, key);
      return;
    }
    // A table that only extends another is not the parent of that one's children.
    if (names_.IsForeign(parent, key[0])) return;
    const auto offer = [&](const NameIndex::Use& use, const char* reason, double min_matched) {
      Offer({{use.table, {use.column->name}, &parent, key}, reason, min_matched});
    };
    const bool is_own = names_.MatchOf(parent, key[0]) != NameMatch::kNone;
    for (const NameIndex::Use& use : names_.Uses(label)) {
      offer(use, is_own ? "The column is named after that table" : "The column has that key's name",
            is_own ? kMinMatchedIfNamed : kMinMatchedIfShared);
    }
    for (const NameIndex::Use& use : names_.Uses(NameIndex::Noun(parent))) {
      offer(use, "The column has that table's name", kMinMatchedIfShared);
    }
    if (!is_own) return;
    // Role names such as billing_customer_id, and parent_id within the table itself.
    for (const auto& [other, uses] : names_.uses()) {
      const bool has_role = other.size() > label.size() && other.ends_with(label);
      if (!has_role && other != "parentid") continue;
      for (const NameIndex::Use& use : uses) {
        const std::string& name = use.column->name;
        if (names_.IsForeign(*use.table, name) || (!has_role && use.table != &parent)) continue;
        offer(use, "The column's name points to that table", kMinMatchedIfShared);
      }
    }
  }

  std::vector<CandidateLink> Take() { return std::move(candidates_); }

 private:
  void OfferComposite(Table& child, Table& parent, const Columns& key) {
    Columns ours;
    for (const std::string& column : key) {
      const auto& uses = names_.Uses(NameIndex::Label(parent, column));
      const auto use = std::ranges::find(uses, &child, &NameIndex::Use::table);
      if (use == uses.end()) return;
      ours.push_back(use->column->name);
    }
    if (&child == &parent) return;
    Offer({{&child, ours, &parent, key}, "The columns have that key's names", kMinMatchedIfShared});
  }

  void Offer(CandidateLink candidate) {
    const Link& link = candidate.link;
    if (!link.child->IsReadable() || link.child->report.rows == 0) return;
    // Tables with one key are copies or siblings, unless the name says whose key it is.
    const auto is_these = [&](const AuditKey& key) {
      return std::ranges::is_permutation(ReferredColumns(key), link.child_columns);
    };
    const bool is_extension =
        link.child_columns.size() == 1 && names_.IsForeign(*link.child, link.child_columns[0]);
    if (names_.MatchOf(*link.child, link.child_columns[0]) == NameMatch::kCertain &&
        link.child_columns.size() == 1) {
      return;
    }
    if (!is_extension && std::ranges::any_of(link.child->report.keys, is_these)) return;
    if (link.child == link.parent && link.child_columns == link.parent_columns) return;
    const auto [at, is_new] = places_.try_emplace(
        {link.child, {link.child_columns.begin(), link.child_columns.end()}}, candidates_.size());
    if (is_new) {
      candidates_.push_back(std::move(candidate));
    } else if (ParentRank(link, names_) > ParentRank(candidates_[at->second].link, names_)) {
      candidates_[at->second] = std::move(candidate);
    }
  }

  const NameIndex& names_;
  std::vector<CandidateLink> candidates_;
  std::map<std::pair<const Table*, std::set<std::string>>, std::size_t> places_;
};

}  // namespace

Columns ReferredColumns(const AuditKey& key) {
  Columns columns = key.columns;
  if (columns.size() > 1) std::erase(columns, key.history_column);
  return columns;
}

std::vector<CandidateLink> InferForeignKeysByName(const Tables& tables, const NameIndex& names) {
  NameMatcher matcher(names);
  for (const auto& parent : tables) {
    if (!parent->IsReadable() || parent->report.rows == 0) continue;
    for (const AuditKey& key : parent->report.keys)
      matcher.OfferParent(*parent, ReferredColumns(key));
  }
  return matcher.Take();
}

}  // namespace lakekey::audit
