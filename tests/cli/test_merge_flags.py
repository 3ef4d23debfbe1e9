"""The flags of merge, its quarantine, and the declarations that it enforces."""

import os

import pytest
from delta_tables import append, load, refused, rows, version
from merging import RULE, START, STORED, counts, either_way, merge, refuses, start

pytestmark = pytest.mark.also_on("s3", "iceberg")

DELETES = ("--delete-when", "op = 'D'")
STAFF = "k,v,boss\n1,1,\n2,1,1\n3,1,2\n"


def drop(lakekey, name, csv):
    path = lakekey.folder / "drops" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(csv)
    return path


@pytest.mark.parametrize(
    "flags",
    [
        ("--insert-only", "--delete-missing"),
        ("--insert-only", "--delete-when", "true"),
        ("--new-files-only", "--delete-missing"),
        ("--delete-missing", "--max-delete=100%", "--where", "_file <> 'other.csv'"),
        ("--ties", "all"),
        ("--txn", "nightly"),
        ("--max-delete", "half"),
        ("--except", "k"),
        ("--key", "k + random()"),
        ("--delete-when", "v"),
        ("--partition-by", "x"),
        ("--quarantine", "t/q"),
        ("--quarantine", "-"),
    ],
    ids=" ".join,
)
def test_a_mistaken_flag_changes_nothing(lakekey, flags):
    start(lakekey)
    refuses(lakekey, "k,v,x\n1,9,z\n", *flags, status=2)


def test_insert_only(lakekey):
    table = start(lakekey)
    found = merge(lakekey, "k,v,x\n1,9,z\n4,2,d\n4,1,e\n", "--insert-only", "--quarantine", "q")
    assert found == {"inserted": 1, "unchanged": 1, "duplicates": 1}
    assert rows(table) == [*STORED, (4, 2, "d")]
    assert rows(lakekey.folder / "q", "x, _lakekey_reason") == [("e", "duplicate"), ("z", "exists")]


@either_way
def test_a_delete_competes_like_any_row(lakekey, vectors):
    table = start(lakekey, "--deletion-vectors", vectors)
    batch = "k,v,x,op\n1,6,,D\n2,4,,D\n3,6,,D\n3,7,z,\n4,1,d,I\n4,2,,D\n5,1,e,I\n"
    found = merge(lakekey, batch, *DELETES)
    once = ("deleted", "stale", "updated", "unchanged", "inserted")
    assert found == dict.fromkeys(once, 1) | {"duplicates": 2}
    assert rows(table) == [(2, 5, "b"), (3, 7, "z"), (5, 1, "e")]
    merge(lakekey, batch, *DELETES)
    assert version(table) == 1


@either_way
def test_delete_missing_stops_at_its_limit(lakekey, vectors):
    table = start(lakekey, "--deletion-vectors", vectors)
    only_one = "k,v,x\n1,0,stale\n"
    assert "--max-delete 2" in refuses(lakekey, only_one, "--delete-missing", status=1)
    refuses(lakekey, "", "--delete-missing", status=1)
    for limit in ("1", "66%"):
        refuses(lakekey, only_one, "--delete-missing", "--max-delete", limit, status=1)
    expected = {"deleted": 2, "stale": 1}
    assert merge(lakekey, only_one, "--delete-missing", "--max-delete=67%", "--dry-run") == expected
    assert merge(lakekey, only_one, "--delete-missing", "--max-delete", 2) == expected
    assert rows(table) == STORED[:1]
    assert merge(lakekey, "k,v,x\n", "--delete-missing", "--max-delete", "100%") == {"deleted": 1}


def test_a_filter_limits_what_counts_as_missing(lakekey):
    table = start(lakekey)
    merge(lakekey, "k,v,x\n2,6,z\n0,1,no\n", "--delete-missing", "--where", "k >= 2")
    assert rows(table) == [(1, 5, "a"), (2, 6, "z")]


def test_a_new_column_needs_evolve_schema(lakekey):
    table = start(lakekey)
    wider = "k,v,x,y\n1,5,a,0.5\n2,5,b,\n"
    assert "--evolve-schema" in refuses(lakekey, wider, status=2)
    assert merge(lakekey, wider, "--except", "y") == {"unchanged": 2}
    assert merge(lakekey, wider, "--evolve-schema") == {"updated": 1, "unchanged": 1}
    assert rows(table, "k, y") == [(1, 0.5), (2, None), (3, None)]


