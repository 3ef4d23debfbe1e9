-- The types with which Npgsql starts, in the two ways of its versions 4 and 8. An array is known by
-- the function that receives it.
SELECT s.nspname, t.typname, t.oid, t.typrelid, t.typbasetype,
  CASE WHEN pg_proc.proname = 'array_recv' THEN 'a' ELSE t.typtype END AS type,
  CASE WHEN pg_proc.proname = 'array_recv' THEN t.typelem WHEN t.typtype = 'r' THEN rngsubtype
    ELSE 0 END AS element,
  CASE WHEN pg_proc.proname IN ('array_recv', 'oidvectorrecv') THEN 3 ELSE 0 END AS ord /* last */
FROM pg_type t JOIN pg_namespace s ON s.oid = t.typnamespace
JOIN pg_proc ON pg_proc.oid = t.typreceive
LEFT OUTER JOIN pg_class own ON own.oid = t.typrelid
LEFT OUTER JOIN pg_range ON pg_range.rngtypid = t.oid
WHERE (t.typtype IN ('b', 'p') OR own.relkind = 'c')
  AND t.typname ~ '^_?(int[248]|text|numeric|oidvector|record|void|timestamptz|char|name)$'
ORDER BY ord, t.oid;

SELECT nspname, x.oid, typname, typtype, typnotnull, inside
FROM (
  SELECT t.oid, typnamespace, typname, typnotnull,
    CASE WHEN f.proname = 'array_recv' THEN 'a' ELSE typtype END AS typtype,
    CASE WHEN f.proname = 'array_recv' THEN typelem
      WHEN typtype = 'm' THEN (SELECT rngtypid FROM pg_range WHERE rngmultitypid = t.oid)
      WHEN typtype = 'd' THEN typbasetype END AS inside
  FROM pg_type AS t LEFT JOIN pg_proc AS f ON f.oid = t.typreceive) AS x
JOIN pg_namespace AS n ON (n.oid = typnamespace)
WHERE typname IN ('bool', '_bool', 'jsonb', '_uuid', 'int2vector')
ORDER BY CASE WHEN typtype IN ('b', 'e', 'p') THEN 0 WHEN typtype = 'a' THEN 5 END, 2;

-- Composite types and enums, of which there are none.
SELECT count(*) FROM pg_type t JOIN pg_class c ON c.oid = t.typrelid AND c.relkind = 'c'
JOIN pg_attribute a ON a.attrelid = t.typrelid WHERE typtype = 'c' AND NOT attisdropped;

SELECT count(*) FROM (
  SELECT pg_type.oid, enumlabel FROM pg_enum JOIN pg_type ON pg_type.oid = enumtypid
  ORDER BY oid, enumsortorder) labels;

-- The key columns of a result.
SELECT attname, attnotnull, attidentity != '' AS is_identity, udt_name,
  CASE WHEN atthasdef THEN (SELECT pg_get_expr(adbin, c.oid) FROM pg_attrdef
    WHERE adrelid = c.oid AND adnum = a.attnum) END AS default,
  EXISTS (SELECT * FROM pg_index WHERE indrelid = c.oid AND indisprimary AND attnum = ANY (indkey)),
  EXISTS (SELECT * FROM pg_index i WHERE i.indrelid = c.oid AND indnkeyatts = 1
    AND attnum = i.indkey[0]) AS is_unique
FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
LEFT JOIN information_schema.columns ON table_name = relname AND column_name = attname
WHERE relname IN ('customers', 'lines') AND attnum > 0 ORDER BY relname, attnum;

-- Power BI's navigator.
select character_set_name from INFORMATION_SCHEMA.character_sets;

select TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE from INFORMATION_SCHEMA.tables
where TABLE_SCHEMA not in ('information_schema', 'pg_catalog') order by 1, 2;

select COLUMN_NAME, ORDINAL_POSITION, IS_NULLABLE,
  case when DATA_TYPE like '%with%' then split_part(DATA_TYPE, ' with', 1) else DATA_TYPE end
from INFORMATION_SCHEMA.columns where TABLE_NAME = 'orders' order by ORDINAL_POSITION;

select r.CONSTRAINT_SCHEMA || '.' || r.CONSTRAINT_NAME as LINK, child.COLUMN_NAME,
  parent.TABLE_NAME, parent.COLUMN_NAME
from (select distinct constraint_schema, constraint_name, unique_constraint_schema,
        unique_constraint_name from INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS) r
inner join INFORMATION_SCHEMA.KEY_COLUMN_USAGE child on child.CONSTRAINT_NAME = r.CONSTRAINT_NAME
inner join INFORMATION_SCHEMA.KEY_COLUMN_USAGE parent
  on parent.CONSTRAINT_SCHEMA = r.UNIQUE_CONSTRAINT_SCHEMA
  and parent.CONSTRAINT_NAME = r.UNIQUE_CONSTRAINT_NAME
where parent.ORDINAL_POSITION = child.ORDINAL_POSITION order by LINK;

select CONSTRAINT_NAME, COLUMN_NAME, ORDINAL_POSITION,
  case when CONSTRAINT_TYPE = 'PRIMARY KEY' then 'Y' else 'N' end as IS_PRIMARY
from INFORMATION_SCHEMA.table_constraints
join INFORMATION_SCHEMA.key_column_usage using (constraint_schema, constraint_name, table_name)
where CONSTRAINT_TYPE in ('PRIMARY KEY', 'UNIQUE') and CONSTRAINT_SCHEMA <> 'pg_catalog'
order by CONSTRAINT_SCHEMA || TABLE_NAME, 3;
