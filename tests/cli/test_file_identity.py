"""Each file is taken once, whatever happens to it between runs."""

import itertools
import os
import random

import pytest
from file_jobs import APPENDING, COMMANDS, FileJob, encode, let_the_clock_tick
from remote import on
from streaming import following


@pytest.fixture(params=COMMANDS)
def job(request, lakekey):
    return FileJob(lakekey, request.param)


@pytest.fixture(params=APPENDING)
def appender(request, lakekey):
    return FileJob(lakekey, request.param)


@pytest.fixture
def merger(lakekey):
    return FileJob(lakekey, "merge")


def segments(job):
    return sorted((job.folder / job.lake / "t/_lakekey_progress").iterdir())


@pytest.mark.parametrize("ending", ["csv", "jsonl.gz", "parquet"])
def test_moving_changes_nothing(job, ending):
    job.write(f"in/a.{ending}", [1, 2])
    job.write(f"in/sub/a.{ending}", [3])
    assert job.take() == 3
    job.rename("in", "moved")
    job.source = "moved"
    assert job.take() == 0
    job.rename("lake", "deeper/lake")
    job.lake = "deeper/lake"
    job.copy("moved", "copied")
    job.remove("moved")
    job.source = "copied"
    job.write(f"copied/b.{ending}", [4])
    assert (job.take(), job.warnings) == (1, "")
    job.rename(f"copied/a.{ending}", f"copied/z.{ending}")
    assert (job.take(), job.ids()) == (0, [1, 2, 3, 4])


def test_a_copy_of_everything_goes_on_beside_the_original(job):
    job.source, job.lake, job.checkpoint = "p/in", "p/lake", "p/state"
    job.write("p/in/a.csv", [1, 2])
    job.take()
    job.copy("p", "q")
    job.source, job.lake, job.checkpoint = "q/in", "q/lake", "q/state"
    job.append("q/in/a.csv", [3])
    assert (job.take(), job.take(), job.ids()) == (1, 0, [1, 2, 3])


@pytest.mark.parametrize(("meaning", "count"), [("same", 1), ("new", 3)])
def test_a_copy_of_the_source_alone_must_be_declared(appender, meaning, count):
    appender.write("in/a.csv", [1, 2])
    appender.take()
    appender.copy("in", "copy")
    appender.source = "copy"
    appender.append("copy/a.csv", [3])
    assert "copy/a.csv is a copy of" in appender.refusal()
    assert (appender.take(copied_files=meaning), appender.take()) == (count, 0)


@pytest.mark.parametrize("names", ["in/a in/b in/c", "in/a in/a in/a", "1/a 2/a 3/a"])
@pytest.mark.parametrize("kept_days", [0, 3])
def test_an_export_that_goes_back_to_earlier_content_is_applied(merger, names, kept_days):
    paths = []
    for name, v in zip(names.split(), [1, 2, 1], strict=True):
        for old in paths[kept_days:]:
            old.unlink(missing_ok=True)
        paths.append(merger.write(f"{name}.csv", [1], v))
        merger.source = name.split("/")[0]
        assert (merger.take(), merger.rows()) == (1, [(1, v)])


def test_equal_bytes_are_new_beside_the_old_file_and_the_same_without_it(job):
    job.write("in/a.csv", [1])
    job.take()
    job.copy("in/a.csv", "in/b.csv")
    assert job.take() == 1
    job.copy("in/a.csv", "in/c.csv")
    job.remove("in/a.csv")
    assert job.take() == 0
    assert "in/c.csv has the bytes of" in job.warnings
    job.copy("in/b.csv", "in/d.csv")
    assert job.take() == 1


def test_equal_bytes_in_another_partition_are_other_rows(job):
    job.write("in/day=1/a.csv", [1])
    job.take()
    job.remove("in/day=1")
    job.write("in/day=2/a.csv", [1])
    assert job.take() == 1


def test_a_file_that_comes_back_is_not_read_again(job):
    for number, name in enumerate("abc"):
        job.write(f"in/{name}.csv", [number])
    job.take()
    job.rename("in", "away")
    job.write("in/d.csv", [3])
    assert job.take() == 1
    job.copy("away/a.csv", "in/a.csv")
    job.rename("away/b.csv", "in/other.csv")
    job.append("in/other.csv", [4])
    assert (job.take(), job.ids()) == (1, [0, 1, 2, 3, 4])


def test_a_common_prefix_with_a_vanished_file_is_no_evidence(job):
    job.write("in/day-1.csv", [1])
    job.take()
    job.remove("in/day-1.csv")
    job.write("in/day-2.csv", [1, 2])
    assert job.take() == 2


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_other_content_of_the_same_size_and_time_is_noticed(merger, ending):
    path = merger.write(f"in/a.{ending}", [1], v=1)
    before = path.stat()
    let_the_clock_tick()
    merger.take()
    merger.write(f"in/a.{ending}", [1], v=2)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert (merger.take(), merger.rows()) == (1, [(1, 2)])


