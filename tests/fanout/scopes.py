"""What the generator knows of the columns in reach, and random expressions over them."""

import operator
from dataclasses import dataclass, replace
from datetime import date

from expressions import (
    Aggregate,
    Arithmetic,
    Case,
    Coalesce,
    Constant,
    Reference,
    Spelled,
    Test,
    compare,
)
from from_items import scanned
from shop import LABELS, Kind

#: `Field.base` of a count.
COUNT = "*"


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    domain: str | None = None
    #: The table columns that a measure is made of. No expression adds one of them to itself.
    base: frozenset = frozenset()
    #: False for a fraction, which is never compared or grouped since engines round it differently.
    is_exact: bool = True
    is_group_key: bool = False
    #: Whether it comes from the side of an outer join that may find no row.
    is_optional: bool = False
    alias: str | None = None

    @property
    def key(self):
        return f"{self.alias}.{self.name}"

    text = key

    @property
    def reference(self):
        return Reference(self.key)


@dataclass
class Scope:
    """A FROM clause, or a query, with its columns."""

    node: object
    fields: list
    #: The condition of a join that is written with a comma, which belongs in WHERE.
    tie: Test | None = None

    def of(self, *kinds):
        return [field for field in self.fields if field.kind in kinds]

    def has_once(self, name):
        return sum(field.name == name for field in self.fields) == 1


class Outputs:
    """A select list in the making."""

    def __init__(self):
        self.items = {}
        self.fields = []

    def add(self, expression, field, **changes):
        name = changes.pop("name", field.name)
        if name in self.items:
            name += f"_{len(self.items)}"
        self.items[name] = expression
        self.fields.append(replace(field, name=name, alias=None, **changes))

    def pass_on(self, fields, **changes):
        for field in fields:
            self.add(field.reference, field, **changes)
        return self


