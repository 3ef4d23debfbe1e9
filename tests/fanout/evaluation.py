"""One evaluation of a query by the oracle: its tables, the rows it makes, and its findings."""

from collections import Counter

from expressions import NULL
from lineage import (
    Cell,
    Identity,
    Row,
    Term,
    judge_listing,
    superseded_in,
    tolerated_alarm,
    twins_in,
)
from shop import Kind


def load(table, rows):
    """Rows of a table, each with an identity that its values carry."""
    entities = Counter(map(table.entity, rows))
    loaded = []
    for number, values in enumerate(rows, 1):
        entity = table.entity(values)
        is_shared = entities[entity] > 1 and None not in entity
        identity = Identity(f"{table.name} row {number}", table, entity if is_shared else None)
        identity.is_superseded = table.has_false_key and any(
            table.entity(other) == entity and other["updated_at"] > values["updated_at"]
            for other in rows
        )
        cells = {}
        for column in table.columns:
            value = values[column.name]
            term = Term((identity,), column.name, value if column.kind is Kind.MEASURE else None)
            cells[column.name] = NULL if value is None else Cell(value, (term,))
        loaded.append(Row(cells, (identity,)))
    return loaded


class Run:
    """One evaluation of a query over `tables`, which maps names to loaded rows."""

    def __init__(self, tables, has_join, count_once=False):
        self.tables = tables
        self.has_join = has_join
        self.count_once = count_once
        self.findings = []
        #: The rows that a recursive query has just made.
        self.frontier = []
        self._made = {}

    def made(self, *key, is_doubtful=False):
        """The identity of a row that the query makes. It is the same in each use of a view."""
        if key not in self._made:
            self._made[key] = Identity(f"made row {len(self._made) + 1}", is_doubtful=is_doubtful)
        return self._made[key]

    def bury(self, start):
        for finding in self.findings[start:]:
            finding.is_buried = True

    def result(self, query):
        """The rows, the findings that reach them, and all findings that may be reported."""
        rows = query.rows(self, {})
        listed = list(judge_listing(rows, self.has_join))
        reached = [f for row in rows for cell in row.cells.values() for f in cell.findings]
        values = [[cell.value for cell in row.cells.values()] for row in rows]
        return values, reached + listed, self.findings + listed


def tolerated(groups, run, merging_is_right=False):
    """For each group, the findings of repeated keys in it.

    DISTINCT and row_number() are how repeats are removed (`merging_is_right`). Repeats that they
    leave go on under other identities, and a join may then be refused for them.
    """
    findings = [list(superseded_in(row.origin for row in group)) for group in groups]
    run.findings += [finding for found in findings for finding in found]
    for twins in twins_in([row.origin for group in groups for row in group]):
        meets = [any(not twins.rows.isdisjoint(row.origin) for row in group) for group in groups]
        holds_all = (twins.rows <= {r for row in g for r in row.origin} for g in groups)
        is_merged = all(whole for whole, does in zip(holds_all, meets, strict=True) if does)
        if merging_is_right and is_merged and not twins.table.declared:
            continue
        if finding := tolerated_alarm(twins, may_refuse=merging_is_right and run.has_join):
            run.findings.append(finding)
            for number in (number for number, does in enumerate(meets) if does):
                findings[number].append(finding)
    return findings


def is_declared(row):
    return any(r and r.table and r.table.declared for r in row.origin)
