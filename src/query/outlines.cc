#include "query/outlines.h"

#include <algorithm>
#include <set>
#include <utility>

#include "catalog/catalog.h"
#include "query/passes.h"

namespace lakekey::query {

void Outlines::Show(State& state, const table::SnapshotPtr& snapshot, bool is_whole) {
  state.opened = {LakeTable::OpenAt(workspace_, state.entry, snapshot, nullptr), is_whole};
}

Outlines::Opened Outlines::Open(const LakeEntry& entry) {
  if (const auto known = tables_.find(entry.path); known != tables_.end())
    return known->second.opened;
  // A server or a handle reads each manifest once for all its queries.
  const LakeOptions& lake = workspace_.lake.options();
  if (workspace_.is_long_lived || lake.confined || !lake.text.types.empty()) return {};
  auto outline = catalog::OpenOutline(workspace_.context, entry.path);
  if (!outline) return {};
  State state{entry, *std::move(outline)};
  if (state.outline.lists) Show(state, state.outline.lists, false);
  // A key is proven of all rows.
  if (!state.opened.table || state.opened.table->key())
    Show(state, state.outline.open_whole(), true);
  return tables_.emplace(entry.path, std::move(state)).first->second.opened;
}

bool Outlines::HasPending() const {
  return std::ranges::any_of(tables_,
                             [](const auto& each) { return !each.second.opened.is_whole; });
}

void Outlines::Narrow(const Expansion& query, const Model* model) {
  // So is a foreign key, on both its sides.
  const bool prunes = model != nullptr && std::ranges::all_of(query.refs, [](const auto& each) {
                        return each.second.table->references().empty();
                      });
  for (auto& [path, state] : tables_) {
    if (state.opened.is_whole) continue;
    const std::vector<table::FilePtr>& lists = state.opened.table->input().table().data_files();
    std::set<table::FilePtr> chosen;
    for (const auto& [view, ref] : query.refs) {
      if (ref.table != state.opened.table) continue;
      const auto passed = prunes ? FilesThatPass(workspace_, *model, ref) : std::nullopt;
      if (!passed) {
        chosen.insert(lists.begin(), lists.end());
        break;
      }
      for (const std::size_t i : *passed) chosen.insert(lists[i]);
    }
    const bool is_whole = chosen.size() == lists.size();
    const std::vector<table::FilePtr> part(chosen.begin(), chosen.end());
    Show(state, is_whole ? state.outline.open_whole() : state.outline.open_part(part), is_whole);
  }
}

std::int64_t Outlines::CountFiles(const LakeTable& table) const {
  const auto found = tables_.find(table.path());
  const bool is_part = found != tables_.end() && !found->second.opened.is_whole &&
                       found->second.opened.table.get() == &table;
  return is_part ? found->second.outline.files : std::ssize(table.input().rows->files());
}

}  // namespace lakekey::query
