"""Further unique keys in queries, in pipelines, in an audit and for an assistant."""

import pipelines
import pyarrow as pa
import pytest
from assistant import connect
from delta_tables import append, load
from querying import refusal, results, verdict

JOIN = "SELECT sum(amount) FROM sales s JOIN users u ON "
ACTIVE = JOIN + "lower(u.email) = lower(s.buyer) AND u.gone IS NULL"
KEY = "users (lower(email)) where gone IS NULL is a proven key"


@pytest.fixture
def shop(lakekey):
    load(lakekey, "id,email,card,gone\n1,Ann,7,\n2,bob,8,\n3,ANN,,1\n4,ann,,1\n", name="users")
    load(lakekey, "sale,buyer,card,amount\n1,ann,7,40\n2,ann,7,60\n3,Bob,,5\n", name="sales")
    lakekey("key", "add", "users", "--key", "id", "--unique", "card")
    lakekey("key", "add", "users", "--unique", "lower(email)", "--where", "gone IS NULL")


def add_a_second_bob(lakekey):
    append(lakekey.folder / "users", id=[6], email=["BOB"], card=[10], gone=pa.nulls(1, pa.int64()))


@pytest.mark.usefixtures("shop")
def test_a_join_on_a_further_key_needs_no_count(lakekey):
    for sql, reason in {
        JOIN + "u.card = s.card": "users (card) is a proven key",
        ACTIVE: KEY,
        JOIN + "s.buyer = LOWER(email) WHERE gone IS NULL AND id > 0": KEY,
        ACTIVE.replace("JOIN", "LEFT JOIN") + " WHERE u.id > 0 OR u.id IS NULL": KEY,
        "WITH a AS (SELECT lower(email) AS e FROM users WHERE gone IS NULL) "
        "SELECT sum(amount) FROM sales JOIN a ON e = buyer": KEY,
    }.items():
        assert reason in lakekey("sql", sql, "--explain").stdout, sql
    assert lakekey.json("sql", ACTIVE)["rows"] == [[105]]


@pytest.mark.usefixtures("shop")
def test_it_proves_nothing_beyond_its_expression_and_filter(lakekey):
    on_email = "lower(u.email) = lower(s.buyer)"
    queries = [
        JOIN + on_email,
        JOIN + on_email + " AND u.gone IS NOT NULL",
        JOIN + on_email + " AND (u.gone IS NULL OR u.id > 0)",
        JOIN + on_email + " JOIN users v ON v.id = 1 AND v.gone IS NULL",
        JOIN + "length(u.email) = length(s.buyer) AND u.gone IS NULL",
        JOIN + "u.card IS NOT DISTINCT FROM s.card",
        JOIN + "lower(u.email) = lower(u.email) AND u.gone IS NULL",
    ]
    found = results(lakekey, queries, "--on-fanout", "warn")
    assert [verdict(result) for result in found] == ["refused"] * len(queries)


@pytest.mark.usefixtures("shop")
def test_a_broken_one_is_not_relied_on(lakekey):
    unused = ACTIVE.replace("JOIN", "LEFT JOIN")
    assert "dropped the unused LEFT JOIN" in lakekey.json("sql", unused)["rewrites"][0]
    append(lakekey.folder / "users", id=[5], email=["BOB"], card=[9], gone=[1])
    lakekey("sql", unused)
    add_a_second_bob(lakekey)
    assert "users" in refusal(lakekey, unused)


@pytest.mark.usefixtures("shop")
def test_an_assistant_sees_the_keys_whose_columns_it_may_see(lakekey):
    add_a_second_bob(lakekey)
    with connect(lakekey.binary, "mcp", "--lake", lakekey.folder) as assistant:
        described = assistant("describe_table", table="users")["unique_keys"]
        assert {each["columns"][0]: each["holds"] for each in described} == {
            "card": True,
            "lower(email)": False,
        }
        report = assistant("check", table="users")
        assert not report["holds"]
        assert "parquet" not in str(report)
    allowed = ("--only", "users(id,card,gone)")
    with connect(lakekey.binary, "mcp", "--lake", lakekey.folder, *allowed) as assistant:
        described = assistant("describe_table", table="users")
        report = assistant("check", table="users")
        assert [each["columns"] for each in report["unique_keys"]] == [["card"]]
        assert "email" not in str(described) + str(report)


