"""Tables that pyiceberg wrote."""

import datetime as dt
import gzip
import json
import shutil
import uuid
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from iceberg_reading import batch, head, ids, query, read, refusal, rows_of
from pyiceberg import transforms
from pyiceberg.types import DecimalType, DoubleType, LongType, StringType
from querying import results

UUID = uuid.UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
NOON = dt.datetime(2024, 2, 29, 12, 0, 0, 7)
VALUES = {
    "flag": (pa.bool_(), True),
    "small": (pa.int32(), -7),
    "real": (pa.float32(), 1.5),
    "wide": (pa.float64(), -2.25),
    "price": (pa.decimal128(9, 2), Decimal("-14.20")),
    "huge": (pa.decimal128(38, 1), Decimal("9" * 20)),
    "day": (pa.date32(), dt.date(1969, 12, 31)),
    "clock": (pa.time64("us"), NOON.time()),
    "wall": (pa.timestamp("us"), NOON),
    "instant": (pa.timestamp("us", "UTC"), NOON.replace(tzinfo=dt.UTC)),
    "text": (pa.string(), "é/ %="),
    "bytes": (pa.binary(), b"\0\xff"),
    "three": (pa.binary(3), b"abc"),
    "uuid": (pa.uuid(), UUID),
    "point": (pa.struct({"x": pa.int32(), "tags": pa.list_(pa.string())}), {"x": 1, "tags": ["a"]}),
    "pairs": (pa.map_(pa.string(), pa.struct({"n": pa.int64()})), [("k", {"n": 2})]),
}


def metadata_file(table):
    return Path(table.metadata_location.removeprefix("file:").removeprefix("//"))


def edited(table, edit):
    """A metadata file beside the table's own."""
    metadata = json.loads(metadata_file(table).read_text())
    edit(metadata)
    path = metadata_file(table).with_name("v99.metadata.json")
    path.write_text(json.dumps(metadata))
    return path


@pytest.mark.parametrize("version", ["1", "2"])
def test_every_type(lakekey, ice, version):
    rows = pa.table({name: pa.array([value, None], kind) for name, (kind, value) in VALUES.items()})
    ice.create("t", rows, properties={"format-version": version})
    # pyiceberg writes a NULL map as an empty one.
    (file,) = lakekey.folder.glob("warehouse/t/data/*.parquet")
    stored = pq.read_table(file).to_pylist()
    assert stored[0] == rows.to_pylist()[0]
    assert read(lakekey, ice / "t").to_pylist() == stored
    stored[0]["uuid"] = str(UUID)
    assert query(lakekey, ice, "FROM t").to_pylist() == stored
    sql = f"SELECT count(*) FROM t WHERE uuid = '{UUID}' AND clock > '12:00' AND point.x = 1"
    for flags in [(), ("--stress-spill",)]:
        assert lakekey.json("sql", sql, "--lake", ice.url, *flags)["rows"] == [[1]]
    assert (
        lakekey.json("check", ice / "t", "--key", "uuid,clock,three", "--allow-null")["rows"] == 2
    )
    described = lakekey.json("table", "describe", ice / "t")
    assert (described["format"], described["reader_version"]) == ("iceberg", int(version))


def test_columns_are_found_by_id_at_every_depth(lakekey, ice):
    inner = pa.struct({"p": pa.int32(), "q": pa.string()})
    schema = pa.schema(
        {"id": pa.int32(), "a": pa.string(), "b": pa.string(), "gone": pa.string()}
        | {"f": pa.float32(), "d": pa.decimal128(5, 2), "s": inner, "l": pa.list_(inner)}
    )
    item = {"p": 1, "q": "q"}
    row = {"id": 1, "a": "a", "b": "b", "gone": "old", "f": 0.5, "d": 1, "s": item, "l": [item]}
    table = ice.create("t", pa.Table.from_pylist([row], schema))
    first = head(ice)
    table.update_schema().rename_column("a", "c").rename_column("s.p", "r").commit()
    table.update_schema().rename_column("b", "a").delete_column("gone").commit()
    table.update_schema().rename_column("c", "b").delete_column("l.element.q").commit()
    with table.update_schema() as update:
        update.add_column("gone", StringType()).add_column(("l", "element", "q"), StringType())
        update.update_column("id", LongType()).update_column("f", DoubleType())
        update.update_column("d", DecimalType(20, 2))
    old = row | {"a": "b", "b": "a", "gone": None, "s": {"r": 1, "q": "q"}}
    old["l"] = [{"p": 1, "q": None}]
    assert query(lakekey, ice, "FROM t").to_pylist() == [old]
    new = old | {"id": 2**40, "gone": "new", "l": [item]}
    table.append(pa.Table.from_pylist([new], table.schema().as_arrow()))
    assert read(lakekey, ice / "t").to_pylist() == [old, new]
    assert rows_of(query(lakekey, ice, "FROM t")) == sorted([old, new], key=lambda r: r["id"])
    found = lakekey.json("sql", "SELECT a FROM t WHERE id = 1", "--lake", ice.url)
    assert (found["rows"], found["scans"][0]["files_read"]) == ([["b"]], 1)
    assert read(lakekey, ice / "t", "--version", first).to_pylist() == [row]


