#include "storage/names.h"

#include <atomic>
#include <filesystem>

#include "base/text.h"
#include "lakekey/error.h"

namespace lakekey::storage {
namespace {

struct Registration {
  std::unique_ptr<NameResolver> resolver;
  const Registration* earlier = nullptr;
};

// Never destroyed, since a background thread may be in a request when the process ends.
std::atomic<const Registration*> registrations = nullptr;

// Gives the empty value for a name that its catalog does not have, as for a missing folder.
template <typename Ask>
auto UnlessUnknown(const Ask& ask) -> decltype(ask()) {
  try {
    return ask();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    return {};
  }
}

class NamedStorage final : public Storage {
 public:
  std::optional<Entry> Stat(const std::string& name) override {
    const auto storage = UnlessUnknown([&] { return Behind(name, Access::kRead); });
    return storage ? storage->Stat(PhysicalPath(name)) : std::nullopt;
  }

  std::vector<Entry> List(const std::string& name, std::string_view from) override {
    const auto storage = UnlessUnknown([&] { return Behind(name, Access::kRead); });
    return storage ? storage->List(PhysicalPath(name), from) : std::vector<Entry>();
  }

  std::shared_ptr<InputFile> Open(const std::string& name) override {
    return Behind(name, Access::kRead)->Open(PhysicalPath(name));
  }

  std::string ReadAll(const std::string& name) override {
    return Behind(name, Access::kRead)->ReadAll(PhysicalPath(name));
  }

  std::unique_ptr<OutputFile> Create(const std::string& name, Durability durability) override {
    return Behind(name, Access::kWrite)->Create(PhysicalPath(name), durability);
  }

  bool PutIfAbsent(const std::string& name, std::string_view bytes) override {
    return Behind(name, Access::kWrite)->PutIfAbsent(PhysicalPath(name), bytes);
  }

  void Put(const std::string& name, std::string_view bytes, Durability durability) override {
    Behind(name, Access::kWrite)->Put(PhysicalPath(name), bytes, durability);
  }

  void Delete(const std::string& name) override {
    Behind(name, Access::kWrite)->Delete(PhysicalPath(name));
  }

 private:
  // The storage that may reach the file that a name stands for.
  static std::shared_ptr<Storage> Behind(const std::string& name, Access access) {
    if (auto vended = ResolverOf(name)->Authorize(name, access))
      return ObjectsWith(std::move(vended));
    return {std::shared_ptr<Storage>(), &Local()};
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

bool InObjectStore(const std::string& path) {
  return UnlessUnknown([&] { return IsRemote(PhysicalPath(path)); });
}

bool IsLink(const std::string& path) {
  std::error_code ignored;
  return UnlessUnknown([&] { return std::filesystem::is_symlink(PhysicalPath(path), ignored); });
}

Location LocateFor(const std::string& path, Access access) {
  Location location = Locate(PhysicalPath(path));
  if (IsName(path)) location.vended = ResolverOf(path)->Authorize(path, access);
  return location;
}

}  // namespace lakekey::storage
