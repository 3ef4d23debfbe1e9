// The catalog's views and functions, in DuckDB's SQL, over the tables of Catalog::TableQueries.
// Those have prefixed columns, so that a macro's subquery cannot capture a name in its argument.

#include <array>

#include "apps/server/pgwire/catalog.h"

namespace lakekey::serve {
namespace {

constexpr auto kDefinitions = std::to_array<Definition>({
    // pg_catalog.
    {R"(VIEW pg_namespace AS
      SELECT *, 10::BIGINT AS nspowner, NULL::VARCHAR[] AS nspacl FROM (
        SELECT t_namespace AS oid, t_schema AS nspname FROM lake_tables
        UNION FROM (VALUES (11, 'pg_catalog'), (2200, 'public'), (13000, 'information_schema'))))",
     CatalogDetail::kNames},
    // Indexes are here only if the query asks about keys anyway. psql looks for foreign keys only
    // where there are triggers.
    {R"(VIEW pg_class AS
      SELECT *, 0::BIGINT AS reltype, 0::BIGINT AS reloftype, 10::BIGINT AS relowner,
        if(relkind = 'r', 2, 403)::BIGINT AS relam, oid AS relfilenode, 0::BIGINT AS reltablespace,
        0 AS relpages, -1::REAL AS reltuples, 0::BIGINT AS reltoastrelid,
        relkind = 'r' AS relhasindex, false AS relisshared, 'p' AS relpersistence,
        0::SMALLINT AS relchecks, false AS relhasrules, relkind = 'r' AS relhastriggers,
        false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity,
        true AS relispopulated, 'd' AS relreplident, false AS relispartition,
        NULL::VARCHAR[] AS relacl, NULL::VARCHAR[] AS reloptions, NULL::VARCHAR AS relpartbound
      FROM (
        SELECT t_oid AS oid, t_name AS relname, t_namespace AS relnamespace, 'r' AS relkind
        FROM lake_tables
        UNION ALL
        SELECT k_index, k_name, t_namespace, 'i'
        FROM lake_keys JOIN lake_tables ON t_oid = k_table WHERE k_kind <> 'f'))",
     CatalogDetail::kNames},
    {R"(VIEW pg_attribute AS
      SELECT c_table AS attrelid, c_name AS attname, c_type AS atttypid, y_bytes AS attlen,
        c_number AS attnum, c_modifier AS atttypmod, (y_element <> 0)::SMALLINT AS attndims,
        'p' AS attstorage, '' AS attcompression, c_is_required AS attnotnull, false AS atthasdef,
        '' AS attidentity, '' AS attgenerated, false AS attisdropped, true AS attislocal,
        0::SMALLINT AS attinhcount, -1 AS attstattarget, 0::BIGINT AS attcollation,
        NULL::VARCHAR[] AS attacl, NULL::VARCHAR[] AS attoptions, NULL::VARCHAR[] AS attfdwoptions
      FROM lake_columns JOIN lake_types ON y_oid = c_type)",
     CatalogDetail::kColumns},
    {R"(VIEW pg_type AS
      SELECT y_oid AS oid, y_name AS typname, 11::BIGINT AS typnamespace, 10::BIGINT AS typowner,
        y_bytes AS typlen, y_bytes IN (1, 2, 4, 8) AS typbyval, 'b' AS typtype,
        y_category AS typcategory, true AS typisdefined, ',' AS typdelim, 0::BIGINT AS typrelid,
        y_element AS typelem, y_array AS typarray,
        if(y_element <> 0, 750, 0)::BIGINT AS typinput,
        if(y_element <> 0, 2400, 0)::BIGINT AS typreceive, false AS typnotnull,
        0::BIGINT AS typbasetype, -1 AS typtypmod, 0 AS typndims, 0::BIGINT AS typcollation,
        NULL::VARCHAR AS typdefault, NULL::VARCHAR[] AS typacl
      FROM lake_types)"},
    {R"(VIEW pg_index AS
      SELECT k_index AS indexrelid, k_table AS indrelid, len(k_columns)::SMALLINT AS indnatts,
        indnatts AS indnkeyatts, true AS indisunique, false AS indnullsnotdistinct,
        k_kind = 'p' AS indisprimary, false AS indisexclusion, true AS indimmediate,
        false AS indisclustered, true AS indisvalid, true AS indisready, true AS indislive,
        false AS indisreplident, k_columns AS indkey, [0::BIGINT FOR n IN k_columns] AS indclass,
        [0::SMALLINT FOR n IN k_columns] AS indoption, NULL::VARCHAR AS indexprs,
        NULL::VARCHAR AS indpred
      FROM lake_keys WHERE k_kind <> 'f')",
     CatalogDetail::kKeys},
    {R"(VIEW pg_constraint AS
      SELECT k_oid AS oid, k_name AS conname, t_namespace AS connamespace, k_kind AS contype,
        false AS condeferrable, false AS condeferred, true AS convalidated, k_table AS conrelid,
        0::BIGINT AS contypid, k_index AS conindid, 0::BIGINT AS conparentid,
        k_parent AS confrelid, if(k_kind = 'f', 'a', ' ') AS confupdtype,
        confupdtype AS confdeltype, if(k_kind = 'f', 's', ' ') AS confmatchtype,
        true AS conislocal, 0 AS coninhcount, true AS connoinherit, k_columns AS conkey,
        k_parent_columns AS confkey, NULL::VARCHAR AS conbin
      FROM lake_keys JOIN lake_tables ON t_oid = k_table)",
     CatalogDetail::kKeys},
    {R"(VIEW pg_tables AS
      SELECT t_schema AS schemaname, t_name AS tablename, 'lakekey' AS tableowner,
        NULL::VARCHAR AS tablespace, true AS hasindexes, false AS hasrules, false AS hastriggers,
        false AS rowsecurity
      FROM lake_tables)",
     CatalogDetail::kNames},
    {R"(VIEW pg_indexes AS
      SELECT t_schema AS schemaname, t_name AS tablename, k_name AS indexname,
        NULL::VARCHAR AS tablespace, pg_get_indexdef(k_index) AS indexdef
      FROM lake_keys JOIN lake_tables ON t_oid = k_table WHERE k_kind <> 'f')",
     CatalogDetail::kKeys},
    {R"(VIEW pg_database AS
      SELECT 5::BIGINT AS oid, s_database AS datname, 10::BIGINT AS datdba, 6 AS encoding,
        'c' AS datlocprovider, false AS datistemplate, true AS datallowconn, -1 AS datconnlimit,
        0::BIGINT AS dattablespace, 'C' AS datcollate, 'C' AS datctype,
        NULL::VARCHAR AS daticulocale, NULL::VARCHAR AS daticurules, NULL::VARCHAR[] AS datacl
      FROM lake_session)"},
    {R"(VIEW pg_settings AS
      SELECT unnest(s_names) AS name, unnest(s_values) AS setting, NULL::VARCHAR AS unit
      FROM lake_session)"},
    {R"(VIEW pg_roles AS
      SELECT 10::BIGINT AS oid, 'lakekey' AS rolname, false AS rolsuper, false AS rolinherit,
        false AS rolcreaterole, false AS rolcreatedb, true AS rolcanlogin, false AS rolreplication,
        -1 AS rolconnlimit, NULL::TIMESTAMPTZ AS rolvaliduntil, false AS rolbypassrls)"},
    {"VIEW pg_user AS SELECT 'lakekey' AS usename, 10::BIGINT AS usesysid, false AS usesuper"},
    {"VIEW pg_am(oid, amname, amtype) AS VALUES (2::BIGINT, 'heap', 't'), (403, 'btree', 'i')"},
    // The lake has none of the following.
    {"TABLE pg_attrdef(oid INT8, adrelid INT8, adnum INT2, adbin TEXT)"},
    {"TABLE pg_collation(oid INT8, collname TEXT, collnamespace INT8)"},
    {"TABLE pg_cursors(name TEXT, statement TEXT)"},
    {R"(TABLE pg_depend(classid INT8, objid INT8, objsubid INT4, refclassid INT8, refobjid INT8,
      refobjsubid INT4, deptype TEXT))"},
    {"TABLE pg_description(objoid INT8, classoid INT8, objsubid INT4, description TEXT)"},
    {"TABLE pg_enum(oid INT8, enumtypid INT8, enumsortorder REAL, enumlabel TEXT)"},
    {"TABLE pg_extension(oid INT8, extname TEXT, extnamespace INT8, extversion TEXT)"},
    {"TABLE pg_foreign_table(ftrelid INT8, ftserver INT8, ftoptions TEXT[])"},
    {"TABLE pg_inherits(inhrelid INT8, inhparent INT8, inhseqno INT4, inhdetachpending BOOL)"},
    {"TABLE pg_matviews(schemaname TEXT, matviewname TEXT, matviewowner TEXT, definition TEXT)"},
    {"TABLE pg_opclass(oid INT8, opcname TEXT, opcdefault BOOL)"},
    {R"(TABLE pg_policy(oid INT8, polname TEXT, polrelid INT8, polcmd TEXT, polpermissive BOOL,
      polroles INT8[], polqual TEXT, polwithcheck TEXT))"},
    {R"(TABLE pg_proc(oid INT8, proname TEXT, pronamespace INT8, proowner INT8, prokind TEXT,
      prorettype INT8, proargtypes INT8[], proallargtypes INT8[], proargmodes TEXT[],
      proargnames TEXT[]))"},
    {"TABLE pg_publication(oid INT8, pubname TEXT, puballtables BOOL)"},
    {"TABLE pg_publication_namespace(oid INT8, pnpubid INT8, pnnspid INT8)"},
    {"TABLE pg_publication_rel(oid INT8, prpubid INT8, prrelid INT8, prqual TEXT, prattrs INT2[])"},
    {"TABLE pg_range(rngtypid INT8, rngsubtype INT8, rngmultitypid INT8)"},
    {R"(TABLE pg_sequence(seqrelid INT8, seqtypid INT8, seqstart INT8, seqincrement INT8,
      seqmax INT8, seqmin INT8, seqcache INT8, seqcycle BOOL))"},
    {R"(TABLE pg_statistic_ext(oid INT8, stxrelid INT8, stxname TEXT, stxnamespace INT8,
      stxstattarget INT4, stxkind TEXT[]))"},
    {"TABLE pg_tablespace(oid INT8, spcname TEXT, spcowner INT8)"},
    {R"(TABLE pg_trigger(oid INT8, tgrelid INT8, tgparentid INT8, tgname TEXT, tgenabled TEXT,
      tgisinternal BOOL))"},
    {"TABLE pg_views(schemaname TEXT, viewname TEXT, viewowner TEXT, definition TEXT)"},

    // information_schema.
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

    // Functions.
    {"MACRO version() AS 'PostgreSQL 16.0 (lakekey)'"},
    {"MACRO current_database() AS (SELECT s_database FROM lake_session)"},
    {"MACRO current_catalog() AS current_database()"},
    {"MACRO current_user() AS (SELECT s_user FROM lake_session)"},
    {"MACRO session_user() AS current_user()"},
    {"MACRO current_schema() AS lake_path()[1]"},
    {"MACRO current_schemas(all_of) AS if(all_of, ['pg_catalog'] || lake_path(), lake_path())"},
    {R"(MACRO current_setting(wanted) AS
        (SELECT s_values[list_position([lower(n) FOR n IN s_names], lower(wanted))]
         FROM lake_session),
      (wanted, may_lack) AS
        (SELECT s_values[list_position([lower(n) FOR n IN s_names], lower(wanted))]
         FROM lake_session))"},
    // The schema of each table that goes by its name alone.
    {R"(VIEW lake_visible AS
      SELECT t_oid AS v_oid FROM lake_tables WHERE list_contains(lake_path(), t_schema)
      QUALIFY row_number() OVER (
        PARTITION BY t_name ORDER BY list_position(lake_path(), t_schema)) = 1)",
     CatalogDetail::kNames},
    {R"(MACRO pg_table_is_visible(object) AS list_contains(
      (SELECT coalesce(list(v_oid), []) FROM lake_visible)
        || (SELECT coalesce(list(k_index), []) FROM lake_keys JOIN lake_visible ON v_oid = k_table),
      object::BIGINT))"},
    {R"(MACRO quote_ident(word) AS
      if(regexp_full_match(word, '[a-z_][a-z0-9_]*'), word, '"' || replace(word, '"', '""') || '"'))"},
    // Lookups go through maps, since DuckDB cannot put a correlated subquery everywhere.
    {R"(VIEW lake_spellings AS
      SELECT t_oid AS n_oid, quote_ident(t_schema) || '.' || quote_ident(t_name) AS n_whole,
        if(v_oid IS NULL, n_whole, quote_ident(t_name)) AS n_short
      FROM lake_tables LEFT JOIN lake_visible ON v_oid = t_oid)"},
    {R"(MACRO regclass_name(object) AS
      (SELECT map(list(n_oid), list(n_short)) FROM lake_spellings)[object::BIGINT])"},
    {R"(MACRO to_regclass(wanted) AS coalesce(try_cast(wanted AS BIGINT),
      (SELECT min(n_oid) FROM lake_spellings
       WHERE replace(wanted, '"', '') IN (replace(n_whole, '"', ''), replace(n_short, '"', '')))))"},
    {R"(MACRO regnamespace_name(object) AS
      (SELECT map(list(oid), list(nspname)) FROM pg_namespace)[object::BIGINT])"},
    {R"(MACRO to_regnamespace(wanted) AS
      (SELECT map(list(nspname), list(oid)) FROM pg_namespace)[wanted])"},
    {R"(MACRO format_type(object, modifier) AS
      format((SELECT map(list(y_oid), list(y_spelling || '{}' || if(y_element <> 0, '[]', '')))
              FROM lake_types)[object::BIGINT],
        if(modifier::INTEGER >= 4,
          format('({},{})', (modifier::INTEGER - 4) >> 16, (modifier::INTEGER - 4) & 65535), '')))"},
    {"MACRO regtype_name(object) AS format_type(object, -1)"},
    {R"(MACRO to_regtype(wanted) AS
      (SELECT min(y_oid) FROM lake_types
       WHERE wanted IN (y_name, y_spelling || if(y_element <> 0, '[]', ''))))"},
    {"MACRO to_regproc(wanted) AS if(ends_with(wanted, 'array_in'), 750, -1)::BIGINT"},
    {"MACRO regproc_name(object) AS if(object = 750, 'array_in', '-')"},
    {R"(MACRO pg_get_constraintdef(object, pretty := true) AS
      (SELECT map(list(k_oid), list(k_definition)) FROM lake_keys)[object::BIGINT])",
     CatalogDetail::kKeys},
    {R"(MACRO pg_get_indexdef(object, place := 0, pretty := true) AS
      (SELECT map(list(k_index), list(
         [format('CREATE UNIQUE INDEX {} ON {} USING btree ({})', quote_ident(k_name), n_whole,
                 k_list)] || [quote_ident(names[n]) FOR n IN k_columns]))
       FROM lake_keys JOIN lake_spellings ON n_oid = k_table
       JOIN (SELECT c_table, list(c_name ORDER BY c_number) AS names FROM lake_columns GROUP BY 1)
         ON c_table = k_table
       WHERE k_kind <> 'f')[object::BIGINT][place::INTEGER + 1])",
     CatalogDetail::kKeys},
    {R"(MACRO pg_get_keywords() AS TABLE
      SELECT keyword_name AS word FROM duckdb_keywords() WHERE keyword_category = 'reserved')"},
    {"MACRO pg_get_userbyid(object) AS 'lakekey'"},
    {"MACRO pg_encoding_to_char(number) AS 'UTF8'"},
    {"MACRO pg_backend_pid() AS 0"},
    {"MACRO pg_is_in_recovery() AS false"},
    {"MACRO pg_type_is_visible(object) AS true"},
    {"MACRO pg_collation_is_visible(object) AS true"},
    {"MACRO pg_function_is_visible(object) AS true"},
    {"MACRO pg_relation_is_publishable(object) AS false"},
    {R"(MACRO has_table_privilege(object, wanted) AS contains(upper(wanted), 'SELECT'),
      (who, object, wanted) AS contains(upper(wanted), 'SELECT'))"},
    {R"(MACRO has_schema_privilege(object, wanted) AS contains(upper(wanted), 'USAGE'),
      (who, object, wanted) AS contains(upper(wanted), 'USAGE'))"},
    {R"(MACRO has_database_privilege(object, wanted) AS contains(upper(wanted), 'CONNECT'),
      (who, object, wanted) AS contains(upper(wanted), 'CONNECT'))"},
    {"MACRO array_upper(items, dimension) AS nullif(len(items), 0)::INTEGER"},
    {"MACRO array_lower(items, dimension) AS if(len(items) > 0, 1, NULL)"},
    // What the lake has none of.
    {"MACRO pg_get_expr(expression, object, pretty := true) AS NULL::VARCHAR"},
    {"MACRO pg_get_function_arguments(object) AS NULL::VARCHAR"},
    {"MACRO pg_get_function_result(object) AS NULL::VARCHAR"},
    {"MACRO pg_get_serial_sequence(object, field) AS NULL::VARCHAR"},
    {"MACRO pg_get_statisticsobjdef_columns(object) AS NULL::VARCHAR"},
    {"MACRO pg_get_triggerdef(object, pretty := true) AS NULL::VARCHAR"},
    {"MACRO pg_get_viewdef(object, pretty := true) AS NULL::VARCHAR"},
    {"MACRO obj_description(object, kind := '') AS NULL::VARCHAR"},
    {"MACRO shobj_description(object, kind) AS NULL::VARCHAR"},
    {"MACRO col_description(object, number) AS NULL::VARCHAR"},
    {"MACRO pg_table_size(object) AS NULL::BIGINT"},
    {"MACRO pg_relation_size(object) AS NULL::BIGINT"},
    {"MACRO pg_total_relation_size(object) AS NULL::BIGINT"},
    {"MACRO pg_advisory_unlock_all() AS NULL::VARCHAR"},
});

}  // namespace

const Definition* FindDefinition(const std::string& name) {
  static const auto kByName = [] {
    std::map<std::string_view, const Definition*> by_name;
    for (const Definition& definition : kDefinitions) by_name[definition.name()] = &definition;
    return by_name;
  }();
  const auto found = kByName.find(name);
  return found != kByName.end() ? found->second : nullptr;
}

}  // namespace lakekey::serve
