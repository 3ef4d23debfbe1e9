"""Commits among rivals and lost replies, and state that outlasts other engines' maintenance."""

import json
import os
import time
from urllib.parse import urlsplit

import pyarrow as pa
import pytest
from iceberg_writing import (
    entries,
    files_of,
    named_files,
    own_rows,
    parquet,
    path_of,
    remove_unnamed_files,
    rows_of,
)
from pyiceberg.manifest import DataFileContent

from bench.proxy import Loss, Proxy, Reply
from tools import iceberg
from tools.iceberg_spark import SparkError

VACUUM = ("--apply", "--retain-hours", "0", "--force")


@pytest.fixture
def proxy(iceberg_catalog, monkeypatch):
    with Proxy(urlsplit(iceberg_catalog.uri).port) as server:
        monkeypatch.setenv(iceberg.URI_VARIABLE, f"http://127.0.0.1:{server.server_port}")
        yield server


def at_commits(proxy, *fates, table="t"):
    """Each of the next commits to the table meets a fate, or a function that gives one."""
    left = list(fates)

    def meddle(request):
        if request.method != "POST" or not request.path.endswith(f"/tables/{table}") or not left:
            return None
        fate = left.pop(0)
        return fate(request) if callable(fate) else fate

    proxy.meddle = meddle


def maintain(ice, spark):
    """Compacts every table, expires all but its last snapshot, and removes all other files."""
    for _, table in ice.catalog.list_tables(ice.name):
        call = f"CALL ice.system.{{}}(table => '{ice.name}.{table}', {{}})"
        spark.sql(call.format("rewrite_data_files", "options => map('rewrite-all', 'true')"))
    expire(ice)


def expire(ice):
    for name in ice.catalog.list_tables(ice.name):
        table = ice.catalog.load_table(name)
        heads = {ref.snapshot_id for ref in table.refs().values()}
        if old := [each.snapshot_id for each in table.snapshots() if each.snapshot_id not in heads]:
            table.maintenance.expire_snapshots().by_ids(old).commit()
    remove_unnamed_files(ice)


def stray_files(ice):
    folder = ice.location / "t"
    files = {path for part in ("data", "metadata") for path in (folder / part).rglob("[!.]*.*")}
    return files - named_files(ice.load("t"))


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("theirs", [[1, 7], [2, 8]], ids=["same keys", "same file"])
def test_a_merge_that_loses_a_race_matches_again(lakekey, ice, proxy, tmp_path, version, theirs):
    first = parquet(tmp_path, "a.parquet", id=[1, 2, 3], v=["a"] * 3)
    lakekey("merge", ice / "t", first, "--key", "id", "--property", f"format-version={version}")

    def rival(_):
        lakekey("merge", ice / "t", parquet(tmp_path, "b.parquet", id=theirs, v=["theirs"] * 2))

    at_commits(proxy, rival)
    lakekey("merge", ice / "t", parquet(tmp_path, "c.parquet", id=[1, 7], v=["ours"] * 2))
    rows = {2: "a", 3: "a"} | dict.fromkeys(theirs, "theirs") | {1: "ours", 7: "ours"}
    assert rows_of(ice.read("t")) == sorted(rows.items())
    assert len(files_of(ice.load("t"), DataFileContent.POSITION_DELETES)) == 1
    assert stray_files(ice) == set()


def test_a_rival_may_create_the_table_or_change_it_without_rows(lakekey, ice, proxy, tmp_path):
    def create(_):
        ice.create("t", pa.table({"id": [1], "v": ["theirs"]}))

    def rename(_):
        ice.load("t").update_schema().rename_column("v", "w").commit()

    def branch(_):
        ice.load("t").append(pa.table({"id": [9], "v": ["aside"]}), branch="other")

    batch = parquet(tmp_path, "a.parquet", id=[1, 2], v=["ours"] * 2)
    at_commits(proxy, create, branch)
    lakekey("merge", ice / "t", batch, "--key", "id")
    assert rows_of(ice.read("t")) == [(1, "ours"), (2, "ours")]
    at_commits(proxy, rename)
    lakekey(
        "merge",
        ice / "t",
        parquet(tmp_path, "b.parquet", id=[3], v=["late"]),
        "--key",
        "id",
        status=2,
    )
    assert stray_files(ice) == set()


