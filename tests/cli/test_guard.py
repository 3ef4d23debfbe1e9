"""The join guard, case by case, on tables that declare nothing."""

import pytest
from querying import agrees, answer, plain_duckdb, refusal, results, verdict, write

SALES = "sales s JOIN country c ON s.country_id = c.id"
PARCELS = "orders o JOIN parcels p ON p.order_id = o.id"
CHASM = f"{PARCELS} JOIN notes n ON n.order_id = o.id"
HISTORY = "orders o JOIN history h ON h.id = o.id"

CASES = {
    "refused": [
        f"SELECT sum(amount) FROM {SALES}",
        f"SELECT name, avg(amount) FROM {SALES} GROUP BY ALL",
        f"SELECT count(amount) FROM {SALES}",
        f"SELECT count(*) FROM {SALES}",
        f"SELECT median(amount), max(amount) FROM {SALES}",
        f"SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total) FROM {PARCELS}",
        f"SELECT name FROM {SALES} GROUP BY name HAVING sum(amount) > 0",
        f"SELECT name FROM {SALES} GROUP BY name ORDER BY sum(amount)",
        f"SELECT name AS n, sum(amount) AS a FROM {SALES} GROUP BY n HAVING a > 0",
        f"SELECT sum(amount) OVER () FROM {SALES}",
        f"SELECT sum(total) OVER () FROM {PARCELS} GROUP BY o.id, total, weight",
        f"SELECT sum(amount) FROM {SALES} GROUP BY ROLLUP (name)",
        "SELECT sum(amount) FROM sales, country WHERE country_id = country.id",
        "SELECT sum(amount) FROM sales LEFT JOIN country c ON country_id = c.id",
        "SELECT sum(amount) FROM country c RIGHT JOIN sales ON country_id = c.id",
        "SELECT sum(amount) FROM country c FULL JOIN sales ON country_id = c.id",
        "SELECT sum(total) FROM orders JOIN history USING (id)",
        "SELECT sum(total) FROM orders NATURAL JOIN history",
        "SELECT sum(total) FROM orders, range(2)",
        "SELECT sum(total) FROM orders JOIN (VALUES (1), (1)) v(id) USING (id)",
        "SELECT sum(total) FROM orders o JOIN codes c ON o.code = lower(c.code)",
        "SELECT sum(total) FROM orders o JOIN codes c ON o.code = c.code COLLATE nocase",
        "SELECT sum(total) FROM orders o JOIN codes c ON o.id = c.padded",
        "SELECT sum(total) FROM orders o JOIN parcels p ON p.weight < o.total",
        "SELECT sum(total) FROM orders o JOIN codes c ON c.gap IS NOT DISTINCT FROM o.gap",
        "SELECT sum(a.weight) FROM parcels a JOIN parcels b USING (order_id)",
        "SELECT sum(total) FROM orders, unnest([1, 2])",
        "SELECT sum(total) FROM (SELECT total, unnest([1, 2]) FROM orders)",
        f"SELECT sum(x) FROM (SELECT unnest([total, 1]) AS x FROM {PARCELS})",
        f"SELECT sum(x) FROM {PARCELS}, unnest([total, 1]) u(x)",
        "SELECT sum(total) FROM orders o, LATERAL (FROM parcels WHERE order_id = o.id)",
        f"WITH j AS (SELECT * FROM {PARCELS}) SELECT sum(total) FROM j",
        f"SELECT sum(x) FROM (SELECT total * 2 FROM {PARCELS}) AS j(x)",
        f"SELECT sum(total) FROM (SELECT DISTINCT o.id, total, weight FROM {PARCELS})",
        f"SELECT sum(t) FROM (SELECT max(total) AS t FROM {PARCELS} GROUP BY o.id, weight)",
        f"SELECT sum(x) FROM (SELECT id AS x FROM sales UNION ALL SELECT total FROM {PARCELS})",
        f"SELECT sum(total) FROM (FROM notes UNION ALL BY NAME SELECT total FROM {PARCELS})",
        "SELECT sum(total) FROM orders JOIN (FROM codes UNION ALL FROM codes) c USING (code)",
        f"SELECT (SELECT sum(total) FROM {PARCELS})",
        f"SELECT (SELECT sum(total) FROM {PARCELS} WHERE o.id = x.id) FROM orders x",
        f"FROM orders WHERE total < (SELECT sum(total) FROM {PARCELS})",
        """SELECT sum(w) FROM (SELECT order_id, sum(weight) AS w FROM parcels GROUP BY 1)
           JOIN notes USING (order_id)""",
        f"SELECT sum(total) FROM {HISTORY}",
        f"SELECT sum(weight) FROM {CHASM}",
        f"SELECT count(*) FROM {CHASM}",
        f"SELECT sum(CASE WHEN weight > 0 THEN total ELSE 0 END) FROM {PARCELS}",
        # No row of country is repeated, but one is a copy.
        f"SELECT sum(amount * rate) FROM {SALES} WHERE s.id = 1",
        f"SELECT count(*) FROM {SALES} WHERE s.id = 1",
        f"SELECT sum(COLUMNS('total')) FROM {PARCELS}",
        f"SELECT total.sum() FROM {PARCELS}",
        f"FROM (SELECT total, weight > 0 AS w FROM {PARCELS}) PIVOT (sum(total) FOR w IN (true))",
        f"""SELECT sum(coalesce(h.since, total))
            FROM {PARCELS} LEFT JOIN history h ON h.id = 2 AND o.id = 2""",
        f"SELECT sum(total) FROM (SELECT total FROM {PARCELS} EXCEPT ALL SELECT 1)",
        """WITH RECURSIVE r AS (SELECT id, total FROM orders UNION ALL
             SELECT r.id + 9, total FROM r JOIN parcels ON order_id = r.id)
           SELECT sum(total) FROM r""",
        "SELECT sum(total) FROM (FROM orders UNION ALL FROM orders)",
    ],
    "warned": [
        f"SELECT * FROM {CHASM}",
        f"SELECT * FROM {SALES}",
        "SELECT sum(rate), count(*) FROM country",
        "SELECT sum(rate / t) FROM country, (SELECT sum(rate) AS t FROM country)",
    ],
    "silent": [
        f"FROM (SELECT total, weight FROM {PARCELS}) PIVOT (sum(total) FOR weight IN (5))",
        f"SELECT sum(weight), count(*) FROM {PARCELS}",
        f"SELECT sum(weight * total) FROM {PARCELS}",
        f"SELECT * FROM {PARCELS}",
        f"SELECT sum(CASE WHEN total > 25 THEN weight END), count_if(total > 1) FROM {PARCELS}",
        f"SELECT sum(total) FILTER (weight = 5) FROM {PARCELS}",
        f"SELECT sum(CASE WHEN weight = 5 THEN total ELSE 0 END) FROM {PARCELS}",
        f"SELECT min(total), max(total), count(DISTINCT o.id), sum(DISTINCT total) FROM {CHASM}",
        f"SELECT DISTINCT o.id FROM {CHASM}",
        f"SELECT sum(amount) FROM {SALES} WHERE name = 'FR'",
        f"SELECT sum(total) FROM {HISTORY} WHERE is_current",
        f"SELECT sum(total) FROM {HISTORY} AND h.until IS NULL",
        f"SELECT sum(total) FROM {HISTORY} AND 3 >= since AND 3 < coalesce(until, 99)",
        f"SELECT sum(total) FROM {HISTORY} AND since = o.id",
        "SELECT sum(total) FROM orders o ASOF JOIN history h ON h.id = o.id AND total >= since",
        "SELECT sum(total) FROM orders o JOIN codes c ON c.gap = o.gap",
        "SELECT sum(total) FROM orders o JOIN codes c ON c.code = o.code",
        "SELECT sum(total) FROM orders o SEMI JOIN parcels ON order_id = o.id",
        "SELECT sum(total) FROM orders o ANTI JOIN parcels ON order_id = o.id",
        "SELECT sum(total) FROM orders WHERE id IN (SELECT order_id FROM parcels)",
        "SELECT sum(amount) FROM sales JOIN (SELECT DISTINCT * FROM country) c ON c.id = 7",
        """SELECT sum(total), sum(w), sum(n) FROM orders o
           JOIN (SELECT order_id AS id, sum(weight) AS w FROM parcels GROUP BY 1) USING (id)
           LEFT JOIN (SELECT order_id AS id, count(*) AS n FROM notes GROUP BY ALL) USING (id)""",
        """SELECT sum(total) FROM orders JOIN (
             FROM history QUALIFY row_number() OVER (PARTITION BY id ORDER BY since DESC) = 1
           ) USING (id)""",
        "SELECT sum(total) FROM orders JOIN (SELECT DISTINCT ON (id) * FROM history) USING (id)",
        "SELECT sum(total) FROM orders o, LATERAL (FROM parcels WHERE order_id = o.id LIMIT 1)",
        """SELECT sum(w)
           FROM orders o, LATERAL (SELECT sum(weight) AS w FROM parcels WHERE order_id = o.id)""",
        "SELECT sum(total / t) FROM orders, (SELECT sum(total) AS t FROM orders)",
        "SELECT sum(x) FROM orders, unnest([total, 1]) u(x)",
        f"SELECT sum(total) FROM (SELECT DISTINCT o.id, total FROM {CHASM})",
        f"SELECT sum(t) FROM (SELECT max(total) AS t FROM {CHASM} GROUP BY o.id)",
        f"SELECT sum(sum(weight)) OVER () FROM {PARCELS} GROUP BY o.id",
        f"SELECT code FROM (SELECT code, sum(total) FROM {PARCELS} GROUP BY code)",
        f"WITH unused AS (SELECT sum(total) FROM {PARCELS}) SELECT 1",
        "SELECT count(*) FROM orders o LEFT JOIN parcels ON order_id = o.id AND weight < 7",
        f"SELECT (SELECT sum(total) FROM {PARCELS} AND weight = x.weight) FROM parcels x",
        f"SELECT sum(list_sum(list_transform([weight], lambda total: total + 1))) FROM {PARCELS}",
        """WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3)
           SELECT sum(total) FROM orders JOIN r ON n = id""",
    ],
}