@pytest.mark.parametrize("appends", [0, 1])
def test_duckdb_is_not_misled_by_swapped_names(lakekey, ice, appends):
    rows = pa.table({"gone": [0], "a": [1], "b": [2], "s": [{"x": 3, "y": 4}]})
    tables = [ice.create("flat", rows.drop_columns("s")), ice.create("deep", rows.select(["s"]))]
    for table, prefix, (one, other) in zip(tables, ["", "s."], ["ab", "xy"], strict=True):
        for old, new in [(one, "z"), (other, one), ("z", other)]:
            table.update_schema().rename_column(prefix + old, new).commit()
    tables[0].update_schema().delete_column("gone").commit()
    for _ in range(appends):
        tables[0].append(pa.table({"b": [1], "a": [2]}))
        tables[1].append(pa.table({"s": [{"y": 3, "x": 4}]}))
    sql = "SELECT DISTINCT a, b, s.x, s.y FROM flat, deep"
    assert lakekey.json("sql", sql, "--lake", ice.url)["rows"] == [[2, 1, 4, 3]]


def test_files_without_ids_are_read_by_the_name_mapping(lakekey, ice, tmp_path):
    rows = pa.table({"id": [1], "s": [{"x": 2}], "region": ["east"]})
    table = ice.create("t", schema=rows.schema)
    table.update_spec().add_identity("region").commit()
    pq.write_table(rows, tmp_path / "plain.parquet")
    table.add_files([f"file://{tmp_path}/plain.parquet"])
    table.update_schema().rename_column("id", "key").rename_column("s.x", "y").commit()
    # A migrated Hive table's files lack their partition columns.
    pq.write_table(rows.drop_columns("region"), tmp_path / "plain.parquet")
    expected = [{"key": 1, "s": {"y": 2}, "region": "east"}]
    assert read(lakekey, ice / "t").to_pylist() == expected
    assert query(lakekey, ice, "FROM t").to_pylist() == expected
    table.transaction().remove_properties("schema.name-mapping.default").commit_transaction()
    assert "plain.parquet is damaged" in refusal(lakekey, "cat", ice / "t", "-o", "x.csv")


def test_promotions_of_version_3(lakekey, ice):
    table = ice.create("t", pa.table({"a": [NOON.date()], "b": [NOON.date()]}))

    def promote(metadata):
        metadata["format-version"] = 3
        fields = metadata["schemas"][0]["fields"]
        fields[0]["type"], fields[1]["type"] = "timestamp", "timestamp_ns"
        fields.append({"id": 9, "name": "c", "required": False, "type": "unknown"})

    found = read(lakekey, edited(table, promote))
    assert found.schema.field("b").type == pa.timestamp("ns")
    midnight = dt.datetime.combine(NOON, dt.time())
    assert found.to_pylist() == [{"a": midnight, "b": midnight, "c": None}]


