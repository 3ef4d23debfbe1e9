"""The tables of the matrix: Orders with other keys, repeats, sizes and layouts."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from bench import orders

Numbers = NDArray[np.int64]

#: The columns of each kind of key. None stands for whole rows.
KEYS = {
    "random": "order_id",
    "ascending": "order_id",
    "dense": "order_id",
    "uuid": "order_uuid",
    "short": "order_id",
    "long": "order_id",
    "dictionary": "order_id",
    "composite": "status,country_id,order_id",
    "rows": None,
}
#: The percentage of rows that repeat an earlier key. Under "hot" they all repeat the same one.
REPEATS = {"none": 0, "10": 10, "95": 95, "hot": 50}


@dataclass(frozen=True)
class Shape:
    key: str
    repeats: str
    rows: int
    codec: str = "snappy"
    #: Default: one for each million rows.
    files: int | None = None
    #: With one column, only the key is stored.
    columns: int = 10
    format: str = "parquet"

    @property
    def name(self) -> str:
        words = [self.key, self.repeats, orders.label(self.rows)]
        if self.codec != "snappy":
            words.append(self.codec)
        if self.files:
            words.append(f"{self.files}-files")
        if self.columns != 10:
            words.append(f"{self.columns}-columns")
        if self.format != "parquet":
            words.append(self.format)
        return "-".join(words)


def _key_numbers(shape: Shape) -> Iterator[Numbers]:
    """Each row's key as a number. Numbers first occur in ascending order."""
    keys_so_far = 0
    for first_row in range(0, shape.rows, orders.FILE_ROWS):
        rng = np.random.default_rng([orders.SEED, first_row, 1])
        count = min(orders.FILE_ROWS, shape.rows - first_row)
        fresh = np.ones(count, bool)
        if shape.key == "ascending" and shape.repeats == "hot":
            fresh = abs(np.arange(first_row, first_row + count) - shape.rows // 2) > shape.rows // 4
        else:
            repeats = count * REPEATS[shape.repeats] // 100
            fresh[1 + rng.choice(count - 1, repeats, replace=False)] = False
        seen = keys_so_far + np.cumsum(fresh)
        keys_so_far = int(seen[-1])
        if shape.key == "ascending":
            yield seen - 1
        else:
            yield np.where(fresh, seen - 1, 0 if shape.repeats == "hot" else rng.integers(0, seen))


@functools.lru_cache(1)
def _shuffled(count: int) -> Numbers:
    return np.random.default_rng(orders.SEED).permutation(count)


def _text(*parts: str | pa.Array | Numbers) -> pa.Array:
    texts = [part if isinstance(part, str) else pc.cast(part, pa.string()) for part in parts]
    return pc.binary_join_element_wise(*texts, "")


def _key_columns(shape: Shape, numbers: Numbers) -> dict[str, pa.Array | Numbers]:
    """Each is one-to-one, so rows share a key exactly when they share a number."""
    ids = orders.ids_for(numbers)
    scattered = numbers * 2_654_435_761 % 2**32
    match shape.key:
        case "ascending":
            return {"order_id": 10**15 + numbers * 1000 + (ids % 1000).astype(np.int64)}
        case "dense":
            distinct = shape.rows - shape.rows * REPEATS[shape.repeats] // 100
            return {"order_id": _shuffled(distinct)[numbers]}
        case "short" | "dictionary":
            return {"order_id": _text("C", scattered)}
        case "long":
            page = "https://shop.example.com/catalog/products/"
            return {"order_id": _text(page, orders.uuids(ids), "?campaign=spring&ref=", scattered)}
        case "composite":
            return {
                "status": pa.array(orders.STATUSES).take(scattered % 4),
                "country_id": pa.array(scattered // 4 % 200, pa.int32()),
                "order_id": scattered // 800,
            }
    return {"order_id": ids.view(np.int64)}


def _chunks(shape: Shape) -> Iterator[pa.Table]:
    rng = np.random.default_rng(orders.SEED)
    if shape.key == "rows":
        distinct = orders.rows_for(np.arange(shape.rows), 0, rng)
        yield from map(distinct.take, _key_numbers(shape))
        return
    for number, numbers in enumerate(_key_numbers(shape)):
        columns = _key_columns(shape, numbers)
        if shape.columns > 1:
            rows = orders.rows_for(numbers, number * orders.FILE_ROWS, rng)
            columns = dict(zip(rows.column_names, rows.columns, strict=True)) | columns
        for extra in range(10, shape.columns):
            values = rng.integers(0, 2 ** (1 + extra % 8), len(numbers), np.int32)
            columns[f"attribute_{extra}"] = values
        yield pa.table(columns)


def _write_parquet(shape: Shape, folder: Path) -> None:
    folder.mkdir()
    rows = pa.concat_tables(_chunks(shape)) if shape.files else None
    if rows and shape.files:
        step = -(-shape.rows // shape.files)
        pieces: Iterator[pa.Table] = (rows.slice(at, step) for at in range(0, shape.rows, step))
    else:
        pieces = _chunks(shape)
    for number, piece in enumerate(pieces):
        pq.write_table(
            piece,
            folder / f"part-{number:05}.parquet",
            row_group_size=orders.FILE_ROWS // 2,
            compression=shape.codec,
            dictionary_pagesize_limit=2**30 if shape.key == "dictionary" else None,
        )


def _write_text(shape: Shape, file: Path) -> None:
    parquet = source(replace(shape, format="parquet"))
    form = "csv" if shape.format == "csv" else "json"
    rows = f"SELECT * REPLACE (updated_at::TIMESTAMP AS updated_at) FROM '{parquet}/*.parquet'"
    duckdb.connect().execute(f"SET TimeZone = 'UTC'; COPY ({rows}) TO '{file}' (FORMAT {form})")


def source(shape: Shape) -> Path:
    """The file or folder, which is written on first use."""
    if shape.key == "uuid":
        shape = replace(shape, key="random")  # That table has both columns.
    if shape == Shape("random", "10", shape.rows):
        return orders.parquet_folder(shape.rows)
    is_parquet = shape.format == "parquet"
    write: Callable[[Shape, Path], None] = _write_parquet if is_parquet else _write_text
    name = f"matrix-{shape.name}{'' if is_parquet else '.' + shape.format}"
    return orders.cached(name, functools.partial(write, shape))
