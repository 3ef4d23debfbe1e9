"""Compaction keeps the winners of ties and the ranges of clustered files. Settings for files."""

import json
import random
import shutil

import pipelines
import pyarrow.parquet as pq
import pytest
from delta_tables import actions, load, rows
from deltalake import DeltaTable
from pipelines import write


def live_files(table):
    return len(DeltaTable(table).file_uris())


def winners(lakekey, table):
    return [
        sorted(lakekey("dedup", table, "--key", "k", "--ties", ties, "-o", "-").stdout.split())
        for ties in ("first", "last")
    ]


@pytest.mark.parametrize("layout", [(), ("--partition-by", "p")])
@pytest.mark.parametrize("seed", range(2))
def test_no_compaction_changes_the_winner_of_a_tie(lakekey, layout, seed):
    chance, serial = random.Random(seed), iter(range(10**6))

    def on_both(*command):
        for name in ("t", "plain"):
            lakekey(*(name if word is None else word for word in command))

    for step in range(14):
        # Some files are too large to be joined, and stand between those that are.
        count = 900 if step % 5 == 2 else 6
        lines = [
            f"{chance.randrange(12 if count < 99 else 999)},{chance.choice('abc')},{next(serial)}\n"
            for _ in range(count)
        ]
        write(lakekey, "in.csv", "k,p,n\n" + "".join(lines))
        on_both("cat", "in.csv", "-o", None, "--append", "--deletion-vectors", "on", *layout)
        if step % 4 == 3:
            where = ("--where", f"n % 7 = {step % 7}")
            on_both("dedup", None, "--key", "k", "--latest", "n", *where, "--in-place")
            lakekey("table", "compact", "t", "--target-size", "5KB")
            assert winners(lakekey, "t") == winners(lakekey, "plain")
    lakekey("table", "compact", "t")
    assert live_files(lakekey.folder / "t") == (3 if layout else 1)
    assert winners(lakekey, "t") == winners(lakekey, "plain")


@pytest.mark.also_on("iceberg")
@pytest.mark.parametrize("layout", [(), ("--partition-by", "p")])
@pytest.mark.parametrize("compacts", [False, True])
def test_rows_keep_their_order_when_their_file_is_rewritten(lakekey, layout, compacts):
    def add(*numbers):
        lines = "".join(f"{n // 2},{'ab'[n // 4 % 2]},{n}\n" for n in numbers)
        load(lakekey, "k,p,n\n" + lines, "--append", "--deletion-vectors", "off", *layout)

    def remove_beside(*numbers):
        where = ("--where", f"k IN ({', '.join(str(n // 2) for n in numbers)})")
        lakekey("dedup", "t", "--key", "k", "--latest", "n", *where, "--in-place")

    def order():
        return [float(line.split(",")[2]) for line in lakekey("cat", "t").stdout.split()[1:]]

    for first in (0, 4, 8):
        add(*range(first, first + 4))
    if compacts:
        lakekey("table", "compact", "t")
    add(12, 13)
    remove_beside(1)
    assert order() == list(range(1, 14))
    remove_beside(3, 7)
    expected = [1, 3, 4, 5, *range(7, 14)]
    assert order() == expected
    write(lakekey, "wide.csv", "k,p,n\n9,a,14.5\n")
    lakekey("dedup", "t", "--key", "k", "--latest", "n", "--in-place")
    lakekey("merge", "t", "wide.csv", "--key", "k", "--evolve-schema")
    assert order() == [*range(1, 14, 2), 14.5]


def test_a_compacted_table_is_read_in_input_order(lakekey):
    for n, p in enumerate("abcabcba"):
        lines = "".join(f"{(n + i) // 3},{p},{n * 3 + i}\n" for i in range(3))
        load(
            lakekey,
            "k,p,n\n" + lines,
            "--append",
            "--partition-by",
            "p",
            "--deletion-vectors",
            "on",
        )
    lakekey("dedup", "t", "--key", "k", "--latest", "n", "--where", "n IN (9, 10)", "--in-place")

    def readings(checkpoint):
        stream = ("stream", "t", "-o", "-", "--key", "k", "--ttl", "1h", "--once")
        return [
            lakekey("cat", "t").stdout,
            lakekey("cat", "t", "--where", "n % 4 = 1").stdout,
            lakekey(*stream, "--checkpoint", checkpoint).stdout,
            lakekey(*stream, "--checkpoint", checkpoint + "4", "--batch-rows", 4).stdout,
        ]

    before = readings("before")
    lakekey("table", "compact", "t")
    assert live_files(lakekey.folder / "t") == 3
    assert readings("after") == before


