// A catalog's name for a folder can start a path. Requests for such a path carry the credentials
// that the catalog vends, and requests for a plain URL never do, even if it is the same place.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "storage/object/location.h"
#include "storage/object/vended_credentials.h"
#include "storage/storage.h"

namespace lakekey::storage {

/// Gives meaning to the paths of one URL scheme. Every method is thread-safe.
class NameResolver {
 public:
  virtual ~NameResolver() = default;
  /// What its names start with, including "://".
  virtual std::string_view scheme() const = 0;
  /// The local path or the store's URL that a name stands for.
  virtual std::string PhysicalPath(const std::string& name) = 0;
  /// See storage::Canonical.
  virtual std::string Canonical(const std::string& name) = 0;
  /// Credentials that allow `access` to a name's files, or null for files on a disk. Throws kIo if
  /// the access is denied.
  virtual std::shared_ptr<VendedCredentials> Authorize(const std::string& name, Access access) = 0;
};

/// From now on, paths of the resolver's scheme are names. It lives as long as the process.
void Register(std::unique_ptr<NameResolver> resolver);

/// Null for a local path or a store's URL.
NameResolver* ResolverOf(std::string_view path);
inline bool IsName(std::string_view path) { return ResolverOf(path) != nullptr; }

/// The storage of all names.
Storage& Named();

/// The local path or the store's URL behind a name. Any other path is returned as it is.
std::string PhysicalPath(const std::string& path);
/// Whether a path is in an object store, or is a name for a place in one.
bool InObjectStore(const std::string& path);
/// Whether a path is a symbolic link, or is a name for one.
bool IsLink(const std::string& path);

/// Locate, for a store's URL or a name that stands for one.
Location LocateFor(const std::string& path, Access access);

}  // namespace lakekey::storage
