"""Small calls on a table with a long log, through the functions and through handles."""

import functools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from bench.harness import Bench, Case, Job, Run, package

ROWS = 1_000_000
COMMITS = 1_000
CALLS = 200


def _rows(first: int, count: int) -> pa.Table:
    return pa.table({"id": range(first, first + count), "amount": [1] * count})


def _timed(label: str, call: Callable[[int], object]) -> Run:
    times, answers = [], []
    for index in range(CALLS):
        began = time.perf_counter()
        answers.append(call(index))
        times.append(time.perf_counter() - began)
    return Run(label, statistics.median(times), None, {}, answers)


def small_calls(bench: Bench) -> None:
    lakekey = package()
    bench.start(Job("", lambda _: None))
    lake = bench.work
    session = lakekey.Session(lake, quiet=True)
    tables = {label: session.table(label) for label in ("function", "handle")}
    for table in tables.values():
        table.merge(_rows(0, ROWS), key="id")
        for index in range(COMMITS):
            table.merge(_rows(ROWS + 10 * index, 10))
    functions = (
        functools.partial(lakekey.merge, tables["function"].path),
        functools.partial(lakekey.check, tables["function"].path),
        functools.partial(lakekey.sql, lake=lake),
    )
    methods = (tables["handle"].merge, tables["handle"].check, session.sql)

    def runs(label: str, merge: Any, check: Any, sql: Any) -> dict[str, Run]:
        query = f'SELECT amount FROM "{label}" WHERE id = '
        return {
            "merge of 10 rows": _timed(
                label, lambda i: merge(_rows(2 * ROWS + 10 * i, 10)).inserted
            ),
            "check": _timed(label, lambda _: check().rows),
            "query for one key": _timed(label, lambda i: sql(f"{query}{ROWS + i}").rows),
        }

    plain, kept = runs("function", *functions), runs("handle", *methods)
    for name, run in kept.items():
        job = Job(f"{name}, after {COMMITS:,} commits, median of {CALLS}", lambda _: None)
        if run.answer != plain[name].answer:
            sys.exit(f"{job.name}: the answers differ")
        bench.record(job, plain[name])
        bench.record(job, run)
        bench.at_least(job, "function / handle", plain[name].seconds / run.seconds, 1)


CASES: dict[str, Case] = {"small-calls": small_calls}
