"""The first batch does not fix a table's types: --evolve-schema and table alter."""

import datetime as dt
import json
from decimal import Decimal

import pipelines
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import actions, append, load, refused, rows, version
from deltalake import DeltaTable, write_deltalake
from merging import STORED, either_way, merge, start

FIRST = {"k": 1, "s": 1, "n": 10, "d": 1.25, "e": None, "a": {"x": 1, "z": None}, "l": []}
SECOND = {
    "k": 2,
    "s": 1,
    "n": 9.5,
    "d": 1.125,
    "e": {"y": 2},
    "a": {"x": 2.5, "y": "b", "z": 3},
    "l": [{"p": 1}],
}
EVOLVED = [
    (1, 1, 10, 1.25, None, {"x": 1, "z": None, "y": None}, []),
    (2, 1, 9.5, 1.125, {"y": 2}, {"x": 2.5, "z": 3, "y": "b"}, [{"p": 1}]),
]
KEY = ("--key", "k")
WRITERS = {
    "merge": ("merge", "t", "drops", *KEY, "--new-files-only"),
    "merge by rewriting": (
        "merge",
        "t",
        "drops",
        *KEY,
        "--new-files-only",
        "--deletion-vectors",
        "off",
    ),
    "cdc": ("cdc", "t", "drops", *KEY, "--sequence-by", "s"),
    "cdc with events": ("cdc", "t", "drops", *KEY, "--sequence-by", "s", "--ignore-null-updates"),
    "stream": ("stream", "drops", "-o", "t", *KEY, "--ttl", "1h", "--checkpoint", "p", "--once"),
}


def drop(lakekey, number, *records):
    text = "".join(json.dumps(record) + "\n" for record in records)
    pipelines.write(lakekey, f"drops/{number}.jsonl", text)


def types(table):
    return {field.name: field.type for field in pa.schema(DeltaTable(table).schema().to_arrow())}


@pytest.mark.also_on("iceberg")
@pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
def test_numbers_widen_null_gets_a_type_and_structs_gain_fields(lakekey, command):
    drop(lakekey, 1, FIRST)
    lakekey(*command)
    drop(lakekey, 2, SECOND)
    lakekey(*command, status=2)
    assert version(lakekey.folder / "t") == 0
    lakekey(*command, "--evolve-schema")
    assert version(lakekey.folder / "t") == 1
    assert rows(lakekey.folder / "t") == EVOLVED
    drop(lakekey, 3, SECOND | {"k": 3})
    lakekey(*command)
    assert rows(lakekey.folder / "t")[2] == (3, *EVOLVED[1][1:])


NESTINGS = {
    "struct": lambda x: (pa.struct({"x": x[0]}), {"x": x[1]}),
    "list": lambda x: (pa.list_(x[0]), [x[1]]),
    "map": lambda x: (pa.map_(pa.string(), x[0]), [("m", x[1])]),
}


@pytest.mark.also_on("iceberg")
@pytest.mark.parametrize("is_added", [False, True], ids=["created", "added"])
def test_null_gets_a_type_at_every_depth_and_after_a_rewrite(lakekey, is_added):
    def put(k, n, leaf):
        shapes = {name: nest(leaf) for name, nest in NESTINGS.items()}
        shapes |= {f"{name}_of_struct": nest(shapes["struct"]) for name, nest in NESTINGS.items()}
        row = {"n": n} | {name: value for name, (_, value) in shapes.items()}
        kinds = {"n": pa.scalar(n).type} | {name: kind for name, (kind, _) in shapes.items()}
        batch = pa.table({"k": [k], "a": pa.array([row], pa.struct(kinds))})
        pq.write_table(batch, lakekey.folder / "b.parquet")
        lakekey("merge", "t", "b.parquet", *KEY, "--evolve-schema")
        return (k, row)

    if is_added:
        merge(lakekey, "k\n1\n", *KEY)
    expected = [put(1, 1, (pa.null(), None)), put(2, 0.5, (pa.null(), None))]
    expected.append(put(3, 0.5, (pa.int64(), 3)))
    assert rows(lakekey.folder / "t") == expected


