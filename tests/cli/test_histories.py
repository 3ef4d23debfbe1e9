"""Seeded histories of lakekey's and delta-rs's commits, beside a list of what the table holds."""

import json
import random
import shutil
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import cached, rows, version
from deltalake import DeltaTable, write_deltalake
from merging import counts, either_way

#: The key's columns, and the key that each number stands for.
KEYS = {
    "integer": ({"a": pa.int64()}, lambda n: (n * 7919 - 100_000,)),
    "string": ({"a": pa.string()}, lambda n: ("é" * (n % 90) + str(n),)),
    "composite": ({"b": pa.string(), "a": pa.int32()}, lambda n: ("x" * (n % 3), n // 3)),
}


class History:
    """A row is its key's values, then `v` (the order), `id` (unique, which breaks ties) and `p`."""

    def __init__(self, lakekey, seed, key, vectors, partitioned, keys=60, forced=None):
        self.forced = ["--stress-force", forced] if forced else []
        self.lakekey, self.table = lakekey, lakekey.folder / "t"
        self.rng = random.Random(seed)
        columns, self.key_of = KEYS[key]
        self.schema = pa.schema(columns | {"v": pa.int64(), "id": pa.int64(), "p": pa.string()})
        self.rule = ("--key", ",".join(columns), "--latest", "v,id")
        self.vectors, self.partition_by = vectors, ["p"] if partitioned else None
        self.keys, self.ids, self.clock = keys, 0, 0
        self.create()

    def new_rows(self, numbers):
        self.clock += 1
        made = []
        for number in numbers:
            self.ids += 1
            v = self.clock + self.rng.randrange(-9, 3)
            made.append((*self.key_of(number), v, self.ids, self.rng.choice(["a b", "c", None])))
        return made

    def some_rows(self):
        return self.new_rows(self.rng.choices(range(self.keys), k=self.rng.randint(1, 12)))

    def many_rows(self):
        return self.new_rows(self.rng.sample(range(self.keys), self.keys // 2))

    def arrow(self, batch):
        return pa.table(list(map(list, zip(*batch, strict=True))), self.schema)

    def winners(self, batch):
        return {row[:-3]: row for row in sorted(batch, key=lambda row: row[-3:-1])}

    def repeats(self):
        return len(self.rows) - len({row[:-3] for row in self.rows})

    def create(self):
        """The old table's cache is left where it is."""
        shutil.rmtree(self.table / "_delta_log", ignore_errors=True)
        self.rows = self.many_rows()
        vectors = {"delta.enableDeletionVectors": "true"} if self.vectors else None
        data = self.arrow(self.rows)
        write_deltalake(self.table, data, partition_by=self.partition_by, configuration=vectors)
        self.lakekey("key", "add", "t", *self.rule)
        self.past = {1: self.rows}

    def merge(self):
        batch = self.some_rows()
        mode = self.rng.choice(["plain"] * 4 + ["insert", "delete", "missing", "partial"])
        flags = {
            "insert": ["--insert-only"],
            "delete": ["--delete-when", "id % 2 = 0"],
            "missing": ["--delete-missing", "--max-delete", "100%"],
            "partial": ["--except", "p"],
        }.get(mode, [])
        flags += self.rng.choice(
            [[], [], [], ["--threads=1"], ["--stress-spill"], ["--stress-collide"]]
        )
        flags += self.forced
        if mode == "missing":
            batch += [row for row in self.rows if self.rng.random() < 0.9] + self.many_rows()
        pq.write_table(self.arrow(batch), self.lakekey.folder / "b.parquet")
        if self.repeats():
            self.lakekey("merge", "t", "b.parquet", *flags, status=1)
            return self.dedup()

        stored, winners = self.winners(self.rows), self.winners(batch)
        expected = Counter(duplicates=len(batch) - len(winners))
        for key, row in winners.items():
            old = stored.get(key)
            if old and mode != "insert" and row[-3:-1] < old[-3:-1]:
                expected["stale"] += 1
            elif mode == "delete" and row[-2] % 2 == 0:
                expected["deleted" if stored.pop(key, None) else "unchanged"] += 1
            elif old and (mode == "insert" or row == old):
                expected["unchanged"] += 1
            else:
                expected["updated" if old else "inserted"] += 1
                stored[key] = (*row[:-1], old and old[-1]) if mode == "partial" else row
        for key in stored.keys() - winners.keys() if mode == "missing" else ():
            expected["deleted"] += 1
            del stored[key]
        assert counts(self.lakekey.json("merge", "t", "b.parquet", *flags)) == +expected
        self.rows = list(stored.values())
        return None

    def dedup(self):
        assert self.lakekey.json("dedup", "t", "--in-place")["removed"] == self.repeats()
        self.rows = list(self.winners(self.rows).values())

    def check(self):
        found = self.lakekey.json("check", "t", *self.forced, status=1 if self.repeats() else 0)
        assert (found["rows"], found["surplus_rows"]) == (len(self.rows), self.repeats())

    def compact(self):
        self.lakekey("table", "compact", "t")

    def vacuum(self):
        self.lakekey("table", "vacuum", "t", "--apply")

    def restore(self):
        target = self.rng.choice(list(self.past))
        self.lakekey("table", "restore", "t", "--version", target, "--force")
        self.rows = self.past[target]

    def they_append(self):
        batch = self.some_rows()[:2]
        write_deltalake(self.table, self.arrow(batch), mode="append")
        self.rows = self.rows + batch

    def they_delete(self):
        rest = self.rng.randrange(5)
        DeltaTable(self.table).delete(f"id % 5 = {rest}")
        self.rows = [row for row in self.rows if row[-2] % 5 != rest]

    def they_overwrite(self):
        self.rows = self.many_rows()
        write_deltalake(self.table, self.arrow(self.rows), mode="overwrite")

    def they_compact(self):
        DeltaTable(self.table).optimize.compact()

    def they_restore(self):
        if earlier := list(self.past)[:-1]:
            target = self.rng.choice(earlier)
            DeltaTable(self.table).restore(target)
            self.rows = self.past[target]

    def damage(self):
        for path in cached(self.table):
            data = bytearray(path.read_bytes())
            how = self.rng.choice(["spare", "delete", "truncate", "flip"]) if data else "spare"
            if how == "delete":
                path.unlink()
            elif how == "truncate":
                path.write_bytes(data[: self.rng.randrange(len(data))])
            elif how == "flip":
                data[self.rng.randrange(len(data))] ^= 1 << self.rng.randrange(8)
                path.write_bytes(data)

    def play(self, merges):
        """Every other step comes once or more, in a random order."""
        steps = [self.merge] * merges + [self.they_append, self.damage, self.check] * 4
        steps += [self.restore, self.they_restore, self.they_delete, self.compact] * 2
        steps += [self.dedup, self.vacuum, self.they_overwrite, self.they_compact, self.create]
        self.rng.shuffle(steps)
        for step in [*steps, self.check]:
            print(step.__name__)
            step()
            self.past[version(self.table)] = self.rows
            if self.keys < 1000 or step == self.check:
                assert Counter(rows(self.table)) == Counter(self.rows)


@pytest.mark.parametrize(
    ("seed", "key", "vectors", "partitioned"),
    [
        (1, "integer", True, False),
        (2, "string", True, True),
        (3, "composite", True, False),
        (4, "integer", False, True),
        (5, "composite", False, False),
    ],
)
def test_a_small_table(lakekey, seed, key, vectors, partitioned):
    History(lakekey, seed, key, vectors, partitioned).play(merges=25)


@pytest.mark.parametrize("path", ["proof-chain,index-runs,prove-added", "proof-chain,index-scan"])
def test_a_history_on_forced_paths(lakekey, path):
    History(lakekey, 8, "composite", True, partitioned=True, forced=path).play(merges=15)


@pytest.mark.also_on("s3", "azure")
def test_a_short_history(lakekey):
    History(lakekey, 7, "composite", vectors=True, partitioned=True).play(merges=10)


def test_a_table_whose_runs_have_several_segments(lakekey):
    history = History(lakekey, 6, "string", vectors=True, partitioned=False, keys=16_000)
    history.lakekey("check", "t")
    assert max(path.stat().st_size for path in cached(history.table, ".run")) > 512 << 10
    history.play(merges=10)


@pytest.mark.also_on("s3", "azure")
@either_way
def test_eight_writers_of_whom_some_are_killed(lakekey, tmp_path_factory, vectors):
    """The first rounds also race to make the table."""

    def write(writer):
        rng = random.Random(writer)
        sent, acknowledged, killed, took = [], [], 0, 0
        for step in range(6):
            batch = [(k, step * 8 + writer) for k in rng.sample(range(30), 8)]
            batch.append((1000 + step * 8 + writer, step * 8 + writer))
            path = tmp_path_factory.getbasetemp() / f"{lakekey.folder.name}-{writer}.jsonl"
            path.write_text("".join(json.dumps({"k": k, "v": v}) + "\n" for k, v in batch))
            command = lakekey.command("merge", "t", path, "--key=k", "--latest=v", "--quiet")
            command.append(f"--deletion-vectors={vectors}")
            began = time.monotonic()
            with subprocess.Popen(command, cwd=lakekey.folder) as process:
                if writer % 2 == 1 and step % 2 == 1:
                    time.sleep(rng.random() * took * (step > 1))
                    process.kill()
            took = time.monotonic() - began
            assert process.returncode in (0, -9)
            sent.append(batch)
            acknowledged += batch if process.returncode == 0 else []
            killed += process.returncode != 0
        return sent, acknowledged, killed

    with ThreadPoolExecutor(8) as pool:
        sent, acknowledged, killed = zip(*pool.map(write, range(8)), strict=True)
    assert sum(killed) > 0
    distinct_keys = lakekey.json("check", "t")["distinct_keys"]
    found = rows(lakekey.folder / "t")
    assert {row for each in acknowledged for row in each if row[0] >= 1000} <= set(found)
    # A batch has landed if its own key is there, and then all of it must have.
    landed = [row for each in sent for batch in each if batch[-1] in found for row in batch]
    assert found == list(dict(sorted(landed)).items())
    assert distinct_keys == len(found)
