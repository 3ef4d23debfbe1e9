"""Changes to the Orders, spelled as Debezium's PostgreSQL connector does, in JSON and in Avro.

Messages are put together a column at a time, since an encoder would take minutes for them all.
"""

import base64
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bench import orders

CHUNK_ROWS = 250_000
SNAPSHOT_LSN = 5_000_000_000
SNAPSHOT_MS = 1_735_689_600_000  # 2025-01-01
EVENTS_A_TRANSACTION = 10
VERSION = "3.7.1.Final"
HEADERS: list[tuple[str, str | bytes | None]] = [
    ("__debezium.context.connectorLogicalName", b"shop"),
    ("__debezium.context.taskId", b"0"),
    ("__debezium.context.connectorName", b"postgresql"),
    ("__debezium.context.runId", b"01941f29-7c00-7000-8000-000000000000"),
]


def _record(name: str, /, **fields: object) -> dict[str, Any]:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


_LONG, _TEXT = ["null", "long"], ["null", "string"]
_DECIMAL = {
    "type": "bytes",
    "logicalType": "decimal",
    "precision": 12,
    "scale": 2,
    "connect.name": "org.apache.kafka.connect.data.Decimal",
    "connect.parameters": {"scale": "2", "connect.decimal.precision": "12"},
}
_ROW = _record(
    "Value",
    order_id="long",
    order_uuid=_TEXT,
    updated_at=["null", {"type": "string", "connect.name": "io.debezium.time.ZonedTimestamp"}],
    ingest_id=_LONG,
    customer_id=_LONG,
    country_id=["null", "int"],
    amount=["null", _DECIMAL],
    status=_TEXT,
    email=_TEXT,
    discount=["null", "double"],
)
_SOURCE = _record(
    "io.debezium.connector.postgresql.Source",
    version="string",
    connector="string",
    name="string",
    ts_ms="long",
    snapshot=["string", "null"],
    db="string",
    sequence=_TEXT,
    ts_us=_LONG,
    ts_ns=_LONG,
    schema="string",
    table="string",
    txId=_LONG,
    lsn=_LONG,
    xmin=_LONG,
    origin=_TEXT,
    origin_lsn=_LONG,
)
_BLOCK = _record("event.block", id="string", total_order="long", data_collection_order="long")
KEY_SCHEMA = _record("shop.public.orders.Key", order_id="long")
VALUE_SCHEMA = _record(
    "shop.public.orders.Envelope",
    before=["null", _ROW],
    after=["null", "Value"],
    source=_SOURCE,
    transaction=["null", _BLOCK],
    op="string",
    ts_ms=_LONG,
    ts_us=_LONG,
    ts_ns=_LONG,
)
#: The ids that an empty registry gives them.
SCHEMAS = {1: KEY_SCHEMA, 2: VALUE_SCHEMA}


@dataclass(frozen=True)
class Changes:
    rows: pa.Table
    op: pa.Array
    #: The place of each in the whole stream, from which its LSN and its times follow.
    serial: NDArray[np.int64]

    @property
    def is_delete(self) -> pa.Array:
        return pc.equal(self.op, "d")

    @property
    def transaction(self) -> NDArray[np.int64]:
        return self.serial // EVENTS_A_TRANSACTION

    @property
    def lsn(self) -> NDArray[np.int64]:
        return SNAPSHOT_LSN + 200 * (self.serial + 1)

    @property
    def sequence(self) -> tuple[pa.Array, pa.Array]:
        """The LSNs of the commit before, and of the change."""
        last_commit = SNAPSHOT_LSN + 200 * EVENTS_A_TRANSACTION * self.transaction + 100
        return _text(last_commit), _text(self.lsn)

    @property
    def committed_us(self) -> NDArray[np.int64]:
        return 1000 * (SNAPSHOT_MS + 1000) + 137 * self.transaction

    @property
    def sent_ns(self) -> NDArray[np.int64]:
        return 1_000_000 * (SNAPSHOT_MS + 1050) + 13_700 * self.serial