@pytest.mark.parametrize(
    "flow",
    [
        "CREATE STREAMING TABLE t AS SELECT * FROM STREAM read_files('drops')",
        "CREATE STREAMING TABLE t; CREATE FLOW f AS AUTO CDC INTO t "
        "FROM STREAM read_files('drops') KEYS (k) SEQUENCE BY s",
    ],
)
def test_datasets_evolve(lakekey, flow):
    drop(lakekey, 1, FIRST)
    pipelines.run(lakekey, flow)
    drop(lakekey, 2, SECOND)
    pipelines.run(lakekey)
    assert pipelines.rows(lakekey, "t") == EVOLVED


@pytest.mark.parametrize(
    ("statement", "flags"),
    [
        (
            "MERGE WITH SCHEMA EVOLUTION INTO t USING s ON t.k = s.k "
            "WHEN NOT MATCHED THEN INSERT *",
            (),
        ),
        ("MERGE INTO t USING s ON t.k = s.k WHEN NOT MATCHED THEN INSERT *", ("--evolve-schema",)),
        ("INSERT INTO t BY NAME SELECT * FROM s", ("--evolve-schema",)),
    ],
)
def test_statements_evolve_when_asked(lakekey, statement, flags):
    pipelines.append(lakekey, "t", k=[1], n=[10], a=[{"x": 1}])
    pipelines.append(lakekey, "s", k=[2], n=[9.5], a=[{"x": 2, "y": "b"}], more=["m"])
    pipelines.run(lakekey, statement, *flags)
    assert pipelines.rows(lakekey, "t") == [
        (1, 10, {"x": 1, "y": None}, None),
        (2, 9.5, {"x": 2, "y": "b"}, "m"),
    ]


@pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
def test_inferred_decimals_have_room(lakekey, command):
    drop(lakekey, 1, {"k": 1, "s": 1.5, "lat": 51.5})
    lakekey(*command)
    drop(lakekey, 2, {"k": 2, "s": 1.25, "lat": 48.8566131})
    lakekey(*command)
    assert rows(lakekey.folder / "t", "lat") == [(Decimal("48.8566131"),), (Decimal("51.5"),)]


@either_way
def test_a_widening_merge_updates_deletes_and_feeds_changes_in_one_commit(lakekey, vectors):
    flags = ("--deletion-vectors", vectors, "--property", "delta.enableChangeDataFeed=true")
    table = start(lakekey, *flags, csv="k,v,x\n1,5,1\n2,5,2\n3,5,3\n")
    merge(lakekey, "k,v,x\n4,5,4\n1,6,1\n", "--quarantine", "q")
    merge(lakekey, "k,v,x\n4,1,4\n", "--quarantine", "q")
    (lakekey.folder / "b.csv").write_text("k,v,x\n2,6,2.5\n3,6,0\n4,1,0.5\n")
    command = (
        "merge",
        "t",
        "b.csv",
        "--evolve-schema",
        "--delete-when",
        "x = 0",
        "--quarantine",
        "q",
    )
    assert lakekey.json(*command, "--dry-run")["bytes_to_rewrite"] > 0
    assert lakekey.json(*command)["changed_columns"] == ["x"]
    assert rows(table) == [(1, 6, 1), (2, 6, 2.5), (4, 5, 4)]
    assert rows(lakekey.folder / "q", "x") == [(0.5,), (4,)]
    feed = lakekey("cat", "t", "--changes-since", version(table), "--format", "jsonl").stdout
    changes = sorted((row["k"], row["_change_type"]) for row in map(json.loads, feed.splitlines()))
    assert changes == [(2, "update_postimage"), (2, "update_preimage"), (3, "delete")]
    lakekey("check", "t")