def test_a_file_with_only_other_rows_is_read_from_its_start(appender):
    appender.write("in/a.csv", [1, 2])
    appender.take()
    appender.write("in/a.csv", [])
    assert appender.take() == 0
    appender.append("in/a.csv", [3, 4])
    assert appender.take() == 2
    assert "in/a.csv was replaced by a file with other rows" in appender.warnings
    assert (appender.take(), appender.ids()) == (0, [1, 2, 3, 4])


@pytest.mark.parametrize(
    ("ending", "ids"), [("csv", [1, 5, 6]), ("jsonl", [0, 3]), ("parquet", [7])]
)
@pytest.mark.parametrize("allows", ["on", "off"])
def test_an_edited_file_is_refused_until_its_meaning_is_given(appender, ending, ids, allows):
    name = f"in/a.{ending}"
    appender.write(name, [1, 2, 3])
    appender.take()
    appender.rename(name, "in/a.bak")
    appender.copy("in/a.bak", f"{name}.orig")
    appender.remove("in/a.bak")
    appender.write(name, ids)
    assert f"{name} has changed since it was read" in appender.refusal()
    assert appender.take(allow_overwrites=allows) == (len(ids) if allows == "on" else 0)
    assert ("is not read again" in appender.warnings) == (allows == "off")
    assert appender.take() == 0


def test_an_array_that_got_more_elements_is_an_edit(appender):
    path = appender.write("in/a.json", [])
    path.write_text('[{"id":1,"v":0}]')
    appender.take()
    path.write_text('[{"id":1,"v":0},{"id":2,"v":0}]')
    assert "still holds rows" in appender.refusal()


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_a_file_that_grew_is_read_on_with_its_line_numbers(job, ending):
    path = job.write(f"in/a.{ending}", [1, 2])
    path.write_bytes(path.read_bytes().rstrip())
    job.take()
    path.write_bytes(path.read_bytes() + b"\r\n" + encode(path.name, [3], has_header=False))
    assert job.take() == 1
    good = path.read_bytes()
    path.write_bytes(good + b"4,0,0,{\n")
    assert f"in/a.{ending}, line {len(good.splitlines()) + 1}" in job.refusal()
    path.write_bytes(good + encode(path.name, [4], has_header=False))
    assert (job.take(), job.ids()) == (1, [1, 2, 3, 4])


def test_a_last_line_waits_for_its_writer(job):
    path = job.write("in/a.csv", [1])
    with path.open("ab", buffering=0) as writer:
        writer.write(b"2,1")
        assert job.take() == 1
        writer.write(b"0\n")
    assert (job.take(), job.rows()) == (1, [(1, 0), (2, 10)])


def test_a_last_line_that_became_longer(job):
    path = job.write("in/a.csv", [])
    path.write_text("id,v\n1,1\n2,1")
    job.take()
    path.write_text("id,v\n1,1\n2,10\n")
    if job.command in APPENDING:
        assert "its line 3 has become longer" in job.refusal()
    else:
        assert (job.take(), job.rows()) == (1, [(1, 1), (2, 10)])


def rotate(job, name, style, copies, compresses):
    """As logrotate does: each older file moves up by one, and the log becomes the first."""
    for number in range(9, 0, -1):
        for old in (style.format(number), f"{style.format(number)}.gz"):
            if (job.folder / old).exists():
                job.rename(old, old.replace(style.format(number), style.format(number + 1)))
    (job.copy if copies else job.rename)(name, style.format(1))
    if compresses:
        job.compress(style.format(1))
    (job.folder / name).write_bytes(b"")


@pytest.mark.parametrize(
    ("source", "style", "copies", "compresses"),
    [
        ("in", "in/app.{}.jsonl", False, False),
        ("in", "in/app.jsonl.{}", True, False),
        ("in/*.jsonl", "in/app.jsonl.{}", False, True),
        ("in/app.jsonl", "in/app.{}.jsonl", True, True),
    ],
)
def test_a_rotated_log_is_finished_and_the_new_one_is_read(job, source, style, copies, compresses):
    job.source = source
    ids = itertools.count()

    def log():
        let_the_clock_tick()
        job.append("in/app.jsonl", [next(ids)])

    job.write("in/app.jsonl", [next(ids)])
    job.take()
    for rotations, ends_empty in [(1, False), (2, True), (1, False)]:
        for _ in range(rotations):
            log()
            rotate(job, "in/app.jsonl", style, copies, compresses)
        if not ends_empty:
            log()
        assert job.take() == rotations + (not ends_empty)
    assert (job.take(), job.ids()) == (0, list(range(next(ids))))


