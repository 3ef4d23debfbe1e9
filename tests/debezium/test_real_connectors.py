"""`cdc --debezium` behind the real connectors, judged by the databases that they read."""

import json
from contextlib import ExitStack
from random import Random

import histories
import pytest
from databases import Postgres, mysql
from replicas import Replica
from workload import Workload

from tools import debezium, postgres

pytestmark = pytest.mark.xdist_group("kafka")

SEED = 1
FLATTENED = {
    "transforms": "unwrap",
    "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.unwrap.delete.tombstone.handling.mode": "rewrite",
    "transforms.unwrap.add.fields": (
        "op,ts_ms,source.connector,source.lsn,source.sequence,source.snapshot,source.ts_ms"
    ),
}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with debezium.registry(tmp_path_factory.mktemp("registry")) as server:
        yield server


@pytest.fixture(scope="module")
def worker(tmp_path_factory, broker):
    with debezium.worker(tmp_path_factory.mktemp("connect"), broker) as server:
        yield server


def usual_forms(registry):
    """Kafka orders only the messages of a partition, and a change of key may span two."""
    return {
        "json": debezium.as_json(schemas=True),
        "avro": registry.as_avro() | {"topic.creation.default.partitions": "3"},
    }


def replicas(lakekey, connectors, registry, lake):
    database = connectors.database

    def replica(form, pattern, names, *flags):
        prefix = f"{connectors.prefix(form)}.{database.schema}."
        url = f"kafka://{connectors.worker.broker.plain}/{prefix}{pattern}"
        tables = {name: f"{lake}/{prefix.replace('.', '_')}{name}" for name in names}
        return Replica(lakekey, (tables.get(pattern, lake), url, *flags), tables)

    yield replica("json", "*", database.tables)
    yield replica("avro", "*", database.tables, f"--schema-registry={registry.url}")
    if "flat" in connectors.forms:
        # The transformation drops truncates.
        yield replica("flat", "[adn]*", ["accounts", "documents", "notes"])
    if "bare" in connectors.forms:
        types = "balance=decimal(20,2) base64,opened=date"
        yield replica("bare", "accounts", ["accounts"], "--types", types)


def judge(lakekey, connectors, registry, first_snapshot):
    """A snapshot puts right what came before it, so tables are compared after every stage."""
    database, random = connectors.database, Random(SEED)
    workload = Workload(database, Random(SEED))
    followers = list(replicas(lakekey, connectors, registry, "followed"))
    for stage in (first_snapshot, *histories.LATER_STAGES):
        with ExitStack() as running:
            for replica in [] if stage is first_snapshot else followers:
                running.enter_context(replica.following(Random(random.random())))
            stage(connectors, workload)
            workload.commit()
            connectors.stop()
        assert not [line for r in followers for line in r.differences(database)], stage.__name__
    for replica in replicas(lakekey, connectors, registry, "at_once"):
        assert not replica.differences(database)


def test_tables_equal_postgres_after_every_stage(lakekey, worker, registry):
    forms = usual_forms(registry) | {
        "flat": debezium.as_json(schemas=True) | FLATTENED,
        "bare": debezium.as_json(schemas=False),
    }
    with postgres.running({"fsync": "off"} | debezium.LOGICAL_DECODING) as server:
        connectors = histories.Connectors(worker, Postgres(server), forms)
        judge(lakekey, connectors, registry, histories.postgres_snapshot)

    # The history had the cases that it sets out to provoke.
    accounts, documents = (
        [json.loads(value) for value in connectors.values(f"postgres_bare.public.{name}") if value]
        for name in ("accounts", "documents")
    )
    updates = [event["source"]["lsn"] for event in accounts if event["op"] == "u"]
    assert min(updates) < accounts[0]["source"]["lsn"]
    assert len(set(updates)) < len(updates)
    created = [event["after"]["body"] for event in documents if event["op"] == "c"]
    assert "__debezium_unavailable_value" in created


def test_tables_equal_mysql_after_every_stage(lakekey, worker, registry, tmp_path_factory):
    with mysql(tmp_path_factory.mktemp("mysql")) as database:
        connectors = histories.Connectors(worker, database, usual_forms(registry))
        judge(lakekey, connectors, registry, histories.mysql_snapshot)