def test_a_type_changes_only_if_the_values_need_it_and_the_stored_ones_allow_it(lakekey):
    table = lakekey.folder / "t"
    small = pa.array([1], pa.int32())
    append(table, k=small, n=small, big=[2**53 + 1], name=["a"], none=pa.array([None], pa.string()))
    merge(lakekey, "k,n,name,none\n2,3,4,5\n", *KEY, "--evolve-schema")
    assert list(types(table).values()) == [
        pa.int32(),
        pa.int32(),
        pa.int64(),
        pa.string(),
        pa.string(),
    ]
    merge(lakekey, f"k,n\n{2**40},{2**41}\n2,3\n", *KEY, "--evolve-schema")
    assert rows(table, "k, n") == [(1, 1), (2, 3), (2**40, 2**41)]
    pq.write_table(pa.table({"k": [3], "big": [0.5]}), lakekey.folder / "b.parquet")
    refused(lakekey, "merge", "t", "b.parquet", *KEY, "--evolve-schema", status=2)
    (lakekey.folder / "b.csv").write_text("k,n\n3,many\n")
    refused(lakekey, "merge", "t", "b.csv", *KEY, "--evolve-schema", status=2)


def test_a_column_that_has_had_text_keeps_it(lakekey):
    table = start(lakekey, csv="k,v,x\n1,1,\n")
    merge(lakekey, "k,v,x\n2,1,007\n")
    merge(lakekey, "k,v,x\n3,1,8\n", "--evolve-schema")
    assert rows(table, "x") == [("007",), ("8",), (None,)]


def test_the_type_widening_feature_spares_the_rewrite(lakekey):
    table = start(lakekey, "--property", "delta.enableTypeWidening=true", csv="k,v,x\n1,1,10\n")
    merge(lakekey, "k,v,x\n2,1,9.99\n", "--evolve-schema")
    assert actions(table, "remove") == []
    schema = json.loads(actions(table, "metaData")[0]["schemaString"])
    assert schema["fields"][2]["metadata"] == {
        "delta.typeChanges": [{"fromType": "long", "toType": "decimal(38,2)"}]
    }
    assert lakekey("cat", "t").stdout == "k,v,x\n1,1,10.00\n2,1,9.99\n"


def test_history_follows_a_widened_column(lakekey):
    cdc = ("cdc", "t", "drops", *KEY, "--sequence-by", "s", "--scd", "2", "--except", "s")
    drop(lakekey, 1, {"k": 1, "s": 1, "n": 1}, {"k": 1, "s": 5, "n": 5})
    lakekey(*cdc)
    drop(lakekey, 2, {"k": 1, "s": 3, "n": 2.5})
    lakekey(*cdc, "--evolve-schema")
    lakekey("table", "alter", "t", "--add", "note=text")
    drop(lakekey, 3, {"k": 1, "s": 7, "n": 7, "note": "a"})
    lakekey(*cdc)
    assert rows(lakekey.folder / "t") == [
        (1, 1, 1, 3, None),
        (1, 2.5, 3, 5, None),
        (1, 5, 5, 7, None),
        (1, 7, 7, None, "a"),
    ]
    assert "hidden state" in refused(lakekey, "table", "alter", "t", "--drop", "n", status=2)


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_alter_adds_renames_drops_and_retypes_in_one_commit(lakekey, mapping):
    csv = "k,v,at,gone,day\n1,5,9/30/2024,x,a\n2,5,10/1/2024,y,b\n3,5,1/1/2024,z,b\n"
    start(
        lakekey,
        "--property",
        f"delta.columnMapping.mode={mapping}",
        "--partition-by",
        "day",
        csv=csv,
    )
    merge(lakekey, "k,v\n3,6\n", "--delete-when", "v = 6")
    changes = (
        "--rename",
        "k=id,v=version,day=part",
        "--drop",
        "gone",
        "--retype",
        "at=date",
        "--add",
        "n=int",
    )
    before = lakekey("cat", "t").stdout
    assert not lakekey.json("table", "alter", "t", *changes, "--dry-run")["committed"]
    assert lakekey.json("table", "alter", "t", *changes)["version"] == 2
    assert merge(lakekey, "id,version,n\n1,4,1\n2,6,2\n") == {"stale": 1, "updated": 1}
    assert sorted(lakekey("cat", "t").stdout.split()) == [
        "1,5,2024-09-30,a,",
        "2,6,2024-10-01,b,2",
        "id,version,at,part,n",
    ]
    lakekey("table", "restore", "t", "--version", "1")
    assert lakekey("cat", "t").stdout == before


