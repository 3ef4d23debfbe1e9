"""Rows, types, partitions and definitions as lakekey writes them, judged by pyiceberg and Spark."""

import datetime as dt
import json
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from iceberg_writing import entries, files_of, own_rows, parquet, path_of, rows_of
from pyiceberg.conversions import from_bytes
from pyiceberg.manifest import DataFileContent
from pyiceberg.schema import Schema
from pyiceberg.types import DoubleType, LongType, NestedField, StringType

each_version = pytest.mark.parametrize("version", [2, 3])
TYPED = pa.table(
    {
        "id": pa.array([-7, 1, 300], pa.int64()),
        "small": pa.array([-1, None, 5], pa.int8()),
        "flag": [True, False, None],
        "real": pa.array([-1.5, 0.0, 2.5], pa.float32()),
        "price": pa.array([Decimal("-10.65"), Decimal("0.01"), None], pa.decimal128(9, 2)),
        "huge": pa.array([Decimal(-(10**30)), Decimal(1), Decimal(128)], pa.decimal128(38, 0)),
        "day": [dt.date(1969, 12, 31), dt.date(2024, 2, 29), None],
        "at": pa.array([-1, 1_700_000_000_000_000, None], pa.timestamp("us", "UTC")),
        "local": pa.array([-1, 1_700_000_000_000_000, 0], pa.timestamp("us")),
        "name": ["a/b %", "é" * 20, ""],
        "raw": [b"\x00\x01", b"\xff" * 20, None],
        "place": [{"city": "x", "zip": 1}, None, {"city": None, "zip": 3}],
        "tags": [["a", None], [], None],
        "counts": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int64())),
    }
)


def in_order(arrow):
    return arrow.sort_by("id").to_pylist()


@each_version
def test_merges_leave_one_delete_entry_for_a_file(lakekey, ice, ice_spark, tmp_path, version):
    first = parquet(tmp_path, "a.parquet", id=range(6), v=["a"] * 6)
    lakekey("merge", ice / "t", first, "--key", "id", "--property", f"format-version={version}")
    for ids in ([1, 6], [2, 6]):
        lakekey("merge", ice / "t", parquet(tmp_path, "b.parquet", id=ids, v=[str(ids)] * 2))
    expected = [(0, "a"), (1, "[1, 6]"), (2, "[2, 6]"), (3, "a"), (4, "a"), (5, "a"), (6, "[2, 6]")]
    assert rows_of(ice.read("t")) == own_rows(lakekey, ice / "t") == expected
    assert rows_of(ice_spark.arrow(f"SELECT * FROM {ice.in_spark('t')}")) == expected
    table = ice.load("t")
    deletes = files_of(table, DataFileContent.POSITION_DELETES)
    assert sorted(file.record_count for file in deletes) == [1, 2]
    assert {file.file_format for file in deletes} == {"PARQUET" if version == 2 else "PUFFIN"}
    summary = table.current_snapshot().summary
    assert (summary["total-records"], summary["total-position-deletes"]) == ("10", "3")


def test_a_table_that_asks_for_copy_on_write_gets_no_deletes(lakekey, ice):
    rows = pa.table({"id": [1, 1, 2], "v": ["old", "new", "only"]})
    ice.create("t", rows, properties={"write.delete.mode": "copy-on-write"})
    lakekey("dedup", ice / "t", "--key", "id", "--ties", "last", "--in-place")
    assert rows_of(ice.read("t")) == [(1, "new"), (2, "only")]
    assert [file.content for file in entries(ice.load("t"))] == [DataFileContent.DATA]


