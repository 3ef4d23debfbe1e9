"""Expired log files go, and every version and job that needs the others still has them."""

import json
import os
import shutil
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import append, load, rows
from deltalake import DeltaTable, write_deltalake
from pipelines import write

EVERY_THIRD = ("--property", "delta.checkpointInterval=3")
NO_RETENTION = ("--property", "delta.logRetentionDuration=interval 0 seconds")


def age(log, days, before=10**9):
    """As if the log files of the versions before that one had been written long ago."""
    for path in log.rglob("0*"):
        if int(path.name[:20]) < before:
            os.utime(path, (time.time() - days * 86400,) * 2)


def commits(table):
    return sorted(int(path.name[:20]) for path in table.glob("_delta_log/" + "?" * 20 + ".json"))


def grow(lakekey, until):
    table = lakekey.folder / "t"
    while (version := commits(table)[-1] + 1) <= until:
        load(lakekey, f"k\n{version}\n", "--append")


def test_the_version_that_was_current_at_the_cutoff_stays(lakekey):
    table = load(lakekey, "k\n0\n", *EVERY_THIRD)
    log = table / "_delta_log"
    grow(lakekey, 8)
    (log / f"{2:020}.crc").write_text("{}")
    (log / f"{1:020}.{2:020}.compacted.json").write_text("")
    (log / f"{1:020}.notes").write_text("not the log's")
    age(log, 29)
    grow(lakekey, 9)
    assert commits(table)[0] == 0

    age(log, 31, before=6)
    grow(lakekey, 12)
    assert commits(table) == list(range(3, 13))
    assert [path.name for path in log.iterdir() if path.name < f"{3:020}"] == [f"{1:020}.notes"]
    assert len(DeltaTable(table, version=3).file_uris()) == 4
    assert rows(table) == [(k,) for k in range(13)]
    assert "cleaned out" in lakekey("cat", "t", "--version", 2, status=2).stderr


def test_clean_up_can_be_turned_off(lakekey):
    off = ("--property", "delta.enableExpiredLogCleanup=false")
    table = load(lakekey, "k\n0\n", *EVERY_THIRD, *off)
    grow(lakekey, 5)
    age(table / "_delta_log", 99)
    grow(lakekey, 6)
    assert commits(table)[0] == 0


def test_protected_history_goes_all_at_once(lakekey):
    table = load(lakekey, "k\n0\n", *EVERY_THIRD)
    first = table / "_delta_log" / f"{0:020}.json"
    lines = [json.loads(line) for line in first.read_text().splitlines()]
    for line in lines:
        if "protocol" in line:
            line["protocol"] |= {"minWriterVersion": 7, "writerFeatures": ["checkpointProtection"]}
        if "metaData" in line:
            line["metaData"]["configuration"]["delta.requireCheckpointProtectionBeforeVersion"] = (
                "5"
            )
    first.write_text("\n".join(map(json.dumps, lines)))
    grow(lakekey, 5)
    age(table / "_delta_log", 99)
    grow(lakekey, 6)
    assert commits(table)[0] == 0
    age(table / "_delta_log", 99)
    grow(lakekey, 9)
    assert commits(table)[0] == 6


def test_a_stream_leaves_a_bounded_log_and_few_files(lakekey):
    write(lakekey, "feed/a.csv", "k\n" + "".join(f"{k}\n" for k in range(80)))
    stream = ("stream", "feed", "-o", "t", "--key", "k", "--ttl", "1h", "--checkpoint", "c")
    assert not lakekey(*stream, "--once", "--batch-rows", 1, "-q", *NO_RETENTION).stderr
    table = lakekey.folder / "t"
    assert len(commits(table)) <= 30
    assert len(DeltaTable(table).file_uris()) <= 33
    write(lakekey, "feed/b.csv", "k\n3\n80\n")
    lakekey(*stream, "--once")
    assert lakekey("cat", "t").stdout.split() == ["k", *map(str, range(81))]


