"""The memory of `check` and `dedup`, how their time grows, and the cost of page checksums."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb

from bench import orders
from bench.harness import Bench, Case, Job, Run, digest

COUNTS = ("rows", "distinct_keys", "duplicate_keys")

#: Each peer's fastest spelling on Orders, as found by --every-spelling.
FASTEST = {
    ("check", "order_id"): {"duckdb": "group", "polars": "sort"},
    ("check", "order_uuid"): {"duckdb": "group", "polars": "group"},
    ("dedup", "order_id"): {"duckdb": "anti-join"},
    ("dedup", "order_uuid"): {"duckdb": "anti-join"},
}


def memory_and_growth(bench: Bench, command: str, key: str) -> None:
    source = orders.parquet_folder(bench.rows)
    out = bench.work / "out"
    flags: list[object] = ["--key", key]
    peer_args: list[object] = [source, key]
    if command == "dedup":
        flags += [*orders.RULE, "-o", out, "--format", "parquet"]
        peer_args.append(out)

    def answer(run: Run) -> object:
        if command == "check":
            return [run.report[name] for name in COUNTS]
        return digest(duckdb.read_parquet(f"{out}/*.parquet"))

    job = Job(f"{command} {key}", answer, partial(orders.warm, source))
    ours = bench.lakekey(job, command, source, *flags)
    duck = bench.peer(job, "duckdb", command, FASTEST[command, key]["duckdb"], *peer_args)
    limit = ["--memory-limit", "256MB"]
    limited = bench.lakekey(job, command, source, *flags, *limit, label="lakekey, 256MB limit")
    tenth = orders.parquet_folder(bench.rows // 10)
    small_job = Job(f"{job.name}, a tenth of the rows", answer, partial(orders.warm, tenth))
    small = bench.lakekey(small_job, command, tenth, *flags)
    if not (ours and ours.peak_bytes and limited and limited.peak_bytes and small):
        return
    if duck and duck.peak_bytes:
        bench.at_most(job, "memory over DuckDB's", ours.peak_bytes / duck.peak_bytes, 0.5)
    if duck and duck.bytes_written and ours.bytes_written:
        bench.at_most(job, "output size over theirs", ours.bytes_written / duck.bytes_written, 1.1)
    bench.at_most(job, "MB resident under the limit", limited.peak_bytes / 1e6, 400)
    bench.at_most(job, "time under the limit over time without", limited.seconds / ours.seconds, 2)
    bench.at_most(job, "time over that of a tenth of the rows", ours.seconds / small.seconds, 12)


def checksums(bench: Bench) -> None:
    """The same pages, with checksums to verify and without."""
    out = bench.work / "out"
    sums = "SELECT sum(amount), max(order_uuid), max(email) FROM '{}/*.parquet'"
    commands: dict[str, Callable[[Path], list[object]]] = {
        "check": lambda source: ["check", source, "--key", "order_uuid"],
        "cat": lambda source: ["cat", source, "-o", out, "--format", "parquet"],
        "sql": lambda source: ["sql", sums.format(source)],
    }
    for name, command in commands.items():
        runs = []
        for has_checksums in (False, True):
            source = orders.parquet_folder(bench.rows, has_checksums)
            job = Job(
                f"{name}, checksums", lambda run: run.report["rows"], partial(orders.warm, source)
            )
            label = f"lakekey, {'with' if has_checksums else 'without'}"
            runs.append(bench.lakekey(job, *command(source), label=label))
        if runs[0] and runs[1]:
            bench.at_most(
                job, "time with over time without", runs[1].seconds / runs[0].seconds, 1.2
            )


CASES: dict[str, Case] = {
    f"{command}-{key}": partial(memory_and_growth, command=command, key=key)
    for command in ("check", "dedup")
    for key in orders.KEYS
} | {"checksums": checksums}
