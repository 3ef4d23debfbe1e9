import pytest
from unity_catalog import Schema, forget_store_credentials


@pytest.fixture
def schema(gateway, tmp_path):
    return Schema(gateway.catalog, tmp_path)


@pytest.fixture
def on_disk(gateway, tmp_path):
    """A schema whose managed tables are in the test's folder."""
    return Schema(gateway.catalog, tmp_path, managed_on_disk=True)


@pytest.fixture
def lent_on(remote_on):
    """A folder in a store, for which the program has no credentials of its own."""

    def make(kind, prefix=None):
        remote = remote_on(kind, prefix)
        forget_store_credentials()
        return remote

    return make
