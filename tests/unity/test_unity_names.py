"""Commands on tables that go by their names in the real catalog server."""

import json
import os
import shlex
import shutil

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from assistant import connect
from delta_tables import append, refused, rows, version
from unity_catalog import Schema

from bench.proxy import Loss, Reply
from tools.serving import serving

pytestmark = pytest.mark.xdist_group("s3")
TOTAL = "SELECT sum(amount) FROM sales JOIN country USING (country_id)"


@pytest.fixture
def shop(schema, tmp_path):
    append(tmp_path / "sales", sale_id=[1, 2], country_id=[49, 49], amount=[4000, 6000])
    append(tmp_path / "country", country_id=[33, 49, 49], name=["France", "Germany", "Germany"])
    schema.register("sales")
    schema.register("country")
    return schema


def test_an_external_table_is_read_and_written(lakekey, shop, tmp_path):
    table, folder = shop / "country", tmp_path / "country"
    assert lakekey.json("check", table, "--key", "country_id", status=1)["surplus_rows"] == 1
    removed = shop.register("removed")
    lakekey("dedup", table, "--key", "country_id", "--in-place", "--quarantine", removed)
    assert rows(tmp_path / "removed", "country_id") == [(49,)]
    lakekey("key", "add", table, "--key", "country_id")
    lakekey("merge", table, "-", "--input-format", "csv", input="country_id,name\n33,Gaul\n1,US\n")
    assert rows(folder) == [(1, "US"), (33, "Gaul"), (49, "Germany")]
    # The name and the path share one proof.
    assert lakekey.json("check", table)["holds"]
    assert lakekey.json("check", "country")["rows_scanned"] == 0
    assert lakekey.json("profile", table)["rows"] == 3
    assert "MERGE" in lakekey("table", "history", table).stdout
    lakekey("table", "compact", table)
    lakekey("table", "restore", table, "--version", 2)
    lakekey("table", "vacuum", table, "--apply", "--retain-hours", 0, "--force")
    assert rows(folder) == [(33, "France"), (49, "Germany")]
    assert len(list(folder.glob("*.parquet"))) == 1


def test_cdc_and_stream_keep_their_state(lakekey, schema, tmp_path):
    table, copy = schema.register("t"), schema.register("copy")
    cdc = ("cdc", table, "-", "--input-format", "csv", "--delete-when", "op = 'd'")
    lakekey(*cdc, "--key", "id", "--sequence-by", "seq", input="id,seq,op\n1,5,d\n2,1,u\n")
    assert lakekey.json(*cdc, input="id,seq,op\n1,4,u\n")["stale"] == 1
    assert rows(tmp_path / "t", "id") == [(2,)]

    append(tmp_path / "events", id=[1, 1, 2])
    stream = ("stream", schema.register("events"), "-o", copy, "--key", "id", "--ttl", "1h")
    lakekey(*stream, "--checkpoint", "state", "--once")
    append(tmp_path / "events", id=[2, 3])
    lakekey(*stream, "--checkpoint", "state", "--once")
    assert rows(tmp_path / "copy") == [(1,), (2,), (3,)]


def test_sync_follows_a_name(lakekey, shop, postgres, database, tmp_path):
    sync = ("sync", shop / "sales", "--to", postgres.url(database), "--table", "sales")
    sync += ("--key", "sale_id", "--mode", "triggered")
    assert lakekey.json(*sync)["upserted"] == 2
    append(tmp_path / "sales", sale_id=[3], country_id=[33], amount=[5])
    assert lakekey.json(*sync)["upserted"] == 1


def test_a_name_is_not_taken_for_a_file(lakekey, schema, tmp_path):
    table = schema.register("csv", (tmp_path / "with space").as_uri())
    lakekey("cat", "-", "--input-format", "csv", "-o", table, input="id\n1\n")
    assert rows(tmp_path / "with space") == [(1,)]
    assert lakekey("cat", table + "/").stdout == "id\n1\n"
    for output in ([table, "--format", "parquet"], [table + "/a.csv"]):
        assert "writes only" in refused(lakekey, "cat", table, "-o", *output, status=2)


