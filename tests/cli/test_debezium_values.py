"""What Debezium's events mean: placeholders, changes of key, logical types and other forms."""

import base64
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from connectors import PLACEHOLDER, event, lines, postgres
from delta_tables import rows

TIME = "io.debezium.time."
MONEY = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
MONEY |= {"parameters": {"scale": "2", "connect.decimal.precision": "10"}}
DAY = {"type": "int32", "name": f"{TIME}Date"}


def apply(lakekey, *events, flags=("--key=k",), status=0):
    return lakekey("cdc", "t", "-", "--debezium", *flags, input=lines(events), status=status)


def table(lakekey):
    return rows(lakekey.folder / "t")


def change(lsn, k=1, op="u", **values):
    return event(op, after={"k": k} | values, **postgres(lsn, lsn - 1))


def with_schema(payload, **types):
    fields = [{"field": name} | kind for name, kind in ({"k": {"type": "int32"}} | types).items()]
    after = {"type": "struct", "field": "after", "fields": fields}
    return {"schema": {"type": "struct", "fields": [after]}, "payload": payload}


def test_every_spelling_of_the_placeholder_keeps_its_value(lakekey):
    encoded = base64.b64encode(PLACEHOLDER.encode()).decode()
    spellings = {
        "text": ("long", PLACEHOLDER),
        "bytes": ("AAE=", encoded),
        "hstore": ('{"a":"b"}', json.dumps({PLACEHOLDER: PLACEHOLDER}, separators=(",", ":"))),
        "map": ({"a": "b"}, {PLACEHOLDER: PLACEHOLDER}),
        "texts": (["a"], [PLACEHOLDER]),
        "blobs": (["AAE="], [encoded]),
        "numbers": ([1], list(PLACEHOLDER.encode())),
        "uuids": (["0"], ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]),
    }
    first, second = ({name: pair[i] for name, pair in spellings.items()} for i in (0, 1))
    apply(lakekey, change(10, n=1, **first))
    apply(lakekey, change(20, n=2, **second))
    assert table(lakekey) == [(1, 2, *first.values())]


VECTOR = [i / 4 for i in range(300)]


@pytest.mark.parametrize("size", [1, 9])
@pytest.mark.parametrize("choice", ["keep", "null"])
@pytest.mark.parametrize("has_schema", [True, False])
def test_null_after_a_large_array_without_a_placeholder_needs_a_choice(
    lakekey, has_schema, choice, size
):
    def run(*events, flags=(), status=0):
        kind = {"type": "array", "items": {"type": "double"}}
        sent = [with_schema(each, v=kind) if has_schema else each for each in events]
        for first in range(0, len(sent), size):
            result = apply(lakekey, *sent[first : first + size], flags=flags, status=status)
        return result.stderr

    created = [change(k, k, "c", v=[0.5] if k == 1 else VECTOR) for k in range(1, 5)]
    whole = change(12, 2, v=None) | {"before": {"k": 2, "v": VECTOR}}
    run(*created, change(10, v=None), change(11, v=None), whole, flags=["--key=k"])
    assert table(lakekey) == [(1, None), (2, None), (3, VECTOR), (4, VECTOR)]

    run(event("d", {"k": 4}, **postgres(30, 29)))
    doubtful = [change(30, 5, "c", v=None), change(40, 3, v=None)]
    for each in doubtful:
        assert "REPLICA IDENTITY FULL" in run(each, status=2)
    run(*doubtful, change(50, 6, "c", v=None), flags=[f"--absent={choice}"])
    kept = VECTOR if choice == "keep" else None
    assert table(lakekey) == [(1, None), (2, None), (3, kept), (5, kept), (6, None)]


@pytest.mark.parametrize("form", ["10.0.{}.0/24", "fe80::{:x}", "[{},)", "-{}.50", "tag {}"])
def test_null_after_a_large_array_of_text_is_doubted_if_that_spells_another_type(lakekey, form):
    large, is_text = [form.format(n) for n in range(250)], form.startswith("tag")
    apply(lakekey, change(1, 1, "c", v=large), change(2, 2, "c", v=large[:2]), flags=["--key=k"])
    nulls = [change(10, 1, v=None), change(11, 2, v=None)]
    apply(lakekey, *nulls, status=0 if is_text else 2)
    apply(lakekey, *nulls, flags=["--absent=keep"])
    assert table(lakekey) == [(1, None if is_text else large), (2, None)]


