"""`cdc` with a pattern of topics, into a table for each."""

import json
import uuid

import pytest
from avro_data import record
from delta_tables import rows, version
from kafka_broker import Topic
from schema_registry import Registry
from streaming import following, wait_until

pytestmark = pytest.mark.xdist_group("kafka")

PLAIN = ("--key=id", "--sequence-by=seq")


class Database:
    """Topics with a prefix of their own."""

    def __init__(self, lakekey, broker):
        self.folder, self.broker, self.prefix = lakekey.folder, broker, f"db{uuid.uuid4().hex[:8]}"

    def url(self, pattern="*"):
        return f"kafka://{self.broker.plain}/{self.prefix}.{pattern}"

    def topic(self, name, *messages, partitions=1):
        topic = Topic(self.broker, partitions, f"{self.prefix}.{name}")
        topic.send(messages, partitions - 1)
        return topic

    def table(self, name, lake="lake"):
        return self.folder / lake / f"{self.prefix}_{name}"

    def has(self, name, expected):
        table = self.table(name)
        return any(table.glob("_delta_log/*0.json")) and rows(table) == expected


@pytest.fixture
def source(lakekey, broker):
    return Database(lakekey, broker)


def event(key, sequence=1):
    return {"id": key, "seq": sequence}


def outcomes(report):
    return {
        table["topic"].partition(".")[2]: table.get("error", {}).get("kind", table["source_rows"])
        for table in report["tables"]
    }


def test_each_topic_gets_a_table_and_a_new_topic_a_new_one(lakekey, source):
    cdc = ("cdc", "lake", source.url("public.*"), *PLAIN)
    assert "no topic matches" in lakekey(*cdc, status=2).stderr
    orders = source.topic("public.orders", event(1), event(2), partitions=3)
    source.topic("public.log", event(3))
    source.topic("public.empty")
    source.topic("private.secrets", event(4))
    report = lakekey.json(*cdc)
    assert outcomes(report) == {"public.empty": 0, "public.log": 1, "public.orders": 2}
    assert (report["inserted"], "error" in report) == (3, False)
    assert report["tables"][1]["table"] == f"lake/{source.prefix}_public_log"

    orders.send([event(1, 2)])
    source.topic("public.x.csv", event(5))
    assert "Applied 2 events of 4 topics to lake." in lakekey(*cdc).stdout
    assert sorted((lakekey.folder / "lake").iterdir()) == [
        source.table(name) for name in ("public_log", "public_orders", "public_x_csv")
    ]
    assert source.has("public_orders", [(1, 2), (2, 1)])
    assert version(source.table("public_log")) == 0
    # A table of the lake is like any other.
    assert lakekey.json("cdc", source.table("public_orders"), orders.url)["source_rows"] == 0


def test_patterns_are_globs_or_regular_expressions(lakekey, source):
    for name in ("a1", "a2", "b1"):
        source.topic(name, event(1))
    for pattern, matched in [
        ("?1", ["a1", "b1"]),
        (f"a2,{source.prefix}.b*", ["a2", "b1"]),
        (r"(a|c)\d", ["a1", "a2"]),
    ]:
        report = lakekey.json("cdc", "lake", source.url(pattern), *PLAIN, "--dry-run")
        assert list(outcomes(report)) == matched
    assert not (lakekey.folder / "lake").exists()


def test_one_tables_trouble_stops_only_that_table(lakekey, source):
    source.topic("a", event(None))
    source.topic("b", event(1), "{oops")
    source.topic("c", event(1))
    cdc = ("cdc", "lake", source.url(), *PLAIN)
    result = lakekey(*cdc, "--json", status=2)
    report = json.loads(result.stdout)
    assert outcomes(report) == {"a": "violation", "b": "bad_input", "c": 1}
    assert report["error"] == report["tables"][1]["error"]
    assert f"topic {source.prefix}.a: " in result.stderr
    assert source.has("c", [(1, 1)])
    lakekey("cdc", "lake", source.url("[ac]"), *PLAIN, status=1)

    assert outcomes(lakekey.json(*cdc, "--quarantine=aside")) == {"a": 1, "b": 2, "c": 0}
    assert rows(source.table("b", "aside"), "_lakekey_record") == [("{oops",)]


