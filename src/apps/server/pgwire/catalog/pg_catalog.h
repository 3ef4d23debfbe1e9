#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/input.h"
#include "query/lake.h"
#include "sql/postgres/environment.h"

namespace lakekey::query {
class LakeTable;
}

namespace lakekey::serve {

class CatalogDatabase;
class LakeObjects;
class Settings;

using OpenTable = std::function<std::shared_ptr<query::LakeTable>(const query::LakeEntry&)>;

/// A table or view of pg_catalog or information_schema.
std::optional<sql::postgres::Table> FindCatalogTable(std::string_view schema,
                                                     std::string_view name);

/// pg_catalog and information_schema for one connection. They tell only of what `lake` admits, and
/// run in a database of their own that can reach no file. It borrows its arguments, and starts
/// DuckDB at the first query.
class PgCatalog : public sql::postgres::SystemCatalog {
 public:
  PgCatalog(const Context& context, const query::Lake& lake, const Settings& settings,
            OpenTable open);
  ~PgCatalog() override;

  std::span<const sql::postgres::Function> Functions() const override;
  const sql::postgres::Conversions& Types() const override;

  /// Runs a translation that uses the catalog and no table of the lake, on the lake as it is now.
  io::Input Query(const std::string& sql);

  /// What a translation may ask of the lake. It can then not be used for another statement.
  static LakeObjects& ObjectsFor(sql::postgres::Environment& environment);

 private:
  const Context& context_;
  std::int64_t statement_start_ = 0;  // Of the statement for which the objects were loaded.
  std::unique_ptr<LakeObjects> objects_;
  std::unique_ptr<CatalogDatabase> database_;
};

}  // namespace lakekey::serve
