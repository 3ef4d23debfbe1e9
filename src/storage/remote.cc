#include "storage/remote.h"

#include <array>

#include "base/error.h"
#include "base/read_meter.h"
#include "base/tasks.h"
#include "storage/names.h"
#include "storage/object/client.h"

namespace lakekey::storage {
namespace {

// A catalog's table may be on a disk. A lake's name has no one place.
bool WaitsForNetwork(std::string_view path) try {
  return InObjectStore(std::string(path));
} catch (const Error&) {
  return true;
}

}  // namespace

std::shared_ptr<InputFile> OpenKnown(const std::string& path, const Entry& entry) {
  if (!InObjectStore(path)) return For(path).Open(path);
  return OpenObject(LocateFor(path, Access::kRead), entry);
}

void PrefetchTail(const InputFile& file, std::int64_t bytes) {
  file.Prefetch(std::array{ByteRange{file.size() - bytes, bytes}});
}

std::future<std::string> ReadLater(const std::string& path) {
  if (!WaitsForNetwork(path))
    return std::async(std::launch::deferred, [path] { return For(path).ReadAll(path); });
  const auto bytes = std::make_shared<std::string>();
  return std::async(
      std::launch::deferred,
      [bytes, done = InBackground([bytes, path] { *bytes = For(path).ReadAll(path); })]() mutable {
        done.get();
        ReadMeter::Count(bytes->size());
        return std::move(*bytes);
      });
}

void ParallelRequests(const Context& context, std::string_view place, std::size_t count,
                      const std::function<void(std::size_t)>& task) {
  const auto each = [&](std::size_t index, std::size_t /*worker*/) { task(index); };
  if (!WaitsForNetwork(place)) return ParallelFor(context, count, each);
  Resources wide = context.resources();
  wide.threads = kMaxRequests / 2;
  ParallelFor(Context(std::move(wide)), count, each);
}

void RequireConditionalPut(const std::string& probe) {
  if (!InObjectStore(probe)) return;
  const Location location = LocateFor(probe, Access::kWrite);
  Client& client = Client::Of(location);
  if (client.honours_conditions) return;
  const auto is_put = [&] {
    try {
      client.Retry(
          [&](Bucket& bucket) { bucket.Put({.key = location.key, .if_absent = true}, ""); });
    } catch (const RequestFailure& failure) {
      if (failure.status == RequestFailure::kTaken) return false;
      if (failure.status != RequestFailure::kNotImplemented)
        throw ErrorFor(failure, "write", location);
    }
    return true;
  };
  // The first put may be the one that makes it.
  const bool may_be_new = is_put();
  if (may_be_new && is_put()) {
    For(probe).Delete(probe);
    throw Error(
        ErrorKind::kUnsupported,
        Str("{} does not honour conditional puts, so two writers could overwrite each other",
            location.root()),
        "upgrade the store, or its proxy, to one that supports If-None-Match");
  }
  client.honours_conditions = true;
}

std::optional<bool> KeepsVersions(const std::string& path) {
  std::optional<bool> keeps;
  try {
    Client::Of(LocateFor(path, Access::kRead)).Retry([&](Bucket& bucket) {
      keeps = bucket.KeepsVersions();
    });
  } catch (const RequestFailure&) {
    return std::nullopt;
  }
  return keeps;
}

std::optional<Subfolders> FirstSubfolders(const std::string& url) {
  constexpr int kMaxEntries = 200;
  const Location folder = Locate(url);
  const std::string prefix = JoinPath(folder.key, "");
  Page page;
  try {
    Client::Of(folder).Retry(
        [&](Bucket& bucket) { page = bucket.List({prefix, "", "", kMaxEntries}); });
  } catch (const RequestFailure& failure) {
    if (IsTransient(failure.status)) throw ErrorFor(failure, "list", folder);
    return std::nullopt;
  }
  Subfolders found{.is_complete = page.next.empty()};
  for (const Entry& entry : page.entries) {
    if (entry.is_folder && entry.name.size() > prefix.size()) {
      found.names.push_back(
          entry.name.substr(prefix.size(), entry.name.find('/', prefix.size()) - prefix.size()));
    }
  }
  return found;
}

}  // namespace lakekey::storage
