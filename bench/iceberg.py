"""The Orders as Iceberg tables: beside the same on Delta, and against pyiceberg and Spark.

The catalog is Iceberg's reference server, on loopback. Both formats list the same Parquet files.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import NoSuchTableError
from pyiceberg.table import Table

from bench import delta, merge, orders
from bench.harness import Bench, Job, Run, digest
from tools import iceberg, iceberg_spark

OVER_DELTA = 1.3
MERGE_ON_READ = {f"write.{verb}.mode": "merge-on-read" for verb in ("delete", "update", "merge")}
MERGE = """
MERGE INTO {table} AS t USING parquet.`{batch}` AS s ON t.{key} = s.{key}
WHEN MATCHED AND (s.updated_at, s.ingest_id) > (t.updated_at, t.ingest_id) THEN UPDATE SET *
WHEN NOT MATCHED THEN INSERT *"""
UPSERT = """
import sys, time, pyarrow.parquet as pq
from pyiceberg.catalog.rest import RestCatalog
url, table, batch, key = sys.argv[1:]
began = time.perf_counter()
RestCatalog("ice", uri=url).load_table(table).upsert(pq.read_table(batch), [key])
print(time.perf_counter() - began)"""
UPSERT_SECONDS = 30
RETENTIONS = {"five days": 5 * 86_400_000, "1 ms": 1}


class Lake:
    """The table `orders` of a namespace in the work folder, which each run makes anew."""

    def __init__(self, bench: Bench, url: str) -> None:
        self.bench = bench
        self.namespace = iceberg.Namespace(RestCatalog(iceberg.NAME, uri=url), bench.work)
        self.name = self.namespace / "orders"

    def create(self, files: Path, version: int, key: str | None = None) -> None:
        catalog, name = self.namespace.catalog, f"{self.namespace.name}.orders"
        # The last run's files are gone, so the catalog denies that it has the table.
        with contextlib.suppress(NoSuchTableError):
            catalog.drop_table(name)
        paths = sorted(files.glob("*.parquet"))
        schema = pa.schema(field.remove_metadata() for field in pq.read_schema(paths[0]))
        table = self.namespace.create("orders", schema=schema, properties=MERGE_ON_READ)
        table.add_files([f"file://{path.resolve()}" for path in paths])
        if version != 2:
            merge.lakekey("table", "alter", self.name, "--property", f"format-version={version}")
        if key:
            merge.lakekey("key", "add", self.name, "--key", key, *orders.RULE)
        orders.warm(files)

    def busy_seconds(self) -> float:
        """How long the server has worked on requests."""
        with urllib.request.urlopen(f"{self.namespace.catalog.uri}/busy") as reply:
            return int(reply.read()) / 1e9

    def compare(self, job: Job, version: int, on_delta: Run | None, *args: object) -> Run | None:
        """Times a command, and reports it beside Delta's time, with the server's share."""
        marks = []

        def prepare() -> None:
            marks.append(self.busy_seconds())
            job.prepare()
            marks.append(self.busy_seconds())

        def answer(run: Run) -> object:
            marks.append(self.busy_seconds())
            return job.answer(run)

        label = f"lakekey, version {version}"
        ours = self.bench.lakekey(Job(job.name, answer, prepare), *args, label=label)
        if ours and on_delta:
            shares = [end - start for start, end in zip(marks[1::2], marks[2::2], strict=True)]
            self.bench.measure(job, f"{label}: ms in the catalog", statistics.median(shares) * 1e3)
            ratio = ours.seconds / on_delta.seconds
            self.bench.at_most(job, f"{label}: time over Delta's", ratio, OVER_DELTA)
        return ours

    def load(self) -> Table:
        return self.namespace.load("orders")

    def digest(self, _run: Run) -> object:
        """Of the rows that pyiceberg reads, as delta.table_digest gives it."""
        scan = self.load().scan(selected_fields=tuple(merge.COMPARED.split(", ")))
        return digest(duckdb.from_arrow(scan.to_arrow_batch_reader()).project(merge.COMPARED))


@contextlib.contextmanager
def lake_of(bench: Bench) -> Iterator[Lake]:
    """The server has first made and read a few hundred commits, as one in use has."""
    with tempfile.TemporaryDirectory() as folder, iceberg.running(Path(folder)) as url:
        os.environ[iceberg.URI_VARIABLE] = url
        warm = iceberg.Namespace(RestCatalog(iceberg.NAME, uri=url), Path(folder))
        for number in range(100):
            pq.write_table(merge.batch(2, 1, number), f"{folder}/batch.parquet")
            merge.lakekey("merge", warm / "t", f"{folder}/batch.parquet", "--key", "order_id")
        yield Lake(bench, url)


def check(bench: Bench, key: str) -> None:
    def distinct(run: Run) -> object:
        return run.report["distinct_keys"]

    name, flags = f"Iceberg: check {key}", ("--key", key, "--full")
    job = Job(name, distinct, delta.dedup_job(bench, name).prepare)
    on_delta = bench.lakekey(job, "check", bench.work / "table", *flags, label="lakekey, Delta")
    with lake_of(bench) as lake:
        job = Job(name, distinct, partial(lake.create, orders.parquet_folder(bench.rows), 2))
        lake.compare(job, 2, on_delta, "check", lake.name, *flags)


def in_place(bench: Bench, key: str) -> None:
    name, flags = f"Iceberg: dedup --in-place {key}", ("--key", key, *orders.RULE, "--in-place")
    table = bench.work / "table"
    prepare = delta.dedup_job(bench, name).prepare
    job = Job(name, lambda _: delta.table_digest(table, merge.COMPARED), prepare)
    on_delta = bench.lakekey(job, "dedup", table, *flags, label="lakekey, Delta")
    with lake_of(bench) as lake:
        for version in (2, 3):
            files = orders.parquet_folder(bench.rows)
            job = Job(name, lake.digest, partial(lake.create, files, version))
            lake.compare(job, version, on_delta, "dedup", lake.name, *flags)


def merge_job(lake: Lake, name: str, rows: pa.Table, version: int, key: str | None) -> Job:
    def prepare() -> None:
        lake.create(merge.clean_table(lake.bench.rows), version, key)
        pq.write_table(rows, lake.bench.work / "batch.parquet")

    return Job(name, lake.digest, prepare)


def spark_merge(bench: Bench, lake: Lake, job: Job, key: str) -> Run:
    """In a session that has merged before."""
    partitions = str(4 * len(os.sched_getaffinity(0)))
    settings = {"spark.driver.memory": "8g", "spark.sql.shuffle.partitions": partitions}
    table, batch = lake.namespace.in_spark("orders"), bench.work / "batch.parquet"
    statement = MERGE.format(table=table, batch=batch, key=key)
    with iceberg_spark.running(settings) as spark:
        spark.add_catalog(iceberg.NAME, lake.namespace.catalog.uri)
        bench.start(job)
        spark.sql(statement)
        return bench.call(job, "spark (merge-on-read)", lambda: spark.sql(statement))


def pyiceberg_upsert(bench: Bench, lake: Lake, job: Job, key: str) -> Run:
    """One run. The time of one that is stopped is a lower bound."""
    bench.start(job)
    where = [lake.namespace.catalog.uri, f"{lake.namespace.name}.orders"]
    command = [sys.executable, "-c", UPSERT, *where, str(bench.work / "batch.parquet"), key]
    try:
        seconds = float(subprocess.check_output(command, timeout=UPSERT_SECONDS))
        run = Run("pyiceberg (upsert)", seconds, None, {})
    except subprocess.TimeoutExpired:
        run = Run("pyiceberg (upsert), stopped", UPSERT_SECONDS, None, {})
    bench.record(job, run)
    return run


def merge_batch(bench: Bench, key: str, size: int) -> None:
    name, rows = f"Iceberg: merge {size:,} {key}", merge.batch(size, merge.key_count(bench.rows))
    job = merge.on_copy(bench, name, merge.indexed(merge.clean_table(bench.rows), key), rows)
    on_delta = bench.lakekey(job, "merge", *merge.paths(bench), label="lakekey, Delta")
    batch, ours, peers = bench.work / "batch.parquet", [], []
    with lake_of(bench) as lake:
        for version in (2, 3):
            job = merge_job(lake, name, rows, version, key)
            ours.append(lake.compare(job, version, on_delta, "merge", lake.name, batch))
        job = merge_job(lake, name, rows, 2, None)
        if size == 1000 and "pyiceberg" in bench.engines:
            peers.append(pyiceberg_upsert(bench, lake, job, key))
        if size == 1000 and "spark" in bench.engines:
            peers.append(spark_merge(bench, lake, job, key))
    merge.faster(bench, job, ours[0], min(peers, key=lambda run: run.seconds, default=None), 100)


def merge_in_turn(lake: Lake, numbers: range) -> tuple[float, float]:
    """The median seconds of those merges, and of the server's share in them."""
    bench, seconds, shares = lake.bench, [], []
    keys, file = merge.key_count(bench.rows), bench.work / "batch.parquet"
    for number in numbers:
        pq.write_table(merge.batch(1000, keys, number), file)
        before = lake.busy_seconds()
        run = bench.once("merge", lake.name, file)
        assert merge.counted(run) == (500, 500), run.report
        seconds.append(run.seconds)
        shares.append(lake.busy_seconds() - before)
    return statistics.median(seconds), statistics.median(shares)


