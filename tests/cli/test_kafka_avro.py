"""Avro messages in Confluent's wire format, from a real broker and a stand-in for the registry."""

import base64
import datetime as dt
import subprocess
from decimal import Decimal

import fastavro
import pyarrow.parquet as pq
import pytest
from avro_data import Generator, record
from delta_tables import rows
from kafka_broker import Topic
from schema_registry import Registry

pytestmark = pytest.mark.xdist_group("kafka")

PLAIN = record(id="long", seq="int")
REJECTED = "_lakekey_error, _lakekey_record, _lakekey_bytes"


@pytest.fixture
def registry():
    with Registry() as server:
        yield server


@pytest.fixture(params=["cdc", "stream"])
def reading(request):
    """The command that brings a topic's rows to the table t."""
    if request.param == "cdc":
        return lambda topic: ("cdc", "t", topic.url, "--key=id", "--sequence-by=seq")
    once = ("--key=id", "--ttl=forever", "--checkpoint=state", "--once")
    return lambda topic: ("stream", topic.url, "-o", "t", *once)


@pytest.mark.parametrize("seed", range(4))
def test_random_schemas_arrive_with_their_types(lakekey, broker, registry, reading, seed):
    schema, given, expected = Generator(seed, for_delta=True).table(columns=25, rows=30)
    schema["fields"].append({"name": "seq", "type": "int"})
    topic, encode = Topic(broker), registry.register(schema)
    topic.send([encode(row | {"seq": 1}) for row in given])
    lakekey(*reading(topic), registry.flag)
    lakekey("cat", "t", "-o", "t.parquet")
    read = pq.read_table(lakekey.folder / "t.parquet").sort_by("id")
    assert read.drop_columns("seq").to_pylist() == expected


def test_schemas_evolve_within_a_batch(lakekey, broker, registry, reading):
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9}
    old = registry.register(record(id="int", seq="int", price=money | {"scale": 1}, tag="bytes"))
    day = {"type": "int", "logicalType": "date"}
    new = registry.register(
        record(day=day, id="long", seq="int", price=money | {"scale": 3}, tag="string")
    )
    topic, today = Topic(broker), dt.date(2024, 2, 29)
    topic.send(
        [
            old({"id": 1, "seq": 1, "price": Decimal("1.5"), "tag": b"\xff"}),
            new({"id": 2**40, "seq": 1, "price": Decimal("1.234"), "tag": "abcd", "day": today}),
            old({"id": 2, "seq": 1, "price": Decimal("2.0"), "tag": b""}),
            None,
            {"id": 3, "seq": 1, "price": 3, "tag": None, "day": "2024-02-29"},
        ]
    )
    lakekey(*reading(topic), registry.flag)
    assert rows(lakekey.folder / "t", "id, price, tag, day") == [
        (1, Decimal("1.5"), b"\xff", None),
        (2, 2, b"", None),
        (3, 3, None, today),
        (2**40, Decimal("1.234"), b"abcd", today),
    ]
    assert registry.requests == ["/schemas/ids/1", "/schemas/ids/2"]


def test_the_key_comes_from_the_messages(lakekey, broker, registry):
    topic, key, value = (
        Topic(broker),
        registry.register(record("Key", id="long")),
        registry.register(PLAIN),
    )
    cdc = ("cdc", "t", topic.url, "--sequence-by=seq", registry.flag)
    topic.send([value({"id": 1, "seq": 2})])
    assert "--key" in lakekey(*cdc, status=2).stderr
    topic.send([(key({"id": 1}), value({"id": 1, "seq": 1}))])
    assert lakekey.json(*cdc)["key"] == ["id"]
    assert rows(lakekey.folder / "t") == [(1, 2)]


