#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/name.h"
#include "catalog/rest/server.h"
#include "iceberg/catalog_client.h"
#include "storage/object/vended_credentials.h"

namespace lakekey::catalog::rest {

/// One name on a server, and what the server last said of it. Every method is thread-safe. It must
/// live as long as the process, since the clients of stores keep its credentials.
class RemoteTable {
 public:
  RemoteTable(const Server& server, Name name) : server_(server), name_(std::move(name)) {}

  // These four always ask the server. See iceberg::CatalogClient.

  bool Exists();
  std::optional<iceberg::LoadedTable> Load();
  std::optional<iceberg::LoadedTable> Create(const std::string& body);
  iceberg::CommitReply Commit(const std::string& body);

  // The rest ask only if they have no answer yet, and throw kNotFound if there is no table.

  /// The local path or store's URL of what follows the name in a storage path.
  std::string PhysicalPath(std::string_view below);
  /// The reverse, for a file that the metadata names. Nothing if it is reached without the catalog.
  std::optional<std::string> Below(const std::string& physical);
  /// Null for a file on a disk.
  std::shared_ptr<storage::VendedCredentials> Authorize(const std::string& physical,
                                                        storage::Access access);

 private:
  /// Where the table is, and how its files are reached.
  struct Place {
    std::string uuid;
    std::string location;  ///< As storage spells it.
    Settings config;
    std::map<std::string, Settings> by_prefix;
    bool is_staged = false;
  };
  using PlacePtr = std::shared_ptr<const Place>;

  std::optional<iceberg::LoadedTable> Fetch(bool wants_credentials);
  /// Takes in a reply that has the table's metadata. That of a commit has no settings.
  iceberg::LoadedTable Accept(const std::string& action, storage::HttpReply& reply,
                              bool has_settings);
  void Forget();
  PlacePtr RequirePlace();
  /// The longest prefix of `physical` that has credentials, or "".
  static std::string PrefixOf(const Place& place, const std::string& physical);
  Settings SettingsFor(const Place& place, const std::string& physical) const;
  storage::Credentials Vend(const std::string& physical, bool is_renewal);

  const Server& server_;
  const Name name_;
  std::mutex mutex_;
  PlacePtr place_;
  bool is_known_missing_ = false;
  std::string etag_;
  iceberg::LoadedTable loaded_;  ///< What `etag_` stands for.
  std::map<std::string, std::shared_ptr<storage::VendedCredentials>> vended_;
};

/// Whether what follows a name stands for a file outside the table's location.
bool IsOutside(std::string_view below);

}  // namespace lakekey::catalog::rest
