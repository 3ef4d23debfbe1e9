"""The oracle's rule: is each value counted once, at its own grain, within each group?

Every row of a table has an `Identity`, and every value carries the identities that it came from
(its lineage) through the query. An aggregate is judged only by the identities that reach it.
Nothing here reads SQL, infers a key or asks lakekey.

A `Finding` gives the mildest and the severest verdict that is right. The two differ where the data
and the text leave the intent open, as in avg(orders.total) over `lines JOIN orders`.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from shop import Role

#: `Term.what` of a constant, which counts the row that it stands in.
ROW = "the row"
#: `Term.what` of a value that a group passes on unchanged: a grouping column, or a min or max.
KEPT = "a kept value"
#: `Term.what` of a value together with one of the parts of the total that divides it.
SHARE = "a share"
#: The word between the two sides of a ratio, in `Term.what`.
OVER = "divided by"


class Verdict(IntEnum):
    SILENT = 0
    WARNED = 1
    REFUSED = 2


SILENT, WARNED, REFUSED = Verdict


class Identity:
    """A row of a table or, with no table, one that the query makes, such as a group."""

    __slots__ = ("entity", "is_doubtful", "is_superseded", "name", "table")

    def __init__(self, name, table=None, entity=None, is_doubtful=False):
        self.name = name
        self.table = table
        #: Set only if another row of the table describes the same thing.
        self.entity = entity
        #: Whether it may be read as a row of its own or as a repeat, as a subtotal row may.
        self.is_doubtful = is_doubtful
        #: Whether the rule of its declared key prefers another row.
        self.is_superseded = False

    def has_role(self, *roles):
        return self.table is not None and self.table.role in roles


class Term(NamedTuple):
    """One additive part of a value."""

    #: The term's grain: one identity, or one for each factor of a product.
    rows: tuple
    what: str
    amount: float | None
    #: Of a total, the terms that were added up.
    parts: tuple = ()
    #: False if the term may rightly be counted again, as a group's maximum in another group may.
    is_firm: bool = True


class Cell(NamedTuple):
    value: object
    terms: tuple = ()
    findings: tuple = ()


class Row(NamedTuple):
    cells: dict
    #: An identity for each table of FROM, in order. None where an outer join found no row.
    origin: tuple


class Repair(Enum):
    """What `--on-fanout fix` can do about a finding."""

    COUNT_ONCE = auto()
    #: No value is right, as for count(*) over a many-to-many join.
    NONE = auto()
    #: More than one value can be defended.
    OPEN = auto()


@dataclass(eq=False)
class Finding:
    least: Verdict
    most: Verdict
    reason: str
    repair: Repair = Repair.OPEN
    #: Whether it takes several groups to show it, so that a filter on groups may end it.
    spans_groups: bool = False
    #: Whether it has passed a join or a further aggregate, beyond which a filter need not reach.
    is_buried: bool = False
    #: Whether it is a plain fan or chasm trap: a join repeats a table's own value.
    is_trap: bool = False


def open_intent(reason):
    return Finding(SILENT, REFUSED, reason)


def _repeats(items):
    return len(set(items)) < len(items)


def _unrepeated(groups, position):
    return not any(_repeats([o[position] for o in group if o[position]]) for group in groups)


class Grain(Enum):
    CLEAR = auto()
    UNCLEAR = auto()
    NONE = auto()


def grain_of(groups):
    """Whether one position of the origins names each row of every group once."""
    origins = [origin for group in groups for origin in group]
    if not origins:
        return Grain.CLEAR
    if any(row and row.is_doubtful for origin in origins for row in origin):
        return Grain.UNCLEAR
    return _grain_among(groups, origins, range(len(origins[0])))


def _grain_among(groups, origins, positions):
    best = Grain.NONE
    for position in positions:
        having = [origin for origin in origins if origin[position]]
        if not having or not _unrepeated(groups, position):
            continue
        if len(having) == len(origins):
            return Grain.CLEAR
        # An outer join's unmatched rows are at the grain of the side that it preserves.
        preserved = [p for p in positions if p != position and all(o[p] for o in having)]
        rest = [[origin for origin in group if not origin[position]] for group in groups]
        if _grain_among(rest, [o for group in rest for o in group], preserved) is Grain.CLEAR:
            return Grain.CLEAR
        best = Grain.UNCLEAR
    return best


class Twins(NamedTuple):
    """Rows of one table that describe the same thing, and that all reach one place."""

    rows: set
    #: Whether the same rows of the other tables are joined to more than one of them.
    multiply: bool
    #: The same, of the tables before it alone. Later ones may be joined to a version.
    multiply_earlier: bool

    @property
    def table(self):
        return next(iter(self.rows)).table


def twins_in(origins):
    for position in range(len(origins[0]) if origins else 0):
        by_entity = defaultdict(set)
        for origin in origins:
            if (row := origin[position]) and row.entity:
                by_entity[row.table, row.entity].add(origin)
        for met in by_entity.values():
            rows = {origin[position] for origin in met}
            if len(rows) > 1:
                others = [o[:position] + o[position + 1 :] for o in met]
                earlier = [start for start, _ in {(o[:position], o[position]) for o in met}]
                yield Twins(rows, _repeats(others), position > 0 and _repeats(earlier))


def tolerated_alarm(twins, may_refuse=False):
    """Repeats of a key that reach a group or the result, whether or not they change it."""
    table = twins.table
    if table.role is Role.HISTORY:
        return None
    most = REFUSED if may_refuse or table.declared else WARNED
    return Finding(SILENT, most, f"the query meets {table.planted} in {table.name}")


def superseded_in(origins):
    """A version that a false key's rule would drop may be refused, even if it comes alone."""
    if any(row and row.is_superseded for origin in origins for row in origin):
        yield open_intent("a superseded version is read, against a declared key")


