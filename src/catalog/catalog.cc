#include "catalog/catalog.h"

#include "catalog/path/path_catalog.h"
#include "catalog/unity/unity_catalog.h"

namespace lakekey::catalog {
namespace {

// Storage can meet a name before any table is opened, so the catalogs are there from the start.
[[maybe_unused]] const bool kHasCatalogs = [] {
  Register(unity::NewCatalog());
  return true;
}();

Catalog& CatalogOf(const std::string& name) {
  static PathCatalog paths;
  if (storage::IsName(name)) return NamedCatalogOf(name);
  return paths;
}

}  // namespace

table::SnapshotPtr OpenTable(const Context& /*context*/, const std::string& name,
                             std::optional<std::int64_t> version) {
  return CatalogOf(name).Open(name, std::optional<table::SnapshotId>(version));
}

bool IsTable(const std::string& name) { return CatalogOf(name).HasTable(name); }

table::SnapshotPtr FindTable(const Context& context, const std::string& name) {
  return IsTable(name) ? OpenTable(context, name) : nullptr;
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

std::string NamedCatalog::Canonical(const std::string& name) {
  const Name parts = ParseName(name);
  return parts.table.empty() ? storage::JoinPath(parts.url(), parts.below)
                             : storage::Canonical(PhysicalPath(name));
}

void Register(std::unique_ptr<NamedCatalog> catalog) { storage::Register(std::move(catalog)); }

NamedCatalog& NamedCatalogOf(std::string_view name) {
  return dynamic_cast<NamedCatalog&>(*storage::ResolverOf(name));
}

}  // namespace lakekey::catalog
