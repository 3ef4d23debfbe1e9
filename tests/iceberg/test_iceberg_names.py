"""iceberg:// names, metadata files, and namespaces as lakes."""

import gzip
import json
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pyarrow as pa
import pytest
from delta_tables import files
from iceberg_front import as_json, configure, error_of, failure

import lakekey as package
from bench.proxy import BUSY, Loss, Reply
from tools.iceberg import Namespace

pytestmark = pytest.mark.xdist_group("iceberg")

ROWS = pa.table({"k": [1, 2, 2], "v": ["a", "b", "c"]})
CSV = "k,v\n1,a\n2,b\n2,c\n"
FROM_STDIN = ("-", "--input-format", "csv")


def listed(lakekey, lake):
    shown = lakekey("sql", "SHOW TABLES", "--lake", lake).stdout.splitlines()[1:]
    return [line.split(",")[0] for line in shown]


def test_a_missing_table_or_namespace_is_named(lakekey, ice):
    ice.create("orders", ROWS)
    assert f"did you mean {ice / 'orders'}?" in error_of(lakekey, "cat", ice / "order")
    assert "no table" in error_of(lakekey, "table", "history", ice / "nothing")
    assert "no namespace nowhere" in error_of(lakekey, "cat", "iceberg://ice.nowhere.t")
    create = ("cat", ice / "orders", "-o", "iceberg://ice.nowhere.t")
    assert "no namespace nowhere" in error_of(lakekey, *create)
    assert "--lake" in error_of(lakekey, "cat", ice.url)
    assert "not a schema" in error_of(lakekey, "sql", "SELECT 1", "--lake", ice / "orders")
    assert "did you mean ice?" in error_of(lakekey, "cat", "iceberg://icee.a.t")
    assert "PYICEBERG_CATALOG__MY_OWN__URI" in error_of(lakekey, "cat", "iceberg://my-own.a.t")


@pytest.mark.parametrize(
    "rest", ["", "ice", "ice..t", "me:hunter2@host.a.b", "ice.a@b", "ice.a.t@"]
)
def test_a_malformed_name_is_not_repeated(lakekey, rest):
    message = error_of(lakekey, "cat", f"iceberg://{rest}")
    assert "CATALOG.NAMESPACE.TABLE" in message
    assert "hunter2" not in message


def test_a_table_may_be_called_as_a_file_is(lakekey, ice):
    lakekey("cat", *FROM_STDIN, "-o", ice / "csv", input=CSV)
    assert ice.read("csv").to_pylist() == ROWS.to_pylist()
    assert lakekey("cat", ice / "csv").stdout == CSV


def test_a_branch_or_a_tag_is_read_and_not_written(lakekey, ice):
    table = ice.create("t", ROWS)
    first = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_tag(first, "v1.0").create_branch(first, "fix/a").commit()
    table.append(ROWS)
    for ref in ("v1.0", "fix%2Fa"):
        assert lakekey("cat", ice / f"t@{ref}").stdout == CSV
        assert "main" in error_of(lakekey, "dedup", ice / f"t@{ref}", "--key=k", "--in-place")
    assert "later" in error_of(lakekey, "cat", ice / "t@later")
    query = 'SELECT (SELECT count(*) FROM t) - count(*) AS added FROM "t@v1.0"'
    assert lakekey("sql", query, "--lake", ice.url).stdout == "added\n3\n"
    assert ice.read("t").num_rows == 6


def test_a_metadata_file_is_a_table_that_cannot_be_written(lakekey, ice):
    table = ice.create("t", ROWS)
    path = Path(table.metadata_location.removeprefix("file://"))
    table.append(ROWS)
    (lakekey.folder / "kept.metadata.json.gz").write_bytes(gzip.compress(path.read_bytes()))
    before = {*lakekey.folder.rglob("*")}
    for name in (path, "kept.metadata.json.gz"):
        assert lakekey("cat", name).stdout == CSV
        assert lakekey.json("check", name, "--key=k", status=1)["rows"] == 3
        for command in (
            ("dedup", name, "--key=k", "--latest=v", "--in-place"),
            ("merge", name, name, "--key=k", "--latest=v"),
            ("table", "compact", name),
        ):
            assert "iceberg://" in error_of(lakekey, *command)
    error_of(lakekey, "cat", ice / "t", "-o", path, "--overwrite")
    assert {*lakekey.folder.rglob("*")} == before


