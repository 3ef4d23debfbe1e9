#include <algorithm>

#include "base/read_meter.h"
#include "storage/object/client.h"
#include "storage/object/object_writer.h"
#include "storage/object/vended_credentials.h"
#include "storage/remote.h"

namespace lakekey::storage {
namespace {

constexpr int kPageEntries = 1000;

std::string PrefixOf(const Location& folder) { return folder.key.empty() ? "" : folder.key + "/"; }

class ObjectStorage final : public Storage {
 public:
  explicit ObjectStorage(std::shared_ptr<VendedCredentials> vended) : vended_(std::move(vended)) {}

  std::optional<Entry> Stat(const std::string& path) override {
    const Location location = Place(path);
    std::optional<Entry> entry;
    const auto head = [&](Bucket& bucket) { entry = bucket.Head(location.key).entry; };
    if (!location.key.empty()) SendRequest("look at", location, head, RequestFailure::kMissing);
    if (!entry && (!ListKeys(location, "", 1).empty() || location.key.empty()))
      entry = Entry{.is_folder = true};
    if (entry) entry->name = location.key.substr(location.key.rfind('/') + 1);
    return entry;
  }

  std::vector<Entry> List(const std::string& folder, std::string_view from) override {
    const Location location = Place(folder);
    const std::string prefix = PrefixOf(location);
    // Stores start after a name, not at it.
    const std::string after =
        from.size() > 1 ? prefix + std::string(from.substr(0, from.size() - 1)) : "";
    std::vector<Entry> entries = ListKeys(location, after, SIZE_MAX);
    for (Entry& entry : entries) {
      entry.name.erase(0, prefix.size());
      if (entry.name.ends_with('/')) entry.name.pop_back();
    }
    // Consoles and Hadoop mark folders with empty objects.
    std::erase_if(entries, [&](const Entry& entry) {
      return entry.name.empty() || entry.name == "." || entry.name == ".." ||
             entry.name.ends_with("_$folder$") || entry.name < from;
    });
    std::ranges::sort(entries, {}, &Entry::name);
    return entries;
  }

  std::shared_ptr<InputFile> Open(const std::string& path) override {
    const Location location = Place(path);
    Entry entry;
    SendRequest("open", location, [&](Bucket& bucket) { entry = bucket.Head(location.key).entry; });
    return OpenObject(location, entry);
  }

  std::string ReadAll(const std::string& path) override {
    const Location location = Place(path);
    std::string bytes;
    SendRequest("read", location,
                [&](Bucket& bucket) { bytes = bucket.Get(location.key, std::nullopt).bytes; });
    ReadMeter::Count(bytes.size());
    return bytes;
  }

  std::unique_ptr<OutputFile> Create(const std::string& path, Durability /*durability*/) override {
    return std::make_unique<ObjectWriter>(Place(path), false);
  }

  bool PutIfAbsent(const std::string& path, std::string_view bytes) override {
    // One request whatever the size, since that is what RequireConditionalPut has tried.
    const Location location = Place(path);
    try {
      Client::Of(location).Retry(
          [&](Bucket& bucket) { bucket.Put({.key = location.key, .if_absent = true}, bytes); });
      return true;
    } catch (const RequestFailure& failure) {
      if (failure.status == RequestFailure::kTaken) return false;
      const Error error = ErrorFor(failure, "write", location);
      const ErrorKind kind = failure.may_have_landed ? ErrorKind::kInDoubt
                             : failure.status == RequestFailure::kNotImplemented
                                 ? ErrorKind::kUnsupported
                                 : error.kind();
      throw Error(kind, error.message(), error.advice());
    }
  }

  void Put(const std::string& path, std::string_view bytes, Durability durability) override {
    const auto file = Create(path, durability);
    file->Write(bytes);
    file->Close();
  }

  void Delete(const std::string& path) override {
    const Location location = Place(path);
    const auto remove = [&](Bucket& bucket) { bucket.Delete(location.key); };
    SendRequest("delete", location, remove, RequestFailure::kMissing);
  }

 private:
  Location Place(const std::string& path) const {
    Location location = Locate(path);
    location.vended = vended_;
    return location;
  }

  // Stops once it has `enough`. A page can be empty although more follow.
  static std::vector<Entry> ListKeys(const Location& folder, const std::string& after,
                                     std::size_t enough) {
    const auto most = static_cast<int>(std::min<std::size_t>(enough, kPageEntries));
    std::vector<Entry> entries;
    Page page;
    do {
      SendRequest("list", folder, [&](Bucket& bucket) {
        page = bucket.List({PrefixOf(folder), after, page.next, most});
      });
      std::ranges::move(page.entries, std::back_inserter(entries));
    } while (!page.next.empty() && entries.size() < enough);
    return entries;
  }

  std::shared_ptr<VendedCredentials> vended_;
};

}  // namespace

Storage& Objects() {
  static ObjectStorage storage(nullptr);
  return storage;
}

std::unique_ptr<Storage> ObjectsWith(std::shared_ptr<VendedCredentials> vended) {
  return std::make_unique<ObjectStorage>(std::move(vended));
}

}  // namespace lakekey::storage
