"""What the tests of reading Iceberg share."""

import pyarrow as pa
import pyarrow.parquet as pq


def rows_of(table):
    """In no order, with NULL and nested values comparable."""
    return sorted(table.to_pylist(), key=repr)


def read(lakekey, source, *flags):
    lakekey("cat", source, "-o", "read.parquet", "--overwrite", *flags)
    return pq.read_table(lakekey.folder / "read.parquet")


def query(lakekey, ice, sql):
    lakekey("sql", sql, "--lake", ice.url, "-o", "read.parquet", "--overwrite")
    return pq.read_table(lakekey.folder / "read.parquet")


def ids(table):
    return sorted(table["id"].to_pylist())


def batch(*keys, v="a"):
    return pa.table({"id": pa.array(keys, pa.int64()), "v": pa.array([v] * len(keys), pa.string())})


def head(ice, table="t"):
    return ice.load(table).current_snapshot().snapshot_id


def refusal(lakekey, *args):
    error = lakekey.json(*args, status=2)["error"]
    return f"{error['message']}\n{error['hint']}"
