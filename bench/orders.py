"""The Orders data set: ten columns, in which a tenth of the rows repeat an earlier key."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

SEED = 20240309
FILE_ROWS = 1_000_000
KEYS = ("order_id", "order_uuid")
RULE = ("--latest", "updated_at,ingest_id")

_START_SECONDS = 1_704_067_200  # 2024-01-01
_YEAR_SECONDS = 366 * 86_400
STATUSES = ("created", "paid", "packed", "shipped", "delivered", "returned")
_HEX_PAIRS = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)


def data_dir() -> Path:
    """Where generated data is kept between runs."""
    return Path(os.environ.get("LAKEKEY_BENCH_DATA", Path(__file__).parent / "data")).resolve()


def label(rows: int) -> str:
    return f"{rows // 1_000_000}m" if rows % 1_000_000 == 0 else str(rows)


def cached(name: str, write: Callable[[Path], None]) -> Path:
    """The file or folder `name` in data_dir(), written on first use and never left half done."""
    path = data_dir() / name
    if not path.exists():
        data_dir().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".staging-", dir=data_dir()) as staging:
            write(Path(staging, name))
            Path(staging, name).rename(path)
    return path


def warm(source: Path) -> None:
    """Puts an input in the page cache, so that the first engine does not pay for the rest."""
    block = bytearray(1 << 20)
    for path in filter(Path.is_file, [source, *source.rglob("*")]):
        with path.open("rb", buffering=0) as file:
            while file.readinto(block):
                pass


def _mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The SplitMix64 finaliser. It is one-to-one, so distinct numbers give distinct keys."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def ids_for(numbers: NDArray[np.int64]) -> NDArray[np.uint64]:
    return _mix(numbers.astype(np.uint64) + np.uint64(SEED))


def uuids(ids: NDArray[np.uint64]) -> pa.Array:
    high = _mix(ids)
    digits = _HEX_PAIRS[np.stack([high, _mix(~ids)], axis=1).view(np.uint8)].view(np.uint8)
    text = np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1))
    offsets = np.arange(len(ids) + 1, dtype=np.int32) * np.int32(36)
    return pa.StringArray.from_buffers(len(ids), pa.py_buffer(offsets), pa.py_buffer(text))


def rows_for(numbers: NDArray[np.int64], first_row: int, rng: np.random.Generator) -> pa.Table:
    """One row for each key number. `ingest_id` counts up from `first_row`."""
    count = len(numbers)
    ids = ids_for(numbers)
    seconds = _START_SECONDS + rng.integers(0, _YEAR_SECONDS, count)
    customers = pa.array(rng.integers(1, 2_000_000, count))
    cents = np.stack([rng.integers(100, 100_000, count), np.zeros(count, np.int64)], axis=1)
    return pa.table(
        {
            "order_id": ids.view(np.int64),
            "order_uuid": uuids(ids),
            "updated_at": pa.array(seconds * 1_000_000, pa.timestamp("us", "UTC")),
            "ingest_id": np.arange(first_row, first_row + count),
            "customer_id": customers,
            "country_id": rng.integers(1, 200, count, dtype=np.int32),
            "amount": pa.Array.from_buffers(
                pa.decimal128(12, 2), count, [None, pa.py_buffer(cents)]
            ),
            "status": pa.array(STATUSES).take(rng.integers(0, len(STATUSES), count)),
            "email": pc.binary_join_element_wise(
                "user", customers.cast(pa.string()), "@example.com", ""
            ),
            "discount": pa.array(rng.integers(1, 50, count) / 100, mask=rng.random(count) < 0.3),
        }
    )


def chunks(rows: int) -> Iterator[pa.Table]:
    """The data set, a file's worth at a time. A repeat takes any key seen so far, evenly."""
    keys_so_far = 0
    for first_row in range(0, rows, FILE_ROWS):
        rng = np.random.default_rng([SEED, first_row])
        count = min(FILE_ROWS, rows - first_row)
        fresh = np.ones(count, bool)
        fresh[1 + rng.choice(count - 1, count // 10, replace=False)] = False
        seen = keys_so_far + np.cumsum(fresh)
        keys_so_far = int(seen[-1])
        yield rows_for(np.where(fresh, seen - 1, rng.integers(0, seen)), first_row, rng)


def parquet_folder(rows: int, checksums: bool = False) -> Path:
    """Snappy files of two row groups each."""

    def write(folder: Path) -> None:
        folder.mkdir()
        for number, chunk in enumerate(chunks(rows)):
            file = folder / f"part-{number:05}.parquet"
            pq.write_table(
                chunk,
                file,
                row_group_size=FILE_ROWS // 2,
                compression="snappy",
                write_page_checksum=checksums,
            )

    return cached(f"orders-{label(rows)}{'-checksums' if checksums else ''}", write)
