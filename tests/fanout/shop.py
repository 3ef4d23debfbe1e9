"""Seeded schemas of a small shop, with their rows, planted faults and declared keys."""

import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from enum import Enum, auto

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake

import lakekey

MONTHS = [date(2024, month, 1) for month in range(1, 5)]
LABELS = ["a", "b", "c"]


class Role(Enum):
    FACT = auto()
    DIMENSION = auto()
    BRIDGE = auto()
    HISTORY = auto()


class Kind(Enum):
    KEY = auto()
    LABEL = auto()
    MEASURE = auto()
    DATE = auto()
    LIST = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    #: Of a key: the table whose rows it identifies.
    domain: str | None = None
    type: pa.DataType | None = None


@dataclass(eq=False)
class Table:
    name: str
    role: Role
    key: list[str]
    columns: list[Column]
    #: The first `clean_rows` keep the key. Any others are planted repeats.
    rows: list[dict]
    clean_rows: int = 0
    planted: str | None = None
    declared: bool = False
    is_delta: bool = False

    @property
    def has_false_key(self):
        return self.declared and len(self.rows) > self.clean_rows

    def entity(self, row):
        """What a row describes. Versions in a history table describe the same thing."""
        names = self.key[:1] if self.role is Role.HISTORY else self.key
        return tuple(row[name] for name in names)

    def arrow(self, rows):
        types = {Kind.LABEL: pa.string(), Kind.DATE: pa.date32(), Kind.LIST: pa.list_(pa.string())}
        schema = [(c.name, c.type or types.get(c.kind, pa.int64())) for c in self.columns]
        return pa.Table.from_pylist(rows, pa.schema(schema))

    def describe(self):
        notes = [self.role.name.lower(), self.planted, self.declared and "key declared"]
        lines = [[column.name for column in self.columns], *(row.values() for row in self.rows)]
        body = "\n".join("  " + ",".join(map(str, line)) for line in lines)
        return f"{self.name} ({', '.join(filter(None, notes))})\n{body}"


@dataclass
class Shop:
    seed: int
    shapes: set[str] = field(default_factory=set)
    tables: dict[str, Table] = field(default_factory=dict)
    declares_references: bool = False

    def write(self, folder):
        for table in self.tables.values():
            path = folder / table.name
            if not table.is_delta:
                pq.write_table(table.arrow(table.rows), path.with_suffix(".parquet"))
                continue
            first = table.rows[: table.clean_rows] if table.declared else table.rows
            lakekey.cat(table.arrow(first), output=path, quiet=True)
            if table.declared:
                lakekey.key.add(path, key=table.key, latest="updated_at", quiet=True)
        for table in self.tables.values():
            for reference in self._true_references(table, folder):
                lakekey.key.add(folder / table.name, references=reference, quiet=True)
        for table in self.tables.values():
            if table.has_false_key:
                repeats = table.arrow(table.rows[table.clean_rows :])
                write_deltalake(folder / table.name, repeats, mode="append")

    def _true_references(self, table, folder):
        for column in table.columns if self.declares_references and table.declared else []:
            parent = self.tables.get(column.domain)
            if parent and parent is not table and parent.declared:
                known = {None, *(row[parent.key[0]] for row in parent.rows)}
                if all(row[column.name] in known for row in table.rows):
                    yield f"{column.name}={folder / parent.name}({parent.key[0]})"