def test_a_step_of_a_job_is_done_once(lakekey):
    table = start(lakekey, "--txn", "job:5")
    for step in ("job:5", "job:4"):
        assert merge(lakekey, "k,v\n4,1\n", "--txn", step) == {}
    assert lakekey.json("merge", "t", "gone.csv", "--txn", "job:5")["skipped"]
    assert merge(lakekey, "k,v\n4,1\n", "--txn", "other:1") == {"inserted": 1}
    assert merge(lakekey, "k,v\n4,1\n", "--txn", "job:6") == {"unchanged": 1}
    assert merge(lakekey, "k,v\n5,1\n", "--txn", "job:6") == {}
    assert len(rows(table)) == 4


def test_only_new_or_changed_files_are_taken(lakekey):
    def take(*flags):
        return counts(lakekey.json("merge", "t", "drops", "--key", "k", "--new-files-only", *flags))

    first = drop(lakekey, "1.csv", "k,x\n1,a\n2,a\n")
    assert take() == {"inserted": 2}
    second = drop(lakekey, "2.csv", "k,x\n1,b\n")
    assert take("--dry-run") == take() == {"updated": 1}
    os.utime(first, (1, 1))
    assert take() == {}
    assert version(lakekey.folder / "t") == 1
    second.write_text("k,x\n2,c\n")
    os.utime(second, (2, 2))
    drop(lakekey, "3.csv", "k,x\nbad,d\n")
    refused(lakekey, "merge", "t", "drops", "--new-files-only", status=2)
    drop(lakekey, "3.csv", "k,x\n3,d\n")
    assert take() == {"updated": 1, "inserted": 1}
    assert rows(lakekey.folder / "t") == [(1, "b"), (2, "c"), (3, "d")]


def test_flags_combine(lakekey):
    table = start(lakekey)
    drop(lakekey, "1.csv", "k,v,op,y\n1,6,D,\n2,6,U,p\n3,1,U,q\n9,1,I,r\n")
    command = ("merge", "t", "drops", *DELETES, "--except", "op", "--evolve-schema", "--where")
    command += ("k < 9", "--new-files-only", "--quarantine", "q", "--txn")
    assert counts(lakekey.json(*command, "j:1")) == {"deleted": 1, "updated": 1, "stale": 1}
    assert counts(lakekey.json(*command, "j:2")) == {}
    assert rows(table) == [(2, 6, "b", "p"), (3, 5, "c", None)]
    assert rows(lakekey.folder / "q", "k, op, _lakekey_reason") == [(3, "U", "stale")]

    flags = (*DELETES, "--delete-missing", "--quarantine", "q")
    assert merge(lakekey, "k,v,op\n2,7,D\n4,1,I\n", *flags) == {"deleted": 2, "inserted": 1}
    assert rows(table, "k") == [(4,)]


def test_a_quarantine_file_shows_only_its_own_run(lakekey):
    start(lakekey)
    merge(lakekey, "k,v,x\n1,4,old\n", "--quarantine", "q.csv")
    assert "1,4,old,stale" in (lakekey.folder / "q.csv").read_text()
    refuses(lakekey, START, "--quarantine", "q.csv", status=2)
    merge(lakekey, START, "--quarantine", "q.csv", "--overwrite")
    assert (lakekey.folder / "q.csv").read_text() == "k,v,x,_lakekey_reason,_lakekey_run\n"


def test_a_primary_key_takes_no_null(lakekey):
    table = start(lakekey)
    lakekey("key", "add", "t", "--key", "k")
    batch = "k,v,x\n,1,p\n,1,q\n4,1,d\n"
    assert "--quarantine" in refuses(lakekey, batch, "--null-keys", "keep", status=1)
    assert merge(lakekey, batch, "--quarantine", "q") == {"inserted": 1, "rejected": 2}
    assert rows(lakekey.folder / "q", "x, _lakekey_reason") == [(x, "null_key") for x in "pq"]
    assert len(rows(table)) == 4


