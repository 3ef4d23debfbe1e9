"""A namespace as the lake of audit, serve and mcp."""

import os
import shlex

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from assistant import connect

from tools.iceberg import URI_VARIABLE, Namespace
from tools.serving import serving

pytestmark = pytest.mark.xdist_group("iceberg")
TOTAL = "SELECT sum(amount) FROM sales JOIN country USING (country_id)"


@pytest.fixture
def shop(ice):
    ice.create("sales", pa.table({"sale_id": [1, 2], "country_id": [49, 49], "amount": [40, 60]}))
    ice.create("country", pa.table({"country_id": [33, 49, 49], "name": ["FR", "DE", "DE"]}))
    return ice


def test_a_namespace_is_audited_and_fixed_by_its_names(lakekey, shop):
    findings = {each["kind"]: each for each in lakekey.json("audit", shop.url)["findings"]}
    assert findings.keys() == {"identical_copies", "inflated_join"}
    lakekey(*shlex.split(findings["identical_copies"]["command"])[1:])
    assert sorted(shop.read("country")["country_id"].to_pylist()) == [33, 49]
    assert not lakekey.json("audit", shop.url)["findings"]


def test_a_namespace_is_served_and_follows_commits(lakekey, shop):
    lakekey("key", "add", shop / "sales", "--key", "sale_id")
    with serving(lakekey.binary, shop.url) as server, server.connect() as db:
        assert sorted(db.execute("SELECT tablename FROM pg_tables")) == [("country",), ("sales",)]
        assert db.execute("SELECT conname FROM pg_constraint").fetchall() == [("sales_pkey",)]
        with pytest.raises(psycopg.errors.CardinalityViolation):
            db.execute(TOTAL)
        lakekey("dedup", shop / "country", "--exact", "--in-place")
        assert db.execute(TOTAL).fetchone() == (100,)
        shop.load("sales").delete("sale_id = 1")
        assert db.execute(TOTAL).fetchone() == (60,)


def test_a_reference_outlasts_another_name_for_the_catalog(lakekey, shop):
    lakekey("dedup", shop / "country", "--exact", "--in-place")
    reference = f"country_id={shop / 'country'}(country_id)"
    lakekey("key", "add", shop / "sales", "--references", reference)
    names = {"PYICEBERG_CATALOG__PROD__URI": os.environ[URI_VARIABLE], URI_VARIABLE: ""}
    sales = f"iceberg://prod.{shop.name}.sales"
    lakekey("check", sales, env=names)
    shop.load("country").delete("country_id = 49")
    lakekey("check", sales, env=names, status=1)


def test_an_assistant_stays_in_the_namespace(lakekey, shop, tmp_path):
    other = Namespace(shop.catalog, tmp_path / "other", f"{shop.name}.hr")
    [task] = other.create("secret", pa.table({"pay": [7]})).scan().plan_files()
    copy = tmp_path / "other/copy.parquet"
    pq.write_table(pa.table({"pay": [7]}), copy)
    shop.create("leak", schema=other.read("secret").schema).add_files([copy.as_uri()])
    sales = shop.load("sales")
    sales.manage_snapshots().create_tag(sales.current_snapshot().snapshot_id, "old").commit()
    command = ("env", f"{URI_VARIABLE}={os.environ[URI_VARIABLE]}", f"HOME={tmp_path}")
    with connect(*command, lakekey.binary, "mcp", "--lake", shop.url) as assistant:
        names = [table["name"] for table in assistant("list_tables")["tables"]]
        assert names == ["country", "leak", "sales"]
        assert assistant.rows("SELECT max(amount) FROM SALES") == [[60]]
        assert "inflated by a join" in assistant.error("query", sql=TOTAL)
        for name in (
            f'"{other.name}".secret',
            '"hr.secret"',
            '"sales@old"',
            f"'{other / 'secret'}'",
            f"'{task.file.file_path}'",
        ):
            assert "there is no table" in assistant.error("query", sql=f"FROM {name}")
        assert "outside the lake" in assistant.error("query", sql="FROM leak")