def test_a_log_is_rotated_to_any_name_after_a_move_to_another_disk(job):
    job.write("in/app.jsonl", [1])
    job.take()
    job.copy("in", "moved")
    job.remove("in")
    job.source = "moved"
    job.append("moved/app.jsonl", [2])
    job.rename("moved/app.jsonl", "moved/old.jsonl")
    job.write("moved/app.jsonl", [3])
    assert (job.take(), job.ids()) == (2, [1, 2, 3])


def test_the_rotated_file_comes_first(merger):
    merger.write("in/app.jsonl", [1])
    merger.take()
    merger.append("in/app.jsonl", [2])
    merger.rename("in/app.jsonl", "in/old.jsonl")
    merger.write("in/app.jsonl", [2], v=9)
    assert (merger.take(), merger.rows()) == (2, [(1, 0), (2, 9)])


def test_a_followed_log_is_rotated(lakekey):
    job = FileJob(lakekey, "stream")
    job.write("in/app.jsonl", [1])
    flags = ("-o", "lake/t", "--key=id", "--ttl=1h", "--checkpoint=state")
    with following(lakekey, "stream", "in/app.jsonl", *flags) as stream:
        stream.take(1)
        job.rename("in/app.jsonl", "in/app.jsonl.1")
        job.append("in/app.jsonl.1", [2])
        stream.take(1)
        job.append("in/app.jsonl.1", [3])
        job.write("in/app.jsonl", [4])
        stream.take(2)
        stream.stop()
    assert job.ids() == [1, 2, 3, 4]


def test_an_edit_in_the_middle_of_a_large_file_is_noticed(job):
    ids = range(10**6, 10**6 + 40)
    path = job.write("in/a.csv", [])
    content = "id,v,wide\n" + "".join(f"{number},0,{'x' * 120_000}\n" for number in ids)
    path.write_text(content)
    job.take()
    with path.open("a") as file:
        file.write("1,0,\n")
    assert job.take() == 1
    path.write_text(content.replace("1000020,0", "1000020,1") + "1,0,\n")
    if job.command in APPENDING:
        assert "has changed since it was read" in job.refusal()
    else:
        assert job.take() == len(ids) + 1


def test_the_record_of_a_killed_first_run_has_no_effect(job):
    job.write("in/a.csv", [1])
    (job.folder / "lake/t/_lakekey_progress").mkdir(parents=True)
    (job.folder / "lake/t/_lakekey_progress/12345.files").write_text("half")
    assert (job.take(), job.take()) == (1, 0)


def test_a_flow_keeps_a_record_for_each_of_its_folders(lakekey):
    job = FileJob(lakekey, "run")

    def take(*folders):
        reads = " UNION ALL ".join(f"SELECT * FROM STREAM read_files('{f}')" for f in folders)
        (job.folder / "p.sql").write_text(f"CREATE STREAMING TABLE t AS {reads}")
        return lakekey.json("run", "p.sql", "--lake", "lake")["steps"][0]["inserted"]

    job.write("a/1.csv", [1])
    job.write("b/1.csv", [1])
    job.write("c/1.csv", [2])
    assert take("a", "b") == 2
    job.rename("a", "moved")
    assert (take("b", "moved"), take("c", "moved", "b")) == (0, 1)


def test_a_commit_costs_the_same_however_many_files_were_taken(merger):
    def one_more(number):
        merger.write(f"in/new-{number}.csv", [number])
        before = set(segments(merger))
        report = merger.start(0, {})
        [written] = set(segments(merger)) - before
        assert report["source_rows"] == 1
        return written.stat().st_size, report["bytes_read"]

    for number in range(3000):
        merger.write(f"in/{number}.csv", [number])
    let_the_clock_tick()
    merger.take()
    [whole] = segments(merger)
    small = whole.stat().st_size / 50
    assert one_more(3000)[0] < small
    merger.remove("in")
    one_more(3001)
    written, read = one_more(3002)
    assert written < small and read < whole.stat().st_size / 2
    log = (merger.folder / "lake/t/_delta_log" / f"{0:020}.json").read_text()
    assert log.count('"txn"') < 10


def test_a_restore_and_a_vacuum_keep_the_record_in_step(merger, lakekey):
    for number in range(3):
        merger.write(f"in/{number}.csv", [number])
        merger.take()
    needed = segments(merger)
    orphan = needed[0].with_name("12345.files")
    orphan.write_bytes(needed[0].read_bytes())
    vacuum = ("table", "vacuum", "lake/t", "--retain-hours=0", "--force", "--apply")
    lakekey(*vacuum)
    assert segments(merger) == needed
    lakekey("table", "restore", "lake/t", "--version=0")
    assert (merger.take(), merger.ids()) == (2, [0, 1, 2])
    lakekey("table", "compact", "lake/t")
    lakekey(*vacuum)
    assert (len(segments(merger)), merger.take()) == (1, 0)


