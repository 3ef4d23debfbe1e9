"""TPC-H as a lake of Delta tables, for the benchmarks and the tests."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path

import duckdb


def script_queries(script: Path) -> list[str]:
    """The queries of a file that has a heading, and a blank line before each."""
    return [query.strip("\n;") for query in script.read_text().split("\n\n")[1:]]


SCRIPT = Path(__file__).with_suffix(".sql")
QUERIES = script_queries(SCRIPT)
KEYS = {
    "region": "r_regionkey",
    "nation": "n_nationkey",
    "supplier": "s_suppkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey,ps_suppkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey,l_linenumber",
}
REFERENCES = {
    "lineitem": [
        "l_orderkey=orders(o_orderkey)",
        "l_partkey,l_suppkey=partsupp(ps_partkey,ps_suppkey)",
    ],
    "orders": ["o_custkey=customer(c_custkey)"],
    "customer": ["c_nationkey=nation(n_nationkey)"],
}


def make_lakes(lakekey: Path, scale: float, folder: Path) -> None:
    """Makes `plain`, which declares nothing, and `keyed`, which has the same data files."""

    def run(lake: str, *args: object) -> None:
        subprocess.run([str(lakekey), *map(str, args), "--quiet"], cwd=folder / lake, check=True)

    (folder / "plain").mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=folder) as raw:
        generate = ["tpchgen-cli", "parquet", "--scale-factor", str(scale), "--output-dir", raw]
        subprocess.run(generate, check=True, capture_output=True)
        for table in KEYS:
            run("plain", "cat", f"{raw}/{table}.parquet", "-o", table)
    shutil.copytree(folder / "plain", folder / "keyed")
    for table, key in KEYS.items():
        run("keyed", "key", "add", table, "--key", key)
        for reference in REFERENCES.get(table, []):
            run("keyed", "key", "add", table, "--references", reference)


def write_lake(lakekey: Path, db: duckdb.DuckDBPyConnection, folder: Path) -> None:
    """Makes a Delta table of each of DuckDB's tables."""
    folder.mkdir(parents=True)
    with tempfile.NamedTemporaryFile(dir=folder.parent, suffix=".parquet") as raw:
        for (table,) in db.execute("SHOW TABLES").fetchall():
            db.table(table).write_parquet(raw.name)
            subprocess.run([lakekey, "cat", raw.name, "-o", folder / table, "--quiet"], check=True)


def comparable(rows: Iterable[Sequence[object]]) -> list[list[str]]:
    """An answer from lakekey's JSON or from DuckDB, in one spelling and order."""

    def spell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.10g}"
        return f"{value:f}" if isinstance(value, Decimal) else str(value)

    return sorted([spell(value) for value in row] for row in rows)
