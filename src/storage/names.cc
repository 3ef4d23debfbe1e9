#include "storage/names.h"

#include <atomic>
#include <filesystem>

#include "base/text.h"

namespace lakekey::storage {
namespace {

struct Registration {
  std::unique_ptr<NameResolver> resolver;
  const Registration* earlier = nullptr;
};

// Never destroyed, since a background thread may be in a request when the process ends.
std::atomic<const Registration*> registrations = nullptr;

// The file that a name stands for, and the storage that may reach it.
class ResolvedName {
 public:
  ResolvedName(const std::string& name, Access access) {
    if (auto vended = ResolverOf(name)->Authorize(name, access))
      objects_ = ObjectsWith(std::move(vended));
    path_ = PhysicalPath(name);
  }

  Storage& storage() const { return objects_ ? *objects_ : Local(); }
  const std::string& path() const { return path_; }

 private:
  std::unique_ptr<Storage> objects_;
  std::string path_;
};

class NamedStorage final : public Storage {
 public:
  std::optional<Entry> Stat(const std::string& name) override {
    const ResolvedName file(name, Access::kRead);
    return file.storage().Stat(file.path());
  }

  std::vector<Entry> List(const std::string& name, std::string_view from) override {
    const ResolvedName file(name, Access::kRead);
    return file.storage().List(file.path(), from);
  }

  std::shared_ptr<InputFile> Open(const std::string& name) override {
    const ResolvedName file(name, Access::kRead);
    return file.storage().Open(file.path());
  }

  std::string ReadAll(const std::string& name) override {
    const ResolvedName file(name, Access::kRead);
    return file.storage().ReadAll(file.path());
  }

  std::unique_ptr<OutputFile> Create(const std::string& name, Durability durability) override {
    const ResolvedName file(name, Access::kWrite);
    return file.storage().Create(file.path(), durability);
  }

  bool PutIfAbsent(const std::string& name, std::string_view bytes) override {
    const ResolvedName file(name, Access::kWrite);
    return file.storage().PutIfAbsent(file.path(), bytes);
  }

  void Put(const std::string& name, std::string_view bytes, Durability durability) override {
    const ResolvedName file(name, Access::kWrite);
    file.storage().Put(file.path(), bytes, durability);
  }

  void Delete(const std::string& name) override {
    const ResolvedName file(name, Access::kWrite);
    file.storage().Delete(file.path());
  }
};

}  // namespace

void Register(std::unique_ptr<NameResolver> resolver) {
  auto* added = new Registration{std::move(resolver), registrations};
  while (!registrations.compare_exchange_weak(added->earlier, added)) {
  }
}

NameResolver* ResolverOf(std::string_view path) {
  for (const Registration* each = registrations; each != nullptr; each = each->earlier) {
    const std::string_view scheme = each->resolver->scheme();
    if (EqualsIgnoreCase(path.substr(0, scheme.size()), scheme)) return each->resolver.get();
  }
  return nullptr;
}

Storage& Named() {
  static NamedStorage storage;
  return storage;
}

std::string PhysicalPath(const std::string& path) {
  return IsName(path) ? ResolverOf(path)->PhysicalPath(path) : path;
}

bool InObjectStore(const std::string& path) { return IsRemote(PhysicalPath(path)); }

bool IsLink(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_symlink(PhysicalPath(path), ignored);
}

Location LocateFor(const std::string& path, Access access) {
  Location location = Locate(PhysicalPath(path));
  if (IsName(path)) location.vended = ResolverOf(path)->Authorize(path, access);
  return location;
}

}  // namespace lakekey::storage
