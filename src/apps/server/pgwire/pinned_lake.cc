#include "apps/server/pgwire/pinned_lake.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "apps/server/pgwire/wire.h"
#include "base/error.h"
#include "base/tasks.h"
#include "catalog/catalog.h"
#include "query/lake_table.h"
#include "storage/storage.h"
#include "table/file_stamps.h"

namespace lakekey::serve {
namespace {

constexpr const char* kRewritten = "has changed, and plain files keep no earlier versions";

[[noreturn]] void ThrowSerializationFailure(const std::string& table, const char* reason) {
  throw PgError("40001", Str("could not serialize access: {} {}", table, reason),
                "run the transaction again");
}

}  // namespace

// Each table is read twice. One that is the same both times was so at the instant between the two
// passes. Those that are not go next to that instant in the next attempt.
PinnedLake::PinnedLake(query::Workspace& workspace) : workspace_(workspace) {
  constexpr int kAttempts = 5;
  constexpr int kRequestsAtOnce = 16;
  std::vector<Pin*> order;
  for (const query::LakeEntry& entry : workspace.lake.List()) {
    const auto [pin, is_new] = pins_.try_emplace(entry.path, entry);
    if (is_new) order.push_back(&pin->second);
  }
  Resources resources = workspace.context.resources();
  resources.threads = storage::IsRemote(workspace.lake.options().path) ? kRequestsAtOnce : 1;
  const Context readers(resources);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    ParallelFor(readers, order.size(), [&](std::size_t i, std::size_t) { Update(*order[i]); });
    ParallelFor(readers, order.size(), [&](std::size_t i, std::size_t) {
      Pin& pin = *order[order.size() - 1 - i];
      pin.is_moving = Update(pin);
    });
    if (std::ranges::stable_partition(order, std::logical_not(), &Pin::is_moving).empty()) return;
  }
}

bool PinnedLake::Update(Pin& pin) const {
  const Pin before = std::exchange(pin, {pin.entry});
  try {
    if (before.snapshot) pin.snapshot = before.snapshot->Reopen();
    if (!pin.snapshot) pin.snapshot = catalog::FindTable(workspace_.context, pin.entry.path);
    if (!pin.snapshot) pin.listing = query::DescribeListing(workspace_, pin.entry);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    pin.failure = std::current_exception();
  }
  return table::VersionOf(pin.snapshot) != table::VersionOf(before.snapshot) ||
         pin.listing != before.listing;
}

std::shared_ptr<query::LakeTable> PinnedLake::Open(const query::LakeEntry& entry,
                                                   std::shared_ptr<query::LakeTable> latest) {
  const std::string name = query::Describe(entry.name);
  const auto found = pins_.find(entry.path);
  if (found == pins_.end()) {
    ThrowSerializationFailure(name, "was not in the lake at the transaction's first query");
  }
  Pin& pin = found->second;
  if (pin.failure) std::rethrow_exception(pin.failure);
  if (pin.is_moving) ThrowSerializationFailure(name, "kept changing while the lake was pinned");
  if (!pin.snapshot) {
    if (query::DescribeListing(workspace_, entry) != pin.listing)
      ThrowSerializationFailure(name, kRewritten);
    latest = query::LakeTable::Open(workspace_, entry, {}, std::move(latest));
    if (latest->listing() != pin.listing) ThrowSerializationFailure(name, kRewritten);
    return latest;
  }
  table::FileStamps& stamps = pin.snapshot->stamps();
  stamps.Clear();
  const auto is_there = [](const table::FileStamp& stamp) { return stamp.missing.empty(); };
  if (!std::ranges::all_of(stamps.Find(workspace_.context, pin.snapshot->files()), is_there))
    ThrowSerializationFailure(name, "has lost files of the pinned version, as to a vacuum");
  if (pin.opened) latest = pin.opened;
  if (latest && latest->name() != name) latest = nullptr;
  latest = query::LakeTable::OpenAt(workspace_, entry, pin.snapshot, std::move(latest));
  if (pin.opened && pin.opened->ContentHash() != latest->ContentHash())
    ThrowSerializationFailure(name, "has had files of the pinned version overwritten");
  return pin.opened = latest;
}

void PinnedLake::RequireNotRemoved(const std::string& name) const {
  for (const auto& [path, pin] : pins_) {
    if (pin.entry.name.back() != name || workspace_.lake.Find(pin.entry.name)) continue;
    ThrowSerializationFailure(query::Describe(pin.entry.name), "has been removed from the lake");
  }
}

}  // namespace lakekey::serve
