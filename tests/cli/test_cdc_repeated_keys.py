"""A change feed gives rows, not keys: replicas of a source that repeats its key."""

import csv
import itertools
import random
import shutil

import pyarrow as pa
import pytest
from changing import current
from delta_tables import append, refused, rows, version
from deltalake import DeltaTable, write_deltalake

FEED = ("source", "--change-feed", "--key=k")
CHANGE_FILES = {"delta.enableChangeDataFeed": "true"}


def read(lakekey, table, *flags):
    """Rows of whole numbers, in input order."""
    lines = lakekey("cat", table, *flags).stdout.splitlines()[1:]
    return [tuple(int(cell) if cell else None for cell in row) for row in csv.reader(lines)]


def current_rows(found):
    return sorted(row[:4] for row in found if len(row) == 4 or row[5] is None)


class Source:
    """Rows (k, s, x, p), where x tells them apart and p is for --where. delta-rs changes them, or
    lakekey if the table has deletion vectors."""

    def __init__(self, lakekey, chance, kind, filtered):
        self.lakekey, self.chance, self.kind, self.filtered = lakekey, chance, kind, filtered
        self.path = lakekey.folder / "source"
        self.ids = itertools.count(1)
        self.rows = []
        flags = {
            "vectors": ["--deletion-vectors=on"],
            "change files": ["--property=delta.enableChangeDataFeed=true"],
        }
        self.write([self.new_row(k) for k in range(4)], *flags.get(kind, []))

    def copies(self, k):
        return [row for row in self.rows if row[0] == k and (row[3] or not self.filtered)]

    def new_row(self, k):
        # A key that comes back is no late event.
        x = next(self.ids)
        s = self.chance.randint(0, 2) * x * 5 if self.copies(k) else x * 10
        return k, s, x, int(self.chance.random() < 0.8)

    def write(self, new, *flags):
        text = "k,s,x,p\n" + "".join(",".join(map(str, row)) + "\n" for row in new)
        self.lakekey("cat", "-", "--input-format=csv", "-o", "source", *flags, input=text)

    def change(self):
        chance = self.chance
        step = chance.choice(["append", "append", "dedup", "delete", "update", "key", "compact"])
        if step == "append" or not self.rows:
            self.write([self.new_row(k) for k in chance.choices(range(5), k=2)], "--append")
        elif step == "dedup" or (self.kind == "vectors" and step != "compact"):
            rule = chance.choice(["--latest=s", "--order-by=s", "--order-by=x", "--drop-all"])
            where = f"--where=k % 2 = {chance.randint(0, 1)}"
            self.lakekey("dedup", "source", "--key=k", "--in-place", rule, where)
        elif step == "compact":
            self.lakekey("table", "compact", "source")
        else:
            self.change_row(step, chance.choice(self.rows))

    def change_row(self, step, row):
        table, chosen = DeltaTable(self.path), f"x = {row[2]}"
        if step == "delete":
            table.delete(chosen)
            return
        k = self.chance.randrange(5) if step == "key" else row[0]
        new = self.new_row(k)
        if len(self.copies(k)) < 2:
            new = (k, new[2] * 10, *new[2:])
        table.update(dict(zip("ksxp", map(str, new), strict=True)), predicate=chosen)

    def winners(self, rank):
        self.rows = read(self.lakekey, "source")
        keys = {row[0] for row in self.rows}
        return sorted(sorted(self.copies(k), key=rank)[-1] for k in keys if self.copies(k))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("scd", [1, 2])
