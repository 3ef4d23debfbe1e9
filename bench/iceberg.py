"""The Orders as Iceberg tables: beside the same on Delta, and against pyiceberg and Spark.

The catalog is Iceberg's reference server, on loopback. Both formats list the same Parquet files.
"""

import contextlib
import os
import statistics
import tempfile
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


def over_delta(bench: Bench, job: Job, ours: Run | None, on_delta: Run | None) -> None:
    if ours and on_delta:
        ratio = ours.seconds / on_delta.seconds
        bench.at_most(job, f"{ours.engine}: time over Delta's", ratio, OVER_DELTA)


def check(bench: Bench, key: str) -> None:
    def distinct(run: Run) -> object:
        return run.report["distinct_keys"]

    name, flags = f"Iceberg: check {key}", ("--key", key, "--full")
    job = Job(name, distinct, delta.dedup_job(bench, name).prepare)
    on_delta = bench.lakekey(job, "check", bench.work / "table", *flags, label="lakekey, Delta")
    with lake_of(bench) as lake:
        job = Job(name, distinct, partial(lake.create, orders.parquet_folder(bench.rows), 2))
        ours = bench.lakekey(job, "check", lake.name, *flags, label="lakekey, version 2")
    over_delta(bench, job, ours, on_delta)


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
            ours = bench.lakekey(
                job, "dedup", lake.name, *flags, label=f"lakekey, version {version}"
            )
            over_delta(bench, job, ours, on_delta)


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


def merge_batch(bench: Bench, key: str, size: int) -> None:
    name, rows = f"Iceberg: merge {size:,} {key}", merge.batch(size, merge.key_count(bench.rows))
    job = merge.on_copy(bench, name, merge.indexed(merge.clean_table(bench.rows), key), rows)
    on_delta = bench.lakekey(job, "merge", *merge.paths(bench), label="lakekey, Delta")
    batch, ours, peers = bench.work / "batch.parquet", [], []
    with lake_of(bench) as lake:
        for version in (2, 3):
            job = merge_job(lake, name, rows, version, key)
            ours.append(
                bench.lakekey(job, "merge", lake.name, batch, label=f"lakekey, version {version}")
            )
            over_delta(bench, job, ours[-1], on_delta)
        job = merge_job(lake, name, rows, 2, None)
        if size == 1000 and "pyiceberg" in bench.engines:
            peers.append(
                bench.call(job, "pyiceberg (upsert)", lambda: lake.load().upsert(rows, [key]))
            )
        if size == 1000 and "spark" in bench.engines:
            peers.append(spark_merge(bench, lake, job, key))
    merge.faster(bench, job, ours[0], min(peers, key=lambda run: run.seconds, default=None), 100)


def in_a_row(bench: Bench, key: str) -> None:
    if "lakekey" not in bench.engines:
        return
    keys, file, seconds = merge.key_count(bench.rows), bench.work / "batch.parquet", []
    with lake_of(bench) as lake:
        job = merge_job(lake, f"Iceberg: 1,000 merges in a row, {key}", merge.batch(2, 1), 3, key)
        bench.start(job)
        for number in range(1000):
            pq.write_table(merge.batch(1000, keys, number), file)
            run = bench.once("merge", lake.name, file, "--property", "lakekey.autoCompact=true")
            assert merge.counted(run) == (500, 500), run.report
            seconds.append(run.seconds)
    first, last = statistics.median(seconds[:10]), statistics.median(seconds[-10:])
    bench.record(job, Run("lakekey, median of the first ten", first, None, {}))
    bench.record(job, Run("lakekey, median of the last ten", last, None, {}))
    bench.at_most(job, "the last ten over the first ten", last / first, 2)


CASES = merge.for_each_key(
    {
        "check": check,
        "in-place": in_place,
        **{f"merge-{size}": partial(merge_batch, size=size) for size in merge.SPEED_UPS},
        "in-a-row": in_a_row,
    }
)
