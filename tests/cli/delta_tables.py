"""Small tables that lakekey writes and delta-rs reads, or in a rerun on Iceberg, pyiceberg."""

import json

import duckdb
import iceberg_rerun
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake


def load(lakekey, csv, *flags, name="t"):
    (lakekey.folder / "in.csv").write_text(csv)
    lakekey("cat", "in.csv", "-o", name, *flags)
    return lakekey.folder / name


def rows(table, columns="*", store=None):
    """Sorted, with NULL last."""
    if iceberg_rerun.holds(table):
        found = iceberg_rerun.read(table)
        if columns != "*":
            found = pa.table(duckdb.from_arrow(found).query("t", f"SELECT {columns} FROM t"))
    else:
        query = QueryBuilder().register("t", DeltaTable(table, storage_options=store))
        found = pa.table(query.execute(f"SELECT {columns} FROM t").read_all())
    tuples = [tuple(row.values()) for row in found.to_pylist()]
    return sorted(tuples, key=lambda row: [(value is None, value) for value in row])


def version(table):
    if iceberg_rerun.holds(table):
        return max(iceberg_rerun.snapshot_ids(table.name))
    return DeltaTable(table).version()


def files(folder):
    """Each file's bytes. The cache is left out, since any command may fill it."""
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and "_lakekey" not in path.parts
    }


def refused(lakekey, *command, status):
    """The message and hint of a refusal, which must leave every file as it was."""
    before = files(lakekey.folder)
    error = lakekey.json(*command, status=status)["error"]
    assert files(lakekey.folder) == before
    return f"{error['message']}\n{error['hint']}"


def append(table, **columns):
    """As another engine, which knows nothing of keys."""
    if iceberg_rerun.holds(table):
        iceberg_rerun.append(table, pa.table(columns))
    else:
        write_deltalake(table, pa.table(columns), mode="append")


def actions(table, kind):
    """Of the latest commit."""
    lines = max((table / "_delta_log").glob("*0*.json")).read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def cached(table, ending=""):
    return sorted(table.glob(f"_lakekey/*/*{ending}"))
