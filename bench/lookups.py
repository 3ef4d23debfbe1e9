"""get against Lance and DuckDB, and diff against DuckDB's full join, on the clean Orders."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow.parquet as pq

from bench import merge, orders, upserts
from bench.delta import link_tree
from bench.harness import Bench, Case, Job, Run, package
from bench.peers.upserts import timed, totals

CALLS = 200
COUNTS = ("inserted", "updated", "deleted", "unchanged")
MEMORY_LIMIT_MB = 1000


def some_keys(bench: Bench, key: str, count: int) -> list[object]:
    numbers = np.random.default_rng(orders.SEED).choice(merge.key_count(bench.rows), count, False)
    ids = orders.ids_for(numbers)
    return list(ids.view(np.int64).tolist() if key == "order_id" else orders.uuids(ids).to_pylist())


def get_one(bench: Bench, key: str) -> None:
    table = merge.indexed(merge.clean_table(bench.rows), key)
    keys = some_keys(bench, key, CALLS)
    job = Job(f"get one {key}", lambda _: None, partial(orders.warm, table))
    if first := bench.lakekey(job, "get", table, keys[0], "-o", bench.work / "found.csv"):
        bench.at_most(job, "MB read", first.report["bytes_read"] / 1e6, 1)
        handle = package().Table(table, quiet=True)
        rows = []
        own: Any = timed(lambda one: rows.append(handle.get(one).to_arrow()), list(map(str, keys)))
        ours = Run("lakekey, a handle", own["seconds"], None, {})
        bench.measure(job, "ms on a handle", ours.seconds * 1e3)
        if "lance" in bench.engines:
            orders.warm(peer := upserts.peer_table("lance", bench.rows, key))
            found = upserts.call_peer("lance", "get", "index", peer, key, json.dumps(keys))
            if found["ingest_ids"] != [row["ingest_id"][0].as_py() for row in rows]:
                raise SystemExit(f"{job.name}: Lance found other rows")
            bench.measure(job, "ms in Lance", found["seconds"] * 1e3)
            bench.at_least(job, "times faster than Lance", found["seconds"] / ours.seconds, 1)


def get_many(bench: Bench, key: str) -> None:
    clean = merge.clean_table(bench.rows)
    table = merge.indexed(clean, key)
    keys, out = some_keys(bench, key, 1000), bench.work / "found.parquet"
    job = Job(
        f"get 1,000 {key}",
        lambda _: totals(duckdb.read_parquet(str(out))),
        partial(orders.warm, table),
    )
    ours = bench.lakekey(job, "get", table, *keys, "-o", out)
    peer = bench.peer(job, "duckdb", "get", "in", clean, key, json.dumps(keys), out)
    merge.faster(bench, job, ours, peer, 20)


def merged(bench: Bench, size: int) -> Path:
    """The clean Orders, whose version 2 is a merge of `size` rows."""

    def write(table: Path) -> None:
        link_tree(merge.indexed(merge.clean_table(bench.rows), "order_id"), table)
        pq.write_table(merge.batch(size, merge.key_count(bench.rows)), batch := f"{table}.parquet")
        merge.lakekey("merge", table, batch)

    return orders.cached(f"merged-{orders.label(bench.rows)}-{size}", write)


def copy_of(table: Path, is_shuffled: bool) -> Path:
    """A table of other files, which has no key and which DuckDB can read."""

    def write(copy: Path) -> None:
        if is_shuffled:
            query = f'FROM "{table.name}" ORDER BY order_uuid'
            merge.lakekey("sql", query, "--lake", table.parent, "-o", copy)
        else:
            merge.lakekey("cat", table, "-o", copy)

    return orders.cached(f"{table.name}-{'shuffled' if is_shuffled else 'copy'}", write)


def diff(bench: Bench, size: int | None, is_shuffled: bool = False) -> None:
    """Without a `size`, the merge has a hundredth of the rows."""
    before, table = merge.clean_table(bench.rows), merged(bench, size or bench.rows // 100)
    after = copy_of(table, is_shuffled)

    def warm() -> None:
        for folder in (before, after, table):
            orders.warm(folder)

    job = Job(
        f"diff after {size or bench.rows // 100:,} changes{', shuffled' * is_shuffled}",
        lambda run: ([run.report[name] for name in COUNTS], run.report["columns"]),
        warm,
    )
    peer = bench.peer(job, "duckdb", "diff", "full-join", before, after, "order_id")
    args = ("diff", before, after, "--key", "order_id")
    merge.faster(bench, job, bench.lakekey(job, *args), peer, 3)
    limit = ("--memory-limit", f"{MEMORY_LIMIT_MB}MB")
    limited = bench.lakekey(job, *args, *limit, label=f"lakekey, in {MEMORY_LIMIT_MB} MB")
    if limited and limited.peak_bytes:
        bench.at_most(job, "MB resident", limited.peak_bytes / 1e6, MEMORY_LIMIT_MB)
    if size:
        versions = bench.lakekey(job, "diff", table, "--from", 1, label="lakekey, by versions")
        merge.faster(bench, job, versions, peer, 100)


GET_CASES = merge.for_each_key({"one": get_one, "many": get_many})
DIFF_CASES: dict[str, Case] = {
    "small-merge": partial(diff, size=1000),
    "copy": partial(diff, size=None),
    "shuffled": partial(diff, size=None, is_shuffled=True),
}
