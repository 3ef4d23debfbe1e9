"""A series of merges of 1,000 rows, against Lance, DuckLake and Paimon."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder

from bench import merge, orders
from bench.delta import link_tree
from bench.harness import ROOT, Bench, Job, Run, package
from bench.peers import upserts

PEERS_PYTHON = Path(sys.prefix, "share/lakekey/peers/bin/python")
BATCHES = 8
#: The spellings to try. Paimon leaves the matching to its readers, so it sets no target.
PEERS = {"lance": ("index", "scan"), "ducklake": ("merge",), "paimon": ("append",)}
#: Paimon's reader, which gives the answer to compare, merges row by row in Python.
PAIMON_MAX_ROWS = 2_000_000


def call_peer(engine: str, *args: object) -> Any:
    command = [PEERS_PYTHON, "-m", "bench.peers", engine, *args]
    # A wheel would load the system's C++ library, which is too old for this Python's sqlite3.
    env = os.environ | {"LD_PRELOAD": f"{sys.prefix}/lib/libstdc++.so.6"}
    return json.loads(subprocess.check_output(list(map(str, command)), cwd=ROOT, env=env))


def peer_table(engine: str, rows: int, key: str) -> Path:
    name = f"{engine}-{orders.label(rows)}" + ("" if engine == "ducklake" else f"-{key}")
    return orders.cached(
        name, lambda table: call_peer(engine, "load", "load", table, merge.clean_table(rows), key)
    )


def delta_totals(table: Path) -> list[str]:
    query = QueryBuilder().register("t", DeltaTable(table))
    rows = query.execute(f"SELECT {', '.join(upserts.COLUMNS)} FROM t")
    return upserts.totals(pa.RecordBatchReader.from_stream(rows))


def series(bench: Bench, key: str) -> None:
    table = bench.work / "table"
    batches = [str(bench.work / f"batch-{number}.parquet") for number in range(BATCHES)]
    job = Job(f"merge 1,000 {key}, median of {BATCHES - 1} in a row", lambda _: None)
    runs: list[Run] = []

    def start(original: Path) -> None:
        def prepare() -> None:
            link_tree(original, table)
            # These are changed in place.
            for name in ("catalog", "LATEST", "EARLIEST", "latest_version_hint.json"):
                for link in list(table.rglob(name)):
                    target = link.resolve()
                    link.unlink()
                    shutil.copy(target, link)
            for number, batch in enumerate(batches):
                pq.write_table(merge.batch(1000, merge.key_count(bench.rows), number), batch)
            orders.warm(table)

        bench.start(Job(job.name, job.answer, prepare))

    def record(label: str, seconds: Any, totals: list[str]) -> Run:
        run = Run(label, seconds, None, {}, totals)
        if runs and totals != runs[0].answer:
            sys.exit(f"{job.name}: {label} gave {totals}, {runs[0].engine} {runs[0].answer}")
        runs.append(run)
        bench.record(job, run)
        return run

    ours = []
    if "lakekey" in bench.engines:
        original = merge.indexed(merge.clean_table(bench.rows), key)
        start(original)
        seconds = [bench.once("merge", table, batch).seconds for batch in batches]
        ours.append(record("lakekey", statistics.median_low(seconds[1:]), delta_totals(table)))
        start(original)
        found = upserts.timed(package().Table(table, quiet=True).merge, batches)
        ours.append(record("lakekey, a handle", found["seconds"], delta_totals(table)))
    rivals = []
    for engine, spellings in PEERS.items():
        if engine not in bench.engines or (engine == "paimon" and bench.rows > PAIMON_MAX_ROWS):
            continue
        for spelling in spellings:
            start(peer_table(engine, bench.rows, key))
            found = call_peer(engine, "merge", spelling, table, key, *batches)
            run = record(f"{engine} ({spelling})", found["seconds"], found["totals"])
            rivals += [run] * (engine != "paimon")
    if rivals:
        best = min(rivals, key=lambda run: run.seconds)
        for run in ours:
            what = f"{run.engine}: times faster than {best.engine}"
            bench.at_least(job, what, best.seconds / run.seconds, 15)


CASES = merge.for_each_key({"series": series})
