"""What a merge does to a table's rows. delta-rs reads the result."""

import shlex
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import actions, append, files, load, refused, rows, version
from deltalake import DeltaTable, write_deltalake
from merging import RULE, START, STORED, counts, either_way, merge, refuses, start

pytestmark = pytest.mark.also_on("s3", "iceberg")

MIXED = "k,v,x\n1,6,new\n1,4,older\n2,4,stale\n3,5,c\n4,1,d\n"
MIXED_COUNTS = {"inserted": 1, "updated": 1, "unchanged": 1, "stale": 1, "duplicates": 1}
MIXED_RESULT = [(1, 6, "new"), (2, 5, "b"), (3, 5, "c"), (4, 1, "d")]


def test_a_missing_table_is_made_only_with_a_key(lakekey):
    assert "--key" in refuses(lakekey, START, status=2)
    assert "created" in lakekey("merge", "t", "batch.csv", *RULE).stderr
    shown = lakekey.json("key", "show", "t")
    assert (shown["key"], shown["allow_null"], shown["rule"]["latest"]) == (["k"], True, "v")
    assert "deletionVectors" in DeltaTable(lakekey.folder / "t").protocol().reader_features
    assert "table first" in refused(lakekey, "merge", "new.csv", "t", *RULE, status=2)


def test_a_table_is_not_made_with_a_rule_that_it_could_not_apply(lakekey):
    assert "seq" in refuses(
        lakekey, "k,seq\n1,1\n", "--key", "k", "--latest", "seq", "--except", "seq", status=2
    )


@pytest.mark.parametrize("first", ["k,v\n", "k,v\n1,\n"], ids=["header", "null"])
def test_an_order_without_values_does_not_become_text(lakekey, first):
    assert "--types" in refuses(lakekey, first, *RULE, status=2)
    table = start(lakekey, "--types", "k=bigint,v=bigint", csv=first)
    merge(lakekey, "k,v\n1,10\n1,9\n")
    assert rows(table) == [(1, 10)]


@either_way
def test_each_outcome_is_counted_and_a_replay_commits_nothing(lakekey, vectors):
    table = start(lakekey, "--deletion-vectors", vectors)
    before = files(table)
    assert merge(lakekey, MIXED, "--dry-run") == MIXED_COUNTS
    assert files(table) == before
    assert merge(lakekey, MIXED) == MIXED_COUNTS
    assert rows(table) == MIXED_RESULT
    [info] = actions(table, "commitInfo")
    names = ("numSourceRows", "numTargetRowsInserted", "numTargetRowsUpdated")
    assert info["operation"] == "MERGE"
    assert [int(info["operationMetrics"][name]) for name in names] == [5, 1, 1]
    before = files(table)
    assert merge(lakekey, MIXED) == {"unchanged": 3, "stale": 1, "duplicates": 1}
    assert counts(lakekey.json("merge", "t", "t")) == {"unchanged": 4}
    assert files(table) == before


def test_a_dry_run_makes_no_table_and_no_quarantine(lakekey):
    assert merge(lakekey, MIXED, *RULE, "--dry-run", "--quarantine", "q")["inserted"] == 4
    assert [path.name for path in lakekey.folder.iterdir()] == ["batch.csv"]


@pytest.mark.parametrize("name", ["b.jsonl", "b.parquet", "b.tsv", "other_table", "-"])
def test_any_source_will_do(lakekey, name):
    table = start(lakekey)
    (lakekey.folder / "mixed.csv").write_text(MIXED)
    if name == "-":
        report = lakekey.json("merge", "t", "-", "--input-format", "csv", input=MIXED)
    else:
        lakekey("cat", "mixed.csv", "-o", name)
        report = lakekey.json("merge", "t", name)
    assert counts(report) == MIXED_COUNTS
    assert rows(table) == MIXED_RESULT


