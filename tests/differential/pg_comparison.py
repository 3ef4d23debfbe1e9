"""Sends the same statements to `serve` and to PostgreSQL, and compares names, types and values."""

import math
import re
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import zip_longest
from random import Random

import pg_tables
from pg_expressions import TOPICS, Expressions
from pg_queries import query
from psycopg import pq

from tools.serving import serving

SAME = "the same answer"
SAME_ERROR = "an error from both"
EQUAL = "an equal value, where several could be chosen"
UNNEEDED = "an answer that did not need the operand on which PostgreSQL fails"
REFUSED = "an error, where PostgreSQL answers"
DIFFERENT = "a silent difference"
BROKEN = "an internal error or a lost connection"
OUTCOMES = [SAME, EQUAL, SAME_ERROR, UNNEEDED, REFUSED, DIFFERENT, BROKEN]
ZONES = ["UTC", "UTC", "America/New_York", "Europe/London", "Asia/Kolkata", "Australia/Lord_Howe"]
WEIGHTS = {"numbers": 4, "times": 4, "texts": 3, "queries": 4}
FLOAT, NUMERIC, INTERVAL, ARRAYS = (700, 701), 1700, 1186, (1007, 1009)
#: A quoted literal, with the word or sign before it. After a type's name it cannot be a parameter.
LITERAL = re.compile(r"(\$\$.*?\$\$)|(\w*\s*)'([^']*)'")


@dataclass
class Answer:
    error: str = ""
    state: str = ""
    parameters: list = field(default_factory=list)
    columns: list = field(default_factory=list)
    rows: list = field(default_factory=list)

    def __str__(self):
        return f"{self.state} {self.error}" if self.error else f"{self.parameters} {self.columns}"


def ask(db, sql, values=(), binary=False):
    """Parameters are sent with no type, so the server infers it."""
    link, answer = db.pgconn, Answer()
    result = link.prepare(b"", sql.encode())
    if values and result.status == pq.ExecStatus.COMMAND_OK:
        result = link.describe_prepared(b"")
        answer.parameters = [result.param_type(n) for n in range(result.nparams)]
    if result.status == pq.ExecStatus.COMMAND_OK:
        result = link.exec_prepared(b"", [v.encode() for v in values], result_format=int(binary))
    if result.status != pq.ExecStatus.TUPLES_OK:
        state = result.error_field(pq.DiagnosticField.SQLSTATE) or b"XX000"
        return Answer(result.get_error_message().splitlines()[0], state.decode())
    width = range(result.nfields)
    answer.columns = [(result.fname(n).decode(), result.ftype(n)) for n in width]
    answer.rows = [[result.get_value(row, n) for n in width] for row in range(result.ntuples)]
    if binary and result.ftype(1) in ARRAYS:
        # PostgreSQL's flag for NULLs stays set in a slice that has none.
        answer.rows = [[key, array and array[:4] + array[8:]] for key, array in answer.rows]
    return answer


def with_parameters(sql):
    values = []

    def replace(literal):
        if literal[1] or re.match("E$|DATE|TIME|INTERVAL", literal[2]):
            return literal[0]
        values.append(literal[3])
        return f"{literal[2]}${len(values)}"

    return LITERAL.sub(replace, sql), values


