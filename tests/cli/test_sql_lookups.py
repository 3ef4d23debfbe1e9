"""A query that names keys gets from the index the answer and the verdict that a scan gives."""

import duckdb
import psycopg
import pytest
from delta_tables import append
from querying import results

from tools.serving import serving

TABLES = {
    "t": ("k", "i - 5 AS k, i % 3 AS g, 'x' || i AS s, [i] AS l"),
    "texts": ("s", "printf('%03d', i) AS s, i AS n"),
    "pairs": ("a,d", "(i // 4)::INT AS a, DATE '2024-01-01' + (i % 4)::INT AS d, i AS n"),
    "times": ("ts", "TIMESTAMPTZ '2024-01-01 00:00:00+00' + INTERVAL (i) HOUR AS ts, i AS n"),
}
LOOKUPS = [
    "FROM t WHERE k = 3",
    "FROM t WHERE -2 = k",
    "FROM t WHERE k IN (1, 1, 7, 999, NULL) AND g > 0",
    "FROM t WHERE k = '4' OR k = 2 + 3 OR (k = 6 AND s = 'no')",
    "FROM t WHERE k = 3.0",
    "FROM t WHERE k = 1000",
    "FROM texts WHERE n = 7",
    "FROM pairs WHERE (a, n) IN ((1, 5), (2, 9))",
    "SELECT count(*), sum(g) FROM t WHERE k IN (1, 2, 3)",
    "FROM (SELECT k + 1 AS next, k AS id FROM t) WHERE id = 2",
    "FROM t a, t b WHERE a.k = 1 AND b.k = 2",
    "FROM texts WHERE s IN ('007', '7')",
    "FROM pairs WHERE a IN (1, 2) AND d = DATE '2024-01-02'",
    "FROM pairs WHERE a = 1 AND d IN ('2024-01-02', '2024-01-03')",
    "FROM times WHERE ts = '2024-01-01 05:00:00+02'",
    "SELECT sum(t.g) FROM t JOIN pairs ON t.k = pairs.a WHERE t.k = 2",
    "SELECT sum(n) FROM t JOIN pairs ON t.g = pairs.a WHERE t.k IN (1, 4)",
    "SELECT sum(n) FROM t JOIN pairs ON t.g = pairs.a WHERE t.k IN (1, 2)",
    "FROM pairs LEFT JOIN t ON t.k = 2 AND t.k = pairs.a",
]
SCANS = [
    "FROM t WHERE k = 3 OR g = 1",
    "FROM t WHERE k = 3.5",
    "FROM t WHERE k = 3::DOUBLE",
    "FROM t WHERE k NOT IN (1, 2)",
    "FROM t WHERE k = g",
    "FROM t a, t b WHERE a.k = 1 AND b.g = a.g",
    "FROM (FROM t ORDER BY k LIMIT 3) WHERE k = 7",
    "FROM t LEFT JOIN pairs ON t.k = 2 AND t.k = pairs.a",
    "FROM texts WHERE s = 7",
    "FROM pairs WHERE a = 1",
    "FROM pairs WHERE a = 1 AND d = TIMESTAMP '2024-01-02 10:00'",
]


def make_tables(lakekey, count=24, tables=TABLES):
    for name, (key, columns) in tables.items():
        rows = duckdb.sql(f"SELECT {columns} FROM range({count}) t(i)")
        rows.write_parquet(str(lakekey.folder / "in.parquet"))
        lakekey("cat", "in.parquet", "-o", name)
        lakekey("key", "add", name, "--key", key)


def outcome(result):
    return sorted(result["rows"], key=repr), result["types"], result["findings"], result["warnings"]


def is_lookup(result):
    return any("looked up" in rewrite for rewrite in result["rewrites"])


@pytest.mark.also_on("iceberg")
def test_lookups_and_scans_agree(lakekey):
    make_tables(lakekey)
    for name in ("texts", "pairs"):
        lakekey("key", "add", name, "--unique", "n")
    for is_key_false in (False, True):
        if is_key_false:
            append(lakekey.folder / "t", k=[2, 3], g=[0, 2], s=["again", "x8"], l=[[1], [8]])
        for mode in ("warn", "fix") if not is_key_false else ("warn",):
            flags = ("--lake", ".", "--on-fanout", mode, "--stress-force")
            scanned = results(lakekey, LOOKUPS + SCANS, *flags, "key-scan")
            looked_up = results(lakekey, LOOKUPS + SCANS, *flags, "key-lookup")
            for sql, scan, lookup in zip(LOOKUPS + SCANS, scanned, looked_up, strict=True):
                assert outcome(scan) == outcome(lookup), sql
                assert not is_lookup(scan)
                assert mode == "fix" or is_lookup(lookup) == (sql in LOOKUPS), sql


def test_a_server_looks_up_the_parameters_of_a_large_table(lakekey):
    make_tables(lakekey, 140_000, {name: TABLES[name] for name in ("t", "texts", "pairs")})
    questions = [
        ("SELECT s FROM t WHERE k = %s", [2], ["x7"]),
        ("SELECT s FROM t WHERE k = %s", ["-5"], ["x0"]),
        ("SELECT s FROM t WHERE k IN (%s, %s) ORDER BY k", [1, 2**40], ["x6"]),
        ("SELECT s FROM t WHERE k = ANY(%s) ORDER BY k", [[1, 2]], ["x6", "x7"]),
        ("SELECT n FROM texts WHERE s = %s", ["007"], [7]),
        ("SELECT n FROM pairs WHERE a = %s AND d = %s", [1, "2024-01-02"], [5]),
    ]
    with serving(lakekey.binary, lakekey.folder) as server, server.connect() as db:
        for sql, parameters, answer in questions:
            assert [value for (value,) in db.execute(sql, parameters, prepare=True)] == answer
            plan = psycopg.ClientCursor(db).execute(f"EXPLAIN {sql}", parameters).fetchall()
            assert "looked up" in str(plan), sql