def test_initial_defaults(lakekey, ice):
    table = ice.create("t", pa.table({"id": [1], "s": [{"x": 1}]}))
    member = {"id": 90, "name": "m", "required": False, "type": "int", "initial-default": 4}
    texts = {"type": "list", "element-id": 91, "element-required": False, "element": "string"}
    pairs = {"type": "map", "key-id": 92, "key": "string", "value-id": 93, "value": "int"}
    defaults = [
        ("boolean", True, True),
        ("long", -(2**62), -(2**62)),
        ("float", 0.5, 0.5),
        ("decimal(9, 2)", "14.20", Decimal("14.20")),
        ("date", "2024-02-29", NOON.date()),
        ("time", "12:00:00.000007", NOON.time()),
        ("timestamp", "2024-02-29T12:00:00.000007", NOON),
        ("timestamptz", "2024-02-29T12:00:00.000007+00:00", NOON.replace(tzinfo=dt.UTC)),
        ("string", " 007 ", " 007 "),
        ("uuid", str(UUID), UUID),
        ("fixed[2]", "00ff", b"\0\xff"),
        ("binary", "", b""),
        ({"type": "struct", "fields": [member]}, {}, {"m": 4}),
        (texts, ["a", None], ["a", None]),
        (pairs | {"value-required": True}, {"keys": ["k"], "values": [1]}, [("k", 1)]),
    ]

    def add_columns(metadata):
        metadata["format-version"] = 3
        fields = metadata["schemas"][0]["fields"]
        fields[1]["type"]["fields"].append(member | {"id": 94})
        for i, (kind, default, _) in enumerate(defaults):
            fields.append(
                member | {"id": 10 + i, "name": f"c{i}", "type": kind, "initial-default": default}
            )

    expected = {f"c{i}": value for i, (_, _, value) in enumerate(defaults)}
    found = read(lakekey, edited(table, add_columns)).to_pylist()
    assert found == [{"id": 1, "s": {"x": 1, "m": 4}} | expected]


def test_files_are_skipped_by_bounds_and_transforms(lakekey, ice, ice_spark):
    long = "x" * 20
    rows = pa.table(
        {
            "id": [1, 2, 3, 4],
            "at": [dt.datetime(year, 6, 1) for year in (1960, 2020, 2021, 2022)],
            "text": [long + "a", long + "b", "y", None],
            "f": [1.0, float("nan"), 2.0, 3.0],
        }
    )
    ice.create("bounded", *(rows.slice(i, 1) for i in range(4)))
    table = ice.create(
        "t", schema=rows.schema, properties={"write.metadata.metrics.default": "none"}
    )
    with table.update_spec() as spec:
        spec.add_field("id", transforms.BucketTransform(1000), "bucket")
        spec.add_field("at", transforms.MonthTransform(), "month")
        spec.add_field("text", transforms.TruncateTransform(1), "initial")
    ice_spark.sql(f"INSERT INTO {ice.in_spark('t')} SELECT * FROM {ice.in_spark('bounded')}")
    expected = {
        "bounded WHERE id >= 3": ([3, 4], 2),
        f"bounded WHERE text = '{long}b'": ([2], 2),
        "bounded WHERE text IS NULL": ([4], 1),
        "bounded WHERE text IS NOT NULL": ([1, 2, 3], 3),
        "bounded WHERE f > 2.5": ([2, 4], 4),
        "t WHERE id = 2": ([2], 1),
        "t WHERE id IN (1, 4) OR id = 2.0": ([1, 2, 4], 4),
        "t WHERE id IN (1, '4')": ([1, 4], 2),
        "t WHERE id <> 2": ([1, 3, 4], 4),
        "t WHERE \"at\" >= '2021-06-01'": ([3, 4], 2),
        "t WHERE \"at\" < '1960-06-02'": ([1], 1),
        "t WHERE text = 'y'": ([3], 1),
        "t WHERE text IS NULL": ([4], 1),
    }
    found = results(
        lakekey, [f"SELECT id FROM {q} ORDER BY id" for q in expected], "--lake", ice.url
    )
    assert {
        clause: ([row[0] for row in result["rows"]], result["scans"][0]["files_read"])
        for clause, result in zip(expected, found, strict=True)
    } == expected
    described = lakekey.json("table", "describe", ice / "t")
    assert described["partition_by"] == ["bucket(1000, id)", "month(at)", "truncate(1, text)"]


