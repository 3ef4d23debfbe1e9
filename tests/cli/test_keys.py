"""Keys that a Delta table declares, through the program."""

import shlex

import pyarrow as pa
import pytest
from delta_tables import load, refused, rows, version
from deltalake import DeltaTable, write_deltalake

pytestmark = pytest.mark.also_on("iceberg")

ADD = ("key", "add", "t", "--key", "k", "--latest", "v")
REFER = ("key", "add", "t", "--references", "v=parents(id)")


def another_engine_appends(table, **columns):
    write_deltalake(table, pa.table(columns), mode="append")


def test_a_false_key_is_refused_with_the_command_that_fixes_it(lakekey):
    table = load(lakekey, "k,v\n77,2\n77,1\n2,1\n")
    message = refused(lakekey, *ADD, status=1)
    assert "77" in message
    lakekey(*shlex.split(message.rpartition("lakekey ")[2]))
    assert rows(table) == [(2, 1), (77, 2)]
    assert lakekey.json(*ADD)["committed"]
    shown = lakekey.json("key", "show", "t")
    assert (shown["key"], shown["rule"]["latest"], shown["version"]) == (["k"], "v", 2)
    assert not lakekey.json(*ADD)["committed"]
    assert DeltaTable(table).protocol().min_writer_version == 2


def test_only_a_unique_key_may_hold_null(lakekey):
    table = load(lakekey, "k,v\n,1\n,2\n1,1\n")
    assert "--allow-null" in refused(lakekey, *ADD, status=1)
    lakekey(*ADD, "--allow-null")
    assert lakekey.json("check", "t")["null_key_rows"] == 2
    another_engine_appends(table, k=[1], v=[2])
    lakekey("dedup", "t", "--in-place")
    assert rows(table) == [(1, 2), (None, 1), (None, 2)]


@pytest.mark.parametrize(
    ("flags", "naming"),
    [
        ((), "--key"),
        (("--key", "kk"), "kk"),
        (("--key", "k + random()"), "random"),
        (("--key", "k,K"), "twice"),
        (("--key", "k", "--latest", "vv"), "vv"),
        (("--key", "k", "--ties", "all"), "--ties"),
        (("--references", "v=nowhere(id)"), "nowhere"),
    ],
)
def test_a_declaration_that_makes_no_sense(lakekey, flags, naming):
    load(lakekey, "k,v\n1,1\n")
    assert naming in refused(lakekey, "key", "add", "t", *flags, status=2)


def test_plain_check_and_dedup_use_the_declaration(lakekey):
    table = load(lakekey, "k,v\n1,5\n2,5\n")
    assert "--key" in refused(lakekey, "check", "t", status=2)
    lakekey(*ADD)
    assert lakekey.json("check", "t")["key"] == ["k"]
    another_engine_appends(table, k=[1, 2], v=[4, 6])
    assert lakekey.json("check", "t", status=1)["duplicate_keys"] == 2
    for flags, kept in [
        ((), "1,5 2,6"),
        (("--key", "k"), "1,5 2,6"),
        (("--order-by", "v"), "1,4 2,5"),
        (("--exact",), "1,4 1,5 2,5 2,6"),
    ]:
        lines = lakekey("dedup", "t", *flags, "-o", "-").stdout.split()
        assert sorted(lines[1:]) == kept.split()
    lakekey("dedup", "t", "--in-place")
    assert rows(table) == [(1, 5), (2, 6)]
    lakekey("check", "t")


@pytest.mark.parametrize(
    ("csv", "mode"),
    [("k,v\n1,2\n", "--append"), ("k,v\n,2\n", "--append"), ("k,v\n3,1\n3,2\n", "--overwrite")],
)
def test_lakekey_writes_no_row_that_breaks_the_key(lakekey, csv, mode):
    table = load(lakekey, "k,v\n1,1\n")
    lakekey(*ADD)
    (lakekey.folder / "bad.csv").write_text(csv)
    refused(lakekey, "cat", "bad.csv", "-o", "t", mode, status=1)
    load(lakekey, "k,v\n2,1\n", mode)
    assert (2, 1) in rows(table)
    assert lakekey.json("check", "t")["key"] == ["k"]


