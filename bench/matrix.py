"""`check` and `dedup` on many shapes of data, each against the fastest of DuckDB and Polars."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import duckdb

from bench import matrix_data, orders
from bench.files import COUNTS
from bench.harness import Bench, Case, Job, digest
from bench.matrix_data import KEYS, REPEATS, Shape

#: --rows scales every cell by its ratio to this.
FULL_ROWS = 20_000_000
CROSSED_ROWS = 2_000_000

#: At FULL_ROWS. Any other cell of CROSSED_ROWS or more has a target of 1.5.
TARGETS = {
    ("check", "random", "10"): 3,
    ("check", "uuid", "10"): 4,
    ("check", "ascending", "none"): 3,
    ("check", "random", "95"): 2,
    ("check", "uuid", "95"): 2.5,
    ("dedup", "random", "10"): 3,
    ("dedup", "uuid", "10"): 3,
    ("dedup", "random", "95"): 2.5,
    ("dedup", "uuid", "95"): 2.5,
}


def spellings(command: str, shape: Shape) -> list[tuple[str, str]]:
    """The engines and spellings that --every-spelling finds to be the fastest on such data."""
    is_integer = shape.key in ("random", "ascending", "dense")
    if command == "check":
        polars = ["group"] + ["sort"] * is_integer + ["distinct-first"] * (shape.repeats == "none")
        return [("duckdb", "group"), *(("polars", name) for name in polars)]
    if shape.key == "rows":
        return [("duckdb", "distinct"), ("polars", "unique")]
    if shape.format != "parquet":
        return [("duckdb", "window"), ("polars", "keys-first-in-memory")]
    if shape.repeats in ("95", "hot"):
        return [
            ("duckdb", "aggregate" if shape.repeats == "hot" else "semi-join"),
            ("polars", "aggregate"),
        ]
    return [("duckdb", "anti-join"), ("polars", "keys-first")]


def _output_digest(out: Path) -> object:
    if out.suffix == ".csv":
        return digest(duckdb.read_csv(out))
    if out.suffix == ".jsonl":
        return digest(duckdb.read_json(str(out)))
    return digest(duckdb.read_parquet(f"{out}/*.parquet"))


def cell(bench: Bench, command: str, full_size: Shape) -> None:
    shape = replace(full_size, rows=max(1000, full_size.rows * bench.rows // FULL_ROWS))
    source = matrix_data.source(shape)
    key = KEYS[shape.key]
    name = f"{command}-{shape.name}"
    args: list[object] = [command, source, *(["--key", key] if key else ["--exact"])]
    peer_args: list[object] = [source, key or "*"]
    if command == "check":
        job = Job(name, lambda run: [run.report[n] for n in COUNTS], partial(orders.warm, source))
    else:
        out = bench.work / f"out{source.suffix}"
        job = Job(name, lambda _: _output_digest(out), partial(orders.warm, source))
        args += [*(orders.RULE if key else []), "-o", out, "--format", shape.format]
        peer_args.append(out)
    ours = bench.lakekey(job, *args)
    task = "distinct" if command == "dedup" and not key else command
    peer = bench.fastest_peer(job, task, spellings(command, shape), *peer_args)
    if not ours or not peer:
        return
    what, ratio = f"times faster than {peer.engine}", peer.seconds / ours.seconds
    if full_size.rows < CROSSED_ROWS:
        bench.measure(job, what, ratio)
    else:
        targets = TARGETS if full_size.rows == FULL_ROWS else {}
        bench.at_least(job, what, ratio, targets.get((command, shape.key, shape.repeats), 1.5))


def _cells() -> list[tuple[str, Shape]]:
    """Keys are crossed with repeats at one size. The other factors vary one at a time."""
    shapes = [Shape(key, repeats, CROSSED_ROWS) for key in KEYS for repeats in REPEATS]
    base = Shape("random", "10", CROSSED_ROWS)
    shapes += [
        replace(base, rows=200_000),
        replace(base, codec="zstd"),
        replace(base, files=1),
        replace(base, files=10_000),
        replace(base, columns=200),
    ]
    shapes += [
        replace(base, key=key, format=form)
        for form in ("csv", "jsonl")
        for key in ("random", "uuid")
    ]
    shapes += [
        Shape(key, repeats, FULL_ROWS) for repeats in ("10", "95") for key in ("random", "uuid")
    ]
    keys_only = [
        Shape("ascending", "none", FULL_ROWS, columns=1),
        Shape("random", "10", 10 * FULL_ROWS, columns=1),
    ]
    return [("check", shape) for shape in shapes + keys_only] + [("dedup", s) for s in shapes]


CASES: dict[str, Case] = {
    f"{command}-{shape.name}": partial(cell, command=command, full_size=shape)
    for command, shape in _cells()
}