def test_rows_that_differ_need_a_rule(lakekey):
    table = start(lakekey, rule=("--key", "k"))
    twice = "k,v,x\n77,2,p\n77,3,q\n"
    assert "k=77" in refuses(lakekey, twice, status=1)
    assert merge(lakekey, "k,v,x\n1,0,z\n1,0,z\n") == {"updated": 1, "duplicates": 1}
    merge(lakekey, twice, "--latest", "v")
    assert rows(table) == [(1, 0, "z"), *STORED[1:], (77, 3, "q")]


@pytest.mark.parametrize(
    ("rule", "winners"),
    [
        ((), "pbrt"),
        (("--ties", "first"), "abrs"),
        (("--order-by", "v"), "pqct"),
        (("--order-by", "v desc nulls first"), "pbrt"),
        (("--latest", "abs(v - 5)"), "pqrt"),
        (("--prefer", "x=a,q,s", "--latest", "v"), "aqrs"),
    ],
)
def test_the_rule_ranks_stored_and_new_rows_together(lakekey, rule, winners):
    table = start(lakekey)
    merge(lakekey, "k,v,x\n1,5,p\n2,4,q\n3,6,r\n4,1,s\n4,1,t\n", *rule)
    assert "".join(x for _, x in rows(table, "k, x")) == winners


def test_a_null_order_loses_and_a_tie_can_be_refused(lakekey):
    start(lakekey)
    assert merge(lakekey, "k,v,x\n1,,z\n") == {"stale": 1}
    assert "k=2" in refuses(lakekey, "k,v,x\n1,5,a\n2,5,z\n", "--ties", "error", status=1)


@pytest.mark.parametrize(
    "rule", [("--latest", "_file"), ("--latest", "v,_file"), ("--prefer", "_file=in/2.csv")]
)
def test_a_files_name_ranks_only_the_sources_rows(lakekey, rule):
    table = start(lakekey, rule=("--key", "k", *rule))
    (lakekey.folder / "in").mkdir()
    (lakekey.folder / "in/1.csv").write_text("k,v,x\n1,5,first\n2,5,b\n")
    (lakekey.folder / "in/2.csv").write_text("k,v,x\n1,5,second\n")
    report = lakekey.json("merge", "t", "in")
    assert counts(report) == {"updated": 1, "unchanged": 1, "duplicates": 1}
    assert rows(table)[0] == (1, 5, "second")


def test_a_null_in_a_composite_key_matches_itself(lakekey):
    batch = "shop,aisle,n\ns1,,5\ns1,a,1\n"
    table = start(lakekey, csv=batch, rule=("--key", "shop,aisle"))
    assert merge(lakekey, batch) == {"unchanged": 2}
    assert merge(lakekey, "aisle,shop,n\n,s1,6\n", "--key", "aisle,shop") == {"updated": 1}
    assert rows(table) == [("s1", "a", 1), ("s1", None, 6)]
    refuses(lakekey, batch, "--null-keys", "reject", status=1)
    assert merge(lakekey, batch, "--null-keys", "keep") == {"inserted": 1, "unchanged": 1}
    assert "--null-keys group" in refuses(lakekey, batch, status=1)


def test_text_keys_keep_their_spelling_and_meet_a_table_as_its_type(lakekey):
    table = start(lakekey, csv="k,v\n007,1\n7,1\n")
    assert merge(lakekey, "k,v\n007,2\n") == {"updated": 1}
    assert rows(table) == [("007", 2), ("7", 1)]
    numbers = load(lakekey, "k,v\n7,1\n", name="n")
    assert "spelling" in refused(lakekey, "merge", "n", "t", *RULE, status=2)
    lakekey("merge", "n", "t", *RULE, "--types", "k=bigint")
    assert rows(numbers) == [(7, 2)]


@either_way
def test_a_filter_spares_the_other_rows_of_a_file(lakekey, vectors):
    table = start(lakekey, "--deletion-vectors", vectors)
    assert merge(lakekey, "k,v,x\n1,9,z\n3,9,z\n", "--where", "k >= 3") == {"updated": 1}
    assert rows(table) == [*STORED[:2], (3, 9, "z")]


