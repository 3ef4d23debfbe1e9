"""Random queries, each with one right answer whatever plan is chosen."""

import re
from pathlib import Path

from pg_expressions import POOLS

NUMBERED_SLOT = re.compile(r"<(#?[a-z_]+\d?)>")
QUERIES = re.findall(r"^[^#\n].*", Path(__file__).with_suffix(".txt").read_text(), re.MULTILINE)
SORTABLE = ["int", "int", "numeric", "numeric", "text", "text", "date", "timestamptz", "interval"]
COLUMN = re.compile(r"(?<![\w'\\\"%$])(id|k|sm|i|big|n|m|s|u|b|d|ts|tz|xs|ws)(?![\w'\"])")


def query(expressions, is_valid):
    """Returns the SQL, and whether the order of its rows is defined. Each expression in it reads
    a column, and fails on no row."""
    random, chosen = expressions.random, {}

    def expression(kind):
        if kind in ("key", "sortable"):
            kind = random.choice(SORTABLE + ["bool"] * (kind == "key"))
        while True:
            sql = expressions.of(kind, random.choice([0, 1, 1, 2])).sql
            if COLUMN.search(sql) and is_valid(sql):
                return sql

    def choose(slot):
        name = slot[1]
        if name.startswith("#"):
            return NUMBERED_SLOT.sub(choose, random.choice(POOLS[name[1:]]))
        if not name[-1].isdigit():
            return expression(name)
        if name not in chosen:
            chosen[name] = expression(name[:-1])
        return chosen[name]

    form = random.choice(QUERIES)
    is_ordered = bool(re.search(r"ORDER BY [^()~]*$", form))
    return NUMBERED_SLOT.sub(choose, form.rstrip("~")), is_ordered