@pytest.mark.usefixtures("shop")
def test_an_audit_reports_a_broken_one(lakekey):
    add_a_second_bob(lakekey)
    report = lakekey.json("audit", ".", status=1)
    assert any("lower(email)" in str(finding) for finding in report["findings"])


TABLE = "CREATE TABLE u (email STRING UNIQUE, id INT PRIMARY KEY, a INT, b INT, UNIQUE (a, b));"


def test_each_statement_of_a_pipeline_keeps_every_unique(lakekey):
    pipelines.run(lakekey, TABLE + "INSERT INTO u VALUES ('x', 1, 1, 1), ('y', 2, 1, 2)")
    shown = lakekey.json("key", "show", "lake/u")
    assert shown["key"] == ["id"]
    assert sorted(key["columns"] for key in shown["unique_keys"]) == [["a", "b"], ["email"]]
    for statement in (
        "INSERT INTO u VALUES ('x', 3, NULL, NULL)",
        "INSERT OVERWRITE u VALUES ('p', 1, 5, 5), ('q', 2, 5, 5)",
        "UPDATE u SET b = 1",
        "MERGE INTO u USING (SELECT 2 AS id) s ON u.id = s.id "
        "WHEN MATCHED THEN UPDATE SET email = 'x'",
        "CREATE OR REPLACE TABLE u AS SELECT 'x' AS email, id, a, b FROM u",
        "ALTER TABLE u ADD CONSTRAINT one_a UNIQUE (a)",
    ):
        assert "unique key" in pipelines.fails(lakekey, statement), statement
    pipelines.run(lakekey, "UPDATE u SET b = 3 - b; ALTER TABLE u ADD CONSTRAINT one_b UNIQUE (b)")
    assert lakekey.json("check", "lake/u")["rows_scanned"] == 0
    pipelines.run(
        lakekey,
        "ALTER TABLE u DROP CONSTRAINT one_b; ALTER TABLE u DROP CONSTRAINT u_a_b_unique;"
        "UPDATE u SET b = 1",
    )
    pipelines.run(lakekey, "CREATE OR REPLACE TABLE u AS SELECT id FROM u")
    assert lakekey.json("key", "show", "lake/u")["unique_keys"] == []


def test_a_dataset_has_the_uniques_that_it_lists(lakekey):
    def dataset(constraints):
        return f"""CREATE OR REFRESH STREAMING TABLE u
            (id BIGINT, email STRING, seq BIGINT{constraints});
            CREATE FLOW f AS AUTO CDC INTO u FROM STREAM(events) KEYS (id) SEQUENCE BY seq"""

    pipelines.append(lakekey, "events", id=[1, 2], email=["a", "b"], seq=[1, 1])
    pipelines.run(lakekey, dataset(", UNIQUE (email)"))
    pipelines.append(lakekey, "events", id=[3, 4], email=["a", "c"], seq=[2, 2])
    assert "unique key (email)" in pipelines.fails(lakekey)
    report = pipelines.run(lakekey, None, "--quarantine", "bad")
    assert report["steps"][0]["rejected"] == 1
    assert pipelines.rows(lakekey, "u", "id") == [(1,), (2,), (4,)]
    pipelines.append(lakekey, "events", id=[5], email=["a"], seq=[3])
    pipelines.run(lakekey, dataset(""))
    assert lakekey.json("key", "show", "lake/u")["unique_keys"] == []


def test_a_streaming_table_quarantines_the_later_of_two_rows(lakekey):
    sql = """CREATE OR REFRESH STREAMING TABLE u (id BIGINT PRIMARY KEY, email STRING UNIQUE)
        AS SELECT * FROM STREAM(events)"""
    pipelines.append(lakekey, "events", id=[1, 2, 3], email=["a", "b", "a"])
    assert "unique key (email)" in pipelines.fails(lakekey, sql)
    assert pipelines.run(lakekey, None, "--quarantine", "bad")["steps"][0]["rejected"] == 1
    pipelines.append(lakekey, "events", id=[4, 5], email=["b", "c"])
    assert pipelines.run(lakekey, None, "--quarantine", "bad")["steps"][0]["rejected"] == 1
    assert pipelines.rows(lakekey, "u") == [(1, "a"), (2, "b"), (5, "c")]
    refreshed = pipelines.run(lakekey, None, "--quarantine", "bad", "--full-refresh")
    assert refreshed["steps"][0]["rejected"] == 2
