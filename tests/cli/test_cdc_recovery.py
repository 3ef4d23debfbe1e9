"""What cdc refuses, how a table gets out of trouble, and what a purge leaves."""

import json
import os
import shlex
import shutil
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from changing import DELETES, apply, refuses, start
from delta_tables import actions, append, refused, rows
from deltalake import DeltaTable

STORED = [(1, 5, "a"), (2, 5, "b"), (3, 5, "c")]
every_kind = pytest.mark.parametrize("kind", ["--scd=1", "--except=s", "--scd=2"])


def state_of(table):
    (state,) = table.glob("_lakekey_state/*")
    return state


@every_kind
def test_a_null_key_or_sequence_is_named_or_quarantined(lakekey, kind):
    table = start(lakekey, kind)
    assert "line 3" in refuses(lakekey, "4,1,d ,6,z", status=1)
    error = refuses(lakekey, "4,1,d 2,,z", status=1)
    assert "line 3" in error
    assert "k=2" in error
    found = apply(lakekey, "4,1,d ,6,y 2,,z", "--quarantine=aside")
    assert found == {"inserted": 1, "rejected": 2}
    aside = rows(lakekey.folder / "aside", "k, s, x, _lakekey_reason")
    assert aside == [(2, None, "z", "null_sequence"), (None, 6, "y", "null_key")]
    assert rows(table, "x") == [("a",), ("b",), ("c",), ("d",)]


@pytest.mark.parametrize("damage", ["folder", "file", "cut", "commit", "garbled commit"])
def test_lost_state_is_an_error_until_it_is_put_back(lakekey, damage):
    table = start(lakekey, "--except=s")
    apply(lakekey, "1,6,z")
    state = state_of(table)
    shutil.copytree(state, lakekey.folder / "backup")
    data, commit = min(state.glob("*.parquet")), max(state.glob("_delta_log/0*.json"))
    {
        "folder": lambda: shutil.rmtree(state),
        "file": data.unlink,
        "cut": lambda: data.write_bytes(data.read_bytes()[:-1]),
        "commit": commit.unlink,
        "garbled commit": lambda: commit.write_text("{"),
    }[damage]()
    assert "hidden state of t is lost" in refuses(lakekey, "1,4,old", status=2)
    shutil.copytree(lakekey.folder / "backup", state, dirs_exist_ok=True)
    assert apply(lakekey, "1,5,old") == {"stale": 1}


@pytest.mark.parametrize("change", ["append", "delete"])
def test_another_engines_change_is_refused_until_it_is_undone_as_told(lakekey, change):
    table = start(lakekey, "--deletion-vectors=off")
    apply(lakekey, "4,5,d")
    {
        "append": lambda: append(table, k=[9], s=[1], x=["z"]),
        "delete": lambda: DeltaTable(table).delete("k = 2"),
    }[change]()
    error = refuses(lakekey, "5,5,e", status=2)
    assert "in version 2" in error
    lakekey(*shlex.split(error.partition("with: lakekey ")[2].partition(";")[0]))
    apply(lakekey, "5,5,e")
    assert rows(table) == [*STORED, (4, 5, "d"), (5, 5, "e")]


@every_kind
def test_another_engines_restore_takes_back_the_state_too(lakekey, kind):
    table = start(lakekey, kind, "--deletion-vectors=off")
    apply(lakekey, "1,9, 4,9,d", *DELETES)
    DeltaTable(table).restore(0)
    apply(lakekey, "1,6,y 4,6,y")
    assert rows(table, "x").count(("y",)) == 2
    lakekey("check", "t")


@pytest.mark.parametrize("column", ["k", "s"])
def test_the_state_follows_a_column_that_another_engine_widens(lakekey, column):
    table = start(lakekey, f"--types={column}=integer")
    (metadata,) = actions(table, "metaData")
    metadata["schemaString"] = metadata["schemaString"].replace('"integer"', '"long"')
    (table / f"_delta_log/{1:020}.json").write_text(json.dumps({"metaData": metadata}))
    big = 2**40
    apply(lakekey, "1,6,z " + (f"{big},6,y" if column == "k" else f"9,{big},y"))
    assert apply(lakekey, "1,5,old") == {"stale": 1}
    found = lakekey("cat", "t").stdout.split()
    assert {"1,6,z", f"{big},6,y" if column == "k" else f"9,{big},y"} <= set(found)


@every_kind
def test_a_restore_takes_back_the_rows_the_state_and_the_progress(lakekey, kind):
    table = start(lakekey, kind)
    before = rows(table)
    (lakekey.folder / "bad.csv").write_text("k,s,x\n1,9,\n2,9,z\n")
    lakekey("cdc", "t", "bad.csv", *DELETES)
    after = rows(table)
    lakekey("table", "restore", "t", "--version=0")
    assert rows(table) == before
    lakekey("table", "vacuum", "t", "--apply")
    apply(lakekey, "1,6,y 2,6,y")
    assert rows(table, "x").count(("y",)) == 2
    lakekey("table", "restore", "t", "--version=0")
    lakekey("cdc", "t", "bad.csv", *DELETES)
    assert rows(table) == after


