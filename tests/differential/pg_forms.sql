-- For test_query_forms.py, over the tables of pg_tables.py: a statement on each line. Rows are compared
-- in order if the line ends in ORDER BY and its keys, or in a LIMIT after them. A line that starts with !
-- is refused by name, and the others give PostgreSQL's answer or its SQLSTATE.

-- Tokens
SELECT 1_000, 0x1F, 0o17, 0b101, -0x80000000, 1.e2, .5, 1e-2, 5., 2147483648, -2147483648, -(2147483648), 9223372036854775808
SELECT 1abc
SELECT 1__0
SELECT 0x
SELECT 1+-2, 3*-+2, 4<-1, 5<>-5, 1!=2, 2/* c /* nested */ */+1, 7--1
SELECT E'a\tb\x41\101\u00e9\U0001F600\\\'''\q', U&'d\0061t\+000061\\', U&'d!0061' UESCAPE '!', $$it's$$, $x$ $$ $x$, N'a '
SELECT E'\ud83d\ude00', U&"\0069d" FROM t WHERE id = 1
SELECT E'\xff'
SELECT E'\u12'
SELECT E'\ud83d'
SELECT 'a' 'b'
SELECT ""
SELECT 'open
!SELECT B'101'

-- Precedence
SELECT 2 + 3 * 4 ^ 2, -2 ^ 2, 2 ^ 3 ^ 2, 7 % 4 * 2, - - 3, 1 + 2 || 'a', 2 | 1 + 4, @ 2 - 5, NOT 1 = 2 AND true, true = NOT false
SELECT -1::text
SELECT 1 = 1 IS TRUE, 1 IS NULL IS NULL, 1 IN (1) = true, 'a' LIKE 'a' = true, 1 BETWEEN 0 AND 2 AND false, 1 ISNULL, 1 NOTNULL
SELECT 1 < 2 < 3
SELECT 2 OPERATOR(pg_catalog.+) 3 * 2, 'a' OPERATOR(pg_catalog.~) '^a$' COLLATE pg_catalog.default, 'a' COLLATE "C" < 'B'
SELECT 1 COLLATE "C"
!SELECT 'a' COLLATE "pg_c_utf8"
SELECT ((SELECT 1)), ((SELECT 1) + 1), ((SELECT 2) UNION (SELECT 2)), 1 IN ((SELECT 1)), 1 IN ((SELECT 1), 2)

-- Names of columns, and types
SELECT 1, true, NULL, 'a', id, t.k, (id), id::text, 1::text, 1::int::text, CAST(s AS varchar(3)), abs(k), -k, xs[1], xs[1:2] FROM t
SELECT CASE WHEN b THEN k END, CASE WHEN b THEN 1 ELSE k END, (CASE WHEN b THEN 1 END)::text, coalesce(k, 1), nullif(k, 1), greatest(k, 2), ARRAY[k], ROW(k), (k, k) FROM t
SELECT (SELECT max(k) FROM g), (SELECT 1), (SELECT * FROM (SELECT 1 AS z) q), EXISTS (SELECT), ARRAY(SELECT 1), (SELECT 1)::text, (VALUES (1))
SELECT DATE '2024-01-31', int4 '1', pg_catalog.int8 '2', double precision '1.5', timestamp with time zone '2024-01-01 00:00+00', varchar(2) 'abc', char 'abc', 'abc'::char, numeric(4,1) '1.25', INTERVAL '1' YEAR, INTERVAL '1 2' DAY TO HOUR, bool 'yes', text 'a'
SELECT 1::float(24), 1::float(25), 1::dec(3), '1'::national character varying(3), '{1}'::int ARRAY, '{1}'::int[3][2], '{1}'::_int4, '1:2:3.456'::time(1), int4(2.5), float8('1'), text(1), date(ts) FROM t WHERE id = 0
SELECT 1::nothing
SELECT 1::int4(3)
SELECT 1::numeric(0)
SELECT true::date
!SELECT '1'::money
SELECT 1 AS select, 2 "A b", 3 name, 4 AS "a", 5 a, 6 AS "A", 7 value, 8 position, 9 AS a_name_that_is_much_longer_than_the_sixty_three_bytes_that_fit_in_one
SELECT 1 year
SELECT n, n::numeric(5,1), coalesce(n, n), coalesce(n, 0), nullif(n, 1), n + 0, CASE WHEN b THEN n ELSE n END, (SELECT n), greatest(n, n) FROM t WHERE id < 3
SELECT FROM g
SELECT count(*) FROM (SELECT FROM g) q
TABLE g
SELECT ID, "id", T.Id FROM T WHERE id < 2
SELECT "ID" FROM t
SELECT * FROM "T"
SELECT *

-- Scopes
SELECT k FROM t, g
SELECT t.k FROM t x
SELECT g.nothing FROM g
SELECT 1 FROM g, g
SELECT k + 1 AS z, z FROM g
SELECT k AS z FROM g WHERE z > 1
SELECT q.a, q."A", q.* FROM (SELECT k AS a, name AS "A", rate AS a_1 FROM g) q
SELECT * FROM (SELECT k, k, name AS k FROM g) q
SELECT k FROM (SELECT k, k FROM g) q
SELECT a.k, "A".k FROM g a JOIN g "A" ON a.k = "A".k + 1
SELECT (SELECT max("G".k + g.k) FROM g "G") FROM g
SELECT (SELECT count(*) FROM t g WHERE g.k * rate > 2) FROM g
SELECT (SELECT count(*) FROM g x, (SELECT x.k AS j) y WHERE x.k > j) FROM g x
SELECT * FROM g x (a, b)
SELECT * FROM g x (a, b, c, d)
SELECT * FROM g, (SELECT g.k) q
SELECT * FROM g a, g b JOIN g c ON a.k = c.k
SELECT * FROM (SELECT 1), (SELECT 2)
WITH g AS (SELECT k * 2 AS k FROM g), "G" AS (SELECT 7 AS k) SELECT * FROM g, "G"
WITH "G" AS (SELECT 7 AS k) SELECT g.k FROM g
WITH a AS (SELECT 1 AS x) SELECT * FROM a, (WITH a AS (SELECT x + 1 AS x FROM a) SELECT * FROM a) b
WITH a AS (SELECT 1), a AS (SELECT 2) SELECT 1
WITH a (x, y) AS (SELECT 1) SELECT 1
WITH a AS MATERIALIZED (SELECT random() AS r) SELECT x.r = y.r FROM a x, a y

