"""Writes to managed tables, whose commits the real catalog server ratifies."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote, urlparse

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from managed import (
    CSV,
    columns,
    forward,
    ids,
    killed,
    load,
    merge,
    names_a_table,
    ratifies,
    reports_publishing,
)
from unity_catalog import MANAGED

from bench.proxy import Loss, Reply

pytestmark = pytest.mark.xdist_group("s3")
FEW_ATTEMPTS = {"LAKEKEY_STORE_ATTEMPTS": "2"}


@pytest.fixture
def table(lakekey, on_disk):
    merge(lakekey, on_disk / "t", "id,v\n1,a\n2,b\n")
    return on_disk / "t"


def folder_of(schema, table="t"):
    return Path(unquote(urlparse(load(schema, table)["metadata"]["location"]).path))


def files_in(folder):
    return {p for p in folder.rglob("*") if p.is_file() and "_lakekey" not in p.parts}


def once(gateway, is_chosen, fate):
    """`fate` gives the reply to the first chosen request."""

    def meddle(request):
        if not is_chosen(request):
            return None
        gateway.meddle = lambda _: None
        return fate(request)

    gateway.meddle = meddle


def allow(gateway, *work):
    def change(reply):
        if reply and "latest-table-version" in reply:
            reply["allowed-maintenance-operations"] = list(work) or None

    gateway.edit("delta/v1", change)


def test_every_writing_command_commits(lakekey, schema, lent_on, tmp_path):
    remote, table = lent_on("s3", MANAGED), schema / "t"
    lakekey("cat", *CSV, "-o", table, input="id,v\n1,a\n1,b\n2,c\n")
    lakekey(
        "dedup", table, "--key", "id", "--ties", "last", "--in-place", "--quarantine", schema / "q"
    )
    lakekey("key", "add", table, "--key", "id")
    merge(lakekey, table, "id,v,n\n2,C,5\n3,d,6\n", "--evolve-schema")
    lakekey("table", "alter", table, "--rename", "v=w")
    assert columns(schema) == [("id", "long"), ("w", "string"), ("n", "long")]
    assert "lakekey.key" in str(load(schema)["metadata"]["properties"])
    lakekey("cat", *CSV, "-o", table, "--append", input="id\n4\n")
    lakekey("table", "compact", table)
    lakekey(
        "stream",
        table,
        "-o",
        schema / "copy",
        "--key",
        "id",
        "--ttl",
        "1h",
        "--checkpoint",
        "c",
        "--once",
    )
    assert ids(lakekey, schema / "copy") == [1, 2, 3, 4]
    lakekey("table", "restore", table, "--version", 1)
    lakekey("table", "vacuum", table, "--apply", "--retain-hours", 0, "--force")
    assert sorted(lakekey("cat", table).stdout.split()) == ["1,b", "2,c", "id,v"]
    assert ids(lakekey, schema / "q") == [1]

    known = load(schema)
    assert columns(schema) == [("id", "long"), ("v", "string")]
    assert "lakekey.key" not in str(known["metadata"]["properties"])
    assert not known.get("commits")
    log = known["metadata"]["location"].removeprefix(remote / "") + "/_delta_log"
    commits = [remote.read(f"{log}/{v:020}.json") for v in range(known["latest-table-version"] + 1)]
    times = [
        json.loads(text.splitlines()[0])["commitInfo"]["inCommitTimestamp"] for text in commits
    ]
    assert times == sorted(set(times))


def test_cdc_keeps_its_state_in_the_table(lakekey, schema, lent_on):
    lent_on("s3", MANAGED)
    cdc = ("cdc", schema / "t", *CSV, "--delete-when", "op = 'd'")
    lakekey(*cdc, "--key", "id", "--sequence-by", "seq", input="id,seq,op\n1,5,d\n2,1,u\n")
    assert lakekey.json(*cdc, input="id,seq,op\n1,4,u\n3,1,u\n")["stale"] == 1
    assert ids(lakekey, schema / "t") == [2, 3]


def test_a_pipeline_fills_an_empty_schema(lakekey, on_disk, gateway, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/1.csv").write_text("id,seq\n1,1\n1,2\n2,1\n")
    (tmp_path / "p.sql").write_text("""
        CREATE STREAMING TABLE raw AS SELECT * FROM STREAM read_files('in', format => 'csv');
        CREATE STREAMING TABLE latest;
        CREATE FLOW f AS AUTO CDC INTO latest FROM STREAM(raw) KEYS (id) SEQUENCE BY seq;
        CREATE MATERIALIZED VIEW total AS SELECT sum(seq) AS n FROM latest;
    """)
    run = ("run", "p.sql", "--lake", on_disk.url, "--event-log", on_disk / "events")
    lakekey(*run, "--dry-run")
    assert not gateway.asked("staging-tables")
    lakekey(*run)
    assert ids(lakekey, on_disk / "total") == [3]
    (tmp_path / "in/2.csv").write_text("id,seq\n2,7\n")
    lakekey(*run)
    assert ids(lakekey, on_disk / "total") == [9]
    assert ids(lakekey, on_disk / "raw") == [1, 1, 2, 2]


def test_private_datasets_are_hidden_tables_of_the_schema(lakekey, on_disk, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "p.sql").write_text("""
        CREATE PRIVATE STREAMING TABLE raw
          AS SELECT * FROM STREAM read_files('in', format => 'csv');
        CREATE MATERIALIZED VIEW total AS SELECT sum(id) AS n FROM raw;
    """)
    for key, total in ((1, 1), (2, 3)):
        (tmp_path / f"in/{key}.csv").write_text(f"id\n{key}\n")
        lakekey("run", "p.sql", "--lake", on_disk.url)
        assert ids(lakekey, on_disk / "total") == [total]
    assert ids(lakekey, on_disk / "lakekey_private_raw") == [1, 2]
    assert lakekey("sql", "SHOW TABLES", "--lake", on_disk.url).stdout.split()[1:] == ["total"]


def test_identities_are_not_shared_after_a_race_or_a_lost_reply(
    lakekey, on_disk, gateway, tmp_path
):
    (tmp_path / "p.sql").write_text("""
        CREATE TABLE t (sk BIGINT GENERATED ALWAYS AS IDENTITY, id INT PRIMARY KEY,
          twice INT GENERATED ALWAYS AS (id * 2), tier STRING DEFAULT 'basic')
        PARTITIONED BY (twice)
    """)
    lakekey("run", "p.sql", "--lake", on_disk.url)
    table = on_disk / "t"
    steps = [
        lambda: merge(lakekey, table, "id\n1\n") and None,
        lambda: None,
        lambda: Loss.WHOLE_REPLY,
    ]
    gateway.meddle = lambda r: steps.pop(0)() if ratifies(r) and steps else None
    merge(lakekey, table, "id\n2\n")
    assert not steps
    merge(lakekey, table, "id,tier\n1,gold\n3,new\n")
    assert sorted(lakekey("cat", table).stdout.split()[1:]) == [
        "1,1,2,gold",
        "2,2,4,basic",
        "3,3,6,new",
    ]
    assert (
        int(
            load(on_disk)["metadata"]["columns"]["fields"][0]["metadata"][
                "delta.identity.highWaterMark"
            ]
        )
        == 3
    )


def test_new_files_are_merged_once(lakekey, on_disk, tmp_path):
    (tmp_path / "in").mkdir()
    for key in (1, 2):
        (tmp_path / f"in/{key}.csv").write_text(f"id\n{key}\n")
        report = lakekey.json("merge", on_disk / "t", "in", "--key", "id", "--new-files-only")
        assert report["source_rows"] == 1


def test_the_catalog_takes_nested_types_and_long_properties(lakekey, on_disk, tmp_path):
    tags = pa.array([[("k", [1])]], pa.map_(pa.string(), pa.list_(pa.int32())))
    rows = pa.table({"id": [1], "a day": ["x"], "tags": tags, "s": [{"l": [1.5]}]})
    pq.write_table(rows, tmp_path / "in.parquet")
    settings = ("--partition-by", "a day", "--property", "note=" + "n" * 5000)
    lakekey("merge", on_disk / "t", "in.parquet", "--key", "id", *settings)
    assert dict(columns(on_disk))["tags"]["value-type"]["element-type"] == "integer"
    assert load(on_disk)["metadata"]["partition-columns"] == ["a day"]


def test_a_lost_race_is_redone(lakekey, table, gateway, on_disk):
    once(gateway, ratifies, lambda _: merge(lakekey, table, "id,v\n3,theirs\n") and None)
    report = merge(lakekey, table, "id,v\n3,ours\n")
    assert (report["version"], report["updated"], report["inserted"]) == (2, 1, 0)
    assert len(list((folder_of(on_disk) / "_delta_log/_staged_commits").iterdir())) == 2


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize("reply", [Loss.WHOLE_REPLY, Reply(409), Reply(500), Reply(200, b"<html>")])
def test_a_lost_reply_counts_once(lakekey, table, gateway, on_disk, reply, published):
    def land(request):
        forward(gateway, request)
        if published:
            merge(lakekey, table, "id,v\n4,d\n")
        return reply

    once(gateway, ratifies, land)
    assert lakekey.json("cat", *CSV, "-o", table, "--append", input="id\n3\n")["version"] == 1
    assert ids(lakekey, table) == [1, 2, 3, 4][: 3 + published]
    assert not load(on_disk).get("commits")


@pytest.mark.parametrize("lands", [False, True])
def test_a_commit_in_doubt_keeps_its_files(lakekey, table, gateway, lands):
    def go_down(_):
        gateway.meddle = lambda _: Reply(503)
        return Loss.WHOLE_REPLY if lands else Reply(503)

    once(gateway, ratifies, go_down)
    error = merge(lakekey, table, "id,v\n3,c\n", status=2, env=FEW_ATTEMPTS)["error"]
    assert error["kind"] == "in_doubt"
    gateway.meddle = lambda _: None
    assert ids(lakekey, table) == [1, 2, 3][: 2 + lands]


@pytest.mark.parametrize("status", [400, 403, 429])
def test_a_refused_commit_leaves_nothing(lakekey, table, gateway, on_disk, status):
    before = files_in(folder_of(on_disk))
    gateway.meddle = lambda r: Reply(status, b'{"message": "no"}') if ratifies(r) else None
    error = merge(lakekey, table, "id,v\n2,B\n", status=2, env=FEW_ATTEMPTS)["error"]
    assert (error["kind"], error["message"]) == (
        "io",
        f"cannot commit to {table}: no (HTTP {status})",
    )
    assert files_in(folder_of(on_disk)) == before


def test_a_backlog_of_killed_writers_is_published(lakekey, table, gateway, on_disk):
    for key in range(3, 13):
        assert killed(
            lakekey, [gateway], ratifies, True, "merge", table, *CSV, input=f"id\n{key}\n"
        )
    log = folder_of(on_disk) / "_delta_log"
    assert len(load(on_disk)["commits"]) == 10 and len(list(log.glob("*.*"))) == 1
    sent = []
    gateway.meddle = lambda request: sent.append(ratifies(request))
    assert merge(lakekey, table, "id\n13\n")["version"] == 11
    assert sum(sent) == 2, "the first gets a 429"
    assert len(list(log.glob("*0[01][0-9].json"))) == 12 and not load(on_disk).get("commits")
    assert ids(lakekey, table) == list(range(1, 14))


def test_what_is_not_published_is_neither_reported_nor_checkpointed(lakekey, on_disk, gateway):
    table = on_disk / "t"
    merge(lakekey, table, "id\n1\n", "--property", "delta.checkpointInterval=1")
    log, reports = folder_of(on_disk) / "_delta_log", []
    (log / f"{1:020}.json").write_text('{"commitInfo": {}}')
    gateway.meddle = lambda request: reports.append(reports_publishing(request))
    said = lakekey("merge", table, *CSV, input="id\n2\n").stderr
    assert "is not the commit that the catalog has ratified" in said
    assert not any(reports) and not list(log.glob("*checkpoint*"))
    (log / f"{1:020}.json").unlink()
    merge(lakekey, table, "id\n3\n")
    assert list(log.glob(f"{2:020}.checkpoint*")) and ids(lakekey, table) == [1, 2, 3]


@pytest.mark.parametrize("exists", [False, True])
def test_a_kill_at_any_write_loses_and_doubles_nothing(lakekey, schema, lent_on, gateway, exists):
    proxies = [gateway, lent_on("s3", MANAGED).proxy]
    for step in itertools.count():
        table, writes = schema / f"t{step}", itertools.count()
        if exists:
            merge(lakekey, table, "id,v\n1,a\n")

        def is_chosen(request, step=step, writes=writes):
            return request.method in ("PUT", "POST") and next(writes) == step

        command = ("merge", table, *CSV, "--key", "id", "--txn", "job:1")
        if not killed(lakekey, proxies, is_chosen, True, *command, input="id,v\n1,b\n2,c\n"):
            break
        assert lakekey.json(*command, input="id,v\n1,b\n2,c\n")["version"] == int(exists)
        assert sorted(lakekey("cat", table).stdout.split()) == ["1,b", "2,c", "id,v"]
    assert step >= 4


def test_a_killed_creation_leaves_no_row_twice_in_the_quarantine(lakekey, on_disk, gateway):
    command = ("merge", on_disk / "t", *CSV, "--key", "id", "--quarantine", on_disk / "q")

    def names_it(request):
        return names_a_table(request) and json.loads(request.body)["name"] == "t"

    assert killed(lakekey, [gateway], names_it, False, *command, input="id,v\n1,a\n,b\n")
    for csv in ("id,v\n1,a\n,b\n", "id,v\n2,c\n"):
        lakekey(*command, input=csv)
    assert len(lakekey("cat", on_disk / "q").stdout.splitlines()) == 2


def test_writers_race_to_create_and_fill_a_table(lakekey, on_disk, gateway):
    # The open-source server gives one name to several tables if their requests overlap.
    turn, earlier = threading.Lock(), []

    def take_turns(request):
        if names_a_table(request):
            with turn:
                while any(other.body for other in earlier):
                    time.sleep(0.01)
                earlier.append(request)

    gateway.meddle = take_turns

    def write(first):
        for key in range(first, 12, 4):
            merge(lakekey, on_disk / "t", f"id\n{key}\n99\n")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert ids(lakekey, on_disk / "t") == [*range(12), 99]


@pytest.mark.parametrize("step", ["/staging-tables", "/tables"])
def test_a_rival_creates_the_table_first(lakekey, on_disk, gateway, step):
    table = on_disk / "t"
    once(
        gateway,
        lambda r: r.path.endswith(step),
        lambda _: merge(lakekey, table, "id\n1\n") and None,
    )
    assert merge(lakekey, table, "id\n1\n2\n")["inserted"] == 1
    assert files_in(on_disk.folder / "managed") == files_in(folder_of(on_disk))
    assert ids(lakekey, table) == [1, 2]


def test_a_creation_whose_reply_is_lost_counts_once(lakekey, on_disk, gateway):
    once(gateway, names_a_table, lambda _: Loss.WHOLE_REPLY)
    assert lakekey.json("cat", *CSV, "-o", on_disk / "t", input="id\n1\n")["version"] == 0
    assert ids(lakekey, on_disk / "t") == [1]


def test_a_replaced_table_does_not_get_the_commit(lakekey, table, gateway, on_disk):
    def replace(_):
        on_disk.drop("t")
        merge(lakekey, table, "id,v\n7,x\n")

    once(gateway, ratifies, replace)
    assert merge(lakekey, table, "id,v\n1,z\n", status=2)["error"]["kind"] == "conflict"
    assert ids(lakekey, table) == [7]


def test_a_new_table_has_what_the_catalog_requires(lakekey, on_disk, gateway):
    def require(features=(), **properties):
        def change(staging):
            staging["required-protocol"]["writer-features"] += features
            staging["required-properties"] |= {f"delta.{k}": v for k, v in properties.items()}

        gateway.meddle = lambda _: None
        gateway.edit("staging-tables", change)

    table = on_disk / "t"
    require(["unheardOf"])
    assert "feature unheardOf" in merge(lakekey, table, "id\n1\n", status=2)["error"]["message"]
    assert not files_in(on_disk.folder / "managed")
    require(["rowTracking"], enableRowTracking="true", **{"columnMapping.mode": "name"})
    merge(lakekey, table, "id\n1\n")
    merge(lakekey, table, "id\n2\n")
    assert load(on_disk)["metadata"]["properties"]["delta.rowTracking.rowIdHighWaterMark"] == "1"
    assert ids(lakekey, table) == [1, 2]


@pytest.mark.parametrize("name", ["t", "new"])
def test_what_the_catalog_requires_cannot_be_turned_off(lakekey, table, on_disk, name):
    for key in ("delta.enableInCommitTimestamps", "delta.checkpoint.writeStatsAsJson"):
        error = merge(lakekey, on_disk / name, "id\n3\n", "--property", f"{key}=false", status=2)
        assert f"the catalog decides {key}" in error["error"]["message"]


def test_only_the_maintenance_that_the_catalog_allows_is_done(lakekey, on_disk, gateway):
    table, vacuum = on_disk / "t", ("--apply", "--retain-hours", 0, "--force")
    settings = ("autoOptimize.autoCompact=true", "logRetentionDuration=interval 0 days")
    merge(lakekey, table, "id\n0\n", *(f"--property=delta.{each}" for each in settings))
    allow(gateway)
    for key in range(1, 35):
        assert "warning" not in lakekey("merge", table, *CSV, input=f"id\n{key}\n").stderr
    before = files_in(folder_of(on_disk))
    assert sum(path.match("part-*") for path in before) == 35
    assert any(path.name == f"{0:020}.json" for path in before)
    for verb, *flags in (("compact",), ("compact", "--dry-run"), ("vacuum", *vacuum)):
        error = lakekey.json("table", verb, table, *flags, status=2)["error"]
        assert error["message"] == f"cannot {verb} {table}: its catalog does not allow that"
    allow(gateway, "DATA_REORGANIZATION")
    assert lakekey.json("table", "compact", table)["files_removed"] == 35
    lakekey("table", "vacuum", table, *vacuum, status=2)
    lakekey("table", "vacuum", table, *vacuum, "--own-files")
    assert files_in(folder_of(on_disk)) > before


def test_a_table_is_registered_and_its_columns_follow(lakekey, schema, gateway, tmp_path):
    table = schema / "t"
    merge(lakekey, "a 5% share", "id,v\n1,a\n")
    once(gateway, names_a_table, lambda _: Loss.WHOLE_REPLY)
    for is_new in (True, False):
        assert lakekey.json("table", "register", "a 5% share", table)["registered"] == is_new
    assert columns(schema) == [("id", "long"), ("v", "string")]
    merge(lakekey, table, "id,n\n2,5\n", "--evolve-schema")
    assert columns(schema)[2:] == [("n", "long")]
    merge(lakekey, "a 5% share", "id,m\n3,x\n", "--evolve-schema")
    gateway.meddle = lambda request: Reply(403) if b"set-columns" in request.body else None
    assert "the catalog has other columns" in lakekey("merge", table, *CSV, input="id\n4\n").stderr
    gateway.meddle = lambda _: None
    merge(lakekey, table, "id\n5\n")
    assert columns(schema)[3:] == [("m", "string")]
    gateway.requests.clear()
    merge(lakekey, table, "id\n6\n")
    assert not gateway.asked("delta/v1")

    merge(lakekey, "other", "id\n1\n")
    for *arguments, said in [
        ("other", table, "is the name of another table"),
        ("other", "t", "a name in Unity Catalog"),
        (table, schema / "u", "goes by its location"),
        ("missing", schema / "u", "no Delta table"),
    ]:
        assert said in lakekey("table", "register", *arguments, status=2).stderr
