"""The tables of the source databases: each column's type, its values, and how it is compared."""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal


@dataclass(frozen=True)
class Column:
    type: str
    #: Makes a value from a `Random`.
    make: Callable
    #: The SQL that reads the column from the database, as the manual says that a table has it.
    select: str = "{}"
    #: Applied to both sides, where a value has several spellings.
    parse: Callable = lambda value: value
    is_nullable: bool = True


@dataclass(frozen=True)
class Table:
    name: str
    key: dict[str, Column]
    columns: dict[str, Column]
    #: How many keys the workload chooses from.
    size: int = 24


def one_of(*values):
    return lambda random: random.choice(values)


def word(random):
    return random.choice(["", "Zoë", 'a "b"\\', "line\nbreak", "東京🗼", "null", "007"]) + "x" * (
        random.randrange(3)
    )


def integer(bits):
    low, high = -(1 << bits - 1), (1 << bits - 1) - 1
    return lambda random: random.choice([low, high, 0, random.randint(low, high)])


def decimal(digits, scale):
    return lambda random: Decimal(f"{random.randrange(1 - 10**digits, 10**digits)}E-{scale}")


def new_uuid(random):
    return uuid.UUID(int=random.getrandbits(128))


def long_text(random):
    """Mostly too long to stay in its row, so that an update which leaves it alone omits it."""
    return random.randbytes(random.choice([3, 1200, 1200])).hex()


def long_list(make, length):
    return lambda random: [make(random) for _ in range(random.choice([2, length, length]))]


def span(value):
    """A time of day, or MySQL's TIME."""
    if isinstance(value, timedelta):
        return value
    hours, minutes, seconds = str(value).lstrip("-").split(":")
    length = timedelta(hours=int(hours), minutes=int(minutes), seconds=float(seconds))
    return -length if str(value).startswith("-") else length


def as_text(type, *values):
    return Column(type, one_of(*values), "{}::text")


def key(type, make=int):
    """`make` takes the number of the key."""
    return Column(type, make, is_nullable=False)


DAYS = ("2024-02-29", "1970-01-01", "1969-12-31", "1900-01-01", "2400-06-30")
MOMENTS = ("2024-02-29 13:05:00.25", "1970-01-01 00:00:00", "1969-12-31 23:59:59.999999")
MOMENTS += ("2400-06-30 01:02:03.000004",)
INFINITIES = ("infinity", "-infinity")
ENDS = "{infinity,-infinity}"
FLOATS = (0.1, -1.5e-30, 3e30, 7.0)

ACCOUNTS = Table(
    "accounts",
    {"id": key("integer")},
    {
        "owner": Column("varchar(20)", word),
        "balance": Column("numeric(12,2)", decimal(12, 2)),
        "visits": Column("integer", integer(32)),
        "opened": Column("date", one_of(*DAYS)),
    },
    size=60,
)
#: What ACCOUNTS gains and widens. The rows that it has get the default without any event.
ADDED = {
    "tier": Column(
        "varchar(10) NOT NULL DEFAULT 'basic'", one_of("gold", "basic"), is_nullable=False
    ),
    "note": Column("text", word),
}
WIDENED = {
    "visits": Column("bigint", integer(64)),
    "balance": Column("numeric(20,2)", decimal(20, 2)),
}
#: The one that is truncated.
ORDER_LINES = Table(
    "order_lines",
    {"code": key("varchar(10)", lambda n: f"ö{n // 3}"), "line": key("smallint", lambda n: n % 3)},
    {"quantity": Column("integer", integer(16)), "label": Column("text", word)},
)