def test_a_vacuum_clears_what_the_state_no_longer_needs(lakekey):
    table = start(lakekey, "--except=s")
    (first,) = state_of(table).glob("*.parquet")
    apply(lakekey, "1,6,x 2,6,y 3,6,", *DELETES)
    lakekey("table", "vacuum", "t", "--apply")
    assert first.exists()
    lakekey("table", "vacuum", "t", "--apply", "--retain-hours=0", "--force")
    assert not first.exists()
    assert apply(lakekey, "1,5,a 3,5,c") == {"stale": 2}


def test_only_events_change_the_rows_until_the_key_is_dropped(lakekey):
    start(lakekey, "--scd=2")
    (lakekey.folder / "more.csv").write_text("k,s,x,__START_AT\n9,1,z,1\n")
    merge = ("merge", "t", "more.csv")
    for command in (merge, ("cat", "more.csv", "-o", "t", "--append")):
        assert "kept by lakekey cdc" in refused(lakekey, *command, status=2)
    for output in (["--in-place"], ["-o", "out.csv"]):
        dedup = ("dedup", "t", "--key=k", "--latest=s", *output)
        assert "versions, not duplicates" in refused(lakekey, *dedup, status=1)
    lakekey("key", "drop", "t")
    assert lakekey.json(*merge, "--key=k")["inserted"] == 1
    (lakekey.folder / "more.csv").write_text("k,s,x,__START_AT\n9,2,y,2\n")
    assert "overwrite its versions" in refused(lakekey, *merge, "--key=k", status=1)


@pytest.mark.parametrize(
    ("begin", "end", "broken"), [(9, None, 1), (1, 6, 1), (2, 2, 1), (3, 2, 1), (1, 5, 0)]
)
def test_check_finds_versions_that_overlap_or_run_backwards(lakekey, begin, end, broken):
    table = start(lakekey, "--scd=2", "--deletion-vectors=off")
    assert lakekey.json("check", "t")["history_key"] == ["k"]
    times = {"__START_AT": [begin], "__END_AT": pa.array([end], pa.int64())}
    append(table, k=[2], s=[1], x=["z"], **times)
    report = lakekey.json("check", "t", status=broken)
    assert report["overlapping_keys"] == len(report["overlap_examples"]) == broken


def holders(table, text):
    """The files outside the table's log that hold the text, as it is or in a Parquet value."""

    def content(path):
        is_parquet = path.suffix == ".parquet"
        return json.dumps(pq.read_table(path).to_pylist(), default=str) if is_parquet else ""

    return {
        path.relative_to(table).parts[0]
        for path in table.rglob("*")
        if path.is_file() and path.parent != table / "_delta_log"
        if text.encode() in path.read_bytes() or text in content(path)
    }


@every_kind
def test_a_purge_and_a_vacuum_leave_a_key_in_no_file(lakekey, kind):
    feed = "--property=delta.enableChangeDataFeed=true"
    table = start(lakekey, kind, feed, events="private-1,1,a private-2,1,b kept,1,c gone,1,d")
    apply(lakekey, "private-1,2,z private-2,2, gone,2,", *DELETES)
    # As a first run that was killed leaves it.
    shutil.copytree(state_of(table), table / "_lakekey_state/0123")
    assert "_lakekey_state" in holders(table, "private")
    lakekey("cdc", "t", "--purge", "k LIKE 'private%'", "--dry-run")
    assert ("private-1",) in rows(table, "k")
    lakekey("cdc", "t", "--purge", "k LIKE 'private%'")
    assert {k for (k,) in rows(table, "k")} <= {"kept", "gone"}
    assert not holders(table, "private") & {"_lakekey", "_lakekey_state"}
    lakekey("table", "vacuum", "t", "--apply", "--retain-hours=0", "--force")
    assert not holders(table, "private")
    apply(lakekey, "kept,0,old gone,1,d private-2,0,back")
    current = lakekey("cat", "t", *["--where=__END_AT IS NULL"] * (kind == "--scd=2")).stdout
    assert {line.split(",")[0] for line in current.split()[1:]} == {"kept", "private-2"}
    assert ",old" not in current


def test_a_purge_by_a_value_takes_the_keys_whole_history(lakekey):
    table = start(lakekey, "--scd=2", "--except=s", events="1,1,a 1,2,b 2,1,c")
    # As a run that begins just after the purge's commit would write it.
    staged = state_of(table) / "part-of-a-rival.parquet"
    staged.touch()
    os.utime(staged, (time.time() + 3600,) * 2)
    assert lakekey.json("cdc", "t", "--purge", "x = 'a'")["deleted"] == 2
    assert staged.exists()
    apply(lakekey, "1,0,z")
    assert rows(table) == [(1, "z", 0, None), (2, "c", 1, None)]