@pytest.mark.parametrize("fate", ["lost", "unavailable", "landed and refused", "landed and failed"])
def test_a_commit_without_its_reply_lands_once(lakekey, ice, proxy, tmp_path, fate):
    def landed(status):
        def send(request):
            session = ice.catalog._session
            session.post(ice.catalog.uri + request.path, data=request.body).raise_for_status()
            return Reply(status)

        return send

    fates = {
        "lost": Loss.HALF_THE_BODY,
        "unavailable": Reply(503),
        "landed and refused": landed(409),
        "landed and failed": landed(500),
    }
    for count in (1, 2):
        at_commits(proxy, fates[fate])
        lakekey("cat", parquet(tmp_path, "a.parquet", id=[1]), "-o", ice / "t", "--append")
        assert rows_of(ice.read("t")) == [(1,)] * count


def test_a_commit_in_doubt_keeps_its_files(lakekey, ice, proxy, tmp_path):
    ice.create("t", pa.table({"id": [1]}))
    held = []

    def hold(request):
        held.append((request.path, request.body))
        return Reply(504)

    at_commits(proxy, *[hold] * 10)
    result = lakekey(
        "cat", parquet(tmp_path, "a.parquet", id=[2]), "-o", ice / "t", "--append", status=2
    )
    path, body = held[0]
    ice.catalog._session.post(ice.catalog.uri + path, data=body).raise_for_status()
    assert rows_of(ice.read("t")) == [(1,), (2,)]
    assert "in doubt" in result.stderr
    assert str(ice.load("t").current_snapshot().snapshot_id) in result.stderr


def test_a_catalog_that_cannot_stage_creates_the_table_first(lakekey, ice, proxy, tmp_path):
    proxy.meddle = lambda request: Reply(400) if b'"stage-create":true' in request.body else None
    (tmp_path / "e.csv").write_text("id,v,seq\n1,a,1\n1,b,2\n")
    lakekey(
        "cdc",
        ice / "t",
        "e.csv",
        "--key",
        "id",
        "--sequence-by",
        "seq",
        "--scd",
        "2",
        "--partition-by",
        "bucket(2, id)",
    )
    assert [row[1] for row in rows_of(ice.read("t"))] == ["a", "b"]


def test_manifests_are_merged(lakekey, ice, tmp_path):
    lakekey(
        "merge", ice / "t", parquet(tmp_path, "a.parquet", id=range(50), v=[0] * 50), "--key", "id"
    )
    for i in range(1, 25):
        lakekey("merge", ice / "t", parquet(tmp_path, "a.parquet", id=[i], v=[i]))
    table = ice.load("t")
    assert len(table.current_snapshot().manifests(table.io)) <= 9
    assert dict(rows_of(ice.read("t"))) == {i: i if i < 25 else 0 for i in range(50)}


def test_a_new_table_joins_its_small_files(lakekey, ice, tmp_path):
    for i in range(40):
        lakekey("merge", ice / "t", parquet(tmp_path, "a.parquet", id=[i]), "--key", "id")
    assert len(files_of(ice.load("t"))) < 20
    assert sorted(ice.read("t")["id"].to_pylist()) == list(range(40))


@pytest.mark.parametrize(("version", "key"), [(2, "id"), (3, "id"), (2, "score")])
def test_compact_replaces_equality_deletes(lakekey, ice, ice_spark, version, key):
    def rows(ids, text):
        return pa.table({"id": ids, "score": pa.array(ids, pa.float64()), "v": [text] * len(ids)})

    name = ice.in_spark("t")
    first = ice.create("t", rows([1, 2, 3, None], "a"))
    lakekey("key", "add", ice / "t", "--key", "id", "--allow-null")
    ice_spark.sql(f"ALTER TABLE {name} SET TBLPROPERTIES ('format-version' = '{version}')")
    for ids, text in [([1, 4], "b"), ([1, None, 5], "c")]:
        ice_spark.upsert_as_flink(name, rows(ids, text).select([key]), rows(ids, text))
    expected = rows_of(ice_spark.arrow(f"SELECT * FROM {name}"))
    assert lakekey.json("table", "compact", ice / "t")["equality_delete_files"] == 2
    table = ice.load("t")
    assert files_of(table, DataFileContent.EQUALITY_DELETES) == []
    assert entries(first)[0].file_path in [file.file_path for file in files_of(table)]
    assert table.current_snapshot().summary.operation.value == "delete"
    assert rows_of(ice.read("t")) == expected
    assert rows_of(ice_spark.arrow(f"SELECT * FROM {name}")) == expected
    assert len(expected) == 6


