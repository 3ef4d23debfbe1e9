"""`stream` and `cdc` against a real broker."""

import itertools
import json
import shutil
import time
from random import Random

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions
from delta_tables import rows
from kafka_broker import Topic
from streaming import (
    RULE,
    Model,
    counts,
    drop,
    events,
    following,
    kill_at_random,
    numbers,
    once,
    random_events,
    refusal,
    wait_until,
)

from tools.kafka import PASSWORD, USER

pytestmark = pytest.mark.xdist_group("kafka")


def reading(topic, output="out"):
    return ("stream", topic.url, "-o", output, *RULE)


def writing(topic):
    return ("stream", "in", "-o", topic.url, *RULE)


def test_partitions_are_read_once_and_share_their_keys(lakekey, broker):
    topic = Topic(broker, 3)
    topic.send([*events("a@0 b@0"), None, b""], 0)
    topic.send([json.dumps(event, indent=1) for event in events("a@0 c@0", 2)], 2)
    report = once(lakekey, "--batch-rows=3", command=reading(topic))
    assert (*counts(report), report["lag"]) == (4, 3, 1, 0, 3, 0)
    topic.admin.create_partitions([NewPartitions(topic.name, 4)])[topic.name].result()
    topic.await_partitions(4)
    topic.send(events("c@1", 4), 1)
    topic.send(events("d@1", 5), 3)
    assert counts(once(lakekey, command=reading(topic))) == (2, 1, 1, 0, 4)
    assert once(lakekey, command=reading(topic))["rows_in"] == 0
    assert rows(lakekey.folder / "out", "k") == [("a",), ("b",), ("c",), ("d",)]


@pytest.mark.parametrize("behind", [0, 1])
def test_a_partition_far_behind_has_no_late_rows(lakekey, broker, behind):
    topic = Topic(broker, 2)
    ahead = events(" ".join(f"x{t}@{t}" for t in range(5000, 5300)))
    slow = events(" ".join(f"k{t // 2}@{t}" for t in range(300)), 300)
    topic.send(ahead, 1 - behind)
    topic.send(slow, behind)
    report = once(lakekey, "--batch-rows=70", "--late=drop", command=reading(topic))
    assert (report["late"], report["duplicates"]) == (0, 150)
    assert report["watermark"].startswith("1970-01-01T00:04:49")
    assert numbers(lakekey.folder / "out") == [*range(300), *range(300, 600, 2)]


def test_an_idle_partition_stops_holding_the_watermark(lakekey, broker):
    topic = Topic(broker, 2)
    topic.send(events("a@20"), 0)
    topic.send(events("b@40", 1), 1)
    once(lakekey, command=reading(topic))
    topic.send(events("c@50", 2), 1)
    assert "00:00:10" in once(lakekey, "--idle-timeout=1h", command=reading(topic))["watermark"]
    topic.send(events("d@60", 3), 1)
    assert "00:00:50" in once(lakekey, "--idle-timeout=1ms", command=reading(topic))["watermark"]
    topic.send(events("e@21", 4), 0)
    assert once(lakekey, command=reading(topic))["late"] == 1


@pytest.mark.parametrize(
    ("start", "taken"), [("earliest", [1, 2, 3]), (2, [2, 3]), ("latest", [3])]
)
def test_start_applies_to_the_first_run(lakekey, broker, start, taken):
    topic = Topic(broker)
    topic.send(events("a@0 b@0 c@0"))
    topic.delete_before(1)
    once(lakekey, "--start", start, command=reading(topic))
    topic.send(events("d@0", 3))
    once(lakekey, "--start", start, command=reading(topic))
    assert numbers(lakekey.folder / "out") == taken


def test_messages_that_expired_unread_are_an_error(lakekey, broker):
    topic = Topic(broker)
    topic.send(events("a@0"))
    once(lakekey, command=reading(topic))
    cdc = ("cdc", "t", topic.url, "--key=k", "--sequence-by=n")
    lakekey(*cdc)
    topic.send(events("b@0 c@0", 1))
    topic.delete_before(2)
    gap = f"partition 0 of {topic.url} no longer has offset 1"
    assert gap in refusal(lakekey, command=reading(topic))
    assert gap in lakekey(*cdc, status=2).stderr


def test_aborted_messages_are_not_read(lakekey, broker):
    topic = Topic(broker)
    producer = Producer(broker.client | {"transactional.id": topic.name})
    producer.init_transactions()
    for n, end in enumerate([producer.abort_transaction, producer.commit_transaction]):
        producer.begin_transaction()
        topic.send(events("a@0", n), producer=producer)
        end()
    wait_until(lambda: once(lakekey, command=reading(topic))["rows_in"] > 0)
    assert numbers(lakekey.folder / "out") == [1]


