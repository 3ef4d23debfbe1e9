"""Spark and lakekey take turns on tables with computed columns, and on a log that is cleaned."""

import concurrent.futures
import datetime
import json
import os
import time

import pyarrow.parquet as pq
import pytest
from delta.exceptions import MetadataChangedException
from delta.tables import DeltaTable, IdentityGenerator
from engines import Spark

pytestmark = pytest.mark.xdist_group("spark")

MAY = [datetime.date(2024, 5, day) for day in range(1, 4)]


def create_with_spark(spark, lakekey):
    table = Spark(spark, lakekey.folder / "t")
    (
        DeltaTable.create(spark)
        .location(str(table.path))
        .addColumn("sk", "BIGINT", generatedAlwaysAs=IdentityGenerator(10, 5))
        .addColumn("id", "INT")
        .addColumn("at", "TIMESTAMP")
        .addColumn("day", "DATE", generatedAlwaysAs="CAST(at AS DATE)")
        .addColumn("tier", "STRING")
        .partitionedBy("day")
        .property("delta.feature.allowColumnDefaults", "supported")
        .property("delta.columnMapping.mode", "name")
        .execute()
    )
    table.sql("ALTER TABLE TABLE_ ALTER COLUMN tier SET DEFAULT concat('ba', 'sic')")
    return table


def create_with_lakekey(spark, lakekey):
    (lakekey.folder / "p.sql").write_text(
        """CREATE TABLE t (
             sk BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 10 INCREMENT BY 5),
             id INT, at TIMESTAMP, day DATE GENERATED ALWAYS AS (CAST(at AS DATE)),
             tier STRING DEFAULT concat('ba', 'sic')) PARTITIONED BY (day)"""
    )
    lakekey("run", "p.sql", "--lake", ".")
    return Spark(spark, lakekey.folder / "t")


@pytest.mark.parametrize("create", [create_with_spark, create_with_lakekey])
def test_both_compute_the_same_columns(spark, lakekey, create):
    table = create(spark, lakekey)
    table.sql("INSERT INTO TABLE_ (id, at) VALUES (1, '2024-05-01 23:30:00')")
    batch = "id,at\n1,2024-05-02T23:30:00Z\n2,2024-05-02T23:30:00-02:00\n"
    (lakekey.folder / "in.csv").write_text(batch)
    lakekey("merge", "t", "in.csv", "--key", "id")
    table.sql("INSERT INTO TABLE_ (id, at) VALUES (3, '2024-05-01 00:00:00')")
    assert [(row["sk"], row["day"], row["tier"]) for row in table.read()] == [
        (10, MAY[1], "basic"),
        (15, MAY[2], "basic"),
        (20, MAY[0], "basic"),
    ]
    # Spark finds the partitions of a time through the generation expression.
    assert [row["id"] for row in table.read("at >= '2024-05-03 01:00:00'")] == [2]


def create_identity(spark, lakekey):
    table = Spark(spark, lakekey.folder / "t")
    builder = DeltaTable.create(spark).location(str(table.path)).addColumn("id", "BIGINT")
    builder.addColumn("sk", "BIGINT", generatedByDefaultAs=IdentityGenerator()).execute()
    return table


def test_a_value_that_spark_was_given_is_not_generated_again(spark, lakekey):
    table = create_identity(spark, lakekey)
    table.sql("INSERT INTO TABLE_ VALUES (1, 7)")
    table.sql("ALTER TABLE TABLE_ SET TBLPROPERTIES (delta.dataSkippingNumIndexedCols = 0)")
    table.sql("INSERT INTO TABLE_ VALUES (2, 9)")
    lakekey("sql", "SELECT 3 AS id", "-o", "t", "--append")
    assert [row["sk"] for row in table.read()] == [7, 9, 10]


def test_spark_loses_a_race_for_the_same_identities(spark, lakekey):
    table = create_identity(spark, lakekey)
    slow = "SELECT id FROM range(1) WHERE java_method('java.lang.Thread', 'sleep', 1500L) = 'null'"
    tracker = spark.sparkContext.statusTracker()
    table.read()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        insert = pool.submit(table.sql, f"INSERT INTO TABLE_ (id) {slow}")
        while not insert.done() and not tracker.getActiveStageIds():
            time.sleep(0.01)
        lakekey("sql", "SELECT 1 AS id", "-o", "t", "--append")
        if insert.exception() is not None:
            assert isinstance(insert.exception(), MetadataChangedException)
            table.sql("INSERT INTO TABLE_ (id) VALUES (0)")
    assert sorted(row["sk"] for row in table.read()) == [1, 2]


def test_spark_builds_on_reused_sidecars_and_a_cleaned_log(spark, lakekey):
    table = Spark(spark, lakekey.folder / "t")
    table.sql(
        """CREATE TABLE TABLE_ USING delta TBLPROPERTIES (delta.checkpointPolicy = 'v2',
           delta.checkpointInterval = 2) AS SELECT 0L AS id"""
    )
    log = table.path / "_delta_log"
    gone = {"deletionTimestamp": int(time.time() * 1000), "dataChange": True}
    removes = [{"remove": gone | {"path": f"{n}.parquet"}} for n in range(2500)]
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, removes)))
    for n in range(1, 6):
        for path in log.glob("0*"):
            os.utime(path, (time.time() - 40 * 86400,) * 2)
        codec = ["zstd", "gzip", "lz4", "lz4_raw", "zstd"][n - 1]
        flags = ("--append", "-q", "--property", f"delta.parquet.compression.codec={codec}")
        assert not lakekey("sql", f"SELECT {n} AS id", "-o", "t", *flags).stderr
    assert min(path.name for path in log.iterdir()).startswith(f"{4:020}")
    assert pq.read_table(log / f"{6:020}.checkpoint.parquet")["sidecar"].drop_null()
    spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    table.sql("INSERT INTO TABLE_ VALUES (6)")
    lakekey("table", "compact", "t")
    assert [row["id"] for row in table.read()] == list(range(7))
