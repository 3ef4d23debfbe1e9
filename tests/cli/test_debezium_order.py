"""The order of Debezium's events: by each connector's log, by their transport, or not at all."""

import itertools
import json
import random

import pytest
from confluent_kafka import Producer
from connectors import PLACEHOLDER, Database, binlog, event, lines, postgres
from delta_tables import rows
from kafka_broker import Topic

CONNECTORS = ["postgresql", "mysql", "mariadb", "sqlserver", "oracle"]


def apply(lakekey, *events, flags=(), status=0):
    command = ("cdc", "t", "-", "--debezium", "--key=k", *flags)
    return lakekey(*command, input=lines(events), status=status)


def put(op, x, source, sent=None, k=1):
    return event(op, after={"k": k, "x": x}, sent=sent, **source)


def table(lakekey, columns="*"):
    return rows(lakekey.folder / "t", columns)


def pieces(chance, items, count):
    cuts = [0, *sorted(chance.sample(range(1, len(items)), count - 1)), len(items)]
    return [items[begin:end] for begin, end in itertools.pairwise(cuts)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("connector", CONNECTORS)
def test_the_table_equals_the_database_however_the_runs_are_cut(lakekey, connector, seed):
    chance = random.Random(f"{connector}{seed}")
    fails_over = connector == "mariadb" or (connector == "mysql" and seed == 2)
    database = Database(connector, chance, truncates=seed != 1).run(45, fails_over)
    runs = pieces(chance, [each for _, each, _ in database.sent], 1 + 2 * seed)
    for run in runs:
        apply(lakekey, *run, flags=["--stress-spill"] * (seed == 0))
    assert table(lakekey) == database.table()
    if not fails_over:
        apply(lakekey, *chance.choice(runs))
        assert table(lakekey) == database.table()


@pytest.mark.parametrize("connector", ["postgresql", "mysql", "oracle"])
def test_a_history_has_each_row_once_and_in_order(lakekey, connector):
    chance = random.Random(connector)
    database = Database(connector, chance, truncates=False).run(40, connector == "mysql")
    events = [each for _, each, _ in database.sent]
    for run in pieces(chance, events, 4):
        apply(lakekey, *run, flags=["--scd=2"])
    lakekey("cdc", "whole", "-", "--debezium", "--key=k", "--scd=2", input=lines(events))
    assert table(lakekey, "k, n, doc") == rows(lakekey.folder / "whole", "k, n, doc")
    assert table(lakekey, "k, n, doc") == database.history()
    current = [row[:3] for row in table(lakekey, 'k, n, doc, "__END_AT" IS NULL') if row[3]]
    assert current == database.table()
    lakekey("check", "t")


def test_another_connector_is_ordered_by_the_lines_of_a_file_that_grows(lakekey):
    chance = random.Random(1)
    database = Database("db2", chance, truncates=True).run(40)
    for run in pieces(chance, [each for _, each, _ in database.sent], 3):
        with (lakekey.folder / "events.jsonl").open("a") as file:
            file.write(lines(run))
        lakekey("cdc", "t", "events.jsonl", "--debezium", "--key=k")
    assert table(lakekey) == database.table()


def produce(topic, messages):
    """As the connector does: by key, and with a tombstone after each delete."""
    producer = Producer(topic.broker.client | {"enable.idempotence": True})
    for k, value, headers in messages:
        key = None if k is None else json.dumps({"k": k})
        named = {name: json.dumps({"k": other}) for name, other in headers.items()}
        partition = (k or 0) % topic.partitions
        for each in [value, None] if value and value["op"] == "d" else [value]:
            producer.produce(topic.name, each and json.dumps(each), key, partition, headers=named)
    assert producer.flush(60) == 0


@pytest.mark.xdist_group("kafka")
@pytest.mark.parametrize(("connector", "partitions"), [("postgresql", 3), ("db2", 2)])
def test_a_topic_needs_neither_key_nor_sequence(lakekey, broker, connector, partitions):
    chance, topic = random.Random(partitions), Topic(broker, partitions)
    database = Database(connector, chance, truncates=connector != "db2").run(60)
    for run in pieces(chance, database.sent, 5):
        produce(topic, run)
        assert lakekey.json("cdc", "t", topic.url, "--debezium")["key"] == ["k"]
    assert table(lakekey) == database.table()


@pytest.mark.xdist_group("kafka")
@pytest.mark.parametrize("flags", [[], ["--sequence-by=source.lsn", "--where=x <> 'z'"]])
def test_a_tombstone_deletes_unless_it_belongs_to_a_replayed_delete(lakekey, broker, flags):
    topic = Topic(broker)
    delete = ({"k": 2}, event("d", {"k": 2, "x": "b"}, **postgres(20, 5)))

    def run(*messages):
        topic.send(messages)
        lakekey("cdc", "t", topic.url, "--debezium", *flags)
        return table(lakekey)

    created = [({"k": k}, put("c", "a", postgres(30 + k, 25), k=k)) for k in (1, 2)]
    assert run(({"k": 7}, None), delete, ({"k": 2}, None), *created) == [(1, "a"), (2, "a")]
    assert run(({"k": 1}, None), delete) == [(2, "a")]
    assert run(({"k": 2}, None)) == [(2, "a")]
    assert run(({"k": 2}, None), ({"k": 1}, put("c", "b", postgres(50, 45)))) == [(1, "b")]


@pytest.mark.xdist_group("kafka")
def test_a_change_of_key_survives_the_compaction_of_its_delete(lakekey, broker):
    topic = Topic(broker, 2)
    moved = (2, put("c", PLACEHOLDER, postgres(20, 15), k=2), {"__debezium.oldkey": 1})
    for run in [
        (1, put("c", "long", postgres(10)), {}),
        (1, None, {"__debezium.newkey": 2}),
        moved,
    ]:
        produce(topic, [run])
        lakekey("cdc", "t", topic.url, "--debezium")
    assert table(lakekey) == [(2, "long")]


@pytest.mark.xdist_group("kafka")
@pytest.mark.parametrize("op", ["u", "d"])
def test_a_key_that_the_messages_cannot_follow_is_refused(lakekey, broker, op):
    topic = Topic(broker)
    command = ("cdc", "t", topic.url, "--debezium", "--key=x")
    topic.send([({"k": 1}, put("c", "a", postgres(10)))])
    lakekey(*command)
    topic.send([({"k": 1}, None)])
    assert "lacks the table's key (x)" in lakekey(*command, status=2).stderr
    assert lakekey.json(*command, "--quarantine=aside")["rejected"] == 1
    delete = event("d", {"k": 1, "x": ""}, **postgres(20, 15))
    topic.send([({"k": 1}, put("u", "b", postgres(20, 15)) if op == "u" else delete)])
    assert "REPLICA IDENTITY FULL" in lakekey(*command, status=2).stderr


SNAPSHOT = put("r", "old", postgres(500, snapshot="true", ts_ms=2000), sent=2000)
DAY_MS = 86_400_000
# In each pair the second event happened after the first, though something suggests otherwise.
PAIRS = {
    "open during the snapshot": (SNAPSHOT, put("u", "new", postgres(400, ts_ms=1900), sent=3000)),
    "the second that was open": (SNAPSHOT, put("u", "new", postgres(400, 600), sent=3000)),
    "open, and after a restart": (SNAPSHOT, put("u", "new", postgres(400, 390), sent=3000)),
    "a second snapshot": (
        put("u", "old", postgres(400, 390), sent=1000),
        put("r", "new", postgres(500), sent=2000),
    ),
    "a blocking snapshot at the first one's place": (
        put("u", "old", postgres(700, 600), sent=3000),
        put("r", "new", postgres(500, snapshot="true"), sent=4000),
    ),
    "an insert that waited for a delete": (
        event("d", {"k": 1, "x": None}, **postgres(120, 90)),
        put("c", "new", postgres(110, 130)),
    ),
    "a change after an incremental read": (
        put("r", "old", postgres(600, 600, snapshot="incremental") | {"lsn": None}),
        put("u", "new", postgres(550, 600)),
    ),
    "a longer binlog number": (
        put("u", "old", binlog(999_999, 900)),
        put("u", "new", binlog(10**6, 4)),
    ),
    "MariaDB's failover": (
        put("u", "old", binlog(912, 900, gtid="0-1-70")),
        put("u", "new", binlog(7, 4, server=2, gtid="0-2-71")),
    ),
    "another replica of MySQL": (
        put("u", "old", binlog(912, 900, gtid="a-b:9")),
        put("u", "new", binlog(7, 4, gtid="a-b:10")),
    ),
    "Oracle's commits": (
        put("r", "old", {"connector": "oracle", "scn": "1000"}),
        put("u", "new", {"connector": "oracle", "scn": "999", "commit_scn": "1001"}),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_later_event_wins_and_a_replay_changes_nothing(lakekey, name):
    first, second = PAIRS[name]
    for each in (first, second, first):
        apply(lakekey, each)
    assert table(lakekey) == [(1, "new")]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("connector", ["postgresql", "mariadb", "sqlserver"])
def test_changes_may_arrive_in_any_order(lakekey, connector, seed):
    chance = random.Random(seed)
    database = Database(connector, chance, truncates=False)
    for _ in range(30):
        database.transact()
    events = [each for _, each, _ in database.sent]
    chance.shuffle(events)
    for run in pieces(chance, events, 3):
        apply(lakekey, *run, flags=["--except=doc", "--in-order"])
    assert table(lakekey) == [row[:2] for row in database.table()]


@pytest.mark.parametrize("cut", [1, 3, 4])
def test_a_change_of_key_may_follow_a_blocking_snapshot_that_shows_it(lakekey, cut):
    paused = postgres(210, 200, ts_ms=2000) | {"snapshot": "true"}
    moved = postgres(310, 300, ts_ms=3000)
    events = [
        put("c", "old", postgres(110, 100, ts_ms=1000), sent=1001),
        put("r", "old", paused, sent=6000, k=2),
        put("r", "new", paused, sent=6001),
        event("d", {"k": 1}, sent=7000, **moved),
        put("c", PLACEHOLDER, moved, sent=7000, k=2),
        put("c", "new", postgres(410, 400, ts_ms=4000), sent=7001),
    ]
    apply(lakekey, *events[:cut])
    apply(lakekey, *events[cut:])
    assert table(lakekey) == [(1, "new"), (2, "old")]


def moves(old, new, lsn, changed):
    source = postgres(lsn, lsn - 5, ts_ms=changed)
    return [
        event("d", {"k": old}, sent=7000, **source),
        put("c", PLACEHOLDER, source, sent=7000, k=new),
    ]


@pytest.mark.parametrize("size", [1, 4, 99])
@pytest.mark.parametrize("last_commit", [200, None])
@pytest.mark.parametrize("path", [[1, 2], [1, 5, 2]])
def test_a_row_never_gets_the_values_of_its_old_keys_next_holder(lakekey, path, last_commit, size):
    """The same events would come if the changes had followed the snapshot, with "third" moving."""
    paused = postgres(210, last_commit, ts_ms=5000, snapshot="true")
    events = [
        put("c", "moved", postgres(110, 100, ts_ms=1000), sent=1001),
        put("r", "third", paused, sent=6000),
        put("r", "moved", paused, sent=6000, k=2),
        event("d", {"k": 2}, sent=7000, **postgres(300, 290, ts_ms=3000)),
    ]
    for number, (old, new) in enumerate(itertools.pairwise(path)):
        events += moves(old, new, 310 + 10 * number, changed=3000)
    events.append(put("c", "third", postgres(410, 400, ts_ms=4000), sent=7001))
    said = [apply(lakekey, *events[i : i + size]).stderr for i in range(0, len(events), size)]
    assert table(lakekey) == [(1, "third"), (2, None)]
    assert "such as x" in "".join(said)
    apply(lakekey, put("r", "moved", postgres(500, 500, snapshot="incremental"), sent=8000, k=2))
    assert table(lakekey) == [(1, "third"), (2, "moved")]


@pytest.mark.parametrize(("last_commit", "changed"), [(None, 3000), (200, 6500)])
def test_keys_swap_during_a_first_snapshot_or_after_a_blocking_one(lakekey, last_commit, changed):
    read = postgres(210, last_commit, ts_ms=5000, snapshot="true")
    apply(lakekey, put("r", "one", read, sent=6000), put("r", "two", read, sent=6000, k=2))
    swap = [moves(*step, changed) for step in [(1, 9, 310), (2, 1, 320), (9, 2, 330)]]
    apply(lakekey, *itertools.chain(*swap))
    assert table(lakekey) == [(1, "two"), (2, "one")]


def test_a_compressed_transaction_counts_its_rows_anew_in_each_statement(lakekey):
    a, b, c = ({"k": 1, "x": x} for x in "abc")
    apply(lakekey, event("u", a, b, **binlog(1, 50, 3)), event("u", b, c, **binlog(1, 50, 0)))
    assert table(lakekey) == [(1, "c")]


UNORDERED = {
    "another connector": ({"connector": "db2", "ts_ms": 9}, {"connector": "db2", "ts_ms": 9}),
    "a failover": (binlog(912, 4, ts_ms=9), binlog(7, 4, server=2, ts_ms=8)),
    "a restored database": (postgres(900, 800, ts_ms=9), postgres(90, 80, ts_ms=DAY_MS)),
}


@pytest.mark.parametrize("name", UNORDERED)
def test_positions_that_cannot_be_compared_need_a_transport(lakekey, name):
    first, second = (put("u", x, source) for x, source in zip("ab", UNORDERED[name], strict=True))
    lakekey("cdc", "one", "-", "--debezium", "--key=k", input=lines([first, second]))
    apply(lakekey, first)
    assert "--in-order" in apply(lakekey, second, status=2).stderr
    assert table(lakekey) == [(1, "a")]
    apply(lakekey, second, flags=["--in-order"])
    assert table(lakekey) == rows(lakekey.folder / "one") == [(1, "b")]


def test_a_whole_file_of_another_connector_can_be_applied_again(lakekey):
    events = [put("u", x, {"connector": "db2", "ts_ms": 9}) for x in "ab"]
    apply(lakekey, *events)
    apply(lakekey, *events)
    assert table(lakekey) == [(1, "b")]


def test_a_truncate_does_not_hold_back_the_next_server(lakekey):
    apply(lakekey, put("c", "a", binlog(912, 4, ts_ms=1)), event("t", **binlog(912, 9, ts_ms=2)))
    apply(lakekey, put("c", "late", binlog(912, 5, ts_ms=1), k=2))
    apply(lakekey, put("c", "b", binlog(7, 4, server=2, ts_ms=3), k=3))
    assert table(lakekey) == [(3, "b")]


def test_a_sequence_that_was_given_stays_the_order(lakekey):
    apply(lakekey, put("u", "a", postgres(1, ts_ms=9)), flags=["--sequence-by=source.ts_ms"])
    apply(lakekey, put("u", "b", postgres(2, ts_ms=8)))
    assert table(lakekey) == [(1, "a")]