def _judge_history(twins, counted):
    """A row that meets two versions of one thing is counted twice, in whatever groups."""
    reason = f"{twins.table.name} is joined without its period"
    met = [(row, cell) for row, cell in counted if not twins.rows.isdisjoint(row.origin)]
    for row, cell in met:
        for term in cell.terms:
            if term.what != ROW and any(r.has_role(Role.FACT) for r in term.rows):
                return Finding(REFUSED, REFUSED, reason)
        is_lookup = row.origin[0] and row.origin[0].has_role(Role.FACT)
        versions = [r for origin in {o.origin for o, _ in met} for r in origin if r in twins.rows]
        if is_lookup and _repeats(versions) and all(term.what == ROW for term in cell.terms):
            return Finding(REFUSED, REFUSED, reason)
    return open_intent(reason)


def _is_unchanged(aggregate, cells):
    """Whether the aggregate is the mean of one value, however often it takes that."""
    return aggregate.function in ("avg", "median") and len(set(map(grain_key, cells))) == 1


def _judge_twins(twins, counted, grouped_by, aggregate):
    table = twins.table
    is_joined = len(counted[0][0].origin) > 1
    if table.role is Role.HISTORY:
        if not twins.multiply or not is_joined:
            return (
                open_intent(f"versions of {table.name} are met") if twins.multiply_earlier else None
            )
        if _is_unchanged(aggregate, [cell for _, cell in counted]):
            return open_intent(f"{table.name} repeats the only value of a mean")
        return _judge_history(twins, counted)
    terms = [
        term for _, cell in counted for term in cell.terms if not twins.rows.isdisjoint(term.rows)
    ]
    if not terms and not twins.multiply:
        return None
    if not is_joined and any(row in twins.rows for row in grouped_by):
        return None  # This is how duplicates are looked for.
    reason = f"{table.planted} in {table.name} are counted"
    if table.declared:
        return Finding(REFUSED, REFUSED, f"{reason}, against its declared key", Repair.NONE)
    if table.role is Role.DIMENSION and twins.multiply:
        factors = (row for term in terms if term.what != ROW for row in term.rows)
        if any(row.has_role(Role.FACT) for row in factors):
            return Finding(REFUSED, REFUSED, f"{reason} as a factor", Repair.NONE)
    # A bridge has no evident key, and to repeat another table's value may leave a mean as it is.
    may_be_harmless = not terms and aggregate.function in ("avg", "median")
    least = SILENT if table.role is Role.BRIDGE or may_be_harmless else WARNED
    return Finding(least, REFUSED if is_joined else WARNED, reason, Repair.NONE)


