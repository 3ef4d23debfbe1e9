"""approx_count_distinct in SQL: its error over many sets, and its agreement with DISTINCT."""

import numpy as np
import pytest


def rows(lakekey, sql, *flags):
    return lakekey.json("sql", sql, *flags)["rows"]


@pytest.mark.parametrize(
    ("value", "rsd", "size"),
    [
        *[("i", None, size) for size in (70, 300, 1300, 2600, 20_000)],
        ("i", 0.1, 1000),
        ("i", 0.02, 10_000),
        ("i << 32", None, 3000),
        ("i::INTEGER", None, 3000),
        ("i / 8", None, 3000),
        ("'user' || i || '@example.com'", None, 3000),
        ("(i // 50, i % 50)", None, 3000),
    ],
)
def test_groups_have_the_stated_error(lakekey, value, rsd, size):
    sets = 400
    call = f"approx_count_distinct({value}{f', {rsd}' if rsd else ''})"
    sql = f"SELECT {call} FROM range({sets * size}) t(i) GROUP BY i // {size}"
    errors = np.array(rows(lakekey, sql)).ravel() / size - 1
    stated = rsd or 0.05
    assert len(errors) == sets
    assert stated / 3 < np.sqrt(np.mean(errors**2)) < stated
    assert abs(errors.mean()) < stated / 5


def test_few_values_of_any_type_are_counted_as_distinct_counts_them(lakekey):
    types = "BOOLEAN TINYINT USMALLINT UBIGINT HUGEINT FLOAT DECIMAL(4,1) DECIMAL(30,2) BIGNUM BIT"
    values = [f"n::{name}" for name in types.split()] + [
        "NULL",
        "'constant'",
        "repeat('x', n)",
        "n::VARCHAR::BLOB",
        "md5(n::VARCHAR)::UUID",
        "DATE '2024-01-01' + n",
        "to_timestamp(n)",
        "TIME '00:00' + to_seconds(n)",
        "[0.0::DOUBLE, -0.0::DOUBLE, 'nan', '-nan', 'inf'][n % 5 + 1]",
        "[INTERVAL 1 MONTH, INTERVAL 30 DAY, INTERVAL 720 HOUR, INTERVAL 1 DAY][n % 4 + 1]",
        "['a', 'b'][n % 2 + 1]::ENUM('a', 'b')",
        "range(n % 7)",
        "[[], [NULL], [NULL, NULL], [0], [0, NULL], [NULL, 0]][n % 6 + 1]",
        "array_value(n % 2, n % 3)",
        "{'a': n % 3, 'b': [repeat('y', 20 * (n % 2))]}",
        "MAP {coalesce(n % 2, 2): n % 5}",
        "if(n % 2 = 0, (n // 2)::UNION(a INT, b TEXT), 'x'::UNION(a INT, b TEXT))",
    ]
    pairs = [f"[approx_count_distinct({value}), count(DISTINCT {value})]" for value in values]
    source = "SELECT nullif(i % 41, 3)::INTEGER AS n FROM range(5000) t(i)"
    [row] = rows(lakekey, f"SELECT {', '.join(pairs)} FROM ({source})")
    assert [
        (value, *pair) for value, pair in zip(values, row, strict=True) if pair[0] != pair[1]
    ] == []


@pytest.mark.parametrize("threads", [1, 4])
def test_small_groups_are_exact_at_every_size_and_when_merged(lakekey, threads):
    sql = """SELECT g, approx_count_distinct(x), count(DISTINCT x)
             FROM (SELECT i % 65 AS g, i // 65 // 50 % (i % 65) AS x FROM 't/')
             GROUP BY ROLLUP (g)"""
    for part in range(4):
        query = f"SELECT i FROM range({part * 52_000}, {(part + 1) * 52_000}) t(i)"
        lakekey("sql", query, "-o", f"t/{part}.parquet")
    found = rows(lakekey, sql, "--threads", threads)
    assert {exact for _, _, exact in found} == set(range(65))
    assert [estimate for _, estimate, _ in found] == [exact for _, _, exact in found]


def test_estimates_depend_on_neither_threads_nor_repeats(lakekey):
    lakekey("sql", "SELECT i % 7 AS g, i % 70000 AS x FROM range(700000) t(i)", "-o", "t.parquet")
    sql = "SELECT g, approx_count_distinct(x) FROM {} GROUP BY ROLLUP (g) ORDER BY g"
    once = rows(lakekey, sql.format("(SELECT DISTINCT * FROM t)"), "--threads", 1)
    assert rows(lakekey, sql.format("t"), "--threads", 4) == once
    profile = lakekey.json("profile", "t.parquet", "--approx", "--no-keys")
    for estimate in (once[-1][1], profile["columns"][1]["approx_count_distinct"]):
        assert estimate == pytest.approx(70_000, rel=0.15)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("approx_count_distinct(i) FILTER (i < 0)", 0),
        ("approx_count_distinct(i) FILTER (i < 9)", 9),
        ("APPROX_COUNT_DISTINCT(DISTINCT i % 9)", 9),
        ("approx_count_distinct(i % 9 ORDER BY i)", 9),
        ("(i % 9).approx_count_distinct(0.01)", 9),
        ("approx_count_distinct(i % 999, 0.01)", 999),
        ("approx_count_distinct(i) OVER ()", 5000),
        ("approx_count_distinct(i, 0.1) OVER (PARTITION BY i % 2)", 2500),
        ("approx_count_distinct(i ORDER BY i) OVER (ORDER BY i ROWS 0 PRECEDING)", 1),
    ],
)
def test_ways_to_call_it(lakekey, call, expected):
    assert rows(lakekey, f"SELECT DISTINCT {call} FROM range(5000) t(i)") == [[expected]]


def test_no_rows_count_as_zero_under_the_name_that_was_written(lakekey):
    report = lakekey.json("sql", "SELECT approx_count_distinct(i) FROM range(0) t(i)")
    assert (report["columns"], report["rows"]) == (["approx_count_distinct(i)"], [[0]])


def test_databricks_dialect_has_it_too(lakekey):
    sql = "SELECT approx_count_distinct(id % 999, 0.01) FROM range(5000)"
    assert rows(lakekey, sql, "--dialect", "databricks") == [[999]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("i, 0", "out of range"),
        ("i, 5", "out of range"),
        ("i, NULL", "cannot be NULL"),
        ("i, (1 + i % 2) / 10", "the same in every row"),
        ("i::VARIANT", "cast the value"),
        ("", "approx_count_distinct(x)"),
        ("i, 0.1, 2", "approx_count_distinct(x)"),
    ],
)
def test_slips_are_named(lakekey, arguments, words):
    sql = f"SELECT approx_count_distinct({arguments}) FROM range(9) t(i)"
    assert words in lakekey("sql", sql, status=2).stderr


def test_sketches_keep_to_the_memory_limit(lakekey):
    sql = "SELECT approx_count_distinct(i, 0.001) FROM range(100000000) t(i) GROUP BY i % 1000"
    assert "a larger rsd" in lakekey("sql", sql, "--memory-limit", "64MB", status=2).stderr
