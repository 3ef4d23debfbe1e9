"""One seeded history of a lake, in which delta-rs and Postgres say what each step has left.

A step is one run of the program, in most of which a storage call is spoiled. Between steps come
events: what people and other engines do to files and tables. The jobs are in ingest_jobs.py and
table_jobs.py. With a catalog, the tables are Iceberg tables, and pyiceberg takes delta-rs's place.
"""

import random
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from iceberg_tables import IcebergTable
from tables import COLUMNS, Table

from tools.iceberg import Namespace

FAULTS = {"none": 40, "kill": 22, "pause": 10, "fail": 11, "lose-reply": 8, "full-disk": 9}
KEYS = 40
AREAS = ("lake", "sources", "checkpoints")


@dataclass
class Effect:
    """What a command does to one table."""

    table: Table
    #: From the table's rows to those that the command leaves, or to None if it must exit with 1.
    change: Callable = lambda rows: rows
    #: Whether a command of several commits may have left these rows when it failed.
    is_partial: Callable = lambda rows: False


class History:
    def __init__(self, program, folder, postgres, seed, catalog=None):
        self.program, self.folder, self.postgres = program, folder, postgres
        self.seed, self.rng = seed, random.Random(seed)
        self.counts, self.calls, self.log = Counter(), {}, []
        self.clock = 0
        self.names = {name: name for name in ("site", *AREAS)}
        for area in AREAS:
            self.place(area).mkdir(parents=True)
        self.namespace = catalog and Namespace(catalog, folder / "warehouse")
        self.vectors = ["--deletion-vectors", self.rng.choice(["on", "on", "off"])]

    def tick(self):
        self.clock += 1
        return self.clock

    def new_rows(self, count=None):
        keys = self.rng.choices(range(KEYS), k=count or self.rng.randint(1, 8))
        return [(k, 1000 + self.clock + self.rng.randrange(-200, 20), self.tick()) for k in keys]

    def note(self, event, subject=""):
        self.counts["events", event] += 1
        self.log.append(f"* {event} {subject}")

    def place(self, area):
        return self.folder / self.names["site"] / self.names[area]

    def lake(self):
        return self.namespace.url if self.namespace else self.place("lake")

    def table(self, area, name, columns=COLUMNS):
        if self.namespace:
            return IcebergTable(self, name, columns)
        return Table(self, area, name, columns)

    def on_delta(self, *moves):
        """Those moves, unless the tables are Iceberg's."""
        return [] if self.namespace else list(moves)

    def move_to_another_disk(self, old, new):
        """As to another disk, where files get new inodes and perhaps new times."""
        shutil.copytree(old, new, copy_function=self.rng.choice([shutil.copy, shutil.copy2]))
        shutil.rmtree(old)

    def move_areas(self):
        for area in self.rng.sample(AREAS, self.rng.choice([1, 1, 2, 3])):
            self.note(f"{area} moved")
            old, self.names[area] = self.place(area), f"{area}-{self.tick()}"
            if area != "sources" and self.rng.random() < 0.2:
                self.move_to_another_disk(old, self.place(area))
            else:
                old.rename(self.place(area))

    def move_site(self):
        self.note("folder above all moved")
        old, self.names["site"] = self.folder / self.names["site"], f"site-{self.tick()}"
        old.rename(self.folder / self.names["site"])

    def compact_as_rival(self, table):
        """Has the rival commit to the table, and returns what that does to its rows."""
        if table.version() is not None and table.is_whole():
            self.note("foreign compaction", table.name)
            table.compact()
        return lambda rows: rows

    def step(self, arguments, effects, doubt=None, calm=False, rival=None):
        """Runs a command and checks its tables. `doubt` is an event for which it may exit with 2.
        While the command is paused, `rival` commits to the first table."""
        kind = (arguments[0], *(effect.table.name for effect in effects))
        [fault] = ["none"] if calm else self.rng.choices(list(FAULTS), list(FAULTS.values()))
        calls = self.calls.get(kind, 60)
        # Half of the faults fall in the later calls, where commits are.
        at = self.rng.randint(self.rng.choice([1, calls // 2 + 1]), calls + 1)
        theirs = {}

        def meanwhile():
            theirs[effects[0].table] = (rival or self.compact_as_rival)(effects[0].table)

        prefix = self.rng.choice(["", f"{self.folder}/"])
        words = [str(word).replace(f"{self.folder}/", prefix) for word in arguments]
        self.log.append(f"{' '.join(words)}; {fault} at {at}")
        versions = [effect.table.version() for effect in effects] if doubt else None
        ending = self.program.run(self.folder, words, fault, at, meanwhile)
        self.log.append(f"  status {ending.status} {ending.error or ''}")
        self.counts["steps", " ".join(words[: 2 if words[0] == "table" else 1])] += 1
        self.counts["faults", fault] += ending.struck and fault != "none"
        if ending.status == 0 and fault == "none":
            self.calls[kind] = ending.calls

        assert ending.error.get("kind") != "internal"
        if ending.is_refusal:
            assert doubt, "it failed for no reason"
            self.counts["refusals", doubt] += 1
            if not theirs and "steps" not in ending.report:
                assert versions == [effect.table.version() for effect in effects], "it committed"
        for effect in effects:
            self.check(effect, ending, theirs.get(effect.table, lambda rows: rows))
        return ending

    def check(self, effect, ending, theirs):
        table = effect.table
        found = table.scan() if self.rng.random() < 0.05 else table.read()
        ours = effect.change(table.rows)
        done = [ours if ours is None else theirs(ours), effect.change(theirs(table.rows))]
        if ending.status == 0:
            allowed = done
        elif ending.status == 1:
            allowed = [theirs(table.rows)] if None in done else []
        else:
            allowed = [theirs(table.rows), *(done if ending.may_have_written(table.name) else [])]
            allowed += [found] if effect.is_partial(found) else []
        expected = [Counter(rows) for rows in allowed if rows is not None]
        assert Counter(found) in expected, f"{table.name} " + "; or ".join(
            f"lacks {list((rows - Counter(found)).elements())} and should not have "
            f"{list((Counter(found) - rows).elements())}"
            for rows in expected
        )
        table.rows = found

    def count_steps(self):
        return sum(count for (group, _), count in self.counts.items() if group == "steps")

    def play(self, kinds, steps):
        """`kinds` make the jobs, each of which has moves with weights."""
        try:
            jobs = [kind(self) for kind in kinds]
            moves = [move for job in jobs for move in job.moves().items()]
            share = sum(weight for _, weight in moves) / 50
            moves += [(self.move_areas, 2 * share), (self.move_site, share)]
            while self.count_steps() < steps:
                self.rng.choices(*zip(*moves, strict=True))[0]()
        except Exception as failure:
            failure.add_note("\n".join(["The last steps:", *self.log[-24:]]))
            raise
        return self.counts
