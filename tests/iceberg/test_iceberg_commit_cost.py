"""What a commit asks of the catalog, and the expiry that keeps its replies short."""

import json

import pyarrow as pa
import pytest
from iceberg_front import Front, failure
from iceberg_writing import named_files, parquet, rows_of

from tools import iceberg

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


def count(ice):
    return len(ice.load("t").snapshots())


def test_a_command_loads_the_table_once(lakekey, ice, front):
    merge(lakekey, ice, 1)
    front.requests.clear()
    merge(lakekey, ice, 2)
    lakekey("check", ice / "t")
    assert [request.method for request in front.asked("/tables/")] == ["GET", "POST", "GET"]


def test_a_created_table_expires_what_its_properties_allow(lakekey, ice, front):
    for key in range(25):
        merge(lakekey, ice, key)
    assert count(ice) == 25, "snapshots stay for five days"
    table = ice.load("t")
    tagged = table.history()[1].snapshot_id
    table.manage_snapshots().create_tag(tagged, "kept").commit()

    allowing = SHORT | {"gc.enabled": "true", "lakekey.autoExpire": "true"}
    allowing["history.expire.min-snapshots-to-keep"] = 3
    for key, setting in enumerate(
        [
            {"history.expire.max-snapshot-age-ms": 3_600_000},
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
    front.meddle = lambda _: None
    merge(lakekey, ice, 30)
    assert count(ice) == 1 + 3
    assert all(path.exists() for path in files)
    assert rows_of(ice.read("t", snapshot_id=tagged)) == [(0,), (1,)]
    assert sorted(ice.read("t")["id"].to_pylist()) == list(range(31))


@pytest.mark.parametrize("reason", ["not asked", "flink", "chosen folder"])
def test_snapshots_that_others_may_need_are_kept(lakekey, ice, reason):
    properties = SHORT | ({} if reason == "not asked" else {"lakekey.autoExpire": "true"})
    if reason == "chosen folder":
        properties["write.data.path"] = f"file://{lakekey.folder}/elsewhere"
    rows = pa.table({"id": [0]})
    progress = {"flink.max-committed-checkpoint-id": "7"} if reason == "flink" else {}
    ice.create("t", schema=rows.schema, properties=properties).append(rows, progress)
    for key in range(1, 26):
        merge(lakekey, ice, key)
    assert count(ice) == 26


def test_jobs_go_on_while_their_snapshots_expire(lakekey, ice):
    flags = ["--key=k", "--sequence-by=s", "--property=history.expire.max-snapshot-age-ms=1"]
    for step in range(30):
        parquet(lakekey.folder, f"feed/{step}.parquet", k=[step % 3], s=[step])
        lakekey("cdc", ice / "t", "feed", "--scd=2", *flags)
    assert count(ice) < 25
    assert sorted(ice.read("t")["s"].to_pylist()) == list(range(30))


def test_a_commit_whose_snapshot_has_expired_is_not_made_again(lakekey, ice, front):
    ice.create("t", pa.table({"id": [0]}))

    def land_and_expire(request):
        front.meddle = lambda _: None
        assert front.relay(request)[0] == 200
        table = ice.load("t")
        for key in (2, 3):
            table.append(pa.table({"id": [key]}))
        earlier = [each.snapshot_id for each in table.snapshots()[:-1]]
        table.maintenance.expire_snapshots().by_ids(earlier).commit()
        return failure(504, "too late")

    front.on("POST", land_and_expire)
    batch = parquet(lakekey.folder, "a.parquet", id=[1])
    assert "in doubt" in lakekey("cat", batch, "-o", ice / "t", "--append", status=2).stderr
    assert rows_of(ice.read("t")) == [(0,), (1,), (2,), (3,)]


def test_the_state_of_cdc_is_kept_as_long_as_its_table(lakekey, ice):
    kept = {"history.expire.max-snapshot-age-ms": "9000000000", "lakekey.autoExpire": "false"}
    flags = ["--key=k", "--sequence-by=s", "--scd=2", "--input-format=jsonl"]
    flags += [f"--property={name}={value}" for name, value in kept.items()]
    lakekey("cdc", ice / "t", "-", *flags, input=json.dumps({"k": 1, "s": 1}))
    assert kept.items() <= ice.load("lakekey_state_t").properties.items()
