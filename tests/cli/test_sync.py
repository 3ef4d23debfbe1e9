"""What `sync` serves, and what it does with a table that is there already."""

import shutil
from decimal import Decimal

import psycopg
import pyarrow as pa
import pytest
from delta_tables import append, load
from deltalake import DeltaTable, write_deltalake
from syncing import LATEST

DIRTY = "k,seq,v\n1,1,old\n1,2,new\n2,1,only\n,1,no key\n3,,unordered\n3,0,ordered\n"
CLEAN = [(1, 2, "new"), (2, 1, "only"), (3, 0, "ordered")]
SNAPSHOT = ("--mode", "snapshot")


@pytest.fixture
def table(lakekey, db):
    table = load(lakekey, DIRTY)
    db.sync(*LATEST)
    return table


def test_serves_the_latest_row_under_a_real_primary_key(lakekey, db):
    load(lakekey, DIRTY)
    report = db.sync(*LATEST)
    assert report == report | {"upserted": 3, "deleted": 0, "null_key_rows": 1, "version": 0}
    assert db.rows() == CLEAN
    with pytest.raises(psycopg.errors.UniqueViolation):
        db("INSERT INTO served VALUES (1)")
    assert db.changes(*LATEST) == ("none", 0, 0)


@pytest.mark.parametrize("feed", ["false", "true"])
def test_deleting_the_winner_brings_back_the_runner_up(lakekey, db, feed):
    table = load(lakekey, DIRTY, "--property", f"delta.enableChangeDataFeed={feed}")
    db.sync(*LATEST)
    untouched = db("SELECT xmin::text, ctid FROM served WHERE k = 3")
    DeltaTable(table).delete("v IN ('new', 'only', 'no key')")
    report = db.sync()
    assert report["method"] == ("change_feed" if feed == "true" else "log")
    assert (report["upserted"], report["deleted"], report["null_key_rows"]) == (1, 1, 0)
    assert db.rows() == [(1, 1, "old"), (3, 0, "ordered")]
    assert db("SELECT xmin::text, ctid FROM served WHERE k = 3") == untouched


def test_a_late_row_changes_only_the_version(db, table):
    append(table, k=[1], seq=[0], v=["late"])
    assert db.changes() == ("log", 0, 0)
    assert (db.rows(), db.version()) == (CLEAN, 1)


def test_without_an_order_a_repeated_key_fails(lakekey, db):
    table = load(lakekey, "k,v\n1,a\n2,b\n")
    db.sync("--key", "k")
    append(table, k=[3, 1], v=["c", "a"])
    assert "k=1 is in 2 rows" in db.refused(status=1)
    assert "--latest" in db.refused("--key", "k", table="other", status=1)
    assert db.changes("--ties", "error") == ("compare", 1, 0)
    append(table, k=[1], v=["z"])
    assert "rows differ" in db.refused(status=1)
    db.sync("--ties", "last")
    assert db.rows() == [(1, "z"), (2, "b"), (3, "c")]


def test_takes_the_declared_key_and_rule(lakekey, db):
    table = load(lakekey, "a,b,seq\n1,x,1\n1,y,1\n")
    lakekey("key", "add", "t", "--key", "b,a", "--latest", "seq")
    append(table, a=[1], b=["x"], seq=[2])
    assert db.sync()["key"] == ["b", "a"]
    assert sorted(db.rows()) == [(1, "x", 2), (1, "y", 1)]
    primary = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'served_pkey'"
    assert db(primary) == [("PRIMARY KEY (b, a)",)]
    assert db.changes("--order-by", "seq") == ("compare", 1, 0)
    assert db.changes() == ("none", 0, 0)


def test_goes_to_an_earlier_version_and_back(db, table):
    append(table, k=[1, 4], seq=[3, 1], v=["newer", "more"])
    db.sync()
    assert db.changes("--version", "0") == ("log", 1, 1)
    assert db.rows() == CLEAN
    assert db.changes() == ("log", 2, 0)


