#include "catalog/catalog.h"

#include <functional>

#include "base/handle_cache.h"
#include "catalog/path/metadata_file.h"
#include "catalog/path/path_catalog.h"
#include "catalog/rest/rest_catalog.h"
#include "catalog/unity/unity_catalog.h"
#include "iceberg/delete_files.h"
#include "iceberg/outline.h"

namespace lakekey::catalog {
namespace {

// Storage can meet a name before any table is opened, so the catalogs are there from the start.
[[maybe_unused]] const bool kHasCatalogs = [] {
  Register(unity::NewCatalog());
  Register(rest::NewCatalog());
  return true;
}();

Catalog& CatalogOf(const std::string& name) {
  static PathCatalog paths;
  if (storage::IsName(name)) return NamedCatalogOf(name);
  return IsMetadataFile(name) ? MetadataFiles() : paths;
}

// Null if the table must be opened anew, which also gives the error for one that is gone or
// damaged.
table::SnapshotPtr TryToReopen(const table::SnapshotPtr& known) {
  try {
    return known ? known->Reopen() : nullptr;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kBadInput) throw;
    return nullptr;
  }
}

std::string SnapshotCacheKey(const std::string& name) { return "snapshot " + name; }

table::SnapshotPtr OpenLatest(const Context& context, const std::string& name,
                              const std::function<table::SnapshotPtr()>& open) {
  iceberg::LimitEqualityKeys(context);
  const std::string key = SnapshotCacheKey(name);
  table::SnapshotPtr latest = TryToReopen(context.cache().Find<table::Snapshot>(key));
  if (!latest) latest = open();
  if (latest) context.cache().Put(key, latest);
  return latest;
}

}  // namespace

table::SnapshotPtr OpenTable(const Context& context, const std::string& name,
                             std::optional<std::int64_t> version) {
  if (!version)
    return OpenLatest(context, name, [&] { return CatalogOf(name).Open(name, std::nullopt); });
  iceberg::LimitEqualityKeys(context);
  return CatalogOf(name).Open(name, table::SnapshotId(*version));
}

std::optional<table::Outline> OpenOutline(const Context& context, const std::string& name) {
  const std::string key = SnapshotCacheKey(name);
  if (context.cache().Find<table::Snapshot>(key) || !IsIcebergName(name) || !IsTable(name))
    return std::nullopt;
  table::SnapshotPtr empty;
  try {
    empty = OpenTable(context, name, iceberg::kNoSnapshot);
  } catch (const Error& error) {
    // A tag may be from before the column that is refused.
    if (error.kind() != ErrorKind::kUnsupported) throw;
    return std::nullopt;
  }
  table::Outline outline = iceberg::OutlineOf(iceberg::AsIceberg(*empty));
  outline.open_whole = [&context, key, open = std::move(outline.open_whole)] {
    table::SnapshotPtr whole = open();
    context.cache().Put(key, whole);
    return whole;
  };
  return outline;
}

bool IsTable(const std::string& name) { return CatalogOf(name).HasTable(name); }

table::SnapshotPtr FindTable(const Context& context, const std::string& name) {
  auto* const server = dynamic_cast<rest::IcebergCatalog*>(&CatalogOf(name));
  if (server == nullptr) return IsTable(name) ? OpenTable(context, name) : nullptr;
  return OpenLatest(context, name, [&] { return server->Find(name); });
}

table::DefinitionPtr DefineTable(const std::string& name, const table::NewTable& table) {
  return CatalogOf(name).Define(name, table);
}

table::SnapshotPtr ImportTable(const std::string& name, std::string_view bytes) {
  return CatalogOf(name).Import(name, bytes);
}

void RequireWritable(const std::string& name) { CatalogOf(name).RequireWritable(name); }

std::vector<Constraint> ConstraintsOf(const std::string& name) {
  return IsBareName(name) ? CatalogOf(name).Constraints(name) : std::vector<Constraint>();
}

bool IsIcebergName(const std::string& name) { return CatalogOf(name).IsIceberg(name); }

std::optional<std::string> SideTable(const std::string& table, std::string_view own_name) {
  if (!IsBareName(table) || !IsIcebergName(table)) return std::nullopt;
  return ParseName(table).Sibling(std::string(own_name)).url();
}

bool IsSideTable(std::string_view own_name) {
  return own_name.starts_with("lakekey_state_") || own_name.starts_with("lakekey_files_") ||
         own_name.starts_with(kPrivatePrefix) || own_name == kWatchResultsName;
}

bool IsSchemaName(const std::string& name) {
  if (!IsBareName(name)) return false;
  if (ParseName(name).table.empty()) return true;
  const Name schema = ParseLakeName(name);
  return schema.table.empty() && !IsTable(name) && NamedCatalogOf(name).HasSchema(schema);
}

std::string NamedCatalog::Canonical(const std::string& name) {
  const Name parts = ParseName(name);
  try {
    if (!parts.table.empty()) return storage::Canonical(PhysicalPath(name));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
  }
  return storage::JoinPath(parts.url(), parts.below);
}

void Register(std::unique_ptr<NamedCatalog> catalog) { storage::Register(std::move(catalog)); }

NamedCatalog& NamedCatalogOf(std::string_view name) {
  return dynamic_cast<NamedCatalog&>(*storage::ResolverOf(name));
}

}  // namespace lakekey::catalog