def loosened(term):
    return Term(term.rows, term.what, term.amount, tuple(map(loosened, term.parts)), False)


def is_mean(term):
    if term.what.endswith(KEPT):
        return bool(term.parts) and all(map(is_mean, term.parts))
    return bool(re.match(r"-?(avg|median)\(|.*\.(avg|median)\(\)$", term.what))


def _effective(cell):
    """A cell's terms, loosened where those of one row cancel out and so may repeat unharmed."""
    terms, net = [term for term in cell.terms if term.what != ROW], Counter()
    for term in terms:
        net[term.rows] += term.amount
    return [term if net[term.rows] else loosened(term) for term in terms]


def _all_terms(terms, into):
    for term in terms:
        into[term.rows, term.what] = term
        _all_terms(term.parts, into)
    return into


def _name(term):
    return f"{term.what} of {' and '.join(row.name for row in term.rows if row)}"


def _is_joined_again(term, row, earlier):
    own = term.rows[0]
    places = zip(row.origin, earlier.origin, strict=True)
    is_union = any(r and r.is_doubtful for r in row.origin + earlier.origin)
    is_elsewhere = row.origin != earlier.origin and any(a is b is own for a, b in places)
    return bool(own.table) and is_elsewhere and not is_union


def _counted_twice(group):
    """The repeats of terms, at any depth, among the rows of one group: one of each sort."""
    seen, seen_in, found = {}, defaultdict(list), {}
    for row, cell in group:
        terms = _effective(cell)
        for token, term in _all_terms(terms, {}).items():
            if token in seen:
                reason = f"{_name(term)} is counted twice"
                if term.is_firm and seen[token].is_firm and term.amount:
                    is_trap = term in terms and all(
                        _is_joined_again(term, row, earlier) for earlier in seen_in[token]
                    )
                    found[is_trap] = Finding(
                        REFUSED, REFUSED, reason, Repair.COUNT_ONCE, is_trap=is_trap
                    )
                else:
                    found[None] = open_intent(reason)
            seen[token] = term
            seen_in[token].append(row)
    return found.values()


def _is_lookup(groups, position, is_ratio):
    """Whether a repeated factor is plainly looked up by the others: a dimension's value, their
    parent's, or a total that divides them. Any other may be an amount that meets two prices."""
    rows = next(rows for group in groups for rows in group if rows[position])
    table = rows[position].table
    if table is None:
        return is_ratio and position == len(rows) - 1
    others = [row.table for row in rows if row and row.table not in (None, table)]
    is_parent = any(column.domain == table.name for other in others for column in other.columns)
    return is_parent or table.role is not Role.FACT


def _judge_products(groups):
    """A product none of whose factors is counted once may be an allocation, or a mistake."""
    families = defaultdict(lambda: defaultdict(list))
    for number, group in enumerate(groups):
        for _, cell in group:
            terms = [term for term in cell.terms if term.what != ROW]
            for term in _all_terms(terms, {}).values():
                if len(term.rows) > 1 and term.what != SHARE:
                    families[term.what, len(term.rows)][number].append(term.rows)
    for (what, factors), family in families.items():
        rows = list(family.values())
        repeated = [p for p in range(factors) if what != ROW and not _unrepeated(rows, p)]
        is_plain = all(_is_lookup(rows, position, OVER in what) for position in repeated)
        if not is_plain or grain_of(rows) is not Grain.CLEAR:
            yield open_intent(f"{what} is many-to-many"), family


def _judge_row_count(groups):
    """count(*), or a sum of constants."""
    origins = [[row.origin for row, _ in group] for group in groups]
    constants = [
        [term.rows for _, cell in group for term in cell.terms if term.what == ROW]
        for group in groups
    ]
    grain = grain_of(origins)
    if grain is Grain.CLEAR:
        for number, rows in enumerate(constants):
            if _repeats(rows):
                yield open_intent("a subquery's constant is repeated by a join"), [number]
        return
    reason = "the rows that are counted repeat every table"
    alone = [grain_of([group]) for group in origins]
    for number in (number for number, own in enumerate(alone) if own is Grain.NONE):
        yield Finding(REFUSED, REFUSED, reason, Repair.NONE), [number]
    if grain is Grain.UNCLEAR:
        yield open_intent("the grain of the rows is unclear"), range(len(groups))
    elif Grain.NONE not in alone:
        yield open_intent("each group counts rows of another table"), range(len(groups))