@pytest.mark.parametrize("online", [(), ("--online",)])
def test_a_snapshot_keeps_what_users_made(db, table, online):
    db(f"""
        CREATE ROLE {db.name}; GRANT SELECT ON served TO {db.name};
        CREATE INDEX plain ON served (v DESC) INCLUDE (seq) WITH (fillfactor = 70) WHERE seq > 0;
        CREATE INDEX noted ON served (seq); COMMENT ON INDEX noted IS 'mine';
        CREATE INDEX computed ON served (upper(v));
        ALTER TABLE served ADD CONSTRAINT one_v UNIQUE (v);
        ALTER TABLE served ADD loud text GENERATED ALWAYS AS (upper(v)) STORED;
        CREATE VIEW by_key AS SELECT k, loud FROM served GROUP BY k""")
    indexes = """SELECT pg_get_indexdef(indexrelid), obj_description(indexrelid) FROM pg_index
        WHERE indrelid = 'served'::regclass ORDER BY 1"""
    before = db(indexes)
    write_deltalake(
        table, pa.table({"k": [1, 9], "seq": [2, 1], "v": ["new", "x"]}), mode="overwrite"
    )
    assert db.changes(*SNAPSHOT, *online) == (("compare", 1, 2) if online else ("load", 2, 3))
    assert db.rows(table="by_key") == [(1, "NEW"), (9, "X")]
    assert db(indexes) == before
    assert db("SELECT has_table_privilege(%s, 'served', 'SELECT')", db.name) == [(True,)]

    append(table, k=[10], seq=[1], v=["x"])
    assert "one_v" in db.refused(*SNAPSHOT, *online, status=1)
    assert "one_v" in db.refused(status=1)


def test_a_snapshot_keeps_foreign_keys_and_users_columns(db, table):
    db("CREATE TABLE child (k bigint REFERENCES served); INSERT INTO child VALUES (2)")
    assert db.changes(*SNAPSHOT) == ("compare", 0, 0)
    DeltaTable(table).delete("k = 2")
    assert "child" in db.refused(*SNAPSHOT, status=1)
    db("DROP TABLE child; ALTER TABLE served ADD note text; UPDATE served SET note = 'mine'")
    assert db.changes(*SNAPSHOT) == ("compare", 0, 1)
    assert db.rows("k, note") == [(1, "mine"), (3, "mine")]
    write_deltalake(table, pa.table({"k": [7], "note": ["x"]}), mode="append", schema_mode="merge")
    assert "lakekey did not add" in db.refused(*SNAPSHOT)


def test_only_overwrite_takes_over_a_table(lakekey, db):
    load(lakekey, DIRTY)
    db("""CREATE TABLE served (id int PRIMARY KEY, v text, k text DEFAULT 'x');
          INSERT INTO served VALUES (1, 'theirs'); CREATE VIEW shown AS SELECT v FROM served""")
    for mode in ("snapshot", "triggered", "continuous"):
        assert "--overwrite" in db.refused(*LATEST, "--mode", mode)
    assert "not a plain table" in db.refused(*LATEST, "--overwrite", table="shown")
    assert db.changes(*LATEST, "--overwrite") == ("load", 3, 1)
    assert db.rows("k, seq, v") == CLEAN
    assert db.types().keys() == {"k", "seq", "v"}

    db("DROP TABLE served CASCADE; CREATE TABLE served (k bigint PRIMARY KEY, seq bigint, v text)")
    assert "did not create" in db.refused(*LATEST)


def test_a_dropped_renamed_or_emptied_table_is_put_right(db, table):
    db("TRUNCATE served")
    assert db.changes() == ("compare", 3, 0)
    db("ALTER TABLE served DROP v")
    assert db.changes() == ("compare", 3, 0)
    db("ALTER TABLE served RENAME TO moved")
    assert db.changes(table="moved") == ("none", 0, 0)
    assert db.rows(table="moved") == CLEAN
    db("DROP TABLE moved")
    assert db.sync(*LATEST)["created"]
    assert db("SELECT target::text FROM _lakekey_sync") == [("served",)]


def test_a_column_that_was_dropped_and_added_again_is_emptied(lakekey, db, table):
    lakekey("table", "alter", "t", "--drop=v")
    lakekey("table", "alter", "t", "--add=v=text")
    assert db.changes() == ("compare", 3, 0)
    assert db.rows("DISTINCT v") == [(None,)]


def test_tells_another_source_from_a_moved_or_replaced_one(lakekey, db, table):
    load(lakekey, "k,seq,v\n8,1,other\n", name="u")
    assert "follows another table" in db.refused(source="u")
    shutil.copytree(table, lakekey.folder / "copy")
    append(table, k=[4], seq=[1], v=["here"])
    append(lakekey.folder / "copy", k=[5], seq=[1], v=["there"])
    assert db.changes(source="copy") == ("log", 1, 0)
    assert db.changes() == ("compare", 1, 1)
    shutil.rmtree(table)
    load(lakekey, "k,seq,v\n1,2,new\n")
    assert db.changes() == ("compare", 0, 3)
    assert db.changes("--overwrite", source="u") == ("compare", 1, 1)


@pytest.mark.parametrize("lost", ["files", "log"])
def test_compares_every_row_once_the_history_is_gone(lakekey, db, table, lost):
    DeltaTable(table).delete("k = 2")
    if lost == "files":
        DeltaTable(table).vacuum(0, dry_run=False, enforce_retention_duration=False)
    else:
        DeltaTable(table).create_checkpoint()
        (table / f"_delta_log/{0:020}.json").unlink()
    result = lakekey(*db.command())
    assert "comparing every row" in result.stderr
    assert "0 upserted, 1 deleted" in result.stdout
    assert db.rows("k") == [(1,), (3,)]