def test_parquet_is_only_read_and_other_formats_are_refused(lakekey, schema, tmp_path):
    pq.write_to_dataset(pa.table({"id": [1, 2], "day": [7, 8]}), tmp_path / "p", ["day"])
    table = schema.register("p", format="PARQUET")
    assert lakekey("cat", table).stdout == "id,day\n1,7\n2,8\n"
    said = refused(lakekey, "cat", table, "-o", table, "--overwrite", status=2)
    assert f"cannot write to {table}: its format is PARQUET" in said
    orc = schema.register("o", format="ORC")
    assert f"cannot read {orc}: its format is ORC" in refused(lakekey, "cat", orc, status=2)
    listed = lakekey.json("sql", "SHOW TABLES", "--lake", schema.url)["rows"]
    assert [row[0] for row in listed] == ["p"]


def test_vacuum_follows_no_link(lakekey, shop, tmp_path):
    (tmp_path / "others").mkdir()
    (tmp_path / "others/kept.parquet").write_text("theirs")
    (tmp_path / "sales/link").symlink_to(tmp_path / "others")
    lakekey("table", "vacuum", shop / "sales", "--apply", "--retain-hours", 0, "--force")
    assert (tmp_path / "others/kept.parquet").exists()


def test_a_schema_is_a_guarded_lake(lakekey, shop, tmp_path):
    def sql(query, *flags, **options):
        return lakekey.json("sql", query, "--lake", shop.url, *flags, **options)

    assert "inflated by a join" in sql(TOTAL, status=1)["error"]["message"]
    assert str(sql(TOTAL, "--on-fanout", "fix")["rows"][0][0]) == "10000"
    other = Schema(shop.server, tmp_path)
    append(tmp_path / "far", id=[7])
    other.register("far")
    for name in ("SALES", f"{shop.name}.sales", f"main.{shop.name}.sales", f"'{shop / 'sales'}'"):
        assert sql(f"SELECT max(amount) FROM {name}")["rows"] == [[6000]]
    assert sql(f"SELECT id FROM {other.name}.far")["rows"] == [[7]]
    assert lakekey.json("sql", f"SELECT id FROM '{other / 'far'}'")["rows"] == [[7]]
    assert sql("FROM sale", status=2)["error"]["hint"] == "did you mean sales?"


def test_a_schema_is_served_to_bi_tools(lakekey, shop):
    lakekey("key", "add", shop / "sales", "--key", "sale_id")
    with serving(lakekey.binary, shop.url) as server, server.connect() as db:
        assert sorted(db.execute("SELECT tablename FROM pg_tables")) == [("country",), ("sales",)]
        assert db.execute("SELECT conname FROM pg_constraint").fetchall() == [("sales_pkey",)]
        assert db.execute("SELECT max(amount) FROM lake.public.sales").fetchone() == (6000,)
        with pytest.raises(psycopg.errors.CardinalityViolation):
            db.execute(TOTAL)


def test_a_schema_is_audited_and_fixed_by_its_names(lakekey, shop, tmp_path):
    append(tmp_path / "sales", sale_id=[3], country_id=[1], amount=[5])
    findings = {each["kind"]: each for each in lakekey.json("audit", shop.url)["findings"]}
    assert findings.keys() == {"identical_copies", "inflated_join", "orphans"}
    assert f"--lake {shop.url} " in findings["orphans"]["command"]
    [alone] = lakekey.json("audit", shop / "country")["findings"]
    assert (alone["table"], alone["command"]) == ("country", findings[alone["kind"]]["command"])
    lakekey(*shlex.split(alone["command"])[1:])
    assert rows(tmp_path / "country", "country_id") == [(33,), (49,)]


