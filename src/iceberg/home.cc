#include "iceberg/home.h"

#include <algorithm>
#include <future>
#include <tuple>
#include <unordered_map>

#include "base/error.h"
#include "keys/hash.h"
#include "storage/remote.h"

namespace lakekey::iceberg {
namespace {

constexpr std::string_view kOnDisk = "_disk";

// Entries inherit these.
bool GivesSameEntries(const ManifestFile& a, const ManifestFile& b) {
  return std::tie(a.sequence_number, a.added_snapshot_id, a.first_row_id, a.has_deletes) ==
         std::tie(b.sequence_number, b.added_snapshot_id, b.first_row_id, b.has_deletes);
}

}  // namespace

MetadataPtr Home::Load() const {
  const auto loaded = client_->Load();
  if (!loaded) {
    throw Error(ErrorKind::kNotFound, Str("there is no Iceberg table {}", table()),
                "check the name");
  }
  return Adopt(*loaded);
}

MetadataPtr Home::Adopt(const LoadedTable& loaded) const {
  const std::string& file = loaded.metadata_location.empty() ? table() : loaded.metadata_location;
  // A location alone proves nothing: some catalogs have one for all versions.
  const std::size_t hash = keys::HashBytes(loaded.metadata);
  const std::scoped_lock lock(mutex_);
  if (!metadata_ || metadata_->file != file || metadata_hash_ != hash) {
    metadata_ =
        std::make_shared<Metadata>(metadata_ ? ParseMetadata(loaded.metadata, file, *metadata_)
                                             : ParseMetadata(loaded.metadata, file));
    metadata_hash_ = hash;
  }
  return metadata_;
}

std::vector<ManifestFile> Home::ReadManifestList(const SnapshotRecord& snapshot) const {
  constexpr std::size_t kKeptLists = 4;
  if (snapshot.is_encrypted) ThrowEncrypted(table());
  std::vector<ManifestFile> files;
  for (const std::string& path : snapshot.manifests) files.push_back({.path = path});
  if (snapshot.manifest_list.empty()) return files;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [uri, known] : recent_lists_) {
      if (uri == snapshot.manifest_list) return known;
    }
  }
  const std::string path = client_->Locate(snapshot.manifest_list);
  files = ParseManifestList(storage::For(path).ReadAll(path), path);
  const std::scoped_lock lock(mutex_);
  if (recent_lists_.size() == kKeptLists) recent_lists_.pop_front();
  recent_lists_.emplace_back(snapshot.manifest_list, files);
  return files;
}

std::vector<ManifestPtr> Home::ReadManifests(const Metadata& metadata,
                                             std::vector<ManifestFile> files,
                                             std::span<const ManifestPtr> known) const {
  constexpr std::size_t kReadAhead = 32;
  std::vector<ManifestPtr> manifests(files.size());
  std::unordered_map<std::string_view, std::size_t> places;
  for (std::size_t i = 0; i < files.size(); ++i) places.emplace(files[i].path, i);
  const auto reuse = [&](const ManifestPtr& manifest) {
    const auto place = places.find(manifest->file.path);
    if (place != places.end() && GivesSameEntries(manifest->file, files[place->second]))
      manifests[place->second] = manifest;
  };
  {
    const std::scoped_lock lock(mutex_);
    std::ranges::for_each(recent_manifests_, reuse);
  }
  std::ranges::for_each(known, reuse);

  std::vector<std::size_t> missing;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (!manifests[i]) missing.push_back(i);
  }
  std::deque<std::pair<std::string, std::future<std::string>>> reads;
  for (std::size_t done = 0; done < missing.size(); ++done) {
    while (reads.size() < std::min(kReadAhead, missing.size() - done)) {
      const std::string path = client_->Locate(files[missing[done + reads.size()]].path);
      reads.emplace_back(path, storage::ReadLater(path));
    }
    auto& [path, bytes] = reads.front();
    const std::size_t i = missing[done];
    manifests[i] =
        std::make_shared<Manifest>(ParseManifest(bytes.get(), std::move(files[i]), metadata, path));
    Remember(manifests[i]);
    reads.pop_front();
  }
  return manifests;
}

void Home::Remember(const ManifestPtr& manifest) const {
  constexpr std::size_t kKeptEntries = 20'000;
  constexpr std::size_t kKeptManifests = 256;
  const std::scoped_lock lock(mutex_);
  recent_manifests_.push_back(manifest);
  recent_entries_ += manifest->entries.size();
  while (recent_manifests_.size() > kKeptManifests ||
         (recent_entries_ > kKeptEntries && recent_manifests_.size() > 2)) {
    recent_entries_ -= recent_manifests_.front()->entries.size();
    recent_manifests_.pop_front();
  }
}

std::string StoragePath(std::string_view uri) {
  for (const std::string_view scheme : {"s3a://", "s3n://"}) {
    if (uri.starts_with(scheme)) return Str("s3://{}", uri.substr(scheme.size()));
  }
  for (const std::string_view start : {"file://localhost/", "file:///"}) {
    if (uri.starts_with(start)) return std::string(uri.substr(start.size() - 1));
  }
  const std::string_view local = "file:";
  const bool is_local = uri.starts_with(local) && !uri.starts_with("file://");
  return std::string(is_local ? uri.substr(local.size()) : uri);
}

std::string OutsideName(std::string_view physical) {
  if (!storage::IsRemote(physical)) return Str("{}{}{}", kOutside, kOnDisk, physical);
  return Str("{}{}", kOutside, std::string(physical).erase(physical.find("://"), 2));
}

std::string OutsidePlace(std::string_view name) {
  std::string place(name.substr(kOutside.size()));
  const std::size_t slash = std::min(place.find('/'), place.size());
  return place.substr(0, slash) == kOnDisk ? place.substr(slash) : place.insert(slash, ":/");
}

}  // namespace lakekey::iceberg