class Phrases:
    """Random conditions, values and aggregates. `constructs` gathers the names of those used."""

    def __init__(self, rng):
        self.rng = rng
        self.constructs = set()

    def chance(self, probability, construct=None):
        is_so = self.rng.random() < probability
        if is_so and construct:
            self.constructs.add(construct)
        return is_so

    def pick(self, **weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def some(self, items, *counts):
        return self.rng.sample(items, min(len(items), self.rng.choice(counts)))

    def test(self, fields):
        """A condition on one of the fields."""
        rng = self.rng
        usable = [f for f in fields if f.is_exact and f.kind not in (Kind.LIST, Kind.OTHER)]
        if not usable:
            return Test("1 = 1", lambda cells, run: True)
        field = rng.choice(usable)
        if self.chance(0.12):
            is_null = self.chance(0.3)
            text = f"{field.text} IS {'' if is_null else 'NOT '}NULL"
            return Test(text, lambda cells, run: (cells[field.key].value is None) == is_null)
        if field.kind is Kind.LABEL and self.chance(0.3):
            one, other = rng.sample(LABELS, 2)
            return compare(f"{{}} IN ('{one}', '{other}')", lambda v: v in (one, other), field)
        if field.kind is Kind.DATE:
            bound, signs = date(2024, rng.randint(2, 4), 1), ["<", ">="]
        elif field.kind is Kind.LABEL:
            bound, signs = rng.choice(LABELS), ["=", "=", "<>"]
        elif field.kind is Kind.KEY:
            bound, signs = rng.randint(1, 3), ["=", "<>", ">="]
        else:
            bound, signs = rng.randint(5, 30), ["<", ">="]
        sign = rng.choice(signs)
        function = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">=": operator.ge}[sign]
        literal = f"DATE '{bound}'" if field.kind is Kind.DATE else repr(bound)
        return compare(f"{{}} {sign} {literal}", lambda value: function(value, bound), field)

    def column(self, field):
        """A measure, in one of the ways to spell it."""
        if self.chance(0.03, "whole-row value"):
            spellings = [f"({field.alias}).{field.name}", f"{field.alias}['{field.name}']"]
            return Reference(field.key, self.rng.choice(spellings))
        if self.chance(0.02, "method call"):
            return Spelled("({}).add(0)", field.reference)
        if field.is_exact and self.chance(0.05):
            return Spelled(self.rng.choice(["{}::BIGINT", "round({}, 2)"]), field.reference)
        return field.reference

    def measure(self, scope):
        """A number, and the field that describes it."""
        measures = scope.of(Kind.MEASURE)
        if not measures:
            return Constant(1), Field("n", Kind.MEASURE, base=frozenset([COUNT]))
        field = self.rng.choice(measures)
        value = self.column(field)
        others = [other for other in measures if not other.base & field.base]
        form = self.pick(plain=10, terms=3, product=3, ratio=0.5, case=2, coalesce=1, scaled=0.5)
        if form == "ratio":
            others = [other for other in measures if other != field]
        if form in ("terms", "product", "ratio") and others:
            other = self.rng.choice(others)
            self.constructs.add({"terms": "additive terms"}.get(form, form))
            second = self.column(other)
            if form == "terms" and self.chance(0.5):
                second = Coalesce(second, Constant(0))
            sign = {"terms": self.rng.choice("+--"), "product": "*", "ratio": "/"}[form]
            is_exact = field.is_exact and other.is_exact and form != "ratio"
            field = replace(field, base=field.base | other.base, is_exact=is_exact)
            value = Arithmetic(value, sign, second)
            rest = [third for third in measures if not third.base & field.base]
            if form == "product" and rest and self.chance(0.25, "additive terms"):
                third = self.rng.choice(rest)
                value = Arithmetic(value, "-", third.reference)
                is_exact = is_exact and third.is_exact
                field = replace(field, base=field.base | third.base, is_exact=is_exact)
        elif form == "case":
            self.constructs.add("CASE or FILTER")
            value = Case(self.test(scope.fields), value, Constant(self.rng.choice([0, None])))
        elif form == "coalesce":
            value = Coalesce(value, Constant(0))
        elif form == "scaled":
            value = Arithmetic(value, "*", Constant(2))
        return value, replace(field, is_group_key=False)

    def aggregate(self, scope, numeric=False, plain=False):
        """An aggregate and its field. A `plain` one is a single call with no FILTER or DISTINCT."""
        form = self.pick(
            sum=12, rows=3, count=2, avg=2, median=0.4, extreme=1.5,
            flags=0 if plain else 1, distinct=0 if plain else 1, symmetric=0 if plain else 0.7,
            names=0 if numeric or plain else 1.2,
        )  # fmt: skip
        count = Field("n", Kind.MEASURE, base=frozenset([COUNT]))
        only = None
        if not plain and self.chance(0.08, "CASE or FILTER"):
            only = self.test(scope.fields)
        labels = scope.of(Kind.LABEL)
        countable = [f for f in scope.of(Kind.KEY, Kind.LABEL, Kind.MEASURE) if f.is_exact]
        if form == "names" and labels:
            self.constructs.add("string_agg or list")
            function = self.rng.choice(["string_agg", "string_agg", "list"])
            label = self.rng.choice(labels)
            # list() keeps NULL, and the other aggregates do not.
            if function == "list":
                only = compare("{} IS NOT NULL", lambda _: True, label)
            return Aggregate(function, label.reference, only=only), Field("names", Kind.OTHER)
        stamps = [f for f in scope.fields if f.name == "updated_at" and not f.is_optional]
        stamps = [f for f in stamps if f.alias in {s.alias for s in scanned(scope.node).values()}]
        if form == "count" and stamps and self.chance(0.1, "whole-row value"):
            stamp = self.rng.choice(stamps)  # Like the row, it is never NULL.
            counted = Aggregate("count", Reference(stamp.key, stamp.alias), only=only)
            counted.may_count_entities = True
            return counted, count
        if form in ("count", "distinct") and countable:
            self.constructs.add("count(x)" if form == "count" else "count(DISTINCT)")
            field = self.rng.choice(countable)
            counted = Aggregate("count", field.reference, distinct=form == "distinct", only=only)
            counted.may_count_entities = field.kind is Kind.KEY and not field.is_optional
            return counted, count
        if form == "flags":
            self.constructs.add("CASE or FILTER")
            return Aggregate("sum", Case(self.test(scope.fields), Constant(1), Constant(0))), count
        if form == "symmetric" and (found := self.symmetric(scope)):
            return found
        if form not in ("sum", "avg", "median", "extreme") or not scope.of(Kind.MEASURE):
            self.constructs.add("count(*)")
            return Aggregate("count", only=only), count
        function = self.rng.choice(["min", "max"]) if form == "extreme" else form
        self.constructs.add({"extreme": "min or max", "median": "avg"}.get(form, form))
        value, field = self.measure(scope)
        text = None
        if not plain and not only and self.chance(0.04, "method call"):
            text = f"({value.text}).{function}()"
        is_exact = field.is_exact and function not in ("avg", "median")
        field = replace(field, name=f"{function}_{field.name}"[-24:], is_exact=is_exact)
        return Aggregate(function, value, only=only, text=text), field

    def with_stated_grain(self, scope):
        """An aggregate with a comment that names one of the tables as its grain."""
        self.constructs.add("grain comment")
        position, table = self.rng.choice(list(scanned(scope.node).items()))
        field = self.rng.choice(scope.of(Kind.MEASURE))
        function, comment = self.pick(sum=4, avg=1, count=1), f"/* grain: {table.alias} */"
        inside, after = (f" {comment}", "") if self.chance(0.7) else ("", f" {comment}")
        aggregate = Aggregate(
            function, field.reference, text=f"{function}({field.text}{inside}){after}"
        )
        aggregate.stated_grain = position
        return aggregate, replace(field, name="stated", is_exact=False)

    def symmetric(self, scope):
        """A sum that a BI tool makes safe by adding a large multiple of the row's key."""
        pairs = [
            (key, measure)
            for key in scope.of(Kind.KEY)
            for measure in scope.of(Kind.MEASURE)
            if key.alias == measure.alias and measure.is_exact
        ]
        if not pairs:
            return None
        self.constructs.add("symmetric aggregate")
        key, measure = self.rng.choice(pairs)
        offset = Scaled(key)
        both = Arithmetic(offset, "+", Coalesce(measure.reference, Constant(0)))
        sums = [Aggregate("sum", value, distinct=True) for value in (both, offset)]
        return Arithmetic(sums[0], "-", sums[1]), replace(measure, name=f"sum_{measure.name}")


class Scaled(Reference):
    """A key times a million."""

    def __init__(self, field):
        super().__init__(field.key, f"{field.text} * 1000000")

    def cell(self, row, run):
        cell = row.cells[self.key]
        return cell if cell.value is None else cell._replace(value=cell.value * 10**6, terms=())