def test_a_long_listing_comes_in_pages(lakekey, schema, gateway):
    names = [f"t{i:03}" for i in range(105)]
    for name in names:
        schema.register(name)
    listed = lakekey.json("sql", "SHOW TABLES", "--lake", schema.url)["rows"]
    assert [row[0] for row in listed] == names
    assert gateway.asked("page_token=")

    def empty_first_page(page):
        if page["next_page_token"]:
            page["tables"] = []

    gateway.edit("tables?", empty_first_page)
    listed = lakekey.json("sql", "SHOW TABLES", "--lake", schema.url)["rows"]
    assert [row[0] for row in listed] == names[100:]

    gateway.edit("tables?", lambda page: page.update(next_page_token="t000"))
    assert "malformed" in lakekey("sql", "SHOW TABLES", "--lake", schema.url, status=2).stderr


def test_an_assistant_stays_in_the_schema(lakekey, shop, tmp_path):
    other = Schema(shop.server, tmp_path)
    other.register("secret", shutil.copytree(tmp_path / "sales", tmp_path / "secret").as_uri())
    append(tmp_path / "leak", sale_id=[0], country_id=[0], amount=[0])
    commit = next((tmp_path / "leak/_delta_log").glob("*.json"))
    own, secret = (next((tmp_path / name).glob("*.parquet")).name for name in ("leak", "secret"))
    commit.write_text(commit.read_text().replace(own, f"../secret/{secret}"))
    shop.register("leak")
    settings = [f"{name}={os.environ[name]}" for name in ("DATABRICKS_HOST", "DATABRICKS_TOKEN")]
    with connect("env", *settings, lakekey.binary, "mcp", "--lake", shop.url) as assistant:
        names = [table["name"] for table in assistant("list_tables")["tables"]]
        assert names == ["country", "leak", "sales"]
        assert assistant.rows("SELECT max(amount) FROM sales") == [[6000]]
        assert "inflated by a join" in assistant.error("query", sql=TOTAL)
        for name in (f"{other.name}.secret", f"'{other / 'secret'}'"):
            assert "there is no table" in assistant.error("query", sql=f"FROM {name}")
        assert "outside the lake" in assistant.error("query", sql="FROM leak")
    only = ("--only", "sales(sale_id)")
    with connect("env", *settings, lakekey.binary, "mcp", "--lake", shop.url, *only) as assistant:
        assert assistant.rows("FROM SALES ORDER BY 1") == [[1], [2]]
        assert "there is no table" in assistant.error("query", sql="FROM country")


def test_a_pipeline_writes_the_tables_that_are_registered(lakekey, shop, tmp_path):
    (tmp_path / "p.sql").write_text(f"""
        CREATE TEMPORARY VIEW named AS SELECT DISTINCT * FROM main.{shop.name}.country;
        CREATE MATERIALIZED VIEW totals AS
          SELECT name, sum(amount) AS total FROM sales JOIN named USING (country_id) GROUP BY name;
    """)
    run = ("run", "p.sql", "--lake", shop.url)
    shop.register("totals")
    assert lakekey.json(*run)["steps"][0]["table"] == "totals"
    assert rows(tmp_path / "totals") == [("Germany", 10000)]
    lakekey(*run, "--event-log", shop.register("log"))
    assert version(tmp_path / "log") == 0


def test_references_are_recorded_and_exported_by_name(lakekey, shop):
    sales, country = shop / "sales", shop / "country"
    lakekey("key", "add", "sales", "--references", "country_id=country")
    assert lakekey.json("check", sales)["references"][0]["parent"] == country
    lakekey("key", "add", sales, "--references", f"country_id={country}")
    assert lakekey.json("check", "sales")["references"][0]["parent"] == country
    exported = lakekey("key", "export", sales).stdout
    assert f"ALTER TABLE main.{shop.name}.sales " in exported
    assert f"REFERENCES main.{shop.name}.country (country_id)" in exported


