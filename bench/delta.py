"""In-place deduplication and the opening of Delta tables, against delta-rs and Spark."""

import json
import shutil
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, TableFeatures, convert_to_deltalake

from bench import orders
from bench.harness import Bench, Case, Job, digest

SPEED_UPS = {"order_id": 30, "order_uuid": 8}


def link_tree(source: Path, target: Path) -> None:
    """A copy that costs nothing, as no engine changes a data or log file once it is written.

    A hard link would change a data file's stamp, and the key index would then be made again.
    """
    shutil.copytree(
        source, target, copy_function=lambda old, new: Path(new).symlink_to(Path(old).resolve())
    )


def orders_table(rows: int) -> Path:
    """The Orders files as a table with deletion vectors on."""

    def write(table: Path) -> None:
        link_tree(orders.parquet_folder(rows), table)
        convert_to_deltalake(table)
        alter = DeltaTable(table).alter
        alter.add_feature(TableFeatures.DeletionVectors, allow_protocol_versions_increase=True)
        alter.set_table_properties({"delta.enableDeletionVectors": "true"})

    return orders.cached(f"orders-{orders.label(rows)}-delta", write)


def table_digest(table: Path | str, columns: str = "*") -> object:
    """Of the rows that delta-rs reads."""
    rows = QueryBuilder().register("t", DeltaTable(table)).execute(f"SELECT {columns} FROM t")
    return digest(duckdb.from_arrow(pa.RecordBatchReader.from_stream(rows)))


def dedup_job(bench: Bench, name: str) -> Job:
    original = orders_table(bench.rows)
    table = bench.work / "table"

    def prepare() -> None:
        link_tree(original, table)
        orders.warm(table)

    return Job(name, lambda _: table_digest(table), prepare)


def on_spark(bench: Bench, key: str) -> None:
    job = dedup_job(bench, f"dedup on Spark {key}")
    ours = bench.peer(job, "spark", "cluster", "lakekey", bench.work / "table", key)
    peer = bench.peer(job, "spark", "rewrite", "window-overwrite", bench.work / "table", key)
    if ours and peer:
        mine, theirs = (run.report["shuffle_bytes"] for run in (ours, peer))
        bench.at_least(job, f"times faster than {peer.engine}", peer.seconds / ours.seconds, 3)
        sizes = f"{mine / 1e6:,.0f} MB of {theirs / 1e6:,.0f}"
        bench.at_most(job, f"shuffle bytes over theirs ({sizes})", mine / theirs, 0.33)


def in_place(bench: Bench, key: str) -> None:
    job = dedup_job(bench, f"dedup --in-place {key}")
    table = bench.work / "table"
    ours = bench.lakekey(job, "dedup", table, "--key", key, *orders.RULE, "--in-place")
    peer = bench.peer(job, "deltalake", "dedup", "duckdb-window", table, key)
    bench.peer(job, "spark", "dedup", "merge-delete", table, key)
    if ours and peer and ours.bytes_written and peer.bytes_written:
        bench.at_least(
            job, f"times faster than {peer.engine}", peer.seconds / ours.seconds, SPEED_UPS[key]
        )
        bench.at_most(
            job, "bytes written over theirs", ours.bytes_written / peer.bytes_written, 0.01
        )


def many_files_table(files: int) -> Path:
    """A checkpointed table whose log lists that many files of Orders, with their statistics. Only
    the first exists, so an engine that read more than the log would fail."""

    def write(table: Path) -> None:
        table.mkdir()
        pq.write_table(next(orders.chunks(1000)), table / "first.parquet")
        convert_to_deltalake(table)
        log = table / "_delta_log"
        actions = map(json.loads, (log / f"{0:020}.json").read_text().splitlines())
        add = next(action["add"] for action in actions if "add" in action)
        stats = json.loads(add["stats"])
        with (log / f"{1:020}.json").open("w") as commit:
            for number in range(1, files):
                stats["minValues"]["ingest_id"] = number * 1000
                stats["maxValues"]["ingest_id"] = number * 1000 + 999
                add |= {"path": f"part-{number:08}.snappy.parquet", "stats": json.dumps(stats)}
                print(json.dumps({"add": add}), file=commit)
        DeltaTable(table).create_checkpoint()

    return orders.cached(f"files-{files}-delta", write)


def open_table(bench: Bench) -> None:
    files = bench.rows // 200
    table = many_files_table(files)
    job = Job(f"open {files:,} files", lambda run: run.report["files"], partial(orders.warm, table))
    ours = bench.lakekey(job, "table", "describe", table)
    peer = bench.peer(job, "deltalake", "open", "add-actions", table)
    bench.peer(job, "spark", "open", "describe-detail", table)
    if ours and peer:
        bench.at_least(job, f"times faster than {peer.engine}", peer.seconds / ours.seconds, 1)


CASES: dict[str, Case] = {
    **{f"in-place-{key}": partial(in_place, key=key) for key in orders.KEYS},
    **{f"on-spark-{key}": partial(on_spark, key=key) for key in orders.KEYS},
    "open": open_table,
}
