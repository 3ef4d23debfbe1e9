"""The jobs that read files or messages: merge --new-files-only, cdc, stream and run."""

import json
import re
from collections import Counter
from pathlib import Path

import models
from feeds import Folder, TopicFeed
from jobs import Job, compact, vacuum
from playing import KEYS, Effect
from table_jobs import Replica, Served
from tables import COLUMNS, Table


class FileJob(Job):
    """Each delivered row counts exactly once. So that the model can say which those are, a file is
    read before it is deleted or replaced. All other events come at any time."""

    #: The table that has the bad messages, if the job takes them.
    rejects = None

    def __init__(self, history, target, feed=None):
        super().__init__(history, target)
        self.feed = feed or Folder(history, target.name)
        #: How many of the feed's items the target is known to have.
        self.taken = 0
        #: Pairs of a version of the target and `taken`, for as long as the feed has all since.
        self.past = []
        #: The rows and `taken` from before another engine's change.
        self.before_event = None
        self.has_rewound = False

    def moves(self):
        return {
            self.deliver: 30,
            **dict.fromkeys([self.grow, self.rotate, self.rename, self.copy, self.move], 2),
            **dict.fromkeys(
                [self.replace, self.delete, self.restore, self.move_to_another_disk], 1.5
            ),
            **dict.fromkeys(self.history.on_delta(self.clone, self.expire), 1),
            **dict.fromkeys([self.clean_log, self.maintain], 1),
        }

    def new_rows(self, count=None):
        return self.history.new_rows(count)

    def new_items(self):
        items = self.new_rows()
        if self.rejects and self.target.rows and self.rng.random() < 0.1:
            self.history.note("bad message")
            number = self.history.tick()
            bad = self.rng.choice(['{{"k": {}, "v":', '{{"k": "x{}", "v": 1, "id": 1}}', "[{}]"])
            items.insert(self.rng.randrange(len(items) + 1), bad.format(number))
        return items

    def apply(self, rows):
        """The target's rows once the feed has been read to its end."""
        raise NotImplementedError

    def effects(self):
        self.expected = self.apply(self.target.rows)
        return [Effect(self.target, self.apply)]

    def after_step(self, ending):
        if Counter(self.target.rows) == Counter(self.expected):
            self.taken = len(self.feed.items)
        if ending.status == 0 and self.target.version() is not None:
            self.past.append((self.target.version(), self.taken))
            self.check_rejects()

    def check_rejects(self):
        if self.rejects:
            found = Counter(text.strip() for (text,) in self.rejects.read() if text)
            expected = Counter(self.feed.bad_messages())
            assert found.keys() >= expected.keys() if self.has_rewound else found == expected, (
                f"the quarantine has {found}, and should have {expected}"
            )

    def deliver(self):
        self.feed.deliver(self.new_items())
        self.run()

    def pick_file(self, event, among=None):
        """A file that may change, if there is one."""
        if files := [file for file in among or self.feed.files if not file.has_twin]:
            file = self.rng.choice(files)
            self.history.note(event, f"{self.feed.name}/{file.name}")
            return file
        return None

    def grow(self):
        if file := self.pick_file("file grown"):
            self.feed.grow(file, self.new_items())

    def rotate(self):
        if file := self.pick_file("file rotated"):
            self.feed.rotate(file, self.new_items(), self.new_items())

    def rename(self):
        if file := self.pick_file("file renamed"):
            self.feed.rename(file)

    def copy(self):
        if file := self.pick_file("file copied"):
            self.feed.copy(file)

    def move(self):
        self.history.note("source folder moved", self.feed.name)
        self.feed.move(Path.rename)

    def move_to_another_disk(self):
        """Only one event comes with it. A file with a new inode, name and end is a new file."""
        self.catch_up()
        self.history.note("source folder moved to another disk", self.feed.name)
        self.feed.move(self.history.move_to_another_disk)
        self.rng.choice([self.grow, self.rotate, self.rename, self.copy])()
        self.catch_up()

    def catch_up(self):
        self.feed.deliver(self.new_rows())
        self.settle()

    def replace(self):
        self.catch_up()
        if file := self.pick_file("file replaced"):
            self.feed.replace(file, self.new_rows(self.rng.choice([len(file.items), None])))
            self.past.clear()

    def delete(self):
        self.catch_up()
        if file := self.pick_file("file deleted"):
            self.feed.delete(file)
            self.past.clear()

    def begin_event(self, event):
        self.history.note(event, self.target.name)
        self.before_event = (self.target.rows, self.taken)
        self.doubt = event

    def end_event(self):
        """Now and then, log clean-up takes the evidence of what happened."""
        if self.rng.random() < 0.25:
            self.history.note("log cleaned after that")
            self.target.clean_log()
            self.past.clear()
        self.catch_up()

    def restore(self):
        self.catch_up()
        earlier = [pair for pair in self.past if pair[0] < self.target.version()]
        if not earlier or not self.target.is_whole():
            return
        version, taken = self.rng.choice(earlier[-4:])
        if not self.target.is_whole(version):
            return
        self.begin_event("foreign restore")
        self.taken = taken
        self.target.restore(version)
        self.target.tell_readers("source restored")
        self.has_rewound = True
        self.end_event()

    def clone(self):
        self.catch_up()
        is_shallow = self.rng.random() < 0.7
        self.begin_event("shallow clone" if is_shallow else "deep clone")
        self.target.clone_in_place(
            self.history.folder / f"origin-{self.history.tick()}", is_shallow
        )
        self.target.tell_readers("source recreated")
        self.past.clear()
        self.has_rewound = True
        self.catch_up()

    def expire(self):
        self.catch_up()
        self.history.note("transaction retention", self.target.name)
        self.target.expire_transactions()

    def clean_log(self):
        self.catch_up()
        self.history.note("log cleaned", self.target.name)
        self.target.clean_log()
        self.target.tell_readers("source's log cleaned")
        self.past.clear()

    def maintain(self):
        if self.rng.random() < 0.5:
            compact(self.history, self.target)
        else:
            vacuum(self.history, self.target)
            self.past.clear()

    def follow_way_on(self, hint):
        if self.before_event and self.follow_restore_hint(hint, self.before_event[0]):
            self.taken = self.before_event[1]
        elif "--adopt" in hint and self.prepare_adoption():
            self.history.note("way on: --adopt")
            self.doubt = None
            self.settle("--adopt")
        else:
            self.history.note("way on: new table")
            self.start_over()
        self.doubt = self.before_event = None
        self.past.clear()

    def prepare_adoption(self):
        """Whether the model can say what the table holds once it is adopted."""
        return False

    def start_over(self):
        for table in filter(None, [self.target, self.rejects]):
            table.remove()
        self.target.tell_readers("source recreated")
        self.feed.empty()
        self.taken, self.has_rewound = 0, False
        self.feed.deliver(self.new_rows())


