"""Where cdc takes events from: folders, tables, change feeds and Debezium."""

import base64
import json
import os
import shutil
import subprocess
import time
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from changing import RULE
from delta_tables import append, refused, rows, version
from deltalake import DeltaTable, write_deltalake

FEED = ("cdc", "t", "source", "--change-feed", "--key=k")


def drop(lakekey, name, events):
    """As a file that was finished long ago."""
    (lakekey.folder / "drops").mkdir(exist_ok=True)
    draft = lakekey.folder / "draft"
    draft.write_text("\n".join(["k,s,x", *events.split(), ""]))
    os.utime(draft, (0, 0))
    draft.rename(lakekey.folder / "drops" / name)


def test_each_source_gives_only_what_is_new(lakekey):
    def taken(source):
        return lakekey.json("cdc", "t", source, *RULE)["source_rows"]

    source = lakekey.folder / "source"
    drop(lakekey, "b.csv", "1,5,a 2,5,b")
    append(source, k=[3], s=[5], x=["c"])
    assert (taken("drops"), taken("source")) == (2, 1)
    drop(lakekey, "a.csv", "3,6,z")
    append(source, k=[1, 2], s=[4, 5], x=["old", "first"])
    append(source, k=[2], s=[5], x=["second"])
    DeltaTable(source).optimize.compact()
    assert (taken("drops"), taken("source")) == (1, 3)
    assert (taken("drops"), taken("source"), version(lakekey.folder / "t")) == (0, 0, 3)
    assert rows(lakekey.folder / "t") == [(1, 5, "a"), (2, 5, "second"), (3, 6, "z")]
    DeltaTable(source).delete("k = 1")
    assert "--change-feed" in refused(lakekey, "cdc", "t", "source", status=2)


def test_follow_takes_what_comes_and_stops_cleanly(lakekey):
    table = lakekey.folder / "t"
    (lakekey.folder / "drops").mkdir()
    command = [lakekey.binary, "cdc", "t", "drops", *RULE, "--follow", "--interval=20ms", "--json"]
    with subprocess.Popen(command, cwd=lakekey.folder, stdout=subprocess.PIPE) as process:
        try:
            for step, events in enumerate(["1,5,a 2,5,b", "1,6,z", "2,4,old"]):
                time.sleep(0.1)
                drop(lakekey, f"{step}.csv", events)
                while not (table / f"_delta_log/{step:020}.json").exists():
                    assert process.poll() is None
                    time.sleep(0.01)
        finally:
            process.terminate()
        report = json.load(process.stdout)
    assert (process.returncode, report["source_rows"], report["version"]) == (0, 4, 2)
    assert rows(table) == [(1, 6, "z"), (2, 5, "b")]


def start_source(lakekey, feed="true"):
    data = pa.table({"k": [1, 2, 3, 4], "p": ["a", "a", "b", None], "x": [10, 20, 30, 40]})
    settings = {"delta.enableChangeDataFeed": feed}
    write_deltalake(lakekey.folder / "source", data, partition_by="p", configuration=settings)
    return lakekey.folder / "source"


def changes(found):
    names = ["_commit_version", "_change_type", "k", "p", "x"]
    return sorted(map(repr, pa.table(found).select(names).to_pylist()))


