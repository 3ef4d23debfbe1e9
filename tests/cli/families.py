"""A lake whose tables refer to each other in every way, and a plain model of its references."""

import copy

import pyarrow as pa
import pyarrow.parquet as pq
from delta_tables import rows

COLUMNS = {
    "customers": ("id", "email", "referrer", "best_order"),
    "orders": ("id", "buyer", "seller"),
    "lines": ("order_id", "n", "receiver"),
    "notes": ("id", "order_id", "n"),
}
KEYS = {"customers": ("id",), "orders": ("id",), "lines": ("order_id", "n"), "notes": ("id",)}
#: A table's own, two to one parent, two paths to one table, a composite one, and last a circle.
REFERENCES = [
    ("customers", ("referrer",), "customers"),
    ("orders", ("buyer",), "customers"),
    ("orders", ("seller",), "customers"),
    ("lines", ("order_id",), "orders"),
    ("lines", ("receiver",), "customers"),
    ("notes", ("order_id", "n"), "lines"),
    ("customers", ("best_order",), "orders"),
]


def values(row, columns):
    return tuple(row[column] for column in columns)


def as_rows(tuples):
    """In the order of delta_tables.rows."""
    return sorted(tuples, key=lambda row: [(value is None, value) for value in row])


def make_tables(random, size, has_circle):
    def sometimes(choices, share):
        return random.choice(choices) if choices and random.random() < share else None

    ids, order_ids = list(range(size)), list(range(100, 100 + 2 * size))
    lines = [(o, n, sometimes(ids, 0.2)) for o in order_ids for n in range(random.randrange(3))]
    tables = {
        "customers": [
            (i, random.randrange(size), sometimes(ids, 0.3), sometimes(order_ids, 0.3 * has_circle))
            for i in ids
        ],
        "orders": [(i, sometimes(ids[::2], 0.9), sometimes(ids, 0.2)) for i in order_ids],
        "lines": lines,
        # With one NULL, the other part need not be anywhere.
        "notes": [
            (i, *(sometimes(lines, 0.8) or (random.choice(order_ids), None))[:2]) for i in ids
        ],
    }
    return {
        name: [dict(zip(COLUMNS[name], row, strict=True)) for row in each]
        for name, each in tables.items()
    }


def orphans(tables):
    """Each row without a parent, with its table's name."""
    found = []
    for child, columns, parent in REFERENCES:
        keys = {values(row, KEYS[parent]) for row in tables[parent]}
        found += [
            (child, row)
            for row in tables[child]
            if None not in values(row, columns) and values(row, columns) not in keys
        ]
    return found


def deleted(tables, name, keys, cascade):
    """The tables afterwards, or None if it is refused."""
    tables = tables | {name: [row for row in tables[name] if values(row, KEYS[name]) not in keys]}
    while lost := orphans(tables):
        if not cascade:
            return None
        tables = {
            each: [row for row in held if (each, row) not in lost] for each, held in tables.items()
        }
    return tables


def winners(tables):
    """For each customer that loses to the one with the same email and the greatest id, that id."""
    best = {row["email"]: row["id"] for row in sorted(tables["customers"], key=lambda r: r["id"])}
    pairs = ((row["id"], best[row["email"]]) for row in tables["customers"])
    return {loser: winner for loser, winner in pairs if loser != winner}


def deduplicated(tables, repoint):
    tables, moves = copy.deepcopy(tables), winners(tables)
    for child, (column, *_), parent in REFERENCES:
        for row in tables[child] if repoint and parent == "customers" else []:
            row[column] = moves.get(row[column], row[column])
    return deleted(tables, "customers", {(loser,) for loser in moves}, cascade=False)


DEDUP = ("dedup", "customers", "--key", "email", "--latest", "id", "--in-place")


def delete_command(name, keys, *flags):
    # After a flag, no rerun on another store takes the keys for paths.
    return ("delete", name, "--threads", 2, *flags, *(",".join(map(str, key)) for key in keys))


def write_parquet(path, columns, held):
    schema = pa.schema([(column, pa.int64()) for column in columns])
    pq.write_table(pa.Table.from_pylist(held, schema), path)


def create(lakekey, tables, has_circle, *flags):
    for name, held in tables.items():
        write_parquet(lakekey.folder / "in.parquet", COLUMNS[name], held)
        lakekey("cat", "in.parquet", "-o", name, *flags)
    for name in tables:
        declared = [
            word
            for child, columns, parent in (REFERENCES if has_circle else REFERENCES[:-1])
            if child == name
            for word in ("--references", f"{','.join(columns)}={parent}({','.join(KEYS[parent])})")
        ]
        lakekey("key", "add", name, "--key", ",".join(KEYS[name]), *declared)


def read(folder):
    return {
        name: [dict(zip(columns, row, strict=True)) for row in rows(folder / name)]
        for name, columns in COLUMNS.items()
    }


def in_order(tables):
    return {
        name: as_rows(values(row, COLUMNS[name]) for row in held) for name, held in tables.items()
    }


def shop(lakekey, *flags):
    """Customers 1 and 2 have orders, and 3 has none. Order 13 has no customer."""
    for name, csv in (
        ("customers", "id,email\n1,Ann@x\n2,ann@x\n3,bob@x\n"),
        ("orders", "id,customer\n10,1\n11,1\n12,2\n13,\n"),
    ):
        (lakekey.folder / "in.csv").write_text(csv)
        lakekey("cat", "in.csv", "-o", name, *flags)
    lakekey("key", "add", "customers", "--key", "id")
    lakekey("key", "add", "orders", "--key", "id", "--references", "customer=customers(id)")
    return lakekey.folder / "customers", lakekey.folder / "orders"
