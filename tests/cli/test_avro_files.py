"""Avro container files, as fastavro writes them."""

import io
import json
import uuid

import fastavro
import pyarrow.parquet as pq
import pytest
from avro_data import Generator, record

CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2"]


def write(path, schema, records, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        fastavro.writer(file, schema, records, **options)


def encoded(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def rows(lakekey, *args):
    return list(map(json.loads, lakekey("cat", *args, "--format", "jsonl").stdout.splitlines()))


@pytest.mark.parametrize("seed", range(20))
def test_random_schemas_read_as_fastavro_wrote_them(lakekey, tmp_path, seed):
    schema, given, expected = Generator(seed).table(columns=12, rows=40)
    write(tmp_path / "t.avro", schema, given, codec=CODECS[seed % 5], sync_interval=2000)
    lakekey("cat", "t.avro", "-o", "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == expected
    # This decodes one field, and skips the others.
    assert lakekey.json("check", "t.avro", "--key", "id")["rows"] == 40


@pytest.mark.also_on("s3")
def test_blocks_are_read_in_parallel_and_in_order(lakekey, tmp_path):
    given = [{"id": i % 5000, "text": f"{i:0500}"} for i in range(6000)]
    write(tmp_path / "t.avro", record(id="long", text="string"), given)
    lakekey("dedup", "t.avro", "--key", "id", "--latest", "text", "-o", "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == given[1000:]


def test_files_of_different_schemas_are_united_by_name(lakekey, tmp_path):
    write(tmp_path / "d/day=1/a.avro", record(id="int", old="string"), [{"id": 1, "old": "x"}])
    write(tmp_path / "d/day=2/b.avro", record(new="float", id="long"), [{"id": 2**40, "new": 0.5}])
    write(tmp_path / "d/day=2/empty.avro", record(id="long"), [])
    assert rows(lakekey, "d") == [
        {"id": 1, "old": "x", "new": None, "day": 1},
        {"id": 2**40, "old": None, "new": 0.5, "day": 2},
    ]


def test_every_command_takes_an_avro_file(lakekey, tmp_path):
    given = [{"id": 1, "seq": 2}, {"id": 1, "seq": 1}, {"id": 2, "seq": 1}]
    write(tmp_path / "lake/events.avro", record(id="long", seq="int"), given)
    source, latest = "lake/events.avro", [given[0], given[2]]
    lakekey("merge", "merged", source, "--key", "id", "--latest", "seq")
    lakekey("cdc", "applied", source, "--key", "id", "--sequence-by", "seq")
    once = ("--ttl", "forever", "--checkpoint", "checkpoint", "--once")
    lakekey("stream", source, "-o", "streamed", "--key", "id", *once)
    for table in ("merged", "applied", "streamed"):
        assert sorted(rows(lakekey, table), key=str) == latest
    assert lakekey.json("sql", "SELECT sum(seq) FROM events", "--lake", "lake")["rows"] == [[4]]
    assert lakekey.json("profile", source)["rows"] == 3
    piped = lakekey("cat", "-", "--input-format", "avro", input=(tmp_path / source).read_bytes())
    assert piped.stdout == b"id,seq\n1,2\n1,1\n2,1\n"
    (tmp_path / source).rename(tmp_path / "no_ending")
    assert rows(lakekey, "no_ending") == given
    assert "writes no .avro files" in lakekey("cat", "merged", "-o", "o.avro", status=2).stderr


def test_a_pipeline_reads_avro_files_once_or_as_a_stream(lakekey, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "p.sql").write_text(
        """CREATE STREAMING TABLE raw AS SELECT * FROM STREAM read_files('in', format => 'avro');
        CREATE MATERIALIZED VIEW total AS SELECT sum(id) AS ids FROM read_files('in/*.avro');"""
    )
    for number in (1, 2):
        with (tmp_path / f"in/{number}.avro").open("wb") as file:
            schema = record(id="long", tags={"type": "array", "items": "string"})
            fastavro.writer(file, schema, [{"id": number, "tags": ["a"] * number}])
        lakekey("run", "p.sql")
    assert sorted(row["tags"] for row in rows(lakekey, "raw")) == [["a"], ["a", "a"]]
    assert rows(lakekey, "total") == [{"ids": 3}]


def test_types_that_fastavro_leaves_encoded(lakekey, tmp_path):
    def connect(base, name, **more):
        return {"type": base, "connect.name": name, **more}

    def logical(base, name, /, **more):
        return {"type": base, "logicalType": name, **more}

    variable = record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes")
    money = {"connect.parameters": {"scale": "2"}}
    cases = [
        (logical("long", "timestamp-nanos"), 1, "1970-01-01T00:00:00.000000001Z"),
        (logical("long", "local-timestamp-nanos"), -1, "1969-12-31T23:59:59.999999999"),
        (logical("long", "timestamp-micros", **{"adjust-to-utc": False}), 0, "1970-01-01T00:00:00"),
        (logical("bytes", "big-decimal"), encoded("bytes", b"\xfb\x2e") + b"\x04", "-12.34"),
        (
            logical("fixed", "duration", name="Span", size=12),
            bytes([1, 0, 0, 0, 2, 0, 0, 0, 0xB9, 0x0B, 0, 0]),
            "P1M2DT3.001S",
        ),
        (
            logical("fixed", "uuid", name="Id", size=16),
            bytes(15) + b"\xff",
            str(uuid.UUID(int=255)),
        ),
        (connect("int", "io.debezium.time.Date"), 1, "1970-01-02"),
        (connect("long", "io.debezium.time.MicroTimestamp"), 1, "1970-01-01T00:00:00.000001"),
        (connect("long", "io.debezium.time.MicroTime"), -3020399 * 10**6, "-838:59:59"),
        (connect("bytes", "org.apache.kafka.connect.data.Decimal", **money), b"\x04\xe2", 12.5),
        (variable, {"scale": 3, "value": (-(10**90)).to_bytes(40, signed=True)}, f"-{10**87}.000"),
        (["int", "long"], 7, 7),
        (["null", "float", "double"], ("float", 0.5), 0.5),
        ("null", None, None),
    ]
    schema = record(**{f"c{i}": case[0] for i, case in enumerate(cases)})
    write(tmp_path / "t.avro", schema, [{f"c{i}": case[1] for i, case in enumerate(cases)}])
    assert [*rows(lakekey, "t.avro")[0].values()] == [case[2] for case in cases]


def test_a_recursive_type_is_json_from_where_it_recurs(lakekey, tmp_path):
    schema = record("Tree", id="int", children={"type": "array", "items": "Tree"})
    tree = {"id": 1, "children": [{"id": 2, "children": [{"id": 3, "children": []}]}]}
    write(tmp_path / "t.avro", schema, [tree])
    assert rows(lakekey, "t.avro") == [tree]
    lakekey("cat", "t.avro", "-o", "table")
    assert json.loads(rows(lakekey, "table")[0]["children"][0]) == tree["children"][0]


def test_values_that_are_no_records_are_one_column(lakekey, tmp_path):
    write(tmp_path / "a.avro", "string", ["x"])
    assert rows(lakekey, "a.avro") == [{"value": "x"}]
    write(tmp_path / "b.avro", ["null", record(id="int")], [{"id": 1}, None])
    assert rows(lakekey, "b.avro") == [{"id": 1}, {"id": None}]


def test_damage_and_unknown_codecs_are_named(lakekey, tmp_path):
    path, schema, given = tmp_path / "t.avro", record(text="string"), [{"text": "abcdefgh"}]
    write(path, schema, given, codec="xz")
    assert 'codec "xz"' in lakekey("cat", "t.avro", status=2).stderr
    write(path, schema, given, codec="snappy")
    whole = path.read_bytes()
    for damaged, cause in [
        (whole[:-1], "cut short"),
        (whole[:-16] + bytes(16), "is damaged"),
        (whole.replace(b"abcdefgh", b"abcdefgX"), "checksum"),
        (b"text\n", "not an Avro container file"),
    ]:
        path.write_bytes(damaged)
        stderr = lakekey("cat", "t.avro", status=2).stderr
        assert "cannot read t.avro" in stderr
        assert cause in stderr
