"""A Kafka broker of one node on loopback, for tests and benchmarks."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SHARE = Path(sys.prefix) / "share/lakekey"
#: For a JVM that starts quickly and stays small, at the cost of its top speed.
QUICK_START = ("-Xmx400m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
USER, PASSWORD = "reader", "correct-horse"

LISTENERS = {
    "PLAIN": "PLAINTEXT",
    "SASL": "SASL_PLAINTEXT",
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "SCRAM": "SASL_SSL",
    "CONTROLLER": "PLAINTEXT",
}
SETTINGS = """
node.id=1
process.roles=broker,controller
log.dirs={folder}/log
listeners={listeners}
listener.security.protocol.map={protocols}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{controller}
inter.broker.listener.name=PLAIN
listener.name.sasl.sasl.enabled.mechanisms=PLAIN
listener.name.sasl.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_{user}="{password}";
listener.name.scram.sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.scram.scram-sha-512.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.mutual.ssl.client.auth=required
ssl.keystore.type=PEM
ssl.keystore.location={folder}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={folder}/client.crt
auto.create.topics.enable=false
log.retention.ms=-1
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.cleaner.dedupe.buffer.size=2097152
log.index.size.max.bytes=65536
broker.heartbeat.interval.ms=200
"""


def java(log: Path, *arguments: str | Path) -> subprocess.Popen[bytes]:
    command = [f"{sys.prefix}/lib/jvm/bin/java", *QUICK_START, *arguments]
    with log.open("w") as out:
        return subprocess.Popen(command, stdout=out, stderr=out, cwd=log.parent)


def await_log(process: subprocess.Popen[bytes], log: Path, text: str) -> None:
    """Waits for a server to say that it is ready. One that does not is killed."""
    deadline = time.monotonic() + 180
    while text not in log.read_text():
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            raise RuntimeError(f"no {text!r} in {log}:\n{log.read_text()[-5000:]}")
        time.sleep(0.05)


def class_path(folder: str) -> str:
    if not any((SHARE / folder).glob("*.jar")):
        raise FileNotFoundError(f"{SHARE / folder} has no jars: ./dev test fetches them")
    return f"{SHARE / folder}/*"


def self_signed(folder: Path, name: str) -> None:
    """Writes NAME.crt for 127.0.0.1, NAME.key, and NAME.pem with both."""
    key, certificate = folder / f"{name}.key", folder / f"{name}.crt"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    subject = f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *request.split(), *subject.split()]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (folder / f"{name}.pem").write_text(key.read_text() + certificate.read_text())


class Broker:
    """Its addresses: `plain`; `sasl`, with a password; `tls`; `mutual`, which is TLS for the
    holder of client.key in `folder`; and `scram`, with a password over TLS."""

    def __init__(self, folder: Path) -> None:
        sockets = {name: socket.create_server(("127.0.0.1", 0)) for name in LISTENERS}
        addresses = {name: f"127.0.0.1:{held.getsockname()[1]}" for name, held in sockets.items()}
        self.plain, self.sasl, self.tls, self.mutual, self.scram, controller = addresses.values()
        self.client: dict[str, Any] = {"bootstrap.servers": self.plain, "log_level": 0}
        self.folder = folder
        self.log, self.settings = folder / "broker.log", folder / "server.properties"
        self_signed(folder, "broker")
        self_signed(folder, "client")
        self.settings.write_text(
            SETTINGS.format(
                folder=folder,
                listeners=",".join(f"{name}://{address}" for name, address in addresses.items()),
                protocols=",".join(map(":".join, LISTENERS.items())),
                controller=controller,
                user=USER,
                password=PASSWORD,
            )
        )
        storage = ("format", "--cluster-id", "A" * 21 + "Q", "--config", self.settings)
        login = ("--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]")
        if (
            self._java("kafka.tools.StorageTool", *storage, *login, "--ignore-formatted").wait()
            != 0
        ):
            raise RuntimeError(self.log.read_text())
        for held in sockets.values():
            held.close()

    def _java(self, *arguments: str | Path) -> subprocess.Popen[bytes]:
        return java(self.log, "-cp", class_path("kafka-jars"), *arguments)

    def start(self) -> None:
        self.process = self._java("kafka.Kafka", self.settings)
        await_log(self.process, self.log, "Kafka Server started")

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()


@contextmanager
def running(folder: Path) -> Iterator[Broker]:
    broker = Broker(folder)
    try:
        broker.start()
        yield broker
    finally:
        broker.process.kill()
        broker.process.wait()
