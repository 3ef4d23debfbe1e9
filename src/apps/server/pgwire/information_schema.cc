#include <array>

#include "apps/server/pgwire/definitions.h"

namespace lakekey::serve {
namespace {

constexpr auto kInformationViews = std::to_array<Definition>({
    {R"(VIEW lake_places AS
      SELECT t_oid, s_database AS table_catalog, t_schema AS table_schema, t_name AS table_name
      FROM main.lake_tables, main.lake_session)",
     CatalogDetail::kNames},
    {R"(VIEW lake_constraints AS
      SELECT *, table_catalog AS constraint_catalog, table_schema AS constraint_schema,
        k_name AS constraint_name
      FROM main.lake_keys JOIN main.lake_places ON t_oid = k_table)",
     CatalogDetail::kKeys},
    {R"(VIEW information_schema_.schemata AS
      SELECT s_database AS catalog_name, nspname AS schema_name, 'lakekey' AS schema_owner
      FROM main.pg_namespace, main.lake_session)"},
    {R"(VIEW information_schema_.tables AS
      SELECT * EXCLUDE (t_oid), 'BASE TABLE' AS table_type, 'NO' AS is_insertable_into,
        'NO' AS is_typed
      FROM main.lake_places)"},
    {R"(VIEW information_schema_.columns AS
      SELECT table_catalog, table_schema, table_name, c_name AS column_name,
        c_number::INTEGER AS ordinal_position, NULL::VARCHAR AS column_default,
        if(c_is_required, 'NO', 'YES') AS is_nullable,
        if(y_element <> 0, 'ARRAY', y_spelling) AS data_type,
        NULL::INTEGER AS character_maximum_length, NULL::INTEGER AS character_octet_length,
        CASE WHEN y_name = 'numeric' THEN (nullif(c_modifier, -1) - 4) >> 16
          WHEN y_name = 'float4' THEN 24 WHEN y_name = 'float8' THEN 53
          WHEN y_category = 'N' THEN 8 * y_bytes END AS numeric_precision,
        CASE WHEN y_name = 'numeric' THEN 10 WHEN y_category = 'N' THEN 2
          END AS numeric_precision_radix,
        CASE WHEN y_name = 'numeric' THEN (nullif(c_modifier, -1) - 4) & 65535
          WHEN y_name IN ('int2', 'int4', 'int8') THEN 0 END AS numeric_scale,
        CASE WHEN y_name = 'date' THEN 0 WHEN y_category IN ('D', 'T') THEN 6
          END AS datetime_precision,
        NULL::VARCHAR AS collation_name, NULL::VARCHAR AS domain_name,
        table_catalog AS udt_catalog, 'pg_catalog' AS udt_schema, y_name AS udt_name,
        'NO' AS is_identity, 'NEVER' AS is_generated, 'NO' AS is_updatable
      FROM main.lake_columns JOIN main.lake_places ON t_oid = c_table
      JOIN main.lake_types ON y_oid = c_type
      ORDER BY table_schema, table_name, c_number)",
     CatalogDetail::kColumns},
    {R"(VIEW information_schema_.table_constraints AS
      SELECT constraint_catalog, constraint_schema, constraint_name, table_catalog, table_schema,
        table_name,
        CASE k_kind WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' ELSE 'FOREIGN KEY'
          END AS constraint_type,
        'NO' AS is_deferrable, 'NO' AS initially_deferred, 'YES' AS enforced
      FROM main.lake_constraints)"},
    {R"(VIEW information_schema_.key_column_usage AS
      SELECT own.constraint_catalog, own.constraint_schema, own.constraint_name, own.table_catalog,
        own.table_schema, own.table_name, c_name AS column_name,
        list_position(own.k_columns, c_number) AS ordinal_position,
        list_position(parent.k_columns, own.k_parent_columns[ordinal_position])
          AS position_in_unique_constraint
      FROM main.lake_constraints own
      JOIN main.lake_columns ON c_table = own.k_table AND list_contains(own.k_columns, c_number)
      JOIN main.lake_keys parent ON parent.k_index = own.k_index AND parent.k_kind <> 'f')"},
    {R"(VIEW information_schema_.constraint_column_usage AS
      SELECT parent.table_catalog, parent.table_schema, parent.table_name, c_name AS column_name,
        own.constraint_catalog, own.constraint_schema, own.constraint_name
      FROM main.lake_constraints own
      JOIN main.lake_constraints parent ON parent.k_index = own.k_index AND parent.k_kind <> 'f'
      JOIN main.lake_columns
        ON c_table = parent.k_table AND list_contains(parent.k_columns, c_number))"},
    {R"(VIEW information_schema_.referential_constraints AS
      SELECT own.constraint_catalog, own.constraint_schema, own.constraint_name,
        parent.constraint_catalog AS unique_constraint_catalog,
        parent.constraint_schema AS unique_constraint_schema,
        parent.constraint_name AS unique_constraint_name, 'NONE' AS match_option,
        'NO ACTION' AS update_rule, 'NO ACTION' AS delete_rule
      FROM main.lake_constraints own
      JOIN main.lake_constraints parent ON parent.k_index = own.k_index AND parent.k_kind <> 'f'
      WHERE own.k_kind = 'f')"},
    {"VIEW information_schema_.character_sets AS SELECT 'UTF8' AS character_set_name"},
    {R"(TABLE information_schema_.views(table_catalog TEXT, table_schema TEXT, table_name TEXT,
      view_definition TEXT))"},
    {R"(TABLE information_schema_.routines(routine_catalog TEXT, routine_schema TEXT,
      routine_name TEXT, routine_type TEXT, specific_name TEXT, data_type TEXT))"},
    {R"(MACRO information_schema_._pg_expandarray(items) AS
      unnest([{'x': items[place], 'n': place::INTEGER} FOR place IN range(1, len(items) + 1)]))"},
});

}  // namespace

std::span<const Definition> InformationSchema() { return kInformationViews; }

}  // namespace lakekey::serve
