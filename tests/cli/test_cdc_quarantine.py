"""`cdc --quarantine` takes each record that cannot be parsed or stored, and applies the rest."""

import json
import re
import shutil
import subprocess
import time
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from changing import RULE, apply, refuses, start
from delta_tables import append, refused, rows
from deltalake import DeltaTable, write_deltalake
from merging import counts

pytestmark = pytest.mark.also_on("iceberg")

ASIDE = "--quarantine=aside"


def write(lakekey, name, lines):
    path = lakekey.folder / name
    path.parent.mkdir(exist_ok=True)
    encoded = [line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines]
    path.write_bytes(b"".join(line + b"\n" for line in encoded))


def cdc(lakekey, *flags, source="in"):
    return counts(lakekey.json("cdc", "t", source, ASIDE, *flags))


def quarantined(lakekey):
    """Sorted tuples of the place, the reason and the bytes."""
    columns = "_lakekey_error, _lakekey_reason, _lakekey_record, _lakekey_bytes"
    found = rows(lakekey.folder / "aside", columns)
    return sorted(
        (error.partition(": ")[0], why, raw or text.encode()) for error, why, text, raw in found
    )


def constrained(lakekey):
    """A table that another engine made."""
    fields = [("k", pa.int64()), ("s", pa.int64()), pa.field("n", pa.int32(), nullable=False)]
    fields.append(pa.field("x", pa.string(), metadata={"__CHAR_VARCHAR_TYPE_STRING": "varchar(3)"}))
    table = DeltaTable.create(lakekey.folder / "t", pa.schema(fields))
    table.alter.add_constraint({"positive": "n >= 0"})
    return lakekey.folder / "t"


def bad_json(random, event):
    """A spoiled event, and its reason."""
    whole = json.dumps(event).encode()
    return random.choice(
        [
            (whole[: random.randrange(1, len(whole))].strip(), "malformed"),
            (b"oops", "malformed"),
            (b"[1, 2]", "malformed"),
            (whole.replace(b'"x": "', b'"x": "\xff'), "malformed"),
            (whole[:-1] + b', "k": 1}', "malformed"),
            (whole[:-1] + b', "deep": ' + b"[" * 300 + b"]" * 300 + b"}", "malformed"),
            (b'{"hello": "world"}', "null_key"),
        ]
    )


def bad_csv(random, event):
    whole = as_csv(event)
    return random.choice([whole + b",1", whole.rpartition(b",")[0], whole + b"\xff"]), "malformed"


def as_csv(event):
    return ",".join("" if value is None else str(value) for value in event.values()).encode()


BAD_VALUES = [
    ({"k": "one"}, "malformed"),
    ({"s": "soon"}, "malformed"),
    ({"n": 2**40}, "malformed"),
    ({"op": "?"}, "malformed"),
    ({"n": None}, "constraint"),
    ({"n": -1}, "constraint"),
    ({"x": "long"}, "constraint"),
]


def kill_once_quarantined(lakekey, command):
    """Between the commits of the quarantine and of the table, as a rule."""
    log = lakekey.folder / "aside" / "_delta_log"
    before = set(log.glob("*.json"))
    with subprocess.Popen(lakekey.command(*command, "--quiet"), cwd=lakekey.folder) as process:
        while process.poll() is None and set(log.glob("*.json")) <= before:
            time.sleep(0.0005)
        process.kill()


