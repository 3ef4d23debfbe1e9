"""Random Avro schemas, with values for fastavro to encode and what lakekey should make of them."""

import datetime as dt
import json
import math
import random
import struct
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

EPOCH = dt.datetime(1970, 1, 1)
TEXTS = ["", " ", "007", "1,5", "null", 'a "b"\\\n\t\x00', "żółć 😀", "2024-01-02", "x" * 300]


@dataclass
class Kind:
    schema: object
    make: Callable  # Returns a value for fastavro, and the one that pyarrow should read.
    branch: str  # Names it in a union.


def same(schema, make):
    name = schema if isinstance(schema, str) else schema.get("name", schema["type"])
    return Kind(schema, lambda: (make(),) * 2, name)


class Generator:
    def __init__(self, seed, for_delta=False):
        """`for_delta` leaves out the types that a Delta table lacks."""
        self.random, self.for_delta, self.named, self.count = random.Random(seed), for_delta, [], 0

    def name(self):
        self.count += 1
        return f"space{self.count % 2}.Type{self.count}"

    def integer(self, bits):
        size = self.random.choice([3, 8, bits - 1])
        return self.random.choice([-(2**size), 2**size - 1, self.random.randrange(2**size)])

    def floating(self, code):
        value = self.random.choice([0.1, -1e30, 5e-40, 3.0, math.inf, self.random.random()])
        return struct.unpack(code, struct.pack(code, value))[0]

    def moment(self, unit, zone):
        micros = self.random.randrange(-(6 * 10**16), 25 * 10**16) // unit * unit
        return (EPOCH + dt.timedelta(microseconds=micros)).replace(tzinfo=zone)

    def decimal(self):
        digits = self.random.choice([1, 9, 18, 19, 38] + ([] if self.for_delta else [60]))
        scale = self.random.randint(0, digits)
        schema = {"type": "bytes", "logicalType": "decimal", "precision": digits, "scale": scale}
        if self.random.random() < 0.5:
            schema |= {"type": "fixed", "name": self.name(), "size": self.random.choice([26, 40])}
        bound = 10**digits - 1
        values = [0, 1, -1, bound, -bound, bound // 7]
        return same(schema, lambda: Decimal(f"{self.random.choice(values)}e-{scale}"))

    def logical(self):
        def of(base, name, make):
            return same({"type": base, "logicalType": name}, make)

        kinds = [
            of("int", "date", lambda: self.moment(1, None).date()),
            of("long", "timestamp-millis", lambda: self.moment(1000, dt.UTC)),
            of("long", "timestamp-micros", lambda: self.moment(1, dt.UTC)),
            of("long", "local-timestamp-millis", lambda: self.moment(1000, None)),
            of("long", "local-timestamp-micros", lambda: self.moment(1, None)),
            of("string", "uuid", lambda: str(uuid.UUID(int=self.random.getrandbits(128)))),
            of("long", "unheard-of", lambda: self.integer(64)),
        ]
        if not self.for_delta:
            kinds.append(of("int", "time-millis", lambda: self.moment(1000, None).time()))
            kinds.append(of("long", "time-micros", lambda: self.moment(1, None).time()))
        return self.random.choice(kinds)

    def primitive(self):
        makers = {
            "boolean": lambda: self.random.random() < 0.5,
            "int": lambda: self.integer(32),
            "long": lambda: self.integer(64),
            "float": lambda: self.floating("f"),
            "double": lambda: self.floating("d"),
            "bytes": lambda: self.random.randbytes(self.random.randrange(6)),
            "string": lambda: self.random.choice(TEXTS),
        }
        return same(*self.random.choice(list(makers.items())))

    def define(self, kind):
        self.named.append(Kind(kind.branch, kind.make, kind.branch))
        return kind

    def enum(self):
        schema = {"type": "enum", "name": self.name(), "symbols": list("ABC")}
        return self.define(same(schema, lambda: self.random.choice("ABC")))

    def fixed(self):
        schema = {"type": "fixed", "name": self.name(), "size": 3}
        return self.define(same(schema, lambda: self.random.randbytes(3)))

    def items(self, depth):
        item, is_map = self.any(depth - 1), self.random.random() < 0.5

        def make():
            pairs = [item.make() for _ in range(self.random.randrange(4))]
            given, read = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
            keys = TEXTS[: len(pairs)]
            if is_map:
                return dict(zip(keys, given, strict=True)), list(zip(keys, read, strict=True))
            return given, read

        if is_map:
            return Kind({"type": "map", "values": item.schema}, make, "map")
        return Kind({"type": "array", "items": item.schema}, make, "array")

    def record(self, depth, size=None):
        name = self.name()
        fields = {f"f{i}": self.any(depth - 1) for i in range(size or self.random.randint(1, 3))}

        def make():
            pairs = {field: kind.make() for field, kind in fields.items()}
            return tuple({field: pair[i] for field, pair in pairs.items()} for i in (0, 1))

        described = [{"name": field, "type": kind.schema} for field, kind in fields.items()]
        return self.define(Kind({"type": "record", "name": name, "fields": described}, make, name))

    def union(self, depth):
        branches = [self.single(depth - 1)]
        for other in self.random.sample(["boolean", "string"], self.random.choice([0, 0, 1, 2])):
            if other != branches[0].branch:
                branches.append(same(other, lambda other=other: other == "boolean" or "text"))
        members = [f"member{i}" for i in range(len(branches))]

        def make():
            if self.random.random() < 0.3:
                return None, None
            at = self.random.randrange(len(branches))
            given, read = branches[at].make()
            if len(branches) > 1:
                read = dict.fromkeys(members) | {members[at]: read}
            return (branches[at].branch, given), read

        schemas = [kind.schema for kind in branches]
        schemas.insert(self.random.randint(0, len(schemas)), "null")
        return Kind(schemas, make, "")

    def single(self, depth):
        makers = [self.primitive, self.primitive, self.logical, self.decimal, self.enum, self.fixed]
        if self.named:
            makers.append(lambda: self.random.choice(self.named))
        if depth > 0:
            makers += [lambda: self.items(depth), lambda: self.record(depth)] * 2
        return self.random.choice(makers)()

    def any(self, depth):
        return self.union(depth) if self.random.random() < 0.35 else self.single(depth)

    def table(self, columns, rows):
        """A schema whose first field is the key `id`, its records, and the rows that they are."""
        kind = self.record(4, columns)
        kind.schema["fields"].insert(0, {"name": "id", "type": "long"})
        pairs = [kind.make() for _ in range(rows)]
        given, read = ([{"id": i} | pair[side] for i, pair in enumerate(pairs)] for side in (0, 1))
        return json.loads(json.dumps(kind.schema)), given, read


def record(name="Row", **fields):
    described = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": described}
