"""`stream` and `cdc` against a broker that wants TLS, a client's certificate, or SCRAM."""

import pytest
from kafka_broker import Topic
from streaming import RULE, events, numbers, wait_until

from tools.kafka import PASSWORD, USER

pytestmark = pytest.mark.xdist_group("kafka")

CDC = ("--key=k", "--sequence-by=n")


def settings(broker, listener):
    trust = {"security.protocol": "SSL", "ssl.ca.location": broker.folder / "broker.crt"}
    certificate = {
        "ssl.certificate.location": broker.folder / "client.crt",
        "ssl.key.location": broker.folder / "client.key",
    }
    login = {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": USER,
        "sasl.password": PASSWORD,
    }
    return trust | {"tls": {}, "mutual": certificate, "scram": login}[listener]


def configured(lakekey, values):
    lines = [f"{name}={value}\n" for name, value in values.items() if value is not None]
    (lakekey.folder / "client.properties").write_text("".join(lines))
    return "--kafka-config=client.properties"


@pytest.mark.parametrize("listener", ["tls", "mutual", "scram"])
def test_messages_are_read_and_written(lakekey, broker, listener):
    source, sink = Topic(broker), Topic(broker)
    source.send(events("a@0 a@1 b@2"))
    urls = [f"kafka://{getattr(broker, listener)}/{topic.name}" for topic in (source, sink)]
    config = configured(lakekey, settings(broker, listener))
    lakekey("stream", urls[0], "-o", urls[1], *RULE, "--once", config)
    lakekey("cdc", "t", urls[0], *CDC, config)
    lakekey("cdc", "lake", f"{urls[0]}*", *CDC, config)
    wait_until(sink.numbers)
    assert sink.numbers() == [0, 2]
    (table,) = (lakekey.folder / "lake").iterdir()
    assert numbers(lakekey.folder / "t") == numbers(table) == [1, 2]


@pytest.mark.parametrize(
    ("listener", "change", "cause"),
    [
        ("tls", {"ssl.ca.location": None}, "the TLS handshake failed"),
        ("scram", {"sasl.password": f"{PASSWORD}!"}, "cannot log in"),
    ],
)
def test_a_failed_handshake_names_its_cause(lakekey, broker, listener, change, cause):
    topic = Topic(broker)
    topic.send(events("a@0"))
    url = f"kafka://{getattr(broker, listener)}/{topic.name}"
    config = configured(lakekey, settings(broker, listener) | change)
    for command in [("cdc", "t", url, *CDC), ("stream", url, "-o", "t", *RULE, "--once")]:
        error = lakekey(*command, config, status=2).stderr
        assert cause in error
        assert PASSWORD not in error
    assert not (lakekey.folder / "t").exists()
