"""lakekey's Snappy decoder and Parquet encoder against the libraries', as codecs.cc times them."""

import json
import subprocess

from bench.harness import LAKEKEY, Bench, Case, Job, Run

#: Enough rows for a steady time, and few enough to hold every shape in memory.
MAX_ROWS = 2_000_000
MIN_REPEATS = 7


def compare(bench: Bench) -> None:
    rows, repeats = min(bench.rows, MAX_ROWS), max(bench.repeats, MIN_REPEATS)
    command = [str(LAKEKEY.with_name("lakekey_codecs")), str(rows), str(repeats)]
    for line in subprocess.check_output(command, text=True).splitlines():
        result = json.loads(line)
        job = Job(f"{result['job']}, {rows:,} rows", lambda _: None)
        sides = zip(("lakekey", "library"), result["seconds"], result["bytes"], strict=True)
        for engine, seconds, size in sides:
            bench.record(job, Run(engine, seconds, None, {}, bytes_written=size))
        ours, theirs = result["seconds"]
        bench.at_least(job, "times faster, in processor time", theirs / ours, 1)


CASES: dict[str, Case] = {"all": compare}