@either_way
def test_a_key_moves_between_partitions_that_need_escaping(lakekey, vectors):
    first = "k,v,x\n1,1,north side\n2,1,a/b\n3,1,5%\n4,1,\n"
    table = start(lakekey, "--partition-by", "x", "--deletion-vectors", vectors, csv=first)
    assert merge(lakekey, first) == {"unchanged": 4}
    assert merge(lakekey, "k,v,x\n1,2,a/b\n2,2,\n3,2,5%\n4,2,north side\n") == {"updated": 4}
    assert merge(lakekey, "k,v\n1,3\n") == {"updated": 1}
    assert rows(table) == [(1, 3, "a/b"), (2, 2, None), (3, 2, "5%"), (4, 2, "north side")]


def test_keys_finer_than_the_logs_statistics_are_found(lakekey):
    table = lakekey.folder / "t"
    at, price = datetime(2024, 1, 1, 8, 0, 0, 700), Decimal("1234567890123456789.01")
    append(table, at=[at], price=[price], x=["old"])
    assert merge(lakekey, f"at,price,x\n{at},{price},new\n", "--key", "at,price") == {"updated": 1}
    assert rows(table) == [(at, price, "new")]


def test_a_deleted_row_is_neither_matched_nor_revived(lakekey):
    table = start(lakekey)
    assert merge(lakekey, "k,v\n2,5\n", "--delete-when", "true") == {"deleted": 1}
    merge(lakekey, "k,v,x\n3,6,z\n")
    assert rows(table) == [(1, 5, "a"), (3, 6, "z")]
    assert merge(lakekey, "k,v,x\n2,0,back\n") == {"inserted": 1}


@pytest.mark.also_on()  # A request to a store fetches at least 64 KiB, which is over the bound.
def test_the_cost_follows_the_change(lakekey):
    table = lakekey.folder / "t"
    for first in range(0, 200_000, 20_000):
        keys = range(first, first + 20_000)
        append(table, k=keys, v=keys, x=[f"{k * 2654435761:x}" for k in keys])
    lakekey("key", "add", "t", *RULE)
    size = sum(path.stat().st_size for path in table.glob("*.parquet"))
    (lakekey.folder / "one.csv").write_text("k,v,x\n50000,50001,z\n")
    dry = lakekey.json("merge", "t", "one.csv", "--dry-run")
    assert dry["bytes_read"] < size / 100
    lakekey("merge", "t", "one.csv")
    assert [file["size"] for file in actions(table, "remove")] == [dry["bytes_to_rewrite"]]
    for empty in ("k,v,x\n", ""):
        (lakekey.folder / "none.csv").write_text(empty)
        report = lakekey.json("merge", "t", "none.csv")
        assert not report["committed"]
        assert report["bytes_read"] < size / 100


@either_way
def test_a_column_that_the_source_lacks_keeps_its_value(lakekey, vectors):
    table = start(lakekey, "--deletion-vectors", vectors)
    batch = "V,K\n7,3\n5,2\n6,1\n1,4\n"
    assert merge(lakekey, batch) == {"updated": 2, "unchanged": 1, "inserted": 1}
    assert merge(lakekey, "k,v,x\n1,8,no\n", "--except", "x") == {"updated": 1}
    assert rows(table) == [(1, 8, "a"), (2, 5, "b"), (3, 7, "c"), (4, 1, None)]


def test_a_source_without_the_declared_order_must_ask_to_win(lakekey):
    table = start(lakekey)
    assert "--ties last" in refuses(lakekey, "k,x\n1,z\n", status=2)
    assert merge(lakekey, "k,x\n1,z\n", "--ties", "last") == {"updated": 1}
    assert merge(lakekey, "k\n2\n9\n", "--ties", "last") == {"unchanged": 1, "inserted": 1}
    assert merge(lakekey, "k,x\n2,no\n8,y\n", "--insert-only") == {"unchanged": 1, "inserted": 1}
    assert merge(lakekey, "k\n3\n", "--delete-when", "true", "--ties", "last") == {"deleted": 1}
    assert rows(table) == [(1, 5, "z"), (2, 5, "b"), (8, None, "y"), (9, None, None)]