def test_other_json_of_that_name_is_still_rows(lakekey):
    for name in ("metadata.json", "1.metadata.json"):
        (lakekey.folder / name).write_text('{"k": 1}\n')
        assert lakekey("cat", name).stdout == "k\n1\n"


def test_a_tables_folder_says_how_to_name_it(lakekey, ice):
    latest = ice.create("t", ROWS, ROWS).metadata_location.rpartition("/")[2]
    before = files(lakekey.folder)
    for path in ("warehouse/t", "warehouse/t/data", "warehouse/t/data/*.parquet", "warehouse"):
        message = error_of(lakekey, "cat", path)
        assert "iceberg://CATALOG.NAMESPACE.TABLE" in message
        assert f"lakekey cat warehouse/t/metadata/{latest}" in message
    assert "iceberg://" in error_of(lakekey, "merge", "warehouse/t", ice / "t", "--key=k")
    assert "iceberg://" in error_of(lakekey, "table", "describe", "warehouse/t")
    error_of(lakekey, "cat", ice / "t/data")
    error_of(lakekey, "cat", ice / "t", "-o", ice / "t/below")
    assert files(lakekey.folder) == before


def test_a_nested_namespace_is_a_lake(lakekey, ice):
    inner = Namespace(ice.catalog, lakekey.folder / "inner", f"{ice.name}.eu")
    ice.create("outer", ROWS)
    lakekey("dedup", ice / "outer", "--key=k", "--latest=v", "-o", inner / "t")
    assert inner.read("t").num_rows == 2
    assert listed(lakekey, inner.url) == ["t"]
    query = f'SELECT count(*) AS n FROM "{inner.name}".t SEMI JOIN {ice.name}."outer" USING (v)'
    assert lakekey("sql", query, "--lake", ice.url).stdout == "n\n2\n"
    for lake in (inner.url, inner / "t"):
        assert [table["name"] for table in lakekey.json("audit", lake)["tables"]] == ["t"]
    assert "--lake" in error_of(lakekey, "cat", inner.url)


def test_a_pipeline_keeps_its_tables_in_a_namespace(lakekey, ice):
    (lakekey.folder / "in").mkdir()
    (lakekey.folder / "in/1.csv").write_text("k,s,v\n1,1,a\n2,1,b\n")
    (lakekey.folder / "p.sql").write_text("""
        CREATE OR REFRESH STREAMING TABLE raw AS SELECT * FROM STREAM read_files('in');
        CREATE OR REFRESH STREAMING TABLE latest;
        CREATE FLOW f AS AUTO CDC INTO latest FROM STREAM(raw) KEYS (k)
          APPLY AS DELETE WHEN v = 'gone' SEQUENCE BY s;
        CREATE PRIVATE MATERIALIZED VIEW hidden AS SELECT k FROM latest;
        CREATE MATERIALIZED VIEW total USING ICEBERG AS SELECT count(*) AS n FROM hidden;""")
    assert "USING" in error_of(lakekey, "run", "p.sql", "--lake", "folder")
    lakekey("run", "p.sql", "--lake", ice.url)
    (lakekey.folder / "in/2.csv").write_text("k,s,v\n1,3,gone\n2,2,c\n")
    lakekey("run", "p.sql", "--lake", ice.url)
    (lakekey.folder / "in/3.csv").write_text("k,s,v\n1,2,late\n")
    lakekey("run", "p.sql", "--lake", ice.url)
    assert ice.read("raw").num_rows == 5
    assert ice.read("latest")["v"].to_pylist() == ["c"]
    assert ice.read("total").to_pylist() == [{"n": 1}]
    assert listed(lakekey, ice.url) == ["lakekey_event_log", "latest", "raw", "total"]


