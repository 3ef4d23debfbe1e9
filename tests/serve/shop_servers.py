"""The same tables and keys in a lake and in PostgreSQL, so that a client can be run on both."""

import datetime as dt
import random
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
from deltalake import write_deltalake

from tools.serving import serving

ENVIRONMENTS = Path(sys.prefix) / "share/lakekey"
DATABASE = "shop"
TYPES = {
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "float8": pa.float64(),
    "numeric(12,2)": pa.decimal128(12, 2),
    "boolean": pa.bool_(),
    "text": pa.string(),
    "text[]": pa.list_(pa.string()),
    "bytea": pa.binary(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}
COLUMNS = {
    "public.customers": "customer_id bigint NOT NULL; name text; segment text; Joined On date",
    "public.regions": "region_id integer; region text",
    "public.orders": """order_id bigint NOT NULL; customer_id bigint; region_id integer; day date;
        ordered_at timestamp; paid_at timestamptz; amount numeric(12,2); weight float8; rating real;
        quantity integer; is_gift boolean; status text NOT NULL; tags text[]; receipt bytea""",
    "Back Office.lines": "order_id bigint; Line No smallint; user text",
}
KEYS = [
    ["customers", "--key", "customer_id"],
    ["regions", "--key", "region_id"],
    ["orders", "--key", "order_id"],
    ["orders", "--references", "customer_id=customers(customer_id)"],
    ["orders", "--references", "region_id=regions(region_id)"],
    ["Back Office/lines", "--key", 'order_id,"Line No"', "--allow-null"],
    ["Back Office/lines", "--references", "order_id=orders(order_id)"],
]
#: Those of the keys that still hold once a region has been appended twice.
CONSTRAINTS = """
    ALTER TABLE customers ADD PRIMARY KEY (customer_id);
    ALTER TABLE orders ADD PRIMARY KEY (order_id), ADD CONSTRAINT orders_customer_id_customers_fkey
      FOREIGN KEY (customer_id) REFERENCES customers;
    ALTER TABLE "Back Office".lines ADD CONSTRAINT lines_key UNIQUE (order_id, "Line No"),
      ADD CONSTRAINT lines_order_id_orders_fkey FOREIGN KEY (order_id) REFERENCES orders"""
REPEATED_REGION = (1, "North")
DOUBLED = "SELECT region, sum(amount) FROM orders JOIN regions USING (region_id) GROUP BY 1"


def make_rows():
    rng = random.Random(7)

    def order(number):
        at = dt.datetime(2023, 11, 1) + dt.timedelta(microseconds=rng.randrange(4 * 10**13))
        values = [
            rng.randint(1, 12),
            rng.randint(1, 3),
            at.date(),
            at,
            (at + dt.timedelta(hours=30)).replace(tzinfo=dt.UTC),
            Decimal(rng.randrange(-2000, 90_000)) / 100,
            # Sums of eighths are exact in any order.
            rng.randrange(400) / 8,
            rng.randrange(11) / 2,
            rng.randint(1, 40),
            rng.random() < 0.2,
        ]
        rest = [rng.sample(["new", "a b", "q,r"], rng.randint(0, 2)), rng.randbytes(3)]
        values, rest = ([None if rng.random() < 0.08 else v for v in vs] for vs in (values, rest))
        return (number, *values, rng.choice(["paid", "paid", "open", "Returned"]), *rest)

    names = ["Ada", "Bo", "Çelik", "O'Neil", "dee", "李", *"UVWXYZ"]
    return {
        "public.customers": [
            (n, name, rng.choice(["retail", "trade", None]), dt.date(2020, n, 28))
            for n, name in enumerate(names, 1)
        ],
        "public.regions": [(1, "North"), (2, "South"), (3, "West")],
        "public.orders": [order(number) for number in range(1, 301)],
        "Back Office.lines": [(1, 1, "a"), (1, 2, "b"), (None, 1, "c")],
    }


def columns_of(table):
    """Each column's name, its type, and whether it may be NULL."""
    for column in COLUMNS[table].split(";"):
        name, kind = column.removesuffix(" NOT NULL").strip().rsplit(" ", 1)
        yield name, kind, not column.endswith(" NOT NULL")


def write_to_lake(lake, table, rows):
    schema = pa.schema((name, TYPES[kind], nullable) for name, kind, nullable in columns_of(table))
    folder = lake / table.removeprefix("public.").replace(".", "/")
    write_deltalake(folder, pa.table(list(zip(*rows, strict=True)), schema=schema), mode="append")


def write_to_postgres(db, table, rows):
    name = '"{}"."{}"'.format(*table.split("."))
    columns = (f'"{c}" {kind} {"" if null else "NOT NULL"}' for c, kind, null in columns_of(table))
    db.execute(f"CREATE TABLE IF NOT EXISTS {name} ({', '.join(columns)})")
    with db.cursor().copy(f"COPY {name} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


@dataclass(frozen=True)
class Shop:
    lake: Path
    ours: str
    theirs: str

    def same(self, ask):
        """What `ask` gives for the URL of each server, which must be the same."""
        expected = ask(self.theirs)
        assert ask(self.ours) == expected
        return expected


@contextmanager
def opened(program, lake, postgres):
    with postgres.connect() as admin:
        admin.execute("CREATE ROLE lakekey LOGIN")
        admin.execute(f"CREATE DATABASE {DATABASE} OWNER lakekey STRATEGY file_copy")
    with postgres.connect(DATABASE) as db:
        db.execute("ALTER SCHEMA public OWNER TO lakekey; SET ROLE lakekey")
        db.execute('CREATE SCHEMA "Back Office"')
        for table, rows in make_rows().items():
            write_to_lake(lake, table, rows)
            write_to_postgres(db, table, rows)
        for key in KEYS:
            subprocess.run([program, "key", "add", *key, "-q"], cwd=lake, check=True)
        db.execute(CONSTRAINTS)
        write_to_lake(lake, "public.regions", [REPEATED_REGION])
        write_to_postgres(db, "public.regions", [REPEATED_REGION])
    with serving(program, lake) as server:
        ours = f"postgresql://postgres@127.0.0.1:{server.port}/{DATABASE}"
        yield Shop(lake, ours, postgres.url(DATABASE))