@pytest.fixture(autouse=True)
def shop(lakekey):
    write(
        lakekey,
        sales="id,country_id,amount 1,7,4000 2,7,6000 3,8,5",
        country="id,name,rate 7,DE,2 7,DE,2 8,FR,3",
        orders="id,total,code,gap 1,30,a, 2,20,b,1",
        parcels="order_id,weight 1,5 1,6 2,7",
        notes="order_id,text 1,x 1,y 1,z",
        history="id,since,until,is_current 1,1,2,false 1,2,3,false 1,3,,true 2,1,,true",
        codes="code,padded,gap a,1, A,01, b,02,1",
    )


@pytest.mark.parametrize("expected", CASES)
def test_verdicts(lakekey, expected):
    queries = CASES[expected]
    found = dict(zip(queries, results(lakekey, queries, "--on-fanout", "warn"), strict=True))
    assert {sql: r["warnings"] for sql, r in found.items() if verdict(r) != expected} == {}
    db = plain_duckdb(lakekey.folder)
    assert [sql for sql, result in found.items() if not agrees(result, db, sql)] == []


def test_a_refusal_names_the_join_the_keys_the_inflation_and_the_cure(lakekey):
    text = refusal(lakekey, f"SELECT sum(amount) FROM {SALES}")
    assert SALES in text
    assert "c.id=7 (2 rows)" in text
    assert "a total of 10005 becomes 20005" in text
    assert "lakekey dedup country.csv --exact -o clean-country.csv" in text


