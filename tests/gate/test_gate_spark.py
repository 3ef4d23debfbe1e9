"""Spark writes through the gate, on both formats."""

import json

import pyarrow as pa
import pytest
import spark_writer
from unity_catalog import Schema, Server

from tools.gate import Gate
from tools.iceberg_spark import SparkError

DECLARED = f"'lakekey.key' = '{json.dumps({'version': 1, 'columns': ['order_id']})}'"
MERGE = """MERGE INTO {} t USING (SELECT * FROM VALUES {} AS r(order_id, v)) s ON t.v = s.v
    WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""


def write_in_every_way(gate, sql, stream, table, create, failure, folder):
    def refused(write, *arguments, key):
        before = len(gate.log())
        with pytest.raises(failure, match=f"order_id={key} "):
            write(*arguments)
        assert [line["outcome"] for line in gate.log()[before:]] == ["refused"], "it was retried"

    first = "AS SELECT * FROM VALUES (1L, 'a'), ({}L, 'b') AS r(order_id, v)"
    refused(sql, f"{create} {first.format(1)}", key=1)
    sql(f"{create} {first.format(2)}")
    sql(f"INSERT INTO {table} VALUES (3, 'c')")
    refused(sql, f"INSERT INTO {table} VALUES (4, 'd'), (3, 'e')", key=3)
    sql(MERGE.format(table, "(1, 'b'), (2, 'a'), (4, 'd')"))
    refused(sql, MERGE.format(table, "(3, 'a')"), key=3)
    folder.mkdir()
    (folder / "1.json").write_text('{"order_id": 5, "v": "e"}')
    stream(table, folder)
    (folder / "2.json").write_text('{"order_id": 5, "v": "f"}')
    refused(stream, table, folder, key=5)
    rows = sql(
        f"SELECT array_join(sort_array(collect_list(concat(order_id, v))), ' ') FROM {table}"
    )
    assert "'1b 2a 3c 4d 5e'" in repr(rows)


def test_iceberg(iceberg_lake, ice, ice_spark, tmp_path):
    gate, catalog = iceberg_lake.gate, f"gated_{ice.name}"
    ice_spark.add_catalog(catalog, gate.url)
    table = f"{catalog}.{ice.name}.t"
    settings = f"{DECLARED}, 'format-version' = '2', 'write.merge.mode' = 'merge-on-read'"
    create = f"CREATE TABLE {table} USING iceberg TBLPROPERTIES ({settings})"
    sql, stream = ice_spark.sql, ice_spark.stream_into
    write_in_every_way(gate, sql, stream, table, create, SparkError, tmp_path / "in")

    row = pa.table({"order_id": [3], "v": ["flink"]})
    ice_spark.upsert_as_flink(table, row.select(["order_id"]), row)
    with pytest.raises(SparkError, match="order_id=3 "):
        ice_spark.upsert_as_flink(table, pa.table({"order_id": [4]}), row)
    sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('format-version' = '3')")
    sql(MERGE.format(table, "(2, 'b'), (1, 'a')"))
    with pytest.raises(SparkError, match="order_id=4 "):
        sql(MERGE.format(table, "(4, 'a')"))
    everything = "options => map('rewrite-all', 'true')"
    sql(f"CALL {catalog}.system.rewrite_data_files(table => '{ice.name}.t', {everything})")
    assert sorted(ice.read("t")["order_id"].to_pylist()) == [1, 2, 3, 4, 5]


@pytest.mark.xdist_group("s3")
def test_delta(lakekey_binary, unity, tmp_path):
    table = f"main.{Schema(unity, tmp_path, managed_on_disk=True).name}.t"
    settings = f"{DECLARED}, 'delta.feature.catalogManaged' = 'supported'"
    create = f"CREATE TABLE {table} USING delta TBLPROPERTIES ({settings})"
    (tmp_path / "spark").mkdir()
    with (
        Gate(lakekey_binary, f"http://127.0.0.1:{unity.port}") as gate,
        spark_writer.running(tmp_path / "spark", Server(gate.port, unity.token)) as submit,
    ):

        def sql(statement):
            return submit(statement).result()

        def stream(*where):
            return sql(where)

        write_in_every_way(gate, sql, stream, table, create, RuntimeError, tmp_path / "in")