def in_a_row(bench: Bench, key: str, retention: str) -> None:
    """With the upkeep of a table that lakekey has created."""
    if "lakekey" not in bench.engines:
        return
    name = f"Iceberg: 1,000 merges in a row, {key}, snapshots kept for {retention}"
    age = f"history.expire.max-snapshot-age-ms={RETENTIONS[retention]}"
    settings = ("lakekey.autoCompact=true", "lakekey.autoExpire=true", age)
    with lake_of(bench) as lake:
        job = merge_job(lake, name, merge.batch(2, 1), 3, key)
        bench.start(job)
        merge.lakekey("table", "alter", lake.name, *(f"--property={each}" for each in settings))
        first = merge_in_turn(lake, range(20))
        merge_in_turn(lake, range(20, 980))
        last = merge_in_turn(lake, range(980, 1000))
    for which, (seconds, share) in (("first", first), ("last", last)):
        bench.record(job, Run(f"lakekey, median of the {which} 20", seconds, None, {}))
        bench.measure(job, f"the {which} 20: ms in the catalog", share * 1e3)
    bench.at_most(job, "the last 20 over the first 20", last[0] / first[0], 2)


CASES = merge.for_each_key(
    {
        "check": check,
        "in-place": in_place,
        **{f"merge-{size}": partial(merge_batch, size=size) for size in merge.SPEED_UPS},
        "in-a-row": partial(in_a_row, retention="five days"),
        "in-a-row-expiring": partial(in_a_row, retention="1 ms"),
    }
)