@pytest.mark.parametrize("seed", range(4))
def test_the_table_and_the_quarantine_add_up_to_the_input(lakekey, seed):
    random, is_csv, scd = Random(seed), seed % 2 == 1, 1 + seed // 2
    table = constrained(lakekey)
    flags = (*RULE, f"--scd={scd}", "--except=op", "--delete-when=op::VARCHAR::INT = 0")
    command = ("cdc", "t", "in", ASIDE, *flags)
    sequences = random.sample(range(1000), 180)
    good, bad = [], []
    for batch in range(3):
        name, lines = f"in/{batch}.{'csv' if is_csv else 'jsonl'}", [b"k,s,n,x,op"] * is_csv
        for s in sequences[batch::3]:
            event = {"k": random.randrange(8), "s": s, "n": s, "x": "ab", "op": "1"}
            kind, reason = random.random(), None
            if kind < 0.2:
                event["op"] = "0"
            elif kind < 0.4:
                change, reason = random.choice(BAD_VALUES)
                event |= change
            line = as_csv(event) if is_csv else json.dumps(event).encode()
            if kind > 0.8:
                line, reason = (bad_csv if is_csv else bad_json)(random, event)
            lines.append(line)
            if reason:
                bad.append((f"{name}, line {len(lines)}", reason, line))
            else:
                good.append(event)
        write(lakekey, name, lines)
        if batch == 0:
            report = lakekey.json(*command)
            assert (report["source_rows"], report["rejected"]) == (60, len(bad))
        elif batch == 1:
            kill_once_quarantined(lakekey, command)
        else:
            rivals = [
                subprocess.Popen(lakekey.command(*command, "--quiet"), cwd=lakekey.folder)
                for _ in range(2)
            ]
            assert [rival.wait() for rival in rivals] == [0, 0]
    assert cdc(lakekey, *flags) == {}
    assert quarantined(lakekey) == sorted(bad)
    good.sort(key=lambda event: event["s"])
    kept = good if scd == 2 else {event["k"]: event for event in good}.values()
    assert rows(table, "k, s") == sorted(
        (event["k"], event["s"]) for event in kept if event["op"] == "1"
    )


@pytest.mark.parametrize(
    ("events", "status", "flags"),
    [("4,1", 2, ()), ("4,soon,d", 2, ()), ("4,1,d", 2, ("--where=x::INT > 0",))],
)
def test_without_a_quarantine_the_hint_names_it(lakekey, events, status, flags):
    start(lakekey)
    assert "--quarantine" in refuses(lakekey, f"5,1,1 {events}", *flags, status=status)
    assert apply(lakekey, f"5,1,1 {events}", *flags, ASIDE) == {"inserted": 1, "rejected": 1}
    assert quarantined(lakekey) == [("stdin, line 3", "malformed", events.encode())]


def test_the_bad_lines_of_a_file_that_grows_keep_their_numbers(lakekey):
    lines = [b"k,s,x", b'1,1,"a\nb"', b"2", b"3,1,c", b"4", b"5,soon,e", b"6,1,f"]
    for count in (4, 7):
        write(lakekey, "in/1.csv", lines[:count])
        cdc(lakekey, *RULE)
    assert rows(lakekey.folder / "t", "k") == [(1,), (3,), (6,)]
    assert quarantined(lakekey) == [
        (f"in/1.csv, line {n + 2}", "malformed", lines[n]) for n in (2, 4, 5)
    ]


def test_bad_rows_have_no_say_in_a_new_tables_types(lakekey):
    events = [{"k": n, "s": n, "x": n, "y": 1} for n in range(4)]
    events += [
        {"k": "a", "s": "soon", "x": "b", "y": 1, "junk": 1},
        {"k": 5, "s": 5, "x": 1.5, "y": "c"},
    ]
    write(lakekey, "in/1.jsonl", events)
    assert cdc(lakekey, *RULE, "--types=y=integer") == {"inserted": 4, "rejected": 2}
    types = [
        (field.name, field.type.type) for field in DeltaTable(lakekey.folder / "t").schema().fields
    ]
    assert types == [("k", "long"), ("s", "long"), ("x", "long"), ("y", "integer")]


@pytest.mark.parametrize("scd", [1, 2])
def test_only_bad_records_are_taken_once_and_fix_no_types(lakekey, scd):
    flags = (*RULE, f"--scd={scd}", "--partition-by=x")
    for name in "12":
        write(lakekey, f"in/{name}.jsonl", [b"{oops"])
        assert cdc(lakekey, *flags) == {"rejected": 1}
        assert cdc(lakekey, *flags) == {}
    write(lakekey, "in/3.jsonl", [{"s": 1, "k": 7, "x": "a"}])
    assert cdc(lakekey, *flags) == {"inserted": 1}
    write(lakekey, "in/4.jsonl", [b"{oops", {"x": "b"}])
    assert cdc(lakekey) == {"rejected": 2}
    write(lakekey, "in/5.jsonl", [{}])
    assert cdc(lakekey) == {"rejected": 1}
    assert cdc(lakekey) == {}
    assert rows(lakekey.folder / "t", "s, k, x") == [(1, 7, "a")]
    assert len(quarantined(lakekey)) == 5