def _judge_sum(groups):
    for number, group in enumerate(groups):
        for finding in _counted_twice(group):
            yield finding, [number]
        # Such as distinct counts, which do not say which rows they are of.
        terms = _all_terms((term for _, cell in group for term in cell.terms), {})
        opaque = [term for term in terms.values() if not term.parts]
        subtotals = (row for term in opaque if term.what != ROW for row in term.rows)
        if len(group) > 1 and any(row and row.is_doubtful for row in subtotals):
            yield open_intent("subtotals are added up"), [number]
    yield from _judge_products(groups)
    constant = [
        [(row, cell) for row, cell in group if any(t.what == ROW and t.amount for t in cell.terms)]
        for group in groups
    ]
    yield from _judge_row_count(constant)


def grain_key(cell):
    return tuple((term.rows, term.what) for term in cell.terms if term.what != ROW)


def _judge_repeated_attribute(groups, number, aggregate):
    """A value that avg, count or a list takes more than once may describe a finer table's rows."""
    keys = Counter(grain_key(cell) for _, cell in groups[number])
    row, cell = next((r, c) for r, c in groups[number] if grain_key(c) and keys[grain_key(c)] > 1)
    term = cell.terms[0]
    reason = f"{_name(term)} is taken twice"
    if _is_unchanged(aggregate, [cell for _, cell in groups[number]]) or not all(
        term.is_firm for term in cell.terms
    ):
        return open_intent(reason)
    origins = [[row.origin for row, _ in group] for group in groups]
    owners = {owner for term in cell.terms for owner in term.rows}
    is_first = owners == {row.origin[0]} and row.origin.count(row.origin[0]) == 1
    if is_first and row.origin[0].has_role(Role.FACT):
        return Finding(REFUSED, REFUSED, reason, Repair.COUNT_ONCE)
    if grain_of([origins[number]]) is Grain.NONE:
        return Finding(REFUSED, REFUSED, f"{reason}, and at no table's grain")
    leads = [origin[0] for group in origins for origin in group]
    if (
        all(owner and owner.has_role(Role.DIMENSION, Role.HISTORY) for owner in owners)
        and all(lead and lead.has_role(Role.FACT) for lead in leads)
        and _unrepeated(origins, 0)
        and not aggregate.may_count_entities
    ):
        return None
    return open_intent(reason)


def _mixes_levels(terms):
    """Whether a subtotal stands beside a total of some of the same values."""
    totals = [term for term in terms if len(term.rows) == 1 and term.rows[0] and term.is_firm]
    under = [{(p.rows, p.what) for p in term.parts if p.is_firm} for term in totals]
    return any(
        a.rows[0].is_doubtful and not b.rows[0].is_doubtful and a.what == b.what and ours & theirs
        for a, ours in zip(totals, under, strict=True)
        for b, theirs in zip(totals, under, strict=True)
    )


def _is_union(group):
    """Whether the values of a group's rows are made in different ways."""
    return len({tuple(term.what for term in cell.terms) for _, cell in group}) > 1


