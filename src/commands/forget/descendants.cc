#include "commands/forget/descendants.h"

#include <algorithm>
#include <map>

#include "apply/cdc_declaration.h"
#include "apply/children.h"
#include "apply/erasure/file_search.h"
#include "apply/erasure/related_keys.h"
#include "apply/references.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/declarations.h"
#include "storage/storage.h"

namespace lakekey::forget {
namespace {

// The same keys with their parts in another order, if `parts` are those of `keys`.
std::optional<table::KeySet> Reordered(const table::KeySet& keys,
                                       const std::vector<std::string>& parts) {
  if (!std::ranges::is_permutation(keys.parts, parts)) return std::nullopt;
  table::KeySet reordered{parts};
  for (const std::string& text : keys.texts) {
    const KeyTuple values = table::SplitKeyText(text);
    reordered.texts.insert(table::JoinKeyText(Map(parts, [&](const std::string& part) {
      return values[std::ranges::find(keys.parts, part) - keys.parts.begin()];
    })));
  }
  return reordered;
}

class DescendantFinder {
 public:
  DescendantFinder(const Context& context, const std::vector<table::SnapshotPtr>& lake,
                   std::vector<Remainder>& remaining)
      : context_(context), remaining_(remaining) {
    for (const table::SnapshotPtr& table : lake) {
      in_lake_.insert(storage::Canonical(table->path()));
      for (const Reference& each : index::ReadDeclarations(*table->definition(), true).references)
        children_[storage::Canonical(each.parent)].push_back({table, apply::Completed(each)});
    }
  }

  void Visit(const table::SnapshotPtr& table, const table::KeySet& keys) {
    const std::string place = storage::Canonical(table->path());
    const int depth = static_cast<int>(path_.size());
    Reached& reached = reached_.try_emplace(place, Reached{table}).first->second;
    reached.depth = std::max(reached.depth, depth);
    reached.filter.Add(context_, table->definition(), keys);
    reached.blocked.push_back(keys);

    apply::KeyFilter own;
    own.Add(context_, table->definition(), keys);
    std::map<std::vector<std::string>, table::KeySet> known;
    const auto values_of = [&](const std::vector<std::string>& names) -> const table::KeySet& {
      const auto columns = index::RequireColumns(*table->definition(), names);
      const auto [values, is_new] = known.try_emplace(columns, table::KeySet{columns});
      if (!is_new || keys.texts.empty()) return values->second;
      auto same = Reordered(keys, columns);
      return values->second =
                 same ? *std::move(same) : apply::FindRelatedKeys(context_, table, own, columns);
    };
    // Earlier versions of the same rows may have other values in the columns that were given.
    if (const auto identity = IdentityOf(*table->definition());
        !identity.empty() && !std::ranges::is_permutation(identity, keys.parts)) {
      reached.filter.Add(context_, table->definition(), values_of(identity));
      if (depth == 0) reached.blocked.push_back(values_of(identity));
    }

    path_.push_back(place);
    for (const apply::Child& child : ChildrenOf(table, place)) {
      table::KeySet referred = values_of(child.reference.parent_columns);
      referred.parts = index::RequireColumns(*child.table->definition(), child.reference.columns);
      // A key with a NULL refers to nothing.
      std::erase_if(referred.texts, table::HasNullPart);
      const std::string child_place = storage::Canonical(child.table->path());
      if (in_lake_.contains(child_place) && !Contains(path_, child_place)) {
        Visit(child.table, referred);
      } else if (!referred.texts.empty()) {
        Leave(child.table, referred, Contains(path_, child_place));
      }
    }
    path_.pop_back();
  }

  std::vector<Reached> Take() {
    std::vector<Reached> all;
    for (auto& [place, reached] : reached_) {
      if (reached.depth == 0 || !reached.filter.keys().empty()) all.push_back(std::move(reached));
    }
    std::ranges::stable_sort(all, std::greater(), &Reached::depth);
    return all;
  }

 private:
  std::vector<apply::Child> ChildrenOf(const table::SnapshotPtr& table, const std::string& place) {
    std::vector<apply::Child> children = children_[place];
    try {
      for (apply::Child& child : apply::FindChildren(context_, table, apply::Search::kAlsoBeside)) {
        child.reference = apply::Completed(child.reference);
        if (!in_lake_.contains(storage::Canonical(child.table->path())))
          children.push_back(std::move(child));
      }
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kCancelled) throw;
      remaining_.push_back({table->path(), "child", false,
                            Str("not all of its children can be found: {}", error.what())});
    }
    return children;
  }

  // A row that refers to one of its own table, or of a table below it, is somebody else's.
  void Leave(const table::SnapshotPtr& child, const table::KeySet& keys, bool is_cycle) {
    apply::KeyFilter filter;
    filter.Add(context_, child->definition(), keys);
    const table::TableSource source(context_, child->definition(), child->files(),
                                    table::Parts::kFiles);
    RowSet rows = apply::FileSearch(context_, filter).FindLiveRows(source);
    if (is_cycle) {
      const apply::KeyFilter& erased = reached_.at(storage::Canonical(child->path())).filter;
      rows.RemoveAll(apply::FileSearch(context_, erased).FindLiveRows(source));
      if (rows.Count() == 0) return;
    }
    const Message way_on =
        is_cycle ? Msg("update them, and run this again with `--key {}`", Join(keys.parts, ","))
                 : Msg("erase them, and its history, with a `--lake` that holds it");
    remaining_.push_back({child->path(), "child", rows.Count() > 0,
                          context_.Spell(Msg("it has {} with the keys in ({}); {}",
                                             Counted(rows.Count(), is_cycle ? "other row" : "row"),
                                             Join(keys.parts), way_on))});
  }

  const Context& context_;
  std::vector<Remainder>& remaining_;
  // All by canonical path.
  std::set<std::string> in_lake_;
  std::map<std::string, std::vector<apply::Child>> children_;
  std::map<std::string, Reached> reached_;
  std::vector<std::string> path_;
};

}  // namespace

std::vector<std::string> IdentityOf(const table::Definition& table) {
  if (const auto cdc = apply::ReadCdcDeclaration(table)) return cdc->key;
  const index::Declarations declared = index::ReadDeclarations(table, true);
  if (declared.history) return declared.history->columns;
  return declared.key ? declared.key->columns : std::vector<std::string>();
}

std::vector<Reached> FindDescendants(const Context& context, const table::SnapshotPtr& root,
                                     const table::KeySet& keys,
                                     const std::vector<table::SnapshotPtr>& lake,
                                     std::vector<Remainder>& remaining) {
  DescendantFinder finder(context, lake, remaining);
  finder.Visit(root, keys);
  return finder.Take();
}

}  // namespace lakekey::forget