@pytest.mark.parametrize("version", ["1", "2"])
def test_snapshots_branches_and_tags(lakekey, ice, version):
    table = ice.create("t", schema=batch().schema, properties={"format-version": version})
    assert read(lakekey, ice / "t").to_pylist() == []
    versions = []
    for v in "abcdef":
        table.append(batch(1, v=v))
        versions.append(head(ice))
    assert read(lakekey, ice / "t")["v"].to_pylist() == list("abcdef")
    history = lakekey.json("table", "history", ice / "t")["commits"]
    assert [commit["version"] for commit in history] == versions[::-1]
    assert "1 written" in lakekey("table", "history", ice / "t").stdout

    table.manage_snapshots().create_tag(versions[0], "first").commit()
    table.manage_snapshots().create_branch(versions[1], "side").commit()
    table.update_schema().rename_column("v", "w").commit()
    assert read(lakekey, ice / "t@first").to_pylist() == [{"id": 1, "v": "a"}]
    assert read(lakekey, ice / "t@side")["w"].to_pylist() == ["a", "b"]
    assert len(query(lakekey, ice, f"FROM t AT (VERSION => {versions[2]})")) == 3
    assert "it has first, main, side" in refusal(lakekey, "table", "describe", ice / "t@other")
    assert "no snapshot 5" in refusal(lakekey, "table", "describe", ice / "t", "--version", 5)
    for since in (versions[4], 5):
        changes = read(lakekey, ice / "t", "--changes-since", since)
        assert changes.select(["w", "_commit_version"]).to_pydict() == {
            "w": ["e", "f"],
            "_commit_version": [5, 6],
        }
    assert len(read(lakekey, ice / "t", "--changes-since", 7)) == 0
    assert len(read(lakekey, ice / "t", "--changes-since", 0)) == 6


def test_audit_finds_the_snapshot_that_brought_duplicates(lakekey, ice):
    table = ice.create("t", batch(*range(500)), batch(500), batch(7, v="b"))
    guilty = head(ice)
    table.append(batch(501))
    (key,) = lakekey.json("audit", ice.url)["tables"][0]["keys"]
    assert [each["surplus_rows"] for each in key["versions"]] == [0, 0, 1, 1]
    assert [commit["version"] for commit in key["brought_by"]] == [guilty]


def test_a_metadata_file_may_be_gzipped_moved_or_of_the_oldest_form(lakekey, ice, tmp_path):
    table = ice.create("t", batch(1), batch(2), properties={"format-version": "1"})
    manifests = [each.manifest_path for each in table.current_snapshot().manifests(table.io)]

    def make_old(metadata):
        for key in ("schemas", "partition-specs", "refs", "table-uuid", "current-schema-id"):
            del metadata[key]
        for snapshot in metadata["snapshots"]:
            del snapshot["manifest-list"], snapshot["summary"]
            snapshot["manifests"] = manifests

    old = edited(table, make_old)
    old.with_name("v7.gz.metadata.json").write_bytes(gzip.compress(old.read_bytes()))
    shutil.move(old.parent.parent, tmp_path / "moved")
    for name in (metadata_file(table).name, old.name, "v7.gz.metadata.json"):
        assert ids(read(lakekey, f"moved/metadata/{name}")) == [1, 2]


def test_what_is_not_implemented_is_refused_by_name(lakekey, ice):
    table = ice.create("t", batch(1))
    edits = {
        "format version 4": lambda m: m.update({"format-version": 4}),
        "encryption": lambda m: m["snapshots"][0].update({"key-id": "k"}),
        "type geometry(srid:4326)": lambda m: m["schemas"][0]["fields"][1].update(
            type="geometry(srid:4326)"
        ),
        "at most in case": lambda m: m["schemas"][0]["fields"][1].update(name="ID"),
    }
    for words, edit in edits.items():
        assert words in refusal(lakekey, "table", "describe", edited(table, edit))


def test_damage_names_the_file(lakekey, ice):
    table = ice.create("t", batch(1), batch(2))
    snapshot = table.current_snapshot()
    source = metadata_file(table)
    for uri in (source.name, snapshot.manifest_list, snapshot.manifests(table.io)[0].manifest_path):
        path = source.with_name(Path(uri).name)
        whole = path.read_bytes()
        # An Avro file ends with the marker that also ends its header.
        header = whole[: whole.index(whole[-16:]) + 16] if path != source else b"{}"
        for damaged in (b"", whole[:-20], header, None):
            path.unlink() if damaged is None else path.write_bytes(damaged)
            assert path.name in refusal(lakekey, "check", source, "--key", "id")
        path.write_bytes(whole)
    assert ids(read(lakekey, source)) == [1, 2]
