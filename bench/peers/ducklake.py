"""DuckLake, with its catalog in a DuckDB file."""

from importlib import resources
from pathlib import Path

import duckdb

from bench.peers import Found, Tasks, upserts


def attach(path: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    package = Path(str(resources.files("duckdb_extension_ducklake")))
    connection.execute(f"LOAD '{next(package.rglob('*.duckdb_extension'))}'")
    connection.execute(
        f"ATTACH 'ducklake:{path}/catalog' AS lake (DATA_PATH '{path}/', OVERRIDE_DATA_PATH true)"
    )
    return connection


def load(path: str, source: str, _key: str) -> Found:
    Path(path).mkdir()
    with attach(path) as connection:
        connection.execute(
            "CREATE TABLE lake.orders AS FROM read_parquet(?)", [upserts.files(source)]
        )
    return {}


def merge(path: str, key: str, *batches: str) -> Found:
    connection = attach(path)

    def apply(batch: str) -> None:
        connection.execute(
            f"""MERGE INTO lake.orders AS target USING (FROM '{batch}') AS source
                ON source.{key} = target.{key}
                WHEN MATCHED AND ({upserts.NEWER}) THEN UPDATE WHEN NOT MATCHED THEN INSERT"""
        )

    found = upserts.timed(apply, batches)
    return found | {"totals": upserts.totals(connection.sql("FROM lake.orders"))}


TASKS: Tasks = {"load": {"load": load}, "merge": {"merge": merge}}