class Comparison:
    def __init__(self, server, judge):
        self.server, self.judge, self.ours = server, judge, server.connect()
        self.counts, self.examples, self.zone = Counter(), defaultdict(list), "UTC"

    def run(self, seeds, topics=(*TOPICS, "queries"), nested=TOPICS):
        for seed in seeds:
            random = Random(seed)
            # It changes seldom, as it does for a real client.
            self.set_zone(ZONES[seed // 50 % len(ZONES)])
            topic = random.choices(topics, [WEIGHTS.get(topic, 1) for topic in topics])[0]
            expressions = Expressions(random, nested)
            if topic == "queries":
                outcome, account = self.compare(*query(expressions, self.is_valid), may_choose=True)
            else:
                outcome, account = self.try_expression(expressions.about(topic), random)
            self.counts[topic, outcome] += 1
            if outcome in (REFUSED, DIFFERENT, BROKEN):
                self.examples[outcome].append((account, f"seed {seed}, {topic}, {self.zone}"))

    def total(self, *outcomes):
        return sum(count for (_, outcome), count in self.counts.items() if outcome in outcomes)

    def share_answered(self):
        """Of the statements that PostgreSQL answers."""
        return self.total(SAME, EQUAL) / max(1, self.total(SAME, EQUAL, REFUSED, DIFFERENT, BROKEN))

    def set_zone(self, zone):
        if self.ours.info.parameter_status("TimeZone") != zone or self.zone != zone:
            for db in (self.ours, self.judge):
                db.execute(f"SET TIME ZONE '{zone}'")
        self.zone = zone

    def is_valid(self, expression):
        return not ask(self.judge, f"SELECT {expression} FROM t").error

    def try_expression(self, expression, random):
        """On a few rows, since one value that is out of range makes an error of them all."""
        ids = ", ".join(map(str, random.sample(range(pg_tables.ROWS), 3)))
        style = random.choices(["text", "binary", "parameters"], [8, 1, 1])[0]

        def attempt(part):
            sql = f"SELECT id, {part.sql} FROM t WHERE id IN ({ids})"
            sql, values = with_parameters(sql) if style == "parameters" else (sql, ())
            outcome, account = self.compare(sql, False, values=values, binary=style == "binary")
            if outcome in (SAME, SAME_ERROR):
                return outcome, account
            inner = [attempt(operand) for operand in part.operands]
            # SQL does not say whether an operand is evaluated if the result does not depend on it.
            if account.is_data_error and any(o in (SAME_ERROR, UNNEEDED) for o, _ in inner):
                return UNNEEDED, account
            return next((found for found in inner if found[0] == outcome), (outcome, account))

        return attempt(expression)

    def compare(self, sql, is_ordered, may_choose=False, values=(), binary=False):
        theirs, ours = (ask(db, sql, values, binary) for db in (self.judge, self.ours))
        account = Account(sql, values, theirs, ours)
        if self.ours.pgconn.status != pq.ConnStatus.OK:
            self.ours = self.server.connect()
            self.ours.execute(f"SET TIME ZONE '{self.zone}'")
            return BROKEN, account
        if ours.state.startswith("XX"):
            return BROKEN, account
        if ours.error:
            return SAME_ERROR if theirs.error else REFUSED, account
        if theirs.error or (theirs.columns, theirs.parameters) != (ours.columns, ours.parameters):
            return DIFFERENT, account
        if not is_ordered:
            theirs.rows.sort(key=repr)
            ours.rows.sort(key=repr)
        if theirs.rows == ours.rows:
            return SAME, account
        is_equal = may_choose and self.have_equal_values(sql, theirs, ours, is_ordered)
        return EQUAL if is_equal else DIFFERENT, account

    def have_equal_values(self, sql, theirs, ours, is_ordered):
        """Of 1.0 and 1.00, or of 1 day and 24 hours, either may stand for a group. And the last
        digits of a sum of floats depend on the order of its terms."""
        chooses = re.search(r"DISTINCT|GROUP|UNION|INTERSECT|EXCEPT|min\(|max\(", sql)

        def value(text, oid):
            if text and oid == NUMERIC and chooses:
                return Decimal(text.decode()).as_integer_ratio() if text[-1:].isdigit() else text
            if text and oid == INTERVAL and chooses:
                return ask(self.judge, "SELECT justify_interval($1)", [text.decode()]).rows[0][0]
            return float(text) if text and oid in FLOAT else text

        def cells(answer):
            oids = [oid for _, oid in answer.columns]
            rows = [list(map(value, row, oids)) for row in answer.rows]
            return [
                cell for row in (rows if is_ordered else sorted(rows, key=repr)) for cell in row
            ]

        def are_close(a, b):
            are_floats = isinstance(a, float) and isinstance(b, float)
            return repr(a) == repr(b) or (are_floats and math.isclose(a, b, rel_tol=1e-12))

        return len(theirs.rows) == len(ours.rows) and all(
            map(are_close, cells(theirs), cells(ours))
        )


@dataclass
class Account:
    sql: str
    values: list
    theirs: Answer
    ours: Answer

    @property
    def is_data_error(self):
        return self.theirs.state.startswith("22") and not self.ours.error

    def __str__(self):
        pairs = zip_longest(self.theirs.rows, self.ours.rows)
        theirs, ours = next(((a, b) for a, b in pairs if a != b), ("", ""))
        return (
            f"{self.sql} {self.values or ''}\n  PostgreSQL: {self.theirs} {theirs or ''}"
            f"\n  lakekey:    {self.ours} {ours or ''}"
        )


@contextmanager
def comparing(program, folder, judge):
    """The guard only warns, since many of the queries count a row twice on purpose."""
    pg_tables.create(folder, judge)
    judge.execute("SET TIME ZONE 'UTC'; SET jit = off")
    with serving(program, folder, "--on-fanout", "warn", "--no-strict") as server:
        comparison = Comparison(server, judge)
        yield comparison
        comparison.ours.close()
