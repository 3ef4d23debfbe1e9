"""cdc --adopt: tables that others wrote or changed, lost state, and sources that start again."""

import json
import random
import shutil
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from changing import DELETES, RULE, apply, current, refuses, start
from delta_tables import actions, append, files, refused, rows, version
from deltalake import DeltaTable, write_deltalake

FEED = ("cdc", "t", "source", "--change-feed", "--key=k")
KINDS = ["--scd=1", "--except=s", "--scd=2", "--ignore-null-updates"]
every_kind = pytest.mark.parametrize("kind", KINDS)


def write_history(lakekey, versions, time=None, names=("k", "x")):
    """As Databricks leaves an SCD 2 table."""
    *columns, starts, ends = zip(*versions, strict=True)
    data = dict(zip(names, map(list, columns), strict=True))
    time = time or pa.int64()
    data |= {"__START_AT": pa.array(starts, time), "__END_AT": pa.array(ends, time)}
    write_deltalake(lakekey.folder / "t", pa.table(data))
    return lakekey.folder / "t"


def history_of(events):
    """A plain model of SCD 2, for events (k, s, x) of which those without x are deletes."""
    versions = []
    for k, s, x in sorted(events):
        is_open = versions and versions[-1][0] == k and versions[-1][3] is None
        if is_open:
            versions[-1] = (*versions[-1][:3], s)
        if x is not None:
            versions.append((k, x, s, None))
    return versions


@pytest.mark.parametrize("seed", range(3))
def test_an_adopted_history_takes_later_and_late_events(lakekey, seed):
    chance = random.Random(seed)
    times = chance.sample(range(1, 99), 60)
    events = [(chance.randrange(6), s, chance.choice([f"v{s}"] * 3 + [None])) for s in times]
    table = write_history(lakekey, history_of(events[:30]), pa.int32())
    # A delete that ended no version has left no trace.
    ends = {(k, end) for k, _, _, end in history_of(events[:30])}
    known = [event for event in events[:30] if event[2] or event[:2] in ends]
    for batch in (events[30:36], events[36:], events[30:40]):
        text = " ".join(f"{k},{s},{x or ''}" for k, s, x in batch)
        spill = ["--stress-spill"] * (seed == 0)
        apply(lakekey, text, *RULE, *DELETES, "--except=s", "--adopt", *spill)
        known = sorted({*known, *batch}, key=lambda event: event[:2])
        assert rows(table) == sorted(history_of(known))
    assert lakekey.json("check", "t")["history_key"] == ["k"]


def test_a_table_with_rows_is_refused_until_it_is_adopted_in_one_commit(lakekey):
    table = write_history(lakekey, [(1, "a", 1, 5), (1, "a", 5, None), (2, "b", 2, 4)])
    flags = (*RULE, "--scd=2", "--except=s")
    assert "--adopt" in refuses(lakekey, "1,7,z", *flags, status=2)
    before = files(table)
    planned = apply(lakekey, "1,7,z", *flags, "--adopt", "--dry-run")
    assert files(table) == before and not (table / "_lakekey_state").exists()
    assert apply(lakekey, "1,7,z", *flags, "--adopt") == planned == {"inserted": 1, "updated": 1}
    assert version(table) == 1
    # Equal versions that the other engine kept apart stay so.
    assert rows(table) == [(1, "a", 1, 5), (1, "a", 5, 7), (1, "z", 7, None), (2, "b", 2, 4)]


@pytest.mark.parametrize(
    ("broken", "problem"),
    [
        ((1, "b", 3, None), "overlap"),
        ((1, "b", 1, 2), "overlap"),
        ((2, "b", None, None), "lack a start"),
        ((None, "b", 1, None), "NULL"),
    ],
)
def test_a_history_that_does_not_hold_is_not_adopted(lakekey, broken, problem):
    write_history(lakekey, [(1, "a", 1, None), broken])
    assert problem in refuses(lakekey, "1,7,z", *RULE, "--except=s", "--adopt", status=1)


