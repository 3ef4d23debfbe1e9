#include "apply/cdc/state_table.h"

#include "catalog/catalog.h"

namespace lakekey::apply {
namespace {

constexpr const char* kStateNumberApp = "lakekey.state.number";

}  // namespace

std::int64_t StateNumberOf(const table::SnapshotPtr& state) {
  return table::AppVersionOf(state, kStateNumberApp).value_or(state->version().number());
}

table::SnapshotPtr OpenStateNumber(const Context& context, const std::string& path,
                                   std::int64_t number) {
  table::SnapshotPtr state = catalog::OpenTable(context, path);
  if (StateNumberOf(state) == number) return state;
  // A run that failed has left a change, and perhaps its compaction.
  for (const std::int64_t steps : {1, 2}) {
    const auto version = state->Ancestor(steps);
    if (!version || !state->Fingerprint(*version)) break;
    table::SnapshotPtr earlier = state->FindVersion(*version);
    if (earlier && StateNumberOf(earlier) == number) return earlier;
  }
  return catalog::OpenTable(context, path, number);
}

void NumberState(table::Transaction& change) {
  if (change.IsEmpty()) return;
  change.SetAppVersion(kStateNumberApp, change.Preview()->version().number());
  change.PinBase();
}

}  // namespace lakekey::apply
