"""A check of two rows, which is nearly all start-up."""

import shutil
import statistics
import subprocess
import time

import pyarrow as pa
import pyarrow.parquet as pq

from bench.harness import LAKEKEY, Bench, Case, Job, Run

RUNS = 40


def two_rows(bench: Bench) -> None:
    """Away from its `lib/lakekey`, the program uses Arrow's own libraries, and loads all."""
    if "lakekey" not in bench.engines:
        return
    job = Job(f"check of two rows, median of {RUNS}", lambda _: None)
    bench.start(job)
    file = bench.work / "two.parquet"
    pq.write_table(pa.table({"id": [1, 2]}), file)
    programs = {"lakekey": LAKEKEY, "lakekey, loading all": shutil.copy(LAKEKEY, bench.work)}
    runs: dict[str, list[float]] = {label: [] for label in programs}
    for _ in range(RUNS):
        for label, program in programs.items():
            began = time.perf_counter()
            command = [str(program), "check", str(file), "--key", "id"]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            runs[label].append(time.perf_counter() - began)
    deferring, loading = map(statistics.median, runs.values())
    for label, seconds in zip(programs, (deferring, loading), strict=True):
        bench.record(job, Run(label, seconds, None, {}))
    bench.measure(job, "milliseconds", 1000 * deferring)
    bench.at_most(job, "time over that of loading all", deferring / loading, 0.25)


CASES: dict[str, Case] = {"two-rows": two_rows}
