"""A Kafka broker of one node on loopback, with a plain listener and one that wants a password."""

import json
import socket
import subprocess
import sys
import uuid
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from streaming import wait_until

JARS = Path(sys.prefix) / "share/lakekey/kafka-jars"
JAVA = [f"{sys.prefix}/lib/jvm/bin/java", "-Xmx400m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
USER, PASSWORD = "reader", "correct-horse"

SETTINGS = """
node.id=1
process.roles=broker,controller
log.dirs={folder}/log
listeners=PLAIN://127.0.0.1:{0},SASL://127.0.0.1:{1},CONTROLLER://127.0.0.1:{2}
listener.security.protocol.map=PLAIN:PLAINTEXT,SASL:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:{2}
inter.broker.listener.name=PLAIN
sasl.enabled.mechanisms=PLAIN
listener.name.sasl.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_{user}="{password}";
auto.create.topics.enable=false
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.cleaner.dedupe.buffer.size=2097152
log.index.size.max.bytes=65536
broker.heartbeat.interval.ms=200
"""


class Broker:
    def __init__(self, folder):
        assert any(JARS.glob("kafka_2*.jar")), f"Kafka is not in {JARS}: ./dev test fetches it"
        listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
        ports = [listener.getsockname()[1] for listener in listeners]
        self.plain, self.sasl = (f"127.0.0.1:{port}" for port in ports[:2])
        self.client = {"bootstrap.servers": self.plain, "log_level": 0}
        self.log, self.settings = folder / "broker.log", folder / "server.properties"
        self.settings.write_text(
            SETTINGS.format(*ports, folder=folder, user=USER, password=PASSWORD)
        )
        storage = ("format", "--cluster-id", "A" * 21 + "Q", "--config", self.settings)
        assert self.java("kafka.tools.StorageTool", *storage).wait() == 0, self.log.read_text()
        for listener in listeners:
            listener.close()

    def java(self, *arguments):
        with self.log.open("w") as log:
            return subprocess.Popen([*JAVA, "-cp", f"{JARS}/*", *arguments], stdout=log, stderr=log)

    def start(self):
        self.process = self.java("kafka.Kafka", self.settings)

        def is_up():
            assert self.process.poll() is None, self.log.read_text()
            return "Kafka Server started" in self.log.read_text()

        wait_until(is_up)

    def stop(self):
        self.process.terminate()
        self.process.wait()


class Topic:
    def __init__(self, broker, partitions=1, name=None):
        self.broker, self.name = broker, name or f"topic-{uuid.uuid4().hex[:8]}"
        self.url = f"kafka://{broker.plain}/{self.name}"
        self.admin = AdminClient(broker.client)
        self.create(partitions)

    def create(self, partitions):
        self.admin.create_topics([NewTopic(self.name, partitions, 1)])[self.name].result()
        self.await_partitions(partitions)

    def delete(self):
        self.admin.delete_topics([self.name])[self.name].result()
        wait_until(lambda: self.name not in self.admin.list_topics().topics)

    def recreate(self):
        self.delete()
        self.create(self.partitions)

    def await_partitions(self, count):
        self.partitions = count
        wait_until(
            lambda: len(self.admin.list_topics(self.name).topics[self.name].partitions) == count
        )

    def send(self, messages, partition=0, producer=None):
        """A message is a value, or a pair of a key and a value."""
        producer = producer or Producer(self.broker.client | {"enable.idempotence": True})
        for message in messages:
            pair = message if isinstance(message, tuple) else (None, message)
            key, value = (json.dumps(part) if isinstance(part, dict) else part for part in pair)
            producer.produce(self.name, value, key, partition=partition)
        assert producer.flush(60) == 0

    def delete_before(self, offset):
        (deletion,) = self.admin.delete_records([TopicPartition(self.name, 0, offset)]).values()
        deletion.result()

    def read(self, isolation="read_committed"):
        """The key and the value of each message."""
        settings = {"group.id": "test", "enable.partition.eof": True, "isolation.level": isolation}
        consumer = Consumer(self.broker.client | settings | {"fetch.wait.max.ms": 20})
        consumer.assign([TopicPartition(self.name, p, 0) for p in range(self.partitions)])
        messages, ended = [], set()
        while len(ended) < self.partitions:
            message = consumer.poll(60)
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                ended.add(message.partition())
            else:
                messages.append((json.loads(message.key()), json.loads(message.value())))
        consumer.close()
        return messages

    def numbers(self):
        return sorted(value["n"] for _, value in self.read())