def test_a_connector_may_have_its_own_placeholder(lakekey):
    events = [change(10, x="long"), change(20, x="?!")]
    apply(lakekey, *events, flags=["--key=k", "--unavailable-value=hex:3f21"])
    assert table(lakekey) == [(1, "long")]


def test_a_value_that_no_event_has_is_reported(lakekey):
    assert "such as x" in apply(lakekey, change(20, n=2, x=PLACEHOLDER)).stderr
    assert not apply(lakekey, change(10, n=1, x="long")).stderr.startswith("warning")
    assert table(lakekey) == [(1, 2, "long")]


@pytest.mark.parametrize("size", [1, 2, 7])
def test_large_values_follow_two_keys_that_swap(lakekey, size):
    events = [change(10, 1, "c", x="one"), change(11, 2, "c", x="two")]
    for lsn, (old, new) in enumerate([(1, 9), (2, 1), (9, 2)], start=20):
        events += [event("d", {"k": old, "x": None}, **postgres(lsn, lsn - 1))]
        events += [change(lsn, new, "c", x=PLACEHOLDER)]
    for first in range(0, len(events), size):
        apply(lakekey, *events[first : first + size])
    assert table(lakekey) == [(1, "two"), (2, "one")]


def test_half_of_a_change_of_key_is_refused(lakekey):
    apply(lakekey, change(10, x="long"))
    error = apply(lakekey, change(20, 2, "c", x=PLACEHOLDER), status=2).stderr
    assert "the delete of the old key" in error


def test_an_update_of_the_tables_key_moves_its_row(lakekey):
    apply(lakekey, change(10, sku="A", x="long"), flags=["--key=sku"])
    update = change(20, sku="B", x=PLACEHOLDER) | {"before": {"k": 1, "sku": "A", "x": None}}
    apply(lakekey, update, change(10, sku="A", x="long"), flags=[])
    assert table(lakekey) == [(1, "B", "long")]


def test_logical_types_are_decoded_at_any_depth(lakekey):
    pair = {"type": "struct", "fields": [{"field": "on"} | DAY, {"field": "sum"} | MONEY]}
    types = {
        "days": {"type": "array", "items": DAY},
        "pairs": {"type": "array", "items": pair},
        "prices": {"type": "map", "keys": {"type": "string"}, "values": MONEY},
    }
    row = change(1, days=[1, None], pairs=[{"on": 0, "sum": "B1o="}], prices={"a": "+w=="})
    apply(lakekey, with_schema(row, **types))
    pairs = [{"on": date(1970, 1, 1), "sum": Decimal("18.82")}]
    assert table(lakekey) == [(1, [date(1970, 1, 2), None], pairs, [("a", Decimal("-0.05"))])]


def test_infinity_is_the_last_or_first_moment(lakekey):
    types = {"d": DAY, "zoned": {"type": "string", "name": f"{TIME}ZonedTimestamp"}}
    types |= {"ms": {"type": "int64", "name": f"{TIME}Timestamp"}}
    types |= {"us": {"type": "int64", "name": f"{TIME}MicroTimestamp"}}
    ends = [
        change(1, 1, d=2146033979, zoned="infinity", ms=9223372036825200000, us=2**63 - 1),
        change(2, 2, d=-2147472691, zoned="-infinity", ms=-9223372036832400000, us=-(2**63)),
    ]
    apply(lakekey, *(with_schema(each, **types) for each in ends))
    assert table(lakekey) == [
        (k, end.date(), end.replace(tzinfo=UTC), end, end)
        for k, end in [(1, datetime.max), (2, datetime.min)]
    ]