-- Joins
SELECT * FROM g a JOIN g b USING (k, name)
SELECT * FROM g a FULL JOIN (SELECT k + 2::bigint AS k, rate FROM g) b USING (k)
SELECT k, a.k, b.k, j.* FROM g a RIGHT JOIN (SELECT k + 2 AS k FROM g) b USING (k) AS j
SELECT rate FROM g FULL JOIN (VALUES (2), (7.5)) v (rate) USING (rate)
SELECT k, count(*) FROM g FULL JOIN t USING (k) GROUP BY k
SELECT j.* FROM (g a JOIN g b USING (k)) j (x, y)
SELECT a.k FROM (g a JOIN g b USING (k)) j
SELECT * FROM g a LEFT JOIN g b JOIN g c ON b.k = c.k + 1 ON a.k = b.k
SELECT * FROM g a CROSS JOIN g b LEFT JOIN g c ON c.k = a.k + b.k
SELECT * FROM g NATURAL JOIN (SELECT 1 AS z) q
SELECT * FROM g JOIN t USING (name)
SELECT g.k, q.* FROM g, LATERAL (SELECT k * 2 AS twice, rate / 3 AS third) q
SELECT g.k, q.id FROM g LEFT JOIN LATERAL (SELECT id FROM t WHERE t.k = g.k ORDER BY id DESC LIMIT 2) q ON true
SELECT g.k, q.id FROM g LEFT JOIN LATERAL (SELECT id FROM t WHERE t.k = g.k) q ON q.id > 15
SELECT g.k, one, two FROM g LEFT JOIN (SELECT k, 1 AS one, coalesce(rate, 0) AS two FROM g WHERE k > 2) q USING (k)
SELECT g.k, q.id FROM g LEFT JOIN LATERAL (SELECT id FROM t WHERE t.k = g.k) q ON q.id > g.k + 15 OR g.k = 1
SELECT g.k, (SELECT count(b.id) FROM t a LEFT JOIN t b ON a.id = b.id AND b.k = g.k) FROM g
SELECT g.k, ARRAY(SELECT x.name FROM unnest(ARRAY[g.k, 9]) WITH ORDINALITY p (n, o) LEFT JOIN g x ON x.k <= g.k AND x.k = p.n ORDER BY o) FROM g
SELECT g.k, id FROM g LEFT JOIN t ON t.k = g.k AND NOT EXISTS (SELECT FROM t x WHERE x.k = g.k AND x.id > t.id)
SELECT g.k, id FROM g LEFT JOIN t ON t.id = (SELECT max(id) FROM t x WHERE x.k = g.k) AND t.k IN (SELECT k FROM g)
SELECT id, e FROM t LEFT JOIN unnest(xs) e ON e > 2
SELECT g.k, q.* FROM g LEFT JOIN LATERAL (SELECT id, tz + INTERVAL '1 s', tz::date FROM t WHERE t.k = g.k ORDER BY id LIMIT 2) q ON true
SELECT * FROM (SELECT id, x, row_number() OVER (PARTITION BY k ORDER BY id) rn FROM (SELECT id, k, tz + INTERVAL '1 s' AS x FROM t) p) q WHERE rn <= 2
SELECT id, e, (SELECT k < ANY (xs)) FROM t, unnest(array_remove(xs, k)) e

