"""lakekey, Spark and pyiceberg take turns on one table, through two catalog servers."""

import os
import uuid

import pytest
from pyiceberg.catalog.rest import RestCatalog
from unity_catalog import API, running

from tools.iceberg import Namespace

MERGE_ON_READ = ", ".join(f"'write.{verb}.mode'='merge-on-read'" for verb in ("delete", "update"))
CSV = ("-", "--input-format=csv")


def unity_client(unity, name):
    """Makes a catalog of Unity known to lakekey and to pyiceberg, by its name."""
    where = {"uri": f"http://127.0.0.1:{unity.port}{API}iceberg", "warehouse": name}
    for key, value in (where | {"token": unity.token}).items():
        os.environ[f"PYICEBERG_CATALOG__{name.upper()}__{key.upper()}"] = value
    return RestCatalog(name, token=unity.token, **where), where


@pytest.fixture(scope="module")
def unity_on_disk(store_of, tmp_path_factory):
    """Its managed tables are where Spark, which has no library for S3 here, can reach them."""
    folder = tmp_path_factory.mktemp("unity")
    with running(folder, store_of("s3"), (folder / "managed").as_uri()) as server:
        yield server


@pytest.fixture(params=["reference", "unity"])
def lake(request, ice_spark):
    """A namespace on a disk. In Unity, lakekey knows it by its uc:// name."""
    if request.param == "reference":
        return request.getfixturevalue("ice")
    request.getfixturevalue("remote_on")  # It restores the environment.
    unity, name = request.getfixturevalue("unity_on_disk"), f"c{uuid.uuid4().hex[:8]}"
    unity.send("POST", "catalogs", {"name": name})
    os.environ.update(
        DATABRICKS_HOST=f"http://127.0.0.1:{unity.port}", DATABRICKS_TOKEN=unity.token
    )
    client, where = unity_client(unity, name)
    ice_spark.add_catalog(name, **where, token=unity.token, **{"token-refresh-enabled": "false"})
    namespace = Namespace(client, None)
    namespace.url = namespace.url.replace("iceberg://", "uc://")
    return namespace


@pytest.mark.filterwarnings("ignore:Merge on read")
@pytest.mark.parametrize("version", [2, 3])
def test_each_engine_builds_on_the_others_commits(lakekey, lake, ice_spark, version):
    ours, theirs = lake / "t", lake.in_spark("t")
    ice_spark.sql(f"""
        CREATE TABLE {theirs} (k BIGINT NOT NULL, v INT, zone STRING) USING iceberg
        PARTITIONED BY (zone)
        TBLPROPERTIES ('format-version'='{version}', {MERGE_ON_READ})""")
    model = {k: (2, "ab"[k % 2]) for k in range(12)}

    def agree():
        expected = sorted((k, *rest) for k, rest in model.items())
        query = lakekey.json("sql", f"SELECT k, v, zone FROM '{ours}'")["rows"]
        for rows in (ice_spark.sql(f"SELECT * FROM {theirs}"), lake.read("t").to_pylist()):
            assert sorted(tuple(row.values()) for row in rows) == expected
        assert sorted(map(tuple, query)) == expected

    ice_spark.sql(f"""INSERT INTO {theirs}
        SELECT id % 12, id DIV 12 + 1, substr('ab', id % 2 + 1, 1) FROM range(24)""")
    assert lakekey.json("dedup", ours, "--key=k", "--latest=v", "--in-place")["removed"] == 12
    lakekey("key", "add", ours, "--key=k", "--latest=v")
    assert lake.load("t").schema().identifier_field_names() == {"k"}
    ice_spark.sql(f"DELETE FROM {theirs} WHERE k % 5 = 0")
    model = {k: row for k, row in model.items() if k % 5}
    lakekey("merge", ours, *CSV, input="k,v,zone\n1,3,a b\n2,1,stale\n5,1,\n20,1,b\n")
    model |= {1: (3, "a b"), 5: (1, None), 20: (1, "b")}
    agree()

    ice_spark.sql(f"UPDATE {theirs} SET v = 7 WHERE k IN (3, 20)")
    model |= {3: (7, "b"), 20: (7, "b")}
    if version == 2:  # pyiceberg does not write version 3.
        lake.load("t").delete("k = 4")
        del model[4]
    for procedure, argument in [
        ("rewrite_data_files", "options => map('rewrite-all', 'true')"),
        ("expire_snapshots", "older_than => TIMESTAMP '2999-01-01 00:00:00'"),
    ]:
        ice_spark.sql(
            f"CALL {lake.catalog.name}.system.{procedure}(table => '{theirs}', {argument})"
        )
    assert lakekey.json("merge", ours, *CSV, input="k,v,zone\n3,6,stale\n6,9,b\n")["stale"] == 1
    model[6] = (9, "b")
    lakekey("table", "compact", ours)
    lakekey("table", "vacuum", ours, "--apply", "--retain-hours=0", "--force")
    agree()
    ice_spark.sql(f"INSERT INTO {theirs} VALUES (6, 1, 'a')")
    assert lakekey.json("check", ours, status=1)["surplus_rows"] == 1


@pytest.mark.parametrize("version", [2, 3])
def test_the_judges_read_a_table_that_lakekey_creates(lakekey, lake, ice_spark, version):
    name = f"iceberg://{lake.in_spark('t')}"
    flags = ["--key=k", "--sequence-by=s", "--delete-when=v IS NULL"]
    flags += ["--partition-by=truncate(10, k)", f"--property=format-version={version}"]
    lakekey("cdc", name, *CSV, *flags, input="k,s,v\n1,1,a\n2,1,b\n11,1,c\n")
    lakekey("cdc", name, *CSV, "--delete-when=v IS NULL", input="k,s,v\n1,3,\n2,2,d\n")
    lakekey("cdc", lake / "t", *CSV, "--delete-when=v IS NULL", input="k,s,v\n1,2,late\n12,1,e\n")
    expected = [(2, "d"), (11, "c"), (12, "e")]
    for rows in (ice_spark.sql(f"FROM {lake.in_spark('t')}"), lake.read("t").to_pylist()):
        assert sorted((row["k"], row["v"]) for row in rows) == expected
    assert lake.load("t").format_version == version
    assert [row[0] for row in lakekey.json("sql", "SHOW TABLES", "--lake", lake.url)["rows"]] == [
        "t"
    ]