def test_types_decodes_messages_without_a_schema(lakekey):
    moment = datetime(2023, 11, 14, 22, 13, 20)
    row = {"sum": "B1o=", "days": [1], "us": 17 * 10**14, "ms": 17 * 10**11}
    types = "--types=sum=decimal(10,2),days=date[],us=timestamp,ms=timestamp"
    error = apply(lakekey, change(1, **row), flags=["--key=k", types], status=2).stderr
    assert "ms=timestamp millis" in error
    apply(lakekey, change(1, **row), flags=["--key=k", f"{types} millis"])
    assert table(lakekey) == [(1, Decimal("18.82"), [date(1970, 1, 2)], moment, moment)]

    # The table's types go on saying how to decode. These digits are also Base64.
    row |= {"sum": "1234", "ms": None}
    assert "decimal-point" in apply(lakekey, change(2, **row), status=2).stderr
    for lsn, word, number in [(2, "decimal-point", "1234"), (3, "base64", "-26588.24")]:
        apply(lakekey, change(lsn, **row), flags=[f"--types=sum=decimal(10,2) {word}"])
        assert table(lakekey) == [(1, Decimal(number), [date(1970, 1, 2)], moment, None)]


def test_a_column_that_is_gained_or_widened_follows_evolve_schema(lakekey):
    old = with_schema(change(1, n=1), n={"type": "int32"})
    new = with_schema(change(2, 2, n=2**40, d=0), n={"type": "int64"}, d=DAY)
    apply(lakekey, old)
    assert "--evolve-schema" in apply(lakekey, new, old, status=2).stderr
    apply(lakekey, new, old, flags=["--evolve-schema"])
    assert table(lakekey) == [(1, 1, None), (2, 2**40, date(1970, 1, 1))]


def test_flattened_rows_are_ordered_and_keep_large_values(lakekey):
    def flat(op, lsn, k, n, x):
        extra = {"__deleted": str(op == "d").lower(), "__op": op, "__lsn": lsn}
        return {"k": k, "op": n, "x": x} | extra

    apply(lakekey, flat("r", 50, 1, 1, "long"), flat("r", 50, 2, 1, "b"))
    apply(lakekey, flat("u", 40, 1, 2, PLACEHOLDER), flat("d", 60, 2, None, None))
    assert table(lakekey) == [(1, 2, "long")]
    assert "add.fields" in apply(lakekey, {"k": 1, "__deleted": "true"}, status=2).stderr


def test_mongodb_is_refused_even_with_a_quarantine(lakekey):
    document = event("c", after='{"_id": 1}', connector="mongodb")
    flags = ["--key=_id", "--quarantine=aside"]
    assert "MongoDB" in apply(lakekey, document, flags=flags, status=2).stderr


@pytest.mark.parametrize("shape", ["pretty", "array", "pretty array"])
def test_events_need_not_be_one_to_a_line(lakekey, shape):
    def run(name, *events, status=0):
        indent = 2 if "pretty" in shape else None
        objects = [events] if "array" in shape else events
        (lakekey.folder / name).write_text("\n".join(json.dumps(o, indent=indent) for o in objects))
        return lakekey("cdc", "t", name, "--debezium", "--key=k", status=status)

    put = [event("c", after={"k": k}, connector="db2", ts_ms=1) for k in (1, 2)]
    run("a.json", put[0], event("t", connector="db2", ts_ms=1), put[1])
    assert table(lakekey) == [(2,)]
    line = {"pretty": 13, "array": 2, "pretty array": 14}[shape]
    assert f"line {line}: it has no op" in run("b.json", put[0], {"k": 1}, status=2).stderr


def test_parquet_is_refused_with_a_way_on(lakekey):
    lakekey("cat", "-", "--input-format=jsonl", "-o", "e.parquet", input=lines([change(1, x="a")]))
    command = ("--debezium", "--key=k")
    assert "--format jsonl" in lakekey("cdc", "t", "e.parquet", *command, status=2).stderr
    lakekey("cdc", "t", "-", *command, input=lakekey("cat", "e.parquet", "--format=jsonl").stdout)
    assert table(lakekey) == [(1, "a")]


def test_the_events_of_other_tables_have_no_say_in_the_columns(lakekey):
    ours = event("c", after={"k": 1, "v": 5}, **postgres(1, table="a", db="d"))
    theirs = event("c", after={"code": "x", "v": "text"}, **postgres(2, table="b", db="d"))
    flags = ["--key=k", "--where=__source_db = 'd' and __source_table = 'a'"]
    for events in ([theirs], [ours, theirs], [theirs]):
        apply(lakekey, *events, flags=flags)
    assert table(lakekey) == [(1, 5)]