class _Builder:
    def __init__(self, seed):
        self.rng = random.Random(f"shop {seed}")
        self.shop = Shop(seed)
        self.bare_ids = self.rng.random() < 0.25
        self.null_share = self.rng.choice([0, 0, 0.15])

    def day(self):
        return MONTHS[0] + timedelta(self.rng.randrange(110))

    def reference(self, parent):
        """A foreign key's value, which may be NULL or have no parent."""
        if self.rng.random() < self.null_share:
            return self.rng.choice([None, None, 99])
        return self.rng.randint(1, len(self.shop.tables[parent].rows))

    def value(self, column):
        match column.kind:
            case Kind.KEY:
                return self.reference(column.domain)
            case Kind.DATE:
                return self.day()
            case Kind.LIST:
                return self.rng.sample(LABELS, self.rng.randint(0, 2))
        if self.rng.random() < self.null_share / 2:
            return None
        return self.rng.choice(LABELS) if column.kind is Kind.LABEL else self.rng.randint(1, 40)

    def add(self, name, role, key, given, rows, parents=(), **kinds):
        """`rows` has the values of the `given` columns. The other columns get random ones."""
        others = [Column(f"{_singular(parent)}_id", Kind.KEY, parent) for parent in parents]
        others += [Column(column, kind) for column, kind in kinds.items()]
        stamp = Column("updated_at", Kind.OTHER, type=pa.date32())
        full = [
            dict(zip((column.name for column in given), row, strict=True))
            | {column.name: self.value(column) for column in others}
            | {stamp.name: self.day()}
            for row in rows
        ]
        self.shop.tables[name] = Table(name, role, key, [*given, *others, stamp], full, len(full))

    def entities(self, name, role, size, parents=(), **kinds):
        key = Column("id" if self.bare_ids else f"{_singular(name)}_id", Kind.KEY, name)
        rows = [[number + 1] for number in range(size + self.rng.randint(-1, 1))]
        parents = [parent for parent in parents if parent in self.shop.tables]
        self.add(name, role, [key.name], [key], rows, parents, **kinds)

    def bridge(self, parent, **kinds):
        name = _singular(parent)
        given = [Column(f"{name}_id", Kind.KEY, parent), Column("tag_id", Kind.KEY, "tags")]
        owners, tags = (len(self.shop.tables[table].rows) for table in (parent, "tags"))
        pairs = [(owner + 1, tag + 1) for owner in range(owners) for tag in range(tags)]
        rows = sorted(self.rng.sample(pairs, min(len(pairs), owners + 1)))
        self.add(f"{name}_tags", Role.BRIDGE, [c.name for c in given], given, rows, **kinds)

    def history(self, parent, **kinds):
        """SCD 2. In some, a version is closed too late and overlaps the next."""
        name = _singular(parent)
        given = [
            Column(f"{name}_id", Kind.KEY, parent),
            Column("valid_from", Kind.OTHER, type=pa.date32()),
            Column("valid_to", Kind.OTHER, type=pa.date32()),
            Column("is_current", Kind.OTHER, type=pa.bool_()),
        ]
        overlap = timedelta(self.rng.choice([0, 0, 0, 30]))
        rows = []
        for number in range(len(self.shop.tables[parent].rows)):
            starts = [MONTHS[0], *sorted(self.rng.sample(MONTHS[1:], self.rng.randint(0, 2)))]
            ends = [*(start + overlap for start in starts[1:]), None]
            rows += [(number + 1, a, b, b is None) for a, b in zip(starts, ends, strict=True)]
        key = [given[0].name, "valid_from"]
        self.add(f"{name}_history", Role.HISTORY, key, given, rows, **kinds)

    def categories(self):
        self.entities("categories", Role.DIMENSION, 4, aisle=Kind.LABEL, budget=Kind.MEASURE)
        table = self.shop.tables["categories"]
        table.columns.append(Column("parent_id", Kind.OTHER))
        for number, row in enumerate(table.rows):
            row["parent_id"] = self.rng.randint(1, number) if number else None

    def subscriptions(self):
        kinds = {"plan": Kind.LABEL, "mrr": Kind.MEASURE, "started": Kind.DATE}
        self.entities("subscriptions", Role.FACT, 4, ["customers"], **kinds)
        table = self.shop.tables["subscriptions"]
        table.columns.append(Column("ended", Kind.OTHER, type=pa.date32()))
        for row in table.rows:
            row["ended"] = row["started"] + timedelta(self.rng.randint(20, 90))

    def number_lines(self):
        """Replaces the key of `lines` with a composite one."""
        table = self.shop.tables["lines"]
        self.shop.shapes.add("composite key")
        own, seen = table.columns.pop(0), Counter()
        table.columns.append(Column("line_number", Kind.OTHER))
        table.key = ["order_id", "line_number"]
        for row in table.rows:
            del row[own.name]
            row["order_id"] = row["order_id"] or 1
            seen[row["order_id"]] += 1
            row["line_number"] = seen[row["order_id"]]

    def schema(self):
        shapes = ["snowflake", "bridge", "history", "two facts"]
        self.shop.shapes = has = {shape for shape in shapes if self.rng.random() < 0.6} or {"star"}
        label, measure, day = Kind.LABEL, Kind.MEASURE, Kind.DATE
        dimension, fact = Role.DIMENSION, Role.FACT
        months = [Column("month_start", day)]
        self.add("months", dimension, ["month_start"], months, [[month] for month in MONTHS])
        if "snowflake" in has:
            self.entities("regions", dimension, 3, area=label, quota=measure)
            self.categories()
        self.entities("customers", dimension, 4, ["regions"], segment=label, credit=measure)
        self.entities("products", dimension, 4, ["categories"], brand=label, price=measure)
        kinds = {"status": label, "total": measure, "shipping": measure, "channels": Kind.LIST}
        self.entities("orders", fact, 5, ["customers"], ordered=day, **kinds)
        kinds = {"shipped": day, "qty": measure, "discount": measure}
        self.entities("lines", fact, 7, ["orders", "products"], **kinds)
        if self.rng.random() < 0.25:
            self.number_lines()
        if "two facts" in has:
            self.entities("refunds", fact, 4, ["orders"], reason=label, amount=measure)
            self.entities("payments", fact, 5, ["orders"], method=label, paid=measure)
            self.subscriptions()
        if "bridge" in has:
            self.entities("tags", dimension, 3, theme=label)
            self.bridge(self.rng.choice(["orders", "products"]), weight=measure)
        if "history" in has:
            self.history("customers", tier=label, allowance=measure)
            self.history("products", grade=label, cost=measure)

    def plant(self, table):
        rng = self.rng
        table.planted = rng.choice(["identical copies", "conflicting versions", "NULL keys"])
        if table.role is Role.BRIDGE:
            table.planted = "identical copies"
        self.shop.shapes.add(table.planted)
        for original in rng.sample(table.rows, 2 if table.planted == "NULL keys" else 1):
            row = dict(original)
            if table.planted != "identical copies":
                row["updated_at"] += timedelta(1 + len(table.rows))
                changeable = [c for c in table.columns if c.kind in (Kind.LABEL, Kind.MEASURE)]
                row |= {c.name: self.value(c) for c in changeable if rng.random() < 0.6}
            if table.planted == "NULL keys":
                row[table.key[0]] = None
            table.rows.append(row)

    def build(self):
        self.schema()
        rng, tables = self.rng, list(self.shop.tables.values())
        spoilable = [
            table
            for table in tables
            if table.role is not Role.HISTORY and table.name not in ("months", "categories")
        ]
        for table in rng.sample(spoilable, rng.choice([0, 0, 1, 1, 2])):
            self.plant(table)
        declared_share = rng.choice([0, 0, 0.5, 1])
        self.shop.declares_references = rng.random() < 0.5
        for table in tables:
            table.declared = table.planted != "NULL keys" and rng.random() < declared_share
            table.is_delta = table.declared or rng.random() < 0.3
            if table.declared:
                self.shop.shapes.add("false key" if table.has_false_key else "true key")
        return self.shop


def _singular(name):
    return "category" if name == "categories" else name.removesuffix("s")


def make_shop(seed):
    return _Builder(seed).build()
