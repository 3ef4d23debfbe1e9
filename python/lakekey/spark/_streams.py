"""For Structured Streaming: sinks that a replay cannot harm, and a deduplicator."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.streaming.state import GroupState
from pyspark.sql.types import BinaryType, StructField, StructType

import lakekey
from lakekey import options as o
from lakekey._values import quoted
from lakekey.errors import usage
from lakekey.spark._frames import POSITION, kernel, key_columns, map_tables, with_position

if TYPE_CHECKING:
    import pandas as pd

Sink: TypeAlias = Callable[[DataFrame, int], None]
_ROW = "_lakekey_row"


def _sink(apply: Callable[..., object], table: o.Path, app_id: str | None, options: Any) -> Sink:
    def write(batch: DataFrame, batch_id: int) -> None:
        # A query's id lasts as long as its checkpoint, and so as long as its batch numbers do.
        app = app_id or batch.sparkSession.sparkContext.getLocalProperty("sql.streaming.queryId")
        if not app:
            raise usage("there is no streaming query to take an id from", "give the sink an app_id")
        apply(table, batch.toArrow(), txn=f"{app}:{batch_id}", **options)

    return write


def merge_sink(
    table: o.Path, *, app_id: str | None = None, **options: Unpack[o.MergeOptions]
) -> Sink:
    """For foreachBatch: lakekey.merge on the driver, skipping the batches that the table has."""
    return _sink(lakekey.merge, table, app_id, options)


def cdc_sink(table: o.Path, *, app_id: str | None = None, **options: Unpack[o.CdcOptions]) -> Sink:
    """For foreachBatch: lakekey.cdc on the driver, skipping the batches that the table has."""
    return _sink(lakekey.cdc, table, app_id, options)


def first_occurrences(stream: DataFrame, *, key: o.Names, ttl: timedelta) -> DataFrame:
    """The rows whose key was not emitted less than `ttl` ago, by the clock.

    A duplicate does not extend the window, and a key's state goes when its window ends.
    """
    if not isinstance(ttl, timedelta) or ttl < timedelta(milliseconds=1):
        raise usage(f"ttl cannot be {ttl!r}", "give a timedelta, such as timedelta(hours=24)")
    ttl_ms = ttl // timedelta(milliseconds=1)
    names = key_columns(stream, key)
    aliases = [f"k{i}" for i in range(len(names))]
    schema = stream.schema
    arrow_schema = stream.sparkSession.createDataFrame([], schema).toArrow().schema

    # Rows pass the stateful step packed, since pandas would turn an integer beside a NULL into a
    # float.
    def pack(table: pa.Table) -> pa.Table:
        kept = kernel(table, key=[*map(quoted, names)], ties="first", null_keys="reject")
        rows = pa.array(map(pickle.dumps, kept.to_pylist()), pa.binary())
        return kept.select(names).rename_columns(aliases).append_column(_ROW, rows)

    def first_of_key(
        _key: Any, frames: Iterable["pd.DataFrame"], state: GroupState
    ) -> Iterator["pd.DataFrame"]:
        if state.hasTimedOut:
            state.remove()
            return
        now = state.getCurrentProcessingTimeMs()
        frames = list(frames)
        if not state.exists or now - state.get[0] >= ttl_ms:
            state.update((now,))
            first = min(frames, key=lambda frame: frame[POSITION].min())
            yield first.iloc[[first[POSITION].argmin()]][[_ROW]]
        state.setTimeoutDuration(state.get[0] + ttl_ms - now)

    def unpack(table: pa.Table) -> pa.Table:
        rows = [pickle.loads(row) for row in table[_ROW].to_pylist()]
        return pa.Table.from_pylist(rows, arrow_schema)

    row = StructField(_ROW, BinaryType())
    keys = [
        StructField(alias, schema[name].dataType)
        for alias, name in zip(aliases, names, strict=True)
    ]
    firsts = (
        map_tables(stream, pack, with_position([*keys, row]))
        .groupBy(*aliases)
        .applyInPandasWithState(
            first_of_key, StructType([row]), "emitted_ms long", "append", "ProcessingTimeTimeout"
        )
    )
    return map_tables(firsts, unpack, schema)
