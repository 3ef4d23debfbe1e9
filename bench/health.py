"""Whether a table stays as quick and as small after many commits as after a few."""

import statistics
import sys
import time
from pathlib import Path

import pyarrow as pa

from bench.harness import Bench, Case, Job, Run, package

COMMITS = 10_000
#: Commits are timed in windows that include their share of checkpoints and compactions.
WINDOW = 100
NO_RETENTION = {
    "delta.logRetentionDuration": "interval 0 seconds",
    "delta.deletedFileRetentionDuration": "interval 0 seconds",
}


def _batch(commit: int) -> pa.Table:
    """Five new keys, and five that are spread over the earlier commits."""
    new = range(5 * commit, 5 * commit + 5)
    old = {(key * 2_654_435_761) % (5 * commit) for key in new} if commit else set()
    return pa.table({"id": [*new, *old], "commit": [commit] * (len(new) + len(old))})


def _kilobytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e3


def small_commits(bench: Bench) -> None:
    if "lakekey" not in bench.engines:
        return
    job = Job(f"{COMMITS:,} merges of 10 rows", lambda _: None)
    bench.start(job)
    path = bench.work / "table"
    table = package().Table(path, quiet=True)
    table.merge(_batch(0), key="id", properties=NO_RETENTION)
    seconds = []
    for commit in range(1, COMMITS):
        rows = _batch(commit)
        began = time.perf_counter()
        table.merge(rows)
        seconds.append(time.perf_counter() - began)
    if table.check().rows != 5 * COMMITS:
        sys.exit(f"{job.name}: the table has other rows than were merged")

    early, late = seconds[WINDOW // 2 : 3 * WINDOW // 2], seconds[-WINDOW:]
    for name, average in (("median", statistics.median), ("mean", statistics.mean)):
        for label, window in (("around the hundredth", early), ("the last", late)):
            bench.record(job, Run(f"{name} of {WINDOW}, {label}", average(window), None, {}))
        bench.at_most(job, f"last / hundredth, {name}", average(late) / average(early), 1.5)
    live = table.describe()
    bench.at_most(job, "live files", live.files, 64)
    bench.at_most(job, "files in the log", len(list(path.glob("_delta_log/*"))), 40)
    bench.at_most(job, "kB of log", _kilobytes(path / "_delta_log"), 500)
    bench.at_most(job, "index / live data", _kilobytes(path / "_lakekey") * 1e3 / live.bytes, 10)


CASES: dict[str, Case] = {"10k-commits": small_commits}
