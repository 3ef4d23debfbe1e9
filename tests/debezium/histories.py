"""A database's life under several connectors, each of which sends it in a form of its own."""

import re
import time
import uuid
from functools import partial

from confluent_kafka import Consumer, KafkaError, TopicPartition
from source_tables import ACCOUNTS, DOCUMENTS
from streaming import wait_until


class Connectors:
    """`forms` has the settings of each. The topics of a form start with `prefix(form)`."""

    def __init__(self, worker, database, forms):
        self.worker, self.database, self.forms = worker, database, forms
        self.generation = self.snapshots = 0
        settings = {"group.id": "test", "enable.auto.commit": False, "enable.partition.eof": True}
        self.consumer = Consumer(worker.broker.client | settings | {"fetch.wait.max.ms": 10})

    def prefix(self, form):
        return f"{type(self.database).__name__.lower()}_{form}"

    def name(self, form):
        return f"{self.prefix(form)}_{self.generation}"

    def start(self):
        for form, settings in self.forms.items():
            common = {
                "topic.prefix": self.prefix(form),
                "skipped.operations": "none",
                "signal.data.collection": "control.signals",
                "incremental.snapshot.chunk.size": "10",
                "notification.enabled.channels": "sink",
                "notification.sink.topic.name": f"{self.prefix(form)}.control.notifications",
                "topic.creation.groups": "control",
                "topic.creation.control.include": ".*[.]control[.].*",
                "topic.creation.control.partitions": "1",
            }
            source = self.database.connector(self.name(form), self.worker.folder)
            self.worker.add(self.name(form), source | common | settings)

    def stop(self):
        """Returns when all that the database has committed is in Kafka."""
        self.catch_up()
        for form in self.forms:
            self.worker.remove(self.name(form))

    def values(self, topic):
        """Those of its first partition so far, if the topic exists."""
        if topic not in self.consumer.list_topics().topics:
            return []
        self.consumer.assign([TopicPartition(topic, 0, 0)])
        values = []
        while not (message := self.consumer.poll(60)).error():
            values.append(message.value())
        assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
        self.consumer.unassign()
        return values

    def await_messages(self, name, pattern, count=1, meanwhile=lambda: None):
        """Waits for each form. JSON and Avro both have text as it is."""

        def have_arrived(form):
            self.worker.check(self.name(form))
            meanwhile()
            time.sleep(0.1)
            values = self.values(f"{self.prefix(form)}.control.{name}")
            return sum(bool(re.search(pattern, value)) for value in values) >= count

        for form in self.forms:
            wait_until(partial(have_arrived, form))

    def await_snapshot(self, meanwhile=lambda: None):
        self.snapshots += 1
        self.await_messages("notifications", rb"(?<!_)COMPLETED", self.snapshots, meanwhile)

    def catch_up(self):
        mark = uuid.uuid4().hex
        self.database("INSERT INTO control.marks VALUES (%s)", mark)
        self.await_messages("marks", mark.encode())


def postgres_snapshot(connectors, workload):
    """The snapshot gets a higher LSN than the changes of a transaction that commits after it.

    A new slot waits for the transactions that are open, then for those that have begun meanwhile,
    but not for a third round.
    """
    first, second, third = workload.transactions[1:]
    # These rows are beyond the workload's keys, so no later change puts them right.
    updated, deleted, moved = ACCOUNTS.size, ACCOUNTS.size + 1, DOCUMENTS.size
    first.insert(ACCOUNTS, updated)
    first.insert(ACCOUNTS, deleted)
    first.insert(DOCUMENTS, moved)
    first("UPDATE documents SET body = repeat('b', 9000) WHERE id = %s", moved)
    workload.fill()

    def await_slots_behind(transaction):
        slots = len(connectors.forms)
        wait_until(lambda: connectors.database.waiting_for(transaction.session) == slots)

    first.update(ACCOUNTS, 1)
    connectors.start()
    await_slots_behind(first)
    second.update(ACCOUNTS, 2)
    first.end()
    await_slots_behind(second)
    third.delete(ACCOUNTS, deleted)
    third("UPDATE accounts SET owner = 'late' WHERE id = %s", updated)
    # A change of key, whose event has only a placeholder for the long body.
    third("UPDATE documents SET id = id + 1 WHERE id = %s", moved)
    second.end()
    connectors.await_snapshot()


def mysql_snapshot(connectors, workload):
    workload.fill()
    workload.run(20)
    connectors.start()
    connectors.await_snapshot()


def changes_and_a_truncate(connectors, workload):
    connectors.start()
    workload.run(150)
    workload.commit()
    connectors.database("TRUNCATE TABLE order_lines")
    workload.run(100)


def killed_connectors(connectors, workload):
    connectors.start()
    workload.run(100)
    connectors.catch_up()
    connectors.worker.kill()
    workload.run(30)
    connectors.worker.start()
    connectors.start()
    workload.run(30)


def new_columns_and_an_incremental_snapshot(connectors, workload):
    database = connectors.database
    connectors.start()
    workload.run(20)
    workload.commit()
    database.evolve_accounts()
    workload.run(50)
    # PostgreSQL's connector learns of new columns from the table's next change.
    workload.long.insert(database.tables["accounts"], -1)
    workload.commit()
    connectors.catch_up()
    database.ask_for_snapshot("incremental")
    connectors.await_snapshot(meanwhile=lambda: workload.run(5))


def blocking_snapshot(connectors, workload):
    connectors.start()
    workload.run(30)
    workload.commit()
    connectors.database.ask_for_snapshot("blocking")
    # The stream repeats these changes after a snapshot that may show them. For a change of key
    # among them, the events do not always say which row its large values are in.
    workload.run(60, removes=False)
    connectors.await_snapshot()
    workload.run(30)


def second_snapshot(connectors, workload):
    """Connectors with new names have no offsets. Their snapshot cannot show what was deleted."""
    workload.run(50, removes=False)
    workload.commit()
    connectors.generation += 1
    connectors.start()
    connectors.await_snapshot()
    workload.run(50)


#: What follows the first snapshot. Each starts the connectors, and leaves transactions open.
LATER_STAGES = (
    changes_and_a_truncate,
    killed_connectors,
    new_columns_and_an_incremental_snapshot,
    blocking_snapshot,
    second_snapshot,
)
