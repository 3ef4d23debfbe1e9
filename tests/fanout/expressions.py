"""Expressions that know their SQL, and how to compute a value with its lineage."""

import statistics
from collections.abc import Callable
from typing import NamedTuple

from lineage import KEPT, OVER, ROW, SHARE, Cell, Term, grain_key, is_mean, loosened, sum_once

NULL = Cell(None)


class Test(NamedTuple):
    """A condition. It measures nothing, so it needs only values. NULL counts as false."""

    text: str
    holds: Callable


def compare(template, function, *operands):
    """A condition that is false if one of its operands is NULL."""
    keys = [operand.key for operand in operands]

    def holds(cells, _run):
        values = [cells[key].value for key in keys]
        return None not in values and function(*values)

    return Test(template.format(*(operand.text for operand in operands)), holds)


def all_of(tests):
    if len(tests) < 2:
        return tests[0] if tests else None
    return Test(
        " AND ".join(test.text for test in tests),
        lambda cells, run: all(test.holds(cells, run) for test in tests),
    )


class Expression:
    text: str
    operands = ()

    def cell(self, row, run):
        raise NotImplementedError

    def find(self, kind):
        """The outermost expressions of a class within this one."""
        if type(self) is kind:
            return [self]
        return [found for operand in self.operands for found in operand.find(kind)]


class Reference(Expression):
    def __init__(self, key, text=None):
        self.key = key
        self.text = text or key

    def cell(self, row, run):
        return row.cells[self.key]


class Constant(Expression):
    def __init__(self, value):
        self.value = value
        self.text = "NULL" if value is None else repr(value)

    def cell(self, row, run):
        if self.value is None:
            return NULL
        amount = self.value if isinstance(self.value, int) else None
        return Cell(self.value, (Term(row.origin, ROW, amount),))


def _scaled(terms, factor):
    def what(term):
        if factor >= 0 or term.what == ROW:
            return term.what
        return term.what[1:] if term.what[0] == "-" else f"-{term.what}"

    return tuple(
        Term(t.rows, what(t), (t.amount or 0) * factor, _scaled(t.parts, factor), t.is_firm)
        for t in terms
    )


def _product(left, right, amount, is_ratio=False, is_firm=True):
    if ROW in (left.what, right.what):
        measure = right if left.what == ROW else left
        return _scaled([measure], amount / measure.amount if measure.amount else 0)[0]
    sign = "-" if (left.what[0] == "-") != (right.what[0] == "-") else ""
    what = f"{sign}{left.what.lstrip('-')} {OVER if is_ratio else 'by'} {right.what.lstrip('-')}"
    parts = [
        Term(p.rows + right.rows, f"{p.what} {OVER if is_ratio else 'by'} a factor", 0, (), False)
        for p in left.parts
    ]
    for part in right.parts:
        other = SHARE if is_ratio else f"a factor by {part.what}"
        parts.append(Term(left.rows + part.rows, other, 0, (), False))
    if left.rows == right.rows and not is_ratio:
        parts = map(loosened, left.parts + right.parts)
    is_firm = is_firm and left.is_firm and right.is_firm
    return Term(left.rows + right.rows, what, amount, tuple(parts), is_firm)


def _deviating(terms):
    """A mean is no total. One side of a difference may be that from which each row deviates."""
    return tuple(map(loosened, terms)) if all(map(is_mean, terms)) else terms


class Arithmetic(Expression):
    def __init__(self, left, operator, right):
        self.operands = left, right
        self.operator = operator
        divisor = f"nullif({right.text}, 0)" if operator == "/" else right.text
        self.text = f"({left.text} {operator} {divisor})"

    def cell(self, row, run):
        left, right = (operand.cell(row, run) for operand in self.operands)
        if left.value is None or right.value is None:
            return NULL
        if self.operator == "+":
            value, terms = left.value + right.value, left.terms + right.terms
        elif self.operator == "-":
            value = left.value - right.value
            terms = _deviating(left.terms) + _scaled(_deviating(right.terms), -1)
        elif self.operator == "*":
            value = left.value * right.value
            terms = [_product(a, b, a.amount * b.amount) for a in left.terms for b in right.terms]
        elif abs(right.value) < 1e-9:
            return NULL
        else:
            value, divisor = left.value / right.value, right.terms[0]
            # To divide by a count is how a value is shared out among the rows that repeat it.
            is_firm = len(right.terms) == 1 and all(part.what != ROW for part in divisor.parts)
            terms = [
                _product(a, divisor, a.amount / right.value, True, is_firm) for a in left.terms
            ]
        return Cell(value, tuple(terms), left.findings + right.findings)


class Spelled(Expression):
    """A call that leaves the value as it is, such as a cast."""

    def __init__(self, template, operand):
        self.operands = (operand,)
        self.text = template.format(operand.text)

    def cell(self, row, run):
        return self.operands[0].cell(row, run)


class MonthOf(Expression):
    def __init__(self, operand):
        self.operands = (operand,)
        self.text = f"date_trunc('month', {operand.text})::DATE"

    def cell(self, row, run):
        cell = self.operands[0].cell(row, run)
        return cell._replace(value=cell.value and cell.value.replace(day=1))


class Coalesce(Expression):
    def __init__(self, *operands):
        self.operands = operands
        self.text = f"coalesce({', '.join(operand.text for operand in operands)})"

    def cell(self, row, run):
        cells = (operand.cell(row, run) for operand in self.operands)
        return next((cell for cell in cells if cell.value is not None), NULL)


class Case(Expression):
    def __init__(self, test, then, otherwise):
        self.test = test
        self.operands = then, otherwise
        self.text = f"CASE WHEN {test.text} THEN {then.text} ELSE {otherwise.text} END"

    def cell(self, row, run):
        return self.operands[0 if self.test.holds(row.cells, run) else 1].cell(row, run)


