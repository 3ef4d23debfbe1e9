"""Seeded queries over a shop. The generator knows types and foreign keys, and no verdicts."""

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
    Window,
    all_of,
    compare,
)
from from_items import Frontier, scanned
from relations import Probe, Recursive, Select, SetOperation, Unpivot
from scopes import COUNT, Field, Outputs, Scope
from shop import LABELS, Kind, Role
from sources import GROUPABLE, Sources, equal


@dataclass
class Query:
    sql: str
    tree: object
    constructs: set
    tables: set
    has_join: bool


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