def test_a_repeated_key_or_another_kind_of_sequence_is_not_adopted(lakekey):
    table = write_history(
        lakekey, [(1, "a", datetime(2024, 1, 1, tzinfo=UTC), None)], pa.timestamp("us")
    )
    flags = (*RULE, "--except=s", "--adopt")
    assert "--sequence-by" in refuses(lakekey, "1,7,z", *flags, status=2)
    apply(lakekey, "1,2024-02-01T00:00:00,z", *flags)
    assert rows(table, "x") == [("a",), ("z",)]
    shutil.rmtree(table)
    append(table, k=[1, 1], x=["a", "b"])
    assert "repeats its key" in refuses(lakekey, "1,7,z", *flags, status=1)
    assert "has rows, but no __START_AT" in refuses(lakekey, "1,7,z", *flags, "--scd=2", status=2)


def test_a_sequence_of_two_columns_and_a_stored_one_are_adopted(lakekey):
    pair = pa.struct([("day", pa.int32()), ("n", pa.int64())])
    table = write_history(lakekey, [(1, "a", 2, 9, (1, 1), None)], pair, ("k", "x", "d", "n"))
    flags = ("--key=k", "--sequence-by=d,n", "--track-history=x", "--adopt")
    apply(lakekey, "1,late,2,3", *flags, header="k,x,d,n")
    found = rows(table, "\"__START_AT\"['day'] AS day, \"__START_AT\"['n'] AS step, x")
    assert found == [(1, 1, "a"), (2, 3, "late"), (2, 9, "a")]


def test_effective_times_are_adopted(lakekey):
    table = write_history(lakekey, [(1, "a", 10, 20), (1, "b", 20, None)])
    lakekey("cdc", "t", *RULE, "--effective-time=e", "--adopt")
    apply(lakekey, "1,1,c,30", "--except=s,e", header="k,s,x,e")
    assert rows(table) == [(1, "a", 10, 20), (1, "b", 20, 30), (1, "c", 30, None)]


@pytest.mark.parametrize("stored", [True, False])
def test_partial_updates_keep_the_adopted_values(lakekey, stored):
    table = lakekey.folder / "t"
    append(table, k=[1, 2], x=["a", "b"], y=["p", None], **{"s": [5, 5]} if stored else {})
    lakekey("cdc", "t", *RULE, "--ignore-null-updates", "--adopt")
    apply(lakekey, "1,6,,q 2,4,old,r", *["--except=s"] * (not stored), header="k,s,x,y")
    assert rows(table, "k, x, y") == [(1, "a", "q"), (2, "b" if stored else "old", "r")]


def test_debezium_keeps_an_adopted_value_that_it_leaves_out(lakekey):
    append(lakekey.folder / "t", k=[1], qty=[1], note=["long"])
    after = {"k": 1, "qty": 2, "note": "__debezium_unavailable_value"}
    event = json.dumps({"op": "u", "after": after, "source": {"lsn": 7}})
    lakekey("cdc", "t", "-", "--debezium", "--key=k", "--adopt", input=event)
    assert rows(lakekey.folder / "t") == [(1, 2, "long")]


def test_snapshots_go_on_from_an_adopted_history(lakekey):
    table = write_history(lakekey, [(1, "a", 3, None), (2, "b", 3, None)])
    early = ("--key=k", "--adopt", "--snapshot-version=2")
    assert "greater" in refuses(lakekey, "1,z", *early, header="k,x", status=2)
    apply(lakekey, "1,z", *early[:2], "--snapshot-version=4", header="k,x")
    assert rows(table) == [(1, "a", 3, 4), (1, "z", 4, None), (2, "b", 3, 4)]


@every_kind
def test_adopt_changes_nothing_when_nothing_is_wrong(lakekey, kind):
    table = start(lakekey, kind)
    (lakekey.folder / "gone.csv").write_text("k,s,x\n2,9,\n")
    command = ("cdc", "t", "gone.csv", *DELETES, "--adopt")
    lakekey(*command)
    before = files(table)
    assert lakekey(*command, "--quiet").stderr == lakekey("cdc", "t", "--adopt", "-q").stderr == ""
    assert files(table) == before
    apply(lakekey, "2,4,old", "--adopt")
    assert current(lakekey) == "1,a 3,c"