def test_rows_keep_their_lineage(lakekey, ice, ice_spark, tmp_path):
    name = ice.in_spark("t")

    def lineage():
        query = f"SELECT id, _row_id, _last_updated_sequence_number FROM {name}"
        return rows_of(ice_spark.arrow(query))

    ice.create("t", pa.table({"id": [0, 1, 2, 3], "v": list("abcd")}))
    lakekey("merge", ice / "t", parquet(tmp_path, "a.parquet", id=[3], v=["x"]), "--key", "id")
    lakekey("table", "alter", ice / "t", "--property", "format-version=3")
    before = lineage()
    assert len({row[1] for row in before} - {None}) == 4
    lakekey(
        "merge", ice / "t", parquet(tmp_path, "b.parquet", id=[1, 9], v=["y", "z"]), "--key", "id"
    )
    merged = ice.load("t").current_snapshot().sequence_number
    after = lineage()
    assert after[:4] == [before[0], (1, before[1][1], merged), *before[2:]]
    assert after[4][1] not in {row[1] for row in before}
    assert {f.file_format for f in files_of(ice.load("t"), DataFileContent.POSITION_DELETES)} == {
        "PUFFIN"
    }
    lakekey("table", "compact", ice / "t")
    assert len(entries(ice.load("t"))) == 1
    assert lineage() == after


def test_types_and_metrics(lakekey, ice, ice_spark, tmp_path):
    pq.write_table(TYPED, tmp_path / "in.parquet")
    lakekey("cat", "in.parquet", "-o", ice / "t")
    assert in_order(ice.read("t")) == in_order(TYPED)
    assert in_order(ice_spark.arrow(f"SELECT * FROM {ice.in_spark('t')}")) == in_order(TYPED)
    table = ice.load("t")
    (file,) = entries(table)

    def metrics(name):
        field = table.schema().find_field(name)
        bounds = (each.get(field.field_id) for each in (file.lower_bounds, file.upper_bounds))
        values = (
            None if bound is None else from_bytes(field.field_type, bound) for bound in bounds
        )
        return (*values, file.null_value_counts.get(field.field_id))

    assert metrics("id") == (-7, 300, 0)
    assert metrics("real") == (-1.5, 2.5, 0)
    assert metrics("price") == (Decimal("-10.65"), Decimal("0.01"), 1)
    assert metrics("huge") == (-(10**30), 128, 0)
    assert metrics("name") == ("", "é" * 15 + "ê", 0)
    assert metrics("raw") == (b"\x00\x01", None, 1)
    assert metrics("place.zip") == (1, 3, 1)
    assert metrics("tags.element") == (None, None, None)
    assert file.file_size_in_bytes == path_of(file.file_path).stat().st_size


def test_types_that_delta_lacks(lakekey, ice, tmp_path):
    ids = pa.array([uuid.UUID(int=i << 126).bytes for i in range(3)], pa.uuid())
    fixed = pa.array([b"ab", b"cd", None], pa.binary(2))
    parquet(tmp_path, "in.parquet", id=ids, at=[dt.time(1, 2), None, dt.time(23)], code=fixed)
    for _ in range(2):
        lakekey(
            "merge",
            ice / "t",
            "in.parquet",
            "--key",
            "id",
            "--partition-by",
            "bucket(2, id),at,code",
        )
    table = ice.load("t")
    assert [str(field.field_type) for field in table.schema().fields] == [
        "uuid",
        "time",
        "fixed[2]",
    ]
    assert rows_of(ice.read("t")) == rows_of(pq.read_table(tmp_path / "in.parquet"))
    stored = pq.ParquetFile(path_of(entries(table)[0].file_path)).schema
    assert stored.column(0).logical_type.type == "UUID"


def test_spark_finds_partitions_by_uuids_of_either_sign(lakekey, ice, ice_spark, tmp_path):
    keys = [uuid.UUID(int=i << 126) for i in (1, 2)]
    parquet(tmp_path, "in.parquet", id=pa.array([key.bytes for key in keys], pa.uuid()), n=[0, 1])
    lakekey("cat", "in.parquet", "-o", ice / "t", "--partition-by", "id")
    for n, key in enumerate(keys):
        assert ice_spark.sql(f"SELECT n FROM {ice.in_spark('t')} WHERE id = '{key}'") == [{"n": n}]


