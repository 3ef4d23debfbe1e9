"""Seeded queries over a shop. The generator knows types and foreign keys, and no verdicts."""

import operator
import random
from dataclasses import dataclass, replace

from expressions import (
    Aggregate,
    Arithmetic,
    Constant,
    Grouping,
    MonthOf,
    Reference,
    RowNumber,
    Scalar,
    Test,
    Window,
    all_of,
    compare,
)
from relations import (
    Frontier,
    Join,
    Probe,
    Recursive,
    Scan,
    Select,
    Series,
    SetOperation,
    Subquery,
    Unnest,
    Unpivot,
    scanned,
)
from scopes import COUNT, Field, Outputs, Phrases, Scope
from shop import LABELS, Kind, Role

GROUPABLE = (Kind.KEY, Kind.LABEL, Kind.DATE)


@dataclass
class Query:
    sql: str
    tree: object
    constructs: set
    tables: set
    has_join: bool


def equal(left, right, is_null_safe=False):
    if not is_null_safe:
        return compare("{} = {}", operator.eq, left, right)
    text = f"{left.text} IS NOT DISTINCT FROM {right.text}"
    return Test(text, lambda cells, _: cells[left.key].value == cells[right.key].value)


class Sources(Phrases):
    """FROM and WHERE."""

    def __init__(self, shop, rng):
        super().__init__(rng)
        self.shop = shop
        self.tables = set()
        self.aliases = 0
        self.has_join = False
        self.naming = self.pick(subquery=5, WITH=4, view=1.5)
        #: The names and scopes of the views or WITH clauses.
        self.named = []

    def subquery(self, depth, domain=None):
        """A query whose columns include a key of `domain`."""
        raise NotImplementedError

    def alias(self, name):
        self.aliases += 1
        return f"{name[0]}{self.aliases}"

    def scan(self, table):
        self.tables.add(table)
        alias = self.alias(table.name)
        fields = [
            Field(c.name, c.kind, c.domain, frozenset([c.name]), alias=alias) for c in table.columns
        ]
        return Scope(Scan(table, alias), fields)

    def table_with(self, domain, avoid=()):
        def weight(table):
            if table.role is Role.HISTORY or table.name == "months":
                return 0
            if domain and all(column.domain != domain for column in table.columns):
                return 0
            usual = 3 if table.name == domain or (not domain and table.role is Role.FACT) else 1
            return usual * (0.08 if table in avoid else 1)

        tables = list(self.shop.tables.values())
        return self.rng.choices(tables, list(map(weight, tables)))[0]

    def nested(self, query, may_name=True):
        """A query as an item of FROM."""
        name = next((name for name, known in self.named if known is query), None)
        if not name and may_name and self.naming != "subquery":
            name = f"q{len(self.named) + 1}"
            self.named.append((name, query))
        self.constructs.add(self.naming if name else "subquery")
        alias = self.alias("s")
        fields = [replace(field, alias=alias) for field in query.fields]
        return Scope(Subquery(query.node, alias, name), fields)

    def item(self, depth, domain=None, share=0.3):
        if depth <= 0 or not self.chance(share):
            return self.scan(self.table_with(domain, self.tables if domain else ()))
        reusable = [q for _, q in self.named if any(f.domain == domain for f in q.of(Kind.KEY))]
        if reusable and self.chance(0.3, "WITH or view used twice"):
            return self.nested(self.rng.choice(reusable))
        return self.nested(self.subquery(depth - 1, domain))

    def joined(self, left, kind, right, on=None, **options):
        self.has_join = True
        if kind:
            self.constructs.add(f"{kind} JOIN")
        node = Join(left.node, kind, right.node, on, **options)
        added = [replace(field, is_optional=True) for field in right.fields]
        added = added if kind in ("LEFT", "FULL") else right.fields
        kept = left.fields
        if kind in ("RIGHT", "FULL"):
            kept = [replace(field, is_optional=True) for field in kept]
        return Scope(node, kept + ([] if node.only_tests else added))

    def key_join(self, scope, depth):
        keys = scope.of(Kind.KEY)
        if not keys:
            return None
        ours = self.rng.choice(keys)
        right = self.item(depth, ours.domain)
        theirs = self.rng.choice([field for field in right.fields if field.domain == ours.domain])
        kind = self.pick(INNER=10, LEFT=7, RIGHT=0.6, FULL=0.6, SEMI=0.3, ANTI=0.3)
        kind = kind.replace("INNER", "")
        tests, using = [equal(theirs, ours)], None
        if self.chance(0.03, "NULL-safe join"):
            tests = [equal(theirs, ours, is_null_safe=True)]
        elif self.chance(0.03, "join on an expression"):
            tests = [compare("{}::VARCHAR = {}::VARCHAR", operator.eq, theirs, ours)]
        elif self.chance(0.12, "filter in ON"):
            tests.append(self.test(right.fields))
        elif ours.name == theirs.name and scope.has_once(ours.name) and self.chance(0.3, "USING"):
            using = ours.name
        return self.joined(scope, kind, right, all_of(tests), using=using)

    def history_join(self, scope, _depth):
        histories = {
            table.columns[0].domain: table
            for table in self.shop.tables.values()
            if table.role is Role.HISTORY
        }
        keys = [field for field in scope.of(Kind.KEY) if field.domain in histories]
        if not keys:
            return None
        ours = self.rng.choice(keys)
        right = self.scan(histories[ours.domain])
        theirs, start, end, current = right.fields[:4]
        days = scope.of(Kind.DATE)
        day = self.rng.choice(days) if days else None
        form = self.pick(range=3 * bool(day), asof=2 * bool(day), current=2, open=1, none=3)
        tests, latest = [equal(theirs, ours)], None
        if form in ("range", "asof"):
            tests.append(compare("{} >= {}", operator.ge, day, start))
        if form == "range":
            text = f"({end.text} IS NULL OR {day.text} < {end.text})"
            before = compare("", operator.lt, day, end).holds
            tests.append(Test(text, lambda c, run: c[end.key].value is None or before(c, run)))
        elif form == "asof":
            latest = start
        elif form == "current":
            tests.append(compare("{}", bool, current))
        elif form == "open":
            tests.append(Test(f"{end.text} IS NULL", lambda c, _: c[end.key].value is None))
        names = {"range": "history by period", "asof": "ASOF JOIN", "none": "history, no period"}
        self.constructs.add(names.get(form, "history, current rows"))
        return self.joined(
            scope, self.rng.choice(["", "LEFT"]), right, all_of(tests), latest=latest
        )

    def in_month(self, month, scope):
        """A range condition between a month of the date spine and the rows of a scope."""
        self.constructs.add("date spine")
        day = self.rng.choice(scope.of(Kind.DATE))
        ends = [f for f in scope.fields if f.name == "ended" and f.alias == day.alias]
        if ends:
            return compare(
                "{1} <= {0} AND {2} > {0}", lambda m, a, b: a <= m < b, month, day, *ends
            )
        if self.chance(0.3):
            template = "date_trunc('month', {1}) = {0}"
            return compare(template, lambda m, d: d.replace(day=1) == m, month, day)
        template = "{1} BETWEEN {0} - INTERVAL 45 DAYS AND {0}"
        return compare(template, lambda m, d: 0 <= (m - d).days <= 45, month, day)

    def spine(self):
        if self.chance(0.7):
            return self.scan(self.shop.tables["months"])
        alias = self.alias("m")
        return Scope(Series(alias), [Field("month_start", Kind.DATE, alias=alias)])

    def spine_join(self, scope, _depth):
        if not scope.of(Kind.DATE):
            return None
        months = self.spine()
        return self.joined(scope, "", months, self.in_month(months.fields[0], scope))

    def correlated(self, scope):
        """A table, its tie to the scope, and the scope's field that the tie uses."""
        ours = self.rng.choice(scope.of(Kind.KEY))
        inner = self.scan(self.table_with(ours.domain, [self.shop.tables[ours.domain]]))
        theirs = next(field for field in inner.fields if field.domain == ours.domain)
        tests = [equal(theirs, ours)]
        tests += [self.test(inner.fields)] if self.chance(0.25) else []
        self.has_join = True
        return inner, all_of(tests), ours

    def lateral_join(self, scope, _depth):
        if not scope.of(Kind.KEY):
            return None
        self.constructs.add("LATERAL")
        inner, tie, ours = self.correlated(scope)
        outputs, options = Outputs(), {}
        if self.chance(0.4):
            outputs.add(*self.aggregate(inner, numeric=True))
            options["sets"] = [[]]
        else:
            outputs.pass_on(inner.of(Kind.MEASURE, Kind.LABEL, Kind.KEY))
            if self.chance(0.7):
                options["top"] = (self.total_order(inner), self.rng.choice([1, 1, 2]))
        query = Select(outputs.items, inner.node, tie, correlated=[ours], **options)
        right = self.nested(Scope(query, outputs.fields), may_name=False)
        return self.joined(scope, self.rng.choice(["CROSS", "LEFT"]), right, lateral=True)

    def unnest_join(self, scope, _depth):
        if not scope.of(Kind.LIST):
            return None
        self.constructs.add("unnest")
        alias = self.alias("u")
        node = Unnest(self.rng.choice(scope.of(Kind.LIST)), alias)
        right = Scope(node, [Field("item", Kind.LABEL, alias=alias)])
        return self.joined(scope, "CROSS", right, lateral=True)

    def total_join(self, scope, _depth):
        inner, outputs = self.item(0), Outputs()
        outputs.add(*self.aggregate(inner, numeric=True))
        self.constructs.add("grand total joined")
        total = Scope(Select(outputs.items, inner.node, sets=[[]]), outputs.fields)
        return self.joined(scope, "CROSS", self.nested(total))

    def detail_join(self, scope, _depth):
        """A level-of-detail subquery: one of the tables, grouped and joined back on its groups."""
        if not (tables := list(scanned(scope.node).values())):
            return None
        outer = self.rng.choice(tables)
        inner = self.scan(outer.table)
        keys = self.some(inner.of(*GROUPABLE), 1, 1, 2)
        self.constructs.add("level-of-detail subquery")
        outputs = Outputs().pass_on(keys)
        outputs.add(*self.aggregate(inner, numeric=True))
        group_by = ", ".join(key.text for key in keys)
        query = Select(outputs.items, inner.node, self.where(inner), sets=[keys], group_by=group_by)
        right = self.nested(Scope(query, outputs.fields))
        # Now and then a grouping column is forgotten.
        tied = right.fields[: 1 if self.chance(0.2) else len(keys)]
        is_null_safe = self.chance(0.5)
        tests = [equal(theirs, replace(theirs, alias=outer.alias), is_null_safe) for theirs in tied]
        return self.joined(scope, self.rng.choice(["", "LEFT"]), right, all_of(tests))

    def comma_join(self, scope):
        ours = self.rng.choice(scope.of(Kind.KEY))
        right = self.item(0, ours.domain)
        theirs = next(field for field in right.fields if field.domain == ours.domain)
        self.has_join = True
        node = Join(scope.node, "CROSS", right.node)
        node.text = f"{scope.node.text}, {right.node.text}"
        return Scope(node, scope.fields + right.fields, equal(theirs, ours))

    def total_order(self, scope):
        """Columns that leave no tie but between rows that are alike."""
        rest = [f for f in scope.fields if f.kind is not Kind.LIST and f.is_exact]
        return sorted(rest, key=lambda field: field.name != "updated_at")

    def from_clause(self, depth, domain=None, joins=(0, 1, 1, 1, 2, 2, 3), share=0.3):
        scope = self.item(depth, domain, share)
        if scope.of(Kind.DATE) and self.chance(0.06):
            months = self.spine()
            on = self.in_month(months.fields[0], scope)
            scope = self.joined(months, self.rng.choice(["", "LEFT"]), scope, on)
        for _ in range(self.rng.choice(joins)):
            way = self.pick(
                key_join=16, history_join=3, spine_join=0.7, lateral_join=1, unnest_join=1,
                total_join=0.5, detail_join=1.2,
            )  # fmt: skip
            scope = getattr(self, way)(scope, depth) or self.key_join(scope, depth) or scope
        if scope.of(Kind.KEY) and self.chance(0.05, "comma join"):
            scope = self.comma_join(scope)
        return scope

    def where(self, scope, share=0.35):
        tests = [self.test(scope.fields) for _ in range(2) if self.chance(share / 2, "WHERE")]
        tests += [scope.tie] if scope.tie else []
        if scope.of(Kind.KEY) and self.chance(0.05, "EXISTS or IN"):
            inner, tie, ours = self.correlated(scope)
            query = Select({"one": Constant(1)}, inner.node, tie, correlated=[ours])
            wanted = self.chance(0.7)
            text = f"{'' if wanted else 'NOT '}EXISTS ({query.text})"
            if wanted and " AND " not in tie.text and self.chance(0.5):
                theirs = next(field for field in inner.fields if field.domain == ours.domain)
                text = f"{ours.text} IN (SELECT {theirs.text} FROM {inner.node.text})"
            tests.append(Test(text, lambda cells, run: bool(query.rows(run, cells)) == wanted))
        return all_of(tests)


