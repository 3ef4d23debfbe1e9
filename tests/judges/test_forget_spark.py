"""Spark's tables after forget: it reads and writes them, and misses no change in silence."""

import pytest
from forgetting import KEY, forget, holders

pytestmark = pytest.mark.xdist_group("spark")


def test_spark_goes_on_and_a_stalled_writer_fails(spark, lakekey):
    path = lakekey.folder / "t"
    name = f"delta.`{path}`"
    spark.sql(
        f"CREATE TABLE {name} (email STRING, name STRING, n INT) USING delta PARTITIONED BY (name) "
        "TBLPROPERTIES (delta.enableChangeDataFeed = true, delta.enableDeletionVectors = true, "
        "delta.enableInCommitTimestamps = true, delta.checkpointPolicy = 'v2', "
        "delta.checkpointInterval = 2)"
    )
    spark.sql(f"INSERT INTO {name} VALUES ('{KEY}', 'zed-one', 1), ('amy', 'A', 1)")
    spark.sql(f"UPDATE {name} SET name = 'A' WHERE email = '{KEY}'")
    delta = spark._jvm.org.apache.spark.sql.delta
    stalled = delta.DeltaLog.forTable(spark._jsparkSession, str(path)).startTransaction()

    assert forget(lakekey, "t", KEY, "--key=email")["remaining"] == []
    assert holders(path) == []
    nothing = spark._jvm.PythonUtils.toSeq([])
    with pytest.raises(Exception, match="METADATA_CHANGED"):
        stalled.commit(nothing, getattr(getattr(delta, "DeltaOperations$ManualUpdate$"), "MODULE$"))
    with pytest.raises(Exception, match=r"(?i)version|erased-by-lakekey"):
        spark.sql(f"SELECT * FROM table_changes_by_path('{path}', 2)").collect()
    with pytest.raises(Exception, match=r"(?i)version"):
        spark.sql(f"SELECT * FROM {name} VERSION AS OF 2").collect()

    spark.sql(f"UPDATE {name} SET n = 2")
    assert [tuple(row) for row in spark.sql(f"SELECT * FROM {name}").collect()] == [("amy", "A", 2)]
    assert spark.sql(f"DESCRIBE HISTORY {name}").collect()[0].operation == "UPDATE"
    assert lakekey("cat", "t").stdout.split()[1:] == ["amy,A,2"]