def test_debezium_gives_the_same_table_from_messages_and_from_files(lakekey, broker, registry):
    def envelope(**more):
        day = {"type": "int", "connect.name": "io.debezium.time.Date"}
        row = record("Value", id="int", day=["null", day], doc=["null", "string"], **more)
        source = record("Source", connector="string", file="string", pos="long", row="int")
        images = {"before": ["null", row], "after": ["null", "Value"]}
        return record("Envelope", **images, source=source, op="string")

    def event(op, pos, **row):
        source = {"connector": "mysql", "file": "bin.000001", "pos": pos, "row": 0}
        return {"before" if op == "d" else "after": row, "source": source, "op": op}

    price = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}
    unchanged = "__debezium_unavailable_value"
    batches = [
        (envelope(), [event("c", key, id=key, day=1, doc="long") for key in (1, 2)]),
        (
            envelope(price=["null", price]),
            [event("u", 3, id=1, day=2, doc=unchanged, price=Decimal("1.50")), event("d", 4, id=2)],
        ),
    ]
    topic, key = Topic(broker), registry.register(record("Key", id="int"))
    (lakekey.folder / "in").mkdir()
    for number, (schema, events) in enumerate(batches):
        encode = registry.register(schema)
        topic.send([(key(e.get("after") or e["before"]), encode(e)) for e in events])
        with (lakekey.folder / f"in/{number}.avro").open("wb") as file:
            fastavro.writer(file, schema, events)
    lakekey("cdc", "lake", f"{topic.url}*", "--debezium", registry.flag)
    lakekey("cdc", "t", "in", "--debezium", "--key=id", "--stress-spill")
    expected = [(1, dt.date(1970, 1, 3), "long", Decimal("1.50"))]
    assert rows(lakekey.folder / "t") == rows(lakekey.folder / "lake" / topic.name) == expected
    assert lakekey.json("cdc", "t", "in", "--debezium")["source_rows"] == 0

    topic.send([(key({"id": 1}), None)])
    assert (
        "--schema-registry"
        in lakekey("cdc", "lake", f"{topic.url}*", "--debezium", status=2).stderr
    )
    assert lakekey.json("cdc", "lake", f"{topic.url}*", "--debezium", registry.flag)["deleted"] == 1


def test_references_between_schemas_are_followed(lakekey, broker, registry, reading):
    referenced = [record("geo.Point", x="int"), record("geo.Line", end="geo.Point")]
    encode = registry.register(record(id="long", seq="int", line="geo.Line"), referenced)
    topic = Topic(broker)
    topic.send([encode({"id": 1, "seq": 1, "line": {"end": {"x": 7}}})])
    lakekey(*reading(topic), registry.flag)
    assert rows(lakekey.folder / "t", "line") == [({"end": {"x": 7}},)]


def test_only_a_message_that_is_to_blame_is_quarantined(lakekey, broker, registry, reading):
    topic, encode = Topic(broker), registry.register(PLAIN)
    first, last = encode({"id": 1, "seq": 1}), encode({"id": 2, "seq": 1})
    bad = {
        first[:-1]: "runs past the end",
        b"junk": "JSON",
        first + b"\0": "1 byte too many",
        b"\0\0\0\0\x63\2\2": "has no schema 99",
    }
    topic.send([first, *bad, last])
    aside = (*reading(topic), "--quarantine=aside")
    assert "--schema-registry URL" in lakekey(*aside, status=2).stderr
    stderr = lakekey(*reading(topic), registry.flag, status=2).stderr
    assert f"{topic.url}, partition 0, offset 1" in stderr
    assert "--quarantine" in stderr

    registry.status = 503
    once = {"LAKEKEY_STORE_ATTEMPTS": "1"}
    assert "HTTP 503" in lakekey(*aside, registry.flag, status=2, env=once).stderr
    registry.status = 200
    assert "HTTP 404" in lakekey(*aside, f"{registry.flag}/elsewhere", status=2).stderr
    assert not (lakekey.folder / "aside").exists()

    lakekey(*aside, registry.flag)
    assert rows(lakekey.folder / "t", "id") == [(1,), (2,)]
    kept = rows(lakekey.folder / "aside", REJECTED)
    assert [raw or text.encode() for _, text, raw in kept] == list(bad)
    assert all(cause in error for (error, _, _), cause in zip(kept, bad.values(), strict=True))


@pytest.mark.parametrize("trouble", ["behind", "wrong", "among others"])
def test_a_registry_in_trouble_sends_nothing_to_the_quarantine(
    lakekey, broker, registry, reading, trouble
):
    topic, old, new = Topic(broker), registry.register(PLAIN), registry.register(PLAIN)
    ids = range(1, 30 if trouble == "among others" else 4)
    is_new = (lambda n: n % 2 == 0) if trouble == "among others" else (lambda n: n > 1)
    topic.send([(new if is_new(n) else old)({"id": n, "seq": 1}) for n in ids])
    right = registry.replies.pop("/schemas/ids/2")
    if trouble != "behind":
        registry.replies["/schemas/ids/2"] = {"schema": '"double"'}
    command = (*reading(topic), registry.flag, "--quarantine=aside")
    assert "schema.registry.quarantine.ids=2" in lakekey(*command, status=2).stderr
    assert not (lakekey.folder / "aside").exists()

    registry.replies["/schemas/ids/2"] = right
    lakekey(*command)
    assert rows(lakekey.folder / "t", "id") == [(n,) for n in ids]
    topic.send([b"\0\0\0\0\2junk"])
    lakekey(*command, "--kafka=schema.registry.quarantine.ids=7,2")
    assert len(rows(lakekey.folder / "aside")) == 1