def test_a_replica_keeps_its_winner_when_the_source_is_compacted(lakekey):
    for n, p in enumerate("abab"):
        key = 1 if n in (1, 2) else 10 + n
        load(lakekey, f"k,p,n\n{key},{p},{n}\n", "--append", "--partition-by", "p")
    follow = ("cdc", "replica", "t", "--change-feed", "--key", "k")
    lakekey(*follow)
    lakekey("table", "compact", "t")
    load(lakekey, "k,p,n\n5,a,9\n", "--append")
    lakekey(*follow)
    lakekey("cdc", "fresh", *follow[2:])
    lakekey("cdc", "spans", *follow[2:], "--scd", 2)
    for name in ("replica", "fresh", "spans"):
        assert rows(lakekey.folder / name, "k, n") == [(1, 2), (5, 9), (10, 0), (13, 3)]


def test_cdc_compacts_by_default(lakekey):
    for n in range(34):
        write(lakekey, "in.csv", f"k,n\n{n},{n}\n")
        done = lakekey("cdc", "t", "in.csv", "--key", "k", "--sequence-by", "n", "--scd", 2, "-q")
        assert n == 0 or not done.stderr
    assert live_files(lakekey.folder / "t") == 3
    assert rows(lakekey.folder / "t", "k") == [(n,) for n in range(34)]


def test_run_compacts_by_default(lakekey):
    inserts = "".join(f"INSERT INTO t VALUES ({n});" for n in range(33))
    pipelines.run(lakekey, f"CREATE TABLE t (k INT); {inserts}")
    assert live_files(lakekey.folder / "lake/t") == 2
    assert lakekey("cat", "lake/t").stdout.split() == ["k", *map(str, range(33))]


def test_clustered_files_are_joined_only_with_their_neighbours(lakekey):
    table = load(lakekey, "k\n-1\n")
    adds = []
    for first in (30, 0, 50, 20, 10, 40):
        count = 5000 if first == 20 else 10
        load(lakekey, "k\n" + "".join(f"{first * 1000 + i}\n" for i in range(count)), "--append")
        adds += actions(table, "add")
    marks = {"clusteringProvider": "liquid", "tags": {"ZCUBE_ID": "z"}, "dataChange": False}
    features = ["clustering", "domainMetadata"]
    domain = {"domain": "delta.clustering", "configuration": '{"clusteringColumns":[["k"]]}'}
    commit = [
        {"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": features}},
        {"domainMetadata": domain | {"removed": False}},
        *({"add": add | marks} for add in adds),
    ]
    (table / "_delta_log" / f"{7:020}.json").write_text("\n".join(map(json.dumps, commit)))
    load(lakekey, "k\n99999\n", "--append")
    before = rows(table)
    lakekey("table", "compact", "t", "--target-size", "20KB")
    ranges = sorted(
        (stats["minValues"]["k"], stats["maxValues"]["k"], add.get("clusteringProvider"))
        for add in actions(table, "add")
        for stats in [json.loads(add["stats"])]
    )
    assert ranges == [(-1, 99999, None), (0, 10009, "liquid"), (30000, 50009, "liquid")]
    assert rows(table) == before


@pytest.mark.parametrize(
    ("codec", "stored"),
    [("ZSTD", "ZSTD"), ("gzip", "GZIP"), ("none", "UNCOMPRESSED"), ("lz4_raw", "LZ4")],
)
def test_data_changes_and_checkpoints_have_the_tables_codec(lakekey, codec, stored):
    settings = {
        "delta.parquet.compression.codec": codec,
        "delta.checkpointInterval": 1,
        "delta.enableChangeDataFeed": "true",
    }
    flags = [word for item in settings.items() for word in ("--property", "{}={}".format(*item))]
    table = load(lakekey, "k,v,x\n1,a,nan\n2,b,1.5\n", *flags, "--types", "x=double")
    assert "x" not in json.loads(actions(table, "add")[0]["stats"])["maxValues"]
    write(lakekey, "in.csv", "k,v\n1,c\n")
    lakekey("merge", "t", "in.csv", "--key", "k")
    assert rows(table, "k, v") == [(1, "c"), (2, "b")]
    files = list(table.rglob("*.parquet"))
    assert len(files) >= 5
    assert {pq.read_metadata(file).row_group(0).column(0).compression for file in files} == {stored}
    # What a killed first run leaves is no obstacle, whatever its codec.
    shutil.rmtree(table / "_delta_log")
    load(lakekey, "k\n1\n")


def test_statistics_are_those_that_the_table_asks_for(lakekey):
    write(lakekey, "in.jsonl", '{"k": 1, "s": {"shown": "abcdef", "secret": "x"}}\n')
    lakekey(
        *("cat", "in.jsonl", "-o", "t", "--property", "delta.dataSkippingStatsColumns=s.shown"),
        *("--property", "delta.dataSkippingStringPrefixLength=3"),
    )
    stats = json.loads(actions(lakekey.folder / "t", "add")[0]["stats"])
    assert stats["minValues"] == {"s": {"shown": "abc"}}
    assert stats["maxValues"] == {"s": {"shown": "abc\U0010ffff"}}