@pytest.mark.parametrize("feed", ["true", "false"])
def test_a_table_that_delta_rs_changes_is_replicated(lakekey, feed):
    source = start_source(lakekey, feed)
    batch = pa.table({"k": [2, 5], "p": ["b", "b"], "x": [21, 50]})
    steps = [
        lambda table: table.update({"x": "11"}, predicate="k = 1"),
        lambda table: table.update({"k": "7"}, predicate="k = 3"),
        lambda table: (
            table.merge(batch, "s.k = t.k", "s", "t")
            .when_matched_update_all()
            .when_not_matched_insert_all()
            .execute()
        ),
        lambda table: table.optimize.compact(),
        lambda table: table.delete("p = 'a'"),
        lambda table: table.delete("k = 5"),
        lambda table: write_deltalake(table, batch, mode="overwrite"),
    ]
    history = ("cdc", "history", *FEED[2:], "--scd=2")
    lakekey(*history)
    states = {0: rows(source, "k, p, x")}
    for step in steps:
        lakekey(*FEED)
        assert rows(lakekey.folder / "t", "k, p, x") == rows(source, "k, p, x")
        step(DeltaTable(source))
        states[version(source)] = rows(source, "k, p, x")
    lakekey(*history)
    found = rows(lakekey.folder / "history", 'k, p, x, "__START_AT", "__END_AT"')
    for at, state in states.items():
        assert [row[:3] for row in found if row[3] <= at < (row[4] or 99)] == state
    if feed == "true":
        lakekey("cat", "source", "--changes-since=1", "--version=6", "-o", "feed.parquet")
        theirs = DeltaTable(source).load_cdf(starting_version=1, ending_version=6).read_all()
        assert changes(pq.read_table(lakekey.folder / "feed.parquet")) == changes(theirs)


@pytest.mark.parametrize("loss", ["vacuumed", "cleaned out", "replaced"])
def test_a_source_that_cannot_be_caught_up_with_says_how_to_start_again(lakekey, loss):
    source = start_source(lakekey)
    lakekey(*FEED)
    if loss == "replaced":
        shutil.rmtree(source)
        start_source(lakekey)
    DeltaTable(source).delete("k = 1")
    DeltaTable(source).delete("k = 3")
    if loss == "vacuumed":
        shutil.rmtree(source / "_change_data")
    elif loss == "cleaned out":
        DeltaTable(source).create_checkpoint()
        for old in (0, 1):
            (source / f"_delta_log/{old:020}.json").unlink()
    error = refused(lakekey, *FEED, status=2)
    assert loss in error
    assert "--adopt" in error
    lakekey(*FEED, "--adopt")
    assert rows(lakekey.folder / "t") == rows(source)


def envelope(op, lsn, row, fields=None, source=None):
    payload = {"before": None, "after": None, "source": source or {"lsn": lsn, "ts_ms": 1}}
    payload |= {"before" if op == "d" else "after": row, "op": op, "ts_ms": 2}
    if fields is None:
        return payload
    sides = [{"type": "struct", "field": side, "fields": fields} for side in ("before", "after")]
    return {"schema": {"type": "struct", "fields": sides}, "payload": payload}


def debezium(lakekey, *messages, flags=(), status=0):
    lines = "".join(json.dumps(message) + "\n" for message in messages)
    return lakekey("cdc", "t", "-", "--debezium", "--key=k", *flags, input=lines, status=status)