def test_no_topic_gets_at_another_table_or_out_of_the_lake(lakekey, source):
    first = source.topic("a.b", event(1))
    source.topic("...", event(2))
    lakekey("cdc", "lake", source.url(), *PLAIN)
    assert source.has("___", [(2, 1)])
    first.delete()
    source.topic("a_b", event(3))
    error = lakekey.json("cdc", "lake", source.url(), *PLAIN, status=2)["error"]
    assert f"is the table of the topic {first.name}" in error["message"]
    assert source.has("a_b", [(1, 1)])

    Topic(source.broker, name=f"_{source.prefix}").send([event(4)])
    everything = f"kafka://{source.broker.plain}/*{source.prefix}"
    assert "no topic matches" in lakekey("cdc", "lake", everything, *PLAIN, status=2).stderr
    for lake in (source.table("a_b"), "out.csv"):
        lakekey("cdc", lake, source.url(), *PLAIN, status=2)
    stream = ("stream", source.url(), "-o", "s", "--key=id", "--ttl=1h", "--checkpoint=state")
    assert "pattern of topics" in lakekey(*stream, status=2).stderr


def test_following_finds_new_topics_and_retries_a_stopped_table(lakekey, source):
    with Registry() as registry:
        encode = registry.register(record(id="long", seq="long"))
        registry.status = 403
        steady = source.topic("steady", event(1), partitions=2)
        source.topic("waiting", encode(event(1)))
        cdc = ("cdc", "lake", source.url(), *PLAIN, "--follow", registry.flag)
        with following(lakekey, *cdc) as follower:
            wait_until(lambda: source.has("steady", [(1, 1)]) and registry.requests)
            steady.send([event(1, 2)])
            source.topic("broken", "{oops")
            later = source.topic("later", event(7))
            wait_until(lambda: source.has("steady", [(1, 2)]) and source.has("later", [(7, 1)]))

            registry.status = 200
            wait_until(lambda: source.has("waiting", [(1, 1)]))
            registry.requests.clear()
            later.send([encode(event(7, 2))])
            wait_until(lambda: source.has("later", [(7, 2)]))
            assert registry.requests == []

            follower.process.terminate()
            stdout, stderr = follower.process.communicate()
    assert follower.process.returncode == 2
    expected = {"broken": "bad_input", "later": 2, "steady": 2, "waiting": 1}
    assert outcomes(json.loads(stdout)) == expected
    assert stderr.count("HTTP 403") == 1
    assert "has recovered" in stderr


@pytest.mark.parametrize("debezium", [False, True])
def test_tables_take_turns_while_one_has_a_backlog(lakekey, source, debezium):
    """Under --stress-spill a turn has two messages."""

    def change(key):
        envelope = {"op": "c", "after": event(key), "source": {"lsn": key}}
        return {"id": key}, envelope if debezium else event(key)

    # Tombstones alone make no table, and so no progress.
    source.topic("aged", *(({"id": key}, None) for key in range(5, 9)), change(1))
    source.topic("busy", *map(change, range(1, 8)))
    source.topic("calm", change(1))
    flags = ["--debezium"] if debezium else PLAIN
    with following(lakekey, "cdc", "lake", source.url(), *flags, "--follow", "--stress-spill"):
        wait_until(lambda: source.has("busy", [(key, 1) for key in range(1, 8)]))
        wait_until(lambda: source.has("aged", [(1, 1)]))

    def commits(name):
        return sorted(
            file.stat().st_mtime_ns for file in source.table(name).glob("_delta_log/*.json")
        )

    assert commits("busy")[0] <= commits("calm")[0] < commits("busy")[-1]
