// Where a table lives, and what has been read from there.

#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "iceberg/catalog_client.h"
#include "iceberg/manifest.h"
#include "iceberg/metadata.h"

namespace lakekey::iceberg {

/// One branch or tag of a table. It remembers the metadata files that it read last, since none ever
/// changes. Threads may share it.
class Home final {
 public:
  explicit Home(ClientPtr client, std::string ref = kMainBranch)
      : client_(std::move(client)), ref_(std::move(ref)) {}

  const ClientPtr& client() const { return client_; }
  const std::string& table() const { return client_->name(); }
  const std::string& ref() const { return ref_; }

  /// The latest metadata: the same object as before, if nothing has changed. kNotFound if there is
  /// no such table.
  MetadataPtr Load() const;
  /// The same for a reply that the client has given.
  MetadataPtr Adopt(const LoadedTable& loaded) const;

  std::vector<ManifestFile> ReadManifestList(const SnapshotRecord& snapshot) const;
  /// Any that `known` has are not read again.
  std::vector<ManifestPtr> ReadManifests(const Metadata& metadata, std::vector<ManifestFile> files,
                                         std::span<const ManifestPtr> known) const;

 private:
  void Remember(const ManifestPtr& manifest) const;

  ClientPtr client_;
  std::string ref_;

  mutable std::mutex mutex_;
  mutable MetadataPtr metadata_;
  mutable std::size_t metadata_hash_ = 0;
  // For walks through the history, where each commit shares most with the one before.
  mutable std::deque<std::pair<std::string, std::vector<ManifestFile>>> recent_lists_;
  mutable std::deque<ManifestPtr> recent_manifests_;
  mutable std::size_t recent_entries_ = 0;
};
using HomePtr = std::shared_ptr<const Home>;

/// A metadata file, which may be gzipped, as a table that cannot be written. If it lies in a folder
/// called metadata, the folder above stands for the table's location, so a copy reads its own
/// files.
ClientPtr MetadataFileClient(std::string path);

/// A location as storage spells it: "file:/a" is "/a", and "s3a://b/k" is "s3://b/k".
std::string StoragePath(std::string_view uri);

/// Below a table's name, this starts the path of a file outside its location.
inline constexpr std::string_view kOutside = "_at/";
/// Such a path: "_at/s3/b/k" for "s3://b/k", and "_at/_disk/a" for "/a".
std::string OutsideName(std::string_view physical);
/// Its inverse.
std::string OutsidePlace(std::string_view name);

}  // namespace lakekey::iceberg