def test_alter_rewrites_nothing_under_column_mapping(lakekey):
    table = start(lakekey)
    mapped = ("--property", "delta.columnMapping.mode=name")
    assert (
        lakekey.json("table", "alter", "t", *mapped, "--rename", "k=v,v=k", "--drop", "x")[
            "bytes_to_rewrite"
        ]
        == 0
    )
    assert actions(table, "add") == []
    lakekey("table", "alter", "t", "--add", "x=text")
    assert lakekey("cat", "t").stdout == "v,k,x\n1,5,\n2,5,\n3,5,\n"
    assert merge(lakekey, "v,k\n1,4\n") == {"stale": 1}


def test_a_dropped_column_does_not_come_back_with_its_name(lakekey):
    table = start(lakekey)
    refused(lakekey, "table", "alter", "t", "--drop", "x", "--add", "x=text", status=2)
    lakekey("table", "alter", "t", "--drop", "x")
    lakekey("table", "alter", "t", "--add", "x=text")
    assert rows(table) == [(k, v, None) for k, v, _ in STORED]


def test_alter_keeps_a_table_of_another_engine_readable_by_it(lakekey):
    table = lakekey.folder / "t"
    values = {"n": pa.array([1, None], pa.int16()), "d": [dt.date(2024, 1, 2)] * 2, "p": [1, 2]}
    write_deltalake(table, pa.table(values), partition_by="p")
    lakekey("table", "alter", "t", "--retype", "n=bigint,d=timestamp")
    assert {add["dataChange"] for add in actions(table, "add")} == {False}
    lakekey("table", "alter", "t", "--retype", "p=text", "--rename", "n=m")
    assert rows(table, "m, d, p") == [
        (1, dt.datetime(2024, 1, 2), "1"),
        (None, dt.datetime(2024, 1, 2), "2"),
    ]


@pytest.mark.parametrize(
    ("change", "status", "reason"),
    [
        (("--retype", "k=int"), 1, "would break what it declares"),
        (("--retype", "x=int"), 2, "does not fit"),
        (("--drop", "k"), 2, "the declared key"),
        (("--drop", "v"), 2, "the declared rule"),
        (("--drop", "c"), 2, "delta.constraints.positive"),
        (("--rename", "c=d"), 2, "delta.constraints.positive"),
        (("--rename", "x=V"), 2, "two columns"),
        (("--add", "X=int"), 2, "two columns"),
        (("--drop", "xx"), 2, "did you mean"),
        (("--add", "y=time"), 2, "Delta lacks"),
        ((), 2, "nothing to alter"),
    ],
)
def test_alter_refuses_what_would_lose_or_break_something(lakekey, change, status, reason):
    load(lakekey, "k,v,x,c\n7,1,a,1\n007,1,b,1\n", "--property", "delta.constraints.positive=c > 0")
    lakekey("key", "add", "t", *KEY, "--latest", "v")
    assert reason in refused(lakekey, "table", "alter", "t", *change, status=status)


def test_a_restore_goes_back_past_the_start_of_column_mapping(lakekey):
    table = start(lakekey)
    merge(lakekey, "k,v,x,unit price\n4,5,d,1\n", "--evolve-schema")
    lakekey("table", "restore", "t", "--version", "0")
    assert rows(table) == STORED
    merge(lakekey, "k,v,x,unit price\n5,5,e,2\n", "--evolve-schema")
    assert rows(table) == [*((*row, None) for row in STORED), (5, 5, "e", 2)]