def test_missing_columns_get_their_write_defaults(lakekey, ice, tmp_path):
    key = uuid.UUID(int=7)
    lakekey(
        "cat",
        parquet(tmp_path, "a.parquet", id=[1]),
        "-o",
        ice / "t",
        "--property",
        "format-version=3",
    )
    table = ice.load("t")
    schema = json.loads(table.schema().model_dump_json())
    for kind, before, after in [("int", 4, 5), ("uuid", None, str(key))]:
        field = {"id": len(schema["fields"]) + 1, "name": kind, "type": kind, "required": False}
        initial = {"initial-default": before} if before else {}
        schema["fields"].append(field | initial | {"write-default": after})
    updates = [
        {"action": "add-schema", "schema": schema},
        {"action": "set-current-schema", "schema-id": -1},
    ]
    ice.catalog._session.post(
        f"{ice.catalog.uri}/v1/namespaces/{ice.name}/tables/t",
        json={"requirements": [], "updates": updates},
    ).raise_for_status()
    lakekey("merge", ice / "t", parquet(tmp_path, "b.parquet", id=[2]), "--key", "id")
    lakekey("table", "compact", ice / "t")
    assert rows_of(ice.read("t")) == [(1, 4, None), (2, 5, key)]


@pytest.mark.parametrize(
    "terms",
    [
        "flag,real,price,day,at,name,raw,place.city,day(local)",
        "bucket(4, id),bucket(3, name),bucket(5, price),bucket(7, at),year(day),hour(local)",
        "truncate(10, id),truncate(2, name),truncate(50, price),truncate(1, raw),months(at)",
    ],
)
def test_partitions_are_those_that_spark_computes(lakekey, ice, ice_spark, tmp_path, terms):
    pq.write_table(TYPED, tmp_path / "in.parquet")
    lakekey("merge", ice / "t", "in.parquet", "--key", "id", "--partition-by", terms)
    ours = ice.in_spark("t")
    ice_spark.sql(f"INSERT INTO {ours} SELECT * FROM {ours}")
    counts = ice_spark.sql(f"SELECT file_count FROM {ours}.partitions")
    assert [row["file_count"] for row in counts] == [2, 2, 2]
    lakekey("dedup", ice / "t", "--in-place")
    assert in_order(ice_spark.arrow(f"SELECT * FROM {ours}")) == in_order(TYPED)
    lakekey("merge", ice / "t", "in.parquet", "--partition-by", terms)
    assert (
        "partitioned by"
        in lakekey("merge", ice / "t", "in.parquet", "--partition-by", "id", status=2).stderr
    )


@pytest.mark.parametrize(
    "term", ["hour(day)", "bucket(0, id)", "week(day)", "tags", "day(at),month(at)"]
)
def test_bad_partitioning_creates_nothing(lakekey, ice, tmp_path, term):
    pq.write_table(TYPED, tmp_path / "in.parquet")
    result = lakekey("cat", "in.parquet", "-o", ice / "t", "--partition-by", term, status=2)
    assert "cannot partition by" in result.stderr
    assert ice.catalog.list_tables(ice.name) == []


def test_deletes_take_the_spec_of_their_data_file(lakekey, ice, ice_spark, tmp_path):
    table = ice.create("t", pa.table({"id": [1, 2], "zone": ["east", "east"]}))
    table.update_spec().add_identity("zone").commit()
    table.append(pa.table({"id": [3, 4], "zone": ["west", "west"]}))
    moved = parquet(tmp_path, "a.parquet", id=[1, 3], zone=["north", None])
    lakekey("merge", ice / "t", moved, "--key", "id")
    expected = [(1, "north"), (2, "east"), (3, None), (4, "west")]
    assert rows_of(ice_spark.arrow(f"SELECT * FROM {ice.in_spark('t')}")) == expected
    lakekey("table", "compact", ice / "t")
    assert rows_of(ice.read("t")) == expected
    assert rows_of(ice.read("t", row_filter="zone = 'north'")) == [(1, "north")]