def changes(keys: int, count: int) -> Iterator[Changes]:
    """Updates of random keys, and a tenth each of inserts and deletes. Only every tenth key is
    ever deleted, and it is never updated."""
    rng = np.random.default_rng([orders.SEED, keys, count])
    doomed = 10 * rng.permutation(keys // 10)
    for first in range(0, count, CHUNK_ROWS):
        serial = np.arange(first, min(first + CHUNK_ROWS, count))
        updated = 10 * rng.integers(0, keys // 10, len(serial)) + rng.integers(1, 10, len(serial))
        kind = np.minimum(serial % 10, 2)
        numbers = np.choose(kind, [keys + serial // 10, doomed[serial // 10], updated])
        rows = orders.rows_for(numbers, keys + first, rng)
        yield Changes(rows, pa.array(["c", "d", "u"]).take(kind), serial)


def _join(*parts: Any) -> pa.Array:
    """Concatenates constants and columns, row by row."""
    cast = [
        pa.scalar(part, pa.binary()) if isinstance(part, str | bytes) else part.cast(pa.binary())
        for part in parts
    ]
    joined = pc.binary_join_element_wise(*cast, pa.scalar(b""))
    return joined.combine_chunks() if isinstance(joined, pa.ChunkedArray) else joined


def _text(values: Any) -> pa.Array:
    return pc.cast(values, pa.string())


def _iso(times: pa.ChunkedArray) -> pa.Array:
    return _join(pc.replace_substring(_text(times.cast(pa.timestamp("us"))), " ", "T"), "Z")


@functools.cache
def _amounts(in_base64: bool) -> pa.Array:
    encoded = (cents.to_bytes(cents.bit_length() // 8 + 1) for cents in range(100_000))
    return pa.array(map(base64.b64encode, encoded) if in_base64 else encoded)


def _amount(rows: pa.Table, in_base64: bool) -> pa.Array:
    cents = np.frombuffer(rows["amount"].chunk(0).buffers()[1], np.int64)[::2]
    return _amounts(in_base64).take(cents)


def _json_row(rows: pa.Table) -> pa.Array:
    quoted = {name: rows[name] for name in ("order_uuid", "status", "email")}
    quoted |= {"updated_at": _iso(rows["updated_at"]), "amount": _amount(rows, in_base64=True)}
    parts: list[Any] = []
    for name in rows.column_names:
        start = f'{"," if parts else "{"}"{name}":'
        if name in quoted:
            parts += [f'{start}"', quoted[name], '"']
        else:
            parts += [start, _text(rows[name]).fill_null("null")]
    return _join(*parts, "}")


def snapshot_lines(first: int, end: int) -> pa.Buffer:
    """The JSON lines that read these key numbers, without the fields that say nothing of order."""
    rows = orders.rows_for(
        np.arange(first, end), first, np.random.default_rng([orders.SEED, first])
    )
    rest = (
        f',"source":{{"connector":"postgresql","name":"shop","ts_ms":{SNAPSHOT_MS},'
        f'"snapshot":"true","db":"shop","schema":"public","table":"orders","lsn":{SNAPSHOT_LSN}}},'
        f'"op":"r","ts_ms":{SNAPSHOT_MS}}}\n'
    )
    lines = _join('{"after":', _json_row(rows), rest)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def as_json(events: Changes) -> tuple[pa.Array, pa.Array]:
    """Keys and values, from a converter with schemas.enable=false."""
    key = _join('{"order_id":', _text(events.rows["order_id"]))
    nulls = "".join(f',"{name}":null' for name in events.rows.column_names[1:])
    images = pc.if_else(
        events.is_delete,
        _join(key, nulls + '},"after":null'),
        _join('null,"after":', _json_row(events.rows)),
    )
    committed, sent, (last_commit, lsn) = events.committed_us, events.sent_ns, events.sequence
    value = _join(
        *('{"before":', images),
        f',"source":{{"version":"{VERSION}","connector":"postgresql","name":"shop","ts_ms":',
        _text(committed // 1000),
        *(',"snapshot":"false","db":"shop","sequence":"[\\"', last_commit, '\\",\\"', lsn),
        *('\\"]","ts_us":', _text(committed), ',"ts_ns":', _text(committed * 1000)),
        *(',"schema":"public","table":"orders","txId":', _text(1000 + events.transaction)),
        *(',"lsn":', lsn, ',"xmin":null,"origin":null,"origin_lsn":null},"transaction":null'),
        *(',"op":"', events.op, '","ts_ms":', _text(sent // 1_000_000)),
        *(',"ts_us":', _text(sent // 1000), ',"ts_ns":', _text(sent), "}"),
    )
    return _join(key, "}"), value


def _varint(values: Any) -> pa.Array:
    """Avro's int and long: zigzag, in groups of seven bits."""
    signed = np.asarray(values, np.int64)
    rest = ((signed << 1) ^ (signed >> 63)).view(np.uint64)
    groups, lengths = np.zeros((len(rest), 10), np.uint8), np.ones(len(rest), np.int32)
    for place in range(10):
        has_more = rest > 127
        groups[:, place] = (rest.astype(np.uint8) & 127) | (has_more.view(np.uint8) << 7)
        if not has_more.any():
            break
        lengths += has_more
        rest = rest >> np.uint64(7)
    data = groups[np.arange(10) < lengths[:, None]]
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(signed), buffers)


def _sized(values: Any) -> pa.Array:
    """Avro's string and bytes, of fewer than 64 bytes."""
    return _join(
        pa.array([bytes([2 * n]) for n in range(64)]).take(pc.binary_length(values)), values
    )


def _words(*words: str) -> bytes:
    return b"".join(bytes([2 * len(word)]) + word.encode() for word in words)


def as_avro(events: Changes) -> tuple[pa.Array, pa.Array]:
    """Keys and values in Confluent's wire format."""
    first, second = b"\0", b"\2"  # The branches of a union.
    rows, key = events.rows, _varint(events.rows["order_id"])
    row = _join(
        *(key, second, _sized(rows["order_uuid"]), second, _sized(_iso(rows["updated_at"]))),
        *(second, _varint(rows["ingest_id"]), second, _varint(rows["customer_id"])),
        *(second, _varint(rows["country_id"]), second, _sized(_amount(rows, in_base64=False))),
        *(second, _sized(rows["status"]), second, _sized(rows["email"])),
        _join(second, rows["discount"].chunk(0).view(pa.binary(8))).fill_null(first),
    )
    images = pc.if_else(
        events.is_delete, _join(second, key, first * rows.num_columns), _join(first + second, row)
    )
    committed, sent, (last_commit, lsn) = events.committed_us, events.sent_ns, events.sequence
    value = _join(
        *((2).to_bytes(5), images, _words(VERSION, "postgresql", "shop")),
        *(_varint(committed // 1000), first + _words("false", "shop") + second),
        _sized(_join('["', last_commit, '","', lsn, '"]')),
        *(second, _varint(committed), second, _varint(committed * 1000)),
        *(_words("public", "orders") + second, _varint(1000 + events.transaction)),
        *(second, _varint(events.lsn), first * 4, _sized(events.op)),
        *(second, _varint(sent // 1_000_000), second, _varint(sent // 1000), second, _varint(sent)),
    )
    return _join((1).to_bytes(5), key), value
