"""Each driver gives the same from a lake as from PostgreSQL with the same tables."""

import asyncio
import datetime as dt
import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import adbc_driver_postgresql.dbapi as adbc
import asyncpg
import connectorx
import pytest
from shop_servers import DOUBLED, ENVIRONMENTS

from tools.serving import serving

pytestmark = pytest.mark.xdist_group("serve")

CLIENTS = Path(__file__).with_name("clients")
ORDERS = "SELECT * FROM orders ORDER BY order_id"
TOTALS = """SELECT segment, date_trunc('quarter', ordered_at) AS quarter, count(*) AS orders,
              sum(amount) AS total, avg(quantity) AS mean, sum(quantity) / count(*) AS whole
            FROM orders JOIN customers USING (customer_id) GROUP BY 1, 2 ORDER BY 1, 2"""
REFUSAL = "duplicates change|is inflated"


def run_client(script, *args, **options):
    """For the clients that have an environment of their own."""
    command = [ENVIRONMENTS / "clients/bin/python", CLIENTS / script]
    return subprocess.check_output([*command, *args], text=True, **options)


def test_asyncpg_needs_no_casts_on_its_parameters(shop):
    noon = dt.datetime(2024, 6, 1, 12)
    queries = [
        (ORDERS,),
        (TOTALS,),
        ("SELECT name FROM customers WHERE customer_id = $1", 3),
        ("SELECT order_id FROM orders WHERE day BETWEEN $1 AND $2 ORDER BY 1 LIMIT $3 OFFSET $4",
         dt.date(2024, 1, 1), dt.date(2024, 3, 1), 5, 2),
        ("SELECT count(*) FROM orders WHERE ordered_at < $1 AND paid_at > $2 AND is_gift = $3",
         noon, noon.replace(month=1, tzinfo=dt.UTC), False),
        ("SELECT amount * $1, weight + $2, quantity / $3 FROM orders ORDER BY order_id",
         Decimal("1.075"), 0.5, 4),
        ("SELECT count(*) FROM orders WHERE status = ANY($1) AND customer_id <> ALL($2)",
         ["open", "Returned"], [1, 2]),
        ("SELECT coalesce(segment, $1), $2 FROM customers WHERE name LIKE $3 ORDER BY name",
         "none", "text", "_%"),
        ("SELECT count(*) FROM orders WHERE region_id IN ($1, $2) OR receipt = $3 OR tags @> $4",
         1, None, b"\0", ["new"]),
        ("SELECT max(paid_at + $1), min(ordered_at) - $2 FROM orders", dt.timedelta(days=2), noon),
    ]  # fmt: skip

    async def ask(url):
        answers = []
        async with asyncpg.create_pool(url, min_size=1, max_size=1) as pool:
            for sql, *values in queries:
                async with pool.acquire() as db:
                    statement = await db.prepare(sql)
                    rows = list(map(repr, await statement.fetch(*values)))
                    answers.append((statement.get_parameters(), statement.get_attributes(), rows))
            async with pool.acquire() as db, db.transaction(readonly=True):
                answers.append([row["order_id"] async for row in db.cursor(ORDERS, prefetch=70)])
        return answers

    async def refuse():
        async with asyncpg.create_pool(shop.ours, min_size=1) as pool:
            await pool.fetch(DOUBLED)

    assert shop.same(lambda url: asyncio.run(ask(url)))[-1] == list(range(1, 301))
    with pytest.raises(asyncpg.CardinalityViolationError, match=REFUSAL):
        asyncio.run(refuse())


def test_the_adbc_driver_reads_arrow_and_the_catalog(shop):
    def ask(url):
        with adbc.connect(url) as db, db.cursor() as cursor:
            answers = []
            for sql, values in [
                (ORDERS, None),
                (TOTALS, None),
                ("SELECT name FROM customers WHERE customer_id < $1 AND name <> $2", (3, "Bo")),
            ]:
                cursor.execute(sql, values)
                table = cursor.fetch_arrow_table()
                answers.append((table.schema, table.to_pylist()))
            [catalog] = db.adbc_get_objects(catalog_filter="shop").read_all().to_pylist()
            tables = {
                (schema["db_schema_name"], table["table_name"]): (
                    sorted(table["table_columns"], key=repr),
                    sorted(table["table_constraints"], key=repr),
                )
                for schema in catalog["catalog_db_schemas"]
                for table in schema["db_schema_tables"]
            }
            return answers, tables, db.adbc_get_table_schema("orders")

    answers, tables, _ = shop.same(ask)
    assert len(answers[0][1]) == 300 and len(tables) == 4
    with (
        adbc.connect(shop.ours) as db,
        db.cursor() as cursor,
        pytest.raises(adbc.Error, match=REFUSAL),
    ):
        cursor.execute(DOUBLED)


@pytest.mark.parametrize("protocol", ["binary", "cursor", "csv"])
def test_connectorx_reads_whole_and_in_partitions(shop, protocol):
    def ask(url):
        plain = "SELECT order_id, day, amount, weight, is_gift, status FROM orders"
        read = {"conn": url, "protocol": protocol, "return_type": "arrow"}
        parts = connectorx.read_sql(query=plain, partition_on="order_id", partition_num=3, **read)
        # Its reader of CSV takes no arrays.
        whole = [
            connectorx.read_sql(query=q, **read) for q in (TOTALS, ORDERS) if protocol != "csv"
        ]
        return [(table.schema, table.to_pylist()) for table in (parts.sort_by("order_id"), *whole)]

    assert len(shop.same(ask)[0][1]) == 300
    with pytest.raises(RuntimeError, match=REFUSAL):
        connectorx.read_sql(shop.ours, DOUBLED, protocol=protocol, return_type="arrow")


def test_pandas_reads_queries_and_tables(shop):
    command = [sys.executable, CLIENTS / "read_frames.py", TOTALS, shop.ours, shop.theirs]
    ours, theirs = json.loads(subprocess.check_output(command))
    assert ours == theirs
    assert len(ours["table"].splitlines()) > 300


def test_the_odbc_driver_reads_metadata_and_rows(shop):
    ours, theirs = (
        json.loads(run_client("odbc.py", url, DOUBLED)) for url in (shop.ours, shop.theirs)
    )
    assert theirs.pop("ending") == 3
    assert ours.pop("ending").startswith("21000")
    assert ours == theirs
    assert [name for name, rows in ours.items() if not rows] == ["false", "procedures"]


def test_dbt_tests_the_lake(shop, tmp_path):
    log = run_client("run_dbt.py", shop.ours, shop.theirs, cwd=tmp_path)
    ours, theirs = json.loads((tmp_path / "results.json").read_text())
    assert ours == theirs, log
    assert ours["source_unique_shop_regions_region_id"] == ["fail", 1]
    assert sorted(status for status, _ in ours.values()) == ["fail"] * 4 + ["pass"] * 4


def test_a_prepared_statement_gets_no_rows_of_other_types(lakekey_binary, tmp_path):
    async def ask_twice(url):
        connection = await asyncpg.connect(url)
        statement = await connection.prepare("SELECT v FROM t")
        assert await statement.fetchval() == 1
        (tmp_path / "t.csv").write_text("v\nsome text\n")
        with pytest.raises(asyncpg.InvalidCachedStatementError):
            await statement.fetchval()
        await connection.close()

    (tmp_path / "t.csv").write_text("v\n1\n")
    with serving(lakekey_binary, tmp_path) as server:
        asyncio.run(ask_twice(server.url))
