"""What PostgreSQL's SQL sees of a lake: names, stored types, keys, versions and grain comments."""

import datetime as dt
import uuid
from decimal import Decimal

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tools.serving import serving

MOMENT = dt.datetime(2024, 1, 31, 10, 22, 7)
#: For each column: its values, PostgreSQL's type, an expression that needs that type, and its text.
COLUMNS = {
    "tiny": (pa.array([127], pa.int8()), "smallint", "tiny + tiny", "254"),
    "byte": (pa.array([3], pa.uint8()), "smallint", "-byte", "-3"),
    "word": (pa.array([2**32 - 1], pa.uint32()), "bigint", "word + word", "8589934590"),
    "huge": (pa.array([2**64 - 1], pa.uint64()), "numeric", "huge + 1", str(2**64)),
    "wide": (pa.array([Decimal("1e-20")], pa.decimal256(50, 20)), "numeric", "wide > 0", "true"),
    "milli": (
        pa.array([MOMENT], pa.timestamp("ms")),
        "timestamp",
        "milli + '1 us'",
        f"{MOMENT}.000001",
    ),
    "nano": (pa.array([MOMENT], pa.timestamp("ns")), "timestamp", "nano < '9999-01-01'", "true"),
    "clock": (pa.array([MOMENT.time()], pa.time64("ns")), "time", "clock + '1 h'", "11:22:07"),
    "span": (pa.array([90], pa.duration("s")), "interval", "span * 2", "00:03:00"),
    "coded": (pa.array(["a"]).dictionary_encode(), "text", "coded < 'b'", "true"),
    "nothing": (pa.array([None]), "text", "coalesce(nothing, 'x')", "x"),
    "ident": (pa.array([bytes(16)], pa.uuid()), "uuid", "ident", str(uuid.UUID(int=0))),
    "bytes": (pa.array([[127]], pa.list_(pa.int8())), "smallint[]", "bytes[1] + bytes[1]", "254"),
}


@pytest.fixture(scope="module")
def stored(lakekey_binary, tmp_path_factory):
    lake = tmp_path_factory.mktemp("stored")
    pq.write_table(pa.table({name: c[0] for name, c in COLUMNS.items()}), lake / "kinds.parquet")
    pq.write_table(pa.table({"OrderId": [1], "total": [2], "Total": [3]}), lake / "Orders.parquet")
    with serving(lakekey_binary, lake) as server, server.connect() as db:
        yield db


@pytest.mark.parametrize("column", COLUMNS)
def test_a_column_computes_as_its_postgres_type_does(stored, column):
    _, kind, expression, text = COLUMNS[column]
    sql = f"SELECT pg_typeof({column}) = pg_typeof(NULL::{kind}), ({expression})::text FROM kinds"
    assert stored.execute(sql).fetchall() == [(True, text)]


def test_names_are_folded_unless_they_are_quoted(stored):
    assert stored.execute('SELECT "OrderId", Total, "Total" FROM "Orders"').fetchall() == [
        (1, 2, 3)
    ]
    with pytest.raises(psycopg.errors.UndefinedColumn, match='"OrderId"'):
        stored.execute('SELECT OrderId FROM "Orders"')
    with pytest.raises(psycopg.errors.UndefinedTable, match='"Orders"'):
        stored.execute("SELECT 1 FROM Orders")


def test_only_a_key_that_holds_lets_other_columns_go_ungrouped(db):
    sql = """SELECT p.name, sum(amount) FROM people p JOIN sales s ON s.person_id = p.person_id
             GROUP BY p.person_id ORDER BY 1"""
    assert db.execute(sql).fetchall() == [("Ada", 6000), ("Bo", 4000)]
    with pytest.raises(psycopg.errors.GroupingError):
        db.execute("SELECT country FROM countries GROUP BY country_id")


def test_a_with_query_hides_only_the_bare_name(db):
    sql = """WITH people AS (SELECT 'x' AS name)
             SELECT a.name, public.people.name FROM people a, public.people ORDER BY 2"""
    assert db.execute(sql).fetchall() == [("x", "Ada"), ("x", "Bo")]


def test_a_grain_comment_reaches_the_guard(db):
    sql = "SELECT sum(s.amount {}) FROM sales s JOIN shop.lines l USING (sale_id)"
    with pytest.raises(psycopg.errors.CardinalityViolation, match=r"sum\(s\.amount\) is inflated"):
        db.execute(sql.format(""))
    assert db.execute(sql.format("/* grain: l */")).fetchall() == [(12000,)]


def test_an_earlier_version_is_read_with_at(serve):
    sql = "SELECT (SELECT count(*) FROM countries c AT (VERSION => 0)), count(*) FROM countries"
    with serve("--allow-time-travel", "--on-fanout", "warn") as server, server.connect() as db:
        assert db.execute(sql).fetchall() == [(2, 3)]