def test_two_joins_that_multiply_are_both_named(lakekey):
    text = refusal(lakekey, f"SELECT sum(total) FROM {CHASM}")
    assert "a total of 30 becomes 180" in text
    assert "p.order_id=1 (2 rows)" in text
    assert "n.order_id=1 (3 rows)" in text
    assert "JOIN (SELECT order_id, … FROM parcels GROUP BY order_id)" in text


def test_a_refusal_prints_and_writes_nothing(lakekey):
    assert lakekey("sql", f"SELECT sum(amount) FROM {SALES}", status=1).stdout == ""
    lakekey("sql", f"SELECT sum(amount) AS total FROM {SALES}", "-o", "out", status=1)
    assert not (lakekey.folder / "out").exists()


def test_views_are_seen_through(lakekey):
    views = f"CREATE VIEW a(t, w) AS SELECT total, weight FROM {PARCELS}; CREATE VIEW b AS FROM a;"
    assert "parcels p" in refusal(lakekey, f"{views} SELECT sum(t) FROM b")
    assert answer(lakekey, f"{views} SELECT sum(w) FROM b") == [[18]]


def test_strict_refuses_what_is_only_warned_of(lakekey):
    assert "many-to-many" in refusal(lakekey, f"FROM {CHASM}", "--strict")
    assert "looks like the key" in refusal(lakekey, "SELECT sum(rate) FROM country", "--strict")
    assert "cannot be analysed" in refusal(lakekey, f"SUMMARIZE FROM {PARCELS}", "--strict")


