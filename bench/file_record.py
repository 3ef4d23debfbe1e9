"""What a commit of one more file costs after a table has taken many."""

import shutil
import statistics
import time

from bench.harness import Bench, Case, Job, Run


def one_more_file(bench: Bench, files: int, keeps_files: bool) -> None:
    """Written MB is what the commit adds to the log and to the record of files."""
    if "lakekey" not in bench.engines:
        return
    state = "still there" if keeps_files else "since removed"
    job = Job(f"merge one file after {files:,}, {state}", lambda _: None)
    bench.start(job)
    source, table = bench.work / "in", bench.work / "table"

    def drop(number: int) -> None:
        source.mkdir(exist_ok=True)
        (source / f"part-{number:07}.csv").write_text(f"id,v\n{number},0\n")

    def merge() -> Run:
        # A stamp is relied on only once the file's clock has ticked.
        time.sleep(0.05)
        return bench.once("merge", table, source, "--key", "id", "--new-files-only")

    def recorded_bytes() -> int:
        paths = [*table.glob("_delta_log/*"), *table.glob("_lakekey_progress/*")]
        return sum(path.stat().st_size for path in paths)

    for number in range(files):
        drop(number)
    merge()
    if not keeps_files:
        shutil.rmtree(source)
    # This commit notes which files have gone.
    drop(files)
    merge()
    runs, before = [], recorded_bytes()
    # Ten commits include one checkpoint of the log.
    for number in range(files + 1, files + 11):
        drop(number)
        runs.append(merge())
    written = (recorded_bytes() - before) // len(runs)
    seconds = statistics.mean(run.seconds for run in runs)
    bench.record(job, Run("lakekey", seconds, runs[-1].peak_bytes, {}, None, written))
    bench.at_most(job, "kB of log and record for each commit", written / 1e3, 20)


def taken_files(divisor: int) -> Case:
    """With the default number of rows, the divisors give 10,000 and 100,000 files."""

    def case(bench: Bench) -> None:
        for keeps_files in (True, False):
            one_more_file(bench, bench.rows // divisor, keeps_files)

    return case


CASES: dict[str, Case] = {"10k-files": taken_files(2000), "100k-files": taken_files(200)}
