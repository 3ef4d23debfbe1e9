"""The jobs that read tables, and the tables that they read."""

import shutil
from collections import Counter

import models
import pyarrow.parquet as pq
from jobs import Job, compact, vacuum
from playing import Effect
from tables import PostgresTable, arrow


class Replica(Job):
    """cdc of a table's change feed."""

    def __init__(self, history, source):
        super().__init__(history, history.table("lake", f"{source.name}_replica"))
        self.source = source
        source.readers.append(self)
        self.settle()

    def command(self):
        flags = ["--change-feed", "--key=k", *self.history.vectors]
        return ["cdc", self.target.path, self.source.path, *flags]

    def effects(self):
        return [Effect(self.target, lambda _: models.replica(self.source.rows, self.target.read()))]

    def follow_way_on(self, hint):
        assert "--adopt" in hint
        self.history.note("way on: --adopt")
        self.doubt = None
        self.settle("--adopt", "--max-delete=100%")


class Served(Job):
    """sync, which never refuses: it compares all rows where it cannot go on."""

    def __init__(self, history, source, rule="id", model=models.newest):
        name = f"{source.name}_{'iceberg' if history.namespace else 'delta'}_{history.seed}"
        super().__init__(history, PostgresTable(history.postgres, name))
        self.source, self.rule, self.model = source, rule, model

    def command(self):
        info = self.history.postgres.info
        url = f"postgresql://{info.user}@{info.host}:{info.port}/{info.dbname}"
        flags = ["--table", self.target.name, "--key=k", f"--latest={self.rule}"]
        flags += self.rng.choice([[], [], [], ["--mode=snapshot"]])
        return ["sync", self.source.path, "--to", url, *flags]

    def effects(self):
        return [Effect(self.target, lambda _: self.model(self.source.rows))]


class Appends(Job):
    """Follows the rows appended to a table, and may skip the commits that change others."""

    def __init__(self, history, source, name):
        super().__init__(history, history.table("lake", name))
        self.source, self.skips = source, history.rng.random() < 0.5
        source.readers.append(self)
        #: What the target holds once it is up to date.
        self.due, self.is_broken = list(source.rows), False
        self.settle()

    def effects(self):
        return [Effect(self.target, lambda _: self.due)]

    def after_step(self, ending):
        self.is_broken &= ending.status != 0

    def note_change(self, event):
        if self.skips and not self.is_broken:
            self.history.note("change commit skipped")
        else:
            self.note_break(event)

    def note_break(self, event):
        """Unless it stops, it can only be right by holding what the source holds."""
        self.doubt, self.due, self.is_broken = event, list(self.source.rows), True


class StreamedAppends(Appends):
    def command(self):
        command = ["stream", self.source.path, "-o", self.target.path, "--key=id", "--ttl=forever"]
        command += ["--once", "--checkpoint", self.history.place("checkpoints") / self.target.name]
        return command + ["--skip-change-commits"] * self.skips

    def effects(self):
        """It can fail in its checkpoint after the table has the batch."""
        return [Effect(self.target, lambda _: self.due, self.is_up_to_date)]

    def is_up_to_date(self, rows):
        return Counter(rows) == Counter(self.due)

    def follow_way_on(self, hint):
        self.history.note("way on: new table")
        shutil.rmtree(self.history.place("checkpoints") / self.target.name)
        self.target.remove()
        self.doubt, self.due = None, list(self.source.rows)
        self.settle()


class PipelineAppends(Appends):
    def command(self):
        options = "WITH (SKIPCHANGECOMMITS)" if self.skips else ""
        source = self.source.name if self.history.namespace else f"delta.`{self.source.path}`"
        query = f"SELECT k, v, id FROM STREAM {source} {options}"
        script = self.history.folder / "appends.sql"
        script.write_text(f"CREATE OR REFRESH STREAMING TABLE {self.target.name} AS {query}")
        return ["run", script, "--lake", self.history.lake()]

    def follow_way_on(self, hint):
        assert f"--full-refresh --select {self.target.name}" in hint
        self.history.note("way on: --full-refresh")
        self.doubt, self.due = None, list(self.source.rows)
        self.settle("--full-refresh", "--select", self.target.name)


