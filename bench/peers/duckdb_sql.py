"""A SQL script over the Parquet files of a lake's Delta tables, in two builds of DuckDB.

The clock stops when DuckDB has a query's rows, before they are spelled for comparison.
"""

import ctypes
import sys
import time
from pathlib import Path
from typing import Self

import duckdb

from bench.peers import Found
from bench.tpch import comparable

_DOUBLE = 11  # DUCKDB_TYPE_DOUBLE


def _set_up(lake: Path, script: str | None) -> str:
    """Makes a view of each table that the script may name, or of all."""
    views = [
        f"CREATE VIEW {table.name} AS FROM '{table}/*.parquet'"
        for table in lake.iterdir()
        if script is None or table.name in script
    ]
    return ";".join(["SET parquet_metadata_cache = true", *views])


def _queries(script: str) -> list[str]:
    return [query for query in script.split(";") if query.strip()]


def _found(seconds: float, answers: list[list[list[str]]]) -> Found:
    *earlier, last = [{"rows": rows} for rows in answers]
    return {"seconds": seconds, "earlier": earlier, **last}


def in_package(lake: str, script: str) -> Found:
    set_up, queries = _set_up(Path(lake), script), _queries(script)
    start = time.perf_counter()
    connection = duckdb.connect().execute(set_up)
    results = [connection.execute(query).fetchall() for query in queries]
    return _found(time.perf_counter() - start, list(map(comparable, results)))


class Library:
    """A connection in conda-forge's libduckdb, which lakekey loads, with a lake's tables."""

    def __init__(self, lake: Path, script: str | None = None) -> None:
        self._api = ctypes.CDLL(f"{sys.prefix}/lib/libduckdb.so")
        self._api.duckdb_value_varchar.restype = ctypes.c_char_p
        self._database, self._connection = ctypes.c_void_p(), ctypes.c_void_p()
        self._api.duckdb_open(None, ctypes.byref(self._database))
        self._api.duckdb_connect(self._database, ctypes.byref(self._connection))
        self.free(self.run(_set_up(lake, script)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._api.duckdb_disconnect(ctypes.byref(self._connection))
        self._api.duckdb_close(ctypes.byref(self._database))

    def run(self, sql: str) -> object:
        """A result that holds all of its rows."""
        result = ctypes.create_string_buffer(64)
        if self._api.duckdb_query(self._connection, sql.encode(), result) != 0:
            sys.exit(f"DuckDB failed on {sql}")
        return result

    def free(self, result: object) -> None:
        self._api.duckdb_destroy_result(result)

    def rows(self, result: object) -> list[list[str]]:
        api = self._api

        def cell(column: int, row: int) -> object:
            text = api.duckdb_value_varchar(result, ctypes.c_uint64(column), ctypes.c_uint64(row))
            if text is None:
                return None
            is_double = api.duckdb_column_type(result, ctypes.c_uint64(column)) == _DOUBLE
            return float(text) if is_double else text.decode()

        return comparable(
            [cell(column, row) for column in range(api.duckdb_column_count(result))]
            for row in range(api.duckdb_row_count(result))
        )


def in_library(lake: str, script: str) -> Found:
    start = time.perf_counter()
    library = Library(Path(lake), script)
    results = [library.run(query) for query in _queries(script)]
    return _found(time.perf_counter() - start, list(map(library.rows, results)))
