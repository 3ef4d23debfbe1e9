"""Small lakes, and what `sql` says of queries over them."""

import duckdb

from bench.tpch import comparable


def write(lakekey, **tables):
    """CSV files, with a space between rows."""
    for name, text in tables.items():
        (lakekey.folder / f"{name}.csv").write_text("\n".join(text.split()) + "\n")


def results(lakekey, queries, *flags):
    """Of many queries, in one process."""
    report = lakekey.json("sql", *flags, input=";\n".join(queries))
    return [*report["earlier"], report]


def answer(lakekey, sql, *flags):
    """The rows of a query that raises no warning."""
    report = lakekey.json("sql", sql, *flags)
    assert report["warnings"] == []
    return report["rows"]


def refusal(lakekey, sql, *flags):
    error = lakekey.json("sql", sql, *flags, status=1)["error"]
    return f"{error['message']}\n{error['hint']}"


def verdict(result):
    """What a query that ran under --on-fanout warn would have met with by default."""
    if any(finding["level"] == "refusal" for finding in result["findings"]):
        return "refused"
    return "warned" if result["warnings"] else "silent"


def plain_duckdb(folder):
    """With a view of each CSV file."""
    db = duckdb.connect()
    for file in folder.glob("*.csv"):
        db.read_csv(file).create_view(file.stem)
    return db


def agrees(result, db, sql):
    return comparable(result["rows"]) == comparable(db.sql(sql).fetchall())