DOCUMENTS = Table(
    "documents",
    {"id": key("bigint")},
    {
        "title": Column("text", word),
        "body": Column("text", long_text),
        "image": Column("bytea", lambda random: long_text(random).encode()),
        "meta": Column("jsonb", lambda random: json.dumps({"a": long_text(random)}), "{}::text"),
        "labels": Column(
            "hstore",
            lambda random: f"a=>{long_text(random)}",
            "hstore_to_json({})::text",
            json.loads,
        ),
        "words": Column("text[]", lambda random: [long_text(random), word(random)]),
        "numbers": Column("integer[]", long_list(lambda random: random.randrange(99), 600)),
        "serials": Column("bigint[]", long_list(lambda random: random.randrange(99), 300)),
        "links": Column("uuid[]", long_list(new_uuid, 150), "{}::text[]"),
    },
    size=12,
)
POSTGRES_TYPES = Table(
    "types",
    {"id": Column("uuid", lambda n: uuid.UUID(int=n << 70), "{}::text", is_nullable=False)},
    {
        "a_boolean": Column("boolean", one_of(True, False)),
        "a_smallint": Column("smallint", integer(16)),
        "a_bigint": Column("bigint", integer(64)),
        "a_real": Column("real", one_of(*FLOATS), "{}::float8"),
        "a_double": Column("float8", one_of(*FLOATS, "NaN", *INFINITIES), parse=repr),
        "a_decimal": Column("numeric(38,10)", decimal(38, 10)),
        "a_numeric": Column(
            "numeric", one_of("1.5", "-0.001", "12345678901234567890.12", "7"), parse=Decimal
        ),
        "a_money": Column("money", one_of("12.34", "-0.05"), "{}::numeric"),
        "a_char": Column("char(4)", one_of("ab", "abcd")),
        "a_bytea": Column("bytea", lambda random: random.randbytes(random.randrange(5))),
        "a_date": Column("date", one_of(*DAYS, *INFINITIES)),
        "a_millis": Column("timestamp(3)", one_of(*MOMENTS, *INFINITIES)),
        "a_micros": Column("timestamp", one_of(*MOMENTS, *INFINITIES)),
        "a_zoned": Column("timestamptz", one_of(*MOMENTS, "2024-06-01 12:00+05:30", *INFINITIES)),
        "a_time": Column("time", one_of("00:00", "13:05:00.25", "23:59:59.999999"), parse=span),
        "an_interval": Column(
            "interval",
            one_of("3 days 00:00:01.5", "-1 hour"),
            "(extract(epoch FROM {}) * 1000000)::bigint",
        ),
        "a_json": as_text("json", '{"a": [1, null]}', "7", '"text"'),
        "an_xml": as_text("xml", "<a>b</a>"),
        "an_enum": as_text("mood", "glad", "sad"),
        "an_inet": as_text("cidr", "192.0.2.0/24", "2001:db8::/32"),
        "a_range": as_text("int4range", "[1,5)", "empty"),
        "texts": Column("text[]", one_of("{}", '{a,NULL,"b c"}')),
        "booleans": Column("boolean[]", one_of("{t,f}", "{NULL}")),
        "doubles": Column("float8[]", one_of("{}", "{1.5,NULL,-2}", "{Infinity,-Infinity}")),
        "decimals": Column("numeric(10,2)[]", one_of("{1.50,-0.01}", "{NULL,99999999.99}")),
        "dates": Column("date[]", one_of("{2024-02-29,NULL}", "{1969-12-31}", ENDS)),
        "moments": Column("timestamp[]", one_of('{"2024-02-29 13:05:00.25",NULL}', "{}", ENDS)),
        "zoned_moments": Column("timestamptz[]", one_of('{"2024-06-01 12:00+05:30"}', ENDS)),
    },
    size=16,
)
#: The one with REPLICA IDENTITY FULL, whose events have the whole old row.
NOTES = Table(
    "notes",
    {"id": key("text", lambda n: f"{n:03}")},
    {"title": Column("text", word), "body": Column("text", long_text)},
    size=12,
)

MYSQL_TYPES = Table(
    "types",
    {"id": key("binary(2)", lambda n: n.to_bytes(2))},
    {
        "a_tinyint": Column("tinyint", integer(8)),
        "an_unsigned": Column("int unsigned", one_of(0, 2**32 - 1)),
        "a_bigint": Column("bigint", integer(64)),
        "a_float": Column("float", one_of(0.5, -7.25)),
        "a_double": Column("double", one_of(*FLOATS)),
        "a_decimal": Column("decimal(38,10)", decimal(38, 10)),
        "a_bit": Column("bit(1)", one_of(0, 1), "{} + 0"),
        "a_text": Column("mediumtext", long_text),
        "a_blob": Column("blob", lambda random: random.randbytes(random.randrange(5))),
        "a_date": Column("date", one_of(*DAYS)),
        "a_millis": Column("datetime(3)", one_of(*MOMENTS)),
        "a_micros": Column("datetime(6)", one_of(*MOMENTS)),
        "a_zoned": Column(
            "timestamp(6)", one_of(MOMENTS[0]), parse=lambda time: time.replace(tzinfo=None)
        ),
        "a_time": Column("time(6)", one_of("13:05:00.25", "838:59:59", "-100:00:01"), parse=span),
        "a_year": Column("year", one_of(1901, 2155)),
        "an_enum": Column("enum('glad','sad')", one_of("glad", "sad")),
        "a_set": Column("set('a','b')", one_of("", "a", "a,b")),
        "a_json": Column("json", one_of('{"a": [1, null]}', "7"), parse=json.loads),
    },
    size=16,
)
