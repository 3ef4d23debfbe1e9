"""What real clients discover, and how each is refused the sum that a duplicate would double."""

import os
import re
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from tools.postgres import PREFIX

pytestmark = pytest.mark.xdist_group("serve")


def psql(server, *commands):
    flags = [flag for command in commands for flag in ("-c", command)]
    result = subprocess.run(
        [PREFIX / "bin/psql", "-X", server.url, *flags], capture_output=True, text=True, check=False
    )
    return re.sub(r" +", " ", result.stdout + result.stderr)


def test_psql_lists_tables_schemas_and_databases(server):
    names = re.findall(r"^ public \| (\w+) \| table", psql(server, r"\dt"), re.MULTILINE)
    assert names == ["countries", "people", "rates", "sales"]
    everything = psql(server, r"\dt *.*", r"\dt+", r"\dn", r"\l", r"\d", r"\dv", r"\df", r"\du")
    assert "ERROR" not in everything
    for line in (" hr.2026 | pay roll | table", " shop | lines | table", " lake | lakekey | UTF8"):
        assert line in everything


@pytest.mark.parametrize("command", [r"\d", r"\d+"])
def test_psql_shows_just_the_proven_keys(server, command):
    sales = psql(server, f"{command} sales")
    assert " amount | bigint |" in sales
    assert '"sales_pkey" PRIMARY KEY, btree (sale_id)' in sales
    assert "FOREIGN KEY (person_id) REFERENCES people(person_id)" in sales
    assert 'TABLE "shop.lines" CONSTRAINT' in sales
    assert "REFERENCES countries" not in sales
    assert "ERROR" not in sales
    assert 'UNIQUE CONSTRAINT, btree (sale_id, "Line No")' in psql(server, f"{command} shop.lines")
    assert "Indexes" not in psql(server, f"{command} countries")


def test_psql_is_refused_with_the_hint(server, doubled):
    assert re.search(
        r"ERROR: .*duplicates change(?s:.*)HINT: .*lakekey dedup", psql(server, doubled)
    )


def test_psycopg_is_refused_with_the_hint(db, doubled):
    with pytest.raises(psycopg.errors.CardinalityViolation, match="duplicates change") as refusal:
        db.execute(doubled)
    assert "lakekey dedup" in refusal.value.diag.message_hint
    with pytest.raises(psycopg.errors.CardinalityViolation):
        db.execute(doubled.replace("GROUP", "WHERE amount > %s GROUP"), [0], prepare=True)


def test_a_grain_comment_survives_the_translation(db):
    # The division of whole numbers makes the server write the query anew.
    sql = """SELECT sum(s.amount {}) / 1 FROM sales s JOIN shop.lines l USING (sale_id)
             WHERE s.sale_id > %s"""
    with pytest.raises(psycopg.errors.CardinalityViolation, match="grain is taken to be"):
        db.execute(sql.format(""), [0])
    assert db.execute(sql.format("/* grain: l */"), [0]).fetchall() == [(12_000,)]


@pytest.mark.parametrize(("mode", "chile"), [("fix", 10_000), ("warn", 20_000)])
def test_a_warning_is_a_notice(serve, doubled, mode, chile):
    with serve("--on-fanout", mode) as server, server.connect() as db:
        notices = []
        db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        assert db.execute(doubled).fetchall() == [("Chile", chile), ("Peru", 500)]
        assert "countries" in notices[0]


