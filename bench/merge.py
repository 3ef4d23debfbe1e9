"""Merges, change events and incremental checks on the clean Orders, against delta-rs and Spark."""

import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, convert_to_deltalake, write_deltalake

from bench import orders
from bench.delta import link_tree, table_digest
from bench.harness import LAKEKEY, Bench, Case, Job, Run

SPEED_UPS = {1000: 100, 100_000: 30}
COMPARED = "order_id, updated_at, ingest_id, amount, status"
SEQUENCE = ("--sequence-by", "updated_at,ingest_id")
SCD = {1: (), 2: ("--scd", "2", "--effective-time", "updated_at")}


def lakekey(*args: object) -> None:
    subprocess.run([LAKEKEY, *map(str, args), "--quiet"], check=True)


def key_count(rows: int) -> int:
    return rows - rows // 10


def clean_table(rows: int) -> Path:
    """One row for each key, with deletion vectors on and none in use."""

    def write(table: Path) -> None:
        source = orders.parquet_folder(rows)
        flags = ("--key", "order_id", *orders.RULE, "--deletion-vectors", "on")
        lakekey("dedup", source, *flags, "-o", table)

    return orders.cached(f"clean-{orders.label(rows)}", write)


def larger_table(rows: int) -> Path:
    """Ten times the keys. They are made distinct, which spares writing them twice."""

    def write(table: Path) -> None:
        table.mkdir()
        for first in range(0, 10 * key_count(rows), orders.FILE_ROWS):
            numbers = np.arange(first, min(first + orders.FILE_ROWS, 10 * key_count(rows)))
            chunk = orders.rows_for(numbers, first, np.random.default_rng([orders.SEED, first]))
            few_values = ["country_id", "status", "discount"]
            pq.write_table(chunk, table / f"part-{first:012}.parquet", use_dictionary=few_values)
        convert_to_deltalake(table)

    return orders.cached(f"clean-{orders.label(rows)}-times-ten", write)


def indexed(original: Path, key: str) -> Path:
    def write(table: Path) -> None:
        link_tree(original, table)
        lakekey("key", "add", table, "--key", key, *orders.RULE)

    return orders.cached(f"{original.name}-{key}", write)


def batch(size: int, keys: int, number: int = 0) -> pa.Table:
    """Half updates of random keys and half new keys, all later than any earlier batch."""
    rng = np.random.default_rng([orders.SEED, size, number])
    half = size // 2
    updated = rng.choice(keys, min(half, keys), replace=False)
    fresh = keys + number * half + np.arange(half)
    rows = orders.rows_for(np.concatenate([updated, fresh]), 2 * keys + number * size, rng)
    later = pc.add(rows["updated_at"], pa.scalar((number + 1) * 400 * 86_400, pa.duration("s")))
    return rows.set_column(2, "updated_at", later)


def on_copy(
    bench: Bench, name: str, original: Path, rows: pa.Table, columns: str = COMPARED
) -> Job:
    """A job that starts from a copy of a table, at `table`, and the rows in `batch.parquet`."""

    def prepare() -> None:
        link_tree(original, bench.work / "table")
        pq.write_table(rows, bench.work / "batch.parquet")
        orders.warm(bench.work / "table")

    return Job(name, lambda _: table_digest(bench.work / "table", columns), prepare)


def paths(bench: Bench) -> tuple[Path, Path]:
    return bench.work / "table", bench.work / "batch.parquet"


def faster(bench: Bench, job: Job, ours: Run | None, peer: Run | None, target: float) -> None:
    if ours and peer:
        bench.at_least(job, f"times faster than {peer.engine}", peer.seconds / ours.seconds, target)


def merge(bench: Bench, key: str, size: int) -> None:
    original = indexed(clean_table(bench.rows), key)
    job = on_copy(bench, f"merge {size:,} {key}", original, batch(size, key_count(bench.rows)))
    args = ["merge", *paths(bench)]
    ours = bench.lakekey(job, *args)
    if ours and ours.peak_bytes and ours.bytes_written and size == 1000:
        vectors = sum(file.stat().st_size for file in bench.work.glob("table/deletion_vector_*"))
        bench.at_most(job, "MB resident", ours.peak_bytes / 1e6, 200)
        bench.at_most(job, "MB written, less vectors", (ours.bytes_written - vectors) / 1e6, 1)
    feed = ("--property", "delta.enableChangeDataFeed=true")
    bench.lakekey(job, *args, *feed, label="lakekey, change feed on")
    bench.lakekey(job, *args, "--deletion-vectors", "off", label="lakekey, no deletion vectors")
    peer = bench.peer(job, "deltalake", "merge", "streamed", *paths(bench), key)
    faster(bench, job, ours, peer, SPEED_UPS[size])
    bench.peer(job, "spark", "merge", "merge", *paths(bench), key)


def counted(run: Run) -> object:
    return run.report["inserted"], run.report["updated"]


def growth(bench: Bench, key: str) -> None:
    """The larger table's data files are left cold: a merge does not read them."""
    runs = []
    for factor, table in ((1, clean_table), (10, larger_table)):
        original = indexed(table(bench.rows), key)
        rows = batch(1000, factor * key_count(bench.rows))

        def prepare(original: Path = original, rows: pa.Table = rows) -> None:
            link_tree(original, bench.work / "table")
            pq.write_table(rows, bench.work / "batch.parquet")
            orders.warm(bench.work / "table/_lakekey")

        job = Job(f"merge 1,000 {key}, by table size", counted, prepare)
        args = ["merge", *paths(bench), "--deletion-vectors", "on"]
        runs.append(bench.lakekey(job, *args, label=f"lakekey, {factor} times the keys"))
    if runs[0] and runs[1]:
        bench.at_most(job, "time at ten times the keys", runs[1].seconds / runs[0].seconds, 3)


