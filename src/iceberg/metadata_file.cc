// A table that is known only by one of its metadata files.

#include <libdeflate.h>

#include <mutex>
#include <new>

#include "base/error.h"
#include "iceberg/home.h"
#include "iceberg/json_fields.h"
#include "storage/storage.h"

namespace lakekey::iceberg {
namespace {

std::string Gunzip(std::string_view bytes, const std::string& path) {
  constexpr std::size_t kMaxBytes = 1 << 30;
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  for (std::size_t room = std::min(16 * bytes.size(), kMaxBytes);;
       room = std::min(4 * room, kMaxBytes)) {
    std::string text(room, '\0');
    std::size_t size = 0;
    const libdeflate_result result = libdeflate_gzip_decompress(
        inflater.get(), bytes.data(), bytes.size(), text.data(), text.size(), &size);
    text.resize(size);
    if (result == LIBDEFLATE_SUCCESS) return text;
    if (result != LIBDEFLATE_INSUFFICIENT_SPACE) table::ThrowDamaged(path, "it is not valid gzip");
    if (room == kMaxBytes) {
      throw Error(ErrorKind::kLimit, Str("{} holds over 1 GiB of metadata", path),
                  "expire the table's old snapshots");
    }
  }
}

std::string ReadMetadataText(const std::string& path) {
  std::string bytes = storage::For(path).ReadAll(path);
  return bytes.starts_with("\x1f\x8b") ? Gunzip(bytes, path) : bytes;
}

class MetadataFile final : public CatalogClient {
 public:
  explicit MetadataFile(std::string path) : path_(std::move(path)) {}

  const std::string& name() const override { return path_; }

  std::string Locate(std::string_view uri) const override {
    std::call_once(located_, [&] { FindRoot(); });
    const std::string path = StoragePath(uri);
    return !root_.empty() && path.starts_with(location_) ? root_ + path.substr(location_.size())
                                                         : path;
  }

  std::optional<LoadedTable> Load() const override {
    return storage::For(path_).Stat(path_)
               ? std::optional(LoadedTable{path_, ReadMetadataText(path_)})
               : std::nullopt;
  }
  std::optional<LoadedTable> Create(const std::string& /*body*/) const override { Refuse(); }
  CommitReply Commit(const std::string& /*body*/) const override { Refuse(); }

 private:
  void FindRoot() const {
    const std::string_view name = "metadata/";
    const std::string file = storage::IsRemote(path_) ? path_ : storage::Canonical(path_);
    const std::string folder = file.substr(0, file.rfind('/') + 1);
    if (!folder.ends_with(Str("/{}", name))) return;
    simdjson::dom::parser parser;
    const JsonField json(parser, ReadMetadataText(path_), "it", path_);
    // Metadata that is kept apart from the table says nothing of where that is now.
    if (const auto properties = json.Find("properties");
        properties && properties->Find("write.metadata.path")) {
      return;
    }
    location_ = StoragePath(json["location"].As<std::string_view>());
    if (!location_.ends_with('/')) location_ += '/';
    root_ = folder.substr(0, folder.size() - name.size());
  }

  [[noreturn]] void Refuse() const {
    throw Error(ErrorKind::kUnsupported, Str("{} is a metadata file, which is read-only", path_),
                "name the table in its catalog, as iceberg://CATALOG.NAMESPACE.TABLE");
  }

  std::string path_;
  mutable std::once_flag located_;
  mutable std::string location_;
  mutable std::string root_;
};

}  // namespace

Metadata ReadMetadata(const std::string& path) {
  return ParseMetadata(ReadMetadataText(path), path);
}

ClientPtr MetadataFileClient(std::string path) {
  return std::make_shared<MetadataFile>(std::move(path));
}

}  // namespace lakekey::iceberg
