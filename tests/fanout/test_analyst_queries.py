"""Queries as analysts and BI tools write them, over clean data with nothing declared.

In analyst_queries.sql, each follows a blank line and a comment that starts with its verdict.
"""

import re
from pathlib import Path

import duckdb
import pytest
from comparison import same_rows

import lakekey

CASES = re.findall(
    r"\n\n-- (pass|refuse): ([^\n]*)\n(.*?);(?=\n\n|\n$)",
    Path(__file__).with_name("analyst_queries.sql").read_text(),
    re.DOTALL,
)


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    folder, db = tmp_path_factory.mktemp("shop"), duckdb.connect()
    db.execute(Path(__file__).with_name("analyst_tables.sql").read_text())
    tables = db.execute("SELECT table_name FROM duckdb_tables() WHERE NOT temporary").fetchall()
    for (name,) in tables:
        db.table(name).write_parquet(f"{folder}/{name}.parquet")
    with lakekey.Session(folder, threads=1, quiet=True) as session:
        yield session, db


@pytest.mark.parametrize(
    ("verdict", "sql"), [pytest.param(verdict, sql, id=title) for verdict, title, sql in CASES]
)
def test_verdict(engines, verdict, sql):
    session, db = engines
    if verdict == "refuse":
        with pytest.raises(lakekey.ViolationError):
            session.sql(sql)
    else:
        assert same_rows(session.sql(sql, strict=True).rows, db.execute(sql).fetchall())
