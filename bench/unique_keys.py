"""What a second key costs a merge of 1,000 rows into the clean Orders."""

from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from bench import orders
from bench.delta import link_tree
from bench.harness import Bench, Case, Job
from bench.merge import batch, clean_table, counted, indexed, key_count, lakekey, paths

KEYS = {
    "column": ("--unique", "order_uuid"),
    "expression": ("--unique", "lower(trim(order_uuid))", "--where", "status <> 'returned'"),
    "duckdb": ("--unique", "replace(order_uuid, '-', '')"),
}


def merge(bench: Bench, kind: str) -> None:
    one_key = indexed(clean_table(bench.rows), "order_id")
    rows = batch(1000, key_count(bench.rows))

    def write(table: Path) -> None:
        link_tree(one_key, table)
        lakekey("key", "add", table, *KEYS[kind])

    def job(original: Path) -> Job:
        def prepare() -> None:
            table, file = paths(bench)
            link_tree(original, table)
            pq.write_table(rows, file)
            orders.warm(table / "_lakekey")

        return Job(f"merge 1,000 with {' '.join(KEYS[kind])}", counted, prepare)

    two_keys = job(orders.cached(f"{one_key.name}-unique-{kind}", write))
    one = bench.lakekey(job(one_key), "merge", *paths(bench), label="lakekey, one key")
    two = bench.lakekey(two_keys, "merge", *paths(bench), label="lakekey, two keys")
    if one and two:
        bench.at_most(two_keys, "time over that with one key", two.seconds / one.seconds, 2)


CASES: dict[str, Case] = {kind: partial(merge, kind=kind) for kind in KEYS}
