"""Runs generated queries in lakekey, and compares its verdicts and answers with the oracle's."""

import itertools
import math
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
from evaluation import Run, load
from from_items import TooManyRows
from generator import make_query
from lineage import REFUSED, SILENT, WARNED, Finding, Repair
from shop import make_shop

import lakekey

#: The ways in which lakekey can differ from the oracle.
MISS = "silent miss"
SOFTENED = "warned, not refused"
FALSE_ALARM = "false alarm"
UNANALYSED = "unanalysed"
WRONG_ANSWER = "wrong answer"
WRONG_FIX = "wrong fix"
NOT_FIXED = "not fixed"
ERROR = "error"
#: The oracle's own answer is not DuckDB's, which is a fault of these tests.
ORACLE_FAULT = "oracle fault"
FAILURES = [
    MISS, SOFTENED, FALSE_ALARM, UNANALYSED, WRONG_ANSWER, WRONG_FIX, NOT_FIXED, ERROR, ORACLE_FAULT
]  # fmt: skip


@dataclass
class Failure:
    kind: str
    seed: int
    number: int
    sql: str
    detail: str

    def __str__(self):
        return f"{self.kind} (--seed {self.seed} --query {self.number})\n{self.sql}\n{self.detail}"


@dataclass
class Tally:
    #: By (construct or shape or "all", expected verdict or failure or check).
    counts: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)

    def add(self, other):
        self.counts += other.counts
        self.failures += other.failures


def _plain(value):
    if value is None or isinstance(value, list):
        return str(value)
    try:
        return float(value)
    except (TypeError, ValueError):
        return str(value)


def same_rows(ours, theirs):
    def order(row):
        return [(v, 0) if isinstance(v, str) else ("", round(v + 1e-7, 5)) for v in row]

    def same(a, b):
        is_number = isinstance(a, float) and isinstance(b, float)
        return math.isclose(a, b, rel_tol=1e-7, abs_tol=1e-7) if is_number else a == b

    left, right = (sorted(([*map(_plain, r)] for r in rows), key=order) for rows in (ours, theirs))
    return len(left) == len(right) and all(
        len(a) == len(b) and all(map(same, a, b)) for a, b in zip(left, right, strict=True)
    )


class Expected:
    """The oracle's answer to a query, and the verdicts that are right."""

    def __init__(self, query, tables, count_once=False):
        run = Run(tables, query.has_join, count_once)
        self.rows, self.reached, self.findings = run.result(query.tree)
        for table in query.tables:
            if table.has_false_key:
                self.findings.append(Finding(SILENT, WARNED, f"the key of {table.name} is false"))
        self.least = max((finding.least for finding in self.reached), default=SILENT)
        self.most = max((finding.most for finding in self.findings), default=SILENT)

    @property
    def name(self):
        if self.least > SILENT:
            return "must refuse" if self.least == REFUSED else "must warn"
        return ["must pass", "may warn", "open"][self.most]

    def reasons(self):
        firm = sorted({finding.reason for finding in self.reached if finding.least > SILENT})
        return "; ".join(firm[:3] or sorted({f.reason for f in self.findings})[:3]) or "no repeat"


def _without_repeats(table):
    """The rows that `--on-fanout fix` reads in place of a table's, as the manual has it."""
    if table.declared:
        by_age = sorted(table.rows, key=lambda row: row["updated_at"])
        return list({tuple(row[name] for name in table.key): row for row in by_age}.values())
    return list({repr(row): row for row in table.rows}.values())


