"""approx_count_distinct in SQL: its error over many disjoint sets, and its speed."""

from functools import partial

import duckdb
import numpy as np
from numpy.typing import ArrayLike

from bench import orders
from bench.harness import Bench, Case, Job

RSDS = (0.1, 0.05, 0.02, 0.01)
SIZES = (100, 1_000, 10_000, 100_000, 1_000_000)
VALUES = {"integers": "i", "emails": "'user' || i || '@example.com'"}


def _percent_off(estimates: ArrayLike, size: int) -> float:
    return float(100 * np.sqrt(np.mean((np.array(estimates) / size - 1) ** 2)))


def error(bench: Bench, kind: str) -> None:
    """Each set is a group, so there are as many independent trials as groups."""
    for size in SIZES:
        sets = min(2000, 20 * bench.rows // size)
        if sets < 400:
            continue
        job = Job(f"approx_count_distinct, {sets} sets of {size:,} {kind}", lambda _: None)
        source = f"(SELECT i // {size} AS g, {VALUES[kind]} AS x FROM range({sets * size}) t(i))"
        calls = ", ".join(f"approx_count_distinct(x, {rsd})" for rsd in RSDS)
        run = bench.once("sql", f"SELECT {calls} FROM {source} GROUP BY g", "--lake", bench.work)
        for rsd, estimates in zip(RSDS, np.array(run.report["rows"]).T, strict=True):
            bench.at_most(
                job, f"RMS error in %, rsd {rsd}", _percent_off(estimates, size), 100 * rsd
            )
        if "duckdb" in bench.engines:
            theirs = duckdb.execute(f"SELECT approx_count_distinct(x) FROM {source} GROUP BY g")
            bench.at_most(job, "the same of DuckDB's own", _percent_off(theirs.fetchall(), size), 5)


def speed(bench: Bench, groups: str) -> None:
    source = orders.parquet_folder(bench.rows)
    sql = f"SELECT count(n) FROM (SELECT {{}} AS n FROM {{}} GROUP BY {groups}) WHERE n > 0"
    job = Job(
        f"distinct order_id by {groups}",
        lambda run: run.report["rows"],
        partial(orders.warm, source),
    )
    runs = []
    for call in ("approx_count_distinct(order_id)", "count(DISTINCT order_id)"):
        query = sql.format(call, f"read_parquet('{source}/*.parquet')")
        runs.append(
            bench.lakekey(job, "sql", query, "--lake", bench.work, label=f"lakekey, {call}")
        )
    sketch, exact = runs
    if sketch and exact:
        bench.at_least(job, "times faster than the exact count", exact.seconds / sketch.seconds, 1)
    query = sql.format("approx_count_distinct(order_id)", "rows")
    bench.peer(job, "duckdb", "query", "as-written", source, query)


CASES: dict[str, Case] = {f"error-{kind}": partial(error, kind=kind) for kind in VALUES} | {
    f"speed-{groups}": partial(speed, groups=groups) for groups in ("country_id", "customer_id")
}
