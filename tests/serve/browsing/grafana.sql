SELECT current_setting('server_version_num')::int/10000 as version;

SELECT count(extversion) FROM pg_extension WHERE extname = 'timescaledb';

SELECT schema_name AS "name" FROM information_schema.schemata WHERE schema_name !~ '^pg_' ORDER BY 1;

-- A table goes by its name alone if its schema is on the search path.
SELECT CASE WHEN quote_ident(table_schema) IN (
    SELECT CASE trim(path[n]) WHEN '"$user"' THEN user ELSE trim(path[n]) END
    FROM string_to_array(current_setting('search_path'), ',') path,
      generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1),
                      array_upper(string_to_array(current_setting('search_path'), ','), 1)) as n)
  THEN '' ELSE quote_ident(table_schema) || '.' END || quote_ident(table_name) AS "table"
FROM information_schema.tables WHERE table_schema NOT IN ('information_schema', 'pg_catalog')
ORDER BY 1;

SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns
WHERE CASE array_length(parse_ident('"Back Office".lines'), 1)
  WHEN 2 THEN table_name = (parse_ident('"Back Office".lines'))[2] ELSE false END
ORDER BY ordinal_position;

-- What the macros for time groups and time filters become.
SELECT floor(extract(epoch from paid_at)/604800)*604800 AS "time", status AS metric, avg(amount)
FROM orders WHERE paid_at BETWEEN '2024-01-01T00:00:00.123Z' AND '2024-04-01T06:30:00Z'
GROUP BY 1, 2 ORDER BY 1, 2;
