#include "catalog/path/metadata_file.h"

#include "base/error.h"
#include "base/numbers.h"
#include "iceberg/home.h"
#include "iceberg/metadata.h"
#include "iceberg/snapshot.h"
#include "storage/storage.h"

namespace lakekey::catalog {
namespace {

bool HasMetadataEnding(std::string_view name) {
  return name.ends_with("metadata.json") || name.ends_with("metadata.json.gz");
}

class MetadataFileCatalog final : public Catalog {
 public:
  bool HasTable(const std::string& /*name*/) override { return true; }
  bool IsIceberg(const std::string& /*name*/) override { return true; }

  table::SnapshotPtr Open(const std::string& name,
                          std::optional<table::SnapshotId> version) override {
    const iceberg::HomePtr home = HomeOf(name);
    return iceberg::Snapshot::Open(home, home->Load(), version);
  }

  table::DefinitionPtr Define(const std::string& name, const table::NewTable& /*table*/) override {
    throw ReadOnly(name);
  }

  table::SnapshotPtr Import(const std::string& name, std::string_view bytes) override {
    return iceberg::Snapshot::Import(HomeOf(name), bytes);
  }

  void RequireWritable(const std::string& name) override { throw ReadOnly(name); }

 private:
  static iceberg::HomePtr HomeOf(const std::string& path) {
    return std::make_shared<iceberg::Home>(iceberg::MetadataFileClient(path));
  }

  static Error ReadOnly(const std::string& path) {
    return {ErrorKind::kUnsupported,
            Str("cannot write to {}: only its catalog can change an Iceberg table", path),
            "name the table as iceberg://CATALOG.NAMESPACE.TABLE"};
  }
};

}  // namespace

std::optional<std::int64_t> MetadataNumber(std::string_view name) {
  if (!HasMetadataEnding(name)) return std::nullopt;
  if (name.starts_with('v')) name.remove_prefix(1);
  const std::string_view digits = name.substr(0, name.find_first_not_of("0123456789"));
  if (digits.empty() || name.find(".metadata.json") == std::string_view::npos) return std::nullopt;
  return ParseInteger(digits).value_or(0);
}

bool IsMetadataFile(const std::string& path) {
  if (!HasMetadataEnding(path)) return false;
  const auto entry = storage::For(path).Stat(path);
  if (!entry || entry->is_folder) return false;
  const std::size_t slash = path.rfind('/');
  const std::string folder = slash == std::string::npos ? "." : path.substr(0, slash + 1);
  // There it counts even if it is damaged.
  if (MetadataNumber(path.substr(slash + 1)) && storage::BaseName(folder) == "metadata")
    return true;
  // Elsewhere it may be any JSON that holds rows.
  constexpr std::int64_t kMaxBytes = 256 << 20;
  if (entry->size == 0 || entry->size > kMaxBytes) return false;
  try {
    iceberg::ReadMetadata(path);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kBadInput) return false;
    throw;
  }
  return true;
}

Catalog& MetadataFiles() {
  static MetadataFileCatalog catalog;
  return catalog;
}

}  // namespace lakekey::catalog
