"""Lance, with a B-tree index on the key."""

import json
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


def get(path: str, key: str, keys: str) -> Found:
    table = lance.dataset(path)
    rows = []
    filters = [f"{key} = {value!r}" for value in json.loads(keys)]
    found = upserts.timed(lambda one: rows.append(table.to_table(filter=one)), filters)
    return found | {"ingest_ids": [row["ingest_id"][0].as_py() for row in rows]}


TASKS: Tasks = {
    "get": {"index": get},
    "load": {"load": load},
    "merge": {"index": partial(merge, True), "scan": partial(merge, False)},
}