class MergedFiles(FileJob):
    """Rows are deleted from its table, and come back if a file is merged twice."""

    def __init__(self, history):
        super().__init__(history, history.table("lake", "merged"))

    def moves(self):
        return super().moves() | {self.delete_rows: 3}

    def command(self):
        flags = ["--new-files-only", "--key=k", "--latest=v,id", *self.history.vectors]
        return ["merge", self.target.path, self.feed.path, *flags]

    def apply(self, rows):
        return models.merged(rows, self.feed.rows(self.taken))

    def delete_rows(self):
        self.catch_up()
        if self.target.is_whole():
            self.history.note("foreign delete", self.target.name)
            self.target.delete("k % 3 = 0")
            self.target.rows = [row for row in self.target.rows if row[0] % 3]


class Changes(FileJob):
    """cdc into SCD 1 or SCD 2."""

    def __init__(self, history, feed=None):
        self.scd = history.rng.choice([1, 2])
        columns = ("k", "v", "__START_AT", "__END_AT")[: 2 * self.scd]
        name = f"{'topic' if feed else 'files'}_scd{self.scd}"
        super().__init__(history, history.table("lake", name, columns), feed)
        self.rejects = history.table("lake", f"{name}_rejects", ["_lakekey_record"])

    def moves(self):
        return super().moves() | {self.update: 1.5}

    def new_rows(self, count=None):
        """Sequences are unique, and up to a thousand ticks late."""
        return [
            (k, self.rng.randrange(4), (number + self.rng.randrange(1000)) * 10**6 + number)
            for k, _, number in self.history.new_rows(count)
        ]

    def command(self):
        command = ["cdc", self.target.path, self.feed.path, "--key=k", "--sequence-by=id"]
        command += [f"--scd={self.scd}", "--except=id,gone", "--delete-when=gone"]
        return [*command, "--quarantine", self.rejects.path, *self.history.vectors]

    def apply(self, rows):
        return (models.current, models.versions)[self.scd - 1](self.feed.rows())

    def update(self):
        self.catch_up()
        if self.target.rows and self.target.is_whole():
            self.begin_event("foreign update")
            self.target.update("v + 10")
            self.target.rows = self.target.read()
            self.end_event()

    def prepare_adoption(self):
        if self.doubt == "foreign update":
            self.target.update("v - 10")
            self.target.rows = self.target.read()
        return self.doubt in ("foreign update", "log cleaned", "topic recreated")


