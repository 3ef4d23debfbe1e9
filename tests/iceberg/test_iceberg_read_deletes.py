"""Row-level deletes, as Spark and Flink write them. Spark says which rows are left."""

import os

import psycopg
import pyarrow as pa
import pytest
from assistant import connect
from iceberg_reading import head, ids, query, read, refusal, rows_of

from tools.iceberg import URI_VARIABLE
from tools.serving import serving

MERGE_ON_READ = "'write.delete.mode'='merge-on-read', 'write.update.mode'='merge-on-read'"


def assert_reads_as_spark(lakekey, ice, spark):
    expected = rows_of(spark.arrow(f"SELECT * FROM {ice.in_spark('t')}"))
    assert rows_of(read(lakekey, ice / "t")) == expected
    assert rows_of(query(lakekey, ice, "FROM t")) == expected
    assert lakekey.json("table", "describe", ice / "t")["rows"] == len(expected)
    return expected


@pytest.mark.parametrize("granularity", ["file", "partition"])
def test_position_deletes_and_then_vectors(lakekey, ice, ice_spark, tmp_path, granularity):
    t = ice.in_spark("t")
    ice_spark.sql(
        f"CREATE TABLE {t} (id bigint, v string) PARTITIONED BY (bucket(2, id)) TBLPROPERTIES "
        f"({MERGE_ON_READ}, 'write.delete.granularity'='{granularity}')"
    )
    for start in (0, 20, 40):
        if start == 40:
            ice.load("t").update_spec().add_identity("v").commit()
        ice_spark.sql(f"INSERT INTO {t} SELECT id, 'a' FROM range({start}, {start + 20})")
    ice_spark.sql(f"DELETE FROM {t} WHERE id % 5 = 0")
    ice_spark.sql(f"UPDATE {t} SET v = 'b' WHERE id % 7 = 0")
    assert len(assert_reads_as_spark(lakekey, ice, ice_spark)) == 48

    ice_spark.sql(f"ALTER TABLE {t} SET TBLPROPERTIES ('format-version'='3')")
    ice_spark.sql(f"DELETE FROM {t} WHERE id IN (1, 41)")
    assert len(assert_reads_as_spark(lakekey, ice, ice_spark)) == 46
    changes = read(lakekey, ice / "t", "--changes-since", head(ice))
    assert (ids(changes), set(changes["_change_type"].to_pylist())) == ([1, 41], {"delete"})

    for pattern in ("*.puffin", "*-deletes.parquet"):
        files = {path: path.read_bytes() for path in tmp_path.rglob(pattern)}
        for path, whole in files.items():
            path.write_bytes(whole[:20] + bytes(len(whole) - 20))
        message = refusal(lakekey, "check", ice / "t", "--key", "id")
        assert any(path.name in message for path in files)
        for path, whole in files.items():
            path.write_bytes(whole)


def test_equality_deletes(lakekey, ice, ice_spark):
    t = ice.in_spark("t")
    schema = pa.schema({"id": pa.int32(), "v": pa.string(), "r": pa.string()})

    def rows(*values):
        return pa.Table.from_pylist(
            [dict(zip(schema.names, v, strict=True)) for v in values], schema
        )

    def keys(*values):
        return pa.table({"id": pa.array(values, pa.int32())})

    table = ice.create("t", rows((1, "a", "e"), (2, "a", "e"), (None, "a", "e"), (7, None, "w")))
    ice_spark.upsert_as_flink(t, keys(1, None), rows((1, "b", "e"), (3, "b", "w"), (4, "b", "w")))
    table.refresh().update_spec().add_identity("r").commit()
    table.append(rows((5, "c", "e"), (5, "c", "w"), (6, None, "e"), (6, "c", "e"), (8, "x", "e")))
    # These are for one partition of the new spec.
    ice_spark.upsert_as_flink(t, keys(2, 5), None, "r=e")
    ice_spark.upsert_as_flink(t, rows((6, None, "e")).select(["id", "v"]), None, "r=e")
    ice_spark.upsert_as_flink(t, pa.table({"v": ["x"]}), None, "r=e")
    left = [1, 2, 3, 4, 5, 6, 7]
    assert [row["id"] for row in assert_reads_as_spark(lakekey, ice, ice_spark)] == left

    settings = [f"{name}={os.environ[name]}" for name in (URI_VARIABLE, "PYICEBERG_HOME")]
    with connect("env", *settings, lakekey.binary, "mcp", "--lake", ice.url) as assistant:
        assert assistant.rows("SELECT id FROM t ORDER BY id") == [[each] for each in left]
        ice_spark.upsert_as_flink(t, keys(left.pop(4)), None, "r=w")
        assert assistant.rows("SELECT id FROM t ORDER BY id") == [[each] for each in left]

    ice_spark.sql(f"ALTER TABLE {t} ALTER COLUMN id TYPE bigint")
    ice_spark.sql(f"ALTER TABLE {t} DROP COLUMN v")
    ice_spark.sql(f"ALTER TABLE {t} ADD COLUMN v string")
    assert ids(read(lakekey, ice / "t")) == left
    assert lakekey.json("check", ice / "t", "--key", "id")["rows"] == len(left)


