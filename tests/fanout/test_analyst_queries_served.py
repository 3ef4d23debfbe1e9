"""The queries of analyst_queries.sql through `serve`: the same verdicts, and PostgreSQL's rows."""

import re
from pathlib import Path

import duckdb
import psycopg
import pytest
from comparison import same_rows
from test_analyst_queries import CASES

from tools.serving import serving

#: PostgreSQL's words for DuckDB's.
SPELLINGS = {
    r"median\((.*?)\)": r"percentile_cont(0.5) WITHIN GROUP (ORDER BY \1)",
    r"date_diff\('\w+', ([\w.]+), ([\w.]+)\)": r"(\2 - \1)",
    r"INTERVAL 1 MONTH": "INTERVAL '1 month'",
    r"(DATE '9999-12-31'\) GROUP BY) ALL": r"\1 1, 2",
    r"GROUP BY ALL": "GROUP BY 1, 2",
    r", arg_max\(.*\)": "",
    r"count_if\((.*?)\)": r"count(*) FILTER (WHERE \1)",
    r"if\((.*?), 1, 0\)": r"CASE WHEN \1 THEN 1 ELSE 0 END",
    r"unnest\(\[": "unnest(ARRAY[",
    r"HUGEINT": "NUMERIC",
    r"hash\((.*?)\)": r"(\1 * 1000003)",
    r"list_sum\(list\(": "cardinality(array_agg(",
}
PORTABLE = [
    pytest.param(*case.values[1:], id=case.id)
    for case in CASES
    if case.values[0] == "analyst"
    and not re.search(r"PIVOT|ASOF|list_sum\(\[|list\(revenue|totals\)", case.values[2])
]


@pytest.fixture(scope="module")
def servers(lakekey_binary, postgres, tmp_path_factory):
    folder, db = tmp_path_factory.mktemp("shop"), duckdb.connect()
    db.execute(Path(__file__).with_name("analyst_tables.sql").read_text())
    tables = db.execute("SELECT table_name FROM duckdb_tables() WHERE NOT temporary").fetchall()
    with postgres.connect() as judge:
        for (name,) in tables:
            table = db.table(name)
            table.write_parquet(f"{folder}/{name}.parquet")
            types = [str(kind).replace("DOUBLE", "float8") for kind in table.types]
            columns = ", ".join(map("{} {}".format, table.columns, types))
            judge.execute(f"CREATE TEMPORARY TABLE {name} ({columns})")
            with judge.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in table.fetchall():
                    copy.write_row(row)
        judge.execute("SET TIME ZONE 'UTC'")
        with (
            serving(lakekey_binary, folder) as strict,
            serving(lakekey_binary, folder, "--on-fanout", "fix") as fixing,
            strict.connect() as ours,
            fixing.connect() as fixed,
        ):
            yield ours, fixed, judge


@pytest.mark.parametrize(("verdict", "sql"), PORTABLE)
def test_verdict(servers, verdict, sql):
    ours, _, judge = servers
    for pattern, replacement in SPELLINGS.items():
        sql = re.sub(pattern, replacement, sql)
    expected = judge.execute(sql).fetchall()
    if verdict == "refuse":
        with pytest.raises(psycopg.errors.CardinalityViolation):
            ours.execute(sql)
    else:
        assert same_rows(ours.execute(sql).fetchall(), expected)


@pytest.mark.parametrize(
    "measure",
    [
        "sum(o.total)",
        "avg(o.total)",
        "sum(o.total / 7)",
        "sum(CASE WHEN o.status = 'paid' THEN o.total * 1.5 ELSE 0 END)",
    ],
)
def test_a_repaired_total_is_that_of_the_rows_counted_once(servers, measure):
    ours, fixed, judge = servers
    select = f"SELECT o.status, {measure} FROM orders o"
    inflated = f"{select} JOIN order_items i USING (order_id) GROUP BY 1 ORDER BY 1"
    once = f"{select} WHERE order_id IN (SELECT order_id FROM order_items) GROUP BY 1 ORDER BY 1"
    with pytest.raises(psycopg.errors.CardinalityViolation, match=r"o\.total.* is inflated"):
        ours.execute(inflated)
    assert repr(fixed.execute(inflated).fetchall()) == repr(judge.execute(once).fetchall())
