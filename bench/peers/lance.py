"""Lance, with a B-tree index on the key."""

from functools import partial

import lance
import pyarrow.parquet as pq

from bench.peers import Found, Tasks, upserts


def load(path: str, source: str, key: str) -> Found:
    lance.write_dataset(upserts.read(source), path).create_scalar_index(key, "BTREE")
    return {}


def merge(use_index: bool, path: str, key: str, *batches: str) -> Found:
    table = lance.dataset(path)

    def apply(batch: str) -> None:
        builder = table.merge_insert(key).use_index(use_index)
        builder.when_matched_update_all(upserts.NEWER).when_not_matched_insert_all()
        builder.execute(pq.read_table(batch))

    found = upserts.timed(apply, batches)
    rows = lance.dataset(path).scanner(columns=upserts.COLUMNS).to_reader()
    return found | {"totals": upserts.totals(rows)}


TASKS: Tasks = {
    "load": {"load": load},
    "merge": {"index": partial(merge, True), "scan": partial(merge, False)},
}
