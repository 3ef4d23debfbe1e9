"""What the table formats that take a series of batches have in common.

Their task `load` makes a table of some Parquet files. `merge` applies batches to it in one
process, and reports the median time of all but the first, which is part of starting up.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.dataset

from bench.peers import Found

COLUMNS = ["order_id", "updated_at", "ingest_id", "amount", "status"]
#: DuckDB's hashes differ between its versions, so the fingerprint is of sums.
TOTALS = """count(*), sum(order_id % 1009 * ingest_id), sum(epoch_us(updated_at)), sum(amount),
            sum(length(status))"""
NEWER = """source.updated_at > target.updated_at
           OR (source.updated_at = target.updated_at AND source.ingest_id > target.ingest_id)"""


def totals(rows: duckdb.DuckDBPyRelation | pa.RecordBatchReader) -> list[str]:
    relation = duckdb.from_arrow(rows) if isinstance(rows, pa.RecordBatchReader) else rows
    return [str(total) for total in relation.aggregate(TOTALS).fetchall()[0]]


def files(folder: str) -> list[str]:
    return sorted(map(str, Path(folder).glob("*.parquet")))


def read(folder: str) -> pa.RecordBatchReader:
    return pyarrow.dataset.dataset(files(folder)).scanner().to_reader()


def timed(merge: Callable[[str], object], batches: Sequence[str]) -> Found:
    seconds = []
    for batch in batches:
        began = time.perf_counter()
        merge(batch)
        seconds.append(time.perf_counter() - began)
    return {"seconds": statistics.median_low(seconds[1:])}