def _judge_sample(groups, aggregate):
    """avg, median, count(x) and lists, which take whole values and do not add them up."""
    if not aggregate.takes_columns:
        yield from _judge_row_count(groups)
        return
    origins = [[row.origin for row, _ in group] for group in groups]
    constants = [row for group in groups for row, cell in group if not grain_key(cell)]
    if constants and (
        grain_of(origins) is not Grain.CLEAR
        or not all(_unrepeated(origins, p) for p in range(len(constants[0].origin)))
    ):
        yield open_intent("constants stand in for values that may repeat"), range(len(groups))
    for number, group in enumerate(groups):
        keys = [key for _, cell in group if (key := grain_key(cell))]
        if _repeats(keys):
            if finding := _judge_repeated_attribute(groups, number, aggregate):
                yield finding, [number]
            continue
        terms = [term for _, cell in group for term in cell.terms if term.what != ROW]
        kept = [
            part
            for term in terms
            if term.what.endswith(KEPT) or is_mean(term)
            for part in term.parts
        ]
        facts = {(r, t.what) for t in terms for r in t.rows if r and r.has_role(Role.FACT)}
        if aggregate.function in ("avg", "median") and _mixes_levels(terms):
            yield Finding(REFUSED, REFUSED, "subtotals are averaged with their details"), [number]
        elif _repeats([(term.rows, term.what) for term in terms + kept]):
            yield open_intent("a part of the value is taken twice"), [number]
        elif (
            any(len(t.rows) > 1 for t in terms)
            and _repeats([row for row, _ in facts])
            and _is_union(group)
        ):
            yield open_intent("a factor meets a row in both sides of a union"), [number]
        elif any(row.is_doubtful for term in terms for row in term.rows if row):
            yield open_intent("subtotals are taken with their details"), [number]
    shallow = [
        [(row, Cell(None, tuple(t._replace(parts=()) for t in cell.terms))) for row, cell in group]
        for group in groups
    ]
    yield from _judge_products(shallow)


def _judge_stated(groups, aggregate):
    for number, group in enumerate(groups):
        rows = [row.origin[aggregate.stated_grain] for row, _ in group]
        if None in rows:
            yield open_intent("a row lacks the stated grain"), [number]
        elif _repeats(rows):
            is_unchanged = aggregate.function == "avg" and len(set(rows)) == 1
            least = SILENT if is_unchanged else REFUSED
            yield Finding(least, REFUSED, "the stated grain is repeated"), [number]
    for twins in twins_in([row.origin for group in groups for row, _ in group]):
        yield open_intent(f"a grain is stated, and {twins.table.name} has versions"), []


def _adds_anything(cell):
    return cell.value != 0 or any(term.is_firm for term in _effective(cell))


def judge(aggregate, groups, grouped_by):
    """Yields each finding of an aggregate that repeats can change, with its groups' numbers.

    `groups` has the (row, cell) pairs that the aggregate takes. `grouped_by` has the identities
    whose key is among the grouping columns.
    """
    if aggregate.function == "sum":
        yield from _judge_sum(groups) if aggregate.stated_grain is None else ()
        groups = [[pair for pair in group if _adds_anything(pair[1])] for group in groups]
    elif aggregate.stated_grain is None:
        yield from _judge_sample(groups, aggregate)
    if aggregate.stated_grain is not None:
        yield from _judge_stated(groups, aggregate)
    counted = [pair for group in groups for pair in group]
    for twins in twins_in([row.origin for row, _ in counted]):
        if aggregate.stated_grain is not None and not twins.table.has_false_key:
            continue  # A stated grain goes before a guessed key.
        if finding := _judge_twins(twins, counted, grouped_by, aggregate):
            meets = [any(not twins.rows.isdisjoint(r.origin) for r, _ in g) for g in groups]
            finding.spans_groups = sum(meets) > 1
            yield finding, [number for number, does in enumerate(meets) if does]


def judge_listing(rows, has_join):
    """The findings of a result's own rows."""
    origins = [row.origin for row in rows]
    if grain_of([origins]) is not Grain.CLEAR and has_join:
        yield Finding(SILENT, WARNED, "the rows that are listed repeat every table")
    yield from superseded_in(origins) if has_join else ()
    for twins in twins_in(origins):
        if finding := tolerated_alarm(twins):
            yield finding
        elif twins.multiply and has_join:
            yield Finding(SILENT, WARNED, f"{twins.table.name} is listed without its period")


def sum_once(cells):
    """The sum in which each term counts once."""
    constants = sum(term.amount for cell in cells for term in cell.terms if term.what == ROW)
    leaves = {}

    def visit(terms):
        for term in terms:
            parts = [part for part in term.parts if part.is_firm]
            if parts:
                visit(parts)
            else:
                leaves[term.rows, term.what] = term.amount

    visit(term for cell in cells for term in cell.terms if term.what != ROW)
    return constants + sum(leaves.values())