def test_identifier_fields_are_a_key_to_prove(lakekey, ice, tmp_path):
    fields = [
        NestedField(1, "id", LongType(), required=True),
        NestedField(2, "name", StringType()),
        NestedField(3, "score", DoubleType(), required=True),
    ]
    schema = Schema(*fields, identifier_field_ids=[1])
    rows = pa.table([[1, 1], ["a", "b"], [1.0, 2.0]], schema=schema.as_arrow())
    ice.create("t", rows, schema=schema)
    lakekey("check", ice / "t", status=1)
    batch = parquet(tmp_path, "a.parquet", id=[2], name=["c"], score=[3.0])
    assert "already repeats its key" in lakekey("merge", ice / "t", batch, status=1).stderr
    lakekey("dedup", ice / "t", "--ties", "last", "--in-place")
    lakekey("merge", ice / "t", batch)
    assert rows_of(ice.read("t")) == [(1, "b", 2.0), (2, "c", 3.0)]
    for key, ids in [("name", []), ("score", []), ("id", [1])]:
        lakekey("key", "drop", ice / "t")
        assert ice.load("t").schema().identifier_field_ids == []
        lakekey("key", "add", ice / "t", "--key", key)
        assert ice.load("t").schema().identifier_field_ids == ids


def test_alter_promotes_or_gives_a_new_field(lakekey, ice, ice_spark):
    small = pa.array([1, 2], pa.int32())
    first = ice.create("t", pa.table({"id": small, "code": small, "old": ["a", "b"]}))
    lakekey(
        "table",
        "alter",
        ice / "t",
        "--retype",
        "id=bigint",
        "--rename",
        "old=new",
        "--add",
        "x=date",
    )
    assert [f.file_path for f in entries(ice.load("t"))] == [f.file_path for f in entries(first)]
    lakekey("table", "alter", ice / "t", "--retype", "code=text", "--drop", "x")
    schema = ice.load("t").schema()
    assert [(f.field_id, f.name) for f in schema.fields] == [(1, "id"), (5, "code"), (3, "new")]
    expected = [(1, "1", "a"), (2, "2", "b")]
    assert rows_of(ice_spark.arrow(f"SELECT * FROM {ice.in_spark('t')}")) == expected
    lakekey("table", "restore", ice / "t", "--version", first.current_snapshot().snapshot_id)
    assert ice.read("t").to_pydict() == {"id": [1, 2], "code": [1, 2], "old": ["a", "b"]}


def test_a_merge_evolves_the_schema(lakekey, ice, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id":1,"n":1,"s":{"a":1},"e":null}\n')
    (tmp_path / "b.jsonl").write_text('{"id":2,"n":1.5,"s":{"a":2,"b":"x"},"e":7,"more":true}\n')
    lakekey("merge", ice / "t", "a.jsonl", "--key", "id")
    lakekey("merge", ice / "t", "b.jsonl", "--evolve-schema")
    assert rows_of(ice.read("t")) == [
        (1, 1, {"a": 1, "b": None}, None, None),
        (2, 1.5, {"a": 2, "b": "x"}, 7, True),
    ]


def test_overwrite_replaces_columns_and_partitions(lakekey, ice, ice_spark, tmp_path):
    one = parquet(tmp_path, "a.parquet", id=[1], zone=["east"])
    other = parquet(tmp_path, "b.parquet", id=[2], day=[dt.date(2024, 1, 1)])
    lakekey("cat", one, "-o", ice / "t", "--partition-by", "zone")
    lakekey("cat", other, "-o", ice / "t", "--overwrite", "--partition-by", "month(day)")
    lakekey("cat", other, "-o", ice / "t", "--append")
    expected = [(2, dt.date(2024, 1, 1))] * 2
    assert rows_of(ice_spark.arrow(f"SELECT * FROM {ice.in_spark('t')}")) == expected
    assert rows_of(ice.read("t")) == expected


def test_version_1_is_only_read(lakekey, ice):
    ice.create("t", pa.table({"id": [1, 1]}), properties={"format-version": "1"})
    assert (
        "format version 1"
        in lakekey("dedup", ice / "t", "--key", "id", "--in-place", status=2).stderr
    )
    ice.load("t").transaction().upgrade_table_version(2).commit_transaction()
    lakekey("dedup", ice / "t", "--key", "id", "--in-place")
    assert rows_of(ice.read("t")) == [(1,)]
