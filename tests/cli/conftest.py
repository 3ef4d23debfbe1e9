import pytest
from kafka_broker import Broker
from syncing import Database


@pytest.fixture
def db(lakekey, postgres, database):
    return Database(lakekey, postgres, database)


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    broker = Broker(tmp_path_factory.mktemp("kafka"))
    try:
        broker.start()
        yield broker
    finally:
        broker.process.kill()
        broker.process.wait()
