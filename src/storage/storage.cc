#include "storage/storage.h"

#include <atomic>
#include <filesystem>

#include "base/error.h"
#include "storage/names.h"
#include "storage/object/location.h"
#include "storage/remote.h"

namespace lakekey::storage {
namespace {

std::atomic<Storage*> injected = nullptr;

}  // namespace

std::string Storage::ReadAll(const std::string& path) {
  const auto file = Open(path);
  std::string bytes(file->size(), '\0');
  file->ReadAt(0, bytes.size(), bytes.data());
  return bytes;
}

Storage& For(std::string_view path) {
  if (Storage* storage = injected) return *storage;
  if (IsName(path)) return Named();
  return IsRemote(path) ? Objects() : Local();
}

ScopedStorage::ScopedStorage(Storage& storage) : previous_(injected.exchange(&storage)) {}

ScopedStorage::~ScopedStorage() { injected = previous_; }

bool IsRemote(std::string_view path) {
  const std::size_t scheme_end = path.find("://");
  return scheme_end != std::string_view::npos && path.find('/') > scheme_end;
}

std::string Canonical(const std::string& path) {
  if (IsName(path)) return ResolverOf(path)->Canonical(path);
  if (IsRemote(path)) return Locate(path).url();
  const std::filesystem::path absolute = std::filesystem::absolute(path);
  std::error_code error;
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(absolute, error);
  // A link such as /dev/fd/63 can lead to a pipe, or to a deleted file, which has no path.
  if (error == std::errc::no_such_file_or_directory) return absolute.lexically_normal();
  if (error) throw std::filesystem::filesystem_error("cannot resolve", absolute, error);
  return resolved;
}

bool IsSamePlace(const std::string& a, const std::string& b) {
  std::error_code ignored;
  if (a == b || std::filesystem::equivalent(a, b, ignored)) return true;
  return JoinPath(Canonical(a), "") == JoinPath(Canonical(b), "");
}

std::string BaseName(const std::string& path) {
  return (std::filesystem::path(Canonical(path)) / "").parent_path().filename();
}

std::string JoinPath(std::string_view folder, std::string_view name) {
  return Str("{}{}{}", folder, folder.empty() || folder.ends_with('/') ? "" : "/", name);
}

}  // namespace lakekey::storage