def test_a_rival_compaction_notices_replaced_equality_deletes(lakekey, ice, ice_spark, proxy):
    first = ice.create("t", pa.table({"id": [1, 2, 3]})).current_snapshot().snapshot_id
    ice_spark.upsert_as_flink(ice.in_spark("t"), pa.table({"id": [1]}))
    deleted = ice.load("t").current_snapshot().snapshot_id
    ice.load("t").manage_snapshots().rollback_to_snapshot(first).commit()

    def delete_and_replace(_):
        ice.load("t").manage_snapshots().set_current_snapshot(deleted).commit()
        lakekey("table", "compact", ice / "t")

    at_commits(proxy, delete_and_replace)
    ice_spark.add_catalog("rival", os.environ[iceberg.URI_VARIABLE])
    with pytest.raises(SparkError, match="Cannot commit rewrite"):
        ice_spark.sql(
            f"CALL rival.system.rewrite_data_files(table => '{ice.name}.t', "
            "options => map('rewrite-all', 'true'))"
        )
    assert rows_of(ice.read("t")) == [(2,), (3,)]
    replaced = ice.load("t").current_snapshot().snapshot_id
    changes = lakekey("cat", ice / "t", "--changes-since", replaced, "--format", "jsonl")
    assert changes.stdout == ""


def test_a_short_retention_spares_the_files_of_a_running_job(lakekey, ice, tmp_path):
    properties = {"history.expire.max-snapshot-age-ms": "1"}
    (replaced,) = entries(ice.create("t", pa.table({"id": [1]}), properties=properties))
    lakekey("cat", parquet(tmp_path, "a.parquet", id=[2]), "-o", ice / "t", "--overwrite")
    for name, days in {"running": 1, "abandoned": 4}.items():
        path = ice.location / f"t/data/{name}.parquet"
        path.touch()
        os.utime(path, (time.time() - days * 86_400,) * 2)
    lakekey("table", "vacuum", ice / "t", "--apply")
    assert not path_of(replaced.file_path).exists()
    assert stray_files(ice) == {ice.location / "t/data/running.parquet"}


def test_a_created_table_compacts_itself(lakekey, ice, tmp_path):
    for number in range(35):
        events(tmp_path, f"{number}.csv", f"{number},a,{number},u")
        cdc(lakekey, ice, "--scd", "2")
    assert len(files_of(ice.load("t"))) < 10
    assert sorted(ice.read("t")["id"].to_pylist()) == list(range(35))
    events(tmp_path, "late.csv", "7,late,6,u")
    cdc(lakekey, ice, "--scd", "2")
    assert [row for row in rows_of(ice.read("t")) if row[0] == 7] == [
        (7, "a", 7, None),
        (7, "late", 6, 7),
    ]


def test_vacuum_spares_what_branches_and_tags_need(lakekey, ice, tmp_path):
    table = ice.create("t", pa.table({"id": [1]}))
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "first").commit()
    table.append(pa.table({"id": [2]}), branch="other")
    for value in (3, 4):
        lakekey("cat", parquet(tmp_path, "a.parquet", id=[value]), "-o", ice / "t", "--overwrite")
    (ice.location / "t/data/orphan.parquet").write_text("")
    assert lakekey.json("table", "vacuum", ice / "t", "--apply")["files"] == []
    planned = lakekey.json("table", "vacuum", ice / "t", "--retain-hours", "0")["files"]
    assert len(ice.load("t").snapshots()) == 4
    assert lakekey.json("table", "vacuum", ice / "t", *VACUUM)["files"] == planned
    assert stray_files(ice) == set()
    table = ice.load("t")
    assert len(table.snapshots()) == 3
    for ref, last in {"main": 4, "first": 1, "other": 2}.items():
        assert rows_of(ice.read("t", snapshot_id=table.refs()[ref].snapshot_id))[-1] == (last,)


def test_vacuum_spares_a_table_in_the_same_folder(lakekey, ice, tmp_path):
    ice.create("t", pa.table({"id": [1]}))
    ice.catalog.rename_table(f"{ice.name}.t", f"{ice.name}.old")
    (replaced,) = entries(
        ice.create("t", pa.table({"id": [2]}), location=ice.load("old").location())
    )
    lakekey("cat", parquet(tmp_path, "a.parquet", id=[3]), "-o", ice / "t", "--overwrite")
    assert "another table" in lakekey("table", "vacuum", ice / "t", *VACUUM).stderr
    assert (rows_of(ice.read("old")), rows_of(ice.read("t"))) == ([(1,)], [(3,)])
    assert not path_of(replaced.file_path).exists()
    lakekey("table", "alter", ice / "t", "--property", "gc.enabled=false")
    assert "gc.enabled" in lakekey("table", "vacuum", ice / "t", *VACUUM, status=2).stderr


