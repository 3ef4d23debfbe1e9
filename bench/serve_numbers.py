"""What Postgres's exact arithmetic costs `serve`, against the same text in DuckDB's meaning."""

import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import duckdb

from bench.harness import LAKEKEY, Bench, Case, Job, Run
from tools.serving import serving

SALES = """SELECT range AS id, (range % 50)::INTEGER AS k, (1 + hash(range) % 40)::INTEGER AS qty,
                  (hash(range, 1) % 100000 * 0.01)::DECIMAL(12, 2) AS price,
                  (hash(range, 2) % 10000000)::BIGINT AS cents, hash(range, 3) % 9999 / 7 AS weight
           FROM range({rows})"""
MEASURES = [
    "sum(price)",
    "sum(qty * price)",
    "sum(CASE WHEN qty > 20 THEN price ELSE 0 END)",
    "sum(cents / 100.0)",
    "round(avg(price), 2)",
    "max((id / 10) * 10)",
    "max(floor(price / 30) * 30)",
    "sum(weight * 1.2)",
    "stddev(price)",
    "sum(price / qty)",
]


def _timed(repeats: int, ask: Callable[[str], Any], measure: str) -> tuple[float, float]:
    """Each run has another text, so that no result is reused."""
    times = []
    for run in range(repeats):
        began = time.perf_counter()
        rows = ask(f"SELECT {measure} FROM sales WHERE k > {-1 - run} GROUP BY k ORDER BY k")
        times.append(time.perf_counter() - began)
    return statistics.median(times), float(rows[0][0])


def arithmetic(bench: Bench) -> None:
    rows = bench.rows // 4
    bench.start(Job("arithmetic", lambda _: None))
    duckdb.connect().sql(SALES.format(rows=rows)).write_parquet(str(bench.work / "sales.parquet"))
    plain = duckdb.connect()
    plain.read_parquet(str(bench.work / "sales.parquet")).create_view("sales")
    with serving(LAKEKEY, bench.work) as server, server.connect() as db:
        engines: dict[str, Callable[[str], Any]] = {
            "lakekey": lambda sql: db.execute(sql).fetchall(),
            "duckdb": lambda sql: plain.execute(sql).fetchall(),
        }
        for measure in MEASURES:
            job = Job(f"{measure} of {rows:,} rows", lambda _: None)
            answers = []
            for engine, ask in engines.items():
                seconds, answer = _timed(bench.repeats, ask, measure)
                bench.record(job, Run(engine, seconds, None, {}))
                answers.append(answer)
            if not math.isclose(answers[0], answers[1], rel_tol=1e-4):
                sys.exit(f"{job.name}: the answers differ")


CASES: dict[str, Case] = {"arithmetic": arithmetic}
