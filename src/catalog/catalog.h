// From a name to a table. A name is a folder, a store's URL, or a Name in a catalog.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "catalog/name.h"
#include "lakekey/error.h"
#include "table/outline.h"
#include "table/snapshot.h"

namespace lakekey::catalog {

/// A primary key or, with a parent, a foreign key. The catalog enforces neither.
struct Constraint {
  std::string name;
  std::vector<std::string> columns;
  std::string parent;  ///< A name in the catalog.
  std::vector<std::string> parent_columns;
  bool rely = false;
};

/// Opens a version of a table, by default the latest. Every table is opened here. kNotFound if
/// there is no such table or version. If the context's cache has an earlier snapshot, the latest
/// costs only the commits since.
table::SnapshotPtr OpenTable(const Context& context, const std::string& name,
                             std::optional<std::int64_t> version = {});

/// The first step of opening an Iceberg table's latest version. Nothing for any other name, or if
/// the context's cache has the table. The result borrows the context.
std::optional<table::Outline> OpenOutline(const Context& context, const std::string& name);

/// Whether there is a table, rather than plain files or nothing.
bool IsTable(const std::string& name);

/// The latest version, or null unless IsTable.
table::SnapshotPtr FindTable(const Context& context, const std::string& name);

/// The definition with which a table::Transaction creates the table. This writes nothing.
table::DefinitionPtr DefineTable(const std::string& name, const table::NewTable& table);

/// The table that Snapshot::Export described. This reads nothing.
table::SnapshotPtr ImportTable(const std::string& name, std::string_view bytes);

/// Refuses a name that its catalog does not let lakekey write, whether or not a table is there.
void RequireWritable(const std::string& name);

/// What a table's catalog declares of it.
std::vector<Constraint> ConstraintsOf(const std::string& name);

/// Whether the table is an Iceberg table, or would be created as one.
bool IsIcebergName(const std::string& name);

/// The name of a table beside an Iceberg table, for state that its maintenance must not delete.
/// `own_name` is an IsSideTable. Nothing for a Delta table, which keeps that in its folder.
std::optional<std::string> SideTable(const std::string& table, std::string_view own_name);
/// Starts the name of a pipeline's private dataset in a schema, which is an IsSideTable.
inline constexpr const char* kPrivatePrefix = "lakekey_private_";
/// The results of watch in a schema, which are an IsSideTable.
inline constexpr const char* kWatchResultsName = "lakekey_watch";
/// Whether a table of this name, without its schema, is lakekey's own. Lakes hide those.
bool IsSideTable(std::string_view own_name);

/// Whether a bare name is that of a schema. Its catalog is asked only if it could be a table's too.
bool IsSchemaName(const std::string& name);

/// What the functions above ask. It chooses each table's format and committer. Every method is
/// thread-safe.
class Catalog {
 public:
  virtual ~Catalog() = default;

  virtual table::SnapshotPtr Open(const std::string& name,
                                  std::optional<table::SnapshotId> version) = 0;
  virtual bool HasTable(const std::string& name) = 0;
  virtual table::DefinitionPtr Define(const std::string& name, const table::NewTable& table) = 0;
  virtual table::SnapshotPtr Import(const std::string& name, std::string_view bytes) = 0;
  virtual void RequireWritable(const std::string& /*name*/) {}
  virtual bool IsIceberg(const std::string& /*name*/) { return false; }
  virtual std::vector<Constraint> Constraints(const std::string& /*name*/) { return {}; }
};

/// A catalog whose tables go by a Name. As a resolver, it says where their files are and vends
/// credentials for them.
class NamedCatalog : public Catalog, public storage::NameResolver {
 public:
  virtual bool HasSchema(const Name& schema) = 0;
  /// The tables that lakekey can read.
  virtual std::vector<Name> ListTables(const Name& schema) = 0;
  /// The name as the catalog spells it, if it is registered.
  virtual std::optional<Name> LookUp(const Name& table) = 0;
  /// The name of the table at a canonical `place`, if it is in `schema`. Otherwise `place`.
  virtual std::string NameOfPlace(const std::string& place, const Name& /*schema*/) {
    return place;
  }
  /// Says how names are written.
  virtual Error MalformedName() const = 0;

  std::string Canonical(const std::string& name) override;
};

/// From now on, the catalog has the names of its scheme. It lives as long as the process.
void Register(std::unique_ptr<NamedCatalog> catalog);

/// `name` is a storage::IsName.
NamedCatalog& NamedCatalogOf(std::string_view name);

}  // namespace lakekey::catalog