def test_python_takes_names_and_follows_a_changed_configuration(ice, front):
    ice.create("t", ROWS)
    table = package.Table(ice / "t")
    assert table.check(key="k").rows == 3
    ice.catalog.drop_table(f"{ice.name}.t")
    shutil.rmtree(ice.location)
    package.merge(ice / "t", ROWS, key="k", latest="v")
    assert table.check().rows == 2
    configure(token="second-user")
    front.requests.clear()
    assert pa.table(package.sql("SELECT max(v) AS v FROM t", lake=ice.url))["v"][0].as_py() == "c"
    assert {each.headers["authorization"] for each in front.requests} == {"Bearer second-user"}


def test_lists_are_followed_through_their_pages(lakekey, ice, front):
    for name in "abc":
        ice.create(name, schema=ROWS.schema)
    configure(rest_page_size=2)
    assert listed(lakekey, ice.url) == ["a", "b", "c"]
    queries = [parse_qs(urlsplit(each.path).query) for each in front.asked("/tables?")]
    assert {"pageSize": ["2"], "pageToken": ["2"]} in queries
    front.on("/tables?", lambda _: as_json({"identifiers": [], "next-page-token": "again"}))
    assert "malformed" in error_of(lakekey, "sql", "SHOW TABLES", "--lake", ice.url)


def test_the_servers_prefix_and_the_default_separator_are_used(lakekey, ice, front):
    inner = Namespace(ice.catalog, lakekey.folder / "inner", f"{ice.name}.eu")
    prefix = "catalogs/a%3Ab"
    front.on("/v1/namespaces", lambda _: failure(400, "no prefix"))

    def without_prefix(request):
        request.path = request.path.replace(f"/{prefix}", "").replace("%1F", "%2E")
        status, body = front.relay(request)
        return as_json(body, status)

    front.on(f"/v1/{prefix}/namespaces/{ice.name}%1Feu", without_prefix)
    config = {"defaults": {"prefix": "ignored"}, "overrides": {"prefix": prefix}}
    front.on("GET /v1/config?warehouse=s3%3A%2F%2Fb%2Fw", lambda _: as_json(config))
    configure(warehouse="s3://b/w", prefix="overridden")
    lakekey("cat", *FROM_STDIN, "-o", inner / "t", input=CSV)
    assert lakekey("cat", inner / "t").stdout == CSV
    assert not front.asked("HEAD"), "a server that lists no endpoints may not know it"


def test_a_catalog_that_neither_stages_nor_chooses_a_location(lakekey, ice, front):
    def as_glue(request):
        body = json.loads(request.body)
        if body.get("stage-create"):
            return failure(400, "Stage create is not supported")
        return (
            failure(400, "Location cannot be null")
            if "name" in body and "location" not in body
            else None
        )

    front.on("POST", as_glue)
    lakekey("merge", ice / "t", *FROM_STDIN, "--key=k", "--latest=v", input=CSV)
    assert ice.read("t")["v"].to_pylist() == ["a", "c"]
    assert ice.load("t").location() == f"file://{ice.location}/t"


@pytest.mark.parametrize("fate", [BUSY, Reply(429), Reply(504), *Loss], ids=str)
@pytest.mark.parametrize("exists", [True, False])
def test_a_commit_whose_request_or_reply_is_lost_lands_once(lakekey, ice, front, fate, exists):
    if exists:
        ice.create("t", schema=ROWS.schema)
    fates = [fate]
    front.on(f"POST /v1/namespaces/{ice.name}/tables/t", lambda _: fates.pop() if fates else None)
    lakekey("cat", *FROM_STDIN, "-o", ice / "t", "--append", input=CSV)
    assert not fates
    assert ice.read("t").to_pylist() == ROWS.to_pylist()


@pytest.mark.parametrize(
    "body", [b"", b"<html>", b"[]", b"{}", b'{"metadata": 5}', b'{"metadata": {"location": "/a"']
)
def test_a_malformed_reply_is_an_error(lakekey, ice, front, body):
    ice.create("t", schema=ROWS.schema)
    front.on(f"GET /v1/namespaces/{ice.name}/tables/t", lambda _: Reply(200, body))
    assert "malformed" in error_of(lakekey, "cat", ice / "t")
