"""Two small tables of awkward values, in a lake and in PostgreSQL alike."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 24
NAN, INF = float("nan"), float("inf")


def numbers(text):
    return [Decimal(word) for word in text.split()]


def moments(zone):
    texts = """2024-03-10T02:30:00 2024-11-03T05:30:00 2024-02-29T23:59:59.999999
        1969-12-31T23:59:59.5 2021-01-01T00:00:00 2024-03-31T01:00:00 1999-12-31T12:00:00.25
        2040-07-01T08:15:30 1905-06-15T06:00:00 2024-01-31T10:22:07.125 2024-12-30T18:45:00"""
    return [dt.datetime.fromisoformat(text).replace(tzinfo=zone) for text in texts.split()]


WORDS = ["apple", "Banana split", "", " a b ", "héllo wörld", "a_b%c", "it's", "12", "x,y,,z"]
WORDS += ["APPLE", "a\\b", "line\ntwo", "ab12cd345", "😀 ß İ", "-3.50", "abcabc"]
#: For each column of t: its type in PostgreSQL, in Arrow, and its values.
FACTS = {
    "k": ("integer", pa.int32(), [1, 2, 2, 3, 1, 9]),
    "sm": ("smallint", pa.int16(), [0, 1, -7, 300, 32767, -32768, 12]),
    "i": ("integer", pa.int32(), [7, -7, 0, 20, 1, -1, 1000, 46341, 2**31 - 1, -(2**31), 15, 3]),
    "big": ("bigint", pa.int64(), [5, -3, 10**10, 2**63 - 1, 0, 123456789, -(10**15), 42, 2**31]),
    "n": (
        "numeric(10,2)",
        pa.decimal128(10, 2),
        numbers("1.25 -2.50 0 100 0.01 99999999.99 19.99 -0.05 3.50 1234.56 7"),
    ),
    "m": (
        "numeric(20,6)",
        pa.decimal128(20, 6),
        numbers("0.000001 1.005 -1234567.891234 2 0.333333 10000 98765432109876.5 -0.5"),
    ),
    "f": (
        "double precision",
        pa.float64(),
        [0.1, -2.5, 3.5, 0.0, 1e15, 1 / 3, 100.0, 1e-7, NAN, -INF, 1e300, 123.456, -0.0, 2.0],
    ),
    "r": ("real", pa.float32(), [0.5, -1.25, 16777216.0, 0.0, 3.0, 1024.125, 7.75]),
    "s": ("text", pa.string(), WORDS),
    "u": ("text", pa.string(), ["a", "b", "A", "ab", "a", "é", "B "]),
    "b": ("boolean", pa.bool_(), [True, False, True]),
    "d": ("date", pa.date32(), [moment.date() for moment in reversed(moments(None))]),
    "ts": ("timestamp", pa.timestamp("us"), moments(None)),
    "tz": ("timestamptz", pa.timestamp("us", "UTC"), moments(dt.UTC)[3:] + moments(dt.UTC)[:2]),
    "xs": ("integer[]", pa.list_(pa.int32()), [[1, 2, 3], [], [None, 7], [3, 3], [7]]),
    "ws": ("text[]", pa.list_(pa.string()), [["a", "b c"], [""], ["x", None, 'q"'], []]),
}
DIMENSION = {
    "k": ("integer", pa.int32(), [1, 2, 3, 4]),
    "name": ("text", pa.string(), ["North", "south", None, "North"]),
    "rate": ("numeric(6,3)", pa.decimal128(6, 3), [*numbers("1.1 0.075 2"), None]),
}


def cycled(values):
    """With a NULL in each round. The lists differ in length, so their values meet in many ways."""
    return [[*values, None][row % (len(values) + 1)] for row in range(ROWS)]


def create(lake, db):
    facts = {"id": ("integer", pa.int32(), list(range(ROWS)))}
    facts |= {name: (kind, arrow, cycled(values)) for name, (kind, arrow, values) in FACTS.items()}
    for name, columns in {"t": facts, "g": DIMENSION}.items():
        table = pa.table({column: pa.array(v, arrow) for column, (_, arrow, v) in columns.items()})
        pq.write_table(table, lake / f"{name}.parquet")
        definitions = ", ".join(f"{column} {kind}" for column, (kind, _, _) in columns.items())
        db.execute(f"CREATE TEMPORARY TABLE {name} ({definitions})")
        with db.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in table.to_pylist():
                copy.write_row(list(row.values()))