def test_a_registry_that_is_a_moment_behind_is_waited_for(lakekey, broker, registry, reading):
    topic = Topic(broker)
    topic.send([registry.register(PLAIN)({"id": 1, "seq": 1})])
    registry.unknown_for = 2
    lakekey(*reading(topic), registry.flag)
    assert rows(lakekey.folder / "t") == [(1, 1)]


def test_a_tombstone_waits_for_the_schema_of_its_key(lakekey, broker, registry):
    topic = Topic(broker)
    topic.send([({"id": 1}, {"op": "c", "after": {"id": 1}, "source": {"lsn": 1}})])
    topic.send([(registry.register(record("Key", id="long"))({"id": 1}), None)])
    command = ("cdc", "t", topic.url, "--debezium", registry.flag, "--quarantine=aside")
    right, registry.replies["/schemas/ids/1"] = (
        registry.replies["/schemas/ids/1"],
        {"schema": '"double"'},
    )
    assert "nothing is quarantined" in lakekey(*command, status=2).stderr
    registry.replies["/schemas/ids/1"] = right
    assert lakekey.json(*command)["rejected"] == 0
    assert rows(lakekey.folder / "t") == []


def test_a_topic_of_json_can_say_that_it_has_no_registry(lakekey, broker, reading):
    topic = Topic(broker)
    topic.send([b"\0\0\0\0\1junk", {"id": 1, "seq": 1}])
    lakekey(*reading(topic), "--schema-registry=none", "--quarantine=aside")
    assert rows(lakekey.folder / "t") == [(1, 1)]


def test_json_schema_is_read_and_protobuf_is_refused(lakekey, broker, registry, reading):
    topic = Topic(broker)
    registry.register(PLAIN, schemaType="JSON")
    topic.send([b'\0\0\0\0\1{"id": 1, "seq": 1}'])
    lakekey(*reading(topic), registry.flag)
    assert rows(lakekey.folder / "t") == [(1, 1)]
    topic.send([registry.register(PLAIN, schemaType="PROTOBUF")({"id": 2, "seq": 1})])
    refused = lakekey(*reading(topic), registry.flag, "--quarantine=aside", status=2)
    assert "PROTOBUF" in refused.stderr


@pytest.mark.parametrize("kind", ["file", "url", "token"])
def test_credentials_go_over_tls_and_nowhere_else(lakekey, broker, tmp_path_factory, kind):
    folder = tmp_path_factory.mktemp("secrets")
    pem, settings, secret = folder / "server.pem", folder / "client.properties", "open-sesame"
    request = ["req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run(["openssl", *request, "-keyout", pem, "-out", pem], check=True)
    basic = base64.b64encode(f"ann:{secret}@".encode()).decode()
    with Registry(pem) as registry:
        topic = Topic(broker)
        topic.send([registry.register(PLAIN)({"id": 1, "seq": 1})])
        login = f"//ann:{secret}%40@" if kind == "url" else "//"
        lines = {
            "file": f"basic.auth.credentials.source=USER_INFO\nbasic.auth.user.info=ann:{secret}@",
            "token": f"bearer.auth.token={secret}",
        }
        settings.write_text(lines.get(kind, ""))
        flags = (registry.flag.replace("//", login), f"--kafka-config={settings}", "--key=id")
        cdc = ("cdc", "t", topic.url, "--sequence-by=seq", *flags)
        trust = f"--kafka=schema.registry.ssl.ca.location={pem}"

        outputs = [lakekey(*cdc, status=2, env={"LAKEKEY_STORE_ATTEMPTS": "1"})]
        assert "certificate" in outputs[-1].stderr
        assert registry.requests == []
        outputs.append(lakekey(*cdc, trust, "--json", status=2))
        assert "HTTP 401" in outputs[-1].stderr
        registry.authorization = f"Bearer {secret}" if kind == "token" else f"Basic {basic}"
        outputs.append(lakekey(*cdc, trust, "--quarantine=aside"))
        once = ("--ttl=forever", "--checkpoint=state", "--once")
        outputs.append(lakekey("stream", topic.url, "-o", "s", *once, *flags, trust))
    assert rows(lakekey.folder / "t") == rows(lakekey.folder / "s") == [(1, 1)]
    shown = "".join(output.stdout + output.stderr for output in outputs).encode()
    stored = b"".join(path.read_bytes() for path in lakekey.folder.rglob("*") if path.is_file())
    assert not any(word.encode() in shown + stored for word in (secret, basic))
