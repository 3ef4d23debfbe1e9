#pragma once

// Ways to wait less for an object store. All of them also take local paths.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "storage/storage.h"

namespace lakekey::storage {

/// S3, Azure and Google Cloud Storage.
Storage& Objects();

/// Opens a file that a listing or a log has described. An object is not asked for its size again.
std::shared_ptr<InputFile> OpenKnown(const std::string& path, const Entry& entry);
/// Starts to fetch the last bytes of an object, where a footer is.
void PrefetchTail(const InputFile& file, std::int64_t bytes = 64 << 10);
/// Starts to read an object. A local file is read when its bytes are asked for.
std::future<std::string> ReadLater(const std::string& path);

/// ParallelFor, with many more threads if the tasks wait for the store that holds `place`.
void ParallelRequests(const Context& context, std::string_view place, std::size_t count,
                      const std::function<void(std::size_t index)>& task);

/// Storage::Stat for many files, most of which lie below `folder`. An object store is listed, at
/// about one request for a thousand objects.
std::vector<std::optional<Entry>> StatAll(const Context& context, const std::string& folder,
                                          std::span<const std::string> paths);

/// Open objects keep what was fetched, for a second pass. This fits that to a call's memory limit.
void KeepFetchedBytesFor(const Context& context);
/// How far ahead of its readers a scan should fetch.
std::int64_t ReadAheadBytes();

/// Refuses a store that lets PutIfAbsent replace an object. The first call for a bucket tries that
/// on the object `probe`, which it makes if need be.
void RequireConditionalPut(const std::string& probe);

/// Whether the bucket that holds a path keeps deleted objects. Nothing if the store does not say.
std::optional<bool> KeepsVersions(const std::string& path);

struct Subfolders {
  std::vector<std::string> names;
  bool is_complete = true;
};

/// The subfolders that one request shows of a folder in a store, however large that is. Nothing if
/// the credentials may not list it.
std::optional<Subfolders> FirstSubfolders(const std::string& url);

}  // namespace lakekey::storage