@every_kind
def test_another_engines_changes_are_adopted_and_other_keys_keep_their_state(lakekey, kind):
    table = start(lakekey, kind, "--deletion-vectors=off", events="1,5,a 2,5,b 3,5,c 4,5,d")
    apply(lakekey, "3,9, 5,9,", *DELETES)
    DeltaTable(table).update({"x": "'edited'"}, predicate="k = 1")
    DeltaTable(table).delete("k = 2")
    assert "--adopt" in refuses(lakekey, "4,6,e", status=2)
    lakekey("cdc", "t", "--adopt")
    apply(lakekey, "1,4,old 3,8,old 5,8,old 4,6,e")
    assert current(lakekey) == "1,edited 4,e"
    apply(lakekey, "1,6,new 2,6,new")
    assert current(lakekey) == "1,new 2,new 4,e"
    lakekey("check", "t")


@every_kind
@pytest.mark.parametrize("has_events", [True, False])
def test_a_lost_state_is_rebuilt_and_no_file_is_applied_again(lakekey, kind, has_events):
    drops = lakekey.folder / "drops"
    drops.mkdir()
    (drops / "1.csv").write_text("k,s,x\n1,5,a\n2,5,b\n")
    lakekey("cdc", "t", "drops", *RULE, kind)
    shutil.rmtree(lakekey.folder / "t/_lakekey_state")
    (drops / "2.csv").write_text("k,s,x\n1,10,z\n") if has_events else None
    assert "--adopt" in refused(lakekey, "cdc", "t", "drops", status=2)
    assert lakekey.json("cdc", "t", "drops", "--adopt")["source_rows"] == has_events
    apply(lakekey, "1,10,z 2,10,y")
    apply(lakekey, "1,9,old 2,9,old")
    assert current(lakekey) == "1,z 2,y"
    lakekey("table", "vacuum", "t", "--apply", "--retain-hours=0", "--force")
    lakekey("check", "t")


def alter_schema(table, change):
    """Commits another engine's change to the columns."""
    lines = (table / f"_delta_log/{0:020}.json").read_text().splitlines()
    (metadata,) = [action["metaData"] for action in map(json.loads, lines) if "metaData" in action]
    schema = json.loads(metadata["schemaString"])
    change(schema["fields"], metadata["configuration"])
    metadata["schemaString"] = json.dumps(schema)
    commit = table / f"_delta_log/{version(table) + 1:020}.json"
    commit.write_text(json.dumps({"metaData": metadata}))


def test_a_state_that_cannot_follow_a_dropped_column_is_rebuilt(lakekey):
    table = lakekey.folder / "t"
    apply(lakekey, "1,5,a,p", *RULE, "--scd=2", header="k,s,x,y")
    alter_schema(table, lambda fields, _: fields.pop(3))
    assert "--adopt" in refuses(lakekey, "1,6,b", status=2)
    apply(lakekey, "1,6,b", "--adopt")
    assert rows(table) == [(1, 5, "a", 5, 6), (1, 6, "b", 6, None)]


@every_kind
def test_a_shallow_clone_goes_on_with_a_copy_of_the_state(lakekey, kind):
    table = start(lakekey, kind, "--deletion-vectors=off")
    apply(lakekey, "3,9,", *DELETES)
    origin = table.rename(lakekey.folder / "origin")
    first = map(json.loads, (origin / f"_delta_log/{0:020}.json").read_text().splitlines())
    commit = [action for action in first if {"protocol", "metaData"} & set(action)]
    commit.append(
        {"commitInfo": {"operation": "CLONE", "operationParameters": {"sourceVersion": 1}}}
    )
    for add in actions(origin, "add"):
        commit.append({"add": add | {"path": (origin / add["path"]).as_uri()}})
    (table / "_delta_log").mkdir(parents=True)
    (table / f"_delta_log/{0:020}.json").write_text("\n".join(map(json.dumps, commit)))
    before = files(origin)
    apply(lakekey, "1,6,z")
    assert files(origin) == before
    shutil.rmtree(origin / "_lakekey_state")
    apply(lakekey, "2,4,old 3,8,old")
    assert current(lakekey) == "1,z 2,b"


