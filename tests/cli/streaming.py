"""Events for `stream`, a plain model of its rule, and ways to run it and read what it wrote."""

import contextlib
import json
import os
import signal
import subprocess
import threading
import time

import pyarrow.parquet as pq
from delta_tables import rows

RULE = ("--key", "k", "--event-time", "t", "--ttl", "10s", "--checkpoint", "state")
FOLDER = ("stream", "in", "-o", "out", *RULE)
COUNTS = ("rows_in", "rows_out", "duplicates", "late", "state_keys")


class Model:
    """The rule, with every emitted time kept in a list."""

    def __init__(self, ttl=10, lateness=None, emits_late=True):
        self.ttl, self.emits_late = ttl, emits_late
        self.lateness = ttl if lateness is None else lateness
        self.watermark = self.greatest = float("-inf")
        self.outlier = None
        self.emitted = {}
        self.fates = {"new": [], "duplicate": [], "late": []}

    def remembered(self, key):
        return [t for t in self.emitted.get(key, []) if t + self.ttl > self.watermark]

    def take(self, events):
        for event in events:
            key, t = event["k"], event["t"]
            fate = "late" if t < self.watermark else "new"
            if any(abs(t - other) < self.ttl for other in self.remembered(key)):
                fate = "duplicate"
            elif fate == "new" or self.emits_late:
                self.emitted.setdefault(key, []).append(t)
            self.fates[fate].append(event["n"])
            if t <= time.time():
                self.advance(key, t, fate)
        return self

    def advance(self, key, t, fate):
        reach = self.lateness + min(self.ttl, 3600)
        if t <= self.greatest + reach:
            self.greatest = max(self.greatest, t)
            self.outlier = None if fate == "new" else self.outlier
        elif self.outlier is None:
            self.outlier = (key, t)
        elif (fate, key) != ("duplicate", self.outlier[0]):
            earlier, later = sorted([t, self.outlier[1]])
            self.greatest = max(self.greatest, later if later <= earlier + reach else earlier)
            self.outlier = (key, t) if t > self.greatest else None
        self.watermark = self.greatest - self.lateness

    def output(self):
        return sorted(self.fates["new"] + (self.fates["late"] if self.emits_late else []))

    def state_keys(self):
        return sum(bool(self.remembered(key)) for key in self.emitted)


def events(text, first=0):
    """From "a@0 b@5": a key `k`, a time `t` and a serial number `n`."""
    pairs = (word.split("@") for word in text.split())
    return [{"k": k, "t": int(t), "n": n} for n, (k, t) in enumerate(pairs, first)]


def random_events(random, count, first=0, delays=(0, 0, 0, 1, 3, 9, 10, 11, 19, 20, 21, 35)):
    return [
        {"k": f"k{random.randrange(8)}", "t": 1000 + n // 2 - random.choice(delays), "n": n}
        for n in range(first, first + count)
    ]


def jsonl(records):
    return "".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records)


def drop(lakekey, name, content):
    """Puts a whole file in the folder `in`, old enough for a follower to take at once."""
    content = jsonl(content) if isinstance(content, list) else content
    staged, path = lakekey.folder / "staged", lakekey.folder / "in" / name
    staged.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(staged, (time.time() - 10,) * 2)
    path.parent.mkdir(parents=True, exist_ok=True)
    return staged.rename(path)


def once(lakekey, *flags, command=FOLDER, **options):
    return lakekey.json(*command, "--once", *flags, **options)


def refusal(lakekey, *flags, status=2, **options):
    error = once(lakekey, *flags, status=status, **options)["error"]
    return f"{error['message']}\n{error['hint']}"


def counts(report):
    return tuple(report[name] for name in COUNTS)


def numbers(output):
    """The sorted `n` of a table or a Parquet folder."""
    if (output / "_delta_log").exists():
        return [n for (n,) in rows(output, "n")]
    return sorted(pq.read_table(output, columns=["n"])["n"].to_pylist())


class Follower:
    """A running stream, and the line of JSON that it prints for each batch."""

    def __init__(self, process):
        self.process = process

    def batch(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        report = json.loads(line)
        assert "error" not in report, report
        return report

    def take(self, count):
        """Waits until that many more rows have come in, and returns the last batch."""
        while count > 0:
            report = self.batch()
            count -= report["rows_in"]
        assert count == 0
        return report

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0, self.process.stderr.read()
        return self.process.stderr.read()


@contextlib.contextmanager
def following(lakekey, *command):
    """Leaving the block kills it. So does a hang, which fails the read that waits for it."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    arguments = [lakekey.binary, *map(str, command), "--json", "--interval=10ms"]
    with subprocess.Popen(arguments, cwd=lakekey.folder, text=True, **pipes) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        try:
            yield Follower(process)
        finally:
            watchdog.cancel()
            process.kill()


def kill_at_random(lakekey, command, random, kills, feed):
    """`feed` adds three batches. A quarter of the kills fall in start-up and recovery."""
    feed()
    began = time.monotonic()
    with following(lakekey, *command) as stream:
        marks = [stream.batch() and time.monotonic() for _ in range(3)]
    start_up, batch = marks[0] - began, (marks[2] - marks[0]) / 2
    for _ in range(kills):
        feed()
        with following(lakekey, *command) as stream:
            if random.random() < 0.25:
                time.sleep(random.uniform(0, start_up))
            else:
                stream.batch()
                time.sleep(random.uniform(0, 1.5 * batch))
        assert stream.process.returncode == -signal.SIGKILL


def wait_until(is_done):
    deadline = time.monotonic() + 90
    while not (found := is_done()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found