class Generator(Sources):
    """Whole queries, and those that stand in FROM."""

    def columns(self, scope, domain, *kinds):
        """Some of the fields, with a key of the domain."""
        needed = [field for field in scope.of(Kind.KEY) if field.domain == domain][:1]
        rest = [f for kind in kinds for f in self.some(scope.of(kind), 1, 2) if f not in needed]
        return list(dict.fromkeys(needed + rest))

    def group_keys(self, scope, domain, counts):
        needed = self.columns(scope, domain)
        rest = [field for field in scope.of(*GROUPABLE) if field not in needed]
        spines = [field for field in rest if field.name in ("month_start", "item", "metric")]
        needed += spines[:1] if self.chance(0.7) else []
        return list(dict.fromkeys(needed + self.some(rest, *([0, 0, 1] if needed else counts))))

    def grouping(self, keys, may_roll_up):
        """The grouping sets, and the text of GROUP BY."""
        listed = ", ".join(key.text for key in keys)
        if keys and self.chance(may_roll_up, "ROLLUP, CUBE or GROUPING SETS"):
            form = self.pick(ROLLUP=4, CUBE=len(keys) == 2, SETS=len(keys) == 2)
            if form == "SETS":
                return [keys[:1], keys[1:]], f"GROUPING SETS (({keys[0].text}), ({keys[1].text}))"
            sets = [keys[:length] for length in range(len(keys), -1, -1)]
            return sets + [keys[1:]] * (form == "CUBE"), f"{form} ({listed})"
        positions = ", ".join(str(number + 1) for number in range(len(keys)))
        return [keys], keys and self.rng.choice([listed, listed, positions, "ALL"])

    def grouped(self, depth, domain, is_outermost=False):
        joins = (0, 1, 1, 1, 2, 2, 3) if is_outermost else (0, 0, 0, 1, 1, 2)
        scope = self.from_clause(depth, domain, joins, 0.4 if is_outermost else 0.3)
        keys = self.group_keys(scope, domain, (0, 0, 1, 1, 1, 2) if is_outermost else (1, 1, 2))
        outputs = Outputs().pass_on(keys, is_group_key=True)
        sets, group_by = self.grouping(keys, 0.06 if is_outermost else 0.15)
        for _ in range(self.rng.choice([1, 1, 1, 2])):
            outputs.add(*self.aggregate(scope, numeric=not is_outermost), is_group_key=False)
        total, field = list(outputs.items.values())[-1], outputs.fields[-1]
        is_number = isinstance(total, Aggregate) and field.kind is Kind.MEASURE
        if len(sets) > 1 and self.chance(0.4):
            outputs.add(Grouping(keys), Field("level", Kind.OTHER))
        if group_by not in ("ALL", []) and is_number and self.chance(0.08, "window of totals"):
            window = Window(Aggregate("sum", total), self.some(keys, 0, 0, 1))
            outputs.add(window, field, name="overall")
            outputs.fields = [replace(field, is_group_key=False) for field in outputs.fields]
        having = None
        if is_number and field.is_exact and self.chance(0.06, "HAVING"):
            having = total, compare("{} > 1", lambda value: value > 1, total)
        can_state = is_outermost and scope.of(Kind.MEASURE) and scanned(scope.node)
        if can_state and self.chance(0.06):
            outputs.add(*self.with_stated_grain(scope), is_group_key=False)
        options = {"sets": sets, "group_by": group_by, "having": having}
        if keys and not having and "overall" not in outputs.items and self.chance(0.05, "HAVING"):
            options["having_key"] = self.test(keys)
        query = Select(outputs.items, scope.node, self.where(scope), **options)
        return Scope(query, outputs.fields)

    def projected(self, depth, domain):
        scope = self.from_clause(depth, domain, (0, 1, 1, 2))
        kinds = (*GROUPABLE, Kind.MEASURE)
        outputs = Outputs().pass_on(self.columns(scope, domain, *kinds), is_group_key=False)
        if self.chance(0.4):
            outputs.add(*self.measure(scope), name="net")
        if scope.of(Kind.KEY) and self.chance(0.15, "scalar subquery"):
            inner, tie, ours = self.correlated(scope)
            total, field = self.aggregate(inner, numeric=True)
            query = Select({"value": total}, inner.node, tie, sets=[[]], correlated=[ours])
            outputs.add(Scalar(query), field)
        if scope.of(Kind.DATE) and self.chance(0.15):
            day = self.rng.choice(scope.of(Kind.DATE))
            outputs.add(MonthOf(day.reference), day, name="period", is_group_key=False)
        where, source, top = self.where(scope), scope.node, None
        if scope.of(Kind.LIST) and self.chance(0.1):
            unnested = self.unnest_join(scope, depth)
            source, item = unnested.node, unnested.fields[-1]
            source.text = scope.node.text
            outputs.add(Reference(item.key, f"unnest({source.right.column.text})"), item)
        elif self.chance(0.07, "LIMIT"):
            top = self.total_order(scope), 4
        return Scope(Select(outputs.items, source, where, top=top), outputs.fields)

    def windowed(self, depth, domain):
        scope = self.from_clause(depth, domain, (0, 0, 1, 1, 2))
        partition = self.some(scope.of(Kind.KEY, Kind.LABEL), 0, 1, 1)
        fields = partition + self.columns(scope, domain, Kind.KEY, Kind.LABEL, Kind.MEASURE)
        outputs = Outputs().pass_on(dict.fromkeys(fields), is_group_key=False)
        aggregate, field = self.aggregate(scope, plain=True)
        order = days = None
        if scope.of(Kind.DATE) and self.chance(0.3, "running or rolling window"):
            order, days = self.rng.choice(scope.of(Kind.DATE)), self.rng.choice([None, 30])
        self.constructs.add("window")
        outputs.add(Window(aggregate, partition, order, days), field, is_group_key=False)
        return Scope(Select(outputs.items, scope.node, self.where(scope)), outputs.fields)

    def deduplicated(self, depth, domain):
        scope = self.from_clause(depth, domain, (0, 0, 1, 1))
        fields = self.columns(scope, domain, Kind.KEY, Kind.LABEL, Kind.MEASURE)
        outputs = Outputs().pass_on([f for f in fields if f.is_exact], is_group_key=False)
        if not outputs.items:
            outputs.add(Constant(1), Field("one", Kind.OTHER))
        if scope.of(Kind.KEY) and self.chance(0.5, "QUALIFY"):
            by = scope.of(Kind.KEY)[0] if self.chance(0.6) else self.rng.choice(scope.of(Kind.KEY))
            options = {"qualify": RowNumber([by], self.total_order(scope))}
        else:
            self.constructs.add("DISTINCT")
            options = {"distinct": True}
        query = Select(outputs.items, scope.node, self.where(scope), **options)
        if "qualify" in options and self.chance(0.25, "DISTINCT ON"):
            body = query.text.removeprefix("SELECT").rpartition(" QUALIFY ")[0]
            order = ", ".join(f"{field.text} DESC" for field in options["qualify"].order)
            query.text = f"SELECT DISTINCT ON ({by.text}){body} ORDER BY {by.text}, {order}"
        return Scope(query, outputs.fields)

    def union_side(self, table, domain, measure, label, is_grouped):
        scope = self.scan(table)
        key = next(field for field in scope.of(Kind.KEY) if field.domain == domain)
        value = scope.of(Kind.MEASURE)[measure % len(scope.of(Kind.MEASURE))]
        outputs = Outputs().pass_on([key])
        if self.chance(0.25):
            # The rows of a side keep their first table's identity, so it joins only to a parent.
            parent = self.scan(self.shop.tables[domain])
            scope = self.joined(scope, "", parent, equal(parent.fields[0], key))
        if label:
            outputs.add(Constant(label), Field("side", Kind.LABEL))
        where = self.test(scope.fields) if self.chance(0.8) else None
        if is_grouped:
            outputs.add(Aggregate("sum", value.reference), value, name="amount")
            query = Select(outputs.items, scope.node, where, sets=[[key]], group_by="1")
        else:
            outputs.add(value.reference, value, name="amount")
            query = Select(outputs.items, scope.node, where)
        return Scope(query, outputs.fields)

    def combined(self, depth, domain):
        domain = domain or self.rng.choice(["orders", "customers", "products"])
        tables = [
            table
            for table in self.shop.tables.values()
            if any(column.domain == domain for column in table.columns)
            and any(column.kind is Kind.MEASURE for column in table.columns)
            and table.role is not Role.HISTORY
        ]
        if not tables:
            return self.projected(depth, domain)
        first = self.rng.choice(tables)
        second = first if self.chance(0.6) else self.rng.choice(tables)
        operation = self.rng.choice(["UNION ALL"] * 7 + ["UNION", "INTERSECT", "EXCEPT"])
        self.constructs.add(operation)
        is_labelled = operation == "UNION ALL" and self.chance(0.4)
        is_grouped = self.chance(0.2)
        sides = [(first, 0, "a", is_grouped)]
        sides += [(second, self.chance(0.25), "b", is_grouped != self.chance(0.1))]
        left, right = (
            self.union_side(table, domain, measure, is_labelled and label, is_summed)
            for table, measure, label, is_summed in sides
        )
        if operation == "UNION ALL" and left.node.names == right.node.names and self.chance(0.2):
            operation += " BY NAME"
        amount = replace(left.fields[-1], base=left.fields[-1].base | right.fields[-1].base)
        return Scope(SetOperation(left.node, operation, right.node), [*left.fields[:-1], amount])

    def pivoted(self, depth, domain):
        inner = self.projected(depth, domain)
        scope = self.nested(inner)
        if not scope.of(Kind.LABEL) or not scope.of(Kind.MEASURE):
            return self.listed(scope)
        self.constructs.add("PIVOT")
        on, value = self.rng.choice(scope.of(Kind.LABEL)), self.rng.choice(scope.of(Kind.MEASURE))
        keys = self.columns(scope, domain) or self.some(scope.of(Kind.KEY, Kind.DATE), 1)
        if not keys:
            return self.listed(scope)
        function = self.pick(sum=5, count=1, max=1)
        outputs = Outputs().pass_on(keys, is_group_key=False)
        base = frozenset([COUNT]) if function == "count" else value.base
        for label in LABELS[:2]:
            only = compare("{}", lambda found, label=label: found == label, on)
            cell = Aggregate(function, None if function == "count" else value.reference, only=only)
            outputs.add(cell, value, name=label, base=base, is_group_key=False)
        query = Select(outputs.items, scope.node, sets=[keys])
        call = f"{function}({'*' if function == 'count' else value.name})"
        source, values, by = scope.node.text, f"{on.name} IN ('a', 'b')", f"GROUP BY {keys[0].name}"
        query.text = self.rng.choice(
            [
                f"PIVOT {source} ON {values} USING {call} {by}",
                f"SELECT * FROM {source} PIVOT ({call} FOR {values} {by})",
            ]
        )
        return Scope(query, outputs.fields)

    def unpivoted(self, depth, domain):
        inner = self.projected(depth, domain)
        scope = self.nested(inner)
        exact = [field for field in inner.of(Kind.MEASURE) if field.is_exact]
        chosen = self.some(exact, 2)
        if len(chosen) < 2 or chosen[0].base & chosen[1].base or not scope.has_once(chosen[0].name):
            return self.listed(scope)
        if any(field.name in ("metric", "reading") for field in inner.fields):
            return self.listed(scope)
        self.constructs.add("UNPIVOT")
        self.has_join = True
        names = [field.name for field in chosen]
        source, listed = scope.node.text, ", ".join(names)
        text = self.rng.choice(
            [
                f"UNPIVOT {source} ON {listed} INTO NAME metric VALUE reading",
                f"SELECT * FROM {source} UNPIVOT (reading FOR metric IN ({listed}))",
            ]
        )
        reading = Field("reading", Kind.MEASURE, base=chosen[0].base | chosen[1].base)
        fields = [field for field in inner.fields if field not in chosen]
        fields += [Field("metric", Kind.LABEL), reading]
        return Scope(Unpivot(inner.node, names, text), fields)

    def recursive(self, depth, domain):
        """Each category with itself and with each of its ancestors."""
        if "categories" not in self.shop.tables or domain not in (None, "categories"):
            return self.grouped(depth, domain)
        self.constructs.add("recursive join")
        start, step = (self.scan(self.shop.tables["categories"]) for _ in range(2))
        outputs = Outputs().pass_on([start.fields[0], *start.of(Kind.MEASURE)])
        outputs.add(start.fields[0].reference, start.fields[0], name="ancestor_id")
        own, budget, ancestor = (replace(field, alias="t") for field in outputs.fields)
        parent = next(field for field in step.fields if field.name == "parent_id")
        tests = [
            equal(step.fields[0], ancestor),
            compare("{} IS NOT NULL", lambda _: True, parent),
        ]
        paths = self.joined(Scope(Frontier(outputs.items, "t"), []), "", step, all_of(tests))
        items = dict(zip(outputs.items, (f.reference for f in (own, budget, parent)), strict=True))
        node = Recursive(Select(outputs.items, start.node), Select(items, paths.node))
        return Scope(node, outputs.fields)

    def listed(self, scope, where=None, **options):
        outputs = Outputs().pass_on(scope.fields)
        star = "*" if self.chance(0.5) else None
        query = Select(outputs.items, scope.node, where, select_list=star, **options)
        return Scope(query, outputs.fields)

    def filtered_outside(self, query):
        """As a BI tool filters a query that it has been given."""
        self.constructs.add("filter outside")
        scope = self.nested(query)
        keys = [field for field in scope.fields if field.is_group_key]
        on_groups = bool(keys) and self.chance(0.8)
        return self.listed(
            scope, self.test(keys if on_groups else scope.fields), on_groups=on_groups
        )

    def subquery(self, depth, domain=None):
        way = self.pick(
            grouped=7, projected=5, windowed=2.5, deduplicated=2.5, combined=3, pivoted=0.7,
            unpivoted=1, recursive=6 if domain == "categories" else 0 if domain else 0.7,
        )  # fmt: skip
        query = getattr(self, way)(depth, domain)
        return self.filtered_outside(query) if self.chance(0.08) else query

    def every_column(self, depth):
        """One aggregate of several columns, through COLUMNS."""
        scope = self.from_clause(depth)
        unique = [field for field in scope.of(Kind.MEASURE) if scope.has_once(field.name)]
        chosen = self.some(unique, 1, 2)
        chosen = [field for field in unique if field in chosen]
        keys = self.group_keys(scope, None, (0, 1))
        outputs = Outputs().pass_on(keys)
        function, select_list = self.pick(sum=4, max=1), None
        for field in chosen:
            outputs.add(Aggregate(function, field.reference), field)
        if chosen:
            self.constructs.add("COLUMNS")
            pattern = f"'^({'|'.join(field.name for field in chosen)})$'"
            select_list = ", ".join(
                [*(key.text for key in keys), f"{function}(COLUMNS({pattern}))"]
            )
        else:
            outputs.add(Aggregate("count"), Field("n", Kind.MEASURE))
        group_by = ", ".join(key.text for key in keys)
        where = self.where(scope)
        query = Select(
            outputs.items,
            scope.node,
            where,
            sets=[keys],
            group_by=group_by,
            select_list=select_list,
        )
        return Scope(query, outputs.fields)

    def first_rows_only(self, depth):
        """An analyst's repair of a fan trap: only one row of each key has its value counted."""
        scope = self.from_clause(depth, None, (1, 1, 2))
        if not scope.of(Kind.KEY) or not scope.of(Kind.MEASURE):
            return self.grouped(depth, None, is_outermost=True)
        self.constructs.add("row_number flag")
        outputs = Outputs().pass_on(self.some(scope.of(Kind.MEASURE), 1), is_group_key=False)
        number = RowNumber(scope.of(Kind.KEY)[:1], self.total_order(scope))
        outputs.add(number, Field("rn", Kind.OTHER))
        outer = self.nested(Scope(Select(outputs.items, scope.node, scope.tie), outputs.fields))
        value, rank = outer.fields
        total = Aggregate("sum", value.reference, only=compare("{} = 1", lambda n: n == 1, rank))
        return Scope(Select({value.name: total}, outer.node, sets=[[]]), [value])

    def share_of_total(self, depth):
        """A level-of-detail expression: each group's total, over the total of a coarser group."""
        scope = self.nested(self.grouped(depth, None))
        self.constructs.add("share of total")
        value, outputs = scope.of(Kind.MEASURE)[0], Outputs().pass_on(scope.fields)
        overall = Window(Aggregate("sum", value.reference), self.some(scope.of(*GROUPABLE), 0, 1))
        share = Arithmetic(Reference(value.key), "/", overall)
        outputs.add(share, value, name="part", is_exact=False)
        fields = [replace(field, is_group_key=False) for field in outputs.fields]
        return Scope(Select(outputs.items, scope.node), fields)

    def query(self):
        depth = self.rng.choice([0, 1, 1, 1, 2])
        way = self.pick(
            grouped=20, windowed=1.5, projected=1, pivoted=0.8, every_column=0.8,
            first_rows_only=0.4, share_of_total=0.7,
        )  # fmt: skip
        if way == "grouped":
            result = self.grouped(depth, None, is_outermost=True)
        elif way in ("windowed", "projected", "pivoted"):
            result = getattr(self, way)(depth, None)
        else:
            result = getattr(self, way)(min(depth, 1))
        if way != "every_column" and self.chance(0.12):
            result = self.filtered_outside(result)
        tree = result.node
        if self.chance(0.02, "WHERE 1 = 0 or LIMIT 0"):
            ending = self.rng.choice(["WHERE 1 = 0", "WHERE 0 = 1", "LIMIT 0"])
            tree = Probe(tree, f"SELECT * FROM ({{}}) probe {ending}")
        return Query(self.script(tree), tree, self.constructs, self.tables, self.has_join)

    def script(self, tree):
        if self.naming == "view":
            views = [f"CREATE VIEW {name} AS {query.node.text};\n" for name, query in self.named]
            return "".join(views) + tree.text
        clauses = ",\n".join(f"{name} AS ({query.node.text})" for name, query in self.named)
        return f"WITH {clauses}\n{tree.text}" if clauses else tree.text


def make_query(shop, number):
    return Generator(shop, random.Random(f"query {shop.seed} {number}")).query()