def follow(lakekey, kind, *flags):
    lakekey(*FEED, *kind, *flags)
    expected = " ".join(f"{k},{x or ''}" for k, x in rows(lakekey.folder / "source", "k, x"))
    assert current(lakekey) == expected


@pytest.mark.parametrize("order", [[], ["--sequence-by=s"]], ids=["commits", "column"])
@every_kind
def test_a_replaced_source_is_resynchronised_and_then_followed(lakekey, kind, order):
    source, table, kind = lakekey.folder / "source", lakekey.folder / "t", [kind, *order]
    append(source, k=[1, 2, 3, 4, 5], s=[50] * 5, x=list("abcde"))
    follow(lakekey, kind)
    DeltaTable(source).delete("k = 5")
    DeltaTable(source).update({"x": "'f'", "s": "60"}, predicate="k = 1")
    follow(lakekey, kind)
    old = rows(table)
    shutil.rmtree(source)
    append(source, k=[1, 2, 3, 6], s=[1] * 4, x=["g", "b", None, "h"])
    assert "--adopt" in refused(lakekey, *FEED, *kind, status=2)
    assert "--max-delete 1" in refused(lakekey, *FEED, *kind, "--adopt", "--max-delete=0", status=1)
    before = files(table)
    planned = lakekey.json(*FEED, *kind, "--adopt", "--dry-run")
    assert files(table) == before and planned["updated"] > 0
    follow(lakekey, kind, "--adopt")
    assert not lakekey.json(*FEED, *kind, "--adopt")["committed"]
    append(source, k=[4, 5], s=[2, 2], x=["i", "j"])
    follow(lakekey, kind)
    DeltaTable(source).update({"x": "'k'", "s": "3"}, predicate="k <= 2")
    DeltaTable(source).delete("k = 3")
    follow(lakekey, kind, "--adopt")
    lakekey("check", "t")
    if "--scd=2" in kind:
        latest = max(row[3] for row in old)
        assert [row[:4] for row in rows(table) if row[3] <= latest and row[0] != 6] == [
            row[:4] for row in old
        ]
        assert [x for k, _, x in rows(table, 'k, "__START_AT", x') if k == 1] == list("afgk")


def test_a_column_that_was_dropped_and_added_again_loses_its_values(lakekey):
    (lakekey.folder / "in.csv").write_text("k,x\n1,a\n")
    lakekey("cat", "in.csv", "-o", "source", "--property=delta.columnMapping.mode=name")
    lakekey(*FEED, "--scd=2")

    def replace(fields, properties):
        fields[1]["metadata"] = {
            "delta.columnMapping.id": 3,
            "delta.columnMapping.physicalName": "c",
        }
        properties["delta.columnMapping.maxColumnId"] = "3"

    alter_schema(lakekey.folder / "source", replace)
    assert "--adopt" in refused(lakekey, *FEED, status=2)
    lakekey(*FEED, "--adopt")
    assert sorted(lakekey("cat", "t").stdout.split()[1:]) == ["1,,1,", "1,a,0,1"]


def test_a_replica_that_another_engine_kept_goes_on_under_the_sources_versions(lakekey):
    source = lakekey.folder / "source"
    append(source, k=[1], x=["a"])
    append(source, k=[2], x=["b"])
    table = write_history(lakekey, [(1, "a", 0, None), (2, "b", 1, None)])
    assert lakekey.json(*FEED, "--adopt")["updated"] == 0
    DeltaTable(source).delete("k = 1")
    lakekey(*FEED)
    assert rows(table) == [(1, "a", 0, 2), (2, "b", 1, None)]


