#include <array>

#include "apps/server/pgwire/definitions.h"

namespace lakekey::serve {
namespace {

constexpr auto kPgCatalog = std::to_array<Definition>({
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
});

}  // namespace

std::span<const Definition> PgCatalog() { return kPgCatalog; }

}  // namespace lakekey::serve