@pytest.mark.parametrize("flags", [(), ("--stress-spill",)])
def test_nested_values_are_compared_and_kept(lakekey, flags):
    def batch(label):
        maps = pa.array([[("a", 1)], [(label, 2)], None], pa.map_(pa.string(), pa.int64()))
        return pa.table({"k": [1, 2, 3], "m": maps, "s": [{"l": [1.5]}, None, {"l": None}]})

    table = lakekey.folder / "t"
    write_deltalake(table, batch("old").append_column("n", [[0, 0, 0]]))
    pq.write_table(batch("new"), lakekey.folder / "b.parquet")
    report = lakekey.json("merge", "t", "b.parquet", "--key", "k", *flags)
    assert counts(report) == {"updated": 1, "unchanged": 2}
    assert merge(lakekey, "k,n\n3,1\n2,1\n1,1\n", "--key", "k", *flags) == {"updated": 3}
    assert rows(table) == [(*row.values(), 1) for row in batch("new").to_pylist()]


@pytest.mark.parametrize(
    ("row", "status", "naming"),
    [
        ("77,many,x", 2, ("n", "many", "k=77")),
        ("77,2.5,x", 2, ("n", "2.5", "k=77")),
        ("77,3000000000,x", 2, ("n", "3000000000", "k=77")),
        ("seven,1,x", 2, ("k", "seven")),
        ("77,1,", 1, ("name", "NULL", "k=77")),
        ("77,-1,x", 1, ("positive", "n > 0", "k=77")),
    ],
)
def test_a_misfit_refuses_the_whole_batch(lakekey, row, status, naming):
    schema = pa.schema([("k", pa.int64()), ("n", pa.int32()), pa.field("name", pa.string(), False)])
    write_deltalake(lakekey.folder / "t", pa.table([[1], [1], ["a"]], schema))
    DeltaTable(lakekey.folder / "t").alter.add_constraint({"positive": "n > 0"})
    for flags in ((), ("--dry-run",), ("--quarantine", "q")):
        batch = f"k,n,name\n1,2,b\n{row}\n3,3,c\n"
        message = refuses(lakekey, batch, "--key", "k", *flags, status=status)
        assert all(word in message for word in naming), message


def test_a_misfit_in_parquet_or_on_its_way_to_the_quarantine_is_named_too(lakekey):
    start(lakekey, csv="k,v,n\n1,5,0\n")
    pq.write_table(
        pa.table({"k": [2, 77], "v": [6, 6], "n": [1, 2.5]}), lakekey.folder / "b.parquet"
    )
    assert "k=77" in refused(lakekey, "merge", "t", "b.parquet", status=2)
    assert "k=1" in refuses(lakekey, "k,v,n\n1,4,many\n", "--quarantine", "q", status=2)


def test_a_table_that_repeats_a_key_is_refused_with_its_cure(lakekey):
    table = start(lakekey)
    append(table, k=[3], v=[9], x=["again"])
    message = refuses(lakekey, "k,v,x\n1,6,z\n", status=1)
    assert "k=3" in message
    lakekey(*shlex.split(message.rpartition("lakekey ")[2]))
    merge(lakekey, "k,v,x\n1,6,z\n")
    assert rows(table) == [(1, 6, "z"), (2, 5, "b"), (3, 9, "again")]


def test_an_existing_table_gets_no_upgrade_and_no_declaration(lakekey):
    table = load(lakekey, START)
    properties = DeltaTable(table).metadata().configuration
    assert "--key" in refuses(lakekey, MIXED, status=2)
    assert merge(lakekey, MIXED, *RULE) == MIXED_COUNTS
    assert DeltaTable(table).protocol().min_reader_version == 1
    assert DeltaTable(table).metadata().configuration == properties
    merge(lakekey, "k,v\n1,7\n", *RULE, "--deletion-vectors", "on")
    assert any("deletionVector" in file for file in actions(table, "add"))


def test_an_append_only_table_takes_only_inserts(lakekey):
    table = start(lakekey, "--property", "delta.appendOnly=true")
    assert "append-only" in refuses(lakekey, MIXED, status=2)
    assert merge(lakekey, MIXED, "--insert-only")["inserted"] == 1
    assert version(table) == 1