@pytest.mark.parametrize("order", ["commits", "column"])
@pytest.mark.parametrize("kind", ["rewrites", "change files", "vectors"])
def test_a_replica_equals_the_deduplicated_source_however_runs_are_split(
    lakekey, kind, order, scd, seed
):
    chance = random.Random(f"{kind} {order} {scd} {seed}")
    source = Source(lakekey, chance, kind, filtered=chance.random() < 0.4)
    flags = [*FEED, f"--scd={scd}", *["--where=p = 1"] * source.filtered]
    flags += ["--sequence-by=s"] * (order == "column")
    flags += ["--ignore-null-updates"] * (chance.random() < 0.25)
    states = {}
    for step in range(12):
        expected = source.winners(lambda row: row[1] if order == "column" else 0)
        states[version(source.path)] = expected
        lakekey("cdc", "each", *flags)
        assert current_rows(read(lakekey, "each")) == expected
        if step % 11 == 0 or chance.random() < 0.2:
            lakekey("cdc", "some", *flags, *["--stress-spill"] * (step % 2))
            found = read(lakekey, "some")
            assert sorted(found, key=str) == sorted(read(lakekey, "each"), key=str)
        source.change()
    lakekey("check", "some")
    for at, state in states.items() if (scd, order) == (2, "commits") else []:
        assert sorted(row[:4] for row in found if row[4] <= at < (row[5] or 99)) == state


@pytest.mark.parametrize("scd", ["--scd=1", "--scd=2"])
def test_the_sources_declared_rule_chooses_the_copy(lakekey, scd):
    source = lakekey.folder / "source"

    def replicated(table="t"):
        lakekey("cdc", table, *FEED, scd)
        return current_rows(read(lakekey, table))

    append(source, k=[1, 2], s=[5, 5], x=[1, 2], p=[0, 0])
    lakekey("key", "add", "source", "--key=k", "--latest=s")
    replicated()
    append(source, k=[1, 2], s=[4, 6], x=[3, 4], p=[0, 0])
    assert replicated() == replicated("new") == [(1, 5, 1, 0), (2, 6, 4, 0)]
    DeltaTable(source).update({"s": "3"}, predicate="x = 1 OR x = 4")
    assert replicated() == [(1, 4, 3, 0), (2, 5, 2, 0)]
    lakekey("dedup", "source", "--in-place")
    assert replicated() == replicated("new") == rows(source)


def test_an_older_survivor_follows_the_deleted_copy_in_the_history(lakekey):
    source = lakekey.folder / "source"
    for step in [
        lambda: append(source, k=[1, 1], s=[10, 50], x=[1, 2]),
        lambda: DeltaTable(source).delete("x = 2"),
        lambda: append(source, k=[1, 1], s=[5, 30], x=[3, 4]),
        lambda: append(source, k=[1], s=[70], x=[5]),
    ]:
        step()
        lakekey("cdc", "t", *FEED, "--sequence-by=s", "--except=s", "--scd=2")
    history = rows(lakekey.folder / "t", '"__START_AT", "__END_AT", x')
    assert history == [
        (5, 10, 3),
        (10, 50, 1),
        (50, 51, 2),
        (51, 52, 1),
        (52, 70, 4),
        (70, None, 5),
    ]


@pytest.mark.parametrize("kind", ["--scd=1", "--except=s", "--scd=2"])
def test_a_survivor_does_not_displace_another_sources_later_row(lakekey, kind):
    def replicated():
        for source in ("source", "other"):
            lakekey("cdc", "t", source, *FEED[1:], "--sequence-by=s", kind)
        return current(lakekey)

    append(lakekey.folder / "source", k=[1, 1, 2, 2], s=[1, 5, 1, 5], x=[1, 2, 3, 4])
    append(lakekey.folder / "other", k=[2], s=[7], x=[5])
    assert replicated() == "1,2 2,5"
    DeltaTable(lakekey.folder / "source").delete("s = 5")
    assert replicated() == "1,1 2,5"
    DeltaTable(lakekey.folder / "source").delete("k = 1")
    assert replicated() == "2,5"


def test_an_update_that_lowers_the_sequence_of_a_keys_only_row_is_late(lakekey):
    source = lakekey.folder / "source"
    write_deltalake(source, pa.table({"k": [1], "s": [5]}), configuration=CHANGE_FILES)
    lakekey("cdc", "t", *FEED, "--sequence-by=s")
    DeltaTable(source).update({"s": "3"})
    assert lakekey.json("cdc", "t", *FEED)["stale"] == 1
    assert rows(lakekey.folder / "t") == [(1, 5)]