-- Rows
SELECT g, g.*, ROW(g.*, 1), (g).name, (g).*, ROW('a b', '', NULL, 'q"\', ROW(1, 'x y'), ARRAY[1, 2], true) FROM g
SELECT g IS NULL, g IS NOT NULL, ROW(NULL, NULL) IS NULL, g = g, g IS DISTINCT FROM g FROM g
SELECT a.k, b, b IS NULL, b::text, count(b) OVER () FROM g a LEFT JOIN g b ON b.k = a.k + 2
SELECT (k, name) = (3, 'x'), (k, name) <> (3, 'x'), (k, name) < (3, 'x'), (name, k) >= ('North', 2), (k, name) IS DISTINCT FROM (3, NULL) FROM g
SELECT (k, name) IN ((1, 'North'), (3, 'x')), (k, name) NOT IN ((1, 'North'), (3, 'x')), (k, 1) BETWEEN (2, 1) AND (3, 0) FROM g
SELECT (1, 2) = (1, 2, 3)
SELECT k, (k, name) = (SELECT 1, 'North'), (k, name) IN (SELECT k, u FROM t), (k, 'a') <> ALL (SELECT k, u FROM t), (k, 1) < ANY (SELECT 2, 2) FROM g
SELECT k FROM g WHERE (k, 'a') IN (SELECT k, u FROM t)
SELECT k FROM g WHERE (k, 'a') NOT IN (SELECT k, u FROM t WHERE k < 3)
SELECT g FROM g ORDER BY g DESC
SELECT DISTINCT (name, rate / 1 > 0) FROM g
SELECT count(DISTINCT (k, u)), max((k, u)), array_agg((k, n) ORDER BY id) FROM t WHERE id < 9
SELECT (q.r).f2 FROM (SELECT ROW(k, rate) AS r FROM g) q
SELECT ROW(k, rate) FROM g UNION ALL SELECT ROW(id, n) FROM t WHERE id < 2

-- Conditions
SELECT id, k IN (1, NULL), k NOT IN (1, NULL), k IN (1.5, 2, sm), r IN (0.5, 7.75), u IN ('a', s), n IN (1.25, 100, '7'), d IN ('2024-12-30', ts) FROM t
SELECT id, k BETWEEN 2 AND 3.5, k NOT BETWEEN SYMMETRIC 3 AND 2, n BETWEEN sm AND f, d BETWEEN '2024-01-01' AND ts, n / 3 BETWEEN 0 AND 1 FROM t
SELECT id, b IS TRUE, b IS NOT FALSE, b IS UNKNOWN, k IS DISTINCT FROM 2.0, NULL IS NOT DISTINCT FROM s, '{}'::json IS DISTINCT FROM NULL FROM t
SELECT id, k = ANY (xs), k <> ALL (xs), k < ANY (xs), n = ANY (xs), u = ANY (ws), u LIKE ANY (ws), '7' = ANY (xs), k = ANY (NULL) FROM t
SELECT id, k = ANY ('{1,NULL}'), k = ANY ('{}'), k > ALL (ARRAY[1, sm]), s ILIKE ANY (ARRAY['a%', '%T']), s NOT LIKE ALL ('{a%,b%}') FROM t
SELECT id FROM t WHERE k = ANY (xs) OR NOT k = ANY (xs)
SELECT id, (SELECT 3) = ANY (xs), k = ANY (ARRAY(SELECT k FROM g)), u LIKE ANY (SELECT name FROM g) FROM t
SELECT id, k IN (SELECT rate FROM g), k NOT IN (SELECT k FROM g WHERE false), n / 2 > ALL (SELECT rate FROM g WHERE k < 3), k <> ANY (SELECT g.k FROM g WHERE g.k < t.k), k NOT IN (SELECT sm FROM t x WHERE x.id < t.id) FROM t
SELECT 1 = ANY (1)
SELECT 1 IN (SELECT 1, 2)
SELECT (SELECT k FROM g)
SELECT 1 WHERE 1
SELECT 1 WHERE 'yes' AND NULL IS NULL
SELECT id, xs < ARRAY[3, 4], xs = ARRAY[NULL, 7], ARRAY[n] = ARRAY[100.0], ARRAY[n / 1] > ARRAY[3.5] FROM t
SELECT 1 = 'a'
SELECT 1 = 'a'::text
SELECT big > 9223372036854775806.5, big = 1e19, n < 0.00000000000000000000000000000000000001, r = 0.5, i = r FROM t

-- Choices
SELECT id, CASE k WHEN 1 THEN n WHEN 2.0 THEN 0 ELSE m END, coalesce(n, m, 0), greatest(n, 1, m), least(n / 3, 1), nullif(k, 2.0), nullif(n / 1, 7), nullif(nullif(k, 1), 2) FROM t
SELECT k, sum(CASE WHEN b THEN n ELSE 0 END), min(coalesce(n, 0)), coalesce(sum(n) FILTER (WHERE id > 99), 0) FROM t GROUP BY k
SELECT coalesce(d, ts), coalesce(sm, f), coalesce(u::varchar, s), coalesce(NULL, NULL), greatest(u, s), greatest(xs, ARRAY[3]), least(INTERVAL '1 day', INTERVAL '25 hours') FROM t
SELECT CASE WHEN b THEN 1 ELSE 'a'::text END FROM t
SELECT coalesce(d, TIME '1:00') FROM t
SELECT CASE WHEN false THEN 1 / 0 ELSE 1 END, CASE 0 WHEN 0 THEN 1 ELSE 1 / 0 END, coalesce(1, 1 / 0), false AND 1 / 0 = 1, CASE WHEN 1 = 1 THEN 1 ELSE 'x'::text::int END
SELECT CASE WHEN true THEN 1 / 0 END
SELECT id, CASE WHEN i <> 0 THEN 100 / i END, CASE WHEN s ~ '^[0-9]+$' THEN s::int END FROM t
SELECT id FROM t WHERE i <> 0 AND 100 / i > 3
SELECT s::int FROM t WHERE s ~ '^[0-9]+$' AND s::int > 3
SELECT * FROM (SELECT s::int AS x FROM t WHERE s ~ '^[0-9]+$') q WHERE x > 3
SELECT count(*) FROM (SELECT CASE floor(random() * 2) WHEN 0 THEN 1 WHEN 1 THEN 1.5 END AS x FROM generate_series(1, 99)) q WHERE x IS NULL OR x::text NOT IN ('1', '1.5')

-- Groups
SELECT k / 2 AS k, count(*) FROM t GROUP BY k
SELECT k / 2 AS half, t.k / 2 + 1, count(*) FROM t GROUP BY half
SELECT k + 1 + id FROM t GROUP BY k + 1
SELECT k, count(*) FROM t
SELECT * FROM g GROUP BY 1, 2, 3
SELECT 1 AS one, 'a', NULL, count(*) + 1 FROM t GROUP BY 1, 2, 3
SELECT 2, count(*) FROM t WHERE false GROUP BY 1
SELECT 5 AS five, k, count(*) FROM t GROUP BY ROLLUP (five, k)
SELECT 'a'::varchar, grouping('a'::varchar), upper('a'::varchar), count(*) FROM t GROUP BY ROLLUP ('a'::varchar)
SELECT 5, 5 + count(*), sum(5), 1 + 1 FROM t GROUP BY CUBE (1, 1 + 1)
SELECT 1 FROM t GROUP BY 2
SELECT 1 FROM t GROUP BY 'a'
SELECT count(*) FROM t GROUP BY 1
SELECT 1 FROM t WHERE count(*) > 1
SELECT sum(count(*)) FROM t
SELECT 1 FROM t HAVING true
SELECT 1 FROM t ORDER BY count(*)
SELECT pg_typeof(sum(k)), sum(k) + NULL FROM t
SELECT count(*) AS c FROM t HAVING c > 1
SELECT count(), 1 FROM t
SELECT k, b, u, grouping(k, b, u), count(*) FROM t GROUP BY k, CUBE (b, u)
SELECT k, b, count(*) FROM t GROUP BY GROUPING SETS ((k, b), ROLLUP (k), (), ())
SELECT k, b, count(*) FROM t GROUP BY DISTINCT ROLLUP (k, b), ROLLUP (k)
SELECT k, count(*) FROM t WHERE false GROUP BY ROLLUP (k)
SELECT k, count(*) FROM t GROUP BY ROLLUP (k) HAVING k IS NULL
SELECT coalesce(u, 'all'), sum(k), k::text FROM t GROUP BY ROLLUP (u, k)
SELECT k / 2.0, grouping(k / 2.0), coalesce(k * 1.5, 0), count(*) FROM t GROUP BY CUBE (k / 2.0, coalesce(k * 1.5, 0))
SELECT k::int, k::bigint, count(*) FROM t GROUP BY ROLLUP (k::int, k::bigint)
SELECT u::char(3), lower(u::char(3)), count(*) FROM t GROUP BY 1 HAVING u::char(3) > 'B'
SELECT k, (SELECT name FROM g WHERE g.k = t.k), k IN (SELECT k FROM g) FROM t GROUP BY k
SELECT (SELECT id) FROM t GROUP BY k
SELECT (SELECT name FROM g WHERE g.k = t.k), count(*) FROM t GROUP BY 1
SELECT k = ANY (xs), count(*) FROM t GROUP BY k = ANY (xs)
SELECT k, k = ANY (array_agg(sm)), max(sm) < ALL (array_agg(k)) FROM t GROUP BY k
SELECT unnest(xs) AS x, count(*) FROM t GROUP BY x
SELECT g, count(*) FROM g GROUP BY g
SELECT count(*) FROM t GROUP BY '{}'::json
SELECT grouping(id) FROM t GROUP BY k
!SELECT (SELECT max(t.k)) FROM t
SELECT count(DISTINCT n / 1), count(NULL), count(DISTINCT coalesce(n, 0.000)), min(xs), max(u::varchar), max(n / 3), min('a'), bool_and(b), every(k > 0), bool_or(b) FILTER (WHERE k = 9) FROM t
SELECT max(b) FROM t
SELECT abs(DISTINCT 1)
SELECT string_agg(DISTINCT u, ',' ORDER BY u DESC), array_agg(id ORDER BY n / 3 DESC, id), array_agg(1 ORDER BY 1) FROM t
SELECT array_agg(DISTINCT u ORDER BY k) FROM t
SELECT rank(2) WITHIN GROUP (ORDER BY k), dense_rank(3) WITHIN GROUP (ORDER BY k DESC), percent_rank(2, 'a') WITHIN GROUP (ORDER BY k, u), cume_dist(2.5) WITHIN GROUP (ORDER BY n NULLS FIRST) FROM t

-- Windows
SELECT id, row_number() OVER w, rank() OVER (v ORDER BY u DESC), ntile(3) OVER w, percent_rank() OVER w, cume_dist() OVER (ORDER BY n / 3) FROM t WINDOW v AS (PARTITION BY b), w AS (v ORDER BY id)
SELECT id, lag(n) OVER w, lead(n, 2, 0) OVER w, lag(k, -1) OVER w, lag(id, k) OVER w, lag(id, NULL) OVER w, first_value(coalesce(n, 0)) OVER w, nth_value(u, k) OVER w, lag(k, 1, 2.5) OVER w FROM t WINDOW w AS (ORDER BY id)
SELECT id, count(*) OVER (ORDER BY i RANGE BETWEEN 5 PRECEDING AND 5 FOLLOWING), count(*) OVER (ORDER BY n DESC RANGE 1.255 PRECEDING), count(*) OVER (ORDER BY r RANGE BETWEEN 1 FOLLOWING AND 3.5 FOLLOWING), count(*) OVER (ORDER BY ts RANGE '1 year' PRECEDING) FROM t
SELECT id, sum(id) OVER (ORDER BY k GROUPS BETWEEN 1 PRECEDING AND CURRENT ROW EXCLUDE TIES), min(id) OVER (ORDER BY id ROWS BETWEEN 2 FOLLOWING AND 1 FOLLOWING), count(*) FILTER (WHERE b) OVER (PARTITION BY 1 ORDER BY 1), max(n / 3) OVER (ORDER BY id ROWS 1 + 1 PRECEDING) FROM t
SELECT k, sum(sum(id)) OVER (ORDER BY k), rank() OVER (ORDER BY count(*) DESC) FROM t GROUP BY k
SELECT id FROM t ORDER BY rank() OVER (ORDER BY k DESC), id
SELECT rank() FROM t
SELECT abs(1) OVER ()
SELECT 1 FROM t WHERE rank() OVER () = 1
SELECT rank() OVER nothing FROM t
SELECT rank() OVER (w ORDER BY k) FROM t WINDOW w AS (ORDER BY id)
SELECT count(DISTINCT k) OVER () FROM t
SELECT count(*) OVER (ROWS -1 PRECEDING) FROM t
SELECT count(*) OVER (ROWS NULL PRECEDING) FROM t
SELECT count(*) OVER (ROWS k PRECEDING) FROM t
SELECT count(*) OVER (ROWS 1 FOLLOWING) FROM t
SELECT ntile(0) OVER () FROM t
SELECT rank() OVER (ORDER BY id) FROM t GROUP BY k

-- Order
SELECT id AS k, k AS id FROM t ORDER BY id DESC, k
SELECT -id AS id FROM t ORDER BY id + 0
SELECT -id AS id FROM t ORDER BY t.id
SELECT id, k AS "ID" FROM t ORDER BY "ID" NULLS FIRST, id USING >
SELECT id, n / 3 FROM t ORDER BY 2 DESC, 1
SELECT id, coalesce(n, 0) FROM t ORDER BY 2, 1 + 1, 1 LIMIT 7 OFFSET 2
SELECT id, xs FROM t ORDER BY xs DESC, id
SELECT id AS x, k AS x FROM t ORDER BY x
SELECT id FROM t ORDER BY 2
SELECT id FROM t ORDER BY NULL
SELECT DISTINCT k FROM t ORDER BY id
SELECT DISTINCT k / 2.0, 'a' FROM t ORDER BY k / 2.0 DESC
SELECT DISTINCT coalesce(k * 1.5, 0) FROM t ORDER BY 1 LIMIT 3
SELECT DISTINCT ON (k, b) id, s FROM t ORDER BY b, k DESC, id DESC
SELECT DISTINCT ON (k / 2.0) coalesce(n, 0) FROM t ORDER BY k / 2.0, id
SELECT DISTINCT ON (k) id FROM t ORDER BY id
SELECT id FROM t ORDER BY id LIMIT ALL OFFSET NULL
SELECT id FROM t ORDER BY id LIMIT 2.5 OFFSET '1'
SELECT id FROM t ORDER BY id LIMIT (SELECT max(k) FROM g) OFFSET 1 + 1
SELECT id FROM t ORDER BY id LIMIT 9223372036854775807
SELECT id FROM t ORDER BY id OFFSET 20 ROWS FETCH NEXT ROW ONLY
SELECT count(*), min(k), max(k) FROM (SELECT k FROM t ORDER BY k OFFSET 3 FETCH FIRST 6 ROWS WITH TIES) q
SELECT id FROM t LIMIT -1
SELECT id FROM t LIMIT k
SELECT x = lag(x, 1, x) OVER () OR x > lag(x) OVER () FROM (SELECT round(random()::numeric, 2) / 1 AS x FROM t ORDER BY 1) q
SELECT ARRAY(SELECT id FROM t WHERE t.k = g.k ORDER BY n / 3 DESC, id LIMIT 3), ARRAY(SELECT coalesce(n, 0) FROM t WHERE t.k = g.k ORDER BY id) FROM g
SELECT array_agg(id), string_agg(u, '') FROM (SELECT id, u FROM t ORDER BY id DESC) q

-- Set operations
SELECT 1 UNION SELECT 2.50 UNION ALL SELECT '3' ORDER BY 1 DESC
SELECT NULL UNION SELECT NULL UNION SELECT 1
SELECT NULL AS a, 'x' AS b UNION ALL SELECT k, name FROM g
SELECT 1 UNION SELECT 2 INTERSECT SELECT 3 EXCEPT SELECT 4
(SELECT id FROM t ORDER BY id DESC LIMIT 2) UNION ALL (SELECT DISTINCT rate FROM g ORDER BY 1 LIMIT 2) ORDER BY id LIMIT 3
SELECT k / 2.0 FROM t INTERSECT ALL SELECT k / 2.0 FROM t WHERE id < 9
SELECT k / 2.0, b FROM t EXCEPT ALL SELECT k / 2.0, b FROM t WHERE id < 9
SELECT k / 2.0 FROM t EXCEPT SELECT rate FROM g
SELECT count(*) FROM (SELECT n FROM t UNION SELECT n * 1.0 FROM t) q
SELECT k FROM t EXCEPT ALL SELECT k FROM g
SELECT k FROM g UNION SELECT 1 ORDER BY k + 1
SELECT k FROM g UNION SELECT 1 ORDER BY name
SELECT 1 UNION SELECT 1, 2
SELECT 1 UNION SELECT true
VALUES (1, 'a'), (2.50, NULL) ORDER BY -column1
VALUES (1), (1, 2)
SELECT * FROM g, LATERAL (VALUES (k, 'k'), (rate, 'rate')) v
WITH a AS (SELECT 1 AS x) SELECT x FROM a UNION ALL SELECT x + 0.5 FROM a ORDER BY x

-- Recursion
WITH RECURSIVE c (i, x) AS (VALUES (1, 1.0) UNION ALL SELECT i + 1, x * 1.5 FROM c WHERE i < 5) SELECT * FROM c
WITH RECURSIVE c AS (SELECT 1 AS i UNION SELECT i % 3 + 1 FROM c), d AS (SELECT 1 UNION SELECT 2.5) SELECT * FROM c, d
WITH RECURSIVE c AS (SELECT k, ARRAY[k] AS path, 'a' AS s, rate FROM g WHERE k = 1 UNION ALL SELECT g.k, path || g.k, s || g.k, g.rate FROM c JOIN g ON g.k = c.k + 1 WHERE g.k <> ALL (path)) SELECT * FROM c
WITH RECURSIVE c (i) AS (SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT i + 2 FROM c WHERE i < 5) SELECT * FROM c
WITH RECURSIVE c (i) AS (SELECT 1 UNION ALL SELECT i + 0.5 FROM c WHERE i < 5) SELECT * FROM c
WITH RECURSIVE c (i) AS (SELECT i FROM c UNION ALL SELECT 1) SELECT * FROM c
WITH RECURSIVE c (i) AS (SELECT 1 UNION ALL SELECT max(i) FROM c) SELECT * FROM c
WITH RECURSIVE c (i) AS (SELECT 1 UNION ALL SELECT a.i FROM c a, c b) SELECT * FROM c
WITH RECURSIVE c (i) AS (SELECT 1 UNION ALL SELECT 2 WHERE EXISTS (SELECT FROM c)) SELECT * FROM c

-- Functions that return sets
SELECT * FROM generate_series(1, 3)
SELECT x, x.x, x.* FROM generate_series(1, 3) x
SELECT * FROM generate_series(5, 1, -2) WITH ORDINALITY
SELECT k, x, o FROM g, generate_series(1, k) WITH ORDINALITY AS s (x, o)
SELECT id, x, o FROM t LEFT JOIN unnest(xs) WITH ORDINALITY s (x, o) ON true
SELECT * FROM unnest(ARRAY[1, 2], ARRAY['a']) WITH ORDINALITY
SELECT * FROM ROWS FROM (generate_series(1, 2), upper('a')) r
SELECT * FROM upper('a') WITH ORDINALITY, coalesce(1, 2.5) c
SELECT * FROM generate_series((SELECT min(k) FROM g), (SELECT max(k) FROM g)) x, unnest(ARRAY(SELECT k FROM g WHERE k < x)) y
SELECT id, unnest(xs), unnest(ws), generate_series(1, 2) + 1 FROM t WHERE id < 6
SELECT unnest(xs) AS x, id FROM t ORDER BY x DESC, id LIMIT 5
SELECT DISTINCT unnest(xs) FROM t
SELECT id FROM t WHERE id < 2 ORDER BY generate_series(1, 2), id
SELECT unnest(array_agg(k)), count(*) FROM g
SELECT k, generate_series(1, 2), count(*) OVER () FROM g
SELECT (jsonb_each('{"a": 1, "b": 2}')).*, (jsonb_each('{"c": 3}')).key
SELECT e, e.key FROM jsonb_each('{"a": 1}') e
SELECT v, value FROM jsonb_array_elements('[1]') v
SELECT 1 FROM t WHERE unnest(xs) = 1
SELECT CASE WHEN b THEN unnest(xs) END FROM t
SELECT sum(unnest(xs)) FROM t

-- Overloads
SELECT abs('1'), round(1), round(1, 1), length('a'::varchar), 1::smallint + '2', ARRAY[1] || 2.5, concat(VARIADIC ARRAY['a', 'b']), make_interval(days => 2, hours := 1), num_nulls(1, NULL)
SELECT '1' + '2'
SELECT abs(true)
SELECT lower(1)
SELECT array_length('{1}', 1)
SELECT ARRAY[]
SELECT ARRAY[]::int[], ARRAY[1, 2.50], ARRAY['1', 2]::text[], xs::text[], xs::numeric(12,1)[], ws::varchar(1)[] FROM t WHERE id < 4
!SELECT ARRAY[[1], [2]]
!SELECT to_tsvector('a')

-- Where DuckDB's planner takes a way of its own
SELECT k, (SELECT count(*) FROM t WHERE t.k = g.k), (SELECT count(*) + 1 FROM t WHERE t.k = g.k), (SELECT coalesce(sum(id), -1) FROM t WHERE t.k = g.k), (SELECT count(*) FROM t WHERE t.k = g.k GROUP BY k), (SELECT count(*) FROM t WHERE t.k = g.k HAVING count(*) = 0) FROM g
SELECT k, (SELECT count(*) FILTER (WHERE b) FROM t WHERE t.k = g.k), (SELECT count(DISTINCT u) FROM t WHERE t.k = g.k), (SELECT regr_count(id, id) FROM t WHERE t.k = g.k), (SELECT avg(id) IS NULL FROM t WHERE t.k = g.k), EXISTS (SELECT count(*) FROM t WHERE t.k = g.k) FROM g
SELECT k, q.* FROM g, LATERAL (SELECT count(*), max(id), coalesce(avg(id), 0) FROM t WHERE t.k = g.k) q
SELECT k, q.* FROM g LEFT JOIN LATERAL (SELECT count(*) c FROM t WHERE t.k = g.k) q ON c = 0
SELECT g.k, q.* FROM g, LATERAL (SELECT b, count(*) FROM t WHERE t.k = g.k GROUP BY ROLLUP (b)) q
SELECT name, (SELECT count(*) FROM t WHERE g.name IS NULL), (SELECT 1 WHERE name IS NULL), (SELECT coalesce(name, 'x')), (SELECT concat(name, 'x')) FROM g
SELECT (SELECT x::text) FROM (VALUES (INTERVAL '1 day'), (INTERVAL '24 hours'), (INTERVAL '30 days'), (INTERVAL '1 mon')) v (x)
SELECT k, (SELECT DISTINCT ON (t.k) id FROM t WHERE t.k = g.k ORDER BY t.k, id DESC), (SELECT id FROM t WHERE t.k = g.k ORDER BY id OFFSET 1 LIMIT 1), (SELECT DISTINCT t.k FROM t WHERE t.k = g.k) FROM g
!SELECT g.k, q.* FROM g, LATERAL (SELECT id FROM t ORDER BY id LIMIT g.k) q
SELECT g.k, q.* FROM g, LATERAL (SELECT id FROM t WHERE t.k = g.k UNION SELECT g.k EXCEPT SELECT 4) q
SELECT g.k, q.* FROM g, LATERAL (SELECT id, rank() OVER (ORDER BY id), count(*) OVER () FROM t WHERE t.k <= g.k) q
SELECT k, (WITH RECURSIVE c (i) AS (SELECT g.k UNION ALL SELECT i + 1 FROM c WHERE i < 5) SELECT sum(i) FROM c), (WITH a AS (SELECT g.k AS x) SELECT sum(a.x + b.x) FROM a, a b) FROM g
SELECT k, k IN (SELECT sm FROM t WHERE t.k = g.k), rate > ALL (SELECT n FROM t WHERE t.k = g.k), rate NOT IN (SELECT n FROM t WHERE t.k = g.k AND n IS NOT NULL), NULL::int IN (SELECT id FROM t WHERE t.k = g.k), name >= ANY (SELECT u FROM t WHERE t.k = g.k) FROM g
SELECT k, k <> ALL (SELECT sm FROM t), k <> ANY (SELECT k FROM t), k = ALL (SELECT k FROM t WHERE k = 2 OR k IS NULL), NULL::int > ALL (SELECT 1 WHERE false), k < ANY (SELECT NULL::int UNION ALL SELECT 3) FROM g
SELECT id, xs IN (SELECT xs FROM t WHERE id < 4), xs NOT IN (SELECT ARRAY[NULL, 7]), xs IN (ARRAY[NULL, 7], ARRAY[1]), xs > ANY (SELECT ARRAY[NULL, 1]), xs BETWEEN ARRAY[1] AND ARRAY[NULL::int] FROM t
SELECT a.id, b.id FROM t a JOIN t b ON a.xs = b.xs WHERE a.id < 6
SELECT a.id, b.id FROM t a JOIN t b ON a.xs < b.xs WHERE a.id < 6
SELECT a.id, b.id FROM t a JOIN t b ON a.f = b.f
SELECT a.id, b.id FROM t a JOIN t b ON a.f < b.f
SELECT a.k, b.k FROM g a JOIN g b ON a = b
SELECT k, g IN (SELECT x FROM g x), g < (3, NULL::text, 5.0), ARRAY[g] = ARRAY[g] FROM g
SELECT id FROM t WHERE f > 1e300 OR f = 'NaN'
SELECT id FROM t WHERE k * 2 <> 7 OR k * 0 = 0
SELECT id, k * 2 = 7, k * 2 <> 7, k * 2 > 3, k * -2 >= -3, 5 - k < 3, k + 1 IS DISTINCT FROM 2, k * 2 IS DISTINCT FROM 7, k * 2 IS NOT DISTINCT FROM 7, k + NULL IS DISTINCT FROM 1, k + 1 IS DISTINCT FROM NULL FROM t
SELECT id, k::numeric = 1.5, k::float8 > 1.5, sm::int > 40000, sm::bigint IN (70000, 1), n::int = 1, d::timestamp = '2024-12-30 01:00', ts::date = '2024-03-10', d::timestamp < '2024-12-30 01:00', ts::date IN ('2024-03-10', '2021-01-01'), k::text = '01', r::float8 = 0.1, b::int = 2, k::bool = true FROM t
SELECT id FROM t WHERE n::int = 1 OR ts::date = '2024-03-10'
SELECT id FROM t WHERE ts::date <= '2024-03-10'
SELECT id FROM t WHERE ts::date > '2024-03-10'
SELECT id FROM t WHERE tz::date = '2024-03-10'
SELECT id FROM t WHERE k::text < '10'
SELECT id FROM t WHERE f::real = 0.1::real
SELECT id FROM t WHERE n::numeric(10,0) = 1
SELECT id FROM t WHERE date_trunc('month', ts) = '2024-03-02'
SELECT id FROM t WHERE date_trunc('month', ts) >= '2024-03-02'
SELECT id, date_trunc('month', ts) <> '2024-03-02', date_trunc('month', ts) = '2024-03-02', date_trunc('day', d) <= '2024-03-10 01:00', date_trunc('year', ts) IS DISTINCT FROM '2024-03-02' FROM t
SELECT id, (k = 1 AND b) OR (k = 1 AND NOT b), k = k, NOT (k > 1), k = 1 OR k IS NULL, (k = sm) OR (k IS NULL AND sm IS NULL), k > -5, k < 100 AND k > 200, CASE WHEN k > -5 THEN 1 ELSE 0 END, u LIKE '%', u LIKE '', s ~ '' FROM t
SELECT id FROM t WHERE NOT ((k = sm) OR (k IS NULL AND sm IS NULL))
SELECT id FROM t WHERE (k = 1 AND NULL) IS NULL OR (k > 100) IS NULL
SELECT sum(k + 1), sum(1 + sm::bigint), sum(id + 2) FILTER (WHERE b), sum(DISTINCT k + 1), count(k + 1), sum(id - 1), sum(1) FROM t
SELECT sum(k + 1), count(*), min(k), max(s) FROM t WHERE k > 100
SELECT min(s), max(s), min(f), max(f), min(tz), max(n), count(*) FROM t
SELECT * FROM (SELECT k, count(*) c FROM t GROUP BY ROLLUP (k)) q WHERE k IS NULL
SELECT * FROM (SELECT k, count(*) c FROM t GROUP BY GROUPING SETS ((k), ())) q WHERE k = 1 OR c > 20
SELECT * FROM (SELECT count(*) c FROM t) q WHERE false
SELECT * FROM (SELECT 1 AS x, count(*) c FROM t) q WHERE x = 2
SELECT * FROM (SELECT DISTINCT ON (k) k, id FROM t ORDER BY k, id) q WHERE id > 2
SELECT * FROM (SELECT id, k, sum(id) OVER (PARTITION BY k), rank() OVER (ORDER BY id) FROM t) q WHERE k = 2
SELECT * FROM (SELECT id, unnest(xs) x FROM t) q WHERE x IS NULL
SELECT count(*) FROM (SELECT unnest(xs) FROM t) q
SELECT count(*) FROM (SELECT DISTINCT k, u FROM t) q
SELECT * FROM (SELECT id FROM t ORDER BY id LIMIT 5) q WHERE id > 2
SELECT * FROM g LEFT JOIN t ON t.k = g.k AND g.k = 1 WHERE t.id IS NULL
SELECT g.k, t.id FROM g FULL JOIN t ON t.k = g.k AND t.b AND g.k < 3
SELECT g.k, t.id FROM g FULL JOIN t ON false
SELECT g.k, t.id FROM g LEFT JOIN t ON t.k = g.k WHERE coalesce(t.id, 0) = 0 OR concat(t.s, 'x') = 'x'
SELECT g.k, t.id FROM g LEFT JOIN t ON t.k = g.k WHERE (t.k, t.id) IS NULL OR t.id IS DISTINCT FROM 0 AND t.k = ALL ('{}')
SELECT g.k FROM g LEFT JOIN (SELECT DISTINCT k, b FROM t) q ON q.k = g.k
SELECT DISTINCT g.k FROM g LEFT JOIN t ON t.k = g.k
SELECT a.id, b.id FROM t a JOIN t b ON a.k IS NOT DISTINCT FROM b.k AND a.id < b.id WHERE a.k IS NULL
SELECT count(DISTINCT r) > 1 FROM (SELECT random() r FROM t) q
SELECT count(*) FROM (SELECT random() r FROM t) q WHERE r <> r OR r / 1 IS DISTINCT FROM r
SELECT count(DISTINCT r) FROM (SELECT (SELECT random()) r FROM t) q
!SELECT count(DISTINCT r) > 1 FROM g, LATERAL (SELECT random() + 0 * k AS r) q
!SELECT count(DISTINCT r) FROM (SELECT (SELECT random() + 0 * k) r FROM t WHERE k = 2) q
SELECT count(*) FROM generate_series(1, 300) WHERE (floor(random() * 2) IN (0, 1)) IS NOT TRUE OR floor(random() * 3) NOT IN (0, 1, 2) OR (random() * 2)::int <> ALL (ARRAY[0, 1, 2]) OR (random() * 2)::int::numeric NOT IN (0, 1, 2.0)
SELECT id FROM t ORDER BY f DESC, id LIMIT 4
SELECT id FROM t ORDER BY s DESC NULLS LAST, id LIMIT 4
SELECT id, tz + INTERVAL '1 s', upper(s), n / 3 FROM t ORDER BY k DESC, id LIMIT 4
SELECT * FROM (SELECT id, tz + INTERVAL '1 s' AS x, -k AS y FROM t) q ORDER BY y NULLS FIRST, id LIMIT 5 OFFSET 1
SELECT id, row_number() OVER () FROM (SELECT id FROM t ORDER BY id DESC) q
SELECT * FROM (SELECT id FROM t ORDER BY id DESC) q LIMIT 3
WITH a AS (SELECT id FROM t ORDER BY id DESC) SELECT * FROM a LIMIT 3
SELECT k, string_agg(id::text, ',') FROM (SELECT * FROM t ORDER BY id DESC) q GROUP BY k
SELECT id, last_value(k) OVER (ORDER BY b), first_value(id) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING EXCLUDE CURRENT ROW) FROM t WHERE id < 3
SELECT id, count(*) OVER (ORDER BY k NULLS FIRST RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING), count(*) OVER (ORDER BY k DESC RANGE BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), count(*) OVER (ORDER BY f RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING), count(*) OVER (ORDER BY big RANGE BETWEEN CURRENT ROW AND 9223372036854775807 FOLLOWING), count(*) OVER (ORDER BY d RANGE BETWEEN '1 mon' PRECEDING AND '12 hours' FOLLOWING) FROM t
SELECT id, count(*) OVER (ORDER BY k GROUPS BETWEEN 2 FOLLOWING AND 3 FOLLOWING), array_agg(id) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE GROUP), count(*) OVER (ORDER BY k RANGE CURRENT ROW EXCLUDE GROUP), sum(k) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW), nth_value(id, 2) OVER (ORDER BY id ROWS 2 PRECEDING EXCLUDE TIES), count(*) OVER (ORDER BY id ROWS BETWEEN 9223372036854775807 PRECEDING AND 100 FOLLOWING) FROM t
!SELECT id, ntile(k) OVER (ORDER BY id), ntile(NULL) OVER (), ntile(100) OVER (ORDER BY id) FROM t
SELECT id, lag(id, 1, k) OVER (ORDER BY id), lead(id, 0) OVER (ORDER BY id), lead(id, 3, k) OVER (ORDER BY id), lag(xs) OVER (ORDER BY id), lag(s, 1, 'none') OVER (ORDER BY id), lag(id, sm, id) OVER (ORDER BY id) FROM t
SELECT id, rank() OVER (ORDER BY xs DESC), dense_rank() OVER (ORDER BY f), count(*) OVER (PARTITION BY f), count(*) OVER (PARTITION BY xs), bool_or(b) OVER (ORDER BY id ROWS 1 PRECEDING) FROM t
SELECT x, count(*) FROM (SELECT CASE WHEN b THEN 'a' END x FROM t) q GROUP BY x HAVING x IS NULL OR count(*) > 1
SELECT id AS "t", t.id AS k, k AS x FROM t ORDER BY t.k, t.id
SELECT alias.k, alias.k + 1 AS k FROM g alias ORDER BY alias.k DESC
SELECT main.k, g.name AS main FROM g main, g WHERE main.k = g.k
SELECT rowid FROM g
SELECT q.rowid, q."#scale1", q."a""b", q."x.y" FROM (SELECT coalesce(rate, 0) AS rowid, k AS "#scale1", 1 AS "a""b", 2 AS "x.y" FROM g) q
SELECT k.k, k.name, name.name FROM g k, g name WHERE k.k = name.k
SELECT "a.csv".* FROM g "a.csv"
WITH "a.csv" AS (SELECT 1) SELECT * FROM "a.csv"
SELECT (SELECT k FROM (SELECT 1 AS z) g) FROM g
SELECT (SELECT rate FROM (SELECT 1 AS "RATE") g) FROM g
SELECT (SELECT g.k FROM (SELECT 5 AS z, ROW(9) AS g) x) FROM g
SELECT (SELECT g.f1 FROM (SELECT ROW(9) AS g) x) FROM (SELECT k AS f1 FROM g) g
SELECT (SELECT e.f1 FROM (SELECT 9 AS e) x) FROM (SELECT k AS f1 FROM g) e
SELECT k AS g, (SELECT g.k + 1) FROM g GROUP BY k HAVING g.k > 1
SELECT sum(x), count(*) FROM (SELECT id, coalesce(n, 0) AS x FROM t WHERE n IS NULL) q
SELECT k, sum((SELECT max(rate) FROM g WHERE g.k = t.k)), count(*) FILTER (WHERE k IN (SELECT k FROM g)) FROM t GROUP BY k
SELECT k, sum(id) IN (SELECT id FROM t), (k, max(id)) IN (SELECT k, id FROM t) FROM t GROUP BY k
SELECT k, (SELECT name FROM g WHERE g.k = t.k) FROM t GROUP BY ROLLUP (k)
!SELECT k, (SELECT count(*) FROM g WHERE g.k < max(t.id)) FROM t GROUP BY k
SELECT id, (SELECT sum(rate * t.k) FROM g) FROM t
SELECT id, rank() OVER (ORDER BY id) IN (SELECT k FROM g), rank() OVER (ORDER BY (SELECT rate FROM g WHERE g.k = t.k)) FROM t
SELECT id, coalesce(k, 1, 10 / i), CASE WHEN i = 0 THEN 0 ELSE 10 / i END + CASE WHEN i = 0 THEN 0 ELSE 10 / i END, i = 0 OR 10 / i > 1, i <> 0 AND 10 / i > 1 FROM t
SELECT sum(10 / i) FILTER (WHERE i <> 0), avg(s::int) FILTER (WHERE s ~ '^[0-9]+$') FROM t
SELECT id FROM t WHERE i = 0 OR 10 / i > 1
SELECT id FROM t WHERE i < 1000 AND i > -1000 AND i * i > 3
SELECT a.id FROM t a JOIN g ON g.k = a.k AND a.i <> 0 WHERE 10 / a.i > 1
SELECT id, CASE WHEN i <> 0 THEN 100.0 / i IN (1, 2, 3, 4, 5, 6, 7) END, CASE WHEN i <> 0 THEN 100 / i IN (1, 2, 3, 4, 5, 6, 7) END FROM t
SELECT id FROM t WHERE i <> 0 AND 100 / i IN (1, 2, 3, 4, 5, 6, 7)
SELECT k, CASE WHEN sum(i::bigint) <> 0 THEN 1 / sum(i::bigint) END FROM t GROUP BY k, id
!SELECT unnest(xs), generate_series(1, unnest(xs)) FROM t WHERE id < 3
SELECT * FROM jsonb_to_recordset('[{"a":1}]') AS x (a int)
SELECT x FROM unnest(NULL::int[]) x
SELECT * FROM unnest(ARRAY(SELECT g FROM g))
SELECT * FROM generate_series(1, NULL) a, generate_series(1, 2) b
SELECT id, x FROM t, generate_series(1, k) x WHERE id < 8
!SELECT count(*) FROM t TABLESAMPLE SYSTEM (100)
SELECT k::text || 'a', ROW(k)::text, 'x' || ROW(1, 2) FROM g
SELECT 1 FROM g ORDER BY k, k DESC
!SELECT array_agg(ARRAY[k, 1] ORDER BY k) FROM g
SELECT percentile_cont(k / 10.0) WITHIN GROUP (ORDER BY id) FROM t
SELECT count(g.*), count(g) FROM t LEFT JOIN g USING (k)
SELECT name, json_agg(t.id ORDER BY id), count(t) FROM g LEFT JOIN t USING (k) GROUP BY name
SELECT (SELECT x::text), (SELECT DATE '2024-01-31' + x), y FROM (VALUES (INTERVAL '1 day'), (INTERVAL '24 hours'), (INTERVAL '30 days'), (INTERVAL '1 mon')) v (x), generate_series(TIMESTAMP '2024-01-01', '2024-02-01', x) y
SELECT x, (SELECT x * 2) FROM (SELECT ts - d AS x FROM t) q GROUP BY x
SELECT name.k, g.name FROM g name LEFT JOIN g ON g.k > name.k AND EXISTS (SELECT FROM t WHERE t.k = name.k)
SELECT (k, 1) IN (SELECT k AS g, 1 FROM t) FROM g
SELECT id, i = 0 OR 10 / i > 1, i <> 0 AND 10 / i > 1, NOT (i <> 0 AND 10 / i > 1) FROM t
SELECT id, coalesce(k, 1, 10 / i), CASE WHEN i = 0 THEN 0 ELSE 10 / i END + CASE WHEN i = 0 THEN 0 ELSE 10 / i END FROM t
SELECT id, coalesce(k, id, 10 / i), coalesce(id, 10 / i) FROM t
SELECT id, CASE WHEN i <> 0 THEN 10 / i END, CASE WHEN i <> 0 THEN 10 / i + 1 END, CASE WHEN i <> 0 THEN coalesce(10.0 / i, 0) * 2 END FROM t
SELECT percentile_cont(k / 10.0) WITHIN GROUP (ORDER BY id) FROM t GROUP BY k
SELECT array_agg(DISTINCT 10 / i ORDER BY 10 / i) FILTER (WHERE i <> 0), percentile_disc(0.5) WITHIN GROUP (ORDER BY 10 / i) FILTER (WHERE i <> 0) FROM t
SELECT * FROM jsonb_to_recordset('[{"a": 1.5, "b": {"c": 1}, "d": "2024-01-31"}, {"a": "2", "b": null, "t": [true]}]') AS x (a numeric(4,2), b jsonb, d date, t text)
SELECT k, x.* FROM g, json_to_record(json_build_object('a', k, 'B', name)) x (a bigint, b text, "B" json)
SELECT * FROM jsonb_to_record(NULL) AS (a int)
SELECT * FROM jsonb_to_recordset('[1]') x (a int)