def test_columns_are_added_and_other_changes_need_a_snapshot(db, table):
    more = pa.table({"k": [2], "seq": [5], "v": ["wider"], "w": [1.5]})
    write_deltalake(table, more, mode="append", schema_mode="merge")
    report = db.sync()
    assert (report["method"], report["upserted"], report["added_columns"]) == ("log", 1, ["w"])
    assert db.rows("k, w") == [(1, None), (2, 1.5), (3, None)]

    other = pa.table({"k": [1], "seq": [1], "v": [7]})
    write_deltalake(table, other, mode="overwrite", schema_mode="overwrite")
    assert "--mode snapshot" in db.refused()
    assert "without --online" in db.refused(*SNAPSHOT, "--online")
    db("CREATE VIEW shown AS SELECT v FROM served")
    assert "view shown" in db.refused(*SNAPSHOT)
    db("DROP VIEW shown")
    db.sync(*SNAPSHOT)
    assert db.rows() == [(1, 1, 7)]

    assert "primary key is (k)" in db.refused("--key", "v")
    append(table, k=pa.array([None], pa.int64()), seq=[1], v=[8])
    db.sync("--key", "v", *SNAPSHOT)
    assert db.rows() == [(1, 1, 7), (None, 1, 8)]


def test_a_column_that_was_left_out_comes_with_its_values(lakekey, db):
    load(lakekey, DIRTY)
    db.sync(*LATEST, "--except", "seq")
    assert db.changes() == ("none", 0, 0)
    assert db.rows() == [(1, "new"), (2, "only"), (3, "ordered")]
    db.sync(*LATEST)
    assert db.rows("k, seq, v") == CLEAN


def test_files_and_stdin_are_snapshots(lakekey, db):
    (lakekey.folder / "a.csv").write_text("k,price\n007,1.5\n7,2\n")
    assert db.sync("--key", "k", source="a.csv")["version"] is None
    assert db.rows() == [("007", Decimal("1.5")), ("7", 2)]
    db("CREATE VIEW prices AS SELECT price FROM served")
    lakekey(*db.command("--input-format", "csv", source="-"), input="k,price\nx,0.125\n")
    assert db.rows(table="prices") == [(Decimal("0.125"),)]
    assert "not a Delta table" in db.refused("--mode", "triggered", source="a.csv")


def test_verify_finds_each_kind_of_difference(db, table):
    append(table, k=[4], seq=[1], v=["not yet"])
    report = db.sync("--verify")
    assert report == report | {"matches": True, "rows": 3, "version": 0, "latest_version": 1}
    db("""DELETE FROM served WHERE k = 1; UPDATE served SET v = NULL WHERE k = 2;
          INSERT INTO served VALUES (10), (9)""")
    before = db.everything()
    report = db.sync("--verify", status=1)
    assert (report["missing"], report["different"], report["extra"]) == (1, 1, 2)
    found = [(example["key"]["k"], example["kind"]) for example in report["examples"]]
    assert found == [(1, "missing"), (2, "different"), (9, "extra"), (10, "extra")]
    assert db.everything() == before
    assert db.changes(*SNAPSHOT, "--online") == ("compare", 3, 2)
    assert db.sync("--verify")["matches"]
    db("ALTER TABLE served DROP CONSTRAINT served_pkey")
    assert "primary key" in db.refused("--verify", status=1)
    assert "no table" in db.refused("--verify", table="other")


@pytest.mark.parametrize(
    ("flags", "where", "said"),
    [
        ((), {}, "needs a primary key"),
        (("--key", "kk"), {}, '"k"'),
        (("--key", "k,k"), {}, "twice"),
        ((*LATEST, "--ties", "all"), {}, "--ties all"),
        ((*LATEST, "--except", "k"), {}, "in the key"),
        ((*LATEST, "--mode", "continuous", "--version", "0"), {}, "--version"),
        (LATEST, {"table": "a.b.c"}, "SCHEMA.NAME"),
        (LATEST, {"table": "x" * 64}, "63 bytes"),
        (LATEST, {"table": "_lakekey_sync"}, "another name"),
    ],
)
def test_mistakes_are_explained(lakekey, db, flags, where, said):
    load(lakekey, DIRTY)
    assert said in db.refused(*flags, **where)


def test_a_record_of_another_format_is_refused(db, table):
    db("""UPDATE _lakekey_sync SET detail = detail || '{"format": 3}'""")
    assert "format 3" in db.refused()
    db("UPDATE _lakekey_sync SET detail = '[]'")
    assert "damaged" in db.refused()