@pytest.mark.parametrize(
    "flag",
    ["--where=_change_type <> 'update_preimage'", "--delete-when=_change_type = 'delete'"],
)
def test_conditions_on_the_change_type_keep_survivors(lakekey, flag):
    source = lakekey.folder / "source"
    write_deltalake(source, pa.table({"k": [1, 1, 2], "x": [1, 2, 3]}), configuration=CHANGE_FILES)
    lakekey("cdc", "t", *FEED, flag)
    DeltaTable(source).delete("x > 1")
    lakekey("cdc", "t", *FEED, flag)
    assert rows(lakekey.folder / "t") == [(1, 1)]


def start_with_unreadable_file(lakekey, *flags):
    """Any read of the rows of the keys 1 and 9 fails, once the replica has them."""
    source = lakekey.folder / "source"
    data = pa.table({"k": [1, 9], "s": [1, 1], "gone": [False, True]})
    write_deltalake(source, data, configuration=CHANGE_FILES)
    (file,) = source.glob("*.parquet")
    append(source, k=[4, 5, 20], s=[1, 1, 1], gone=[False] * 3)
    lakekey("cdc", "t", *FEED, *flags)
    return DeltaTable(source), lambda: file.write_bytes(b"\0" * file.stat().st_size)


@pytest.mark.parametrize(
    "flags", [[], ["--scd=2"], ["--sequence-by=s", "--delete-when=gone"], ["--where=k > 0"]]
)
def test_a_source_without_repeats_is_not_searched(lakekey, flags):
    source, spoil = start_with_unreadable_file(lakekey, *flags)
    source.update({"s": "2", "gone": "true"}, predicate="k = 5")
    source.delete("k = 4")
    spoil()
    assert lakekey.json("cdc", "t", *FEED, *flags)["source_rows"] == 2


def test_a_search_skips_the_files_that_statistics_rule_out(lakekey):
    source, spoil = start_with_unreadable_file(lakekey)
    lakekey("cdc", "t", "--purge=k = 5")
    source.delete("k = 20")
    spoil()
    assert lakekey.json("cdc", "t", *FEED)["deleted"] == 1


def test_copies_that_were_vacuumed_need_a_resynchronisation(lakekey):
    source = lakekey.folder / "source"
    write_deltalake(source, pa.table({"k": [1, 1], "x": [1, 2]}), configuration=CHANGE_FILES)
    (file,) = source.glob("*.parquet")
    lakekey("cdc", "t", *FEED)
    DeltaTable(source).delete("x = 2")
    shutil.move(file, lakekey.folder)
    assert "--adopt" in refused(lakekey, "cdc", "t", *FEED, status=2)
    lakekey("cdc", "t", *FEED, "--adopt")
    assert rows(lakekey.folder / "t") == [(1, 1)]


@pytest.mark.parametrize("kind", ["--scd=1", "--scd=2"])
def test_a_restored_source_is_followed_back_to_older_rows(lakekey, kind):
    source, command = lakekey.folder / "source", ("cdc", "t", *FEED, "--sequence-by=s", kind)
    append(source, k=[1, 2], s=[1, 1], x=["a", "b"])
    for step, expected in [
        (lambda table: table.update({"s": "5", "x": "'z'"}), "1,z 2,z"),
        (lambda table: table.restore(0), "1,a 2,b"),
        (lambda table: table.update({"s": "7"}), "1,a 2,b"),
        (lambda table: table.delete("k = 1"), "2,b"),
    ]:
        step(DeltaTable(source))
        lakekey(*command)
        assert current(lakekey) == expected
    DeltaTable(source).restore(0)
    assert "--adopt" in refused(lakekey, *command, status=2)
    lakekey(*command, "--adopt")
    assert current(lakekey) == "1,a 2,b"
