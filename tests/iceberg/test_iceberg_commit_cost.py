"""What a commit asks of the catalog, and the expiry that keeps its replies short."""

import json

import pyarrow as pa
import pytest
from iceberg_front import Front, failure
from iceberg_writing import named_files, parquet, rows_of

from tools import iceberg

HOUR_MS = 3_600_000
SHORT = {"history.expire.max-snapshot-age-ms": "1"}


@pytest.fixture
def front(iceberg_catalog, monkeypatch):
    monkeypatch.setenv(iceberg.URI_VARIABLE, iceberg_catalog.uri)  # For its restoration.
    with Front(iceberg_catalog.uri) as server:
        yield server


def merge(lakekey, ice, key, properties=None):
    flags = [f"--property={name}={value}" for name, value in (properties or {}).items()]
    batch = parquet(lakekey.folder, "a.parquet", id=[key])
    return lakekey("merge", ice / "t", batch, "--key=id", *flags)


def age(front, hours):
    """The snapshots of the table `t` seem so much older, but for the last three."""

    def change(reply):
        snapshots = reply["metadata"]["snapshots"]
        for snapshot in sorted(snapshots, key=lambda each: each["sequence-number"])[:-3]:
            snapshot["timestamp-ms"] -= hours * HOUR_MS

    front.meddle = lambda _: None
    front.edit("POST /v1/namespaces/", change)


def count(ice):
    return len(ice.load("t").snapshots())


def test_a_merge_loads_the_table_once(lakekey, ice, front):
    merge(lakekey, ice, 1)
    front.requests.clear()
    merge(lakekey, ice, 2)
    assert [request.method for request in front.asked("/tables/")] == ["GET", "POST"]


def test_a_created_table_expires_what_its_properties_allow(lakekey, ice, front):
    for key in range(25):
        merge(lakekey, ice, key, SHORT)
    assert count(ice) == 25, "snapshots stay for an hour"
    table = ice.load("t")
    tagged = table.history()[1].snapshot_id
    table.manage_snapshots().create_tag(tagged, "kept").commit()

    age(front, hours=2)
    allowing = SHORT | {"gc.enabled": "true", "lakekey.autoExpire": "true"}
    allowing["history.expire.min-snapshots-to-keep"] = 1
    for key, setting in enumerate(
        [
            {"history.expire.max-snapshot-age-ms": 3 * HOUR_MS},
            {"history.expire.min-snapshots-to-keep": 99},
            {"gc.enabled": "false"},
            {"lakekey.autoExpire": "false"},
        ],
        start=25,
    ):
        merge(lakekey, ice, key, allowing | setting)
        assert count(ice) == key + 1, setting

    front.on("POST", lambda request: b"remove-snapshots" in request.body and failure(403, "no"))
    assert "not expired" in merge(lakekey, ice, 29, allowing).stderr
    files = {path for path in named_files(ice.load("t")) if path.suffix != ".json"}
    age(front, hours=2)
    merge(lakekey, ice, 30)
    # The tagged one, the last three, and the one that was current an hour ago.
    assert count(ice) == 5
    assert all(path.exists() for path in files)
    assert rows_of(ice.read("t", snapshot_id=tagged)) == [(0,), (1,)]
    assert sorted(ice.read("t")["id"].to_pylist()) == list(range(31))


def test_another_engines_table_keeps_its_snapshots(lakekey, ice, front):
    ice.create("t", pa.table({"id": [0]}), properties=SHORT)
    age(front, hours=2)
    for key in range(1, 26):
        merge(lakekey, ice, key)
    assert count(ice) == 26


def test_the_state_of_cdc_is_kept_as_long_as_its_table(lakekey, ice):
    kept = {"history.expire.max-snapshot-age-ms": "9000000000", "lakekey.autoExpire": "false"}
    flags = ["--key=k", "--sequence-by=s", "--scd=2", "--input-format=jsonl"]
    flags += [f"--property={name}={value}" for name, value in kept.items()]
    lakekey("cdc", ice / "t", "-", *flags, input=json.dumps({"k": 1, "s": 1}))
    assert kept.items() <= ice.load("lakekey_state_t").properties.items()