def test_messages_without_a_key_give_a_new_table_no_columns_or_types(lakekey):
    write(lakekey, "in/1.jsonl", [{"k": None, "s": "a"}])
    assert cdc(lakekey, *RULE) == {"rejected": 1}
    write(lakekey, "in/2.jsonl", [{"hello": "world"}, {"k": 1, "s": 1}])
    assert cdc(lakekey, *RULE) == {"inserted": 1, "rejected": 1}
    assert rows(lakekey.folder / "t") == [(1, 1)]


def test_what_is_wrong_with_the_whole_input_still_stops(lakekey):
    start(lakekey)
    assert "--evolve-schema" in refuses(lakekey, "4,1,d,e 5", ASIDE, header="k,s,x,y", status=2)
    assert "bad JSON" in refuses(lakekey, "4,1,d", ASIDE, "--input-format=jsonl", status=2)
    assert "nope" in refuses(lakekey, "4,1,d", ASIDE, "--where=nope > 1", status=2)
    write(lakekey, "plain.jsonl", [{"k": 4, "s": 1, "x": "d"}])
    assert "no op" in refused(lakekey, "cdc", "t", "plain.jsonl", ASIDE, "--debezium", status=2)
    write(lakekey, "other.jsonl", [{"id": 4}])
    refused(lakekey, "cdc", "t", "other.jsonl", ASIDE, status=2)


def test_an_overlong_line_and_the_elements_of_an_array(lakekey):
    table = start(lakekey)
    long = b'{"k": 4, "s": 1, "x": "' + b"a" * (65 << 20) + b'"}'
    write(lakekey, "in/1.jsonl", [long, {"k": 5, "s": 1, "x": "e"}, {"k": "a", "s": 1}])
    write(
        lakekey, "in/2.jsonl", [b"[", b'{"k": 6, "s": nope},', b'{"k": 7, "s": 1, "x": "g"}', b"]"]
    )
    assert cdc(lakekey) == {"inserted": 2, "rejected": 3}
    assert rows(table, "k")[3:] == [(5,), (7,)]
    found = [(place, len(raw)) for place, _, raw in quarantined(lakekey)]
    assert found == [
        ("in/1.jsonl, line 1", len(long)),
        ("in/1.jsonl, line 3", 18),
        ("in/2.jsonl, line 2", 19),
    ]


def test_debeziums_bad_events_are_kept_as_they_were_written(lakekey):
    fields = [
        {"field": "k", "type": "int32"},
        {"field": "d", "type": "int32", "name": "io.debezium.time.Date"},
    ]
    schema = {"fields": [{"field": "after", "fields": fields}]}

    def event(k, d=1, op="c", described=schema):
        return {
            "schema": described,
            "payload": {"op": op, "after": {"k": k, "d": d}, "source": {"lsn": 1}},
        }

    bad = [
        event(2, op="x"),
        event(3, d=1.5),
        event(2**40),
        event(4, described=[1]),
        event(4, described=[1]),
    ]
    bad += [event(5, d=2**31), {"payload": {"op": "u"}}]
    lines = [
        b"\xc3(",
        *(json.dumps(each).encode() for each in bad),
        json.dumps(event(6)).encode().replace(b"6", b"06"),
    ]
    write(lakekey, "in/1.jsonl", [*lines, event(1), None])
    assert cdc(lakekey, "--debezium", "--key=k") == {"inserted": 1, "rejected": len(lines)}
    expected = [(f"in/1.jsonl, line {n}", "malformed", line) for n, line in enumerate(lines, 1)]
    assert quarantined(lakekey) == expected


@pytest.mark.parametrize("kind", ["parquet", "delta", "feed"])
def test_a_typed_value_that_does_not_fit_is_kept_as_json(lakekey, kind):
    table = constrained(lakekey)
    columns = {"k": [1, 2, 3, 3], "s": [1, 1, 1, 2], "n": [1, -1, 2**40, 3], "x": list("abcd")}
    if kind == "parquet":
        (lakekey.folder / "in").mkdir()
        pq.write_table(pa.table(columns), lakekey.folder / "in" / "a.parquet")
    else:
        append(lakekey.folder / "in", **columns)
    flags = (*RULE, *["--change-feed"] * (kind == "feed"))
    assert cdc(lakekey, *flags) == {"inserted": 2, "rejected": 2}
    assert rows(table, "k, n") == [(1, 1), (3, 3)]
    found = [
        (re.sub(".*parquet", "", place), why, json.loads(raw)["n"])
        for place, why, raw in quarantined(lakekey)
    ]
    assert found == [(", row 2", "constraint", -1), (", row 3", "malformed", 2**40)]


