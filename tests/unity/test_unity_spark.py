"""Spark and lakekey write one managed table, through the real catalog server."""

import itertools

import pytest
import spark_writer
from managed import CSV, columns, ids, killed, load, merge, ratifies, reports_publishing

pytestmark = pytest.mark.xdist_group("s3")


@pytest.fixture(scope="module")
def spark(unity, tmp_path_factory):
    with spark_writer.running(tmp_path_factory.mktemp("spark"), unity) as submit:
        yield submit


def test_they_take_turns_on_a_table_of_sparks(lakekey, on_disk, spark):
    table, name = on_disk / "t", f"main.{on_disk.name}.t"
    spark(
        f"CREATE TABLE {name} (id BIGINT, v STRING) USING delta "
        "TBLPROPERTIES ('delta.feature.catalogManaged' = 'supported')"
    ).result()
    spark(f"INSERT INTO {name} VALUES (1, 'a'), (2, 'b')").result()
    merge(lakekey, table, "id,v,note\n2,B,x\n3,c,y\n", "--evolve-schema")
    lakekey("key", "add", table, "--key", "id")
    assert [column for column, _ in columns(on_disk)] == ["id", "v", "note"]
    spark(f"INSERT INTO {name} VALUES (4, 'd', 'z')").result()
    merge(lakekey, table, "id,v,note\n4,D,z\n")
    found = sorted(spark(f"SELECT * FROM {name}").result())
    assert found == [(1, "a", None), (2, "B", "x"), (3, "c", "y"), (4, "D", "z")]
    assert ids(lakekey, table) == [1, 2, 3, 4]


def test_they_race_on_a_table_of_ours_and_no_row_is_lost(lakekey, on_disk, gateway, spark):
    table, name = on_disk / "t", f"main.{on_disk.name}.t"
    merge(lakekey, table, "id\n0\n")
    acknowledged, theirs, ours = {0}, itertools.count(1000), itertools.count(1)

    def insert():
        acknowledged.add(key := next(theirs))
        return spark(f"INSERT INTO {name} VALUES ({key})")

    # Spark takes the very version that lakekey has staged.
    rival = []
    gateway.meddle = lambda r: (
        rival.append(insert().result()) if ratifies(r) and not rival else None
    )
    acknowledged.add(key := next(ours))
    assert merge(lakekey, table, f"id\n{key}\n")["version"] == 2

    # Spark commits while lakekey is killed at each step, and builds on what is left.
    for step, lands in itertools.product((ratifies, reports_publishing), (False, True)):
        running, key = insert(), next(ours)
        assert killed(lakekey, [gateway], step, lands, "merge", table, *CSV, input=f"id\n{key}\n")
        running.result()
        acknowledged.add(key)
        assert merge(lakekey, table, f"id\n{key}\n")["source_rows"] == 1

    # A commit that is ratified and not published counts for Spark too.
    acknowledged.add(key := next(ours))
    assert killed(lakekey, [gateway], ratifies, True, "merge", table, *CSV, input=f"id\n{key}\n")
    assert load(on_disk)["commits"]
    for running in [insert() for _ in range(3)]:
        for key in itertools.islice(ours, 8):
            acknowledged.add(key)
            merge(lakekey, table, f"id\n{key}\n")
        running.result()

    assert [id for (id,) in sorted(spark(f"SELECT id FROM {name}").result())] == sorted(
        acknowledged
    )
    assert ids(lakekey, table) == sorted(acknowledged)
