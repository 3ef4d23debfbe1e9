#include <array>

#include "apps/server/pgwire/definitions.h"

namespace lakekey::serve {
namespace {

constexpr auto kCatalogFunctions = std::to_array<Definition>({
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

std::span<const Definition> CatalogFunctions() { return kCatalogFunctions; }

}  // namespace lakekey::serve