@pytest.mark.parametrize("feed", ["true", "false"])
def test_a_feeds_rejected_rows_cost_no_key_its_row(lakekey, feed):
    table, source = constrained(lakekey), lakekey.folder / "in"
    first = pa.table({"k": [1, 2], "s": [1, 1], "n": [1, 2], "x": ["a", "b"]})
    write_deltalake(source, first, configuration={"delta.enableChangeDataFeed": feed})
    flags = ("--key=k", "--change-feed")
    cdc(lakekey, *flags)
    DeltaTable(source).update({"n": "-1"}, predicate="k = 1")
    append(source, k=[2], s=[1], n=[-2], x=["c"])
    assert cdc(lakekey, *flags)["rejected"] == 2
    assert rows(table, "k, n") == [(1, 1), (2, 2)]
    DeltaTable(source).delete("n < 0")
    cdc(lakekey, *flags)
    assert rows(table, "k, n") == [(2, 2)]
    assert len(quarantined(lakekey)) == 2


@pytest.mark.parametrize("kind", ["--scd=1", "--ignore-null-updates"])
def test_a_delete_applies_whatever_its_other_values(lakekey, kind):
    table = constrained(lakekey)
    flags = (*RULE, kind, "--delete-when=x = 'gone'", ASIDE)
    apply(lakekey, "1,1,1,a", *flags, header="k,s,n,x")
    assert apply(lakekey, "1,2,many,gone 2,1,1,b", *flags, header="k,s,n,x") == {
        "inserted": 1,
        "deleted": 1,
    }
    assert rows(table, "k") == [(2,)]


@pytest.mark.parametrize("partial", [True, False])
def test_a_null_is_bad_only_if_no_earlier_value_fills_it(lakekey, partial):
    table = constrained(lakekey)
    flags = (*RULE, *["--ignore-null-updates"] * partial, ASIDE)
    apply(lakekey, "1,1,1,a", *flags, header="k,s,n,x")
    events, header = ("1,2,,b 2,2,,c", "k,s,n,x") if partial else ("1,2,b 2,2,c", "k,s,x")
    assert apply(lakekey, events, *flags, header=header) == {"updated": 1, "rejected": 1}
    assert rows(table) == [(1, 2, 1, "b")]


def test_an_orphan_is_quarantined(lakekey):
    append(lakekey.folder / "parents", x=["a", "b", "c"])
    start(lakekey)
    lakekey("key", "add", "t", "--references", "x=parents(x)")
    assert apply(lakekey, "4,1,a 5,1,z", ASIDE) == {"inserted": 1, "rejected": 1}
    assert quarantined(lakekey) == [("stdin, line 3", "orphan", b"5,1,z")]


def test_a_snapshot_does_not_delete_a_key_whose_row_was_quarantined(lakekey):
    flags = ("--key=k", "--max-delete=100%", ASIDE)
    apply(lakekey, "1,1,a 2,1,b 3,1,c", *flags, "--snapshot-version=1")
    assert apply(lakekey, "1,2,a 2,b", *flags, "--snapshot-version=2") == {
        "updated": 1,
        "rejected": 1,
    }
    found = apply(lakekey, "1,2,a 2,many,b", *flags, "--snapshot-version=3")
    assert found == {"unchanged": 1, "deleted": 1, "rejected": 1}
    assert rows(lakekey.folder / "t", "k, s") == [(1, 2), (2, 1)]


@pytest.mark.parametrize("is_new", [True, False])
def test_a_killed_runs_rows_are_withdrawn_after_the_folders_move(lakekey, is_new):
    before, after = lakekey.folder / "before", lakekey.folder / "after"
    before.mkdir()

    def run(folder, events):
        lakekey(
            "cdc",
            folder / "t",
            "-",
            "--input-format=csv",
            *RULE,
            f"--quarantine={folder}/aside",
            input=f"k,s\n{events}\n",
        )

    if not is_new:
        run(before, "1,1")
    shutil.copytree(before, lakekey.folder / "earlier")
    run(before, "2,1\nbad")
    # As a kill before the table's commit leaves them.
    max(before.glob("aside/_delta_log/*.json")).unlink()
    shutil.copytree(before / "aside", lakekey.folder / "earlier" / "aside")
    shutil.rmtree(before)
    (lakekey.folder / "earlier").rename(after)
    run(after, "2,1\nbad")
    assert rows(after / "aside", "_lakekey_record") == [("bad",)]
