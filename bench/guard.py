"""The cost of the fan-out guard: one open Session against libduckdb with no guard.

Both stay open for a whole suite, and take each query in turn. The first pass pays for opening the
tables and for the proofs that a Session keeps. The later passes show a Session that is in use.
"""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from bench import orders, retail, tpch
from bench.harness import LAKEKEY, Bench, Case, Job, Run, package
from bench.peers.duckdb_sql import Library
from bench.sql import ROWS_AT_SCALE_1, tpch_lakes


class Timing(NamedTuple):
    seconds: float
    processor_seconds: float


def _timed(call: Callable[[], Any]) -> tuple[Timing, Any]:
    began, began_processor = time.perf_counter(), time.process_time()
    result = call()
    return Timing(time.perf_counter() - began, time.process_time() - began_processor), result


def _median(passes: Sequence[Sequence[Timing]]) -> list[Timing]:
    """Of each query."""
    return [
        Timing(*map(statistics.median, zip(*timings, strict=True)))
        for timings in zip(*passes, strict=True)
    ]


def _report(
    bench: Bench,
    name: str,
    ours: Sequence[Timing],
    theirs: Sequence[Timing],
    targets: tuple[float, float | None],
) -> None:
    job = Job(name, lambda _: None)
    totals = [Timing(*map(sum, zip(*timings, strict=True))) for timings in (ours, theirs)]
    for engine, total in zip(("lakekey, one Session", "duckdb (library)"), totals, strict=True):
        bench.record(job, Run(engine, total.seconds, None, {}))
    in_all, for_one = targets
    bench.at_most(job, "time over the library's", totals[0].seconds / totals[1].seconds, in_all)
    processor_ratio = totals[0].processor_seconds / totals[1].processor_seconds
    bench.at_most(job, "processor time over the library's", processor_ratio, in_all)
    ratios = [a.seconds / b.seconds for a, b in zip(ours, theirs, strict=True)]
    listed = ", ".join(f"{number}: {ratio:.2f}" for number, ratio in enumerate(ratios, 1))
    print(f"{name}, by query: {listed}", file=sys.stderr)
    if for_one:
        worst = ratios.index(max(ratios))
        bench.at_most(job, f"the worst query, number {worst + 1}", ratios[worst], for_one)


def _compare(
    bench: Bench, name: str, lake: Path, queries: Sequence[str], targets: tuple[float, float | None]
) -> list[int]:
    """Times a suite, and returns the numbers of the queries that the guard objects to."""
    orders.warm(lake)
    ours: list[list[Timing]] = [[] for _ in range(bench.repeats + 1)]
    theirs: list[list[Timing]] = [[] for _ in ours]
    objections = []
    with package().Session(lake, on_fanout="warn", quiet=True) as session, Library(lake) as library:
        session.sql("SELECT 1")  # Starts DuckDB, which the library has done by now.
        for turn, (our_pass, their_pass) in enumerate(zip(ours, theirs, strict=True)):
            for number, query in enumerate(queries, 1):
                our_time, report = _timed(partial(session.sql, query))
                their_time, result = _timed(partial(library.run, query))
                our_pass.append(our_time)
                their_pass.append(their_time)
                if turn == 0:
                    if tpch.comparable(report.rows) != library.rows(result):
                        sys.exit(f"{name}: the answers to query {number} differ")
                    objections += [number] if report.warnings else []
                library.free(result)
    _report(bench, f"{name}, first pass", ours[0], theirs[0], targets)
    _report(bench, f"{name}, later passes", _median(ours[1:]), _median(theirs[1:]), targets)
    return objections


def _compare_right_queries(
    bench: Bench, name: str, lake: Path, queries: Sequence[str], targets: tuple[float, float | None]
) -> None:
    objections = _compare(bench, name, lake, queries, targets)
    what = f"false alarms: queries {objections}" if objections else "false alarms"
    bench.at_most(Job(name, lambda _: None), what, len(objections), 0)


def tpch_queries(bench: Bench) -> None:
    for lake, label, target in (("keyed", "proven keys", 1.0), ("plain", "nothing declared", 1.15)):
        folder = tpch_lakes(bench) / lake
        _compare_right_queries(bench, f"TPC-H, {label}", folder, tpch.QUERIES, (target, None))


def long_reports(bench: Bench) -> None:
    scale = bench.rows / ROWS_AT_SCALE_1
    lake = orders.cached(f"retail-{scale:g}", partial(retail.make_lake, LAKEKEY, scale))
    _compare_right_queries(bench, "Long reports", lake, retail.QUERIES, (1.3, 3))


def _make_tpcds(scale: float, folder: Path) -> None:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute(f"LOAD tpcds; CALL dsdgen(sf = {scale})")
    tpch.write_lake(LAKEKEY, db, folder / "lake")
    for number, query in db.execute("FROM tpcds_queries()").fetchall():
        (folder / f"{number:02}.sql").write_text(query)


def tpcds_queries(bench: Bench) -> None:
    """Some of these queries do count a value twice, so an objection need not be a false alarm."""
    scale = bench.rows / ROWS_AT_SCALE_1
    try:
        folder = orders.cached(f"tpcds-{scale:g}", partial(_make_tpcds, scale))
    except duckdb.IOException:
        print("TPC-DS is skipped: run INSTALL tpcds in Python's duckdb first", file=sys.stderr)
        return
    queries = [path.read_text() for path in sorted(folder.glob("*.sql"))]
    objections = _compare(bench, "TPC-DS", folder / "lake", queries, (1.3, 3))
    print(f"TPC-DS: the guard objects to queries {objections}", file=sys.stderr)


CASES: dict[str, Case] = {"tpch": tpch_queries, "reports": long_reports, "tpcds": tpcds_queries}
