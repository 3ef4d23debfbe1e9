-- Which tables may be read.
with rights as (
  select NULL as role, schemaname as schema, item as table,
    pg_catalog.has_any_column_privilege(
      current_user, '"' || replace(schemaname, '"', '""') || '"."' || item || '"', 'select') as select,
    pg_catalog.has_table_privilege(current_user, format('%I.%I', schemaname, item), 'select') as delete
  from (select schemaname, tablename as item from pg_catalog.pg_tables
        union select schemaname, viewname from pg_catalog.pg_views
        union select schemaname, matviewname from pg_catalog.pg_matviews) listed
  where schemaname !~ '^pg_|^information_'
    and pg_catalog.has_schema_privilege(current_user, schemaname, 'usage'))
select r.* from rights r order by 2, 3;

-- Tables, with their comments and estimates.
SELECT "n"."nspname" AS "schema", "c"."relname" AS "name", "d"."description",
  CASE "c"."relkind" WHEN 'r' THEN 'TABLE' WHEN 'v' THEN 'VIEW' ELSE NULL END AS "type",
  pg_typeof(NULLIF("s"."n_live_tup", 0)), "s"."relid"::regclass
FROM "pg_catalog"."pg_class" AS "c"
INNER JOIN "pg_catalog"."pg_namespace" AS "n" ON "n"."oid" = "c"."relnamespace"
LEFT JOIN "pg_catalog"."pg_description" AS "d"
  ON "d"."classoid" = 'pg_class'::regclass AND "d"."objoid" = "c"."oid" AND "d"."objsubid" = '0'
LEFT JOIN "pg_stat_user_tables" AS "s" ON ("s"."schemaname", "s"."relname") = (nspname, c.relname)
WHERE nspname IN ('public', 'Back Office') AND c.relkind in ('r', 'p', 'v', 'f', 'm')
ORDER BY "type" ASC, "schema" ASC, "name" ASC;

-- Fields, of tables and of materialized views.
SELECT c.table_name AS "table-name", c.ordinal_position - 1 AS "position",
  CASE WHEN udt_schema IN ('public', 'pg_catalog') THEN FORMAT('%s', udt_name)
    ELSE FORMAT('"%s"."%s"', udt_schema, udt_name) END AS "database-type",
  keyed.column_name IS NOT NULL AS "pk?",
  COL_DESCRIPTION(CAST(CAST(FORMAT('%I.%I', CAST(c.table_schema AS TEXT), CAST(c.table_name AS TEXT))
    AS REGCLASS) AS OID), c.ordinal_position),
  (column_default IS NULL OR LOWER(column_default) LIKE '%nextval(%') AND is_nullable = 'NO'
    AND is_identity <> 'YES' AND is_generated <> 'ALWAYS' AS "required", column_default
FROM information_schema.columns AS c
LEFT JOIN (SELECT k.table_name, k.column_name FROM information_schema.key_column_usage k
           JOIN information_schema.table_constraints t USING (constraint_name)
           WHERE t.constraint_type = 'PRIMARY KEY') AS keyed USING (table_name, column_name)
WHERE c.table_schema !~ '^information_schema|pg_'
UNION ALL
SELECT relname, attnum - 1, FORMAT('%s', typname), FALSE, COL_DESCRIPTION(m.oid, attnum), FALSE, NULL
FROM pg_class m JOIN pg_attribute ON attrelid = m.oid JOIN pg_type t ON t.oid = atttypid
WHERE relkind = 'm' AND attnum >= 1
ORDER BY "table-name", "position";

-- Foreign keys.
SELECT k.conrelid::regclass, k.connamespace::regnamespace, ours.attname, theirs.attname
FROM pg_constraint k
JOIN pg_attribute ours ON ours.attrelid = k.conrelid
JOIN pg_attribute theirs ON theirs.attrelid = k.confrelid
WHERE k.contype = 'f'::char AND ours.attnum = ANY(k.conkey) AND theirs.attnum = ANY(k.confkey)
ORDER BY conname;

-- Indexed columns.
SELECT relname, pos, TRIM(BOTH '"' FROM pg_catalog.pg_get_indexdef(number, pos, FALSE))
FROM (SELECT relname, indexrelid AS number, (information_schema._pg_expandarray(indkey)).n AS pos
      FROM pg_index JOIN pg_class c ON c.oid = indrelid
      WHERE pg_catalog.pg_get_expr(indpred, indrelid) IS NULL AND c.oid >= 16384
        AND relkind = 'r') AS parts
ORDER BY 1, 2;

SELECT i.relname, amname, pg_get_indexdef(indexrelid),
  ARRAY(SELECT COALESCE(attname, pg_get_indexdef(indexrelid, part.place::int, true))
        FROM unnest(x.indkey[0:x.indnkeyatts - 1]) WITH ORDINALITY AS part(number, place)
        LEFT JOIN pg_attribute ON attrelid = x.indrelid AND attnum = part.number
        ORDER BY part.place) AS columns
FROM pg_index x JOIN pg_class i ON i.oid = indexrelid JOIN pg_am ON pg_am.oid = i.relam
WHERE i.relnamespace::regnamespace::text IN (COALESCE(NULL, current_schema()), '"Back Office"')
ORDER BY 1;

-- Enums.
SELECT count(*) FROM pg_type WHERE oid IN (SELECT DISTINCT enumtypid FROM pg_enum e);

-- A question: weeks that start on Sunday, and bins.
SELECT CAST(DATE_TRUNC('week', "public"."orders"."ordered_at" + INTERVAL '1 day') + INTERVAL '-1 day'
    AS date) AS "week", FLOOR("public"."orders"."amount" / 250.0) * 250.0 AS "bin",
  COUNT(*) AS "count", CAST(SUM("quantity") AS float) / NULLIF(CAST(COUNT(*) AS float), 0.0) AS "mean"
FROM "public"."orders"
LEFT JOIN "public"."customers" AS "via__customer_id"
  ON "public"."orders"."customer_id" = "via__customer_id"."customer_id"
WHERE LOWER("via__customer_id"."segment") LIKE '%tail%'
  AND CAST(extract(dow from "ordered_at") AS integer) + 1 <> 7
GROUP BY 1, 2 ORDER BY 1 ASC, 2 ASC LIMIT 2000;