class Items:
    """A table with repeated keys that delta-rs writes, and every kind of job that reads one."""

    def __init__(self, history):
        self.history, self.rng = history, history.rng
        self.table = history.table("sources", "items")
        self.followers = []
        self.create()
        self.followers += [StreamedAppends(history, self.table, "streamed_items")]
        self.piped = PipelineAppends(history, self.table, "piped_items")
        self.followers += [self.piped]
        self.replica = Replica(history, self.table)
        self.jobs = [*self.followers, self.replica, Served(history, self.table)]

    def moves(self):
        rare = [self.restore, self.recreate, *self.history.on_delta(self.put_back)]
        rare += [self.replace_column, self.clean_log]
        return {
            **{job.run: 8 for job in self.jobs},
            self.append: 12,
            **dict.fromkeys([self.delete, self.update, self.dedup, self.maintain], 1.5),
            **dict.fromkeys(rare, 1.2),
        }

    def create(self):
        self.append()
        if self.rng.random() < 0.5:
            self.table.enable_change_feed()

    def append(self):
        rows = [(k % 12, v, number) for k, v, number in self.history.new_rows()]
        self.history.note("foreign append")
        self.table.append(rows)
        self.table.rows = self.table.rows + rows
        for follower in self.followers:
            follower.due = follower.due + rows

    def changed(self, event, rows):
        if set(rows) != set(self.table.rows):
            self.history.note(event)
            self.table.rows = rows
            for follower in self.followers:
                follower.note_change(event)

    def delete(self):
        rest = self.rng.randrange(5)
        self.table.delete(f"id % 5 = {rest}")
        self.changed("source rows deleted", [row for row in self.table.rows if row[2] % 5 != rest])

    def update(self):
        key, value = self.rng.randrange(12), self.history.tick()
        self.table.update(str(value), f"k = {key}")
        rows = [(k, value if k == key else v, number) for k, v, number in self.table.rows]
        self.changed("source rows updated", rows)
        # pyiceberg commits a delete and then an append, whose rows only a stream knows by their id.
        if self.history.namespace and not self.piped.is_broken:
            self.piped.due = self.piped.due + [row for row in rows if row[0] == key]

    def dedup(self):
        before = self.table.rows
        command = ["dedup", self.table.path, "--in-place", "--key=k", "--latest=id"]
        self.history.step(command, [Effect(self.table, models.newest)])
        after, self.table.rows = self.table.rows, before
        self.changed("in-place dedup under a feed", after)

    def settle(self):
        for job in self.jobs:
            job.settle()

    def run_some(self):
        for job in self.rng.sample(self.jobs, 2):
            job.run()

    def restore(self):
        version, rows = self.table.version(), self.table.rows
        self.append()
        self.run_some()
        current = self.table.rows
        self.table.restore(version)
        self.table.rows = current
        if self.history.namespace:
            # A rollback takes the append out of the history, so it is due only where it was read.
            for follower in self.followers:
                unread = set(current) - set(rows) - set(follower.target.rows)
                follower.due = [row for row in follower.due if row not in unread]
        self.changed("source restored", rows)

    def break_history(self, event):
        """Other commits then follow, often up to the version that was last read and past it."""
        self.history.note(event)
        self.replica.doubt = event
        for follower in self.followers:
            follower.note_break(event)
        for _ in range(self.rng.randrange(4)):
            self.append()

    def recreate(self):
        """No move comes close to it: another table in another place is simply another source."""
        self.settle()
        self.table.remove()
        self.create()
        self.break_history("source recreated")
        self.settle()

    def put_back(self):
        backup, rows = self.history.folder / "backup", self.table.rows
        shutil.copytree(self.table.path, backup)
        self.append()
        self.settle()
        self.table.remove()
        backup.rename(self.table.path)
        self.table.rows = rows
        self.break_history("source put back from a backup")

    def replace_column(self):
        self.settle()
        self.history.note("column dropped and added again")
        emptied = Effect(self.table, lambda rows: [(k, None, number) for k, _, number in rows])
        for change in ("--drop=v", "--add=v=long"):
            self.history.step(["table", "alter", self.table.path, change], [emptied], calm=True)
        self.table.tell_readers("column dropped and added again")
        self.append()

    def clean_log(self):
        self.history.note("source's log cleaned")
        self.table.clean_log()
        self.table.tell_readers("source's log cleaned")

    def maintain(self):
        self.rng.choice([compact, vacuum])(self.history, self.table)


class Orders:
    """A table with a declared key, which is merged into while delta-rs appends and deletes."""

    def __init__(self, history):
        self.history, self.rng = history, history.rng
        self.table = history.table("lake", "orders")
        self.served = Served(history, self.table, "v,id", models.winners)
        feed = f"delta.enableChangeDataFeed={self.rng.choice(['true', 'false'])}"
        flags = [
            "--key=k",
            "--latest=v,id",
            *history.on_delta("--property", feed),
            *history.vectors,
        ]
        self.merge(*flags, calm=True)

    def moves(self):
        rare = dict.fromkeys([self.check, self.maintain, self.they_write], 4)
        return {self.merge: 20, self.dedup: 8, self.served.run: 8, **rare}

    def rival(self, table):
        """Has the rival commit to the table, and returns what that does to its rows."""
        kind = self.rng.choice(["append", "delete", "compact"])
        if kind == "compact":
            return self.history.compact_as_rival(table)
        self.history.note(f"foreign {kind}", table.name)
        if kind == "append":
            batch = self.history.new_rows(2)
            table.append(batch)
            return lambda rows: rows + batch
        rest = self.rng.randrange(7)
        table.delete(f"id % 7 = {rest}")
        return lambda rows: [row for row in rows if row[2] % 7 != rest]

    def step(self, arguments, change, calm=False):
        self.history.step(arguments, [Effect(self.table, change)], calm=calm, rival=self.rival)

    def merge(self, *flags, calm=False):
        batch, deletes = self.history.new_rows(), not calm and self.rng.random() < 0.15
        pq.write_table(arrow(batch), self.history.folder / "batch.parquet")
        command = ["merge", self.table.path, "batch.parquet", *flags]
        command += ["--delete-when", "id % 2 = 1"] if deletes else []
        command += self.rng.choice([[], [], ["--stress-spill", "--temp-dir=."]])
        self.step(command, lambda rows: models.merged(rows, batch, deletes), calm)

    def dedup(self):
        self.step(["dedup", self.table.path, "--in-place"], models.winners)

    def check(self):
        self.step(["check", self.table.path], lambda rows: models.merged(rows, []))

    def maintain(self):
        self.rng.choice([compact, vacuum])(self.history, self.table)

    def they_write(self):
        self.table.rows = self.rival(self.table)(self.table.rows)
