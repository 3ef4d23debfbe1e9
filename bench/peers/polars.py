"""Polars. It is free to reorder rows."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import polars as pl

from bench.peers import Found, Tasks

_ORDER = ["updated_at", "ingest_id"]


def warm_up() -> None:
    """Starts the pool of threads."""
    pl.LazyFrame({"n": [1, 1]}).group_by("n").len().collect(engine="streaming")


def _scan(source: str) -> pl.LazyFrame:
    if source.endswith(".csv"):
        return pl.scan_csv(source)
    if source.endswith(".jsonl"):
        return pl.scan_ndjson(source)
    return pl.scan_parquet(f"{source}/*.parquet")


def _columns(key: str) -> pl.Expr:
    """`key` is a list of columns, or * for all."""
    return pl.all() if key == "*" else pl.col(key.split(","))


def _one_value(key: str) -> pl.Expr:
    return pl.struct(_columns(key)) if key == "*" or "," in key else pl.col(key)


def check_by_group(engine: Literal["streaming", "in-memory"], source: str, key: str) -> Found:
    sizes = pl.col("len")
    counts = _scan(source).group_by(_columns(key)).len()
    totals = counts.select(
        rows=sizes.sum(), distinct_keys=pl.len(), duplicate_keys=(sizes > 1).sum()
    )
    return totals.collect(engine=engine).row(0, named=True)


def check_by_sort(source: str, key: str) -> Found:
    keys = _scan(source).select(_one_value(key)).collect().to_series().sort()
    repeat = (keys == keys.shift()).fill_null(False)
    return {
        "rows": len(keys),
        "distinct_keys": (~repeat).sum(),
        "duplicate_keys": (repeat & ~repeat.shift(fill_value=False)).sum(),
    }


def check_distinct_first(source: str, key: str) -> Found:
    """Groups only if a count of the distinct keys shows that some repeat."""
    rows, distinct = _scan(source).select(pl.len(), _one_value(key).n_unique()).collect().row(0)
    if distinct < rows:
        return check_by_group("streaming", source, key)
    return {"rows": rows, "distinct_keys": distinct, "duplicate_keys": 0}


def _sort_unique(rows: pl.LazyFrame, key: str) -> pl.LazyFrame:
    return rows.sort(_ORDER).unique(key.split(","), keep="last")


def _semi_join(rows: pl.LazyFrame, key: str) -> pl.LazyFrame:
    """Leans on ingest_id being unique."""
    winners = _sort_unique(rows.select(_columns(key), *_ORDER), key).select("ingest_id").collect()
    return rows.join(winners.lazy(), on="ingest_id", how="semi")


def _aggregate(rows: pl.LazyFrame, key: str) -> pl.LazyFrame:
    """The greatest of one number that holds both order columns. Leans on ingest_id being unique."""
    shift = pl.lit(2**32, pl.Int128)
    order = pl.col("updated_at").to_physical().cast(pl.Int128) * shift + pl.col("ingest_id")
    best = rows.select(_columns(key), best=order).group_by(_columns(key)).max()
    winners = best.select(ingest_id=(pl.col("best") % shift).cast(pl.Int64)).collect()
    return rows.join(winners.lazy(), on="ingest_id", how="semi")


def _keys_first(rows: pl.LazyFrame, key: str) -> pl.LazyFrame:
    """Ranks only the rows of repeated keys, from three columns, then streams out the rest."""
    keys = rows.select(_columns(key), *_ORDER).with_row_index().collect()
    repeated = keys.filter(_one_value(key).is_duplicated()).sort(_ORDER)
    losers = repeated.filter(~_one_value(key).is_last_distinct())["index"]
    return rows.with_row_index().filter(~pl.col("index").is_in(losers.implode())).drop("index")


def _keys_first_in_memory(rows: pl.LazyFrame, key: str) -> pl.LazyFrame:
    return _keys_first(rows.collect().lazy(), key)


def dedup(
    winners: Callable[[pl.LazyFrame, str], pl.LazyFrame], source: str, key: str, out: str
) -> Found:
    rows = winners(_scan(source), key)
    if out.endswith(".csv"):
        rows.sink_csv(out, maintain_order=False)
    elif out.endswith(".jsonl"):
        rows.sink_ndjson(out, maintain_order=False)
    else:
        Path(out).mkdir()
        rows.sink_parquet(f"{out}/rows.parquet", compression="snappy", maintain_order=False)
    return {}


def _statistics(name: str, kind: pl.DataType, job: str) -> pl.Expr:
    """A struct of what `profile` gives. Text is spared the search for numbers in it."""
    column = pl.col(name).to_physical()
    calls = {"count": column.count(), "min": column.min(), "max": column.max()}
    if kind.is_numeric():
        numbers = pl.col(name).cast(pl.Float64)
        calls |= {"mean": numbers.mean(), "stddev": numbers.std()}
    if job == "approx":
        calls["approx_count_distinct"] = column.approx_n_unique()
    if job == "exact":
        calls["count_distinct"] = column.drop_nulls().n_unique()
    if job == "exact" and kind != pl.String:
        calls |= {f"{25 * i}%": column.quantile(i / 4, "equiprobable") for i in (1, 2, 3)}
    return pl.struct(call.alias(label) for label, call in calls.items()).alias(name)


def profile(
    engine: Literal["streaming", "in-memory"], together: bool, source: str, job: str
) -> Found:
    rows = _scan(source)
    items = [_statistics(name, kind, job) for name, kind in rows.collect_schema().items()]
    lists = [items] if together else [[item] for item in items]
    found = [rows.select(some).collect(engine=engine).row(0) for some in lists]
    return {"columns": [cell for row in found for cell in row]}


TASKS: Tasks = {
    "profile": {
        "streaming": partial(profile, "streaming", True),
        "by-column": partial(profile, "in-memory", False),
    },
    "check": {
        "group": partial(check_by_group, "streaming"),
        "group-in-memory": partial(check_by_group, "in-memory"),
        "sort": check_by_sort,
        "distinct-first": check_distinct_first,
    },
    "dedup": {
        "sort-unique": partial(dedup, _sort_unique),
        "semi-join": partial(dedup, _semi_join),
        "aggregate": partial(dedup, _aggregate),
        "keys-first": partial(dedup, _keys_first),
        "keys-first-in-memory": partial(dedup, _keys_first_in_memory),
    },
    "distinct": {"unique": partial(dedup, lambda rows, _: rows.unique())},
}