def test_fix_drops_the_copies_of_the_offending_table_alone(lakekey):
    write(lakekey, sales="country_id,amount 7,10 7,10 8,5")
    report = lakekey.json("sql", f"SELECT sum(amount), count(*) FROM {SALES}", "--on-fanout", "fix")
    assert report["rows"] == [[25, 3]]
    assert report["warnings"][0].startswith("country is read without its identical copies")


def test_fix_refuses_what_has_no_one_grain(lakekey):
    sql = f"SELECT count(*) FROM {CHASM}"
    assert "no declared rule fixes that" in refusal(lakekey, sql, "--on-fanout", "fix")


def test_explain_gives_each_joins_cardinality_and_proof(lakekey):
    report = lakekey.json("sql", f"SELECT sum(total) FROM {CHASM}", "--explain")
    assert [join["cardinality"] for join in report["joins"]] == ["one-to-many"] * 2
    assert "orders (id) is unique in the data" in report["joins"][0]["proof"]
    assert verdict(report) == "refused"
    assert report["rows"] == []
    for sql, cardinality in {
        f"FROM {SALES}": "many-to-many",
        f"FROM {HISTORY} WHERE is_current": "one-to-one",
        "FROM parcels JOIN orders ON id = order_id": "many-to-one",
    }.items():
        assert lakekey.json("sql", sql, "--explain")["joins"][0]["cardinality"] == cardinality


def test_an_endless_listing_is_judged_by_its_first_rows(lakekey):
    report = lakekey.json("sql", "FROM range(200000) a, range(200000) b", "--max-rows", 1)
    assert "many-to-many: at its start" in report["warnings"][0]


def test_long_queries_are_judged_too(lakekey):
    chain = " ".join(f"JOIN orders o{i} ON o{i}.id = o.id" for i in range(40))
    branches = "SELECT total FROM orders UNION ALL " * 60
    queries = [
        f"SELECT sum(o.total) FROM {PARCELS} {chain}",
        f"SELECT sum({'abs(' * 400}total{')' * 400}) FROM {PARCELS}",
        f"SELECT sum(total) FROM {'(FROM ' * 100}{PARCELS}{')' * 100}",
        f"SELECT sum(total) FROM ({branches} SELECT total FROM {PARCELS})",
    ]
    assert {verdict(r) for r in results(lakekey, queries, "--on-fanout", "warn")} == {"refused"}