@pytest.mark.parametrize("kind", ["--scd=1", "--scd=2"])
def test_a_replica_that_was_changed_or_given_another_source_follows_its_source(lakekey, kind):
    source = lakekey.folder / "source"
    append(source, k=[1, 2], x=["a", "b"])
    follow(lakekey, [kind], "--deletion-vectors=off")
    DeltaTable(lakekey.folder / "t").update({"x": "'edited'"}, predicate="k = 1")
    follow(lakekey, [kind], "--adopt")
    append(lakekey.folder / "other", k=[1, 3], x=["c", "d"])
    lakekey("cdc", "t", "other", "--change-feed", "--adopt")
    assert current(lakekey) == "1,c 3,d"


def test_a_resynchronisation_asks_before_it_deletes_what_other_sources_may_have_written(lakekey):
    source = lakekey.folder / "source"
    for name, keys in (("source", [1, 2, 3]), ("other", [9])):
        append(lakekey.folder / name, k=keys, s=[5] * len(keys), x=["a"] * len(keys))
        lakekey("cdc", "t", name, "--change-feed", *RULE, "--adopt")
    shutil.rmtree(source)
    append(source, k=[1, 2], s=[1, 1], x=["b", "b"])
    assert "other sources" in refused(lakekey, *FEED, "--adopt", status=2)
    assert lakekey.json(*FEED, "--adopt", "--max-delete=0", "--dry-run")["deleted"] == 0
    lakekey(*FEED, "--adopt", "--where=k < 9")
    assert current(lakekey) == "1,b 2,b 9,a"


def test_a_table_of_events_that_was_put_back_from_a_backup_takes_the_table_back(lakekey):
    source = lakekey.folder / "source"
    append(source, k=[1, 1, 2], s=[1, 2, 2], x=["a", "b", "c"])
    shutil.copytree(source, lakekey.folder / "backup")
    append(source, k=[1, 3], s=[5, 5], x=["d", "e"])
    command = ("cdc", "t", "source", *RULE, "--scd=2", "--except=s")
    lakekey(*command)
    shutil.rmtree(source)
    (lakekey.folder / "backup").rename(source)
    lakekey(*command, "--adopt")
    assert rows(lakekey.folder / "t", 'k, "__START_AT", "__END_AT", x') == [
        *[(1, 1, 2, "a"), (1, 2, 5, "b"), (1, 5, 6, "d"), (1, 6, None, "b")],
        *[(2, 2, None, "c"), (3, 5, 6, "e")],
    ]


def test_a_key_that_another_engine_repeats_is_adopted_once_that_is_fixed_as_told(lakekey):
    table = start(lakekey, "--deletion-vectors=off")
    append(table, k=[1, 9], s=[1, 1], x=["extra", "z"])
    assert "engine that added them" in refused(lakekey, "cdc", "t", "--adopt", status=1)
    DeltaTable(table).delete("x = 'extra'")
    lakekey("cdc", "t", "--adopt")
    assert apply(lakekey, "9,0,old") == {"stale": 1}


@pytest.mark.parametrize("flags", [[], ["--effective-time=e"], ["--ignore-null-updates"]])
@pytest.mark.parametrize("order", ["s", "t", "d", "s,t"])
def test_versions_follow_the_old_ones_whatever_the_sequence_is(lakekey, order, flags):
    source = lakekey.folder / "source"
    command = (*FEED, "--scd=2", f"--sequence-by={order}", *flags, "--adopt")
    for day, keys in ((9, [1, 2]), (1, [1]), (2, [1, 2])):
        shutil.rmtree(source, ignore_errors=True)
        moment = datetime(2024, 1, day, tzinfo=UTC)
        values = {"s": day, "t": moment.isoformat(), "d": moment, "e": 10, "x": f"v{day}"}
        append(source, k=keys, **{name: [value] * len(keys) for name, value in values.items()})
        lakekey(*command)
        assert current(lakekey) == " ".join(f"{k},v{day}" for k in keys)
    lakekey("check", "t")
