"""The items of FROM, which know their SQL and compute their rows with identities.

Their cells are named "alias.column". `width` is the length of an origin.
"""

from evaluation import is_declared, tolerated
from expressions import NULL
from lineage import (
    Cell,
    Row,
    Term,
    open_intent,
    twins_in,
)
from shop import MONTHS

MAX_ROWS = 150


class TooManyRows(Exception):
    pass


def _aliased(rows, alias):
    keys = [f"{alias}.{name}" for name in rows[0].cells] if rows else []
    return [Row(dict(zip(keys, row.cells.values(), strict=True)), row.origin) for row in rows]


class Scan:
    width = 1

    def __init__(self, table, alias):
        self.table = table
        self.alias = alias
        self.keys = [f"{alias}.{column.name}" for column in table.columns]
        self.text = f"{table.name} {alias}"

    def rows(self, run, outer):
        return _aliased(run.tables[self.table.name], self.alias)


class Subquery:
    """A query in FROM: in place, or by the `name` of a view or a WITH clause."""

    def __init__(self, query, alias, name=None):
        self.query = query
        self.alias = alias
        self.width = query.width
        self.keys = [f"{alias}.{column}" for column in query.names]
        self.text = f"{name} {alias}" if name else f"({query.text}) {alias}"

    def rows(self, run, outer):
        return _aliased(self.query.rows(run, outer), self.alias)


class Series:
    """A date spine that is no table."""

    width = 1

    def __init__(self, alias):
        self.keys = [f"{alias}.month_start"]
        months = f"range(DATE '{MONTHS[0]}', DATE '{MONTHS[-1]}' + 1, INTERVAL 1 MONTH)"
        self.text = f"(SELECT range::DATE AS month_start FROM {months}) {alias}"

    def rows(self, run, outer):
        made = ((month, (run.made(self, month),)) for month in MONTHS)
        return [Row({self.keys[0]: Cell(m, (Term(own, "month", None),))}, own) for m, own in made]


class Unnest:
    width = 1

    def __init__(self, column, alias):
        self.column = column
        self.keys = [f"{alias}.item"]
        self.text = f"unnest({column.text}) {alias}(item)"

    def rows(self, run, outer):
        cell = outer[self.column.key]
        rows = []
        for position, value in enumerate(cell.value or []):
            item = run.made(self, cell.terms[0].rows, position)
            rows.append(Row({self.keys[0]: Cell(value, (Term((item,), "item", None),))}, (item,)))
        return rows


class Join:
    """`kind` is the SQL before JOIN. An as-of join takes the match whose `latest` is greatest."""

    def __init__(self, left, kind, right, on=None, *, using=None, lateral=False, latest=None):
        self.left = left
        self.kind = kind
        self.right = right
        self.on = on
        self.lateral = lateral
        self.latest = latest
        self.only_tests = kind in ("SEMI", "ANTI")
        self.width = left.width + (0 if self.only_tests else right.width)
        self.keys = left.keys + ([] if self.only_tests else right.keys)
        words = [left.text, latest and "ASOF", kind, "JOIN", lateral and "LATERAL", right.text]
        if kind != "CROSS":
            words.append(f"USING ({using})" if using else f"ON {on.text if on else 'true'}")
        self.text = " ".join(filter(None, words))

    def rows(self, run, outer):
        start = len(run.findings)
        lefts = self.left.rows(run, outer)
        rights = [] if self.lateral else self.right.rows(run, outer)
        # A false key that has reached a subquery's join may be refused, whatever this join keeps.
        for side, rows in ((self.left, lefts), (self.right, rights)):
            is_spread = side is self.left and isinstance(self.right, Unnest)
            if (isinstance(side, Subquery) or is_spread) and side.width > 1:
                tolerated([[row for row in rows if is_declared(row)]], run)
        joined, matched = [], set()
        for left in lefts:
            if self.lateral:
                rights = self.right.rows(run, left.cells)
            pairs = [(right, left.cells | right.cells) for right in rights]
            pairs = [pair for pair in pairs if not self.on or self.on.holds(pair[1], run)]
            if self.latest and pairs:
                pairs = [max(pairs, key=lambda pair: pair[1][self.latest.key].value)]
            if self.only_tests:
                if _parts_twins([right for right, _ in pairs], rights):
                    run.findings.append(open_intent("only one version of a false key matches"))
                joined += [left] if bool(pairs) == (self.kind == "SEMI") else []
                continue
            matched.update(id(right) for right, _ in pairs)
            joined += [Row(cells, left.origin + right.origin) for right, cells in pairs]
            if not pairs and self.kind in ("LEFT", "FULL"):
                joined.append(_beside(left, _missing(self.right)))
        if self.kind in ("RIGHT", "FULL"):
            joined += [_beside(_missing(self.left), r) for r in rights if id(r) not in matched]
        if len(joined) > MAX_ROWS:
            raise TooManyRows
        run.bury(start)
        return joined


def _parts_twins(matches, rows):
    """Whether a test holds for some rows of a falsely declared key, and not for the others."""
    met = {row.origin[0] for row in matches}
    return any(
        twins.table.has_false_key and twins.rows & met and twins.rows - met
        for twins in twins_in([row.origin for row in rows])
    )


def scanned(source):
    """The tables that FROM names itself, by their position in a row's origin."""
    if not isinstance(source, Join):
        return {0: source} if isinstance(source, Scan) else {}
    is_table = isinstance(source.right, Scan) and not source.only_tests
    return scanned(source.left) | ({source.left.width: source.right} if is_table else {})


def _missing(source):
    return Row(dict.fromkeys(source.keys, NULL), (None,) * source.width)


def _beside(left, right):
    return Row(left.cells | right.cells, left.origin + right.origin)


class Frontier:
    """A recursive query's use of itself."""

    width = 1

    def __init__(self, names, alias):
        self.alias = alias
        self.keys = [f"{alias}.{name}" for name in names]
        self.text = f"tree {alias}"

    def rows(self, run, outer):
        return _aliased(run.frontier, self.alias)