@pytest.mark.parametrize("problem", ["missing", "damaged"])
def test_a_lost_record_is_refused_with_a_way_on(merger, problem):
    merger.write("in/a.csv", [1])
    merger.take()
    [segment] = segments(merger)
    content = segment.read_bytes()
    segment.unlink()
    if problem == "damaged":
        segment.write_bytes(content[:20] + bytes([content[20] ^ 1]) + content[21:])
    refusal = merger.refusal()
    assert f"is {problem}" in refusal and "--adopt" in refusal
    merger.lakekey("merge", "lake/t", "in", "--new-files-only", "--adopt")
    assert (merger.take(), merger.ids()) == (0, [1])


@pytest.mark.parametrize("kind", on("s3"))
def test_objects_are_fetched_once_and_known_after_a_move(lakekey, remote_on, kind):
    remote = remote_on(kind)
    fetched = []
    remote.proxy.meddle = lambda request: fetched.append((request.method, request.path))

    def take(folder):
        fetched.clear()
        args = ("merge", remote / "t", remote / folder, "--key=id", "--new-files-only")
        return lakekey.json(*args)["source_rows"]

    def requests_for(name):
        return [method for method, path in fetched if path.endswith(name)]

    remote.write("in/app.csv", encode("a.csv", [1, 2]))
    assert (take("in"), requests_for("in/app.csv")) == (2, ["GET"])
    remote.write("moved/app.csv", remote.read("in/app.csv"))
    remote.delete("in/app.csv")
    assert (take("moved"), requests_for("moved/app.csv")) == (0, [])
    remote.write("moved/app.csv.1", encode("a.csv", [1, 2, 3]))
    remote.write("moved/app.csv", encode("a.csv", [4]))
    assert (take("moved"), take("moved")) == (2, 0)


class World:
    """Random events, and the number of rows that the next run must read."""

    def __init__(self, job, seed):
        self.job, self.random = job, random.Random(seed)
        self.ids, self.names = itertools.count(), itertools.count()
        self.files, self.away, self.unread = [], [], 0
        self.unseen = set()  # Names that were made, or changed, since the last run.
        self.add()
        self.job.write("in/app.jsonl", self.new_ids())

    def new_ids(self):
        ids = [next(self.ids) for _ in range(self.random.randint(1, 3))]
        self.unread += len(ids)
        return ids

    def new_name(self):
        return f"part-{next(self.names)}.jsonl"

    def path(self, name):
        return f"{self.job.source}/{name}"

    def pick(self):
        """A file that the last run saw as it is now."""
        names = [name for name in self.files if name not in self.unseen]
        return self.files.pop(self.files.index(self.random.choice(names))) if names else None

    def put(self, name):
        self.files.append(name)
        self.unseen.add(name)

    def add(self):
        self.put(name := self.new_name())
        self.job.write(self.path(name), self.new_ids())

    def grow(self):
        if name := self.pick():
            self.job.append(self.path(name), self.new_ids())
            self.put(name)

    def replace(self):
        if name := self.pick():
            self.job.write(self.path(name), self.new_ids())
            self.put(name)

    def rename(self):
        if name := self.pick():
            self.put(other := self.new_name())
            self.job.rename(self.path(name), self.path(other))

    def take_away(self):
        if name := self.pick():
            self.job.rename(self.path(name), f"away/{name}")
            self.away.append(name)

    def bring_back(self):
        if self.away:
            self.put(name := self.away.pop(0))
            self.job.rename(f"away/{name}", self.path(name))

    def log(self):
        let_the_clock_tick()
        self.job.append(self.path("app.jsonl"), self.new_ids())

    def rotate(self):
        if "app" not in self.unseen:
            self.unseen.add("app")
            self.log()
            copies, compresses = self.random.choices([False, True], k=2)
            rotate(self.job, self.path("app.jsonl"), self.path("app.jsonl.{}"), copies, compresses)
            self.log()

    def move_folder(self):
        self.job.rename(self.job.source, other := f"in-{next(self.names)}")
        self.job.source = other

    def run(self):
        assert self.job.take() == self.unread
        self.unread, self.unseen = 0, set()


@pytest.mark.parametrize("seed", range(2))
def test_random_events_give_each_row_once(job, seed):
    world = World(job, f"{job.command} {seed}")
    world.run()
    events = [world.add, world.grow, world.replace, world.rename, world.take_away]
    events += [world.bring_back, world.log, world.rotate, world.move_folder]
    for _ in range(8):
        for event in world.random.choices(events, k=3):
            event()
        world.run()
    assert job.ids() == list(range(next(world.ids)))
