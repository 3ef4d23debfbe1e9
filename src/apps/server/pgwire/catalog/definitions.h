#pragma once

#include <span>
#include <string>
#include <string_view>

#include "apps/server/pgwire/catalog/objects.h"

namespace lakekey::serve {

/// A table or view of pg_catalog or information_schema, as a query of the tables in base_tables.h.
struct CatalogRelation {
  std::string_view name;
  ObjectId oid = 0;
  /// With commas between them: `name type[=expression]`, where the type is named as in pg_type,
  /// or is the standard's yes_or_no. An expression is DuckDB's SQL, and by default NULL.
  std::string_view columns;
  std::string_view from;  ///< What follows FROM. Empty if a lake has no such objects.
  std::string_view schema = kCatalogSchema;

  /// Its name in DuckDB, which none of DuckDB's own relations has.
  std::string ViewName() const;
  std::string ViewQuery() const;
};

std::span<const CatalogRelation> PgCatalogRelations();
std::span<const CatalogRelation> EmptyPgCatalogRelations();
std::span<const CatalogRelation> InformationSchemaRelations();

/// These give null if there is none.
const CatalogRelation* FindCatalogRelation(std::string_view schema, std::string_view name);
const CatalogRelation* FindCatalogRelation(ObjectId oid);
const CatalogRelation* FindCatalogView(std::string_view view_name);

}  // namespace lakekey::serve
