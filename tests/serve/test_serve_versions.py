"""Which version of a table an answer comes from: the cache, and REPEATABLE READ."""

import asyncio
import json
import os
import shutil

import asyncpg
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from psycopg import errors

from tools.serving import serving

pytestmark = pytest.mark.xdist_group("serve")


class Served:
    """A lake that a test changes, and its server."""

    def __init__(self, lake, server, log):
        self.lake, self.connect, self.url, self.log = lake, server.connect, server.url, log

    def write(self, table, values, mode="append"):
        write_deltalake(self.lake / table, pa.table({"n": values}), mode=mode)

    def ask(self, sql, *parameters, **options):
        """The first value on a new connection, and whether it came from the cache."""
        with self.connect(**options) as db:
            (value,) = db.execute(sql, parameters or None).fetchone()
        return value, json.loads(self.log.read_text().splitlines()[-1]).get("cached", False)


@pytest.fixture
def served(lakekey):
    (lake := lakekey.folder / "lake").mkdir()
    log = lakekey.folder / "log"
    with serving(lakekey.binary, lake, "--log", log, "--no-strict") as server:
        yield Served(lake, server, log)


def test_a_result_is_shared_until_its_table_changes(served):
    sql = "SELECT max(n) FROM t"
    served.write("t", [1])
    with served.connect() as other:
        assert other.execute(sql).fetchone() == (1,)
        assert served.ask(sql) == (1, True)
    served.write("t", [2])
    assert [served.ask(sql), served.ask(sql)] == [(2, False), (2, True)]
    shutil.rmtree(served.lake / "t")
    for n in (3, 4):
        served.write("t", [n])
    assert served.ask(sql) == (4, False)


def test_a_result_does_not_outlive_a_plain_file(served):
    file = served.lake / "t.csv"
    with served.connect() as db:
        for n in range(10):
            file.write_text(f"n\n{n}\n")
            os.utime(file, (1, 1))
            assert db.execute("SELECT n FROM t").fetchone() == (n,)
    assert served.ask("SELECT n FROM t") == (9, True)


def test_a_result_depends_on_parameters_and_settings(served):
    served.write("t", [1, 2])
    served.write("other/t", [7])
    assert [served.ask("SELECT max(n) + %s FROM t", n)[0] for n in (1, 2, 1)] == [3, 4, 3]
    paths = [f"-c search_path={schema}" for schema in ("public", "other")]
    assert [served.ask("SELECT max(n) FROM t", options=path)[0] for path in paths] == [2, 7]
    hour = "SELECT extract(hour FROM to_timestamp(max(n))) FROM t"
    zones = [f"-c TimeZone={zone}" for zone in ("UTC", "Asia/Tokyo")]
    assert [served.ask(hour, options=zone)[0] for zone in zones] == [0, 9]
    who = "SELECT current_user FROM t"
    assert [served.ask(who, user=name)[0] for name in "ab"] == ["a", "b"]
    for sql in ("SELECT random() FROM t", "SELECT now() FROM t", "SELECT clock_timestamp()"):
        assert served.ask(sql)[0] != served.ask(sql)[0]


def test_a_kept_result_keeps_its_warnings(served):
    (served.lake / "orders.csv").write_text("order_id,v,v\n1,2,3\n1,2,3\n2,2,3\n3,1,1\n")
    heard = []
    for _ in range(2):
        with served.connect() as db:
            heard.append(notices := [])
            db.add_notice_handler(lambda notice, to=notices: to.append(notice.message_primary))
            db.execute("SELECT sum(v) FROM orders")
    assert served.ask("SELECT sum(v) FROM orders") == (7, True)
    assert heard[0] == heard[1] and len(heard[0]) >= 2


def test_the_cache_can_be_turned_off(serve, tmp_path):
    with serve("--no-cache", "--log", tmp_path / "log") as server:
        served = Served(None, server, tmp_path / "log")
        assert [served.ask("SELECT count(*) FROM sales") for _ in range(2)] == [(3, False)] * 2


def test_a_table_that_is_read_often_stays_up_to_date(served):
    with served.connect() as db:
        for values in ([3, 1, 2], [5, None]):
            served.write("t", values, mode="overwrite")
            for limit in range(10, 18):
                assert db.execute(f"SELECT n FROM t LIMIT {limit}").fetchall() == [*zip(values)]


def test_a_driver_prepares_a_statement_again_when_its_types_change(served):
    async def values():
        db = await asyncpg.connect(served.url)
        found = []
        for value in (1, "a"):
            shutil.rmtree(served.lake / "t", ignore_errors=True)
            served.write("t", [value])
            found.append(await db.fetchval("SELECT n FROM t LIMIT $1", 1))
        await db.close()
        return found

    assert asyncio.run(values()) == [1, "a"]


def test_repeatable_read_pins_every_table_at_the_first_query(served):
    for table in ("a", "sub/b"):
        served.write(table, [1])
    both = "SELECT (SELECT max(n) FROM a), (SELECT max(n) FROM sub.b)"
    with served.connect() as db:
        db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        served.write("a", [2])
        db.execute("SELECT 1")
        served.write("a", [3])
        served.write("sub/b", [3], mode="overwrite")
        assert served.ask("SELECT max(n) FROM a") == (3, False)
        assert db.execute(both).fetchone() == (2, 1)
        db.execute("COMMIT")
        assert db.execute(both).fetchone() == (3, 3)


@pytest.mark.parametrize("was_read", [False, True])
def test_what_cannot_be_pinned_is_a_serialization_failure(served, was_read):
    names = ["vacuumed", "removed", "replaced", "plain"]
    for table in [*names[:3], "kept"]:
        served.write(table, [1])
    (served.lake / "plain.csv").write_text("n\n1\n")
    (served.lake / "broken.parquet").write_text("no Parquet")
    with served.connect() as db:
        db.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1; SAVEPOINT s")
        for table in names * was_read:
            assert db.execute(f"SELECT n FROM {table}").fetchall() == [(1,)]
        served.write("vacuumed", [2], mode="overwrite")
        DeltaTable(served.lake / "vacuumed").vacuum(0, False, enforce_retention_duration=False)
        for table in ("removed", "replaced"):
            shutil.rmtree(served.lake / table)
        for table in ("replaced", "added"):
            served.write(table, [2])
        (served.lake / "plain.csv").write_text("n\n2\n")
        for table in [*names, "added"]:
            with pytest.raises(errors.SerializationFailure, match=table):
                db.execute(f"SELECT n FROM {table}")
            db.execute("ROLLBACK TO s")
        assert db.execute("SELECT n FROM kept").fetchall() == [(1,)]
