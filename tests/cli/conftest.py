import pytest
from syncing import Database


@pytest.fixture
def db(lakekey, postgres, database):
    return Database(lakekey, postgres, database)