def test_types_of_version_3_and_other_file_formats(lakekey, ice, ice_spark):
    t = ice.in_spark("t")
    ice_spark.sql(
        f"CREATE TABLE {t} (id bigint, j variant, d decimal(20, 2), at timestamp) PARTITIONED BY "
        "(d, hours(at)) TBLPROPERTIES ('format-version'='3')"
    )
    values = """VALUES (1, parse_json('{"a": 1}'), -1.5, timestamp '1969-12-31 23:30:00Z')"""
    ice_spark.sql(f"INSERT INTO {t} {values}")
    sql = "SELECT id, d::text, j IS NULL FROM t WHERE d = -1.5 AND \"at\" < '1970-01-01 00:00:00Z'"
    assert lakekey.json("sql", sql, "--lake", ice.url)["rows"] == [[1, "-1.50", False]]

    other = ice.in_spark("other")
    ice_spark.sql(
        f"CREATE TABLE {other} TBLPROPERTIES ('write.format.default'='avro') AS SELECT 1 a"
    )
    assert "in the format AVRO" in refusal(lakekey, "check", ice / "other", "--key", "a")


def test_equality_deletes_beyond_the_memory_limit(lakekey, ice, ice_spark):
    def rows(keys):
        return pa.table({"id": keys, "key": [f"{key:0500}" for key in keys]})

    count = 8_000
    ice.create("t", rows(range(count // 2)), rows(range(count // 2, count)))
    ice_spark.upsert_as_flink(
        ice.in_spark("t"), rows(range(3, count)).select(["key"]), rows([5, 6])
    )
    ice_spark.upsert_as_flink(ice.in_spark("t"), rows([0, 6]).select(["key"]))
    for flags in [(), ("--memory-limit", "16MB")]:
        assert ids(read(lakekey, ice / "t", *flags)) == [1, 2, 5]


@pytest.mark.parametrize("version", [2, 3])
def test_a_server_refuses_deletes_outside_its_lake(lakekey, ice, ice_spark, tmp_path, version):
    for name in ("inside", "outside"):
        t = ice.in_spark(name)
        ice.create(name, pa.table({"id": [1, 2]}))
        folder = f", 'write.data.path'='file://{tmp_path}/elsewhere'" * (name == "outside")
        ice_spark.sql(
            f"ALTER TABLE {t} SET TBLPROPERTIES "
            f"({MERGE_ON_READ}, 'format-version'='{version}'{folder})"
        )
        ice_spark.sql(f"DELETE FROM {t} WHERE id = 1")
    assert ids(query(lakekey, ice, "FROM outside")) == [2]
    with serving(lakekey.binary, ice.url) as server, server.connect() as db:
        assert db.execute("SELECT id FROM inside").fetchall() == [(2,)]
        with pytest.raises(psycopg.Error, match="outside the lake"):
            db.execute("SELECT id FROM outside")
