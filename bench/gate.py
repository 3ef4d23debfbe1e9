"""What the gate adds to pyiceberg's commit of 10,000 new orders, beside DuckDB's full count."""

import statistics
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import BadRequestError

from bench import merge, orders
from bench.harness import LAKEKEY, Bench, Job, Run
from tools import iceberg
from tools.gate import Gate

BATCH_ROWS = 10_000
WARM_UPS, COMMITS = 16, 24
KEY = "order_id"


def only_keys(keys: int) -> Path:
    """The gate reads no other column, and those would take ten times the disk."""

    def write(folder: Path) -> None:
        folder.mkdir()
        for first in range(0, keys, orders.FILE_ROWS):
            ids = orders.ids_for(np.arange(first, min(first + orders.FILE_ROWS, keys)))
            file = folder / f"part-{first:012}.parquet"
            pq.write_table(pa.table({KEY: ids.view(np.int64)}), file, use_dictionary=False)

    return orders.cached(f"keys-{orders.label(keys)}", write)


def commit_seconds(catalog: RestCatalog, table: str, rows: pa.Table) -> float:
    """Of the one request that commits an append."""
    commit, spans = catalog.commit_table, []

    def timed(*arguments: Any) -> Any:
        began = time.perf_counter()
        reply = commit(*arguments)
        spans.append(time.perf_counter() - began)
        return reply

    with mock.patch.object(catalog, "commit_table", timed):
        catalog.load_table(table).append(rows)
    [seconds] = spans
    return seconds


def added_seconds(bench: Bench, job: Job, url: str, files: Path, keys: int) -> float:
    """Two tables of the same files take the same commits in turn, one of them through the gate."""
    bench.start(job)
    direct = RestCatalog(iceberg.NAME, uri=url)
    lake = iceberg.Namespace(direct, bench.work)
    paths = sorted(files.glob("*.parquet"))
    schema = pa.schema(field.remove_metadata() for field in pq.read_schema(paths[0]))
    for table in ("plain", "gated"):
        lake.create(table, schema=schema).add_files([f"file://{path}" for path in paths])
    merge.lakekey("key", "add", lake / "gated", "--key", KEY)

    def batch(first: int) -> pa.Table:
        numbers = np.arange(first, first + BATCH_ROWS)
        return orders.rows_for(numbers, first, np.random.default_rng(first)).select(schema.names)

    times: dict[str, list[float]] = {"plain": [], "gated": []}
    with Gate(LAKEKEY, url, "--allow-location", files) as gate:
        catalogs = {"plain": direct, "gated": RestCatalog(iceberg.NAME, uri=gate.url)}
        for number in range(WARM_UPS + COMMITS):
            rows = batch(keys + number * BATCH_ROWS)
            for table, catalog in catalogs.items():
                times[table].append(commit_seconds(catalog, f"{lake.name}.{table}", rows))
        try:
            commit_seconds(catalogs["gated"], f"{lake.name}.gated", batch(0))
        except BadRequestError:
            assert "10,000 repeated values" in gate.log()[-1]["reason"]
        else:
            raise SystemExit("the gate took a duplicate")
    plain, gated = (statistics.median(times[table][WARM_UPS:]) for table in ("plain", "gated"))
    bench.record(job, Run("the catalog alone", plain, None, {}))
    bench.record(job, Run("through the gate", gated, None, {}))
    bench.measure(job, "ms added", (gated - plain) * 1e3)
    return gated - plain


def commit(bench: Bench, grows: bool) -> None:
    if "lakekey" not in bench.engines:
        return
    keys, files = merge.key_count(bench.rows), merge.clean_table(bench.rows)

    def job_of(rows: int, folder: Path) -> Job:
        name = f"gate: {BATCH_ROWS:,} rows into {rows:,}"
        return Job(name, lambda run: run.report, lambda: orders.warm(folder))

    with (
        tempfile.TemporaryDirectory() as scratch,
        iceberg.running(Path(scratch)) as url,
        mock.patch.dict("os.environ", {iceberg.URI_VARIABLE: url}),
    ):
        job = job_of(keys, files)
        added = added_seconds(bench, job, url, files, keys)
        if count := bench.peer(job, "duckdb", "check", "group", files, KEY):
            bench.at_least(job, "DuckDB's count over the added time", count.seconds / added, 20)
        if grows:
            larger = only_keys(10 * keys)
            job = job_of(10 * keys, larger)
            more = added_seconds(bench, job, url, larger, 10 * keys)
            bench.at_most(job, "added time over that at a tenth of the rows", more / added, 1.5)


CASES = {
    "commit": lambda bench: commit(bench, grows=False),
    "growth": lambda bench: commit(bench, grows=True),
}