def test_a_restore_can_be_undone_and_expired(lakekey, ice, tmp_path):
    first = lakekey.json("cat", parquet(tmp_path, "a.parquet", id=[1, 1]), "-o", ice / "t")[
        "version"
    ]
    lakekey("dedup", ice / "t", "--key", "id", "--in-place", "--deletion-vectors", "off")
    keyed = lakekey.json("key", "add", ice / "t", "--key", "id")["version"]
    for version, rows in [(first, 2), (keyed, 1), (first, 2)]:
        lakekey("table", "restore", ice / "t", "--version", version)
        assert len(ice.read("t")) == rows
        assert ("lakekey.key" in ice.load("t").properties) == (version == keyed)
    assert ice.load("t").current_snapshot().parent_snapshot_id == first
    lakekey("table", "vacuum", ice / "t", *VACUUM)
    assert rows_of(ice.read("t")) == [(1,), (1,)]


def events(tmp_path, name, *lines):
    (tmp_path / "events").mkdir(exist_ok=True)
    (tmp_path / "events" / name).write_text("\n".join(["id,v,seq,op", *lines, ""]))


def cdc(lakekey, ice, *more, **options):
    rule = (
        "--key",
        "id",
        "--sequence-by",
        "seq",
        "--delete-when",
        "op = 'd'",
        "--except",
        "op,seq",
    )
    return lakekey.json("cdc", ice / "t", "events", *rule, *more, **options)


def test_cdc_remembers_through_maintenance(lakekey, ice, ice_spark, tmp_path):
    events(tmp_path, "1.csv", "1,a,5,u", "2,a,5,u")
    cdc(lakekey, ice)
    events(tmp_path, "2.csv", "2,,9,d", "3,a,5,u")
    cdc(lakekey, ice)
    maintain(ice, ice_spark)
    assert not cdc(lakekey, ice)["committed"]
    events(tmp_path, "3.csv", "1,late,4,u", "2,late,8,u", "3,new,6,u")
    cdc(lakekey, ice)
    assert rows_of(ice.read("t")) == [(1, "a"), (3, "new")]
    lakekey("check", ice / "t")


@pytest.mark.parametrize("expires", [False, True])
def test_cdc_applies_again_what_a_rollback_took(lakekey, ice, tmp_path, expires):
    events(tmp_path, "1.csv", "1,a,1,u")
    first = cdc(lakekey, ice, "--scd", "2")["version"]
    events(tmp_path, "2.csv", "1,b,2,u")
    second = cdc(lakekey, ice, "--scd", "2")["version"]
    ice.load("t").manage_snapshots().rollback_to_snapshot(first).commit()
    if expires:
        ice.load("t").maintenance.expire_snapshots().by_id(second).commit()
    cdc(lakekey, ice, "--scd", "2")
    assert rows_of(ice.read("t")) == [(1, "a", 1, 2), (1, "b", 2, None)]


def test_the_state_before_a_failed_run_outlasts_expiry(lakekey, ice, proxy, tmp_path):
    events(tmp_path, "1.csv", "1,a,1,u")
    cdc(lakekey, ice)
    events(tmp_path, "2.csv", "1,b,2,u")
    at_commits(proxy, Reply(403))
    cdc(lakekey, ice, status=2)
    expire(ice)
    cdc(lakekey, ice)
    assert rows_of(ice.read("t")) == [(1, "b")]


def test_a_purge_and_a_vacuum_leave_no_copy(lakekey, ice, tmp_path):
    for number in range(3):
        events(tmp_path, f"{number}.csv", f"1,zq{number},{number},u", f"2,kept,{number},u")
        cdc(lakekey, ice, "--scd", "2")
    lakekey("cdc", ice / "t", "--purge", "id = 1")
    lakekey("table", "compact", ice / "t")
    lakekey("table", "vacuum", ice / "t", *VACUUM)
    assert [path for path in ice.location.rglob("*.parquet") if b"zq" in path.read_bytes()] == []
    events(tmp_path, "9.csv", "2,new,9,u")
    cdc(lakekey, ice, "--scd", "2")
    assert [row[1] for row in rows_of(ice.read("t"))] == ["kept", "new"]


def test_a_lost_state_is_rebuilt_from_the_rows(lakekey, ice, tmp_path):
    events(tmp_path, "1.csv", "1,a,1,u")
    first = cdc(lakekey, ice)["version"]
    events(tmp_path, "2.csv", "1,b,2,u")
    cdc(lakekey, ice)
    events(tmp_path, "3.csv", "2,c,3,u")
    cdc(lakekey, ice)
    ice.load("t").manage_snapshots().rollback_to_snapshot(first).commit()
    expire(ice)
    assert "hidden state" in json.dumps(cdc(lakekey, ice, status=2))
    cdc(lakekey, ice, "--adopt")
    assert rows_of(ice.read("t")) == [(1, "b"), (2, "c")]