def test_sqlalchemy_reflects_the_lake_and_joins_by_its_keys(server, doubled):
    engine = sa.create_engine(server.url.replace("postgresql", "postgresql+psycopg"))
    about = sa.inspect(engine)
    assert about.get_schema_names() == ["hr.2026", "information_schema", "public", "shop"]
    assert sorted(about.get_table_names()) == ["countries", "people", "rates", "sales"]
    assert about.get_view_names() == []
    assert about.has_table("lines", schema="shop") and not about.has_table("lines")
    columns = [(column["name"], str(column["type"])) for column in about.get_columns("people")]
    assert columns == [("person_id", "BIGINT"), ("name", "TEXT"), ("pin", "TEXT")]
    assert about.get_pk_constraint("sales")["constrained_columns"] == ["sale_id"]
    assert about.get_pk_constraint("countries")["constrained_columns"] == []
    [unique] = about.get_unique_constraints("lines", schema="shop")
    assert unique["column_names"] == ["sale_id", "Line No"]
    [foreign] = about.get_foreign_keys("sales")
    assert (foreign["referred_table"], foreign["referred_columns"]) == ("people", ["person_id"])

    metadata = sa.MetaData()
    metadata.reflect(engine)
    metadata.reflect(engine, schema="shop")
    sales, people = metadata.tables["sales"], metadata.tables["people"]
    totals = sa.select(people.c.name, sa.func.sum(sales.c.amount)).join_from(sales, people)
    with engine.connect() as db:
        rows = db.execute(totals.where(sales.c.amount > 1).group_by(people.c.name)).all()
        assert sorted(rows) == [("Ada", 6000), ("Bo", 4000)]
        with pytest.raises(sa.exc.DBAPIError, match="duplicates change"):
            db.execute(sa.text(doubled))
    engine.dispose()


def test_the_jdbc_driver_reads_metadata_and_rows(server, doubled):
    [driver] = Path(sys.prefix).glob("share/lakekey/unity-jars/postgresql-*.jar")
    java = Path(os.environ["JAVA_HOME"]) / "bin/java"
    url = f"jdbc:postgresql://127.0.0.1:{server.port}/lake?user=analyst"
    program = Path(__file__).with_name("Discover.java")
    output = subprocess.check_output([java, "-cp", driver, program, url, doubled], text=True)
    found = dict(line.split(": ", 1) for line in output.splitlines())
    assert {"int8", "text", "numeric"} <= set(found.pop("types").split(", "))
    assert "lines" in found.pop("privileges")
    assert "ilike" in found.pop("keywords").split(",")
    assert re.match(r"21000 .*duplicates change.*Hint: .*lakekey dedup", found.pop("refused"))
    assert found == {
        "catalogs": "lake",
        "schemas": "hr.2026, information_schema, pg_catalog, public, shop",
        "tables": "hr.2026 pay roll, public countries, public people, public rates, "
        "public sales, shop lines",
        "columns": "day date YES, rate numeric YES",
        "primary": "sale_id 1 sales_pkey",
        "false": "",
        "imported": "person_id people person_id",
        "exported": "shop lines sale_id",
        "indexes": "lines_key 1 sale_id, lines_key 2 Line No",
        "best": "person_id",
        "functions": "",
        "procedures": "",
        "own types": "",
        "schema": "public 2",
        **{f"run {run}": "0.150000 2026-02-03" for run in range(8)},
        "paged": "0, 1, 2, 3, 4",
        "valid": "true",
    }


def test_the_information_schema_pairs_the_columns_of_keys(db):
    pairs = db.execute("""
        SELECT child.table_name, child.column_name, parent.table_name, parent.column_name
        FROM information_schema.referential_constraints r
        JOIN information_schema.key_column_usage child USING (constraint_schema, constraint_name)
        JOIN information_schema.key_column_usage parent
          ON parent.constraint_name = r.unique_constraint_name
          AND parent.ordinal_position = child.position_in_unique_constraint
        ORDER BY 1""").fetchall()
    assert pairs == [
        ("lines", "sale_id", "sales", "sale_id"),
        ("sales", "person_id", "people", "person_id"),
    ]
    kinds = "SELECT constraint_type FROM information_schema.table_constraints WHERE table_name = %s"
    assert sorted(db.execute(kinds, ["lines"])) == [("FOREIGN KEY",), ("UNIQUE",)]
    columns = """SELECT column_name, data_type, numeric_precision FROM information_schema.columns
                 WHERE table_schema = 'hr.2026' ORDER BY ordinal_position"""
    assert db.execute(columns).fetchall() == [("person_id", "bigint", 64), ("pay", "bigint", 64)]