def test_mistaken_names_are_explained(lakekey, shop):
    shop.register("unwritten")
    for command, said in [
        (["cat", shop / "sale"], f"did you mean {shop / 'sales'}?"),
        (["cat", shop / "sales", "-o", "uc://main.nowhere.t"], "no schema uc://main.nowhere"),
        *(
            ([*command, shop / "sale"], f"has no table {shop / 'sale'}")
            for command in (
                ["audit"],
                ["check"],
                ["table", "describe"],
                ["dedup", "--key", "id", "--in-place"],
                ["merge", shop / "sales", "--key", "sale_id"],
                ["cdc", shop / "sales", "--key", "sale_id", "--sequence-by", "amount"],
                ["stream", "--key", "id", "--ttl", "1h", "--checkpoint", "c", "--once", "-o", "x"],
            )
        ),
        (["cat", "uc://main.nowhere.t"], "the catalog has no table uc://main.nowhere.t"),
        (["cat", shop / "unwritten"], "where there is nothing"),
        (["cat", shop.url], "is a schema"),
        (["sql", "FROM t", "--lake", shop / "sales"], "is not a schema"),
        (["sql", "FROM t", "--lake", "uc://main.nowhere"], "is not a schema"),
        *(
            (["cat", name], "must look like uc://CATALOG.SCHEMA.TABLE")
            for name in ("uc://", "uc://main", "uc://a..c", "uc://a.b.c.d", "uc://u:hush@a.b.c")
        ),
    ]:
        error = refused(lakekey, *command, status=2)
        assert said in error and "hush" not in error


def test_the_host_and_the_token_are_never_shown(lakekey, shop, gateway):
    token, port = shop.server.token, gateway.server_port

    def failure(**settings):
        env = {f"DATABRICKS_{name}": value for name, value in settings.items()}
        result = lakekey("cat", shop / "sales", status=2, env=env | {"LAKEKEY_STORE_ATTEMPTS": "2"})
        said = result.stdout + result.stderr
        assert not any(part in said for part in (token[:-8], "hush", "127.0.0.1", "localhost"))
        return said

    assert "set DATABRICKS_HOST" in failure(HOST="")
    assert "not the URL of a server" in failure(HOST=f"http://me:hush@127.0.0.1:{port}")
    assert "unencrypted" in failure(HOST=f"http://catalog.localhost:{port}")
    assert "no token has" in failure(TOKEN="hush\r\nX-Other: 1")
    assert not gateway.requests
    assert "check DATABRICKS_HOST and the network" in failure(HOST=os.environ["AWS_ENDPOINT_URL"])
    for wrong in ("", "hush", token[:-8] + "hushhush"):
        assert "DATABRICKS_TOKEN" in failure(TOKEN=wrong)
    echo = json.dumps({"message": f"{token} is unknown at 127.0.0.1"}).encode()
    gateway.meddle = lambda _: Reply(403, echo)
    assert "*** is unknown at *** (HTTP 403)" in failure()


@pytest.mark.parametrize(
    "reply",
    [
        Reply(200, b"<html>Sign in</html>"),
        Reply(200, b"{}"),
        Reply(200, b'{"catalog_name": 1, "schema_name": [], "name": null}'),
        Reply(404, b"<html>Not found</html>"),
        Reply(302, headers={"location": "/login"}),
    ],
)
def test_another_kind_of_server_is_noticed(lakekey, gateway, reply):
    gateway.meddle = lambda _: reply
    error = lakekey.json("cat", "uc://main.a.b", status=2)["error"]
    assert error["kind"] == "io" and "DATABRICKS_HOST" in error["hint"]
    assert len(gateway.requests) == 1


def test_a_busy_catalog_is_asked_again(lakekey, shop, gateway):
    fates = [Reply(429), Loss.HALF_THE_BODY, Reply(503)]
    gateway.meddle = lambda _: fates.pop() if fates else None
    host = {"DATABRICKS_HOST": os.environ["DATABRICKS_HOST"] + "/?o=123"}
    assert lakekey.json("check", shop / "sales", "--key", "sale_id", env=host)["holds"]
    assert not fates