def test_a_second_key_waits_until_the_first_is_dropped(lakekey):
    table = load(lakekey, "k,v\n1,1\n")
    lakekey(*ADD)
    other = ("key", "add", "t", "--key", "v")
    message = refused(lakekey, *other, status=2)
    refused(lakekey, "key", "drop", "t", "--key", "v", status=2)
    lakekey(*shlex.split(message.rpartition("lakekey ")[2]))
    assert lakekey.json(*other)["key"] == ["v"]
    assert lakekey.json("key", "drop", "t")["key"] == []
    assert DeltaTable(table).metadata().configuration == {"delta.autoOptimize.autoCompact": "true"}
    assert not lakekey.json("key", "drop", "t")["committed"]
    assert version(table) == 4


def test_a_reference_is_proven_and_moves_with_the_lake(lakekey):
    load(lakekey, "k,v\n1,10\n2,77\n3,\n")
    load(lakekey, "id\n10\n", name="parents")
    assert "77" in refused(lakekey, *REFER, status=1)
    load(lakekey, "id\n77\n", "--append", name="parents")
    lakekey(*REFER)
    lake = lakekey.folder / "moved"
    lake.mkdir()
    for name in ("t", "parents"):
        (lakekey.folder / name).rename(lake / name)
    assert lakekey.json("check", "moved/t")["holds"]
    DeltaTable(lake / "parents").delete("id = 77")
    assert lakekey.json("check", "moved/t", status=1)["orphan_rows"] == 1
    assert lakekey.json("key", "drop", "moved/t", "--references", "v")["references"] == []


def test_export_leaves_out_what_no_longer_holds(lakekey):
    table = load(lakekey, "k,v\n1,10\n")
    load(lakekey, "id\n10\n", name="parents")
    lakekey(*ADD)
    lakekey(*REFER)
    export = ("key", "export", "t", "--name", "main.my shop.t")
    alter = "ALTER TABLE main.`my shop`.t"
    foreign = (
        f"{alter} ADD CONSTRAINT t_v_fk FOREIGN KEY (v) "
        "REFERENCES main.`my shop`.parents (id) NOT ENFORCED RELY;"
    )
    assert lakekey(*export).stdout.splitlines() == [
        f"{alter} ALTER COLUMN k SET NOT NULL;",
        f"{alter} ADD CONSTRAINT t_pk PRIMARY KEY (k) NOT ENFORCED RELY;",
        foreign,
    ]
    another_engine_appends(table, k=[1], v=[10])
    result = lakekey(*export, status=1)
    assert result.stdout.splitlines() == [foreign]
    assert "primary key (k)" in result.stderr


def test_an_overwrite_cannot_take_away_a_key_column(lakekey):
    load(lakekey, "k,v\n1,1\n")
    lakekey(*ADD)
    (lakekey.folder / "other.csv").write_text("a,b\n1,1\n")
    assert "key drop" in refused(lakekey, "cat", "other.csv", "-o", "t", "--overwrite", status=2)


def test_a_damaged_declaration_is_named_and_can_be_dropped(lakekey):
    table = load(lakekey, "k,v\n1,1\n")
    lakekey(*ADD)
    [name] = [name for name in DeltaTable(table).metadata().configuration if "lakekey" in name]
    DeltaTable(table).alter.set_table_properties({name: "[1"}, raise_if_not_exists=False)
    for command in (("check", "t"), ("dedup", "t", "--in-place"), ("key", "show", "t")):
        assert name in refused(lakekey, *command, status=2)
    lakekey("key", "drop", "t")
    assert DeltaTable(table).metadata().configuration == {"delta.autoOptimize.autoCompact": "true"}
