"""Debezium's events from Kafka against Spark, and the delay from a commit in PostgreSQL."""

import json
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from bench import debezium_events as events
from bench import orders
from bench.delta import link_tree, table_digest
from bench.harness import LAKEKEY, Bench, Case, Job, Run
from bench.merge import faster, key_count, lakekey
from tools import debezium, kafka, postgres

FORMATS = {"JSON": events.as_json, "Avro": events.as_avro}
PARTITIONS = 4
MEMORY_MB = 512
#: What JSON without schemas does not say.
TYPES = "--types=amount=decimal(12,2) base64,updated_at=timestamptz,country_id=int,discount=double"
COMMITS_A_SECOND = 100


def snapshot_table(rows: int) -> Path:
    """A table that has had the connector's snapshot, and so has its hidden state."""

    def write(table: Path) -> None:
        keys, file = key_count(rows), table.with_name("snapshot.jsonl")
        for start in range(0, keys, 3 * orders.FILE_ROWS):
            end = min(start + 3 * orders.FILE_ROWS, keys)
            with file.open("wb") as out:
                for first in range(start, end, events.CHUNK_ROWS):
                    out.write(events.snapshot_lines(first, min(first + events.CHUNK_ROWS, end)))
            lakekey("cdc", table, file, "--debezium", "--key", "order_id", TYPES)

    return orders.cached(f"debezium-{orders.label(rows)}", write)


def create_topic(broker: kafka.Broker, name: str, partitions: int) -> None:
    admin = AdminClient(broker.client)
    admin.create_topics([NewTopic(name, partitions, 1)])[name].result()


def send(producer: Producer, topic: str, changes: events.Changes) -> None:
    """A tombstone follows each delete."""
    keys, values = (column.to_pylist() for column in FORMATS[topic](changes))
    partitions = (changes.rows["order_id"].to_numpy() % PARTITIONS).tolist()
    deletes = changes.is_delete.to_pylist()
    for key, value, partition, is_delete in zip(keys, values, partitions, deletes, strict=True):
        producer.produce(topic, value, key, partition, headers=events.HEADERS)
        if is_delete:
            producer.produce(topic, None, key, partition, headers=events.HEADERS)
    if producer.flush(600):
        raise RuntimeError(f"the broker did not take all messages of {topic}")


def broker_folder(rows: int) -> Path:
    """A broker's files, with a topic for each format."""

    def write(folder: Path) -> None:
        folder.mkdir()
        with kafka.running(folder) as broker:
            settings = {"queue.buffering.max.messages": 2 * events.CHUNK_ROWS, "linger.ms": 100}
            producer = Producer(broker.client | settings | {"enable.idempotence": True})
            for topic in FORMATS:
                create_topic(broker, topic, PARTITIONS)
            for changes in events.changes(key_count(rows), rows // 4):
                for topic in FORMATS:
                    send(producer, topic, changes)
            broker.stop()

    return orders.cached(f"debezium-{orders.label(rows)}-topics", write)


@contextmanager
def registry() -> Iterator[debezium.Registry]:
    with tempfile.TemporaryDirectory() as folder, debezium.registry(Path(folder)) as server:
        for number, schema in events.SCHEMAS.items():
            if server.register(schema["name"], schema) != number:
                raise RuntimeError(f"the registry did not give {schema['name']} the id {number}")
        yield server


def apply(bench: Bench, broker: kafka.Broker, topic: str, *flags: str) -> None:
    original, table, count = snapshot_table(bench.rows), bench.work / "table", bench.rows // 4

    def prepare() -> None:
        link_tree(original, table)
        orders.warm(table)
        for partition in broker.folder.glob(f"log/{topic}-*"):
            orders.warm(partition)

    job = Job(f"{count:,} Debezium events, {topic}", lambda _: table_digest(table), prepare)
    command = ("cdc", table, f"kafka://{broker.plain}/{topic}", "--debezium", *flags)
    ours = bench.lakekey(job, *command, "--memory-limit", f"{MEMORY_MB}MB")
    if ours and ours.peak_bytes:
        bench.measure(job, "million events a second", count / ours.seconds / 1e6)
        bench.at_most(job, "MB resident", ours.peak_bytes / 1e6, MEMORY_MB)
    schema = json.dumps(events.VALUE_SCHEMA) if topic == "Avro" else ""
    peer = bench.peer(job, "spark", "debezium", "window", table, broker.plain, topic, schema)
    faster(bench, job, ours, peer, 5)


def from_json(bench: Bench) -> None:
    with kafka.running(broker_folder(bench.rows)) as broker:
        apply(bench, broker, "JSON", TYPES)
        broker.stop()


def from_avro(bench: Bench) -> None:
    with kafka.running(broker_folder(bench.rows)) as broker, registry() as server:
        apply(bench, broker, "Avro", "--schema-registry", server.url)
        broker.stop()


def delays(server: postgres.Server, command: list[str], count: int) -> list[float]:
    """Seconds from each of `count` commits of one row to the report of the batch that has it."""
    committed: list[float] = []
    applied: list[float] = []

    def insert() -> None:
        with server.connect() as session:
            start = time.perf_counter()
            for number in range(count):
                time.sleep(max(0, start + number / COMMITS_A_SECOND - time.perf_counter()))
                session.execute("INSERT INTO orders (amount) VALUES (19.99)")
                committed.append(time.perf_counter())

    writer = threading.Thread(target=insert)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            matches = (re.match(r"Applied ([\d,]+) event", line) for line in process.stdout)
            batches = (int(match[1].replace(",", "")) for match in matches if match)
            next(batches)  # The rows from before.
            writer.start()
            while len(applied) < count:
                size = next(batches)
                applied += [time.perf_counter()] * size
        finally:
            process.terminate()
    writer.join()
    return [end - start for start, end in zip(committed, applied, strict=True)]


def delay(bench: Bench) -> None:
    """Through the real connector, into a new table."""
    if "lakekey" not in bench.engines:
        return
    job = Job(f"delay at {COMMITS_A_SECOND} commits a second in PostgreSQL", lambda _: None)
    bench.start(job)
    with (
        postgres.running(debezium.LOGICAL_DECODING) as server,
        kafka.running(bench.work) as broker,
        debezium.worker(bench.work, broker) as worker,
    ):
        with server.connect() as session:
            session.execute("CREATE TABLE orders (id serial PRIMARY KEY, amount numeric(12,2))")
            session.execute("INSERT INTO orders (amount) VALUES (0)")
        create_topic(broker, "shop.public.orders", 1)
        connector = debezium.from_postgres(server.port, "postgres", slot="shop")
        worker.add("shop", connector | {"topic.prefix": "shop"})
        count = min(bench.rows // 100, 1000)
        for interval in ("1s", "100ms"):
            source = f"kafka://{broker.plain}/shop.public.orders"
            command = [str(LAKEKEY), "cdc", str(bench.work / interval), source, "--debezium"]
            command += ["--follow", "--interval", interval]
            # The first rows warm the connector up.
            seconds = delays(server, command, count + count // 5)[count // 5 :]
            for name, percentile in (("median", 50), ("99th percentile", 99)):
                label = f"lakekey --follow --interval {interval}, {name}"
                bench.record(job, Run(label, float(np.percentile(seconds, percentile)), None, {}))


CASES: dict[str, Case] = {"json": from_json, "avro": from_avro, "delay": delay}