def test_a_malformed_message_is_named_or_set_aside(lakekey, broker):
    topic = Topic(broker, 2)
    bad = [b"{\n\xff", b" ", b'{"k": "x", "t": 0}\n{"k": "y", "t": 0}']
    topic.send([*events("a@0"), *bad, *events("b@0", 1)], 1)
    assert f"{topic.url}, partition 1, offset 1: " in refusal(lakekey, command=reading(topic))
    once(lakekey, "--quarantine=aside", command=reading(topic))
    assert numbers(lakekey.folder / "out") == [0, 1]
    kept = rows(lakekey.folder / "aside", "_lakekey_error, _lakekey_record, _lakekey_bytes")
    assert [raw or text.encode() for _, text, raw in kept] == bad


def test_kills_between_two_topics_lose_and_repeat_nothing(lakekey, broker):
    source, sink = Topic(broker), Topic(broker, 3)
    random, model, firsts = Random(1), Model(), itertools.count(0, 24)
    producer = Producer(broker.client | {"enable.idempotence": True})

    def feed():
        batch = random_events(random, 24, next(firsts))
        model.take(batch)
        source.send(batch, producer=producer)

    command = reading(source, sink.url)
    kill_at_random(lakekey, (*command, "--batch-rows=8"), random, 25, feed)
    once(lakekey, command=command)
    wait_until(lambda: len(sink.numbers()) >= len(model.output()))
    assert sink.numbers() == model.output()
    assert all(key == {"k": value["k"]} for key, value in sink.read())


def test_a_lost_or_stale_checkpoint_beside_a_topic_is_refused(lakekey, broker):
    sink, state = Topic(broker), lakekey.folder / "state"
    drop(lakekey, "1.jsonl", events("a@0 a@1"))
    once(lakekey, command=writing(sink))
    shutil.copytree(state, lakekey.folder / "earlier")
    drop(lakekey, "2.jsonl", events("b@0", 2))
    once(lakekey, command=writing(sink))
    shutil.rmtree(state)
    assert "could write them again" in refusal(lakekey, command=writing(sink))
    assert "does not go with" in refusal(lakekey, command=(*writing(sink)[:-1], "earlier"))
    assert sink.numbers() == [0, 2]


def test_followers_outlive_a_restart_of_the_broker(lakekey, broker):
    source, sink = Topic(broker, 2), Topic(broker)
    source.send(events("a@0 b@0"))
    with following(lakekey, *reading(source, sink.url)) as stream:
        stream.take(2)
        broker.stop()
        broker.start()
        source.send(events("a@1 c@1", 2), 1)
        stream.take(2)
        assert f"waiting for {source.url}" in stream.stop()
    wait_until(lambda: len(sink.numbers()) >= 3)
    assert sink.numbers() == [0, 1, 3]


def test_a_password_passes_through_and_shows_nowhere(lakekey, broker):
    source, sink = Topic(broker), Topic(broker)
    source.send(events("a@0 a@1"))
    urls = [f"kafka://{broker.sasl}/{topic.name}" for topic in (source, sink)]
    (lakekey.folder / "login").write_text(
        f"# Login\nsecurity.protocol = SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username={USER}"
    )
    login = ("--kafka-config=login", "--kafka", f"sasl.password={PASSWORD}")
    stream = ("stream", urls[0], "-o", urls[1], *RULE, "--once")
    results = [
        lakekey(*stream, *login[:-1], f"sasl.password={PASSWORD}!", status=2),
        lakekey(*stream, *login, "--kafka", f"acks={PASSWORD}", status=2),
        lakekey("stream", urls[0].replace("//", f"//{USER}:{PASSWORD}@"), *stream[2:], status=2),
        lakekey(*stream, *login, "--kafka=debug=all"),
        lakekey("cdc", "t", urls[0], "--key=k", "--sequence-by=n", *login),
    ]
    assert "cannot log in to" in results[0].stderr
    assert "does not take that value of acks" in results[1].stderr
    assert "takes no user, password" in results[2].stderr
    wait_until(sink.numbers)
    assert (sink.numbers(), numbers(lakekey.folder / "t")) == ([0], [1])
    assert not any(PASSWORD in result.stdout + result.stderr for result in results)
    files = [path for path in lakekey.folder.rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in files)


def test_a_missing_topic_and_a_setting_of_ours_are_refused(lakekey, broker):
    topic = Topic(broker)
    missing = ("stream", f"{topic.url}-missing", "-o", "out", *RULE)
    assert "does not exist" in refusal(lakekey, command=missing)
    message = refusal(lakekey, "--kafka=auto.offset.reset=latest", command=reading(topic))
    assert "lakekey's own" in message


