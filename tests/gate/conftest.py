import contextlib

import pytest
from gate_lakes import DeltaLake, IcebergLake

from tools.gate import Gate


@pytest.fixture
def start_gate(lakekey_binary):
    with contextlib.ExitStack() as gates:
        yield lambda upstream, *flags: gates.enter_context(Gate(lakekey_binary, upstream, *flags))


@pytest.fixture
def iceberg_lake(lakekey, ice, start_gate):
    return IcebergLake(lakekey, start_gate, ice)


@pytest.fixture
def delta_lake(lakekey, gateway, start_gate):
    return DeltaLake(lakekey, start_gate, gateway)


@pytest.fixture(params=["iceberg", pytest.param("delta", marks=pytest.mark.xdist_group("s3"))])
def lake(request):
    return request.getfixturevalue(f"{request.param}_lake")
