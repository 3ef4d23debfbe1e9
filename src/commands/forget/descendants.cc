#include "commands/forget/descendants.h"

#include <arrow/type.h>

#include <algorithm>
#include <map>

#include "apply/cdc_declaration.h"
#include "apply/children.h"
#include "apply/dependents.h"
#include "apply/erasure/file_search.h"
#include "apply/erasure/related_keys.h"
#include "apply/references.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/declarations.h"
#include "index/hints.h"
#include "index/key_parts.h"
#include "keys/projection.h"
#include "storage/storage.h"
#include "types/text/parse.h"
#include "types/text/strings.h"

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

std::optional<HistoryKey> HistoryOf(const table::Definition& table) {
  const auto cdc = apply::ReadCdcDeclaration(table);
  if (!cdc) return index::ReadDeclarations(table, true).history;
  if (cdc->scd != 2) return std::nullopt;
  return HistoryKey{cdc->key, index::kStartColumn, index::kEndColumn};
}

// Values of a parent as the child holds them, such as a date in a column of timestamps.
table::KeySet ReferringKeys(const Context& context, table::KeySet keys,
                            const table::Snapshot& parent, const apply::Child& child) {
  const auto fields_in = [&](const table::Snapshot& table) {
    const table::TableSource no_rows(context, table.definition(), {});
    return keys::Projection(context, no_rows, keys::Terms(keys.parts)).schema()->fields();
  };
  const arrow::FieldVector from = fields_in(parent);
  keys.parts = index::RequireColumns(*child.table->definition(), child.reference.columns);
  const arrow::FieldVector to = fields_in(*child.table);
  // A key with a NULL refers to nothing.
  std::erase_if(keys.texts, table::HasNullPart);
  const auto have_one_type = [](const FieldPtr& a, const FieldPtr& b) {
    return a->type()->Equals(b->type());
  };
  if (std::ranges::equal(from, to, have_one_type)) return keys;

  const std::vector<KeyTuple> tuples = Map(keys.texts, table::SplitKeyText);
  std::vector<ArrayPtr> parts;
  for (std::size_t i = 0; i < from.size(); ++i) {
    types::StringsBuilder texts;
    for (const KeyTuple& tuple : tuples) texts.Append(tuple[i].value());
    parts.push_back(table::AsKeyOfType(
        types::ParseText(texts.Finish(), from[i]->type(), {.mark = types::DecimalMark::kPoint}),
        to[i]->type()));
  }
  keys.texts.clear();
  table::ForEachKeyText(parts, [&](std::int32_t /*row*/, std::string_view text) {
    if (!table::HasNullPart(text)) keys.texts.emplace(text);
  });
  return keys;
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
    // Earlier versions of the same rows may have other values in the columns that were given.
    if (const auto identity = IdentityOf(*table->definition());
        !identity.empty() && !keys.texts.empty() && !index::AreSameParts(identity, keys.parts)) {
      // A child's earlier versions may belong to another parent.
      const auto history = depth == 0 ? HistoryOf(*table->definition()) : std::nullopt;
      const table::KeySet same_rows = history
                                          ? apply::FindBusinessKeys(context_, table, own, *history)
                                          : apply::FindRelatedKeys(context_, table, own, identity);
      reached.filter.Add(context_, table->definition(), same_rows);
      own.Add(context_, table->definition(), same_rows);
      if (depth == 0) reached.blocked.push_back(same_rows);
    }

    std::map<std::vector<std::string>, table::KeySet> known;
    const auto values_of = [&](const std::vector<std::string>& names) -> const table::KeySet& {
      const auto parts = index::AsColumns(*table->definition(), names).value_or(names);
      const auto [entry, is_new] = known.try_emplace(parts, table::KeySet{parts});
      table::KeySet& values = entry->second;
      if (!is_new || keys.texts.empty()) return values;
      bool is_complete = false;
      for (const table::KeySet& each : own.keys()) {
        auto same = Reordered(each, parts);
        if (!same) continue;
        values.texts.merge(same->texts);
        // The rows that have one of the given keys have given the others.
        is_complete |= &each == &own.keys().back();
      }
      if (!is_complete)
        values.texts.merge(apply::FindRelatedKeys(context_, table, own, parts).texts);
      return values;
    };

    path_.push_back(place);
    for (const apply::Child& child : ChildrenOf(table, place)) {
      apply::RequireReferencedColumns(context_, child,
                                      io::OpenInput(context_, table, table::Parts::kFiles));
      const table::KeySet referred =
          ReferringKeys(context_, values_of(child.reference.parent_columns), *table, child);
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
  return declared.any_key() ? declared.any_key()->columns : std::vector<std::string>();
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