def test_cdc_takes_each_message_once_and_names_a_bad_one(lakekey, broker):
    topic = Topic(broker, 2)
    cdc = ("cdc", "t", topic.url, "--key=k", "--sequence-by=t")
    assert lakekey.json(*cdc)["source_rows"] == 0
    topic.send([json.dumps(event, indent=1) for event in events("a@5 b@5")], 0)
    topic.send(events("a@4", 2), 1)
    assert lakekey.json(*cdc)["source_rows"] == 3
    topic.send([None], 0)
    assert lakekey.json(*cdc)["source_rows"] == 0
    assert lakekey.json(*cdc)["version"] == 1
    topic.send([*events("b@6", 3), None, {"t": 1, "n": 4}], 1)
    assert f"{topic.url}, partition 1, offset 3" in lakekey(*cdc, status=1).stderr
    assert lakekey.json(*cdc, "--quarantine=aside")["source_rows"] == 2
    assert rows(lakekey.folder / "t") == [("a", 5, 0), ("b", 6, 3)]
    topic.send([*events("c@1"), "{oops"], 0)
    assert f"{topic.url}, partition 0, offset 4" in lakekey(*cdc, status=2).stderr


def test_cdc_quarantines_each_bad_message_once(lakekey, broker):
    topic = Topic(broker, 2)
    cdc = ("cdc", "t", topic.url, "--key=k", "--sequence-by=t", "--quarantine=aside")
    batches = [
        [b"\xff\xfe\n\x00", b" ", b'{"k": "a"}\n{"k": "b"}'],
        [*events("a@1 b@2"), b'{"k": "c",\r\n "t": "soon"}'],
        [b'{"hello": "world"}'],
    ]
    for batch in batches:
        topic.send(batch, 1)
        assert lakekey.json(*cdc)["source_rows"] == len(batch)
        assert lakekey.json(*cdc)["source_rows"] == 0
    assert rows(lakekey.folder / "t") == [("a", 1, 0), ("b", 2, 1)]
    kept = rows(lakekey.folder / "aside", "_lakekey_error, _lakekey_record, _lakekey_bytes")
    assert [(error.partition(": ")[0], raw or text.encode()) for error, text, raw in kept] == [
        (f"{topic.url}, partition 1, offset {offset}", message)
        for offset, message in enumerate(itertools.chain(*batches))
        if isinstance(message, bytes)
    ]


def test_cdc_follows_debezium_from_the_latest_offset(lakekey, broker):
    topic, table, lsns = Topic(broker), lakekey.folder / "t", itertools.count()

    def change(op, k, x):
        side = "before" if op == "d" else "after"
        return {"op": op, side: {"k": k, "x": x}, "source": {"lsn": next(lsns)}}

    def has_begun():
        topic.send([change("u", 1, "a")])
        time.sleep(0.2)
        return (table / f"_delta_log/{0:020}.json").exists()

    topic.send([change("c", 0, "before the start")])
    flags = ("--key=k", "--debezium", "--start=latest")
    with following(lakekey, "cdc", "t", topic.url, *flags, "--follow") as cdc:
        wait_until(has_begun)
        topic.send([change("c", 2, "b"), change("d", 1, "a"), None, change("u", 2, "c")])
        wait_until(lambda: rows(table) == [(2, "c")])
        cdc.stop()
    topic.send([{"k": 3}])
    assert ", partition 0, offset " in lakekey("cdc", "t", topic.url, *flags, status=2).stderr


@pytest.mark.parametrize("command", ["stream", "cdc"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_recreated_topic_is_noticed_at_any_offset(lakekey, broker, command, count):
    topic = Topic(broker)
    topic.send({"k": k, "t": 1} for k in range(2))
    run = {
        "stream": f"stream {topic.url} -o t --key k --ttl 1h --checkpoint state --once",
        "cdc": f"cdc t {topic.url} --key k --sequence-by t",
    }[command].split()
    lakekey(*run)
    topic.recreate()
    topic.send({"k": 10 + k, "t": 1} for k in range(count))
    error = lakekey.json(*run, status=2)["error"]
    assert "deleted and made anew" in error["message"] and "--adopt" in error["hint"]
    lakekey(*run, "--adopt")
    lakekey(*run)
    assert rows(lakekey.folder / "t", "k") == [(k,) for k in [0, 1, *range(10, 10 + count)]]


def test_messages_that_expired_unread_can_be_given_up(lakekey, broker):
    topic = Topic(broker)
    topic.send([{"k": 0}])
    run = f"stream {topic.url} -o t --key k --ttl 1h --checkpoint state --once".split()
    lakekey(*run)
    topic.send({"k": k} for k in (1, 2))
    topic.delete_before(2)
    assert "--adopt" in lakekey.json(*run, status=2)["error"]["hint"]
    assert "read from offset 2" in lakekey.json(*run, "--adopt")["warnings"][0]
    assert rows(lakekey.folder / "t") == [(0,), (2,)]