def test_a_merge_by_other_columns_keeps_the_declared_key(lakekey):
    table = start(lakekey)
    assert "k=1" in refuses(lakekey, "k,v,x\n1,1,b\n", "--key", "x", status=1)
    assert merge(lakekey, "k,x\n2,a\n1,b\n", "--key", "x") == {"updated": 2}
    assert rows(table, "k, x") == [(1, "b"), (2, "a"), (3, "c")]


@pytest.mark.parametrize("quarantine", ["q", "q.parquet", "q.csv"])
def test_orphans_wait_in_the_quarantine_for_their_parents(lakekey, quarantine):
    table = start(lakekey)
    parents = load(lakekey, "name\na\nb\nc\n", name="parents")
    lakekey("key", "add", "t", "--references", "x=parents(name)")
    batch = "k,v,x\n1,6,late\n2,4,a\n4,1,late\n5,1,\n6,1,a\n"
    assert "x=late" in refuses(lakekey, batch, status=1)
    found = merge(lakekey, batch, "--quarantine", quarantine)
    assert found == {"inserted": 2, "rejected": 2, "stale": 1}
    refused(lakekey, "merge", "t", quarantine, status=1)
    append(parents, name=["late"])
    replay = lakekey.json("merge", "t", quarantine, "--where", "_lakekey_reason = 'orphan'")
    assert counts(replay) == {"inserted": 1, "updated": 1}
    assert counts(lakekey.json("merge", "t", quarantine)) == {"unchanged": 2, "stale": 1}
    assert rows(table) == [(1, 6, "late"), *STORED[1:], (4, 1, "late"), (5, 1, None), (6, 1, "a")]


@pytest.fixture
def staff(lakekey):
    table = start(lakekey, csv=STAFF, rule=RULE)
    lakekey("key", "add", "t", "--references", "boss=t(k)")
    return table


def test_a_parent_may_arrive_with_its_child_unless_it_is_an_orphan(lakekey, staff):
    assert merge(lakekey, "k,v,boss\n5,1,4\n4,1,3\n") == {"inserted": 2}
    chain = "k,v,boss\n6,1,99\n7,1,6\n8,1,7\n9,1,9\n"
    assert "boss=99" in refuses(lakekey, chain, status=1)
    assert merge(lakekey, chain, "--quarantine", "q") == {"inserted": 1, "rejected": 3}
    load(lakekey, "k,v,boss\n11,1,10\n10,1,1\n", "--append")
    assert [k for (k,) in rows(staff, "k")] == [1, 2, 3, 4, 5, 9, 10, 11]


def test_a_table_cannot_lose_the_parents_of_its_own_rows(lakekey, staff):
    assert "boss=2" in refuses(lakekey, "k,v,op\n2,2,D\n", *DELETES, status=1)
    refuses(lakekey, "k,v,boss,op\n3,2,,D\n4,1,3,I\n", *DELETES, status=1)
    refuses(lakekey, "k,v\n1,1\n3,1\n", "--delete-missing", status=1)
    (lakekey.folder / "in.csv").write_text("k,v,boss\n3,1,2\n")
    refused(lakekey, "cat", "in.csv", "-o", "t", "--overwrite", status=1)
    merge(lakekey, "k,v,boss,op\n2,2,,D\n3,2,1,U\n", *DELETES)
    assert rows(staff) == [(1, 1, None), (3, 2, 1)]
    assert lakekey.json("check", "t", "--version", 1)["holds"]


@pytest.mark.parametrize(
    ("old", "new", "stale"), [("3/19/2024", "12/1/2024", "9/30/2024"), ("9", "010", "8")]
)
def test_an_order_column_is_stored_by_value(lakekey, old, new, stale):
    (lakekey.folder / "first.csv").write_text(f"id,v,u\n1,old,{old}\n1,new,{new}\n")
    (lakekey.folder / "late.csv").write_text(f"id,v,u\n1,stale,{stale}\n")
    lakekey("merge", "t", "first.csv", "--key", "id", "--latest", "u")
    assert lakekey("merge", "t", "late.csv").stderr == ""
    assert lakekey("cat", "t").stdout.split()[1].startswith("1,new,")