class Trial:
    """One shop, open in lakekey and in DuckDB."""

    def __init__(self, seed, folder):
        self.shop = make_shop(seed)
        self.shop.write(folder)
        self.session = lakekey.Session(folder, threads=1, quiet=True)
        self.duckdb = duckdb.connect(config={"threads": 1})
        self.tables, self.repaired = {}, {}
        for name, table in self.shop.tables.items():
            self.duckdb.from_arrow(table.arrow(table.rows)).create(name)
            self.tables[name] = load(table, table.rows)
            if len(rows := _without_repeats(table)) < len(table.rows):
                self.repaired[name] = load(table, rows)

    def close(self):
        self.session.close()
        self.duckdb.close()

    def ask(self, sql, **options):
        """lakekey's verdict, what it said, and its rows."""
        try:
            report = self.session.sql(sql, **options)
        except lakekey.ViolationError as error:
            return REFUSED, error.message, None
        return WARNED if report.warnings else SILENT, "\n".join(report.warnings), report.rows

    def in_duckdb(self, sql):
        return self.duckdb.execute(sql.replace("CREATE VIEW", "CREATE OR REPLACE VIEW")).fetchall()

    def check(self, query, expected, is_thorough, done):
        """Yields each failure's kind and detail, and adds the checks that it makes to `done`."""
        verdict, said, rows = self.ask(query.sql)
        views = f"oracle: {expected.name}: {expected.reasons()}\nlakekey: {said or 'silent'}"
        if "cannot be analysed" in said:
            yield UNANALYSED, views
        elif verdict < expected.least:
            yield MISS if verdict == SILENT else SOFTENED, views
        elif verdict > expected.most:
            yield FALSE_ALARM, views
        elif expected.name == "open":
            done.append("open, refused" if verdict == REFUSED else "open, run")
        if rows is not None:
            done.append("answers compared with the oracle's")
        if is_thorough or (rows is not None and not same_rows(rows, expected.rows)):
            done.append("answers compared with DuckDB's")
            true_rows = self.in_duckdb(query.sql)
            if not same_rows(expected.rows, true_rows):
                if rows is not None and same_rows(rows, expected.rows):
                    done.append("answers in which DuckDB's package differs from both")
                    return
                yield ORACLE_FAULT, f"oracle: {expected.rows}\nDuckDB: {true_rows}"
            if rows is not None and not same_rows(rows, true_rows):
                yield WRONG_ANSWER, f"lakekey: {rows}\nDuckDB: {true_rows}"
        if is_thorough and verdict == expected.least == REFUSED:
            yield from self.check_fix(query, expected, done)

    def check_fix(self, query, expected, done):
        """A fix may read any of the spoiled tables without its repeats."""
        spoiled = sorted({table.name for table in query.tables} & self.repaired.keys())
        choices = [
            Expected(query, self.tables | {name: self.repaired[name] for name in names}, True)
            for count in range(len(spoiled) + 1)
            for names in itertools.combinations(spoiled, count)
        ]
        is_open = [
            any(f.repair is Repair.OPEN and f.most == REFUSED for f in choice.findings)
            for choice in choices
        ]
        if is_open[-1]:
            return
        right = [
            choice.rows
            for choice in choices
            if not any(f.repair is Repair.NONE and f.least == REFUSED for f in choice.reached)
        ]
        _, said, rows = self.ask(query.sql, on_fanout="fix")
        if rows is None:
            done.append("fixes refused")
            is_trap = all(finding.is_trap for finding in expected.findings)
            # The rows of an UNPIVOT overlap, which is no trap.
            if is_trap and right and not spoiled and "UNPIVOT" not in query.constructs:
                yield NOT_FIXED, f"oracle: {right[0]}\nlakekey: {said}"
        elif any(same_rows(rows, candidate) for candidate in right):
            done.append("fixes compared")
        elif is_open[0] and " is read " not in said:
            done.append("fixes with no one right value")
        else:
            yield WRONG_FIX, f"oracle: {right or expected.reasons()}\nlakekey: {rows}\n{said}"


def try_shop(seed, numbers, thorough_every=1, journal=None):
    """Tries the queries of one shop that have these numbers.

    The file `journal` holds the query that is running, for the case that it ends the process.
    """
    tally = Tally()
    with tempfile.TemporaryDirectory(prefix="lakekey-fanout-") as folder:
        trial = Trial(seed, Path(folder))
        for number in numbers:
            query, expected = query_that_fits(trial, number)
            done = ["queries", expected.name]
            if journal:
                journal.write_text(f"{number}\n{query.sql}")
            try:
                found = list(trial.check(query, expected, number % thorough_every == 0, done))
            except (lakekey.Error, duckdb.Error) as error:
                found = [(ERROR, f"{type(error).__name__}: {error}")]
            tally.failures += [Failure(kind, seed, number, query.sql, text) for kind, text in found]
            done += [kind for kind, _ in found]
            topics = ["all", *query.constructs, *(f"schema: {s}" for s in trial.shop.shapes)]
            tally.counts.update(itertools.product(topics, done))
        trial.close()
    return tally


def query_that_fits(trial, number, attempt=0):
    """A query whose joins make too many rows to be cheap is drawn again."""
    query = make_query(trial.shop, f"{number} {attempt}")
    try:
        return query, Expected(query, trial.tables)
    except TooManyRows:
        return query_that_fits(trial, number, attempt + 1)