def batch_sizes(bench: Bench, key: str) -> None:
    """From a lookup of each key to a scan, and past the limit. Updates keep the stored `email`."""
    original = indexed(clean_table(bench.rows), key)
    keys = key_count(bench.rows)
    last = None
    for size in (keys // 1000, keys // 100, keys // 10, keys):
        job = on_copy(
            bench,
            f"merge {size:,} {key} in 256 MB",
            original,
            batch(size, keys).drop_columns("email"),
        )
        job = Job(job.name, counted, job.prepare)
        run = bench.lakekey(job, "merge", *paths(bench), "--memory-limit", "256MB")
        if run and run.peak_bytes and last:
            bench.at_most(job, "time over that of a tenth", run.seconds / last.seconds, 12)
            bench.at_most(job, "MB resident", run.peak_bytes / 1e6, 256)
        last = run


def in_a_row(bench: Bench, key: str) -> None:
    if "lakekey" not in bench.engines:
        return
    keys = key_count(bench.rows)
    original = indexed(clean_table(bench.rows), key)
    job = on_copy(bench, f"1,000 merges in a row, {key}", original, batch(1000, keys))
    bench.start(job)
    table, file = paths(bench)
    seconds = []
    for number in range(1000):
        pq.write_table(batch(1000, keys, number), file)
        run = bench.once("merge", table, file, "--property", "delta.autoOptimize.autoCompact=true")
        assert counted(run) == (500, 500), run.report
        seconds.append(run.seconds)
    first, last = statistics.median(seconds[:10]), statistics.median(seconds[-10:])
    for what, value in [
        ("median of the first ten", first),
        ("median of the last ten", last),
        ("mean of all", statistics.mean(seconds)),
        ("slowest", max(seconds)),
    ]:
        bench.record(job, Run(f"lakekey, {what}", value, None, {}))
    bench.at_most(job, "the last ten over the first ten", last / first, 2)


def check_append(bench: Bench, key: str) -> None:
    original = indexed(clean_table(bench.rows), key)
    keys = key_count(bench.rows)
    rows = batch(20_000, keys).slice(min(10_000, keys))
    table = bench.work / "table"

    def prepare() -> None:
        link_tree(original, table)
        write_deltalake(DeltaTable(table), rows, mode="append")
        orders.warm(table)

    job = Job(f"check {key} after an append", lambda run: run.report["distinct_keys"], prepare)
    ours = bench.lakekey(job, "check", table)
    faster(bench, job, ours, bench.peer(job, "duckdb", "check", "group", table, key), 20)


def build_index(bench: Bench, key: str) -> None:
    original = clean_table(bench.rows)
    job = on_copy(bench, f"index {key}", original, batch(2, 1))
    job = Job(job.name, lambda _: None, job.prepare)
    table = bench.work / "table"
    check = bench.lakekey(job, "check", table, "--key", key, "--full", label="lakekey check --full")
    add = bench.lakekey(
        job, "key", "add", table, "--key", key, *orders.RULE, label="lakekey key add"
    )
    if check and add and add.bytes_written:
        # Declaring a key is one full check and then the index.
        bench.at_most(job, "building it, in full checks", add.seconds / check.seconds - 1, 3)
        bench.at_most(job, "bytes a key", add.bytes_written / key_count(bench.rows), 48)


def cdc(bench: Bench, key: str, scd: int) -> None:
    flags = ("--key", key, *SEQUENCE, *SCD[scd])
    original = orders.cached(
        f"scd{scd}-{orders.label(bench.rows)}-{key}",
        lambda table: lakekey("cdc", table, clean_table(bench.rows), *flags),
    )
    rows = batch(100_000, key_count(bench.rows))
    plain = indexed(clean_table(bench.rows), key)
    merged = bench.lakekey(
        on_copy(bench, f"merge 100,000 {key}", plain, rows), "merge", *paths(bench)
    )
    columns = COMPARED + (', "__START_AT" AS starts, "__END_AT" AS ends' if scd == 2 else "")
    job = on_copy(bench, f"cdc SCD {scd}, 100,000 {key}", original, rows, columns)
    ours = bench.lakekey(job, "cdc", *paths(bench))
    if ours and merged:
        limit = 1.5 if scd == 1 else 4
        bench.at_most(job, "time over a merge's", ours.seconds / merged.seconds, limit)
    task = "merge" if scd == 1 else "scd2"
    peer = bench.peer(job, "deltalake", task, "streamed", *paths(bench), key)
    faster(bench, job, ours, peer, 25)


def for_each_key(cases: dict[str, Callable[..., None]]) -> dict[str, Case]:
    return {
        f"{name}-{key}": partial(case, key=key)
        for name, case in cases.items()
        for key in orders.KEYS
    }


CASES = for_each_key(
    {
        **{f"merge-{size}": partial(merge, size=size) for size in SPEED_UPS},
        "growth": growth,
        "batch-sizes": batch_sizes,
        "in-a-row": in_a_row,
        "check-append": check_append,
        "index": build_index,
    }
)
CDC_CASES = for_each_key({f"scd{scd}": partial(cdc, scd=scd) for scd in SCD})
