"""Kafka Connect with Debezium, and a schema registry, on loopback for tests and benchmarks."""

import http.client
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from tools.kafka import SHARE, Broker, await_log, class_path, java
from tools.ports import free_port

Settings = dict[str, str]

#: What a PostgreSQL server needs for Debezium.
LOGICAL_DECODING = {"wal_level": "logical", "max_replication_slots": "20", "max_wal_senders": "20"}

# Offsets are stored only when a connector stops in order. After a kill it therefore sends again
# all that it has sent since its last start.
WORKER = """
bootstrap.servers={broker}
listeners=http://127.0.0.1:{port}
rest.advertised.host.name=127.0.0.1
plugin.discovery=service_load
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
offset.storage.file.filename={folder}/offsets
offset.flush.interval.ms=3600000
task.shutdown.graceful.timeout.ms=60000
producer.batch.size=262144
producer.enable.metrics.push=false
"""


def request(port: int, method: str, path: str, body: object = None) -> Any:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        sent = None if body is None else json.dumps(body)
        connection.request(method, path, sent, {"Content-Type": "application/json"})
        response = connection.getresponse()
        text = response.read().decode()
    if response.status >= 300:
        raise RuntimeError(f"{method} {path}: {response.status} {text}")
    return json.loads(text or "null")


def converters(settings: Settings) -> Settings:
    """The same converter for keys and values. Its class is the setting with no name."""
    return {
        f"{part}.converter.{name}".rstrip("."): value
        for part in ("key", "value")
        for name, value in settings.items()
    }


def as_json(schemas: bool) -> Settings:
    name = "org.apache.kafka.connect.json.JsonConverter"
    return converters({"": name, "schemas.enable": json.dumps(schemas)})


def from_postgres(port: int, database: str, slot: str) -> Settings:
    return {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.port": str(port),
        "database.user": "postgres",
        "database.dbname": database,
        "plugin.name": "pgoutput",
        "slot.name": slot,
    }


class Registry:
    """Apicurio, in memory. `url` is the root of Confluent's API."""

    API = "/apis/ccompat/v6"

    def __init__(self, port: int) -> None:
        self.port, self.url = port, f"http://127.0.0.1:{port}{self.API}"

    def as_avro(self) -> Settings:
        """A connector's settings for Confluent's wire format."""
        settings = {
            "": "io.apicurio.registry.utils.converter.AvroConverter",
            "apicurio.registry.url": f"http://127.0.0.1:{self.port}/apis/registry/v2",
            "apicurio.registry.auto-register": "true",
            "apicurio.registry.as-confluent": "true",
            "apicurio.registry.headers.enabled": "false",
            "apicurio.registry.use-id": "contentId",
        }
        return converters(settings) | {"schema.name.adjustment.mode": "avro"}

    def register(self, subject: str, schema: object) -> int:
        path = f"{self.API}/subjects/{subject}/versions"
        return int(request(self.port, "POST", path, {"schema": json.dumps(schema)})["id"])


@contextmanager
def registry(folder: Path) -> Iterator[Registry]:
    program = next((SHARE / "connect-jars/registry").glob("*-runner.jar"), None)
    if program is None:
        raise FileNotFoundError(f"the schema registry is not in {SHARE}: ./dev test fetches it")
    log, port = folder / "registry.log", free_port()
    settings = ("quarkus.http.host=127.0.0.1", f"quarkus.http.port={port}")
    flags = [f"-D{setting}" for setting in (*settings, "registry.enable.sentry=false")]
    with java(log, *flags, "-jar", program) as process:
        try:
            await_log(process, log, "Listening on")
            yield Registry(port)
        finally:
            process.kill()


class Worker:
    """A standalone worker of Kafka Connect. It keeps offsets across a restart, not connectors."""

    def __init__(self, folder: Path, broker: Broker) -> None:
        self.folder, self.broker, self.log = folder, broker, folder / "connect.log"

    def start(self) -> None:
        self.port, settings = free_port(), self.folder / "worker.properties"
        settings.write_text(
            WORKER.format(broker=self.broker.plain, port=self.port, folder=self.folder)
        )
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        self.process = java(self.log, "-cp", class_path("connect-jars"), main, settings)
        await_log(self.process, self.log, "Kafka Connect started")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def add(self, name: str, settings: Settings) -> None:
        defaults = {
            "database.hostname": "127.0.0.1",
            "topic.creation.default.partitions": "1",
            "topic.creation.default.replication.factor": "1",
            "poll.interval.ms": "20",
        }
        request(self.port, "PUT", f"/connectors/{name}/config", defaults | settings)

    def remove(self, name: str) -> None:
        """Returns when all of its messages are in Kafka, and its offsets are stored."""
        request(self.port, "DELETE", f"/connectors/{name}")

    def check(self, name: str) -> None:
        """Raises the connector's failure, if it has failed."""
        if found := request(self.port, "GET", "/connectors?expand=status").get(name):
            for part in (found["status"]["connector"], *found["status"]["tasks"]):
                if part["state"] == "FAILED":
                    raise RuntimeError(part["trace"])


@contextmanager
def worker(folder: Path, broker: Broker) -> Iterator[Worker]:
    connect = Worker(folder, broker)
    connect.start()
    try:
        yield connect
    finally:
        connect.kill()