def test_a_merge_takes_each_file_and_step_once(lakekey, ice, ice_spark, tmp_path):
    command = ("merge", ice / "t", "drops", "--key", "id", "--new-files-only")
    parquet(tmp_path, "drops/1.parquet", id=[1], v=["file"])
    lakekey(*command)
    step = (
        "merge",
        ice / "t",
        parquet(tmp_path, "a.parquet", id=[1], v=["step"]),
        "--txn",
        "job:1",
    )
    lakekey(*step)
    ice_spark.sql(f"UPDATE {ice.in_spark('t')} SET v = 'spark'")
    maintain(ice, ice_spark)
    parquet(tmp_path, "drops/2.parquet", id=[2], v=["file"])
    lakekey(*command)
    lakekey(*step)
    assert rows_of(ice.read("t")) == [(1, "spark"), (2, "file")]


def test_a_stream_and_a_quarantine(lakekey, ice, tmp_path):
    command = ("stream", "events", "-o", ice / "t", "--key", "id", "--ttl", "forever")
    for name, lines in [("1.csv", ["1,a,1,u", "1,b,2,u"]), ("2.csv", ["1,c,3,u", "2,a,4,u"])]:
        events(tmp_path, name, *lines)
        lakekey(*command, "--checkpoint", "state", "--once")
        expire(ice)
    assert rows_of(ice.read("t")) == [(1, "a", 1, "u"), (2, "a", 4, "u")]
    lakekey(
        "dedup", ice / "t", "--key", "v", "--latest", "seq", "--in-place", "--quarantine", ice / "q"
    )
    assert own_rows(lakekey, ice / "t") == [(2, "a", 4, "u")]
    assert [row[:4] for row in rows_of(ice.read("q"))] == [(1, "a", 1, "u")]
    assert not [name for name in ice.load("q").properties if "pending" in name]


def test_a_pipeline_runs_in_a_namespace(lakekey, ice, tmp_path):
    (tmp_path / "p.sql").write_text("""
        CREATE OR REFRESH STREAMING TABLE raw PARTITIONED BY (op)
          AS SELECT * FROM STREAM read_files('events', format => 'csv');
        CREATE OR REFRESH STREAMING TABLE latest;
        CREATE FLOW f AS AUTO CDC INTO latest FROM STREAM(raw) KEYS (id) SEQUENCE BY seq
          COLUMNS * EXCEPT (op);
        CREATE OR REFRESH MATERIALIZED VIEW total AS SELECT count(*) AS n FROM latest;""")
    for name, lines in [("1.csv", ["1,a,2,u"]), ("2.csv", ["1,late,1,u", "2,b,1,u"])]:
        events(tmp_path, name, *lines)
        lakekey("run", "p.sql", "--lake", ice.url)
        remove_unnamed_files(ice)
    for more in [(), ("--full-refresh",)]:
        lakekey("run", "p.sql", "--lake", ice.url, *more)
        assert [row[:2] for row in rows_of(ice.read("latest"))] == [(1, "a"), (2, "b")]
        assert (len(ice.read("raw")), rows_of(ice.read("total"))) == (3, [(2,)])


def test_a_table_may_begin_with_bad_records_only(lakekey, ice, tmp_path):
    (tmp_path / "bad").mkdir()
    command = ("cdc", ice / "t", "bad", "--key", "id", "--sequence-by", "seq")
    for name, line in [("1.jsonl", '{"id":1,"seq":'), ("2.jsonl", '{"id":1,"seq":2}')]:
        (tmp_path / "bad" / name).write_text(line + "\n")
        lakekey(*command, "--quarantine", ice / "q")
    assert (rows_of(ice.read("t")), len(ice.read("q"))) == ([(1, 2)], 1)


def test_only_the_main_branch_in_a_catalog_is_written(lakekey, ice):
    table = ice.create("t", pa.table({"id": [1, 1]}))
    table.manage_snapshots().create_branch(table.current_snapshot().snapshot_id, "dev").commit()
    for name, cause in [(ice / "t@dev", "main branch"), (table.metadata_location, "only read")]:
        assert cause in lakekey("table", "alter", name, "--add", "v=text", status=2).stderr
    assert "only read" in lakekey("table", "vacuum", name, *VACUUM, status=2).stderr
