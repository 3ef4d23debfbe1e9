import os
from unittest import mock

import pytest
from iceberg_front import Front


@pytest.fixture
def front(iceberg_catalog):
    with mock.patch.dict(os.environ), Front(iceberg_catalog.uri) as proxy:
        yield proxy