class Scalar(Expression):
    """A subquery of one row and one column."""

    def __init__(self, query):
        self.query = query
        self.text = f"({query.text})"

    def cell(self, row, run):
        start = len(run.findings)
        [only] = self.query.rows(run, row.cells)
        run.bury(start)
        return next(iter(only.cells.values()))


class Computed(Expression):
    """An expression over many rows. `Select` computes it, and stores it in each row."""

    @property
    def key(self):
        return self

    def cell(self, row, run):
        return row.cells[self]


class Grouping(Computed):
    def __init__(self, columns):
        self.columns = columns
        self.text = f"grouping({', '.join(column.text for column in columns)})"


FUNCTIONS = {
    "sum": sum,
    "count": len,
    "avg": statistics.fmean,
    "median": statistics.median,
    "min": min,
    "max": max,
    "string_agg": lambda values: ",".join(sorted(values)),
    "list": sorted,
}


def kept(cells, group, determined):
    """A value that a group passes on. It is still a table row's own if the group is within that
    row, which is so for the rows in `determined`."""
    first = cells[0]
    if first.value is None:
        return NULL
    rows = [row for term in first.terms for row in term.rows]
    is_own = all(row in determined for row in rows) and all(t.what != ROW for t in first.terms)
    if is_own:
        parts = first.terms
    else:
        terms = (
            term
            for cell in cells
            for term in cell.terms
            if term.amount is not None and term.what != ROW
        )
        parts = tuple(loosened(term) for term in terms)
    amount = first.value if first.terms and first.terms[0].amount is not None else None
    findings = tuple(finding for cell in cells for finding in cell.findings)
    return Cell(first.value, (Term((group,), KEPT, amount, parts),), findings)


class Aggregate(Computed):
    def __init__(self, function, argument=None, distinct=False, only=None, text=None):
        self.function = function
        self.argument = argument or Constant(1)
        self.distinct = distinct
        self.only = only
        #: count(c.id) is a match rate only where a match can fail. Elsewhere it may be meant as
        #: the number of customers.
        self.may_count_entities = False
        #: The position in a row's origin of the table that a comment names as the grain.
        self.stated_grain = None
        self.takes_columns = bool(self.argument.find(Reference))
        self.is_sensitive = not distinct and function not in ("min", "max")
        inner = ("DISTINCT " if distinct else "") + (argument.text if argument else "*")
        if function in ("string_agg", "list"):
            inner += f" ORDER BY {argument.text}"
        self.text = text or f"{function}({inner})"
        if only:
            self.text += f" FILTER (WHERE {only.text})"

    def taken(self, rows, run):
        """The rows that the aggregate takes a value from, with those values."""
        passing = (row for row in rows if not self.only or self.only.holds(row.cells, run))
        pairs = ((row, self.argument.cell(row, run)) for row in passing)
        return [pair for pair in pairs if pair[1].value is not None]

    def result(self, pairs, group, determined, count_once):
        if count_once and self.function != "sum":
            pairs = list({grain_key(cell) or id(row): (row, cell) for row, cell in pairs}.values())
        cells = [cell for _, cell in pairs]
        if not cells and self.function != "count":
            return NULL
        values = [cell.value for cell in cells]
        if count_once and self.function == "sum":
            value = sum_once(cells)
        else:
            value = FUNCTIONS[self.function](set(values) if self.distinct else values)
        if self.function in ("min", "max"):
            return kept([cell for cell in cells if cell.value == value], group, determined)
        parts, findings = (), ()
        if self.is_sensitive and self.function == "count":
            parts = [Term(row.origin, ROW, 1) for row, _ in pairs]
            measured = (term for cell in cells for term in cell.terms if term.what != ROW)
            parts += [
                Term(term.rows, f"the count of {term.what}", 1, (), False) for term in measured
            ]
        elif self.is_sensitive and self.function == "sum":
            parts = [term for cell in cells for term in cell.terms if term.amount or term.parts]
        elif self.function in ("avg", "median") and len(set(map(grain_key, cells))) == 1:
            parts = kept(cells, group, determined).terms[0].parts  # The mean of one value.
        if self.function != "count":
            findings = tuple({finding for cell in cells for finding in cell.findings})
        amount = value if isinstance(value, int | float) else None
        return Cell(value, (Term((group,), self.text, amount, tuple(parts)),), findings)


class Window(Computed):
    """An aggregate over a partition or, with an order, over the `days` up to each row."""

    def __init__(self, aggregate, partition, order=None, days=None):
        self.aggregate = aggregate
        self.partition = partition
        self.order = order
        self.days = days
        self.operands = (aggregate.argument,)
        clauses = [_partition_by(partition), order and f"ORDER BY {order.text}"]
        if days:
            clauses.append(f"RANGE BETWEEN INTERVAL {days} DAYS PRECEDING AND CURRENT ROW")
        self.text = f"{aggregate.text} OVER ({' '.join(filter(None, clauses))})"

    def reaches(self, end, day):
        """Whether the frame of a row of the day `end` has a row of `day`. NULL sorts last."""
        if end is None:
            return day is None or not self.days
        return day is not None and day <= end and (not self.days or (end - day).days <= self.days)


class RowNumber(Computed):
    def __init__(self, partition, order):
        self.partition = partition
        self.order = order
        order_by = ", ".join(f"{column.text} DESC" for column in order)
        self.text = f"row_number() OVER ({_partition_by(partition)} ORDER BY {order_by})"


def _partition_by(columns):
    return f"PARTITION BY {', '.join(column.text for column in columns)}" if columns else ""