def encoded(number):
    return base64.b64encode(number.to_bytes(number.bit_length() // 8 + 1, signed=True)).decode()


def test_debeziums_encodings_are_decoded_by_the_schema(lakekey):
    moment = datetime(1969, 12, 31, 23, 59, 58, 500_000)
    connect, times = "org.apache.kafka.connect.data.", "io.debezium.time."
    money = {"scale": "2", "connect.decimal.precision": "20"}
    cases = [
        ("bytes", f"{connect}Decimal", encoded(-5), Decimal("-0.05")),
        ("bytes", f"{connect}Decimal", encoded(10**19 + 1), Decimal("100000000000000000.01")),
        ("struct", "io.debezium.data.VariableScaleDecimal", {"scale": 1, "value": "AIc="}, 13.5),
        ("int32", f"{times}Date", -1, date(1969, 12, 31)),
        ("int32", f"{connect}Date", 19_791, date(2024, 3, 9)),
        ("int64", f"{times}Timestamp", -1500, moment),
        ("int64", f"{connect}Timestamp", -1500, moment),
        ("int64", f"{times}MicroTimestamp", -1_500_000, moment),
        ("int64", f"{times}NanoTimestamp", -1_500_000_000, moment),
        ("string", f"{times}ZonedTimestamp", "1969-12-31T23:59:58.5Z", moment.replace(tzinfo=UTC)),
        ("int32", f"{times}Time", 3_600_001, "01:00:00.001"),
        ("int64", f"{times}MicroTime", 3_600_000_001, "01:00:00.000001"),
        ("int64", f"{times}MicroTime", -3_020_399_000_000, "-838:59:59"),
        ("bytes", "", "AP8=", b"\x00\xff"),
        ("string", "", "007", "007"),
        ("int16", "", None, None),
    ]
    fields = [{"field": "k", "type": "int32"}]
    fields += [
        {"field": f"c{i}", "type": kind, "name": name, "parameters": money}
        for i, (kind, name, _, _) in enumerate(cases)
    ]
    row = {"k": 1} | {f"c{i}": case[2] for i, case in enumerate(cases)}
    debezium(lakekey, envelope("r", 1, row, fields), {"schema": None, "payload": None})
    assert rows(lakekey.folder / "t") == [(1, *(case[3] for case in cases))]


def test_types_keeps_the_digits_that_a_schema_does_not_foresee(lakekey):
    fields = [
        {"field": "at", "type": "int64", "name": "io.debezium.time.NanoTimestamp"},
        {"field": "n", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
    ]
    row = {"k": 1, "at": 1, "n": {"scale": 25, "value": encoded(10**25 + 1)}}
    event = envelope("c", 1, row, fields)
    assert "does not fit" in debezium(lakekey, event, status=2).stderr
    debezium(lakekey, event, flags=["--types=at=text,n=decimal(38,30)"])
    number = Decimal(f"1.{1:025}")
    assert rows(lakekey.folder / "t") == [(1, "1970-01-01T00:00:00.000000001", number)]


@pytest.mark.parametrize("fields", [None, [{"field": "k", "type": "int32"}]])
def test_debeziums_operations(lakekey, fields):
    def event(op, lsn, k=None, x=None):
        return envelope(op, lsn, k and {"k": k, "x": x}, fields)

    debezium(lakekey, event("r", 9, 1, "a"), event("c", 10, 2, "b"), event("c", 12, 3, "c"))
    debezium(lakekey, event("d", 14, 4), None, event("m", 15))
    debezium(lakekey, None)
    debezium(lakekey, event("t", 11))
    debezium(lakekey, event("u", 100, 2, "z"), event("c", 13, 4, "d"), event("c", 8, 5, "e"))
    assert rows(lakekey.folder / "t") == [(2, "z"), (3, "c")]
    assert "line 2" in debezium(lakekey, event("d", 101, 2), {"k": 1}, status=2).stderr


def test_mysqls_events_are_ordered_by_their_place_in_the_binlog(lakekey):
    places = {"last": (2, 10, 1), "a": (2, 10, 0), "b": (2, 9, 5), "c": (1, 900, 0)}
    for x, (file, pos, row) in places.items():
        source = {"file": f"mysql-bin.{file:06}", "pos": pos, "row": row, "ts_ms": 1}
        debezium(lakekey, envelope("u", None, {"k": 1, "x": x}, source=source))
    assert rows(lakekey.folder / "t") == [(1, "last")]


@pytest.mark.parametrize("runs", [[[0, 1]], [[0], [1]], [[1], [0]]])
def test_a_value_that_postgres_left_out_is_kept(lakekey, runs):
    events = [
        envelope("c", 1, {"k": 1, "qty": 1, "note": "long"}),
        envelope("u", 2, {"k": 1, "qty": 2, "note": "__debezium_unavailable_value"}),
    ]
    for run in runs:
        debezium(lakekey, *(events[i] for i in run))
    assert rows(lakekey.folder / "t") == [(1, 2, "long")]


def test_a_step_that_was_done_is_skipped(lakekey):
    def step(number, events):
        piped = ("-", "--input-format=csv", f"--txn=job:{number}")
        return lakekey.json("cdc", "t", *piped, *RULE, input=f"k,s,x\n{events}")

    assert step(1, "1,1,a\n")["inserted"] == 1
    assert step(2, "")["committed"]
    assert step(2, "1,5,b\n")["skipped"] and step(1, "1,5,b\n")["skipped"]
    assert [row[-1] for row in rows(lakekey.folder / "t")] == ["a"]
    assert "--txn" in refused(lakekey, "cdc", "t", "--purge=k = 1", "--txn=job:3", status=2)
