"""The FROM and WHERE of a seeded query."""

import operator
from dataclasses import replace

from expressions import (
    Constant,
    Test,
    all_of,
    compare,
)
from from_items import Join, Scan, Series, Subquery, Unnest, scanned
from relations import Select
from scopes import Field, Outputs, Phrases, Scope
from shop import Kind, Role

GROUPABLE = (Kind.KEY, Kind.LABEL, Kind.DATE)


def equal(left, right, is_null_safe=False):
    if not is_null_safe:
        return compare("{} = {}", operator.eq, left, right)
    text = f"{left.text} IS NOT DISTINCT FROM {right.text}"
    return Test(text, lambda cells, _: cells[left.key].value == cells[right.key].value)


class Sources(Phrases):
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
