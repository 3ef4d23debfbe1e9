"""An Iceberg table as an incremental source, while Spark maintains it."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from iceberg_reading import batch, head, ids, read, refusal, rows_of
from pyiceberg.types import StringType
from syncing import Database


class Source:
    def __init__(self, ice, spark):
        self.ice, self.spark, self.name = ice, spark, ice.in_spark("t")

    def append(self, *keys, v="a"):
        self.ice.load("t").append(batch(*keys, v=v))
        return head(self.ice)

    def call(self, procedure, arguments):
        self.spark.sql(f"CALL ice.system.{procedure}(table => '{self.name}', {arguments})")

    def compact(self):
        self.call("rewrite_data_files", "options => map('rewrite-all', 'true')")

    def roll_back(self, snapshot):
        self.call("rollback_to_snapshot", f"snapshot_id => {snapshot}")

    def expire(self):
        """All but the current snapshot."""
        table = self.ice.load("t")
        old = [each.snapshot_id for each in table.snapshots() if each != table.current_snapshot()]
        table.maintenance.expire_snapshots().by_ids(old).commit()


@pytest.fixture
def source(ice, ice_spark):
    ice.create("t", schema=batch().schema, properties={"write.delete.mode": "merge-on-read"})
    return Source(ice, ice_spark)


def test_stream_reads_each_appended_row_once(lakekey, ice, source):
    command = "stream", ice / "t", "-o", "out", "--key", "id", "--checkpoint", "state"
    command += "--ttl", "forever", "--once"

    def new_rows(*flags):
        return lakekey.json(*command, *flags)["rows_in"]

    assert new_rows() == 0
    source.append(1)
    source.append(2)
    source.expire()
    assert new_rows() == 2
    source.append(3)
    source.compact()
    assert new_rows() == 1
    source.append(4)
    source.expire()
    assert new_rows() == 1
    source.compact()
    source.expire()
    assert new_rows() == 0
    kept = source.append(5)
    source.append(6)
    assert new_rows() == 2

    source.roll_back(kept)
    source.append(7)
    assert "restored an earlier one" in refusal(lakekey, *command)
    assert new_rows("--skip-change-commits") == 1
    source.append(8)
    source.append(9)
    source.expire()
    assert "has expired" in refusal(lakekey, *command)
    lakekey(*command, "--adopt")
    assert ids(read(lakekey, "out")) == list(range(1, 10))


def test_cdc_and_sync_follow_every_change(lakekey, ice, source, postgres, database):
    db = Database(lakekey, postgres, database)
    follow = "cdc", "replica", ice / "t", "--change-feed", "--key", "id"

    def assert_followed(is_incremental=True):
        expected = rows_of(read(lakekey, ice / "t"))
        lakekey(*follow)
        assert rows_of(read(lakekey, "replica")) == expected
        report = db.sync("--key", "id", source=ice / "t")
        assert db.rows() == [tuple(row.values()) for row in expected]
        assert (report["method"] == "log") == is_incremental, report

    first = source.append(1, 2, 3)
    assert_followed(is_incremental=False)
    # Many commits to one key, which only their order tells apart.
    for v in "bcde":
        source.spark.upsert_as_flink(source.name, pa.table({"id": [1]}), batch(1, v=v))
    source.spark.sql(f"DELETE FROM {source.name} WHERE id = 2")
    assert_followed()
    source.compact()
    source.append(4)
    assert_followed()
    source.roll_back(first)
    assert_followed()
    source.spark.upsert_as_flink(source.name, pa.table({"id": [1, 2]}), batch(1, v="f"))
    assert_followed()
    source.spark.sql(f"DELETE FROM {source.name} WHERE id = 3")
    source.expire()
    assert_followed(is_incremental=False)
    assert DeltaTable(lakekey.folder / "replica").version() == 5

    # The name has no rows of its former column, though no snapshot says so.
    ice.load("t").update_schema().delete_column("v").commit()
    ice.load("t").update_schema().add_column("v", StringType()).commit()
    assert "dropped and added again" in refusal(lakekey, *follow)
    lakekey(*follow, "--adopt")
    assert_followed(is_incremental=False)


def test_a_replica_keeps_the_last_of_a_keys_rows(lakekey, ice, source):
    follow = "cdc", "replica", ice / "t", "--change-feed", "--key", "id"
    for v in "abcd":
        source.append(1, ord(v), v=v)
    lakekey(*follow)
    source.spark.sql(f"DELETE FROM {source.name} WHERE id = 1 AND v = 'd'")
    source.expire()
    lakekey(*follow)
    assert read(lakekey, "replica", "--where", "id = 1")["v"].to_pylist() == ["c"]
