"""Time grains through `serve` in a zone with daylight saving, against DuckDB's own functions."""

import statistics
import sys
import timeit
from functools import partial
from typing import Any

import duckdb

from bench.harness import LAKEKEY, Bench, Case, Job, Run
from tools.serving import serving

#: Three years in no order, which is the worst case for looking up an offset.
EVENTS = """SELECT make_timestamp((1.6e15::BIGINT + hash(range) % 1e14::BIGINT)::BIGINT) AS ts,
                   make_timestamptz(epoch_us(ts)) AS tz FROM range({rows})"""
GRAINS = [
    "date_trunc('month', ts)",
    "date_trunc('month', tz)",
    "extract(year FROM ts)",
    "extract(hour FROM tz)",
    "floor(extract(epoch FROM ts) / 86400)",
]


def _counts(db: Any, grain: str) -> list[tuple[int]]:
    return list(db.execute(f"SELECT count(*) FROM events GROUP BY {grain} ORDER BY 1").fetchall())


def grains(bench: Bench) -> None:
    rows = bench.rows // 4
    bench.start(Job("grains", lambda _: None))
    events = str(bench.work / "events.parquet")
    plain = duckdb.connect()
    plain.sql(EVENTS.format(rows=rows)).write_parquet(events)
    plain.read_parquet(events).create_view("events")
    with serving(LAKEKEY, bench.work, "--no-cache") as server, server.connect() as db:
        engines: dict[str, Any] = {"lakekey": db, "duckdb": plain}
        for engine in engines.values():
            engine.execute("SET TimeZone = 'America/New_York'")
        for grain in GRAINS:
            job = Job(f"{rows:,} rows by {grain}", lambda _: None)
            if _counts(db, grain) != _counts(plain, grain):
                sys.exit(f"{job.name}: the answers differ")
            for name, engine in engines.items():
                ask = partial(_counts, engine, grain)
                seconds = statistics.median(timeit.repeat(ask, number=1, repeat=bench.repeats))
                bench.record(job, Run(name, seconds, None, {}))


CASES: dict[str, Case] = {"grains": grains}
