"""DuckDB. It is free to reorder rows and to write a file for each thread."""

import json
from functools import cache, partial
from pathlib import Path

import duckdb

from bench.peers import Found, Tasks, duckdb_sql

_ORDER = "updated_at DESC, ingest_id DESC"
WINDOW = f"FROM rows QUALIFY row_number() OVER (PARTITION BY {{key}} ORDER BY {_ORDER}) = 1"
# The last three find the winners from three columns. They lean on ingest_id being unique.
_WINNERS = {
    "window": WINDOW,
    "distinct-on": f"SELECT DISTINCT ON ({{key}}) * FROM rows ORDER BY {{key}}, {_ORDER}",
    "semi-join": """FROM rows SEMI JOIN (
        SELECT max((updated_at, ingest_id))[2] AS ingest_id FROM rows GROUP BY {key}
    ) USING (ingest_id)""",
    "aggregate": """FROM rows SEMI JOIN (
        SELECT arg_max(ingest_id, (epoch_us(updated_at)::HUGEINT << 32) + ingest_id) AS ingest_id
        FROM rows GROUP BY {key}
    ) USING (ingest_id)""",
    "anti-join": f"""FROM rows ANTI JOIN (
        SELECT ingest_id FROM rows
        WHERE ({{key}}) IN (SELECT {{key}} FROM rows GROUP BY ALL HAVING count(*) > 1)
        QUALIFY row_number() OVER (PARTITION BY {{key}} ORDER BY {_ORDER}) > 1
    ) USING (ingest_id)""",
}


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"preserve_insertion_order": False})
    connection.execute("SET enable_progress_bar = false")
    return connection


@cache
def warm_up() -> duckdb.DuckDBPyConnection:
    return connect()


def _open(source: str) -> duckdb.DuckDBPyConnection:
    connection = warm_up()
    if source.endswith(".csv"):
        connection.read_csv(source).create_view("rows")
    elif source.endswith(".jsonl"):
        connection.read_json(source).create_view("rows")
    else:
        connection.read_parquet(f"{source}/*.parquet").create_view("rows")
    return connection


def check(source: str, key: str) -> Found:
    """`key` is a list of columns, or * for all."""
    query = f"""SELECT sum(n), count(*), count_if(n > 1)
                FROM (SELECT {key}, count(*) AS n FROM rows GROUP BY ALL)"""
    [(rows, distinct, duplicate)] = _open(source).execute(query).fetchall()
    return {"rows": rows, "distinct_keys": distinct, "duplicate_keys": duplicate}


def recount(source: str, key: str) -> Found:
    """Only the verdict: the counts are not stored."""
    query = f"""SELECT count_if(n = 1), count_if(n <> 1)
                FROM (SELECT count(*) AS n FROM rows GROUP BY {key})"""
    [(passed, failed)] = _open(source).execute(query).fetchall()
    return {"passed": passed, "failed": failed}


def as_written(source: str, query: str) -> Found:
    return {"rows": _open(source).execute(query).fetchall()}


def dedup(winners: str, source: str, key: str, out: str) -> Found:
    forms = {".csv": "csv", ".jsonl": "json", "": "parquet, COMPRESSION snappy, PER_THREAD_OUTPUT"}
    form = forms[Path(out).suffix]
    _open(source).execute(f"COPY ({winners.format(key=key)}) TO ? (FORMAT {form})", [out])
    return {}


def _statistics(name: str, is_text: bool, is_time: bool, job: str) -> str:
    """A struct of what `profile` gives. Text is spared the search for numbers in it."""
    calls = {"count": f"count({name})", "min": f"min({name})", "max": f"max({name})"}
    if not is_text and not is_time:
        calls |= {"mean": f"avg({name})", "stddev": f"stddev({name}::DOUBLE)"}
    if job == "approx":
        calls["approx_count_distinct"] = f"approx_count_distinct({name})"
    if job == "exact":
        calls["count_distinct"] = f"count(DISTINCT {name})"
    if job == "exact" and not is_text:
        quartiles = f"quantile_disc({name}, [0.25, 0.5, 0.75])"
        calls |= {f"{25 * i}%": f"{quartiles}[{i}]" for i in (1, 2, 3)}
    return f"to_json({{{', '.join(f'{label!r}: {call}' for label, call in calls.items())}}})"


def profile(together: bool, source: str, job: str) -> Found:
    connection = _open(source)
    items = [
        _statistics(name, kind == "VARCHAR", kind.startswith("TIME"), job)
        for name, kind, *_ in connection.execute("DESCRIBE rows").fetchall()
    ]
    lists = [", ".join(items)] if together else items
    rows = [connection.execute(f"SELECT {some} FROM rows").fetchall()[0] for some in lists]
    return {"columns": [json.loads(cell) for row in rows for cell in row]}


def scan(call: str, lake: str) -> Found:
    """Decodes every value of every table. A bare count would be read from the footers."""
    connection = connect()
    rows = 0
    for table in Path(lake).iterdir():
        query = f"SELECT count(*), {call} FROM read_parquet(?)"
        rows += connection.execute(query, [f"{table}/*.parquet"]).fetchall()[0][0]
    return {"rows": rows}


def get(source: str, key: str, keys: str, out: str) -> Found:
    values = ", ".join(map(repr, json.loads(keys)))
    _open(source).sql(f"FROM rows WHERE {key} IN ({values})").write_parquet(out)
    return {}


def diff(before: str, after: str, key: str) -> Found:
    connection = _open(before)
    connection.read_parquet(f"{after}/*.parquet").create_view("others")
    names = [name for name in connection.table("rows").columns if name != key]
    changes = [f"a.{key} = b.{key} AND a.{name} IS DISTINCT FROM b.{name}" for name in names]
    counted = [f"a.{key} IS NULL", f"b.{key} IS NULL", " OR ".join(changes), "true", *changes]
    inserted, deleted, updated, keys, *columns = connection.sql(
        f"SELECT {', '.join(f'count_if({test})' for test in counted)} "
        f"FROM rows a FULL JOIN others b ON a.{key} = b.{key}"
    ).fetchall()[0]
    return {
        "inserted": inserted,
        "updated": updated,
        "deleted": deleted,
        "unchanged": keys - inserted - updated - deleted,
        "columns": {name: count for name, count in zip(names, columns, strict=True) if count},
    }


TASKS: Tasks = {
    "get": {"in": get},
    "diff": {"full-join": diff},
    "scan": {
        "any-value": partial(scan, "any_value(COLUMNS(*))"),
        "hash": partial(scan, "bit_xor(hash(COLUMNS(*)))"),
    },
    "profile": {"one-query": partial(profile, True), "by-column": partial(profile, False)},
    "check": {"group": check},
    "sql": {"package": duckdb_sql.in_package, "library": duckdb_sql.in_library},
    "query": {"as-written": as_written},
    "recount": {"group": recount},
    "dedup": {name: partial(dedup, query) for name, query in _WINNERS.items()},
    "distinct": {"distinct": partial(dedup, "SELECT DISTINCT * FROM rows")},
}
