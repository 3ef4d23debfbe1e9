#include <algorithm>
#include <map>

#include "base/tasks.h"
#include "storage/names.h"
#include "storage/object/client.h"
#include "storage/remote.h"

namespace lakekey::storage {
namespace {

// The positions, among the paths that were asked for, of each key.
using WantedKeys = std::multimap<std::string, std::size_t>;

struct KeyRange {
  Location place;  // Gives the bucket and its credentials.
  WantedKeys keys;
};

// Lists from the first key to the last, through all folders.
void ListBetween(const KeyRange& listing, std::vector<std::optional<Entry>>& entries) {
  constexpr int kPageKeys = 1000;
  const std::string& first = listing.keys.begin()->first;
  const std::string& last = listing.keys.rbegin()->first;
  std::size_t shared = std::ranges::mismatch(first, last).in1 - first.begin();
  // A prefix must be whole UTF-8.
  while (shared > 0 && shared < first.size() && (first[shared] & 0xc0) == 0x80) --shared;
  Page page;
  do {
    SendRequest("list", listing.place, [&](Bucket& bucket) {
      page = bucket.List(
          {.prefix = first.substr(0, shared), .page = page.next, .most = kPageKeys, .deep = true});
    });
    for (const Entry& entry : page.entries) {
      for (auto [at, end] = listing.keys.equal_range(entry.name); at != end; ++at)
        entries[at->second] = entry;
    }
  } while (!page.next.empty());
}

}  // namespace

std::vector<std::optional<Entry>> StatAll(const Context& context, const std::string& folder,
                                          std::span<const std::string> paths) {
  constexpr std::size_t kFewKeys = 4;
  constexpr std::size_t kPathsPerTask = 512;
  std::vector<std::optional<Entry>> entries(paths.size());
  std::vector<std::size_t> local;
  // Keys that begin alike share a listing, which thereby leaves out the folder's log.
  std::map<std::string, KeyRange> groups;
  const std::string inside = JoinPath(folder, "");
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const std::string& path = paths[i];
    const std::string physical = PhysicalPath(path);
    if (!IsRemote(physical)) {
      local.push_back(i);
      continue;
    }
    const std::size_t length = path.starts_with(inside) ? inside.size() : path.rfind('/') + 1;
    const auto [group, is_new] = groups.try_emplace(path.substr(0, length + 1));
    if (is_new) group->second.place = LocateFor(path.substr(0, length), Access::kRead);
    group->second.keys.emplace(Locate(physical).key, i);
  }
  std::vector<KeyRange> listings;
  for (auto& [start, group] : groups) {
    if (group.keys.size() > kFewKeys) {
      listings.push_back(std::move(group));
      continue;
    }
    for (const auto& key : group.keys) listings.push_back({group.place, {key}});
  }
  if (!listings.empty()) {
    ParallelRequests(context, listings.front().place.url(), listings.size(),
                     [&](std::size_t i) { ListBetween(listings[i], entries); });
  }
  ParallelFor(context, (local.size() + kPathsPerTask - 1) / kPathsPerTask,
              [&](std::size_t task, std::size_t /*worker*/) {
                const auto rest = std::span(local).subspan(task * kPathsPerTask);
                for (const std::size_t i : rest.first(std::min(rest.size(), kPathsPerTask)))
                  entries[i] = For(paths[i]).Stat(paths[i]);
              });
  return entries;
}

}  // namespace lakekey::storage
