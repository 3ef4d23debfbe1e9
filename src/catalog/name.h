#pragma once

#include <string>
#include <string_view>

#include "storage/names.h"

namespace lakekey::catalog {

/// The parts of SCHEME://catalog.schema, SCHEME://catalog.schema.table, or that with /file after
/// it.
struct Name {
  std::string_view scheme;  ///< With its "://".
  std::string catalog;
  std::string schema;  ///< In an iceberg:// name, the levels of a namespace, joined by dots.
  std::string table;   ///< Empty in the name of a schema. In an iceberg:// name, @REF may follow.
  std::string below;   ///< A path in the table's folder.

  /// With dots, and without `below`.
  std::string dotted() const;
  std::string url() const { return std::string(scheme) + dotted(); }
  /// Another table of the same schema, or with "" the schema.
  Name Sibling(const std::string& other) const { return {scheme, catalog, schema, other}; }
};

/// Whether the path is a name in a catalog, and no path follows the name.
bool IsBareName(std::string_view path);

/// Whether a catalog, schema or table can be called this.
bool IsPart(std::string_view part);

/// `path` is a storage::IsName. Refuses a malformed name without repeating it, since it may hold a
/// secret.
Name ParseName(std::string_view path);
/// The same for a lake. All that follows the catalog is a namespace, where those can be nested.
Name ParseLakeName(std::string_view path);

/// Whether ParseName gives this name for its URL.
bool IsWellFormed(const Name& name);

}  // namespace lakekey::catalog