def test_the_commits_that_a_job_needs_stay_until_it_has_run(lakekey):
    write(lakekey, "feed/a.csv", "k,v\n1,x\n")
    stream = ("stream", "feed", "-o", "t", "--key", "k", "--ttl", "1h", "--checkpoint", "c")
    lakekey(*stream, "--once", *EVERY_THIRD)
    write(lakekey, "feed/b.csv", "k,v\n2,x\n3,x\n")
    lakekey(*stream, "--once")
    table = lakekey.folder / "t"
    # Only the commit tells this from a restore, since the job's newest file goes whole.
    lakekey("dedup", "t", "--key", "v", "--ties", "first", "--in-place")

    def pass_time():
        for n in range(6):
            age(table / "_delta_log", 31)
            lakekey("table", "alter", "t", "--add", f"c{commits(table)[-1]}_{n}=text")

    pass_time()
    assert commits(table)[0] == 0
    write(lakekey, "feed/c.csv", "k,v\n4,y\n")
    lakekey(*stream, "--once")
    pass_time()
    assert commits(table)[0] > 6
    assert rows(table, "k") == [(1,), (4,)]


def test_the_hidden_state_keeps_the_version_that_its_table_names(lakekey):
    def apply(n, *flags):
        write(lakekey, "in.csv", f"k,v,n\n1,{n},{n}\n")
        lakekey("cdc", "t", "in.csv", "--key", "k", "--sequence-by", "n", "--scd", 2, *flags)

    apply(0, *NO_RETENTION)
    table = lakekey.folder / "t"
    [state] = table.glob("_lakekey_state/*")
    shutil.copytree(table / "_delta_log", lakekey.folder / "log")
    for n in range(1, 12):
        # As if the run were killed between the state's commit and the table's.
        apply(n)
        shutil.rmtree(table / "_delta_log")
        shutil.copytree(lakekey.folder / "log", table / "_delta_log")
        age(state / "_delta_log", 1)
    assert commits(state)[0] == 0
    for n in range(20, 31):
        apply(n)
    assert commits(state)[0] > 0
    assert rows(table, "v") == [(0,), *((n,) for n in range(20, 31))]


@pytest.mark.also_on("s3")
def test_a_large_checkpoint_writes_only_the_sidecars_that_changed(lakekey):
    table = lakekey.folder / "t"
    v2 = ("--property", "delta.checkpointPolicy=v2", "--property", "delta.checkpointInterval=1")
    load(lakekey, "k\n0\n", *v2)
    # Files that no one need open.
    empty = {"partitionValues": {}, "size": 9**9, "dataChange": True}
    empty["stats"] = '{"numRecords":1,"minValues":{"k":-1},"maxValues":{"k":-1}}'
    adds = [{"add": empty | {"path": f"{n}.parquet", "modificationTime": n}} for n in range(6000)]
    (table / "_delta_log" / f"{1:020}.json").write_text("\n".join(map(json.dumps, adds)))

    def sidecars(version):
        path = table / "_delta_log" / f"{version:020}.checkpoint.parquet"
        return {each["path"] for each in pq.read_table(path)["sidecar"].drop_null().to_pylist()}

    grow(lakekey, 3)
    assert len(sidecars(2)) > 5
    assert len(sidecars(3) - sidecars(2)) == 1
    removes = [
        {"remove": {"path": add["add"]["path"], "deletionTimestamp": 2**42, "dataChange": True}}
        for add in adds
    ]
    assert len(DeltaTable(table).file_uris()) == 6003
    (table / "_delta_log" / f"{4:020}.json").write_text("\n".join(map(json.dumps, removes)))
    grow(lakekey, 6)
    assert len(sidecars(6) - sidecars(5)) == 1
    assert rows(table) == [(0,), (2,), (3,), (5,), (6,)]
    assert lakekey("cat", "t").stdout.split() == ["k", "0", "2", "3", "5", "6"]
    if hasattr(lakekey, "mirror"):
        return

    for path in table.glob("_delta_log/_sidecars/*"):
        os.utime(path, (time.time() - 40 * 86400,) * 2)
    age(table / "_delta_log", 31)
    grow(lakekey, 7)
    kept = {path.name for path in table.glob("_delta_log/_sidecars/*")}
    assert kept == sidecars(6) | sidecars(7)


def test_a_table_of_another_engine_is_cleaned_too(lakekey):
    table = lakekey.folder / "t"
    write_deltalake(table, pa.table({"k": [0]}), configuration={"delta.checkpointInterval": "2"})
    for k in range(1, 4):
        append(table, k=[k])
    age(table / "_delta_log", 31)
    grow(lakekey, 4)
    assert commits(table)[0] > 0
    append(table, k=[5])
    assert rows(table) == [(k,) for k in range(6)]