class TopicChanges(Changes):
    """The same from a Kafka topic."""

    def __init__(self, history, topic):
        super().__init__(history, TopicFeed(history, topic))

    def moves(self):
        return {self.deliver: 5, self.recreate: 2, self.expire: 0.5}

    def recreate(self):
        self.catch_up()
        self.history.note("topic recreated")
        self.feed.topic.recreate()
        self.doubt = "topic recreated"
        for _ in range(self.rng.choice([1, 8])):
            self.feed.deliver(self.new_rows())
        self.settle()


class Views(FileJob):
    """A stream into a table, an in-place dedup of that, its feed into cdc, and then sync.

    A view's v is its time. All copies of a view are equal, and no new one is late, so the table
    gets one of each and the quarantine all the others, in whatever order files are read."""

    LATENESS = 300

    def __init__(self, history):
        super().__init__(history, history.table("lake", "views"))
        self.time = self.settled_time = 1_700_000_000
        self.emitted = set()
        self.catch_up()
        self.replica = Replica(history, self.target)
        self.served = Served(history, self.replica.target)

    def moves(self):
        chain = {self.dedup: 6, self.replica.run: 10, self.served.run: 6, self.run_chain: 3}
        return super().moves() | chain | {self.far_ahead: 2, self.jump: 0.5}

    def new_rows(self, count=None):
        rows = []
        for k, _, number in self.history.new_rows(count):
            self.time += 1
            rows.append((k % (KEYS // 2), self.time, number))
        return rows

    def new_items(self):
        if self.time - self.settled_time > self.LATENESS - 100:
            self.settle()
        items = self.new_rows() + self.rng.sample(self.feed.rows()[-30:], self.rng.randrange(2))
        if self.rng.random() < 0.1:
            self.history.note("bad message")
            items.append(f"[{self.history.tick()}]")
        return items

    @property
    def quarantine(self):
        return self.history.place("lake") / "view_rejects.jsonl"

    def command(self):
        command = ["stream", self.feed.path, "-o", self.target.path, "--once", "--key=id"]
        command += ["--event-time=v", "--ttl=40s", f"--lateness={self.LATENESS}s"]
        command += ["--late=quarantine", "--quarantine-duplicates", "--quarantine", self.quarantine]
        command += ["--checkpoint", self.history.place("checkpoints") / "views"]
        return [*command, f"--batch-rows={self.rng.choice([8, 1000, 1000])}", *self.history.vectors]

    def apply(self, rows):
        return rows + models.firsts(self.feed.rows(), self.emitted)

    def effects(self):
        before, self.expected = Counter(self.target.rows), self.apply(self.target.rows)

        def is_partial(rows):
            return before <= Counter(rows) <= Counter(self.expected)

        return [Effect(self.target, self.apply, is_partial)]

    def after_step(self, ending):
        self.emitted.update(self.target.rows)
        self.settled_time = self.time if ending.status == 0 else self.settled_time
        super().after_step(ending)

    def check_rejects(self):
        lines = self.quarantine.read_text().splitlines() if self.quarantine.exists() else []
        found = Counter(
            (row.get("_lakekey_record") or "").strip() or tuple(row[name] for name in COLUMNS)
            for row in map(json.loads, lines)
        )
        expected = Counter(models.repeats(self.feed.rows()) + self.feed.bad_messages())
        assert found == expected, f"the quarantine lacks {expected - found}, has {found - expected}"

    def far_ahead(self):
        """Between ordinary rows, since two such events in a row are a real jump."""
        self.history.note("far-ahead event")
        outlier = (KEYS, self.time + self.rng.choice([10**4, 10**7, 10**9]), self.history.tick())
        copies = [outlier] * self.rng.choice([1, 1, 3])
        self.feed.deliver(self.new_rows() + copies + self.new_rows())

    def jump(self):
        self.settle()
        self.history.note("jump in time")
        self.time += 2000
        self.feed.deliver(self.new_rows(3))
        self.settle()

    def dedup(self):
        self.history.note("in-place dedup under a feed")
        command = ["dedup", self.target.path, "--in-place", "--key=k", "--latest=id"]
        self.history.step(command, [Effect(self.target, models.newest)])

    def run_chain(self):
        self.history.note("whole chain")
        self.catch_up()
        self.dedup()
        self.replica.settle()
        self.served.settle()

    def end_event(self):
        """A stream that goes on by itself must bring back the rows that a restore took."""
        self.emitted -= set(self.before_event[0]) - set(self.target.rows)
        super().end_event()

    def follow_way_on(self, hint):
        self.emitted.update(self.before_event[0])
        super().follow_way_on(hint)

    def prepare_adoption(self):
        return True


PIPELINE = """
CREATE OR REFRESH STREAMING TABLE bronze AS SELECT k, v, id
FROM STREAM read_files('${files}', format => 'json', schema => 'k BIGINT, v BIGINT, id BIGINT',
                       allowOverwrites => true);
CREATE OR REFRESH STREAMING TABLE silver FLOW AUTO CDC FROM STREAM(bronze) KEYS (k) SEQUENCE BY id;
CREATE MATERIALIZED VIEW gold AS SELECT * FROM silver;
"""


class Pipeline(FileJob):
    """run: files into bronze, its stream into silver by AUTO CDC, and gold as a view of that."""

    def __init__(self, history):
        super().__init__(history, history.table("lake", "bronze"))
        self.silver, self.gold = history.table("lake", "silver"), history.table("lake", "gold")
        self.rejects = Table(history, "lake", "rejects/bronze", ["_lakekey_record"])
        (history.folder / "pipeline.sql").write_text(PIPELINE)
        self.catch_up()

    def moves(self):
        return super().moves() | {self.run_selected: 4, self.full_refresh: 3}

    def command(self):
        lake = self.history.lake()
        command = ["run", "pipeline.sql", "--lake", lake, f"--param=files={self.feed.path}"]
        return [*command, "--quarantine", self.history.place("lake") / "rejects"]

    def apply(self, rows):
        return rows + self.feed.rows(self.taken)

    def effects(self):
        silver = Effect(self.silver, lambda _: models.newest(self.target.rows))
        return [*super().effects(), silver, Effect(self.gold, lambda _: self.silver.rows)]

    def run_selected(self):
        self.history.note("--select")
        self.feed.deliver(self.new_items())
        effects, first = self.effects(), self.rng.randrange(3)
        end = self.rng.choice([first + 1, 3])
        flags = ["--select", effects[first].table.name] + ["--descendants"] * (end == 3)
        effects = [e if first <= i < end else Effect(e.table) for i, e in enumerate(effects)]
        self.history.step([*self.command(), *flags], effects)
        if Counter(self.target.rows) == Counter(self.expected):
            self.taken = len(self.feed.items)

    def full_refresh(self):
        self.history.note("full refresh")
        self.refresh(self.rng.choice(["bronze", "bronze", "silver", "gold"]))
        self.settle()

    def refresh(self, name):
        """Only a forced refresh may lose rows."""
        command = [*self.command(), "--full-refresh", "--select", name, "--descendants"]
        effects = self.effects()
        effects[0] = Effect(self.target, lambda _: self.feed.rows())
        first = [effect.table.name for effect in effects].index(name)
        effects[:first] = [Effect(effect.table) for effect in effects[:first]]
        is_whole = first > 0 or Counter(self.feed.present()) == Counter(self.feed.items)
        doubt = None if is_whole else "full refresh without all files"
        doubt = doubt or (self.doubt if first == 0 else None)
        while (ending := self.history.step(command, effects, doubt)).status != 0:
            if ending.is_refusal:
                assert "--force" in ending.error["hint"]
                self.history.note("way on: --force")
                self.feed.items, doubt = self.feed.present(), None
                self.has_rewound = True
                command.append("--force")
        # The quarantine is cleared after the commit, and a failure of that is only reported.
        self.has_rewound |= any("earlier refreshes" in text for text in ending.report["warnings"])
        if first == 0:
            self.taken = len(self.feed.items)
            self.past.clear()

    def follow_way_on(self, hint):
        if named := re.search(r"--full-refresh --select (\w+)", hint):
            self.history.note("way on: --full-refresh")
            self.refresh(named[1])
        else:
            assert self.follow_restore_hint(hint, self.before_event[0]), "no way on is named"
            self.taken = self.before_event[1]
