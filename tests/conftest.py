"""The `lakekey` fixture, through which tests use the built program as a user would."""

import contextlib
import functools
import json
import os
import socket
import subprocess
import uuid
from pathlib import Path
from unittest import mock

import iceberg_rerun
import pytest
import unity_catalog
from pyiceberg.catalog.rest import RestCatalog
from remote import Mirror, Remote, on

from bench import stores
from bench.proxy import unreliable
from tools import iceberg, iceberg_spark, kafka
from tools.postgres import running

ROOT = Path(__file__).resolve().parent.parent
SERVERS = {"s3": stores.minio, "azure": stores.azurite, "gcs": stores.gcs_emulator}


class Lakekey:
    """Runs the program in a test's own folder, and asserts its exit status."""

    def __init__(self, binary, folder):
        self.binary = binary
        self.folder = folder

    def command(self, *args):
        """For a test that starts the process itself."""
        return [self.binary, *map(str, args)]

    def __call__(self, *args, status=0, input=None, env=None, timeout=120):
        """`env` adds to the environment. Output is text, unless `input` is bytes."""
        result = subprocess.run(
            self.command(*args),
            cwd=self.folder,
            env=os.environ | (env or {}),
            input="" if input is None else input,
            encoding=None if isinstance(input, bytes) else "utf-8",
            capture_output=True,
            timeout=timeout,
            check=False,
        )
        assert result.returncode == status, f"{result.args}\n{result.stdout}\n{result.stderr}"
        return result

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)


class RemoteLakekey(Lakekey):
    """Runs each command on a copy of the folder in a store, and brings back what it changed."""

    def __init__(self, binary, folder, remote):
        super().__init__(binary, folder)
        self.mirror = Mirror(folder, remote)

    def command(self, *args):
        return super().command(*self.mirror.with_urls(args))

    def __call__(self, *args, **options):
        self.mirror.push()
        result = super().__call__(*args, **options)
        self.mirror.pull()
        result.stdout = result.stdout.replace(self.mirror.remote / "", "")
        result.stderr = result.stderr.replace(self.mirror.remote / "", "")
        return result


class IcebergLakekey(Lakekey):
    """Runs each command on Iceberg tables, where the test names folders."""

    def command(self, *args):
        words, self.tables = iceberg_rerun.with_names(args)
        return super().command(*words)

    def __call__(self, *args, **options):
        result = super().__call__(*args, **options)
        result.stdout = iceberg_rerun.as_for_delta(result.stdout, self.tables)
        result.stderr = iceberg_rerun.as_for_delta(result.stderr, self.tables)
        return result


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker("also_on")
    if not marker or "lakekey" not in metafunc.fixturenames:
        return
    kinds = [
        kind
        for kind in marker.args
        if kind != "iceberg" or not iceberg_rerun.is_about_delta(metafunc.function)
    ]
    if kinds:
        metafunc.parametrize("lakekey", ["disk", *on(*kinds)], indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that need Iceberg's Spark share a process, so that it is started once."""
    for item in items:
        if "ice_spark" in item.fixturenames and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group("ice_spark"))


@pytest.fixture(scope="session", autouse=True)
def no_cloud(tmp_path_factory):
    """A URL leads to a port that is ours and closed, unless a test has started a store."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        stores.aim_at(closed.getsockname()[1])
        for name in ("DATABRICKS_HOST", "DATABRICKS_TOKEN"):
            os.environ.pop(name, None)
        for name in [name for name in os.environ if name.upper().startswith("PYICEBERG_")]:
            del os.environ[name]
        home = tmp_path_factory.mktemp("pyiceberg")
        (home / ".pyiceberg.yaml").write_text(
            "# Found before the user's own.\ndefault-catalog: ice"
        )
        os.environ["PYICEBERG_HOME"] = str(home)
        yield


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """No test reads or fills the user's cache folder."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def store_of(tmp_path_factory):
    """Starts each kind of server when it is first asked for."""
    with contextlib.ExitStack() as servers:
        yield functools.cache(
            lambda kind: servers.enter_context(SERVERS[kind](tmp_path_factory.mktemp(kind)))
        )


@pytest.fixture
def remote_on(store_of, tmp_path_factory):
    """Makes a folder in a kind of store, and aims the environment at its proxy."""
    with mock.patch.dict(os.environ), contextlib.ExitStack() as proxies:

        def make(kind, prefix=None):
            remote = Remote(store_of(kind), prefix)
            stores.aim_at(proxies.enter_context(remote.proxy).server_port)
            os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
            return remote

        yield make


@pytest.fixture(scope="session")
def unity(store_of, tmp_path_factory):
    with unity_catalog.running(tmp_path_factory.mktemp("unity"), store_of("s3")) as server:
        yield server


@pytest.fixture
def gateway(unity, remote_on, tmp_path_factory):
    """It comes after `remote_on`, which restores the environment."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    with unity_catalog.Gateway(unity) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def iceberg_catalog(tmp_path_factory):
    """pyiceberg's client of the reference server, which lakekey knows as `ice`."""
    with iceberg.running(tmp_path_factory.mktemp("iceberg")) as url:
        os.environ[iceberg.URI_VARIABLE] = url
        yield RestCatalog(iceberg.NAME, uri=url)


@pytest.fixture
def ice(iceberg_catalog, tmp_path):
    """An empty namespace, whose table T will be in the folder warehouse/T."""
    return iceberg.Namespace(iceberg_catalog, tmp_path / "warehouse")


@pytest.fixture(scope="session")
def ice_spark(iceberg_catalog):
    with iceberg_spark.running(iceberg_spark.FOR_SMALL_TABLES) as spark:
        spark.add_catalog(iceberg.NAME, iceberg_catalog.uri)
        yield spark


@pytest.fixture(scope="session")
def lakekey_binary():
    binary = Path(os.environ.get("LAKEKEY_BIN", ROOT / "build/bin/lakekey")).resolve()
    assert binary.is_file(), f"{binary} is missing: run ./dev build"
    return binary


@pytest.fixture
def lakekey(request, lakekey_binary, tmp_path, monkeypatch):
    if getattr(request, "param", None) == "iceberg":
        namespace = iceberg.Namespace(request.getfixturevalue("iceberg_catalog"), tmp_path)
        monkeypatch.setattr(iceberg_rerun, "namespace", namespace)
        return IcebergLakekey(lakekey_binary, tmp_path)
    if getattr(request, "param", "disk") == "disk":
        return Lakekey(lakekey_binary, tmp_path)
    remote = request.getfixturevalue("remote_on")(request.param)
    remote.proxy.meddle = unreliable(request.node.name, share=0.04)
    return RemoteLakekey(lakekey_binary, tmp_path, remote)


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with kafka.running(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with running({"fsync": "off", "shared_buffers": "32MB", "autovacuum": "off"}) as server:
        yield server


@pytest.fixture
def database(postgres):
    """The name of an empty database."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    with postgres.connect() as admin:
        admin.execute(f"CREATE DATABASE {name} STRATEGY file_copy")
    yield name
    with postgres.connect() as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
