"""However events are shuffled, repeated, split and interrupted, cdc leaves a plain model's rows."""

import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import rows
from deltalake import DeltaTable, QueryBuilder

NESTED = pa.struct([("a", pa.int64()), ("inner", pa.struct([("b", pa.string())]))])
SCHEMA = pa.schema(
    {"k": "int64", "s": "int64", "s2": "string", "e": "int64", "op": "string"}
    | {"p": "string", "x": "int64", "n": NESTED}
)


def overlay(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: overlay(old[name], new[name]) for name in new}
    return old if new is None else new


@dataclass(frozen=True)
class Flow:
    scd: int
    stored: bool = False
    sequence: tuple = ("s",)
    deletes: bool = False
    truncates: bool = False
    ignore_nulls: bool = False
    untracked: tuple = ()
    effective: bool = False
    ties: bool = False
    extra: str = ""

    def columns(self):
        return ["k", *(self.sequence if self.stored else ()), "p", "x", "n"]

    def flags(self):
        flags = [f"--scd={self.scd}", "--key=k", f"--sequence-by={','.join(self.sequence)}"]
        flags += [f"--columns={','.join(self.columns())}", *self.extra.split()]
        flags += ["--delete-when=op = 'D'"] * self.deletes
        flags += ["--truncate-when=op = 'T'"] * self.truncates
        flags += ["--ignore-null-updates"] * self.ignore_nulls
        flags += [f"--track-history-except={','.join(self.untracked)}"] * bool(self.untracked)
        return flags + ["--effective-time=e"] * self.effective

    def rank(self, event):
        return tuple(event[name] for name in self.sequence)

    def time(self, event):
        return (event["e"],) if self.effective else self.rank(event)

    def shown(self, moment):
        return moment[0] if len(moment) == 1 else dict(zip(self.sequence, moment, strict=True))

    def events(self, rng, count, keys):
        places = [
            (s, s2) for s in range(-count, count) for s2 in "abc"[: len(self.sequence) * 2 - 1]
        ]
        chosen = rng.choices(places[:6], k=count) if self.ties else rng.sample(places, count)
        events = []
        for s, s2 in chosen:
            inner = rng.choice([None, {"b": None}, {"b": "u"}, {"b": "v"}])
            event = {"k": rng.randrange(keys), "s": s, "s2": s2, "e": s // 8 + rng.randrange(3)}
            event["op"] = "D" if self.deletes and rng.random() < 0.25 else "U"
            event["p"] = rng.choice([None, "east", "east", "a/b"])
            event["x"] = rng.choice([None, 1, 1, 2])
            event["n"] = rng.choice([None, {"a": rng.choice([None, 7]), "inner": inner}])
            events.append(event)
        for event in rng.sample(
            sorted(events, key=self.rank)[: count * 2 // 3], 3 * self.truncates
        ):
            event.update(k=None, op="T")
        return events

    def model(self, arrived):
        """Applies the events one by one in sequence order. The sort keeps arrival among equals."""
        truncates = [self.rank(event) for event in arrived if event["op"] == "T"]
        current, timelines = {}, {}
        for event in sorted(arrived, key=self.rank):
            if event["op"] == "T" or any(self.rank(event) < rank for rank in truncates):
                continue
            k, now = event["k"], self.time(event)
            row = None if event["op"] == "D" else {name: event[name] for name in self.columns()}
            current[k] = overlay(current.get(k), row) if row and self.ignore_nulls else row
            timelines[k] = [each for each in timelines.get(k, []) if each[0] < now]
            timelines[k].append((now, current[k]))
        if self.scd == 1:
            return [row for row in current.values() if row]
        return [row for timeline in timelines.values() for row in self.versions(timeline)]

    def versions(self, timeline):
        tracked = [name for name in self.columns() if name not in self.untracked]
        versions, last = [], None
        for moment, row in timeline:
            if last and row and all(last[name] == row[name] for name in tracked):
                last.update(row)
                continue
            if last:
                last["__END_AT"] = self.shown(moment)
            last = row and row | {"__START_AT": self.shown(moment), "__END_AT": None}
            versions += [last] * bool(last)
        return versions


def bag(found):
    return Counter(repr(sorted(row.items())) for row in found)


def read(table):
    if not DeltaTable.is_deltatable(str(table)):
        return []
    query = QueryBuilder().register("t", DeltaTable(table))
    return pa.table(query.execute("SELECT * FROM t").read_all()).to_pylist()


def write(path, events):
    pq.write_table(pa.Table.from_pylist(events, SCHEMA), path, row_group_size=16)


PAIR = ("s", "s2")
REWRITING = "--deletion-vectors=off"
FLOWS = {
    "stored": Flow(1, stored=True, deletes=True, extra="--partition-by=p"),
    "hidden": Flow(1, sequence=PAIR, deletes=True, extra=f"{REWRITING} --stress-spill"),
    "stored truncates": Flow(1, True, PAIR, deletes=True, truncates=True, extra=REWRITING),
    "hidden truncates": Flow(1, deletes=True, truncates=True),
    "stored ties": Flow(1, stored=True, deletes=True, truncates=True, ties=True),
    "hidden ties": Flow(1, deletes=True, truncates=True, ties=True, extra="--stress-spill"),
    "nulls": Flow(1, stored=True, ignore_nulls=True, extra=f"--partition-by=p {REWRITING}"),
    "nulls truncates": Flow(
        1, False, PAIR, deletes=True, truncates=True, ignore_nulls=True, extra="--stress-spill"
    ),
    "nulls ties": Flow(1, deletes=True, ignore_nulls=True, ties=True),
    "history": Flow(2, deletes=True, extra=f"--partition-by=p {REWRITING}"),
    "history tracked": Flow(2, True, PAIR, untracked=(*PAIR, "n"), extra="--stress-spill"),
    "history copies": Flow(2, deletes=True, extra="--stress-force=row-copies,proof-chain"),
    "history nulls": Flow(2, deletes=True, ignore_nulls=True, untracked=("x",)),
    "history effective": Flow(2, deletes=True, effective=True, untracked=("n",)),
    "history effective nulls": Flow(2, sequence=PAIR, ignore_nulls=True, effective=True),
    "history ties": Flow(2, deletes=True, ties=True, untracked=("n", "p")),
    "history effective ties": Flow(2, ignore_nulls=True, effective=True, ties=True),
}


def kill_at_a_write(lakekey, command, rng):
    """Most of a run is spent starting, so the signal waits for some new file to appear."""
    table = lakekey.folder / "t"
    pattern = rng.choice(["*.parquet", "_lakekey_state/*/_delta_log/*.json", "_delta_log/*.json"])
    before = set(table.glob(pattern))
    with subprocess.Popen([lakekey.binary, *command, "--quiet"], cwd=lakekey.folder) as process:
        while process.poll() is None and set(table.glob(pattern)) <= before:
            time.sleep(0.001)
        process.kill()
    assert process.returncode in (0, -9)


@pytest.mark.parametrize("name", FLOWS)
def test_any_order_of_arrival_gives_the_models_table(lakekey, name):
    flow, rng, table = FLOWS[name], random.Random(name), lakekey.folder / "t"
    events = flow.events(rng, count=150, keys=30)
    events += rng.choices(events, k=50)
    rng.shuffle(events)
    cuts = [0, *sorted(rng.sample(range(1, len(events)), 4)), len(events)]
    (lakekey.folder / "events").mkdir()
    command = ["cdc", "t", "events", *flow.flags()]
    killed = rng.sample(range(5), 2)
    for run in range(5):
        write(lakekey.folder / f"events/{run}.parquet", events[cuts[run] : cuts[run + 1]])
        before, after = (bag(flow.model(events[:cut])) for cut in cuts[run : run + 2])
        if run in killed:
            kill_at_a_write(lakekey, command, rng)
            assert bag(read(table)) in (before, after)
        lakekey(*command)
        assert bag(read(table)) == after, f"run {run}"
        if run == 2 and REWRITING in flow.extra:
            DeltaTable(table).optimize.compact()
            DeltaTable(table).vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
        elif run == 2:
            lakekey("table", "compact", "t")
    assert after
    lakekey("check", "t", "--full")


@pytest.mark.parametrize("flow", [Flow(1), Flow(2, untracked=("n",))], ids=["1", "2"])
def test_runs_that_race_all_land(lakekey, flow):
    """The first of them also race to make the table."""
    events = flow.events(random.Random(1), count=180, keys=20)

    def send(writer):
        for part in range(writer, 12, 3):
            write(lakekey.folder / f"{part}.parquet", events[part::12])
            lakekey("cdc", "t", f"{part}.parquet", *flow.flags())

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(send, range(3)))
    assert bag(read(lakekey.folder / "t")) == bag(flow.model(events))


@pytest.mark.parametrize("limit", ["64MiB", "4GiB"])
def test_a_large_batch_is_replayed_in_partitions(lakekey, limit):
    keys = range(60_000)
    for name, s in (("late", 5), ("early", 1)):
        batch = {"k": keys, "s": [s] * len(keys), "x": [f"{name}{k:0200}" for k in keys]}
        pq.write_table(pa.table(batch), lakekey.folder / f"{name}.parquet")
        flags = ("--key=k", "--sequence-by=s", "--scd=2", f"--memory-limit={limit}")
        assert lakekey.json("cdc", "t", f"{name}.parquet", *flags)["inserted"] == len(keys)
    found = rows(lakekey.folder / "t", 'left(x, 4) AS x, "__START_AT", "__END_AT"')
    assert Counter(found) == {("earl", 1, 5): len(keys), ("late", 5, None): len(keys)}
