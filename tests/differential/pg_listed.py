"""Statements that a test lists, which must give the same value, type or SQLSTATE."""

import re

import pg_tables
from pg_comparison import ask

COLUMN = re.compile(rf"\b(t|id|{'|'.join(pg_tables.FACTS)})\b")


def difference(both, sql, values=()):
    theirs, ours = (ask(db, sql, values) for db in (both.judge, both.ours))
    rows = [{*map(repr, answer.rows)} for answer in (theirs, ours)]
    facts = [(a.state, a.columns, sorted(map(repr, a.rows))) for a in (theirs, ours)]
    if facts[0] == facts[1]:
        return ""
    only = [sorted(rows[0] - rows[1])[:3], sorted(rows[1] - rows[0])[:3]]
    return f"{sql}\n  PostgreSQL: {theirs} {only[0]}\n  lakekey:    {ours} {only[1]}\n"


def listed_statements(path):
    for line in path.read_text().splitlines():
        if line.startswith("SELECT"):
            yield line
        elif line and not line.startswith("#"):
            for expression in line.split(" ; "):
                has_column = COLUMN.search(re.sub("'[^']*'", "", expression))
                yield f"SELECT id, {expression} FROM t" if has_column else f"SELECT {expression}"
