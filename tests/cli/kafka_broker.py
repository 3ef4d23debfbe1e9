"""Topics of the tests' Kafka broker."""

import json
import uuid

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from streaming import wait_until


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
